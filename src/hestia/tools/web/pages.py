"""Reads a web address as text, a part at a time."""

import re
from base64 import b64decode
from typing import Annotated, Any

from hestia.app.actions import MODEL, Context, about, action
from hestia.core.grants import Effect
from hestia.core.labels import OUTSIDE
from hestia.lib import child_modules
from hestia.lib.errors import HestiaError, Refused
from hestia.security.addresses import ban_of, web_address

PART_BYTES = 16_000
DOWNLOAD_SECONDS = 45
READING_SECONDS = 30


def fetching(context: Context, *, url: str) -> tuple[Effect, ...]:
    """A fragment is not sent, and no script runs that could read it."""
    return (Effect("fetch", web_address(url).partition("#")[0], cached=True),)


@action("web_extract", fetching, callers=MODEL)
async def web_extract(context: Context, url: str, offset: Annotated[int, about("", ge=0)] = 0) -> str:
    """Read a web page, PDF, feed or video's captions."""
    return await read_page(context, url, offset)


async def read_page(context: Context, url: str, offset: int = 0, room: int | None = None) -> str:
    """One part of the text at an address, which says how to get the next. Raises HestiaError."""
    url, ban, room = web_address(url).partition("#")[0], ban_of(context.app), room or room_in(context)
    batch: tuple[str, ...] = (url,)
    fresh = True
    if context.links and context.label.exposed:
        url, batch, fresh = context.links.batch(url)
    context.mark(OUTSIDE)
    key = await ask(
        context, "load", DOWNLOAD_SECONDS, url=url, batch=batch, ban=ban, fresh=fresh and not offset
    )
    text, total = await ask(context, "!part", READING_SECONDS, key=key, offset=offset, length=room)
    return paged(text, offset, total, room)


async def read_bytes(context: Context, url: str) -> bytes:
    context.mark(OUTSIDE)
    return b64decode(
        await ask(context, "whole", DOWNLOAD_SECONDS, url=web_address(url), ban=ban_of(context.app))
    )


async def ask(context: Context, function: str, seconds: float, **arguments: Any) -> Any:
    try:
        return await context.app.children.get(child_modules.WEB).ask(function, seconds, **arguments)
    except TimeoutError:
        raise HestiaError(f"It was given up after {seconds:g} seconds.") from None


def room_in(context: Context) -> int:
    """The bytes of one part: few enough that the result is not sent to a file."""
    return max(1000, context.cap(PART_BYTES, 64_000))


def paged(rest: str, offset: int, total: int, room: int) -> str:
    """The start of `rest`, which is the text from `offset` on."""
    if offset >= max(total, 1):
        raise Refused(f"The text ends at {total:,} characters, before that offset.")
    text = rest[:room].encode()[:room].decode(errors="ignore")
    if offset + len(text) == total:
        return text
    # Half of a link would lead elsewhere.
    gaps = (text.rfind(gap, len(text) * 3 // 4) for gap in "\n ")
    text = text[: next((gap + 1 for gap in gaps if gap > 0), None)]
    end = offset + len(text)
    return f"{text}\n[Characters {offset}-{end} of {total}. Go on with offset={end}.]"


def unlinked(text: str) -> str:
    """For text that may repeat the model's own words: a link in a result can be followed without asking."""
    return re.sub(r"(?i)(https?):(?=//)", r"\1[:]", text)
