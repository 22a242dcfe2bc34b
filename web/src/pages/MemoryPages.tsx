import { useState } from "react";
import { act, useAction } from "../api";
import { kindOf, titleOf } from "../galaxy/stars";
import { href } from "../store";
import { Button, Panel, Rows } from "../ui/kit";
import { FOLLOW_DISK } from "./MemoryNoteText";

const SHOWN = 3;

export function Pages() {
  const pages = useAction("vault.pages", {}, { every: 3 * FOLLOW_DISK });
  const [report, setReport] = useState<string>();
  const update = (
    <Button onClick={async () => setReport(await act("memory.consolidate", {}))}>Update now</Button>
  );
  return (
    <Panel title="People, projects and decisions" aside={update}>
      {report && <pre role="status">{report}</pre>}
      <Rows
        query={pages}
        empty="No pages yet. Each night, Hestia writes them from what you have said, with a source for each line."
        filter={{ label: "Filter the pages", text: ({ path, lines }) => `${titleOf(path)} ${lines}` }}
      >
        {({ path, lines }) => (
          <li key={path} className="stack">
            <div className="row">
              <i className={`dot ${kindOf(path)}`} />
              <a className="grow" href={href("memory", "notes", path)}>
                <strong>{titleOf(path)}</strong>
              </a>
              <span className="muted small">{path.split("/").at(-2)}</span>
            </div>
            <p className="muted">
              {lines.slice(0, SHOWN).join(" ")}
              {lines.length > SHOWN && " …"}
            </p>
          </li>
        )}
      </Rows>
    </Panel>
  );
}
