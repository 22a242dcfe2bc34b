"""Restoring from the dashboard. The backup is checked while the daemon still serves."""

import asyncio
from pathlib import Path
from typing import Annotated

from hestia.app.actions import App, Context, about, action
from hestia.app.folders import Role
from hestia.app.forms import ask_secret
from hestia.app.reach import require_owners_browser
from hestia.backup.encryption import PASSPHRASE
from hestia.backup.restore import Part, Restored, restore, state_of
from hestia.backup.start_fresh import fresh_folder
from hestia.core.grants import CONTROL
from hestia.lib.errors import DidYouMean, Refused
from hestia.service.downtime import Done, Downtime, plan, require_downtime

_EFFECTS = {
    None: "All profiles go back to it.",
    "database": "Conversations, facts, jobs and cards go back to it. Notes, skills and settings stay.",
    "vault": "Only its vault comes back, and replaces no note.",
}


class _Encrypted(Exception):
    pass


@action("backup.restore", [CONTROL], callers=("api",))
async def restore_in_place(
    context: Context,
    file: str,
    *,
    only: Annotated[Part | None, about("Take this, and leave the rest.")] = None,
    yes: Annotated[bool, about("Stop the daemon and replace this home.")] = False,
) -> Downtime:
    """Verify a backup and, once confirmed, restore it. `gateway.downtime` then gives the outcome."""
    require_downtime(context)
    source, passphrase = context.folder / Path(file.strip()).expanduser(), ""
    try:
        found = await _checked(context.app, source, passphrase, only)
    except _Encrypted:
        stored = context.app.config.secret(PASSPHRASE)
        guide = "It is encrypted." + (" Leave this empty to use the stored passphrase." if stored else "")
        passphrase = await ask_secret(context, "Its passphrase", "Restore a backup", guide) or stored or ""
        if not passphrase:
            raise Refused("It is encrypted. Give its passphrase.") from None
        found = await _checked(context.app, source, passphrase, only)
    if not yes:
        text = f"It is sound, and holds {state_of(found)}. {_EFFECTS[only]} What is there now is kept."
        raise DidYouMean(f"{text} Hestia stops meanwhile.", {"yes": True}, "Restore this backup?")

    async def work(app: App) -> Done:
        done = await restore(app, source, lambda: passphrase, lambda _: True, only, by_the_daemon=True)
        lead = [] if only == "vault" else [f"Restored {state_of(done)}."]
        return Done("\n".join([*lead, *done.notes]), done.replaced)

    return plan(context, "restore", work)


async def _checked(app: App, source: Path, passphrase: str, only: Part | None) -> Restored:
    def given() -> str:
        if not passphrase:
            raise _Encrypted
        return passphrase

    # Unpacking holds up the loop that it runs on, so it gets one of its own.
    return await asyncio.to_thread(lambda: asyncio.run(restore(app, source, given, lambda _: False, only)))


@action("backup.fresh", [CONTROL], callers=("api",))
async def fresh(context: Context, role: Role) -> str:
    """Go on with an empty folder in place of one that is lost. It deletes nothing."""
    require_owners_browser(context)
    return await fresh_folder(context.app, role)
