"""Which memories bear on a message, though nobody asked for them. Unlike a search, it often finds none."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from hestia.core.ports.search import Query
from hestia.store.index import matching, question
from hestia.store.index.tables import Index

if TYPE_CHECKING:
    from hestia.encoder.network import Vectors
    from hestia.encoder.vectors import Encoder

NEAR = 0.15
"""The cosine under which a memory has nothing to do with a message."""
CROWD = 10
"""A memory's score is its cosine with the message, less its mean cosine with this many others that are most
like it. Some texts are near to everything, and would otherwise come with every message."""
EXAMPLES = 3
"""Added to that is how much more the message is like its nearest personal examples than its nearest general ones."""
ENOUGH = -0.1
"""The score from which a memory bears on the message."""
COVERED = 0.6
"""The share of a message's words, by their rarity, with which a passage bears on it whatever its vector."""
POOL = 1000
_CONTENDERS = 200


def by_meaning(encoder: "Encoder", asked: "Vectors", stored: Sequence[bytes]) -> dict[int, float]:
    """The places of those that bear on the message, with their scores above the least."""
    import numpy as np

    from hestia.encoder.network import WIDTH
    from hestia.encoder.vectors import likeness, unpack

    def mean_of_best(cosines: "Vectors", count: int) -> "Vectors":
        best: Vectors = np.sort(cosines)[..., -count:].mean(axis=-1)
        return best

    cosines = likeness(asked, stored)
    contenders = [at for at in np.argsort(-cosines)[:_CONTENDERS].tolist() if cosines[at] >= NEAR]
    if not contenders:
        return {}
    firsts = unpack(b"".join(one[:WIDTH] for one in stored))
    between = firsts[contenders] @ np.concatenate([firsts, encoder.examples["stored"]]).T
    between[np.arange(len(contenders)), contenders] = -1
    personal, general = (
        mean_of_best(encoder.examples[kind] @ asked[0], EXAMPLES) for kind in ("personal", "general")
    )
    scores = cosines[contenders] - mean_of_best(between, CROWD) + personal - general - ENOUGH
    return {at: score for at, score in zip(contenders, scores.tolist(), strict=True) if score >= 0}


def by_words(index: Index, message: str, scopes: Collection[int]) -> dict[int, float]:
    """The items that hold most of the message's words, and at least two, with that share."""
    matches = matching.score_terms(index, question.read(Query(message), ()).terms, scopes, None)
    held: dict[int, list[float]] = {}
    for match in matches:
        for id in match.scores:
            held.setdefault(id, []).append(match.rarity)
    whole = sum(match.rarity for match in matches)
    return {
        id: sum(some) / whole for id, some in held.items() if len(some) > 1 and sum(some) >= COVERED * whole
    }
