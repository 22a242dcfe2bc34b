"""Brings an older database to today's format: after a snapshot, and wholly or not at all."""

import os
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import apsw

from hestia.lib.errors import WrongFormat
from hestia.store import packing

MIGRATIONS = Path(__file__).with_name("migrations")
FIRST_FORMAT = 13
"""Earlier formats were never released."""
SNAPSHOTS_KEPT = 3


def steps() -> dict[int, Path]:
    """Each migration, in order, by the format that it leads to."""
    return dict(enumerate(sorted(MIGRATIONS.glob("*.sql")), FIRST_FORMAT))


def latest_format() -> int:
    return max(steps())


def too_new(path: Path, found: int, known: int) -> WrongFormat:
    earlier = [snapshot for snapshot in _snapshots(path) if int(snapshot.stem.rpartition("-")[2]) <= known]
    back = f" Or go back to the data from before the upgrade: hestia restore {earlier[-1]}" if earlier else ""
    return WrongFormat(
        f"{path} was written by a newer Hestia (format {found}; this one reads {known}). "
        f"Upgrade Hestia to open it.{back}"
    )


def copy_database(source: apsw.Connection, path: Path) -> None:
    """In one step, and so from one read transaction. The copy is a single file."""
    path.unlink(missing_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    with closing(apsw.Connection(str(path))) as copy:
        with copy.backup("main", source, "main") as backup:
            backup.step(-1)
        copy.pragma("journal_mode", "delete")


def create(path: Path, journal: str, now: datetime) -> None:
    """It has its name only once it is whole, so an empty file there has always been emptied."""
    draft = path.with_name(f"{path.name}-new")
    for left in path.parent.glob(f"{draft.name}*"):
        left.unlink()
    draft.touch(0o600)
    with closing(apsw.Connection(str(draft))) as connection:
        migrate(connection, draft, "memory", now)
        connection.pragma("journal_mode", journal)
    draft.replace(path)


def migrate(connection: apsw.Connection, path: Path, journal: str, now: datetime) -> None:
    version, latest = connection.pragma("user_version"), latest_format()
    if 0 < version < FIRST_FORMAT:
        raise WrongFormat(
            f"{path} is in format {version}, from before Hestia's first release (format {FIRST_FORMAT}), "
            "and cannot be upgraded. It is unchanged. To start again: hestia restore --fresh database"
        )
    if version > latest:
        raise too_new(path, version, latest)
    if version == latest:
        return
    if version == 0:
        connection.pragma("auto_vacuum", 2)  # Pruning can then give space back in short steps.
    connection.pragma("journal_mode", journal)
    snapshot = _snapshot(connection, path, version, now) if version else None
    pending = [step for number, step in steps().items() if number > version]
    step = pending[0]
    packing.add_functions(connection)
    try:
        connection.execute("BEGIN IMMEDIATE")
        for step in pending:
            connection.execute(step.read_text(encoding="utf-8")).fetchall()
        connection.pragma("user_version", latest)
        connection.execute("COMMIT")
    except apsw.Error as error:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
        if snapshot:  # It is the same as the database, and tries must not push older snapshots out.
            snapshot.unlink()
        if not isinstance(error, apsw.SQLError | apsw.ConstraintError | apsw.MismatchError):
            raise
        raise WrongFormat(
            f"{path} could not be upgraded ({step.name}: {error}). It is unchanged, in format {version}. "
            "Go back to the Hestia that you had, and please report this."
        ) from error
    if version:
        with suppress(apsw.Error):  # The space is used again all the same.
            connection.execute("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    for old in _snapshots(path)[:-SNAPSHOTS_KEPT]:
        old.unlink()


def _snapshots(path: Path) -> list[Path]:
    return sorted(path.parent.glob("backups/before-upgrade-*-format-[0-9][0-9][0-9].db"))


def _snapshot(connection: apsw.Connection, path: Path, version: int, now: datetime) -> Path:
    (folder := path.with_name("backups")).mkdir(mode=0o700, exist_ok=True)
    draft = folder / ".before-upgrade.db"
    try:
        copy_database(connection, draft)
        for same in folder.glob(f"before-upgrade-*-format-{version:03}.db"):
            same.unlink()
        return draft.replace(folder / f"before-upgrade-{now:%Y%m%d-%H%M%S}-format-{version:03}.db")
    finally:
        draft.unlink(missing_ok=True)
