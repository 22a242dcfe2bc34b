import { AlarmClock, Check, FileText } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { act, call, type Result, useAction } from "../api";
import { when } from "../format";
import { Said } from "../setup/ways";
import { href, profile } from "../store";
import { Badge, Button, Dialog, Empty, Loaded, Panel, Quick } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { useSteady } from "../ui/steady";
import { toast } from "../ui/toasts";

type Letter = Result<"inbox.page">["items"][number];
const Files = lazy(() => import("./ResultFile"));

/** `whole` is the inbox's own page. Today shows the latest few. */
export function Inbox({ whole }: { whole?: boolean }) {
  const step = whole ? 25 : 5;
  const [limit, setLimit] = useState(step);
  const [onlyNew, setOnlyNew] = useState(false);
  // With a delay, the list stays while a longer one is read.
  const inbox = useAction("inbox.page", { limit, new: onlyNew }, { delay: 1 });
  const ids = inbox.data?.items.filter((item) => item.new).map((item) => item.id) ?? [];
  const unseen = (inbox.data?.unread ?? 0) - ids.length;
  const list = useSteady<HTMLUListElement>(inbox.data?.items.map(({ id }) => id).join() ?? "");
  const aside = (
    <div className="row">
      {whole && (
        <label className="row small">
          <input type="checkbox" checked={onlyNew} onChange={() => setOnlyNew(!onlyNew)} /> Only new
        </label>
      )}
      {ids.length > 0 && (
        <Button kind="quiet" onClick={() => act("inbox.read", { ids })}>
          Mark {ids.length} as read
        </Button>
      )}
    </div>
  );
  return (
    <Panel title="Inbox" aside={aside}>
      <Loaded query={inbox}>
        {({ items, more }) => (
          <>
            {!items.length && (
              <Empty>
                Results of <a href={href("schedules")}>scheduled jobs</a> and cards arrive here.
              </Empty>
            )}
            <ul ref={list} className="list">
              {items.map((item, at) => (
                <Item key={item.id} item={item} first={!at} />
              ))}
            </ul>
            {more && (
              <Button kind="quiet" onClick={() => setLimit(limit + 25)}>
                Show more{unseen > 0 && ` (${unseen.toLocaleString("en")} new)`}
              </Button>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

function Item({ item, first }: { item: Letter; first: boolean }) {
  const [open, setOpen] = useState(first);
  const [file, showFile] = useState<string>();
  return (
    <li className="stack">
      <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary className="row">
          <strong className="grow">{item.title}</strong>
          {item.new && <Badge>new</Badge>}
          <span className="muted small keep">{when(item.time)}</span>
        </summary>
        {open && (
          <div className="stack letter">
            {item.text === item.title ? null : item.is_result ? (
              <Markdown text={item.text} />
            ) : (
              <p className="lines">
                <Said text={item.text} />
              </p>
            )}
            {item.reminder && <Reminder id={item.reminder} letter={item.id} />}
            <div className="row wrap small">
              {item.files.map((path) => (
                <Button key={path} icon={FileText} onClick={() => showFile(path)}>
                  {path}
                </Button>
              ))}
              {item.card && <a href={href("board", item.card)}>Its card</a>}
              {item.session && !item.reminder && (
                <a href={href("chat", item.profile, item.session)}>Its conversation</a>
              )}
            </div>
            <Reply item={item} />
          </div>
        )}
      </details>
      {file !== undefined && (
        <Dialog side title={item.title} onClose={() => showFile(undefined)}>
          <Suspense>
            <Files who={profile.get()} path={file} onOpen={showFile} onClose={() => showFile(undefined)} />
          </Suspense>
        </Dialog>
      )}
    </li>
  );
}

const LATER = { "In an hour": "1 hour", Tomorrow: "1 day" };

function Reminder({ id, letter }: { id: string; letter: number }) {
  const [said, setSaid] = useState("");
  async function answered(text?: string) {
    if (!text) return;
    setSaid(text);
    toast(text);
    await call("inbox.read", { ids: [letter] }).catch(() => {});
  }
  const snooze = async (later: string) => {
    const job = await act("cron.snooze", { id, when: later });
    return answered(job && `It comes again: ${when(job.next)}.`);
  };
  return (
    <div className="row wrap">
      <Button icon={Check} onClick={() => act("cron.done", { id }).then(answered)}>
        Done
      </Button>
      {Object.entries(LATER).map(([label, later]) => (
        <Button key={label} icon={AlarmClock} onClick={() => snooze(later)}>
          {label}
        </Button>
      ))}
      <span className="muted small">{said}</span>
    </div>
  );
}

function Reply({ item }: { item: Letter }) {
  const [talk, setTalk] = useState<{ session: string; text: string }>();
  const [busy, setBusy] = useState(false);
  const id = item.card ?? "";
  async function chat(text: string) {
    const session = talk?.session ?? (await act("talk.new", {}));
    if (!session) return;
    setBusy(true);
    const answered = await act("talk.send", { session, text, result: talk ? undefined : item.id });
    setBusy(false);
    if (answered) setTalk(answered);
    return answered;
  }
  async function reply(text: string) {
    const sent = await {
      chat: () => chat(text),
      unblock: () => act("kanban.unblock", { id, answer: text }, "It goes on."),
      reopen: () => act("kanban.reopen", { id, text }, "The card is reopened with your reply."),
      comment: () => act("kanban.comment", { id, text }, "The card has your comment."),
    }[item.reply]();
    if (sent) await call("inbox.read", { ids: [item.id] }).catch(() => {});
    return sent;
  }
  return (
    <>
      {talk && (
        <div className="request stack" role="status">
          <Markdown text={talk.text} />
          <a className="small" href={href("chat", profile.get() || item.profile, talk.session)}>
            Go on in Chat
          </a>
        </div>
      )}
      {busy && <p className="muted small">Hestia is answering…</p>}
      <Quick
        label={item.reply === "reopen" ? "Reply, and the card goes on" : "Reply"}
        button="Send"
        draft={`reply ${item.id}`}
        onSubmit={reply}
      />
    </>
  );
}
