import { type ReactNode, useState } from "react";
import { act, type Result, useAction } from "../api";
import { bytes, when } from "../format";
import { Button, Field, Form, List, Loaded, Panel, Rows, type Values } from "../ui/kit";
import { toast } from "../ui/toasts";
import { Ask } from "./Ask";
import { Downtime, expectDowntime } from "./Downtime";
import { Text, useSettings } from "./fields";
import { Said } from "./ways";

export function Data() {
  return (
    <div className="split">
      <div className="stack loose">
        <Panel title="Your notes and your time">
          <SettingsForm
            fields={{
              "vault.path": [
                "The vault’s folder on Hestia’s machine, such as an Obsidian vault",
                "Hestia’s own",
              ],
              "vault.folders": ["More folders to search, with commas", ""],
              timezone: ["Time zone", Intl.DateTimeFormat().resolvedOptions().timeZone],
            }}
          />
        </Panel>
        <Import />
      </div>
      <Backups />
    </div>
  );
}

/** Settings by key, each with its label and what an empty field shows. They are saved together. */
function SettingsForm(props: {
  fields: Record<string, [string, string]>;
  as?: string;
  children?: ReactNode;
}) {
  const [config, current] = useSettings(props.as);
  async function save(given: Values) {
    const values = Object.fromEntries(Object.entries(given).filter(([key, value]) => value !== current(key)));
    await act("config.update", { values }, "Saved.", props.as);
  }
  return (
    <Loaded query={config}>
      {() => (
        <Form onSubmit={save}>
          {Object.entries(props.fields).map(([key, [label, empty]]) => (
            <Text
              key={key + current(key)}
              label={label}
              name={key}
              defaultValue={current(key)}
              placeholder={empty}
            />
          ))}
          <div className="row wrap">
            <Button type="submit">Save</Button>
            {props.children}
          </div>
        </Form>
      )}
    </Loaded>
  );
}

function Backups() {
  const made = useAction("backup.list", {}, { as: "" });
  const [restoring, restore] = useState<string>();
  const backUp = () =>
    act("backup", {}, (done) => [`Wrote ${done?.path}.`, ...(done?.notes ?? [])].join("\n"), "").then(
      made.reload,
    );
  return (
    <Panel title="Backups">
      <SettingsForm
        as=""
        fields={{
          "backup.folder": ["Folder", ""],
          "backup.every_days": ["Days between automatic backups, or 0 for none", ""],
          "backup.keep": ["How many are kept", ""],
        }}
      >
        <Button onClick={backUp}>Back up now</Button>
      </SettingsForm>
      <Rows query={made} step={5} empty="There is no backup yet.">
        {(one) => (
          <li key={one.path} title={one.path}>
            <span className="grow">{when(one.made)}</span>
            <span className="muted small keep">{bytes(one.bytes)}</span>
            <Button kind="quiet" onClick={() => restore(one.path)}>
              Restore
            </Button>
          </li>
        )}
      </Rows>
      <div>
        <Button kind="quiet" onClick={() => restore("")}>
          Restore from another file
        </Button>
      </div>
      <Downtime
        purpose="restore"
        working="Restoring. Hestia stops for this, and the page follows when it is back."
      >
        {({ replaced }) =>
          replaced && <Button onClick={() => restore(replaced)}>Go back to what was here</Button>
        }
      </Downtime>
      {restoring !== undefined && (
        <Ask
          title="Restore a backup"
          action="backup.restore"
          as=""
          secret
          args={({ file, only }) => ({ file, only: only || undefined })}
          button="Check it"
          onDone={expectDowntime}
          onClose={() => restore(undefined)}
        >
          <Text label="Its path on Hestia’s machine" name="file" required defaultValue={restoring} />
          <Field label="What comes back">
            <select name="only">
              <option value="">Everything</option>
              <option value="database">Only the database: conversations, facts, jobs and cards</option>
              <option value="vault">Only the vault</option>
            </select>
          </Field>
        </Ask>
      )}
    </Panel>
  );
}

const SOURCES = {
  hermes: "Hermes",
  openclaw: "OpenClaw",
  chatgpt: "A ChatGPT export",
  claude: "A Claude export",
};
type Source = keyof typeof SOURCES;
type Report = Result<"import.hermes">;
const counted = (counts: Record<string, number>) =>
  Object.entries(counts)
    .map(([kind, count]) => `${kind}: ${count.toLocaleString("en")}`)
    .join(", ");

function Import() {
  const [source, pick] = useState<Source>("hermes");
  const [found, setFound] = useState<{ report: Report; secrets: boolean }>();
  const isExport = source === "chatgpt" || source === "claude";
  async function bring(path: string | undefined, secrets: boolean, yes: boolean) {
    const report = await act(`import.${source}`, { path, secrets, yes, dry_run: !yes }, "", "");
    setFound(report && { report, secrets });
  }
  async function upload(file?: File) {
    if (!file) return;
    if (file.size > 20 * 2 ** 20)
      return toast("That is over 20 MB. Copy it to Hestia’s machine, and give its path.", "error");
    const data = await new Promise<string>((resolve) => {
      const reader = new FileReader();
      reader.onload = () => resolve(String(reader.result).replace(/^.*?;base64,/, ""));
      reader.readAsDataURL(file);
    });
    const path = await act("workspace.upload", { name: file.name, data }, "", "");
    if (path) await bring(path, false, false);
  }
  const report = found?.report;
  const brings = report ? counted({ ...report.updated, ...report.added }) : "";
  return (
    <Panel title="Import">
      <Form onSubmit={({ path, secrets }) => bring(path, !!secrets, false)}>
        <div className="grid">
          <Field label="From">
            <select
              value={source}
              onChange={(event) => {
                pick(event.target.value as Source);
                setFound(undefined);
              }}
            >
              {Object.entries(SOURCES).map(([name, label]) => (
                <option key={name} value={name}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
          <Text
            label="Its path on Hestia’s machine"
            name="path"
            required={isExport}
            placeholder={isExport ? "" : `~/.${source}`}
          />
        </div>
        {isExport ? (
          <Field label="Or the file from this device">
            <input type="file" accept=".zip,.json" onChange={(event) => upload(event.target.files?.[0])} />
          </Field>
        ) : (
          <label className="row">
            <input type="checkbox" name="secrets" /> Bring keys and tokens too
          </label>
        )}
        <div>
          <Button type="submit">See what would come</Button>
        </div>
      </Form>
      {report && (
        <div className="request stack" role="status">
          <strong>
            {report.dry_run ? "Would bring" : "Brought"} {brings || "nothing new"}.
          </strong>
          <List items={report.left_out} step={5}>
            {(one, at) => (
              <li key={at} className="muted small">
                Not carried over: {one.what}: {one.why}.
              </li>
            )}
          </List>
          {report.dry_run ? (
            brings && (
              <div>
                <Button kind="primary" onClick={() => bring(report.path, found.secrets, true)}>
                  Import this
                </Button>
              </div>
            )
          ) : (
            <p className="lines small">
              <Said text={report.next.join("\n")} />
            </p>
          )}
        </div>
      )}
      {!isExport && (
        <div className="row wrap">
          <span className="muted small grow lead">
            Imported jobs, cards and channels wait until you have stopped the old system.
          </span>
          <Button
            kind="quiet"
            onClick={() =>
              act(
                "import.release",
                {},
                ({ jobs, cards, channels, notes }) =>
                  [`Started: ${[...jobs, ...cards, ...channels].join(", ") || "nothing"}.`, ...notes].join(
                    "\n",
                  ),
                "",
              )
            }
          >
            Start them
          </Button>
        </div>
      )}
    </Panel>
  );
}
