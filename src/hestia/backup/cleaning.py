"""Takes what was forgotten out of Hestia's own backups, and leaves the rest of each as it was."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from hestia.app.actions import App
from hestia.backup.encryption import PASSPHRASE, is_sealed
from hestia.backup.make import LONGEST, packer, staging
from hestia.backup.pool import clear_out
from hestia.core.ports.erasure import Copy, Trace
from hestia.core.ports.snapshots import BACKUPS, DATABASE, TO_CLEAN, backups_made, look_for_backup_in
from hestia.core.tasks import Notification
from hestia.lib.backup_pool import Pool, pool_name
from hestia.lib.errors import Conflict, HestiaError, Refused, explain
from hestia.lib.lock import Lock
from hestia.lib.text import replace_file

AT_ONCE_BYTES = 64 * 2**20
"""The backups of a home with a larger database are cleaned in the background."""
_NOT_BACK = "A restore here leaves it out."
_WAIT_SECONDS = 600


@asynccontextmanager
async def no_backup_meanwhile(app: App, seconds: float = _WAIT_SECONDS) -> AsyncIterator[None]:
    """One that had begun would come out with the text in it, after the others had been cleaned."""
    lock = Lock(app.home.run / "backup.lock")
    if not await asyncio.to_thread(lock.acquire, seconds):
        raise Conflict("A backup is under way. Run the same command again when it has ended.")
    try:
        yield
    finally:
        lock.release()


def own_backups(app: App) -> list[Path]:
    """Archives, the databases from before an upgrade, and the homes that a restore set aside."""
    folder = app.home.root.resolve() / BACKUPS
    aside = [path.parent for path in folder.glob(f"replaced-*/{DATABASE}")]
    copies = [
        path
        for pattern in ("before-upgrade-*.db", "rescued.db", "hestia-*.zip")
        for path in folder.glob(pattern)
    ]
    return list(dict.fromkeys([*backups_made(app.home.root, away=True), *copies, *aside]))


async def clean_backups(app: App, text: str) -> list[Trace]:
    """Runs within `no_backup_meanwhile`, after an erasure. Returns those that still hold the text."""
    backups, root = await asyncio.to_thread(own_backups, app), app.home.root
    _note(root, {*_waiting(root), *backups})
    if backups and (root / DATABASE).stat().st_size > AT_ONCE_BYTES:
        look_for_backup_in(root, 0)
        app.daemon.wake()
        return [
            Trace("backups", str(path), f"It is being cleaned in the background. {_NOT_BACK}")
            for path in backups
        ]
    left = [trace for path in backups if (trace := await _clean(app, path, text))]
    for folder in {path.parent for path in backups} | {root / BACKUPS}:  # A deleted backup's pieces.
        await asyncio.to_thread(clear_out, Pool(folder / pool_name(root)))
    return left


async def clean_the_rest(app: App) -> None:
    """Those that were too large, or on a disk that was away."""
    root = app.home.root
    for path in sorted(_waiting(root)):
        if not path.exists():
            if path not in backups_made(root, away=True):
                _note(root, _waiting(root) - {path})
            continue
        with suppress(Conflict):
            async with no_backup_meanwhile(app, 0):
                if trace := await _clean(app, path, ""):
                    await app.store.inbox.add(
                        Notification("A backup still holds what you had forgotten", f"{path}: {trace.why}")
                    )


async def _clean(app: App, path: Path, text: str) -> Trace | None:
    if not path.exists():
        return Trace("backups", str(path), f"Its disk is away. It is cleaned when that is back. {_NOT_BACK}")
    left = None
    try:
        if path.is_dir() or path.suffix == ".db":
            await app.store.erasure.erase_in(Copy(str(path)), text=text)
        else:
            await _clean_archive(app, path, text)
    except (HestiaError, OSError) as error:
        cause = explain(error) if isinstance(error, OSError) else error
        left = Trace("backups", str(path), f"It could not be cleaned. {cause} {_NOT_BACK}")
    _note(app.home.root, _waiting(app.home.root) - {path})
    return left


async def _clean_archive(app: App, path: Path, text: str) -> None:
    config, passphrase = app.profiles.app("default").config, ""
    if sealed := await asyncio.to_thread(is_sealed, path):
        await config.load_secrets()
        if not (passphrase := config.secret(PASSPHRASE) or ""):
            raise Refused("It is encrypted, and its passphrase is not stored.")
    async with staging(app.home.root, path.parent, sealed=sealed) as stage:
        order: dict[str, Any] = {"backup": str(path), "folder": str(stage / "home"), "passphrase": passphrase}
        manifest = await packer(app).ask("open_up", LONGEST, **order)
        copy = Copy(order["folder"], manifest["root"], manifest["vault"] or manifest["vault_inside"])
        if await app.store.erasure.erase_in(
            copy, datetime.fromisoformat(manifest["created"]).timestamp(), text
        ):
            await packer(app).ask("close_up", LONGEST, **order, manifest=manifest)


def _waiting(root: Path) -> set[Path]:
    with suppress(OSError, ValueError):
        return set(map(Path, json.loads((root / BACKUPS / TO_CLEAN).read_bytes())))
    return set()


def _note(root: Path, waiting: set[Path]) -> None:
    if waiting:
        replace_file(root / BACKUPS / TO_CLEAN, json.dumps(sorted(map(str, waiting))).encode(), 0o600)
    else:
        (root / BACKUPS / TO_CLEAN).unlink(missing_ok=True)
