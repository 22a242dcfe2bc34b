"""File locks, which the system releases when their process dies. They are how liveness is known."""

import os
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from hestia.lib.errors import StorageError

_POLL_SECONDS = 0.003


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._fd: int | None = None

    def acquire(self, wait: float = 0) -> bool:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + wait
        while not _try_lock(fd):
            if time.monotonic() >= deadline:
                os.close(fd)
                return False
            time.sleep(_POLL_SECONDS)
        self._fd = fd
        return True

    async def acquire_async(self, wait: float) -> bool:
        """Waits without holding up the event loop, where the holder may be another task."""
        import asyncio  # Not every command that takes a lock needs it.

        deadline = time.monotonic() + wait
        while not self.acquire():
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True

    def release(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None


def is_held(path: Path) -> bool:
    try:
        fd = os.open(path, os.O_RDWR)
    except FileNotFoundError:
        return False
    try:
        return not _try_lock(fd, shared=True)
    finally:
        os.close(fd)


@contextmanager
def locked(path: Path, wait: float = 30) -> Iterator[None]:
    lock = Lock(path)
    if not lock.acquire(wait):
        raise _still_held(path, wait)
    try:
        yield
    finally:
        lock.release()


@asynccontextmanager
async def locked_async(path: Path, wait: float = 30) -> AsyncIterator[None]:
    """For a lock that is held across an `await`."""
    lock = Lock(path)
    if not await lock.acquire_async(wait):
        raise _still_held(path, wait)
    try:
        yield
    finally:
        lock.release()


def _still_held(path: Path, wait: float) -> StorageError:
    return StorageError(f"Another Hestia process has held {path} for {wait:g} seconds. Try again.")


def _try_lock(fd: int, shared: bool = False) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno and not isinstance(error, BlockingIOError | PermissionError):  # Wine gives no number.
            raise
        return False
    return True
