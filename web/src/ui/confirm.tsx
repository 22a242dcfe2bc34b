import type { ReactNode } from "react";
import { cell } from "../store";
import { Button, Dialog } from "./kit";
import { steady } from "./steady";

interface Question {
  title: string;
  /** What will be lost. */
  text?: ReactNode;
  /** Names the deed, such as "Remove". */
  button: string;
}

const open = cell<(Question & { answer(yes: boolean): void }) | undefined>(undefined);

/** Asks before something that has no undo. */
export function confirmed(question: Question) {
  open.get()?.answer(false);
  steady();
  return new Promise<boolean>((resolve) => {
    const answer = (yes: boolean) => {
      open.set(undefined);
      steady();
      resolve(yes);
    };
    open.set({ ...question, answer });
  });
}

export function Confirmation() {
  const question = open.use();
  if (!question) return null;
  return (
    <Dialog key={question.title} title={question.title} onClose={() => question.answer(false)}>
      {question.text && <div className="lines">{question.text}</div>}
      <div className="row">
        <Button kind="danger" onClick={() => question.answer(true)}>
          {question.button}
        </Button>
        <Button onClick={() => question.answer(false)}>Cancel</Button>
      </div>
    </Dialog>
  );
}
