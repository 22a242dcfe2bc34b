"""The store's calls for the owner's Markdown files, and the history of Hestia's changes to them."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from typing import Any, Protocol, TypeVar, cast

from msgspec import Struct

from hestia.core.labels import Label
from hestia.core.ports import open_to_workers
from hestia.lib.errors import Conflict

Found = TypeVar("Found")


class NoteChange(Struct, frozen=True):
    id: int
    note: str
    time: datetime
    line: int
    before: str
    after: str
    """The whole lines that changed, starting `line` lines into the note."""
    why: str
    by: str
    label: Label
    undoes: int | None
    undone: bool


class NoteFile(Struct, frozen=True, gc=False, array_like=True):
    path: str
    size: int
    aliases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    """The paths that it links to, as they are written."""

    @property
    def is_note(self) -> bool:
        return self.path[-3:].lower() == ".md"


class Survey(Struct, frozen=True):
    files: list[NoteFile]
    skipped: dict[str, str]
    """Why a path could not be read, in whole or in part."""
    missing: bool = False
    """The folder itself does not exist."""


class DailyNotes(Struct, frozen=True):
    folder: str = "daily"
    form: str = "YYYY-MM-DD"
    """A note's name, in the notation of Moment.js."""
    template: str = ""
    problem: str = ""
    """Why the vault's own settings could not be read."""


class Outline(Struct, frozen=True):
    """What can be told of a note without opening it."""

    path: str
    edited_ns: int
    has_boxes: bool
    has_open: bool
    first_open: str
    """The earliest ISO date on a line with an open checkbox, or nothing."""
    last_ticked: str
    may_be_goal: bool


class TaskSettings(Struct, frozen=True):
    """How the vault's Obsidian writes to-dos."""

    brackets: bool = False
    """Fields are in Dataview's brackets, and not emoji."""
    filter: str = ""
    """What a line must hold for the Tasks plugin to read it."""
    templates: tuple[str, ...] = ("templates",)
    """Notes and folders whose checkboxes are only patterns."""

    def is_template(self, path: str) -> bool:
        path = f"{path.lower().removesuffix('.md')}/"
        return any(path.startswith(f"{template.lower()}/") for template in self.templates)

    def with_filter(self, text: str) -> str:
        return text if self.filter in text else f"{self.filter} {text}"

    def without_filter(self, text: str) -> str:
        return " ".join(word for word in text.split() if word != self.filter) or text


class Notes(Protocol):
    """Markdown files that belong to the owner.

    A name is a path under the profile's folder, or under one of `Config.shelves`, in any notification case.
    """

    async def read(self, name: str) -> tuple[str, Label]:
        """The text, with plain line ends, and its label. A missing note is empty."""

    async def lines(self, name: str) -> list[tuple[str, Label]]:
        """Each line with its end, and its own label."""

    async def attachment(self, name: str) -> bytes:
        """A file that is no note, such as a picture."""

    async def guess(self, name: str) -> str:
        """Words that name the note's encoding if that is a guess, or nothing."""

    async def label(self, names: Sequence[str]) -> Label:
        """The label of a text taken from these files or folders."""

    async def mark(self, name: str, lines: Sequence[str]) -> None:
        """Says that these lines, which are about to be copied into the note, hold outside text."""

    async def names(self, folder: str) -> list[str]: ...

    async def survey(self, folder: str, parse: bool) -> Survey:
        """Every file, by its path under the folder. With `parse`, notes have their aliases, tags and links."""

    @open_to_workers
    async def outlines(self) -> list[Outline]:
        """Of the vault's notes that hold a checkbox or may be a goal, by their paths under it."""

    @open_to_workers
    async def task_settings(self) -> TaskSettings: ...

    @open_to_workers
    async def daily(self) -> DailyNotes: ...

    async def write(
        self, name: str, before: str, after: str, why: str, by: str, label: Label, undoes: int | None = None
    ) -> None:
        """Raises Conflict unless the file still holds `before`. The file keeps its encoding."""

    async def history(
        self, names: Sequence[str], limit: int, since: datetime | None = None
    ) -> list[NoteChange]:
        """The latest first. A name that ends in a slash stands for every note under it."""


LOOK: ContextVar[dict[str, Any] | None] = ContextVar("look", default=None)
"""What has been found out about the vault under `one_look`. `revise_note` empties it."""


@contextmanager
def one_look() -> Iterator[None]:
    """For work that asks many things of the vault, which is then walked once."""
    token = LOOK.set({})
    try:
        yield
    finally:
        LOOK.reset(token)


async def once_in_a_look(key: str, find: Callable[[], Awaitable[Found]]) -> Found:
    if (known := LOOK.get()) is None:
        return await find()
    if key not in known:
        known[key] = await find()
    return cast(Found, known[key])


async def revise_note(
    notes: Notes,
    name: str,
    edit: Callable[[str], str],
    why: str,
    by: str,
    label: Label,
    undoes: int | None = None,
) -> bool:
    """Applies an edit to the note as it now stands, again if someone else wrote first. False if no change."""
    for _ in range(500):
        before = (await notes.read(name))[0]
        if (after := edit(before)) == before:
            return False
        with suppress(Conflict):
            await notes.write(
                name=name, before=before, after=after, why=why, by=by, label=label, undoes=undoes
            )
            if known := LOOK.get():
                known.clear()
            return True
    raise Conflict(f"{name} keeps being changed by something else, so nothing was saved. Try again.")
