"""Mem0: its library, in a process of its own, and its hosted platform. A space is a user."""

import sys
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from hestia.agent.meter import charged
from hestia.app.actions import Context
from hestia.core.events import Exchange
from hestia.core.messages import Usage
from hestia.lib import child_modules
from hestia.lib.children import Child
from hestia.lib.errors import HestiaError
from hestia.lib.home import models_folder
from hestia.memory.providers.kinds import MOST, Place, holds, messages
from hestia.memory.providers.rest import Rest, polling
from hestia.models.capabilities import is_local_network, price_at

REQUIREMENT = "mem0ai>=2.2,<3"
_PAGE = 100
_HELD_USD = 0.02
"""Held against the caps until the library says what it used."""


def library() -> Path:
    """Mem0 and its many dependencies have a folder of their own, so their pins cannot move Hestia's."""
    return models_folder().with_name("libraries") / f"mem0-{sys.implementation.cache_tag}"


class Library:
    def __init__(self, place: Place) -> None:
        self._place = place

    def lacking(self) -> str:
        remedy = f"{self._place.app.home.command} memory setup mem0"
        return "" if library().exists() else f"Its library is not installed. `{remedy}` installs it."

    async def prefetch(self, query: str) -> list[str]:
        return list(await self._paid("search", query=query, most=MOST))

    async def sync_turn(self, turn: Exchange) -> None:
        """Giving up ends the process. The turn could otherwise still land, after a later one or a `forget`."""
        await self._paid("!add", messages=messages(turn), turn=turn.id)

    async def forget(self, text: str) -> None:
        held = await self._ask("everything")
        await self._ask("erase", ids=[id for id, passage in held if holds(passage, text)])

    async def _paid(self, function: str, **arguments: Any) -> Any:
        """The library calls the models itself, and says afterwards how many tokens that took."""
        app = self._place.app
        own = is_local_network(urlsplit(self._place.url).hostname or "")
        if own or app.config.settings.memory.price_usd is not None:
            return await self._ask(function, **arguments)
        async with charged(
            Context(app, "job", app.config.workspace), "memory", "mem0:models", _HELD_USD
        ) as cost:
            try:
                found = await self._ask(function, **arguments)
            except HestiaError:
                cost(0)  # What it did use is counted with the next call.
                raise
            cost(await self._spent())
        return found

    async def _spent(self) -> float:
        usd = 0.0
        for model, sent, written in await self._child().ask("used", 60):
            price, _ = await price_at(self._place.app.home, self._place.url, model)
            usd += price.of(Usage(sent, written)) if price else 0
        return usd

    def _child(self) -> Child:
        return self._place.app.children.get(child_modules.MEM0, str(library()), idle_seconds=600)

    async def _ask(self, function: str, **arguments: Any) -> Any:
        place, settings = self._place, self._place.app.config.settings.memory
        setup = {"folder": str(place.folder), "user": place.space, "url": place.url, "key": place.key}
        setup |= {"model": settings.model or "", "embedder": settings.embedder or ""}
        return await self._child().ask(function, 3600, setup=setup, **arguments)


class Platform(Rest):
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Token {self.place.key}"}

    async def prefetch(self, query: str) -> list[str]:
        body = {"query": query, "filters": {"user_id": self.space}, "top_k": MOST}
        return [one["memory"] for one in (await self.call("POST", "/v3/memories/search/", body))["results"]]

    async def sync_turn(self, turn: Exchange) -> None:
        body = {"messages": messages(turn), "user_id": self.space, "metadata": {"turn": turn.id}}
        event = (await self.call("POST", "/v3/memories/add/", body))["event_id"]
        async for _ in polling():
            status = (await self.call("GET", f"/v1/event/{quote(event, '')}/"))["status"]
            if status == "FAILED":
                raise HestiaError("It could not make memories of the turn.")
            if status == "SUCCEEDED":
                return

    async def forget(self, text: str) -> None:
        doomed, whose = [], {"filters": {"user_id": self.space}}
        for number in count(1):
            page = await self.call("POST", "/v3/memories/", whose, page=number, page_size=_PAGE)
            doomed += [one["id"] for one in page["results"] if holds(one["memory"], text)]
            if not page.get("next"):
                break
        for id in doomed:
            await self.call("DELETE", f"/v1/memories/{quote(id, '')}/", absent=None)
