import { useState } from "react";
import { type Conflict, Refusal } from "../api";
import { confirmed } from "./confirm";
import { useDraft } from "./drafts";
import { Button } from "./kit";

interface Edit {
  /** The version that the edit began from. */
  base: string;
  text: string;
}

/** An edit of a whole text. It is open for as long as its draft is kept. */
export function useEdit(place: string) {
  const [edit, set] = useDraft<Edit>(place);
  return { edit, set, begin: (base: string) => set({ base, text: base }) };
}

interface Props {
  label: string;
  editing: ReturnType<typeof useEdit>;
  /** Calls an action that merges, and throws what `call` throws. */
  save(edit: Edit): Promise<unknown>;
}

/** Where the same lines were changed elsewhere, it shows both texts and loses neither. */
export function TextEditor({ label, editing: { edit, set }, save }: Props) {
  const [failure, setFailure] = useState<{ message: string; conflict?: Conflict }>();
  if (!edit) return null;
  const conflict = failure?.conflict;
  const goOn = (next?: Edit) => {
    setFailure(undefined);
    set(next);
  };
  const submit = () => {
    setFailure(undefined);
    return save(edit).then(
      () => set((now) => (now && now.text !== edit.text ? { base: edit.text, text: now.text } : undefined)),
      (error: Error) =>
        setFailure({
          message: error.message,
          conflict: error instanceof Refusal ? error.conflict : undefined,
        }),
    );
  };
  const cancel = async () =>
    (edit.text === edit.base ||
      (await confirmed({ title: "Drop what you typed?", text: "It is not saved.", button: "Drop it" }))) &&
    goOn();
  return (
    <div className="stack">
      <textarea
        aria-label={label}
        className="code"
        rows={conflict ? 9 : 16}
        value={edit.text}
        onChange={(event) => goOn({ ...edit, text: event.target.value })}
        // biome-ignore lint/a11y/noAutofocus: it takes the place of the button that was pressed.
        autoFocus
      />
      <div className="row">
        <Button kind="primary" onClick={submit}>
          Save
        </Button>
        <Button onClick={cancel}>Cancel</Button>
      </div>
      {failure && (
        <p className={`notice ${conflict ? "warn" : "bad"}`} role="alert">
          {failure.message}
          {conflict && " Choose how to join the two, look it over, and save again."}
        </p>
      )}
      {conflict && (
        <section className="stack" aria-label="As it now stands">
          <div className="row wrap">
            <Button onClick={() => goOn({ base: conflict.theirs, text: conflict.both })}>Keep both</Button>
            <Button onClick={() => goOn({ base: conflict.theirs, text: conflict.mine })}>
              Use mine where they clash
            </Button>
          </div>
          <h3 className="muted small">As it now stands</h3>
          <Theirs text={conflict.theirs} base={edit.base} />
        </section>
      )}
    </div>
  );
}

function Theirs({ text, base }: { text: string; base: string }) {
  const known = new Set(base.split("\n"));
  return (
    <pre className="diff">
      {text
        ? text
            .split("\n")
            .map((line, at) => <span key={at} className={known.has(line) ? "" : "added"}>{`${line}\n`}</span>)
        : "It is empty, or was removed."}
    </pre>
  );
}
