import { type LucideIcon, X } from "lucide-react";
import { type ComponentProps, type CSSProperties, type ReactNode, useEffect, useRef, useState } from "react";
import type { Query } from "../api";
import { agentName, hue } from "../format";
import { connected } from "../live";
import { Said } from "../setup/ways";
import { href, route } from "../store";
import { draftAt, dropDraft, keepDraft } from "./drafts";
import { steady, useSteady } from "./steady";

export function Page(props: {
  title: string;
  lead?: string;
  actions?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}) {
  return (
    <div className={props.wide ? "page wide" : "page"}>
      <header>
        <div>
          <h1>{props.title}</h1>
          {props.lead && <p className="muted">{props.lead}</p>}
        </div>
        <div className="row">{props.actions}</div>
      </header>
      {props.children}
    </div>
  );
}

export function Panel(props: { title: string; aside?: ReactNode; className?: string; children: ReactNode }) {
  return (
    <section className={`panel ${props.className ?? ""}`} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

type ButtonProps = Omit<ComponentProps<"button">, "onClick"> & {
  kind?: "primary" | "quiet" | "danger";
  icon?: LucideIcon;
  /** For a button that shows only its icon. */
  label?: string;
  onClick?: () => unknown;
};

/** It cannot be pressed again while what it began is under way, and a second tap hits nothing else. */
export function Button({ kind, icon: Icon, label, onClick, children, ...rest }: ButtonProps) {
  const [busy, setBusy] = useState(false);
  async function press() {
    if (busy) return;
    setBusy(true);
    const begun = onClick?.();
    if (begun instanceof Promise) steady();
    await Promise.resolve(begun).finally(() => setBusy(false));
  }
  return (
    <button
      type="button"
      className={`button ${kind ?? ""}`}
      aria-label={label}
      title={label}
      aria-busy={busy}
      onClick={press}
      {...rest}
    >
      {Icon && <Icon size={16} aria-hidden />}
      {children}
    </button>
  );
}

export type Values = Record<string, string>;

type Control = HTMLInputElement | HTMLTextAreaElement;

const typedInto = (form: HTMLFormElement | null) =>
  [...(form?.querySelectorAll<Control>("textarea[name], input[name]") ?? [])].filter(
    ({ type }) => !["password", "hidden", "file", "checkbox", "radio"].includes(type),
  );

/** Hands its fields over by name, and is emptied when `onSubmit` gives a result. */
export function Form(props: {
  className?: string;
  /** The place whose draft this is. What is typed, but for passwords, is kept until `onSubmit` gives a result. */
  draft?: string;
  onSubmit: (values: Values) => unknown;
  children: ReactNode;
}) {
  const { draft } = props;
  const [busy, element] = [useRef(false), useRef<HTMLFormElement>(null)];
  useEffect(() => {
    const kept = draft ? draftAt<Values>(draft) : undefined;
    for (const field of typedInto(element.current)) field.value = kept?.[field.name] ?? field.value;
  }, [draft, element]);
  function keep(field: Control) {
    if (draft && typedInto(element.current).includes(field))
      keepDraft(draft, { ...draftAt<Values>(draft), [field.name]: field.value });
  }
  async function submit(form: HTMLFormElement) {
    if (busy.current) return;
    busy.current = true;
    const read = () => Object.fromEntries(new FormData(form)) as Values;
    const values = read();
    const done = await Promise.resolve(props.onSubmit(values)).finally(() => (busy.current = false));
    // What was typed while it was being sent has not been sent.
    if (!done || typedInto(form).some(({ name, value }) => value !== (values[name] ?? value))) return;
    if (draft) dropDraft(draft);
    form.reset();
  }
  return (
    <form
      key={draft}
      ref={element}
      className={props.className ?? "stack"}
      onInput={(event) => keep(event.target as Control)}
      onSubmit={(event) => {
        event.preventDefault();
        submit(event.currentTarget);
      }}
    >
      {props.children}
    </form>
  );
}

/** One field and its button. Where a page has several with one label, each names its own `draft`. */
export function Quick(props: {
  label: string;
  button: string;
  draft?: string;
  onSubmit: (text: string) => unknown;
}) {
  const draft = props.draft ?? `${route.use().join("/") || "today"} ${props.label}`;
  return (
    <Form className="quick" draft={draft} onSubmit={({ text }) => props.onSubmit(text ?? "")}>
      <input name="text" required autoComplete="off" aria-label={props.label} placeholder={props.label} />
      <Button type="submit">{props.button}</Button>
    </Form>
  );
}

export function Field({ label, children }: { label: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children.
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function Dialog(props: { title: string; side?: boolean; onClose: () => void; children: ReactNode }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [opener] = useState(document.activeElement);
  useEffect(() => {
    dialog.current?.showModal();
    if (!props.side) dialog.current?.querySelector<HTMLElement>("input, textarea")?.focus();
    // The browser gives the focus back when a dialog is closed, but not when it is taken away.
    return () => {
      if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus();
    };
  }, [props.side, opener]);
  return (
    <dialog
      ref={dialog}
      className={props.side ? "side" : ""}
      aria-label={props.title}
      onClose={(event) => event.target === dialog.current && props.onClose()}
      onMouseDown={(event) => event.target === dialog.current && dialog.current.close()}
    >
      <div className="stack">
        <header>
          <h2>{props.title}</h2>
          <Button kind="quiet" icon={X} label="Close" onClick={() => dialog.current?.close()} />
        </header>
        {props.children}
      </div>
    </dialog>
  );
}

export function Tabs({
  page,
  tabs,
  current,
}: {
  page: string;
  tabs: Record<string, string>;
  current: string;
}) {
  return (
    <nav className="tabs" aria-label="Sections">
      {Object.entries(tabs).map(([name, label]) => (
        <a key={name} href={href(page, name)} aria-current={name === current ? "page" : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}

export function Empty({ icon: Icon, children }: { icon?: LucideIcon; children: ReactNode }) {
  return (
    <div className={Icon ? "empty large" : "empty"}>
      {Icon && <Icon size={28} strokeWidth={1.5} aria-hidden />}
      <p>{children}</p>
    </div>
  );
}

/** Why a query has no answer, or only an old one. Nothing, if it has not failed. */
export function Failed({ query }: { query: Query<unknown> }) {
  const online = connected.use();
  if (!query.error) return null;
  // The banner says why, once for the whole page, and the query is read again when the connection is back.
  if (query.unreachable && !online)
    return (
      query.data === undefined && (
        <p className="muted small">
          Not loaded.<span className="read-aloud"> {query.error}</span>
        </p>
      )
    );
  return (
    <div className="notice bad row" role="alert">
      <span className="grow">
        <Said text={query.error} />
        {query.data !== undefined && " What is shown may be out of date."}
      </span>
      <Button kind="quiet" onClick={query.reload}>
        Try again
      </Button>
    </div>
  );
}

/** Draws only what was really read, so that a failure never looks like an empty list. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  return (
    <>
      <Failed query={query} />
      {query.data !== undefined
        ? children(query.data)
        : !query.error && <div className="loading" role="progressbar" aria-label="Loading" />}
    </>
  );
}

interface ListProps<T> {
  empty?: ReactNode;
  step?: number;
  className?: string;
  /** Gives it a box that keeps the items whose `text` holds every word typed. */
  filter?: { label: string; text: (item: T) => string };
  /** Finds the item that a link points at, which is then drawn and scrolled to. */
  sought?: (item: T) => boolean;
  /** Tells the items apart, where they come and go by themselves. When one does, the list takes no tap for a moment. */
  identity?: (item: T) => unknown;
  children: (item: T, at: number) => ReactNode;
}

const folded = (text: string) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** A list that draws a page of its items at a time, so that thousands cost nothing. */
export function List<T>(props: ListProps<T> & { items: readonly T[] }) {
  const { step = 50, filter } = props;
  const [wanted, setWanted] = useState(step);
  const [typed, setTyped] = useState("");
  const list = useSteady<HTMLUListElement>(props.identity ? props.items.map(props.identity).join() : "");
  const words = folded(typed).split(/\s+/).filter(Boolean);
  const items =
    filter && words.length
      ? props.items.filter((item) => words.every((word) => folded(filter.text(item)).includes(word)))
      : props.items;
  const found = props.sought ? items.findIndex(props.sought) : -1;
  const count = Math.max(wanted, found + 1);
  useEffect(() => showSought(list.current?.children[found]), [found, list]);
  if (!props.items.length) return props.empty ? <Empty>{props.empty}</Empty> : null;
  return (
    <>
      {filter && (
        <input
          type="search"
          aria-label={filter.label}
          placeholder={filter.label}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      )}
      {!items.length && <Empty>Nothing matches.</Empty>}
      <ul ref={list} className={props.className ?? "list"}>
        {items.slice(0, count).map(props.children)}
      </ul>
      {items.length > count && (
        <Button kind="quiet" onClick={() => setWanted(count + Math.max(step, 50))}>
          Show more ({(items.length - count).toLocaleString("en")})
        </Button>
      )}
    </>
  );
}

/** A query's rows as a list. `empty` is said only when the query has answered with none. */
export function Rows<T>({ query, ...list }: ListProps<T> & { query: Query<readonly T[]> }) {
  return <Loaded query={query}>{(items) => <List items={items} {...list} />}</Loaded>;
}

/** Scrolls to what a link points at, and marks it. Returns how to take the mark off. */
export function showSought(element: Element | null | undefined) {
  element?.scrollIntoView({ block: "center" });
  element?.setAttribute("data-sought", "");
  return () => element?.removeAttribute("data-sought");
}

const TONES: Record<string, RegExp> = {
  good: /^(done|up|online|ok|allowed|approved|succeeded|delivered|connected|ready|achieved)$/,
  busy: /^(running|working|talking|connecting)$/,
  warn: /^(blocked|waiting|paused|asked|staged|held|missed|uncertain|warn|warning|outside|late|not delivered)$/,
  bad: /^(failed|fail|refused|denied|down|invalid|broken|error)$/,
};

/** Its colour follows from the word. */
export function Badge({ children }: { children: string }) {
  return (
    <span className={`badge ${Object.keys(TONES).find((tone) => TONES[tone]?.test(children)) ?? ""}`}>
      {children}
    </span>
  );
}

export function Avatar({ name }: { name: string }) {
  return (
    <span
      className="avatar"
      style={{ "--hue": hue(name) } as CSSProperties}
      title={agentName(name)}
      aria-hidden
    >
      {agentName(name)[0]?.toUpperCase()}
    </span>
  );
}

export function Meter({ value, most, label }: { value: number; most: number; label: string }) {
  return (
    <progress
      className={value >= most * 0.9 ? "full" : ""}
      value={value}
      max={most || 1}
      aria-label={label}
    />
  );
}

export function Diff({ text }: { text: string }) {
  return (
    <pre className="diff">
      {text.split("\n").map((line, at) => (
        <span
          key={at}
          className={/^\+(?!\+\+)/.test(line) ? "added" : /^-(?!--)/.test(line) ? "removed" : ""}
        >
          {`${line}\n`}
        </span>
      ))}
    </pre>
  );
}
