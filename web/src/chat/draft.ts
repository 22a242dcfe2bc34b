/** A message in the making, and for each of its characters whether it was pasted. */
export interface Draft {
  text: string;
  pasted: boolean[];
}

export const EMPTY: Draft = { text: "", pasted: [] };

export const draftOf = (text: string, pasted = false): Draft => ({
  text,
  pasted: [...text].map(() => pasted),
});

/** Keys, a phone's keyboard and dictation. Any other way in, such as a drop or an undo, may bring others' words. */
const TYPING = /^insert(Text|LineBreak|Paragraph|CompositionText|FromComposition|ReplacementText)$/;

export function wasPasted({ inputType, data }: InputEvent) {
  // A phone's keyboard pastes from its own clipboard as if it typed.
  return !TYPING.test(inputType) || /.\n|\n.|.{281}/s.test(data ?? "");
}

export function edited(draft: Draft, text: string, pasted = false): Draft {
  const [before, after] = [[...draft.text], [...text]];
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const added = Array<boolean>(after.length - start - end).fill(pasted);
  return {
    text,
    pasted: draft.pasted.slice(0, start).concat(added, draft.pasted.slice(before.length - end)),
  };
}

export function joined(first: Draft, second: Draft): Draft {
  if (!first.text || !second.text) return first.text ? first : second;
  return { text: `${first.text}\n${second.text}`, pasted: first.pasted.concat(false, second.pasted) };
}

export type Paste = [start: number, end: number];

export function pastesIn({ pasted }: Draft) {
  const found: Paste[] = [];
  for (let start = pasted.indexOf(true); start >= 0; ) {
    const next = pasted.indexOf(false, start);
    const end = next < 0 ? pasted.length : next;
    found.push([start, end]);
    start = pasted.indexOf(true, end);
  }
  return found;
}
