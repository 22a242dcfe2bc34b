"""Restores a backup, a snapshot or a replaced state. All is checked and made ready before the home is touched."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from msgspec import Struct

from hestia.app.actions import App
from hestia.app.folders import take_as_it_is
from hestia.app.restore_swap import INCOMING, swap, sync
from hestia.backup.contents import MACHINES_OWN, Manifest
from hestia.backup.relocation import settle_in, vault_of
from hestia.backup.rotation import tallies
from hestia.backup.unpack import unpack
from hestia.config.config import Config
from hestia.core.ports.erasure import Copy
from hestia.core.ports.snapshots import BACKUPS, DATABASE, RESCUED, Adoption, Contents, Held, backups_made
from hestia.core.tasks import Job
from hestia.lib.clock import spell
from hestia.lib.errors import Conflict, HestiaError, NotFound, Refused
from hestia.lib.home import Home
from hestia.lib.lock import Lock
from hestia.schedules.grammar import firings, loads

REPLACED_KEPT = 2
REPLACED_KEPT_FOR = timedelta(days=30)
Part = Literal["database", "vault"]
_WAIT_SECONDS = 60
_RESCUE_SECONDS = 10
_DATABASE_ALONE = "Only the database goes back. Notes, skills and settings stay as they are."
_DATABASES = tuple(
    name + part for name in (DATABASE, "index.db") for part in ("", "-wal", "-shm", "-journal")
)


class Restored(Struct, frozen=True):
    restored: bool
    created: datetime
    sessions: int
    replaced: str = ""
    """The folder that holds what was there before."""
    notes: list[str] = []


def state_of(found: Restored) -> str:
    return f"the state of {spell(found.created)}, with {found.sessions:,} conversation(s)"


async def restore(
    app: App,
    source: Path,
    passphrase: Callable[[], str],
    agreed: Callable[[Restored], bool],
    only: Part | None = None,
    by_the_daemon: bool = False,
) -> Restored:
    """`app` is the default profile's, and has not opened the database, which may be damaged or too new.

    The daemon comes back by itself, and must then be found and let in to as before: its address and tokens stay.
    """
    if not source.exists():
        raise NotFound(f"There is no file {source}.")
    async with incoming(app) as stage:
        notes: list[str] = []
        try:
            manifest = _stage(app, source, passphrase, notes)
            contents = await app.store.snapshots.examine(str(stage / DATABASE))
            if only == "vault" and not (manifest and any(map(manifest.in_vault, manifest.files))):
                raise Refused("It holds no vault.")
        except Refused as error:
            raise type(error)(f"{source} cannot be restored. {error} Nothing was changed.") from None
        created = manifest.created if manifest else datetime.fromtimestamp(source.stat().st_mtime, UTC)
        with suppress(HestiaError):
            created = created.astimezone(app.config.zone)
        if not agreed(checked := Restored(False, created, contents.sessions, "", [] if only else notes)):
            return checked
        copy = Copy(str(stage), manifest.root, manifest.vault_name) if manifest else Copy(str(stage))
        # A file's own time says nothing of how old its contents are.
        if await app.store.erasure.erase_in(copy, created.timestamp() if manifest else 0):
            notes.append("What you have had forgotten since was left out.")
        if only == "vault" and manifest:
            return Restored(
                True, created, contents.sessions, "", [_vault_alone(app, stage / manifest.vault_name)]
            )
        if only == "database":
            notes = [_DATABASE_ALONE]
            for path in (path for path in list(stage.iterdir()) if path.name not in _DATABASES):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        whole = (bool(manifest) and not only) or any(path.name not in _DATABASES for path in stage.iterdir())
        replaced = await _replace(app, manifest, contents, whole, notes, by_the_daemon)
        return Restored(True, created, contents.sessions, replaced, notes)


async def latest_backup(app: App, only: Part | None) -> Path:
    """For the vault, the latest that has it. A deleted database that the daemon still had open is later than any."""
    rescued = app.home.root / BACKUPS / RESCUED
    if only != "vault" and not (app.home.root / DATABASE).exists():
        app.daemon.wake()
        for _ in range(_RESCUE_SECONDS * 10):
            if not rescued.exists() and app.daemon.running():
                await asyncio.sleep(0.1)
        if rescued.exists():
            return rescued
    counts = {Path(path): tally.counts for path, tally in tallies(app.home.root).items()}
    for path in reversed(backups_made(app.home.root)):
        if only != "vault" or counts.get(path, {}).get("files in the vault", True):
            return path
    raise NotFound("This home knows of no such backup. Name one: hestia restore FILE")


@asynccontextmanager
async def incoming(app: App) -> AsyncIterator[Path]:
    """An empty folder for what is to take the place of the home's own."""
    stage, lock = app.home.root / INCOMING, Lock(app.home.run / "backup.lock")
    if not await asyncio.to_thread(lock.acquire, _WAIT_SECONDS):
        raise Conflict("A backup or a restore is already under way. Try again when it has ended.")
    try:
        shutil.rmtree(stage, ignore_errors=True)
        stage.parent.mkdir(mode=0o700, exist_ok=True)
        stage.mkdir(mode=0o700)
        yield stage
    finally:
        if not stage.with_name(".restoring").exists():
            shutil.rmtree(stage, ignore_errors=True)
        lock.release()


@asynccontextmanager
async def alone(app: App) -> AsyncIterator[str]:
    """Stops the daemon and keeps it stopped. Gives what the owner must be told of that."""
    daemon, told = Lock(app.home.run / "daemon.lock"), ""
    if app.daemon.running():
        await app.daemon.stop()
        told = "The daemon was stopped; `hestia gateway start` starts it again."
    try:
        if not await daemon.acquire_async(1) or await app.store.snapshots.in_use():
            problem = "Another Hestia, such as a chat, is open. Close it. Nothing was changed."
            raise Conflict(f"{problem} {told}".strip())
        yield told
    finally:
        daemon.release()


def _vault_alone(app: App, staged: Path) -> str:
    """Into its own place if nothing is there, so that it replaces no note."""
    vault = app.config.vault
    if vault.is_dir() and any(not path.name.startswith(".") for path in vault.iterdir()):
        shutil.rmtree(copy := app.home.root / BACKUPS / "vault-from-backup", ignore_errors=True)
        staged.rename(copy)
        return f"Your vault {vault} is not empty, and is not changed. The backup's is in {copy}."
    shutil.copytree(staged, vault, symlinks=True, dirs_exist_ok=True)
    take_as_it_is(app.config, "vault")
    return f"The vault is back in {vault}. Nothing else was changed."


def _stage(app: App, source: Path, passphrase: Callable[[], str], notes: list[str]) -> Manifest | None:
    stage = app.home.root / INCOMING
    if source.is_dir():
        if source.resolve().parent != stage.parent.resolve() or not (source / DATABASE).is_file():
            raise Refused("It is a folder, and not one that a restore has kept. Name a backup's file.")
        shutil.copytree(source, stage, symlinks=True, dirs_exist_ok=True)
        return None
    if not source.is_file() or source.resolve() == (app.home.root / DATABASE).resolve():
        raise Refused("It is not a backup.")
    with source.open("rb") as file:
        if not file.read(16).startswith(b"SQLite format 3"):
            return unpack(source, stage, passphrase, notes)
    shutil.copyfile(source, stage / DATABASE)
    (stage / DATABASE).chmod(0o600)
    # The database of a home that was copied, or that crashed, has its latest changes beside it.
    for ending in ("-wal", "-journal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{source.resolve()}{ending}", stage / f"{DATABASE}{ending}")
    notes.append(_DATABASE_ALONE)
    return None


async def _replace(
    app: App,
    manifest: Manifest | None,
    contents: Contents,
    whole: bool,
    notes: list[str],
    by_the_daemon: bool,
) -> str:
    root, now = app.home.root, app.clock.now()
    had_vault = (vault := vault_of(app)) is not None and vault.is_dir()
    async with alone(app) as stopped:
        moves = {manifest.root: str(root.resolve())} if manifest else {}
        if manifest and whole:
            moves = settle_in(app, manifest, notes)
        following = {job.id: _next(job, now) for job in contents.overdue}
        if by_the_daemon and whole:
            _keep_address(app)
        adoption = Adoption(
            moves, following, keep_tokens=by_the_daemon or not (manifest and manifest.secrets)
        )
        held = await app.store.snapshots.adopt(str(root / INCOMING / DATABASE), adoption)
        notes += _told(held, contents.overdue, following)
        replaced = swap_in(root, now, whole=whole)
    with suppress(HestiaError):
        config = Config(Home(root), lambda warning: None)
        # The vault is now as the backup had it. One that was lost, and is not in the backup, is still lost.
        if whole and config.vault.is_relative_to(root) and (had_vault or config.vault.is_dir()):
            take_as_it_is(config, "vault")
    if not by_the_daemon:
        notes.append(
            stopped or "`hestia gateway start` starts the daemon. Stop any other that has this data."
        )
    return replaced


def _keep_address(app: App) -> None:
    staged, now = (
        Config(Home(stage := app.home.root / INCOMING), lambda warning: None),
        app.config.settings.server,
    )
    if staged.settings.server != now:
        staged.set(
            {"server.host": now.host, "server.port": now.port, "server.names": list(now.names) or None}
        )
    shutil.rmtree(stage / "run", ignore_errors=True)


def swap_in(root: Path, now: datetime, *, whole: bool) -> str:
    for parent, _, names in os.walk(root / INCOMING):
        for path in (*(Path(parent, name) for name in names), Path(parent)):
            if not path.is_symlink():
                sync(path)
    older = sorted((root / BACKUPS).glob("replaced-[0-9][0-9][0-9][0-9]-*"))
    number = int(older[-1].name.split("-")[1]) + 1 if older else 1
    replaced = root / BACKUPS / f"replaced-{number:04}-{now:%Y%m%d}"
    everything = [path.name for path in root.iterdir() if path.name not in MACHINES_OWN]
    swap(root, everything if whole else _DATABASES, replaced)
    if not replaced.exists():
        return ""
    for old in older[: 1 - REPLACED_KEPT]:
        # Someone who tries several backups in a row must still have what was there before the first.
        if old.name.rpartition("-")[2] < f"{now - REPLACED_KEPT_FOR:%Y%m%d}":
            shutil.rmtree(old, ignore_errors=True)
    return str(replaced)


def _next(job: Job, now: datetime) -> datetime | None:
    with suppress(Refused):
        return next((time.astimezone(UTC) for time in firings(loads(job.rule), now)), None)
    return None


def _told(held: Held, overdue: list[Job], following: dict[str, datetime | None]) -> Iterator[str]:
    if skipped := [job.name for job in overdue if following[job.id]]:
        yield f"These schedules skip the times since the backup, and go on from now: {', '.join(skipped)}."
    for job in (job for job in overdue if not following[job.id]):
        yield f"“{job.name}” fell due after the backup, and is paused. To have it now: hestia cron run {job.id}"
    if held.tasks:
        yield f"Work that may have been done since is held: hestia kanban unblock ID ({', '.join(held.tasks)})"
    for count, what in (
        (held.runs, "run(s) of schedules were under way, and are cancelled."),
        (held.outgoing, "unsent message(s) may have gone since, and are held: hestia gateway outbox"),
        (held.incoming, "message(s) were being answered, and are not answered again."),
        (held.waiting, "card(s) or goal(s) had not begun, and start with the daemon."),
    ):
        if count:
            yield f"{count} {what}"
