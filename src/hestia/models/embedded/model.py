"""The embedded model as a `Model`: which tier, and an engine that runs only while it is wanted."""

import asyncio
import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hestia.config.config import Config
from hestia.core.messages import Message, Reply, Request, UserMessage
from hestia.core.ports.services import Around, Price, directly
from hestia.core.stream import Emit, Notice
from hestia.lib import child_modules
from hestia.lib.children import Child
from hestia.lib.errors import HestiaError, ModelError
from hestia.lib.home import models_folder
from hestia.models.capabilities import Capabilities, stated
from hestia.models.embedded import machine, packages
from hestia.models.embedded.prefix import PrefixCache, states_folder
from hestia.models.embedded.tiers import LADDER, ModelTier, Unavailable, suitable
from hestia.models.embedded.weights import obtain, place, template_of
from hestia.models.endpoints import Endpoint
from hestia.models.providers import PROVIDERS
from hestia.models.references import Wanted
from hestia.models.retry import with_retries
from hestia.models.served import ServedModel
from hestia.models.transport import Transport

IDLE_SECONDS = 300
SMALL_FILE_BYTES, TINY_FILE_BYTES = 3.5e9, 0.5e9
"""At four bits, files of about 5 and 0.7 billion parameters."""
TINY_REPLY_TOKENS = 256
"""A very small model that loses its way repeats itself until it is stopped."""
_SMALL: dict[str, Any] = {"temperature": 0, "repeat_penalty": 1.0}
_USUAL: dict[str, Any] = {"temperature": 0.7, "top_p": 0.8, "top_k": 20}
# On a CPU, minutes of hidden reasoning would look like a hang.
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class Embedded:
    """The provider `local`."""

    def __init__(self, config: Config, transport: Transport) -> None:
        self._config = config
        self._transport = transport
        self._models: dict[Capabilities, EmbeddedModel] = {}
        self._choosing = asyncio.Lock()

    async def get(self, wanted: Wanted, emit: Emit) -> "EmbeddedModel":
        try:
            async with self._choosing:
                name = wanted.model or (self._config.settings.model.default if wanted.usual else None)
                if not name:
                    return await self._best(wanted, emit)
            if tier := LADDER.get(name.lower()):
                return await self._of_tier(tier, wanted, emit)
            return self._own_file(name, wanted)
        except OSError as error:
            raise _disk_error(error) from None

    async def close(self) -> None:
        for model in self._models.values():
            await model.stop()

    async def _best(self, wanted: Wanted, emit: Emit) -> "EmbeddedModel":
        tiers = suitable()
        while True:
            tier = tiers.pop(0)
            try:
                model = await self._of_tier(tier, wanted, emit)
                await model.start(emit)  # Only a model that is known to load is remembered.
                break
            except ModelError as error:
                if error.fault == "unreachable":
                    tiers = [lower for lower in tiers if place(lower).exists()]
                elif not isinstance(error, Unavailable):
                    raise
                if not tiers:
                    raise
                reason = (
                    error.reason if isinstance(error, Unavailable) else "The model hub cannot be reached."
                )
                emit(Notice(f"{reason} Trying {tiers[0].name}."))
        if wanted.usual:
            await self._config.set_first_model({"model.provider": wanted.prefix, "model.default": tier.name})
            emit(Notice(f"Using the embedded model {tier.name}. Change it with `hestia setup`."))
        return model

    async def _of_tier(self, tier: ModelTier, wanted: Wanted, emit: Emit) -> "EmbeddedModel":
        await packages.provide(packages.ENGINE, emit)  # Before gigabytes are fetched that it could not run.
        path = await obtain(tier, self._config.home.logs, emit)
        capabilities = _capabilities(
            tier.name, wanted, window=tier.context_length, small=tier.small, tiny=tier.tiny
        )
        return self._model(capabilities, path, template_of(tier))

    def _own_file(self, name: str, wanted: Wanted) -> "EmbeddedModel":
        path = self._config.home.root / Path(name).expanduser()
        if path.suffix.lower() != ".gguf" or not path.is_file():
            raise ModelError(
                "setup",
                f"{name!r} is neither an embedded model ({', '.join(LADDER)}) nor the path of a .gguf file."
                " Change model.default, or run `hestia setup`.",
            )
        size = path.stat().st_size
        capabilities = _capabilities(
            name, wanted, window=16_384, small=size < SMALL_FILE_BYTES, tiny=size < TINY_FILE_BYTES
        )
        return self._model(replace(capabilities, name=path.stem), path, template="")

    def _model(self, capabilities: Capabilities, path: Path, template: str) -> "EmbeddedModel":
        if capabilities not in self._models:
            log = self._config.home.logs / "engine.log"
            self._models[capabilities] = EmbeddedModel(capabilities, path, template, self._transport, log)
        return self._models[capabilities]


def _capabilities(name: str, wanted: Wanted, *, window: int, small: bool, tiny: bool) -> Capabilities:
    settings = wanted.settings
    if settings.small is not None:
        small, tiny = settings.small, False
    return Capabilities(
        name=name,
        reference=f"{wanted.prefix}:{name}",
        window=settings.context_length or window,
        max_tokens=settings.max_tokens or (TINY_REPLY_TOKENS if tiny else None),
        price=stated(settings.price) or Price(),
        small=small,
        tiny=tiny,
        format=settings.format or "chat",
        text_calls=True,
    )


class EmbeddedModel:
    def __init__(
        self, capabilities: Capabilities, path: Path, template: str, transport: Transport, log: Path
    ) -> None:
        self.name = capabilities.name
        self.reference = capabilities.reference
        self.context_length = capabilities.window
        self.max_output = capabilities.max_output
        self.price = capabilities.price
        self.small = capabilities.small
        self.tiny = capabilities.tiny
        self._capabilities = capabilities
        self._path = path
        self._template = template
        self._transport = transport
        self._log = log
        self._running: tuple[Child, ServedModel, PrefixCache] | None = None
        self._starting = asyncio.Lock()
        self._replying = 0
        self._rest: asyncio.TimerHandle | None = None

    async def reply(self, request: Request, emit: Emit, around: Around = directly) -> Reply:
        if request.messages and isinstance(last := request.messages[-1], UserMessage) and last.images:
            emit(Notice("The embedded model cannot see images. `hestia setup` offers others.", "warning"))
        most = self.max_output if self.tiny else self.context_length
        messages = tuple(map(_without_images, request.messages))
        request = replace(
            request, messages=messages, max_tokens=min(request.max_tokens or self.max_output, most)
        )

        async def attempt(watch: Emit) -> Reply:
            served = await self.start(watch)
            if request.shared and self._running:
                await self._running[2].load(request, watch)
            return await around(served.attempt, request, watch)

        self._replying += 1
        try:
            return await with_retries(attempt, emit)
        finally:
            self._replying -= 1
            self._rest_later()

    async def start(self, emit: Emit) -> ServedModel:
        """Starts the engine, unless it is running."""
        async with self._starting:
            if not (self._running and self._running[0].running):
                await self.stop()
                try:
                    self._running = await self._launch(emit)
                except OSError as error:
                    raise _disk_error(error) from None
                self._rest_later()
            return self._running[1]

    async def stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            await running[0].close()

    async def _launch(self, emit: Emit) -> tuple[Child, ServedModel, PrefixCache]:
        key = os.urandom(24).hex()
        job = {
            "path": str(self._path),
            "context_length": self.context_length,
            "key": key,
            "threads": machine.threads(),
            "template": self._template,
            "states": states_folder(),
        }
        path = await packages.provide(packages.ENGINE, emit)
        child = packages.child_with(path, child_modules.MODEL_ENGINE, self._log)
        address = None
        try:
            address = await child.ask("start", None, **job)
        except HestiaError as error:
            raise self._failure(await child.explain(error)) from None
        finally:
            if address is None:
                child.kill()
                await child.close()
        endpoint = Endpoint(PROVIDERS["local"], f"{address}/v1", "local", f"Bearer {key}")
        options = (_SMALL if self.small else _USUAL) | _NO_THINKING
        served = ServedModel(self._transport, endpoint, self._capabilities, options)
        return child, served, PrefixCache(self._transport, endpoint, self._path, options)

    def _failure(self, words: str) -> ModelError:
        if words.startswith("ImportError"):
            remedy = "Install the system's libgomp1 package" if "libgomp" in words else "Install it again"
            message = f"The embedded engine cannot run here ({words}). {remedy}, or run `hestia setup`."
            return ModelError("setup", message)
        return Unavailable(f"{self._path} could not be loaded ({words}); {self._log} says more.")

    def _rest_later(self) -> None:
        if self._rest:
            self._rest.cancel()
        self._rest = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._rest_now)

    def _rest_now(self) -> None:
        if self._running and not self._replying:
            self._running[0].kill()


def _without_images(message: Message) -> Message:
    if not (isinstance(message, UserMessage) and message.images):
        return message
    return replace(message, images=(), text=f"{message.text}\n[An image is attached, which you cannot see.]")


def _disk_error(error: OSError) -> ModelError:
    return ModelError(
        "setup",
        f"The embedded model could not be set up ({error.filename or models_folder()}: {error.strerror})."
        " Free some disk space, or point HESTIA_MODELS at a folder that can be written. A download resumes.",
    )
