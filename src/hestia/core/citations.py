"""The names by which a line of a memory page cites its source. Each is an Obsidian block id."""

import re
from collections.abc import Collection
from hashlib import sha256

PREFIX = "src-"
PAGES = "Memory"
"""The folder of the vault that holds each profile's pages."""
SOURCES = "Sources"
"""Among a profile's pages, the folder of the notes that quote what they cite."""


def without_links(text: str) -> str:
    """A page's text as it reads, with the words that each link shows."""
    return re.sub(r"\[\[(?:[^\]|]*\|)?([^\]]*)\]\]", r"\1", text)


def pages_of(profile: str) -> str:
    return f"{PAGES}/@{profile}"


def whose_page(path: str) -> str:
    """The profile that alone may read this path under the vault, or nothing for what all share."""
    if "@" not in path:
        return ""
    top, _, rest = path.lower().partition("/")
    return rest.partition("/")[0][1:] if top == PAGES.lower() and rest.startswith("@") else ""


def may_read_pages(reads: Collection[str]) -> bool:
    """They are made of these layers, so a grant of the vault alone does not open them."""
    return all(layer in reads for layer in ("vault", "conversations", "notes", "facts"))


def of_message(session: str, seq: int) -> str:
    return _id(f"message {session} {seq}")


def of_fact(id: int) -> str:
    return _id(f"fact {id}")


def of_note(text: str) -> str:
    return _id(f"note {text}")


def _id(source: str) -> str:
    return PREFIX + sha256(source.encode(errors="replace")).hexdigest()[:10]
