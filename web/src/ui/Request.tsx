import { Check, X } from "lucide-react";
import { useLayoutEffect } from "react";
import { act, type Row } from "../api";
import { when } from "../format";
import { href, profile } from "../store";
import { Badge, Button, Diff, Quick } from "./kit";
import { steady } from "./steady";
import { toast } from "./toasts";

type Waiting = Row<"approvals.list">;
type Decision = "once" | "always" | "no";

interface Place {
  as?: string;
  /** Its conversation is on the screen. */
  here?: boolean;
}

/** Hestia's own proposals share a session, but each stands alone. */
export function byRun(requests: Waiting[]) {
  const runOf = ({ session, id }: Waiting) => (session.startsWith("proposals-") ? id : session);
  return [...new Set(requests.map(runOf))].map((run) => requests.filter((one) => runOf(one) === run));
}

async function decide(requests: Waiting[], decision: Decision, { as, here }: Place) {
  const held = new Set<string>();
  for (const { id, kind, session } of requests) {
    const done = await (decision === "no"
      ? act("approvals.deny", { id }, "", as)
      : act("approvals.approve", { id, scope: decision }, "", as));
    if (!done) continue;
    toast(done.receipts?.map(({ text }) => text).join(" ") || (done.outcome ?? ""));
    if (kind !== "staged") held.add(session);
  }
  for (const session of held) act("talk.proceed", { session, here }, "", as);
}

/** What waits for the owner in one run, to be answered in place: all at once, or each by itself. */
export function Requests({ requests, as = profile.get(), here }: Place & { requests: Waiting[] }) {
  const calls = requests.filter(({ kind }) => kind !== "question");
  const ids = requests.map(({ id }) => id).join();
  // One that comes or goes moves the others.
  useLayoutEffect(() => void (ids && steady()), [ids]);
  return (
    <>
      {requests.map((request) => (
        <Request key={request.id} request={request} as={as} here={here} />
      ))}
      {calls.length > 1 && (
        <div className="row wrap">
          <Button kind="primary" icon={Check} onClick={() => decide(calls, "once", { as, here })}>
            Approve all {calls.length}
          </Button>
          <Button icon={X} onClick={() => decide(calls, "no", { as, here })}>
            Deny all
          </Button>
        </div>
      )}
    </>
  );
}

function Request({ request, ...place }: Place & { request: Waiting }) {
  const [{ id, kind, session }, { as, here }] = [request, place];
  const goOn = (answered: unknown) => {
    if (answered) act("talk.proceed", { session, here }, "", as);
    return answered;
  };
  const answer = (text: string) => act("approvals.answer", { id, text }, "Answered.", as).then(goOn);
  return (
    <article className="request stack" aria-label={`Request ${id}`}>
      <div className="row">
        <Badge>{kind === "staged" ? "change" : kind}</Badge>
        <span className="muted small grow">{when(request.created)}</span>
        {!here && !session.startsWith("proposals-") && (
          <a className="small" href={href("chat", as || "default", session)}>
            Open its conversation
          </a>
        )}
      </div>
      <p className="lines">{request.question || request.sentence}</p>
      {kind === "question" ? (
        <div className="row wrap">
          {request.choices.map((choice) => (
            <Button key={choice} onClick={() => answer(choice)}>
              {choice}
            </Button>
          ))}
          <Quick label="Your answer" button="Answer" draft={`request ${id}`} onSubmit={answer} />
        </div>
      ) : (
        <>
          <details>
            <summary className="muted small">Details</summary>
            <Diff text={request.change} />
          </details>
          <div className="row wrap">
            <Button kind="primary" icon={Check} onClick={() => decide([request], "once", place)}>
              Approve
            </Button>
            <Button icon={X} onClick={() => decide([request], "no", place)}>
              Deny
            </Button>
            {request.always && (
              <Button kind="quiet" onClick={() => decide([request], "always", place)}>
                Always allow {request.always}
              </Button>
            )}
          </div>
        </>
      )}
    </article>
  );
}
