"""One short question to a model about meaning, whose answer has a fixed shape that code checks."""

from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.consult import Metered, objects_in
from hestia.core.messages import Request, UserMessage
from hestia.core.stream import discard
from hestia.lib.errors import ModelError

T = TypeVar("T", bound=Struct)
_SMALL_TOKENS = 120


def schema_of(shape: type[Struct]) -> dict[str, Any]:
    fields = msgspec.json.schema(shape)["$defs"][shape.__name__]["properties"]
    properties = {name: {"type": "string"} | field for name, field in fields.items()}
    return {
        "type": "object",
        "properties": properties,
        "required": list(fields),
        "additionalProperties": False,
    }


async def typed_answer(model: Metered, instructions: str, case: str, shape: type[T]) -> T | None:
    """None if the model was reached and gave no such answer. The caller then does what loses nothing."""
    return await answer_to(model, Request(instructions.strip(), (UserMessage(case, by="hestia"),)), shape)


async def answer_to(model: Metered, request: Request, shape: type[T]) -> T | None:
    most = _SMALL_TOKENS if model.small else None
    try:
        reply = await model.reply(replace(request, answer_schema=schema_of(shape), max_tokens=most), discard)
    except ModelError as error:
        if error.fault in ("bad_request", "too_long"):
            return None
        raise
    for found in objects_in(reply.text):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(found, shape)
    return None
