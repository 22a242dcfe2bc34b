"""Rocket.Chat: its REST API, a DDP stream of messages, and each room's history for what came while that was down."""

import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import preparing
from hestia.gateway.channels.cursors import Cursors
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, skipping, slashed, without_name
from hestia.gateway.channels.sockets import Socket, connected
from hestia.gateway.channels.waiting import read_history

Json = dict[str, Any]
_STREAM = "stream-room-messages"
_OVERTAKEN_MS = 60_000
"""A message bears the time of its sender's clock, which the server accepts if it is this near its own."""


class Adapter(Channel):
    can = Abilities(5000, "utf-16", "rocketchat", edits=7, file_bytes=100 * 2**20)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._site, self._id = setup.values["url"].rstrip("/"), setup.values["user"].strip()
        self._token, self._name = setup.values["token"].strip(), ""
        self._http = Http("Rocket.Chat", self._site, {"x-user-id": self._id, "x-auth-token": self._token})
        self._chats: dict[str, str] = {}
        """For each room, the other person's id or `room:ID`."""

    async def _call(self, method: str, path: str, json: Any = None, **more: Any) -> Json:
        answer = await self._http.request(method, f"api/v1/{path}", json, **more)
        if (body := answer.json()).get("success"):
            return body
        said = str(body.get("error") or body.get("message") or "")
        pause = re.search(r"wait (\d+) seconds", said)
        raise answer.failure(said, int(pause[1]) if pause else 0)

    async def check(self) -> str:
        self._name = (await self._call("GET", "me"))["username"]
        return f"@{self._name}"

    async def _rooms(self) -> list[Json]:
        """Not those of the live chat on a website, whose visitors choose their own ids."""
        rooms = [
            one for one in (await self._call("GET", "rooms.get"))["update"] if one["t"] in ("c", "p", "d")
        ]
        for room in rooms:
            others = [one for one in room.get("uids", ()) if one != self._id]
            self._chats[room["_id"]] = (
                others[0] if room["t"] == "d" and len(others) == 1 else f"room:{room['_id']}"
            )
        return rooms

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        async with connected("Rocket.Chat", f"ws{self._site[4:]}/websocket") as socket:
            await socket.send({"msg": "connect", "version": "1", "support": ["1"]})
            await _next(socket, "connected")
            await socket.send(
                {"msg": "method", "id": "1", "method": "login", "params": [{"resume": self._token}]}
            )
            if error := (await _next(socket, "result")).get("error"):
                raise ChannelError(
                    "transient", f"Rocket.Chat's stream refused the token: {error.get('reason')}"
                )
            await socket.send(
                {"msg": "sub", "id": "2", "name": _STREAM, "params": ["__my_messages__", False]}
            )
            await _next(socket, "ready")
            cursors, rooms = Cursors(receiver), await self._rooms()
            await cursors.begin(max((_ms(room["lm"]) for room in rooms if "lm" in room), default=0))
            for room in rooms:
                if "lm" in room and _ms(room["lm"]) > cursors.of(room["_id"]):
                    await self._catch_up(cursors, room["_id"])
            await receiver.connected()
            while True:
                message, *about = (await _next(socket, "changed"))["fields"]["args"]
                if about and about[0].get("roomParticipant") is False:
                    continue  # Open rooms that it has not joined come too.
                if message["rid"] not in self._chats:
                    await read_history(self._rooms)
                await (self._take_edit if "editedAt" in message else self._take)(cursors, message)

    async def _catch_up(self, cursors: Cursors, room: str) -> None:
        since = datetime.fromtimestamp(cursors.of(room) / 1000, UTC).isoformat(timespec="milliseconds")
        read = partial(self._call, "GET", "chat.syncMessages", query={"roomId": room, "lastUpdate": since})
        found = await read_history(read) or {}
        for message in sorted(found.get("result", {}).get("updated", ()), key=_written):
            await self._take(cursors, message)

    async def _take(self, cursors: Cursors, message: Json) -> None:
        """An old message comes again whenever it changes, as by a reaction."""
        room, time = message["rid"], _written(message)
        if room in self._chats and time > max(cursors.of(""), cursors.of(room) - _OVERTAKEN_MS):
            with skipping("Rocket.Chat"):
                await cursors.take(room, time, self._inbound(message, self._chats[room]))

    async def _take_edit(self, cursors: Cursors, message: Json) -> None:
        with skipping("Rocket.Chat"):
            room, time = message["rid"], _ms(message["editedAt"])
            if room in self._chats and time > max(cursors.of(""), cursors.of(room) - _OVERTAKEN_MS):
                edit = corrected(self._inbound(message, self._chats[room]), time)
                await cursors.take(room, cursors.of(room), edit)

    def _inbound(self, message: Json, chat: str) -> Inbound | None:
        sender, extras = message["u"]["_id"], message.get("attachments") or ()
        # An integration posts as a user, and a moderator can edit anyone's words.
        foreign = message.get("bot") or (message.get("editedBy") or message["u"])["_id"] != sender
        if sender == self._id or foreign or message.get("t", "e2e") != "e2e":
            return None
        text = message.get("msg") or next(
            (one["description"] for one in extras if one.get("description")), ""
        )
        text, named = without_name(re.sub(r"\[ \]\(\S+\)", "", text), self._name)
        files = tuple(
            Attachment(file["name"], file.get("type", ""), file.get("size", 0), file["_id"])
            for file in message.get("files") or ()
            if file.get("typeGroup") != "thumb"
        )
        return Inbound(
            id=message["_id"],
            chat=chat,
            sender=sender,
            text=slashed(text) or ("Hello" if named and not files else ""),
            name=message["u"]["username"],
            thread=message.get("tmid", ""),
            group=chat != sender,
            attachments=files,
            mentioned=any(one["_id"] == self._id for one in message.get("mentions", ())),
            quoted="\n".join(one.get("text", "") for one in extras if "message_link" in one),
            unreadable="I cannot read encrypted messages. Turn encryption off for this room."
            if "t" in message
            else "",
        )

    async def _room(self, chat: str) -> str:
        if chat.startswith("room:"):
            return chat.removeprefix("room:")
        if room := next((room for room, known in self._chats.items() if known == chat), None):
            return room
        user = (await self._call("GET", "users.info", query={"userId": chat}))["user"]
        with preparing():
            room = str((await self._call("POST", "im.create", {"username": user["username"]}))["room"]["_id"])
        self._chats[room] = chat
        return room

    async def send(self, part: Outbound) -> str:
        room, thread = await self._room(part.chat), {"tmid": part.thread} if part.thread else {}
        if part.file:
            with preparing():
                stored = await self._call("POST", f"rooms.media/{quote(room, '')}", files={"file": part.file})
            sent = await self._call(
                "POST", f"rooms.mediaConfirm/{quote(room, '')}/{stored['file']['_id']}", thread
            )
        else:
            message = {"rid": room, "msg": part.text} | thread
            sent = await self._call("POST", "chat.sendMessage", {"message": message} | _previews(part))
        return str(sent["message"]["_id"])

    async def edit(self, id: str, part: Outbound) -> None:
        change = {"roomId": await self._room(part.chat), "msgId": id, "text": part.text}
        await self._call("POST", "chat.update", change | _previews(part))

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        async for piece in self._http.stream(f"file-upload/{quote(attachment.ref, '')}/file"):
            yield piece

    async def close(self) -> None:
        await self._http.close()


async def _next(socket: Socket, kind: str) -> Json:
    # The server pings twice a minute.
    while (said := await socket.receive(120)).get("msg") != kind:
        if said.get("msg") == "ping":
            await socket.send({"msg": "pong"} | ({"id": said["id"]} if "id" in said else {}))
        elif said.get("msg") in ("nosub", "failed"):
            raise ChannelError("transient", "Rocket.Chat ended the stream of messages.")
    return said


def _previews(part: Outbound) -> Json:
    return {} if part.previews else {"previewUrls": []}


def _written(message: Json) -> int:
    return _ms(message["ts"])


def _ms(time: str | dict[str, int]) -> int:
    return time["$date"] if isinstance(time, dict) else round(datetime.fromisoformat(time).timestamp() * 1000)
