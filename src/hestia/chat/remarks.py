"""What Hestia itself has said in a conversation, kept in its log for a page that is read again."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal

import msgspec

from hestia.chat.dialogue import Dialogue
from hestia.core.events import Body, Noted
from hestia.lib.errors import HestiaError, ModelError
from hestia.lib.text import clip

_REMARK = "remark"
_MOST_CHARS = 20_000
_LOOK_BACK = 20
FAILURES = ("failure", "model")
UNRECORDED = ("forget", "egress")
"""The commands whose output may hold words that have just been erased, or a key."""


class Remark(msgspec.Struct, frozen=True):
    kind: Literal["output", "warning", "failure", "model"]
    """`model` is a failure of the model's server."""
    text: str
    command: str = ""


def failure_of(error: Exception) -> Remark:
    if not isinstance(error, HestiaError):
        return Remark("failure", f"An unexpected error: {type(error).__name__}: {error}")
    return Remark("model" if isinstance(error, ModelError) else "failure", str(error))


async def record(chat: Dialogue, remarks: Sequence[Remark]) -> list[Remark]:
    """Returns those that the log could not take, as when another process holds it."""
    left = list(remarks)
    with suppress(HestiaError):
        while left:
            short = msgspec.structs.replace(left[0], text=clip(left[0].text, _MOST_CHARS))
            if short.kind not in FAILURES or short not in await _last_remarks(chat):
                await chat.note(Noted(_REMARK, msgspec.json.encode(short).decode()))
            del left[0]
    return left


async def _last_remarks(chat: Dialogue) -> list[Remark | None]:
    """Those that nothing has followed. A turn that is tried again and again fails in the record once."""
    log, id = chat.app.store.log, chat.session.id
    events = await log.events(id, max(0, (await log.holder(id))[1] - _LOOK_BACK))
    bodies = (event.body for event in reversed(events))
    return [remark_in(body) for body in takewhile(lambda body: isinstance(body, Noted), bodies)]


def remark_in(body: Body) -> Remark | None:
    if isinstance(body, Noted) and body.what == _REMARK:
        with suppress(msgspec.DecodeError):  # `forget` may have cut into it.
            return msgspec.json.decode(body.value, type=Remark)
    return None
