"""Turns the settings into a model, and chooses one on a first run."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from hestia.config.config import Config
from hestia.core.ports.services import Choice, Model, Offered
from hestia.core.stream import Emit

if TYPE_CHECKING:
    from hestia.models.adaptive import Negotiating
    from hestia.models.capabilities import Capabilities
    from hestia.models.embedded.model import Embedded
    from hestia.models.endpoints import Endpoint
    from hestia.models.references import Wanted
    from hestia.models.transport import Transport


class Catalog:
    """Every command makes one and few use it, so its parts are imported on first use."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._opened: Transport | None = None
        self._engine: Embedded | None = None
        self._served: dict[tuple[Endpoint, str], Negotiating] = {}
        self._choosing = asyncio.Lock()

    async def get(self, name: str | None, emit: Emit) -> Model:
        from hestia.models.references import resolve

        while (wanted := resolve(name, self._config.settings)) is None:
            from hestia.models.first_run import choose

            async with self._choosing:
                if resolve(name, self._config.settings) is None:
                    await choose(self._config, self.transport(), self._embedded, emit)
        if wanted.provider.name == "local":
            return await self._embedded().get(wanted, emit)
        return await self._serve(wanted)

    def is_chosen(self) -> bool:
        from hestia.models.references import resolve

        return resolve(None, self._config.settings) is not None

    async def choices(self) -> list[Choice]:
        from hestia.models.first_run import choices

        return await choices(self._config, self.transport())

    async def offers(self) -> list[Offered]:
        from hestia.models.offers import offers

        return await offers(self._config, self.transport())

    def under(self, config: Config) -> "Catalog":
        return Catalog(config)

    async def close(self) -> None:
        for model in self._served.values():
            await model.close()
        if self._engine:
            await self._engine.close()
        if self._opened:
            await self._opened.close()

    async def _serve(self, wanted: "Wanted") -> Model:
        from hestia.models.capabilities import capabilities_of
        from hestia.models.endpoints import endpoint

        if wanted.provider.cloud:
            from hestia.models.clouds import cloud_endpoint

            where = cloud_endpoint(wanted, self._config)
        else:
            where = endpoint(wanted.provider, self._config, wanted.settings, wanted.section)
        capabilities = await capabilities_of(wanted, where, self._config.home, self.transport())
        kept = self._served.get((where, capabilities.reference))
        if kept is None or kept.capabilities != capabilities:
            kept = self._served[where, capabilities.reference] = await self._connect(where, capabilities)
        return kept

    async def _connect(self, where: "Endpoint", capabilities: "Capabilities") -> "Negotiating":
        from hestia.models.served import ServedModel

        if where.provider.cloud:
            from hestia.models.clouds import bridged

            return await bridged(where, capabilities, self._config)
        if where.signed_in:
            from hestia.models.chatgpt import CHATGPT
            from hestia.models.portal import NOUS

            issuer = CHATGPT if where.provider.subscription else NOUS
            return ServedModel(
                self.transport(),
                where,
                capabilities,
                authorize=partial(issuer.authorization, self._config.home),
            )
        return ServedModel(self.transport(), where, capabilities)

    def transport(self) -> "Transport":
        from hestia.models.transport import Transport

        self._opened = self._opened or Transport()
        return self._opened

    def _embedded(self) -> "Embedded":
        from hestia.models.embedded.model import Embedded

        self._engine = self._engine or Embedded(self._config, self.transport())
        return self._engine
