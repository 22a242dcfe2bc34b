"""The store's one search over every layer of memory."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from hestia.core.grants import Grant
from hestia.core.labels import Label
from hestia.core.ports import open_to_workers
from hestia.core.stream import Emit, discard

Layer = Literal["conversations", "jobs", "notes", "facts", "vault", "lessons"]
LAYERS: tuple[Layer, ...] = ("conversations", "jobs", "notes", "facts", "vault", "lessons")


class Period(Struct, frozen=True):
    """The time that a question names. It favours hits and rules none out."""

    start: datetime
    end: datetime
    phrase: str
    """The words of the question that name it."""
    relative: bool = False
    """Whether it was counted back from now, as "last month" is."""


class Query(Struct, frozen=True):
    text: str
    limit: int = 10
    layers: tuple[Layer, ...] = LAYERS
    since: datetime | None = None
    until: datetime | None = None
    """Only what is dated from `since` and before `until`."""
    periods: tuple[Period, ...] = ()
    skip: str | None = None
    """A session to leave out."""


class NoteEntry(Struct, frozen=True):
    """An entry of MEMORY.md or USER.md. They are few, so the caller brings them along."""

    ref: str
    text: str
    label: Label


class Hit(Struct, frozen=True):
    layer: Layer
    text: str
    time: datetime | None
    session: str | None
    ref: str
    """`SESSION#SEQ` or an imported message's own ref; `user:ID`; `fact:ID`; a file's name and `#heading`."""
    label: Label
    role: str = ""
    name: str = ""
    """The speaker of an imported message."""
    outdated: bool = False
    seq: int = 0
    """Of a message, its place in its session."""


class SkippedFile(Struct, frozen=True):
    name: str
    reason: str


class Results(Struct, frozen=True):
    hits: list[list[Hit]]
    """For each query, best first."""
    skipped: list[SkippedFile]
    """Files that the grant may read, and that could not be searched."""
    advice: str = ""
    """How to make search better. It is given once, and to the owner alone."""


class Related(Struct, frozen=True):
    """What bears on a message. A score is 0 for what only just does."""

    hits: list[tuple[Hit, float]] = []
    """Facts and passages of the vault."""
    memories: dict[int, float] = {}
    """By their places among those that the caller brought."""
    guides: dict[int, float] = {}
    """The message's cosine with each guide that has a vector, however small that is."""
    whole: bool = False
    """Whether every memory that was brought had its vector."""


class LayerStats(Struct, frozen=True):
    items: int
    """Messages, entries, facts or passages."""
    skipped: list[SkippedFile]
    last_hit: datetime | None


class IndexStats(Struct, frozen=True):
    layers: dict[Layer, LayerStats]
    bytes: int
    embeddings: bool
    pending: int = 0
    """Items that are found by their words alone, until they have their vectors."""


class Search(Protocol):
    """Every call first brings the index up to date, and tells `emit` how far it is if that takes long.

    That is, its words. Vectors are made for under a second, and the rest in the background or by `encode`.
    """

    async def find(
        self,
        queries: Sequence[Query],
        grant: Grant,
        notes: Sequence[NoteEntry] = (),
        emit: Emit = discard,
        complete: bool = False,
    ) -> Results:
        """Searches what the grant may read. A failure raises StorageError, and never gives an empty list.

        With `complete`, it first waits for every missing vector.
        """

    @open_to_workers
    async def rank(
        self,
        queries: Sequence[str],
        texts: Sequence[str],
        limit: int,
        fitting: bool = False,
        seconds: float = 30,
    ) -> list[list[int]]:
        """For each query, the places of the best of these short texts.

        With `fitting`, only of those that are about what it asks. If the texts' vectors cannot all be made
        within `seconds`, words alone decide this time.
        """

    async def compare(self, queries: Sequence[str], texts: Sequence[str]) -> list[list[float]] | None:
        """For each query, its cosine with each text, in any language. None while the encoder is absent.

        Unrelated texts have about 0, texts on one subject 0.3 or more, and rewordings 0.7 or more. So do
        claims that contradict each other: a cosine finds what is worth reading, and decides nothing.
        """

    async def relate(
        self, message: str, grant: Grant, memories: Sequence[str] = (), guides: Sequence[str] = ()
    ) -> Related:
        """What bears on a message, of these texts and of the facts and passages that the grant may read.

        It answers within a second, with nothing if it must.
        """

    async def encode(self, notes: Sequence[NoteEntry] | None = None, emit: Emit = discard) -> None:
        """Makes every missing vector, while other calls go on. It does nothing while the encoder is absent."""

    async def encode_if_behind(self) -> None:
        """`encode`, if anything was said or learned since the last time. Otherwise it starts no process."""

    async def refresh(self, rebuild: bool = False, emit: Emit = discard) -> None:
        """Indexes what is new, or with `rebuild` everything again."""

    async def erase(self, events: Sequence[int]) -> None:
        """Reads these rows of `events`, the facts and the files again, and keeps no trace of the old text."""

    async def stats(self, notes: Sequence[NoteEntry] | None = None, emit: Emit = discard) -> IndexStats:
        """Without `notes`, that layer's count is as of the last search."""

    async def close(self) -> None: ...
