import { Hash } from "lucide-react";
import { type ReactNode, useState } from "react";
import { act, useAction } from "../api";
import { agentName, when } from "../format";
import { confirmed } from "../ui/confirm";
import { Avatar, Button, Empty, Failed } from "../ui/kit";
import { Markdown } from "../ui/Markdown";
import { Requests } from "../ui/Request";
import { Composer } from "./Composer";
import { Managing } from "./Managing";
import { giveBack } from "./sending";

/** Stands where a profile's name would. No profile can be called so. */
export const ROOM = "+room";

interface Props {
  name: string;
  team: string[];
  close: ReactNode;
  /** To another room, or with no name, away. */
  onMove(name?: string): void;
}

export function Room({ name, team, close, onMove }: Props) {
  const [limit, setLimit] = useState(200);
  const lines = useAction("room.show", { name, limit });
  const place = `${ROOM} ${name}`;
  const members = useAction("room.list", {}).data?.find((room) => room.name === name)?.members ?? [];
  const talking =
    useAction("kanban.activity", {}, { as: "" }).data?.filter(({ state }) => state === "talking") ?? [];
  const words = Object.fromEntries([
    ...members.map((member) => [`@${agentName(member).toLowerCase()}`, ""]),
    ["@all", "Everyone here"],
  ]);
  async function rename(next: string) {
    const room = await act("room.rename", { name, new: next });
    if (room) onMove(room.name);
    return room;
  }
  async function remove() {
    const question = {
      title: `Delete #${name}?`,
      text: "Its messages go too, for good.",
      button: "Delete it for good",
    };
    if ((await confirmed(question)) && (await act("room.remove", { name, erase: true }, "Deleted.")))
      onMove();
  }
  return (
    <section className="pane" aria-label={`Room ${name}`}>
      <header className="row">
        <Hash size={16} aria-hidden />
        <strong className="grow">{name}</strong>
        {members.map((member) => (
          <Avatar key={member} name={member} />
        ))}
        <Managing kind="room" name={name} rename={rename} remove={remove}>
          <h3>Members</h3>
          {[...new Set([...team, ...members])].map((one) => (
            <div key={one} className="row">
              <Avatar name={one} />
              <span className="grow">{agentName(one)}</span>
              {members.includes(one) ? (
                <Button
                  label={`Take out ${agentName(one)}`}
                  onClick={() => act("room.members", { name, remove: [one] })}
                >
                  Take out
                </Button>
              ) : (
                <Button
                  label={`Bring in ${agentName(one)}`}
                  onClick={() => act("room.members", { name, add: [one] })}
                >
                  Bring in
                </Button>
              )}
            </div>
          ))}
        </Managing>
        {close}
      </header>
      <div className="scroller">
        <div className="transcript" role="log">
          <Failed query={lines} />
          {lines.data?.length === limit && (
            <Button kind="quiet" onClick={() => setLimit(limit + 200)}>
              Earlier messages
            </Button>
          )}
          {lines.data?.length === 0 && (
            <Empty icon={Hash}>Type @ to call on an agent. They can call on each other too.</Empty>
          )}
          {lines.data?.map(({ author, text, time, request }, at) =>
            author === "owner" ? (
              <div key={at} className="said owner">
                {text}
              </div>
            ) : (
              <div key={at} className="stack">
                <div className="row small">
                  <Avatar name={author} />
                  <strong>{agentName(author)}</strong>
                  <span className="muted">{when(time)}</span>
                </div>
                {request ? (
                  <Asked key={request} id={request} who={author} text={text} />
                ) : (
                  <Markdown text={text} />
                )}
              </div>
            ),
          )}
          {talking.map(
            ({ profile }) =>
              members.includes(profile) && (
                <p key={profile} className="muted small working">
                  {agentName(profile)} is writing…
                </p>
              ),
          )}
        </div>
      </div>
      <Composer
        place={place}
        words={words}
        placeholder={`Message #${name}`}
        onSend={async (draft) =>
          (await act("room.say", { name, text: draft.text, pasted: draft.pasted.includes(true) })) ||
          giveBack(place, draft)
        }
      />
    </section>
  );
}

/** A member's request has its buttons for as long as it waits. */
function Asked({ id, who, text }: { id: string; who: string; text: string }) {
  const [settled, setSettled] = useState(false);
  const waiting = useAction("approvals.list", settled ? null : {}, { as: who }).data?.filter(
    (one) => one.id === id,
  );
  if (waiting?.length === 0 && !settled) setSettled(true);
  return waiting?.length ? (
    <Requests requests={waiting} as={who} here />
  ) : (
    <p className="lines muted">{text}</p>
  );
}
