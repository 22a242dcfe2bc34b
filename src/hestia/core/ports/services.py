"""What Hestia needs from the world, apart from the store."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec import Struct

from hestia.core.messages import Reply, Request, Usage
from hestia.core.stream import Emit

if TYPE_CHECKING:
    from hestia.lib.http_response import Response


class Price(Struct, frozen=True):
    """In USD per million tokens."""

    input: float = 0
    output: float = 0
    cached: float = 0
    cache_write: float = 0
    long: "tuple[int, Price] | None" = None
    """Some models charge another price for the whole of a request whose input passes this many tokens."""
    guessed: bool = False

    def of(self, usage: Usage) -> float:
        """What these tokens cost, in USD."""
        if self.long and usage.input > self.long[0]:
            return self.long[1].of(usage)
        fresh = max(0, usage.input - usage.cached - usage.cache_write)
        sent = fresh * self.input + usage.cached * self.cached + usage.cache_write * self.cache_write
        return (sent + usage.output * self.output) / 1e6


CAUTIOUS = Price(10, 50, 1, 12.5, guessed=True)
"""For a hosted model whose price is not known. It is above that of every model that Hestia suggests."""

Attempt = Callable[[Request, Emit], Awaitable[Reply]]
"""One try at a reply, which may be paid for even if it fails."""
Around = Callable[[Attempt, Request, Emit], Awaitable[Reply]]
"""Makes an attempt on the model's behalf, so that the meter sees every one."""


def directly(attempt: Attempt, request: Request, emit: Emit) -> Awaitable[Reply]:
    return attempt(request, emit)


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def reference(self) -> str:
        """`provider:model`, which `Models.get` resolves to this model."""

    @property
    def max_output(self) -> int:
        """The most tokens that a reply has when the request sets no limit. They count against the window."""

    @property
    def price(self) -> Price | None:
        """All zero for a local engine, and None for a server of the owner's own that may or may not be free."""

    @property
    def context_length(self) -> int:
        """In tokens."""

    @property
    def small(self) -> bool:
        """It gets a short prompt and a few flat tools, and its output is constrained by a schema."""

    @property
    def tiny(self) -> bool:
        """Small, and too small to be trusted with tools or side work. It only talks."""

    async def reply(self, request: Request, emit: Emit, around: Around = directly) -> Reply:
        """Streams one complete reply, retrying what is worth retrying. Raises ModelError."""


class Choice(Struct, frozen=True):
    """A provider, as `hestia setup` offers it."""

    provider: str
    label: str
    key_variable: str | None = None
    """Where its key is, or belongs. None for a provider that has no key of its own."""
    ready: bool = False
    """It needs nothing from the owner: its key is set, or it is running with a chat model, or it needs neither."""
    base_url: str | None = None
    """Worth saving only where there is no key variable. `custom` has none, and the owner gives it."""
    models: tuple[str, ...] = ()
    """What a server holds, or else suggestions. Best first."""
    download: str = ""
    """What its first use must fetch, such as `1.3 GB or more`."""

    @property
    def state(self) -> str:
        if self.download:
            return f"must download {self.download}"
        return "ready" if self.ready else ""


class Http(Protocol):
    def request(
        self,
        url: str,
        headers: dict[str, str],
        body: bytes | None,
        timeout: float,
        method: str = "",
        once: bool = False,
    ) -> "AbstractAsyncContextManager[Response]": ...


class Offered(Struct, frozen=True):
    reference: str
    price: Price | None


class Models(Protocol):
    async def get(self, name: str | None, emit: Emit) -> Model:
        """`provider:model`, `provider:`, a model of the configured provider, or the default.

        A first run chooses the default here.
        """

    def is_chosen(self) -> bool:
        """Whether there is a default, so that `get` would choose and download nothing."""

    async def choices(self) -> list[Choice]:
        """Every provider, in the order that a first run tries them."""

    async def offers(self) -> list[Offered]:
        """The models that could be used at once: those of the servers in the settings, and of providers with a key."""

    def under(self, config: Any) -> "Models":
        """The same with another `Config`. The caller closes it."""

    def transport(self) -> Http:
        """The connections that are kept open until `close`. Other services' requests may share them."""

    async def close(self) -> None: ...


class DaemonInfo(Struct, frozen=True):
    pid: int
    url: str
    started: datetime


class Daemon(Protocol):
    def running(self) -> bool: ...

    def info(self) -> DaemonInfo | None:
        """None until it is up."""

    def wake(self) -> None:
        """Tells the daemon, if there is one, to look at the store again."""

    async def start(self) -> None:
        """Starts it in the background and waits until it is up."""

    async def stop(self) -> None: ...

    def keep_stopped(self) -> None:
        """Notes that the owner wants it stopped, which holds until it next starts."""

    def stopped_by_owner(self) -> bool: ...

    def order(self, what: Literal["stop", "restart"]) -> None:
        """Does not wait, so the daemon can say it to itself. It restarts in place, as the same process."""
