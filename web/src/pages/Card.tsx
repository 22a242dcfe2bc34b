import { Archive, Pencil, Unlink } from "lucide-react";
import { useEffect, useState } from "react";
import { act, type Result, type Row, useAction } from "../api";
import { agentName, when } from "../format";
import { onEvent, growing as replies } from "../live";
import { Said } from "../setup/ways";
import { href } from "../store";
import { confirmed } from "../ui/confirm";
import { Avatar, Badge, Button, Dialog, Field, Form, List, Loaded, Quick, Rows } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { Requests } from "../ui/Request";
import { CardEditor } from "./CardEditor";

type Card = Result<"kanban.show">;
type Listed = Row<"kanban.list">;
export const COLUMNS = {
  triage: "Triage",
  todo: "To do",
  ready: "Ready",
  running: "Running",
  blocked: "Blocked",
  done: "Done",
};

const hasEnded = (card: { status: string }) => ["done", "archived"].includes(card.status);

/** Only the dispatcher starts a card, so one that is moved to Running becomes ready. */
export async function moveCard(id: string, from: string, to: keyof typeof COLUMNS) {
  const status = to === "running" ? "ready" : to;
  if (from === "done" && status === "ready") return act("kanban.reopen", { id }, "It is worked on again.");
  const question =
    status === "done"
      ? {
          title: "Mark it done by hand?",
          text: "Any work on it stops, and cards that wait for it start.",
          button: "Mark it done",
        }
      : from === "running" && { title: "Stop the work on this card?", button: "Stop it" };
  if (question && !(await confirmed(question))) return;
  return from === "blocked" && status === "ready"
    ? act("kanban.unblock", { id })
    : act("kanban.move", { id, status });
}

export function CardDetail({ id, cards, onClose }: { id: string; cards: Listed[]; onClose: () => void }) {
  const query = useAction("kanban.show", { id });
  const requests = useAction("approvals.list", {}).data ?? [];
  const attempts = useAction("kanban.runs", { id });
  return (
    <Dialog side title={query.data?.title ?? "Card"} onClose={onClose}>
      <Loaded query={query}>
        {(card) => (
          <>
            <Facts card={card} onClose={onClose} />
            {card.body && <Markdown text={card.body} />}
            <Requests requests={requests.filter((one) => one.session === card.session)} />
            {card.status === "blocked" && card.hold !== "ask" && (
              <div className="request stack">
                <p className="lines">
                  <Said text={card.result} />
                </p>
                <Quick
                  label="What it needs to go on"
                  button="Unblock"
                  onSubmit={(answer) => act("kanban.unblock", { id, answer })}
                />
              </div>
            )}
            {card.status !== "blocked" && card.result && (
              <>
                <h3>Result</h3>
                <Markdown text={card.result} />
              </>
            )}
            {hasEnded(card) && ["card", "goal"].includes(card.kind) && (
              <Form
                className="quick"
                draft={`reopen ${id}`}
                onSubmit={({ text }) => act("kanban.reopen", { id, text })}
              >
                <input
                  name="text"
                  autoComplete="off"
                  aria-label="What is missing"
                  placeholder="What is missing"
                />
                <Button type="submit">Reopen</Button>
              </Form>
            )}
            <Relatives card={card} cards={cards} />
            {card.assignee && !!attempts.data?.length && <Log session={card.session} as={card.assignee} />}
            <h3>Attempts</h3>
            <Rows query={attempts} empty="It has not started.">
              {(attempt, at) => (
                <li key={at}>
                  <span className="grow">
                    {agentName(attempt.profile)}, {when(attempt.started)}
                  </span>
                  <Badge>{attempt.ending}</Badge>
                </li>
              )}
            </Rows>
            <h3>Comments</h3>
            <List items={card.comments}>
              {(post) => (
                <li key={post.id} className="stack">
                  <span className="muted small">
                    {post.author === "owner" ? "You" : agentName(post.author)}, {when(post.time)}
                  </span>
                  <Markdown text={post.text} />
                </li>
              )}
            </List>
            <Quick
              label={
                hasEnded(card)
                  ? "A comment, for the record"
                  : "A comment, which the agent reads at its next step"
              }
              button="Add"
              onSubmit={(text) => act("kanban.comment", { id, text })}
            />
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function Facts({ card, onClose }: { card: Card; onClose: () => void }) {
  const profiles = useAction("profile.list", {}, { live: false }).data ?? [];
  const { id } = card;
  const [editing, edit] = useState(false);
  async function archive() {
    const text = `${hasEnded(card) ? "" : "It is cancelled, with all that it began. "}You can reopen it from the archive.`;
    const question = { title: `Archive “${card.title}”?`, text, button: "Archive it" };
    if ((await confirmed(question)) && (await act("kanban.archive", { id }, "Archived."))) onClose();
  }
  if (editing) return <CardEditor card={card} onClose={() => edit(false)} />;
  return (
    <>
      <div className="grid">
        <Field label="Column">
          <select
            value={card.status}
            onChange={(event) => moveCard(id, card.status, event.target.value as keyof typeof COLUMNS)}
          >
            {Object.entries(COLUMNS).map(([status, label]) => (
              <option key={status} value={status}>
                {label}
              </option>
            ))}
            {card.status === "archived" && <option value="archived">Archived</option>}
          </select>
        </Field>
        <Field label="Agent">
          <select
            value={card.assignee ?? ""}
            onChange={(event) => act("kanban.edit", { id, assignee: event.target.value })}
          >
            {!card.assignee && <option value="">Whoever fits</option>}
            {profiles.map(({ name }) => (
              <option key={name} value={name}>
                {agentName(name)}
              </option>
            ))}
          </select>
        </Field>
      </div>
      <div className="row wrap">
        <span className="muted small grow lead">
          {id} · made {when(card.created)}
          {card.due && ` · due ${when(card.due)}`}
        </span>
        {["triage", "todo"].includes(card.status) && !card.hold && (
          <Button kind="primary" onClick={() => moveCard(id, card.status, "ready")}>
            Start
          </Button>
        )}
        <Button kind="quiet" icon={Pencil} onClick={() => edit(true)}>
          Edit
        </Button>
        {card.status === "triage" && (
          <Button onClick={() => act("kanban.specify", { id })}>Flesh it out</Button>
        )}
        {card.status !== "archived" && (
          <Button kind="quiet" icon={Archive} onClick={archive}>
            Archive
          </Button>
        )}
      </div>
    </>
  );
}

function Relatives({ card, cards }: { card: Card; cards: Listed[] }) {
  const { id } = card;
  const related = [
    ...card.parents.map((other) => ["After", other] as const),
    ...card.dependents.map((other) => ["Before", other] as const),
    ...card.spawned.map((other) => ["Sub-agent", other] as const),
  ];
  const others = cards.filter(
    (one) => one.id !== id && !hasEnded(one) && !related.some(([, other]) => other === one.id),
  );
  return (
    <>
      <h3>Dependencies</h3>
      <List items={related}>
        {([how, other]) => {
          const known = cards.find((one) => one.id === other);
          return (
            <li key={how + other}>
              <span className="muted small keep">{how}</span>
              {known?.assignee && <Avatar name={known.assignee} />}
              <a className="grow" href={href("board", other)}>
                {known?.title ?? other}
              </a>
              <Badge>{known?.status ?? "archived"}</Badge>
              {how === "After" && (
                <Button
                  kind="quiet"
                  icon={Unlink}
                  label="Do not wait for it"
                  onClick={() => act("kanban.link", { id, parent: other, remove: true })}
                />
              )}
            </li>
          );
        }}
      </List>
      <select
        hidden={hasEnded(card)}
        aria-label="Wait for another card"
        value=""
        onChange={(event) => act("kanban.link", { id, parent: event.target.value })}
      >
        <option value="">Wait for another card…</option>
        {others.slice(-300).map((one) => (
          <option key={one.id} value={one.id}>
            {one.title}
          </option>
        ))}
      </select>
    </>
  );
}

function Log({ session, as }: { session: string; as: string }) {
  const page = useAction("talk.show", { session, limit: 80 }, { as }).data;
  const [growing, grow] = useState("");
  useEffect(() => {
    const follow = () => grow(replies.get(session) ?? "");
    follow();
    return onEvent(follow);
  }, [session]);
  const lines = page?.messages.flatMap((message) => {
    if (message.role === "tool") return `  ${message.text.slice(0, 200).replace(/\s+/g, " ")}`;
    if (message.role !== "assistant") return [];
    return [
      message.text,
      ...message.calls.map((call) => `→ ${call.name} ${call.arguments.slice(0, 200)}`),
    ].filter(Boolean);
  });
  return (
    <>
      <div className="row">
        <h3 className="grow">Log</h3>
        <a className="small" href={href("chat", as, session)}>
          The whole conversation
        </a>
      </div>
      <div className="log" role="log">
        <pre>{[...(lines ?? []), growing].join("\n").trim() || "Nothing yet."}</pre>
      </div>
    </>
  );
}
