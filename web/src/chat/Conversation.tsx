import { MessageCircle } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { act, call, callConfirming, type Result, Unreachable, useAction } from "../api";
import { agentName } from "../format";
import { connected, links, onEvent, growing as replies } from "../live";
import { confirmed } from "../ui/confirm";
import { Avatar, Badge, Button, Empty, Failed, showSought } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { Receipt } from "../ui/Receipt";
import { Requests } from "../ui/Request";
import { toast } from "../ui/toasts";
import { Composer } from "./Composer";
import { type Draft, draftOf, pastesIn } from "./draft";
import { FirstModel } from "./FirstModel";
import { Managing } from "./Managing";
import { Messages, Remark } from "./Messages";
import { ModelPicker } from "./ModelPicker";
import { giveBack, isLogged, keepSent, type Picture, settle, underWay, useSending } from "./sending";
import { useTalking } from "./Talking";

interface Props {
  who: string;
  /** A session, or `new`. */
  id: string;
  /** The number of the message that a link points at. */
  sought: number;
  team: string[];
  close: ReactNode;
  onMove(who: string, id: string): void;
  onFile(path: string): void;
}

const PAGE = 200;

function noted({ text, progress }: { text: string; progress?: number | null }) {
  return progress == null ? text : `${text}: ${Math.round(progress * 100)}%`;
}

/** The reply as it grows. It stays until the log, read again, has taken its place. */
function useGrowing(session: string, last: number) {
  const [state, set] = useState({ session, text: "", note: "", last });
  useEffect(
    () =>
      onEvent(({ session: from, event }) => {
        if (from !== session) return;
        const text = replies.get(session) ?? "";
        if (event.type === "MessageChunk") set({ session, text, note: "", last });
        else if (event.type === "Notice") set({ session, text, note: noted(event), last });
        else set((old) => ({ ...old, note: "" }));
      }),
    [session, last],
  );
  const own = state.session === session;
  return {
    text: replies.get(session) ?? (own && state.last === last ? state.text : ""),
    note: own ? state.note : "",
  };
}

type Answered = Result<"talk.send">;
/** What the log does not hold, which is shown until the next message. */
type Passing = { id: string } & Partial<Pick<Answered, "unrecorded" | "receipts">>;

export function Conversation({ who, id, sought, team, close, onMove, onFile }: Props) {
  const as = { as: who };
  const [before, setBefore] = useState({ id: "", seq: 0 });
  const from = before.id === id ? before.seq : 0;
  const query = useAction("talk.show", id === "new" ? null : { session: id, before: from, limit: PAGE }, as);
  const page = query.data;
  const requests = useAction("approvals.list", id === "new" ? null : { session: id }, as).data ?? [];
  const commands = useAction("talk.commands", {}, { ...as, live: false }).data ?? {};
  const greeting = useAction("talk.greeting", id === "new" ? {} : null, as).data;
  const pending = useAction("models.pending", {}, { ...as, live: false });
  const [passing, setPassing] = useState<Passing>({ id });
  const messages = page?.messages ?? [];
  const growing = useGrowing(id, messages.findLast(({ status }) => status !== "queued")?.seq ?? 0);
  const [link, online] = [links.use()[id], connected.use()];
  const [here, transcript] = [useRef(id), useRef<HTMLDivElement>(null)];
  here.current = id;
  const talking = useTalking(who, (text) => send(draftOf(text), [], true));
  const read = (session = id) => call("talk.show", { session }, who);
  const sending = useSending(who, id, read, `${online} ${page?.working} ${page?.last}`);

  const reached = page && sought ? page.before <= sought : undefined;
  const jumped = useRef("");
  useEffect(() => {
    if (reached === undefined) return;
    // Only once for each link, or there would be no way back to the latest.
    if (!reached && jumped.current !== `${id} ${sought}`) setBefore({ id, seq: sought + PAGE / 2 });
    jumped.current = `${id} ${sought}`;
    return showSought(transcript.current?.querySelector(`[data-seq="${sought}"]`));
  }, [reached, sought, id, transcript]);

  const fail = (id: string, text: string) =>
    setPassing({ id, unrecorded: [{ kind: "failure", text, command: "" }] });

  async function deliver(session: string, draft: Draft, pictures: Picture[] = [], wasSpoken = false) {
    setPassing({ id: session });
    setBefore({ id: session, seq: 0 });
    const whole = talking.answer(session, wasSpoken);
    const images = pictures.map(({ data }) => data);
    const message = {
      session,
      text: draft.text,
      images,
      pasted: pastesIn(draft),
      seen: requests.map((one) => one.id),
    };
    const answer = await callConfirming("talk.send", message, who).catch((error) => {
      whole("");
      throw error;
    });
    if (!answer) return whole("");
    whole(answer.kind === "reply" ? answer.text : "");
    setPassing({ ...answer, id: answer.session });
    if (answer.session !== session && here.current === session) onMove(who, answer.session);
  }

  async function begin() {
    const session = id === "new" ? await act("talk.new", {}, "", who) : id;
    if (session && session !== id) onMove(who, session);
    return session;
  }

  async function command(text: string) {
    const session = await begin();
    return (
      !!session &&
      deliver(session, draftOf(text)).then(
        () => true,
        (error) => void fail(session, error.message),
      )
    );
  }

  async function send(draft: Draft, pictures: Picture[], wasSpoken = false) {
    const isCommand = /^\/[a-z][\w-]*(\s|$)/i.test(draft.text);
    // A command needs no model. A message stays in the box until one is chosen.
    if (!isCommand && !page?.model && (await call("models.pending", {}, who).catch(() => {}))) {
      pending.reload();
      fail(id, "Choose a model first. Your message is kept below.");
      return giveBack(`${who} ${id}`, draft, pictures);
    }
    const session = await begin();
    if (!session) return giveBack(`${who} ${id}`, draft, pictures);
    const place = `${who} ${session}`;
    const sent = { key: String(Math.random()), draft, pictures, after: page?.last ?? 0, time: Date.now() };
    underWay.add(sent.key);
    // A command may hold a secret, so the browser does not keep it.
    if (!isCommand) keepSent(place, (all) => [...all, sent]);
    try {
      await deliver(session, draft, pictures, wasSpoken);
      keepSent(place, (all) => all.filter(({ key }) => key !== sent.key));
    } catch (error) {
      const { message } = error as Error;
      const log = await read(session).catch(() => undefined);
      if (isCommand || !(error instanceof Unreachable)) {
        settle(place, sent, log);
        if (!log?.messages.some(({ seq, text }) => seq > sent.after && text === message))
          fail(session, message);
      }
    }
    underWay.delete(sent.key);
    keepSent(place, (all) => [...all]);
  }

  async function stop() {
    const last = page?.last ?? 0;
    await command("/stop");
    const after = (await read().catch(() => undefined))?.messages ?? [];
    const stopped = after.findLastIndex(({ status, seq }) => status === "stopped" && seq > last);
    for (const { status, text, pasted } of stopped < 0 ? [] : after.slice(stopped).reverse())
      if (status === "dropped") giveBack(`${who} ${id}`, draftOf(text, pasted));
  }

  async function remove() {
    const text = `“${page?.title || "Untitled"}” goes for good. Notes and facts that came from it stay.`;
    if (!(await confirmed({ title: "Delete this conversation?", text, button: "Delete it for good" })))
      return;
    if ((await act("sessions.delete", { id, yes: true }, "", who)) === undefined) return;
    toast("Deleted.");
    onMove(who, "new");
  }

  const shownAlready = messages.some(({ role }) => role === "assistant") && !page?.working;
  const [queued, logged] = [
    messages.filter(({ status }) => status === "queued"),
    messages.filter(({ status }) => status !== "queued"),
  ];
  const shown = { who, session: id, onFile };
  const { unrecorded = [], receipts = [] } = passing.id === id ? passing : {};
  return (
    <section className="pane" aria-label={`Chat with ${agentName(who)}`}>
      <header className="row">
        <Avatar name={who} />
        {id === "new" && team.length > 1 ? (
          <select
            aria-label="Agent"
            className="bare"
            value={who}
            onChange={(event) => onMove(event.target.value, "new")}
          >
            {team.map((name) => (
              <option key={name} value={name}>
                {agentName(name)}
              </option>
            ))}
          </select>
        ) : (
          <strong className="keep">{agentName(who)}</strong>
        )}
        <span className="muted grow one-line">{page?.title}</span>
        {page?.marked && (
          <span title="It holds text from outside, so more will ask first.">
            <Badge>outside</Badge>
          </span>
        )}
        {page && (
          <Managing
            kind="conversation"
            name={page.title}
            rename={(title) => act("sessions.rename", { id, title }, "", who)}
            remove={remove}
          />
        )}
        {close}
      </header>
      <div className="scroller">
        <div ref={transcript} className="transcript" role="log" aria-busy={page?.working}>
          <Failed query={query} />
          {!!page?.before && (
            <Button kind="quiet" onClick={() => setBefore({ id, seq: page.before })}>
              Earlier messages
            </Button>
          )}
          {id === "new" && greeting && <Markdown text={greeting.replace("\n", "\n\n")} />}
          {id === "new" && !greeting && (
            <Empty icon={MessageCircle}>Ask anything, hand over a task, or type / for the commands.</Empty>
          )}
          <Messages messages={logged} receipts={page?.receipts ?? []} {...shown} />
          {from > 0 && (
            <Button kind="quiet" onClick={() => setBefore({ id, seq: 0 })}>
              Back to the latest
            </Button>
          )}
          {!page?.model && <FirstModel who={who} pending={pending} />}
          {growing.text && !shownAlready && <Markdown text={growing.text} />}
          {link && (
            <p className="notice">
              Hestia needs something that stays out of this chat.{" "}
              <a href={link.replace(/^.*(?=\/once\/)/, "")} target="_blank" rel="noreferrer">
                Open the page
              </a>
            </p>
          )}
          {page?.working && online && !link && (
            <p className="muted small working">{growing.note || "Working…"}</p>
          )}
          <Messages messages={queued} receipts={[]} {...shown} />
          {sending
            .filter((sent) => !isLogged(sent, page))
            .map(({ key, draft }) => (
              <div key={key} className="said owner queued">
                {draft.text}
                <div className="muted small">{online ? "Sending…" : "Waits for the connection"}</div>
              </div>
            ))}
          {unrecorded.map((remark) => (
            <Remark key={remark.text} {...remark} />
          ))}
          {/* A command can approve a change of another conversation, whose receipt is in that one's transcript. */}
          {receipts
            .filter((one) => !page?.receipts.some((placed) => placed.id === one.id))
            .map((one) => (
              <Receipt
                key={one.id}
                changes={[{ ...one, state: one.can_undo ? "standing" : "final" }]}
                as={who}
              />
            ))}
          <Requests requests={requests} as={who} here />
          {page?.unfinished && !requests.length && !["card", "cron"].includes(page.source) && (
            <div>
              <Button onClick={() => act("talk.proceed", { session: id, here: true }, "", who)}>
                {["failure", "model"].includes(
                  messages.findLast(({ status }) => status !== "warning")?.status ?? "",
                )
                  ? "Try again"
                  : "Go on from here"}
              </Button>
            </div>
          )}
        </div>
      </div>
      <Composer
        place={`${who} ${id}`}
        words={Object.fromEntries(Object.entries(commands).map(([name, help]) => [`/${name}`, help]))}
        placeholder={page?.working ? "Steer it" : `Message ${agentName(who)}`}
        filesFor={who}
        buttons={talking.buttons}
        onSend={send}
        onStop={page?.working ? stop : undefined}
      >
        <ModelPicker
          who={who}
          model={page?.model ?? ""}
          onPick={(model) => command(`/model ${model || "default"}`)}
        />
      </Composer>
    </section>
  );
}
