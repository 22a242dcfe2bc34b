"""A name that is also a word has a capital at the start of any sentence. A model says which is which."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from hestia.agent.consult import auxiliary, objects_in
from hestia.app.actions import Context
from hestia.core.messages import Request, UserMessage
from hestia.core.ports.erasure import DOUBTS, Match
from hestia.core.stream import discard
from hestia.lib.errors import HestiaError
from hestia.lib.text import shorten

_MOST = 40
_SECONDS = 20
_PROMPT = Path(__file__).with_suffix(".md").read_text("utf-8")


async def with_senses(context: Context, text: str, matches: list[Match]) -> list[Match]:
    """The model can only add doubt. With no answer, letter case alone decides."""
    is_also_a_word = text != text.lower() and any(
        m.doubt == "case" and text.lower() in m.text for m in matches
    )
    asked = [one for one in matches if one.certain and text in one.text][:_MOST]
    if " " in text or not is_also_a_word or len(asked) < 2:
        return matches
    listing = "\n".join(f"{n}. {shorten(one.text, 300)}" for n, one in enumerate(asked, 1))
    request = Request(_PROMPT, (UserMessage(f"The word: {text}\n\n{listing}"),), max_tokens=300)
    other = set[str]()
    with suppress(HestiaError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            model = await auxiliary(replace(context, emit=discard), "facts")
            reply = await model.reply(request, discard)
        numbers = next((one.get("everyday_word") for one in objects_in(reply.text)), None)
        other = {one.id for n, one in enumerate(asked, 1) if isinstance(numbers, list) and n in numbers}
    doubted = [
        replace(one, certain=False, doubt="sense", why=DOUBTS["sense"])
        if {one.id, one.source} & other
        else one
        for one in matches
    ]
    return sorted(doubted, key=lambda one: not one.certain)
