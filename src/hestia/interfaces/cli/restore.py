"""`hestia restore`. It is no action, since it must work when the database cannot even be opened."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from hestia.app.actions import App
from hestia.interfaces.cli.invocation import Shell
from hestia.interfaces.output import tell
from hestia.lib.errors import HestiaError, Refused

if TYPE_CHECKING:
    from hestia.app.folders import Role
    from hestia.backup.restore import Part, Restored


def _show(found: "Restored") -> str:
    from hestia.backup.restore import state_of

    if not found.restored:
        return "\n".join([f"It is sound, and holds {state_of(found)}. Nothing was changed.", *found.notes])
    undo = []
    if found.replaced and Path(found.replaced, "hestia.db").exists():
        undo = [f"What was here is kept. To go back: hestia restore {found.replaced}"]
    elif found.replaced:
        undo = [f"What was here is kept in {found.replaced}."]
    return "\n".join([f"Restored {state_of(found)}.", *undo, *found.notes])


def _start_afresh(shell: Shell, what: "Role | Literal['database']", yes: bool) -> None:
    from hestia.backup.start_fresh import fresh_database, fresh_folder

    if what != "database":
        folder = shell.run(lambda app: fresh_folder(app, what))
        return shell.print({"folder": folder}, f"Hestia goes on with {folder} as it is now.")
    offer = (
        "Hestia would begin with no conversations, facts, jobs or cards. Notes, settings and backups stay."
    )
    if not yes and not shell.at_terminal:
        raise Refused(f"{offer} Add --yes to do that; what is left of the database is kept.")
    if not yes and not click.confirm(
        f"{offer}\nStart afresh? What is left of the database is kept", err=True
    ):
        raise Refused("Nothing was changed.")
    replaced = shell.run(fresh_database)
    kept = f" What was left of the old one is in {replaced}." if replaced else ""
    told = f"The database is new.{kept} `hestia gateway start` starts the daemon."
    return shell.print({"replaced": replaced}, told)


def restore(shell: Shell) -> click.Command:
    @click.command("restore")
    @click.argument("file", required=False)
    @click.option("--check", "--dry-run", is_flag=True, help="Only verify it.")
    @click.option("--only", type=click.Choice(["database", "vault"]), help="Take this, and leave the rest.")
    @click.option(
        "--fresh",
        type=click.Choice(["database", "vault", "workspace", "backups"]),
        help="Restore nothing, and go on with an empty one in place of what is lost.",
    )
    @click.option("--yes", is_flag=True, help="Stop the daemon and replace this home, with no question.")
    def command(
        file: str | None,
        check: bool,
        only: "Part | None",
        fresh: "Role | Literal['database'] | None",
        yes: bool,
    ) -> None:
        """Verify a backup, then put it in the place of this home.

        FILE is by default the latest backup. It may also be a snapshot from before an upgrade, or what an earlier
        restore replaced.
        """
        from hestia.backup.contents import MACHINES_OWN
        from hestia.backup.encryption import PASSPHRASE
        from hestia.backup.restore import latest_backup, restore, state_of

        shell.profile = "default"
        if fresh and (file or check or only):
            raise Refused("--fresh restores nothing, so it takes no file, --only or --check.")
        if fresh:
            return _start_afresh(shell, fresh, yes)

        def passphrase(app: App) -> str:
            known = os.environ.get(PASSPHRASE)
            with suppress(HestiaError):
                known = known or (None if shell.at_terminal else app.config.secret(PASSPHRASE))
            if not known and not shell.at_terminal:
                raise Refused(f"It is encrypted. Give its passphrase in the variable {PASSPHRASE}.")
            return known or str(click.prompt("Passphrase (hidden)", hide_input=True, err=True))

        def agreed(found: "Restored") -> bool:
            root = shell.home.root
            if check or yes or all(path.name in MACHINES_OWN for path in root.iterdir()):
                return not check
            effects = {
                None: f"replace all profiles in {root}",
                "database": f"replace the database in {root}",
                "vault": "bring back the vault",
            }
            offer = f"This backup holds {state_of(found)}. Restoring it would {effects[only]}."
            if not shell.at_terminal:
                raise Refused(f"{offer} Add --yes to do that; what is there now is kept.")
            tell(offer)
            return click.confirm("Restore it? What is there now is kept", err=True)

        async def work(app: App) -> "Restored":
            source = Path(file).expanduser().absolute() if file else await latest_backup(app, only)
            if not file:
                tell(f"The latest backup is {source}.")
            return await restore(app, source, lambda: passphrase(app), agreed, only)

        found = shell.run(work)
        return shell.print(
            found, "\n".join(found.notes) if only == "vault" and found.restored else _show(found)
        )

    return command
