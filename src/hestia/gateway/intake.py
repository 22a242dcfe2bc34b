"""Who may be heard: the owner, guests, and groups when it is mentioned. A stranger gets a pairing offer alone."""

import secrets
from collections import deque
from datetime import datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from hestia.core.answers import answer_in
from hestia.core.channels import Address, Inbound, Post
from hestia.core.ports.outbox import OutboxMessage, Pairing
from hestia.core.tasks import Notification
from hestia.gateway.connection import Connection
from hestia.lib.text import shorten

PAIRING_LASTS = timedelta(hours=1)
MOST_PAIRINGS = 10
MOST_WAITING = 500
WEBHOOK_TASKS_A_MINUTE = 60
_CODE = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"

Role = Literal["owner", "guest"]


def is_private(connection: Connection, message: Inbound) -> bool:
    return message.sender in connection.settings.owners and (
        not message.group or message.chat in connection.settings.private
    )


def role_of(connection: Connection, message: Inbound) -> Role | None:
    """None for someone who is not to be answered."""
    settings = connection.settings
    if not message.verified:
        return None
    if message.sender in settings.owners:
        return "owner"
    if message.group:
        return "guest" if message.chat in settings.groups and message.chat not in settings.private else None
    return "guest" if message.sender in settings.guests else None


class Intake:
    def __init__(self) -> None:
        self._lately: dict[str, deque[datetime]] = {}

    async def admit(self, connection: Connection, message: Inbound, cursor: str | None) -> int | None:
        """Stores a message that is to be dealt with, and returns its id."""
        address, outbox = Address(connection.name, message.chat, message.thread), connection.app.store.outbox
        await _notice_company(connection, message)
        role = "guest" if message.webhook_task else role_of(connection, message)
        addressed = (
            not message.group or message.mentioned or message.button or is_private(connection, message)
        )
        if role and addressed and not (role == "guest" and self._floods(connection, message)):
            await connection.app.config.load_secrets()
            await connection.app.extensions.load()
            if role == "owner":
                await _remember_chat(connection, message)
            # It may wait behind a turn, and must not answer a request that is only shown meanwhile.
            answers = answer_in(message.text) or any(one.voice for one in message.attachments)
            follows = await outbox.keys_before(address, message.reply_to) if answers else ()
            message = replace(message, follows=tuple(follows))
            if (id := await outbox.receive(address, message, cursor, MOST_WAITING)) is not None:
                return id or None
            await _turn_away(connection, address, message)
        elif role and addressed:
            await _turn_away(connection, address, message)
        elif role is None and message.verified and not (message.group or message.button):
            await _offer_pairing(connection, address, message)
        if cursor is not None:
            await outbox.advance(connection.name, cursor)
        return None

    def _floods(self, connection: Connection, message: Inbound) -> bool:
        now = connection.app.clock.now()
        self._lately = {
            key: times for key, times in self._lately.items() if now - times[-1] < timedelta(minutes=1)
        }
        most = WEBHOOK_TASKS_A_MINUTE if message.webhook_task else connection.settings.guest_rate
        times = self._lately.setdefault(
            f"{connection.name}:{message.chat}:{message.sender}", deque(maxlen=most)
        )
        if len(times) == most and now - times[0] < timedelta(minutes=1):
            return True
        times.append(now)
        return False


async def _notice_company(connection: Connection, message: Inbound) -> None:
    """A private chat ceases to be one when someone else writes in it, or when a direct chat becomes a group."""
    settings, store = connection.settings, connection.app.store
    if message.chat not in settings.private or message.webhook_task or not message.verified:
        return
    address = Address(connection.name, message.chat)
    was_direct = await store.cursors.get(name := f"direct {address}")
    if not message.group:
        if not was_direct:
            await store.cursors.set(name, 1)
    elif was_direct or message.sender not in settings.owners:
        key = f"channels.{connection.name.partition('@')[0]}"
        changes: dict[str, object] = {f"{key}.private": [c for c in settings.private if c != message.chat]}
        await connection.remember(changes | ({f"{key}.home": None} if settings.home == message.chat else {}))
        await store.cursors.set(name, 0)
        text = (
            f"Nothing private goes there any more. If you alone read it, list it under {key}.private again."
        )
        await store.inbox.add(Notification(f"Others are in {address} now", text))
        connection.app.daemon.wake()


async def _remember_chat(connection: Connection, message: Inbound) -> None:
    """The owner's first direct chat becomes home, and a group that the owner calls it into is served."""
    settings, key = connection.settings, f"channels.{connection.name.partition('@')[0]}"
    changes: dict[str, object] = {}
    if message.group and message.chat not in (*settings.groups, *settings.private):
        changes[f"{key}.groups"] = [*settings.groups, message.chat]
    if not message.group and message.chat not in (*settings.private, *settings.owners):
        changes[f"{key}.private"] = [*settings.private, message.chat]
    if not message.group and not settings.home:
        changes[f"{key}.home"] = message.chat
    if changes:
        await connection.remember(changes)


async def _turn_away(connection: Connection, address: Address, message: Inbound) -> None:
    """Once a minute at most, since answering a flood would double it."""
    if not message.webhook_task:
        key = f"trouble:flood:{address}:{connection.app.clock.now():%F %H:%M}"
        post = Post(
            "That is too many messages at once, so the last was not taken. Send it again later.", False
        )
        await connection.app.store.outbox.queue([OutboxMessage(key, address, post)])


async def _offer_pairing(connection: Connection, address: Address, message: Inbound) -> None:
    if not connection.settings.pairing:
        return
    app, code = connection.app, "".join(secrets.choice(_CODE) for _ in range(8))
    pairing = Pairing(code, address, message.sender, shorten(message.name, 60), app.clock.now())
    if await app.store.outbox.offer(pairing, app.clock.now() - PAIRING_LASTS, MOST_PAIRINGS):
        text = (
            "I do not know you yet. If I am yours, type this pairing code within an hour where the set-up "
            "asks for it, or approve it in the dashboard under Settings → Channels. "
            f"Otherwise give my owner the code {code}."
        )
        await app.store.outbox.queue(
            [OutboxMessage(f"pairing:{code}", address, Post(text, False, extra=message.extra))]
        )
