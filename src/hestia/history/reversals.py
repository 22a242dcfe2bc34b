"""The way back for each kind of change other than files. Each raises Refused where there is none."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.changes import Change, Kind
from hestia.core.facts import Fact, Known
from hestia.core.tasks import OPEN, JobState, Move
from hestia.lib.errors import NotFound, Refused
from hestia.memory.facts.add import retrying, save
from hestia.schedules.saving import put_back
from hestia.settings.actions import take_back_settings

_CHANGED_SINCE = "it has been changed since. --force takes it back all the same."


async def _before(context: Context, change: Change, shape: Any) -> Any:
    return msgspec.json.decode(await context.app.store.changes.before(change.id), type=shape)


async def _note(context: Context, change: Change, force: bool) -> None:
    from hestia.learning.actions import revert

    history = await context.app.store.notes.history([change.subject], -1)
    if not (made := next((one for one in history if one.id == change.ref), None)):
        raise NotFound("it has been forgotten.")
    if not made.undone:  # The other half of a lesson's move takes it along.
        await revert(context, made)


async def _facts(context: Context, change: Change, force: bool) -> None:
    from hestia.memory.facts.withdraw import withdraw

    app, pairs = context.app, await _before(context, change, list[tuple[Fact | None, Fact]])

    async def restore(known: Known) -> bool:
        restored = []
        for old, new in pairs:
            now = await app.store.facts.get(new.id)
            ended_others = old is None and set(now.replaces) > set(new.replaces)
            changed = (now.valid_until, now.withdrawn) != (new.valid_until, new.withdrawn)
            if (changed or ended_others) and not force:
                return False
            back = old or replace(now, withdrawn=True, valid_until=now.valid_from)
            # A model that looked at it again would only repeat what is being taken back.
            restored.append(replace(back, uses=now.uses, used=now.used, pending=back.pending and now.pending))
        await save(app, known, restored)
        return True

    if await retrying(app, restore):
        return
    # Later facts stand on it. Withdrawing works out what holds without it.
    old, new = pairs[0]
    if old is not None or any(other.withdrawn for _, other in pairs):
        raise Refused(_CHANGED_SINCE)
    if not (await app.store.facts.get(new.id)).withdrawn:
        await withdraw(app, new.id, None)


async def _job(context: Context, change: Change, force: bool) -> None:
    before, after = await _before(context, change, tuple[JobState | None, JobState | None])
    now = next(
        (state for state in await context.app.store.jobs.all() if state.job.id == change.subject), None
    )
    as_left = (now and (now.job, now.paused)) == (after and (after.job, after.paused))
    if not (as_left or force or (now is None and before is None)):
        raise Refused(_CHANGED_SINCE)
    await put_back(context, change.subject, before)


async def _skill(context: Context, change: Change, force: bool) -> None:
    archive = context.app.store.archive
    kept, name = await _before(context, change, tuple[str | None, str])
    if kept:
        await archive.restore(kept)
    elif await archive.files(change.subject):
        await archive.put_away(change.subject, name, "taken back by you")


async def _card(context: Context, change: Change, force: bool) -> None:
    tasks = context.app.store.tasks
    if (card := await tasks.get(change.subject)).status in OPEN:
        await tasks.move(card.id, Move("archived", "You took it back.", outcome="cancelled"))
    elif card.outcome != "cancelled":
        raise Refused("the card has been worked on. What its run changed has receipts of its own.")


async def _card_edit(context: Context, change: Change, force: bool) -> None:
    from hestia.team.cards import edit, link

    before, after, parent = await _before(context, change, tuple[list[str], list[str], str])
    task = await context.app.store.tasks.get(change.subject)
    if parent:
        await link(context, task.id, parent, remove=True)
    elif [task.title, getattr(task.spec, "body", "")] == after or force:
        await edit(context, task.id, title=before[0], body=before[1])
    else:
        raise Refused(_CHANGED_SINCE)


async def _setting(context: Context, change: Change, force: bool) -> None:
    if not await take_back_settings(context, change, force):
        raise Refused(_CHANGED_SINCE)


async def _mail(context: Context, change: Change, force: bool) -> None:
    from hestia.tools.mail.triage import take_back

    await take_back(context, change, force)


async def _event(context: Context, change: Change, force: bool) -> None:
    from hestia.day.calendar.writing import take_back_event

    if not await take_back_event(context, change, force):
        raise Refused(_CHANGED_SINCE)


async def _action(context: Context, change: Change, force: bool) -> None:
    name, arguments = await _before(context, change, tuple[str, dict[str, Any]])
    await context.app.actions.get(name).run(replace(context), **arguments)


REVERSALS: dict[Kind, Callable[[Context, Change, bool], Awaitable[None]]] = {
    "note": _note,
    "facts": _facts,
    "job": _job,
    "skill": _skill,
    "card": _card,
    "card_edit": _card_edit,
    "mail": _mail,
    "event": _event,
    "setting": _setting,
    "action": _action,
}
