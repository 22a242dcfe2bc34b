import { MessageCircle, Plus } from "lucide-react";
import { lazy, Suspense, useEffect, useState } from "react";
import { type Row, useAction } from "../api";
import { agentName, plural } from "../format";
import { onEvent } from "../live";
import type { Agent } from "../office/Office";
import type { PageProps } from "../pages";
import { href } from "../store";
import { Avatar, Badge, Button, Loaded, Page } from "../ui/kit";
import { Identity, NewAgent } from "./TeamProfile";
import { Workers } from "./TeamWorkers";
import "./team.css";

const Office = lazy(() => import("../office/Office"));

/** The tool that each session is using now. */
function useTools() {
  const [tools, setTools] = useState<Record<string, string>>({});
  useEffect(
    () =>
      onEvent(({ session, event }) => {
        if (event.type === "ToolCallStarted") setTools((old) => ({ ...old, [session]: event.call.name }));
        else if (event.type === "ToolCallFinished" || event.type === "RunEnded")
          setTools(({ [session]: _, ...rest }) => rest);
      }),
    [],
  );
  return tools;
}

function agentOf(one: Row<"kanban.activity">, tool?: string): Agent {
  const doing = {
    working: tool ? `Using ${tool.replaceAll("_", " ")}` : "Working",
    waiting: "Waits for you",
    talking: one.to ? `Talking to ${agentName(one.to)}` : "Talking",
    resting: "Resting",
  }[one.state];
  const link = one.card
    ? href("board", one.card)
    : href("chat", one.profile, ...(one.session ? [one.session] : []));
  return { ...one, doing, link };
}

export default function Team({ path: [open] }: PageProps) {
  const activity = useAction("kanban.activity", {}, { as: "" });
  const members = useAction("kanban.team", {}, { as: "" }).data;
  const tools = useTools();
  const team = activity.data?.map((one) => agentOf(one, tools[one.session ?? ""]));
  const count = (...states: string[]) => team?.filter((one) => states.includes(one.state)).length;
  const lead = [
    team && plural(team.length, "agent"),
    count("working", "talking") && `${count("working", "talking")} at work`,
    count("waiting") && `${count("waiting")} waiting for you`,
  ];
  const opened = members?.find((member) => member.name === open);
  const [adding, add] = useState(false);
  const actions = (
    <Button kind="primary" icon={Plus} onClick={() => add(true)}>
      New agent
    </Button>
  );
  return (
    <Page title="Team" lead={lead.filter(Boolean).join(" · ")} actions={actions}>
      <Loaded query={{ ...activity, data: team }}>
        {(agents) => (
          <>
            <Suspense fallback={<div className="office" />}>
              <Office key={agents.map((one) => one.profile).join()} team={agents} />
            </Suspense>
            <ul className="grid roster" aria-label="Roster">
              {agents.map((agent) => (
                <Member
                  key={agent.profile}
                  agent={agent}
                  member={members?.find((one) => one.name === agent.profile)}
                />
              ))}
              {agents.length === 1 && (
                <li className="panel vacant">
                  <h2>Room for more</h2>
                  <p className="muted">
                    Each agent has its own identity, memory and skills, and takes cards from the board.
                  </p>
                  <div>
                    <Button onClick={() => add(true)}>Add one</Button>
                  </div>
                </li>
              )}
            </ul>
          </>
        )}
      </Loaded>
      <Workers />
      {adding && <NewAgent team={members ?? []} onClose={() => add(false)} />}
      {opened && <Identity member={opened} />}
    </Page>
  );
}

function Member({ agent, member }: { agent: Agent; member?: Row<"kanban.team"> }) {
  const name = agentName(agent.profile);
  return (
    <li className="panel" aria-label={name}>
      <header>
        <Avatar name={agent.profile} />
        <h2 className="grow">{name}</h2>
        <Badge>{agent.state}</Badge>
      </header>
      <p className="muted small">
        {member?.description || (agent.profile === "default" && "Your main agent")}
      </p>
      {member?.problem && <p className="notice bad">{member.problem}</p>}
      {agent.state !== "resting" && (
        <a className="now" href={agent.link} data-state={agent.state}>
          <strong className="small">{agent.doing}</strong> <span>{agent.what || "A conversation"}</span>
        </a>
      )}
      <dl className="small">
        <dt>Model</dt>
        <dd>{member && (member.model ?? "None yet")}</dd>
        <dt>Skills</dt>
        <dd>{member?.skills?.length}</dd>
        <dt>Channels</dt>
        <dd>{member && (member.channels?.join(", ") || "None")}</dd>
      </dl>
      <div className="row">
        <a className="button grow" href={href("chat", agent.profile)} aria-label={`Chat with ${name}`}>
          <MessageCircle size={16} aria-hidden /> Chat
        </a>
        <a className="button grow" href={href("team", agent.profile)} aria-label={`About ${name}`}>
          About
        </a>
      </div>
    </li>
  );
}
