import { Check, Redo2, Undo2 } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { call, type Refusal, type Result, type Row } from "../api";
import { Badge, Button } from "./kit";
import { steady } from "./steady";

type Change = Pick<Row<"changes">, "id" | "text" | "state"> &
  Partial<Pick<Row<"changes">, "call" | "undoes">>;

/** The changes of one call go back together, so they share a receipt. */
export function byCall<T extends Change>(changes: T[]) {
  const calls = new Map<string | number, [T, ...T[]]>();
  for (const change of changes) {
    const key = change.call || change.id;
    if (!calls.get(key)?.push(change)) calls.set(key, [change]);
  }
  return [...calls.values()].map((call) => call.sort((a, b) => a.id - b.id));
}

interface Props {
  changes: [Change, ...Change[]];
  as?: string;
  /** When and by whom, where its place does not say so. */
  children?: ReactNode;
}

const MOST_LINES = 8;
const STATES = { undone: "undone", final: "no undo", dropped: "left the trash" };

interface Outcome {
  text: string;
  whole?: boolean;
  canForce?: boolean;
}

function outcomeOf({ undone = [], left = {}, can_force: canForce }: Result<"undo">, redo: boolean): Outcome {
  const stays = Object.entries(left).map(([what, why]) => `Not undone: ${what}: ${why}`);
  const done = redo && undone.length ? ["Redone."] : undone.map((text) => `Undid: ${text}`);
  const lines = [...done, ...stays];
  return { text: lines.join("\n") || "Everything is already as it was.", whole: !stays.length, canForce };
}

/** A change that was really made, and the way back. */
export function Receipt({ changes, as, children }: Props) {
  const change = changes.find(({ state }) => state === "standing") ?? changes[0];
  const [id, redo] = [change.id, !!change.undoes];
  const [outcome, setOutcome] = useState<Outcome>();
  const state = outcome?.whole ? "undone" : change.state;
  // An undo can itself be undone.
  useEffect(() => void (change.state === "standing" && setOutcome(undefined)), [change.state]);
  const undo = (force: boolean) =>
    call("undo", { id, force }, as)
      .then(
        (result) => outcomeOf(result, redo),
        (error: Refusal) => ({ text: error.message, canForce: !!error.offer }),
      )
      .then(setOutcome)
      // What it says moves the rows below.
      .then(() => steady());
  return (
    <article className={`receipt ${state}`} aria-label={`Change c${id}`}>
      <div className="row">
        {state === "undone" ? <Undo2 size={15} aria-hidden /> : <Check size={15} aria-hidden />}
        <div className="grow">
          {changes.slice(0, MOST_LINES).map((one) => (
            <div key={one.id} className="change">
              {one.state === "undone" || (outcome?.whole && one.state === "standing") ? (
                <s className="muted">{one.text}</s>
              ) : (
                one.text
              )}
            </div>
          ))}
          {changes.length > MOST_LINES && (
            <div className="change muted">And {changes.length - MOST_LINES} more.</div>
          )}
          {children}
        </div>
        {state === "standing" ? (
          <Button kind="quiet" icon={redo ? Redo2 : Undo2} onClick={() => undo(false)}>
            {redo ? "Redo" : "Undo"}
          </Button>
        ) : (
          <Badge>{redo && state === "undone" ? "redone" : STATES[state]}</Badge>
        )}
      </div>
      {outcome && (
        <p role="status" className={`lines small ${outcome.whole ? "muted" : "notice warn"}`}>
          {outcome.text}
        </p>
      )}
      {state === "standing" && outcome?.canForce && (
        <div>
          <Button onClick={() => undo(true)}>Replace my later edits too</Button>
        </div>
      )}
    </article>
  );
}
