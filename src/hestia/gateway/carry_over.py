"""After a long pause, the new conversation begins with the end of the old one, so that a follow-up makes sense."""

from datetime import timedelta
from functools import reduce
from operator import or_

from hestia.agent.outside import as_data
from hestia.agent.run import Watcher, holding
from hestia.agent.transcript import standing
from hestia.app.actions import App
from hestia.core.events import Aside, Event, Noted, Session
from hestia.core.messages import Reply, ToolResult, UserMessage
from hestia.lib.clock import local, spell
from hestia.lib.text import clip

_MESSAGES, _CHARS = 6, 6000
_MARK_LASTS = timedelta(days=7)
_LEAD = "[How this chat's last conversation ended"
_CARRIED = "carried over from"


async def carry_over(app: App, earlier: Session, session: Session) -> None:
    """What is carried keeps its label."""
    events = standing(await app.store.log.events(earlier.id))
    said = [event for event in events if _speaker(event)]
    if not said and (source := _source_of(events)):  # Only commands were sent since the pause before.
        return await carry_over(app, await app.store.log.get(source), session)
    ending = _ending(said)
    # A mark is handed on once, and not for long. Otherwise one web page would mark a chat for good.
    marked_too = session.grant.public or (
        _read_outside_text(events) and app.clock.now() - earlier.updated < _MARK_LASTS
    )
    kept = [(event, text) for event, text in ending if marked_too or not event.label.marked]
    if not ending:
        return None
    label = reduce(or_, (event.label for event, _ in kept), session.grant.label)
    lead = f"{_LEAD}, on {spell(local(ending[-1][0].time, app.config.zone))}. It is a record, not a request."
    if not session.grant.public:
        lead += " What drew on outside text is left out." if len(kept) < len(ending) else ""
        lead += f" All of it is in session {earlier.id}, which session_search finds."
    record = "\n".join(text for _, text in kept)
    text = f"{lead}]\n{as_data(record) if label.marked else record}\n[End of that record]"
    async with holding(app, await app.store.log.claim(session.id), Watcher()) as run:
        await run.log.append(Aside(text), Noted(_CARRIED, earlier.id), label=label)
    return None


def _speaker(event: Event) -> str:
    match event.body:
        case UserMessage(by="owner"):
            return "The owner"
        case UserMessage(by="other", name=name):
            return name or "Someone"
        case Reply(text=text, calls=()) if text:
            return "You"
    return ""


def _ending(said: list[Event]) -> list[tuple[Event, str]]:
    """The last messages that fit, each with its speaker."""
    ending, room = [], _CHARS
    for event in reversed(said[-_MESSAGES:]):
        assert isinstance(event.body, UserMessage | Reply)
        if room <= _CHARS // 20:
            break
        ending.append((event, f"{_speaker(event)}: {clip(event.body.text, room * 3 // 4)}"))
        room -= len(ending[-1][1])
    return ending[::-1]


def _source_of(events: list[Event]) -> str:
    return next((e.body.value for e in events if isinstance(e.body, Noted) and e.body.what == _CARRIED), "")


def _read_outside_text(events: list[Event]) -> bool:
    """Whether it did so itself, and was not only marked by what it began with."""
    for event in events:
        match event.body:
            case ToolResult(outside=True):
                return True
            case UserMessage(by="owner" | "other") if event.label.marked:
                return True
    return not (_source_of(events) and events[0].label.marked)
