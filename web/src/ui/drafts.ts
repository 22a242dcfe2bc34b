import { useCallback, useSyncExternalStore } from "react";
import { profile, token } from "../store";

/** What was typed and not yet sent. The browser keeps it for each profile and place, until sign-out. */
const PREFIX = "hestia.draft ";
const listeners = new Set<() => void>();
/** Also holds what the browser had no room for. */
const known = new Map<string, unknown>();
const keyOf = (place: string) => `${PREFIX}${profile.get()} ${place}`;

function changed() {
  for (const listener of listeners) listener();
}

function read(key: string) {
  if (!known.has(key)) known.set(key, JSON.parse(localStorage.getItem(key) ?? "null") ?? undefined);
  return known.get(key);
}

function write(key: string, value: unknown) {
  known.set(key, value);
  localStorage.removeItem(key);
  try {
    if (value !== undefined) localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // The browser's store is full, so this draft lasts only as long as the page.
  }
  changed();
}

export const draftAt = <T>(place: string) => read(keyOf(place)) as T | undefined;
export const keepDraft = (place: string, value: unknown) => write(keyOf(place), value);
export const dropDraft = (place: string) => write(keyOf(place), undefined);

/** Drops every draft, or those that hold these words. */
export function dropDrafts(words = "") {
  const plain = (text: string) => text.toLowerCase().replace(/(\\[nrt]|\s)+/g, " ");
  const sought = plain(JSON.stringify(words.trim()).slice(1, -1));
  for (const key of new Set([...Object.keys(localStorage), ...known.keys()]))
    if (key.startsWith(PREFIX) && plain(JSON.stringify(read(key) ?? "")).includes(sought))
      write(key, undefined);
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Like `useState`, but it outlasts a closed dialog, another page and a reload. `undefined` drops it. */
export function useDraft<T>(place: string) {
  profile.use();
  const key = keyOf(place);
  const draft = useSyncExternalStore(subscribe, () => read(key) as T | undefined);
  const set = useCallback(
    (next: T | undefined | ((now: T | undefined) => T | undefined)) =>
      write(key, next instanceof Function ? next(read(key) as T | undefined) : next),
    [key],
  );
  return [draft, set] as const;
}

token.subscribe(() => token.get() || dropDrafts());
addEventListener("storage", ({ key }) => known.delete(key ?? "") && changed());
