import { useState } from "react";
import { act, both, type Query, type Result, useAction } from "../api";
import { plural, when } from "../format";
import { Said } from "../setup/ways";
import { href } from "../store";
import { Badge, Button, List, Loaded, Panel, Quick } from "../ui/kit";

export function Goals({ aims }: { aims: Query<Result<"aims.list">> }) {
  const [finished, setFinished] = useState(false);
  const query = both(useAction("goals.list", { archived: finished }), aims);
  const aside = (
    <Button kind="quiet" onClick={() => setFinished(!finished)}>
      {finished ? "Show open" : "Show finished"}
    </Button>
  );
  return (
    <Panel title="Goals" aside={aside}>
      <Loaded query={query}>
        {([every, allAims]) => {
          const aims = allAims.filter((aim) => ["done", "dropped"].includes(aim.status) === finished);
          const goals = every.filter((goal) => ["done", "archived"].includes(goal.status) === finished);
          const empty = finished
            ? "None is finished yet."
            : "Name an outcome, and Hestia works until it is reached.";
          return (
            <>
              <List items={aims} step={5}>
                {(aim) => {
                  const done = aim.tasks.filter((task) => task.state === "done").length;
                  return (
                    <li key={aim.path} className="stack">
                      <div className="row">
                        <a className="plain grow" href={href("memory", "notes", aim.path)}>
                          {aim.title}
                        </a>
                        <span className="muted small keep">{aim.target && `by ${when(aim.target)}`}</span>
                      </div>
                      <progress value={done} max={aim.tasks.length || 1} aria-label={aim.title} />
                      <span className="muted small">
                        {done} of {plural(aim.tasks.length, "card")} done
                      </span>
                    </li>
                  );
                }}
              </List>
              <List items={finished ? goals.toReversed() : goals} step={5} empty={!aims.length && empty}>
                {({ id, title, state, turns, max_turns, reason }) => (
                  <li key={id} className="stack">
                    <div className="row">
                      <a className="plain grow" href={href("board", id)}>
                        {title}
                      </a>
                      <Badge>{state}</Badge>
                      {state === "active" && (
                        <Button kind="quiet" onClick={() => act("goals.pause", { id })}>
                          Pause
                        </Button>
                      )}
                      {["paused", "blocked"].includes(state) && (
                        <Button onClick={() => act("goals.resume", { id })}>Resume</Button>
                      )}
                    </div>
                    <span className="muted small">
                      Turn {turns} of {max_turns}. <Said text={reason} />
                    </span>
                  </li>
                )}
              </List>
            </>
          );
        }}
      </Loaded>
      <Quick
        label="Set a goal"
        button="Start"
        onSubmit={(text) => act("goals.create", { text }, "Work on it has begun.")}
      />
    </Panel>
  );
}
