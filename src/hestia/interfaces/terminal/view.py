"""What the chat shows: rows that are final and go to the scrollback, and a live part above the prompt."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence

from rich.text import Text

from hestia.core.messages import Reply, ToolCall, ToolResult, UserMessage
from hestia.core.stream import (
    ApprovalRequested,
    Commentary,
    MessageChunk,
    Notice,
    Receipt,
    StreamEvent,
    ToolCallFinished,
    ToolCallStarted,
)
from hestia.interfaces.terminal.markdown import Stream, render
from hestia.interfaces.terminal.rows import glyph, plain, wrap
from hestia.lib.clock import spell
from hestia.lib.text import clean, clip, shorten
from hestia.tasks.inbox import Item

_TELLING = ("command", "query", "pattern", "action", "schedule", "path", "question", "job")
"""The arguments that say most about a call, in the order that they are shown."""
_RECAP = 3


class View:
    def __init__(self, width: Callable[[], int], steering: list[UserMessage]) -> None:
        self.changed: Callable[[], None] = lambda: None
        self.working_since: float | None = None
        self._width = width
        self._steering = steering
        self._queued: list[UserMessage] = []
        self._final: list[Text] = []
        self._group = ""
        self._reply: Stream | None = None
        self._writer: object = None
        self._tail: list[Text] = []
        self._unread = False
        self._calls: dict[str, ToolCall] = {}
        self._progress: Notice | None = None

    def __call__(self, event: StreamEvent) -> None:
        self.follow_steering()
        match event:
            case MessageChunk(text):
                self._reply, self._writer = self._reply or Stream(), asyncio.current_task()
                self._reply.add(text)
                self._unread, self._progress = True, None
            case Commentary():
                self.end_reply()
            case ToolCallStarted(call):
                self.end_reply()
                self._calls[call.id] = call
            case ToolCallFinished(call, result):
                self._calls.pop(call.id, None)
                self._add([self._call_row(call, result)], "calls")
            case ApprovalRequested(ask) if ask.kind != "staged":
                self._calls.clear()
            case Notice():
                self._notice(event)
            case Receipt():
                self._receipt(event)
        self.changed()

    def say(self, text: str, style: str = "", group: str = "") -> None:
        """Plain text. Consecutive texts of one group have no blank row between them."""
        if text:
            self._add(wrap(plain(text, style), self._width()), group)

    def verbatim(self, text: str) -> int:
        """Text whose spaces and line ends matter, so only the terminal wraps it. Returns its height."""
        rows = list(plain(text).split())
        self._add(rows)
        return sum(1 + row.cell_len // (self._width() + 2) for row in rows)

    def define(self, term: str, meaning: str) -> None:
        rows = wrap(plain(meaning), self._width() - 12)
        margins = [f"{term:<11} ", *[" " * 12] * len(rows)]
        self._add([Text.assemble((margins[n], "cyan"), row) for n, row in enumerate(rows)], "terms")

    def notification(self, item: Item) -> None:
        heading = plain(f"Inbox {glyph('·')} {item.title} {glyph('·')} {spell(item.time)}", "bold magenta")
        self._add(wrap(Text("\n").join([heading, plain(item.text.strip())]), self._width()))

    def echo(self, text: str, images: int = 0) -> None:
        """What the owner typed."""
        note = f" [{images} image{'s' if images > 1 else ''}]" if images else ""
        rows = wrap(Text.assemble(plain(clip(text, 4000), "bold"), (note, "dim")), self._width() - 2)
        self._add([Text.assemble(("  " if n else "> ", "bold cyan"), row) for n, row in enumerate(rows)])

    def recap(self, messages: Sequence[object]) -> None:
        """The last few exchanges of a conversation."""
        starts = [
            n for n, said in enumerate(messages) if isinstance(said, UserMessage) and said.by == "owner"
        ]
        if len(starts) > _RECAP:
            self.say(f"Earlier messages, not shown: {len(starts) - _RECAP}.", "dim")
        for message in messages[min(starts[-_RECAP:], default=-_RECAP) :]:
            match message:
                case UserMessage(text, images, "owner"):
                    self.echo(text, len(images))
                case Reply(text, (), finish=finish):
                    self._add(render(clip(text, 4000), self._width()))
                    if finish == "stopped":
                        self.say("Stopped.", "yellow")

    def follow_steering(self) -> None:
        """A message typed in mid-turn waits by the prompt, and enters the transcript where it was taken."""
        for message in self._queued:
            if not any(message is waiting for waiting in self._steering):
                self.end_reply()
                self.echo(message.text, len(message.images))
        self._queued = list(self._steering)

    def end_reply(self) -> None:
        self._advance(last=True)
        self._reply = None

    def end_turn(self) -> None:
        self.follow_steering()
        self.end_reply()
        self._calls.clear()

    def end_progress(self) -> None:
        self._progress = None
        self.changed()

    def take(self) -> list[Text]:
        """The rows that have become final since the last call."""
        self.follow_steering()
        if self._unread:
            self._advance()
        rows, self._final = self._final, []
        return rows

    def live(self) -> list[Text]:
        frames = glyph("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
        spinner = frames[int(time.monotonic() * 10) % len(frames)]
        status = [Text.assemble((spinner, "cyan"), " ", _call_words(call)) for call in self._calls.values()]
        if self._progress:
            status.append(_bar(self._progress))
        if self.working_since is not None:
            seconds = int(time.monotonic() - self.working_since)
            lead = " " if self._calls else spinner
            status.append(Text(f"{lead} {seconds}s {glyph('·')} Ctrl-C stops", "dim"))
        status += [plain(f"  next: {shorten(message.text, 200)}", "dim") for message in self._queued]
        gap = [Text()] if self._tail and self._reply and not self._reply.begun else []
        return [*gap, *self._tail, Text(), *map(self._fit, status)]

    def _advance(self, last: bool = False) -> None:
        if reply := self._reply:
            if not reply.begun and self._group == "reply":
                self._group = ""
            final, self._tail = reply.advance(self._width(), last)
            self._add(final, "reply")
        self._unread = False

    def _notice(self, notice: Notice) -> None:
        if notice.progress is not None:
            if notice.progress < 1 and (self._progress is None or self._progress.text != notice.text):
                self.say(notice.text, "dim", "notices")
            self._progress = notice if notice.progress < 1 else None
            return
        text = notice.text
        if notice.retracts:
            if self._reply and self._reply.begun:
                text += " Disregard the part above."
            self._reply, self._tail = None, []
        elif asyncio.current_task() is self._writer:
            self.end_reply()
        self._progress = None
        self.say(text, "yellow" if notice.level == "warning" else "dim", "notices")

    def _receipt(self, receipt: Receipt) -> None:
        self.end_reply()
        line = plain(receipt.text, "green")
        if receipt.can_undo:
            line = Text.assemble(line, (f" (/undo c{receipt.id})", "dim"))
        margin = (f"{glyph('┃')} ", "bold green")
        self._add([Text.assemble(margin, row) for row in wrap(line, self._width() - 2)], "calls")

    def _call_row(self, call: ToolCall, result: ToolResult) -> Text:
        words = _call_words(call)
        if result.status == "ok":
            return self._fit(Text.assemble((glyph("✓"), "green"), " ", words))
        words.truncate(max(self._width() // 2, 12), overflow="ellipsis")
        if result.status == "staged":
            return self._fit(Text.assemble(("?", "yellow"), " ", words, ("  waits for you", "yellow")))
        cause = plain(f"  {shorten(result.text, 200)}", "red")
        return self._fit(Text.assemble((glyph("✗"), "red"), " ", words, cause))

    def _fit(self, row: Text) -> Text:
        row.truncate(self._width(), overflow="ellipsis" if glyph("✓") == "✓" else "crop")
        return row

    def _add(self, rows: list[Text], group: str = "") -> None:
        if rows:
            self._final += rows if group and group == self._group else [Text(), *rows]
            self._group = group
            self.changed()


def _call_words(call: ToolCall) -> Text:
    try:
        arguments = dict(json.loads(call.arguments))
        detail = " ".join(str(arguments[name]) for name in _TELLING if arguments.get(name))
    except (ValueError, TypeError, RecursionError):
        detail = call.arguments
    return Text.assemble(plain(shorten(call.name, 40)), plain(f" {shorten(clean(detail), 200)}", "dim"))


def _bar(notice: Notice) -> Text:
    done = round((notice.progress or 0) * 20)
    return Text.assemble(
        (glyph("█") * done, "cyan"), (glyph("░") * (20 - done), "dim"), f" {notice.progress:.0%}"
    )
