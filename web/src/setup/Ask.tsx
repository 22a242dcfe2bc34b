import { type ReactNode, useEffect, useRef, useState } from "react";
import { type Name, post, type Refusal, type Result } from "../api";
import { profile, token } from "../store";
import { confirmed } from "../ui/confirm";
import { Button, Dialog, Field, Form, type Values } from "../ui/kit";
import { Said } from "./ways";

interface Question {
  title: string;
  fields: { name: string; label: string; hidden: boolean; default: string }[];
  guide: string;
  link: string;
  picture: string;
}

interface Props<N extends Name> {
  title: string;
  action: N;
  as?: string;
  /** The action's arguments, from the fields among the children. */
  args: (values: Values) => object;
  button?: string;
  /** What is typed may hold a key, so the browser keeps no draft. */
  secret?: boolean;
  /** Without any, the action is called at once, to learn what it asks. */
  children?: ReactNode;
  /** It is called at once although it has children, which are then further options. */
  eager?: boolean;
  onDone: (result: Result<N>) => unknown;
  onClose: () => void;
}

/** Runs an action that may ask for more, such as a key or a sign-in. A refusal keeps all that was typed. */
export function Ask<N extends Name>(props: Props<N>) {
  const [forms, setForms] = useState<Question[]>([]);
  const [visit, setVisit] = useState<{ form: Question; ticket: string }>();
  const [error, setError] = useState("");
  const [busy, setBusy] = useState(false);
  const [latest, over] = [useRef(0), useRef(false)];

  /** Only the latest call is heeded, since a sign-in is waited for while its address may also be pasted. */
  async function send(body: object, waits = false): Promise<boolean> {
    const own = ++latest.current;
    const headers = { Authorization: `Bearer ${token.get()}`, "Hestia-Profile": props.as ?? profile.get() };
    setBusy(!waits);
    if (!waits) setError("");
    try {
      const result = await post(`api/actions/${props.action}`, body, headers);
      if (own !== latest.current) return false;
      props.onDone(result);
      props.onClose();
      return true;
    } catch (problem) {
      if (own !== latest.current || over.current) return false;
      const { form, ticket, offer, message } = problem as Refusal & { form?: Question; ticket?: string };
      setBusy(false);
      if (offer)
        return (
          (await confirmed({ title: offer.question, text: message, button: "Yes, go on" })) &&
          send({ ...body, ...offer.arguments })
        );
      setVisit(form && ticket ? { form, ticket } : undefined);
      if (ticket) send({ ticket }, true);
      else if (form) setForms((earlier) => [...earlier, form]);
      else setError(message);
      return false;
    }
  }

  function submit(values: Values) {
    const answers = Object.fromEntries(
      Object.entries(values).flatMap(([name, value]) => (name[0] === "?" ? [[name.slice(1), value]] : [])),
    );
    return send(visit ? { ticket: visit.ticket, answers } : { ...props.args(values), answers });
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: once, when it opens.
  useEffect(() => {
    if (!props.children || props.eager) submit({});
    return () => {
      over.current = true;
    };
  }, []);

  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <Form draft={props.secret ? undefined : `set up ${props.title}`} onSubmit={submit}>
        {!props.eager && props.children}
        {forms.map((form, at) => (
          <Fields key={at} form={form} />
        ))}
        {visit && <Fields key={visit.ticket} form={visit.form} />}
        {props.eager && props.children}
        {error && (
          <p className="notice bad" role="alert">
            <Said text={error} />
          </p>
        )}
        <div className="row">
          {visit?.form.fields.length !== 0 && (
            <Button type="submit" kind={visit?.form.link ? undefined : "primary"} disabled={busy}>
              {props.button ?? "Connect"}
            </Button>
          )}
          <span className="muted small" role="status">
            {busy
              ? "Trying it…"
              : visit?.form.link
                ? "Waiting for you to sign in…"
                : visit?.form.picture && "Waiting for the scan…"}
          </span>
        </div>
      </Form>
    </Dialog>
  );
}

function Fields({ form }: { form: Question }) {
  const first = useRef<HTMLInputElement>(null);
  useEffect(() => first.current?.focus(), []);
  return (
    <>
      {form.guide && (
        <p className="lines muted small">
          {form.guide.split(/(https:\/\/\S*[^\s.,])/).map((part, at) =>
            at % 2 ? (
              <a key={at} href={part} target="_blank" rel="noreferrer">
                {part}
              </a>
            ) : (
              part
            ),
          )}
        </p>
      )}
      {/^https?:\/\//.test(form.link) && (
        <div>
          <a className="button primary" href={form.link} target="_blank" rel="noreferrer">
            Sign in
          </a>
        </div>
      )}
      {form.picture.startsWith("data:image/png;") && (
        <img className="qr" src={form.picture} alt="The code to scan" />
      )}
      {form.fields.map((field, at) => (
        <Field key={field.name} label={field.label}>
          <input
            ref={at ? undefined : first}
            name={`?${field.name}`}
            type={field.hidden ? "password" : "text"}
            defaultValue={field.default}
            autoComplete="off"
            autoCapitalize="off"
          />
        </Field>
      ))}
    </>
  );
}
