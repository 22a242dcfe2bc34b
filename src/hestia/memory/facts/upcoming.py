"""Dated facts and notes that are near."""

from datetime import date, timedelta

from msgspec import Struct

from hestia.app.actions import Context
from hestia.core.labels import PRIVATE
from hestia.lib.words import words
from hestia.memory.entries import NOTES, unmarked
from hestia.memory.facts.dates import next_time
from hestia.memory.facts.events import event_of
from hestia.memory.facts.retractions import without_retracted
from hestia.memory.notes import enabled

NEAR = timedelta(days=7)


class Upcoming(Struct, frozen=True):
    date: date
    text: str


async def upcoming(context: Context, today: date) -> list[Upcoming]:
    facts = await context.app.store.facts.all(dated=True) if "facts" in context.grant.reads else []
    facts = await without_retracted(context, [fact for fact in facts if not fact.label.marked])
    dated = [(fact.text, fact.day, fact.yearly) for fact in facts]
    if "notes" in context.grant.reads:
        context.mark(PRIVATE)
        for target in enabled(context.app):
            noted = unmarked(await context.app.store.notes.lines(NOTES[target]))
            for entry in noted:
                if event := await event_of(context.app, entry.text):
                    dated.append((entry.text, event.day, event.yearly))
    found: dict[object, Upcoming] = {}
    for text, day, yearly in dated:
        if day and today <= (day := next_time(day, today) if yearly else day) <= today + NEAR:
            found.setdefault(words(text), Upcoming(day, text))
    return sorted(found.values(), key=lambda item: item.date)
