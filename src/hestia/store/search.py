"""The store's side of search. A child process does the work, so that this one stays small and free."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec.structs import replace

from hestia.app.folders import absence
from hestia.config.config import Config
from hestia.core.grants import Grant
from hestia.core.labels import OUTSIDE, OWNER, Label
from hestia.core.ports.search import Hit, IndexStats, NoteEntry, Query, Related, Results, SkippedFile
from hestia.core.ports.store import Files
from hestia.core.stream import Emit, Notice, discard
from hestia.encoder import files as encoder
from hestia.lib import child_modules
from hestia.lib.children import Child, ChildEnded
from hestia.lib.errors import HestiaError, StorageError
from hestia.lib.lock import is_held, locked_async
from hestia.store.database import Scope

if TYPE_CHECKING:
    from hestia.store.index.wire import Done, Work

Result = TypeVar("Result")

_ERASING = "index-erasing.lock"
TURN_SECONDS = 0.95
"""The longest that a turn waits for what bears on its message."""
_MAKING_SECONDS = 0.5
"""How much of that, or of a search, may go to missing vectors."""
_A_DAY = 86_400
_LATEST = """
SELECT (SELECT id FROM events WHERE kind = 'assistant' ORDER BY id DESC LIMIT 1),
    (SELECT sum(value) FROM counters WHERE name = 'facts')
"""
_PAUSE_SECONDS = 0.01
"""Between two slices of vectors, in which another process can take the index."""


class SqliteSearch:
    def __init__(self, db: Scope, config: Config, files: Files) -> None:
        self._db = db
        self._config = config
        self._files = files
        self._child = Child(child_modules.command(child_modules.SEARCH_INDEX), db.home.logs / "index.log")
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._late: set[asyncio.Task[Any]] = set()
        self._encoding: asyncio.Task[None] | None = None
        self._encoded: object = None

    async def find(
        self,
        queries: Sequence[Query],
        grant: Grant,
        notes: Sequence[NoteEntry] = (),
        emit: Emit = discard,
        complete: bool = False,
    ) -> Results:
        from hestia.store.index.wire import Find

        work = Find(list(queries), grant, list(notes), complete)
        done = await (self._ask if complete else self._order)(work, emit, _MAKING_SECONDS)
        if not done.results:
            with suppress(StorageError):  # A search works on a full disk, and names any other fault itself.
                await self.encode(emit=emit)
            done = await self._ask(replace(work, complete=False), emit, _MAKING_SECONDS)
        assert done.results
        labelled = await self._labeller(done)
        skipped = done.results.skipped
        wanted = "vault" in grant.reads and any("vault" in query.layers for query in queries)
        if wanted and (away := absence(self._config, "vault")):
            skipped = [SkippedFile("vault", str(away)), *skipped]
        return replace(
            done.results, hits=[list(map(labelled, hits)) for hits in done.results.hits], skipped=skipped
        )

    async def rank(
        self,
        queries: Sequence[str],
        texts: Sequence[str],
        limit: int,
        fitting: bool = False,
        seconds: float = 30,
    ) -> list[list[int]]:
        from hestia.store.index.wire import Rank

        return (await self._order(Rank(list(queries), list(texts), limit, fitting), discard, seconds)).ranked

    async def compare(self, queries: Sequence[str], texts: Sequence[str]) -> list[list[float]] | None:
        from hestia.store.index.wire import Compare

        if not self._encoder():
            return None
        return (await self._order(Compare(list(queries), list(texts)), discard, _A_DAY)).cosines

    async def relate(
        self, message: str, grant: Grant, memories: Sequence[str] = (), guides: Sequence[str] = ()
    ) -> Related:
        from hestia.store.index.wire import Relate

        async def related() -> Related:
            work = Relate(message, grant, list(memories), list(guides))
            done = await self._order(work, discard, _MAKING_SECONDS)
            assert done.related
            labelled = await self._labeller(done)
            return replace(done.related, hits=[(labelled(hit), score) for hit, score in done.related.hits])

        if self._late or is_held(self._db.home.run / _ERASING):  # Another order would only queue behind it.
            return Related()
        # If it comes too late it still goes on, so that the next turn finds the index ready.
        answer = self._start(related)
        await asyncio.wait([answer], timeout=TURN_SECONDS)
        if not answer.done():
            self._late.add(answer)
            answer.add_done_callback(self._late.discard)
            return Related()
        return answer.result() or Related()

    async def encode(self, notes: Sequence[NoteEntry] | None = None, emit: Emit = discard) -> None:
        from hestia.store.index.wire import Encode

        if not self._encoder():
            return
        first = Encode(catch_up=True, notes=None if notes is None else list(notes))
        most = left = (await self._ask(first, emit)).pending
        while left:
            emit(Notice("Indexing by meaning", progress=1 - left / most))
            await asyncio.sleep(_PAUSE_SECONDS)
            left = (await self._ask(Encode(catch_up=False), emit)).pending
            most = max(most, left)
        if most:
            emit(Notice("Indexing by meaning", progress=1))

    async def encode_if_behind(self) -> None:
        if not self._encoder():
            return
        mark = await self._db.run(lambda: self._db.row(_LATEST))
        if any(mark or ()) and mark != self._encoded:
            was_running = self._child.running
            await self.encode()
            self._encoded = mark
            if not was_running and not self._turn.locked():
                await self._child.close()

    async def refresh(self, rebuild: bool = False, emit: Emit = discard) -> None:
        from hestia.store.index.wire import Refresh

        await self._order(Refresh(rebuild), emit)

    async def erase(self, events: Sequence[int]) -> None:
        from hestia.store.index.wire import Erase

        async with locked_async(self._db.home.run / _ERASING, 600):
            await self._order(Erase(list(events)), discard)

    async def stats(self, notes: Sequence[NoteEntry] | None = None, emit: Emit = discard) -> IndexStats:
        from hestia.store.index.wire import Measure

        stats = (await self._order(Measure(None if notes is None else list(notes)), emit)).stats
        assert stats
        return stats

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._child.close()

    def _encoder(self) -> str | None:
        folder = encoder.ready() if self._config.settings.memory.encoder else None
        return str(folder) if folder else None

    def _start(self, work: Callable[[], Awaitable[Result]]) -> "asyncio.Task[Result | None]":
        """For work that nobody need wait for. Its failure is logged, and a search would show it."""

        async def logged() -> Result | None:
            try:
                return await work()
            except HestiaError as error:
                logging.getLogger(__name__).info("%s", error)
                return None

        self._tasks.add(task := asyncio.create_task(logged()))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _labeller(self, done: "Done") -> Callable[[Hit], Hit]:
        labels = {name: await self._label(name) for name in set(done.files.values())}

        def labelled(hit: Hit) -> Hit:
            name = done.files.get(hit.ref) if hit.layer in ("vault", "lessons") else None
            return replace(hit, label=hit.label | labels[name]) if name else hit

        return labelled

    def _shelves(self) -> dict[str, str]:
        folders = self._config.shelves | {"lessons": self._db.home.folder / "lessons"}
        if absence(self._config, "vault"):  # Its part of the index waits for it.
            del folders["vault"]
        return {name: str(folder) for name, folder in folders.items()}

    async def _label(self, name: str) -> Label:
        """Marks come and go while a file stays as it is, so the index does not hold them."""
        shelf, _, inside = name.partition("/")
        path = self._config.shelves.get(shelf, self._db.home.folder / shelf) / inside
        return OUTSIDE if await self._files.marked([str(path), str(path.resolve())]) else OWNER

    async def _order(self, work: "Work", emit: Emit, seconds: float = 0) -> "Done":
        """With `seconds` for missing vectors, it leaves the rest of them to the background."""
        done = await self._ask(work, emit, seconds)
        if seconds and done.pending and (self._encoding is None or self._encoding.done()):
            self._encoding = self._start(self.encode)
        return done

    async def _ask(self, work: "Work", emit: Emit, seconds: float = 0) -> "Done":
        from hestia.store.index.wire import Done, Encode, Measure, Order, Progress

        await self._db.run(lambda: self._db.row("SELECT 1"))  # The child reads, so this one must migrate.
        home = self._db.home
        now, encoding = self._db.clock.now(), self._config.settings.encoding
        order = Order(
            root=str(home.root),
            profile=home.profile,
            shelves=self._shelves(),
            now=now,
            work=work,
            encoding=encoding,
            encoder=self._encoder() if seconds or isinstance(work, Encode | Measure) else None,
            until=time.time() + seconds,
        )

        def show(report: object) -> None:
            progress = msgspec.convert(report, Progress)
            emit(Notice(progress.text, progress=progress.share))

        async with self._turn:
            # The child may have been killed since the last order, so silence earns a second try.
            for _ in range(2):
                try:
                    done = await self._child.ask("!carry_out", None, show, order=order)
                    return msgspec.convert(done, Done, str_keys=True)
                except ChildEnded:
                    continue
                except HestiaError as error:
                    raise StorageError(str(error)) from None
        raise StorageError(
            f"The search process ended without an answer; {self._child.log} may say why. "
            "Try `hestia recall --rebuild`."
        )
