"""`hestia backup`: one archive of the whole home."""

import asyncio
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.app.folders import require_folder
from hestia.app.reach import require_whole_home
from hestia.backup.automatic import back_up_when_due
from hestia.backup.encryption import PASSPHRASE
from hestia.backup.make import Backup, make_automatic_backup, make_backup, passphrase_of
from hestia.core.grants import CONTROL, READ
from hestia.core.ports.snapshots import AUTOMATIC
from hestia.lib.clock import local
from hestia.lib.errors import Refused


def _show(made: Backup | None) -> str:
    if made is None:
        return ""
    keys = "It holds no secrets; --secrets adds them."
    if made.secrets:
        keys = "It holds your secrets." if made.encrypted else "It holds your secrets, unencrypted."
    counts = (
        f"{max(made.bytes / 2**20, 0.1):,.1f} MB, {made.sessions:,} conversation(s), {made.files:,} file(s)"
    )
    sealed = ["It is encrypted. Without the passphrase, nobody can restore it."] if made.encrypted else []
    return "\n".join([f"Wrote {made.path} ({counts}).", keys, *sealed, *made.notes])


@action("backup", [CONTROL], callers=("cli", "chat", "api"), show=_show)
async def backup(
    context: Context,
    file: str | None = None,
    *,
    secrets: Annotated[bool, about("Also keys, logins and tokens.")] = False,
    encrypt: Annotated[bool, about(f"With a passphrase: the secret {PASSPHRASE}, or one you type.")] = False,
    if_due: Annotated[bool, about("Only make the automatic backup, if its time has come.")] = False,
    replace: Annotated[bool, about("Make an automatic one now, and delete all the earlier ones.")] = False,
) -> Backup | None:
    """Save every profile in one archive, while all goes on running.

    FILE may be a folder. By default it is `backup.folder`. `hestia restore` brings it back.
    """
    require_whole_home(context)
    app, passphrase = context.app.profiles.app("default"), ""
    if (if_due or replace) and (file or secrets or encrypt or (if_due and replace)):
        raise Refused("--if-due and --replace follow the settings under `backup`, and take nothing else.")
    if if_due:
        await back_up_when_due(app)
        return None
    if replace:
        require_folder(app.config, "vault")  # The earlier ones would be all that is left of it.
        return await make_automatic_backup(app, replace=True)
    if encrypt or app.config.settings.backup.encrypt:
        passphrase = passphrase_of(app, context.at_terminal and context.caller == "cli")
    target = context.folder / Path(file).expanduser() if file else None
    if target and file and file.endswith(("/", os.sep)):
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
    return await make_backup(app, target, secrets, passphrase)


class Archive(Struct, frozen=True):
    path: str
    bytes: int
    made: datetime


@action("backup.list", [READ], callers=("api",))
async def list_backups(context: Context) -> list[Archive]:
    """List the archives in the backup folder, the latest first."""
    require_whole_home(context)
    config = context.app.config
    require_folder(config, "backups")

    def found() -> list[Archive]:
        paths = (path for prefix in ("hestia", AUTOMATIC) for path in config.backups.glob(f"{prefix}-*"))
        files = {path: path.stat() for path in paths}.items()
        return [
            Archive(str(path), info.st_size, local(datetime.fromtimestamp(info.st_mtime, UTC), config.zone))
            for path, info in files
        ]

    return sorted(await asyncio.to_thread(found), key=lambda one: one.made, reverse=True)
