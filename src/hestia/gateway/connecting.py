"""Connects a messaging platform. Nothing is saved until the platform has accepted it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App, Context, about, action
from hestia.app.destinations import ALL, channels_of
from hestia.app.forms import filled
from hestia.app.reach import require_owners_browser
from hestia.config.settings import ChannelSettings
from hestia.core.channels import ChannelError
from hestia.core.forms import Form, FormField
from hestia.core.grants import CONTROL, READ
from hestia.core.stream import Notice, discard
from hestia.gateway.channels import Channel, kinds, setup_of
from hestia.gateway.channels.loader import open_channel
from hestia.gateway.connection import attempt
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.extras import require
from hestia.service.actions import ensure_service

TIMEOUT = 30
_DIRECT = ("token", "url", "user", "password")


@runtime_checkable
class SignsIn(Protocol):
    """An adapter whose token comes from a dialogue with its owner, such as scanning a code."""

    async def sign_in(
        self, show: Callable[[str, str], None], ask: Callable[[str], Awaitable[str]]
    ) -> dict[str, str]:
        """`show` takes the text of a QR code, and what to do with it."""


class Connecting:
    """The steps, which `hestia gateway setup` at a shell puts its own questions between."""

    def __init__(self, called: str, name: str, profile: str) -> None:
        self.called, self.name = called.lower(), (name or called).lower()
        if self.called not in kinds():
            raise Refused(f"Name a platform: {', '.join(kinds())}.")
        if not re.fullmatch(r"(?!(inbox|local|origin|all)$)[a-z][a-z0-9_-]{0,30}", self.name):
            raise Refused(
                "A channel's name has small letters, digits, - and _, and is not inbox, local or origin."
            )
        self.kind = kinds()[self.called]
        self.full = self.name + (f"@{profile}" if profile != "default" else "")

    def settings(self, app: App) -> ChannelSettings:
        return dict(channels_of(app)).get(self.full, ChannelSettings())

    def require_extra(self) -> None:
        require(self.kind.extra, self.kind.label, *self.kind.modules)

    def given(self, pairs: tuple[str, ...]) -> dict[str, str]:
        given = dict(pair.partition("=")[::2] for pair in pairs)
        if unknown := given.keys() - {field.name for field in self.kind.fields}:
            names = ", ".join(field.name for field in self.kind.fields)
            raise Refused(f"{self.kind.label} has no {unknown.pop()}. It has: {names}.")
        return given

    async def values(self, context: Context, given: dict[str, str], asks: bool) -> dict[str, str]:
        old, fields = self.settings(context.app), self.kind.fields
        known = {field.name: field.default for field in fields if field.default is not None}
        # A second channel of a kind must not be offered the first one's key.
        known |= (
            setup_of(context.app, self.called, old).values if self.name == self.called or old.kind else {}
        )
        needed = [field for field in fields if not (known | given).get(field.unless)]
        asked = tuple(
            FormField(
                field.name,
                field.label[:1].upper() + field.label[1:],
                hidden=bool(field.secret),
                default="" if field.secret else known.get(field.name, ""),
            )
            for field in needed
            if field.asked and field.name not in given
        )
        if asks and asked:
            server = f" at {given['url']}" if "url" in given else ""
            typed = await filled(
                context, Form(f"Connect {self.kind.label}{server}", asked, self.kind.guide.strip())
            )
            given = given | {name: value for name, value in typed.items() if value}
        for field in needed:
            if field.name not in known | given:
                how = f": --set {field.name}=…" + (f", or {field.secret}" if field.secret else "")
                raise Refused(f"Give its {field.label}{'. Nothing was saved.' if asks else how}")
        return {
            field.name: (known | given)[field.name].strip() if field in needed else "" for field in fields
        }

    async def open(self, app: App, values: dict[str, str]) -> Channel:
        options = self.settings(app).options | values
        return await open_channel(app, self.full, ChannelSettings(self.called, options=options))

    async def check(self, channel: Channel) -> str:
        """Who it is connected as."""
        try:
            return await attempt(channel.check(), "transient", TIMEOUT)
        except ChannelError as error:
            raise Refused(f"{error} Nothing was saved.") from None
        finally:
            await channel.close()

    async def save(self, app: App, values: dict[str, str], owner: str | None, home: str | None) -> None:
        old = self.settings(app)
        changes: dict[str, Any] = {"kind": self.called, "enabled": None}
        options = dict(old.options)
        for field in self.kind.fields:
            value: str | None = None if values[field.name] == field.default else values[field.name]
            if field.secret and value:
                own = f"{self.name}_{field.name}".upper().replace("-", "_")
                await app.config.set_secret_async(
                    variable := field.secret if self.name == self.called else own, value
                )
                value = f"${{{variable}}}"
            if field.name in _DIRECT:
                changes[field.name] = value
            else:
                options = {key: kept for key, kept in (options | {field.name: value or ""}).items() if kept}
        changes |= {"options": options or None}
        changes |= (
            {"owners": list(dict.fromkeys((*old.owners, owner))), "home": old.home or owner} if owner else {}
        )
        home = home or (None if self.kind.listens else old.home or ALL)
        changes |= {"home": home} if home else {}
        await app.config.set_async({f"channels.{self.name}.{key}": value for key, value in changes.items()})

    async def until_up(self, app: App) -> None:
        """Some platforms do not keep what is written before the first connection."""
        app.daemon.wake()
        for _ in range(TIMEOUT * 10):
            if (now := await app.store.outbox.standing(self.full)).health == "up":
                return
            await asyncio.sleep(0.1)
        raise HestiaError(f"It is saved, but has not connected. {now.detail}")


class Connected(Struct, frozen=True):
    channel: str
    account: str
    needs_pairing: bool
    directions: str = ""
    warning: str | None = None


def _show(done: Connected) -> str:
    pair = (
        "The owner now writes anything to it there. It answers with a code, which they type here for: "
        "hestia pairing approve CODE --owner"
    )
    lines = (f"{done.channel} is connected as {done.account}.", done.directions, done.warning)
    return "\n".join(filter(None, (*lines, pair if done.needs_pairing else "")))


@action("gateway.setup", [CONTROL], callers=("cli", "api"), show=_show)
async def setup(
    context: Context,
    kind: str,
    *,
    name: Annotated[str, about("For a second channel of the same kind.")] = "",
    set: Annotated[tuple[str, ...], about("KEY=VALUE, such as url=… for a server of your own.")] = (),
    home: Annotated[str, about("Where results go. By default, your own chat with it.")] = "",
) -> Connected:
    """Connect a messaging platform. It asks for the token itself, and tries it before it is saved."""
    app, steps = context.app, Connecting(kind, name, context.app.home.profile)
    steps.require_extra()
    values = await steps.values(context, steps.given(set), asks=True)
    if isinstance(channel := await steps.open(app, values), SignsIn) and not values.get("token"):
        await channel.close()
        raise Refused(
            f"{steps.kind.label} shows a code to scan, which a chat cannot. "
            f"The owner does it with: hestia gateway setup {steps.called}"
        )
    return await _connected(context, steps, channel, values, home)


@action("gateway.scan", [CONTROL], callers=("api",))
async def scan(context: Context, kind: str, *, name: str = "", set: tuple[str, ...] = ()) -> Connected:
    """Connect a platform by the code that it shows, unless `set` gives a token."""
    require_owners_browser(context)
    app, steps = context.app, Connecting(kind, name, context.app.home.profile)
    steps.require_extra()
    values = await steps.values(context, given := steps.given(set), asks=True)
    if isinstance(channel := await steps.open(app, values), SignsIn) and "token" not in given:
        try:
            values |= await _scanned(context, channel, f"Connect {steps.kind.label}")
        finally:
            await channel.close()
        channel = await steps.open(app, values)
    return await _connected(replace(context, emit=discard), steps, channel, values, "")


async def _scanned(context: Context, channel: SignsIn, title: str) -> dict[str, str]:
    import segno

    shown: list[asyncio.Task[dict[str, str]]] = []

    def show(code: str, guide: str) -> None:
        picture = segno.make_qr(code).png_data_uri(scale=6)
        shown.append(asyncio.create_task(filled(context, Form(title, (), guide, picture=picture))))

    async def ask(question: str) -> str:
        return (await filled(context, Form(title, (FormField("answer", question, hidden=False),))))["answer"]

    try:
        return await channel.sign_in(show, ask)
    except ChannelError as error:
        raise Refused(f"{error} Nothing was saved.") from None
    finally:
        for form in shown:
            form.cancel()


async def _connected(
    context: Context, steps: Connecting, channel: Channel, values: dict[str, str], home: str
) -> Connected:
    app = context.app
    account = await steps.check(channel)
    await steps.save(app, values, None, home)
    if directions := channel.directions():
        context.emit(Notice(directions))
    if not (warning := await ensure_service(context)):
        await steps.until_up(app)
    needs_pairing = steps.kind.chats and not steps.settings(app).owners
    return Connected(steps.full, account, needs_pairing, directions, warning)


class Platform(Struct, frozen=True):
    kind: str
    label: str
    more: list[FormField]
    """What it does not ask for, and `set` may give."""
    scans: bool


@action("gateway.platforms", [READ], callers=("api",))
async def platforms(context: Context) -> list[Platform]:
    """List the platforms that can be connected."""
    return [
        Platform(
            name,
            kind.label,
            [
                FormField(
                    one.name, one.label[:1].upper() + one.label[1:], bool(one.secret), one.default or ""
                )
                for one in kind.fields
                if not one.asked
            ],
            kind.scans,
        )
        for name, kind in kinds().items()
    ]
