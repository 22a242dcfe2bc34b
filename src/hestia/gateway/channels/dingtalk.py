"""DingTalk: a robot's messages come over Stream mode's WebSocket, and its own go by the OpenAPI."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, unquote, urlencode

from hestia import __version__
from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import Piece, assembled, is_picture, named, preparing, secured
from hestia.gateway.channels.http import Answer, Http
from hestia.gateway.channels.reading import decoded, skipping
from hestia.gateway.channels.sockets import Socket, connected
from hestia.gateway.channels.tokens import Token
from hestia.gateway.markup import literal

Json = dict[str, Any]
_TOPIC = "/v1.0/im/bot/messages/get"
_NAMES = {"picture": "picture.jpg", "video": "video.mp4"}
_STALE_TOKEN = ("InvalidAuthentication", "40014", "42001")


class Adapter(Channel):
    can = Abilities(2000, markup="entities", file_bytes=20 * 2**20, unfurls=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._id, self._secret = setup.values["user"].strip(), setup.values["token"].strip()
        self._http = Http("DingTalk", setup.values["url"])
        self._token = Token(self._fetch_token, app.clock)

    async def _fetch_token(self) -> tuple[str, float]:
        keys = {"appKey": self._id, "appSecret": self._secret}
        granted = _read(await self._http.request("POST", "v1.0/oauth2/accessToken", keys), "auth")
        return granted["accessToken"], granted["expireIn"]

    async def _call(self, path: str, fields: Json) -> Json:
        async def call(token: str) -> Json:
            body, key = fields | {"robotCode": self._id}, {"x-acs-dingtalk-access-token": token}
            return _read(await self._http.request("POST", f"v1.0/robot/{path}", body, headers=key))

        return await self._token.use(call)

    async def check(self) -> str:
        await self._token.get()
        return f"the app {self._id}"

    async def listen(self, receiver: Receiver) -> None:
        wanted = {
            "clientId": self._id,
            "clientSecret": self._secret,
            "ua": f"hestia-sdk-python/{__version__}",
            "subscriptions": [{"type": "CALLBACK", "topic": _TOPIC}],
        }
        await self.check()
        while True:
            given = _read(await self._http.request("POST", "v1.0/gateway/connections/open", wanted))
            address = f"{given['endpoint']}?{urlencode({'ticket': given['ticket']})}"
            async with connected("DingTalk", address) as socket:
                await receiver.connected()
                await _hear(socket, receiver)

    async def send(self, part: Outbound) -> str:
        kind, content = await self._upload(part.file) if part.file else _words(part)
        message = {"msgKey": kind, "msgParam": json.dumps(content, ensure_ascii=False)}
        if part.chat.startswith("group:"):
            group = unquote(part.chat.removeprefix("group:"))
            sent = await self._call("groupMessages/send", message | {"openConversationId": group})
        else:
            sent = await self._call("oToMessages/batchSend", message | {"userIds": [part.chat]})
        if sent.get("flowControlledStaffIdList"):
            raise ChannelError("wait", "DingTalk is limiting messages to this person.", 40)
        if sent.get("invalidStaffIdList") or sent.get("filteredStaffIdList"):
            raise ChannelError("rejected", "DingTalk has no such user id among those who may use the app.")
        return str(sent["processQueryKey"])

    async def _upload(self, file: Attachment) -> tuple[str, Json]:
        async def upload(token: str) -> Json:
            kind = {"type": "image" if is_picture(file) else "file"}
            answer = await self._http.request(
                "POST",
                self.setup.values["upload_url"],
                query={"access_token": token} | kind,
                form=kind,
                files={"media": file},
            )
            return _read(answer)

        with preparing():
            id = (await self._token.use(upload))["media_id"]
        if is_picture(file):
            return "sampleImageMsg", {"photoURL": id}
        ending = PurePath(file.name).suffix[1:] or "file"
        return "sampleFile", {"mediaId": id, "fileName": file.name, "fileType": ending}

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        found = await self._call("messageFiles/download", {"downloadCode": attachment.ref})
        async for piece in self._http.stream(secured(found["downloadUrl"], self.setup.values["url"])):
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _read(answer: Answer, refusal: Fault = "rejected") -> Json:
    """The older API, which takes uploads, reports a failure with status 200."""
    body = answer.json()
    code = str(body.get("code") or body.get("sub_code") or body.get("errcode") or "")
    if answer.ok and body and not code:
        return body
    fault = refusal if answer.status == 400 else None
    if code in _STALE_TOKEN:
        fault = "auth"
    elif "QpsLimit" in code or "too.fast" in code:
        fault = "wait"
    elif answer.ok and code:
        fault = "transient" if code == "-1" else "rejected"
    raise answer.failure(f"{code} {body.get('message') or body.get('errmsg') or ''}".strip(), fault=fault)


def _words(part: Outbound) -> tuple[str, Json]:
    """What has no formatting goes as text, so that a command to approve is shown exactly."""
    if not part.formatted or part.text == literal(part.plain, "entities"):
        return "sampleText", {"content": part.plain}
    return "sampleMarkdown", {"title": " ".join(part.plain.split())[:20], "text": part.text}


async def _hear(socket: Socket, receiver: Receiver) -> None:
    """Returns when the server asks for a new connection, as it does from time to time."""
    while (headers := (frame := await socket.receive())["headers"])["topic"] != "disconnect":
        if headers["topic"] == _TOPIC:
            with skipping("DingTalk"):
                await receiver.take(_inbound(_object(frame["data"])))
        await socket.send(
            {
                "code": 200,
                "message": "OK",
                "headers": {"messageId": headers["messageId"], "contentType": "application/json"},
                "data": frame["data"] if headers["topic"] == "ping" else '{"response": null}',
            }
        )


def _object(value: Json | str | None) -> Json:
    if not isinstance(value, str):
        return value or {}
    with suppress(ValueError):
        return dict(decoded(value, Json))
    return {"text": value}


def _pieces(kind: str, content: Json) -> list[Piece]:
    if kind == "richText":
        return [
            piece
            for one in content.get("richText", ())
            for piece in _pieces(one.get("type") or ("picture" if "downloadCode" in one else "text"), one)
        ]
    if address := content.get("biz_custom_action_url"):  # A document that was shared.
        return [f"[Link: {address}]"]
    if words := content.get("recognition") or content.get("text") or content.get("content"):
        return [str(words)]
    if not (code := content.get("downloadCode")):
        return [""] if kind == "text" else []
    if kind == "audio":
        return [Attachment("voice", ref=code, voice=True)]
    return [named(content.get("fileName") or _NAMES.get(kind, "file"), code)]


def _inbound(message: Json) -> Inbound:
    # A user id is unique only in its organisation, and a group can hold people from others.
    staff = message.get("senderCorpId") == message.get("chatbotCorpId") and message.get("senderStaffId")
    sender, group = staff or f"outside:{message['senderId']}", message["conversationType"] == "2"
    chat = f"group:{quote(message['conversationId'], '+=')}" if group else sender
    content = _object(message.get("text") or message.get("content"))
    earlier = content.get("repliedMsg") or {}
    bare = Inbound(
        message["msgId"],
        chat,
        sender,
        name=message.get("senderNick", ""),
        group=group,
        mentioned=bool(message.get("isInAtList")),
        verified=bool(staff or group),
        forwarded=message["msgtype"] not in ("text", "reply", "richText", "audio", "file", *_NAMES),
    )
    quoted = _pieces(earlier.get("msgType", "text"), _object(earlier.get("content")) or earlier)
    return assembled(bare, _pieces(message["msgtype"], content), quoted)
