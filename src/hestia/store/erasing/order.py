"""What the erasing process is told, and what is kept of an erasure."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct, field

from hestia.core.ports.snapshots import BACKUPS
from hestia.lib.text import replace_file
from hestia.store.registry import TableRules


class Order(Struct, frozen=True, kw_only=True):
    root: str
    database: str
    profile: str
    tables: tuple[TableRules, ...]
    shelves: dict[str, str] = {}
    encoding: str | None = None
    text: str = ""
    workspace: str = ""
    """One outside the home, which is only read."""
    workspace_seconds: float = 0
    origin: str = ""
    """For a copy, the root that its database's paths begin with."""


class Erased(Struct, frozen=True, kw_only=True):
    """One erasure, as salted digests. They show that a whole line was erased, and do not give its words."""

    time: float
    profile: str
    keys: set[str]
    ids: set[str]
    spared: set[str]
    """The matches that were not picked."""
    every_certain: bool


class Tombstones(Struct):
    """They lie among the backups, which a restore does not replace."""

    salt: str = field(default_factory=lambda: os.urandom(16).hex())
    erasures: list[Erased] = []

    @staticmethod
    def read(root: Path) -> "Tombstones":
        try:
            return msgspec.json.decode((root / BACKUPS / "forgotten.json").read_bytes(), type=Tombstones)
        except (FileNotFoundError, msgspec.DecodeError):
            return Tombstones()

    def write(self, root: Path) -> None:
        (root / BACKUPS).mkdir(mode=0o700, exist_ok=True)
        replace_file(root / BACKUPS / "forgotten.json", msgspec.json.encode(self), 0o600)
