"""Reads the answer to one question of the first conversation, as a typed value."""

import json
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from hestia.agent.consult import Metered, objects_in
from hestia.core.messages import Message, Reply, Request, UserMessage
from hestia.core.stream import discard

Kind = Literal["answer", "yes", "skip", "stop", "other"]
_SYSTEM = """You sort a person's reply to one question of a set-up. Write one JSON object.
"kind" is one of:
- answer: the reply gives what was asked. "value" is then {value}.
- yes: they agree, and give nothing more.
- skip: they decline this one, or put it off.
- stop: they want no more questions at all.
- other: they ask a question or make a request of their own.
The question: {question}"""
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
        messages += [UserMessage(reply), Reply(json.dumps(msgspec.to_builtins(reading), ensure_ascii=False))]
    request = Request(
        _SYSTEM.format(question=question, value=value),
        (*messages, UserMessage(text)),
        answer_schema=_SCHEMA if model.small or model.tiny else None,
    )
    for found in objects_in((await model.reply(request, discard)).text):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(found, Reading)
    return Reading("other")
