import { derived, type Query, type Result, useAction } from "../api";
import { agentName, compact, dollars, plural } from "../format";
import type { PageProps } from "../pages";
import { Start } from "../setup/Start";
import { Said } from "../setup/ways";
import { href } from "../store";
import { Agenda, Brief, Next, Week } from "../today/Agenda";
import { Changes } from "../today/Changes";
import { Goals } from "../today/Goals";
import { Inbox } from "../today/Inbox";
import { Priorities } from "../today/Priorities";
import { Todos } from "../today/Todos";
import { Reached, Unpriced } from "../today/Unpriced";
import { Waiting } from "../today/Waiting";
import { Avatar, Badge, Loaded, Meter, Page, Panel, Rows, Tabs } from "../ui/kit";
import "../today/today.css";

const TABS = { day: "Day", week: "Week", inbox: "Inbox", changes: "Changes" };

export default function Today({ path: [tab = "day"] }: PageProps) {
  const today = useAction("today", {});
  // Asked for at once, so that the daemon walks the vault for them together.
  const listsOnly = tab === "inbox" || tab === "changes";
  const todos = useAction("todo.list", listsOnly ? null : {});
  const aims = useAction("aims.list", listsOnly || tab === "week" ? null : {});
  const date = today.data && new Date(today.data.date);
  const lead = date?.toLocaleDateString("en-GB", {
    weekday: "long",
    day: "numeric",
    month: "long",
    timeZone: "UTC",
  });
  return (
    <Page title="Today" lead={lead}>
      <Tabs page="today" tabs={TABS} current={tab} />
      {tab === "inbox" ? (
        <Inbox whole />
      ) : tab === "changes" ? (
        <Changes whole />
      ) : (
        <Loaded query={today}>
          {(day) =>
            tab === "week" ? <Week day={day} open={todos} /> : <Day day={day} todos={todos} aims={aims} />
          }
        </Loaded>
      )}
    </Page>
  );
}

interface DayProps {
  day: Result<"today">;
  todos: Query<Result<"todo.list">>;
  aims: Query<Result<"aims.list">>;
}

function Day({ day, todos, aims }: DayProps) {
  return (
    <>
      <Start />
      {day.missing.map((text) => (
        <p key={text} className="notice warn" role="alert">
          <Said text={text} />
        </p>
      ))}
      <div className="split">
        <div className="stack loose">
          <Waiting day={day} />
          <Agenda day={day} />
          <Priorities day={day} />
          {day.missing.length === 0 && <Todos today={day.date} query={todos} />}
          <Inbox />
        </div>
        <div className="stack loose">
          <Brief day={day} />
          <Next day={day} />
          <Running />
          <Goals aims={aims} />
          <Spending />
          <Changes />
        </div>
      </div>
    </>
  );
}

function Running() {
  const team = useAction("kanban.activity", {}, { as: "" });
  return (
    <Panel title="Running">
      <Rows query={derived(team, (all) => all.filter((one) => one.runs))} empty="Nothing is running.">
        {(one) => (
          <li key={one.profile}>
            <Avatar name={one.profile} />
            <a
              className="plain grow"
              href={one.card ? href("board", one.card) : href("chat", one.profile, one.session ?? "")}
            >
              {one.what || "A conversation"}
              <div className="muted small">
                {agentName(one.profile)}
                {one.runs > 1 && `, and ${one.runs - 1} more`}
              </div>
            </a>
            <Badge>{one.state}</Badge>
          </li>
        )}
      </Rows>
    </Panel>
  );
}

function Spending() {
  const usage = useAction("usage", { days: 1 });
  return (
    <Panel
      title="Spent today"
      aside={
        <a className="small" href={href("usage")}>
          Usage
        </a>
      }
    >
      <Loaded query={usage}>
        {(spent) => {
          const {
            today,
            caps: { daily_usd: cap = 0 },
          } = spent;
          return (
            <div className="stack">
              <p>
                <span className="figure">{dollars(today.usd)}</span>{" "}
                <span className="muted">of {dollars(cap)}</span>
              </p>
              <Meter value={today.usd} most={cap} label="Of the daily cap" />
              <p className="muted small">
                {plural(today.calls, "model call")}, {compact(today.input + today.output)} tokens
              </p>
              <Reached usd={today.usd} cap={cap} />
              <Unpriced spent={spent} />
            </div>
          );
        }}
      </Loaded>
    </Panel>
  );
}
