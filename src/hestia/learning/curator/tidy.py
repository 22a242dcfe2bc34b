"""Takes doubles, losers of a conflict and stale entries out of notes, lessons and facts.

The model only points at entries. It writes none, and it is shown none that holds outside text.
"""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App, Context
from hestia.core.facts import Known
from hestia.core.labels import PRIVATE
from hestia.core.ports.notes import revise_note
from hestia.learning.curator.state import CURATOR, Visit, agents_lines, bare_lines
from hestia.learning.lessons import files
from hestia.lib.errors import NotFound
from hestia.lib.text import shorten
from hestia.lib.words import plain, words
from hestia.memory import entries
from hestia.memory.entries import NOTES
from hestia.memory.facts.add import retrying, save
from hestia.memory.facts.dates import day_in
from hestia.memory.notes import enabled

BATCH, _MOST_CHARS = 40, 500
_FACT_ENDED = "curator ended fact"


class Item(Struct, frozen=True):
    text: str
    ours: bool
    scope: str = ""
    """A heading or a topic, which may say when it holds."""
    note: str = ""
    fact: int = 0
    place: int = 0
    """Tells apart entries that are alike."""


class _Drop(Struct, frozen=True):
    drop: int
    why: Literal["double", "conflict", "stale"]
    keep: int | None = None


class _Verdicts(Struct, frozen=True):
    changes: list[_Drop]


async def layers(context: Context) -> dict[str, list[Item]]:
    """Within a file, and among the facts, the oldest come first."""
    app, notes = context.app, []
    for name in (NOTES[target] for target in enabled(app)):
        lines, made = await app.store.notes.lines(name), await agents_lines(app, [name])
        for entry in entries.parse("".join(line for line, _ in lines)):
            if not any(label.marked for _, label in lines[entry.start : entry.end]):
                notes.append(
                    Item(entry.text, bare_lines(entry.text) <= made, entry.heading, name, place=entry.start)
                )
    made = await agents_lines(app, ["lessons/"])
    lessons = [
        Item(one.text, bare_lines(one.text) <= made, f"{one.topic} {one.heading}".strip(), one.note, place=at)
        for at, one in enumerate(await files.read(context, ("hot", "warm")))
        if not one.label.marked
    ]
    facts = [
        Item(fact.text, fact.origin != "owner", fact.subject, fact=fact.id)
        for fact in await app.store.facts.all()
        if fact.held_at(None) and not fact.label.marked
    ]
    return {"notes": notes, "lessons": lessons, "facts": facts}


async def tidy(visit: Visit) -> None:
    visit.context.mark(PRIVATE)
    for layer, items in (await layers(visit.context)).items():
        firsts: dict[tuple[str, str], Item] = {}
        for item in sorted(items, key=lambda item: item.ours):
            first = firsts.setdefault((item.scope, plain(item.text)), item)
            if first is not item:
                await _drop(visit, item, "it is there twice")
        left = set(firsts.values())
        await _in_batches(visit, layer, [i for i in items if i in left and len(i.text) <= _MOST_CHARS])


def _key(visit: Visit, item: Item) -> tuple[str, str, bool]:
    """An entry is looked at again once the day that it names is well past."""
    day = day_in(item.text, None)
    return (
        "tidy",
        item.text,
        bool(day and day < visit.app.clock.now().date() - timedelta(days=7)),
    )


async def _in_batches(visit: Visit, layer: str, items: list[Item]) -> None:
    """Each holds new entries, filled up with the nearest of the others."""
    new = [item for item in items if not await visit.seen(*_key(visit, item))]
    if not (new and len(items) > 1 and visit.can_ask):
        return
    said = await asyncio.to_thread(lambda: {item: words(item.text) for item in items})
    size = BATCH if len(items) <= BATCH else BATCH // 2
    for start in range(0, len(new), size):
        if not (fresh := [item for item in new[start : start + size] if item in said]):
            continue
        near = await asyncio.to_thread(_nearest_first, said, fresh)
        chosen = set(list(dict.fromkeys(fresh + near))[:BATCH])
        batch = [item for item in items if item in chosen]
        shown = [{"n": n, "text": item.text, "under": item.scope} for n, item in enumerate(batch, 1)]
        case = {"today": str(visit.app.clock.now().date()), "kind": layer, "entries": shown}
        calls = visit.calls
        answer = await visit.ask("tidy", case, _Verdicts, f"Tidying {len(batch)} {layer}")
        if answer is None and calls == visit.calls:
            return
        if answer and not _sound(answer.changes, len(batch)):
            visit.note("failed", f"Tidying {len(batch)} {layer}: the model's answer does not add up.")
        elif answer:
            for change in answer.changes:
                await _judge(visit, change, batch)
                del said[batch[change.drop - 1]]
            for item in fresh:
                await visit.settle(*_key(visit, item))


def _nearest_first(said: dict[Item, frozenset[str]], fresh: list[Item]) -> list[Item]:
    others = [said[one] for one in fresh]

    def nearness(item: Item) -> float:
        own = said[item]
        return max((shared := len(own & other)) / (len(own) + len(other) - shared or 1) for other in others)

    return sorted(said, key=nearness, reverse=True)


def _sound(changes: Sequence[_Drop], count: int) -> bool:
    """Each names one entry once, and what is kept in another's place stays. At most half go."""
    dropped, there = {change.drop for change in changes}, set(range(1, count + 1))
    kept = {change.keep for change in changes if change.why != "stale"}
    return len(dropped) == len(changes) <= (count + 1) // 2 and dropped <= there and kept <= there - dropped


async def _judge(visit: Visit, change: _Drop, batch: list[Item]) -> None:
    item, why, sure = batch[change.drop - 1], "it is out of date", True
    if change.keep and change.why != "stale":
        other = batch[change.keep - 1]
        why = f"“{shorten(other.text, 100)}” says {'the same' if change.why == 'double' else 'otherwise'}"
        # Only the order within one place shows which is newer, and another scope may be a reason for both.
        newer = other.note == item.note and change.keep > change.drop
        sure = other.scope == item.scope and (change.why == "double" or newer or not other.ours)
        if (
            change.why == "conflict"
            and not (sure and item.ours)
            and visit.contradiction(item.text, other.text)
        ):
            return
    await _drop(visit, item if sure else replace(item, ours=False), why)


async def _drop(visit: Visit, item: Item, why: str) -> None:
    app, quoted = visit.app, f"“{shorten(item.text, 100)}”"
    if item.fact and await app.store.cursors.get(f"{_FACT_ENDED} {item.fact}"):
        return  # The owner brought it back.
    if not item.ours:
        arguments = {"note": item.note, "text": item.text, "fact": item.fact}
        if visit.may_propose:
            await visit.propose(visit.context, "curator.retire", arguments, f"Take out {quoted}: {why}.")
        else:
            visit.note("noticed", f"{quoted} could go: {why}.")
    elif visit.dry or (undo := await retire(visit.context, item.note, item.text, item.fact)):
        visit.note("changed", f"Took out {quoted}: {why}.", "" if visit.dry else f"curator restore {undo}")


def without(content: str, text: str) -> str:
    found = [entry for entry in entries.parse(content) if entry.text == text]
    return entries.removed(content, found[-1]) if found else content


async def retire(context: Context, note: str, text: str, fact: int) -> str:
    """Returns the id that restores it, or nothing if it has gone already. Of two alike, the later goes."""
    app = context.app
    if fact:
        await app.store.cursors.set(f"{_FACT_ENDED} {fact}", int(app.clock.now().timestamp()))
        return f"fact{fact}" if await _set_end(app, fact, ended=True) else ""
    if not await revise_note(
        notes=app.store.notes,
        name=note,
        edit=lambda old: without(old, text),
        why="tidy",
        by=CURATOR,
        label=PRIVATE,
    ):
        return ""
    changes = await app.store.notes.history([note], 20)
    return f"n{next(change.id for change in changes if change.by == CURATOR)}"


async def revive(app: App, fact: int) -> None:
    if not (await app.store.cursors.get(f"{_FACT_ENDED} {fact}") and await _set_end(app, fact, ended=False)):
        raise NotFound(f"Fact {fact} is not one that the curator has ended.")


async def _set_end(app: App, id: int, ended: bool) -> bool:
    async def attempt(known: Known) -> bool:
        fact = await app.store.facts.get(id)
        if changes := fact.held_at(None) == ended and not fact.withdrawn:
            await save(
                app,
                known,
                [
                    replace(
                        fact,
                        valid_until=app.clock.now() if ended else None,
                        ended_by="curator" if ended else "",
                    )
                ],
            )
        return changes

    return await retrying(app, attempt)
