"""The log of a session. Events are only ever appended, and the next step of a run is a function of them."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from hestia.core.grants import Grant
from hestia.core.labels import OWNER, Label
from hestia.core.messages import Record, Reply, ToolResult, ToolSpec, Usage, UserMessage


class Opened(Record, frozen=True, tag="opened"):
    """The system prompt and the tool list, frozen for the whole session."""

    system: str
    tools: tuple[ToolSpec, ...] = ()
    small: bool = False
    """It is for a small model. The tools are then flat ones, and `system` holds only what is the owner's."""


class CallStarted(Record, frozen=True, tag="call_started"):
    """On disk before a call with side effects runs. One with no result is never run again."""

    call_id: str
    allowed_by: str
    step: str = ""
    """For a call that a script made, which no reply holds: the tool and its arguments in brief."""


class Aside(Record, frozen=True, tag="aside"):
    """Something the owner saw beside the chat, such as a job's result. It travels with the next message."""

    text: str


class Typed(Record, frozen=True, tag="typed"):
    """A message that came in mid-turn. It joins the conversation at the turn's next step."""

    message: UserMessage


class Undone(Record, frozen=True, tag="undone"):
    """Takes the events from `since` up to here out of the conversation."""

    since: int


class Summary(Struct, frozen=True):
    first: int
    last: int
    """The events that it covers."""
    text: str
    level: int = 0
    """0 for a summary of messages, and more for a summary of summaries."""


class Summarised(Record, frozen=True, tag="folded"):
    """All that stands in for the events up to `through`. The latest of these is the only one that counts."""

    through: int
    summaries: tuple[Summary, ...]
    rules: tuple[str, ...] = ()
    """The owner's own sentences, word for word, as far as they fit."""
    kept: tuple[int, ...] = ()
    """Earlier events that stay as they are, such as the request in progress."""
    steps: int = 0
    """Model calls for that request that were summarised."""
    seen: tuple[int, ...] = ()
    repeats: int = 0
    """Checksums of its summarised tool calls with their results, and how many in a row repeated an earlier one."""
    merged: tuple[Summary, ...] = ()
    """Summaries that went straight into a higher one, so that they can still be expanded to."""
    unchosen: tuple[int, ...] = ()
    """The places in `rules` of those that no summariser has chosen as a standing rule."""


class Judged(Record, frozen=True, tag="judged"):
    task: str
    verdict: Literal["done", "continue", "blocked"]
    reason: str
    usage: Usage = Usage()


class GoalTurn(Record, frozen=True, tag="goal_turn"):
    """Opens one round of work on a goal."""

    task: str


class ScriptRan(Record, frozen=True, tag="script_ran"):
    output: str
    exit_code: int


TODO = "todo"
"""The one kind of `Noted` that the model sees again, after a summary."""


class Noted(Record, frozen=True, tag="noted"):
    """A worker's own record of a step that it has taken. The model does not see it."""

    what: str
    value: str


Body = (
    UserMessage
    | Reply
    | ToolResult
    | Opened
    | CallStarted
    | Aside
    | Noted
    | Summarised
    | Typed
    | Undone
    | Judged
    | GoalTurn
    | ScriptRan
)


class Event(Struct, frozen=True):
    seq: int
    """Its place in the session, from 1."""
    time: datetime
    label: Label
    body: Body


class Exchange(Struct, frozen=True):
    """A finished turn, as an outside memory gets it."""

    place: int
    """Among the events of all sessions."""
    session: str
    seq: int
    time: datetime
    asked: str
    answer: str
    label: Label = OWNER

    @property
    def id(self) -> str:
        """After a restore, a conversation uses its later numbers again. The time tells those turns apart."""
        return f"{self.session}-{self.seq}-{self.time.timestamp():.0f}"


class Session(Struct, frozen=True):
    id: str
    source: str
    """What began it: `cli`, `api`, `cron` or `goal`."""
    folder: str
    grant: Grant
    created: datetime
    updated: datetime
    title: str = ""
    model: str | None = None


class Claim(Struct, frozen=True):
    """The right to append to a session. A newer epoch makes every older claim worthless."""

    session: str
    epoch: int
