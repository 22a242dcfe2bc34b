import type { Result } from "../api";

export const KINDS = { person: "People", project: "Projects", note: "Notes", topic: "Topics", fact: "Facts" };
export type Kind = keyof typeof KINDS;

export interface Star {
  id: string;
  label: string;
  kind: Kind;
  near: Star[];
  x: number;
  y: number;
}

export const titleOf = (path: string) => path.replace(/^.*\//, "").replace(/\.md$/i, "");
export const radius = (star: Star) =>
  star.kind === "fact" ? 3 : Math.min(16, 3 + 1.7 * Math.sqrt(star.near.length));

export function kindOf(path: string, tags: string[] = []): Kind {
  const marks = [...path.split("/").slice(0, -1), ...tags];
  if (marks.some((mark) => /^(people|persons?|contacts?)$/i.test(mark))) return "person";
  return marks.some((mark) => /^(projects?|aims|goals?)$/i.test(mark)) ? "project" : "note";
}

/** The best linked first. What facts are about is one star with its note, if it has one. */
export function starsOf(graph: Result<"vault.graph">, facts: Result<"facts.stars">) {
  const stars = new Map<string, Star>();
  const add = (id: string, label: string, kind: Kind) =>
    stars.set(id, { id, label, kind, near: [], x: Number.NaN, y: Number.NaN });
  const link = (from: string, to: string) => {
    const [one, other] = [stars.get(from), stars.get(to)];
    if (!one || !other || one === other) return;
    if (one.near.length < other.near.length ? one.near.includes(other) : other.near.includes(one)) return;
    one.near.push(other);
    other.near.push(one);
  };
  for (const { path, kind, tags } of graph.nodes)
    if (kind === "entity") add(path, path.slice("entity:".length), "topic");
    else add(path, titleOf(path), kindOf(path, tags));
  for (const { source, target } of graph.edges) {
    const note = stars.get(target);
    if (stars.get(source)?.kind === "topic" && note && !target.startsWith("entity:")) stars.set(source, note);
  }
  for (const { source, target } of graph.edges) link(source, target);
  for (const fact of facts) {
    add(`fact:${fact.id}`, fact.text, "fact");
    for (const name of fact.entities) link(`fact:${fact.id}`, `entity:${name}`);
  }
  return [...new Set(stars.values())].sort((one, other) => other.near.length - one.near.length);
}
