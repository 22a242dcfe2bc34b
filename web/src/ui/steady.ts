import { useLayoutEffect, useRef } from "react";

const SETTLING = 500;
const timers = new WeakMap<Element, number>();

/**
 * Controls take no tap for half a second, since what was pressed may go and another slide into its place.
 * `Button` and `act` call this themselves, for the whole page.
 */
export function steady(within: Element = document.documentElement) {
  within.classList.add("settling");
  clearTimeout(timers.get(within));
  timers.set(
    within,
    window.setTimeout(() => within.classList.remove("settling"), SETTLING),
  );
}

/** For an element whose rows move by themselves. `rows` is a text that changes whenever they do. */
export function useSteady<T extends Element>(rows: string) {
  const [element, before] = [useRef<T>(null), useRef(rows)];
  useLayoutEffect(() => {
    if (element.current && before.current !== rows) steady(element.current);
    before.current = rows;
  }, [rows, element, before]);
  return element;
}
