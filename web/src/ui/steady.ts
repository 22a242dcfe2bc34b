const SETTLING = 500;
let timer = 0;

/**
 * Controls take no tap for half a second, since what was pressed may go and another slide into its place.
 * `Button` and `act` call this themselves.
 */
export function steady() {
  const { classList } = document.documentElement;
  classList.add("settling");
  clearTimeout(timer);
  timer = window.setTimeout(() => classList.remove("settling"), SETTLING);
}
