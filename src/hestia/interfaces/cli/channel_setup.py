"""`hestia gateway setup`: guides through one platform, pairs its owner, and sends a test message."""

import asyncio
import io
from datetime import datetime
from functools import partial
from typing import Any

import click

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.app.destinations import ALL, resolve
from hestia.core.channels import ChannelError, Post
from hestia.core.ports.outbox import OutboxMessage
from hestia.core.ports.store import new_id
from hestia.core.stream import Notice
from hestia.gateway.channels import kinds
from hestia.gateway.connecting import TIMEOUT, Connecting, SignsIn
from hestia.interfaces.cli.invocation import Shell
from hestia.interfaces.cli.menu import pick
from hestia.interfaces.output import tell
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.extras import Missing
from hestia.service.actions import STARTED
from hestia.service.autostart import install_once, warn_again


def channel_setup(shell: Shell) -> click.Command:
    @click.command("setup")
    @click.argument("kind", required=False)
    @click.option("--name", help="For a second channel of the same kind.")
    @click.option(
        "--set", "given", metavar="KEY=VALUE", multiple=True, help="Answer a question. May be repeated."
    )
    @click.option("--owner", metavar="ID", help="Your id on the platform, in place of pairing.")
    @click.option("--home", metavar="CHAT", help="Where results go. By default, your own chat with it.")
    @click.option(
        "--private", is_flag=True, help="Only you read the home chat, so results there may use your memory."
    )
    def command(
        kind: str | None,
        name: str | None,
        given: tuple[str, ...],
        owner: str | None,
        home: str | None,
        private: bool,
    ) -> None:
        """Connect a messaging platform, and send a test message."""
        asks = shell.at_terminal and not shell.json
        steps = Connecting(kind or (_pick() if asks else ""), name or "", shell.home.profile)
        guide = _Guide(shell, steps, asks)
        shell.run(guide.install)
        shell.run(lambda app: guide.connect(app, steps.given(given), owner, home))
        shell.run(lambda app: guide.keep_private(app, private))
        shell.run(guide.install_service)
        if asks and steps.kind.chats and not owner and not shell.run(guide.paired):
            guide.pair()
        shell.print(result := shell.run(guide.try_out), result["text"])

    command.params += shell.flags
    return command


def _pick() -> str:
    return pick("Which platform", {name: kind.label for name, kind in kinds().items()})


def _show_code(code: str, guide: str) -> None:
    import segno

    segno.make_qr(code).terminal(picture := io.StringIO(), compact=True)
    tell(picture.getvalue() + guide)


class _Guide:
    def __init__(self, shell: Shell, steps: Connecting, asks: bool) -> None:
        self._shell, self._steps, self._asks = shell, steps, asks
        self._kind, self._full, self._settings = steps.kind, steps.full, steps.settings
        self._directions = ""

    def _context(self, app: App) -> Context:
        return self._shell.context(app)

    async def install(self, app: App) -> None:
        try:
            self._steps.require_extra()
        except Missing as missing:
            if not self._asks or not click.confirm(f"{missing}\nDo that now?", True, err=True):
                raise
            await invoke(self._context(app), "extras.install", {"names": missing.extra})

    async def connect(self, app: App, given: dict[str, str], owner: str | None, home: str | None) -> None:
        steps = self._steps
        values = await steps.values(self._context(app), given, self._asks)
        channel = await steps.open(app, values)
        if isinstance(channel, SignsIn) and self._asks and "token" not in given:
            try:
                values |= await self._sign_in(channel, values["token"])
            finally:
                await channel.close()
            channel = await steps.open(app, values)
        tell(f"Connected as {await steps.check(channel)}.")
        await steps.save(app, values, owner, home)
        if directions := channel.directions():
            self._directions = directions
            tell(directions)

    async def _sign_in(self, channel: SignsIn, token: str) -> dict[str, str]:
        if token and not click.confirm("It has a token. Sign in anew?", True, err=True):
            return {}

        async def ask(question: str) -> str:
            return str(click.prompt(question, err=True))

        try:
            return await channel.sign_in(_show_code, ask)
        except ChannelError as error:
            raise Refused(f"{error} Nothing was saved.") from None

    async def keep_private(self, app: App, private: bool) -> None:
        settings = self._settings(app)
        if not settings.home or settings.home in settings.private:
            return
        if private or (
            self._asks and settings.home == ALL and click.confirm("Does it reach only you?", err=True)
        ):
            await app.config.set_async(
                {f"channels.{self._steps.name}.private": [*settings.private, settings.home]}
            )

    async def install_service(self, app: App) -> None:
        warn_again(context := self._context(app))
        await install_once(context)

    async def _start_daemon(self, app: App) -> None:
        was_running = app.daemon.running()
        await app.daemon.start()
        # For a script it runs only until the test message has gone.
        if self._shell.at_terminal and not was_running:
            self._context(app).emit(Notice(STARTED))

    async def paired(self, app: App) -> bool:
        await self._start_daemon(app)
        await self._steps.until_up(app)
        return bool(self._settings(app).owners)

    def pair(self) -> None:
        tell(f"Now write anything to it on {self._kind.label}. It answers with a code to type here.")
        question = "The code (Enter skips this)"
        while typed := click.prompt(question, "", show_default=False, err=True):
            try:
                self._shell.run(partial(self._approve, typed))
                return
            except Refused as error:
                tell(str(error))

    async def _approve(self, code: str, app: App) -> None:
        await invoke(self._context(app), "pairing.approve", {"code": code, "owner": True})

    async def try_out(self, app: App) -> dict[str, Any]:
        """The daemon sends it, so that the test is of the real path."""
        result = {"channel": self._full, "delivered": False, "directions": self._directions}
        if not self._settings(app).home:
            how = (
                "write to it and approve its code with `hestia pairing approve CODE --owner`"
                if self._kind.chats
                else "set its `home`"
            )
            if self._shell.at_terminal:
                await self._start_daemon(app)
            first = "" if app.daemon.running() else "start `hestia gateway start`, then "
            return result | {"text": f"It is saved. For messages from it, {first}{how}."}
        key, outbox, began = f"trouble:test:{new_id()}", app.store.outbox, app.clock.now()
        await outbox.queue(
            [OutboxMessage(key, resolve(app, self._full), Post("This is a test from **Hestia**. It works."))]
        )
        was_running = app.daemon.running()
        await self._start_daemon(app)
        app.daemon.wake()
        try:
            if problem := await _unsent(app, self._full, key, began):
                raise HestiaError(f"It is saved, but the test message has not gone. {problem}")
        finally:
            if not (was_running or self._shell.at_terminal):
                await app.daemon.stop()
        rest = "" if app.daemon.running() else " `hestia gateway start` keeps it connected."
        return result | {"delivered": True, "text": f"A test message has gone to {self._kind.label}.{rest}"}


async def _unsent(app: App, name: str, key: str, began: datetime) -> str:
    outbox = app.store.outbox
    for _ in range(TIMEOUT * 10):
        if (outgoing := next((one for one in await outbox.outbox(1000) if one.key == key), None)) is None:
            return ""
        if outgoing.error:
            return str(outgoing.error)
        if (now := await outbox.standing(name)).health == "refused" and now.since and now.since >= began:
            return now.detail
        await asyncio.sleep(0.1)
    return (await outbox.standing(name)).detail or "`hestia gateway status` may say why."
