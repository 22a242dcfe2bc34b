import { Check, X } from "lucide-react";
import { act, type Result } from "../api";
import { Badge, Button, List, Panel, Quick } from "../ui/kit";

type Day = Result<"today">;

const readable = (priority: string) => priority.replace(/ \(to-do [\w-]+\)/, "");

export function Priorities({ day }: { day: Day }) {
  const proposed = new Set(day.proposed.map((one) => one.text));
  const accept = (
    <Button icon={Check} onClick={() => act("priority.confirm", {})}>
      Accept these
    </Button>
  );
  return (
    <Panel title="Priorities" aside={proposed.size > 0 && accept}>
      <List
        items={[...day.proposed, ...day.priorities.filter((one) => !proposed.has(one.text))]}
        identity={({ text }) => text}
        empty="What would make today a good day?"
      >
        {(one) => (
          <li key={`${proposed.has(one.text) && one.number} ${one.text}`}>
            {proposed.has(one.text) ? (
              <>
                <Badge>proposed</Badge>
                <span className="grow">{readable(one.text)}</span>
                <span className="muted small">{one.proposed}</span>
                <Button
                  kind="quiet"
                  icon={X}
                  label={`Reject ${readable(one.text)}`}
                  onClick={() => act("priority.reject", { text: one.text })}
                />
              </>
            ) : (
              <>
                <label className="row grow">
                  <input
                    type="checkbox"
                    checked={one.done}
                    onChange={() => act(one.done ? "priority.reopen" : "priority.done", { which: one.text })}
                  />
                  {one.done ? <s className="muted">{readable(one.text)}</s> : readable(one.text)}
                </label>
                <Button
                  kind="quiet"
                  icon={X}
                  label={`${proposed.size ? "Reject" : "Drop"} ${readable(one.text)}`}
                  onClick={() =>
                    proposed.size
                      ? act("priority.reject", { text: one.text })
                      : act("priority.drop", { which: one.text })
                  }
                />
              </>
            )}
          </li>
        )}
      </List>
      {proposed.size > 0 && <p className="muted small">Adding or ticking one also accepts those proposed.</p>}
      <Quick label="Add a priority" button="Add" onSubmit={(text) => act("priority.add", { text })} />
    </Panel>
  );
}
