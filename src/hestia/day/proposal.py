"""Chooses at most three priorities to propose, with no model."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import date, timedelta

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.labels import OWNER, Label
from hestia.core.stream import Notice
from hestia.core.tasks import OPEN, Task
from hestia.day.cache import UNANSWERED, scratch
from hestia.day.numbering import STRUCK, digest, keep_shown, shown_on
from hestia.day.priorities import DONE, PUT_OFF, Priority, is_confirmed, left_over, revise_day, with_states
from hestia.day.progress import link_to, names_aim, next_step, progress_until
from hestia.day.todos.finding import as_priority, every_todo, open_todos
from hestia.day.views import inert, midnight, relative
from hestia.goals.cards import ENDED, named_in, on_board, state_of, urgency
from hestia.goals.wording import current_day, day_of, one_line
from hestia.lib.errors import Refused
from hestia.memory.facts.upcoming import upcoming
from hestia.memory.vault.daily import note_of

MOST = 3
_REPEAT_COST = 15
"""Taken off for each choice of the same kind, so that a pile of leftovers cannot hide every goal."""
_URGENCY = {"highest": 12, "high": 8, "medium": 4, "low": -8, "lowest": -12}


class Candidate(Struct, frozen=True):
    kind: str
    weight: float
    text: str
    reason: str
    label: Label = OWNER
    """Of the text, which goes into the note."""
    done: bool = False


GONE = Candidate("gone", 0, "(done or removed since)", "it will be left out")
REJECTED = Candidate("rejected", 0, "", "")
"""It is shown nowhere, and only keeps the others at their numbers."""


async def shortlist(context: Context, day: date, most: int) -> list[Candidate]:
    """The best first. A list that is longer than a proposal is for a model, and has to-dos with no day too."""
    rest, chosen = await _candidates(context, day), list[Candidate]()
    if most > MOST:
        rest += await _undated(context)
    while rest and len(chosen) < most:
        best = max(rest, key=lambda c: c.weight - _REPEAT_COST * sum(c.kind == o.kind for o in chosen))
        chosen.append(best)
        rest = [other for other in rest if other.text != best.text]
    return chosen


def note_proposal(context: Context, day: date, chosen: Sequence[Candidate]) -> None:
    """It stands for the rest of the day, so that a reply or a number means what the owner saw."""
    keep_shown(context.app, day, [digest(candidate.text) for candidate in chosen])


def await_answer(context: Context) -> None:
    if context.caller != "api":
        with suppress(OSError):
            scratch(context.app, UNANSWERED).touch()


def as_proposed(chosen: Sequence[Candidate]) -> list[Priority]:
    return [
        Priority(one.text, one.done, one.reason, number)
        for number, one in enumerate(chosen, 1)
        if one is not REJECTED
    ]


async def pending(context: Context, day: date) -> list[Candidate]:
    """The unconfirmed proposal as it was shown. What has been done or removed since keeps its place."""
    if not (shown := shown_on(context.app, day)) or await is_confirmed(context, day):
        return []
    known = {digest(one.text): one for one in reversed(await _candidates(context, day))}
    known |= {key: REJECTED for key in shown if key.startswith(STRUCK)}
    if not known.keys() >= set(shown):
        ticked = [
            Candidate("to-do", 0, as_priority(todo), "done", todo.label, done=True)
            for todo in await every_todo(context)
            if todo.box.is_done
        ]
        known = {digest(one.text): one for one in (*ticked, *await _undated(context))} | known
    return [known.get(key, GONE) for key in shown]


async def adopt_proposal(context: Context) -> None:
    """Before a tick begins the day's list, which would otherwise have other items than the owner saw."""
    day = current_day(context)
    if not (chosen := [one for one in await pending(context, day) if one not in (GONE, REJECTED)]):
        return
    if marked := [one.text for one in chosen if one.label.marked]:
        await context.app.store.notes.mark(await note_of(context, day), marked)
    wanted = {one.text: DONE if one.done else " " for one in chosen}
    wanted |= {text: PUT_OFF for text, _ in await left_over(context, day) if text not in wanted}
    await revise_day(
        context, day, lambda note: with_states(note, wanted), "priority", "hestia", OWNER, carry=False
    )


async def _candidates(context: Context, day: date) -> list[Candidate]:
    tasks = sorted(await on_board(context, OPEN), key=urgency)
    ended = await on_board(context, ENDED, midnight(context, day, -1))
    finished = [task for task in ended if state_of(task) == "done"]
    left = [
        Candidate("leftover", 70, text, "left over", label)
        for text, label in await left_over(context, day)
        if not named_in(text, finished) or named_in(text, tasks)
    ]
    found = [*left, *[c async for c in _due(context, day, tasks, left)], *await _due_todos(context, day)]
    try:
        found += [c async for c in _towards_aims(context, day, found)]
    except Refused as error:
        context.emit(Notice(str(error), "warning"))
    aside = replace(context, label=OWNER)
    for item in await upcoming(aside, day):
        # A note with today's date may only say when it was written, and leaves nothing to prepare for.
        if 0 < (days := (item.date - day).days) <= 2:
            text, when = inert(one_line(item.text, 200)), relative(item.date, day)
            found.append(Candidate("date", 80 - 15 * days, text, f"that is {when}", aside.label))
    return sorted(found, key=lambda candidate: -candidate.weight)


async def _due(
    context: Context, day: date, tasks: list[Task], left: list[Candidate]
) -> AsyncIterator[Candidate]:
    for task in tasks[:20]:
        if task.due and (days := ((due := day_of(context, task.due)) - day).days) <= 3:
            weight = (95 if days <= 0 else 85 - 10 * days) + max(-4, min(task.priority, 4))
            reason = f"{'was' if days < 0 else 'is'} due {relative(due, day)}"
            same = next((other for other in left if named_in(other.text, [task])), None)
            yield replace(same or await _for_task(context, task), kind="card", weight=weight, reason=reason)


async def _due_todos(context: Context, day: date) -> list[Candidate]:
    found = []
    for todo in await open_todos(context, day + timedelta(days=3)):
        assert todo.day
        days = (todo.day - day).days
        # What has been late for weeks is less likely to matter today than what is due now.
        weight = 95 + max(days, -60) if days <= 0 else 85 - 10 * days
        what = "due" if todo.day == todo.box.day("due") else "planned for"
        reason = f"{'was' if days < 0 else 'is'} {what} {relative(todo.day, day)}"
        weight += _URGENCY.get(todo.box.get("priority"), 0)
        found.append(Candidate("to-do", weight, as_priority(todo), reason, todo.label))
    return found


async def _undated(context: Context) -> list[Candidate]:
    return [
        Candidate(
            "undated",
            20 + _URGENCY.get(todo.box.get("priority"), 0),
            as_priority(todo),
            "has no day",
            todo.label,
        )
        for todo in await open_todos(context)
        if not todo.day
    ]


async def _towards_aims(context: Context, day: date, others: list[Candidate]) -> AsyncIterator[Candidate]:
    for progress in await progress_until(context, day):
        aim, waiting = progress.aim, sorted((t for t in progress.tasks if t.status in OPEN), key=urgency)
        if aim.status != "active" or any(names_aim(other.text, aim) for other in others):
            continue
        weight, reasons = 30.0, []
        if aim.target:
            days = (aim.target - day).days
            weight += 50 * 30 / (30 + max(days, 0))
            reasons.append(f"its target {'was' if days < 0 else 'is'} {relative(aim.target, day)}")
        if progress.stalled(day):
            weight += 20
            reasons.append(f"no progress since {progress.last}" if progress.last else "no progress yet")
        text, label = f"Take a step towards {link_to(aim)}", progress.label
        if task := next((t for t in waiting if not any(named_in(o.text, [t]) for o in others)), None):
            step = await _for_task(context, task)
            text, label = f"{step.text} for {link_to(aim)}", label | step.label
        elif waiting:
            continue
        elif todo := await next_step(context, aim):
            if todo.day:  # It is proposed when its day nears.
                continue
            text, label = as_priority(todo), label | todo.label
            reasons.insert(0, f"it serves {link_to(aim)}")
        yield Candidate("aim", weight, inert(text), ", and ".join(reasons) or "a long-term goal", label)


async def _for_task(context: Context, task: Task) -> Candidate:
    text = f"{inert(one_line(task.title, 200))} ({task.id})"
    return Candidate("card", 0, text, "", await context.app.store.log.label(task.session))
