"""What the store and the index's process say to each other."""

from datetime import datetime

from msgspec import Struct

from hestia.core.grants import Grant
from hestia.core.ports.search import IndexStats, NoteEntry, Query, Related, Results


class Find(Struct, frozen=True, tag=True):
    queries: list[Query]
    grant: Grant
    notes: list[NoteEntry]
    complete: bool = False
    """If vectors are missing, the answer is only how many."""


class Refresh(Struct, frozen=True, tag=True):
    rebuild: bool


class Encode(Struct, frozen=True, tag=True):
    """Makes some of the missing vectors."""

    catch_up: bool
    notes: list[NoteEntry] | None = None


class Compare(Struct, frozen=True, tag=True):
    queries: list[str]
    texts: list[str]


class Relate(Struct, frozen=True, tag=True):
    message: str
    grant: Grant
    memories: list[str]
    guides: list[str]


class Erase(Struct, frozen=True, tag=True):
    events: list[int]


class Measure(Struct, frozen=True, tag=True):
    notes: list[NoteEntry] | None


class Rank(Struct, frozen=True, tag=True):
    queries: list[str]
    texts: list[str]
    limit: int
    fitting: bool = False


Work = Find | Refresh | Encode | Compare | Relate | Erase | Measure | Rank


class Order(Struct, frozen=True):
    root: str
    profile: str
    shelves: dict[str, str]
    """The folders of documents, `lessons` among them, by the name that their files' names begin with."""
    now: datetime
    work: Work
    encoding: str | None = None
    encoder: str | None = None
    """Its folder, if it is there and wanted."""
    until: float = 0
    """The Unix time up to which missing vectors may be made."""


class Progress(Struct, frozen=True):
    text: str
    share: float | None


class Done(Struct, frozen=True):
    results: Results | None = None
    stats: IndexStats | None = None
    files: dict[str, str] = {}
    """The name of the file behind each hit that has one, by its ref."""
    ranked: list[list[int]] = []
    cosines: list[list[float]] | None = None
    related: Related | None = None
    pending: int = 0
    """How many vectors are still to be made."""


SCOPE_SHIFT = 40
