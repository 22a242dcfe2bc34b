"""Ranks a list of short descriptions that the caller brings, such as tools', by BM25 and by meaning."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from hestia.store.index import words

_K1, _B = 1.2, 0.75
_MAX_TERMS = 64
WORDS = 0.1
"""What the best match by words adds to its cosine."""
NEAR_ENOUGH = 0.1
"""The cosine under which a text that shares no word with the query is no match."""
FITS = 0.45
"""The least score of a text that is about the same thing as the query."""
SHARED = 0.3
"""What holding all of the query's words adds to that score."""
_FITS_BY_WORDS = 0.25
"""With no encoder, the least share of the query's words that such a text holds."""
_DETAILS = 0.7
"""What a word counts for if it is not in the text's first line."""
NEAR_THE_BEST = 0.75


def prose(text: str) -> str:
    """Names are written as `sendMail` and `send_mail`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_+", " ", text[:4000])


def readings(texts: Sequence[str]) -> list[str]:
    """What vectors are made from: all the first lines, which say what the texts are for, and then the texts."""
    return [*(prose(text.partition("\n")[0]) for text in texts), *map(prose, texts)]


def _stems(text: str) -> list[str]:
    return [stem for word, stem in words.tokens(prose(text)) if word not in words.COMMON]


class Shortlist:
    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self._counts = [Counter(_stems(text)) for text in texts]
        self._holders = Counter(stem for counts in self._counts for stem in counts)
        mean = sum(counts.total() for counts in self._counts) / max(1, len(texts)) or 1
        self._damping = [_K1 * (1 - _B + _B * counts.total() / mean) for counts in self._counts]

    def best(
        self, query: str, cosines: Sequence[float] | None, limit: int, fitting: bool = False
    ) -> list[int]:
        """`cosines` are the query's with the texts' `readings`, if the encoder is at hand."""
        stems = set(_stems(query)[:_MAX_TERMS])
        scores = self._bm25(stems)
        if cosines is not None:
            size = len(self.texts)
            cosines = [(lead + whole) / 2 for lead, whole in zip(cosines[:size], cosines[size:], strict=True)]
            scores = [
                WORDS * score + max(cosine, 0) if score or cosine >= NEAR_ENOUGH else 0
                for score, cosine in zip(scores, cosines, strict=True)
            ]
        if fitting and self.texts:
            fits, least = self._shares(stems), _FITS_BY_WORDS
            if cosines is not None:
                fits, least = [SHARED * share + c for share, c in zip(fits, cosines, strict=True)], FITS
            least = max(least, NEAR_THE_BEST * max(fits))
            scores = [score if fit >= least else 0 for score, fit in zip(scores, fits, strict=True)]
        return sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])[:limit]

    def _bm25(self, stems: set[str]) -> list[float]:
        """The best text has 1."""
        rarity = {
            stem: math.log(1 + (len(self.texts) - self._holders[stem] + 0.5) / (self._holders[stem] + 0.5))
            for stem in stems
        }
        scores = [
            sum(rarity[s] * counts[s] / (counts[s] + damping) for s in sorted(stems & counts.keys()))
            for counts, damping in zip(self._counts, self._damping, strict=True)
        ]
        top = max(scores, default=0) or 1
        return [score / top for score in scores]

    @cached_property
    def _leads(self) -> list[set[str]]:
        return [set(_stems(text.partition("\n")[0])) for text in self.texts]

    def _shares(self, stems: set[str]) -> list[float]:
        """Unlike BM25, it does not depend on the other texts. A word that none holds would be the rarest."""
        return [
            max(len(stems & lead), _DETAILS * len(stems & counts.keys())) / max(1, len(stems))
            for lead, counts in zip(self._leads, self._counts, strict=True)
        ]
