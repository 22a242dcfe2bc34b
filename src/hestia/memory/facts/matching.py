"""Which facts bear on a message, by their words, and what they offer to travel with it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from hestia.app.actions import Context
from hestia.core.facts import Fact
from hestia.core.ports.search import Hit
from hestia.lib.errors import NotFound
from hestia.lib.words import words
from hestia.memory.facts.add import all_names, capitalised, found_by
from hestia.memory.facts.entities import opens_with
from hestia.memory.facts.retractions import without_retracted
from hestia.memory.facts.trust import USABLE, trust
from hestia.memory.travel import Candidate, Offer

MOST = 5
"""Of those that match by their words."""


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


async def facts_for_turn(context: Context, message: str) -> Offer:
    """The facts that hold now, are trusted, and have no outside text."""
    facts, now = context.app.store.facts, context.app.clock.now()
    ids: dict[Candidate, int] = {}

    def candidate(fact: Fact) -> Candidate | None:
        if fact.label.marked or trust(fact, now) < USABLE:
            return None
        about = "" if fact.subject == "owner" else f"about {fact.subject}, "
        day = fact.confirmed.astimezone(context.app.config.zone)
        one = Candidate(fact.text, f"- {fact.text} (fact {fact.id}, {about}{day:%Y-%m-%d})", fact.label)
        ids[one] = fact.id
        return one

    async def of_hit(hit: Hit) -> Candidate | None:
        fact = None
        with suppress(NotFound):  # It was forgotten a moment ago.
            fact = await facts.get(int(hit.ref.removeprefix("fact:"))) if hit.layer == "facts" else None
        current = await without_retracted(context, [fact]) if fact and fact.held_at(None) else []
        return candidate(current[0]) if current else None

    async def taken(chosen: list[Candidate]) -> None:
        if chosen:
            await facts.used([ids[one] for one in chosen])

    worded = list(filter(None, map(candidate, await matching(context, message, strong=True))))[:MOST]
    room = context.app.config.settings.facts.char_limit
    return Offer(room=room, worded=worded, of_hit=of_hit, stored=True, taken=taken)
