"""The notes that the prompt lacks, and the vault's passages, as offers to `travel.py`."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hestia.app.actions import Context
from hestia.core.ports.search import Hit
from hestia.lib.errors import HestiaError
from hestia.lib.words import words
from hestia.memory import entries
from hestia.memory.entries import NOTES, Entry, Target, unmarked
from hestia.memory.facts.events import days_written
from hestia.memory.hits import excerpt
from hestia.memory.notes import enabled, limit_of, tell_of_overflow
from hestia.memory.travel import Candidate, Offer

_NOTE_CHARS = 600
_PASSAGE_CHARS = 400
_PASSAGES = 5
_ABOUT = {"user": "about the owner", "memory": "your own"}
_UNDATED = "0000-00-00"
"""Holds the place of a date, which is looked up only for the notes that travel."""
_RARE = 3
"""How many notes may hold a word that still points at them."""


async def notes_for(context: Context, message: str) -> Offer:
    found: dict[Candidate, Entry] = {}
    for target in enabled(context.app) if "notes" in context.grant.reads else ():
        for entry in await _not_in_prompt(context, target):
            about = ", ".join(filter(None, (_ABOUT[target], entry.heading.lstrip("# "))))
            line = f"- {excerpt(entry.text, message, _NOTE_CHARS)} (note, {about}, {_UNDATED})"
            found[Candidate(f"{entry.heading.lstrip('# ')}\n{entry.text}".strip(), line)] = entry

    async def dated(chosen: list[Candidate]) -> list[str]:
        written, lines = await days_written(context.app) if chosen else {}, []
        for one in chosen:
            text = found[one].text
            day = f"{written[text]:%Y-%m-%d}" if text in written else "undated"
            lines.append(f"{one.line.removesuffix(f'{_UNDATED})')}{day})")
        return lines

    worded = await asyncio.to_thread(_by_words, found, message) if found else []
    return Offer(worded=worded, memories=list(found), stored=bool(found), doubts_words=True, taken=dated)


async def _not_in_prompt(context: Context, target: Target) -> list[Entry]:
    """Those past the cap, or in a session under way, all that its prompt was made without."""
    try:
        every = unmarked(await context.app.store.notes.lines(NOTES[target]))
    except (HestiaError, OSError):
        return []  # The prompt's own section says so.
    limit = limit_of(context.app, target)
    if context.owner_said:
        await tell_of_overflow(context, target, len(every) - len(entries.within(every, limit)))
    if context.system:
        prompt = f"{context.system}\n"  # An entry's line ends there, or goes on with a date in brackets.
        return [e for e in every if not any(f"\n{entries.bullet(e)}{end}" in prompt for end in ("\n", " ("))]
    kept = set(entries.within(every, context.cap(limit, 16_000)))
    return [entry for entry in every if entry not in kept]


def _by_words(notes: Iterable[Candidate], message: str) -> list[Candidate]:
    """Those with words of the message that few others have, if they are a fair part of either."""
    said = words(message)
    held = {one: words(one.text[:_NOTE_CHARS]) for one in notes}
    holders = Counter(word for own in held.values() for word in own & said)
    shares = {
        one: sum(holders[word] <= _RARE for word in own & said) / max(1, min(len(own), len(said)))
        for one, own in held.items()
    }
    return sorted((one for one in held if shares[one] >= 1 / 3), key=lambda one: -shares[one])[:_RARE]


async def passages_for(context: Context, message: str) -> Offer:
    config = context.app.config
    if "vault" not in context.grant.reads:
        return Offer()

    async def of_hit(hit: Hit) -> Candidate | None:
        if hit.layer != "vault" or hit.label.marked:  # It would mark a chat that never asked for it.
            return None
        day = f", {hit.time.astimezone(config.zone):%Y-%m-%d}" if hit.time else ""
        line = f"- {excerpt(hit.text, message, _PASSAGE_CHARS)} ({' '.join(hit.ref.split())}{day})"
        return Candidate(hit.text, line, hit.label)

    stored = await asyncio.to_thread(any, map(_holds_a_file, config.shelves.values()))
    return Offer(most=_PASSAGES, of_hit=of_hit, indexed_words=True, stored=stored)


def _holds_a_file(shelf: Path) -> bool:
    """Apart from hidden ones, and from `core/`, which the prompt has."""
    for parent, folders, files in os.walk(shelf):
        top = Path(parent) == shelf
        folders[:] = [name for name in folders if name[0] != "." and not (top and name.lower() == "core")]
        if any(name[0] != "." for name in files):
            return True
    return False
