"""The journal: every change to files, notes, facts, skills, jobs and settings, with its cause and its way back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from hestia.core.labels import OWNER, Label

Author = Literal["model", "owner", "hestia"]
"""`hestia` is its own background work, such as learning from a conversation."""
Kind = Literal[
    "files",
    "note",
    "facts",
    "job",
    "skill",
    "card",
    "card_edit",
    "event",
    "setting",
    "action",
    "mail",
    "sent",
    "command",
    "temporary",
]
"""`sent` and `command` reached outside, and an `action` is one of Hestia's own commands.
`temporary` is what a command left in its temporary folder."""
State = Literal["standing", "undone", "final", "dropped"]
"""A `final` change never had a way back. A `dropped` one had, until it left the trash."""


class Cause(Struct, frozen=True, omit_defaults=True):
    """Who makes the changes that are being made now."""

    by: Author = "hestia"
    session: str = ""
    call: str = ""
    """Changes with one call are taken back together."""
    what: str = ""
    """The tool or the command."""
    label: Label = OWNER
    turn: int = 0
    """The number of the message that it answers, if that may no longer be the latest."""
    after_reading: str = ""
    """Where outside text that may have worded it came from. The receipt names this."""
    undoes: int | None = None
    restores: bool = False
    """It takes an undo back, and so stands for the change that had been undone."""


BACKGROUND = Cause()
CAUSE: ContextVar[Cause] = ContextVar("cause", default=BACKGROUND)
"""`invoke` sets it and the store reads it, so that no route to a change can leave out its entry."""


@contextmanager
def caused(cause: Cause) -> Iterator[None]:
    token = CAUSE.set(cause)
    try:
        yield
    finally:
        CAUSE.reset(token)


class Change(Struct, frozen=True):
    kind: Kind
    text: str
    """The receipt: one plain line, which code wrote from what really happened."""
    subject: str = ""
    """The working folder, the note, the job's id, the temporary folder's session, or the like."""
    state: State = "standing"
    quiet: bool = False
    """Not worth a receipt, as when only a cache changed. It is still taken back with its turn."""
    size: int = 0
    """The bytes that it holds in the trash."""
    key: str = ""
    """Names its folder in the trash. A second entry with the same key adds nothing."""
    cause: Cause = BACKGROUND
    """As stored, a sub-agent's change has the session and the turn that sent the sub-agent out."""
    id: int = 0
    time: datetime | None = None
    seq: int = 0
    """The last event of that session at the time."""
    ref: int = 0
    """For a note, its number in the note's history."""


StepKind = Literal["made", "removed", "rewritten", "moved", "mode"]
MANIFEST = "steps.json"
"""In a change's folder in the trash: the change and its steps."""
NEVER = 0
"""A fingerprint that nothing has."""


class Step(Struct, frozen=True, omit_defaults=True):
    """One operation on the file system. A change to files is reversed step by step, from its last."""

    kind: StepKind
    path: str
    time: int
    """In nanoseconds, by the system's clock. It orders the steps of commands that ran side by side."""
    to: str = ""
    """Where it was moved."""
    mode: int = 0
    """The type and the permissions: of what was made, and otherwise of what was there before."""
    kept: str = ""
    """The old content, by its name in the trash."""
    size: int = 0
    after: int | None = None
    """On the last step of a file that was written: its fingerprint when the change ended."""
    ended: int = 0
    """When the change ended."""
    outside: bool = False
    """Whether the old content may hold outside text."""
    id: int = 0
    change: int = 0


class Changes(Protocol):
    async def add(self, change: Change, before: str = "") -> Change:
        """Enters a change that no other part of the store makes, under the present cause."""

    async def get(self, id: int) -> Change: ...

    async def latest(
        self,
        limit: int,
        session: str | None = None,
        since_turn: int = 0,
        folder: str | None = None,
        quiet: bool = True,
    ) -> list[Change]:
        """The latest first; all for a limit of -1. With `folder`, only changes to files by runs that worked there."""

    async def last(self, by: Author, session: str | None = None) -> Change | None:
        """The latest that stands, has a receipt, and is no undo."""

    async def of_call(self, call: str) -> list[Change]:
        """The latest first."""

    async def untold(self, session: str, seen: bool = True) -> list[Change]:
        """The model's in this session whose receipts nobody has had, oldest first. With `seen`, somebody now has."""

    async def unreported(self) -> list[Change]:
        """Those whose receipts nobody has had and no run will give, oldest first. They then count as given."""

    async def mark_told(self, changes: Sequence[Change]) -> list[Change]:
        """The owner is given their receipts now. Returns those that nobody had been given."""

    async def before(self, id: int) -> str:
        """What the change replaced, as JSON. Raises NotFound if that has been forgotten."""

    async def mark_undone(self, id: int) -> None: ...


class Trashed(Struct, frozen=True):
    change: Change
    drop_after: datetime | None
    """Set once the owner has been told that it will go."""


class Trash(Protocol):
    """The steps of changes to files, and what they displaced. It is on the machine that has the files."""

    async def add(
        self, change: Change, steps: Sequence[Step], undone: Sequence[int], unsure: int = 0
    ) -> None:
        """Enters a change under its own cause. An undo names the steps that it reversed, and one it was cut off in."""

    async def steps(self, changes: Sequence[int]) -> list[Step]:
        """Those that have not been reversed, oldest first."""

    async def touching(self, path: str, limit: int) -> list[Step]:
        """The first step at this path of each change that has one, the latest change first."""

    async def contents(self) -> list[Trashed]:
        """Oldest first."""

    async def keys(self) -> set[str]:
        """Those of all changes to files."""

    async def size(self) -> int: ...

    async def warn(self, changes: Sequence[int], drop_after: datetime, text: str) -> None:
        """Sets the day on which they go, and tells the owner."""

    async def reprieve(self) -> None:
        """There is room again, so nothing goes until the owner has been told anew."""

    async def drop(self, changes: Sequence[int]) -> None:
        """Deletes what they hold, for good."""

    async def drop_folder(self, folder: str) -> None:
        """Forgets the changes in a working folder that is gone for good."""
