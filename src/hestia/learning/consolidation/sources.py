"""What has not been consolidated yet: the owner's own messages, and the notes and facts that stand alone.

Nothing that holds outside text is a source, so no page and no promoted note can be worded by it.
"""

from datetime import datetime, timedelta

from msgspec import Struct

from hestia.core import citations
from hestia.core.facts import Utterance
from hestia.core.messages import Reply
from hestia.learning.curator.state import Visit
from hestia.lib.text import clip, shorten
from hestia.memory import entries
from hestia.memory.entries import NOTES
from hestia.memory.notes import enabled

READ_TO = "consolidation read to"
BY = "consolidation"
SAID = "You said"
_MOST = 30
_TEXT_CHARS, _CONTEXT_CHARS = 1500, 240


class Source(Struct, frozen=True):
    block: str
    time: datetime
    origin: str
    """For the owner: which message, note or fact it is."""
    text: str
    answers: str = ""
    """What Hestia had said just before. It helps to read the message, and is no source itself."""
    event: int = 0


async def messages(visit: Visit, days: int, room: int) -> list[Source]:
    app = visit.app
    after = await app.store.cursors.get(READ_TO) or 0
    said = await app.store.facts.said(after, app.clock.now() - timedelta(days=days), _MOST)
    return within([await _of_message(visit, one) for one in said], room)


async def _of_message(visit: Visit, message: Utterance) -> Source:
    before = await visit.app.store.log.events(message.session, max(0, message.seq - 3))
    replies = [e for e in before if e.seq < message.seq and isinstance(e.body, Reply) and not e.label.marked]
    answers = next((e.body.text for e in reversed(replies) if isinstance(e.body, Reply)), "")
    time = message.time.astimezone(visit.app.config.zone)
    return Source(
        block=citations.of_message(message.session, message.seq),
        time=time,
        origin=f"{SAID} at {time:%H:%M}, in session {message.session}, message {message.seq}",
        text=clip(message.text, _TEXT_CHARS),
        answers=clip(answers, _CONTEXT_CHARS),
        event=message.id,
    )


async def notes_and_facts(visit: Visit) -> list[Source]:
    """A fact that was read from a message is left to that message."""
    app, found = visit.app, []
    now = app.clock.now().astimezone(app.config.zone)
    history = await app.store.notes.history(list(NOTES.values()), 10_000)
    for name in (NOTES[target] for target in enabled(app)):
        for entry in entries.unmarked(await app.store.notes.lines(name)):
            made = next(
                (one for one in history if entry.text in one.after and entry.text not in one.before), None
            )
            if not made or made.by != BY:
                time, origin = made.time.astimezone(now.tzinfo) if made else now, f"A note in {name}"
                found.append(
                    Source(citations.of_note(entry.text), time, origin, shorten(entry.text, _TEXT_CHARS))
                )
    for fact in await app.store.facts.all():
        if fact.held_at(None) and not fact.label.marked and fact.origin != "extracted":
            time = fact.valid_from.astimezone(now.tzinfo)
            found.append(
                Source(citations.of_fact(fact.id), time, f"Fact {fact.id}", shorten(fact.text, _TEXT_CHARS))
            )
    return found


async def unread(visit: Visit, sources: list[Source]) -> list[Source]:
    return [one for one in sources if not await visit.seen("source", one.block)]


def within(sources: list[Source], room: int) -> list[Source]:
    """The first of them, and as many more as fit."""
    taken: list[Source] = []
    for source in sources[:_MOST]:
        if (room := room - len(source.text) - len(source.answers) - 60) < 0 and taken:
            break
        taken.append(source)
    return taken


async def mark_read(visit: Visit, sources: list[Source]) -> None:
    if last := max(source.event for source in sources):
        await visit.app.store.cursors.set(READ_TO, last)
    for source in sources:
        if not source.event:
            await visit.settle("source", source.block)
