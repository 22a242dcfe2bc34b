"""The parts of `hestia mcp` that an action cannot be: the picker, the command line of `add`, and `serve`."""

import json
import sys
from functools import partial

import click

from hestia.app.actions import App
from hestia.chat.command_line import Perform
from hestia.config.config import Config
from hestia.core.grants import memory_grant
from hestia.interfaces.cli.invocation import Shell
from hestia.interfaces.mcp.guest import Guest
from hestia.interfaces.output import tell
from hestia.lib.errors import Refused
from hestia.lib.extras import require
from hestia.lib.text import decode
from hestia.lib.variables import required_in
from hestia.tools.mcp import actions
from hestia.tools.mcp.command_line import add_command
from hestia.tools.mcp.pasted import MAX_BYTES


def extended(verb: click.Group, shell: Shell, perform: Perform) -> click.Group:
    adding = partial(perform, shell.actions.get("mcp.add"))
    verb.add_command(add_command(adding, partial(_pasted, shell), shell.flags))
    verb.add_command(_serve(shell))
    verb.add_command(_picker(shell, perform))
    listing = verb.parse_args

    def parse_args(ctx: click.Context, args: list[str]) -> list[str]:
        return listing(ctx, args or (["picker"] if shell.at_terminal and not shell.json else []))

    vars(verb)["parse_args"] = parse_args
    return verb


def _pasted(shell: Shell) -> str:
    if shell.at_terminal:
        tell("Paste the JSON, then press Enter and Ctrl-D.")
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_BYTES:
        raise Refused("That is more than 1 MB. Give only its mcpServers part.")
    if not (text := decode(data, "standard input")[0].strip()):
        raise Refused("Give a name and a command or URL, a name from `hestia mcp catalog`, or JSON.")
    return text + "\n"


def _picker(shell: Shell, perform: Perform) -> click.Command:
    @click.command("picker", params=list(shell.flags))
    def command() -> None:
        """Choose a server from the catalog. `hestia mcp` alone does this at a terminal."""
        if not shell.at_terminal or shell.json:
            perform(shell.actions.get("mcp.catalog"), {})
            return
        config, entries = Config(shell.home, tell), shell.run(lambda app: actions.catalog(shell.context(app)))
        if added := config.settings.mcp_servers:
            click.echo(f"Yours: {', '.join(added)}. `hestia mcp list` shows how they are.\n")
        entries = [entry for entry in entries if entry.name not in added]
        choices = {key: entry for at, entry in enumerate(entries, 1) for key in (str(at), entry.name)}
        for at, entry in enumerate(entries, 1):
            click.echo(f"{at:2}  {entry.name:20} {entry.about}")
        while (typed := _ask("\nAdd which? (Enter for none)").lower()) and typed not in choices:
            click.echo("Type a number or a name from the list.")
        if not typed:
            return
        name, server = choices[typed].name, choices[typed].server
        where = server.get("url") or " ".join([server["command"], *server["args"]])
        if not click.confirm(
            f"It {'is at' if 'url' in server else 'runs, outside the sandbox:'} {where}\nAdd it?", True
        ):
            return
        for key in required_in(json.dumps(server)):
            if not config.secret(key) and (value := _ask(f"{key} (hidden)", hidden=True)):
                config.set_secret(key, value)
        perform(shell.actions.get("mcp.add"), {"name": name})

    return command


def _ask(question: str, hidden: bool = False) -> str:
    return str(click.prompt(question, "", show_default=False, hide_input=hidden)).strip()


def _serve(shell: Shell) -> click.Command:
    @click.command("serve", params=list(shell.flags))
    @click.option(
        "--memory",
        default="read",
        metavar="GRANT",
        help="none, read (default), write, or as read:facts,vault.",
    )
    @click.option(
        "--board", type=click.Choice(["none", "read", "write"]), default="read", help="By default, read."
    )
    def command(memory: str, board: str) -> None:
        """Offer recall, notes, facts, the vault and the board to another agent, over stdio."""
        grant = memory_grant(memory)
        require("mcp", "Serving MCP", "mcp")
        from hestia.interfaces.mcp.server import serve

        async def work(app: App) -> None:
            await serve(Guest(app, grant, board))

        if shell.at_terminal:
            tell("This waits for an MCP client on standard input. Give this command to the other agent.")
        shell.run(work)

    return command
