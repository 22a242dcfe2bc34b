import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { act, both, type Query, type Result, type Row, useAction } from "../api";
import { plural, when } from "../format";
import { Said } from "../setup/ways";
import { href } from "../store";
import { useDraft } from "../ui/drafts";
import { Button, List, Loaded, Panel } from "../ui/kit";
import { Markdown } from "../ui/Markdown";

type Day = Result<"today">;
interface Entry {
  time: string;
  text: string;
  more?: string;
  link?: string;
}

const after = (date: string, days: number) =>
  new Date(Date.parse(date) + days * 864e5).toISOString().slice(0, 10);
const byTime = (entries: Entry[]) => entries.toSorted((a, b) => a.time.localeCompare(b.time));

/** What an event shows on one of its days. */
function onDay({ start, end, all_day, title, place }: Row<"events.list">, date: string): Entry {
  const time = all_day || start < date ? "" : start.slice(11, 16);
  const until = all_day || end >= after(date, 1) || end === start ? "" : `until ${end.slice(11, 16)}`;
  return { time, text: title, more: [until, place].filter(Boolean).join(" · ") };
}

function ofRuns({ name, time, last, count, missed }: Row<"cron.days">): Entry {
  const more = [missed && "missed", count > 1 && `${plural(count, "time")}, until ${last.slice(11, 16)}`];
  return {
    time: time.slice(11, 16),
    text: name,
    more: more.filter(Boolean).join(" · "),
    link: href("schedules"),
  };
}

function Entries({ entries, empty }: { entries: Entry[]; empty: React.ReactNode }) {
  return (
    <List items={byTime(entries)} step={12} empty={empty} className="list agenda">
      {({ time, text, more, link }, at) => (
        <li key={at}>
          <span className="muted small keep">{time || "all day"}</span>
          <span className="grow">
            {link ? (
              <a className="plain" href={link}>
                {text}
              </a>
            ) : (
              text
            )}
            {more && <div className="muted small">{more}</div>}
          </span>
        </li>
      )}
    </List>
  );
}

function Warnings({ day }: { day: Day }) {
  return day.calendar_warnings.map((text) => (
    <p key={text} className="notice warn">
      <Said text={text} />
    </p>
  ));
}

export function Agenda({ day }: { day: Day }) {
  const runs = useAction("cron.days", { first: day.date, days: 1 }).data;
  const next = day.due.map((due) => ({ ...due, last: due.time, count: 1, missed: false }));
  const entries = [...day.events.map((event) => onDay(event, day.date)), ...(runs ?? next).map(ofRuns)];
  const empty = day.calendar_warnings.length ? (
    "Nothing that could be read."
  ) : (
    <>
      Nothing is planned today. <a href={href("settings", "accounts")}>Calendars</a>
    </>
  );
  return (
    <Panel title="Agenda">
      <Warnings day={day} />
      <Entries entries={entries} empty={empty} />
    </Panel>
  );
}

export function Next({ day }: { day: Day }) {
  const items = byTime([
    ...(day.later_events ?? []).map((event) => ({
      time: event.all_day ? event.start.slice(0, 10) : event.start,
      text: event.title,
    })),
    ...day.later.map((due) => ({ time: due.time, text: due.name })),
    ...day.upcoming.map((fact) => ({ time: fact.date, text: fact.text })),
  ]);
  const aside = (
    <a className="small" href={href("today", "week")}>
      The week
    </a>
  );
  return (
    <Panel title="Next" aside={aside}>
      <List items={items} step={6} empty="Nothing is planned for the coming days.">
        {(item, at) => (
          <li key={at}>
            <span className="grow">{item.text}</span>
            <span className="muted small keep">{when(item.time)}</span>
          </li>
        )}
      </List>
    </Panel>
  );
}

/** It costs a model call, so it is written when asked for, and this browser keeps it for the day. */
export function Brief({ day }: { day: Day }) {
  const [kept, keep] = useDraft<{ date: string; text: string }>("brief");
  const text = kept?.date === day.date ? kept.text : "";
  async function write() {
    const said = ({ brief }: Day) =>
      brief ? "" : "The model gave no brief. The day is as this page shows it.";
    const worded = await act("today", { brief: true }, said);
    if (worded?.brief) keep({ date: day.date, text: worded.brief });
  }
  const aside = (
    <Button kind="quiet" onClick={write}>
      {text ? "Write it again" : "Brief me"}
    </Button>
  );
  return (
    <Panel title="Brief" aside={aside}>
      {text ? <Markdown text={text} /> : <p className="muted">A few lines from the model on your day.</p>}
    </Panel>
  );
}

export function Week({ day, open }: { day: Day; open: Query<Result<"todo.list">> }) {
  const [weeks, setWeeks] = useState(0);
  const dates = Array.from({ length: 7 }, (_, at) => after(day.date, weeks * 7 + at));
  const events = useAction("events.list", { from: dates[0], to: dates[6] });
  const jobs = useAction("cron.days", { first: after(day.date, weeks * 7) });
  return (
    <>
      <div className="row">
        <Button icon={ChevronLeft} label="The week before" onClick={() => setWeeks(weeks - 1)} />
        <Button icon={ChevronRight} label="The week after" onClick={() => setWeeks(weeks + 1)} />
        {weeks !== 0 && <Button onClick={() => setWeeks(0)}>From today</Button>}
      </div>
      <Warnings day={day} />
      <Loaded query={both(events, both(open, jobs))}>
        {([found, [todos, runs]]) => (
          <div className="grid week">
            {dates.map((date) => {
              const entries = [
                ...found
                  .filter(
                    ({ start, end }) =>
                      start.startsWith(date) || (start < date && end.slice(0, 16) > `${date}T00:00`),
                  )
                  .map((event) => onDay(event, date)),
                ...todos
                  .filter((todo) => (todo.due ?? todo.scheduled) === date)
                  .map((todo) => ({
                    time: "to-do",
                    text: todo.text,
                    link: href("memory", "notes", todo.note),
                  })),
                ...day.upcoming
                  .filter((fact) => fact.date === date)
                  .map((fact) => ({ time: "", text: fact.text })),
                ...runs.filter(({ time }) => time.startsWith(date)).map(ofRuns),
              ];
              return (
                <Panel key={date} title={when(date)}>
                  <Entries entries={entries} empty="No events." />
                </Panel>
              );
            })}
          </div>
        )}
      </Loaded>
    </>
  );
}
