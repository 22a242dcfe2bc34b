"""Deletes the events of old sessions. A session's own row stays, for the tasks, facts and charges that name it."""

import asyncio
import shutil
from datetime import UTC, datetime

from hestia.core.events import Claim
from hestia.core.ports.pruning import Pruned
from hestia.core.ports.search import Search
from hestia.core.tasks import OPEN
from hestia.lib.disk import draw_on_reserve, free_bytes
from hestia.lib.lock import locked
from hestia.store.database import Scope, Table, as_json, stamp, threaded
from hestia.store.log import SqliteLog
from hestia.store.registry import Registry

_BATCH = 1000
_INCREMENTAL = 2
_ANY_AGE = datetime(9000, 1, 1, tzinfo=UTC)
_TIGHT_BYTES = 64 * 2**20
_EVENT_BYTES = 64 * 2**10
_PAGE_BYTES = 32 * 2**10
"""Moving one page can change several others."""
_OLD = f"""
profile = ?1 AND source = coalesce(?3, source) AND last_seq > 0 AND updated < ?2
AND (SELECT time FROM events WHERE session = s.id AND seq = last_seq) < ?2
AND NOT EXISTS (SELECT 1 FROM tasks WHERE (session = s.id OR spawned_by = s.id) AND status IN {OPEN})
AND NOT EXISTS (SELECT 1 FROM asks WHERE session = s.id AND state = 'open')
"""


class SqlitePruning(Table):
    def __init__(self, db: Scope, log: SqliteLog, search: Search, registry: Registry) -> None:
        super().__init__(db)
        self._registry = registry
        self._log = log
        self._search = search

    async def preview(self, before: datetime, source: str | None) -> Pruned:
        old = await self._old(before, source)
        return Pruned(len(old), await self._messages(old), await self._size())

    async def prune(self, before: datetime, source: str | None) -> Pruned:
        unfinished = self.db.home.run / f"pruning-{self.profile}"
        start_again, old = unfinished.exists(), await self._old(before, source)
        sessions, messages = 0, list[int]()
        if old or start_again:
            # Cleaning the index writes it anew, which takes twice its size.
            index = self.db.path.with_name("index.db")
            if tight := self._free() < _TIGHT_BYTES + (2 * index.stat().st_size if index.exists() else 0):
                await asyncio.to_thread(self._make_room)
            unfinished.parent.mkdir(exist_ok=True)
            unfinished.touch()
            for session in old:
                if claim := await self._claim(session, before, source):
                    messages += await self._empty(claim)
                    sessions += 1
            # A run that was cut short took with it the knowledge of which entries are stale.
            if tight:
                await asyncio.to_thread(self._make_room)
            elif start_again:
                await self._search.refresh(rebuild=True)
            else:
                await self._search.erase(messages)
            while await self._shrink():
                await _let_others_write()
            unfinished.unlink(missing_ok=True)
        return Pruned(sessions, len(messages), await self._size())

    async def delete(self, session: str) -> int | None:
        if not (claim := await self._claim(session, _ANY_AGE, None)):
            return None
        await self._search.erase(messages := await self._empty(claim))
        while await self._shrink():
            await _let_others_write()
        return len(messages)

    def _free(self) -> int:
        return free_bytes(self.db.home.root)

    def _make_room(self) -> None:
        """Deleting takes room before it gives any. The index is made again at the next search."""
        draw_on_reserve(self.db.home.root)
        with locked(self.db.home.run / "index.lock", 600):
            for path in self.db.home.root.glob("index.db*"):
                if path.name.removeprefix("index.db") in ("", "-journal"):
                    path.unlink()

    def _step(self, bytes_each: int) -> int:
        """How many events or pages one transaction takes, so that the write-ahead log fits on the disk."""
        return max(1, min(_BATCH, self._free() // bytes_each))

    async def _empty(self, claim: Claim) -> list[int]:
        messages: list[int] = []
        try:
            await asyncio.to_thread(shutil.rmtree, self.db.home.results(claim.session), ignore_errors=True)
            while True:
                deleted, left = await self._batch(claim)
                messages += deleted
                while self._free() < _TIGHT_BYTES and await self._shrink():
                    pass
                await _let_others_write()
                if not left:
                    return messages
                await self._log.renew(claim)
        finally:
            await self._log.release(claim)

    @threaded
    def _old(self, before: datetime, source: str | None) -> list[str]:
        rows = self.db.rows(f"SELECT id FROM sessions s WHERE {_OLD}", self.profile, stamp(before), source)
        return [id for (id,) in rows if not self._log.held(id)]

    @threaded
    def _messages(self, sessions: list[str]) -> int:
        sql = "SELECT count(*) FROM events WHERE session IN (SELECT value FROM json_each(?))"
        return int(self.db.row(f"{sql} AND kind IN ('user', 'assistant')", as_json(sessions))[0])

    @threaded
    def _claim(self, session: str, before: datetime, source: str | None) -> Claim | None:
        label = self._log.label_of(session)
        with self.db.transaction(sync=False):
            sql = f"SELECT 1 FROM sessions s WHERE id = ?4 AND {_OLD}"
            if not self.db.row(sql, self.profile, stamp(before), source, session):
                return None
            # A task's result outlives its session and takes its label from it, so an empty event keeps that.
            self.db.rows(
                "INSERT OR REPLACE INTO events (session, seq, time, kind, source, audience) "
                "VALUES (?, 0, ?, 'pruned', ?, ?)",
                *(session, self.now(), label.source, label.audience),
            )
            return self._log.take(session)

    @threaded
    def _batch(self, claim: Claim) -> tuple[list[int], int]:
        """Deletes whole turns from the end, so that what a crash leaves has no tool call that looks pending."""
        with self.db.transaction(sync=False):
            start = self.db.row(
                "SELECT seq FROM events WHERE session = ? AND seq <= ? AND kind = 'user' ORDER BY seq DESC LIMIT 1",
                *(claim.session, self._log.check(claim) - self._step(_EVENT_BYTES)),
            )
            left = start[0] - 1 if start else 0
            sql = "DELETE FROM events WHERE session = ? AND seq > ? RETURNING id, kind"
            deleted = self.db.rows(sql, claim.session, left)
            self.db.rows("UPDATE sessions SET last_seq = ? WHERE id = ?", left, claim.session)
            if not left:
                for statement in self._registry.when_session_is_pruned():
                    self.db.named(statement, {"session": claim.session})
        return [id for id, kind in deleted if kind in ("user", "assistant")], left

    @threaded
    def _shrink(self) -> bool:
        """Gives some free pages back to the disk. True if there are more."""
        if self.db.row("PRAGMA auto_vacuum")[0] != _INCREMENTAL:
            self.db.rows(f"PRAGMA auto_vacuum = {_INCREMENTAL}")
            self.db.rows("VACUUM")
        if self._free() < _TIGHT_BYTES:
            self.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        with self.db.transaction(sync=False):
            self.db.rows(f"PRAGMA incremental_vacuum({self._step(_PAGE_BYTES)})")
        if self.db.row("PRAGMA freelist_count")[0]:
            return True
        self.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        return False

    @threaded
    def _size(self) -> int:
        return int(self.db.row("PRAGMA page_count")[0] * self.db.row("PRAGMA page_size")[0])


async def _let_others_write() -> None:
    """SQLite's waiters poll, so a writer in another process gets in only if there is a pause."""
    await asyncio.sleep(0.02)
