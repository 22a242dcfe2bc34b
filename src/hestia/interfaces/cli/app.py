"""The `hestia` command. Its verbs are made from actions, and each is loaded only when it is used."""

import importlib
import io
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from hestia import __version__
from hestia.app.actions import Action, ActionDirectory, App
from hestia.interfaces.cli.due_backup import back_up_if_due
from hestia.interfaces.cli.invocation import OpenApp, Shell
from hestia.interfaces.output import tell
from hestia.lib.errors import DidYouMean, HestiaError, Refused, explain
from hestia.lib.extras import Missing
from hestia.lib.masks import masked
from hestia.lib.text import clean

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class _Hestia(click.Group):
    def __init__(self, shell: Shell, own_commands: Mapping[str, str]) -> None:
        self.shell = shell
        self._own_commands = own_commands
        super().__init__(
            "hestia",
            params=list(shell.flags),
            help="A personal assistant with a memory that you can read. Alone, it opens a chat.",
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        )
        click.version_option(__version__, message="hestia %(version)s")(self)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """By name alone, since a description would load every command."""
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name) for name in self.list_commands(ctx) if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        place = 0
        while args[place : place + 1] in (["--json"], ["--debug"], ["-p"], ["--profile"]):
            place += 2 if args[place] in ("-p", "--profile") else 1
        word = args[place] if place < len(args) else "-"
        if word.startswith("-") and word not in ("-h", "--help", "--version") and not ctx.resilient_parsing:
            args = ["chat", *args]
        if word == "worker" and "run" not in args and any(one.partition("=")[0] == "--hub" for one in args):
            args = [*args[: place + 1], "run", *args[place + 1 :]]
        if args in (["help", "all"], ["--help", "--all"]):
            from hestia.interfaces.cli.help import ALL_COMMANDS

            ctx.meta[ALL_COMMANDS], args = True, ["help"]
        return super().parse_args(ctx, ["--help"] if args == ["help"] else args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from hestia.interfaces.cli.help import write_commands

        write_commands(self, ctx, formatter)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self._own_commands, *self.shell.actions.verbs])

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in self._own_commands:
            module = importlib.import_module(self._own_commands[name])
            own: click.Command = getattr(module, name)(self.shell)
            own.params += self.shell.flags
            return own
        if name not in self.shell.actions.verbs:
            self.shell.actions = self.shell.run(_profiles_actions)
        if name not in self.shell.actions.verbs:
            from difflib import get_close_matches

            near = get_close_matches(name, self.list_commands(ctx), n=1)
            hint = f"Did you mean {near[0]}?" if near else 'To ask something: hestia chat -q "…"'
            raise click.UsageError(f"There is no command {name!r}. {hint}", ctx)
        from hestia.chat.command_line import command_for

        command = command_for(self.shell.actions, name, "cli", self._perform, self.shell.flags)
        if name == "config" and isinstance(command, click.Group):
            from hestia.interfaces.cli.interactive import edit

            command.add_command(edit(self.shell))
        if name == "mcp" and isinstance(command, click.Group):
            from hestia.interfaces.mcp.command import extended

            return extended(command, self.shell, self._perform)
        if name == "gateway" and isinstance(command, click.Group):
            from hestia.interfaces.cli.channel_setup import channel_setup

            command.add_command(channel_setup(self.shell))
        if name == "memory" and isinstance(command, click.Group):
            from hestia.interfaces.cli.memory_setup import with_questions

            with_questions(command.commands["setup"], self.shell)
        if name == "worker" and isinstance(command, click.Group):
            from hestia.interfaces.cli.worker import working

            command.add_command(working(self.shell))
        if name == "kanban" and isinstance(command, click.Group):
            command.commands["board"].params.append(
                click.Option(["--watch"], is_flag=True, default=None, help="Keep it live.")
            )
        return command

    def _perform(self, action: Action, arguments: dict[str, Any]) -> None:
        from hestia.agent.invoke import invoke

        async def work(app: App) -> Any:
            context = self.shell.context(app)
            if arguments.pop("watch", False):
                from hestia.interfaces.cli.watch import watch

                await watch(context, action, arguments)
            try:
                return await invoke(context, action.name, arguments)
            except DidYouMean as offer:
                if not context.at_terminal:
                    raise
                tell(offer.plan)
                if not click.confirm(offer.question, err=True):
                    raise Refused("Nothing was changed.") from None
                return await invoke(context, action.name, arguments | offer.arguments)
            except Missing as missing:
                if not context.at_terminal or not click.confirm(f"{missing}\nDo that now?", True, err=True):
                    raise
                await invoke(context, "extras.install", {"names": missing.extra})
                return await invoke(context, action.name, arguments)

        result = self.shell.run(work)
        self.shell.print(result, action.show(result))
        if getattr(result, "status", None) == "failed":
            raise click.exceptions.Exit(1)


async def _profiles_actions(app: App) -> ActionDirectory:
    """They include its plugins' commands."""
    return app.actions


def run_cli(actions: ActionDirectory, own_commands: Mapping[str, str], open_app: OpenApp) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    shell = Shell(actions, open_app)
    try:
        arguments = [clean(argument) for argument in sys.argv[1:]]
        status = _Hestia(shell, own_commands).main(arguments, "hestia", standalone_mode=False) or 0
        if shell.used_home:
            back_up_if_due(shell.used_home)
        return status
    except click.ClickException as error:
        error.show()
        shell.json |= "--json" in sys.argv
        shell.print({"error": error.format_message()}, "")
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if shell.debug:
            raise
        return _fail(shell, error)


def _fail(shell: Shell, error: Exception) -> int:
    if isinstance(error, HestiaError | OSError):
        message = explain(error) if isinstance(error, OSError) else str(error)
    else:
        message = f"{type(error).__name__}: {error}. This is a fault in Hestia; --debug shows where."
    message = masked(shell.hinted(message))
    tell(f"Error: {message}")
    shell.print({"error": message}, "")
    return error.exit_code if isinstance(error, HestiaError) else 1
