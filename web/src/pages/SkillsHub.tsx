import { useState } from "react";
import { act, type Result, useAction } from "../api";
import { Button, Dialog, Form, List, Loaded, Panel, type Values } from "../ui/kit";

interface Chosen {
  source: string;
  /** Without it, all that the source has. */
  skill?: string[];
}

export function Hub() {
  const [found, setFound] = useState<Result<"skills.search">>();
  const [chosen, review] = useState<Chosen>();
  const [busy, setBusy] = useState(false);
  async function search({ words = "" }: Values) {
    if (/[/\\]/.test(words)) return review({ source: words.trim() });
    setBusy(true);
    setFound(await act("skills.search", { words }).finally(() => setBusy(false)));
  }
  return (
    <Panel title="Other people’s skills">
      <Form className="quick" onSubmit={search}>
        <input
          name="words"
          required
          aria-label="Words or a source"
          placeholder="Words to search for, or a repository, address or folder"
        />
        <Button type="submit" disabled={busy}>
          {busy ? "Searching…" : "Find"}
        </Button>
      </Form>
      {found?.notes.map((note) => (
        <p key={note} className="notice small">
          {note}
        </p>
      ))}
      <List
        items={found?.skills ?? []}
        empty={
          found ? "Nothing matches." : "You see what a skill holds and asks to run before it is installed."
        }
      >
        {(skill) => (
          <li key={skill.source + skill.name}>
            <div className="grow">
              <strong>{skill.name}</strong>
              <p>{skill.description}</p>
              <p className="muted small">{skill.source}</p>
            </div>
            {/[/\\]/.test(skill.source) && (
              <Button onClick={() => review({ source: skill.source, skill: [skill.name] })}>Review</Button>
            )}
          </li>
        )}
      </List>
      {chosen && <Review chosen={chosen} choose={review} />}
    </Panel>
  );
}

function Review({ chosen, choose }: { chosen: Chosen; choose: (next?: Chosen) => void }) {
  const query = useAction("skills.inspect", chosen, { live: false });
  const install = async (expect: string) =>
    (await act(
      "skills.install",
      { ...chosen, yes: true, expect },
      ({ skills }) => `Installed ${skills.map(({ name }) => name).join(", ") || "nothing"}.`,
    )) && choose();
  return (
    <Dialog title="Before you install" onClose={() => choose()}>
      {!query.data && !query.error && <p className="muted">Fetching {chosen.source}…</p>}
      <Loaded query={query}>
        {({ text, code, skills }) => (
          <>
            <pre>{text}</pre>
            {code && (
              <div className="row wrap">
                <Button kind="primary" onClick={() => install(code)}>
                  {skills.length > 1 ? `Install all ${skills.length}` : `Install ${skills[0]}`}
                </Button>
                {skills.length > 1 &&
                  skills.map((name) => (
                    <Button key={name} onClick={() => choose({ ...chosen, skill: [name] })}>
                      Only {name}
                    </Button>
                  ))}
              </div>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}
