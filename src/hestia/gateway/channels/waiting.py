"""Waiting for a listener's connection, for a rate limit to pass, and for tasks that end together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from hestia.core.channels import ChannelError

T = TypeVar("T")
_CANCEL_AGAIN = 3.0
_FILE_TRIES, _FILE_PAUSE = 15, 2.0


async def read_history(read: Callable[[], Awaitable[T]]) -> T | None:
    """Reads history, waiting where it is asked to, since to connect anew costs more. None if it may not be read."""
    while True:
        try:
            return await read()
        except ChannelError as error:
            if error.fault == "rejected":
                return None
            if error.fault != "wait":
                raise
            await asyncio.sleep(max(error.retry_after, 0.1))


async def when_ready(download: Callable[[], AsyncIterator[bytes]]) -> AsyncIterator[bytes]:
    """For a platform that tells of a message before it has its file, and until then answers 202 or 500."""
    for left in reversed(range(_FILE_TRIES)):
        pieces = download()
        try:
            yield await anext(pieces, b"")
            break
        except ChannelError as error:
            if error.fault != "uncertain" or not left:
                raise
        await asyncio.sleep(_FILE_PAUSE)
    async for piece in pieces:
        yield piece


async def soon(connected: asyncio.Event, service: str) -> None:
    """For a send that needs the listener's connection, and may come before it is made."""
    try:
        await asyncio.wait_for(connected.wait(), 20)
    except TimeoutError:
        raise ChannelError("transient", f"{service} is not connected.") from None


async def together(*work: Coroutine[Any, Any, None]) -> None:
    """Runs until one of them ends, and raises what that one raised."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await ended(tasks)


async def ended(tasks: Sequence[asyncio.Task[None]]) -> None:
    """Cancels them until they end: `wait_for` before Python 3.12 can swallow one cancellation, as discord.py can."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_CANCEL_AGAIN)
    await asyncio.gather(*tasks, return_exceptions=True)
