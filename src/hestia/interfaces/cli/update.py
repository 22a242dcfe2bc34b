"""`hestia update`. It is no action, since it must work whichever version wrote the data."""

import click

from hestia.interfaces.cli.invocation import Shell
from hestia.lib.home import Home
from hestia.service import update as updating


def update(shell: Shell) -> click.Command:
    @click.command("update")
    @click.option(
        "--from", "source", metavar="SOURCE", help="A clone, a git URL or a wheel. It is remembered."
    )
    @click.option("--back", is_flag=True, help="Go back to the version before. A second time undoes that.")
    def command(source: str | None, back: bool) -> None:
        """Upgrade Hestia. The version in use stays until the new one has opened your data."""
        switch = updating.update(Home(shell.home.root), source, back)
        text = f"Now using {switch.now}. `hestia update --back` returns to {switch.before}."
        shell.print(
            {"version": switch.now, "changed": switch.changed},
            text if switch.changed else "Hestia is up to date.",
        )

    return command
