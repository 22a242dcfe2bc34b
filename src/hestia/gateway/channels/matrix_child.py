"""matrix-nio, with one account's keys. Its arguments are their folder and the homeserver's address."""

import asyncio
import io
import os
import sys
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import nio

from hestia.core.channels import ChannelError
from hestia.gateway.channels.http import Answer
from hestia.gateway.channels.matrix_events import OTHER_KINDS, Json, Room, failure
from hestia.lib.aiohttp_connector import Connector
from hestia.lib.child_server import serve
from hestia.lib.text import replace_file

_NOTHING = {"not_types": ["*"]}
_FILTER = {"presence": _NOTHING, "room": {"timeline": {"limit": 50}, "ephemeral": _NOTHING}}
_MESSAGES = ("m.room.message", "m.room.encrypted", *OTHER_KINDS)


class Client(nio.AsyncClient):  # type: ignore[misc]
    """Failures are raised and not tried again, since the gateway does that."""

    def __init__(self, folder: Path, url: str, session: dict[str, str]) -> None:
        os.umask(0o077)
        folder.mkdir(parents=True, exist_ok=True)
        config = nio.AsyncClientConfig(max_limit_exceeded=0, max_timeouts=0)
        super().__init__(url, store_path=str(folder), config=config)
        self.restore_login(**session)
        self.synced, self.sending, self.failures = asyncio.Event(), asyncio.Lock(), 0
        self._latest_file = folder / "direct.json"
        self._latest: dict[str, str] = {}
        """The room in which each person last wrote alone."""
        with suppress(FileNotFoundError, ValueError):
            self._latest = msgspec.json.decode(self._latest_file.read_bytes(), type=dict[str, str])

    async def send(self, *arguments: Any, **options: Any) -> aiohttp.ClientResponse:
        self.client_session: aiohttp.ClientSession = self.client_session or aiohttp.ClientSession(
            connector=Connector(), timeout=aiohttp.ClientTimeout(self.config.request_timeout)
        )
        try:
            response: aiohttp.ClientResponse = await super().send(*arguments, **options)
            body = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.failures += 1
            raise ChannelError(
                "transient", f"Matrix did not answer: {str(error) or 'it took too long'}."
            ) from None
        if not response.ok:
            self.failures += 1
            headers = {name.lower(): value for name, value in response.headers.items()}
            raise failure(Answer(response.status, headers, body, service="Matrix"))
        return response

    async def tend_keys(self) -> None:
        if not self.olm.account.shared:
            self.olm.users_for_key_query.add(self.user_id)
            known = (await self.keys_query()).device_keys.get(self.user_id, {}).get(self.device_id)
            if known and self.olm.account.identity_keys["ed25519"] not in known["keys"].values():
                text = "That token's device has its keys in another app. Give a password, or a new token."
                raise ChannelError("auth", text)
        if self.should_upload_keys:
            await self.keys_upload()
        if self.should_query_keys:
            await self.keys_query()
        if self.should_claim_keys:
            await self.keys_claim(self.get_users_for_key_claiming())
        await self.send_to_device_messages()

    async def timeline(self, room: str, timeline: Any, since: str) -> list[Any]:
        """A sync holds only the last events of a room, so the gap is read back, as far as the invitation."""
        events, start = list(timeline.events), timeline.limited and since and timeline.prev_batch
        while start:
            try:
                page = await self.room_messages(room, start, since, limit=200)
            except ChannelError as error:
                if error.fault != "rejected":
                    raise
                break
            events, start = [*reversed(page.chunk), *events], page.end
        invited = [
            number
            for number, event in enumerate(events)
            if isinstance(event, nio.RoomMemberEvent)
            and (event.state_key, event.membership) == (self.user_id, "invite")
        ]
        return [
            event
            for event in events[max(invited, default=0) :]
            if event.source.get("type") in _MESSAGES and event.source.get("sender") != self.user_id
        ]

    def opened(self, event: Any, room: str) -> Any:
        if isinstance(event, nio.MegolmEvent):
            with suppress(nio.EncryptionError):
                event.room_id = room
                return self.decrypt_event(event)
        return event

    def alone_with(self, person: str, room: str) -> bool:
        return room in self.rooms and self.rooms[room].users.keys() == {self.user_id, person}

    def heard(self, person: str, room: str) -> None:
        if self.alone_with(person, room) and self._latest.get(person) != room:
            self._latest[person] = room
            replace_file(self._latest_file, msgspec.json.encode(self._latest), 0o600)

    async def room_for(self, chat: str, within: str = "") -> str:
        try:
            await asyncio.wait_for(self.synced.wait(), 30)
        except TimeoutError:
            raise ChannelError("transient", "Matrix is not connected yet.") from None
        if not chat.startswith("@"):
            room = (await self.room_resolve_alias(chat)).room_id if chat.startswith("#") else chat
            if room not in self.rooms:
                raise ChannelError("rejected", f"Hestia is not in the room {chat}. Invite it there.")
            return str(room)
        for room in [within] if within else [self._latest.get(chat, ""), *self.rooms]:
            if self.alone_with(chat, room):
                return str(room)
        if within:
            raise ChannelError("rejected", "Others have come into that room.")
        sealed = [nio.EnableEncryptionBuilder().as_dict()]
        made = await self.room_create(is_direct=True, invite=[chat], initial_state=sealed)
        for _ in range(100):
            if self.alone_with(chat, made.room_id):
                return str(made.room_id)
            await asyncio.sleep(0.1)
        raise ChannelError("transient", f"The room with {chat} is not ready yet.")

    async def share_key(self, room: str) -> None:
        """nio takes a key for shared even if sending it failed, and then nobody could read what follows."""
        if not self.rooms[room].members_synced:
            await self.joined_members(room)
        if self.should_query_keys:
            await self.keys_query()
        if self.olm.should_share_group_session(room):
            before = self.failures
            try:
                await self.share_group_session(room, ignore_unverified_devices=True)
            finally:
                self.sharing_session.pop(room, None)
            if self.failures != before:
                self.invalidate_outbound_session(room)
                raise ChannelError("transient", "The room's key could not be shared.")


_clients: dict[str, Client] = {}


def answering(function: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[tuple[str, Any, float]]]:
    """Gives it the session's client, and answers with a fault, a value or its text, and seconds to wait."""

    @wraps(function)
    async def answer(session: dict[str, str], **arguments: Any) -> tuple[str, Any, float]:
        if (token := session["access_token"]) not in _clients:
            _clients[token] = Client(Path(sys.argv[1]), sys.argv[2], session)
        try:
            return "", await function(_clients[token], **arguments), 0
        except ChannelError as error:
            return error.fault, str(error), error.retry_after

    return answer


@answering
async def sync(client: Client, since: str, wait: int) -> Json:
    found: dict[str, list[Any]] = {}
    invitations = []
    await client.tend_keys()
    for _ in range(3):  # A key may come a little after its message.
        client.next_batch = (
            ""  # Or nio passes over an answer that it has seen, which may not have been stored.
        )
        whole = not client.synced.is_set()
        news = await client.sync((0 if whole else wait * 1000) or 1, _FILTER, since or None, whole or None)
        for room in news.rooms.leave:
            client.rooms.pop(room, None)
        for room, joined in news.rooms.join.items():
            found.setdefault(room, []).extend(
                await client.timeline(room, joined.timeline, since) if since else ()
            )
        invitations += [
            (room, event.sender, event.content.get("is_direct") is True)
            for room, invited in news.rooms.invite.items()
            for event in invited.invite_state
            if isinstance(event, nio.InviteMemberEvent) and event.state_key == client.user_id
        ]
        client.synced.set()
        found = {
            room: [client.opened(one, room) for one in found[room]] for room in found if room in client.rooms
        }
        since, wait = news.next_batch, 2
        if not any(isinstance(event, nio.MegolmEvent) for events in found.values() for event in events):
            break
    rooms = []
    for room, events in filter(lambda pair: pair[1], found.items()):
        client.heard(events[-1].source.get("sender"), room)
        members = {id: user.display_name or "" for id, user in client.rooms[room].users.items()}
        rooms.append(Room(room, members, [event.source for event in events]))
    return {"next": since, "rooms": rooms, "invitations": invitations}


@answering
async def send(
    client: Client, chat: str, within: str, content: Json, transaction: str, file: str | None
) -> str:
    room = await client.room_for(chat, within)
    if file is not None:
        data, sealed = b64decode(file), client.rooms[room].encrypted
        kind = content["info"]["mimetype"] or "application/octet-stream"
        kept, keys = await client.upload(io.BytesIO(data), kind, encrypt=sealed, filesize=len(data))
        content |= {"file": keys | {"url": kept.content_uri}} if sealed else {"url": kept.content_uri}
    async with client.sending:
        if client.rooms[room].encrypted:
            await client.share_key(room)
        if chat.startswith("@") and not client.alone_with(chat, room):
            raise ChannelError("transient", "Others have come into that room.")
        sent = await client.room_send(room, "m.room.message", content, transaction, True)
    return f"{room} {sent.event_id}"


@answering
async def typing(client: Client, chat: str, seconds: float) -> None:
    await client.room_typing(await client.room_for(chat), timeout=int(seconds * 1000))


@answering
async def unseal(client: Client, data: str, file: Json) -> str:
    try:
        keys = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
        return b64encode(nio.crypto.decrypt_attachment(b64decode(data), *keys)).decode()
    except (nio.EncryptionError, KeyError, TypeError, ValueError):
        raise ChannelError("rejected", "It could not be decrypted. Send it again.") from None


if __name__ == "__main__":
    serve(sync, send, typing, unseal)
