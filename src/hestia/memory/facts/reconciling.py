"""The daemon's deferred look at new facts and notes: whether one announces an event, and whether a fact ends another.

A model decides both. With no model or no clear answer, nothing is dated and both facts stand.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.consult import Metered, auxiliary
from hestia.agent.typed_answer import typed_answer
from hestia.app.actions import App, Context
from hestia.core.facts import Fact, Known
from hestia.core.ports.store import derived_id
from hestia.lib.errors import HestiaError
from hestia.lib.words import words
from hestia.memory import entries
from hestia.memory.entries import NOTES
from hestia.memory.facts.add import PENDING, retrying, save
from hestia.memory.facts.events import days_written, instructions, is_read, keep_event, read_event

COMPARED = 3
"""How many of the nearest facts a new one is compared with, each in a request of its own."""
_AT_ONCE = 10
_RANKED = 500
_NOTES_READ = "notes read for events"


class _Verdict(Struct):
    answer: Literal["both", "replaces"]


class _Possible(Struct):
    answer: Literal["yes", "no"]


async def reconcile_facts(app: App) -> datetime | None:
    """Returns when to come back, or None if nothing waits."""
    settings = app.config.settings.facts
    if not settings.reconcile or not (pending := await app.store.facts.keyed([PENDING], 200)):
        return None
    pending.sort(key=lambda fact: fact.id)
    if (due := pending[0].confirmed + timedelta(minutes=settings.extract_after_minutes)) > app.clock.now():
        return due
    if (model := await _model(app)) is None:
        return None
    for fact in pending[:_AT_ONCE]:
        await _reconcile(app, model, await app.store.facts.get(fact.id))
    return app.clock.now()


async def _model(app: App) -> Metered | None:
    """This is no reason to look for a first model, or to download one."""
    if not app.models.is_chosen():
        return None
    model = await auxiliary(Context(app, "job", app.config.workspace), "facts")
    return None if model.tiny else model


async def _reconcile(app: App, model: Metered, new: Fact) -> None:
    said = new.confirmed.astimezone(app.config.zone).date()
    stands = new.held_at(None) and not new.label.marked
    event = await read_event(model, new.text, said, said) if stands and not new.day else None
    ends: list[tuple[Fact, Fact]] = []
    # A capable model that took the fact from a message was shown the nearest facts then.
    if stands and (model.small or new.origin != "extracted"):
        for other in await nearest(app, new.text, COMPARED, new):
            older, newer = sorted((other, new), key=lambda fact: (fact.valid_from, fact.id))
            if await _replaces(model, older.text, newer.text):
                ends.append((older, newer))

    async def attempt(known: Known) -> None:
        now = {
            id: await app.store.facts.get(id) for id in (new.id, *(one.id for pair in ends for one in pair))
        }
        now[new.id] = replace(now[new.id], pending=False)
        if event:
            now[new.id] = replace(now[new.id], day=event.day, yearly=event.yearly)
        for older, newer in ends:
            if now[older.id].held_at(None) and not now[newer.id].withdrawn:
                now[older.id] = replace(
                    now[older.id], valid_until=newer.valid_from, ended_by=f"model {model.name}"
                )
                now[newer.id] = replace(now[newer.id], replaces=(*now[newer.id].replaces, older.id))
        await save(app, known, now.values())

    await retrying(app, attempt)


async def nearest(app: App, text: str, limit: int, to: Fact | None = None) -> list[Fact]:
    """Current, unmarked facts: by meaning where there is an encoder, then by shared words, then the latest."""

    def usable(fact: Fact) -> bool:
        # One that came later and is pending makes the comparison itself.
        its_own = to is not None and (fact.id == to.id or (fact.pending and fact.id > to.id))
        return fact.held_at(None) and not fact.label.marked and not its_own

    keyed = list(filter(usable, await app.store.facts.keyed([f"w:{word}" for word in words(text)], 60)))
    latest = list(filter(usable, reversed(await app.store.facts.all())))[:_RANKED]
    found = list({fact.id: fact for fact in (*keyed, *latest)}.values())
    if len(found) > limit:
        with suppress(HestiaError):
            [places] = await app.store.search.rank([text[:2000]], [fact.text for fact in found], limit)
            found = list({fact.id: fact for fact in (*(found[place] for place in places), *found)}.values())
    return found[:limit]


async def _replaces(model: Metered, old: str, new: str) -> bool:
    verdict = await typed_answer(model, instructions("compare"), f"OLD: {old} / NEW: {new}", _Verdict)
    if verdict is None or verdict.answer == "both":
        return False
    if not model.small:
        return True
    # A small model has to come to the same answer when it is asked the other way round.
    possible = await typed_answer(model, instructions("confirm"), f"1. {old}\n2. {new}", _Possible)
    return possible is not None and possible.answer == "no"


async def read_notes(app: App) -> datetime | None:
    """Reads each new entry of the notes once, for an event."""
    store, settings = app.store, app.config.settings.facts
    if not settings.reconcile:
        return None
    lines = [await store.notes.lines(name) for name in NOTES.values()]
    texts = [
        entry.text
        for note in lines
        for entry in entries.parse("".join(line for line, label in note if not label.marked))
    ]
    if not texts or await store.cursors.get(_NOTES_READ) == (state := int(derived_id(*texts), 16)):
        return None
    written = await days_written(app)
    if (
        written
        and (due := max(written.values()) + timedelta(minutes=settings.extract_after_minutes))
        > app.clock.now()
    ):
        return due
    if unread := [text for text in texts if not await is_read(app, text)]:
        if (model := await _model(app)) is None:
            return None
        zone = app.config.zone
        for text in unread[-_AT_ONCE:]:
            said = written[text].date() if text in written else None
            today = app.clock.now().astimezone(zone).date()
            await keep_event(app, text, await read_event(model, text[:1000], said, today))
        return app.clock.now()
    await store.cursors.set(_NOTES_READ, state)
    return None
