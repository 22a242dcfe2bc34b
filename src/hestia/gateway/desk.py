"""What the workers of all chats share: who has which conversation, and the owner's /stop."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct, field

from hestia.agent.run import Watcher
from hestia.chat.conversation import Conversation
from hestia.core.channels import Address
from hestia.core.ports.outbox import Arrival
from hestia.lib.errors import Conflict

_BUSY_SECONDS = 1


class Stop(Struct):
    """The owner's /stop, from its arrival until something has obeyed it."""

    address: Address
    confirm: Callable[[], Awaitable[None]]
    obeyed: bool = False
    under_way: asyncio.Lock = field(default_factory=asyncio.Lock)


class Desk:
    """What the chats' workers share."""

    def __init__(self) -> None:
        self.chats: dict[Address, Conversation] = {}
        """Those with a message in hand, for /stop to find."""
        self.stops: dict[int, Stop] = {}
        """By their place among the arrivals."""
        self._waiting: set[asyncio.Event] = set()

    def busy_for(self, address: Address) -> Conversation | None:
        """The turn that /stop in this chat means."""
        return chat if (chat := self.chats.get(address)) and chat.busy else None

    def announce(self, id: int, stop: Stop) -> None:
        self.stops[id] = stop
        for waiting in self._waiting:
            waiting.set()

    async def wait_a_while(self, arrival: Arrival, chat: Conversation) -> None:
        """Pauses a message whose conversation a terminal, a goal or another chat has.

        The message itself obeys a /stop that came after it. So it finds one whenever that came, and cannot
        overtake it.
        """
        if not (stop := self._stop_after(arrival)):
            self._waiting.add(woken := asyncio.Event())
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), _BUSY_SECONDS)
            finally:
                self._waiting.discard(woken)
            stop = self._stop_after(arrival)
        if stop:
            stop.obeyed = True
            async with stop.under_way:
                with suppress(Conflict):  # Other work has taken the conversation already.
                    await Conversation(chat.app, chat.session, Watcher()).stop()
                await stop.confirm()
            self.stops = {id: other for id, other in self.stops.items() if other is not stop}

    def _stop_after(self, arrival: Arrival) -> Stop | None:
        later = (stop for id, stop in self.stops.items() if id > arrival.id and not stop.obeyed)
        return next((stop for stop in later if stop.address == arrival.address), None)
