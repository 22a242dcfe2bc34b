"""Answers a search: which scopes the grant may read, and the hits that the ranker's items stand for."""

import heapq
from typing import TYPE_CHECKING

import msgspec

from hestia.core.citations import may_read_pages
from hestia.core.grants import Grant
from hestia.core.labels import OWNER, PRIVATE, Label
from hestia.core.ports.search import Hit, Query, Related
from hestia.store.database import moment
from hestia.store.index import relevance
from hestia.store.index.ranking import Candidate, Ranking, candidates
from hestia.store.index.sources import Record
from hestia.store.index.tables import LISTED, Index, Scope
from hestia.store.index.wire import SCOPE_SHIFT, Find, Order, Relate

if TYPE_CHECKING:
    from hestia.store.index.meaning import Meaning

_RELATED = 30


def readable(scope: Scope, order: Order, grant: Grant) -> bool:
    match scope.layer:
        case "vault":
            shelves = [root for name, root in order.shelves.items() if name != "lessons"]
            if scope.part.startswith("@"):
                own = scope.part == f"@{order.profile}" and scope.owner in shelves
                return own and may_read_pages(grant.reads) and not grant.public
            shared = scope.part == "core" and scope.owner == order.shelves["vault"]
            return (shared and grant.reads_core) or ("vault" in grant.reads and scope.owner in shelves)
        case "lessons":
            return "lessons" in grant.reads and scope.owner == order.shelves["lessons"]
        case "jobs":
            # A run's output may repeat anything that the run could read.
            ran = msgspec.json.decode(scope.part, type=Grant)
            own = ran.job == grant.job and ran.within(grant) and not grant.public
            others = "conversations" in grant.reads and set(ran.reads) <= set(grant.reads)
            return scope.owner == order.profile and (own or others)
    return scope.layer in grant.reads and scope.owner == order.profile


class Finder:
    def __init__(
        self, index: Index, record: Record, order: Order, find: Find, meaning: "Meaning | None"
    ) -> None:
        self._meaning = meaning
        self._index, self._record, self._order = index, record, order
        self._scopes = {id: s for id, s in index.scopes().items() if readable(s, order, find.grant)}
        self._readers = find.grant.readers
        self._labels = {note.ref: note.label for note in find.notes}
        self.files: dict[str, str] = {}

    def hits(self, query: Query) -> list[Hit]:
        layers = {id: scope.layer for id, scope in self._scopes.items() if scope.layer in query.layers}
        jobs = [id for id in layers if layers[id] == "jobs"]
        found: list[Candidate] = []
        reports: list[Candidate] = []
        if rest := [id for id in layers if id not in jobs]:
            found = Ranking(self._index, query, rest, self._meaning).best()
        if jobs:
            reports = Ranking(self._index, query, jobs, self._meaning).best()
        # Job output comes last, so that a daily report buries nothing. It keeps a fifth of the places,
        # so that it is not buried either.
        room = max(query.limit - len(found), min(len([r for r in reports if r.words]), query.limit // 5))
        return [hit for item in found[: query.limit - room] + reports[:room] if (hit := self._hit(item))]

    def related(self, relate: Relate) -> Related:
        """The vault's `core/` is left out, since the prompt has it."""
        index, meaning, until = self._index, self._meaning, self._order.until
        vault = [id for id, scope in self._scopes.items() if scope.layer == "vault" and scope.part != "core"]
        facts = [id for id, scope in self._scopes.items() if scope.layer == "facts"]
        scores, memories, guides = relevance.by_words(index, relate.message, vault), {}, {}
        whole = False
        if meaning:
            asked = meaning.encoder.pieces(relate.message)
            brought = dict(enumerate(meaning.brought(index, relate.guides, until)))
            known = {at: vector for at, vector in brought.items() if vector}
            guides = dict(zip(known, meaning.compare(asked, list(known.values())), strict=True))
            known = {at: v for at, v in enumerate(meaning.brought(index, relate.memories, until)) if v}
            whole = len(known) == len(relate.memories)
            meaning.fill(index, self._record, until, messages=False)
            stored = index.vectors(meaning.nearest(index, asked, [*vault, *facts], None, relevance.POOL))
            keys = [*known, *stored]
            bearing = relevance.by_meaning(meaning.encoder, asked, [*known.values(), *stored.values()])
            memories = {keys[at]: score for at, score in bearing.items() if at < len(known)}
            for at, score in bearing.items():
                if at >= len(known):
                    scores[keys[at]] = scores.get(keys[at], 0) + score
        best = candidates(
            index, f"items i WHERE id IN {LISTED}", heapq.nlargest(_RELATED, scores, scores.__getitem__)
        )
        return Related(
            [(hit, scores[item.id]) for item in best if (hit := self._hit(item))], memories, guides, whole
        )

    def _hit(self, item: Candidate) -> Hit | None:
        """None if it was erased a moment ago."""
        scope = self._scopes[item.id >> SCOPE_SHIFT]
        if item.role:
            return self._message(scope, item)
        time = None if item.time is None else moment(item.time)
        if scope.layer == "facts":
            sql = "SELECT text, session, source FROM facts WHERE id = ?"
            for text, session, source in self._record.rows(sql, item.origin):
                return Hit(
                    layer="facts",
                    text=text,
                    time=time,
                    session=session,
                    ref=f"fact:{item.origin}",
                    label=Label(source, "private"),
                )
            return None
        [(heading, text)] = self._index.rows("SELECT heading, text FROM texts WHERE id = ?", item.id)
        if scope.layer == "notes":
            return Hit(
                layer="notes",
                text=text,
                time=None,
                session=None,
                ref=heading,
                label=self._labels[heading] | PRIVATE,
            )
        shelves = (name for name, root in self._order.shelves.items() if root == scope.owner)
        name = next(shelves) + item.thread.removeprefix(scope.owner)
        ref = f"{name}#{heading}" if heading else name
        self.files[ref] = name
        shared = scope.part == "core" and name.startswith("vault/")
        return Hit(
            layer=scope.layer, text=text, time=time, session=None, ref=ref, label=OWNER if shared else PRIVATE
        )

    def _has_the_same_readers(self, scope: Scope) -> bool:
        return scope.layer == "jobs" and msgspec.json.decode(scope.part, type=Grant).readers == self._readers

    def _message(self, scope: Scope, item: Candidate) -> Hit | None:
        for session, seq, time, source, audience, text, ref in self._record.rows(
            "SELECT session, seq, time, source, audience, body ->> 'text', body ->> 'ref' FROM events "
            "WHERE id = ? AND body IS NOT NULL",
            item.origin,
        ):
            label = Label(source, audience if self._has_the_same_readers(scope) else "private")
            ref = ref or f"{session}#{seq}"
            return Hit(
                layer=scope.layer,
                text=text,
                time=moment(time),
                session=session,
                ref=ref,
                seq=seq,
                label=label,
                role=item.role,
                name=item.speaker,
            )
        return None
