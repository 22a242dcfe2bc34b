import { Marked, type MarkedToken, type Token, type Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode } from "react";
import { href } from "../store";

/** Draws a link to a note or a file. `embed` is for one that begins with `!`. */
export type Linker = (link: string, label: ReactNode, embed: boolean) => ReactNode;

interface Drawing {
  linker?: Linker;
  /** What a press on this checkbox does. */
  ticker?: (box: Token) => void;
}

type Obsidian =
  | { type: "wiki"; raw: string; inner: string }
  | { type: "block"; raw: string; inner: string }
  | { type: "mark"; raw: string; inner: string };

const inline = (name: Obsidian["type"], opens: RegExp, whole: RegExp) => ({
  name,
  level: "inline" as const,
  start: (text: string) => opens.exec(text)?.index,
  tokenizer(text: string) {
    const found = whole.exec(text);
    return found ? { type: name, raw: found[0], inner: found[1] } : undefined;
  },
});
const WIKI = inline("wiki", /!?\[\[/, /^!?\[\[([^[\]\n]+)\]\]/);
const OF_NOTES = [
  inline("block", / \^[\w-]+$/m, /^ \^([\w-]+)(?=\n|$)/),
  inline("mark", /==\S/, /^==(\S[^=\n]*)==/),
];
const reader = (...extensions: (typeof WIKI)[]) => new Marked({ gfm: true, breaks: true, extensions });
const [REPLIES, NOTES] = [reader(WIKI), reader(WIKI, ...OF_NOTES)];

/** Only the entity itself is given to the parser, so no markup reaches it. */
const words = (text: string) =>
  text.replace(/&#?\w{1,32};/g, (entity) =>
    (new DOMParser().parseFromString(`.${entity}`, "text/html").body.textContent ?? "").slice(1),
  );

function unescaped(address: string) {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

function boxesIn(tokens: Token[]) {
  const boxes: Tokens.Checkbox[] = [];
  NOTES.walkTokens(
    tokens,
    (token) => void (token.type === "checkbox" && boxes.push(token as Tokens.Checkbox)),
  );
  return boxes;
}

/** The text with one checkbox toggled. Tokens have no place, and code may hold what looks like one, so each is tried. */
function toggled(text: string, place: number) {
  const isTicked = (version: string) => boxesIn(NOTES.lexer(version))[place]?.checked;
  const before = isTicked(text);
  for (const { index } of [...text.matchAll(/(?<=[-*+.)]\s+\[)[ xX](?=\] )/g)].slice(place)) {
    const changed = text.slice(0, index) + (before ? " " : "x") + text.slice(index + 1);
    if (isTicked(changed) !== before) return changed;
  }
  return text;
}

function draw(tokens: Token[] = [], how: Drawing): ReactNode {
  return tokens.map((token, at) => <Fragment key={at}>{one(token as MarkedToken, how)}</Fragment>);
}

function one(token: MarkedToken | Obsidian, how: Drawing): ReactNode {
  const { linker, ticker } = how;
  const all = (tokens?: Token[]) => draw(tokens, how);
  switch (token.type) {
    case "wiki": {
      const [link = "", ...shown] = token.inner.split(/\\?\|/);
      const label = shown.join("|") || link.split("#").filter(Boolean).join(" › ");
      if (linker) return linker(link, label, token.raw.startsWith("!"));
      return <a href={href("memory", "notes", link)}>{label}</a>;
    }
    case "block":
      return <span data-block={token.inner} />;
    case "mark":
      return <mark>{words(token.inner)}</mark>;
    case "space":
    case "def":
      return null;
    case "heading":
      return createElement(`h${Math.min(6, token.depth + 2)}`, null, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return createElement(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return createElement(token.type);
    case "code":
      return <pre>{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "checkbox":
      return (
        <input
          type="checkbox"
          aria-label="Done"
          checked={token.checked}
          disabled={!ticker}
          onChange={() => ticker?.(token)}
        />
      );
    case "list": {
      const items = token.items.map((item, at) => (
        <li key={at} className={item.task ? "task" : undefined}>
          {all(item.tokens)}
        </li>
      ));
      return token.ordered ? <ol start={token.start || 1}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return (
        <table>
          <thead>
            <tr>
              {token.header.map((cell, at) => (
                <th key={at}>{all(cell.tokens)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {token.rows.map((row, at) => (
              <tr key={at}>
                {row.map((cell, column) => (
                  <td key={column}>{all(cell.tokens)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      );
    case "link":
    case "image": {
      const text = token.type === "image" ? `Image: ${token.text || token.href}` : all(token.tokens);
      if (linker && !/^([a-z][\w+.-]*:|\/\/)/i.test(token.href))
        return linker(
          unescaped(token.href),
          token.type === "image" ? token.text : text,
          token.type === "image",
        );
      if (!/^(https?:\/\/|mailto:)/i.test(token.href)) return text;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {text}
        </a>
      );
    }
    case "text":
      return token.tokens ? all(token.tokens) : words(token.text);
    default:
      return token.text;
  }
}

interface Props {
  text: string;
  linker?: Linker;
  /** Lets its checkboxes be pressed, and is given the text as it then reads. */
  onToggle?: (text: string) => void;
}

/** Made of elements and never of HTML, so markup in the text stays text. A remote image is only a link. */
export const Markdown = memo(({ text, linker, onToggle }: Props) => {
  try {
    if (text.length < 200_000) {
      const tokens = (linker ? NOTES : REPLIES).lexer(text);
      const ticker =
        onToggle &&
        ((box: Token) => onToggle(toggled(text, boxesIn(tokens).indexOf(box as Tokens.Checkbox))));
      return <div className="markdown">{draw(tokens, { linker, ticker })}</div>;
    }
  } catch {
    // It is nested too deeply to be read as Markdown.
  }
  return <pre>{text}</pre>;
});
