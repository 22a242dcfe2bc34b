"""Tries a setting that could lock the owner out, before it is kept."""

import errno
import socket
from typing import Any

from msgspec.structs import replace

from hestia.agent.consult import Metered
from hestia.app.actions import Context
from hestia.config.config import Candidate
from hestia.config.settings import ServerSettings
from hestia.core.messages import Request, ToolSpec, UserMessage
from hestia.core.stream import discard
from hestia.lib.errors import HestiaError, Refused
from hestia.models.references import resolve

_TOOL = ToolSpec("wait", "Do nothing.", {"type": "object", "properties": {}, "required": []})
_PROBE = Request(
    "This is a test of the connection.", (UserMessage("Answer with the one word OK."),), (_TOOL,)
)


async def try_settings(context: Context, values: dict[str, Any]) -> None:
    """Raises Refused, with what went wrong, unless Hestia would still answer with them."""
    candidate, sections = Candidate(context.app.config, values), {key.partition(".")[0] for key in values}
    settings = candidate.settings
    if "server" in sections:
        _try_listening(context.app.config.settings.server, settings.server)
    side = [value for key, value in values.items() if key.startswith("auxiliary.") and value]
    side += settings.fallback if "fallback" in sections else ()
    for reference in [*([None] if sections & {"model", "providers", "budget"} else []), *side]:
        try:
            await _try_model(context, candidate, reference)
        except HestiaError as error:
            raise Refused(f"It was tried and does not work, so nothing was changed. {error}") from None


async def _try_model(context: Context, candidate: Candidate, reference: str | None) -> None:
    if not resolve(reference, candidate.settings):
        raise Refused("No model would be left.")
    models = context.app.models.under(candidate)
    trying = replace(context, app=replace(context.app, config=candidate, models=models), emit=discard)
    try:
        model = await models.get(reference, context.emit)
        if model.tiny and not reference:
            raise Refused(f"{model.name} is too small for tools, so it could not be asked to change back.")
        await Metered(trying, model, "trial").probe(
            replace(_PROBE, tools=()) if model.small or model.tiny else _PROBE
        )
    finally:
        await models.close()


def _try_listening(now: ServerSettings, new: ServerSettings) -> None:
    family = socket.AF_INET6 if ":" in new.host else socket.AF_INET
    try:
        socket.create_server((new.host, new.port), family=family).close()
    except OSError as error:
        if not (error.errno == errno.EADDRINUSE and new.port == now.port):  # The daemon itself holds that.
            raise Refused(
                f"The daemon could not listen on {new.host}:{new.port} ({error.strerror}), so nothing was changed."
            ) from None
