import { MessageCircle } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { act, call, useAction } from "../api";
import { agentName } from "../format";
import { onEvent, growing as replies } from "../live";
import { Avatar, Badge, Button, Empty } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { Requests } from "../ui/Request";
import { Composer, type Picture } from "./Composer";
import type { Paste } from "./draft";
import { FirstModel } from "./FirstModel";
import { Messages } from "./Messages";
import { useTalking } from "./Talking";

interface Props {
  who: string;
  /** A session, or `new`. */
  id: string;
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
  const [state, set] = useState({ session, text: "", note: "", link: "", last });
  useEffect(
    () =>
      onEvent(({ session: from, event }) => {
        if (from !== session) return;
        const text = replies.get(session) ?? "";
        if (event.type === "MessageChunk") set({ session, text, note: "", link: "", last });
        else if (event.type === "Notice")
          set({ session, text, note: noted(event), link: event.link ?? "", last });
        else set((old) => ({ ...old, note: "", link: "" }));
      }),
    [session, last],
  );
  const own = state.session === session;
  return {
    text: replies.get(session) ?? (own && state.last === last ? state.text : ""),
    note: own ? state.note : "",
    link: own ? state.link : "",
  };
}

export function Conversation({ who, id, team, close, onMove, onFile }: Props) {
  const as = { as: who };
  const [before, setBefore] = useState({ id, seq: 0 });
  const from = before.id === id ? before.seq : 0;
  const query = useAction("talk.show", id === "new" ? null : { session: id, before: from, limit: PAGE }, as);
  const page = query.data;
  const requests = useAction("approvals.list", id === "new" ? null : { session: id }, as).data ?? [];
  const commands = useAction("talk.commands", {}, { ...as, live: false }).data ?? {};
  const greeting = useAction("talk.greeting", id === "new" ? {} : null, as).data;
  const pending = useAction("models.pending", {}, { ...as, live: false });
  const [outputs, setOutputs] = useState<{ id: string; text: string; failed?: boolean }[]>([]);
  const messages = page?.messages ?? [];
  const growing = useGrowing(id, messages.at(-1)?.seq ?? 0);
  const here = useRef(id);
  here.current = id;
  const talking = useTalking(who, (text) => send(text, [], [], true));

  async function send(text: string, pictures: Picture[] = [], pasted: Paste[] = [], wasSpoken = false) {
    // A command needs no model. A message stays in the box until one is chosen.
    if (!text.startsWith("/") && !page?.model && (await act("models.pending", {}, "", who))) {
      pending.reload();
      setOutputs([{ id, text: "Choose a model first. Your message is kept below.", failed: true }]);
      return false;
    }
    const session = id === "new" ? await act("talk.new", {}, "", who) : id;
    if (!session) return false;
    if (session !== id) onMove(who, session);
    setOutputs([]);
    setBefore({ id, seq: 0 });
    const show = (to: string, ...texts: string[]) =>
      setOutputs(texts.filter(Boolean).map((one) => ({ id: to, text: one })));
    const whole = talking.answer(session, wasSpoken);
    try {
      const answer = await call(
        "talk.send",
        {
          session,
          text,
          images: pictures.map(({ data }) => data),
          pasted,
          seen: requests.map((one) => one.id),
        },
        who,
      );
      whole(answer.kind === "reply" ? answer.text : "");
      // A command can approve a change of another conversation, whose receipt is in that one's transcript.
      const made = answer.receipts.map(({ id, text, can_undo }) =>
        can_undo ? `✓ ${text} (/undo c${id})` : `✓ ${text}`,
      );
      const output = {
        output: [answer.text, ...made].join("\n"),
        halted: answer.text,
        reply: made.filter((_, at) => answer.receipts[at]?.background).join("\n"),
        waiting: "",
      };
      show(answer.session, ...answer.notices, output[answer.kind]);
      if (answer.session !== session && here.current === session) onMove(who, answer.session);
      return true;
    } catch (error) {
      whole("");
      setOutputs([{ id: session, text: (error as Error).message, failed: true }]);
      // If it is in the log, it need not be typed again.
      const logged = await call("talk.show", { session }, who).catch(() => undefined);
      return logged?.messages.findLast(({ role }) => role === "owner")?.text === text.trim();
    }
  }

  const shownAlready = messages.at(-1)?.role === "assistant" && !page?.working;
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
        {close}
      </header>
      <div className="scroller">
        <div className="transcript" role="log" aria-busy={page?.working}>
          {query.error && <p className="notice bad">{query.error}</p>}
          {!!page?.before && (
            <Button kind="quiet" onClick={() => setBefore({ id, seq: page.before })}>
              Earlier messages
            </Button>
          )}
          {id === "new" && greeting && <Markdown text={greeting.replace("\n", "\n\n")} />}
          {id === "new" && !greeting && (
            <Empty icon={MessageCircle}>Ask anything, hand over a task, or type / for the commands.</Empty>
          )}
          <Messages messages={messages} receipts={page?.receipts ?? []} who={who} onFile={onFile} />
          {from > 0 && (
            <Button kind="quiet" onClick={() => setBefore({ id, seq: 0 })}>
              Back to the latest
            </Button>
          )}
          {!page?.model && <FirstModel who={who} pending={pending} />}
          {growing.text && !shownAlready && <Markdown text={growing.text} />}
          {page?.working && growing.link && (
            <p className="notice">
              Hestia needs something that stays out of this chat.{" "}
              <a href={growing.link.replace(/^.*(?=\/once\/)/, "")} target="_blank" rel="noreferrer">
                Open the page
              </a>
            </p>
          )}
          {page?.working && !growing.link && (
            <p className="muted small working">{growing.note || "Working…"}</p>
          )}
          <Requests requests={requests} as={who} here />
          {outputs
            .filter((one) => one.id === id)
            .map(({ text, failed }) =>
              failed ? (
                <p key={text} className="notice bad">
                  {text}
                </p>
              ) : (
                <pre key={text}>{text}</pre>
              ),
            )}
          {page?.unfinished && !requests.length && !["card", "cron"].includes(page.source) && (
            <div>
              <Button onClick={() => act("talk.proceed", { session: id, here: true }, "", who)}>
                Go on from here
              </Button>
            </div>
          )}
        </div>
      </div>
      <Composer
        words={Object.fromEntries(Object.entries(commands).map(([name, help]) => [`/${name}`, help]))}
        placeholder={page?.working ? "Steer it" : `Message ${agentName(who)}`}
        filesFor={who}
        buttons={talking.buttons}
        onSend={send}
        onStop={page?.working ? () => send("/stop") : undefined}
      >
        <ModelPicker
          who={who}
          model={page?.model ?? ""}
          onPick={(model) => send(`/model ${model || "default"}`)}
        />
      </Composer>
    </section>
  );
}

function ModelPicker({
  who,
  model,
  onPick,
}: {
  who: string;
  model: string;
  onPick: (model: string) => unknown;
}) {
  const [wanted, want] = useState(false);
  // Listing asks the local servers, so it waits until it is wanted.
  const choices = useAction("models.list", wanted ? {} : null, { as: who, live: false }).data ?? [];
  const usual = useAction("config.get", { key: "model.default" }, { as: who, live: false }).data;
  const names = choices
    .filter(({ ready }) => ready)
    .flatMap(({ provider, models }) => models.map((name) => `${provider}:${name}`));
  const pick = (value: string) => {
    const chosen = value === "…" ? prompt("Which model? Write it as provider:model.") : value;
    if (chosen !== null) onPick(chosen);
  };
  return (
    <select
      aria-label="Model"
      className="bare muted small"
      value={model}
      onPointerEnter={() => want(true)}
      onFocus={() => want(true)}
      onChange={(event) => pick(event.target.value)}
    >
      <option value="">{usual ? String(usual) : "The default model"}</option>
      {[...new Set([model, ...names])].filter(Boolean).map((name) => (
        <option key={name}>{name}</option>
      ))}
      <option value="…">Another…</option>
    </select>
  );
}
