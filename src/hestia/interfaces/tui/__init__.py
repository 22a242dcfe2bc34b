"""`hestia tui`: chat, today, the board and schedules in one terminal."""

import sys
from pathlib import Path

import click

from hestia.agent.sessions import new_session
from hestia.app.actions import App
from hestia.chat.resuming import TERMINAL, conversation_at, conversation_named
from hestia.interfaces.cli.first_model import offer_model
from hestia.interfaces.cli.invocation import Shell
from hestia.lib.errors import Refused
from hestia.service.actions import revive_daemon


def tui(shell: Shell) -> click.Command:
    @click.command("tui")
    @click.option("-c", "--continue", "latest", is_flag=True, help="Go on with the terminal's conversation.")
    @click.option(
        "-r", "--resume", metavar="ID", help="Go on with this conversation, or with that of `phone`."
    )
    def command(latest: bool, resume: str | None) -> None:
        """Chat, today, the board and schedules, in panels."""
        if latest and resume is not None:
            raise Refused("Give only one of --continue and --resume.")
        if shell.json or not (shell.at_terminal and sys.stdout.isatty()):
            raise Refused("The panels need a terminal. Without one, try `hestia today` or `hestia chat -q`.")
        shell.need("tui", "`hestia tui`", "textual")
        from hestia.interfaces.tui.frame import show

        offer_model(shell)

        async def work(app: App) -> int:
            _ = app.config.settings
            await revive_daemon(shell.context(app))
            if resume is not None:
                return await show(app, await conversation_named(app, resume))
            session = await (
                conversation_at(app, TERMINAL) if latest else new_session(app, "cli", Path.cwd())
            )
            return await show(app, session)

        raise click.exceptions.Exit(shell.run(work))

    return command
