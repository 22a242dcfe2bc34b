"""Keep your to-do list, as checkboxes in the vault."""

import re
from datetime import date
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import Effect
from hestia.core.labels import OWNER
from hestia.core.ports.notes import one_look
from hestia.day.todos import writing
from hestia.day.todos.editor_ticks import notice_ticks
from hestia.day.todos.finding import Found, every_todo, open_todos, pick, todos_in
from hestia.day.todos.picks import follow, settle_picks
from hestia.day.todos.repeats import read_repeat
from hestia.day.views import inert
from hestia.goals.long_term import find_aim
from hestia.goals.wording import current_day, day_of, mentions, one_line
from hestia.lib.checkboxes import CANCELLED, DONE, OPEN, Checkbox, checkbox
from hestia.lib.errors import Conflict, NotFound, Refused
from hestia.lib.words import fold
from hestia.memory.vault.edit import checked_path
from hestia.memory.vault.find import find, in_core, shown
from hestia.memory.vault.links import title
from hestia.schedules.tool_arguments import reminder_text
from hestia.team.new_cards import due_time

LIST = "vault/To-dos.md"
LONGEST = 500
NONE = "none"
_WRITES = (Effect("record", "vault"),)
Which = Annotated[str, about("Its id, or words from it.")]
_DUE = about('A day, or a phrase such as "Friday".')
_REPEAT = about('As in "every week on Monday", or "every 10 days when done".')
_PROJECT = about("The note that it belongs in. One that does not exist is made.")


class Todo(Struct, frozen=True):
    id: str
    text: str
    due: date | None
    done: bool
    cancelled: bool
    scheduled: date | None
    repeat: str
    priority: str
    note: str
    planned: bool
    """It is written among a day's priorities."""


def view(context: Context, todo: Found) -> Todo:
    context.mark(todo.label)
    box = todo.box
    return Todo(
        id=todo.id,
        text=one_line(todo.text, 1000),
        due=box.day("due"),
        done=box.is_done,
        cancelled=box.state == CANCELLED,
        scheduled=box.day("scheduled"),
        repeat=box.get("repeat"),
        priority=box.get("priority"),
        note=shown(todo.note),
        planned=todo.priority,
    )


def show_todo(todo: Todo) -> str:
    facts = [
        f"due {todo.due:%a %Y-%m-%d}" if todo.due else "",
        f"planned for {todo.scheduled:%a %Y-%m-%d}" if todo.scheduled else "",
        todo.repeat,
        f"{todo.priority} priority" if todo.priority else "",
        f"in {todo.note.removesuffix('.md')}" if todo.note != shown(LIST) else "",
    ]
    state = DONE if todo.done else CANCELLED if todo.cancelled else OPEN
    details = ", ".join(filter(None, facts))
    return f"{todo.id}  [{state}] {todo.text}" + (f" ({details})" if details else "")


def show_todos(todos: list[Todo]) -> str:
    return "\n".join(map(show_todo, todos)) or "No to-dos. `hestia todo add TEXT` adds one."


@action("todo.list", [Effect("recall", "vault")], show=show_todos)
async def list_todos(
    context: Context,
    *,
    all: Annotated[bool, about("Also those that are ticked or cancelled.")] = False,
    due: Annotated[str, about("Only those that are due or planned by this day.")] = "",
    project: Annotated[str, about("Only those in this note or folder, or that name it.")] = "",
) -> list[Todo]:
    """List the open to-dos of the whole vault, the earliest first."""
    until = _day(context, due) if due else None
    with one_look():
        await settle_picks(context)
        found = await (every_todo(context) if all else open_todos(context, until))
    return [
        view(context, todo)
        for todo in found
        if (not until or (todo.day and todo.day <= until)) and (not project or _belongs(todo, project))
    ]


def _belongs(todo: Found, project: str) -> bool:
    name = project.strip("#[] ").removesuffix(".md")
    return mentions(shown(todo.note), name) or mentions(todo.text, name)


@action("todo.add", _WRITES, show=show_todo)
async def add(
    context: Context,
    text: Annotated[str, about("What is to be done.")],
    *,
    due: Annotated[str, _DUE] = "",
    repeat: Annotated[str, _REPEAT] = "",
    project: Annotated[str, _PROJECT] = "",
    serves: Annotated[str, about("The long-term goal that it is for.")] = "",
) -> Todo:
    """Add a to-do. No agent works on it unless you hand it over."""
    return (await add_all(context, [text], due=due, repeat=repeat, project=project, serves=serves))[0]


async def add_all(
    context: Context, texts: list[str], *, due: str, repeat: str, project: str, serves: str = ""
) -> list[Todo]:
    """In one change, so that one receipt names them all, and one undo takes them back."""
    label, settings = context.label, await context.app.store.notes.task_settings()
    aim = f" [[{title(await find_aim(context, serves))}]]" if serves else ""
    boxes = {}
    for text in texts:
        box = checkbox(f"- [ ] {settings.with_filter(_worded(context, text) + aim)}", settings.brackets)
        if box is None:
            raise Refused("Say what is to be done.")
        box = _timed(context, box, due, repeat)
        boxes[box.body] = box
    name = await _note_for(context, project) if project else LIST
    known = {one.box.body for one in await todos_in(context, name) if one.box.is_open}
    if new := [box.line for box in boxes.values() if box.body not in known]:
        await writing.append(context, name, new, label)
        await notice_ticks(context)
    return [view(context, await _written(context, name, box)) for box in boxes.values()]


@action("todo.done", _WRITES, show=show_todos)
async def done(context: Context, id: Which) -> list[Todo]:
    """Tick a to-do. One that repeats comes back with its next day."""
    return await put_in_state(context, await pick(context, id), DONE)


@action("todo.reopen", _WRITES, show=show_todos)
async def reopen(context: Context, id: Which) -> list[Todo]:
    """Take a to-do's tick away."""
    return await put_in_state(context, await pick(context, id, among_done=True), OPEN)


async def put_in_state(context: Context, todo: Found, state: str) -> list[Todo]:
    following = await writing.set_state(context, todo, state)
    await notice_ticks(context)
    await follow(context, todo.id, state)
    changed = min(
        (one for one in await todos_in(context, todo.note) if one.text == todo.text),
        key=lambda one: (one.box.state.lower() != state, abs(one.place - todo.place - bool(following))),
    )
    later = [await _written(context, todo.note, following)] if following else []
    return [view(context, one) for one in (changed, *later)]


@action("todo.edit", _WRITES, show=show_todo)
async def edit(
    context: Context,
    id: Which,
    *,
    text: Annotated[str, about("New words for it.")] = "",
    due: Annotated[str, about('A day, a phrase such as "Friday", or none.')] = "",
    repeat: Annotated[str, about('As in "every week on Monday", or none.')] = "",
    project: Annotated[str, about("The note to move it to.")] = "",
) -> Todo:
    """Change a to-do's words, day or repeat, or move it to another note. It keeps its id."""
    if not (text or due or repeat or project):
        raise Refused("Say what to change: its text, due day, repeat or project.")
    wording = context.label if text or project else OWNER
    todo, settings = await pick(context, id), await context.app.store.notes.task_settings()
    box = _timed(context, todo.box, due, repeat)
    name = await _note_for(context, project) if project else todo.note
    if text:
        _refuse_core(context, todo.note)
        box = box.with_text(settings.with_filter(_worded(context, text)))
    if text or repeat or name != todo.note or box.get("repeat"):  # An id follows from these, unless written.
        box = box.set("id", todo.id)
    if name == todo.note:
        await writing.rewrite(context, todo, [box], wording)
    else:
        await writing.move(context, todo, box, name, wording)
    await notice_ticks(context)
    if due and (day := box.day("due")) and day > current_day(context) and day != todo.box.day("due"):
        await follow(context, todo.id, CANCELLED)  # It is no longer for today.
    return view(context, await _written(context, name, box))


@action("todo.remove", _WRITES, show=lambda todo: f"Removed: {todo.text}")
async def remove(context: Context, id: Which) -> Todo:
    """Drop a to-do. One that has lines under it, or is in a daily note, is cancelled and stays there."""
    todo = await pick(context, id)
    if todo.daily or await writing.has_more(context, todo):
        await writing.set_state(context, todo, CANCELLED)
    else:
        await writing.take_out(context, todo)
    await follow(context, todo.id, CANCELLED)
    return view(context, todo)


def _worded(context: Context, text: str) -> str:
    text = re.sub(r"^(?:[-*+] +)?\[ \] +", "", one_line(text, LONGEST + 1).strip())
    if not 0 < len(text) <= LONGEST:
        raise Refused(f"A to-do is one line of at most {LONGEST} characters.")
    return inert(reminder_text(context, text)) if context.caller == "model" else text


def _day(context: Context, phrase: str) -> date:
    return day_of(context, due_time(context, phrase.strip()))


def _timed(context: Context, box: Checkbox, due: str, repeat: str) -> Checkbox:
    day = None if due.lower() in ("", NONE) else _day(context, due)
    if repeat.lower() == NONE:
        box = box.set("repeat", None)
    elif repeat:
        rule = read_repeat(repeat)
        box = box.set("repeat", " ".join(repeat.split()))
        if not (due or box.day("due") or box.day("scheduled")):
            day = rule.first(current_day(context))
    return box.set("due", day) if due or day else box


async def _note_for(context: Context, project: str) -> str:
    try:
        name = (await find(context, project))[0]
    except NotFound:
        name = f"vault/{checked_path(project)}.md"
    if not fold(name).endswith(".md"):
        raise Refused(f"{shown(name)} is not a Markdown note.")
    _refuse_core(context, name)
    if (await context.app.store.notes.task_settings()).is_template(shown(name)):
        raise Refused(f"{shown(name)} is a template, whose checkboxes are not to-dos.")
    return name


def _refuse_core(context: Context, name: str) -> None:
    if context.caller == "model" and in_core(name):
        raise Refused("That note is in the shared core, which holds standing instructions and no to-dos.")


async def _written(context: Context, name: str, box: Checkbox) -> Found:
    """The to-do as its note now holds it."""
    for todo in await todos_in(context, name):
        if (todo.box.state, todo.box.body) == (box.state, box.body):
            return todo
    raise Conflict(f"It was written to {shown(name)}, and something else changed that line at once.")
