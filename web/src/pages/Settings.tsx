import { useState } from "react";
import { act, useAction } from "../api";
import { when } from "../format";
import type { PageProps } from "../pages";
import { Access } from "../setup/Access";
import { Accounts } from "../setup/Accounts";
import { Channels } from "../setup/Channels";
import { Data } from "../setup/Data";
import { Health } from "../setup/Health";
import { Keys } from "../setup/Keys";
import { Models } from "../setup/Models";
import { Policy } from "../setup/Policy";
import { Servers } from "../setup/Servers";
import { Badge, Button, List, Loaded, Page, Panel, Tabs } from "../ui/kit";

const TABS = {
  models: "Models",
  accounts: "Accounts",
  channels: "Channels",
  mcp: "MCP",
  data: "Data",
  keys: "Keys and extras",
  policy: "Policy",
  health: "Health",
  audit: "Audit",
  access: "Access",
};

export default function Settings({ path: [tab = "models"] }: PageProps) {
  const View =
    {
      accounts: Accounts,
      data: Data,
      keys: Keys,
      channels: Channels,
      mcp: Servers,
      policy: Policy,
      health: Health,
      audit: Audit,
      access: Access,
    }[tab] ?? Models;
  return (
    <Page title="Settings">
      <Tabs page="settings" tabs={TABS} current={tab} />
      <View />
    </Page>
  );
}

function Audit() {
  const [kind, setKind] = useState("");
  const entries = useAction("audit.list", { limit: 200, kind: (kind || undefined) as "call" | undefined });
  const [verdict, setVerdict] = useState("");
  const verify = async () => {
    const chain = await act("audit.verify", {});
    setVerdict(
      chain ? `The chain is whole: ${chain.entries} entries. Its head is ${chain.head || "empty"}.` : "",
    );
  };
  const tools = (
    <div className="row">
      <select aria-label="Kind" value={kind} onChange={(event) => setKind(event.target.value)}>
        {["", "request", "approval", "call", "command"].map((name) => (
          <option key={name} value={name}>
            {name ? `${name}s` : "everything"}
          </option>
        ))}
      </select>
      <Button onClick={verify}>Verify</Button>
    </div>
  );
  return (
    <Panel title="Decisions" aside={tools}>
      {verdict && (
        <p className="notice good" role="status">
          {verdict}
        </p>
      )}
      <Loaded query={entries}>
        {(found) => (
          <List items={found} empty="Every decision, approval and outbound request is recorded here.">
            {(entry) => (
              <li key={entry.id}>
                <div className="grow">
                  <strong>{entry.action}</strong>{" "}
                  {entry.erased ? "(its text was erased)" : entry.target.slice(0, 200)}
                  <p className="muted small">
                    {when(entry.time)} · {entry.cause}
                    {entry.marked_by && ` · marked by ${entry.marked_by}`}
                  </p>
                </div>
                <Badge>{entry.verdict}</Badge>
              </li>
            )}
          </List>
        )}
      </Loaded>
    </Panel>
  );
}
