"""Takes changes back, whatever their kind. Every undo command comes here."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import replace

from hestia.agent.run import Watcher, holding
from hestia.app.actions import App, Context
from hestia.core.changes import CAUSE, Cause, Change, caused
from hestia.core.events import Aside
from hestia.core.labels import OUTSIDE, OWNER, PRIVATE, Label
from hestia.core.receipts import WIDTH, line_of, listed
from hestia.history.reversals import REVERSALS
from hestia.lib.errors import Conflict, HestiaError, NotFound, Refused
from hestia.lib.text import clean, shorten, spelled_out
from hestia.security import background
from hestia.security.limits import limits
from hestia.security.undo.outcome import Outcome, name_of
from hestia.security.undo.recorder import Recorder
from hestia.security.undo.recording import recorded, recover
from hestia.security.undo.replay import Replay, how_to_force, without_how_to_force
from hestia.security.zones import inside

_SHOWN = 20
_NO_WAY_BACK = {"final": "it cannot be undone.", "dropped": "it has left the trash."}


class Undone(Struct):
    undone: list[str] = field(default_factory=list)
    """The receipts of the changes that were taken back, in whole or in part."""
    restored: list[str] = field(default_factory=list)
    """The files that it put back or removed."""
    left: dict[str, str] = field(default_factory=dict)
    """The changes and the files that stay as they are, and why."""
    redo: int | None = None
    """The change that takes this undo back."""
    can_force: bool = False
    """With `force`, more would be taken back, at the cost of later edits."""

    def lines(self) -> list[str]:
        return [*_at_most([f"Undid: {text}" for text in self.undone]), *self.lines_left()]

    def lines_left(self) -> list[str]:
        return _at_most(
            [f"Not undone: {spelled_out(shorten(what, WIDTH))}: {why}" for what, why in self.left.items()]
        )


def _at_most(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _SHOWN else [*lines[:_SHOWN], f"And {len(lines) - _SHOWN:,} more."]


async def take_back(context: Context, changes: Sequence[Change], force: bool = False) -> Undone:
    """`changes` has the latest first. What cannot be taken back is named, and the rest still is."""
    result, standing = Undone(), []
    for change in changes:
        context.mark(PRIVATE)
        if change.state == "standing":
            standing.append(change)
        elif change.state != "undone" and change.kind != "temporary":
            result.left[line_of(change)] = _NO_WAY_BACK[change.state]
    for of_files, group in groupby(standing, lambda change: change.kind == "files"):
        if of_files:
            await _files(context, list(group), force, result)
        else:
            for change in group:
                await _other(context, change, force, result)
    if made := await context.app.store.changes.of_call(CAUSE.get().call):
        result.redo = made[0].id
    plain = {what: without_how_to_force(why) for what, why in result.left.items()}
    result.can_force = plain != result.left
    if context.at_screen and context.caller == "api":
        result.left = plain
    return result


async def _cause_of_undoing(app: App, change: Change) -> Cause:
    """To undo an undo is to make the first change again, which then counts towards its turn as before."""
    now = CAUSE.get()
    if change.cause.undoes is None:
        return replace(now, undoes=change.id, session=change.cause.session)
    with suppress(NotFound):
        first = (await app.store.changes.get(change.cause.undoes)).cause
        return replace(first, call=now.call, what=now.what, undoes=None, restores=True)
    return replace(now, restores=True)


async def _other(context: Context, change: Change, force: bool, result: Undone) -> None:
    try:
        with caused(await _cause_of_undoing(context.app, change)):
            await REVERSALS[change.kind](context, change, force)
    except (Refused, NotFound, Conflict) as error:
        result.left[line_of(change)] = how_to_force(str(error), change.id)
        return
    await context.app.store.changes.mark_undone(change.id)
    if not change.quiet:
        result.undone.append(line_of(change))


async def _files(context: Context, changes: list[Change], force: bool, result: Undone) -> None:
    app, folder, zones = context.app, changes[-1].subject or str(context.folder), limits(context)
    if not (steps := await app.store.trash.steps([change.id for change in changes])):
        result.left |= {line_of(change): "it has been forgotten." for change in changes}
        return

    working_folders = (app.home.guests, app.home.results(""))

    def allowed(path: str) -> bool:
        zone = zones.of(path)
        return zone.access == "write" or zone.askable or any(inside(path, own) for own in working_folders)

    def reverse(recorder: Recorder) -> tuple[Replay, set[int], list[str]]:
        (replay := Replay(recorder, force, allowed)).run(steps)
        return replay, set(recorder.log.record.undone), Outcome.of(recorder.log.record.steps.values()).files()

    cause = await _cause_of_undoing(app, changes[-1])
    # Outside text is marked before it is back, so that a kill cannot leave it unmarked.
    await app.store.files.mark([clean(step.path) for step in steps if step.outside], OUTSIDE)
    replay, done, restored = await recorded(context, reverse, cause, folder)
    touched = {step.change for step in steps if step.id in done and restored}
    result.undone += [line_of(change) for change in changes if change.id in touched and not change.quiet]
    result.restored += [name_of(path, folder) for path in restored]
    result.left |= {name_of(path, folder): why for path, why in replay.left.items()}


async def end_commands(app: App, session: str, since_turn: int) -> None:
    """A background job's changes are whole only when it has ended."""
    from hestia.day.calendar.reading import catch_up

    await catch_up(app)
    await background.stop(
        [job for job in background.every() if job.ctx.session == session and job.turn >= since_turn]
    )
    for header in await recover(app):
        if header.cause.session == session and header.cause.turn >= since_turn:
            raise Refused(
                "A command of that turn is still running in another Hestia process. /stop ends it there."
            )


def word_for_the_model(result: Undone, changes: Sequence[Change]) -> tuple[Aside, Label]:
    text = f"[The owner took these changes back: {'; '.join(result.undone[:_SHOWN])}."
    if result.restored:
        text += f" Read these files again before you use them: {listed(result.restored, 30)}."
    return Aside(f"{text}]"), label_of_changes(changes)


def label_of_changes(changes: Sequence[Change]) -> Label:
    return OUTSIDE if any(change.cause.label.marked for change in changes) else OWNER


async def tell_the_model(context: Context, session: str, result: Undone, changes: Sequence[Change]) -> None:
    """It would otherwise go on as if its change stood. A conversation that is busy sees that for itself."""
    if session and result.undone:
        with suppress(HestiaError):
            async with holding(context.app, await context.app.store.log.claim(session), Watcher()) as run:
                aside, label = word_for_the_model(result, changes)
                await run.log.append(aside, label=label)
