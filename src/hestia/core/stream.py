"""What a turn reports while it runs. Every interface renders these same events."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from hestia.core.grants import ApprovalRequest
from hestia.core.messages import ToolCall, ToolResult


class MessageChunk(Struct, frozen=True, tag=True):
    """The next piece of what the model is writing."""

    text: str


class Commentary(Struct, frozen=True, tag=True):
    """The chunks so far, here whole, were a remark on the way to tool calls and not the answer."""

    text: str


class ToolCallStarted(Struct, frozen=True, tag=True):
    call: ToolCall


class ToolCallFinished(Struct, frozen=True, tag=True):
    call: ToolCall
    result: ToolResult


class ApprovalRequested(Struct, frozen=True, tag=True):
    ask: ApprovalRequest


class Notice(Struct, frozen=True, tag=True):
    """A word from Hestia itself, never from the model."""

    text: str
    level: Literal["info", "warning"] = "info"
    retracts: bool = False
    """The chunks of the reply in progress are void, and it will start again."""
    progress: float | None = None
    """From 0 to 1 for a long step. Successive notices with the same text update one bar."""
    link: str = ""
    """A page that the owner must open before the turn can go on. The text names it too."""


class Receipt(Struct, frozen=True, tag=True):
    """A change that was really made, by its number in the journal."""

    id: int
    text: str
    can_undo: bool = True
    background: bool = False
    """It was made earlier, and not in answer to this message."""


StreamEvent = (
    MessageChunk | Commentary | ToolCallStarted | ToolCallFinished | ApprovalRequested | Notice | Receipt
)
Emit = Callable[[StreamEvent], None]


def discard(event: StreamEvent) -> None:
    """The listener of a run that nobody watches."""


class Changed(Struct, frozen=True, tag=True):
    """Something that is stored has changed."""


class RunEnded(Struct, frozen=True, tag=True):
    """A worker has let go of its session."""


class Announced(Struct, frozen=True):
    """An event as the daemon's clients get it."""

    profile: str
    session: str
    event: StreamEvent | Changed | RunEnded


class Listeners(set[Callable[[Announced], None]]):
    """Whoever follows all of this process's runs."""

    closed = False

    def __init__(self) -> None:
        super().__init__()
        self._growing: dict[tuple[str, str], list[str]] = {}
        self._links: dict[tuple[str, str], Notice] = {}

    def so_far(self) -> list[Announced]:
        """The replies that are being written and the pages that wait to be filled in, for one who joins late."""
        replies = [Announced(*run, MessageChunk("".join(parts))) for run, parts in self._growing.items()]
        return replies + [Announced(*run, notice) for run, notice in self._links.items()]

    def tell(self, profile: str, session: str, event: StreamEvent | RunEnded) -> None:
        if isinstance(event, MessageChunk):
            self._growing.setdefault((profile, session), []).append(event.text)
        elif not isinstance(event, Notice | Receipt) or (isinstance(event, Notice) and event.retracts):
            self._growing.pop((profile, session), None)
        if isinstance(event, Notice) and event.link:
            self._links[profile, session] = event
        elif not isinstance(event, Notice | Receipt):
            self._links.pop((profile, session), None)
        for listener in self:
            listener(Announced(profile, session, event))
