"""Gets one address, within a time and a size. It loads httpx2, so it is for child processes.

Unlike other downloads it keeps the start of what is cut short. Each address, also after a redirect, is checked
against the ban and then connected to by number. As in a browser, a page may redirect to HTTP: nothing secret is sent.
"""

from contextlib import AsyncExitStack
from functools import cache
from ssl import SSLContext

import httpx2
from msgspec import Struct

from hestia import __version__
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.http_client import follow_redirects, transport_through, why
from hestia.lib.network import trusted
from hestia.lib.timeouts import time_limit
from hestia.security.addresses import Ban, web_address
from hestia.tools.web.route import route_to

SECONDS = 30
MAX_REDIRECTS = 10
_HEADERS = {"user-agent": f"Mozilla/5.0 (compatible; Hestia/{__version__})", "accept": "text/html,*/*;q=0.8"}
_ADVICE = dict.fromkeys((401, 403), " It may want a login or a real browser: try the browser.")
_ADVICE |= dict.fromkeys((404, 410), " Check the address.") | {429: " Wait before you try again."}


class Download(Struct, frozen=True):
    url: str
    """After any redirects."""
    media_type: str
    charset: str | None
    data: bytes
    cut: str = ""
    """Why this is only the start of it."""
    captions: str = ""


async def download(url: str, ban: Ban, limit: int) -> Download:
    """`limit` counts bytes after decompression."""
    data, response, cut = bytearray(), None, ""
    try:
        async with time_limit(SECONDS), AsyncExitStack() as stack:
            response = await _open(stack, url, ban)
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > limit:
                    cut = f"It is over {limit / 2**20:g} MB, the limit."
                    break
    except TimeoutError:
        cut = f"It did not finish within {SECONDS} seconds."
    except httpx2.TooManyRedirects:
        raise HestiaError(f"It redirects more than {MAX_REDIRECTS} times.") from None
    except httpx2.DecodingError:
        cut = "Its compression is damaged."
    except (httpx2.HTTPError, OSError) as error:
        cut = "The connection broke off." if response else f"It cannot be reached: {_why(error)}."
    except (httpx2.InvalidURL, ValueError):
        raise Refused("That address, or one that it leads to, is malformed.") from None
    if response is None or (cut and not data):
        raise HestiaError(cut)
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    url = str(response.url.copy_with(fragment=None))
    return Download(url, kind, response.charset_encoding, bytes(data[:limit]), cut)


async def _open(stack: AsyncExitStack, address: str, ban: Ban) -> httpx2.Response:
    # The client keeps cookies. Some sites redirect to set one, and go round in circles without it.
    client = httpx2.AsyncClient(
        transport=CheckedTransport(stack, ban), max_redirects=MAX_REDIRECTS, timeout=None
    )
    request = httpx2.Request("GET", address, headers=_HEADERS | {"accept-encoding": "gzip, deflate"})
    response = await follow_redirects(client, request, _check_address)
    if not response.is_success:
        status = response.status_code
        raise HestiaError(f"It answered with HTTP {status}.{_ADVICE.get(status, '')}")
    return response


def _check_address(left: httpx2.URL, reached: httpx2.URL) -> None:
    web_address(str(reached))


class CheckedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, stack: AsyncExitStack, ban: Ban) -> None:
        self._stack, self._ban = stack, ban

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await _send(self._stack, request, self._ban)


async def _send(stack: AsyncExitStack, request: httpx2.Request, ban: Ban) -> httpx2.Response:
    url, host = request.url, request.url.raw_host.decode()
    route = await route_to(ban, url.scheme, host, url.port or (443 if url.scheme == "https" else 80))
    try:
        transport = transport_through(route.proxy, _tls())
    except (ValueError, httpx2.InvalidURL):
        raise HestiaError("The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used.") from None
    await stack.enter_async_context(transport)
    if route.proxy:
        return await transport.handle_async_request(request)

    async def at(address: str, timeout: float | None) -> httpx2.Response:
        extensions = {"sni_hostname": host, "timeout": {"connect": timeout}}
        pinned = httpx2.Request(
            request.method,
            url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions=extensions,
        )
        return await transport.handle_async_request(pinned)

    for address in route.addresses[:-1]:
        try:
            return await at(address, 4)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return await at(route.addresses[-1], None)


@cache
def _tls() -> SSLContext:
    return trusted()


def _why(error: BaseException) -> str:
    # The model reads this, so it holds none of the proxy's own words.
    return "the proxy in the environment refused" if isinstance(error, httpx2.ProxyError) else why(error)
