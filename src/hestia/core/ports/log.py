"""The store's calls for sessions, their events, and the claims on them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from hestia.core.events import Body, Claim, Event, Exchange, Session
from hestia.core.labels import Label
from hestia.core.ports import open_to_workers

LEASE_SECONDS = 90

REWRITTEN = -1
"""The end of a lease that `forget` has cut short."""


class Log(Protocol):
    async def create(self, session: Session) -> None: ...

    @open_to_workers
    async def get(self, id: str) -> Session:
        """The session with this id, or with an id that begins so."""

    async def recent(
        self, limit: int, source: str | None = None, spoken: bool = True, besides: Sequence[str] = ()
    ) -> list[Session]:
        """Sessions that hold a message, or else those that do not; the last used first."""

    async def active(self) -> list[Session]:
        """Those that a living worker holds."""

    async def claim(self, session: str) -> Claim:
        """Raises Conflict while a living worker holds the session."""

    async def renew(self, claim: Claim) -> None: ...

    async def release(self, claim: Claim) -> None: ...

    async def revoke(self, session: str) -> bool:
        """Voids the claim of whoever holds the session, and says whether anyone did."""

    async def append(
        self, claim: Claim, after: int, entries: Sequence[tuple[Body, Label]], sync: bool = True
    ) -> list[Event]:
        """Adds events after number `after`. Raises LeaseLost if the claim is not the newest.

        Every append survives a kill. With `sync`, it and all before it also survive a power cut.
        """

    async def holder(self, id: str) -> tuple[str | None, int]:
        """The source and last event number of the session with just this id.

        None if the id is free, and an empty source if another profile has it.
        """

    async def adopt(self, events: Sequence[tuple[Session, Event]]) -> None:
        """Adds imported events, with their own times, and their sessions if those are new.

        Raises Conflict unless each follows the last of its session, and no worker holds that.
        """

    @open_to_workers
    async def events(self, session: str, after: int = 0) -> list[Event]: ...

    @open_to_workers
    async def window(self, session: str) -> list[Event]:
        """What a run needs: the events after the latest summary, and those that it keeps in place."""

    async def exchanges(self, provider: str, after: int, limit: int) -> tuple[list[Exchange], int]:
        """The next finished turns that are meant for this outside memory, and the place that was reached."""

    async def choose_model(self, session: str, model: str | None) -> None:
        """It also becomes the latest conversation."""

    async def untitled(self, before: datetime) -> Session | None:
        """A recent chat, quiet since `before`, whose title is still its first words."""

    async def retitle(self, session: str, title: str) -> None: ...

    async def sizes(self) -> dict[str, tuple[int, int]]:
        """The messages and the stored bytes of `conversations` and of `jobs`."""

    @open_to_workers
    async def label(self, session: str) -> Label:
        """The label of anything that was made from this session, such as its task's result."""
