import { useState } from "react";
import { both, call, type Result, useAction } from "../api";
import { Button, Field, Form, Loaded, Panel, type Values } from "../ui/kit";
import { toast } from "../ui/toasts";
import { Ask } from "./Ask";
import { Text, useSettings } from "./fields";
import { Said } from "./ways";

const SIGN_INS = { chatgpt: "ChatGPT", nous: "Nous Portal" };

export function Models() {
  return (
    <Panel title="This profile’s model">
      <ModelForm />
    </Panel>
  );
}

/** `first` leaves out what a new owner need not decide. */
export default function ModelForm({ first }: { first?: boolean }) {
  const [config, current] = useSettings();
  const listed = useAction("models.list", {}, { live: false });
  const [secret, setSecret] = useState("");
  const [picked, pick] = useState<string>();
  const [problem, setProblem] = useState("");
  const [busy, setBusy] = useState(false);
  const [signing, sign] = useState<"chatgpt" | "nous">();
  const [plan, setPlan] = useState<Result<"models.login">>();
  const inUse = current("model.provider") || (current("model.base_url") && "custom");
  const provider = picked ?? inUse;
  const choice = listed.data?.find((one) => one.provider === provider);
  const models = plan?.models.length ? plan.models : choice?.models;
  const variable = provider === "custom" ? "HESTIA_MODEL_KEY" : choice?.key_variable;
  // Another provider has its own address, since its key is sent there.
  const other = provider !== inUse;
  const from = other ? `providers.${provider}` : "model";

  async function save({ key, test, ...values }: Values) {
    const changed = Object.entries(values).filter(
      ([name, value]) => value !== current(name) || (other && name.startsWith("model.")),
    );
    setProblem("");
    setBusy(true);
    try {
      const model = await call("models.save", { values: Object.fromEntries(changed), key, test: !!test });
      toast(test && model && provider !== "local" ? `Saved. ${model} answers.` : "Saved.");
      setSecret("");
      listed.reload();
    } catch (error) {
      setProblem((error as Error).message);
    }
    setBusy(false);
  }
  const form = (
    <Loaded query={both(config, listed)}>
      {([, choices]) => (
        <Form onSubmit={save}>
          <Field label="Provider">
            <select
              name="model.provider"
              required={first}
              value={provider}
              onChange={(event) => {
                pick(event.target.value);
                setSecret("");
                setProblem("");
                setPlan(undefined);
              }}
            >
              <option value="">{first ? "Choose…" : "Chosen on the first run"}</option>
              {provider && !choice && <option>{provider}</option>}
              {choices.map((one) => (
                <option key={one.provider} value={one.provider}>
                  {one.label}
                  {one.download ? ` (downloads ${one.download})` : one.ready && " (ready)"}
                </option>
              ))}
            </select>
          </Field>
          {(provider || !first) && (
            <div key={provider} className="stack">
              <Text
                key={String(plan?.models)}
                label="Model"
                name="model.default"
                list="models"
                defaultValue={other ? (provider === "local" ? "" : models?.[0]) : current("model.default")}
              />
              <datalist id="models">
                {models?.map((name) => (
                  <option key={name} value={name} />
                ))}
              </datalist>
              {provider !== "local" && (
                <Text
                  label="Address, for a server of your own"
                  name="model.base_url"
                  required={provider === "custom"}
                  defaultValue={
                    current(`${from}.base_url`) || (other && !variable ? (choice?.base_url ?? "") : "")
                  }
                />
              )}
            </div>
          )}
          {variable && (
            <Text
              label={provider === "custom" ? "Key, if the server needs one" : `Key (${variable})`}
              name="key"
              type="password"
              value={secret}
              onChange={(event) => setSecret(event.target.value)}
              placeholder={choice?.ready || current(`${from}.api_key`) ? "It is set" : ""}
            />
          )}
          {!first && (
            <>
              <Text
                label="A cheaper model for side work, as provider:model"
                name="auxiliary.default"
                defaultValue={current("auxiliary.default")}
              />
              <Text
                label="Models to fall back on, with commas"
                name="fallback"
                defaultValue={current("fallback")}
              />
            </>
          )}
          {(provider === "chatgpt" || provider === "nous") && (
            <div className="row wrap">
              <Button onClick={() => sign(provider)}>Sign in to {SIGN_INS[provider]}</Button>
              {plan && <span className="muted small grow lead">{plan.text}</span>}
            </div>
          )}
          {provider === "local" && choice?.download && (
            <p className="notice">
              Your first message will download {choice.download}. It is free and private, but slow.
            </p>
          )}
          {provider && provider !== "local" && (
            <label className="row">
              <input type="checkbox" name="test" defaultChecked /> Try it first, with one short request
            </label>
          )}
          {problem && (
            <p className="notice bad" role="alert">
              <Said text={problem} />
            </p>
          )}
          <div>
            <Button type="submit" kind="primary" disabled={busy}>
              Save
            </Button>
          </div>
        </Form>
      )}
    </Loaded>
  );
  return (
    <>
      {form}
      {signing && (
        <Ask
          title={`Sign in to ${SIGN_INS[signing]}`}
          action="models.login"
          args={({ other }) => ({ provider: signing, new_account: !!other })}
          button="Go on"
          onDone={(signedIn) => {
            setPlan(signedIn);
            setProblem("");
            listed.reload();
          }}
          onClose={() => sign(undefined)}
        >
          {signing === "chatgpt" && (
            <label className="row">
              <input type="checkbox" name="other" /> It is another account than I used here before
            </label>
          )}
        </Ask>
      )}
    </>
  );
}
