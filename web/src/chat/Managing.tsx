import { Ellipsis, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, Dialog, Field, Form } from "../ui/kit";

interface Props {
  /** "conversation" or "room". */
  kind: string;
  name: string;
  rename(name: string): Promise<unknown>;
  remove(): Promise<unknown>;
  children?: ReactNode;
}

/** A pane's menu. */
export function Managing({ kind, name, rename, remove, children }: Props) {
  const [open, setOpen] = useState(false);
  const closing = (done: unknown) => done !== undefined && done !== false && setOpen(false);
  return (
    <>
      <Button kind="quiet" icon={Ellipsis} label={`Change this ${kind}`} onClick={() => setOpen(true)} />
      {open && (
        <Dialog title={`This ${kind}`} onClose={() => setOpen(false)}>
          <Form onSubmit={({ name = "" }) => rename(name).then(closing)}>
            <Field label="Name">
              <div className="quick">
                <input name="name" required autoComplete="off" defaultValue={name} />
                <Button type="submit">Rename</Button>
              </div>
            </Field>
          </Form>
          {children}
          <div>
            <Button kind="danger" icon={Trash2} onClick={() => remove().then(closing)}>
              Delete it
            </Button>
          </div>
        </Dialog>
      )}
    </>
  );
}
