import { act, type Result } from "../api";
import { Text } from "../setup/fields";
import { profile } from "../store";
import { Rates, savePrice } from "../today/Unpriced";
import { Button, Form, Panel, type Values } from "../ui/kit";

type Spent = Result<"usage">;
/** These hold for all profiles together, so the default profile has them. */
const SHARED = {
  daily_usd: "A day, in dollars",
  monthly_usd: "A month, in dollars",
  daily_tokens: "A day, in tokens with no price",
};
const OWN = { profile_daily_usd: "A profile, each day, in dollars", run_usd: "One run, in dollars" };
/** These have a default, so they cannot be taken away. */
const ALWAYS = ["daily_usd", "daily_tokens"];

export function Caps({ caps }: { caps: Spent["caps"] }) {
  const isDefault = ["", "default"].includes(profile.use());
  const shown = (name: string) => String(caps[name] ?? "");
  async function save(given: Values) {
    const changed = Object.entries(given).filter(([name, value]) => value !== shown(name));
    const values = Object.fromEntries(changed.map(([name, value]) => [`budget.${name}`, value]));
    await act("config.update", { values }, "Saved.");
  }
  return (
    <Panel title="Caps">
      <Form onSubmit={save}>
        <div className="grid">
          {Object.entries(isDefault ? { ...SHARED, ...OWN } : OWN).map(([name, label]) => (
            <Text
              key={name + shown(name)}
              label={label}
              name={name}
              type="number"
              min={0}
              step="any"
              required={ALWAYS.includes(name)}
              defaultValue={shown(name)}
              placeholder={
                ALWAYS.includes(name) ? "There is always one" : isDefault ? "No cap" : "As for Hestia"
              }
            />
          ))}
        </div>
        <div>
          <Button type="submit">Save the caps</Button>
        </div>
      </Form>
    </Panel>
  );
}

export function Prices({ models }: { models: Spent["by_model"] }) {
  return (
    <Panel title="A model’s price">
      <Form onSubmit={savePrice}>
        <Text label="Model" name="model" list="used" required />
        <datalist id="used">
          {models.map(({ key }) => (
            <option key={key} value={key} />
          ))}
        </datalist>
        <Rates />
        <div>
          <Button type="submit">Save the price</Button>
        </div>
      </Form>
    </Panel>
  );
}
