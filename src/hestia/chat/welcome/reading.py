"""Reads the answer to one question of the first conversation as a typed value, and replies in its language."""

import json
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from hestia.agent.consult import Metered, objects_in
from hestia.core.messages import Message, Reply, Request, UserMessage
from hestia.core.stream import discard
from hestia.lib.errors import ModelError

Kind = Literal["answer", "yes", "skip", "stop", "other"]
_SYSTEM = """You sort a person's reply to one question of a set-up. Write one JSON object.
"kind" is one of:
- answer: the reply gives what was asked. "value" is then {value}.
- yes: they agree, and give nothing more.
- skip: they decline this one, or put it off.
- stop: they want no more questions at all.
- other: they ask a question or make a request of their own.
{language}The question: {question}"""
_LANGUAGE = 'If the reply has words that are neither English nor names, add "language", named in English.\n'
_TRANSLATOR = (
    "Translate the assistant's message into {language}, addressing one person. Keep its layout, and keep names, "
    "paths, addresses, codes, commands and numbers as they are. Write the translation alone."
)
_SCHEMA = {
    "type": "object",
    "properties": {
        "kind": {"enum": ["answer", "yes", "skip", "stop", "other"]},
        "value": {"type": "string", "maxLength": 60},
    },
    "required": ["kind", "value"],
    "additionalProperties": False,
}


class Reading(Struct, frozen=True):
    kind: Kind
    value: str | None = ""
    language: str | None = ""
    """In English. Empty where the reply does not show it, or was not asked for."""


async def read_reply(
    model: Metered, question: str, value: str, samples: dict[str, str], text: str
) -> Reading:
    """`samples` are replies that answer it, with their values. What cannot be read counts as `other`."""
    examples = {reply: Reading("answer", given) for reply, given in samples.items()} | {
        "not right now": Reading("skip"),
        "what's the weather like in Oslo?": Reading("other"),
        "enough of these questions": Reading("stop"),
        "remind me at six to feed the cat": Reading("other"),
        "sure, go ahead": Reading("yes"),
    }
    messages: list[Message] = []
    for reply, reading in examples.items():
        written = json.dumps({"kind": reading.kind, "value": reading.value}, ensure_ascii=False)
        messages += [UserMessage(reply), Reply(written)]
    is_small = model.small or model.tiny
    request = Request(
        _SYSTEM.format(question=question, value=value, language="" if is_small else _LANGUAGE),
        (*messages, UserMessage(text)),
        answer_schema=_SCHEMA if is_small else None,
    )
    for found in objects_in((await model.reply(request, discard)).text):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(found, Reading)
    return Reading("other")


async def translated(model: Metered, text: str, language: str) -> str:
    request = Request(_TRANSLATOR.format(language=language), (UserMessage(text),))
    with suppress(ModelError):
        if (reply := await model.reply(request, discard)).finish == "stop" and reply.text.strip():
            return reply.text.strip()
    return text
