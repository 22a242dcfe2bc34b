"""Shortening a stretch of conversation: by a model where that works, and otherwise without one."""

from collections.abc import Sequence
from pathlib import Path

from hestia.agent.consult import Metered, auxiliary
from hestia.agent.run import Run
from hestia.agent.size import BYTES_PER_TOKEN, size
from hestia.core.events import Event
from hestia.core.messages import Reply, Request, ToolResult, UserMessage
from hestia.core.spending import CapReached
from hestia.core.stream import Notice, discard
from hestia.lib.errors import ModelError
from hestia.lib.text import clip, shorten

_SPEAKERS = {"owner": "Owner", "hestia": "Hestia", "other": "Someone else"}


def written(event: Event) -> str:
    """A message as a line of a record, with the number by which it can be found again."""
    match event.body:
        case UserMessage(text, images, by):
            return f"#{event.seq} {_SPEAKERS[by]}: {text}" + " [image]" * len(images)
        case Reply(text, calls):
            return " ".join(
                [f"#{event.seq} Assistant: {text}", *(f"[{c.name} {c.arguments}]" for c in calls)]
            )
        case ToolResult(_, name, text, status):
            return f"#{event.seq} {name} ({status}): {text}"
    return ""


class Summariser:
    """For one compaction. After the model's first failure, the rest is done without it."""

    def __init__(self, run: Run, model: Metered | None, length: int, focus: str) -> None:
        self._run = run
        self._model = model
        self._length = min(length, self.piece // 5)
        self._focus = focus
        self.quoted: list[str] = []
        """What the model offered as the owner's rules. It counts only if the owner really wrote it."""

    @classmethod
    async def open(cls, run: Run, length: int, focus: str) -> "Summariser":
        try:
            model = await auxiliary(run.context(), "compression", run.model_name)
        except ModelError as error:
            run.emit(Notice(f"{error} Older turns are shortened without a model.", "warning"))
            return cls(run, None, length, focus)
        return cls(run, None if model.tiny else model, length, focus)

    @property
    def piece(self) -> int:
        """How many bytes of record to give it at once."""
        return int(self._model.context_length * BYTES_PER_TOKEN / 2) if self._model else 10**9

    async def shorten(self, lines: Sequence[str], rules: Sequence[str] = ()) -> str:
        record = "\n".join(lines)
        if size(record) <= self._length:
            return record
        if self._model:
            try:
                return await self._ask(self._model, _within(record, self.piece), rules)
            except (ModelError, CapReached) as error:
                self._model = None
                told = f"The summary failed, so older turns are shortened without a model. They stay stored. {error}"
                self._run.emit(Notice(told, "warning"))
        return _excerpts(lines, self._length)

    async def _ask(self, model: Metered, record: str, rules: Sequence[str]) -> str:
        focus = f" Above all keep what bears on: {self._focus}" if self._focus else ""
        template = (Path(__file__).with_name("prompts") / "summarise.md").read_text(encoding="utf-8")
        listed = _within("".join(f"\n- {rule}" for rule in rules), self.piece // 4)
        system = template.format(
            words=max(20, self._length // 8),
            focus=focus,
            rules=listed and f" The owner also said:{listed}",
        )
        reply = await model.reply(
            Request(system, (UserMessage(f"<record>\n{record}\n</record>", by="hestia"),)), discard
        )
        if reply.finish != "stop" or not reply.text.strip():
            raise ModelError("incomplete", "It was cut off.")
        if size(reply.text) >= size(record):
            raise ModelError("bad_request", "It was longer than what it should replace.")
        lines = reply.text.strip().split("\n")
        self.quoted += [line[5:].strip(' "“”') for line in lines if line.startswith("RULE:")]
        summary = "\n".join(line for line in lines if not line.startswith("RULE:"))
        return _within(summary.strip(), self._length)


def _within(text: str, room: int) -> str:
    """At most about `room` bytes."""
    return clip(text, max(40, room * len(text) // max(1, size(text)) - 40)) if size(text) > room else text


def _excerpts(lines: Sequence[str], room: int) -> str:
    """The starts of lines spread over the record, the owner's first. It needs no model, so it always ends."""
    every = [
        line for text in lines for line in ([text] if text.startswith("#") else text.split("\n")) if line
    ]
    count = max(2, room // 100)
    chosen = every if len(every) <= count else [line for line in every if " Owner: " in line[:20]] or every
    if len(chosen) > count:
        chosen = [chosen[round(place * (len(chosen) - 1) / (count - 1))] for place in range(count)]
    return _within("\n".join(shorten(line, room // len(chosen) - 1) for line in chosen), room)
