"""See what was changed, and take it back."""

import re
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.changes import Author, Change, Kind, State
from hestia.core.grants import CONTROL, READ
from hestia.core.labels import PRIVATE
from hestia.core.receipts import line_of
from hestia.core.stream import Notice
from hestia.history.undo import Undone, take_back, tell_the_model
from hestia.lib.clock import local, spell
from hestia.lib.errors import DidYouMean, NotFound, Refused
from hestia.security.undo.recording import recover_all

Force = Annotated[bool, about("Also replace what was edited since. Undoing the undo brings that back.")]
_BY = {"model": "", "owner": "by you", "hestia": "in the background"}
_STATES = {"standing": "", "undone": "undone", "final": "no undo", "dropped": "no longer in the trash"}


class Entry(Struct, frozen=True):
    id: int
    time: datetime
    text: str
    kind: Kind
    by: Author
    state: State
    session: str
    cause: str
    """The tool or the command that made it."""
    outside: bool
    """Whether its maker had read outside text."""
    undoes: int | None
    call: str
    """The changes of one call are undone together."""


def entry_of(context: Context, change: Change) -> Entry:
    assert change.time
    context.mark(change.cause.label | PRIVATE)
    return Entry(
        id=change.id,
        time=local(change.time, context.app.config.zone),
        text=line_of(change),
        kind=change.kind,
        by=change.cause.by,
        state=change.state,
        session=change.cause.session,
        cause=change.cause.what,
        outside=change.cause.label.marked,
        undoes=change.cause.undoes,
        call=change.cause.call,
    )


def show_entries(entries: list[Entry]) -> str:
    lines = []
    for entry in entries:
        remarks = ["an undo" if entry.undoes else _BY[entry.by], _STATES[entry.state]]
        remark = ", ".join(filter(None, remarks))
        lines.append(f"{f'c{entry.id}':<6} {spell(entry.time.replace(second=0))}  {entry.text}")
        if remark:
            lines[-1] += f"  ({remark})"
    return "\n".join(lines) or "Nothing has been changed yet."


@action("changes", [READ], show=show_entries)
async def changes(
    context: Context,
    *,
    limit: Annotated[int, about("How many.", ge=1, le=100_000)] = 30,
    session: Annotated[str | None, about("Only those of this conversation.")] = None,
) -> list[Entry]:
    """List the changes to files, notes, facts, skills, jobs and settings, the latest first."""
    store = context.app.store
    if await _catch_up(context):
        context.emit(
            Notice("A command that is still running has changed files. That is listed when it ends.")
        )
    session = session and (await store.log.get(session)).id
    return [entry_of(context, change) for change in await store.changes.latest(limit, session, quiet=False)]


def show_undone(result: Undone) -> str:
    lines = result.lines() or ["Everything is already as it was before that change."]
    if result.redo:
        lines.append(f"That is change c{result.redo}, which can be undone in its turn.")
    return "\n".join(lines)


@action("undo", [CONTROL], show=show_undone)
async def undo(context: Context, id: str | int = "", *, force: Force = False) -> Undone:
    """Take back a change from `changes`. With no ID, the agent's last one."""
    chosen = await with_its_call(context, await (named(context, str(id)) if id else _last(context)))
    result = await take_back(context, chosen, force)
    if result.left and not result.undone:
        why = "\n".join(result.lines())
        if result.can_force and context.caller == "api":
            raise DidYouMean(why, {"force": True}, "Replace your later edits too?")
        raise Refused(why)
    await tell_the_model(context, chosen[0].cause.session, result, chosen)
    return result


async def named(context: Context, id: str) -> Change:
    if not (number := re.fullmatch(r"[cC#]?(\d{1,15})", id.strip())):
        raise Refused(f"{id!r} is not the id of a change, such as c12. `changes` lists them.")
    await _catch_up(context)
    change = await context.app.store.changes.get(int(number[1]))
    if change.state == "undone":
        raise Refused(f"c{change.id} has been undone already: {line_of(change)}")
    return change


async def with_its_call(context: Context, change: Change) -> list[Change]:
    """All that one call changed goes back together, the latest first."""
    return await context.app.store.changes.of_call(change.cause.call) if change.cause.call else [change]


async def _last(context: Context) -> Change:
    journal, running = context.app.store.changes, await _catch_up(context)
    last = await journal.last("model") or await journal.last("hestia")
    if any(not last or not last.time or began > last.time for began in running):
        raise Refused(
            "The agent's last change is by a command that is still running. In its conversation, /undo ends it "
            "and takes it back. To undo another change, give its id from `changes`."
        )
    if last is None:
        raise NotFound(f"The agent has made no change that stands. See `{context.app.home.command} changes`.")
    if last.state != "standing":
        raise Refused(
            f"The agent's last change has no undo: {line_of(last)}\n"
            f"To undo an earlier one, give its id from `{context.app.home.command} changes`."
        )
    return last


async def _catch_up(context: Context) -> list[datetime]:
    """Settles what a killed process left open. Returns when the changes began that are still being made."""
    from hestia.day.calendar.reading import catch_up

    await catch_up(context.app)
    await context.app.store.notes.history([], 1)
    return [header.began for header in await recover_all(context.app)]
