"""What an adapter is, and the list of them. The list loads without any platform's library."""

import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from hestia.app.actions import App
from hestia.config.settings import ChannelSettings
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound

Player = Callable[[bytes], Awaitable[None]]
"""Returns when these samples have been heard. Raises ChannelError once nobody wants to hear more."""


class Field(Struct, frozen=True):
    name: str
    """`token`, `url`, `user`, `password`, or a key of `options`."""
    label: str
    secret: str = ""
    """For a secret, the name that it is kept under."""
    default: str | None = None
    """None if it must be given."""
    asked: bool = True
    """False for one that hardly anyone changes. `--set` still does."""
    unless: str = ""
    """Another field, with which this one is not needed."""


class Kind(Struct, frozen=True):
    """A row of `kinds.toml`. Its adapter is the class `Adapter` in the module of the same name."""

    label: str
    guide: str = ""
    fields: tuple[Field, ...] = ()
    extra: str = ""
    modules: tuple[str, ...] = ()
    """Those that the extra brings."""
    listens: bool = True
    chats: bool = True
    """Whether people write to it, and so pair with it."""
    scans: bool = False
    """Whether its token comes from scanning a code."""


class Setup(Struct, frozen=True):
    """All that an adapter is given. When any of it changes, the gateway makes a new one."""

    name: str
    values: dict[str, str]
    folder: Path
    """For state of its own, such as encryption keys. No tool can reach it."""


class Receiver(Protocol):
    """The gateway, as a listening adapter sees it."""

    cursor: str
    """The place that was last stored, from which to go on."""

    async def take(self, message: Inbound, cursor: str | None = None) -> bool:
        """Returns when it is on disk, so acknowledge only then. False if it was known, or turned away."""

    async def knows(self, id: str) -> bool:
        """Whether a message with this id has been stored, in the last 30 days."""

    def is_owner(self, sender: str) -> bool:
        """For such things as taking buttons away. Who is answered is the gateway's to decide."""

    async def advance(self, cursor: str) -> None: ...

    async def connected(self) -> None: ...

    async def release(self, chat: str) -> None:
        """What the adapter had told to wait for this chat may go now."""


class Request(Struct, frozen=True):
    method: str
    path: str
    """What follows `/channels/NAME/`."""
    query: str
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: bytes


class Response(Struct, frozen=True):
    status: int
    body: bytes = b""
    media_type: str = "application/json"
    headers: dict[str, str] = {}


class Channel:
    """An adapter fills in what its `can` claims. Whatever goes wrong is raised as a ChannelError."""

    can: Abilities

    def __init__(self, setup: Setup, app: App) -> None:
        self.setup, self.app = setup, app

    async def check(self) -> str:
        """Tries the credentials, and says as whom it is signed in."""
        return self.setup.name

    def directions(self) -> str:
        """What the owner must still enter at the platform, for setup to show."""
        return ""

    async def listen(self, receiver: Receiver) -> None:
        """Passes messages on until it is cancelled or fails. The gateway calls it again, after a pause."""
        await receiver.connected()

    async def answer(self, receiver: Receiver, request: Request) -> Response:
        """Takes a request to `/channels/NAME`. Anyone can send one, so verify it."""
        return Response(404)

    async def send(self, part: Outbound) -> str:
        """Returns the platform's id for the message."""
        raise ChannelError("rejected", f"{self.setup.name} cannot send.")

    def fee(self, part: Outbound) -> tuple[int, float]:
        """How many messages the platform bills for this part, and a cautious price for each in dollars."""
        return 1, 0

    async def edit(self, id: str, part: Outbound) -> None:
        """An edit that changes nothing is no error."""
        raise ChannelError("rejected", f"{self.setup.name} cannot edit.")

    async def typing(self, chat: str, thread: str) -> None:
        raise ChannelError("rejected", f"{self.setup.name} cannot show typing.")

    def player(self, chat: str) -> Player | None:
        """For one answer, while it is in a call in this chat."""
        return None

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        """The gateway stops reading at its limit."""
        yield attachment.data

    async def close(self) -> None:
        """Ends its connections."""


@cache
def kinds() -> dict[str, Kind]:
    rows = tomllib.loads(Path(__file__).with_name("kinds.toml").read_text("utf-8"))
    return msgspec.convert(rows, dict[str, Kind])


def kind_of(name: str, settings: ChannelSettings) -> str:
    return (settings.kind or name.partition("@")[0]).lower()


def setup_of(app: App, name: str, settings: ChannelSettings) -> Setup:
    """`app` is the profile whose settings hold the channel."""
    values = {key: getattr(settings, key) for key in ("token", "url", "user", "password")} | settings.options
    for field in kinds().get(kind_of(name, settings), Kind("")).fields:
        values[field.name] = values.get(field.name) or app.config.secret(field.secret) or field.default
        if values.get(field.unless):
            values[field.name] = ""
    if account := app.config.settings.accounts.get(values.get("account") or ""):
        values["signed_in"] = str(account.signed_in)  # So that a new sign-in connects it again.
    return Setup(
        name,
        {key: value for key, value in values.items() if value is not None},
        app.home.root / "channels" / name,
    )
