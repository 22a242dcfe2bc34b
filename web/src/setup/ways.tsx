import type { ReactNode } from "react";
import { href } from "../store";

interface Way {
  label: string;
  link: string;
}

/** Where in the dashboard each command's work is done, by its first words. The first that fits holds. */
const PLACES: [string, string, ...string[]][] = [
  ["models price|usage|config (?:un)?set budget\\S*", "Usage", "usage"],
  [
    "setup|models|config (?:un)?set (?:model|fallback|auxiliary)\\S*",
    "Settings → Models",
    "settings",
    "models",
  ],
  ["accounts|calendars|mail (?:setup|test)", "Settings → Accounts", "settings", "accounts"],
  ["gateway (?:setup|outbox|resend|drop|status)|pairing", "Settings → Channels", "settings", "channels"],
  ["mcp|config set mcp_servers\\S*", "Settings → MCP", "settings", "mcp"],
  [
    "doctor|update|restore --fresh (?!database)\\w+|gateway (?:install|restart)|egress install|recall --rebuild",
    "Settings → Health",
    "settings",
    "health",
  ],
  [
    "import|backup|restore(?! --fresh)|config set (?:vault|backup|timezone)\\S*",
    "Settings → Data",
    "settings",
    "data",
  ],
  ["secrets (?:set|list|remove)|extras", "Settings → Keys and extras", "settings", "keys"],
  [
    "policy|approvals (?:permits|revoke)|egress (?:allow|remove|status)",
    "Settings → Policy",
    "settings",
    "policy",
  ],
  ["audit", "Settings → Audit", "settings", "audit"],
  ["chat -q|sessions list", "Chat", "chat"],
  ["memory (?:list|add|remove|history)|facts|lessons|vault|forget|recall", "Memory", "memory"],
  ["token", "Settings → Access", "settings", "access"],
  ["approvals(?! (?:allow|host|trust|destination))|priority|today|todo|goals", "Today", "today"],
  ["inbox", "the inbox", "today", "inbox"],
  ["undo|changes", "the list of changes", "today", "changes"],
  ["cron|ritual", "Schedules", "schedules"],
  ["kanban", "the board", "board"],
  ["profile (?:create|list|delete)", "Team", "team"],
  ["skills|learned|curator", "Skills", "skills"],
];

/** A command is in backticks, or follows a colon and ends with its line. One that is meant for Hestia's machine stays. */
const COMMAND = /(?<!On its machine, )`hestia ([^`\n]+)`|(?<=: )hestia ([^\n]+)/g;

function wayFor(command: string): Way | undefined {
  const words = command.replace(/^(-p|--profile) \S+ /, "");
  const card = /^(?:kanban \w+|goals resume) ([0-9a-f]{6,})\b/.exec(words)?.[1];
  if (card) return { label: "the card", link: href("board", card) };
  const [, label, ...path] = PLACES.find(([begins]) => new RegExp(`^(?:${begins})(?!\\w)`).test(words)) ?? [];
  return label ? { label, link: href(...path) } : undefined;
}

/**
 * Hestia's own words, with a link to the place in the dashboard wherever they name a command that it has.
 * A link only leads there and runs nothing, so outside text that is quoted gains nothing by naming a command.
 */
export function Said({ text }: { text: string }) {
  const parts: ReactNode[] = [];
  let done = 0;
  for (const found of text.matchAll(COMMAND)) {
    const way = wayFor(found[1] ?? found[2] ?? "");
    if (!way) continue;
    parts.push(
      text.slice(done, found.index).replace(/\b([Rr])un $/, (_, r) => (r === "R" ? "Open " : "open ")),
      <a key={found.index} className="way" href={way.link}>
        {way.label}
      </a>,
    );
    done = found.index + found[0].length;
  }
  return <>{[...parts, text.slice(done)]}</>;
}
