import { Maximize, Minus, Plus } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import type { Result } from "../api";
import { plural } from "../format";
import { Button, List } from "../ui/kit";
import { Sky } from "./sky";
import { KINDS, type Star, starsOf } from "./stars";

interface Props {
  graph: Result<"vault.graph">;
  facts: Result<"facts.stars">;
  /** It must stay the same function. */
  open: (star: Star) => void;
}

export default function Galaxy({ graph, facts, open }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [sky, setSky] = useState<Sky>();
  const [text, setText] = useState("");
  const [kind, setKind] = useState("");
  const stars = useMemo(() => starsOf(graph, facts), [graph, facts]);
  const found = useMemo(
    () => stars.filter((star) => (!kind || star.kind === kind) && star.label.toLowerCase().includes(text)),
    [stars, kind, text],
  );
  useEffect(() => {
    const made = canvas.current ? new Sky(canvas.current, open) : undefined;
    setSky(made);
    return () => made?.close();
  }, [open]);
  useEffect(() => sky?.show(stars), [sky, stars]);
  useEffect(() => sky?.pick(found.length < stars.length ? found : undefined), [sky, found, stars]);

  return (
    <div className="galaxy">
      <div className="sky">
        <canvas
          ref={canvas}
          tabIndex={0}
          role="img"
          aria-label={`A map of ${plural(stars.length, "item")}, which are also in the list. Arrows move it; plus and minus zoom.`}
        />
        <div className="legend">
          {Object.entries(KINDS).map(([name, label]) => {
            const count = stars.filter((star) => star.kind === name).length;
            return count || name === kind ? (
              <button
                key={name}
                type="button"
                aria-pressed={name === kind}
                onClick={() => setKind(name === kind ? "" : name)}
              >
                <i className={`dot ${name}`} /> {label}{" "}
                <span className="muted">{count.toLocaleString("en")}</span>
              </button>
            ) : null;
          })}
        </div>
        <div className="zoom">
          <Button icon={Plus} label="Zoom in" onClick={() => sky?.zoom(1.5)} />
          <Button icon={Minus} label="Zoom out" onClick={() => sky?.zoom(1 / 1.5)} />
          <Button icon={Maximize} label="Show everything" onClick={() => sky?.fit()} />
        </div>
      </div>
      <section className="index" aria-label="In the galaxy">
        <input
          type="search"
          aria-label="Find in the galaxy"
          placeholder="Find in the galaxy"
          onChange={(event) => setText(event.target.value.trim().toLowerCase())}
        />
        <List items={found} className="picks" empty="Nothing has that in its name.">
          {(star) => (
            <li key={star.id}>
              <button
                type="button"
                onClick={() => open(star)}
                onPointerEnter={() => sky?.hover(star)}
                onPointerLeave={() => sky?.hover()}
                onFocus={() => sky?.hover(star)}
                onBlur={() => sky?.hover()}
              >
                <i className={`dot ${star.kind}`} role="img" aria-label={star.kind} />
                <span className="grow">{star.label}</span>
                <span className="muted small keep">{plural(star.near.length, "link")}</span>
              </button>
            </li>
          )}
        </List>
      </section>
    </div>
  );
}
