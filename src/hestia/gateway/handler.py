"""Takes one stored message to its answer. After a crash it goes on from the log, and does nothing twice."""

import asyncio
import logging
from contextlib import suppress

from msgspec.structs import replace

from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.turn import Waiting
from hestia.app.chat_wording import for_a_chat
from hestia.chat.commands import IN_PUBLIC
from hestia.chat.conversation import Conversation
from hestia.chat.requests import (
    REFUSED,
    of_this_turn,
)
from hestia.chat.slash import Offer, split_command
from hestia.core.channels import Address, Inbound, Post
from hestia.core.events import Session
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.ports.outbox import Arrival, Lane, OutboxMessage
from hestia.core.receipts import receipts_for
from hestia.core.tasks import Notification
from hestia.gateway import approvals
from hestia.gateway.connection import Connection
from hestia.gateway.desk import Desk
from hestia.gateway.intake import is_private, role_of
from hestia.gateway.live import Live
from hestia.gateway.message_turn import GO_ON, MessageTurn, context_of
from hestia.gateway.receipts import owed_from_before, with_receipts
from hestia.gateway.replies import Replies
from hestia.gateway.routing import profile_for, session_for
from hestia.gateway.webhook_tasks import start_webhook_task
from hestia.lib.errors import HestiaError, NotFound, StorageError
from hestia.tasks.outage import wait_for_model

log = logging.getLogger(__name__)


class MessageHandler:
    def __init__(self, desk: Desk, connection: Connection, arrival: Arrival) -> None:
        self._desk, self._connection, self._arrival = desk, connection, arrival
        self._replies = Replies(connection, arrival)
        self._outbox, self._app = connection.app.store.outbox, connection.app
        self._owner = role_of(connection, arrival.message) == "owner"
        self._lane: Lane | None = None
        self._failures = 0
        self._warnings: list[str] = []

    @property
    def _message(self) -> Inbound:
        return self._replies.message

    @property
    def _address(self) -> Address:
        return self._replies.address

    async def run(self) -> None:
        try:
            messages = await self._answers()
        except StorageError:
            raise
        except Exception as error:
            if not isinstance(error, HestiaError):
                log.exception("Cannot handle message %s", self._arrival.id)
            messages = await self._failure(error)
        finally:
            self._desk.stops.pop(self._arrival.id, None)
        await self._app.store.outbox.finish(self._arrival.id, messages, self._lane)

    async def _failure(self, error: Exception) -> list[OutboxMessage]:
        text = (
            str(error) if isinstance(error, HestiaError) else "An unexpected error. The daemon's log has it."
        )
        text = "\n".join([*(w for w in self._warnings if w.startswith(REFUSED)), for_a_chat(self._app, text)])
        failures = self._failures if self._message.button == GO_ON else 0
        if (
            self._lane
            and is_private(self._connection, self._message)
            and (pause := wait_for_model(error, failures))
        ):
            retry, waits = self._app.clock.now() + pause, f"model {self._arrival.id}"
            self._lane = replace(self._lane, waits=waits, retry=retry, failures=failures + 1)
            if failures and not self._replies.receipts:
                return []
            text += "\nI will keep trying, and answer when it is back."
        if is_private(self._connection, self._message):
            again = (
                f"\nIf you mean it, send it again with {error.flags}."
                if isinstance(error, Offer) and error.flags
                else ""
            )
            return [
                self._replies.reply(
                    with_receipts(
                        Post(text + again, False, OUTSIDE | PRIVATE), self._replies.receipts, OUTSIDE
                    )
                )
            ]
        # An error can name files, models and settings, which are not for others.
        await self._app.store.inbox.add(
            Notification(f"A message in {self._address} was not answered", text, to="inbox")
        )
        return (
            []
            if self._message.webhook_task
            else [self._replies.reply(Post("Sorry, I cannot do that now.", False))]
        )

    async def _answers(self) -> list[OutboxMessage]:
        message = self._message
        self._app = app = profile_for(self._connection, self._address)
        if message.webhook_task:
            await start_webhook_task(app, self._arrival, message.webhook_task)
            return []
        if message.button != GO_ON:
            if role_of(self._connection, message) is None:  # The sender was shut out while it waited.
                return []
            id = message.reply_to
            replied = (
                [one.post for one in await self._outbox.results_in(self._address, sent_as=id)] if id else []
            )
            if not self._owner and message.button:
                return [self._replies.reply(Post("Only my owner can answer that.", False))]
            if self._owner and (decision := await approvals.decision_in(app, message, replied)):
                return await self._decide(decision)
        command = split_command(message.text) if self._owner and not message.forwarded else None
        if command and not is_private(self._connection, message) and command[0] not in IN_PUBLIC:
            return await self._command_in_private()
        self._desk.stops.pop(self._arrival.id, None)  # If this is a /stop, nothing before it has obeyed it.
        session = await self._session()
        in_private = message.button != GO_ON and is_private(self._connection, message)
        if not (session.grant.public or in_private or self._replies.meant_for == "owner"):
            self._lane = Lane(self._address, app.home.profile, session.id)
            return []  # The chat has changed hands while the owner's turn waited.
        return await self._converse(session)

    async def _decide(self, decision: approvals.Decision) -> list[OutboxMessage]:
        private, lane = is_private(self._connection, self._message), await self._outbox.lane(self._address)
        try:
            posts = await approvals.carry_out(
                self._app, decision, self._arrival.id, private, lane.session if lane else None
            )
        finally:
            self._app.daemon.wake()
        return [
            replace(self._replies.reply(post), key=key) if key else self._replies.reply(post)
            for key, post in posts
        ]

    async def _session(self) -> Session:
        lane = await self._outbox.lane(self._address)
        with suppress(NotFound):
            if known := self._arrival.session or (lane and self._message.button == GO_ON and lane.session):
                return await self._app.store.log.get(known)
        return await session_for(self._app, self._connection, self._address, self._message, lane)

    async def _command_in_private(self) -> list[OutboxMessage]:
        """The owner's command in a group works as anywhere, but its answer goes where only the owner reads."""
        settings = self._connection.settings
        if not (
            chat := next(
                (c for c in (settings.home, *settings.private) if c in (*settings.private, *settings.owners)),
                "",
            )
        ):
            return [self._replies.reply(Post("Others read this chat. Write to me directly first.", False))]
        here = self._address
        self._replies.address = Address(self._connection.name, chat)
        self._replies.meant_for = "owner"
        self._replies.message = replace(
            self._message, chat=self._address.chat, thread="", group=False, extra={}
        )
        if self._arrival.session:
            session = await self._app.store.log.get(self._arrival.session)
        else:
            session = await new_session(self._app, str(here), self._app.config.workspace)
        messages = await self._converse(session, str(here))
        self._lane = self._lane if self._lane and self._lane.waits else None
        return [
            *messages,
            OutboxMessage(
                f"reply:{self._arrival.id}:aside", here, Post("I answered in our own chat.", False)
            ),
        ]

    async def _converse(self, session: Session, origin: str = "") -> list[OutboxMessage]:
        arrival, app = self._arrival, self._app

        async def keep(draft: str) -> None:
            await self._outbox.begin(arrival.id, session.id, draft)

        private = is_private(self._connection, self._message) and not session.grant.public
        owed = await owed_from_before(app, arrival, session.id) if private else []
        await keep(self._replies.draft)
        before = await self._outbox.lane(self._address)
        self._failures = before.failures if before else 0
        live = Live(self._connection, self._address, f"reply:{arrival.id}", self._replies.draft, keep)
        if private:
            self._warnings = live.warnings
            live.receipts = self._replies.receipts = owed
        watcher = Watcher(live, can_approve=not session.grant.public, origin=origin or str(self._address))
        watcher.owner_alone = private and not arrival.message.group
        chat = self._desk.chats[arrival.address] = Conversation(app, session, watcher)
        turn = MessageTurn(
            self._desk,
            self._connection,
            chat,
            arrival=replace(arrival, message=self._message),
            address=self._address,
            from_owner=self._owner,
            warnings=live.warnings,
        )
        try:
            if self._connection.channel and (play := self._connection.channel.player(self._address.chat)):
                live.speak(await context_of(chat), play)
            outcome = await turn.run()
        except BaseException as error:
            live.hush()
            if isinstance(error, asyncio.CancelledError):
                await live.end(at_once=True)
            raise
        finally:
            del self._desk.chats[arrival.address]
            self._replies.message = turn.message
            await live.end()
            self._replies.draft, self._lane = (
                live.draft,
                Lane(self._address, app.home.profile, chat.session.id),
            )
            # A command that began no turn leaves the chat waiting for what it waited for.
            if before and before.session == chat.session.id and not (chat.turns or self._message.button):
                self._lane = before
        if turn.decision:
            live.hush()
            held = [ask.id for ask in await of_this_turn(chat) if ask.kind == "approval"]
            if self._lane and (asked := [id for id in held if id in turn.decision.ids]):
                self._lane = replace(self._lane, waits=asked[0])  # It may have been asked at a terminal.
            return await self._decide(turn.decision)
        if private and chat.turns:
            self._replies.receipts += receipts_for(await app.store.changes.untold(chat.session.id))
        try:
            messages = await self._replies.written(chat, outcome, live)
            if isinstance(outcome, Waiting):
                self._lane = replace(self._lane, waits=outcome.ask.id)
            return messages + await self._replies.spoken(chat, outcome, live, messages)
        finally:
            live.hush()
