import { Archive, Plus } from "lucide-react";
import { useMemo, useState } from "react";
import { act, type Row, useAction } from "../api";
import { agentName, when } from "../format";
import type { PageProps } from "../pages";
import { go, href } from "../store";
import {
  Avatar,
  Badge,
  Button,
  Dialog,
  Field,
  Form,
  List,
  Loaded,
  Page,
  Panel,
  type Values,
} from "../ui/kit";
import { CardDetail, COLUMNS, moveCard } from "./Card";
import "./board.css";

type Listed = Row<"kanban.list">;
type Column = keyof typeof COLUMNS;
const HINTS: Record<Column, string> = {
  triage: "Rough ideas. They do not start.",
  todo: "Cards that wait for another card, or for you to start them.",
  ready: "An agent takes these at once.",
  running: "Work in progress.",
  blocked: "What needs you.",
  done: "Results.",
};

export default function Board({ path: [open] }: PageProps) {
  const [archived, setArchived] = useState(false);
  const board = useAction("kanban.list", { archived });
  const [filter, setFilter] = useState("");
  const [adding, setAdding] = useState(false);
  const cards = useMemo(() => {
    const wanted = filter.toLowerCase();
    return (
      board.data?.filter((card) =>
        `${card.title} ${card.assignee} ${card.id}`.toLowerCase().includes(wanted),
      ) ?? []
    );
  }, [board.data, filter]);
  const actions = (
    <>
      <input
        type="search"
        aria-label="Filter the cards"
        placeholder="Filter"
        value={filter}
        onChange={(event) => setFilter(event.target.value)}
      />
      <Button icon={Archive} aria-pressed={archived} onClick={() => setArchived(!archived)}>
        {archived ? "Board" : "Archive"}
      </Button>
      <Button kind="primary" icon={Plus} onClick={() => setAdding(true)}>
        New card
      </Button>
    </>
  );
  return (
    <Page title="Board" wide actions={actions}>
      <Loaded query={board}>
        {() =>
          archived ? (
            <Archived cards={cards} />
          ) : (
            <div className="board">
              {(Object.keys(COLUMNS) as Column[]).map((status) => (
                <Lane key={status} status={status} cards={cards.filter((card) => card.status === status)} />
              ))}
            </div>
          )
        }
      </Loaded>
      {adding && <NewCard cards={board.data ?? []} onClose={() => setAdding(false)} />}
      {open && <CardDetail key={open} id={open} cards={board.data ?? []} onClose={() => go("board")} />}
    </Page>
  );
}

function Archived({ cards }: { cards: Listed[] }) {
  return (
    <Panel title="Archived">
      <List
        items={cards.filter((card) => card.status === "archived").toReversed()}
        empty="Nothing is archived."
      >
        {(card) => (
          <li key={card.id}>
            <a className="plain grow" href={href("board", card.id)}>
              {card.title}
            </a>
            {card.kind !== "card" && <Badge>{card.kind}</Badge>}
          </li>
        )}
      </List>
    </Panel>
  );
}

function Lane({ status, cards }: { status: Column; cards: Listed[] }) {
  const [over, setOver] = useState(false);
  return (
    <section
      className={`lane ${status} ${over ? "over" : ""} ${cards.length ? "" : "bare"}`}
      aria-label={COLUMNS[status]}
      onDragOver={(event) => {
        event.preventDefault();
        setOver(true);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        event.preventDefault();
        setOver(false);
        const [id, from] = event.dataTransfer.getData("hestia/card").split(" ");
        if (id && from !== status) moveCard(id, from ?? "", status);
      }}
    >
      <h2>
        {COLUMNS[status]} <span className="muted">{cards.length.toLocaleString("en")}</span>
      </h2>
      <List
        items={status === "done" ? cards.toReversed() : cards}
        step={30}
        className="cards"
        empty={HINTS[status]}
      >
        {(card) => (
          <li key={card.id}>
            <a
              className="card"
              href={href("board", card.id)}
              draggable
              onDragStart={(event) => event.dataTransfer.setData("hestia/card", `${card.id} ${card.status}`)}
            >
              {card.title}
              <span className="row wrap muted small">
                {card.assignee && <Avatar name={card.assignee} />}
                {card.kind !== "card" && <Badge>{card.kind}</Badge>}
                {card.hold === "ask" && <Badge>asked</Badge>}
                {card.status === "todo" && !card.hold && <Badge>parked</Badge>}
                {card.hold === "imported" && <Badge>held</Badge>}
                {card.priority > 0 && <Badge>{`P${card.priority}`}</Badge>}
                {card.due && when(card.due.slice(0, 10))}
              </span>
            </a>
          </li>
        )}
      </List>
    </section>
  );
}

function NewCard({ cards, onClose }: { cards: Listed[]; onClose: () => void }) {
  const profiles = useAction("profile.list", {}, { live: false }).data ?? [];
  async function create({ title = "", body, assignee, due, triage, goal, after }: Values) {
    const card = { title, body, assignee, due: due || undefined, triage: !!triage, goal: !!goal };
    const made = await act("kanban.create", { ...card, parent: after ? [after] : [] });
    if (made) onClose();
    return made;
  }
  return (
    <Dialog title="New card" onClose={onClose}>
      <Form draft="new card" onSubmit={create}>
        <Field label="Title">
          <input name="title" required autoComplete="off" />
        </Field>
        <Field label="Details">
          <textarea name="body" />
        </Field>
        <div className="grid">
          <Field label="Agent">
            <select name="assignee">
              <option value="">Whoever fits</option>
              {profiles.map(({ name }) => (
                <option key={name} value={name}>
                  {agentName(name)}
                </option>
              ))}
            </select>
          </Field>
          <Field label="Due">
            <input name="due" placeholder="Friday at 5pm" autoComplete="off" />
          </Field>
        </div>
        <Field label="Wait for">
          <select name="after">
            <option value="">Nothing: start at once</option>
            {cards
              .filter((card) => !["done", "archived"].includes(card.status))
              .slice(-300)
              .map((card) => (
                <option key={card.id} value={card.id}>
                  {card.title}
                </option>
              ))}
          </select>
        </Field>
        <label className="row">
          <input type="checkbox" name="goal" /> Work until a judge is content
        </label>
        <label className="row">
          <input type="checkbox" name="triage" /> It is rough: do not start yet
        </label>
        <div>
          <Button type="submit" kind="primary">
            Add the card
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
