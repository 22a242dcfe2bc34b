const day = new Intl.DateTimeFormat("en-GB", {
  weekday: "short",
  day: "numeric",
  month: "short",
  timeZone: "UTC",
});

/** Times come in the owner's zone, or a job's, and are shown in it wherever the browser is. */
export function when(iso: string | null | undefined) {
  return spelled(iso, ["Yesterday", "Today", "Tomorrow"]);
}

/** For a time in another zone than the owner's, whose today may not be theirs. */
export const dated = (iso: string | null | undefined) => spelled(iso, []);

function spelled(iso: string | null | undefined, near: string[]) {
  if (!iso) return "";
  if (iso.endsWith("Z")) iso = local(new Date(iso), -new Date(iso).getTimezoneOffset());
  const [, sign, hours, minutes] = /([+-])(\d\d):(\d\d)$/.exec(iso) ?? [];
  const offset = sign
    ? (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes))
    : -new Date().getTimezoneOffset();
  const today = local(new Date(), offset);
  const date = new Date(iso.slice(0, 10));
  const days = Math.round((date.getTime() - new Date(today.slice(0, 10)).getTime()) / 864e5);
  const year = iso.slice(0, 4) === today.slice(0, 4) ? "" : ` ${iso.slice(0, 4)}`;
  return `${near[days + 1] ?? day.format(date) + year} ${iso.slice(11, 16)}`.trim();
}

const local = (moment: Date, offset: number) =>
  new Date(moment.getTime() + offset * 6e4).toISOString().slice(0, 19);

export const dollars = (usd: number) => `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
export function bytes(size: number) {
  if (size < 2 ** 20) return `${Math.ceil(size / 1024).toLocaleString("en")} KB`;
  return size < 2 ** 30 ? `${(size / 2 ** 20).toFixed(1)} MB` : `${(size / 2 ** 30).toFixed(1)} GB`;
}
export const compact = (count: number) => count.toLocaleString("en", { notation: "compact" });
export const plural = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The same name always has the same hue. */
export const hue = (name: string) =>
  name === "default" ? 22 : [...name].reduce((sum, c) => (sum * 17 + c.charCodeAt(0)) % 360, 150);
export const agentName = (name: string) => (name === "default" ? "Hestia" : name);
