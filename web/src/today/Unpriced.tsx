import { act, type Result } from "../api";
import { compact } from "../format";
import { Text } from "../setup/fields";
import { Button, Form, type Values } from "../ui/kit";

type Spent = Result<"usage">;

export const savePrice = ({ model = "", input, output }: Values) =>
  act(
    "models.price",
    { model, input: Number(input), output: Number(output) },
    (price) => `${price.model} now counts at $${price.input} in and $${price.output} out.`,
  );

export function Rates() {
  return (
    <div className="row rates">
      <Text label="Dollars for a million tokens in" name="input" type="number" min={0} step="any" required />
      <Text label="For a million out" name="output" type="number" min={0} step="any" required />
    </div>
  );
}

/** What a sum in dollars leaves out or only guesses at, and the form that puts it right. */
export function Unpriced({ spent: { unpriced, caps } }: { spent: Spent }) {
  const stops =
    caps.daily_usd === 0
      ? ""
      : ` No cap in dollars stops it: only the cap of ${compact(caps.daily_tokens ?? 0)} tokens a day does.`;
  return unpriced.map(({ model, guess }) => (
    <section key={model} className="notice stack" aria-label={`Price of ${model}`}>
      <p>
        <strong>{model}</strong> has no price, so{" "}
        {guess
          ? `its cost is a cautious guess: $${guess[0]} in and $${guess[1]} out for a million tokens. The caps go by that guess.`
          : `its calls are not in the dollars shown.${stops}`}
      </p>
      <details>
        <summary className="way">Set its price</summary>
        <Form onSubmit={(rates) => savePrice({ ...rates, model })}>
          <Rates />
          <div>
            <Button type="submit">Save its price</Button>
          </div>
        </Form>
      </details>
    </section>
  ));
}

/** Says what a cap that is reached stops. Free models, and those with no price, go on. */
export function Reached({ usd, cap }: { usd: number; cap?: number }) {
  if (cap === undefined || usd < cap) return null;
  return (
    <p className="notice warn small">
      {cap
        ? "The cap is reached, so calls that count in dollars wait."
        : "A cap of $0 stops all but free models."}
    </p>
  );
}
