"""Deleting old sessions."""

from datetime import datetime
from typing import Protocol

from msgspec import Struct


class Pruned(Struct, frozen=True):
    sessions: int
    messages: int
    database_bytes: int


class Pruning(Protocol):
    """A session is old if nothing happened in it since `before`, nobody holds it and nothing waits on it."""

    async def preview(self, before: datetime, source: str | None) -> Pruned: ...

    async def delete(self, session: str) -> int | None:
        """Deletes one of any age, and counts its messages. None if it is held, or something waits on it."""

    async def prune(self, before: datetime, source: str | None) -> Pruned:
        """Works in many short transactions. If it is cut short, running it again finishes the work."""
