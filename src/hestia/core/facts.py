"""Small claims about the world, each with a source and a period of validity."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Literal, Protocol

from msgspec import Struct

from hestia.core.labels import PRIVATE, Label
from hestia.core.ports import open_to_workers

Origin = Literal["owner", "extracted", "model"]
"""Given by a command; read from the owner's message; or saved by the model's tool."""

OWNER_SUBJECT = "owner"


class Fact(Struct, frozen=True, omit_defaults=True):
    text: str
    valid_from: datetime
    confirmed: datetime
    """When it was last said."""
    origin: Origin
    id: int = 0
    """0 until it is stored."""
    label: Label = PRIVATE
    session: str | None = None
    seq: int | None = None
    """The event that it was read from."""
    entities: tuple[str, ...] = ()
    subject: str = OWNER_SUBJECT
    slot: str = ""
    """A subject has one value for a slot at a time, such as one `home`. Many facts fill no slot."""
    slot_given: bool = False
    """Whether the slot was named. One that was not comes from an earlier version, and counts for nothing."""
    day: date | None = None
    """The day of the event that it announces."""
    yearly: bool = False
    pending: bool = False
    """A model has yet to read it for an event, and to compare it with the facts near it."""
    ended_by: str = ""
    """Who decided that it ended: `owner`, `slot`, `curator`, or `model` and its name."""
    corrects: int = 0
    """The withdrawn fact whose place it took."""
    valid_until: datetime | None = None
    withdrawn: bool = False
    """It was never true. Its period is then empty."""
    replaces: tuple[int, ...] = ()
    confirmations: int = 0
    corrections: int = 0
    uses: int = 0
    used: datetime | None = None

    def held_at(self, moment: datetime | None) -> bool:
        """Whether it was current then. None is now."""
        if moment is None:
            return self.valid_until is None
        return self.valid_from <= moment and (self.valid_until is None or moment < self.valid_until)


class Utterance(Struct, frozen=True):
    """A message that the owner typed."""

    id: int
    session: str
    seq: int
    time: datetime
    text: str


class Known(Struct, frozen=True):
    revision: int
    aliases: dict[str, str]
    """Folded names, and the entity that each stands for."""


class Facts(Protocol):
    @open_to_workers
    async def known(self) -> Known: ...

    @open_to_workers
    async def get(self, id: int) -> Fact: ...

    @open_to_workers
    async def all(self, dated: bool = False) -> list[Fact]:
        """Past ones too, oldest first. With `dated`, only the current ones that name a day."""

    @open_to_workers
    async def keyed(self, keys: Sequence[str], limit: int) -> list[Fact]:
        """Those with any of these keys, past ones too. The most keys first, then current before past."""

    @open_to_workers
    async def save(
        self, revision: int, facts: Sequence[tuple[Fact, Sequence[str]]], aliases: Mapping[str, str]
    ) -> list[Fact]:
        """Adds or updates facts with their keys. Raises Conflict if any fact changed since `revision`."""

    @open_to_workers
    async def used(self, ids: Sequence[int]) -> None: ...

    async def unread(self, limit: int) -> list[Utterance]:
        """The oldest of the owner's own messages that facts have not been taken from. None that was undone."""

    async def said(self, after: int, since: datetime, limit: int) -> list[Utterance]:
        """The owner's messages after this event that hold no outside text, imported ones too. None that was undone."""

    async def mark_read(self, through: int, skipped: bool = False) -> None:
        """With `skipped`, the model could not read that last message."""

    async def count_failure(self) -> int:
        """Notes that the model failed on the oldest unread messages. Returns how often it has in a row."""

    async def skipped(self) -> list[Utterance]: ...
