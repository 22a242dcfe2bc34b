"""The models that the owner could change to at once, with their prices."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from hestia.config.config import Config
from hestia.core.ports.services import Offered, Price
from hestia.lib.errors import HestiaError
from hestia.lib.home import Home
from hestia.models.capabilities import price_at, stated
from hestia.models.chatgpt import CHATGPT
from hestia.models.endpoints import Endpoint, endpoint
from hestia.models.first_run import choices
from hestia.models.local_servers import chat_models
from hestia.models.references import Wanted, resolve
from hestia.models.transport import Transport

_MOST_OF_A_SERVER = 25


async def offers(config: Config, transport: Transport) -> list[Offered]:
    ready = [
        one.provider for one in await choices(config, transport) if one.ready and one.provider != "local"
    ]
    names = (None, *(f"{name}:" for name in (*config.settings.providers, *ready)))
    servers = {wanted.prefix: wanted for name in names if (wanted := resolve(name, config.settings))}
    found = await asyncio.gather(*(_of_a_server(config, transport, wanted) for wanted in servers.values()))
    return [offer for part in found for offer in part]


async def served(where: Endpoint, home: Home) -> list[str]:
    """What a server says that it holds. Many do not say."""
    if where.provider.subscription:
        where = replace(where, authorization=await CHATGPT.authorization(home))
    transport = Transport()
    try:
        listed = await transport.json(where.url("/models"), where.headers, None, timeout=5)
    finally:
        await transport.close()
    with suppress(TypeError, KeyError):
        if where.provider.subscription:
            return [str(row["slug"]) for row in listed["models"] if row["visibility"] == "list"]
        return [str(row["id"]) for row in listed["data"]]
    return []


async def _of_a_server(config: Config, transport: Transport, wanted: Wanted) -> list[Offered]:
    row, names = wanted.provider, [wanted.settings.default, *wanted.provider.models]
    if row.name != "local" and not row.models:
        with suppress(HestiaError):
            held = await chat_models(transport, endpoint(row, config, wanted.settings, wanted.section))
            names += [model.name for model in held or ()]
    found = []
    for name in list(dict.fromkeys(filter(None, names)))[:_MOST_OF_A_SERVER]:
        price = await price_of(config, wanted, name)
        found.append(Offered(f"{wanted.prefix}:{name}", price or (Price() if row.engine else None)))
    return found


async def price_of(config: Config, wanted: Wanted, name: str) -> Price | None:
    """The owner's own price or the list's, without a word to the server."""
    row, given = wanted.provider, {price.model: stated(price) for price in wanted.prices}
    price = given.get(f"{wanted.prefix}:{name}") or (
        None if row.hosted and name != wanted.settings.default else stated(wanted.settings.price)
    )
    if not price and not row.engine and (address := wanted.settings.base_url or row.base_url):
        seller = (row.priced_as or row.name) if row.hosted else None
        price = (await price_at(config.home, address, name, seller))[0]
    return price
