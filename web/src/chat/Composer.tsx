import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { act } from "../api";
import { useDraft } from "../ui/drafts";
import { Button } from "../ui/kit";
import { toast } from "../ui/toasts";
import { type Draft, EMPTY, edited, wasPasted } from "./draft";
import type { Picture } from "./sending";

interface Props {
  /** Whose draft it holds. */
  place: string;
  /** Whole words to offer, such as `/goal` or `@writer`, each with a line of help. */
  words: Record<string, string>;
  placeholder: string;
  /** The box is emptied, so a message that is not taken must be given back with `giveBack`. */
  onSend(draft: Draft, pictures: Picture[]): unknown;
  onStop?: () => unknown;
  /** The profile that takes files. Without it there are none. */
  filesFor?: string;
  children?: ReactNode;
  /** More buttons, beside Send. */
  buttons?: ReactNode;
}

const MOST_BYTES = 20 * 2 ** 20;
export const encoded = (file: File) =>
  new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^.*;base64,|^data:$/, ""));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });

export function Composer({ place, words, placeholder, onSend, onStop, filesFor, children, buttons }: Props) {
  const [draft = EMPTY, setDraft] = useDraft<Draft>(`text ${place}`);
  const { text } = draft;
  const [pictures = [], setPictures] = useDraft<Picture[]>(`pictures ${place}`);
  const [chosen, choose] = useState(0);
  const [box, picker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const begun = /^\/[\w-]*$|(?<!\S)@[\w-]*$/.exec(text)?.[0].toLowerCase();
  const offers =
    begun && !(begun in words)
      ? Object.keys(words)
          .filter((word) => word.startsWith(begun))
          .slice(0, 7)
      : [];

  function complete(word = "") {
    setDraft(edited(draft, `${text.slice(0, text.length - (begun?.length ?? 0))}${word} `));
    box.current?.focus();
  }
  function send() {
    if (!text.trim() && !pictures.length) return;
    setDraft(undefined);
    setPictures(undefined);
    onSend(draft, pictures);
  }
  async function take(files: File[]) {
    if (filesFor === undefined && files.length) return toast("Files cannot be attached here.", "error");
    for (const file of files) {
      const reading =
        file.size > MOST_BYTES
          ? Promise.reject(new Error(`${file.name} is larger than 20 MB.`))
          : encoded(file);
      const data = await reading.catch((error) => void toast(error.message, "error"));
      if (data === undefined) continue;
      if (/^image\/(png|jpeg|gif|webp)$/.test(file.type)) {
        setPictures((others = []) => [...others, { name: file.name, data }]);
      } else {
        const path = await act("workspace.upload", { name: file.name, data }, "", filesFor);
        if (path) setDraft((now = EMPTY) => edited(now, `${now.text}${now.text && " "}@file:${path} `));
      }
    }
    box.current?.focus();
  }
  // biome-ignore lint/correctness/useExhaustiveDependencies: the height follows the text.
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    element.style.height = "auto";
    element.style.height = `${element.scrollHeight}px`;
  }, [text]);
  // Files may be dropped anywhere on the pane.
  useLayoutEffect(() => {
    const [pane, leaving] = [box.current?.closest("section"), new AbortController()];
    const onDrag = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") take([...event.dataTransfer.files]);
    };
    for (const type of ["dragover", "drop"] as const)
      pane?.addEventListener(type, onDrag, { signal: leaving.signal });
    return () => leaving.abort();
  });
  return (
    <fieldset className="composer" aria-label="Write">
      {offers.length > 0 && (
        <div className="options offers">
          {offers.map((word, at) => (
            <button type="button" key={word} aria-current={at === chosen} onClick={() => complete(word)}>
              <strong>{word}</strong> <span className="muted small">{words[word]?.slice(0, 70)}</span>
            </button>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        aria-label="Message"
        placeholder={placeholder}
        rows={2}
        value={text}
        onChange={(event) => {
          setDraft(edited(draft, event.target.value, wasPasted(event.nativeEvent as InputEvent)));
          choose(0);
        }}
        onPaste={(event) => take([...event.clipboardData.files])}
        onKeyDown={(event) => {
          const step = offers.length && { ArrowDown: 1, ArrowUp: -1 }[event.key];
          const enter = event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing;
          if (!(step || enter || (offers.length && event.key === "Tab"))) return;
          event.preventDefault();
          if (step) choose((chosen + step + offers.length) % offers.length);
          else if (offers.length) complete(offers[chosen]);
          else send();
        }}
      />
      <div className="row wrap">
        {filesFor !== undefined && (
          <>
            <Button
              kind="quiet"
              icon={Paperclip}
              label="Attach files, or drop them here"
              onClick={() => picker.current?.click()}
            />
            <input
              ref={picker}
              type="file"
              multiple
              hidden
              onChange={({ target }) => {
                take([...(target.files ?? [])]);
                target.value = ""; // Or the same file could not be picked again.
              }}
            />
          </>
        )}
        {pictures.map((picture, at) => (
          <Button
            key={at}
            icon={X}
            onClick={() => setPictures(pictures.filter((other) => other !== picture))}
          >
            {picture.name}
          </Button>
        ))}
        <span className="grow">{children}</span>
        {buttons}
        {onStop && <Button icon={Square} label="Stop" onClick={onStop} />}
        <Button kind="primary" icon={ArrowUp} label="Send" onClick={send} />
      </div>
    </fieldset>
  );
}
