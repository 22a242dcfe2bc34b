import { Eye, Wrench } from "lucide-react";
import { type Result, useAction } from "../api";
import { when } from "../format";
import { Said } from "../setup/ways";
import { href } from "../store";
import { Badge, Button, Loaded } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { byCall, Receipt } from "../ui/Receipt";
import { draftOf } from "./draft";
import { giveBack } from "./sending";

export type Message = Result<"talk.show">["messages"][number];

interface Props {
  messages: Message[];
  receipts: Result<"talk.show">["receipts"];
  who: string;
  session: string;
  onFile(path: string): void;
}

export function Messages({ messages, receipts, who, session, onFile }: Props) {
  const calls = byCall(receipts);
  const between = (from: number, to = Infinity) =>
    calls
      .filter(([{ seq }]) => from <= seq && seq < to)
      .map((changes) => <Receipt key={`c${changes[0].id}`} changes={changes} as={who} />);
  const said = (message: Message, at: number) => {
    const { seq, role, text, status } = message;
    if (role === "tool") return null;
    if (role === "remark") return <Remark key={seq} kind={status} text={text} command={message.name} />;
    if (role !== "assistant")
      return (
        <div key={seq} data-seq={seq} className={`said ${role} ${status}`} title={when(message.time)}>
          {role !== "owner" && (
            <div className="muted small">
              {message.name || (role === "hestia" ? "The task" : "Someone else")}
            </div>
          )}
          {text}
          {message.images > 0 && <Images who={who} session={session} seq={seq} />}
          {status === "queued" && <div className="muted small">Waits for the next step</div>}
          {status === "dropped" && (
            <div className="row muted small">
              Not sent
              <Button
                kind="quiet"
                onClick={() => giveBack(`${who} ${session}`, draftOf(text, message.pasted))}
              >
                Copy to the box
              </Button>
            </div>
          )}
        </div>
      );
    // Some servers use the same ids in every reply, so a result belongs to the reply just before it.
    const results = messages
      .slice(at + 1)
      .filter((one) => one.role === "tool")
      .slice(0, message.calls.length);
    return (
      <div key={seq} data-seq={seq} className="stack">
        {text && <Markdown text={text} />}
        {status === "stopped" && <p className="muted small">Stopped.</p>}
        {message.calls.map((call) => (
          <Call
            key={call.id}
            call={call}
            result={results.find((one) => one.call === call.id)}
            onFile={onFile}
          />
        ))}
      </div>
    );
  };
  const following = (at: number) =>
    messages.find((one, later) => later > at && one.status !== "dropped")?.seq;
  return [
    ...between(0, messages[0]?.seq),
    ...messages.flatMap((message, at) => [
      said(message, at),
      ...(message.status === "dropped" ? [] : between(message.seq, following(at))),
    ]),
  ];
}

/** Hestia's own words: a command's output, a warning, or why a turn failed. */
export function Remark({ kind, text, command }: { kind: string; text: string; command: string }) {
  if (kind !== "output")
    return (
      <p className={`notice ${kind === "warning" ? "warn" : "bad"}`}>
        <Said text={text} /> {kind === "model" && <a href={href("settings")}>Open the model’s settings</a>}
      </p>
    );
  return (
    <div>
      {command && <p className="muted small">/{command}</p>}
      <pre>{text}</pre>
    </div>
  );
}

function Images({ who, ...message }: { who: string; session: string; seq: number }) {
  const images = useAction("talk.images", message, { as: who, live: false });
  return (
    <Loaded query={images}>
      {(all) =>
        all.map(({ media_type, data }, at) => (
          <img key={at} src={`data:${media_type};base64,${data}`} alt={`Attachment ${at + 1}`} />
        ))
      }
    </Loaded>
  );
}

function given(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text));
  } catch {
    return { arguments: text };
  }
}

function Call({
  call,
  result,
  onFile,
}: {
  call: Message["calls"][number];
  result?: Message;
  onFile: (path: string) => void;
}) {
  const values = given(call.arguments);
  const gist = Object.values(values)
    .filter((value) => typeof value === "string")
    .join(" ");
  const made = ["write_file", "patch"].includes(call.name) && result?.status === "ok" && String(values.path);
  return (
    <div className="call">
      <details className="grow">
        <summary className="row small">
          <Wrench size={13} aria-hidden />
          <strong className="keep">{call.name}</strong>
          <span className="muted grow one-line">{gist.slice(0, 200)}</span>
          {result?.outside && <Badge>outside</Badge>}
          {result?.status !== "ok" && <Badge>{result?.status ?? "pending"}</Badge>}
        </summary>
        <pre>{JSON.stringify(values, null, 1)}</pre>
        {result && <pre>{result.text}</pre>}
      </details>
      {made && <Button kind="quiet" icon={Eye} label={`Preview ${made}`} onClick={() => onFile(made)} />}
    </div>
  );
}
