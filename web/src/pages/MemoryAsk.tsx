import { CircleHelp } from "lucide-react";
import { useEffect, useState } from "react";
import { act, type Result, useAction } from "../api";
import { plural, when } from "../format";
import { cell, href, profile } from "../store";
import { dropDrafts } from "../ui/drafts";
import { Badge, Button, Dialog, Field, List, Loaded } from "../ui/kit";
import { origin } from "./MemoryLinks";

/** The question that is open, from anywhere on the page. */
export const asking = cell<{ why?: string; forget?: string }>({});
const close = () => asking.set({});

export function Asked() {
  const { why, forget } = asking.use();
  useEffect(() => {
    addEventListener("hashchange", close);
    return () => {
      removeEventListener("hashchange", close);
      close();
    };
  }, []);
  return why ? <Why text={why} /> : forget === undefined ? null : <Forget first={forget} />;
}

export function WhyButton({ text }: { text: string }) {
  return (
    <Button kind="quiet" icon={CircleHelp} label={`Why: ${text}`} onClick={() => asking.set({ why: text })} />
  );
}

function Why({ text }: { text: string }) {
  const beliefs = useAction("memory.why", { text }, { live: false });
  return (
    <Dialog title="Why Hestia believes this" onClose={close}>
      <Loaded query={beliefs.missing ? { data: [], reload: beliefs.reload } : beliefs}>
        {(found) => (
          <List items={found} empty="Hestia believes nothing about that.">
            {(belief, at) => (
              <li key={at} className="stack">
                <p className="clamped">{belief.text}</p>
                <div className="row wrap">
                  <a
                    href={origin({ ...belief, session: belief.history[0]?.session }, text)[1]}
                    onClick={close}
                  >
                    {origin(belief)[0]}
                  </a>
                  {belief.source === "outside" && <Badge>outside</Badge>}
                  {!belief.current && <Badge>no longer current</Badge>}
                  {belief.trust != null && <Badge>{`${Math.round(belief.trust * 100)}% trust`}</Badge>}
                </div>
                <ol className="steps small">
                  {belief.history.map((step, number) => (
                    <li key={number}>
                      <span className="muted">{when(step.time)}</span> {step.what}{" "}
                      {step.session && (
                        <a href={href("chat", profile.get() || "default", step.session)}>Open the chat</a>
                      )}
                      {step.said && <p className="muted">You had said: “{step.said}”</p>}
                    </li>
                  ))}
                  {!belief.history.length && <li className="muted">Hestia has no record of changing it.</li>}
                </ol>
              </li>
            )}
          </List>
        )}
      </Loaded>
    </Dialog>
  );
}

const FATES: Record<string, string> = { delete: "the whole file", rename: "renamed" };

type Found = Result<"forget">;

function Matches({
  matches,
  picked,
  pick,
}: {
  matches: Found["matches"];
  picked: string[];
  pick: (ids: string[]) => void;
}) {
  if (!matches.length) return null;
  return (
    <section aria-label="Matches">
      <h3>Tick what is to go</h3>
      <List items={matches} step={12}>
        {(match) => (
          <li key={match.id}>
            <input
              type="checkbox"
              aria-label={match.text}
              checked={picked.includes(match.id)}
              onChange={(event) =>
                pick(event.target.checked ? [...picked, match.id] : picked.filter((id) => id !== match.id))
              }
            />
            <div className="grow">
              <p>{match.text}</p>
              <p className="muted small">
                {[match.layer, match.place, match.why].filter(Boolean).join(" · ")}
              </p>
            </div>
            <Badge>{FATES[match.fate ?? ""] ?? plural(match.count ?? 1, "place")}</Badge>
          </li>
        )}
      </List>
    </section>
  );
}

function Remaining({ traces }: { traces: Found["remaining"] }) {
  if (!traces.length) return null;
  return (
    <section aria-label="These hold it too, and are left to you">
      <h3>These hold it too, and are left to you</h3>
      <List items={traces} step={12}>
        {(trace, at) => (
          <li key={at}>
            <div className="grow">
              <p>{trace.place}</p>
              <p className="muted small">{[trace.layer, trace.why].filter(Boolean).join(" · ")}</p>
            </div>
          </li>
        )}
      </List>
    </section>
  );
}

function Forget({ first }: { first: string }) {
  const [text, setText] = useState(first);
  // The preview carries its words, so that only what was shown can be erased.
  const [shown, setShown] = useState<Found & { text: string }>();
  const [picked, setPicked] = useState<string[]>([]);
  async function ask(yes: boolean) {
    const result = await act("forget", { text, yes, only: yes ? picked : [] });
    if (result?.erased) dropDrafts(text);
    setShown(result && { ...result, text });
    setPicked(result?.chosen ?? []);
  }
  const plan = shown?.text === text ? shown : undefined;
  return (
    <Dialog title="Forget" onClose={close}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          ask(false);
        }}
      >
        <Field label="The words to look for in all of memory">
          <input required value={text} autoComplete="off" onChange={(event) => setText(event.target.value)} />
        </Field>
        {!plan && <Button type="submit">Show what would go</Button>}
      </form>
      {plan && (
        <>
          <p className={`notice ${plan.erased ? "good" : plan.matches.length ? "warn" : ""}`} role="status">
            {plan.erased
              ? "It is erased."
              : plan.matches.length
                ? "Nothing is erased yet. Once it is, there is no undo. Unsaved drafts with those words go too."
                : "Nothing that can be erased from here holds those words."}
          </p>
          {!plan.erased && <Matches matches={plan.matches} picked={picked} pick={setPicked} />}
          <Remaining traces={plan.remaining} />
          {!plan.erased && picked.length > 0 && (
            <Button kind="danger" onClick={() => ask(true)}>
              Erase it for good
            </Button>
          )}
        </>
      )}
    </Dialog>
  );
}
