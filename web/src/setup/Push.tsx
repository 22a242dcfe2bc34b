import { Bell, BellOff } from "lucide-react";
import { call, useAction } from "../api";
import { token } from "../store";
import { Button, Loaded } from "../ui/kit";
import { toast } from "../ui/toasts";

const held = async () => (await navigator.serviceWorker.getRegistration())?.pushManager.getSubscription();

async function turnOn() {
  // Safari asks only straight after a tap.
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error(
      "This browser does not allow Hestia’s notifications. Allow them in its settings for this site.",
    );
  const applicationServerKey = await call("push.key", {}, "");
  await navigator.serviceWorker.register("./worker.js");
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await held())?.unsubscribe(); // It may be for another key.
  const { endpoint = "", keys } = (
    await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey })
  ).toJSON();
  await call(
    "push.on",
    { token: token.get(), endpoint, p256dh: keys?.p256dh ?? "", auth: keys?.auth ?? "" },
    "",
  );
}

async function turnOff() {
  await call("push.off", { token: token.get() }, "");
  await (await held())?.unsubscribe();
}

export function Push() {
  const status = useAction("push.status", { token: token.get() }, { as: "" });
  const turn = (work: () => Promise<void>) =>
    work().then(status.reload, (error: Error) => toast(error.message, "error"));
  if (!("PushManager" in window && "serviceWorker" in navigator))
    return (
      <p className="muted small">
        For notifications, open Hestia by HTTPS. On an iPhone, also add it to the Home Screen.
      </p>
    );
  return (
    <Loaded query={status}>
      {(on) => (
        <>
          <div>
            <Button icon={on ? BellOff : Bell} onClick={() => turn(on ? turnOff : turnOn)}>
              {on ? "Stop notifying me" : "Notify me here"}
            </Button>
          </div>
          <p className="muted small">
            Of requests and reminders. They pass through your browser maker’s push service, which cannot read
            them.
          </p>
        </>
      )}
    </Loaded>
  );
}
