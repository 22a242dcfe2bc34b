"""What travels with a message, unasked: the notes, facts, passages, lessons and skills that bear on it.

Each kind makes an offer, with what the run may read and what matches by its words. The index then matches
by meaning, and the best of all kinds share one budget.
"""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from hestia.agent.encoder import want_encoder
from hestia.app.actions import Context
from hestia.core.labels import PRIVATE, Label
from hestia.core.ports.search import Hit, Related

MEMORY = "[From memory]"
MOST = 12
_MESSAGE_CHARS = 4000
_UNRELATED = 0.15
"""The cosine under which a guide's shared words are taken for chance."""
_WORDS = 0.15
"""What matching by words adds to a guide's cosine."""
_NEAR_THE_BEST = 0.8


class Candidate(Struct, frozen=True):
    text: str
    """What is matched."""
    line: str
    """What the model is given."""
    label: Label = PRIVATE
    least: float = 0.3
    """For a guide, the cosine from which it is about what the message asks."""


class Offer(Struct, frozen=True):
    title: str = MEMORY
    room: int = 10**9
    most: int = MOST
    """Its own limits, in characters and in lines."""
    worded: Sequence[Candidate] = ()
    """Those that match by their words, best first."""
    memories: Sequence[Candidate] = ()
    guides: Sequence[Candidate] = ()
    """To match by meaning. A memory tells of the owner's life, and a guide how to do some kind of work."""
    of_hit: Callable[[Hit], Awaitable[Candidate | None]] | None = None
    """For a kind that the index holds. None for a hit of another kind, or one that must not travel."""
    indexed_words: bool = False
    """The index also matches its words, and so is asked even without the encoder."""
    stored: bool = False
    """Whether the owner has any. If no kind has, the encoder is left alone."""
    doubts_words: bool = False
    """Its matches by words stand only if their meaning agrees, or is not known."""
    taken: Callable[[list[Candidate]], Awaitable[list[str] | None]] | None = None
    """Is told which of them travel, and may give their lines anew."""


Source = Callable[[Context, str], Awaitable[Offer]]


async def travelling(sources: Sequence[Source], context: Context, message: str) -> str:
    message = message[:_MESSAGE_CHARS]
    offers = [await source(context, message) for source in sources]
    related = await _related(context, message, offers)
    ranked: list[tuple[float, int, Candidate]] = []
    memories = guides = 0
    for kind, offer in enumerate(offers):
        scores = _own(offer.memories, memories, related.memories)
        cosines = _own(offer.guides, guides, related.guides)
        memories, guides = memories + len(offer.memories), guides + len(offer.guides)
        for hit, score in related.hits if offer.of_hit else ():
            if offer.of_hit and (one := await offer.of_hit(hit)):
                scores[one] = score
        ranked += [
            (score, kind, one) for one, score in _scored(offer, scores, cosines, related.whole).items()
        ]
    ranked.sort(key=lambda row: -row[0])
    chosen = _within_budget(context, offers, [(kind, one) for _, kind, one in ranked])
    blocks: dict[str, list[str]] = {}
    for offer, some in zip(offers, chosen, strict=True):
        for one in some:
            context.mark(one.label)
        lines = (offer.taken and await offer.taken(some)) or [one.line for one in some]
        blocks.setdefault(offer.title, []).extend(lines)
    return "\n\n".join("\n".join([title, *lines]) for title, lines in blocks.items() if lines)


async def _related(context: Context, message: str, offers: list[Offer]) -> Related:
    if not any(offer.stored for offer in offers) or not any(map(str.isalnum, message)):
        return Related()
    if not want_encoder(context):
        if not any(offer.stored and offer.indexed_words for offer in offers):
            return Related()
        return await context.app.store.search.relate(message, context.grant)
    memories = [one.text for offer in offers for one in offer.memories]
    guides = [one.text for offer in offers for one in offer.guides]
    return await context.app.store.search.relate(message, context.grant, memories, guides)


def _own(candidates: Sequence[Candidate], first: int, by_place: dict[int, float]) -> dict[Candidate, float]:
    return {one: by_place[at] for at, one in enumerate(candidates, first) if at in by_place}


def _scored(
    offer: Offer, scores: dict[Candidate, float], cosines: dict[Candidate, float], whole: bool
) -> dict[Candidate, float]:
    """Those that bear on the message. A match by words counts like a good one by meaning, and both add up."""
    fits = {one: cosine + (_WORDS if one in offer.worded else 0) for one, cosine in cosines.items()}
    near = _NEAR_THE_BEST * max(fits.values(), default=0)
    scores = scores | {one: fit for one, fit in fits.items() if fit >= max(one.least, near)}
    for place, one in enumerate(offer.worded):
        refuted = cosines.get(one, 1) < _UNRELATED if offer.guides else whole and one not in scores
        if not (offer.doubts_words and refuted):
            scores[one] = scores.get(one, 0) + 0.5 / (1 + place)
    return scores


def _within_budget(
    context: Context, offers: list[Offer], ranked: list[tuple[int, Candidate]]
) -> list[list[Candidate]]:
    room = context.cap(context.app.config.settings.memory.turn_char_limit, 16_000)
    chosen: list[list[Candidate]] = [[] for _ in offers]
    for kind, one in ranked:
        size, own = len(one.line) + 1, chosen[kind]
        fits_its_kind = (
            len(own) < offers[kind].most and size + sum(len(o.line) + 1 for o in own) <= offers[kind].room
        )
        if size <= room and fits_its_kind and sum(map(len, chosen)) < MOST:
            own.append(one)
            room -= size
    return chosen
