"""The daemon's deferred pass that takes facts from the owner's own messages.

The model sees those messages and what is already saved: no reply and no tool result. So outside text cannot
become a fact this way, and a fact that is recalled does not multiply.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.consult import Metered, auxiliary, objects_in
from hestia.app.actions import App, Context
from hestia.core.facts import Utterance
from hestia.core.labels import PRIVATE
from hestia.core.messages import Request, UserMessage
from hestia.core.stream import discard
from hestia.lib.errors import HestiaError, ModelError, Refused
from hestia.lib.text import clip, shorten
from hestia.lib.words import words
from hestia.memory.facts.add import Claim, draft, learn
from hestia.memory.facts.reconciling import nearest

BATCH = 30
_TRIES = 3
_MESSAGE_CHARS = 1500
_KNOWN = 30


class _Unread(HestiaError):
    """The model was reached and could not read these messages."""


class _Alias(Struct):
    name: str
    alias: str


class _Found(Struct):
    message: int
    text: str
    subject: str = ""
    slot: str = ""
    entities: tuple[str, ...] = ()
    aliases: tuple[_Alias, ...] = ()
    replaces: tuple[int, ...] = ()


async def extract_facts(app: App) -> datetime | None:
    """Reads one batch if it is due. Returns when to come back, or None if nothing waits."""
    settings = app.config.settings.facts
    if not settings.extract or not (batch := await app.store.facts.unread(BATCH)):
        return None
    # One call for a whole conversation, once it has gone quiet, costs far less than one for each message.
    due = batch[0 if len(batch) == BATCH else -1].time + timedelta(minutes=settings.extract_after_minutes)
    if due > app.clock.now():
        return due
    if any(len(words(message.text[:_MESSAGE_CHARS])) > 1 for message in batch):
        context = Context(app, "job", app.config.workspace)
        model = await auxiliary(context, "facts")
        if not model.tiny:
            # A batch that would not fit a small window is read in parts.
            while (
                len(batch) > 1 and sum(min(len(m.text), _MESSAGE_CHARS) for m in batch) > model.context_length
            ):
                batch = batch[: len(batch) // 2]
            try:
                await _read(app, model, batch)
            except _Unread:
                if await app.store.facts.count_failure() < _TRIES:
                    raise
                await _skip_one(app, model, batch)
                return app.clock.now()
    await app.store.facts.mark_read(batch[-1].id)
    return app.clock.now()


async def _read(app: App, model: Metered, batch: list[Utterance]) -> None:
    request, known = await _request(app, batch)
    try:
        reply = await model.reply(request, discard)
    except ModelError as error:
        if error.fault in ("bad_request", "too_long"):
            raise _Unread(str(error)) from error
        raise
    found = _parsed(reply.text)
    if model.small:  # It ends a fact only when it is asked about that one pair.
        found = [replace(item, slot="", replaces=()) for item in found]
    await _learn(app, batch, found, known)


async def _skip_one(app: App, model: Metered, batch: list[Utterance]) -> None:
    """Reads a failing batch by halves, up to the first message that fails by itself."""
    alone = len(batch) == 1
    while batch and not alone:
        half = batch[: max(1, len(batch) // 2)]
        try:
            await _read(app, model, half)
        except _Unread:
            batch, alone = half, len(half) == 1
        else:
            await app.store.facts.mark_read(half[-1].id)
            batch = batch[len(half) :]
    if alone:
        await app.store.facts.mark_read(batch[0].id, skipped=True)


async def _request(app: App, batch: list[Utterance]) -> tuple[Request, set[int]]:
    texts = [clip(message.text, _MESSAGE_CHARS) for message in batch]
    known = await nearest(app, " ".join(texts), _KNOWN)
    case = {
        "known_facts": [{"id": fact.id, "text": fact.text} for fact in known],
        "already_saved": await _already_saved(app, batch),
        "messages": [
            {"number": number, "day": f"{message.time.astimezone(app.config.zone):%A %Y-%m-%d}", "text": text}
            for number, (message, text) in enumerate(zip(batch, texts, strict=True), 1)
        ],
    }
    system = (Path(__file__).with_name("prompts") / "extract.md").read_text(encoding="utf-8")
    return Request(system, (UserMessage(msgspec.json.encode(case).decode(), by="hestia"),)), {
        fact.id for fact in known
    }


async def _already_saved(app: App, batch: list[Utterance]) -> list[str]:
    """The receipts of what the chats have put in the notes since these messages."""
    firsts = {message.session: message.seq for message in reversed(batch)}
    return [
        clip(change.text, _MESSAGE_CHARS)
        for session, seq in firsts.items()
        for change in await app.store.changes.latest(-1, session, seq)
        if change.kind == "note"
        and change.subject.startswith("memories/")
        and change.state == "standing"
        and not change.cause.label.marked
    ][:BATCH]


def _parsed(text: str) -> list[_Found]:
    """Raises for a reply that is cut off or is something else, so that the same batch is tried again."""
    answer = next(
        (found["facts"] for found in objects_in(text) if isinstance(found.get("facts"), list)), None
    )
    if answer is None:
        raise _Unread(f"Asked for facts, the model answered {shorten(text, 80)!r}.")
    found = []
    for item in answer[:100]:
        with suppress(msgspec.ValidationError, AttributeError):
            found.append(
                msgspec.convert({k: v for k, v in item.items() if v is not None}, _Found, strict=False)
            )
    return found


async def _learn(app: App, batch: list[Utterance], found: list[_Found], known: set[int]) -> None:
    for item in sorted(found, key=lambda item: item.message):
        message = batch[item.message - 1] if 1 <= item.message <= len(batch) else None
        # A claim that shares no word with its message was copied from the known facts, or made up.
        if message is None or not words(item.text) & words(message.text):
            continue
        replaces = tuple(id for id in item.replaces if id in known)
        with suppress(Refused):
            claim = Claim(item.text, item.subject, item.slot, item.entities, replaces)
            fact = draft(claim, "extracted", message.time, PRIVATE)
            aliases = {
                pair.alias: pair.name for pair in item.aliases if pair.alias.strip() and pair.name.strip()
            }
            await learn(app, replace(fact, session=message.session, seq=message.seq, pending=True), aliases)
