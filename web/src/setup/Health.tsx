import { act, derived, type Name, type Result, useAction } from "../api";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Loaded, Panel, Rows } from "../ui/kit";
import { Downtime, expectDowntime } from "./Downtime";
import { Said } from "./ways";

type Line = Result<"doctor">["checks"][number];
const ORDER = ["failed", "warning", "note", "ok"];

export function Health() {
  return (
    <div className="split">
      <Checks />
      <Version />
    </div>
  );
}

function Checks() {
  const report = useAction("doctor", {}, { live: false });
  const lines = derived(report, ({ checks }) =>
    [...checks].sort((one, other) => ORDER.indexOf(one.status) - ORDER.indexOf(other.status)),
  );
  // Whether a remedy has worked is for the check to say.
  async function take({ label, about, action, arguments: given }: NonNullable<Line["step"]>) {
    if (!(await confirmed({ title: `${label}?`, text: about, button: "Yes, go on" }))) return;
    const said = (result: unknown) => (typeof result === "string" ? result : "");
    await act(action as Name, given as never, said).then(report.reload);
  }
  return (
    <Panel title="Checks" aside={<Button onClick={report.reload}>Check again</Button>}>
      <Rows query={lines}>
        {({ check, status, text, remedy, fixable, step }) => (
          <li key={check + text} className="wrap">
            <div className="grow lead">
              <strong>{check}</strong> <Badge>{status}</Badge>
              <p className="small">
                <Said text={text} />
              </p>
              {status !== "ok" && !fixable && (
                <p className="muted small">
                  <Said text={step?.about ?? remedy.replace(/^hestia .*/, "Run `$&`.")} />
                </p>
              )}
            </div>
            {fixable && (
              <Button onClick={() => act("doctor", { names: check, fix: true }).then(report.reload)}>
                Fix it
              </Button>
            )}
            {step && <Button onClick={() => take(step)}>{step.label}</Button>}
          </li>
        )}
      </Rows>
    </Panel>
  );
}

function Version() {
  const installed = useAction("gateway.version", {}, { live: false, as: "" });
  async function update(back: boolean) {
    const title = back ? `Go back to ${installed.data?.previous}?` : "Update Hestia?";
    const text = `${back ? "" : "It may take some minutes. "}Hestia then restarts. If that version cannot open your data, this one stays.`;
    if (!(await confirmed({ title, text, button: "Yes, go on" }))) return;
    const begun = await act(
      "gateway.update",
      { back },
      (found) => (found ? "" : "Hestia is up to date."),
      "",
    );
    if (begun) expectDowntime(begun);
  }
  async function restart() {
    const text = "Work in progress goes on when it is back.";
    if (await confirmed({ title: "Restart Hestia?", text, button: "Yes, go on" }))
      await act("gateway.restart", {}, "It restarts in two seconds.", "");
  }
  return (
    <Panel title="Version">
      <Loaded query={installed}>
        {({ version, updates, previous }) => (
          <>
            <strong>Hestia {version}</strong>
            {!updates && (
              <p className="muted small">
                It was not set up by its own installer. Update it as you installed it, and then restart it
                here.
              </p>
            )}
            <div className="row wrap">
              {updates && <Button onClick={() => update(false)}>Update</Button>}
              <Button onClick={restart}>Restart</Button>
              {previous && (
                <Button kind="quiet" onClick={() => update(true)}>
                  Go back to {previous}
                </Button>
              )}
            </div>
          </>
        )}
      </Loaded>
      <Downtime purpose="update" working="Hestia is changing versions. The page follows when it is back." />
    </Panel>
  );
}
