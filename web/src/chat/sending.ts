import { useEffect } from "react";
import { act, type Result } from "../api";
import { draftAt, keepDraft, useDraft } from "../ui/drafts";
import { type Draft, EMPTY, joined } from "./draft";

export interface Picture {
  name: string;
  data: string;
}

/** A message that has left the box, and whose turn has not been seen to end. */
export interface Sent {
  key: string;
  draft: Draft;
  pictures: Picture[];
  /** The number of the conversation's last event when it was sent. */
  after: number;
  time: number;
}

type Page = Result<"talk.show">;
/** The keys of those whose requests this page still has open. */
export const underWay = new Set<string>();
/** Another tab's request needs a moment to reach the log. */
const GRACE = 2000;
const STILL_WANTED = 3_600_000;

export function giveBack(place: string, draft: Draft, pictures: Picture[] = []) {
  keepDraft(`text ${place}`, joined(draft, draftAt<Draft>(`text ${place}`) ?? EMPTY));
  keepDraft(`pictures ${place}`, [...pictures, ...(draftAt<Picture[]>(`pictures ${place}`) ?? [])]);
}

export function keepSent(place: string, change: (all: Sent[]) => Sent[]) {
  const all = change(draftAt<Sent[]>(`sent ${place}`) ?? []);
  keepDraft(`sent ${place}`, all.length ? all : undefined);
}

export const isLogged = ({ draft, after }: Sent, page?: Page) =>
  !!page?.messages.some(
    ({ role, seq, text }) => role === "owner" && seq > after && text === draft.text.trim(),
  );

/** Ends the watch on a message, and gives it back unless the log has it. */
export function settle(place: string, sent: Sent, page?: Page) {
  keepSent(place, (all) => all.filter(({ key }) => key !== sent.key));
  if (!isLogged(sent, page)) giveBack(place, sent.draft, sent.pictures);
}

/**
 * The messages that the log does not show yet. One whose request was cut off, by a restart or a reload, is settled
 * from the log once that is read again: it goes back to the box, or its turn goes on.
 */
export function useSending(who: string, id: string, read: () => Promise<Page>, signal: unknown) {
  const place = `${who} ${id}`;
  const [all] = useDraft<Sent[]>(`sent ${place}`);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it looks again when `signal` changes.
  useEffect(() => {
    const cutOff = all?.filter(({ key }) => !underWay.has(key)) ?? [];
    if (!cutOff.length) return;
    let over = false;
    async function look() {
      const page = await read().catch(() => undefined);
      if (over || !page || page.working) return;
      for (const sent of cutOff) settle(place, sent, page);
      const wanted = cutOff.some((sent) => isLogged(sent, page) && Date.now() - sent.time < STILL_WANTED);
      if (wanted && page.unfinished && page.messages.at(-1)?.role !== "remark")
        act("talk.proceed", { session: id, here: true }, "", who);
    }
    const timer = setTimeout(look, Math.max(...cutOff.map(({ time }) => time + GRACE - Date.now())));
    return () => {
      over = true;
      clearTimeout(timer);
    };
  }, [all, place, signal]);
  return all ?? [];
}
