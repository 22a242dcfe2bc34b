import type { components } from "./schema";
import { cell, token } from "./store";

export type Announced = components["schemas"]["Announced"];
const listeners = new Set<(announced: Announced) => void>();
const SILENCE = 15_000;

export const connected = cell(true);

/** The replies that are being written, by session. A new connection is told each from its beginning. */
export const growing = new Map<string, string>();

/** The one-time pages that turns and commands wait on, by session. A new connection is told these too. */
export const links = cell<Record<string, string>>({});

function follow({ session, event }: Announced) {
  if (event.type === "Notice" && event.link) links.set({ ...links.get(), [session]: event.link });
  else if (links.get()[session] && !["Notice", "Receipt"].includes(event.type))
    links.set({ ...links.get(), [session]: "" });
  if (event.type === "MessageChunk") growing.set(session, (growing.get(session) ?? "") + event.text);
  else if (event.type === "Notice" ? event.retracts : event.type !== "Receipt") growing.delete(session);
}

/** Hears every run's events, and `Changed` for anything stored. Returns how to stop. */
export function onEvent(listener: (announced: Announced) => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

async function listen(signal: AbortSignal) {
  // The daemon writes every few seconds, so silence means a dead line, as after a laptop's sleep.
  const quiet = new AbortController();
  let timer = setTimeout(() => quiet.abort(), SILENCE);
  try {
    const headers = { Authorization: `Bearer ${token.get()}` };
    const response = await fetch("api/events", { headers, signal: AbortSignal.any([signal, quiet.signal]) });
    if (response.status === 401) return token.set("");
    if (!response.ok || !response.body) return;
    connected.set(true);
    growing.clear();
    links.set({});
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece = await reader.read(); !piece.done; piece = await reader.read()) {
      clearTimeout(timer);
      timer = setTimeout(() => quiet.abort(), SILENCE);
      const blocks = (rest + piece.value).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const block of blocks.filter((text) => text.startsWith("data: "))) {
        const announced = JSON.parse(block.slice(6));
        follow(announced);
        for (const listener of listeners) listener(announced);
      }
    }
  } finally {
    clearTimeout(timer);
  }
}

/** Each connection begins with `Changed`, so whatever was missed is read again. */
export async function stayConnected(signal: AbortSignal) {
  for (let pause = 250; !signal.aborted; pause = Math.min(pause * 2, 4000)) {
    await listen(signal).catch(() => {});
    if (signal.aborted) return;
    if (connected.get()) pause = 250;
    connected.set(false);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
