"""The gateway as the daemon runs it: a connection for each channel, and a worker for each chat with messages."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta

from hestia.app.actions import App
from hestia.app.destinations import channels_of
from hestia.config.settings import ChannelSettings
from hestia.core.channels import Address, ChannelError, Inbound, Post
from hestia.core.ports.outbox import OutboxMessage
from hestia.gateway.channels import Request, Response, setup_of
from hestia.gateway.connection import Connection, attempt
from hestia.gateway.desk import Desk, Stop
from hestia.gateway.handler import MessageHandler
from hestia.gateway.intake import MOST_WAITING, Intake, role_of
from hestia.gateway.message_turn import GO_ON
from hestia.gateway.notifications import Forwarder
from hestia.lib.errors import Conflict, HestiaError

KEPT = timedelta(days=30)
_AFTER_A_FAULT = 5
log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, app: App) -> None:
        self._app = app.profiles.app("default")
        self._outbox = self._app.store.outbox
        self.connections: dict[str, Connection] = {}
        self._intake, self._desk = Intake(), Desk()
        self._forwarders: dict[tuple[str, str], Forwarder] = {}
        self._workers: dict[Address, asyncio.Task[None]] = {}
        self._more: set[Address] = set()
        self._bell = asyncio.Event()
        self._look_around = True
        self._tidied: datetime | None = None

    def wake(self) -> None:
        """Something may have changed outside the gateway: the settings, the inbox, a request."""
        self._look_around = True
        self._bell.set()

    async def run(self) -> None:
        """Runs until cancelled. Messages in hand are then left for the next daemon to go on with."""
        try:
            while True:
                self._bell.clear()
                try:
                    later = await self.tick()
                    seconds = max(0, (later - self._app.clock.now()).total_seconds()) if later else None
                except Exception as error:
                    log.error("The gateway: %s", error, exc_info=not isinstance(error, HestiaError))
                    seconds, self._look_around = _AFTER_A_FAULT, True
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._bell.wait()
        finally:
            await self.close()

    async def close(self) -> None:
        for worker in (workers := list(self._workers.values())):
            worker.cancel()
        await asyncio.gather(
            *workers,
            *(connection.close() for connection in self.connections.values()),
            return_exceptions=True,
        )

    async def tick(self) -> datetime | None:
        """Starts all that is due, and returns when more will be."""
        if self._look_around:
            self._look_around = False
            await self._follow_settings()
            await self._follow_store()
        return min(
            filter(None, [await connection.deliver() for connection in list(self.connections.values())]),
            default=None,
        )

    async def drain(self) -> bool:
        """Waits for the work in progress, and says whether there was any."""
        busy = [
            *self._workers.values(),
            *(task for connection in self.connections.values() for task in connection.sending.values()),
        ]
        opening = [
            connection.opened.wait()
            for connection in self.connections.values()
            if not connection.opened.is_set()
        ]
        return bool(await asyncio.gather(*busy, *opening, return_exceptions=True))

    async def answer(self, name: str, request: Request) -> Response:
        if (connection := self.connections.get(name)) is None:
            return Response(404)
        try:
            return (
                await attempt(connection.channel.answer(connection, request), "transient")
                if connection.channel
                else Response(503)
            )
        except ChannelError:
            return Response(503)

    async def _follow_settings(self) -> None:
        wanted: dict[str, tuple[App, ChannelSettings]] = {}
        for profile in self._app.profiles.names():
            app = self._app.profiles.app(profile)
            with suppress(HestiaError):  # The dispatcher reports a profile whose settings cannot be read.
                own = (
                    pair for pair in channels_of(app) if (pair[0].partition("@")[2] or "default") == profile
                )
                wanted |= {name: (app, settings) for name, settings in own}
        for name, connection in list(self.connections.items()):
            same_profile = name in wanted and wanted[name][0] is connection.app
            if same_profile and setup_of(connection.app, name, wanted[name][1]) == connection.setup:
                connection.refresh()
            else:
                await self.connections.pop(name).close()
        for name in wanted.keys() - self.connections.keys():
            self.connections[name] = Connection(
                wanted[name][0], name, wanted[name][1], self._take, self._bell.set
            )

    async def _follow_store(self) -> None:
        for profile in self._app.profiles.names():
            with suppress(HestiaError):
                app = self._app.profiles.app(profile)
                await self._forwarders.setdefault((profile, app.home.birth_id()), Forwarder(app)).forward()
        for lane in await self._outbox.answered():
            if connection := self.connections.get(lane.address.channel):
                sender, address = next(iter(connection.settings.owners), ""), lane.address
                message = Inbound(
                    f"{GO_ON} {lane.waits}", address.chat, sender, thread=address.thread, button=GO_ON
                )
                await self._outbox.receive(address, message, None, 2 * MOST_WAITING)
        for address in await self._outbox.addresses():
            self._work_in(address)
        if self._tidied is None or self._app.clock.now() - self._tidied > timedelta(days=1):
            self._tidied = self._app.clock.now()
            await self._outbox.tidy(self._tidied - KEPT)

    async def _take(self, connection: Connection, message: Inbound, cursor: str | None) -> bool:
        connection.refresh()
        if message.button == GO_ON:
            return False
        address, id = (
            Address(connection.name, message.chat, message.thread),
            await self._intake.admit(connection, message, cursor),
        )
        if id is None:
            self._bell.set()
            return False
        stops = (
            message.text.strip().lower() == "/stop"
            and role_of(connection, message) == "owner"
            and not message.forwarded
        )
        if stops:
            await self._stop(message, address, id)
        self._work_in(address)
        return True

    async def _stop(self, message: Inbound, address: Address, id: int) -> None:
        """It skips the queue for a turn that runs, and for work elsewhere that a message waits for."""

        async def confirm() -> None:
            stopped = OutboxMessage(f"reply:{id}", address, Post("Stopped.", False, extra=message.extra))
            await self._outbox.finish(id, [stopped])
            self._bell.set()

        stop = Stop(address, confirm)
        self._desk.announce(id, stop)
        if chat := self._desk.busy_for(address):
            # The turn that it ends says so. If that was only a try for the conversation, its message obeys.
            async with stop.under_way:
                await self._outbox.finish(id, [])
                with suppress(Conflict):
                    await chat.stop()
            self._desk.stops.pop(id, None)

    def _work_in(self, address: Address) -> None:
        self._more.add(address)
        if address not in self._workers and address.channel in self.connections:
            self._workers[address] = asyncio.create_task(self._work(address))

    async def _work(self, address: Address) -> None:
        try:
            while address in self._more and (connection := self.connections.get(address.channel)):
                self._more.discard(address)
                await connection.opened.wait()
                # The settings can replace the connection, or take it away, between any two messages.
                if self.connections.get(address.channel) is not connection:
                    self._more.add(address)
                elif arrival := await self._outbox.next(address):
                    await MessageHandler(self._desk, connection, arrival).run()
                    self._more.add(address)
                    self._bell.set()
        except HestiaError as error:
            log.error("Messages in %s wait: %s", address, error)
        finally:
            del self._workers[address]
