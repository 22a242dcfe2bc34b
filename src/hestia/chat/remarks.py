"""What Hestia itself has said in a conversation, kept in its log for a page that is read again."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec

from hestia.chat.dialogue import Dialogue
from hestia.core.events import Body, Noted
from hestia.lib.errors import HestiaError
from hestia.lib.text import clip

_REMARK = "remark"
_MOST_CHARS = 20_000
UNRECORDED = ("forget", "egress")
"""The commands whose output may hold words that have just been erased, or a key."""


class Remark(msgspec.Struct, frozen=True):
    kind: Literal["output", "warning", "failure", "model"]
    """`model` is a failure of the model's server."""
    text: str
    command: str = ""


async def record(chat: Dialogue, remarks: Sequence[Remark]) -> list[Remark]:
    """Returns those that the log could not take, as when another process holds it."""
    left = list(remarks)
    with suppress(HestiaError):
        while left:
            short = msgspec.structs.replace(left[0], text=clip(left[0].text, _MOST_CHARS))
            await chat.note(Noted(_REMARK, msgspec.json.encode(short).decode()))
            del left[0]
    return left


def remark_in(body: Body) -> Remark | None:
    if isinstance(body, Noted) and body.what == _REMARK:
        with suppress(msgspec.DecodeError):  # `forget` may have cut into it.
            return msgspec.json.decode(body.value, type=Remark)
    return None
