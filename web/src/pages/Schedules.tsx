import { CalendarClock, Pause, Pencil, Play, Trash2, Zap } from "lucide-react";
import { useState } from "react";
import { act, type Row, useAction } from "../api";
import { dated, when } from "../format";
import { useSettings } from "../setup/fields";
import { Said } from "../setup/ways";
import { href, profile } from "../store";
import { confirmed } from "../ui/confirm";
import { useDraft } from "../ui/drafts";
import {
  Badge,
  Button,
  Dialog,
  Empty,
  Field,
  Form,
  List,
  Loaded,
  Page,
  Panel,
  Rows,
  type Values,
} from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { toast } from "../ui/toasts";

type Job = Row<"cron.list">;

/** Spells a job's time, with its zone unless that is the owner's. */
function useTimes() {
  const own = useSettings()[1]("timezone") || Intl.DateTimeFormat().resolvedOptions().timeZone;
  return (time: string, zone: string) => (zone === own ? when(time) : `${dated(time)} (${zone})`);
}

export default function Schedules() {
  const jobs = useAction("cron.list", {});
  const timeOf = useTimes();
  const [editing, edit] = useState<Job>();
  return (
    <Page title="Schedules" lead="Say when in plain English, and what to do.">
      <div className="split">
        <div className="stack loose">
          <Panel title="New job">
            <Editor />
          </Panel>
          <Panel title="Jobs">
            <Loaded query={jobs}>
              {(found) =>
                found.length ? (
                  <List
                    items={found}
                    filter={
                      found.length > 8
                        ? { label: "Find a job", text: (job) => `${job.name} ${job.prompt}` }
                        : undefined
                    }
                  >
                    {(job) => (
                      <JobRow
                        key={job.id}
                        job={job}
                        next={job.next && timeOf(job.next, job.zone)}
                        onEdit={() => edit(job)}
                      />
                    )}
                  </List>
                ) : (
                  <Empty icon={CalendarClock}>
                    No jobs yet. To begin with a plan each morning and a review each evening:
                    <br />
                    <Button onClick={() => act("ritual", {}, "The daily ritual is on.")}>
                      Start the daily ritual
                    </Button>
                  </Empty>
                )
              }
            </Loaded>
          </Panel>
        </div>
        <Runs />
      </div>
      {editing && (
        <Dialog title="Edit the job" onClose={() => edit(undefined)}>
          <Editor job={editing} onSaved={() => edit(undefined)} />
        </Dialog>
      )}
    </Page>
  );
}

function Editor({ job, onSaved }: { job?: Job; onSaved?: () => void }) {
  const place = `job ${job?.id ?? "new"}`;
  const [schedule = job?.schedule ?? "", setSchedule] = useDraft<string>(`${place} when`);
  const timeOf = useTimes();
  const changed = schedule.trim() !== "" && schedule !== job?.schedule;
  const preview = useAction("cron.preview", changed ? { schedule, tz: job?.zone } : null, {
    live: false,
    delay: 80,
  });
  const channels =
    useAction("gateway.status", {}, { live: false }).data?.channels.map(({ name }) => name) ?? [];

  async function save({ prompt, name, memory, deliver }: Values) {
    const common = { prompt, name: name || undefined, memory, deliver };
    const saved = await (job
      ? act("cron.edit", { ...common, id: job.id, schedule: changed ? schedule : undefined })
      : act("cron.create", { ...common, schedule }));
    if (!saved) return false;
    toast(saved.next ? `Saved. It next runs: ${timeOf(saved.next, saved.zone)}.` : "Saved.");
    setSchedule(undefined);
    onSaved?.();
    return true;
  }
  const options = (names: string[], words: Record<string, string>) =>
    [...new Set(names)].map((name) => (
      <option key={name} value={name}>
        {words[name] ?? name}
      </option>
    ));
  return (
    <Form draft={place} onSubmit={save}>
      <Field label="When">
        <input
          required
          value={schedule}
          autoComplete="off"
          placeholder="every weekday at 7:30"
          onChange={(event) => setSchedule(event.target.value)}
        />
      </Field>
      <div aria-live="polite" className="small">
        {preview.data && (
          <p className="notice good">
            <strong>{preview.data.description}</strong> ({preview.data.zone})
            {`\n${preview.data.next.map((time) => timeOf(time, preview.data?.zone ?? "")).join(" · ")}\n${preview.data.notes.join("\n")}`.trimEnd()}
          </p>
        )}
        {preview.error && <p className="notice">{preview.error}</p>}
      </div>
      <Field label="What to do">
        <textarea
          name="prompt"
          required={!job}
          defaultValue={job?.prompt}
          placeholder="Sum up the news on electric kilns"
        />
      </Field>
      <div className="grid">
        <Field label="Name">
          <input name="name" defaultValue={job?.name} placeholder="Optional" />
        </Field>
        <Field label="Your memory">
          <select name="memory" defaultValue={job?.memory}>
            {options(["none", "read", "write", job?.memory ?? "none"], {
              none: "Closed to it",
              read: "It may read",
              write: "It may read and write",
            })}
          </select>
        </Field>
        <Field label="Results go to">
          <select name="deliver" defaultValue={job?.deliver}>
            {options(["origin", "inbox", job?.deliver ?? "origin", ...channels], {
              origin: "Inbox and home chat",
              inbox: "The inbox only",
            })}
          </select>
        </Field>
      </div>
      <div>
        <Button type="submit" kind="primary">
          {job ? "Save" : "Create the job"}
        </Button>
      </div>
    </Form>
  );
}

function JobRow({ job, next, onEdit }: { job: Job; next: string | null; onEdit: () => void }) {
  const { id, name, paused } = job;
  return (
    <li className="wrap">
      <div className="grow lead">
        <strong>{name}</strong> {paused && <Badge>paused</Badge>} {job.invalid && <Badge>invalid</Badge>}
        <p className="muted small">
          {job.invalid ||
            `${job.schedule}${paused ? "" : ` · ${next ? `next ${next}` : job.watches ? "watching" : "finished"}`}`}
        </p>
      </div>
      <div className="keep">
        <Button
          kind="quiet"
          icon={Zap}
          label={`Run ${name} now`}
          onClick={() => act("cron.run", { id }, "It is running.")}
        />
        <Button
          kind="quiet"
          icon={paused ? Play : Pause}
          label={`${paused ? "Resume" : "Pause"} ${name}`}
          onClick={() => act(paused ? "cron.resume" : "cron.pause", { id })}
        />
        <Button kind="quiet" icon={Pencil} label={`Edit ${name}`} onClick={onEdit} />
        <Button
          kind="quiet"
          icon={Trash2}
          label={`Remove ${name}`}
          onClick={async () =>
            (await confirmed({ title: `Remove “${name}”?`, button: "Remove" })) && act("cron.remove", { id })
          }
        />
      </div>
    </li>
  );
}

function Runs() {
  const runs = useAction("cron.runs", { limit: 100 });
  return (
    <Panel title="Past runs">
      <Rows query={runs} step={12} empty="Nothing has run yet.">
        {(run) => (
          <li key={run.task ?? run.job + run.due} className="stack">
            <details>
              <summary className="row">
                <span className="grow">
                  {run.name}
                  <div className="muted small">
                    {when(run.due)}
                    {run.late && ", late"}
                    {["done", "failed"].includes(run.status) &&
                      (run.delivered ? ", delivered" : ", not delivered")}
                  </div>
                </span>
                <Badge>{run.status}</Badge>
              </summary>
              {run.status === "done" ? (
                <Markdown text={run.output || "It left no output."} />
              ) : (
                <p className="lines">
                  <Said text={run.output} />
                </p>
              )}
              {run.session && (
                <a className="small" href={href("chat", profile.get() || "default", run.session)}>
                  Its conversation
                </a>
              )}
            </details>
          </li>
        )}
      </Rows>
    </Panel>
  );
}
