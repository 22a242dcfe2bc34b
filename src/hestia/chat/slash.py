"""Slash commands: reading one, and running the verbs that the command line also has."""

import re
from difflib import get_close_matches
from typing import Any

import click

from hestia.agent.invoke import invoke
from hestia.app.actions import ActionDirectory, Context
from hestia.chat.command_line import command_for, summary
from hestia.lib.errors import DidYouMean, Refused
from hestia.lib.patterns import lazy_pattern

CHAT_COMMANDS = {
    "remember": "TEXT: save it for every later chat.",
    "goal": "TEXT: work until it is achieved. Also: status, pause, resume, clear.",
    "subgoal": "TEXT: add a condition to the goal. Also: remove N, clear.",
    "new": "Start a new conversation.",
    "resume": "[ID, terminal or phone]: go back to a conversation, or list them.",
    "undo": "[N|ID]: take back your last N messages and what they changed, or one change.",
    "retry": "Take back what your last message changed, and answer it again.",
    "compress": "[FOCUS]: summarise the conversation so far, to make room.",
    "model": "[PROVIDER:MODEL|default]: show or change this conversation's model.",
    "stop": "End the turn and its processes.",
    "approve": "[ID|all] [session|always]: allow what waits.",
    "deny": "[ID|all]: refuse what waits.",
    "welcome": "Go through the first set-up, or go on with it.",
    "help": "List the commands.",
}
_ORDERS = {"goal": ("status", "pause", "resume", "clear"), "subgoal": ("remove", "clear")}


class Offer(Refused):
    """A refusal that comes with a whole call, which an interface may offer the owner to confirm."""

    def __init__(self, message: str, action: str, arguments: dict[str, Any], question: str) -> None:
        super().__init__(message)
        self.question = question
        self.action = action
        self.arguments = arguments

    @property
    def flags(self) -> str:
        """What to add to the command to confirm it, if that is all that it takes."""
        expect = f" --expect {code}" if (code := self.arguments.get("expect")) else ""
        return f"--yes{expect}" if "yes" in self.arguments else ""


_WORD = lazy_pattern(r"""(?:(--[\w-]+=)?(["“'‘])|\S)\S*""")
_CLOSING = {pair[0]: re.compile(rf"{pair[1]}(?!\S)") for pair in ('""', "“”", "''", "‘’")}


def split_command(text: str) -> tuple[str, str] | None:
    """The name and the rest of a slash command. A message that begins with a path is not one."""
    found = re.fullmatch(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", text.strip(), re.S)
    return (found[1].lower(), found[2] or "") if found else None


def split_words(text: str) -> list[str]:
    """Splits as a shell would, except that an apostrophe or a backslash is only a character."""
    words, at, unclosed = [], 0, set()
    while word := _WORD.search(text, at):
        flag, quote, closing = word[1] or "", word[2], None
        if quote and quote not in unclosed and not (closing := _CLOSING[quote].search(text, word.end(2))):
            unclosed.add(quote)
        words.append(flag + text[word.end(2) : closing.start()] if closing else word[0])
        at = (closing or word).end()
    return words


def commands(actions: ActionDirectory) -> dict[str, str]:
    """Every slash command, with a line of help."""
    verbs = [
        v for v in actions.verbs if any("chat" in action.callers for action in actions.under(v).values())
    ]
    return CHAT_COMMANDS | {verb: summary(actions, verb) for verb in verbs if verb not in CHAT_COMMANDS}


def subcommands(actions: ActionDirectory, verb: str) -> dict[str, str]:
    """The words that can follow a slash command, each with a line of help."""
    found = actions.under(verb).items() if verb in actions.verbs else ()
    return dict.fromkeys(_ORDERS.get(verb, ()), "") | {
        name.partition(".")[2]: action.doc.partition("\n")[0]
        for name, action in found
        if "." in name and "chat" in action.callers
    }


async def run_verb(context: Context, verb: str, rest: str) -> str:
    actions = context.app.actions
    command = command_for(actions, verb, "chat", lambda *call: call) if verb in actions.verbs else None
    if command is None:
        near = get_close_matches(verb, commands(actions), n=1)
        raise Refused(
            f"There is no command /{verb}. "
            + (f"Did you mean /{near[0]}?" if near else "Try /help, or ask in your own words.")
        )
    words = split_words(rest)
    if words == ["help"] or "--help" in words or (not words and _needs_a_word(command)):
        return _help(command, verb, words)
    try:
        with command.make_context(f"/{verb}", words) as parsed:
            action, arguments = command.invoke(parsed)
    except click.UsageError as error:
        usage = error.ctx.get_usage() if error.ctx else ""
        raise Refused(f"{error.format_message()}\n{usage}".strip()) from None
    try:
        return str(action.show(await invoke(context, action.name, arguments)))
    except DidYouMean as offer:
        raise Offer(offer.plan, action.name, arguments | offer.arguments, offer.question) from None


def _needs_a_word(command: click.Command) -> bool:
    return isinstance(command, click.Group) and not {"list", "status", "get"} & set(command.commands)


def _help(command: click.Command, verb: str, words: list[str]) -> str:
    context = click.Context(command, info_name=f"/{verb}")
    if isinstance(command, click.Group) and words and (inner := command.get_command(context, words[0])):
        context = click.Context(inner, context, words[0])
    return context.get_help()
