"""The gateway's queues. A message is stored before it is acknowledged, and kept until it is delivered."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from hestia.core.channels import Address, Inbound, Post

State = Literal["held", "waiting", "sending", "sent", "uncertain", "failed"]
Health = Literal["connecting", "up", "down", "refused"]


class Arrival(Struct, frozen=True):
    id: int
    address: Address
    message: Inbound
    session: str
    """Set once work on it has begun."""
    draft: str
    """The live message that its answer is to replace."""


class OutboxMessage(Struct, frozen=True):
    """A message in the outbox."""

    key: str
    """The same message is queued once, however often its key is."""
    to: Address
    post: Post
    task: str | None = None
    """The task that it tells of."""
    not_before: datetime | None = None
    draft: str = ""
    id: int = 0
    state: State = "waiting"
    part: int = 0
    """How many of its parts have gone."""
    attempts: int = 0
    error: str = ""
    created: datetime | None = None
    profile: str = ""


class Lane(Struct, frozen=True):
    """The conversation that a chat or a thread is in."""

    address: Address
    profile: str
    session: str
    waits: str = ""
    """The request that its turn waits for."""
    retry: datetime | None = None
    failures: int = 0
    """Set while its turn waits for a model that is down."""


class Pairing(Struct, frozen=True):
    code: str
    address: Address
    sender: str
    name: str
    created: datetime


class Standing(Struct, frozen=True):
    health: Health = "connecting"
    detail: str = ""
    since: datetime | None = None
    cursor: str = ""
    arriving: int = 0
    outbox: dict[str, int] = {}
    """How many messages are in each state but `sent`."""


class Outbox(Protocol):
    """All profiles share it."""

    async def receive(self, address: Address, message: Inbound, cursor: str | None, most: int) -> int | None:
        """Stores it with the channel's place. Returns its id: 0 if it is known, None if `most` wait there."""

    async def knows(self, channel: str, id: str) -> bool: ...

    async def addresses(self) -> list[Address]:
        """Those with a message that is not dealt with."""

    async def next(self, address: Address, after: int = 0) -> Arrival | None: ...

    async def begin(self, id: int, session: str, draft: str = "") -> None: ...

    async def finish(self, id: int, messages: Sequence[OutboxMessage], lane: Lane | None = None) -> None:
        """Queues the answers, and drops the message's text."""

    async def lane(self, address: Address) -> Lane | None: ...

    async def save_lane(self, lane: Lane) -> None: ...

    async def answered(self) -> list[Lane]:
        """Those that wait for a request which is no longer open, or whose time to try again has come."""

    async def queue(self, messages: Sequence[OutboxMessage]) -> None:
        """One with a `not_before` is held until then, and holds no other up."""

    async def due(self, channel: str) -> tuple[list[OutboxMessage], datetime | None]:
        """For each chat its oldest unsent message, if that may go now; and when another may."""

    async def update(self, outgoing: OutboxMessage, sent_as: str = "", durable: bool = False) -> None:
        """Saves its state, part, attempts, doubts, error, time and draft, and the platform's id for a part."""

    async def outgoing(self, id: int) -> OutboxMessage: ...

    async def outbox(self, limit: int) -> list[OutboxMessage]:
        """What is not known to be delivered, the latest first."""

    async def keys_before(self, address: Address, reply_to: str) -> list[str]:
        """The key of the message with this id. With no id, those of the latest that have gone there, latest first."""

    async def request_keys(self, request: str) -> list[str]:
        """The keys of the messages that show this request."""

    async def results_in(
        self, address: Address, *, sent_as: str = "", new: bool = False, public: bool = False
    ) -> list[OutboxMessage]:
        """The latest results and notices that a chat was sent, the newest first.

        With `sent_as`, the one that this message was part of. With `new`, those of the last week that
        nobody has written under in this thread. With `public`, none that was for the owner alone.
        """

    async def written_under(self, address: Address, through: int) -> None:
        """The results in this thread, up to this one, are new no more."""

    async def lanes(self, channels: Sequence[str]) -> list[Lane]: ...

    async def standing(self, channel: str) -> Standing: ...

    async def report(self, channel: str, health: Health, detail: str) -> None: ...

    async def advance(self, channel: str, cursor: str) -> None: ...

    async def offer(self, pairing: Pairing, since: datetime, most: int) -> bool:
        """False if this sender has had an offer `since`, or `most` are open on the channel."""

    async def pairings(self, since: datetime) -> list[Pairing]: ...

    async def withdraw(self, code: str) -> None: ...

    async def tidy(self, before: datetime) -> None:
        """Deletes what was dealt with before then."""
