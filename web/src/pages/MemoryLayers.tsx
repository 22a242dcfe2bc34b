import { Check, Pencil, Pin, PinOff, Trash2 } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { act, derived, type Query, type Row, useAction } from "../api";
import { when } from "../format";
import { useDraft } from "../ui/drafts";
import { Badge, Button, Form, Loaded, Panel, Quick, Rows } from "../ui/kit";
import { WhyButton } from "./MemoryAsk";
import { FOLLOW_DISK } from "./MemoryNoteText";
import { Changes } from "./MemoryReview";

/** The new wordings that are being typed in one list, by id. An id changes with its text, so it is the version too. */
function useWordings(list: string) {
  const [all = {}, set] = useDraft<Record<string, string>>(`wordings ${list}`);
  const put = (id: string | number, text?: string) =>
    set(({ [id]: _, ...others } = {}) => (text === undefined ? others : { ...others, [id]: text }));
  return { all, put };
}
type Wordings = ReturnType<typeof useWordings>;

function Wording(props: {
  id: string | number;
  wordings: Wordings;
  button: string;
  save(text: string): unknown;
}) {
  const { id, wordings } = props;
  const text = wordings.all[id] ?? "";
  return (
    <Form onSubmit={async () => (await props.save(text)) && wordings.put(id)}>
      <textarea
        aria-label="New wording"
        required
        value={text}
        onChange={(event) => wordings.put(id, event.target.value)}
        // biome-ignore lint/a11y/noAutofocus: it takes the place of the button that was pressed.
        autoFocus
      />
      <div className="row">
        <Button type="submit" kind="primary">
          {props.button}
        </Button>
        <Button onClick={() => wordings.put(id)}>Cancel</Button>
      </div>
    </Form>
  );
}

/** Wordings whose entries were changed or removed elsewhere while they were being typed. */
function Overtaken(props: {
  ids: Query<(string | number)[]>;
  wordings: Wordings;
  add(text: string): unknown;
}) {
  const present = props.ids.data?.map(String);
  return Object.keys(props.wordings.all)
    .filter((id) => present && !present.includes(id))
    .map((id) => (
      <div key={id} className="stack">
        <p className="notice warn">What you were rewording has been changed or removed. This is your text.</p>
        <Wording id={id} wordings={props.wordings} button="Add it as new" save={props.add} />
      </div>
    ));
}

/** One remembered thing, which is edited in place. Without `save` it is only shown. */
function Entry(props: {
  id: string | number;
  text: string;
  detail?: string;
  wordings: Wordings;
  save?: (text: string) => Promise<unknown>;
  remove?: () => unknown;
  children?: ReactNode;
}) {
  const { id, text, wordings, save, remove } = props;
  if (save && id in wordings.all)
    return (
      <li className="stack">
        <Wording id={id} wordings={wordings} button="Save" save={(now) => now === text || save(now)} />
      </li>
    );
  return (
    <li className="entry">
      <div className="grow">
        <p className={save ? "lines" : "lines muted"}>{text}</p>
        {props.detail && <p className="muted small">{props.detail}</p>}
      </div>
      <div className="row keep">
        {props.children}
        <WhyButton text={text} />
        {save && (
          <Button kind="quiet" icon={Pencil} label={`Edit: ${text}`} onClick={() => wordings.put(id, text)} />
        )}
        {remove && <Button kind="quiet" icon={Trash2} label={`Remove: ${text}`} onClick={remove} />}
      </div>
    </li>
  );
}

const FILES = [
  ["user", "About you", "Add something about you", "Who you are and how you like things done."],
  ["memory", "About your world", "Add something to keep in mind", "Your tools, places and habits of work."],
] as const;

export function InMind({ sought }: { sought: string }) {
  const entries = useAction("memory.list", {}, { every: FOLLOW_DISK });
  const history = useAction("memory.history", { limit: 200 });
  return (
    <div className="split">
      <div className="stack loose">
        {[...new Set(entries.data?.map(({ guess }) => guess))].filter(Boolean).map((guess) => (
          <p key={guess} className="notice small">
            {guess}
          </p>
        ))}
        {FILES.map((file) => (
          <MindFile
            key={file[0]}
            file={file}
            entries={derived(entries, (all) => all.filter(({ target }) => target === file[0]))}
            sought={sought}
          />
        ))}
      </div>
      <Panel title="History">
        <Loaded query={history}>{(changes) => <Changes changes={changes} undo="memory.undo" />}</Loaded>
      </Panel>
    </div>
  );
}

function MindFile(props: {
  file: (typeof FILES)[number];
  entries: Query<Row<"memory.list">[]>;
  sought: string;
}) {
  const [{ entries, sought }, [target, title, prompt, empty]] = [props, props.file];
  const wordings = useWordings(target);
  const add = (text: string) =>
    act("memory.add", { text, target }, ({ change }) => (change === "Saved" ? "" : `${change}.`));
  const [count, out] = [
    entries.data?.length ?? 0,
    entries.data?.filter((one) => one.in_prompt === false).length,
  ];
  const read = out ? `${count - out} of ${count} are read in every chat` : count > 0 && "Read in every chat";
  return (
    <Panel title={title} aside={<span className="muted small">{read}</span>}>
      <Overtaken ids={derived(entries, (all) => all.map(({ id }) => id))} wordings={wordings} add={add} />
      <Rows
        query={entries}
        empty={`Nothing yet. ${empty}`}
        filter={count > 8 ? { label: `Filter: ${title}`, text: ({ text }) => text } : undefined}
        sought={({ id }) => id === sought}
      >
        {({ id, text, pinned, in_prompt: inPrompt = true }) => (
          <Entry
            key={id}
            id={id}
            text={text}
            detail={inPrompt ? "" : "Not in the prompt: it comes only with a message that matches."}
            wordings={wordings}
            save={(now) => act("memory.replace", { old: id, new: now, target }, ({ change }) => `${change}.`)}
            remove={() => act("memory.remove", { old: id, target }, "Removed. History can undo it.")}
          >
            {pinned && <Badge>pinned</Badge>}
            <Button
              kind="quiet"
              icon={pinned ? PinOff : Pin}
              label={`${pinned ? "Unpin" : "Pin"}: ${text}`}
              onClick={() => act(pinned ? "memory.unpin" : "memory.pin", { entry: id })}
            />
          </Entry>
        )}
      </Rows>
      <Quick label={prompt} button="Add" draft={`new entry ${target}`} onSubmit={add} />
    </Panel>
  );
}

function standing(fact: Row<"facts.list">) {
  if (fact.withdrawn) return "Withdrawn: it never held";
  if (!fact.current)
    return `From ${when(fact.valid_from)}${fact.valid_until ? ` until ${when(fact.valid_until)}` : ""}`;
  return [...fact.entities, `${Math.round(fact.trust * 100)}% trust`, when(fact.valid_from)].join(" · ");
}

export function Facts({ sought }: { sought: string }) {
  const [history, setHistory] = useState(false);
  const facts = useAction("facts.list", { history });
  const past = !!sought && facts.data?.every(({ id }) => String(id) !== sought);
  useEffect(() => void (past && setHistory(true)), [past]);
  const wordings = useWordings("facts");
  const add = (text: string) => act("facts.add", { text });
  const toggle = (
    <label className="row muted small">
      <input type="checkbox" checked={history} onChange={(event) => setHistory(event.target.checked)} /> Show
      past facts
    </label>
  );
  return (
    <Panel title="Facts" aside={toggle}>
      <Quick label="Add a fact" button="Add" draft="new fact" onSubmit={add} />
      <Overtaken
        ids={derived(facts, (all) => all.filter(({ current }) => current).map(({ id }) => id))}
        wordings={wordings}
        add={add}
      />
      <Rows
        query={facts}
        empty="No facts yet. Hestia picks them up from what you say, and dates each one."
        filter={{ label: "Filter the facts", text: ({ text, entities }) => `${text} ${entities}` }}
        sought={({ id }) => String(id) === sought}
      >
        {({ id, ...fact }) => (
          <Entry
            key={id}
            id={id}
            text={fact.text}
            detail={standing({ id, ...fact })}
            wordings={wordings}
            save={fact.current ? (text) => act("facts.correct", { id, text }, "Corrected.") : undefined}
            remove={
              fact.current
                ? () => act("facts.correct", { id }, "Withdrawn. It stays among the past facts.")
                : undefined
            }
          >
            {fact.source === "outside" && <Badge>outside</Badge>}
            {fact.current && (
              <Button
                kind="quiet"
                icon={Check}
                label={`Confirm: ${fact.text}`}
                onClick={() => act("facts.confirm", { id }, "Confirmed.")}
              />
            )}
          </Entry>
        )}
      </Rows>
    </Panel>
  );
}

const TIERS = { hot: "Always", warm: "When it fits", cold: "Archived" };

export function Lessons({ sought }: { sought: string }) {
  const lessons = useAction("lessons.list", {}, { every: 3 * FOLLOW_DISK });
  const wordings = useWordings("lessons");
  const add = (text: string) => act("lessons.add", { text });
  return (
    <Panel title="Lessons">
      <Quick label="Add a lesson" button="Add" draft="new lesson" onSubmit={add} />
      <Overtaken ids={derived(lessons, (all) => all.map(({ id }) => id))} wordings={wordings} add={add} />
      <Rows
        query={lessons}
        empty="No lessons yet. When you correct Hestia, what it learns is kept here."
        filter={{ label: "Filter the lessons", text: ({ text, topic }) => `${text} ${topic}` }}
        sought={({ text }) => sought.includes(text.slice(0, 200))}
      >
        {(lesson) => (
          <Entry
            key={lesson.id}
            id={lesson.id}
            wordings={wordings}
            text={lesson.text}
            detail={[lesson.topic, lesson.last_used && `Last used: ${when(lesson.last_used)}`]
              .filter(Boolean)
              .join(" · ")}
            save={
              lesson.tier === "candidate"
                ? undefined
                : (text) => act("lessons.edit", { lesson: lesson.id, text }, "Saved.")
            }
            remove={() =>
              act("lessons.remove", { lesson: lesson.id }, "Removed. Learned lately can undo it.")
            }
          >
            {lesson.outside && <Badge>outside</Badge>}
            {lesson.tier === "candidate" ? (
              <Badge>candidate</Badge>
            ) : (
              <select
                aria-label={`When to use: ${lesson.text}`}
                value={lesson.tier}
                onChange={(event) => act("lessons.move", { lesson: lesson.id, tier: event.target.value })}
              >
                {Object.entries(TIERS).map(([tier, label]) => (
                  <option key={tier} value={tier}>
                    {label}
                  </option>
                ))}
              </select>
            )}
          </Entry>
        )}
      </Rows>
    </Panel>
  );
}
