"""Lets processes take turns at making one thing in the shared cache."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from hestia.core.stream import Emit, Notice
from hestia.lib.lock import Lock


def lock_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.lock")


@asynccontextmanager
async def alone(target: Path, emit: Emit) -> AsyncIterator[None]:
    lock = Lock(lock_of(target))
    if not lock.acquire():
        emit(Notice(f"Another Hestia is fetching {target.name}. Waiting for it."))
        while not lock.acquire():
            await asyncio.sleep(0.2)
    try:
        yield
    finally:
        lock.release()
