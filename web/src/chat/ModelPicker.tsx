import { useState } from "react";
import { useAction } from "../api";
import { Dialog, Quick } from "../ui/kit";

export function ModelPicker({
  who,
  model,
  onPick,
}: {
  who: string;
  model: string;
  onPick: (model: string) => unknown;
}) {
  const [wanted, want] = useState(false);
  const [asking, ask] = useState(false);
  // Listing asks the local servers, so it waits until it is wanted.
  const choices = useAction("models.list", wanted ? {} : null, { as: who, live: false }).data ?? [];
  const usual = useAction("config.get", { key: "model.default" }, { as: who, live: false }).data;
  const names = choices
    .filter(({ ready }) => ready)
    .flatMap(({ provider, models }) => models.map((name) => `${provider}:${name}`));
  const pick = (value: string) => (value === "…" ? ask(true) : onPick(value));
  return (
    <>
      {asking && (
        <Dialog title="Another model" onClose={() => ask(false)}>
          <Quick
            label="provider:model"
            button="Use it"
            onSubmit={(name) => {
              ask(false);
              return onPick(name);
            }}
          />
        </Dialog>
      )}
      <select
        aria-label="Model"
        className="bare muted small"
        value={model}
        onPointerEnter={() => want(true)}
        onFocus={() => want(true)}
        onChange={(event) => pick(event.target.value)}
      >
        <option value="">{usual ? String(usual) : "The default model"}</option>
        {[...new Set([model, ...names])].filter(Boolean).map((name) => (
          <option key={name}>{name}</option>
        ))}
        <option value="…">Another…</option>
      </select>
    </>
  );
}
