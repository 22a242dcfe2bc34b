import { useState } from "react";
import { act, useAction } from "../api";
import { plural } from "../format";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Empty, Loaded, Panel, Rows } from "../ui/kit";
import { toast } from "../ui/toasts";
import { Ask } from "./Ask";
import { Text, useSettings } from "./fields";
import { Said } from "./ways";

export function Accounts() {
  const calendars = useAction("calendars.list", {}, { live: false });
  return (
    <div className="split">
      <div className="stack loose">
        <SignedIn onChange={calendars.reload} />
        <Calendars calendars={calendars} />
      </div>
      <Mail />
    </div>
  );
}

const PROVIDERS = { google: "Google", microsoft: "Microsoft" };
const SERVICES = ["mail", "calendar", "contacts"];

function SignedIn({ onChange }: { onChange: () => void }) {
  const accounts = useAction("accounts.list", {});
  const [adding, add] = useState<keyof typeof PROVIDERS>();
  const [renewing, renew] = useState<string>();
  const [said, say] = useState("");
  const done = (text = "") => {
    say(text);
    accounts.reload();
    onChange();
  };
  async function remove(name: string, address: string) {
    const text =
      "Hestia forgets the sign-in, and its copies of events and contacts. The account keeps everything.";
    if (await confirmed({ title: `Remove ${address}?`, text, button: "Remove" }))
      done(await act("accounts.remove", { name }));
  }
  return (
    <Panel title="Google and Microsoft">
      <Rows query={accounts} empty="One sign-in connects an account’s mail, calendar and contacts.">
        {({ name, address, services }) => (
          <li key={name} className="wrap">
            <div className="grow lead">
              <strong>{address}</strong>
              <p className="muted small">{services.join(", ")}</p>
            </div>
            <Button kind="quiet" onClick={() => act("accounts.test", { name }, String)}>
              Test
            </Button>
            <Button kind="quiet" onClick={() => renew(name)}>
              Sign in again
            </Button>
            <Button kind="quiet" onClick={() => remove(name, address)}>
              Remove
            </Button>
          </li>
        )}
      </Rows>
      {said && (
        <p className="notice" role="status">
          <Said text={said} />
        </p>
      )}
      <div className="row wrap">
        <Button onClick={() => add("google")}>Connect Google</Button>
        <Button onClick={() => add("microsoft")}>Connect Microsoft</Button>
      </div>
      {adding && (
        <Ask
          title={`Connect ${PROVIDERS[adding]}`}
          action="accounts.add"
          args={(values) => ({ provider: adding, services: SERVICES.filter((one) => values[one]).join() })}
          button="Go on"
          onDone={done}
          onClose={() => add(undefined)}
        >
          <div className="row wrap">
            {SERVICES.map((one) => (
              <label key={one} className="row grow">
                <input type="checkbox" name={one} defaultChecked /> {one}
              </label>
            ))}
          </div>
        </Ask>
      )}
      {renewing && (
        <Ask
          title="Sign in again"
          action="accounts.login"
          args={() => ({ name: renewing })}
          button="Go on"
          onDone={done}
          onClose={() => renew(undefined)}
        />
      )}
    </Panel>
  );
}

function Calendars({ calendars }: { calendars: ReturnType<typeof useAction<"calendars.list">> }) {
  const [adding, add] = useState(false);
  async function remove(number: number, name: string) {
    const text = "Hestia deletes its copy and the password. The calendar itself stays.";
    if (await confirmed({ title: `Stop using ${name}?`, text, button: "Remove" }))
      await act("calendars.remove", { number }).then(calendars.reload);
  }
  return (
    <Panel title="Calendars">
      <Rows query={calendars} empty="iCloud, Fastmail, any CalDAV server, or the address of a feed.">
        {({ number, name, events, warnings, writable }) => (
          <li key={number} className="wrap">
            <div className="grow lead">
              <strong>{name}</strong>
              <p className="muted small">
                <Said text={warnings.join("\n") || `${plural(events, "event")} today and tomorrow`} />
              </p>
            </div>
            <Badge>{warnings.length ? "warning" : writable ? "connected" : "read-only"}</Badge>
            <Button kind="quiet" onClick={() => remove(number, name)}>
              Remove
            </Button>
          </li>
        )}
      </Rows>
      <div>
        <Button onClick={() => add(true)}>Connect a calendar</Button>
      </div>
      {adding && (
        <Ask
          title="Connect a calendar"
          action="calendars.add"
          secret
          args={() => ({})}
          onDone={() => {
            toast("The calendar is connected.");
            calendars.reload();
          }}
          onClose={() => add(false)}
        />
      )}
    </Panel>
  );
}

function Mail() {
  const [config, setting] = useSettings();
  const [adding, add] = useState(false);
  const address = setting("mail.address");
  const states = (found: object) =>
    Object.entries(found)
      .map(([protocol, state]) => `${protocol.toUpperCase()}: ${state}`)
      .join("\n");
  return (
    <Panel title="Mail">
      <Loaded query={config}>
        {() => (address ? <strong>{address}</strong> : <Empty>A mailbox with IMAP and a password.</Empty>)}
      </Loaded>
      <div className="row wrap">
        <Button onClick={() => add(true)}>{address ? "Change the mailbox" : "Connect a mailbox"}</Button>
        {address && (
          <Button kind="quiet" onClick={() => act("mail.test", {}, states)}>
            Test
          </Button>
        )}
      </div>
      {adding && (
        <Ask
          title="Connect a mailbox"
          action="mail.setup"
          args={({ address, name, imap, smtp, username }) => ({ address, name, imap, smtp, username })}
          onDone={(found) => {
            toast(states(found));
            config.reload();
          }}
          onClose={() => add(false)}
        >
          <Text label="Mail address" name="address" type="email" required defaultValue={address} />
          <Text label="Your name, as recipients see it" name="name" defaultValue={setting("mail.name")} />
          <p className="muted small">The servers of Gmail, iCloud, Fastmail and Yahoo are known.</p>
          <div className="grid">
            <Text label="IMAP server" name="imap" placeholder="imaps://HOST" />
            <Text label="SMTP server" name="smtp" placeholder="smtps://HOST" />
          </div>
          <Text label="Login, if it is not the address" name="username" />
        </Ask>
      )}
    </Panel>
  );
}
