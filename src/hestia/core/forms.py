"""What the owner is asked apart from any conversation, so that no model, log or platform gets the answers."""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec import Struct, field


class FormField(Struct, frozen=True):
    name: str
    label: str
    hidden: bool = True
    default: str = ""


class Form(Struct, frozen=True):
    title: str
    fields: tuple[FormField, ...]
    guide: str = ""
    """Where the answers can be found."""
    link: str = ""
    """A page to visit first, as for a sign-in."""
    picture: str = ""
    """A code to scan, as a data address. Only the dashboard shows it."""


FillIn = Callable[[Form], Awaitable[dict[str, str]]]
"""Gives the answers by their fields' names."""


class OpenForms(Struct):
    """The one-time pages that this process waits on, by their tokens."""

    waiting: dict[str, tuple[Form, "asyncio.Future[dict[str, str]]"]] = field(default_factory=dict)
    served_at: str = ""
    """In the daemon, its address. Any other process serves a page itself, for as long as it waits."""
