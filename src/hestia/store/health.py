"""Examines the databases through SQLite alone. Closing one as a plain file would drop this process's locks."""

import asyncio
from contextlib import closing
from datetime import datetime
from pathlib import Path

import apsw

from hestia.core.ports.health import Examined, Health
from hestia.lib.errors import StorageError
from hestia.lib.lock import Lock
from hestia.store.database import DAMAGED, Table, moment, shared_disk, threaded

_CACHE_KB = 32_000
"""Checking an index visits its table out of order."""


class SqliteHealth(Table):
    async def database(self) -> Examined:
        path, sign = self.db.path, self.db.home.run / DAMAGED
        damage = await asyncio.to_thread(_damage, path)
        if damage:
            sign.parent.mkdir(exist_ok=True)
            sign.touch()
        else:
            sign.unlink(missing_ok=True)
            await self.latest()  # Makes it if it is new, and refuses a newer Hestia's.
        return Examined(str(path), path.stat().st_size, damage, shared_disk(path))

    async def index(self) -> Examined | None:
        path, lock = self.db.path.with_name("index.db"), Lock(self.db.home.run / "index.lock")
        if not await asyncio.to_thread(lock.acquire, 2):
            return None
        try:
            size = path.stat().st_size if path.exists() else 0
            return Examined(str(path), size, await asyncio.to_thread(_damage, path))
        finally:
            lock.release()

    @threaded
    def rewind(self) -> None:
        ahead = self.now() + 60 * 10**6
        for table, which in (
            ("tasks", "status = 'ready' AND not_before IS NOT NULL AND updated > ?"),
            ("outbox", "state IN ('held', 'waiting') AND not_before > ?1 + 86400000000"),
        ):
            if self.db.row(f"SELECT 1 FROM {table} WHERE {which}", ahead):
                with self.db.transaction():
                    self.db.rows(f"UPDATE {table} SET not_before = 0 WHERE {which}", ahead)

    @threaded
    def latest(self) -> datetime | None:
        row = self.db.row("SELECT time FROM audit ORDER BY id DESC LIMIT 1")
        return moment(row[0]) if row else None


def _damage(path: Path) -> str:
    """With a connection of its own, so that a long check holds up nobody."""
    if not path.exists() or not path.stat().st_size:
        return ""
    try:
        with closing(apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)) as connection:
            connection.set_busy_timeout(30_000)
            connection.pragma("cache_size", -_CACHE_KB)
            said = str(connection.execute("PRAGMA integrity_check(1)").fetchall()[0][0])
    except (apsw.CorruptError, apsw.NotADBError) as error:
        return str(error)
    except apsw.Error as error:
        raise StorageError(f"{path} could not be checked: {error}") from error
    return "" if said == "ok" else said.splitlines()[-1]


PART: type[Health] = SqliteHealth
