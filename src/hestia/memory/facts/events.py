"""The day of the event that a note or a fact announces. A model reads it, and it is kept beside the words."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from hestia.agent.consult import Metered
from hestia.agent.typed_answer import typed_answer
from hestia.app.actions import App
from hestia.core.ports.store import derived_id
from hestia.memory.entries import NOTES, parse
from hestia.memory.facts.dates import day_in, next_time

_FURTHEST_DAYS = 3653


class Event(Struct, frozen=True):
    day: date
    yearly: bool


class _Answer(Struct):
    kind: Literal["none", "once", "yearly"]
    day: str


def instructions(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text(encoding="utf-8")


async def read_event(model: Metered, text: str, said: date | None, today: date) -> Event | None:
    """`said` is None for a note that was written by hand, nobody knows when."""
    when = f"Written on {said:%A %Y-%m-%d}" if said else f"Written at some time before {today}"
    answer = await typed_answer(model, instructions("event"), f"{when}: {text}", _Answer)
    if answer is None or answer.kind == "none" or not (said or any(map(str.isdigit, text))):
        return None
    start, written = said or today, day_in(text, said or today)
    day = day_in(answer.day, None) or written
    # A small model miscounts, so a day that is written out wins over its own.
    if not (day := written if written and model.small else day):
        return None
    if answer.kind == "yearly":
        return Event(day if (day.month, day.day) == (2, 29) else next_time(day, start), True)
    return Event(day, False) if 0 <= (day - start).days <= _FURTHEST_DAYS else None


async def is_read(app: App, note: str) -> bool:
    return await app.store.cursors.get(_name(note)) is not None


async def event_of(app: App, note: str) -> Event | None:
    number = await app.store.cursors.get(_name(note))
    return Event(date.fromordinal(abs(number)), number < 0) if number else None


async def keep_event(app: App, note: str, event: Event | None) -> None:
    """As one number: that of its day, negative if it is yearly, or 0 for no event."""
    number = event.day.toordinal() if event else 0
    await app.store.cursors.set(_name(note), -number if event and event.yearly else number)


def _name(note: str) -> str:
    return f"event {derived_id(note)}{derived_id(note, 'event')}"


async def dates_beside(app: App, notes: Sequence[str], small: bool) -> dict[str, str]:
    """For the prompt, so that a "tomorrow" stays right: a note's event, or until it is read the day it was written."""
    if not notes or app.home.borrowed or not app.config.settings.facts.reconcile:
        return {}
    found, unread = {}, []
    for note in notes:
        if (event := await event_of(app, note)) and not event.yearly:
            found[note] = f" (on {event.day})"
        elif not small and not await is_read(app, note):
            unread.append(note)
    written = await days_written(app) if unread else {}
    return found | {note: f" (written {written[note]:%Y-%m-%d})" for note in unread if note in written}


async def days_written(app: App) -> dict[str, datetime]:
    """When each entry of the notes was first saved, in the owner's zone."""
    history = await app.store.notes.history(list(NOTES.values()), 1000)
    return {
        entry.text: change.time.astimezone(app.config.zone)
        for change in history
        for entry in parse(change.after)
    }
