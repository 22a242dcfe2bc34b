import { Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { act, type Name, type Row, useAction } from "../api";
import { compact, when } from "../format";
import { Badge, Button, Diff, List, Loaded, Meter, Panel } from "../ui/kit";

const signed = (sign: string, text: string) =>
  text
    .slice(0, 2000)
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => `${sign} ${line.replace(/^- /, "")}`);

export function Changes(props: {
  changes: (Row<"memory.history"> | Row<"vault.history">)[];
  undo: "memory.undo" | "vault.undo";
}) {
  return (
    <List
      items={props.changes}
      identity={({ id }) => id}
      step={6}
      empty="No changes yet. Each one is listed here, and can be undone."
    >
      {({ id, ...change }) => (
        <li key={id} className="stack">
          <div className="row">
            <p className="muted small grow">
              {when(change.time)} · {change.why}, by {change.by}
            </p>
            {change.source === "outside" && <Badge>outside</Badge>}
            {change.undone ? (
              <Badge>undone</Badge>
            ) : (
              <Button
                kind="quiet"
                icon={change.why === "undo" ? Redo2 : Undo2}
                onClick={() => act(props.undo, { id }, change.why === "undo" ? "Redone." : "Undone.")}
              >
                {change.why === "undo" ? "Redo" : "Undo"}
              </Button>
            )}
          </div>
          <Diff text={[...signed("-", change.before), ...signed("+", change.after)].join("\n")} />
        </li>
      )}
    </List>
  );
}

function Learning({ item }: { item: Row<"learned.list"> }) {
  const { id, state } = item;
  const waits = state === "waits";
  const [open, setOpen] = useState(waits);
  const diff = useAction("learned.show", open ? { id } : null, { live: false }).data?.diff;
  return (
    <li className="entry">
      <details className="grow" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>
          {item.what.replace(/^add \(.*?\): /, "").replace(/^(\w+) \(.*?\):/, "$1:")}
          <p className="muted small">
            {when(item.time)} · {item.layer} · {item.source}
          </p>
        </summary>
        {diff && <Diff text={diff} />}
      </details>
      <div className="row keep">
        {item.outside && <Badge>outside</Badge>}
        {(waits || (item.outside && item.layer === "facts" && state !== "undone")) && (
          <Button kind="primary" onClick={() => act("learned.approve", { id }, "Approved.")}>
            Approve
          </Button>
        )}
        {state === "undone" ? (
          <Badge>undone</Badge>
        ) : waits ? (
          <Button onClick={() => act("learned.reject", { id }, "Turned down.")}>Turn down</Button>
        ) : (
          <Button kind="quiet" icon={Undo2} onClick={() => act("learned.undo", { id }, "Undone.")}>
            Undo
          </Button>
        )}
      </div>
    </li>
  );
}

export function Learned() {
  const learned = useAction("learned.list", { days: 30, limit: 300 });
  const row = (item: Row<"learned.list">) => <Learning key={item.id} item={item} />;
  const waiting = learned.data?.filter((item) => item.state === "waits") ?? [];
  return (
    <>
      {waiting.length > 0 && (
        <Panel title="Waits for you">
          <List items={waiting}>{row}</List>
        </Panel>
      )}
      <Panel title="The last 30 days">
        <Loaded query={learned}>
          {(all) => (
            <List
              items={all.filter((item) => item.state !== "waits")}
              filter={{ label: "Filter what was learned", text: ({ what, layer }) => `${what} ${layer}` }}
              empty="Nothing new. Whatever Hestia learns is listed here with its source, and you can take it back."
            >
              {row}
            </List>
          )}
        </Loaded>
      </Panel>
    </>
  );
}

const size = (bytes: number) =>
  bytes < 1e3
    ? `${bytes} B`
    : bytes < 1e6
      ? `${(bytes / 1e3).toFixed(1)} kB`
      : `${(bytes / 1e6).toFixed(1)} MB`;

export function Audit() {
  const audit = useAction("memory.audit", {}, { live: false });
  return (
    <Loaded query={audit}>
      {(rows) => (
        <>
          <Panel title="What needs a look" aside={<Button onClick={audit.reload}>Check again</Button>}>
            <List
              items={rows.flatMap((row) => row.problems ?? [])}
              step={8}
              empty="All is well: nothing is stale, doubled, contradicted or broken."
            >
              {(problem, at) => (
                <li key={at + problem.text} className="entry">
                  <div className="grow">
                    <p>{problem.text}</p>
                    {!problem.fixes.length && problem.command && <code>{problem.command}</code>}
                  </div>
                  <Badge>{problem.kind}</Badge>
                  {problem.fixes.map(({ label, action, arguments: given }) => (
                    <Button key={label} onClick={() => act(action as Name, given).then(audit.reload)}>
                      {label}
                    </Button>
                  ))}
                </li>
              )}
            </List>
          </Panel>
          <ul className="grid layers" aria-label="Layers">
            {rows.map(({ entries = 0, bytes = 0, prompt_share: share = 0, ...row }) => (
              <li key={row.layer + row.path} className="panel">
                <header>
                  <h2 title={row.path}>{row.layer}</h2>
                  <Badge>{row.state ?? ""}</Badge>
                </header>
                <p>
                  <span className="figure">{compact(entries)}</span>{" "}
                  <span className="muted">
                    {entries === 1 ? "entry" : "entries"}, {size(bytes)}
                  </span>
                </p>
                <Meter value={share} most={1} label={`Share of the prompt: ${row.layer}`} />
                <p className="muted small">
                  {Math.round(share * 100)}% of the prompt · {when(row.last_use) || "not used yet"}
                </p>
              </li>
            ))}
          </ul>
        </>
      )}
    </Loaded>
  );
}
