"""LINE's Messaging API. A reply is free and a pushed message counts against a quota, so a reply is tried first."""

import hmac
import uuid
from base64 import b64encode
from collections import deque
from collections.abc import AsyncIterator
from urllib.parse import quote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Receiver, Request, Setup
from hestia.gateway.channels.hooks import LINK_BYTES, Hooked, Json, body_of, same, secret_of
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, skipping
from hestia.gateway.channels.waiting import when_ready
from hestia.gateway.splitting import REPEAT

_EVENTS = ("message", "messageEdited", "postback")
_FILES = {
    "image": ("photo.jpg", "image/jpeg"),
    "video": ("video.mp4", "video/mp4"),
    "audio": ("voice.m4a", "audio/mp4"),
    "file": ("file", ""),
}


class Adapter(Hooked):
    can = Abilities(5000, "utf-16", typing=20, buttons=True, file_bytes=LINK_BYTES, unfurls=True)
    where = "On the channel's Messaging API tab, turn on Use webhook and Webhook redelivery, with the URL {}"

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._secret = secret_of(setup, "secret")
        self._bearer = {"authorization": f"Bearer {setup.values['token'].strip()}"}
        self._http = Http("LINE", setup.values["url"], self._bearer)
        self._spent: deque[str] = deque(maxlen=100)
        self._ours: deque[str] = deque(maxlen=1000)

    async def _call(self, path: str, json: Json | None = None, headers: dict[str, str] | None = None) -> Json:
        answer = await self._http.request("POST" if json else "GET", f"v2/bot/{path}", json, headers=headers)
        if answer.ok or (answer.status == 409 and "x-line-accepted-request-id" in answer.headers):
            return answer.json()
        said = str(answer.json().get("message", ""))
        raise answer.failure(said, fault="rejected" if "monthly limit" in said else None)

    async def check(self) -> str:
        me = await self._call("info")
        return f"{me['displayName']} ({me['basicId']})"

    async def verify(self, request: Request) -> bool:
        right = b64encode(hmac.digest(self._secret, request.body, "sha256")).decode()
        return same(request.headers.get("x-line-signature", ""), right)

    async def hear(self, receiver: Receiver, request: Request) -> None:
        for event in body_of(request)["events"]:
            with skipping("LINE"):
                await self._take(receiver, event)

    async def _take(self, receiver: Receiver, event: Json) -> None:
        if event["type"] not in _EVENTS or self.is_stale(event["timestamp"] / 1000):
            return
        source, message = event["source"], event.get("message", {})
        # In a group, LINE does not name everyone.
        if not (sender := source.get("userId")) or event.get("mode") == "standby":
            return
        (text, named), quoted = _text(message), message.get("quotedMessageId", "")
        inbound = Inbound(
            event["webhookEventId"],
            source.get("groupId") or source.get("roomId") or sender,
            sender,
            text,
            group=source["type"] != "user",
            mentioned=named or quoted in self._ours,
            reply_to=quoted,
            quoted="\n".join(filter(None, map(message.get, ("title", "address")))),  # Those of a place.
            attachments=_files(message),
            button=event.get("postback", {}).get("data", ""),
            extra={"reply": event.get("replyToken", "")},
        )
        if heard := corrected(inbound) if event["type"] == "messageEdited" else inbound:
            await receiver.take(heard)

    async def send(self, part: Outbound) -> str:
        messages, sent = await self._messages(part), None
        if (token := part.extra.get("reply")) and token not in self._spent:
            self._spent.append(token)
            try:
                sent = await self._call("message/reply", {"replyToken": token, "messages": messages})
            except ChannelError as error:
                if error.fault != "rejected":  # It lasts about a minute.
                    raise
        if sent is None:
            text = part.text.removeprefix(f"{REPEAT}\n\n")
            once = uuid.uuid5(uuid.NAMESPACE_URL, f"{self.address} {part.chat} {part.key} {text}")
            push = {"to": part.chat, "messages": messages}
            sent = await self._call("message/push", push, {"x-line-retry-key": str(once)})
        ids = [str(one["id"]) for one in sent.get("sentMessages", ())]
        self._ours.extend(ids)
        return next(iter(ids), "")

    async def _messages(self, part: Outbound) -> list[Json]:
        text, file = await self.text_of(part), part.file
        # The picture is its own preview, and that may have at most 1 MB.
        if file and file.media_type in ("image/jpeg", "image/png") and len(file.data) <= 10**6:
            return [{"type": "image", "originalContentUrl": text, "previewImageUrl": text}]
        # Quick replies would vanish with the next message, and are not shown on a computer.
        keys = [
            {"type": "postback", "label": one.label[:20], "data": one.data, "displayText": one.label}
            for one in part.buttons[:16]
        ]
        cards = (
            {"type": "buttons", "text": "Your answer:", "actions": keys[n : n + 4]}
            for n in range(0, len(keys), 4)
        )
        return [
            {"type": "text", "text": text},
            *(
                {"type": "template", "altText": "It waits for your answer.", "template": card}
                for card in cards
            ),
        ]

    async def typing(self, chat: str, thread: str) -> None:
        if not chat.startswith("U"):
            raise ChannelError("rejected", "LINE shows no typing in a group.")
        await self._call("chat/loading/start", {"chatId": chat, "loadingSeconds": 20})

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        url = (
            f"{self.setup.values['data_url'].rstrip('/')}/v2/bot/message/{quote(attachment.ref, '')}/content"
        )
        async for piece in when_ready(lambda: self._http.stream(url, self._bearer)):
            yield piece


def _text(message: Json) -> tuple[str, bool]:
    """Without the bot's name, and whether it held it."""
    if message.get("type") == "location":
        return f"[Location: {message['latitude']}, {message['longitude']}]", False
    if message.get("type") == "sticker":
        return (
            f"[Sticker: {', '.join(message.get('keywords', ())[:5])}] {message.get('text', '')}".strip(),
            False,
        )
    units = message.get("text", "").encode("utf-16-le")
    names = [one for one in message.get("mention", {}).get("mentionees", ()) if one.get("isSelf")]
    for name in sorted(names, key=lambda one: -one["index"]):
        units = units[: 2 * name["index"]] + units[2 * (name["index"] + name["length"]) :]
    return units.decode("utf-16-le", "ignore").strip() or ("Hello" if names else ""), bool(names)


def _files(message: Json) -> tuple[Attachment, ...]:
    kind = message.get("type", "")
    if kind not in _FILES or message.get("contentProvider", {}).get("type") == "external":
        return ()
    name, media_type = _FILES[kind]
    file = Attachment(
        message.get("fileName", name),
        media_type,
        message.get("fileSize", 0),
        message["id"],
        voice=kind == "audio",
        seconds=message.get("duration", 0) / 1000,
    )
    return (file,)
