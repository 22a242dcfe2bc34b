import { X } from "lucide-react";
import { act, derived, type Query, type Result } from "../api";
import { when } from "../format";
import { href } from "../store";
import { Badge, Button, Form, Panel, Rows } from "../ui/kit";

export function Todos({ today, query }: { today: string; query: Query<Result<"todo.list">> }) {
  const todos = derived(query, (all) => all.filter((todo) => !todo.planned));
  return (
    <Panel title="To-dos">
      <Rows query={todos} identity={({ id }) => id} step={8} empty="Nothing is on your list.">
        {(todo) => (
          <li key={todo.id}>
            <label className="row grow">
              <input type="checkbox" checked={false} onChange={() => act("todo.done", { id: todo.id })} />
              {todo.text}
            </label>
            {todo.due && todo.due < today && <Badge>late</Badge>}
            <a className="plain muted small keep" href={href("memory", "notes", todo.note)}>
              {todo.due ? when(todo.due) : todo.note.replace(/^.*\/|\.md$/g, "")}
            </a>
            <Button
              kind="quiet"
              icon={X}
              label={`Remove ${todo.text}`}
              onClick={() => act("todo.remove", { id: todo.id })}
            />
          </li>
        )}
      </Rows>
      <Form
        className="quick"
        draft="today Add a to-do"
        onSubmit={({ text = "", due }) => act("todo.add", { text, due })}
      >
        <input name="text" required autoComplete="off" aria-label="Add a to-do" placeholder="Add a to-do" />
        <input name="due" type="date" aria-label="Its day" style={{ flex: "0 1 9rem" }} />
        <Button type="submit">Add</Button>
      </Form>
    </Panel>
  );
}
