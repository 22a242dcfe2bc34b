"""What could serve as the model on this machine, and the choice that is made without asking."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from hestia.config.config import Config
from hestia.core.ports.services import Choice
from hestia.core.stream import Emit, Notice
from hestia.lib.errors import ModelError
from hestia.lib.http_response import origin
from hestia.models.embedded.packages import ENGINE, is_provided
from hestia.models.embedded.tiers import LADDER, suitable
from hestia.models.embedded.weights import place, spell_size
from hestia.models.endpoints import Endpoint, key_variable, own_url
from hestia.models.local_servers import chat_models
from hestia.models.providers import PROVIDERS, Provider
from hestia.models.references import Wanted
from hestia.models.transport import Transport

if TYPE_CHECKING:
    from hestia.models.embedded.model import Embedded

CHANGE = "Change it with `hestia setup`."


async def choices(config: Config, transport: Transport) -> list[Choice]:
    return await asyncio.gather(*(_choice(row, config, transport) for row in PROVIDERS.values()))


async def choose(
    config: Config, transport: Transport, embedded: Callable[[], "Embedded"], emit: Emit
) -> None:
    """Saves the first choice that is ready. A key in the environment is neither tried nor copied."""
    if config.settings.sample:
        raise ModelError(
            "setup",
            "The demo has no model, so this goes no further. To try one, choose it in Settings → Models.",
        )
    settings = config.settings.model
    if settings.api_key:
        raise ModelError(
            "setup",
            "model.api_key is set, but not whose key it is. Set model.provider, or run `hestia setup`.",
        )
    wanted = settings.default
    ready = [choice for row in PROVIDERS.values() if row.keys and (choice := _hosted(row, config)).ready]
    if wanted or not ready:
        ready = [choice for choice in await choices(config, transport) if choice.ready]
    first = next((c for c in ready if wanted in c.models or f"{wanted}:latest" in c.models), ready[0])
    if first.provider == "local":
        if wanted and wanted.lower() not in LADDER and not wanted.lower().endswith(".gguf"):
            raise ModelError(
                "setup",
                f"model.default is {wanted!r}, but nothing says who serves it. Set model.provider and its"
                " key, or run `hestia setup`.",
            )
        emit(Notice(f"No model key or local server was found, so Hestia will run a model itself. {CHANGE}"))
        await embedded().get(Wanted("local", PROVIDERS["local"], settings, wanted, usual=True), emit)
        await config.set_first_model({"model.provider": "local"})
        return
    name = wanted or first.models[0]
    address = {} if first.key_variable else {"model.base_url": first.base_url}
    await config.set_first_model({"model.provider": first.provider, "model.default": name, **address})
    why = f"{first.key_variable} is set" if first.key_variable else f"it is running at {first.base_url}"
    emit(Notice(f"Using {name} from {first.label}, because {why}. {CHANGE}"))


async def _choice(row: Provider, config: Config, transport: Transport) -> Choice:
    if row.keys:
        return _hosted(row, config)
    if row.name == "local":
        models = tuple(tier.name for tier in suitable())
        return Choice(row.name, row.label, ready=True, models=models, download=_embedded_download())
    if not row.host_variable:
        # Any program may be on the usual ports of vLLM and llama.cpp, so those are not looked at unasked.
        return Choice(
            row.name, row.label, base_url=row.base_url or None, models=row.models if row.subscription else ()
        )
    url = own_url(row, config)
    held = await chat_models(transport, Endpoint(row, url, row.name)) or ()
    return Choice(
        provider=row.name,
        label=row.label,
        key_variable=None,
        ready=bool(held),
        base_url=url,
        models=tuple(model.name for model in held),
    )


def _embedded_download() -> str:
    """The least that it can be. The exact size is known only to the hub, which a mere list does not contact."""
    if not any(place(tier).exists() for tier in LADDER.values()):
        best = suitable()[0]
        return f"{spell_size((best.ready_made or best).size)} or more"
    return "" if is_provided(ENGINE) else "its engine"


def _hosted(row: Provider, config: Config) -> Choice:
    variable = key_variable(row, config)
    # With OPENAI_BASE_URL or its like pointing elsewhere, the key beside it is some other server's.
    elsewhere = config.secret(f"{row.name.upper()}_BASE_URL") or row.base_url
    ready = bool(variable) and origin(elsewhere) == origin(row.base_url)
    return Choice(
        provider=row.name,
        label=row.label,
        key_variable=variable or row.keys[0],
        ready=ready,
        base_url=row.base_url,
        models=row.models,
    )
