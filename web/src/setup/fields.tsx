import type { ComponentProps } from "react";
import { type Result, useAction } from "../api";
import { Field } from "../ui/kit";

/** A line for a name, an address or a path, which a phone must not correct. */
export function Text({ label, ...input }: { label: string } & ComponentProps<"input">) {
  return (
    <Field label={label}>
      <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...input} />
    </Field>
  );
}

/** The settings in force, and one of them as text by its dotted key. */
export function useSettings(as?: string) {
  const query = useAction("config.get", {}, { as });
  return [query, (key: string) => settingIn(query.data, key)] as const;
}

function settingIn(settings: Result<"config.get">, key: string) {
  const part = (found: unknown, name: string) => (found as Record<string, unknown> | undefined)?.[name];
  return String(key.split(".").reduce(part, settings) ?? "");
}
