"""The one ranker: it gathers likely items, and orders them by a sum of a few signals."""

import heapq
from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from hestia.core.ports.search import Query
from hestia.store.database import as_json, stamp
from hestia.store.index import matching, question
from hestia.store.index.tables import LISTED, SIZE_BITS, Index, length_of
from hestia.store.index.wire import SCOPE_SHIFT
from hestia.store.index.words import ASKS, DATED, PERSONAL

if TYPE_CHECKING:
    from hestia.store.index.meaning import Meaning

# An item's own match is the sum of two things.
WORDS = 0.5
"""BM25, where the best item has 1. More of what words are worth comes through LEAD_UP and SURROUNDINGS."""
MEANING = 2.0
"""The cosine with the question, apart from what all the items have in common."""
STAND_IN = 0.2
"""What words count for besides, in an item that has no vector."""

# Its context. A question's terms are often spread over a few messages, and each term counts once.
LEAD_UP = 0.5
SURROUNDINGS = 0.5
THREAD = 0.3
"""For the terms in it and the two items before; in it and two to each side; in its session or file."""
NEIGHBOURS = {-2: 0.2, -1: 0.1, 1: 0.3, 2: 0.1}
ANSWER = 0.2
"""Shares of the own match of the items so many places away, and more if the one just before asks."""

# Its circumstances.
SPEAKER = 1.0
ROLE = 1.5
"""For being said by the person whom the question names, or by its "I" or "you"."""
OWNER = 1.0
"""For being the owner's, when the question does not say whose words it wants."""
PERIOD = 2.0
"""For lying in the time that the question names."""
ANSWER_KIND = 0.5
"""For naming a time when the question asks when, or holding a name when it asks who or where."""
FIRST_HAND = 0.2
OPENING = 0.2
STATEMENT = 0.1
TIME_WORDS = 0.1
"""For speaking of its author; opening its thread; not being a question; naming a time."""
NO_EXTRAS = 0.6
"""A note or a passage is not talk and needs no neighbours, so it gets this share of its own match again."""

RELATED, RELATED_TO_A_WORD = 0.25, 0.3
"""The cosine from which an item with none of the words is a hit. A lone word is nearer to more by chance."""
CANDIDATES = 150
SEEDS = 50
"""How many items are looked at for their words, and for their meaning; and how many lend to neighbours."""

_DAY = 86_400_000_000
_COLUMNS = "i.id, i.thread, i.place, i.origin, i.time, i.role, i.speaker, i.traits"


class Candidate(Struct, gc=False):
    id: int
    thread: str
    place: int
    origin: int | None
    time: int | None
    role: str
    speaker: str
    traits: int
    words: float = 0
    meaning: float = 0
    match: float = 0
    circumstance: float = 0


def candidates(index: Index, source: str, ids: list[int]) -> list[Candidate]:
    return [Candidate(*row) for row in index.rows(f"SELECT {_COLUMNS} FROM {source}", as_json(ids))]


class Ranking:
    """One query over some scopes."""

    def __init__(
        self, index: Index, query: Query, scopes: Collection[int], meaning: "Meaning | None"
    ) -> None:
        self.index, self.query, self.scopes, self.meaning = index, query, scopes, meaning
        speakers = index.rows(f"SELECT name FROM speakers WHERE scope IN {LISTED}", as_json(list(scopes)))
        self.question = question.read(query, (name for (name,) in speakers))
        self.spans = [(stamp(p.start) or 0, stamp(p.end) or 0, p.relative) for p in query.periods]
        self.bounds = (
            stamp(query.since) if query.since else -(2**62),
            stamp(query.until) if query.until else 2**62,
        )
        self.among = self._between(*self.bounds) if query.since or query.until else None
        matches = matching.score_terms(index, self.question.terms, scopes, self.among)
        self.terms = [match.scores for match in matches]
        # To the encoder, all numbers are alike.
        has_subject = any(term.subject and not term.typed.isdecimal() for term in self.question.terms)
        self.asked = (
            meaning.encoder.pieces(self.question.gist) if meaning and has_subject and matches else None
        )
        self.related = RELATED if len(self.question.terms) > 1 else RELATED_TO_A_WORD
        self.subjects = [match.scores for match in matches if match.term.subject or match.term.name]
        self.words: dict[int, float] = {}
        for term in self.terms:
            for id in term.keys() & self.words.keys():
                self.words[id] += term[id]
            self.words = term | self.words
        for (id,) in index.rows("SELECT id FROM items WHERE thread = ?", query.skip):
            self.words.pop(id, None)
        self.best_words = max(self.words.values(), default=1)
        self.found: dict[int, Candidate] = {}

    def best(self) -> list[Candidate]:
        if any(term.subject or term.name for term in self.question.terms):
            return self._or_what_was_said(self._rank())
        # Only a time was given. A date may be one that somebody wrote down; "yesterday" hardly is.
        mentions = [] if any(relative for *_, relative in self.spans) else self._rank()
        hits = {hit.id: hit for hit in [*(hit for hit in mentions if hit.words), *self._browse()]}
        return list(hits.values())[: self.query.limit]

    def _or_what_was_said(self, hits: list[Candidate]) -> list[Candidate]:
        """Lists a time such as "yesterday" if none of the question's words came up in it."""
        if not any(relative for *_, relative in self.spans):
            return hits
        inside = [item for item in self.found.values() if self._inside(item)]
        if any(item.id in term for item in inside for term in self.subjects) or not (said := self._browse()):
            return hits
        # The time may be misremembered, so a good match from another stays in front.
        good = [
            hit
            for hit in hits
            if hit.meaning >= self.related
            or 2 * sum(hit.id in term for term in self.subjects) >= len(self.subjects)
        ]
        return list({hit.id: hit for hit in (*good, *said, *hits)}.values())[: self.query.limit]

    def _rank(self) -> list[Candidate]:
        self._gather(self.among)
        for start, end, _ in self.spans:
            slack = _slack(start, end)
            self._gather(self._between(start - slack, end + slack))
        seeds = heapq.nlargest(
            max(SEEDS, self.query.limit),
            self.found.values(),
            key=lambda c: c.words + c.match + c.circumstance,
        )
        self._load(
            f"items s JOIN items i ON i.thread = s.thread AND i.place BETWEEN s.place - 2 AND s.place + 2 "
            f"AND i.id >> {SCOPE_SHIFT} = s.id >> {SCOPE_SHIFT} WHERE s.id IN {LISTED}",
            [seed.id for seed in seeds],
        )
        scores = self._score()
        hits = sorted(scores, key=lambda id: (-scores[id], -(self.found[id].time or 0), -id))
        return self._timely([self.found[id] for id in hits])[: self.query.limit]

    def _between(self, start: int | None, end: int | None) -> set[int]:
        return set(matching.ids(self.index, "SELECT id FROM items WHERE time >= ? AND time < ?", start, end))

    def _gather(self, among: set[int] | None) -> None:
        count = max(CANDIDATES, 2 * self.query.limit)
        holders = self.words.keys() if among is None else self.words.keys() & among
        # Newest first, since the first of equals is the one that stays.
        ids = heapq.nlargest(count, sorted(holders, reverse=True), key=self.words.__getitem__)
        if self.meaning and self.asked is not None:
            ids += self.meaning.nearest(self.index, self.asked, self.scopes, among, count)
        self._load(f"items i WHERE id IN {LISTED}", ids)

    def _load(self, source: str, ids: list[int]) -> None:
        new = {
            item.id: item
            for item in candidates(self.index, source, ids)
            if item.id not in self.found
            and item.thread != self.query.skip
            and (self.among is None or item.id in self.among)
        }
        for id, item in new.items():
            item.words = self.words.get(id, 0) / self.best_words
            item.match = (WORDS + STAND_IN) * item.words
        if self.meaning and self.asked is not None:
            vectors = self.index.vectors(new)
            stored, common = list(vectors.values()), self.meaning.common(self.index, self.scopes)
            cosines = self.meaning.compare(self.asked, stored)
            distinct = self.meaning.compare(self.asked, stored, common)
            for id, cosine, apart in zip(vectors, cosines, distinct, strict=True):
                new[id].meaning = cosine
                new[id].match = WORDS * new[id].words + MEANING * apart
        for item in new.values():
            item.circumstance = self._circumstance(item)
        self.found |= new

    def _score(self) -> dict[int, float]:
        places = {(item.thread, item.place): item for item in self.found.values()}
        threads = self._threads()
        scores = {}
        for id, item in self.found.items():
            near = {o: other for o in NEIGHBOURS if (other := places.get((item.thread, item.place + o)))}
            # "OK, thanks" is no hit, whatever it follows.
            responds = item.role and length_of(id % (1 << SIZE_BITS)) >= 4
            if not (
                item.words
                or item.meaning >= self.related
                or (responds and any(o.words for o in near.values()))
            ):
                continue
            score = item.match + item.circumstance + THREAD * threads.get(item.thread, 0)
            score += LEAD_UP * self._cover([item, *(other for o, other in near.items() if o < 0)])
            score += SURROUNDINGS * self._cover([item, *near.values()])
            for offset, other in near.items() if item.role else ():
                answers = offset == -1 and other.traits & ASKS
                score += other.match * (NEIGHBOURS[offset] + (ANSWER if answers else 0))
            scores[id] = score if item.role else score + NO_EXTRAS * item.match
        return scores

    def _cover(self, items: list[Candidate]) -> float:
        """BM25 of several items together, taking each term from the one that has it best."""
        holders = [item for item in items if item.words]
        if len(holders) < 2:
            return holders[0].words if holders else 0
        return sum(max([term.get(item.id, 0) for item in holders]) for term in self.terms) / self.best_words

    def _threads(self) -> dict[str, float]:
        """How well each thread covers the question, taking each term from the item that has it best."""
        covered: dict[str, float] = {}
        for term in self.terms:
            best: dict[str, float] = {}
            for id in self.found.keys() & term.keys():
                thread = self.found[id].thread
                best[thread] = max(best.get(thread, 0), term[id])
            for thread, score in best.items():
                covered[thread] = covered.get(thread, 0) + score
        top = max(covered.values(), default=1)
        return {thread: score / top for thread, score in covered.items()}

    def _circumstance(self, item: Candidate) -> float:
        """What speaks for an item apart from its subject: who said it, when, and how."""
        asked, traits = self.question, item.traits
        if not item.role:
            # Someone chose to keep it, so it counts as the owner's own words.
            score = FIRST_HAND + (ROLE if asked.role else SPEAKER if asked.speakers else OWNER)
        elif item.speaker and asked.speakers:
            score = SPEAKER if item.speaker in asked.speakers else 0
        elif asked.role:
            score = ROLE if item.role == asked.role else 0
        else:
            score = OWNER if item.role == "user" and not item.speaker else 0
        score += (ANSWER_KIND if traits & asked.wants else 0) + (TIME_WORDS if traits & DATED else 0)
        score += (FIRST_HAND if item.role and traits & PERSONAL else 0) + (0 if traits & ASKS else STATEMENT)
        score += OPENING if item.place <= 1 else 0
        return score + PERIOD * self._nearness(item) if self.spans else score

    def _nearness(self, item: Candidate) -> float:
        """Full inside a period, and fading outside it: people misremember, and tell of things afterwards."""
        if item.time is None:
            return 0
        best = 0.0
        for start, end, _ in self.spans:
            away = max(start - item.time, item.time - end + 1, 0)
            near = 0.5 * max(0, 1 - away / _slack(start, end)) if away else 1
            best = max(best, near)
        return best

    def _inside(self, item: Candidate) -> bool:
        return item.time is not None and any(start <= item.time < end for start, end, _ in self.spans)

    def _timely(self, hits: list[Candidate]) -> list[Candidate]:
        """A question about what was discussed last month has that month first, if the subject came up."""
        if self.question.about_talk and any(relative for *_, relative in self.spans):
            inside = [hit for hit in hits if self._inside(hit)]
            if any(hit.words >= 0.5 for hit in inside):
                return inside + [hit for hit in hits if not self._inside(hit)]
        return hits

    def _browse(self) -> list[Candidate]:
        """For a question that names a time and nothing else: what began each thread, then what followed."""
        ids: list[int] = []
        for start, end, _ in self.spans:
            ids += matching.ids(
                self.index,
                f"SELECT id FROM items WHERE time >= max(?, ?) AND time < min(?, ?) AND id >> {SCOPE_SHIFT} "
                f"IN {LISTED} AND thread IS NOT ? ORDER BY role != 'user', place, time DESC LIMIT ?",
                *(start, self.bounds[0], end, self.bounds[1], as_json(list(self.scopes))),
                *(self.query.skip, self.query.limit),
            )
        self._load(f"items i WHERE id IN {LISTED}", ids)
        return [self.found[id] for id in ids]


def _slack(start: int, end: int) -> int:
    return min(max(end - start, 7 * _DAY), 14 * _DAY)
