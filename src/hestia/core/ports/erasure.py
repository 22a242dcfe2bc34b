"""Forgetting: the one thing that takes text out of the store."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, Protocol

from msgspec import Struct

PROFILES = "profiles"
"""The layer of a trace in another profile. Its place is that profile's name."""

Doubt = Literal["", "case", "form", "part", "sense", "own_file", "derived"]
DOUBTS: dict[Doubt, str] = {
    "": "",
    "case": "another letter case",
    "form": "another form of the words",
    "part": "part of a longer word or number",
    "sense": "perhaps another sense",
    "own_file": "your own file",
    "derived": "perhaps read from another part of the message",
}
Fate = Literal["erase", "rename", "delete"]
"""The entry goes; or the words leave a name; or a whole file or folder goes."""


class Match(Struct, frozen=True, kw_only=True):
    """An entry that can be erased, together with its copies."""

    id: str
    """The same for as long as the entry is."""
    layer: str
    place: str
    text: str
    """The whole entry."""
    certain: bool
    doubt: Doubt = ""
    why: str = ""
    """The doubt, in words."""
    count: int = 1
    """The places that hold it, such as prompts, receipts and logs."""
    fate: Fate = "erase"
    source: str = ""
    """The match that it was derived from, and goes with."""


class Trace(Struct, frozen=True):
    """A place that holds the text, or may, and is never changed."""

    layer: str
    place: str
    why: str


class Findings(Struct, frozen=True):
    matches: list[Match]
    remaining: list[Trace]


class Copy(Struct, frozen=True):
    """A home that has been unpacked or set aside, or a database alone."""

    path: str
    origin: str = ""
    """The root that its database's paths begin with."""
    vault: str = "vault"
    """Its vault's folder within it."""


class Erasure(Protocol):
    async def find(self, text: str) -> Findings:
        """Every entry that holds the words, in any spelling that search would find."""

    async def erase(self, text: str, ids: Sequence[str], session: str = "") -> Findings:
        """Erases these matches, leaves nothing of them in free pages or indexes, and returns what is left.

        `session` is that of the turn which asked. That turn loses the words too, and must read its log again.
        """

    async def erase_in(self, copy: Copy, since: float = 0, text: str = "") -> bool:
        """Erases from a copy all that was forgotten from that time on. Returns whether it changed.

        Only digests are kept of that. With the words of the latest erasure, what the copy alone holds goes too.
        """

    def mask(self, text: str, doubts: Collection[Doubt]) -> Callable[[str], str]:
        """Gives a function that takes the words out of a text, where they have one of these doubts."""
