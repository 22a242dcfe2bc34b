"""The store's calls for tasks and jobs, and for what they ask and tell the owner."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from hestia.core.events import Claim, Session
from hestia.core.grants import ApprovalRequest, Permit
from hestia.core.ports import open_to_workers
from hestia.core.tasks import (
    Goal,
    InboxItem,
    Job,
    JobState,
    Move,
    Notification,
    Occurrence,
    Seen,
    Status,
    Task,
)


class Tasks(Protocol):
    async def create(self, task: Task) -> None: ...

    @open_to_workers
    async def get(self, id: str) -> Task: ...

    @open_to_workers
    async def find(
        self,
        statuses: Sequence[Status],
        since: datetime | None = None,
        session: str | None = None,
        job: str | None = None,
    ) -> list[Task]:
        """Oldest first. `since` bounds the time of the last change. Job runs are this profile's alone."""

    async def runnable(self, limit: int) -> tuple[list[Task], datetime | None]:
        """Of all profiles: those that are running, and the most urgent that are ready; and when more will be."""

    async def lift_budget_holds(self, all: bool) -> datetime | None:
        """Readies the tasks whose cap's period has ended, or `all`. Returns when the next one ends."""

    async def claim(self, id: str) -> tuple[Task, Claim] | None:
        """Takes a ready task, or a running one whose worker is dead or past its lease."""

    async def settle(self, id: str, claim: Claim, move: Move) -> Task:
        """The worker's last act: moves the task, queues its notification and gives up the claim."""

    async def move(self, id: str, move: Move) -> Task:
        """The owner's move. A worker that holds the task loses its claim."""

    async def set_goal(self, id: str, goal: Goal) -> None: ...


class Jobs(Protocol):
    async def save(self, state: JobState) -> None: ...

    async def note_readers(self, job: Job) -> None:
        """Fills in its readers and its label, if it has no readers yet. That is no change for the journal."""

    @open_to_workers
    async def all(self) -> list[JobState]: ...

    async def due(self, now: datetime) -> tuple[list[JobState], datetime | None]:
        """The jobs that are due, and the next time at which another will be."""

    async def remove(self, id: str) -> None: ...

    async def advance(
        self,
        state: JobState,
        next: datetime | None,
        missed: Sequence[datetime],
        runs: Sequence[tuple[Session, Task]],
    ) -> bool:
        """Records occurrences and sets the next time. False if someone else got there since `state`."""

    async def seen(self, id: str) -> Seen | None:
        """None for a job whose trigger has not looked yet."""

    async def saw(
        self, job: Job, before: Seen | None, after: Seen | None, runs: Sequence[tuple[Session, Task]] = ()
    ) -> None:
        """Records a look and starts its runs, unless another look came first. With no `after`, the job is over."""

    async def rewind(self, id: str, next: datetime) -> None:
        """After a clock that ran ahead: the times from `next` on were not missed after all."""

    async def run_now(self, job: Job, session: Session, task: Task) -> None: ...

    async def invalidate(self, id: str, reason: str) -> None:
        """Stops a job that cannot be read, and tells the owner."""

    @open_to_workers
    async def occurrences(
        self, job: str | None, limit: int, since: datetime | None = None, succeeded: bool = False
    ) -> list[Occurrence]:
        """The latest first."""


class ApprovalRequests(Protocol):
    async def open(self, ask: ApprovalRequest) -> ApprovalRequest:
        """Stores the request, or returns the one that its call already has."""

    async def get(self, id: str) -> ApprovalRequest: ...

    async def of_call(self, session: str, call: str) -> ApprovalRequest | None: ...

    @open_to_workers
    async def waiting(self, session: str | None = None) -> list[ApprovalRequest]: ...

    async def approved_unsent(self) -> list[ApprovalRequest]:
        """The approved requests to send a result, whose `call` is not yet the key of a message in the outbox."""

    async def held_results(self) -> list[ApprovalRequest]:
        """The requests to send an inbox item on, answered or not. Each `call` is `letter:ITEM:ADDRESS`."""

    async def decided(self, session: str) -> list[ApprovalRequest]:
        """Its staged changes that were approved or denied."""

    async def resolve(
        self,
        id: str,
        state: Literal["approved", "denied", "answered"],
        answer: str = "",
        permits: Sequence[Permit] = (),
    ) -> ApprovalRequest:
        """Answers it once, and makes a task that waits for nothing else ready."""

    async def reopen(self, id: str) -> None:
        """Puts back a staged change that was approved and then could not be made."""

    async def permit(self, permit: Permit) -> None: ...

    @open_to_workers
    async def permits(self, session: str | None) -> list[Permit]:
        """Those that hold always, and those of this session."""

    async def revoke(self, id: str) -> None: ...


InboxFlag = Literal["read", "announced"]
"""Seen by the owner; shown as a desktop notification; put in front of the model in a chat."""


class Inbox(Protocol):
    @open_to_workers
    async def items(self, limit: int, without: InboxFlag | None = None) -> list[InboxItem]:
        """The latest `limit`, oldest first."""

    async def after(self, id: int, limit: int) -> list[InboxItem]: ...

    @open_to_workers
    async def count_unread(self) -> int: ...

    async def mark_read(self, ids: list[int]) -> None: ...

    async def count_waiting(self) -> int:
        """How many are unread, leaving out those that were delivered to all their chats."""

    async def was_delivered(self, id: int) -> bool:
        """Whether it has reached a chat."""

    async def add(self, notification: Notification) -> None: ...

    async def flag(self, flag: InboxFlag, through: int) -> None:
        """Sets the flag on this item and on all before it."""
