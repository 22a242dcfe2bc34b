import { ArrowLeft, FileText, Pencil, Plus } from "lucide-react";
import { useState } from "react";
import { act, call, type Query, useAction } from "../api";
import { kindOf, titleOf } from "../galaxy/stars";
import { go, href } from "../store";
import { Badge, Button, Dialog, Empty, Failed, Field, Form, List, Loaded, type Values } from "../ui/kit";
import { TextEditor, useEdit } from "../ui/TextEditor";
import { toast } from "../ui/toasts";
import { WhyButton } from "./MemoryAsk";
import { FOLLOW_DISK, NoteText, split } from "./MemoryNoteText";
import { Changes } from "./MemoryReview";

export function Notes({ open }: { open: string }) {
  const notes = useAction("vault.list", {}, { every: 3 * FOLLOW_DISK });
  const [filter, setFilter] = useState("");
  const [adding, setAdding] = useState(false);
  return (
    <div className={open ? "notes reading" : "notes"}>
      <section className="index" aria-label="All notes">
        <div className="row">
          <input
            type="search"
            aria-label="Filter by name or tag"
            placeholder="Name or #tag"
            onChange={(event) => setFilter(event.target.value.toLowerCase())}
          />
          <Button kind="primary" icon={Plus} label="New note" onClick={() => setAdding(true)} />
        </div>
        <Loaded query={notes}>
          {(all) => (
            <List
              className="picks"
              items={all.filter((note) =>
                `${note.path} ${note.aliases} #${note.tags?.join(" #")}`.toLowerCase().includes(filter),
              )}
              empty={all.length ? "No note matches." : "No notes yet. Press + to write one."}
            >
              {({ path, tags }) => (
                <li key={path}>
                  <a
                    href={href("memory", "notes", path)}
                    aria-current={
                      [path, `vault/${path}`, titleOf(path)].includes(partsOf(open)[0]) ? "page" : undefined
                    }
                  >
                    <i className={`dot ${kindOf(path, tags)}`} />
                    <span className="grow">{titleOf(path)}</span>
                    <span className="muted small keep">{path.split("/").at(-2)}</span>
                  </a>
                </li>
              )}
            </List>
          )}
        </Loaded>
      </section>
      <div className="panel">
        <a className="back row" href={href("memory", "notes")}>
          <ArrowLeft size={16} aria-hidden /> All notes
        </a>
        {open ? (
          <Note key={partsOf(open)[0]} name={open} tab="notes" />
        ) : (
          <Empty icon={FileText}>
            Notes are Markdown files, which Obsidian opens as they are. Choose one to read it, and link them
            with [[Title]].
          </Empty>
        )}
      </div>
      {adding && <NewNote onClose={() => setAdding(false)} />}
    </div>
  );
}

function NewNote({ name, onClose }: { name?: string; onClose: () => void }) {
  async function create({ note = "", text }: Values) {
    const made = await act("vault.new", { note, text });
    if (!made) return false;
    onClose();
    go("memory", "notes", made.path);
    return true;
  }
  return (
    <Dialog title="New note" onClose={onClose}>
      <Form draft={`new note ${name ?? ""}`} onSubmit={create}>
        <Field label="Title">
          <input name="note" required defaultValue={name} placeholder="Pricing, or people/Landlord" />
        </Field>
        <Field label="Text">
          <textarea name="text" className="code" rows={10} />
        </Field>
        <Button type="submit" kind="primary">
          Create the note
        </Button>
      </Form>
    </Dialog>
  );
}

/** A note's name, and what follows `#`. A file's own name may hold one too. */
export function partsOf(name: string) {
  const [, note = name, part = ""] = /^(.+?\.md)(?:#(.*))?$/i.exec(name) ?? /^(.+?)#(.*)$/.exec(name) ?? [];
  return [note, part] as const;
}

export function Note({ name, tab }: { name: string; tab: string }) {
  const [wanted, part] = partsOf(name);
  const note = useAction("vault.read", { note: wanted }, { every: FOLLOW_DISK });
  const about = note.data ? { note: note.data.path } : null;
  const links = useAction("vault.links", about).data;
  const history = useAction("vault.history", about);
  const [adding, setAdding] = useState(false);
  const path = note.data?.path ?? wanted;
  const editing = useEdit(`note ${path}`);
  async function save(edit: { base: string; text: string }) {
    const { change, remarks } = await call("vault.save", { note: path, ...edit });
    toast([`${change} ${path}.`, ...remarks].join(" "));
    note.reload();
  }
  if (note.missing && !editing.edit)
    return (
      <div className="stack">
        <p className="notice">{note.error}</p>
        <div>
          <Button onClick={() => setAdding(true)}>Write it</Button>
        </div>
        {adding && <NewNote name={wanted} onClose={() => setAdding(false)} />}
      </div>
    );
  if (!note.data && !editing.edit)
    return note.error ? <Namesakes name={wanted} tab={tab} query={note} /> : <div className="loading" />;
  const { text = "", source, guess } = note.data ?? {};
  const { properties, body } = split(text);
  const related = {
    "Links to": links?.links.filter((link) => /\.md$/i.test(link)) ?? [],
    "Linked from": links?.backlinks ?? [],
  };
  return (
    <article className="stack loose" aria-label={titleOf(path)}>
      <div className="row">
        <div className="grow">
          <h2 className="figure">{titleOf(path)}</h2>
          <p className="muted small">{path}</p>
        </div>
        {source === "outside" && <Badge>outside</Badge>}
        <WhyButton text={path} />
        {!editing.edit && !path.startsWith("@") && (
          <Button icon={Pencil} onClick={() => editing.begin(text)}>
            Edit
          </Button>
        )}
      </div>
      <Failed query={note} />
      {guess && <p className="notice small">{guess}</p>}
      {properties && !editing.edit && <pre className="muted">{properties}</pre>}
      {editing.edit ? (
        <TextEditor label="The note's text" editing={editing} save={save} />
      ) : (
        <NoteText path={path} text={body} tab={tab} part={part} />
      )}
      {Object.entries(related)
        .filter(([, paths]) => paths.length)
        .map(([title, paths]) => (
          <section key={title} className="stack" aria-label={title}>
            <h3 className="muted small">{title}</h3>
            <List items={paths} className="chips" step={24}>
              {(other) => (
                <li key={other}>
                  <a href={href("memory", tab, other)}>
                    <i className={`dot ${kindOf(other)}`} /> {titleOf(other)}
                  </a>
                </li>
              )}
            </List>
          </section>
        ))}
      <details>
        <summary className="muted">History</summary>
        <Loaded query={history}>{(changes) => <Changes changes={changes} undo="vault.undo" />}</Loaded>
      </details>
    </article>
  );
}

/** A link from outside the vault, as in a chat, may name several notes. */
function Namesakes({ name, tab, query }: { name: string; tab: string; query: Query<unknown> }) {
  const paths = useAction("vault.list", {}).data?.map(({ path }) => path);
  const same = paths?.filter((path) => titleOf(path).toLowerCase() === titleOf(name).toLowerCase()) ?? [];
  if (same.length < 2) return <Failed query={query} />;
  return (
    <>
      <p>Several notes have this name.</p>
      <List items={same}>
        {(path) => (
          <li key={path}>
            <a href={href("memory", tab, path)}>{path}</a>
          </li>
        )}
      </List>
    </>
  );
}
