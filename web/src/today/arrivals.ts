import { useEffect, useRef } from "react";
import { useAction } from "../api";
import { toast } from "../ui/toasts";

const SHOWN_MS = 9000;
const MOST_CHARS = 160;

/** Tells of each reminder and result that comes while the page is open. Gives how many are unread. */
export function useArrivals(profile: string) {
  const inbox = useAction("inbox.page", { limit: 3, new: true }).data;
  const seen = useRef<{ profile: string; id: number }>(undefined);
  useEffect(() => {
    if (!inbox) return;
    const before = seen.current?.profile === profile ? seen.current.id : undefined;
    seen.current = { profile, id: Math.max(before ?? 0, inbox.items[0]?.id ?? 0) };
    for (const { id, title, text } of [...inbox.items].reverse()) {
      const line = text.includes(title) ? text : `${title}: ${text}`;
      if (before !== undefined && id > before)
        toast(line.length > MOST_CHARS ? `${line.slice(0, MOST_CHARS)}…` : line, "info", undefined, SHOWN_MS);
    }
  }, [inbox, profile]);
  return inbox?.unread ?? 0;
}
