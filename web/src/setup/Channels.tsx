import { useState } from "react";
import { act, derived, type Row, useAction } from "../api";
import { when } from "../format";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Failed, Panel, Rows, type Values } from "../ui/kit";
import { Ask } from "./Ask";
import { Text } from "./fields";
import { Said } from "./ways";

export function Channels() {
  return (
    <div className="split">
      <div className="stack loose">
        <Connected />
        <People />
      </div>
      <Outbox />
    </div>
  );
}

function Connected() {
  const status = useAction("gateway.status", {});
  const platforms = useAction("gateway.platforms", {}, { live: false });
  const [kind, pick] = useState("telegram");
  const [adding, add] = useState<Row<"gateway.platforms">>();
  const [said, say] = useState("");
  const platform = platforms.data?.find((one) => one.kind === kind);
  const args = (values: Values) => ({
    kind,
    name: values.name,
    set: adding?.more.flatMap(({ name }) => (values[`+${name}`] ? [`${name}=${values[`+${name}`]}`] : [])),
  });
  async function remove(full: string) {
    const [name, as = ""] = full.split("@");
    const text = "Hestia stops answering there, and forgets who was let in.";
    if (await confirmed({ title: `Remove ${full}?`, text, button: "Remove" }))
      await act("config.unset", { key: `channels.${name}` }, "Removed.", as);
  }
  return (
    <Panel title="Channels">
      <Rows
        query={derived(status, (found) => found.channels)}
        empty="Talk to Hestia from your phone’s messenger."
      >
        {(channel) => (
          <li key={channel.name} className="wrap">
            <div className="grow lead">
              <strong>{channel.name}</strong>
              <p className="muted small">
                <Said text={channel.detail || (channel.since ? `Since ${when(channel.since)}` : "")} />
              </p>
            </div>
            <Badge>{channel.health}</Badge>
            <Button kind="quiet" onClick={() => remove(channel.name)}>
              Remove
            </Button>
          </li>
        )}
      </Rows>
      {said && (
        <p className="notice good" role="status">
          <Said text={said} />
        </p>
      )}
      <Failed query={platforms} />
      {platform && (
        <div className="quick">
          <select aria-label="Platform" value={kind} onChange={(event) => pick(event.target.value)}>
            {platforms.data?.map((one) => (
              <option key={one.kind} value={one.kind}>
                {one.label}
              </option>
            ))}
          </select>
          <Button onClick={() => add(platform)}>Set it up</Button>
        </div>
      )}
      {adding && (
        <Ask
          title={`Connect ${adding.label}`}
          action={adding.scans ? "gateway.scan" : "gateway.setup"}
          args={args}
          eager={!adding.scans}
          button={adding.scans ? "Go on" : "Connect"}
          secret
          onDone={({ channel, account, directions, warning, needs_pairing }) => {
            const pair = needs_pairing && "Now write anything to it there. Its code then shows under People.";
            say(
              [`${channel} is connected as ${account}.`, directions, warning, pair]
                .filter(Boolean)
                .join("\n"),
            );
          }}
          onClose={() => add(undefined)}
        >
          {adding.scans && (
            <p className="muted small">Have your phone at hand. You scan a code with {adding.label}.</p>
          )}
          <details>
            <summary className="muted small">More options</summary>
            <div className="stack">
              <Text label="A name, for a second channel of this kind" name="name" />
              {adding.more.map((one) => (
                <Text
                  key={one.name}
                  label={one.label}
                  name={`+${one.name}`}
                  type={one.hidden ? "password" : "text"}
                  placeholder={one.default}
                />
              ))}
            </div>
          </details>
        </Ask>
      )}
    </Panel>
  );
}

function People() {
  const people = useAction("pairing.list", {});
  async function own(code: string) {
    const text = "Whoever was given it can then read your memory and act as you.";
    if (await confirmed({ title: `Is ${code} the code that you were given?`, text, button: "Yes, pair it" }))
      await act("pairing.approve", { code, owner: true }, "Paired.");
  }
  async function revoke(who: string, name: string) {
    if (
      await confirmed({
        title: `Shut ${name} out?`,
        text: "They would have to pair again.",
        button: "Revoke",
      })
    )
      await act("pairing.revoke", { who });
  }
  return (
    <Panel title="People">
      <Rows query={people} empty="Whoever writes to your bot gets a code, and waits here.">
        {({ channel, sender, name, role, code }) => (
          <li key={channel + sender + role} className="wrap">
            <div className="grow lead">
              {name || sender}
              <p className="muted small">
                {channel}:{sender} {code}
              </p>
            </div>
            {code ? (
              <>
                <Button onClick={() => act("pairing.approve", { code })}>As a guest</Button>
                <Button onClick={() => own(code)}>It is me</Button>
              </>
            ) : (
              <>
                <Badge>{role}</Badge>
                <Button kind="quiet" onClick={() => revoke(`${channel}:${sender}`, name || sender)}>
                  Revoke
                </Button>
              </>
            )}
          </li>
        )}
      </Rows>
    </Panel>
  );
}

function Outbox() {
  const outbox = useAction("gateway.outbox", {});
  return (
    <Panel title="Outbox">
      <Rows query={outbox} empty="Everything has been delivered.">
        {({ id, to, text, error, state }) => (
          <li key={id} className="wrap">
            <div className="grow lead">
              {text.slice(0, 120)}
              <p className="muted small">
                To {to}. <Said text={error ?? ""} />
              </p>
            </div>
            <Badge>{state}</Badge>
            <Button kind="quiet" onClick={() => act("gateway.resend", { id })}>
              Send now
            </Button>
            <Button
              kind="quiet"
              onClick={async () =>
                (await confirmed({ title: "Never send this?", text: text.slice(0, 300), button: "Drop" })) &&
                act("gateway.drop", { id })
              }
            >
              Drop
            </Button>
          </li>
        )}
      </Rows>
    </Panel>
  );
}
