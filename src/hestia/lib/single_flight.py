"""Lets callers that want the same slow reading share it, and never gives one a reading older than its call."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Result = TypeVar("Result")

_waiting: dict[Hashable, asyncio.Task[Any]] = {}
_running: dict[Hashable, asyncio.Task[Any]] = {}


async def in_one_thread(read: Callable[..., Result], *arguments: Hashable) -> Result:
    """Like `asyncio.to_thread`. Those who come while it runs share the next run, so none may change the result."""
    key = (asyncio.get_running_loop(), read, *arguments)

    async def run() -> Result:
        try:
            if earlier := _running.get(key):
                await asyncio.wait([earlier])
        finally:
            mine = _waiting.pop(key)
        _running[key] = mine
        try:
            return await asyncio.to_thread(read, *arguments)
        finally:
            del _running[key]

    if key not in _waiting:
        _waiting[key] = asyncio.create_task(run())
        # Its error belongs to the callers, and all of them may have been cancelled.
        _waiting[key].add_done_callback(lambda task: task.cancelled() or task.exception())
    return cast(Result, await asyncio.shield(_waiting[key]))
