import { act, useAction } from "../api";
import { confirmed } from "../ui/confirm";
import { Badge, Button, Form, Panel, Rows, type Values } from "../ui/kit";
import { Text } from "./fields";

export function Keys() {
  const secrets = useAction("secrets.list", {});
  const extras = useAction("extras.list", {}, { live: false });
  const store = ({ name = "", value }: Values) =>
    act("secrets.set", { name: name.trim(), value }, "Stored.").finally(secrets.reload);
  async function remove(name: string) {
    if (
      await confirmed({
        title: `Remove ${name}?`,
        text: "Its value cannot be brought back.",
        button: "Remove",
      })
    )
      await act("secrets.remove", { name }).then(secrets.reload);
  }
  async function install(name: string, packages: string[]) {
    const text = `It downloads ${packages.join(", ")}.`;
    if (await confirmed({ title: `Install ${name}?`, text, button: "Install" }))
      await act("extras.install", { names: name }, "Installed.", "").then(extras.reload);
  }
  return (
    <div className="split">
      <Panel title="Keys">
        <Rows query={secrets} empty="No key is stored. A value is never shown again.">
          {({ name }) => (
            <li key={name}>
              <span className="grow">{name}</span>
              <Button kind="quiet" onClick={() => remove(name)}>
                Remove
              </Button>
            </li>
          )}
        </Rows>
        <Form onSubmit={store}>
          <div className="grid">
            <Text label="Name" name="name" required placeholder="BRAVE_API_KEY" />
            <Text label="Value" name="value" type="password" required />
          </div>
          <div>
            <Button type="submit">Store the key</Button>
          </div>
        </Form>
      </Panel>
      <Panel title="Extras">
        <Rows query={extras} step={12} filter={{ label: "Find an extra", text: (one) => one.name }}>
          {({ name, installed, packages }) => (
            <li key={name}>
              <span className="grow">{name}</span>
              {installed ? (
                <Badge>installed</Badge>
              ) : (
                <Button kind="quiet" label={`Install ${name}`} onClick={() => install(name, packages)}>
                  Install
                </Button>
              )}
            </li>
          )}
        </Rows>
      </Panel>
    </div>
  );
}
