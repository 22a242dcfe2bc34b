import { useState } from "react";
import { act, call, type Result, useAction } from "../api";
import { agentName, when } from "../format";
import { profile, theme, token } from "../store";
import { confirmed } from "../ui/confirm";
import { Button, Dialog, Field, Loaded, Panel, Quick, Rows } from "../ui/kit";
import { Text } from "./fields";
import { Push } from "./Push";

async function signOut() {
  const ended = await call("token.revoke", { id: token.get() }, "").catch(() => undefined);
  const text =
    "Hestia cannot be reached, so this browser’s token stays valid until you revoke it from another one.";
  if (
    ended ||
    !token.get() ||
    (await confirmed({ title: "Sign out only here?", text, button: "Forget it here" }))
  )
    token.set("");
}

export function Access() {
  const team = useAction("kanban.activity", {}, { as: "" });
  return (
    <div className="split">
      <Panel title="Tokens">
        <Loaded query={team}>
          {(agents) =>
            agents.map(({ profile }) => <Tokens key={profile} as={profile} named={agents.length > 1} />)
          }
        </Loaded>
        <NewToken />
      </Panel>
      <Panel title="This browser">
        <Field label="Theme">
          <select value={theme.use()} onChange={(event) => theme.set(event.target.value as "system")}>
            {["system", "light", "dark"].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
        <Push />
        <div>
          <Button onClick={signOut}>Sign out</Button>
        </div>
      </Panel>
    </div>
  );
}

/** Its value is shown this once, and the browser keeps it nowhere. */
function NewToken() {
  const [made, setMade] = useState<Result<"token.create">>();
  const as = profile.use();
  async function make(name: string) {
    const text = `Whoever holds it acts as you in ${as && as !== "default" ? `the profile ${as}` : "every profile"}.`;
    if (!(await confirmed({ title: `Make the token ${name}?`, text, button: "Make it" }))) return false;
    const created = await act("token.create", { name });
    setMade(created);
    return created;
  }
  return (
    <>
      <Quick label="A name for a new token" button="Make a token" onSubmit={make} />
      {made && (
        <Dialog title={`The token ${made.name}`} onClose={() => setMade(undefined)}>
          <Text
            label="Copy it now. It is not shown again"
            readOnly
            value={made.token}
            onFocus={(event) => event.target.select()}
          />
        </Dialog>
      )}
    </>
  );
}

function Tokens({ as, named }: { as: string; named: boolean }) {
  const tokens = useAction("token.list", {}, { as });
  async function revoke(id: string, name: string) {
    if (
      await confirmed({ title: `Revoke ${name}?`, text: "Whatever uses it is signed out.", button: "Revoke" })
    )
      await act("token.revoke", { id }, "Revoked.", as);
  }
  return (
    <>
      {named && <h3>{agentName(as)}</h3>}
      <Rows query={tokens} empty="None.">
        {({ id, name, created }) => (
          <li key={id}>
            <div className="grow">
              {name.replace(/^browser: /, "")}
              <p className="muted small">
                {id}, {when(created)}
              </p>
            </div>
            <Button kind="quiet" onClick={() => revoke(id, name)}>
              Revoke
            </Button>
          </li>
        )}
      </Rows>
    </>
  );
}
