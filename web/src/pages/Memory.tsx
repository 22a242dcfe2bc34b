import { Eraser, Orbit, Search } from "lucide-react";
import { lazy, Suspense, useEffect, useState } from "react";
import { useAction } from "../api";
import { when } from "../format";
import type { Star } from "../galaxy/stars";
import type { PageProps } from "../pages";
import { go, href } from "../store";
import { Badge, Button, Dialog, Empty, List, Loaded, Page, Panel, Tabs } from "../ui/kit";
import { Asked, asking, WhyButton } from "./MemoryAsk";
import { Facts, InMind, Lessons } from "./MemoryLayers";
import { origin } from "./MemoryLinks";
import { Note, Notes, partsOf } from "./MemoryNotes";
import { Pages } from "./MemoryPages";
import { Audit, Learned } from "./MemoryReview";
import "./memory.css";

const Galaxy = lazy(() => import("../galaxy/Galaxy"));
const TABS = {
  galaxy: "Galaxy",
  notes: "Notes",
  pages: "People and projects",
  mind: "In mind",
  facts: "Facts",
  lessons: "Lessons",
  learned: "Learned lately",
  audit: "Audit",
};

export default function Memory({ path: [tab = "galaxy", ...rest] }: PageProps) {
  const open = rest.join("/");
  const searched = tab === "search" ? open : "";
  const [text, setText] = useState(searched);
  useEffect(() => setText(searched), [searched]);
  const view = {
    search: searched && <Hits text={searched} />,
    notes: <Notes open={open} />,
    pages: <Pages />,
    mind: <InMind sought={open} />,
    facts: <Facts sought={open} />,
    lessons: <Lessons sought={open} />,
    learned: <Learned />,
    audit: <Audit />,
  }[tab];
  const actions = (
    <>
      <form
        className="quick"
        onSubmit={(event) => {
          event.preventDefault();
          if (text.trim()) go("memory", "search", text.trim());
        }}
      >
        <input
          type="search"
          aria-label="Search memory"
          placeholder="Search memory"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Button type="submit" icon={Search} label="Search" />
      </form>
      <Button icon={Eraser} onClick={() => asking.set({ forget: searched })}>
        Forget…
      </Button>
    </>
  );
  return (
    <div className="memory">
      <Page title="Memory" lead="What Hestia knows, and where it came from." actions={actions}>
        <Tabs page="memory" tabs={TABS} current={tab} />
        {view || <Overview open={open} />}
        <Asked />
      </Page>
    </div>
  );
}

function openStar(star: Star) {
  if (star.kind === "fact") asking.set({ why: star.label });
  else if (star.kind === "topic") go("memory", "search", star.label);
  else go("memory", "galaxy", star.id);
}

function Overview({ open }: { open: string }) {
  const graph = useAction("vault.graph", { facts: true });
  const facts = useAction("facts.stars", {});
  const data = graph.data && facts.data && { graph: graph.data, facts: facts.data };
  return (
    <>
      <Loaded query={{ ...graph, data, error: graph.error ?? facts.error }}>
        {(both) =>
          both.graph.nodes.length + both.facts.length ? (
            <Suspense>
              <Galaxy {...both} open={openStar} />
            </Suspense>
          ) : (
            <Empty icon={Orbit}>
              The galaxy is still dark. Each note, person, project and fact becomes a star. Tell Hestia about
              your work <a href={href("chat")}>in a chat</a>, or{" "}
              <a href={href("memory", "notes")}>write a first note</a>.
            </Empty>
          )
        }
      </Loaded>
      {open && (
        <Dialog side title="Note" onClose={() => go("memory")}>
          <Note key={partsOf(open)[0]} name={open} tab="galaxy" />
        </Dialog>
      )}
    </>
  );
}

/** The part of the text around the first word that was asked for, with those words marked. */
function Excerpt({ text, asked }: { text: string; asked: string }) {
  const pattern = new RegExp(`(${asked.match(/[\p{L}\p{N}]{3,}/gu)?.join("|") ?? "$^"})`, "iu");
  const plain = text.replace(/\[\[(?:[^\]|]*\|)?([^\]]*)\]\]/g, "$1");
  const start = plain.length > 320 ? Math.max(0, plain.search(pattern) - 80) : 0;
  const part = `${start ? "…" : ""}${plain.slice(start, start + 320)}${plain.length > start + 320 ? "…" : ""}`;
  return <p>{part.split(pattern).map((piece, at) => (at % 2 ? <mark key={at}>{piece}</mark> : piece))}</p>;
}

function Hits({ text }: { text: string }) {
  const hits = useAction("recall", { query: text, limit: 30 });
  return (
    <Panel title={`Results for “${text}”`} aside={<WhyButton text={text} />}>
      <Loaded query={hits}>
        {(found) => (
          <List
            items={found}
            empty="Nothing matches in conversations, notes, facts, lessons or jobs' results."
          >
            {(hit, at) => (
              <li key={at} className="stack">
                <div className="row wrap">
                  <a href={origin(hit, text)[1]}>
                    <strong>{origin(hit)[0]}</strong>
                  </a>
                  <span className="muted small grow">{when(hit.time)}</span>
                  {hit.source === "outside" && <Badge>outside</Badge>}
                  {hit.outdated && <Badge>no longer current</Badge>}
                </div>
                <Excerpt text={hit.text} asked={text} />
              </li>
            )}
          </List>
        )}
      </Loaded>
    </Panel>
  );
}
