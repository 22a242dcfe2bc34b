"""Writes one archive of the whole home."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import click
import msgspec
from msgspec import Struct

from hestia import __version__
from hestia.app.actions import App
from hestia.app.folders import absence, require_folder
from hestia.backup.contents import STAGE, Manifest
from hestia.backup.encryption import PASSPHRASE, require_age
from hestia.config.secrets import Entry
from hestia.core.ports.snapshots import AUTOMATIC, BACKUPS, DATABASE, SEALED, automatic_backups, note_backup
from hestia.lib import child_modules
from hestia.lib.backup_pool import pool_name
from hestia.lib.children import Child
from hestia.lib.clock import local
from hestia.lib.disk import free_bytes, keep_reserve
from hestia.lib.errors import Conflict, Refused, StorageError, explain
from hestia.lib.lock import Lock
from hestia.lib.masks import masked

NO_VAULT = "Left out: the vault."
_ROUNDS = 3
_IDLE_SECONDS = 10
_SPARE_BYTES = 256 * 2**20
LONGEST = 6 * 3600
SHORTEST_MASKED = 12
"""A shorter key might be an ordinary word of the owner's."""


class Backup(Struct, frozen=True):
    path: str
    bytes: int
    files: int
    sessions: int
    secrets: bool
    encrypted: bool
    notes: list[str]
    held: list[str] = []
    """Of an automatic one: the earlier ones that are now kept past their time, and why."""


def passphrase_of(app: App, ask: bool) -> str:
    require_age()
    if known := app.config.secret(PASSPHRASE):
        return known
    if not ask:
        raise Refused(f"Encrypting needs a passphrase. Store one with: hestia secrets set {PASSPHRASE}")
    return str(click.prompt("Passphrase (hidden)", hide_input=True, confirmation_prompt=True, err=True))


def masks_of(app: App) -> dict[str, str]:
    """Every profile's keys, the longest first, each with its mask."""
    keys = {key for name in app.profiles.names() for key in app.profiles.app(name).config.known_keys()}
    ordered = sorted(keys, key=len, reverse=True)
    return {key: masked(key) for key in ordered if len(key) >= SHORTEST_MASKED and masked(key) != key}


async def make_automatic_backup(app: App, replace: bool = False) -> Backup:
    app = app.profiles.app("default")
    settings = app.config.settings.backup
    passphrase = passphrase_of(app, False) if settings.encrypt else ""
    return await make_backup(app, None, settings.secrets, passphrase, automatic=True, replace=replace)


async def make_backup(
    app: App,
    target: Path | None = None,
    secrets: bool = False,
    passphrase: str = "",
    *,
    automatic: bool = False,
    replace: bool = False,
) -> Backup:
    """`target` is a new file or a folder. Nothing is at its name until the archive is whole."""
    app, root = app.profiles.app("default"), app.home.root
    await app.store.health.latest()  # A database that is lost is named before anything is written.
    if not (lock := Lock(app.home.run / "backup.lock")).acquire():
        raise Conflict("A backup or a restore is already under way. Try again when it has ended.")
    try:
        path = _path(app, target, AUTOMATIC if automatic else "hestia", SEALED if passphrase else ".zip")
        for draft in path.parent.glob(".hestia-*.zip.draft"):  # Left by one that was killed.
            if time.time() - draft.stat().st_mtime > 600:
                draft.unlink()
        async with staging(root, path.parent, sealed=bool(passphrase)) as stage:
            made, tally = await _write(
                app, stage, path, secrets=secrets, passphrase=passphrase, automatic=automatic
            )
            try:
                note_backup(root, path)
            except OSError as error:
                made.notes.append(f"The home could not note where it is, so remember that. {explain(error)}")
            if replace:
                await asyncio.to_thread(_delete_earlier, root, made)
            if automatic:
                keep = app.config.settings.backup.keep
                order = {"root": str(root.resolve()), "latest": str(path), "stage": str(stage)}
                made.held.extend(await packer(app).ask("rotate", LONGEST, **order, tally=tally, keep=keep))
        absence(app.config, "backups")  # Records that it is there.
        await asyncio.to_thread(keep_reserve, root)
        return made
    finally:
        lock.release()


def _delete_earlier(root: Path, made: Backup) -> None:
    if any(note.startswith("Left out") for note in made.notes):
        made.notes.append("It is not complete, so the earlier ones stay.")
        return
    earlier = [path for path in automatic_backups(root) if str(path) != made.path]
    for path in earlier:
        path.unlink()
    for folder in {path.parent for path in earlier} - {Path(made.path).parent}:
        shutil.rmtree(folder / pool_name(root), ignore_errors=True)
    made.notes.append(f"Deleted {len(earlier)} earlier automatic backup(s).")


@asynccontextmanager
async def staging(root: Path, destination: Path, sealed: bool) -> AsyncIterator[Path]:
    """A folder for the temporary copies. It is in the home, unless that disk is short of room."""
    needed = 2 * (root / DATABASE).stat().st_size + _SPARE_BYTES
    # What is to be encrypted never lies in the clear on the backup's disk.
    other = Path(tempfile.gettempdir()) if sealed else destination
    own, mark = root / BACKUPS, f"{STAGE}-{pool_name(root)[-8:]}-"
    for left in (own / ".outgoing", *own.glob(f"{mark}*"), *other.glob(f"{mark}*")):
        await asyncio.to_thread(shutil.rmtree, left, ignore_errors=True)
    parent = own if free_bytes(root) >= min(needed, free_bytes(other)) else other
    parent.mkdir(mode=0o700, exist_ok=True)
    stage = tempfile.TemporaryDirectory(prefix=mark, dir=parent, ignore_cleanup_errors=True)
    try:
        yield Path(stage.name)
    finally:
        await asyncio.to_thread(stage.cleanup)


def packer(app: App) -> Child:
    return app.children.get(child_modules.BACKUP, idle_seconds=_IDLE_SECONDS)


def _path(app: App, target: Path | None, prefix: str, ending: str) -> Path:
    if target is None:
        require_folder(app.config, "backups")
        (target := app.config.backups).mkdir(mode=0o700, parents=True, exist_ok=True)
    if target.is_dir():
        stem = f"{prefix}-{local(app.clock.now(), app.config.zone):%Y%m%d-%H%M%S}"
        names = (target / f"{stem}{f'_{n}' if n > 1 else ''}{ending}" for n in range(1, 1000))
        return next(name for name in names if not name.exists()).resolve()
    if os.path.lexists(target):
        raise Refused(f"{target} exists. Name another file, or a folder.")
    if not target.parent.is_dir():
        raise Refused(f"There is no folder {target.parent}. Make it first.")
    return target.resolve()


async def _write(
    app: App, stage: Path, path: Path, *, secrets: bool, passphrase: str, automatic: bool
) -> tuple[Backup, object]:
    """Also returns the tally, which only the child reads."""
    snapshots, copy, notes = app.store.snapshots, str(stage / DATABASE), list[str]()
    earlier = [one for one in automatic_backups(app.home.root) if one.parent == path.parent]
    for name in app.profiles.names():
        await app.profiles.app(name).config.load_secrets()
    masks = {} if secrets else masks_of(app)
    order = {
        "manifest": _manifest(app, secrets, notes),
        "stage": str(stage),
        "skip": [str(one) for one in (path, path.with_name(f".{path.name}.draft"))],
        "masks": masks,
        "given": _from_keyring(app, notes) if secrets else {},
        "key_files": _key_files(app),
        "pooled": automatic and not passphrase,
        "previous": str(earlier[-1]) if automatic and earlier else "",
    }
    child = packer(app)
    # The database is copied last, so whatever the files hold has its history and its labels there.
    for attempt in range(_ROUNDS):
        if not await child.ask("gather", LONGEST, order=order) and attempt:
            break
        await snapshots.copy(copy)
    if not secrets:
        await snapshots.scrub(copy, masks)
    try:
        sessions = (await snapshots.examine(copy)).sessions
    except Refused as error:
        raise StorageError(f"{error} No backup is made of it. Run `hestia doctor`.") from None
    files, added, more, tally = await child.ask(
        "pack", LONGEST, order=order, target=str(path), passphrase=passphrase
    )
    made = Backup(
        path=str(path),
        bytes=path.stat().st_size + added,
        files=files,
        sessions=sessions,
        secrets=secrets,
        encrypted=bool(passphrase),
        notes=notes + more,
    )
    return made, tally


def _manifest(app: App, secrets: bool, notes: list[str]) -> Manifest:
    root, config, vault = app.home.root.resolve(), app.config, ""
    inside = config.vault.is_relative_to(root) and config.vault != root
    if not config.workspace.is_relative_to(root):
        notes.append(f"The workspace {config.workspace} is outside the home, and is not in it.")
    if away := absence(config, "vault"):
        notes.append(f"{NO_VAULT} {away}")
    elif (
        config.vault.is_dir()
        and not config.vault.is_relative_to(root)
        and config.vault != (root / "vault").resolve()
    ):
        names = ("vault", *(f"vault-{number}" for number in range(2, 100)))
        vault = next(name for name in names if not os.path.lexists(root / name))
    return Manifest(
        layout=1,
        hestia=__version__,
        created=app.clock.now(),
        root=str(root),
        secrets=secrets,
        files={},
        places={vault: str(config.vault)} if vault else {},
        vault=vault,
        vault_inside=config.vault.relative_to(root).as_posix() if inside else "vault",
    )


def _key_files(app: App) -> list[str]:
    named = (app.profiles.app(name).config.settings.terminal.ssh_key for name in app.profiles.names())
    return [str((app.home.root / Path(name).expanduser()).resolve()) for name in named if name]


def _from_keyring(app: App, notes: list[str]) -> dict[str, str]:
    """Each profile's stored secrets with their values, since this machine's keyring does not travel."""
    given = {}
    for config in (app.profiles.app(name).config for name in app.profiles.names()):
        config.places()
        entries = {}
        for name, entry in config.stored.entries.items():
            if value := config.stored.get(name):
                entries[name] = Entry(value, "", entry.source)
            else:
                notes.append(f"Left out: the secret {name}, since the keyring did not give it.")
        if config.stored.entries:
            place = config.home.secrets.relative_to(app.home.root).as_posix()
            given[place] = msgspec.json.encode(entries).decode()
    return given
