"""Help on the commands, in the short form that a model needs."""

import click

from hestia.app.actions import Action, ActionDirectory
from hestia.chat.command_line import command_for
from hestia.commands.classes import declared_class

AT_A_TERMINAL = {
    "chat": "It opens a conversation like this one.",
    "completion": "It sets up the shell's completion.",
    "dashboard": "It opens the dashboard in a browser.",
    "demo": "It opens the dashboard with sample data.",
    "desktop": "It opens the dashboard in a window.",
    "eval": "It measures a model on everyday requests.",
    "restore": "`hestia restore FILE` puts a backup in place of the whole home, this conversation included.",
    "serve": "Use `gateway start`.",
    "setup": "Use `models status`, `secrets set NAME` and `models use PROVIDER:MODEL`.",
    "tui": "It opens the panels.",
    "update": "It installs the newest Hestia.",
}
"""The commands that hold a terminal, and what to say of each."""
_NOTES = {"decide": " (the owner is asked to confirm)", "never": " (only the owner can run it)"}


def help_on(actions: ActionDirectory, words: list[str]) -> str:
    verb = words[0] if words else ""
    if verb in AT_A_TERMINAL:
        return f"Only the owner can run `hestia {verb}`, at a terminal. {AT_A_TERMINAL[verb]}"
    if not (found := _commands(actions, verb) if verb in actions.verbs else []):
        return (f"There is no command {verb}. These exist:\n" if verb else "") + _overview(actions)
    one = [action for action in found if action.name == ".".join(words[:2]) or len(found) == 1]
    return "\n".join(_usage(actions, action, whole=bool(one)) for action in one or found)


def _commands(actions: ActionDirectory, verb: str) -> list[Action]:
    return [action for action in actions.under(verb).values() if {"cli", "chat"} & set(action.callers)]


def _overview(actions: ActionDirectory) -> str:
    lines = [
        f"{verb} {'|'.join(action.name.partition('.')[2] for action in found)}".strip()
        for verb in actions.verbs
        if (found := _commands(actions, verb))
    ]
    return "\n".join([*sorted(lines), "`help COMMAND` gives the arguments. `manual WORDS` explains."])


def _usage(actions: ActionDirectory, action: Action, whole: bool) -> str:
    verb, _, name = action.name.partition(".")
    command = command_for(actions, verb, "cli" if "cli" in action.callers else "chat", print)
    command = command.commands[name] if isinstance(command, click.Group) else command
    assert command is not None
    options = [one for one in command.params if isinstance(one, click.Option) and one.name != "yes"]
    words = [str(one.metavar) for one in command.params if isinstance(one, click.Argument)]
    words += [f"[{one.opts[0]}{'' if one.is_flag else ' …'}]" for one in options]
    if action.name == "mcp.add":
        words, options = ["[--env NAME] [--header NAME] NAME [COMMAND… | URL]"], []
    about = " ".join(action.doc.split()) if whole else action.doc.partition("\n")[0]
    note = _NOTES.get(declared_class(action.name) or "decide", "")
    lines = [f"{' '.join(filter(None, (verb, name, *words)))}: {about}{note}"]
    for one in options if whole else ():
        choices = "|".join(one.type.choices) if isinstance(one.type, click.Choice) else ""
        lines += (
            [f"  {one.opts[0]} {choices} {one.help or ''}".replace("  ", " ")] if one.help or choices else []
        )
    return "\n".join(lines)
