"""The child process that downloads, reads pages and runs the keyless search."""

import asyncio
from typing import Any

import msgspec

from hestia.lib.child_server import serve
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.network import authorities
from hestia.security.addresses import Ban
from hestia.tools.web.captions import captions_of
from hestia.tools.web.convert import to_text
from hestia.tools.web.download import Download, download
from hestia.tools.web.route import proxy_to

MAX_BYTES = 20 * 2**20
_KEPT = 32
_SECONDS = 60
_pages: dict[str, asyncio.Task[Download]] = {}
"""The latest pages and failures, so that each next part comes from the same text, and no site is asked twice."""
_texts: dict[str, str] = {}


async def load(url: str, batch: list[str], ban: dict[str, Any], fresh: bool) -> str:
    """Starts to load the whole batch, and returns the key of `url` when that one has come."""
    for address in batch:
        if fresh or _key(address, ban) not in _pages:
            key = _key(address, ban)
            _drop(key)
            loading = _with_captions(address, msgspec.convert(ban, Ban))
            _pages[key] = asyncio.create_task(asyncio.wait_for(loading, _SECONDS))
    key = _key(url, ban)
    wanted = _pages[key] = _pages.pop(key)  # It is now the last to be dropped.
    while len(_pages) > _KEPT:
        _drop(next(iter(_pages)))
    await asyncio.shield(wanted)
    return key


async def _with_captions(address: str, ban: Ban) -> Download:
    got = await download(address, ban, MAX_BYTES)
    return msgspec.structs.replace(got, captions=await captions_of(got, ban))


def _key(address: str, ban: dict[str, Any]) -> str:
    return f"{ban} {address}"


def _drop(key: str) -> None:
    _pages.pop(key, None)
    _texts.pop(key, None)


def part(key: str, offset: int, length: int) -> tuple[str, int]:
    """Some of a loaded page's text, and the length of the whole."""
    if (text := _texts.get(key)) is None:
        text = _texts[key] = to_text(_pages[key].result())
    return text[offset : offset + length], len(text)


async def whole(url: str, ban: dict[str, Any]) -> bytes:
    got = await download(url, msgspec.convert(ban, Ban), MAX_BYTES)
    if got.cut:
        raise Refused(got.cut)
    return got.data


def search(query: str, limit: int) -> list[dict[str, Any]]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    proxy = proxy_to("https", "duckduckgo.com", 443)
    own = next((str(place) for place in authorities() if place.is_file()), None)
    try:
        return DDGS(proxy, timeout=8, verify=own or True).text(query, max_results=limit)
    except DDGSException as error:
        # The library says the same when every engine turns it away.
        what = (
            "found nothing, or was turned away" if "No results" in str(error) else "reached no search engine"
        )
        raise HestiaError(
            f"The keyless search {what}. Try again, or choose a provider: hestia config set web.backend NAME"
        ) from None


if __name__ == "__main__":
    serve(load, part, whole, search)
