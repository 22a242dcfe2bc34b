"""The people, places and things that facts are about, and how facts link them."""

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.facts import Fact
from hestia.lib.words import fold
from hestia.memory.facts.add import all_names, canonical
from hestia.memory.facts.retractions import without_retracted

MAX_STEPS = 4


class Entity(Struct, frozen=True):
    name: str
    aliases: tuple[str, ...]
    related: tuple[str, ...]
    facts: int


async def held(context: Context, as_of: datetime | None = None) -> list[Fact]:
    facts = [fact for fact in await context.app.store.facts.all() if fact.held_at(as_of)]
    return facts if as_of else await without_retracted(context, facts)


async def entities(context: Context) -> list[Entity]:
    """Those with the most facts first."""
    aliases = (await context.app.store.facts.known()).aliases
    spelled: dict[str, str] = {}
    mentions: dict[str, list[set[str]]] = {}
    for fact in _with_openers(await held(context), aliases):
        context.mark(fact.label)
        names = {spelled.setdefault(fold(n), n) for n in (canonical(name, aliases) for name in fact.entities)}
        for name in names:
            mentions.setdefault(name, []).append(names - {name})
    found = [
        Entity(
            name,
            tuple(sorted(all_names(name, aliases) - {fold(name)})),
            tuple(sorted(set().union(*rest))),
            len(rest),
        )
        for name, rest in mentions.items()
    ]
    return sorted(found, key=lambda entity: (-entity.facts, entity.name))


def opens_with(text: str, names: Iterable[str]) -> bool:
    return any(re.match(rf"{re.escape(fold(name))}(?![\w-])", fold(text)) for name in names if name)


def _with_openers(facts: Sequence[Fact], aliases: Mapping[str, str], asked: Sequence[str] = ()) -> list[Fact]:
    """The word that opens a fact is one of its entities too, if it is known as a name from elsewhere."""
    known = {fold(name) for fact in facts for name in fact.entities}
    known |= {fold(name) for name in (*aliases, *aliases.values(), *asked)}
    openers = (re.match(r"[\w&-]*", fact.text) for fact in facts)
    return [
        replace(fact, entities=(first[0], *fact.entities)) if first and fold(first[0]) in known else fact
        for fact, first in zip(facts, openers, strict=True)
    ]


def _names(fact: Fact, aliases: Mapping[str, str]) -> set[str]:
    return {fold(canonical(name, aliases)) for name in fact.entities}


def about(facts: Sequence[Fact], name: str, aliases: Mapping[str, str], related: bool = False) -> list[Fact]:
    """The facts that name an entity, and with `related` also those about the entities that they name."""
    wanted, facts = fold(canonical(name, aliases)), _with_openers(facts, aliases, [name])
    own = [fact for fact in facts if wanted in _names(fact, aliases) or wanted == fact.subject]
    near = set().union(*(_names(fact, aliases) for fact in own)) if related else set()
    ids = {fact.id for fact in own}
    return own + [fact for fact in facts if fact.id not in ids and near & _names(fact, aliases)]


def linking(facts: Sequence[Fact], names: Sequence[str], aliases: Mapping[str, str]) -> list[Fact]:
    """The facts on the shortest chains from the first entity to each of the others."""
    start, *goals = (fold(canonical(name, aliases)) for name in names)
    by_name: dict[str, list[Fact]] = {}
    for fact in _with_openers(facts, aliases, names):
        for name in _names(fact, aliases):
            by_name.setdefault(name, []).append(fact)
    steps, chains, queue = {start: 0}, {start: dict[int, Fact]()}, deque([start])
    while queue and steps[here := queue.popleft()] < MAX_STEPS:
        for fact in by_name.get(here, ()):
            for name in _names(fact, aliases):
                if name not in steps:
                    steps[name], chains[name] = steps[here] + 1, {}
                    queue.append(name)
                if steps[name] == steps[here] + 1:
                    chains[name] |= chains[here] | {fact.id: fact}
    return list({id: fact for goal in goals for id, fact in chains.get(goal, {}).items()}.values())
