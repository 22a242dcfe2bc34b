"""Reads a command as the owner would type it, with the parser that the shell has."""

from difflib import get_close_matches
from functools import partial
from typing import Any

import click
from msgspec import Struct

from hestia.app.actions import Action, App, Context
from hestia.chat.command_line import command_for
from hestia.chat.slash import CHAT_COMMANDS, split_words
from hestia.commands.help import AT_A_TERMINAL, help_on
from hestia.lib.errors import Refused

MAX_COMMAND_CHARS = 60_000
_OF_A_SHELL = ("|", "||", "&&", ">", ">>", "<", "2>&1")


class Command(Struct, frozen=True):
    app: App
    """That of the profile which it is for."""
    action: Action
    arguments: dict[str, Any]
    as_json: bool = False


def read_command(context: Context, text: str) -> Command | str:
    """Or the help that it asks for."""
    if len(text) > MAX_COMMAND_CHARS:
        raise Refused(f"A command holds at most {MAX_COMMAND_CHARS:,} characters.")
    words, app = split_words(text.strip().strip("`").removeprefix("/")), context.app
    if words[:1] == ["hestia"]:
        del words[0]
    if any(word in _OF_A_SHELL for word in words):
        raise Refused("This is no shell. Give one command, with no pipe. Put a text in quotation marks.")
    if words[:1] in (["-p"], ["--profile"]) and len(words) > 1:
        app, words = app.profiles.app(words[1]), words[2:]
    asks_help = words[:1] in ([], ["help"]) or words[1:] == ["help"] or bool({"--help", "-h"} & set(words))
    as_json, words = "--json" in words, [word for word in words if word not in ("--json", "--help", "-h")]
    if asks_help:
        return help_on(app.actions, [word.lower() for word in words if word != "help"])
    verb, rest = words[0].lower() if words else "", words[1:]
    if verb not in app.actions.verbs and verb.partition(".")[0] in app.actions.verbs:
        verb, rest = verb.partition(".")[0], [verb.partition(".")[2], *rest]
    if not (command := _parser(app, verb)):
        raise Refused(_no_such(app, verb))
    try:
        with command.make_context(verb, list(rest)) as parsed:
            action, arguments = command.invoke(parsed)
    except (click.UsageError, click.exceptions.Exit) as error:
        cause = (
            error.format_message() if isinstance(error, click.UsageError) and rest else "It needs more words."
        )
        raise Refused(f"{cause}\n{help_on(app.actions, [verb, *rest[:1]])}") from None
    arguments = {
        name: value
        for name, value in arguments.items()
        if value not in (False, "", ()) or _matters(action, name)
    }
    action.validate(arguments)
    return Command(app, action, arguments, as_json)


def _matters(action: Action, name: str) -> bool:
    """Whether an empty value or a no says something other than leaving it out."""
    return next(one.default for one in action.parameters if one.name.rstrip("_") == name) not in (
        False,
        "",
        (),
    )


def _parser(app: App, verb: str) -> click.Command | None:
    if verb not in app.actions.verbs:
        return None

    def call(action: Action, arguments: dict[str, Any]) -> tuple[Action, dict[str, Any]]:
        return action, arguments

    command = command_for(app.actions, verb, "cli", call) or command_for(app.actions, verb, "chat", call)
    if verb == "mcp" and isinstance(command, click.Group):
        from hestia.tools.mcp.command_line import add_command

        command.add_command(add_command(partial(call, app.actions.get("mcp.add")), str))
    return command


def _no_such(app: App, verb: str) -> str:
    if verb in AT_A_TERMINAL:
        return f"Only the owner can run `hestia {verb}`, at a terminal. {AT_A_TERMINAL[verb]}"
    near = get_close_matches(verb, app.actions.verbs, n=3, cutoff=0.7)
    own = f"The owner can send /{verb} in this chat. " if verb in CHAT_COMMANDS else ""
    nearest = f"Nearest: {', '.join(near)}. " if near else ""
    return f"There is no command {verb!r}. {own}{nearest}All of them:\n{help_on(app.actions, [])}"
