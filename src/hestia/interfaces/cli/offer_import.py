"""On a first run, offers to bring over the home of another assistant."""

import click

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.chat.welcome.greeting import IMPORT_OFFERED
from hestia.importers.readers import READERS
from hestia.interfaces.output import tell
from hestia.lib.errors import HestiaError


async def offer_import(context: Context) -> None:
    """Asks once, and only at a terminal."""
    homes = {name: home for name, reader in READERS.items() if (home := reader.usual_home())}
    store = context.app.store
    if not (homes and context.at_terminal and context.app.home.profile == "default"):
        return
    if await store.cursors.get(IMPORT_OFFERED) or await store.log.recent(1):
        return
    for name, home in homes.items():
        command, label = f"import.{name}", READERS[name].label
        show = context.app.actions.get(command).show
        try:
            tell(f"There is a home of {label} at {home}. Hestia can bring it over, and leaves it as it is.")
            if click.confirm("See what would come?", True, err=True):
                tell(show(await invoke(context, command, {"dry_run": True})))
                if click.confirm("Import this?", True, err=True):
                    secrets = click.confirm("Bring its keys and tokens too?", False, err=True)
                    tell(show(await invoke(context, command, {"yes": True, "secrets": secrets})))
                    continue
        except HestiaError as error:
            tell(str(error))
        tell(f"`hestia import {name}` does it at any time.")
    await store.cursors.set(IMPORT_OFFERED, 1)
