"""The parsers that we wrote, each with samples to mutate. Any may refuse its input, and none may crash on it."""

import json
import re
from datetime import datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from hestia.agent import links
from hestia.chat.slash import split_command, split_words
from hestia.core import skill_file
from hestia.core.channels import Abilities, Address, Post
from hestia.core.messages import Reply, Request, ToolSpec
from hestia.core.ports.search import Query
from hestia.core.stream import discard
from hestia.day import priorities
from hestia.gateway.splitting import parts_of
from hestia.goals.parse import parse_goal
from hestia.importers.exports.stream import conversations
from hestia.lib import embeds, markdown
from hestia.lib.properties import read_properties
from hestia.lib.yaml_text import parse_yaml
from hestia.memory import entries, periods
from hestia.memory.facts import dates
from hestia.models.chat_reply import ChatReply
from hestia.models.errors import Garbled, Rejected
from hestia.models.messages_reply import MessagesReply
from hestia.models.responses_reply import ResponsesReply
from hestia.models.sse import Events
from hestia.models.stream_parser import PartWay
from hestia.schedules import grammar
from hestia.store.index import question
from hestia.voice.sentences import sentences_of

ZONE = ZoneInfo("Europe/Paris")
NOW = datetime(2027, 3, 10, 12, tzinfo=ZONE)
PHRASES = re.findall(
    r"`([^`]+)`", (Path(__file__).parents[2] / "docs/schedule-phrases.md").read_text("utf-8")
)
NOTES = [
    "---\nname: kiln\ndescription: 'Fire'\ntags: [a, b]\naliases:\n  - Oven\n---\n# Kiln\n\nSee [[Glaze#B|it]] #c",
    "- One\n  more\n- [ ] Two\n§\n1. Three ![a](b.png) [c](<d e.md>) <img src=//x.example/a>\n\n[r]: https://x.example",
    "## Priorities\n- [x] Done\n\n```py\nx = `a`\n```\n| a | b |\n|---|---|\n| **c** | _d_ |\n> q %% e %% <!-- f -->",
]
QUESTIONS = [
    'what did we say about "the kiln" last month',
    "three weeks ago, between 3 March 2026 and last Tuesday, in Q2 of 2025",
    "since 2026-02-28 until the day before yesterday 窯の温度",
    "my father's birthday is 14 April; it is due next Friday, in 2 years, on 31/12/2027",
]


def _stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def _chat(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


_USAGE = {"input_tokens": 5, "output_tokens": 2, "prompt_tokens": 5, "completion_tokens": 2, "cost": 0.1}
_CALL = {"type": "function_call", "id": "f", "call_id": "c", "name": "t", "arguments": "{}"}
STREAMS = {
    ChatReply: _stream(
        _chat(content="<think>a</think>Hi", reasoning_content="b"),
        _chat(tool_calls=[{"index": 0, "id": "c", "function": {"name": "t", "arguments": '{"a": 1}'}}]),
        {"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": _USAGE},
    ),
    MessagesReply: _stream(
        {"type": "message_start", "message": {"usage": _USAGE, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
        {
            "type": "content_block_start",
            "index": 1,
            "content_block": {"type": "tool_use", "id": "c", "name": "t"},
        },
        {
            "type": "content_block_delta",
            "index": 1,
            "delta": {"type": "input_json_delta", "partial_json": "{}"},
        },
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": _USAGE},
    ),
    ResponsesReply: _stream(
        {"type": "response.output_text.delta", "output_index": 0, "delta": "Hi"},
        {"type": "response.output_item.done", "output_index": 1, "item": _CALL},
        {
            "type": "response.completed",
            "response": {"status": "completed", "output": [_CALL], "usage": _USAGE},
        },
    ),
}


def _schedule(text):
    rule = grammar.parse(text, ZONE, NOW)
    times = [time.timestamp() for time in islice(grammar.firings(rule, NOW), 3)]
    assert times and times == sorted(set(times)) and times[0] > NOW.timestamp()
    assert [
        t.timestamp() for t in islice(grammar.firings(grammar.loads(grammar.dumps(rule)), NOW), 3)
    ] == times


def _gathered(kind):
    def gather(text):
        reply, events = kind(Request("", (), (ToolSpec("t", "", {}),)), discard), Events()
        try:
            for event in (*events.feed(text.encode()), *events.feed(b"")):
                reply.feed(event)
        except (Garbled, PartWay, Rejected):
            reply.written()
            return
        # Whatever is accepted goes into the log, and must come out again.
        stored = msgspec.json.decode(msgspec.json.encode(reply.reply("m", "p")), type=Reply)
        assert min(stored.usage.input, stored.usage.output, stored.usage.cached, stored.usage.cost or 0) >= 0

    return gather


def _note(text):
    markdown.links_and_tags(text, read_properties(text))
    markdown.headings(text)
    priorities.states(text)


def _entries(text):
    found = entries.parse(text)
    assert "New entry" in [entry.text for entry in entries.parse(entries.added(text, "New entry"))]
    for entry in found[:1]:
        entries.removed(entries.replaced(text, entry, "Other"), entry)


def _links(text):
    embeds.inert(text)
    links._among(text[:50], links._TYPED.findall(text) + links._LINK.findall(text))


def _query(text):
    question.read(Query(text, periods=periods.periods_in(text, NOW)), ["Ada"])


def _dates(text):
    dates.day_in(text, NOW.date())


def _message(text):
    for markup in ("telegram", "slack", "markdown"):
        list(parts_of("key", Address("chat", "1"), Post(text, True), Abilities(300, "utf-16", markup)))


def _export(text):
    data = text.encode()
    list(conversations(iter([data[: len(data) // 2], data[len(data) // 2 :]]), "export", ["mapping"]))


TARGETS = {
    "schedules": (_schedule, PHRASES, 1000),
    **{kind.__name__: (_gathered(kind), [stream], 200_000) for kind, stream in STREAMS.items()},
    "notes": (_note, NOTES, 200_000),
    "entries": (_entries, NOTES, 200_000),
    "skills": (lambda text: skill_file.render(skill_file.parse(text, "folder")), NOTES[:1], 100_000),
    "links": (_links, [*NOTES, "see kiln.example.org/a?b=c and (https://x.example/y)."], 100_000),
    "queries": (_query, QUESTIONS, 4000),
    "bounds": (
        lambda text: periods.bound("since", text, NOW),
        ["2026-02-28", "last month", "3 weeks ago"],
        4000,
    ),
    "dates": (_dates, QUESTIONS, 4000),
    "goals": (
        parse_goal,
        ["Write a.md using b with constraints: c deliverable: d.md check: `e` max turns: 3"],
        50_000,
    ),
    "commands": (
        lambda text: (split_command(text), split_words(text)),
        ['/cron create "at 8" it\'s --x=y'],
        50_000,
    ),
    "settings": (
        parse_yaml,
        ["model: {default: m}\nx: &a [1, 2.5, 2027-01-01, !!str b]\ny: *a\nz: |\n  t\n"],
        50_000,
    ),
    "messages": (_message, NOTES, 8000),
    "speech": (sentences_of, NOTES, 20_000),
    "exports": (
        _export,
        ['[{"title": "a \\"b\\" {", "mapping": {"x": [1, {"y": null}]}}, {"mapping": {}}]'],
        200_000,
    ),
}
"""Each with its samples, and the length up to which it must stay quick."""
_NUMBERS = "0 -1 00 13 24 31 60 99 366 9999 1e999 99999999999999999999 NaN ² ½ ٣"
_MARKS = r'null true [] {} "" [[ ]] ( ) < > ` ``` * _ # : , . - / \ " % & ! | \ud800'
_PIECES = [*_NUMBERS.split(), *_MARKS.split(), *"İß🙂\u200d\u202e\x00\x85\ufeff \n\r\t", "---\n"]
_TOKEN = re.compile(r'"[^"\n]{0,20}"|\w+|\s+|.', re.S)


def mutated(dice, samples, longest=0):
    """With `longest`, one stretch is repeated until the text is that long."""
    tokens = _TOKEN.findall(dice.choice(samples))
    for _ in range(dice.choice((1, 1, 2, 3, 6))):
        at, other = dice.randrange(len(tokens) + 1), _TOKEN.findall(dice.choice(samples))
        start = dice.randrange(len(other))
        new = dice.choice(
            ([], [dice.choice(_PIECES)], [dice.choice(_PIECES)], other[start : start + dice.randint(1, 6)])
        )
        tokens[at : at + dice.choice((0, 1, 1, 2))] = new
    if longest:
        at = dice.randrange(len(tokens) + 1)
        stretch = "".join(tokens[at : at + dice.randint(1, 4)]) or " "
        tokens.insert(at, stretch * ((longest - len("".join(tokens))) // len(stretch)))
    return "".join(tokens)
