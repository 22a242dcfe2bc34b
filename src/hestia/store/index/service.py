"""Carries out one order at a time on the index, and starts the index again when it is damaged or outdated."""

import sys
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import apsw
from msgspec.structs import replace

from hestia.core.grants import FULL
from hestia.core.ports.search import LAYERS, IndexStats, Layer, LayerStats, Results, SkippedFile
from hestia.encoder.files import has_runtime, switched_off
from hestia.lib.disk import free_bytes
from hestia.lib.encoding import assume
from hestia.lib.errors import StorageError, explain
from hestia.lib.lock import Lock
from hestia.store.database import as_json, moment, stamp
from hestia.store.index import sources
from hestia.store.index.finding import Finder, readable
from hestia.store.index.shortlist import Shortlist, prose, readings
from hestia.store.index.sources import Record
from hestia.store.index.tables import LISTED, Index, Outdated
from hestia.store.index.wire import (
    Compare,
    Done,
    Encode,
    Erase,
    Find,
    Measure,
    Order,
    Progress,
    Rank,
    Refresh,
    Relate,
)

if TYPE_CHECKING:
    from hestia.store.index.meaning import Meaning

_TIMEOUT = 1800
_ROOM_BYTES = 2**20
_MEMORY = Path(":memory:")
_EXISTING = apsw.SQLITE_OPEN_READWRITE
_SLICE_SECONDS = 0.25
"""How long vectors are made at a time, and so how long that can keep a search waiting."""
_MINUTE = 60_000_000
_ADVICE = "Search matches words only. To match meaning too: hestia extras install recall"
_DAMAGE = (Outdated, apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ConstraintError, ValueError)


class Service:
    def __init__(self, tell: Callable[[Progress], None]) -> None:
        self._tell = tell
        self._loaded: dict[str | None, Meaning | None] = {None: None}
        self._meaning: Meaning | None = None

    def serve(self, order: Order) -> Done:
        assume(order.encoding)
        if order.encoder not in self._loaded:
            self._loaded[order.encoder] = _load(Path(str(order.encoder)))
        self._meaning = self._loaded[order.encoder]
        if isinstance(order.work, Rank | Compare):
            return self._match(order, order.work)
        return self._on_index(order)

    def _match(self, order: Order, work: Rank | Compare) -> Done:
        """The index only keeps the texts' vectors, so these calls work without it."""
        done = Done()
        if self._meaning:
            try:
                done = self._on_index(order)
            except StorageError:
                done = self._run(Index(_MEMORY), order, {})
        if isinstance(work, Compare):
            return done
        shortlist = _shortlist(tuple(work.texts))
        ranked = [
            shortlist.best(query, done.cosines[at] if done.cosines else None, work.limit, work.fitting)
            for at, query in enumerate(work.queries)
        ]
        return Done(ranked=ranked, pending=done.pending)

    def _on_index(self, order: Order) -> Done:
        path, lock = Path(order.root, "index.db"), Lock(Path(order.root, "run", "index.lock"))
        try:
            if not lock.acquire(2):
                if isinstance(order.work, Rank | Compare | Relate):
                    raise StorageError("Another Hestia process is indexing.")
                self._tell(Progress("Waiting for another Hestia process to finish indexing.", None))
                if not lock.acquire(_TIMEOUT):
                    raise StorageError(f"Another Hestia process has held {path} for half an hour. Stop it.")
            if isinstance(order.work, Find) and free_bytes(path.parent) < _ROOM_BYTES:
                return self._in_memory(order, path)
            if order.work != Refresh(rebuild=True):
                with suppress(*_DAMAGE):
                    return self._attempt(order, path, {})
            return self._attempt(order, path, _discard(path))
        except OSError as error:
            raise StorageError(f"Search failed. {explain(error)}") from None
        except apsw.Error as error:
            if isinstance(error, apsw.FullError) and isinstance(order.work, Find):
                return self._in_memory(order, path)
            raise StorageError(
                f"Search failed on {path} ({error}). Is its disk full, or is it read-only?"
            ) from None
        finally:
            lock.release()

    def _in_memory(self, order: Order, path: Path) -> Done:
        """On a full disk, a search brings a copy of the index up to date."""
        index = Index(_MEMORY)
        with suppress(apsw.Error, *_DAMAGE), closing(apsw.Connection(str(path), _EXISTING)) as stored:
            with index.db.backup("main", stored, "main") as backup:
                backup.step(-1)
            return self._run(index, order, {})
        return self._run(Index(_MEMORY), order, {})

    def _attempt(self, order: Order, path: Path, uses: dict[str, int]) -> Done:
        return self._run(Index(path), order, uses)

    def _run(self, index: Index, order: Order, uses: dict[str, int]) -> Done:
        with closing(index.db), closing(Record(Path(order.root, "hestia.db"))) as record:
            index.prepare()
            for name, when in uses.items():
                index.set(name, when)
            done = _Request(index, record, order, self._tell, self._meaning).run()
            if not self._meaning:
                return done
            [(pending,)] = index.rows("SELECT count(*) FROM pending")
            return replace(done, pending=pending + len(self._meaning.waiting))


_shortlist = lru_cache(1)(Shortlist)


def _load(folder: Path) -> "Meaning | None":
    """An encoder that does not load leaves search by words."""
    try:
        from hestia.store.index.meaning import Meaning

        return Meaning(folder)
    except Exception as error:  # noqa: BLE001  ONNX Runtime's errors have no common class.
        print(f"The encoder in {folder} does not load: {error}", file=sys.stderr, flush=True)
        return None


def _discard(path: Path) -> dict[str, int]:
    """Deletes the index, and returns what it knew that nothing else does: when each layer was last used."""
    uses: list[Any] = []
    with suppress(apsw.Error, ValueError), closing(apsw.Connection(str(path))) as old:
        uses = old.execute("SELECT name, value FROM state WHERE name LIKE 'hit %'").fetchall()
    for suffix in ("-journal", "-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
    return dict(uses)


class _Request:
    def __init__(
        self,
        index: Index,
        record: Record,
        order: Order,
        tell: Callable[[Progress], None],
        meaning: "Meaning | None",
    ) -> None:
        self.index, self.record, self.order, self.meaning = index, record, order, meaning
        self._tell = tell
        self._quiet_until = time.monotonic() + 0.5
        self._shown: set[str] = set()

    def run(self) -> Done:
        match self.order.work:
            case Find() as find:
                return self._find(find)
            case Refresh():
                self._catch_up(LAYERS)
            case Encode(catch_up, notes):
                if notes is not None:
                    sources.follow_notes(self.index, self.order.profile, notes)
                if catch_up:
                    self._catch_up(LAYERS)
                self._fill(max(self.order.until, time.time() + _SLICE_SECONDS))
            case Rank(queries, texts):
                return Done(cosines=self._cosines(list(map(prose, queries)), readings(texts)))
            case Compare(queries, texts):
                return Done(cosines=self._cosines(queries, texts))
            case Relate() as relate:
                return self._relate(relate)
            case Erase(events):
                self._erase(events)
            case Measure(notes):
                if notes is not None:
                    sources.follow_notes(self.index, self.order.profile, notes)
                return Done(stats=self._stats())
        return Done()

    def _progress(self, text: str, share: float) -> None:
        if text in self._shown or (share < 1 and time.monotonic() > self._quiet_until):
            self._shown.add(text)
            self._tell(Progress(text, share))

    def _fill(self, until: float) -> None:
        if self.meaning:
            self.meaning.fill(self.index, self.record, until)

    def _cosines(self, queries: list[str], texts: list[str]) -> list[list[float]] | None:
        assert self.meaning
        vectors = [vector for vector in self.meaning.brought(self.index, texts, self.order.until) if vector]
        if len(vectors) < len(texts):
            return None
        known = dict(zip(texts, vectors, strict=True))
        asked = (
            self.meaning.like(known[q]) if q in known else self.meaning.encoder.pieces(q) for q in queries
        )
        return [self.meaning.compare(pieces, vectors) for pieces in asked]

    def _relate(self, relate: Relate) -> Done:
        self._catch_up(["vault"] if "vault" in relate.grant.reads else [], log=False)
        # However long the process took to start, what was saved a moment ago gets its vector.
        order = replace(self.order, until=max(self.order.until, time.time() + _SLICE_SECONDS / 2))
        finder = Finder(self.index, self.record, order, Find([], relate.grant, []), self.meaning)
        return Done(related=finder.related(relate), files=finder.files)

    def _catch_up(self, layers: Collection[Layer], log: bool = True) -> dict[Layer, list[SkippedFile]]:
        if log:
            sources.follow_log(self.index, self.record, self._progress)
        else:
            sources.follow_deletions(self.index, self.record)
        sources.follow_facts(self.index, self.record, self.order.profile)
        skipped: dict[Layer, list[SkippedFile]] = {layer: [] for layer in LAYERS}
        for shelf, root in self.order.shelves.items():
            layer: Layer = "lessons" if shelf == "lessons" else "vault"
            if layer in layers:
                skipped[layer] += sources.follow_shelf(self.index, shelf, root, self._progress)
        return skipped

    def _find(self, find: Find) -> Done:
        layers = {layer for query in find.queries for layer in query.layers}
        skipped = [
            file
            for layer, files in self._catch_up(layers).items()
            for file in files
            if layer in find.grant.reads
            or (find.grant.reads_core and file.name.lower().startswith("vault/core/"))
        ]
        if "notes" in find.grant.reads and "notes" in layers:
            sources.follow_notes(self.index, self.order.profile, find.notes)
        if find.complete and self.meaning and self.index.rows("SELECT 1 FROM pending LIMIT 1"):
            return Done()
        self._fill(self.order.until)
        finder = Finder(self.index, self.record, self.order, find, self.meaning)
        with self.index.db:
            hits = [finder.hits(query) for query in find.queries]
            now = stamp(self.order.now) or 0
            for name in {f"hit {self.order.profile} {hit.layer}" for some in hits for hit in some}:
                if abs(now - (self.index.get(name) or 0)) >= _MINUTE:  # Most searches then write nothing.
                    self.index.set(name, now)
            lacking = not (has_runtime() or switched_off())
            advise = lacking and find.grant.job is None and not self.index.get("advised")
            if advise:
                self.index.set("advised", 1)
        return Done(Results(hits, skipped, (_ADVICE if advise else "")), files=finder.files)

    def _erase(self, events: list[int]) -> None:
        index, order = self.index, self.order
        sources.reread_events(index, self.record, events)
        with index.db:
            # What cannot be checked from here goes. Whoever needs it indexes it again.
            for id, scope in index.scopes().items():
                documents = scope.layer in ("vault", "lessons")
                is_pages = scope.part.startswith("@") and scope.owner == order.shelves.get("vault")
                if scope.layer == "notes" or (
                    documents and not is_pages and not readable(scope, order, FULL)
                ):
                    index.drop(id)
            index.rows(f"DELETE FROM files WHERE root NOT IN {LISTED}", as_json(list(order.shelves.values())))
        for scope in index.scopes().values():
            if scope.layer == "facts":
                sources.follow_facts(index, self.record, scope.owner, surely=True)
        self._catch_up(LAYERS)
        index.scrub()

    def _stats(self) -> IndexStats:
        skipped, layers = self._catch_up(LAYERS), {}
        scopes = {id: s for id, s in self.index.scopes().items() if readable(s, self.order, FULL)}
        counts = dict(self.index.rows("SELECT id, items FROM scopes"))
        for layer in LAYERS:
            items = sum(counts[id] for id, scope in scopes.items() if scope.layer == layer)
            used = self.index.get(f"hit {self.order.profile} {layer}")
            layers[layer] = LayerStats(items, skipped[layer], moment(used) if used else None)
        [(pending,)] = self.index.rows("SELECT count(*) FROM pending")
        return IndexStats(
            layers, Path(self.index.db.filename).stat().st_size, self.meaning is not None, pending
        )
