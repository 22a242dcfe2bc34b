"""`hestia chat`: one message, a pipe of messages, or the terminal chat."""

import os
import select
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from hestia.agent.own_words import own_words
from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.turn import Finished, Halted, Waiting
from hestia.app.actions import App
from hestia.chat.conversation import Conversation
from hestia.chat.dialogue import MAX_MESSAGE_CHARS
from hestia.chat.resuming import SCRIPT, TERMINAL, conversation_at, conversation_named
from hestia.chat.slash import split_command
from hestia.chat.turns import MessageExtras
from hestia.core.events import Session
from hestia.core.messages import PASTED, Image, UserMessage
from hestia.interfaces.cli.invocation import Shell
from hestia.interfaces.images import load_image
from hestia.interfaces.output import Reporter, tell
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.text import decode
from hestia.security.background import stop_background

_PIPE_SECONDS = 3
"""A script may hand down a pipe that nobody will ever write to."""


def chat(shell: Shell) -> click.Command:
    @click.command("chat")
    @click.option(
        "-q",
        "--query",
        metavar="TEXT",
        help="Send one message or slash command, and end. Piped text goes with it. With -, that is the message.",
    )
    @click.option(
        "-c",
        "--continue",
        "latest",
        is_flag=True,
        help="Go on with the terminal's conversation. With -q, with that of the last -q.",
    )
    @click.option(
        "-r",
        "--resume",
        metavar="ID",
        help="Go on with this conversation, or with that of `phone` or `terminal`.",
    )
    @click.option("-m", "--model", metavar="NAME", help="The model for a new conversation.")
    @click.option("--image", "paths", metavar="PATH", multiple=True, type=Path, help="Attach an image.")
    def command(
        query: str | None, latest: bool, resume: str | None, model: str | None, paths: list[Path]
    ) -> None:
        """Talk to Hestia."""
        if latest + (resume is not None) + (model is not None) > 1:
            raise Refused("Give only one of --continue, --resume and --model.")
        _ = shell.home
        images = [load_image(path) for path in paths]
        messages = None if query is None else [_with_input(shell, query)]
        if messages is None and (shell.json or not (shell.at_terminal and sys.stdout.isatty())):
            messages = _piped_lines(shell)
        if messages is None:
            from hestia.interfaces.cli.offer_import import offer_import

            shell.run(lambda app: offer_import(shell.context(app)))
        if shell.at_terminal and model is None and not (query or "").startswith("/"):
            from hestia.interfaces.cli.first_model import offer_model

            offer_model(shell)

        async def work(app: App) -> None:
            _ = app.config.settings
            if shell.at_terminal:
                from hestia.service.actions import revive_daemon

                await revive_daemon(shell.context(app))
            if resume is not None:
                session = await conversation_named(app, resume)
            elif latest:
                session = await conversation_at(app, TERMINAL if messages is None else SCRIPT)
            else:
                session = await new_session(app, "cli", Path.cwd(), model)
            if session.folder != str(Path.cwd()):
                tell(f"This conversation works in {session.folder}.")
            try:
                if messages is not None:
                    return await _converse(shell, app, session, messages, images)
                from hestia.interfaces.terminal.repl import repl

                return await repl(app, session, images)
            finally:
                await stop_background(None)

        shell.run(work)

    return command


def _with_input(shell: Shell, query: str) -> UserMessage:
    """Whatever is piped in is outside text. Whether the argument holds any cannot be told."""
    if query == "-":
        return UserMessage(_read_input(), typed=None if shell.at_terminal else PASTED)
    if split_command(query) or not _is_piped() or not (piped := _read_input()).strip():
        return UserMessage(query)
    own = own_words(UserMessage(query))
    return UserMessage(f"{query}\n\n{piped}", typed=f"{query}\n\n{PASTED}" if own.certain else None)


def _is_piped() -> bool:
    if not sys.stdin or sys.stdin.isatty():
        return False
    if sys.platform == "win32" or stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
        return True
    if not (ready := bool(select.select([sys.stdin], [], [], _PIPE_SECONDS)[0])):
        tell(
            f"Nothing came on standard input in {_PIPE_SECONDS} seconds, so it is not read. `-q -` waits for it."
        )
    return ready


def _read_input() -> str:
    data = sys.stdin.buffer.read(MAX_MESSAGE_CHARS * 4 + 1) if sys.stdin else b""
    if len(data) > MAX_MESSAGE_CHARS * 4:
        raise Refused(f"A message holds at most {MAX_MESSAGE_CHARS:,} characters. Name a file instead.")
    try:
        text, form = decode(data, "The input")
    except Refused as error:
        raise Refused(f'{error} Name a document instead: hestia chat -q "Summarise @report.pdf"') from None
    if form.guessed:
        tell(form.guess)
    return text


def _piped_lines(shell: Shell) -> list[UserMessage]:
    """With no terminal, each line of the input is a message."""
    lines = [] if shell.at_terminal else [line for line in _read_input().split("\n") if line.strip()]
    if not lines or (shell.json and len(lines) > 1):
        raise Refused('A chat needs a terminal. Without one, send a message: hestia chat -q "…"')
    return [UserMessage(line, typed=PASTED) for line in lines]


async def _converse(
    shell: Shell, app: App, session: Session, messages: Iterable[UserMessage], images: list[Image]
) -> None:
    reporter = Reporter(live=sys.stdout.isatty() and not shell.json, command=app.home.command)
    chat = Conversation(
        app,
        session,
        Watcher(reporter, can_approve=False, at_terminal=shell.at_terminal, owner_alone=True, place=SCRIPT),
    )
    try:
        await _send_all(shell, chat, reporter, messages, images)
    finally:
        await chat.close()


async def _send_all(
    shell: Shell, chat: Conversation, reporter: Reporter, messages: Iterable[UserMessage], images: list[Image]
) -> None:
    for message in messages:
        if message.text.strip() in ("/exit", "/quit"):
            return
        if message.typed == PASTED and await chat.is_command(message.text):
            tell('Piped text gives no commands, so this goes to the model. Give one as: hestia chat -q "/…"')
        try:
            along = MessageExtras(typed=message.typed)
            outcome = await chat.send(message.text, images, along, commands=message.typed != PASTED)
        finally:
            reporter.end_line()
        images = []
        match outcome:
            case Halted(reason):
                raise HestiaError(f"{reason} `hestia chat --resume {chat.session.id}` goes on.")
            case Waiting(ask):
                text, shown = ask.reason, False
            case Finished(text, streamed):
                shown = streamed and reporter.live
        result = {
            "session": chat.session.id,
            "text": text,
            "notices": reporter.notices,
            "receipts": reporter.receipts,
        }
        shell.print(result, "" if shown else text)
