"""Keeps search from offering what was taken back as current."""

from collections.abc import Sequence

from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.ports.search import Hit
from hestia.memory.facts.retractions import ended_facts, retracted_notes


async def vetted(context: Context, results: Sequence[list[Hit]]) -> list[list[Hit]]:
    """A conversation that said it is history and stays, marked. A fact that says it is left out."""
    facts = context.app.store.facts
    known, notes = await facts.known(), await retracted_notes(context)
    answers, used = [], []
    for hits in results:
        ended = (
            await ended_facts(context, " ".join(hit.text[:300] for hit in hits[:30]))
            if known.revision
            else []
        )
        kept = []
        for hit in hits:
            if hit.layer == "facts":
                fact = await facts.get(int(hit.ref.removeprefix("fact:")))
                if not any(retraction.repeats(fact) for retraction in notes):
                    kept.append(hit)
                    used.append(fact.id)
            else:
                retractions = ended if hit.layer == "notes" else (*notes, *ended)
                outdated = any(retraction.covers(hit.text[:5000], hit.time) for retraction in retractions)
                kept.append(replace(hit, outdated=outdated))
        answers.append(kept)
    if used and context.caller == "model":
        await facts.used(used)
    return answers
