import { ArrowLeft, Download, File, Folder, Play, X } from "lucide-react";
import { useEffect, useState } from "react";
import { act, type Result, useAction } from "../api";
import { compact } from "../format";
import { Button, Empty, List, Loaded } from "../ui/kit";
import { Markdown } from "../ui/Markdown";

/** A folder's path is empty, or ends in a slash. */
export function Files({
  who,
  path,
  onOpen,
  onClose,
}: {
  who: string;
  path: string;
  onOpen: (path: string) => void;
  onClose: () => void;
}) {
  const isFolder = path === "" || path.endsWith("/");
  const entries = useAction("workspace.list", isFolder ? { path } : null, { as: who, every: 2000 });
  const size = useAction("workspace.list", isFolder ? null : { path: path.replace(/[^/]*$/, "") }, {
    as: who,
    every: 1000,
  }).data;
  const content = useAction("workspace.read", isFolder ? null : { path }, { as: who, live: false });
  // A file may be large, so it is read again only when its folder's listing has changed.
  useEffect(() => void (size && content.reload()), [size, content.reload]);
  return (
    <section className="pane files" aria-label="Files">
      <header className="row">
        {path && (
          <Button
            kind="quiet"
            icon={ArrowLeft}
            label="Up"
            onClick={() => onOpen(path.startsWith("/") ? "" : path.replace(/[^/]*\/?$/, ""))}
          />
        )}
        <strong className="grow one-line">{path || "Workspace"}</strong>
        <Button kind="quiet" icon={X} label="Close the files" onClick={onClose} />
      </header>
      <div className="preview">
        {isFolder ? (
          <Loaded query={entries}>
            {(found) => (
              <List
                items={found}
                className="options"
                filter={
                  found.length > 20 ? { label: "Filter the files", text: (one) => one.path } : undefined
                }
                empty="Nothing is here yet. What the agents write appears here."
              >
                {(entry) => (
                  <li key={entry.path}>
                    <button
                      type="button"
                      className="row"
                      onClick={() => onOpen(entry.path + (entry.folder ? "/" : ""))}
                    >
                      {entry.folder ? <Folder size={16} aria-hidden /> : <File size={16} aria-hidden />}
                      <span className="grow">{entry.path.split("/").at(-1)}</span>
                      <span className="muted small">{!entry.folder && `${compact(entry.size)}B`}</span>
                    </button>
                  </li>
                )}
              </List>
            )}
          </Loaded>
        ) : (
          <Loaded query={content}>{(file) => <Preview file={file} who={who} />}</Loaded>
        )}
      </div>
    </section>
  );
}

const bytesOf = (base64: string) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

/** The file as it is on disk, which its preview need not be. */
async function download(path: string, who: string) {
  const data = await act("workspace.download", { path }, "", who);
  if (data === undefined) return;
  const href = URL.createObjectURL(new Blob([bytesOf(data)], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Preview({ file, who }: { file: Result<"workspace.read">; who: string }) {
  const [url, setUrl] = useState("");
  // Leave is for one version of one file.
  const [trusted, trust] = useState<typeof file>();
  const { path, text, media_type: type } = file;
  useEffect(() => {
    // A text is never given its own type, since a page or a drawing would then run with the dashboard's rights.
    const blob =
      file.text === null
        ? new Blob([bytesOf(file.data)], { type: file.media_type })
        : new Blob([file.text], { type: "text/plain" });
    const made = URL.createObjectURL(blob);
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [file]);

  function shown() {
    if (text !== null && /\.(html?|svg)$/i.test(path))
      return (
        <>
          {trusted !== file && /<script|\son\w+\s*=/i.test(text) && (
            <div className="notice small row">
              <span className="grow">
                Its scripts are off. They cannot touch Hestia, but could send out what this page holds.
              </span>
              <span className="keep">
                <Button icon={Play} onClick={() => trust(file)}>
                  Run them
                </Button>
              </span>
            </div>
          )}
          <iframe
            key={`${url} ${trusted === file}`}
            title={path}
            src="frame.html"
            sandbox="allow-scripts"
            onLoad={once(text, trusted === file)}
          />
        </>
      );
    if (text !== null) return /\.(md|markdown)$/i.test(path) ? <Markdown text={text} /> : <pre>{text}</pre>;
    if (type.startsWith("image/")) return <img src={url} alt={path} />;
    return type === "application/pdf" ? (
      <iframe title={path} src={url} />
    ) : (
      <Empty icon={File}>There is no preview for this kind of file.</Empty>
    );
  }
  return (
    url && (
      <>
        {file.guess && <p className="notice small">{file.guess}</p>}
        {file.masked && <p className="notice small">Secrets are masked here. A download has them.</p>}
        {shown()}
        <div>
          <Button kind="quiet" icon={Download} onClick={() => download(path, who)}>
            Download
          </Button>
        </div>
      </>
    )
  );
}

/** Writing the document loads the frame a second time. */
const once = (html: string, run: boolean) => (event: { currentTarget: HTMLIFrameElement }) => {
  const frame = event.currentTarget;
  if (!frame.dataset.sent) frame.contentWindow?.postMessage({ html, run }, "*");
  frame.dataset.sent = "yes";
};
