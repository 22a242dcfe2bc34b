import { Pencil, Pin, PinOff, ShieldCheck, Trash2 } from "lucide-react";
import { useState } from "react";
import { act, call, type Row, useAction } from "../api";
import { compact, plural } from "../format";
import { go } from "../store";
import { Button, Dialog, Loaded } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { TextEditor, useEdit } from "../ui/TextEditor";
import { toast } from "../ui/toasts";

type Skill = Row<"skills.list">;

/** A broken skill may have another's name, so it goes by its folder. */
export const nameOf = (skill: Skill) => (skill.problem ? skill.folder : skill.name);

export function record(skill: Skill) {
  const saved = skill.turns && skill.turns_without ? `, against ${skill.turns_without} without it` : "";
  const cost = skill.turns ? ` · ${compact(skill.tokens)} tokens and ${skill.turns} turns each${saved}` : "";
  return skill.uses
    ? `${plural(skill.uses, "use")}${skill.corrected ? `, ${skill.corrected} corrected` : ""}${cost}`
    : "Not used yet";
}

const close = () => go("skills", "yours");

async function remove(name: string) {
  const removed = await act("skills.remove", { name });
  if (!removed) return;
  toast(`Archived ${removed.name}.`, "info", () =>
    act("curator.restore", { what: removed.name }, (lines) => lines.join("\n")),
  );
  close();
}

export function Detail({ name, skill }: { name: string; skill?: Skill }) {
  const query = useAction("skills.open", { name }, { every: 1000 });
  const editing = useEdit(`skill ${name}`);
  async function save(edit: { base: string; text: string }) {
    toast((await call("skills.save", { name, ...edit })) ? "Saved." : "Nothing has changed.");
    query.reload();
  }
  return (
    <Dialog side title={skill?.name ?? name} onClose={close}>
      {skill && <p className="muted small">{record(skill)}</p>}
      {skill?.problem && (
        <p className="notice bad">
          It cannot be used. {skill.path}: {skill.problem}
        </p>
      )}
      {skill?.outside && (
        <p className="notice warn">It counts as outside text, so loading it marks a conversation.</p>
      )}
      {skill && !editing.edit && (
        <div className="row wrap">
          {query.data && (
            <Button icon={Pencil} onClick={() => editing.begin(query.data?.text ?? "")}>
              Edit
            </Button>
          )}
          {!skill.problem && (
            <Button
              icon={skill.pinned ? PinOff : Pin}
              onClick={() => act("skills.pin", { name: skill.name, no: skill.pinned })}
            >
              {skill.pinned ? "Unpin" : "Pin"}
            </Button>
          )}
          {skill.origin !== "built-in" && (
            <Button kind="danger" icon={Trash2} onClick={() => remove(name)}>
              Remove
            </Button>
          )}
        </div>
      )}
      <TextEditor label="The skill's text" editing={editing} save={save} />
      <Loaded query={query}>
        {({ text, files }) => (
          <>
            {/* Rendered Markdown can hide words, which must be seen before they are trusted. */}
            {!editing.edit &&
              (skill && !skill.problem && !skill.outside ? (
                <>
                  <p className="muted">{skill.description}</p>
                  <Markdown text={text.replace(/^\s*---.*?\n---\s*/s, "")} />
                </>
              ) : (
                <pre>{text}</pre>
              ))}
            {files.map((file) => (
              <SkillFile key={file} name={name} file={file} />
            ))}
            {skill?.outside && !skill.problem && (
              <div>
                <Button icon={ShieldCheck} onClick={() => act("skills.trust", { name: skill.name })}>
                  I have read it and trust it
                </Button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function SkillFile({ name, file }: { name: string; file: string }) {
  const [open, setOpen] = useState(false);
  const query = useAction("skills.open", open ? { name, file } : null);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{file}</summary>
      {open && <Loaded query={query}>{({ text }) => <pre>{text}</pre>}</Loaded>}
    </details>
  );
}
