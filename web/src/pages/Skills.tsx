import { Pin, Plus } from "lucide-react";
import { useState } from "react";
import { act, derived, type Query, type Result, type Row, useAction } from "../api";
import { when } from "../format";
import type { PageProps } from "../pages";
import { href } from "../store";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Dialog, Field, Form, Page, Panel, Rows, Tabs, type Values } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { byRun, Requests } from "../ui/Request";
import { Detail, nameOf, record } from "./SkillDetail";
import { Hub } from "./SkillsHub";

type Skills = Query<Row<"skills.list">[]>;

const TABS = { yours: "Your skills", hub: "Hub", curator: "Curator" };

export default function Skills({ path: [tab = "yours", open] }: PageProps) {
  const skills = useAction("skills.list", {}, { every: 3000 });
  const [adding, setAdding] = useState(false);
  const add = (
    <Button kind="primary" icon={Plus} onClick={() => setAdding(true)}>
      New skill
    </Button>
  );
  return (
    <Page title="Skills" lead="Procedures that load when they are needed." actions={add}>
      <Tabs page="skills" tabs={TABS} current={tab} />
      {tab === "hub" ? <Hub /> : tab === "curator" ? <Curator skills={skills} /> : <Yours skills={skills} />}
      {open && (
        <Detail
          key={open}
          name={open}
          skill={skills.data?.find((one) => [nameOf(one), one.folder].includes(open))}
        />
      )}
      {adding && (
        <Dialog title="New skill" onClose={() => setAdding(false)}>
          <NewSkill onSaved={() => setAdding(false)} />
        </Dialog>
      )}
    </Page>
  );
}

/** The changes to skills that wait for the owner's word. */
function Staged() {
  const learned = useAction("learned.list", { days: 1, limit: 1 }).data;
  const requests = useAction("approvals.list", {}).data?.filter(
    ({ id, action }) =>
      action === "curator.merge" || learned?.some((item) => item.id === id && item.layer === "skills"),
  );
  if (!requests?.length) return null;
  return (
    <Panel title="Changes that wait for you">
      {byRun(requests).map((run) => (
        <Requests key={run[0]?.id} requests={run} />
      ))}
    </Panel>
  );
}

function Yours({ skills }: { skills: Skills }) {
  return (
    <>
      <Staged />
      <Panel title="Installed">
        <Rows
          query={skills}
          filter={{ label: "Filter the skills", text: ({ name, description }) => `${name} ${description}` }}
          empty="There are no skills."
        >
          {(skill) => (
            <li key={skill.path}>
              <div className="grow">
                <a href={href("skills", "yours", nameOf(skill))}>
                  <strong>{skill.name}</strong>
                </a>
                <p>{skill.problem || skill.description}</p>
                <p className="muted small">{record(skill)}</p>
              </div>
              {skill.pinned && <Pin size={14} aria-label="Pinned" />}
              <Badge>
                {skill.problem
                  ? "broken"
                  : ({ agent: "learned", owner: "yours" }[skill.origin as string] ?? skill.origin)}
              </Badge>
            </li>
          )}
        </Rows>
      </Panel>
    </>
  );
}

function NewSkill({ onSaved }: { onSaved: () => void }) {
  async function save({ name = "", description = "", body }: Values) {
    const made = await act("skills.create", { name, description, body }, "Saved.");
    if (made) onSaved();
    return made;
  }
  return (
    <Form draft="new skill" onSubmit={save}>
      <Field label="Name">
        <input name="name" required placeholder="kiln-log" autoComplete="off" />
      </Field>
      <Field label="What it does, and when to use it">
        <textarea name="description" required rows={2} />
      </Field>
      <Field label="Instructions">
        <textarea name="body" required rows={8} />
      </Field>
      <div>
        <Button type="submit" kind="primary">
          Save
        </Button>
      </div>
    </Form>
  );
}

function Curator({ skills }: { skills: Skills }) {
  const query = useAction("curator.status", {});
  const status = query.data;
  const reports = useAction("curator.report", { limit: 10 });
  async function restore({ id, name }: Result<"curator.status">["archive"][number]) {
    const free = skills.data?.every((one) => one.name !== name || one.origin === "built-in");
    const text = `You have a skill named ${name}. It goes to the archive, and this one takes its place.`;
    if (free || (await confirmed({ title: `Replace ${name}?`, text, button: "Replace it" })))
      await act("curator.restore", { what: id }, (lines) => lines.join("\n"));
  }
  const [trial, setTrial] = useState<Result<"curator.run">>();
  const buttons = (
    <div className="row">
      <Button onClick={async () => setTrial(await act("curator.run", { dry_run: true, no_model: true }))}>
        What would it do?
      </Button>
      <Button onClick={() => act("curator.run", {}, "The curator has run.").then(() => setTrial(undefined))}>
        Run now
      </Button>
    </div>
  );
  return (
    <div className="split">
      <Panel title="Reports" aside={buttons}>
        {status && (
          <p className="muted small">
            {status.enabled
              ? `It tidies what Hestia learned, and never deletes.${status.next ? ` Next: ${when(status.next)}.` : ""}`
              : "It is switched off."}
          </p>
        )}
        {trial && (
          <p className="notice">
            {trial.findings.map((finding) => finding.text).join("\n") || "It would change nothing."}
          </p>
        )}
        <Rows query={reports} empty="It has not run yet.">
          {(report, at) => (
            <li key={at}>
              <Markdown text={report} />
            </li>
          )}
        </Rows>
      </Panel>
      <Panel title="Archive">
        <Rows
          query={derived(query, ({ archive }) => archive)}
          empty="What is archived can be brought back from here, byte for byte."
        >
          {(kept) => (
            <li key={kept.id}>
              <div className="grow">
                {kept.name}
                <p className="muted small">
                  {kept.why}, {when(kept.time)}
                </p>
              </div>
              <Button onClick={() => restore(kept)}>Restore</Button>
            </li>
          )}
        </Rows>
      </Panel>
    </div>
  );
}
