"""What all profiles share about their work: the board, its comments, and the rooms."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from hestia.core.events import Session
from hestia.core.labels import OWNER, Label
from hestia.core.ports import open_to_workers
from hestia.core.tasks import Card, Notification, Status, Task


class Listed(Struct, frozen=True, gc=False):
    """A line of the board. It leaves out what is long or slow to read."""

    id: str
    title: str
    status: Status
    kind: str
    assignee: str | None
    priority: int
    hold: str | None
    due: datetime | None


class Attempt(Struct, frozen=True):
    profile: str
    session: str
    started: datetime
    ended: datetime | None
    ending: str
    """running, done, failed, blocked, waiting, cancelled, or reclaimed from a dead or stalled worker."""
    note: str


class Post(Struct, frozen=True, omit_defaults=True):
    """A comment on a card, or a message in a room."""

    id: str
    time: datetime
    author: str
    """`owner`, `hestia` or a profile."""
    text: str
    label: Label = OWNER
    attachment: str | None = None


class Change(Struct, frozen=True):
    id: int
    card: str
    was: Status | None
    """None for a new card."""
    status: Status


class Room(Struct, frozen=True):
    name: str
    members: tuple[str, ...]


class NewTask(Struct, frozen=True):
    session: Session
    task: Task
    parents: tuple[str, ...] = ()
    """It starts when these are done, and is given their results."""
    notification: Notification | None = None
    """For one that is created blocked."""
    attempts: tuple[Attempt, ...] = ()
    """For one that comes with a past."""


class Board(Protocol):
    @open_to_workers
    async def listing(self, archived: bool) -> list[Listed]: ...

    async def add(self, tasks: Sequence[NewTask]) -> list[Task]:
        """All or none. One that exists stays as it is. A ready task with unfinished parents goes to todo."""

    async def link(self, id: str, parent: str, linked: bool = True) -> Task:
        """Refuses a cycle, naming it."""

    @open_to_workers
    async def relatives(self, id: str) -> tuple[list[Task], list[Task]]:
        """The tasks that it depends on, and those that depend on it."""

    @open_to_workers
    async def spawned(self, session: str, deep: bool = False) -> list[Task]:
        """The tasks that this session waits for, and with `deep` theirs too."""

    async def cancel_spawned(self, session: str, reason: str) -> None: ...

    async def revise(self, task: Task, card: Card | None = None) -> Task:
        """Saves its title, priority, due date and long-term goal, and a card's own fields."""

    async def reopen(self, id: str, why: Post) -> Task:
        """Puts an ended card or goal in todo. Cards that depend on it and have not started wait for it again."""

    async def assign(self, id: str, profile: str, session: str) -> Task:
        """A card that has been worked on starts again in the new `session`, since logs are private."""

    @open_to_workers
    async def session_of(self, id: str) -> Session:
        """Where and with what grant a task runs."""

    @open_to_workers
    async def free(self, ids: Sequence[str]) -> str | None:
        """The first of these ids that no task has."""

    async def changes(self, after: int, since: datetime) -> tuple[list[Change], int]:
        """The next moves of this profile's cards, and the number of the board's latest move."""

    @open_to_workers
    async def attempts(self, id: str) -> list[Attempt]: ...

    async def post(self, thread: str, post: Post, calls: Sequence[NewTask] = (), most: int = 0) -> int:
        """Adds a post once, with the turns that it calls for while their spawner has fewer than `most`.

        Returns how many of those turns exist.
        """

    async def thread(self, thread: str) -> list[Post]: ...

    async def save_room(self, room: Room) -> None: ...

    async def rename_room(self, name: str, new: str) -> None:
        """Its messages and the turns that wait go with it."""

    async def remove_room(self, name: str, erase: bool = False) -> None:
        """Cancels its turns. Unless they are erased, its messages come back with a room of that name."""

    async def rooms(self) -> list[Room]: ...

    async def remove_profile(self, profile: str) -> list[str]:
        """Cancels its tasks, frees its open cards, and sets its history aside. Returns its sessions."""
