"""iMessage, through a BlueBubbles server on a Mac.

Its webhooks are not signed, and are sent once. So one only says "look now", and messages are read from the server.
"""

import asyncio
import re
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Request, Response, Setup
from hestia.gateway.channels.hooks import Json
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import skipping
from hestia.gateway.channels.waiting import when_ready

_LOOK_EVERY = 5
_AT_MOST_EVERY = 0.25
_PAGE = 200
_DIRECT = 45
"""The style of a chat of two."""


class Adapter(Channel):
    can = Abilities(4000, file_bytes=100 * 10**6, unfurls=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._http = Http("BlueBubbles", f"{setup.values['url'].rstrip('/')}/api/v1")
        self._key, self._bell = f"?password={quote(setup.values['password'], '')}", asyncio.Event()
        self._ours: deque[str] = deque(maxlen=1000)
        self._guids: dict[str, str] = {}

    def directions(self) -> str:
        address = f"http://127.0.0.1:{self.app.config.settings.server.port}/channels/{self.setup.name}"
        return (
            f"It looks for messages every {_LOOK_EVERY} seconds. To have them at once, add a webhook for New Messages "
            f"in BlueBubbles. On the same Mac its URL is {address}"
        )

    async def _call(self, method: str, path: str, json: Json | None = None, **more: Any) -> Any:
        answer = await self._http.request(method, path + self._key, json, **more)
        if answer.ok and "data" in answer.json():
            return answer.json()["data"]
        error = answer.json().get("error") or {}
        raise answer.failure(
            "The password is wrong." if answer.status == 401 else str(error.get("message", ""))
        )

    async def check(self) -> str:
        about = await self._call("GET", "server/info")
        return str(
            about.get("detected_imessage") or about.get("detected_icloud") or "the Mac's Apple Account"
        )

    async def answer(self, receiver: Receiver, request: Request) -> Response:
        self._bell.set()
        return Response(200, b"{}")

    async def listen(self, receiver: Receiver) -> None:
        if not receiver.cursor:  # What was written before the first connection was not meant for Hestia.
            latest = await self._call("POST", "message/query", {"sort": "DESC", "limit": 1})
            await receiver.advance(
                next((f"{one['originalROWID']} {one['dateCreated']}" for one in latest), "0 0")
            )
        while True:
            self._bell.clear()
            await self._read(receiver)
            await receiver.connected()
            await asyncio.sleep(_AT_MOST_EVERY)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._bell.wait(), _LOOK_EVERY)

    async def _read(self, receiver: Receiver) -> None:
        """By row, since a late message keeps its date; and from a date, since iCloud gives old ones new rows."""
        row, since = map(int, receiver.cursor.split())
        where = [{"statement": "message.ROWID > :row", "args": {"row": row}}]
        query = {
            "with": ["chats", "attachments"],
            "where": where,
            "after": since,
            "sort": "ASC",
            "limit": _PAGE,
        }
        found: list[Json] = []
        while len(page := await self._call("POST", "message/query", query | {"offset": len(found)})) == _PAGE:
            found += page
        for message in sorted(found + page, key=lambda one: one["originalROWID"]):
            cursor = f"{message['originalROWID']} {since}"
            with skipping("BlueBubbles"):
                if inbound := self._inbound(message):
                    await receiver.take(inbound, cursor)
            if receiver.cursor != cursor:
                await receiver.advance(cursor)

    def _inbound(self, message: Json) -> Inbound | None:
        # The last two are tapbacks, and notices such as a group's new name.
        if (
            message["isFromMe"]
            or not message["handle"]
            or message["associatedMessageGuid"]
            or message["itemType"]
        ):
            return None
        (chat, *_), sender = message["chats"], message["handle"]["address"]
        if not (group := chat["style"] != _DIRECT) and chat["guid"].startswith(("iMessage;", "any;")):
            self._guids[sender] = chat["guid"]
        name = rf"(?i)^@?{re.escape(self.setup.values['name'])}\b[,:]? ?"
        # These two stand where a file is, and an app's message such as a poll.
        text = re.sub(
            "[\ufffc\ufffd]", "", f"{message.get('subject') or ''}\n{message['text'] or ''}"
        ).strip()
        text, named = re.subn(name, "", text) if group else (text, 0)
        files = tuple(
            Attachment(
                file["transferName"] or "file",
                file["mimeType"] or "",
                file["totalBytes"],
                file["guid"],
                voice=bool(message.get("isAudioMessage")),
            )
            for file in message["attachments"]
            if not file.get("hideAttachment")
        )
        earlier = message.get("threadOriginatorGuid") or ""
        return Inbound(
            message["guid"],
            chat["guid"] if group else sender,
            sender,
            text or ("Hello" if named and not files else ""),
            group=group,
            mentioned=bool(named) or earlier in self._ours,
            forwarded=bool(message.get("isForward")),
            # The Mac may also be given its phone's SMS, whose sender can be forged.
            verified=message["handle"].get("service") == "iMessage",
            reply_to=earlier,
            attachments=files,
        )

    async def send(self, part: Outbound) -> str:
        chat = part.chat if ";" in part.chat else self._guids.get(part.chat, f"iMessage;-;{part.chat}")
        fields = {"chatGuid": chat, "tempGuid": str(uuid.uuid4())}
        if file := part.file:
            fields["name"] = re.sub(r"[^\w .-]", "_", file.name).lstrip(".") or "file"
            sent = await self._call(
                "POST", "message/attachment", form=fields, files={"attachment": file}, seconds=110
            )
        else:
            sent = await self._call("POST", "message/text", fields | {"message": part.text})
        self._ours.append(sent["guid"])
        return str(sent["guid"])

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        path = f"attachment/{quote(attachment.ref, '')}/download{self._key}"
        async for piece in when_ready(lambda: self._http.stream(path)):
            yield piece

    async def close(self) -> None:
        await self._http.close()
