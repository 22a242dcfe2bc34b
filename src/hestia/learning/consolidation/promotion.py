"""Copies the facts that are often used into the notes that open every chat, and takes the copies out again.

No model has a say in this. Only a copy that stands as it was made is ever taken out, and its fact stays.
"""

from datetime import timedelta
from functools import partial

from hestia.core.facts import Fact
from hestia.core.labels import PRIVATE
from hestia.core.ports.notes import revise_note
from hestia.learning.consolidation.sources import BY
from hestia.learning.curator.state import Visit, bare_lines
from hestia.learning.curator.tidy import without
from hestia.lib.text import shorten
from hestia.lib.words import plain
from hestia.memory import entries
from hestia.memory.entries import NOTES
from hestia.memory.notes import enabled, limit_of

USES, MOST_A_NIGHT = 3, 3
_LATELY, _UNUSED = timedelta(days=14), timedelta(days=45)
_SHARE = 0.8
"""The rest of the note's room is left for the owner's next entries."""
_NOTE = NOTES["user"]


async def promote_and_demote(visit: Visit) -> None:
    app = visit.app
    if "user" not in enabled(app):
        return
    now = app.clock.now()
    facts = {
        fact.text: fact
        for fact in await app.store.facts.all()
        if fact.held_at(None) and not fact.label.marked
    }
    for text in await _promoted(visit):
        fact, note = facts.get(text), (await app.store.notes.read(_NOTE))[0]
        if not fact:
            await _demote(visit, text, "it no longer holds")
        elif now - max(fact.used or fact.confirmed, fact.confirmed) > _UNUSED:
            await _demote(visit, text, "it has not come up lately, and is still a fact")
        elif not _fits(note, limit_of(app, "user")):
            await _demote(visit, text, "your own notes need the room, and it is still a fact")
    known = {
        plain(e.text) for name in NOTES.values() for e in entries.parse((await app.store.notes.read(name))[0])
    }
    used = [
        one
        for one in facts.values()
        if one.used and now - one.used < _LATELY and plain(one.text) not in known
    ]
    promoted = 0
    for fact in sorted(used, key=lambda fact: -fact.uses):
        if promoted < MOST_A_NIGHT and fact.uses >= USES and not fact.day:
            promoted += await _promote(visit, fact)


async def _promoted(visit: Visit) -> list[str]:
    """Those that the owner has neither changed nor pinned."""
    notes, made = visit.app.store.notes, set[str]()
    for change in reversed(await notes.history([_NOTE], 10_000)):
        new = bare_lines(change.after) - bare_lines(change.before)
        made = made | new if change.by == BY else made - new
    return [e.text for e in entries.parse((await notes.read(_NOTE))[0]) if e.text in made and not e.pinned]


def _fits(note: str, limit: int) -> bool:
    every = entries.parse(note)
    return len(entries.within(every, limit)) == len(every)


async def _promote(visit: Visit, fact: Fact) -> bool:
    app, cursor = visit.app, f"consolidation promoted {fact.id}"
    # One that was demoted must earn its place again. One that the owner took out stays out.
    if (before := await app.store.cursors.get(cursor)) is not None and not 0 < before <= fact.uses - USES:
        return False

    def add(note: str) -> str:
        longer = entries.added(note, fact.text)
        return longer if _fits(longer, int(_SHARE * limit_of(app, "user"))) else note

    if not await revise_note(
        notes=app.store.notes, name=_NOTE, edit=add, why="promote", by=BY, label=PRIVATE
    ):
        return False
    await app.store.cursors.set(cursor, 0)
    await visit.changed(f"Every chat now knows “{shorten(fact.text, 100)}”, which is often used.", _NOTE)
    return True


async def _demote(visit: Visit, text: str, why: str) -> None:
    store = visit.app.store
    edit = partial(without, text=text)
    if await revise_note(notes=store.notes, name=_NOTE, edit=edit, why="demote", by=BY, label=PRIVATE):
        for fact in (one for one in await store.facts.all() if one.text == text):
            await store.cursors.set(f"consolidation promoted {fact.id}", fact.uses)
        await visit.changed(f"“{shorten(text, 100)}” left the notes: {why}.", _NOTE)
