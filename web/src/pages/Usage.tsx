import { ChartColumn } from "lucide-react";
import { type Result, useAction } from "../api";
import { compact, dollars, plural, when } from "../format";
import { Reached, Unpriced } from "../today/Unpriced";
import { Empty, Loaded, Meter, Page, Panel } from "../ui/kit";
import { Caps, Prices } from "./UsageCaps";
import "./usage.css";

type Spent = Result<"usage">;
type Sum = Spent["today"];

export default function Usage() {
  const usage = useAction("usage", { days: 30 });
  return (
    <Page title="Usage" lead="What the models cost, and the caps that stop them.">
      <Loaded query={usage}>
        {(spent) => (
          <>
            <Unpriced spent={spent} />
            <div className="grid">
              <Total title="Today" sum={spent.today} cap={spent.caps.daily_usd} />
              <Total title="This month" sum={spent.month} cap={spent.caps.monthly_usd} />
              <Panel title="Forecast">
                <p className="figure">{dollars(spent.forecast_usd)}</p>
                <p className="muted small">For the month, at the last week’s pace</p>
              </Panel>
            </div>
            <Panel title="The last 30 days">
              <Days days={spent.by_day} />
            </Panel>
            <div className="grid breakdowns">
              {(["model", "profile", "purpose", "job"] as const).map((by) => (
                <Breakdown key={by} by={by} sums={spent[`by_${by}`]} />
              ))}
            </div>
            <div className="split">
              <Caps caps={spent.caps} />
              <Prices models={spent.by_model} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Total({ title, sum, cap }: { title: string; sum: Sum; cap?: number }) {
  return (
    <Panel title={title}>
      <p>
        <span className="figure">{dollars(sum.usd)}</span>{" "}
        {cap !== undefined && <span className="muted">of {dollars(cap)}</span>}
      </p>
      {cap !== undefined && <Meter value={sum.usd} most={cap} label={`${title}, of the cap`} />}
      <Reached usd={sum.usd} cap={cap} />
      <p className="muted small">
        {plural(sum.calls, "call")}
        {sum.input > 0 && `, ${Math.round((sum.cached / sum.input) * 100)}% cached`}
        {sum.unpriced_tokens > 0 && `, and ${compact(sum.unpriced_tokens)} tokens that had no price`}
      </p>
    </Panel>
  );
}

function Days({ days }: { days: Sum[] }) {
  const latest = days[0]?.key;
  if (!latest)
    return <Empty icon={ChartColumn}>No model has been called yet. An idle Hestia costs nothing.</Empty>;
  // With a free or an unpriced model, tokens are the only measure.
  const priced = days.some((day) => day.usd > 0);
  const size = (day?: Sum) => (day ? (priced ? day.usd : day.input + day.output) : 0);
  const words = (amount: number) => (priced ? dollars(amount) : `${compact(amount)} tokens`);
  const most = Math.max(...days.map(size));
  const end = Math.max(Date.parse(latest), Date.now() - 864e5);
  const dates = Array.from({ length: 30 }, (_, at) =>
    new Date(end - (29 - at) * 864e5).toISOString().slice(0, 10),
  );
  return (
    <div>
      <p className="muted small">{words(most)}</p>
      <ol className="bars">
        {dates.map((date) => {
          const amount = size(days.find((day) => day.key === date));
          const label = `${when(date)}: ${words(amount)}`;
          return (
            <li
              key={date}
              title={label}
              aria-label={label}
              style={{ height: `${(amount / (most || 1)) * 100}%` }}
            />
          );
        })}
      </ol>
      <div className="row muted small">
        <span className="grow">{when(dates[0])}</span>
        {when(dates.at(-1))}
      </div>
    </div>
  );
}

function Breakdown({ by, sums }: { by: string; sums: Sum[] }) {
  if (!sums.length) return null;
  return (
    <Panel title={`By ${by}`}>
      <table className="amounts">
        <thead>
          <tr>
            <th>Name</th>
            <th>Calls</th>
            <th>Tokens</th>
            <th>Cost</th>
          </tr>
        </thead>
        <tbody>
          {sums.slice(0, 12).map((sum) => (
            <tr key={sum.key}>
              <th>{sum.key.replace(/^[0-9a-f]{8} /, "")}</th>
              <td>{sum.calls.toLocaleString("en")}</td>
              <td>{compact(sum.input + sum.output)}</td>
              <td>{sum.unpriced_tokens > 0 && !sum.usd ? "no price" : dollars(sum.usd)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Panel>
  );
}
