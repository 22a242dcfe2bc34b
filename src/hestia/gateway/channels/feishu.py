"""Feishu and Lark: events come over the long connection, and each reply is a card, which can be edited."""

import hashlib
import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from msgspec.structs import replace

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup, feishu_wire
from hestia.gateway.channels.attachments import Piece, assembled, is_picture, named, preparing
from hestia.gateway.channels.http import Answer, Http
from hestia.gateway.channels.reading import decoded, skipping
from hestia.gateway.channels.sockets import Socket, connected
from hestia.gateway.channels.tokens import Token
from hestia.gateway.channels.waiting import together

Json = dict[str, Any]
_SITES = {"feishu": "https://open.feishu.cn", "lark": "https://open.larksuite.com"}
_FAULTS: dict[int, Fault] = {
    10003: "auth",
    10014: "auth",
    99991663: "auth",
    99991664: "auth",
    99991665: "auth",
    99991400: "wait",
    230020: "wait",
    230099: "markup",
}


class Adapter(Channel):
    # A card holds 30 KB as JSON within JSON, in which a quote mark takes four bytes.
    can = Abilities(
        7000,
        "bytes",
        "entities",
        edits=3,
        buttons=True,
        file_bytes=30 * 10**6,
        idempotent=True,
        voice_notes=True,
    )

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._id, self._secret = setup.values["user"].strip(), setup.values["token"].strip()
        site = _SITES.get(setup.values["url"].lower(), setup.values["url"])
        if "://" not in site:
            raise ChannelError("auth", "Its site must be feishu, lark or a whole address.")
        self._service = "Lark" if site == _SITES["lark"] else "Feishu"
        self._http, self._token, self._me = Http(self._service, site), Token(self._fetch_token, app.clock), ""

    async def _fetch_token(self) -> tuple[str, float]:
        keys = {"app_id": self._id, "app_secret": self._secret}
        granted = _read(
            await self._http.request("POST", "open-apis/auth/v3/tenant_access_token/internal", keys)
        )
        return granted["tenant_access_token"], granted["expire"]

    async def _call(self, method: str, path: str, body: Json | None = None, **more: Any) -> Json:
        async def call(token: str) -> Json:
            key = {"authorization": f"Bearer {token}"}
            return _read(await self._http.request(method, f"open-apis/{path}", body, headers=key, **more))

        return await self._token.use(call)

    async def check(self) -> str:
        bot = (await self._call("GET", "bot/v3/info"))["bot"]
        self._me = bot["open_id"]
        return str(bot["app_name"])

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        keys = {"AppID": self._id, "AppSecret": self._secret}
        given = _read(await self._http.request("POST", "callback/ws/endpoint", keys))["data"]
        ping = feishu_wire.ping(int(parse_qs(urlsplit(given["URL"]).query)["service_id"][0]))
        seconds = (given.get("ClientConfig") or {}).get("PingInterval") or 120
        async with connected(self._service, given["URL"]) as socket:
            await socket.send(ping)
            await receiver.connected()
            await together(socket.beat(seconds, lambda: ping), self._hear(socket, receiver))

    async def _hear(self, socket: Socket, receiver: Receiver) -> None:
        joiner = feishu_wire.Joiner()
        while True:
            frame = feishu_wire.unpacked(await socket.frame())
            if feishu_wire.headers_of(frame).get("type") != "event" or not (payload := joiner.whole(frame)):
                continue
            with skipping(self._service):
                await self._take(receiver, decoded(payload))
            await socket.send(feishu_wire.acknowledgement(frame))

    async def _take(self, receiver: Receiver, told: Json) -> None:
        match told:
            case {"header": {"event_type": "im.message.receive_v1"}, "event": event}:
                if event["sender"]["sender_type"] == "user" and event["message"]["message_type"] != "system":
                    await receiver.take(await self._inbound(event["message"], event["sender"]["sender_id"]))
            case {
                "header": {"event_type": "card.action.trigger", "event_id": id},
                "event": {
                    "operator": {"open_id": sender},
                    "action": {"value": {"data": str(data), "chat": str(chat), "thread": str(thread)}},
                },
            }:
                await receiver.take(
                    Inbound(id, chat, sender, thread=thread, group=chat != sender, button=data)
                )

    async def _inbound(self, message: Json, author: Json) -> Inbound:
        id, sender, group = message["message_id"], author["open_id"], message["chat_type"] != "p2p"
        names = {
            one["key"]: "" if one["id"].get("open_id") == self._me else f"@{one['name']}"
            for one in message.get("mentions") or ()
        }
        thread = (message.get("root_id") or id) if message.get("thread_id") else ""
        bare = Inbound(
            id,
            message["chat_id"] if group else sender,
            sender,
            thread=thread,
            group=group,
            mentioned="" in names.values(),
            forwarded=message["message_type"] == "merge_forward",
        )
        own, quoted = _pieces(id, message["message_type"], message["content"], names), list[Piece]()
        if bare.forwarded:
            # The files in a forwarded history cannot be fetched.
            own = [piece for piece in _told(await self._lookup(id)) if isinstance(piece, str)]
        if (parent := message.get("parent_id")) and parent != thread:
            earlier = await self._lookup(parent)
            if earlier and earlier[0].get("sender", {}).get("id") == self._id:
                bare = replace(bare, reply_to=parent, mentioned=True)
            else:
                quoted = _told(earlier)
        return assembled(bare, own, quoted)

    async def _lookup(self, id: str) -> list[Json]:
        """A message, and those that it bundles. The app may lack the permission, and the event cannot wait."""
        with suppress(ChannelError):
            return list(
                (await self._call("GET", f"im/v1/messages/{quote(id, '')}", seconds=2))["data"]["items"]
            )
        return []

    async def send(self, part: Outbound) -> str:
        if not re.fullmatch(r"o[uc]_\w+", part.chat):
            raise ChannelError("rejected", f"A {self._service} chat is a person's ou_… or a group's oc_….")
        kind, content = await self._upload(part.file) if part.file else ("interactive", _card(part))
        once = hashlib.sha256(f"{part.key} {part.chat} {part.text}".encode()).hexdigest()[:40]
        body = {"msg_type": kind, "content": json.dumps(content, ensure_ascii=False), "uuid": once}
        if part.thread:
            path = f"im/v1/messages/{quote(part.thread, '')}/reply"
            sent = await self._call("POST", path, body | {"reply_in_thread": True})
        else:
            by = {"receive_id_type": "open_id" if part.chat.startswith("ou_") else "chat_id"}
            sent = await self._call("POST", "im/v1/messages", body | {"receive_id": part.chat}, query=by)
        return str(sent["data"]["message_id"])

    async def _upload(self, file: Attachment) -> tuple[str, Json]:
        with preparing():
            if is_picture(file):
                stored = await self._call(
                    "POST", "im/v1/images", form={"image_type": "message"}, files={"image": file}
                )
                return "image", {"image_key": stored["data"]["image_key"]}
            form = {"file_type": "opus" if file.voice else "stream", "file_name": file.name}
            form |= {"duration": str(round(file.seconds * 1000))} if file.voice else {}
            stored = await self._call("POST", "im/v1/files", form=form, files={"file": file})
        return "audio" if file.voice else "file", {"file_key": stored["data"]["file_key"]}

    async def edit(self, id: str, part: Outbound) -> None:
        content = json.dumps(_card(part), ensure_ascii=False)
        await self._call("PATCH", f"im/v1/messages/{quote(id, '')}", {"content": content})

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        path = f"open-apis/im/v1/messages/{attachment.ref}"
        async for piece in self._token.stream(
            lambda token: self._http.stream(path, {"authorization": f"Bearer {token}"})
        ):
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _read(answer: Answer) -> Json:
    if (code := (body := answer.json()).get("code")) == 0:
        return body
    fault = _FAULTS.get(code or 0, "rejected" if code and answer.ok else None)
    reset = answer.headers.get("x-ogw-ratelimit-reset", "")
    pause = int(reset) if fault == "wait" and reset.isdecimal() else 0
    raise answer.failure((f"{body.get('msg', '')} ({code})" if code else ""), pause, fault)


def _card(part: Outbound) -> Json:
    def plain(text: str) -> Json:
        return {"tag": "plain_text", "content": text}

    words = (
        {"tag": "markdown", "content": part.text}
        if part.formatted
        else {"tag": "div", "text": plain(part.text)}
    )
    # A press does not say whether its chat is a group, or in which thread the card is.
    place = {"chat": part.chat, "thread": part.thread}
    buttons = [
        {
            "tag": "button",
            "text": plain(one.label),
            "type": "default",
            "behaviors": [{"type": "callback", "value": place | {"data": one.data}}],
        }
        for one in part.buttons
    ]
    config = {"update_multi": True, "summary": {"content": " ".join(part.plain.split())[:60]}}
    return {"schema": "2.0", "config": config, "body": {"elements": [words, *buttons]}}


def _told(messages: list[Json]) -> list[Piece]:
    return [
        piece
        for one in messages
        for piece in _pieces(
            one["message_id"],
            one["msg_type"],
            one.get("body", {}).get("content", ""),
            {mention["key"]: f"@{mention['name']}" for mention in one.get("mentions") or ()},
        )
    ]


def _pieces(id: str, kind: str, encoded: str, names: dict[str, str]) -> list[Piece]:
    try:
        content = decoded(encoded, Json)
    except ValueError:
        return []
    if kind not in ("text", "post"):
        return _files(id, kind, content)
    if kind == "post" and not content.keys() & {"title", "content", "content_v2"}:
        content = next(iter(content.values()), {})  # It is given for each language.
    rows = content.get("content") or content.get("content_v2") or []
    lines = [content.get("text") or content.get("title") or "", *("".join(map(_span, row)) for row in rows)]
    text = re.sub(r"@_user_\d+", lambda key: names.get(key[0], key[0]), "\n".join(lines))
    return [text, *(file for row in rows for one in row for file in _files(id, one.get("tag", ""), one))]


def _span(element: Json) -> str:
    match element:
        case {"tag": "at", "user_id": str(key)}:
            return key
        case {"tag": "a", "text": str(text), "href": str(address)} if text != address:
            return f"{text} ({address})"
        case {"tag": "emotion", "emoji_type": str(name)}:
            return f"[Emoji: {name}]"
    return str(element.get("text", ""))


def _files(id: str, kind: str, content: Json) -> list[Piece]:
    def ref(key: str, type: str) -> str:
        return f"{quote(id, '')}/resources/{quote(key, '')}?type={type}"

    match kind, content:
        case "image" | "img", {"image_key": str(key)}:
            return [named("picture.jpg", ref(key, "image"))]
        case "audio", {"file_key": str(key)}:
            seconds = content.get("duration", 0) / 1000
            return [Attachment("voice.ogg", "audio/ogg", ref=ref(key, "file"), voice=True, seconds=seconds)]
        case "file" | "media", {"file_key": str(key)}:
            return [named(content.get("file_name") or "video.mp4", ref(key, "file"))]
    return []
