"""What a check is, and what it answers."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Literal

from msgspec import Struct

from hestia.app.actions import Context

Status = Literal["ok", "note", "warning", "failed"]
"""A note is something that could be added, a warning a risk, and a failure something that does not work."""


class Step(Struct, frozen=True):
    """A remedy as a button. The dashboard asks, and then calls the action with the caller's own rights."""

    label: str
    about: str
    action: str
    arguments: dict[str, Any] = {}


def setting(label: str, about: str, key: str, value: str) -> Step:
    return Step(label, about, "config.set", {"key": key, "value": value})


class Finding(Struct, frozen=True):
    status: Status
    text: str
    remedy: str = ""
    repair: Callable[[], Awaitable[object]] | None = None
    """For `--fix`. It must lose nothing."""
    step: Step | None = None


Check = Callable[[Context], AsyncIterator[Finding]]
"""It changes nothing, costs nothing and downloads nothing. An error that it raises is reported as its failure."""
