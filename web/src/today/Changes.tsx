import { useEffect } from "react";
import { derived, useAction } from "../api";
import { bytes, when } from "../format";
import { Panel, Rows } from "../ui/kit";
import { byCall, Receipt } from "../ui/Receipt";

const BY = { model: "", owner: ", by you", hestia: ", in the background" };

export function Changes({ whole }: { whole?: boolean }) {
  const query = useAction("changes", { limit: whole ? 500 : 50 });
  const changes = query.data;
  // Listing the trash can be slow, so it is read again only when the journal has changed.
  const { data: trash, reload } = useAction("trash.list", changes ? {} : null, { live: false });
  useEffect(() => void (changes && reload()), [changes, reload]);
  const size = trash?.reduce((sum, item) => sum + item.bytes, 0);
  const aside = size !== undefined && (
    <span className="muted small">{size ? `Trash: ${bytes(size)}` : "The trash is empty"}</span>
  );
  return (
    <Panel title="Recent changes" aside={aside}>
      <Rows
        query={derived(query, byCall)}
        identity={([{ id, state }]) => id + state}
        step={whole ? 30 : 3}
        filter={
          whole
            ? {
                label: "Find among the last 500 changes",
                text: (call) => call.map(({ text }) => text).join(),
              }
            : undefined
        }
        empty="What Hestia changes is listed here, with a way back."
      >
        {([change, ...rest]) => (
          <li key={change.id}>
            <Receipt changes={[change, ...rest]}>
              <div className="muted small">
                c{change.id}, {when(change.time)}
                {change.undoes ? `, undoes c${rest.at(-1)?.undoes ?? change.undoes}` : BY[change.by]}
              </div>
            </Receipt>
          </li>
        )}
      </Rows>
    </Panel>
  );
}
