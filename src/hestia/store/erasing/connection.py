"""A connection of the eraser's own, which keeps the daemon waiting only for moments."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import apsw

from hestia.lib.errors import StorageError
from hestia.lib.home import Home
from hestia.store import packing

_WAIT_SECONDS = 30
_PAGES_AT_ONCE = 2000
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page, as SQLite's file format gives them."""
_LOCK_BYTE = 2**30


class Connection:
    def __init__(self, path: Path, home: Home) -> None:
        self.path, self.home = path, home
        self._connection = apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)
        self._connection.set_busy_timeout(_WAIT_SECONDS * 1000)
        packing.add_functions(self._connection)
        self._file: BinaryIO | None = None
        self.rows("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        self._connection.close()
        if self._file:  # Last, since closing any handle of a file drops this process's locks on it.
            self._file.close()

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> Any:
        return next(iter(self.rows(sql, *values)), None)

    @contextmanager
    def transaction(self, sync: bool = True) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    def let_others_in(self) -> None:
        """SQLite's waiters poll, so a writer in another process gets in only if there is a pause."""
        time.sleep(0.025)

    def scrub(self) -> None:
        """Moving rows between pages leaves copies in a page's unused middle, which `secure_delete` never sees.

        VACUUM would clear them, but holds up every writer until all is written anew. SQLite never reads those
        bytes, so they are zeroed in the file, while nobody may write and the write-ahead log is empty.
        """
        self._file = file = self._file or self.path.open("r+b", buffering=0)
        size, count = self.row("PRAGMA page_size")[0], self.row("PRAGMA page_count")[0]
        maps = self._pointer_maps(size, count)
        self._empty_log()
        stale = [n for n in range(2, count + 1) if n not in maps and _stale_middle(file, n, size)]
        while stale:
            with self._alone_with_the_file():
                for number in stale[:_PAGES_AT_ONCE]:
                    if middle := _stale_middle(file, number, size):
                        file.seek(middle[0])
                        file.write(bytes(middle[1]))
                # A commit makes other connections drop the pages that they have cached.
                self.rows(f"PRAGMA user_version = {self.row('PRAGMA user_version')[0]}")
            del stale[:_PAGES_AT_ONCE]
            os.fsync(file.fileno())
            self.let_others_in()
        self._empty_log()

    def _pointer_maps(self, size: int, count: int) -> set[int]:
        """Pages of another kind, which can begin with the same byte."""
        if not self.row("PRAGMA auto_vacuum")[0]:
            return set()
        return {n + (n == _LOCK_BYTE // size + 1) for n in range(2, count + 1, size // 5 + 1)}

    @contextmanager
    def _alone_with_the_file(self) -> Iterator[None]:
        log = Path(f"{self.path}-wal")
        for _ in range(1000):
            self._empty_log()
            with self.transaction():
                if not log.exists() or not log.stat().st_size:
                    yield
                    return
        raise self._in_use()

    def _empty_log(self) -> None:
        """Writers wait while this waits for readers, so it tries briefly and often."""
        until = time.monotonic() + _WAIT_SECONDS
        self._connection.set_busy_timeout(20)
        try:
            while (
                self.row("PRAGMA wal_checkpoint(PASSIVE)") and self.row("PRAGMA wal_checkpoint(TRUNCATE)")[0]
            ):
                if time.monotonic() > until:
                    raise self._in_use()
                time.sleep(0.1)
        finally:
            self._connection.set_busy_timeout(_WAIT_SECONDS * 1000)

    def _in_use(self) -> StorageError:
        return StorageError(
            f"The text is erased, but another program is reading {self.path.name}, so its write-ahead log may "
            "still hold it. Close that program and run the same command again."
        )


def _stale_middle(file: BinaryIO, number: int, size: int) -> tuple[int, int] | None:
    """The offset and length of the space between a b-tree page's cell pointers and its cells, unless it is zero."""
    file.seek(offset := (number - 1) * size)
    page = file.read(size)
    if len(page) < size or page[0] not in _HEADER_BYTES:
        return None
    start = _HEADER_BYTES[page[0]] + 2 * int.from_bytes(page[3:5], "big")
    end = int.from_bytes(page[5:7], "big") or 2**16
    if not start < end <= size or page[start:end] == bytes(end - start):
        return None
    return offset + start, end - start
