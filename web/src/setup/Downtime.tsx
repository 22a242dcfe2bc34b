import { type ReactNode, useEffect } from "react";
import { type Result, useAction } from "../api";
import { when } from "../format";
import { cell } from "../store";
import { Said } from "./ways";

type Work = NonNullable<Result<"gateway.downtime">>;
const begun = cell<Work | undefined>(undefined);

/** The daemon may stop before it can be asked, so the page goes by its answer until it is back. */
export const expectDowntime = (record: Work) => begun.set(record);

/** What came of the latest restore or update. Once one that this page began has ended, the page loads afresh. */
export function Downtime(props: {
  purpose: Work["purpose"];
  working: string;
  children?: (record: Work) => ReactNode;
}) {
  const [own, read] = [begun.use(), useAction("gateway.downtime", {}, { as: "", every: 2000 }).data];
  const record = own && own.began !== read?.began ? own : read;
  const ended = !!own && record?.state !== "working";
  useEffect(() => {
    if (ended) location.reload();
  }, [ended]);
  if (record?.purpose !== props.purpose) return null;
  if (ended || record.state === "working")
    return (
      <p className="notice warn" role="status">
        {props.working}
      </p>
    );
  const failed = record.state === "failed";
  return (
    <div className={`notice stack ${failed ? "bad" : "good"}`} role={failed ? "alert" : "status"}>
      <strong>
        The last {record.purpose}
        {failed && " failed"}: {when(record.began)}
      </strong>
      <p className="lines">
        <Said text={record.text} />
      </p>
      {!failed && props.children && <div>{props.children(record)}</div>}
    </div>
  );
}
