interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

const GAP = 2;
const overlap = (a: Box, b: Box) =>
  Math.abs(a.x - b.x) < (a.width + b.width) / 2 + GAP &&
  a.y - a.height < b.y + GAP &&
  b.y - b.height < a.y + GAP;

/** Puts each tag above its head, or at the nearest free place above or below that. `y` is a tag's lower edge. */
export function placeTags(tags: HTMLElement[], heads: { x: number; y: number }[], room: number) {
  const placed: Box[] = [];
  for (const [number, { offsetWidth: width, offsetHeight: height }] of tags.entries()) {
    const head = heads[number] ?? { x: 0, y: 0 };
    const box = { x: Math.max(width / 2, Math.min(head.x, room - width / 2)), y: head.y, width, height };
    for (let step = 1; box.y < height || placed.some((other) => overlap(box, other)); step++)
      box.y = head.y + Math.ceil(step / 2) * (step % 2 ? -3 : 3);
    placed.push(box);
  }
  for (const [number, { x, y }] of placed.entries())
    Object.assign(tags[number]?.style ?? {}, { left: `${x}px`, top: `${y}px` });
}
