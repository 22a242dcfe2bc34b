import { useState } from "react";
import { act, type Result } from "../api";
import { dropDraft } from "../ui/drafts";
import { Button, Field, Form, type Values } from "../ui/kit";

/** Sends only what was changed here, so that what changed elsewhere meanwhile stays. */
export function CardEditor({ card, onClose }: { card: Result<"kanban.show">; onClose: () => void }) {
  const { id } = card;
  const [began] = useState<Values>({
    title: card.title,
    body: card.body,
    due: card.due?.slice(0, 16).replace("T", " ") ?? "",
  });
  const draft = `edit card ${id}`;
  async function save(values: Values) {
    const changed = Object.entries(values).filter(([name, value]) => value !== began[name]);
    const saved = await act("kanban.edit", { id, ...Object.fromEntries(changed) });
    if (saved) onClose();
    return saved;
  }
  return (
    <Form draft={draft} onSubmit={save}>
      <Field label="Title">
        <input name="title" required autoComplete="off" defaultValue={began.title} />
      </Field>
      {card.kind === "card" && (
        <Field label="Details">
          <textarea name="body" rows={6} defaultValue={began.body} />
        </Field>
      )}
      <Field label="Due">
        <input name="due" autoComplete="off" placeholder="Friday at 5pm" defaultValue={began.due} />
      </Field>
      <div className="row">
        <Button type="submit" kind="primary">
          Save
        </Button>
        <Button
          onClick={() => {
            dropDraft(draft);
            onClose();
          }}
        >
          Discard the changes
        </Button>
      </div>
    </Form>
  );
}
