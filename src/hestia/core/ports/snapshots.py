"""Whole copies of the database, and where a home keeps its backups."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from hestia.core.tasks import Job
from hestia.lib.home import Home
from hestia.lib.text import replace_file

BACKUPS = "backups"
DATABASE = "hestia.db"
AUTOMATIC = "hestia-auto"
AFRESH = "`hestia restore --fresh database` starts afresh, and keeps notes and settings."
RESCUED = "rescued.db"
TO_CLEAN = "to-clean.json"
"""Lists the backups that still hold something which was forgotten."""
LONGEST_LOOK_SECONDS = 86_400
_NEXT_LOOK = "next-backup"
SEALED = ".age.zip"
SEALED_KEY = "key.age"
"""The member by which an encrypted archive is known."""


class Contents(Struct, frozen=True):
    format: int
    sessions: int
    overdue: list[Job]
    """The active jobs whose next time has passed."""


class Adoption(Struct, frozen=True):
    """What a copy needs before it can take the live database's place."""

    moves: dict[str, str]
    """Folders and files, from where they were to where they will be."""
    next: dict[str, datetime | None]
    """For each overdue job. One with no next time is paused."""
    keep_tokens: bool


class Held(Struct, frozen=True):
    """Work that may have been done after the copy was made."""

    tasks: list[str] = []
    runs: int = 0
    outgoing: int = 0
    incoming: int = 0
    waiting: int = 0
    """Tasks that are not held, and start with the daemon."""


class Snapshots(Protocol):
    """They span all profiles. Only `copy` needs a live database that can be opened."""

    async def copy(self, path: str) -> None:
        """Writes the database as it stands at one moment, and holds up no writer."""

    async def blank(self, path: str) -> None:
        """Writes a database with nothing in it."""

    async def scrub(self, path: str, masks: Mapping[str, str]) -> None:
        """Takes tokens and pairing codes out of a copy, and puts masks in place of these values."""

    async def examine(self, path: str) -> Contents:
        """Refuses a copy that is damaged, or in a newer format."""

    async def adopt(self, path: str, adoption: Adoption) -> Held: ...

    async def in_use(self) -> bool:
        """Whether any process has the live database open."""


def backups_made(root: Path, away: bool = False) -> list[Path]:
    """Those of this home that are still where they were written, oldest first. `away` adds those on absent disks."""
    listed = list[Path]()
    with suppress(OSError, ValueError, TypeError):
        listed = list(map(Path, json.loads((root / BACKUPS / "made.json").read_bytes())))
    # The list is of no use for those in a home that has been moved.
    unlisted = sorted(set((root.resolve() / BACKUPS).glob(f"{AUTOMATIC}-*.zip")) - set(listed))
    return [path for path in (*unlisted, *listed) if os.path.lexists(path) or (away and _is_away(root, path))]


def automatic_backups(root: Path, away: bool = False) -> list[Path]:
    return [path for path in backups_made(root, away) if path.match(f"{AUTOMATIC}-[0-9]*.zip")]


def _is_away(root: Path, path: Path) -> bool:
    if path.is_relative_to(root.resolve()) or not path.name.startswith(AUTOMATIC):
        return False
    with suppress(OSError):
        return not any(path.parent.iterdir())
    return True


def note_backup(root: Path, path: Path) -> None:
    paths = [*(made for made in backups_made(root, away=True) if made != path), path]
    replace_file(root / BACKUPS / "made.json", json.dumps(list(map(str, paths))).encode(), 0o600)


def way_back(root: Path) -> str:
    """What the owner can do about a database that is gone or damaged."""
    if (rescued := root / BACKUPS / RESCUED).exists():
        return f"The daemon still had it open, and saved it: hestia restore {rescued}"
    if made := backups_made(root):
        return f"Restore your latest backup (add `--only database` to keep today's notes): hestia restore {made[-1]}"
    return "This home knows of no backup. With a copy: hestia restore FILE"


def look_for_backup_in(root: Path, seconds: float) -> None:
    """Sets when a command next asks whether a backup is due. It is a file's time, so that asking is one `stat`."""
    with suppress(OSError):
        (path := Home(root).known / _NEXT_LOOK).touch()
        os.utime(path, (time.time() + seconds,) * 2)


def time_to_look_for_backup(root: Path) -> bool:
    try:
        wait = (Home(root).known / _NEXT_LOOK).stat().st_mtime - time.time()
    except OSError:
        return False
    return not 0 < wait <= LONGEST_LOOK_SECONDS  # Longer, if the clock was set back.
