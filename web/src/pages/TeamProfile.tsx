import { act, call, type Row } from "../api";
import { agentName } from "../format";
import { Ask } from "../setup/Ask";
import { Text } from "../setup/fields";
import { go } from "../store";
import { confirmed } from "../ui/confirm";
import { Button, Dialog, Field, Form } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { TextEditor, useEdit } from "../ui/TextEditor";

type Member = Row<"kanban.team">;

export function NewAgent({ team, onClose }: { team: Member[]; onClose: () => void }) {
  return (
    <Ask
      title="New agent"
      action="profile.create"
      as=""
      args={({ name = "", description, clone_from }) => ({
        name: name.trim(),
        description,
        clone_from,
        no_command: true,
      })}
      button="Make it"
      onDone={({ name }) => go("team", name)}
      onClose={onClose}
    >
      <Text label="Name" name="name" required placeholder="researcher" />
      <Field label="What it is good at. Cards with no agent go by this">
        <textarea name="description" />
      </Field>
      <Field label="Identity, skills and settings">
        <select name="clone_from">
          <option value="">New ones</option>
          {team.map(({ name }) => (
            <option key={name} value={name}>
              Copied from {agentName(name)}
            </option>
          ))}
        </select>
      </Field>
    </Ask>
  );
}

export function Identity({ member }: { member: Member }) {
  const { name, identity = "", description } = member;
  const editing = useEdit(`identity ${name}`);
  async function remove() {
    const text = "Its jobs, goals and tokens end, and its history is closed. Its folder goes to the trash.";
    if (!(await confirmed({ title: `Delete ${name}?`, text, button: "Delete" }))) return;
    if (await act("profile.delete", { name, yes: true }, `Deleted ${name}.`, "")) go("team");
  }
  return (
    <Dialog side title={agentName(name)} onClose={() => go("team")}>
      <h3>Identity</h3>
      {editing.edit ? (
        <TextEditor
          label="Identity"
          editing={editing}
          save={(edit) => call("profile.identity", edit, name)}
        />
      ) : (
        <>
          <Markdown text={identity || "It has the character that Hestia comes with."} />
          <div>
            <Button onClick={() => editing.begin(identity)}>Edit the identity</Button>
          </div>
        </>
      )}
      <h3>What it is good at</h3>
      <Form
        className="quick"
        onSubmit={({ text = "" }) =>
          void act("config.update", { values: { description: text } }, "Saved.", name)
        }
      >
        <input name="text" aria-label="What it is good at" autoComplete="off" defaultValue={description} />
        <Button type="submit">Change</Button>
      </Form>
      <h3>Skills</h3>
      <div className="row wrap">
        {member.skills?.length ? member.skills.map((skill) => <code key={skill}>{skill}</code>) : "None yet."}
      </div>
      {name !== "default" && (
        <div>
          <Button kind="danger" onClick={remove}>
            Delete this agent
          </Button>
        </div>
      )}
    </Dialog>
  );
}
