"""The one interface to everything that lasts. A store is scoped to one profile.

Calls are coarse, and their arguments and results are plain data, so that it can be served over a network.
Each call is one transaction. Callers choose the ids, so a repeated call creates nothing twice.
"""

import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from hestia.core.changes import Changes, Trash
from hestia.core.events import Claim
from hestia.core.facts import Facts
from hestia.core.labels import Label
from hestia.core.ports.archive import Archive
from hestia.core.ports.audit import Audit
from hestia.core.ports.board import Board
from hestia.core.ports.erasure import Erasure
from hestia.core.ports.health import Health
from hestia.core.ports.lessons import Lessons
from hestia.core.ports.log import Log
from hestia.core.ports.notes import Notes
from hestia.core.ports.outbox import Outbox
from hestia.core.ports.pruning import Pruning
from hestia.core.ports.search import Search
from hestia.core.ports.snapshots import Snapshots
from hestia.core.ports.tasks import ApprovalRequests, Inbox, Jobs, Tasks
from hestia.core.ports.workers import Worker
from hestia.core.skills import Skills
from hestia.core.spending import Spending


def new_id(size: int = 4) -> str:
    return os.urandom(size).hex()


def derived_id(*parts: object) -> str:
    """The same id each time that the same step is taken, so that repeating the step adds nothing."""
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()[:10]


class Token(Struct, frozen=True):
    id: str
    name: str
    created: datetime


class Files(Protocol):
    """Which files may hold outside text."""

    async def writing(self, path: str, new: bool, label: Label) -> None:
        """Notes the label of what a tool is about to put in this file."""

    async def marked(self, paths: Sequence[str]) -> bool:
        """Whether outside text may be in one of these files, or in a file under one of these folders."""

    async def marked_under(self, folder: str) -> list[str]: ...

    async def mark(self, paths: Sequence[str], label: Label) -> None:
        """Labels files that a command changed."""

    async def spill(self, session: str, text: str) -> str:
        """Saves a large result where that session's tools alone can read it, and returns the path."""

    async def vouch(self, path: str) -> None:
        """Takes the mark off this file, or off those under this folder: the owner has read them."""


class Tokens(Protocol):
    async def add(self, token: Token, digest: str) -> None: ...

    async def find(self, digest: str) -> Token | None: ...

    async def all(self) -> list[Token]: ...

    async def revoke(self, id: str) -> None: ...


class Cursors(Protocol):
    """How far each piece of deferred work has come."""

    async def get(self, name: str) -> int | None: ...

    async def set(self, name: str, place: int) -> None: ...

    async def names(self, prefix: str) -> list[str]:
        """Those that begin so, and are set to something other than 0."""

    async def leap(self, name: str, place: int, least: int) -> bool:
        """Sets it, unless it is within `least` of there already. Of several callers, one is told True."""

    async def pulse(self) -> tuple[int, int]:
        """It differs after any change to what is stored, by any process."""


class Workers(Protocol):
    """All profiles share them."""

    async def add(self, worker: Worker, digest: str) -> None: ...

    async def remove(self, name: str) -> None:
        """Its token ends, and so do its claims."""

    async def all(self) -> list[Worker]: ...

    async def check(self, digest: str, claim: Claim | None) -> tuple[Worker | None, bool]:
        """Whose token this is, and whether that worker holds this claim."""

    async def beat(self, name: str, process: str, seconds: float) -> None:
        """It counts as alive for so long. Claims of an earlier process of its own end at once."""

    async def tasks(self, process: str) -> list[str]:
        """Those that it is running."""

    def acting(self, process: str) -> "Store":
        """This profile's store, with claims and reservations in that process's name."""


class Store(Struct, frozen=True):
    """A field is implemented in the module of its name in `store/`. Their tables' rules apply in this order."""

    log: Log
    facts: Facts
    lessons: Lessons
    skills: Skills
    jobs: Jobs
    tasks: Tasks
    board: Board
    inbox: Inbox
    outbox: Outbox
    approvals: ApprovalRequests
    cursors: Cursors
    audit: Audit
    tokens: Tokens
    workers: Workers
    spending: Spending
    notes: Notes
    files: Files
    changes: Changes
    trash: Trash
    search: Search
    erasure: Erasure
    pruning: Pruning
    archive: Archive
    health: Health
    snapshots: Snapshots
