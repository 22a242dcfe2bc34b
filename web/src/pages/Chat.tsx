import { Columns2, FolderOpen, PanelLeft, X } from "lucide-react";
import { useState } from "react";
import { useAction } from "../api";
import { Conversation } from "../chat/Conversation";
import { Files } from "../chat/Files";
import { ROOM, Room } from "../chat/Room";
import { Sidebar } from "../chat/Sidebar";
import type { PageProps } from "../pages";
import { go, profile } from "../store";
import { Button, Failed, Page } from "../ui/kit";
import "./chat.css";

const MOST_PANES = 3;

/** The address holds a profile and a session for each pane, so any arrangement can be linked to. */
export default function Chat({ path }: PageProps) {
  const activity = useAction("kanban.activity", {}, { as: "" });
  const team = activity.data?.map((one) => one.profile) ?? [];
  const own = profile.use() || team[0];
  const [listed, setListed] = useState(false);
  const [file, setFile] = useState<{ who: string; path: string }>();
  const given = path.flatMap((who, at) => (at % 2 ? [] : [[who, path[at + 1] || "new"] as const]));
  const panes = given.length ? given : own ? [[own, "new"] as const] : [];
  const replace = (at: number, ...pane: string[]) =>
    go("chat", ...panes.flatMap((old, place) => (place === at ? pane : old)));
  const beside = team.find((name) => !panes.some(([who]) => who === name)) ?? own ?? "";

  const actions = (
    <>
      <span className="narrow">
        <Button icon={PanelLeft} label="Conversations" onClick={() => setListed(!listed)} />
      </span>
      <span className="roomy">
        <Button
          icon={Columns2}
          disabled={panes.length >= MOST_PANES}
          onClick={() => go("chat", ...panes.flat(), beside, "new")}
        >
          Side by side
        </Button>
      </span>
      <Button
        icon={FolderOpen}
        onClick={() =>
          setFile(
            file ? undefined : { who: panes.find(([who]) => who !== ROOM)?.[0] ?? profile.get(), path: "" },
          )
        }
      >
        Files
      </Button>
    </>
  );
  return (
    <Page title="Chat" wide actions={actions}>
      {!panes.length && <Failed query={activity} />}
      <div
        className={`chat ${listed ? "listed" : ""} ${panes.length > 1 || file !== undefined ? "crowded" : ""}`}
      >
        {own && (
          <Sidebar
            own={own}
            open={panes.map(([, id]) => id)}
            onOpen={(who, id) => {
              setListed(false);
              replace(0, who, id);
            }}
          />
        )}
        {panes.map(([who, id], at) => {
          const close = panes.length > 1 && (
            <Button kind="quiet" icon={X} label="Close this pane" onClick={() => replace(at)} />
          );
          return who === ROOM ? (
            <Room
              key={`${at} ${id}`}
              name={id}
              team={team}
              close={close}
              onMove={(name) => (name ? replace(at, ROOM, name) : replace(at))}
            />
          ) : (
            <Conversation
              key={`${at} ${who}`}
              who={who}
              id={id.replace(/#\d+$/, "")}
              sought={Number(/#(\d+)$/.exec(id)?.[1] ?? 0)}
              team={team}
              close={close}
              onMove={(...pane) => replace(at, ...pane)}
              onFile={(path) => setFile({ who, path })}
            />
          );
        })}
        {file && (
          <Files {...file} onOpen={(path) => setFile({ ...file, path })} onClose={() => setFile(undefined)} />
        )}
      </div>
    </Page>
  );
}
