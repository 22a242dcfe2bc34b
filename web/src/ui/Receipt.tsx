import { Check, Undo2 } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { call, type Refusal, type Result, type Row } from "../api";
import { Badge, Button } from "./kit";

interface Props {
  change: Pick<Row<"changes">, "id" | "text" | "state">;
  as?: string;
  /** When and by whom, where its place does not say so. */
  children?: ReactNode;
}

const STATES = { undone: "undone", final: "no undo", dropped: "left the trash" };

interface Outcome {
  text: string;
  whole?: boolean;
  canForce?: boolean;
}

function outcomeOf({ undone = [], left = {}, can_force: canForce }: Result<"undo">): Outcome {
  const stays = Object.entries(left).map(([what, why]) => `Not undone: ${what}: ${why}`);
  const lines = [...undone.map((text) => `Undid: ${text}`), ...stays];
  return { text: lines.join("\n") || "Everything is already as it was.", whole: !stays.length, canForce };
}

/** A change that was really made, and the way back. */
export function Receipt({ change, as, children }: Props) {
  const { id, text } = change;
  const [outcome, setOutcome] = useState<Outcome>();
  const state = outcome?.whole ? "undone" : change.state;
  // An undo can itself be undone.
  useEffect(() => void (change.state === "standing" && setOutcome(undefined)), [change.state]);
  const undo = (force: boolean) =>
    call("undo", { id, force }, as)
      .then(outcomeOf, (error: Refusal) => ({ text: error.message, canForce: !!error.offer }))
      .then(setOutcome);
  return (
    <article className={`receipt ${state}`} aria-label={`Change c${id}`}>
      <div className="row">
        {state === "undone" ? <Undo2 size={15} aria-hidden /> : <Check size={15} aria-hidden />}
        <div className="grow">
          {state === "undone" ? <s className="muted">{text}</s> : text}
          {children}
        </div>
        {state === "standing" ? (
          <Button kind="quiet" icon={Undo2} onClick={() => undo(false)}>
            Undo
          </Button>
        ) : (
          <Badge>{STATES[state]}</Badge>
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
