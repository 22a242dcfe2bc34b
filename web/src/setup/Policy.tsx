import { act, call, useAction } from "../api";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Empty, List, Loaded, Panel, Quick, Rows } from "../ui/kit";
import { TextEditor, useEdit } from "../ui/TextEditor";
import { toast } from "../ui/toasts";
import { useSettings } from "./fields";

const EXAMPLE =
  "profiles:\n  all:\n    hosts: [en.wikipedia.org]\nchannels:\n  cron: {toolsets: [web, files]}";

export function Policy() {
  return (
    <div className="split">
      <Grants />
      <div className="stack loose">
        <Permits />
        <Egress />
      </div>
    </div>
  );
}

function Grants() {
  const written = useAction("policy.read", {}, { as: "", every: 3000 });
  const editing = useEdit("policy.yaml");
  async function save(edit: { base: string; text: string }) {
    const text = await call("policy.write", edit, "");
    toast(text ? "It is in force." : "It is removed.");
    written.reload();
  }
  return (
    <Panel title="Grants for profiles, channels and people">
      <Loaded query={written}>
        {(text) =>
          editing.edit ? (
            <TextEditor label="policy.yaml" editing={editing} save={save} />
          ) : (
            <>
              {!text && <Empty>There is no policy, so the built-in grants apply. One looks like this:</Empty>}
              <pre className={text ? "" : "muted"}>{text || EXAMPLE}</pre>
              <div>
                <Button onClick={() => editing.begin(text)}>
                  {text ? "Edit the policy" : "Write a policy"}
                </Button>
              </div>
            </>
          )
        }
      </Loaded>
    </Panel>
  );
}

function Permits() {
  const permits = useAction("approvals.permits", {});
  return (
    <Panel title="Always allowed">
      <Rows query={permits} empty="What you allow for good is listed here.">
        {(permit) => (
          <li key={permit.id}>
            <Badge>{permit.kind}</Badge>
            <span className="grow">{permit.target}</span>
            <Button kind="quiet" onClick={() => act("approvals.revoke", { id: permit.id })}>
              Revoke
            </Button>
          </li>
        )}
      </Rows>
    </Panel>
  );
}

function Egress() {
  const [, setting] = useSettings();
  if (setting("egress.enabled") !== "true") return null;
  async function turnOff() {
    const text = "A command that you allow the network can then reach any host.";
    if (await confirmed({ title: "Turn the proxy off?", text, button: "Turn it off" }))
      await act("config.unset", { key: "egress.enabled" }, "", "");
  }
  return (
    <Panel title="Hosts that commands may reach">
      <List items={setting("egress.hosts").split(",").filter(Boolean)} empty="No host is listed.">
        {(host) => (
          <li key={host}>
            <span className="grow">{host}</span>
            <Button kind="quiet" onClick={() => act("egress.remove", { what: host })}>
              Remove
            </Button>
          </li>
        )}
      </List>
      <Quick
        label="A host, such as api.github.com"
        button="Allow"
        onSubmit={(hosts) => act("egress.allow", { hosts })}
      />
      <div>
        <Button kind="quiet" onClick={turnOff}>
          Turn the proxy off
        </Button>
      </div>
    </Panel>
  );
}
