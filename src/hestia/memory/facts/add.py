"""Adding a claim: it confirms a fact, ends those that it names by id or by slot, or stands beside them."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App
from hestia.core.facts import OWNER_SUBJECT, Fact, Known, Origin
from hestia.core.labels import PRIVATE, Label
from hestia.lib.dates import MONTHS, WEEKDAYS
from hestia.lib.errors import Conflict, Refused
from hestia.lib.words import fold, plain, words

MAX_FACT_CHARS = 500
PENDING = "pending"
"""The key of the facts that a model has yet to read."""
T = TypeVar("T")


class Claim(Struct, frozen=True):
    """A fact as it is offered."""

    text: str
    subject: str = ""
    slot: str = ""
    entities: tuple[str, ...] = ()
    replaces: tuple[int, ...] = ()


class Learned(Struct, frozen=True):
    fact: Fact
    change: Literal["added", "confirmed", "history"]
    """`history` when a later fact had already taken its place."""
    ended: tuple[Fact, ...] = ()


def canonical(name: str, aliases: Mapping[str, str]) -> str:
    name = " ".join(name.split())
    if fold(name) in ("i", "me", "user", "owner", "the owner", "the user"):
        return OWNER_SUBJECT
    return aliases.get(fold(name), name)


def capitalised(text: str) -> tuple[str, ...]:
    """The runs of capitalised words, for links and ranking. One word that opens a sentence shows nothing."""
    found: list[tuple[int, int]] = []
    for token in re.finditer(r"[^\W\d_][\w&-]*", text):
        if token[0][0].isupper() and words(token[0]) and fold(token[0]) not in (*MONTHS, *WEEKDAYS):
            joins = found and text[found[-1][1] : token.start()] == " "
            found.append((found.pop()[0] if joins else token.start(), token.end()))
    runs = ((text[:start].rstrip()[-1:], text[start:end]) for start, end in found)
    return tuple(dict.fromkeys(run for before, run in runs if " " in run or before not in ".!?:"))


def all_names(name: str, aliases: Mapping[str, str]) -> set[str]:
    """Every folded name of an entity."""
    entity = fold(canonical(name, aliases))
    return {entity} | {alias for alias, target in aliases.items() if fold(target) == entity}


def found_by(fact: Fact) -> frozenset[str]:
    return words(" ".join((fact.text, *fact.entities, fact.slot if fact.slot_given else "")))


def keys_of(fact: Fact) -> list[str]:
    keys = [f"w:{word}" for word in found_by(fact)]
    keys += [f"e:{fold(name)}" for name in (*fact.entities, fact.subject)]
    if fact.slot_given:
        keys.append(f"s:{fold(fact.subject)}/{_slot_key(fact)}")
    return [*keys, PENDING] if fact.pending else keys


def _slot_key(fact: Fact) -> str:
    return " ".join(sorted(words(fact.slot))) or fact.slot


def draft(claim: Claim, origin: Origin, said: datetime, label: Label) -> Fact:
    """Its words stay as they were said."""
    if len(claim.text) > MAX_FACT_CHARS:
        raise Refused(
            f"A fact is one claim of at most {MAX_FACT_CHARS} characters. Longer text belongs in a note."
        )
    text = " ".join(claim.text.replace("\0", "").split())
    if not any(map(str.isalnum, text)):
        raise Refused("There is nothing to save: the claim is empty.")
    subject, slot = canonical(claim.subject, {}), fold(claim.slot)
    named = (canonical(name, {}) for name in (subject, *(claim.entities or capitalised(text))))
    entities = {fold(name): name for name in named if name and name != OWNER_SUBJECT}
    return Fact(
        text,
        said,
        said,
        origin,
        label=label | PRIVATE,
        entities=tuple(entities.values())[:12],
        subject=subject or OWNER_SUBJECT,
        slot=slot,
        # A model that names no subject may mean anybody.
        slot_given=bool(slot and (subject or origin == "owner")),
        replaces=claim.replaces,
    )


async def retrying(app: App, change: Callable[[Known], Awaitable[T]]) -> T:
    """Reads, decides and saves, again if another process saved in between."""
    for _ in range(100):
        with suppress(Conflict):
            return await change(await app.store.facts.known())
    raise Conflict("The facts keep being changed by something else, so nothing was saved. Try again.")


async def save(
    app: App, known: Known, facts: Iterable[Fact], aliases: Mapping[str, str] | None = None
) -> list[Fact]:
    return await app.store.facts.save(
        known.revision, [(fact, keys_of(fact)) for fact in facts], aliases or {}
    )


def with_alias(aliases: Mapping[str, str], alias: str, name: str) -> dict[str, str]:
    """The aliases after this one is added. Whatever stood for the alias now stands for the name."""
    entity, merged = canonical(name, aliases), all_names(alias, aliases)
    return {
        **aliases,
        **{known: entity for known in merged if known and known not in (fold(entity), OWNER_SUBJECT)},
    }


async def learn(app: App, new: Fact, aliases: Mapping[str, str] | None = None) -> Learned:
    async def attempt(known: Known) -> Learned:
        names = known.aliases
        for alias, name in ({} if new.label.marked else aliases or {}).items():
            names = with_alias(names, alias, name)
        keys = [f"s:{name}/{_slot_key(new)}" for name in all_names(new.subject, names)] if new.slot else []
        near = await app.store.facts.keyed(keys, 200) + await app.store.facts.keyed(keys_of(new), 50)
        near += [await app.store.facts.get(id) for id in new.replaces]
        result, changed = reconciled(new, list({fact.id: fact for fact in near}.values()), names)
        saved = await save(app, known, [result.fact, *changed], names if names != known.aliases else None)
        return replace(result, fact=saved[0])

    return await retrying(app, attempt)


def reconciled(new: Fact, near: list[Fact], aliases: Mapping[str, str]) -> tuple[Learned, list[Fact]]:
    same = [old for old in near if same_claim(old, new, aliases)]
    rivals = [
        old for old in near if old not in same and (old.id in new.replaces or one_slot(old, new, aliases))
    ]
    if new.label.marked:
        # Outside text may add a claim, but it neither ends nor strengthens one.
        if known := next((old for old in same if old.held_at(None)), None):
            return Learned(known, "confirmed"), []
        return Learned(replace(new, replaces=()), "added"), []
    named_by = "owner" if new.origin == "owner" else "model"
    ending = [
        replace(old, valid_until=new.valid_from, ended_by=named_by if old.id in new.replaces else "slot")
        for old in rivals
        if old.held_at(new.valid_from)
    ]
    if known := next((old for old in same if old.held_at(new.valid_from)), None):
        return Learned(_confirmed(known, new), "confirmed", tuple(ending)), ending
    later = [old for old in rivals if old.valid_from > new.valid_from and not old.label.marked]
    successor = min((old.valid_from for old in later if not old.withdrawn), default=None)
    if successor is None and (known := next((old for old in same if old.held_at(None)), None)):
        # The model saved it during the turn, and now the owner's own message is read.
        return Learned(
            replace(_confirmed(known, new), valid_from=new.valid_from), "confirmed", tuple(ending)
        ), ending
    corrections = 0 if new.origin == "owner" else sum(old.corrections for old in same)
    new = replace(
        new,
        valid_until=successor,
        ended_by="slot" if successor else "",
        replaces=tuple(old.id for old in ending),
        corrections=corrections,
    )
    return Learned(new, "history" if successor else "added", tuple(ending)), ending


def _confirmed(old: Fact, new: Fact) -> Fact:
    if old.label.marked:
        return replace(new, id=old.id, valid_from=old.valid_from)
    # A model that saves what it has just recalled, or a message that is read twice, is no new evidence.
    if new.origin == "model" or (new.seq is not None and (old.session, old.seq) == (new.session, new.seq)):
        return old
    if old.origin == "model":
        old = replace(old, origin=new.origin, session=new.session, seq=new.seq, confirmations=-1)
    if new.slot_given:
        old = replace(old, subject=new.subject, slot=new.slot, slot_given=True)
    if new.day:
        old = replace(old, day=new.day, yearly=new.yearly)
    origin = "owner" if new.origin == "owner" else old.origin
    confirmed = max(old.confirmed, new.confirmed)
    return replace(old, origin=origin, confirmations=old.confirmations + 1, confirmed=confirmed)


def one_slot(old: Fact, new: Fact, aliases: Mapping[str, str]) -> bool:
    named = old.slot_given and new.slot_given and _slot_key(old) == _slot_key(new)
    return named and fold(old.subject) in all_names(new.subject, aliases)


def same_claim(old: Fact, new: Fact, aliases: Mapping[str, str]) -> bool:
    """The same words, unless they were said of two subjects, or of two days as "Dentist tomorrow" can be."""
    subjects = OWNER_SUBJECT in (old.subject, new.subject) or fold(old.subject) in all_names(
        new.subject, aliases
    )
    passed = old.day is not None and not old.yearly and old.day < new.confirmed.date()
    other_day = old.day != new.day if old.day and new.day else passed
    return plain(old.text) == plain(new.text) and subjects and not other_day
