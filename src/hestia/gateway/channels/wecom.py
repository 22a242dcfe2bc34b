"""WeCom: a smart robot in API mode. Everything but downloads goes over its one long connection."""

import asyncio
import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from contextlib import suppress
from email.message import Message
from typing import Any
from urllib.parse import unquote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.core.ports.store import new_id
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import Piece, assembled, is_picture, named, secured
from hestia.gateway.channels.ciphers import decrypted
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import skipping
from hestia.gateway.channels.sockets import Calls, Socket, connected
from hestia.gateway.channels.waiting import together

Json = dict[str, Any]
_CHUNK = 512 * 1024
_MOST_BUTTONS = 6
_HEARTBEAT_SECONDS = 30
_FAULTS: dict[int, Fault] = {-1: "transient", 45009: "wait"}
_NAMES = {"image": "picture.jpg", "video": "video.mp4", "file": "file"}


class Adapter(Channel):
    can = Abilities(4000, markup="entities", buttons=True, file_bytes=20 * 2**20, unfurls=True, gap=2)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._url, self._id = setup.values["url"], setup.values["user"].strip()
        if not self._url.startswith(("ws://", "wss://")):
            raise ChannelError("auth", "The address of WeCom's long connection must begin with wss://.")
        self._calls, self._http = Calls("WeCom"), Http("WeCom", f"http{self._url[2:]}")
        self._worded: dict[str, str] = {}
        """For each chat, the part whose text has gone while its buttons have not."""

    async def _subscribe(self, socket: Socket) -> None:
        keys = {"bot_id": self._id, "secret": self.setup.values["token"].strip()}
        await socket.send(_frame("aibot_subscribe", keys))
        _read(await socket.receive(20), "auth")

    async def check(self) -> str:
        async with connected("WeCom", self._url, pings=False) as socket:
            await self._subscribe(socket)
        return f"the robot {self._id}"

    async def listen(self, receiver: Receiver) -> None:
        events = asyncio.Queue[Json]()
        async with connected("WeCom", self._url, pings=False) as socket:
            await self._subscribe(socket)
            await receiver.connected()
            with self._calls.over(socket):
                beating = socket.beat(_HEARTBEAT_SECONDS, lambda: _frame("ping"))
                await together(beating, self._sort(socket, events), self._hear(receiver, events))

    async def _sort(self, socket: Socket, events: asyncio.Queue[Json]) -> None:
        try:
            while True:
                match frame := await socket.receive(3 * _HEARTBEAT_SECONDS):
                    case {"body": {"event": {"eventtype": "disconnected_event"}}}:
                        raise ChannelError("transient", "Another program has connected as this WeCom robot.")
                    case {"cmd": "aibot_msg_callback" | "aibot_event_callback"}:
                        events.put_nowait(frame)
                    case {"headers": {"req_id": id}}:
                        self._calls.settle(id, frame)
        except ChannelError:
            await events.join()  # WeCom will not send them again.
            raise

    async def _hear(self, receiver: Receiver, events: asyncio.Queue[Json]) -> None:
        while True:
            frame = await events.get()
            with skipping("WeCom"):
                await self._take(receiver, frame)
            events.task_done()

    async def _take(self, receiver: Receiver, frame: Json) -> None:
        body = frame["body"]
        if frame["cmd"] == "aibot_msg_callback":
            own = await self._pieces(body)
            if body.get("chattype") == "group" and own and isinstance(own[0], str):
                own[0] = re.sub(r"^\s*@\S+\s*", "", own[0])
            await receiver.take(assembled(_bare(body), own, await self._pieces(body.get("quote") or {})))
        elif (event := body["event"])["eventtype"] == "template_card_event":
            press = event.get("template_card_event", event)
            message = _bare(body, press.get("event_key", ""))
            if await receiver.take(message) and receiver.is_owner(message.sender):
                await self._remove_buttons(frame["headers"]["req_id"], press.get("task_id", ""))

    async def _remove_buttons(self, request: str, task: str) -> None:
        card = {"card_type": "text_notice", "main_title": {"title": "Answered"}, "task_id": task}
        body = {"response_type": "update_template_card", "template_card": card}
        with suppress(ChannelError):
            await self._calls.ask(request, _frame("aibot_respond_update_msg", body, request), "transient", 5)

    async def _pieces(self, message: Json) -> list[Piece]:
        kind = message.get("msgtype", "")
        content = message.get(kind) or {}
        if kind == "mixed":
            return [piece for one in content["msg_item"] for piece in await self._pieces(one)]
        if kind == "text" or (kind == "voice" and content.get("content")):
            return [content.get("content", "")]
        if kind not in _NAMES or "url" not in content:
            return []
        address = secured(content["url"], self._url)
        name = await self._name_at(address) if kind == "file" else ""
        return [named(name or _NAMES[kind], f"{content.get('aeskey', '')} {address}")]

    async def _name_at(self, address: str) -> str:
        """Only the download says what a file is called."""
        with suppress(ChannelError):
            answer = await self._http.request("GET", address, headers={"range": "bytes=0-0"}, seconds=5)
            (header := Message())["content-disposition"] = answer.headers.get("content-disposition", "")
            return unquote(header.get_filename(""))
        return ""

    async def _ask(self, command: str, body: Json, unanswered: Fault = "transient") -> Json:
        frame = _frame(command, body)
        return _read(await self._calls.ask(frame["headers"]["req_id"], frame, unanswered, 20))

    async def _post(self, chat: str, kind: str, content: Json) -> None:
        place = {"chatid": chat.removeprefix("group:"), "chat_type": 2 if chat.startswith("group:") else 1}
        await self._ask("aibot_send_msg", place | {"msgtype": kind, kind: content}, "uncertain")

    async def send(self, part: Outbound) -> str:
        if part.file:
            kind = "image" if is_picture(part.file) else "file"
            await self._post(part.chat, kind, {"media_id": await self._upload(kind, part.file)})
        elif self._worded.get(part.chat) != part.key:
            await self._post(part.chat, "markdown", {"content": part.text})
        if part.buttons:
            # A card holds too little text for what is asked, so it follows that.
            self._worded[part.chat] = part.key
            buttons = [{"text": one.label, "key": one.data} for one in part.buttons[:_MOST_BUTTONS]]
            card = {
                "card_type": "button_interaction",
                "task_id": new_id(16),
                "button_list": buttons,
                "main_title": {"title": "Your answer", "desc": " ".join(part.plain.split())[:30]},
            }
            await self._post(part.chat, "template_card", card)
            del self._worded[part.chat]
        return ""

    async def _upload(self, kind: str, file: Attachment) -> str:
        starts, digest = range(0, len(file.data), _CHUNK), hashlib.md5(file.data, usedforsecurity=False)
        about = {
            "type": kind,
            "filename": file.name,
            "total_size": len(file.data),
            "total_chunks": len(starts),
            "md5": digest.hexdigest(),
        }
        upload = {"upload_id": (await self._ask("aibot_upload_media_init", about))["upload_id"]}
        for number, start in enumerate(starts):
            chunk = {
                "chunk_index": number,
                "base64_data": b64encode(file.data[start : start + _CHUNK]).decode(),
            }
            await self._ask("aibot_upload_media_chunk", upload | chunk)
        return str((await self._ask("aibot_upload_media_finish", upload))["media_id"])

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        key, _, address = attachment.ref.partition(" ")
        pieces = self._http.stream(address)
        async for piece in decrypted(pieces, b64decode(key + "=="), chained=True) if key else pieces:
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _frame(command: str, body: Json | None = None, id: str = "") -> Json:
    frame: Json = {"cmd": command, "headers": {"req_id": id or f"{command}_{new_id(8)}"}}
    return frame | ({"body": body} if body else {})


def _read(frame: Json, refusal: Fault = "rejected") -> Json:
    if not (code := frame.get("errcode")):
        return frame.get("body") or {}
    fault = _FAULTS.get(code, refusal)
    raise ChannelError(
        fault, f"WeCom answered {code}: {frame.get('errmsg', '')}", 40 if fault == "wait" else 0
    )


def _bare(body: Json, button: str = "") -> Inbound:
    """In a group, WeCom passes on only what mentions the robot."""
    group = body.get("chattype", "group" if body.get("chatid") else "single") == "group"
    sender = body["from"]["userid"]
    chat = f"group:{body['chatid']}" if group else sender
    return Inbound(body["msgid"], chat, sender, group=group, mentioned=group, button=button)
