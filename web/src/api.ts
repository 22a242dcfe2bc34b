import { useCallback, useEffect, useRef, useState } from "react";
import { onEvent } from "./live";
import type { operations } from "./schema";
import { profile, token } from "./store";
import { confirmed } from "./ui/confirm";
import { steady } from "./ui/steady";
import { toast } from "./ui/toasts";

export type Name = keyof operations;
export type Args<N extends Name> = operations[N]["requestBody"]["content"]["application/json"];
export type Result<N extends Name> = operations[N]["responses"][200]["content"]["application/json"];
export type Row<N extends Name> = Result<N> extends (infer T)[] ? T : never;

export class Unreachable extends Error {
  message = "Hestia cannot be reached. Check your network, and that Hestia is running.";
}

/** The text as it now stands, and joined with an edit in two ways. */
export type Conflict = Record<"theirs" | "mine" | "both", string>;

/** The server's no. */
export class Refusal extends Error {
  status = 0;
  conflict?: Conflict;
  /** Further arguments with which it would go on, if the owner agrees. */
  offer?: { question: string; arguments: object };
}

export async function post(path: string, body: unknown, headers: Record<string, string> = {}) {
  const init = {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...headers },
  };
  const response = await fetch(path, init).catch(() => {
    throw new Unreachable();
  });
  const answer = await response.json().catch(() => {
    // The line was cut in mid-answer, or a proxy has answered in Hestia's place.
    throw new Unreachable();
  });
  if (response.status === 401 && headers.Authorization === `Bearer ${token.get()}`) token.set("");
  if (!response.ok) throw Object.assign(new Refusal(answer.error), answer, { status: response.status });
  return answer;
}

export function call<N extends Name>(name: N, args: Args<N>, as = profile.get()): Promise<Result<N>> {
  return post(`api/actions/${name}`, args, { Authorization: `Bearer ${token.get()}`, "Hestia-Profile": as });
}

/** Asks the owner if the server would go on with their yes. Gives undefined for a no. */
export async function callConfirming<N extends Name>(
  name: N,
  args: Args<N>,
  as = profile.get(),
): Promise<Result<N> | undefined> {
  try {
    return await call(name, args, as);
  } catch (error) {
    if (!(error instanceof Refusal && error.offer)) throw error;
    const { question: title, arguments: more } = error.offer;
    const agreed = await confirmed({ title, text: error.message, button: "Yes, go on" });
    return agreed ? callConfirming(name, { ...args, ...more }, as) : undefined;
  }
}

/** For a button: a failure is shown, and gives undefined. `done` is what to say, or makes that from the result. */
export async function act<N extends Name>(
  name: N,
  args: Args<N>,
  done: string | ((result: Result<N>) => string) = "",
  as = profile.get(),
): Promise<Result<N> | undefined> {
  steady();
  try {
    const result = await callConfirming(name, args, as);
    if (result === undefined) return undefined;
    const said = typeof done === "string" ? done : done(result);
    if (said) toast(said);
    return result;
  } catch (error) {
    toast((error as Error).message, "error");
    return undefined;
  }
}

export interface Query<T> {
  data?: T;
  error?: string;
  /** The error is that there is no such thing. */
  missing?: boolean;
  /** The error is that Hestia did not answer. */
  unreachable?: boolean;
  reload(): void;
}

/** The same query with its answer reshaped, so that a filtered list keeps its failure. */
export function derived<T, U>(query: Query<T>, shape: (data: T) => U): Query<U> {
  return { ...query, data: query.data === undefined ? undefined : shape(query.data) };
}

/** Two queries as one, which has an answer once both have. */
export function both<A, B>(first: Query<A>, second: Query<B>): Query<[A, B]> {
  return {
    data: first.data === undefined || second.data === undefined ? undefined : [first.data, second.data],
    error: first.error ?? second.error,
    unreachable: (first.error ? first : second).unreachable,
    reload() {
      first.reload();
      second.reload();
    },
  };
}

interface Options {
  /** Whether to read again when anything changes. Switch it off for what is slow. */
  live?: boolean;
  as?: string;
  /** Milliseconds to wait first, for arguments that are being typed. The last result stays meanwhile. */
  delay?: number;
  /** Milliseconds between looks while the page is in view, for files, whose changes nothing announces. */
  every?: number;
}

/** An action's result, kept current. With `null` for its arguments, it waits. */
export function useAction<N extends Name>(
  name: N,
  args: Args<N> | null,
  options: Options = {},
): Query<Result<N>> {
  const current = profile.use();
  const { live = true, as = current, delay = 0, every = 0 } = options;
  const given = JSON.stringify(args);
  const key = `${as} ${name} ${delay && args ? "" : given}`;
  const [state, setState] = useState<{ key: string } & Omit<Query<Result<N>>, "reload">>({ key });
  const again = useRef(() => {});

  useEffect(() => {
    if (given === "null") return;
    let [over, busy, stale, cutOff, last] = [false, false, false, false, ""];
    // One request at a time, and a pause after a slow one, so that a busy board cannot swamp the daemon.
    async function read() {
      stale = true;
      if (busy) return;
      for (busy = true; stale && !over; ) {
        [stale, cutOff] = [false, false];
        const began = performance.now();
        try {
          const data = await call(name, JSON.parse(given), as);
          const text = JSON.stringify(data);
          if (!over && text !== last) setState({ key, data });
          last = text;
        } catch (error) {
          [last, cutOff] = ["", error instanceof Unreachable];
          const { message } = error as Error;
          if (!over)
            setState((old) => ({
              key,
              data: old.key === key && !delay ? old.data : undefined,
              error: message,
              missing: error instanceof Refusal && error.status === 404,
              unreachable: error instanceof Unreachable,
            }));
        }
        await new Promise((resolve) => setTimeout(resolve, Math.min(performance.now() - began, 2000)));
      }
      busy = false;
    }
    again.current = read;
    const timer = setTimeout(read, delay);
    const stop = onEvent(({ event }) => (live || cutOff) && event.type === "Changed" && read());
    const look = () => live && !busy && !document.hidden && read();
    const looking = every ? setInterval(look, every) : undefined;
    addEventListener("focus", look);
    return () => {
      over = true;
      clearInterval(looking);
      removeEventListener("focus", look);
      clearTimeout(timer);
      stop();
    };
  }, [name, given, as, live, delay, every, key]);

  const reload = useCallback(() => again.current(), []);
  return state.key === key ? { ...state, reload } : { reload };
}
