import { Said } from "../setup/ways";
import { cell } from "../store";

const shown = cell<{ text: string; kind: string; undo?: () => unknown }[]>([]);
const hide = (item: unknown) => shown.set(shown.get().filter((other) => other !== item));

export function toast(text: string, kind: "info" | "error" = "info", undo?: () => unknown, lasts = 0) {
  const item = { text, kind, undo };
  shown.set([...shown.get().slice(-2), item]);
  setTimeout(() => hide(item), lasts || (kind === "error" || undo ? 9000 : 3000));
}

export function Toasts() {
  const items = shown.use();
  // Shown as a popover, they lie above an open dialog.
  const raise = (element: HTMLDivElement | null) => {
    element?.togglePopover?.(false);
    element?.togglePopover?.(true);
  };
  return (
    <div className="toasts" role="status" popover="manual" ref={raise}>
      {items.map((item, at) => (
        <div key={at} className={`toast ${item.kind}`}>
          <Said text={item.text} />
          {item.undo && (
            <button
              type="button"
              onClick={() => {
                hide(item);
                item.undo?.();
              }}
            >
              Undo
            </button>
          )}
        </div>
      ))}
    </div>
  );
}
