"""Which facts bear on a message, by keywords alone, so that a turn never waits for an embedder."""

import re
from collections.abc import Mapping
from datetime import datetime

from hestia.app.actions import Context
from hestia.core.facts import Fact
from hestia.lib.words import words
from hestia.memory.facts.add import all_names, capitalised, found_by
from hestia.memory.facts.entities import opens_with
from hestia.memory.facts.retractions import without_retracted
from hestia.memory.facts.trust import USABLE, trust

MOST = 5


def asked_words(question: str, aliases: Mapping[str, str]) -> frozenset[str]:
    """The question's words, and those of the other names of whatever it names."""
    asked = words(question)
    named = [name for pair in aliases.items() for name in pair if words(name) and words(name) <= asked]
    return asked.union(*(words(other) for name in named for other in all_names(name, aliases)))


async def matching(
    context: Context, question: str, as_of: datetime | None = None, strong: bool = False
) -> list[Fact]:
    """Best first. A `strong` match shares most of the question or of the fact, or names what it is about."""
    facts, question = context.app.store.facts, question[:2000]
    own, asked = words(question), asked_words(question, (await facts.known()).aliases)
    scored = []
    for fact in await facts.keyed([f"w:{word}" for word in asked], 200):
        shared = asked & found_by(fact)
        names_it = any(words(name) and words(name) <= asked for name in fact.entities)
        names_it |= opens_with(fact.text, (*capitalised(question), *(asked - own)))
        most = len(shared) >= 2 and 2 * len(shared) >= min(len(own), len(words(fact.text)))
        all_of_it = own <= shared and bool(re.search(r"[?？؟]", question))
        if fact.held_at(as_of) and (most or names_it or all_of_it or not strong):
            scored.append((len(shared) + names_it / 2 + trust(fact, context.app.clock.now()) / 2, fact))
    best = [fact for _, fact in sorted(scored, key=lambda pair: -pair[0])[:50]]
    return best if as_of else await without_retracted(context, best)


async def facts_for_turn(context: Context, message: str) -> str:
    """What travels with a message: a few trusted facts within a fixed budget, or nothing."""
    room, now = context.app.config.settings.facts.char_limit, context.app.clock.now()
    chosen: dict[int, str] = {}
    for fact in await matching(context, message, strong=True):
        line = (
            f"- {fact.text} (fact {fact.id}, {fact.confirmed.astimezone(context.app.config.zone):%Y-%m-%d})"
        )
        if not fact.label.marked and trust(fact, now) >= USABLE and len(line) < room and len(chosen) < MOST:
            chosen[fact.id], room = line, room - len(line) - 1
            context.mark(fact.label)
    if not chosen:
        return ""
    await context.app.store.facts.used(list(chosen))
    return "\n".join(["[From memory]", *chosen.values()])
