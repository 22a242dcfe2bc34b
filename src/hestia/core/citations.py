"""The names by which a line of a memory page cites its source. Each is an Obsidian block id."""

from hashlib import sha256

PREFIX = "src-"
PAGES = "Memory"
"""The folder of the vault that holds each profile's pages."""


def of_message(session: str, seq: int) -> str:
    return _id(f"message {session} {seq}")


def of_fact(id: int) -> str:
    return _id(f"fact {id}")


def of_note(text: str) -> str:
    return _id(f"note {text}")


def _id(source: str) -> str:
    return PREFIX + sha256(source.encode(errors="replace")).hexdigest()[:10]
