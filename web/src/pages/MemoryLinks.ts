import type { Row } from "../api";
import { href, profile } from "../store";
import { WORDS } from "./MemoryNoteText";

type Place = Pick<Row<"recall">, "ref" | "text"> & { layer: string; session?: string | null; seq?: number };

/** The name of the place that holds a hit or a belief, and a link to the very thing in it. */
export function origin({ layer, ref, text, session, seq }: Place, asked = ""): [string, string] {
  const chat = href("chat", profile.get() || "default", seq ? `${session}#${seq}` : (session ?? "new"));
  switch (layer) {
    case "pages":
    case "vault": {
      const path = ref.replace(/^vault\//, "");
      const word = asked
        .match(/[\p{L}\p{N}]{3,}/gu)
        ?.find((one) => text.toLowerCase().includes(one.toLowerCase()));
      const part = word && !/\.md#/i.test(path) ? `#${WORDS}${word}` : "";
      return [path.replace(/\.md(?=#|$)/i, ""), href("memory", "notes", path + part)];
    }
    case "conversations":
      return ["A conversation", chat];
    case "jobs":
      return ["A job's result", session ? chat : href("schedules")];
    case "facts":
      return ["Facts", href("memory", "facts", ref.replace("fact:", ""))];
    case "lessons":
      return ["Lessons", href("memory", "lessons", text.slice(0, 300))];
    default:
      return ["In mind", href("memory", "mind", ref.split(":").at(-1) ?? "")];
  }
}
