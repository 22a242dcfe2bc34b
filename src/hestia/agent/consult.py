"""How the rest of Hestia gets a model: behind the meter, and with the fallback chain behind it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from msgspec.structs import replace

from hestia.agent.meter import metered_reply
from hestia.app.actions import Context
from hestia.core.messages import Reply, Request
from hestia.core.ports.services import Model
from hestia.core.stream import Emit, Notice, discard
from hestia.lib.errors import ModelError

Purpose = Literal[
    "compression",
    "judge",
    "vision",
    "summary",
    "title",
    "routing",
    "curator",
    "consolidation",
    "facts",
    "learning",
    "brief",
]

# Another model would be sent the same request, so what is wrong with the request is no reason to try one.
_ITS_OWN_FAULT = ("too_long", "bad_request")


class SizeChanged(Exception):
    """The fallback that took over a turn needs another kind of prompt: one for a small model, or for a large one."""


class Metered:
    """A model for one run or one side question. Once it has fallen back, it stays with the fallback."""

    def __init__(self, context: Context, model: Model, purpose: str, fallbacks: tuple[str, ...] = ()) -> None:
        self.context = context
        self.model = model
        self._purpose = purpose
        self._fallbacks = list(fallbacks)
        self.max_tokens: int | None = None
        """A limit on replies, for a conversation that the server refuses with the usual one."""

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_length(self) -> int:
        return self.model.context_length

    @property
    def small(self) -> bool:
        return self.model.small

    @property
    def tiny(self) -> bool:
        return self.model.tiny

    async def reply(self, request: Request, emit: Emit) -> Reply:
        if self.max_tokens and self.max_tokens < (request.max_tokens or self.model.max_output):
            request = replace(request, max_tokens=self.max_tokens)
        while True:
            try:
                return await metered_reply(self.context, self.model, self._purpose, request, emit)
            except ModelError as error:
                if error.fault in _ITS_OWN_FAULT or (other := await self._next(emit)) is None:
                    raise
                emit(Notice(f"{error} Going on with {other.reference}.", "warning", retracts=True))
                before, self.model = self.model, other
                if other.small != before.small and (request.tools or request.shared):
                    raise SizeChanged from None

    async def probe(self, request: Request) -> None:
        """Raises what this very model says to the request. The reply is paid for and not used."""
        await metered_reply(self.context, self.model, self._purpose, request, discard)

    async def _next(self, emit: Emit) -> Model | None:
        while self._fallbacks:
            try:
                other = await self.context.app.models.get(self._fallbacks.pop(0), emit)
            except ModelError as error:
                emit(Notice(f"A fallback cannot be used. {error}", "warning"))
                continue
            if other.reference != self.model.reference and other.tiny <= self.model.tiny:
                return other
        return None


async def model_for(context: Context, reference: str | None, purpose: str) -> Metered:
    model = await context.app.models.get(reference, context.emit)
    return Metered(context, model, purpose, context.app.config.settings.fallback)


async def auxiliary(context: Context, purpose: Purpose, otherwise: str | None = None) -> Metered:
    """The model that the settings name for this kind of side work."""
    chosen = context.app.config.settings.auxiliary
    return await model_for(context, getattr(chosen, purpose) or chosen.default or otherwise, purpose)


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """The complete JSON objects in a reply, so that a code fence or a remark around one does no harm."""
    for start in [place for place, character in enumerate(text) if character == "{"][:20]:
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(text, start)[0]
