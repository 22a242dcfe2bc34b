"""Keeps on disk the engine's state after a prompt's shared prefix, so that a new process need not read it again.

The prefix holds nothing of the owner's, so the states lie beside the models. Any of them can be deleted.
"""

import asyncio
import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hestia.core.messages import Request, UserMessage
from hestia.core.stream import Emit, Notice
from hestia.lib.home import models_folder
from hestia.models.chat_request import chat_body
from hestia.models.endpoints import Endpoint
from hestia.models.replay import Addressee
from hestia.models.transport import Transport

KEPT_STATES = 4
"""About 70 MB each. A job or a group chat has other tools than the owner's chat, and so another prefix."""
_SECONDS = 30 * 60
_END = "END-OF-THE-PREFIX"


def states_folder() -> str:
    """As the engine takes it. Empty if the cache cannot be written, and then no state is kept."""
    folder = models_folder() / "states"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return ""
    return f"{folder}{os.sep}"


class PrefixCache:
    """For one running engine."""

    def __init__(
        self, transport: Transport, endpoint: Endpoint, model: Path, options: dict[str, Any]
    ) -> None:
        self._transport = transport
        self._endpoint = endpoint
        self._model = model
        self._options = options
        self._loaded: Request | None = None
        self._loading = asyncio.Lock()

    async def load(self, request: Request, emit: Emit) -> None:
        """Leaves the engine with the prefix read. If this fails, the request itself reads it."""
        prefix = Request(request.system, request.messages[: request.shared])
        async with self._loading:
            if prefix != self._loaded and (folder := states_folder()):
                with suppress(OSError):
                    await self._load(prefix, Path(folder), emit)
                self._loaded = prefix

    async def _load(self, prefix: Request, folder: Path, emit: Emit) -> None:
        # A template may write a turn differently when it is the last, so one more follows and is cut off.
        longer = replace(prefix, messages=(*prefix.messages, UserMessage(_END)))
        rendered = await self._post("/apply-template", self._options | chat_body(longer, Addressee("", "")))
        if not rendered:
            return
        text, weights = rendered["prompt"].partition(_END)[0], self._model.stat()
        key = f"{self._model} {weights.st_size} {weights.st_mtime_ns} {text}"
        state = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.state"
        if state.exists() and await self._post("/slots/0?action=restore", {"filename": state.name}):
            state.touch()
            return
        emit(Notice("The model is reading its instructions. This is done once, and can take a minute."))
        if await self._post("/completion", {"prompt": text, "n_predict": 0, "id_slot": 0}):
            await self._save(state)

    async def _save(self, state: Path) -> None:
        draft = state.with_suffix(f".{os.urandom(4).hex()}")
        try:
            if await self._post("/slots/0?action=save", {"filename": draft.name}):
                draft.replace(state)
        finally:
            draft.unlink(missing_ok=True)
        for old in sorted(state.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-KEPT_STATES]:
            old.unlink()

    async def _post(self, path: str, body: dict[str, Any]) -> Any:
        url = self._endpoint.address.removesuffix("/v1") + path
        return await self._transport.json(url, self._endpoint.headers, body, timeout=_SECONDS)
