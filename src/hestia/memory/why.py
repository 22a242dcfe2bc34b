"""Where a belief came from, and what has happened to it since."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from hestia.app.actions import Context, action
from hestia.core.citations import whose_page
from hestia.core.facts import Fact
from hestia.core.grants import PERSONAL_LAYERS, Effect
from hestia.core.messages import UserMessage
from hestia.core.ports.notes import NoteChange
from hestia.core.ports.search import Query
from hestia.lib.clock import local, spell
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import shorten
from hestia.lib.words import words
from hestia.memory import entries
from hestia.memory.entries import NOTES
from hestia.memory.facts.matching import asked_words
from hestia.memory.facts.retractions import without_retracted
from hestia.memory.facts.trust import trust
from hestia.memory.notes import list_entries
from hestia.memory.pages import read_pages, source_of
from hestia.memory.recall import search
from hestia.memory.vault.find import find

_HOW = {"owner": "Given by you", "extracted": "Taken from your message", "model": "Saved by the model"}


class Step(Struct, frozen=True):
    time: datetime
    what: str
    session: str | None = None
    said: str = ""
    """The owner's message that led to it."""


class Belief(Struct, frozen=True):
    layer: str
    ref: str
    text: str
    current: bool
    source: str
    history: list[Step]
    trust: float | None = None


def _show(beliefs: list[Belief]) -> str:
    lines = []
    for belief in beliefs:
        state = ([] if belief.current else ["no longer current"]) + (
            ["from outside text"] if belief.source == "outside" else []
        )
        state += [f"trust {belief.trust:.2f}"] if belief.trust is not None else []
        lines.append(f"{belief.text}  [{', '.join([belief.layer, belief.ref, *state])}]")
        for step in belief.history:
            lines.append(
                f"  {spell(step.time)}  {step.what}"
                + (f", in session {step.session}" if step.session else "")
            )
            if step.said:
                lines.append(f"    You had said: “{step.said}”")
        if not belief.history:
            lines.append("  Written by hand: Hestia has no record of changing it.")
    return "\n".join(lines)


@action("memory.why", [Effect("recall", layer) for layer in PERSONAL_LAYERS], show=_show)
async def why(context: Context, text: str) -> list[Belief]:
    """Show the source and the history of what Hestia believes about something."""
    asked = asked_words(text, (await context.app.store.facts.known()).aliases)

    def bears(claim: str) -> bool:
        return 3 * len(asked & words(claim)) >= 2 * len(words(text)) > 0

    changes = await context.app.store.notes.history(list(NOTES.values()), 10_000)
    found = []
    for entry in await list_entries(context):
        if text.strip() == entry.id or bears(entry.text):
            steps, source = await _note_steps(context, entry.text, changes)
            found.append(
                Belief(
                    layer="notes",
                    ref=f"{entry.target}:{entry.id}",
                    text=entry.text,
                    current=True,
                    source=source,
                    history=steps,
                )
            )
    for change in changes:
        for gone in entries.parse(change.before) if not entries.parse(change.after) else ():
            if bears(gone.text) and gone.text not in [belief.text for belief in found]:
                steps, source = await _note_steps(
                    context, gone.text, [c for c in changes if c.id < change.id]
                )
                steps.append(await _step(context, change, "Removed"))
                found.append(
                    Belief(
                        layer="notes",
                        ref=change.note,
                        text=gone.text,
                        current=False,
                        source=source,
                        history=steps,
                    )
                )
    facts = await context.app.store.facts.keyed([f"w:{word}" for word in asked], 50)
    found += [await _fact(context, fact) for fact in facts if bears(fact.text)][:10]
    found += await _on_pages(context, text, bears)
    [hits] = await search(context, [text], Query("", 5, ("vault", "lessons", "conversations")))
    for hit in hits:
        if whose_page(hit.ref.removeprefix("vault/")):
            continue
        if bears(hit.text) and (hit.layer != "conversations" or not found):
            steps = (
                [Step(hit.time, f"Said by the {hit.role}", hit.session)] if hit.session and hit.time else []
            )
            written = (
                await context.app.store.notes.history([hit.ref.partition("#")[0]], 5) if not steps else []
            )
            steps += [await _step(context, change, "The note was changed") for change in reversed(written)]
            found.append(
                Belief(
                    layer=hit.layer,
                    ref=hit.ref,
                    text=shorten(hit.text, 200),
                    current=not hit.outdated,
                    source=hit.source,
                    history=steps,
                )
            )
    if note := await _named_note(context, text):
        found = [note, *(belief for belief in found if belief.ref.partition("#")[0] != note.ref)]
    if not found:
        raise NotFound(f"Hestia holds no belief about {text!r}. `hestia recall` searches more loosely.")
    return found


async def _on_pages(context: Context, text: str, bears: Callable[[str], bool]) -> list[Belief]:
    """The lines of the memory pages that bear on the text, or that cite the source which it names."""
    app, found = context.app, list[Belief]()
    for page in await read_pages(app):
        for line in page.lines:
            if bears(f"{page.title} {line.text}") or text.strip(" ^") in {
                block for _, block in line.citations
            }:
                steps = [step for one in line.citations if (step := await _cited(context, *one))]
                found.append(Belief("pages", page.name, line.text, line.current, "owner", steps))
    return found


async def _cited(context: Context, note: str, block: str) -> Step | None:
    with suppress(ValueError):  # The owner has renamed the note.
        day = datetime.fromisoformat(note.rpartition("/")[2]).replace(tzinfo=context.app.config.zone)
        origin, said = await source_of(context.app, note, block) or ("Its source has been removed", "")
        if message := re.fullmatch(r"You said at (\d\d):(\d\d), in session (.+), message (\d+)", origin):
            time = day.replace(hour=int(message[1]), minute=int(message[2]))
            return Step(time, f"Consolidated from your message {message[4]}", message[3], said)
        return Step(day, origin, None, said)
    return None


async def _named_note(context: Context, path: str) -> Belief | None:
    """A note that is asked about by its path, with what Hestia has changed in it."""
    notes = context.app.store.notes
    with suppress(NotFound, Refused):
        if path.lower().endswith(".md"):
            name = (await find(context, path))[0]
            text, label = await notes.read(name)
            context.mark(label)
            steps = [
                await _step(context, change, "Written" if change.why == "create" else "Changed")
                for change in reversed(await notes.history([name], 10))
            ]
            return Belief("vault", name, shorten(text, 200), True, label.source, steps)
    return None


async def _note_steps(context: Context, text: str, changes: list[NoteChange]) -> tuple[list[Step], str]:
    """Follows an entry back through the texts that it replaced."""
    steps: list[Step] = []
    source = "owner"
    for change in changes:
        before, after = (
            [entry.text for entry in entries.parse(part)] for part in (change.before, change.after)
        )
        if text in after and text not in before:
            earlier = next((old for old in before if old not in after), None)
            what = f"Changed from “{shorten(earlier, 100)}”" if earlier else "Added"
            steps.insert(0, await _step(context, change, what))
            source = "outside" if change.label.marked else source
            if earlier is None:
                break
            text = earlier
    return steps, source


async def _step(context: Context, change: NoteChange, what: str) -> Step:
    by, _, session = change.by.partition(" in session ")
    said = await _said(context, session, change.time) if session else ""
    return Step(local(change.time, context.app.config.zone), f"{what} by {by}", session or None, said)


async def _said(context: Context, session: str, by: datetime, seq: int | None = None) -> str:
    events = await context.app.store.log.events(session)
    own = [
        e.body for e in events if (e.seq == seq if seq else e.time <= by) and isinstance(e.body, UserMessage)
    ]
    return next((shorten(said.text, 200) for said in reversed(own) if said.by == "owner"), "")


def _decided(ended: Fact) -> str:
    return f", as the {ended.ended_by} decided" if ended.ended_by and not ended.withdrawn else ""


async def _fact(context: Context, fact: Fact) -> Belief:
    zone, store = context.app.config.zone, context.app.store
    context.mark(fact.label)
    asked = fact.session and fact.origin != "owner"
    said = await _said(context, str(fact.session), fact.confirmed, fact.seq) if asked else ""
    steps = [Step(local(fact.valid_from, zone), _HOW[fact.origin], fact.session, said)]
    every = {other.id: other for other in await store.facts.all()}
    for old in (every[id] for id in fact.replaces if id in every):
        steps.append(Step(local(fact.valid_from, zone), f"It took the place of “{old.text}”{_decided(old)}"))
    if fact.confirmations:
        steps.append(Step(local(fact.confirmed, zone), f"Confirmed, {fact.confirmations} in all"))
    if fact.used:
        steps.append(Step(local(fact.used, zone), f"Used, {fact.uses} in all"))
    if fact.valid_until:
        successor = next((f", by “{new.text}”" for new in every.values() if fact.id in new.replaces), "")
        wrong = fact.withdrawn
        ended = ("Corrected" if wrong else "Superseded") + successor
        steps.append(Step(local(fact.confirmed if wrong else fact.valid_until, zone), ended))
    current = fact.held_at(None) and bool(await without_retracted(context, [fact]))
    steps.sort(key=lambda step: step.time)
    score = trust(fact, context.app.clock.now())
    return Belief(
        layer="facts",
        ref=f"fact:{fact.id}",
        text=fact.text,
        current=current,
        source=fact.label.source,
        history=steps,
        trust=score,
    )
