"""SimpleX Chat, through the WebSocket of its terminal program, which must run on this machine."""

import asyncio
import json
import mimetypes
import re
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.core.ports.store import new_id
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.reading import corrected, skipping
from hestia.gateway.channels.sockets import Calls, Socket, connected
from hestia.gateway.channels.waiting import together
from hestia.lib.text import replace_file

Json = dict[str, Any]
_KEPT_SECONDS = 3600
_LOST = {
    "rcvDecryptionError": "I could not decrypt that message. Send it again.",
    "rcvMsgError": "I could not read that message. Send it again.",
    "rcvChatFeatureRejected": "I cannot read that kind of message, since it is turned off in this chat.",
}
"""What stands in a chat in the place of a person's message."""
_MARKS = re.compile(r"(?<!\S)(?=([*_~`#!]).*\1|\[.*\]\()", re.S)
"""It has no escape, but reads a mark only at the start of a word. Between two `#`, text would be hidden."""


class Adapter(Channel):
    # A message holds 15,602 bytes as JSON, in which a quote mark or a line's end takes two, and a mark four.
    can = Abilities(5000, "bytes", file_bytes=2**30)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        if not re.fullmatch(r"ws://(127\.0\.0\.1|localhost):\d+/?", setup.values["url"]):
            raise ChannelError(
                "auth", "Give ws://127.0.0.1:PORT. The program has no password, so it must run here."
            )
        self._calls = Calls("SimpleX")
        """Answers by their command's id, and the ends of downloads by `file:ID`."""

    async def check(self) -> str:
        """Gives its profile an address, if it has none, since that is the only way to reach it."""
        async with connected("SimpleX", self.setup.values["url"]) as socket:

            async def ask(command: str) -> Json:
                await socket.send({"corrId": (id := new_id()), "cmd": command})
                while (said := await socket.receive(60)).get("corrId") != id:
                    pass
                return dict(said["resp"])

            user = _ok(await ask("/user"))["user"]
            if not (address := (await ask(f"/_show_address {user['userId']}")).get("contactLink")):
                address = _ok(await ask(f"/_address {user['userId']}"))
                accept = {"businessAddress": False, "autoAccept": {"acceptIncognito": False}}
                _ok(await ask(f"/_address_settings {user['userId']} {json.dumps(accept)}"))
        link = address["connLinkContact"].get("connShortLink") or address["connLinkContact"]["connFullLink"]
        return f"{user['localDisplayName']}, whom your app reaches at {link} "

    async def listen(self, receiver: Receiver) -> None:
        events = asyncio.Queue[Json]()
        async with connected("SimpleX", self.setup.values["url"]) as socket:
            with self._calls.over(socket):
                await together(self._read(socket, events), self._hear(receiver, events))

    async def _read(self, socket: Socket, events: asyncio.Queue[Json]) -> None:
        while True:
            said = await socket.receive()
            key, event = said.get("corrId"), said["resp"]
            if not key and event["type"] in ("rcvFileComplete", "rcvFileSndCancelled", "rcvFileError"):
                item = event.get("chatItem") or event.get("chatItem_") or {}
                key = f"file:{item.get('chatItem', {}).get('file', {}).get('fileId')}"
            if key:
                self._calls.settle(key, event)
            else:
                events.put_nowait(event)

    async def _ask(self, command: str, unanswered: Fault = "transient") -> Json:
        id = new_id()
        return _ok(await self._calls.ask(id, {"corrId": id, "cmd": command}, unanswered, 100))

    async def _hear(self, receiver: Receiver, events: asyncio.Queue[Json]) -> None:
        user = (await self._ask("/user"))["user"]["userId"]
        missed, count = list[Json](), 0
        # Paging from an item fails once that is deleted, so more of the latest are read until a known one shows.
        while len(missed) == count and (receiver.cursor or not count):
            count = count * 4 or 20
            items = (await self._ask(f"/_get items count={count}"))["chatItems"]
            missed = sorted((one for one in items if _number(one) > int(receiver.cursor or 0)), key=_number)
        if not receiver.cursor:  # What was written before the first connection was not meant for Hestia.
            await receiver.advance(str(max(map(_number, missed), default=0)))
            missed = []
        await self._take(receiver, missed)
        await receiver.connected()
        while True:
            await asyncio.to_thread(self._tidy)
            match await events.get():
                case {"type": "newChatItems", "user": {"userId": id}, "chatItems": items} if id == user:
                    await self._take(receiver, items)
                case {"type": "chatItemUpdated", "user": {"userId": id}, "chatItem": item} if id == user:
                    await self._take_edit(receiver, item)
                case {
                    "type": "receivedGroupInvitation",
                    "user": {"userId": id},
                    "contact": by,
                    "groupInfo": group,
                }:
                    if id == user and receiver.is_owner(str(by["contactId"])):
                        await self._ask(f"/_join #{group['groupId']}")

    async def _take(self, receiver: Receiver, items: list[Json]) -> None:
        for item in items:
            with skipping("SimpleX"):
                cursor = str(max(_number(item), int(receiver.cursor)))
                message = _inbound(item["chatInfo"], item["chatItem"])
                await (receiver.take(message, cursor) if message else receiver.advance(cursor))

    async def _take_edit(self, receiver: Receiver, item: Json) -> None:
        with skipping("SimpleX"):
            meta, message = item["chatItem"]["meta"], _inbound(item["chatInfo"], item["chatItem"])
            if meta["itemEdited"] and (edit := corrected(message, meta["updatedAt"])):
                await receiver.take(edit)

    def _place(self, name: str) -> Path:
        (folder := self.setup.folder / "files" / new_id()).mkdir(0o700, parents=True)
        return folder / (re.sub(r"[^\w.-]+", "_", name)[-60:].strip(".") or "file")

    def _tidy(self) -> None:
        """The program reads a file some time after it has answered, so the copy stays for a while."""
        for folder in self.setup.folder.glob("files/*"):
            with suppress(FileNotFoundError):  # A download has just ended, and removed its folder.
                if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)

    async def send(self, part: Outbound) -> str:
        if not (chat := re.fullmatch(r"(group:)?(\d+)", part.chat)):
            raise ChannelError("rejected", "A SimpleX chat is a contact's number, or group:NUMBER.")
        message: Json = {
            "msgContent": {"type": "file" if part.file else "text", "text": _MARKS.sub("\u200b", part.text)},
            "mentions": {},
        }
        if part.file:
            path = self._place(part.file.name)
            await asyncio.to_thread(replace_file, path, part.file.data, 0o600)
            message["fileSource"] = {"filePath": str(path)}
        sent = await self._ask(
            f"/_send {'#' if chat[1] else '@'}{chat[2]} json {json.dumps([message])}", "uncertain"
        )
        return str(_number(sent["chatItems"][0]))

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        path = self._place("received")
        try:
            with self._calls.expecting(f"file:{attachment.ref}") as end:
                await self._ask(f"/freceive {int(attachment.ref)} encrypt=off {path}")
                if (await end).get("type") != "rcvFileComplete":
                    raise ChannelError("rejected", "SimpleX could not fetch it.")
            yield await asyncio.to_thread(path.read_bytes)
        finally:
            await asyncio.to_thread(shutil.rmtree, path.parent, ignore_errors=True)


def _ok(answer: Json) -> Json:
    if answer["type"] != "chatCmdError":
        return answer
    error = answer["chatError"]
    cause = next(
        (one["type"] for one in error.values() if isinstance(one, dict) and "type" in one), error["type"]
    )
    raise ChannelError(
        "transient" if cause in ("contactNotReady", "BROKER") else "rejected", f"SimpleX answered: {cause}."
    )


def _number(item: Json) -> int:
    return int(item["chatItem"]["meta"]["itemId"])


def _inbound(chat: Json, item: Json) -> Inbound | None:
    if (kind := item["content"]["type"]) not in ("rcvMsgContent", *_LOST) or "groupChatScope" in chat:
        return None
    match item["chatDir"]:
        case {"type": "directRcv"}:
            person, where = chat["contact"], (sender := str(chat["contact"]["contactId"]))
        case {"type": "groupRcv", "groupMember": person}:
            sender = str(person.get("memberContactId") or f"member:{person['groupMemberId']}")
            where = f"group:{chat['groupInfo']['groupId']}"
        case _:
            return None
    meta = item["meta"]
    id = f"{meta['itemId']}:{meta['createdAt']}"
    if kind in _LOST:
        return Inbound(id, where, sender, group=where != sender, unreadable=_LOST[kind])
    content, earlier = item["content"]["msgContent"], item.get("quotedItem", {})
    ours, file = earlier.get("chatDir", {}).get("type", "").endswith("Snd"), item.get("file")
    files = (
        [
            Attachment(
                file["fileName"],
                mimetypes.guess_type(file["fileName"])[0] or "",
                file["fileSize"],
                str(file["fileId"]),
                voice=content["type"] == "voice",
                seconds=content.get("duration", 0),
            )
        ]
        if file
        else []
    )
    text = (
        re.sub(r"^@('[^']+'|\S+)\s*", "", content["text"])
        if meta["userMention"] and not ours
        else content["text"]
    )
    live = bool(meta.get("itemLive"))  # Only its first words have come.
    return Inbound(
        id,
        where,
        sender,
        "" if live else text or ("Hello" if content["text"] and not file else ""),
        person["localDisplayName"],
        group=where != sender,
        mentioned=meta["userMention"],
        forwarded=bool(meta.get("itemForwarded")),
        unreadable=("I cannot read a live message. Send it whole." if live else ""),
        reply_to=str(earlier.get("itemId", "")) if ours else "",
        attachments=tuple(files),
        quoted="" if ours else earlier.get("content", {}).get("text", ""),
    )
