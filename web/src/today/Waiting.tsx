import { act, type Result, type Row, useAction } from "../api";
import { Said } from "../setup/ways";
import { href, profile } from "../store";
import { Badge, Button, Empty, Failed, List, Panel, Quick } from "../ui/kit";
import { byRun, Requests } from "../ui/Request";

type Day = Result<"today">;

export function Waiting({ day }: { day: Day }) {
  const query = useAction("approvals.list", {});
  const requests = query.data ?? [];
  const asks = day.waiting.filter((one) => ["approval", "question", "staged"].includes(one.kind));
  const others = new Set(
    asks.filter((one) => !requests.some(({ id }) => id === one.id)).flatMap((one) => one.profile ?? []),
  );
  return (
    <Panel title="Needs you">
      <Failed query={query} />
      {query.data && !day.waiting.length && !requests.length && <Empty>Nothing waits for you.</Empty>}
      <List items={byRun(requests)} step={5} className="list stack">
        {(together) => <Requests key={together[0]?.id} requests={together} />}
      </List>
      {[...others].map((name) => (
        <OthersRequests key={name} name={name} shown={requests} />
      ))}
      <List items={day.waiting.filter((one) => !asks.includes(one))} step={5}>
        {(one) => (
          <li key={one.kind + one.id + one.profile} className={one.kind === "blocked" ? "stack" : ""}>
            {one.kind === "blocked" ? (
              <>
                <div className="row">
                  <Badge>blocked</Badge>
                  <a className="plain" href={href("board", one.id)}>
                    {one.text}
                  </a>
                </div>
                <Quick
                  label="What it needs to go on"
                  button="Unblock"
                  onSubmit={(answer) => act("kanban.unblock", { id: one.id, answer }, "It goes on.")}
                />
              </>
            ) : (
              <>
                <span className="grow">
                  <Said text={one.text} />
                </span>
                <Button onClick={() => profile.set(one.profile ?? "")}>Open</Button>
              </>
            )}
          </li>
        )}
      </List>
    </Panel>
  );
}

function OthersRequests({ name, shown }: { name: string; shown: Row<"approvals.list">[] }) {
  const requests = useAction("approvals.list", {}, { as: name }).data ?? [];
  return byRun(requests.filter(({ id }) => !shown.some((one) => one.id === id))).map((together) => (
    <Requests key={together[0]?.id} requests={together} as={name} />
  ));
}
