"""What is known of a model before it is asked anything: its window, its longest reply and its price."""

import re
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from hestia.config.settings import ModelSettings, PriceSettings
from hestia.core.ports.services import CAUTIOUS, Price
from hestia.lib.errors import ModelError
from hestia.lib.home import Home
from hestia.lib.network import is_loopback
from hestia.lib.patterns import lazy_pattern
from hestia.models.endpoints import Endpoint
from hestia.models.learned import Learned
from hestia.models.local_servers import Held, inspect, loaded, window_to_ask
from hestia.models.providers import Format
from hestia.models.references import Wanted
from hestia.models.sizes import SMALL, TINY, parameters_in
from hestia.models.transport import Transport

_HOME_NETWORK = lazy_pattern(
    r"(10|192\.168|172\.(1[6-9]|2\d|3[01])|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.[\d.]+"
    r"|[\w-]+|.+\.(local|lan|internal|home\.arpa|ts\.net)"
)
_NEVER_LOCAL = {
    "anthropic": r"claude-",
    "openai": r"gpt-\d|o\d(-|$)|text-embedding-(3|ada)",
    "google": r"gemini-",
    "x-ai": r"grok-[3-9]",
}
"""Models whose weights are not published. A server at home that offers one passes the requests on."""


class Capabilities(Struct, frozen=True):
    name: str
    reference: str
    window: int
    max_tokens: int | None = None
    """The owner's limit on a reply."""
    price: Price | None = None
    tiny: bool = False
    format: Format = "chat"
    text_calls: bool = False
    """Whether a tool call that it writes as text is taken for one."""
    usual_reply: int = 16_384
    reply_limit: int | None = None
    """The server's limit on a reply."""
    learned: Learned | None = None
    small: bool = False
    options: tuple[tuple[str, Any], ...] = ()
    """Fields that go into the body of every request, such as the temperature."""

    @property
    def max_output(self) -> int:
        usual = min(self.usual_reply, max(self.window // 8, min(self.window // 4, 2048)))
        return min(self.max_tokens or usual, self.window // 2, self.reply_limit or self.window)


async def capabilities_of(
    wanted: Wanted, where: Endpoint, home: Home, transport: Transport, load: bool = True
) -> Capabilities:
    """An engine may be made to load the model, unless `load` is off."""
    row, settings, host = where.provider, wanted.settings, urlsplit(where.base_url).hostname or ""
    default = settings.default or next(iter(row.models), None)
    name, held = wanted.model or default, None
    if row.engine:
        # Asked each time, because such a server can load the model again with another window.
        held = await inspect(transport, where, name)
        name = name or (held.name if held else None)
    if not name:
        remedy = f"Give its name: `hestia config set {where.section}.default NAME`."
        cause = f"{row.label} at {where.address} offers no model" if row.engine else "No model is named"
        raise ModelError("setup", f"{cause}. {remedy}")
    format = settings.format or _format(where, settings.base_url or "", held is not None)
    asks_window = format == "ollama"
    if held and held.window is None and not (asks_window and settings.context_length):
        held = await _once_loaded(
            held=held,
            where=where,
            home=home,
            transport=transport,
            setting=settings.context_length,
            load=load,
            asks=asks_window,
        )
    if row.hosted and name != default:
        # A hosted provider's models differ widely, and these figures were written for another.
        settings = ModelSettings(
            base_url=settings.base_url, format=settings.format, max_tokens=settings.max_tokens
        )
    reference, window = f"{wanted.prefix}:{name}", settings.context_length
    price = stated(next((one for one in wanted.prices if one.model == reference), settings.price))
    # What Ollama relays to its cloud is not the owner's own, and has its full window.
    relayed = name.endswith((":cloud", "-cloud"))
    if row.engine:
        window = window or (128_000 if relayed else None)
        # An engine that is far away and wants a key may be someone's service.
        rented = relayed or (bool(where.authorization) and not is_local_network(host))
        price = price or (CAUTIOUS if rented else Price())
    elif not price:
        seller = (row.priced_as or row.name) if row.hosted else None
        price, limit = await price_at(home, where.address, name, seller)
        window = window or (min(limit, row.context_length) if limit else None)
    learned = Learned(
        home.run / "limits.json", f"{where.address or row.name} {name} {settings.context_length}"
    )
    limits, told = learned.read(), held and held.window
    if asks_window:
        window, told = window_to_ask(held or Held(name, True, None), window), None
    window = min(filter(None, (window or told or row.context_length, told or limits.window)))
    own = (row.engine or (not row.hosted and is_local_network(host))) and not relayed
    size = ((held and held.parameters) or parameters_in(name)) if own else None
    small = bool(size and size < SMALL) or bool(held and not held.tools)
    small = small if wanted.settings.small is None else wanted.settings.small
    return Capabilities(
        name,
        reference,
        window,
        settings.max_tokens,
        price,
        tiny=wanted.settings.small is None and bool(size and size < TINY),
        format=format,
        text_calls=row.engine or own,
        usual_reply=row.reply_tokens,
        reply_limit=limits.reply,
        learned=learned,
        small=small,
        options=tuple(_options(where, format, window, plain=small and own).items()),
    )


async def price_at(
    home: Home, address: str, name: str, seller: str | None = None
) -> tuple[Price | None, int | None]:
    """The price and the window of a model at this address. The price is None if it seems to be the owner's own."""
    if not seller and is_local_network(urlsplit(address).hostname or ""):
        name = name.rpartition("/")[2]
        seller = next((one for one, names in _NEVER_LOCAL.items() if re.match(names, name)), None)
        if not seller:
            return None, None
    from hestia.models.prices import listed

    price, window = await listed(home, seller or address, name)
    return price or CAUTIOUS, window


def is_local_network(host: str) -> bool:
    """On this machine or the home network."""
    return is_loopback(host) or bool(_HOME_NETWORK.fullmatch(host))


async def _once_loaded(
    held: "Held",
    where: Endpoint,
    home: Home,
    transport: Transport,
    setting: int | None,
    load: bool,
    asks: bool,
) -> "Held":
    """With the window that the server gives it. Where each request `asks` for one, that is remembered for a day,
    so that the model is not loaded twice at every cold start.
    """
    usual = Learned(home.run / "limits.json", f"{where.address} {held.name} unasked")
    if asks and (window := usual.read().window):
        return replace(held, window=window)
    if not load:
        loads_it = where.provider.name == "lmstudio" and held.fitting
        return replace(held, window=window_to_ask(held, setting)) if loads_it else held
    held = await loaded(transport, where, held, setting)
    if asks:
        usual.write(held.window, None)
    return held


def _options(where: Endpoint, format: Format, window: int, plain: bool) -> dict[str, Any]:
    """`plain` is no chance and no thinking, in the words that each server takes."""
    if format == "ollama":
        asked = {"num_ctx": window}
        return {"options": asked | {"temperature": 0}, "think": False} if plain else {"options": asked}
    if not plain or format != "chat":
        return {}
    if where.effort not in (None, "none"):
        return {"temperature": 0}
    if where.provider.name in ("ollama", "lmstudio"):
        return {"temperature": 0, "reasoning_effort": "none"}
    return {"temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}


def stated(price: PriceSettings) -> Price | None:
    """The owner's own price. What it leaves out costs as much as input does."""
    if price.input is None and price.output is None:
        return None
    sent = (price.output or 0) if price.input is None else price.input
    output, cached, written = (
        sent if r is None else r for r in (price.output, price.cached, price.cache_write)
    )
    return Price(sent, output, cached, written)


def _format(where: Endpoint, written: str, answered: bool) -> Format:
    endings: dict[str, Format] = {"completions": "chat", "messages": "messages", "responses": "responses"}
    if named := endings.get(written.partition("?")[0].rstrip("/").rpartition("/")[2]):
        return named
    if where.provider.name == "ollama" and answered:
        return "ollama"  # What stands in front of Ollama may pass on only /v1.
    # `openai` with another address is how many people reach a server that knows only Chat Completions.
    elsewhere = where.provider.name == "openai" and where.identity != "openai"
    return "chat" if elsewhere else where.provider.format
