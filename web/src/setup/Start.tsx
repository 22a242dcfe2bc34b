import { lazy, Suspense } from "react";
import { useAction } from "../api";
import { href } from "../store";
import { Panel } from "../ui/kit";
import { useSettings } from "./fields";

const ModelForm = lazy(() => import("./Models"));

/** Undefined until it is known. */
function useHasModel() {
  const [config, setting] = useSettings();
  const chosen = ["provider", "base_url", "default"].some((name) => setting(`model.${name}`));
  return config.data ? chosen || setting("sample") === "true" : undefined;
}

/** For the pages whose work needs a model. */
export function NoModel() {
  return (
    useHasModel() === false && (
      <p className="banner warn">
        No model is chosen yet. <a href={href("settings", "models")}>Choose one</a>
      </p>
    )
  );
}

/** Leads a new owner to a model, and then to the first conversation. */
export function Start() {
  const hasModel = useHasModel();
  const isNew = useAction("talk.greeting", {}).data;
  const settings = (useSettings()[0].data ?? {}) as Record<string, object | undefined>;
  const has = (...sections: string[]) => sections.some((name) => Object.keys(settings[name] ?? {}).length);
  if (hasModel === false)
    return (
      <Panel title="Welcome. First, choose a model" className="start">
        <p className="muted">
          Hestia thinks with a model that you choose: a provider’s with your key, one on a server of your own,
          or a small one on this machine. Nothing is downloaded unless you choose that.
        </p>
        <Suspense>
          <ModelForm first />
        </Suspense>
      </Panel>
    );
  if (!hasModel || !isNew) return null;
  return (
    <Panel title="Now say hello" className="start">
      <p className="muted">In a first conversation, Hestia asks your name and offers to set up your day.</p>
      <div className="row wrap">
        <a className="button primary" href={href("chat")}>
          Begin the first conversation
        </a>
        {!has("calendars", "caldav", "accounts") && (
          <a className="button" href={href("settings", "accounts")}>
            Connect a calendar
          </a>
        )}
        {!has("channels") && (
          <a className="button" href={href("settings", "channels")}>
            Connect your phone
          </a>
        )}
      </div>
    </Panel>
  );
}
