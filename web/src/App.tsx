import { Search } from "lucide-react";
import { Component, type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import { useAction } from "./api";
import { agentName } from "./format";
import { connected, stayConnected } from "./live";
import { Palette } from "./Palette";
import { PAGES } from "./pages";
import { SignIn } from "./SignIn";
import { NoModel } from "./setup/Start";
import { href, profile, route, theme, token } from "./store";
import { useArrivals } from "./today/arrivals";
import { Confirmation } from "./ui/confirm";
import { Button, Empty } from "./ui/kit";
import { Toasts } from "./ui/toasts";

export function App() {
  const [name, ...path] = route.use();
  const [secret, look] = [token.use(), theme.use()];
  useEffect(() => {
    document.documentElement.dataset.theme = look;
  }, [look]);
  if (name === "sign-in" || !secret) return <SignIn code={name === "sign-in" ? path[0] : undefined} />;
  return <Shell key={secret} name={name} path={path} />;
}

function Shell({ name, path }: { name?: string; path: string[] }) {
  const page = PAGES.find((one) => one.name === name) ?? PAGES[0];
  const [current, online] = [profile.use(), connected.use()];
  const [palette, setPalette] = useState(false);
  const team = useAction("kanban.activity", {}, { as: "" }).data;
  const waiting = useAction("talk.waiting", {}, { as: "" }).data ?? 0;
  const sample = useAction("config.get", { key: "sample" }, { live: false, as: "" }).data === true;
  const unread = useArrivals(current);
  const main = useRef<HTMLElement>(null);
  // Chat opens where it was left, since a draft or a request may wait there.
  const lastChat = useRef({ of: current, path: [] as string[] });
  if (page?.name === "chat") lastChat.current = { of: current, path };
  const pathIn = (name: string) =>
    name === "chat" && lastChat.current.of === current ? lastChat.current.path : [];

  useEffect(() => {
    const leaving = new AbortController();
    stayConnected(leaving.signal);
    const open = (event: KeyboardEvent) => {
      if (event.key.toLowerCase() !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      setPalette(true);
    };
    addEventListener("keydown", open, { signal: leaving.signal });
    return () => leaving.abort();
  }, []);
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : unread ? "• " : ""}${page?.label} · Hestia`;
  }, [page, waiting, unread]);
  useEffect(() => {
    if (current && team && !team.some((one) => one.profile === current)) profile.set("");
  }, [team, current]);

  return (
    <div className="shell">
      <button type="button" className="skip button" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <div className="brand">
        <img src="./icon.svg" alt="" width={26} height={26} />
        {team && team.length > 1 ? (
          <select
            aria-label="Profile"
            value={current || team[0]?.profile}
            onChange={(event) => profile.set(event.target.value)}
          >
            {team.map((one) => (
              <option key={one.profile} value={one.profile}>
                {agentName(one.profile)}
              </option>
            ))}
          </select>
        ) : (
          <strong>{agentName(team?.[0]?.profile ?? "default")}</strong>
        )}
        <Button kind="quiet" icon={Search} label="Commands (Ctrl+K)" onClick={() => setPalette(true)} />
      </div>
      <nav className="pages" aria-label="Pages">
        {PAGES.map((one) => (
          <a
            key={one.name}
            href={one === page ? href(one.name) : href(one.name, ...pathIn(one.name))}
            aria-current={one === page ? "page" : undefined}
          >
            <one.icon size={18} aria-hidden />
            <span>{one.label}</span>
            {one.name === "today" && waiting > 0 && <b className="count">{waiting}</b>}
            {one.name === "today" && !waiting && unread > 0 && (
              <b className="count unread" title="New in the inbox" aria-hidden>
                {Math.min(unread, 99)}
              </b>
            )}
          </a>
        ))}
      </nav>
      <main ref={main} tabIndex={-1}>
        {!online && (
          <p className="banner warn" role="alert">
            The connection is lost, so what you see may be old. Trying again… Check your network, or start
            Hestia on its machine: <code>hestia gateway start</code>
          </p>
        )}
        {sample && (
          <p className="banner">This is sample data, in a home that is thrown away when the demo ends.</p>
        )}
        {["chat", "board", "schedules", "team"].includes(page?.name ?? "") && <NoModel />}
        <Boundary key={`${page?.name} ${current}`}>
          <Suspense fallback={<div className="loading" />}>{page && <page.View path={path} />}</Suspense>
        </Boundary>
      </main>
      {palette && <Palette onClose={() => setPalette(false)} />}
      <Confirmation />
      <Toasts />
    </div>
  );
}

class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};
  static getDerivedStateFromError = (error: Error) => ({ error });

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <div className="page">
        <Empty>This page could not be shown, as happens after an upgrade. {this.state.error.message}</Empty>
        <div>
          <Button onClick={() => location.reload()}>Reload</Button>
        </div>
      </div>
    );
  }
}
