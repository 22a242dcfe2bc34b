import { Hash, Plus } from "lucide-react";
import { useState } from "react";
import { act, both, derived, useAction } from "../api";
import { agentName, when } from "../format";
import { useDraft } from "../ui/drafts";
import { Badge, Button, Quick, Rows } from "../ui/kit";
import type { Draft } from "./draft";
import { ROOM } from "./Room";

/** Whether something was typed or attached there, and not sent. */
function useHasDraft(place: string) {
  const [[draft], [pictures]] = [useDraft<Draft>(`text ${place}`), useDraft<unknown[]>(`pictures ${place}`)];
  return !!(draft?.text.trim() || pictures?.length);
}

function Marks({ place, asks }: { place: string; asks: boolean }) {
  const hasDraft = useHasDraft(place);
  return (
    <>
      {asks && <Badge>waiting</Badge>}
      {hasDraft && <Badge>draft</Badge>}
    </>
  );
}

export function Sidebar({
  own,
  open,
  onOpen,
}: {
  own: string;
  open: string[];
  onOpen: (who: string, id: string) => void;
}) {
  const [query, setQuery] = useState("");
  const [limit, setLimit] = useState(50);
  const words = query.trim();
  const chats = useAction("talk.list", { limit: words ? 2000 : limit }, { as: "", delay: 1 });
  const rooms = useAction("room.list", {}).data ?? [];
  const asking = useAction("talk.asking", {}, { as: "" }).data ?? [];
  const begun = useHasDraft(`${own} new`);
  const asked = words ? ({ query, layer: "conversations", limit: 30 } as const) : null;
  const hits = useAction("recall", asked, { live: false, delay: 200 });
  const titled = derived(chats, (all) =>
    all
      .filter(({ title }) => title.toLowerCase().includes(words.toLowerCase()))
      .map((one) => ({ who: one.profile, id: one.id, text: one.title, time: one.updated as string | null })),
  );
  const rows = asked
    ? derived(both(titled, hits), ([named, found]) => [
        ...named,
        ...found.map(({ session, seq, text, time }) => ({ who: own, id: `${session}#${seq}`, text, time })),
      ])
    : titled;
  const addRoom = async (name: string) => {
    const room = await act("room.create", { name });
    if (room) onOpen(ROOM, room.name);
    return room;
  };
  return (
    <aside className="conversations stack" aria-label="Conversations">
      <div className="row">
        <input
          type="search"
          aria-label="Search conversations"
          placeholder="Search"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
        <Button icon={Plus} label="New conversation" onClick={() => onOpen(own, "new")} />
      </div>
      <div className="options grow">
        {!asked &&
          rooms.map(({ name }) => (
            <button
              type="button"
              key={name}
              className="row"
              aria-current={open.includes(name)}
              onClick={() => onOpen(ROOM, name)}
            >
              <Hash size={14} aria-hidden /> {name}
              <Marks place={`${ROOM} ${name}`} asks={asking.includes(`#${name}`)} />
            </button>
          ))}
        {!asked && begun && !open.includes("new") && (
          <button type="button" className="row" onClick={() => onOpen(own, "new")}>
            Not sent yet <Badge>draft</Badge>
          </button>
        )}
        <Rows
          query={rows}
          step={Infinity}
          className="options"
          empty={asked ? "Nothing matches." : "Your conversations appear here."}
        >
          {({ who, id, text, time }) => (
            <li key={id}>
              <button type="button" aria-current={open.includes(id)} onClick={() => onOpen(who, id)}>
                <span className="clamp">{text.slice(0, 200) || "Untitled"}</span>
                <span className="row wrap muted small">
                  {who !== own && `${agentName(who)} · `}
                  {when(time)}
                  <Marks place={`${who} ${id}`} asks={asking.includes(id)} />
                </span>
              </button>
            </li>
          )}
        </Rows>
        {!asked && chats.data?.length === limit && (
          <Button kind="quiet" onClick={() => setLimit(limit + 100)}>
            Earlier conversations
          </Button>
        )}
      </div>
      <Quick label="New room" button="Add" draft="new room" onSubmit={addRoom} />
    </aside>
  );
}
