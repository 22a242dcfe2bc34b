import { useState } from "react";
import { act, type Row, useAction } from "../api";
import { plural } from "../format";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Field, Panel, Rows, type Values } from "../ui/kit";
import { toast } from "../ui/toasts";
import { Ask } from "./Ask";
import { Text } from "./fields";
import { Said } from "./ways";

type Entry = Row<"mcp.catalog">;
const names = (text = "") => text.split(/[\s,]+/).filter(Boolean);

function sayHow({ name, status, error, tools }: Row<"mcp.list">) {
  if (status === "ready") toast(`${name} answers, with ${plural(tools.length, "tool")}.`);
  else toast(`${name} does not answer. ${error}`, "error");
}

export function Servers() {
  const servers = useAction("mcp.list", {}, { live: false });
  const catalog = useAction("mcp.catalog", {}, { live: false });
  const [adding, add] = useState<Entry | "own">();
  const [signing, sign] = useState<string>();
  const tried = (server?: Row<"mcp.list">) => {
    if (server) sayHow(server);
    servers.reload();
  };
  async function remove(name: string) {
    const text = "Its sign-in, keys and permits go with it.";
    if (await confirmed({ title: `Remove ${name}?`, text, button: "Remove" }))
      await act("mcp.remove", { name }).then(servers.reload);
  }
  return (
    <div className="split">
      <Panel title="Your servers">
        <Rows query={servers} empty="An MCP server gives the agent another program’s tools.">
          {({ name, status, tools, error, transport }) => (
            <li key={name} className="wrap">
              <div className="grow lead">
                <strong>{name}</strong>
                <p className="muted small">
                  <Said text={error || plural(tools.length, "tool")} />
                </p>
              </div>
              <Badge>{status}</Badge>
              {status === "off" ? (
                <Button
                  onClick={() =>
                    act("config.set", { key: `mcp_servers.${name}.enabled`, value: "true" }).then(
                      servers.reload,
                    )
                  }
                >
                  Switch on
                </Button>
              ) : (
                <Button kind="quiet" onClick={() => act("mcp.test", { name }).then(tried)}>
                  Test
                </Button>
              )}
              {transport === "http" && (
                <Button kind="quiet" onClick={() => sign(name)}>
                  Sign in
                </Button>
              )}
              <Button kind="quiet" onClick={() => remove(name)}>
                Remove
              </Button>
            </li>
          )}
        </Rows>
        <div>
          <Button onClick={() => add("own")}>Add a server</Button>
        </div>
      </Panel>
      <Panel title="Catalog">
        <Rows query={catalog}>
          {(entry) => (
            <li key={entry.name}>
              <div className="grow">
                <strong>{entry.name}</strong>
                <p className="muted small">{entry.about}</p>
              </div>
              <Button kind="quiet" label={`Add ${entry.name}`} onClick={() => add(entry)}>
                Add
              </Button>
            </li>
          )}
        </Rows>
      </Panel>
      {adding && (
        <NewServer
          entry={adding === "own" ? undefined : adding}
          onDone={(added) => added.forEach(tried)}
          onClose={() => add(undefined)}
        />
      )}
      {signing && (
        <Ask
          title={`Sign in to ${signing}`}
          action="mcp.login"
          args={() => ({ name: signing })}
          button="Try again"
          onDone={tried}
          onClose={() => sign(undefined)}
        />
      )}
    </div>
  );
}

function NewServer({
  entry,
  ...ends
}: {
  entry?: Entry;
  onDone: (added: Row<"mcp.list">[]) => void;
  onClose: () => void;
}) {
  const server = (entry?.server ?? {}) as {
    command?: string;
    args?: string[];
    url?: string;
    headers?: object;
  };
  const args = ({ name, source = "", env, header }: Values) =>
    entry
      ? { name: entry.name, header: Object.keys(server.headers ?? {}) }
      : { name, words: [source.trim()], env: names(env), header: names(header) };
  return (
    <Ask
      title={`Add ${entry?.name ?? "a server"}`}
      action="mcp.add"
      secret
      args={args}
      button="Add it"
      {...ends}
    >
      {entry ? (
        <>
          <pre>{server.url ?? [server.command, ...(server.args ?? [])].join(" ")}</pre>
          {server.headers && (
            <p className="muted small">It asks for a header next. Type: Bearer YOUR-TOKEN</p>
          )}
        </>
      ) : (
        <>
          <Text label="Name" name="name" required />
          <Field label="Its command, its address, or the JSON from its instructions">
            <textarea name="source" className="code" required spellCheck={false} />
          </Field>
          <div className="grid">
            <Text label="Variables that hold a key, by name" name="env" placeholder="API_KEY" />
            <Text label="Headers that hold a key, by name" name="header" placeholder="Authorization" />
          </div>
        </>
      )}
      <p className="notice warn">
        A server that is a program runs with your rights. Add only one that you trust.
      </p>
    </Ask>
  );
}
