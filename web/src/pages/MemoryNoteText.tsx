import { useCallback, useEffect, useMemo, useRef } from "react";
import { act, useAction } from "../api";
import { href } from "../store";
import { Failed, showSought } from "../ui/kit";
import { type Linker, Markdown } from "../ui/Markdown";
import { toast } from "../ui/toasts";

/** After a note's path and `#`: words to find, where there is no heading or block to name. */
export const WORDS = ":~:";
export const FOLLOW_DISK = 1000;
const PICTURE = /\.(png|jpe?g|gif|webp|avif|bmp|svg)$/i;
const plain = (text: string) => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");

/** The element that a link's `Heading#Subheading`, `^block` or words point at. */
export function partOf(root: Element | null, part: string) {
  const all = (selector: string) => [...(root?.querySelectorAll(selector) ?? [])];
  if (part.startsWith("^"))
    return all("[data-block]").find((one) => one.getAttribute("data-block") === part.slice(1))?.parentElement;
  if (part.startsWith(WORDS))
    return all("p, li, td, pre").find((one) => plain(one.textContent ?? "").includes(plain(part)));
  const wanted = plain(part.split("#").at(-1) ?? "");
  return all("h3, h4, h5, h6").find((one) => wanted && plain(one.textContent ?? "") === wanted);
}

interface Props {
  path: string;
  text: string;
  /** The tab that its links stay in. */
  tab: string;
  part?: string;
  /** It is shown inside another note, so what it embeds in turn is only linked. */
  embedded?: boolean;
}

/** A note's body with its links, pictures and embedded notes, which the server resolves by Obsidian's rules. */
export function NoteText({ path, text, tab, part = "", embedded }: Props) {
  const query = useAction("vault.targets", { note: path }, { live: false });
  const targets = query.data;
  const root = useRef<HTMLDivElement>(null);
  useEffect(() => void (text && query.reload()), [text, query.reload]);
  useEffect(() => (part && targets ? showSought(partOf(root.current, part)) : undefined), [part, targets]);
  const linker = useMemo<Linker>(
    () => (link, label, embed) => {
      const [name = "", ...rest] = link.split("#");
      const target = name.trim() ? targets?.[name.trim()] : path;
      const whole = [target ?? name.trim(), ...rest].join("#");
      if (target && PICTURE.test(target))
        return <Picture path={target} label={typeof label === "string" ? label : ""} />;
      if (target && embed && !embedded && /\.md$/i.test(target)) return <Embedded note={whole} tab={tab} />;
      return (
        <a href={href("memory", tab, whole)} className={targets && !target ? "unresolved" : undefined}>
          {label}
        </a>
      );
    },
    [targets, path, tab, embedded],
  );
  // What is shown may be only a part of the note, and a moment old.
  const toggle = useCallback(
    async (changed: string) => {
      const base = (await act("vault.read", { note: path }))?.text;
      if (base === undefined) return;
      const at = base.lastIndexOf(text);
      if (at < 0) return toast("The note has just changed. Look at it, and tick again.", "error");
      await act("vault.save", {
        note: path,
        base,
        text: base.slice(0, at) + changed + base.slice(at + text.length),
      });
    },
    [path, text],
  );
  return (
    <div ref={root}>
      <Markdown text={text} linker={linker} onToggle={path.startsWith("@") ? undefined : toggle} />
    </div>
  );
}

function Picture({ path, label }: { path: string; label: string }) {
  const { data, error } = useAction("vault.picture", { path }, { live: false });
  const [, words, width] = /^(.*?)\|?(?:(?<=^|\|)(\d+)(?:x\d+)?)?$/.exec(label) ?? [];
  if (!data) return error ? <span className="muted">{error}</span> : null;
  return <img src={`data:${data.media_type};base64,${data.data}`} alt={words || path} width={width} />;
}

function Embedded({ note, tab }: { note: string; tab: string }) {
  const query = useAction("vault.read", { note });
  return (
    <span className="embedded">
      <a href={href("memory", tab, note)}>{note.replace(/\.md(?=#|$)/i, "")}</a>
      <Failed query={query} />
      {query.data && (
        <NoteText path={query.data.path} text={split(query.data.text).body} tab={tab} embedded />
      )}
    </span>
  );
}

export function split(text: string) {
  const [front = "", properties] = /^---\n([\s\S]*?)\n---(?:\n|$)/.exec(text) ?? [];
  return { properties, body: text.slice(front.length) };
}
