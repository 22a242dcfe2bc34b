"""QQ: the official bot API v2, for direct chats and groups. Its WebSocket session is resumed after a break."""

import itertools
import logging
import re
import secrets
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import Piece, assembled, is_picture, preparing, secured
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import MALFORMED, decoded, skipping
from hestia.gateway.channels.sockets import Closed, Socket, connected
from hestia.gateway.channels.tokens import Token
from hestia.gateway.channels.waiting import together
from hestia.gateway.markup import defanged

Json = dict[str, Any]
_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _RECONNECT, _INVALID = 0, 1, 2, 6, 7, 9
_CHATS_AND_GROUPS = 1 << 25
_MESSAGES = ("C2C_MESSAGE_CREATE", "GROUP_AT_MESSAGE_CREATE", "GROUP_MESSAGE_CREATE")
_TEXT, _MEDIA, _QUOTE = 0, 7, 103
_BARRED = {
    4014: "QQ does not let this bot hear direct chats and groups. Turn them on at q.qq.com.",
    4914: "This QQ bot is not published. Give it --set url=https://sandbox.api.sgroup.qq.com.",
    4915: "QQ has banned this bot.",
}
# 22009 is a quota, which may be for the month: waiting for it would hold up the chat's replies too.
_FAULTS: dict[int, Fault] = {11244: "auth", 22009: "rejected", 304082: "transient", 304083: "transient"}
_NO_LINKS = (304003, 40054010)
_FACE = re.compile(r'<faceType=\d+,faceId="[^"]*",ext="([^"]*)">')
log = logging.getLogger(__name__)


class _LinkRefused(ChannelError):
    """QQ takes no message with an address that is not listed in the bot's settings."""


class Adapter(Channel):
    can = Abilities(5000, file_bytes=20 * 2**20, unfurls=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._http, self._token = Http("QQ", setup.values["url"]), Token(self._fetch_token, app.clock)
        self._replies = itertools.count(secrets.randbelow(2**16))
        """Each reply to one message needs a number of its own, also after a restart."""

    async def _fetch_token(self) -> tuple[str, float]:
        values = self.setup.values
        keys = {"appId": values["user"].strip(), "clientSecret": values["token"].strip()}
        answer = await self._http.request("POST", values["token_url"], keys)
        if "access_token" in (body := answer.json()):
            return body["access_token"], float(body["expires_in"])
        refused = answer.status in (200, 400) and body.get("code") not in (
            None,
            100001,
        )  # That one is too often.
        raise answer.failure(str(body.get("message", "")), fault="auth" if refused else None)

    async def _call(self, method: str, path: str, fields: Json | None = None) -> Json:
        async def call(token: str) -> Json:
            answer = await self._http.request(
                method, path, fields, headers={"authorization": f"QQBot {token}"}
            )
            body = answer.json()
            if not (code := body.get("code") or body.get("err_code")) and answer.ok and body:
                return body
            said = f"{body.get('message', '')} ({code})" if code else ""
            if code in _NO_LINKS:
                raise _LinkRefused("rejected", str(answer.failure(said)))
            raise answer.failure(said, fault=_FAULTS.get(code or 0))

        return await self._token.use(call)

    async def check(self) -> str:
        return str((await self._call("GET", "users/@me"))["username"])

    async def listen(self, receiver: Receiver) -> None:
        while True:
            address, token = (await self._call("GET", "gateway"))["url"], await self._token.get()
            try:
                async with connected("QQ", address, pings=False) as socket:
                    await self._follow(socket, receiver, token)
            except Closed as error:
                if error.code in _BARRED:
                    raise ChannelError("auth", _BARRED[error.code]) from None
                if error.code == 4004:
                    self._token.drop(token)
                if error.code in (4006, 4007, *range(4900, 4914)):
                    await receiver.advance("")
                raise ChannelError("transient", str(error), 60 if error.code == 4008 else 0) from None

    async def _follow(self, socket: Socket, receiver: Receiver, token: str) -> None:
        """The cursor is the session, and the number of the last event in it that was stored."""

        def last() -> int | None:
            return int(receiver.cursor.split()[1]) if receiver.cursor else None

        seconds = (await socket.receive(20))["d"]["heartbeat_interval"] / 1000
        key: Json = {"token": f"QQBot {token}"}
        await socket.send(
            {"op": _RESUME, "d": key | {"session_id": receiver.cursor.split()[0], "seq": last()}}
            if receiver.cursor
            else {"op": _IDENTIFY, "d": key | {"intents": _CHATS_AND_GROUPS, "shard": [0, 1]}}
        )
        beating = socket.beat(seconds, lambda: {"op": _HEARTBEAT, "d": last()})
        await together(beating, self._hear(socket, receiver, token, 2 * seconds + 30))

    async def _hear(self, socket: Socket, receiver: Receiver, token: str, silence: float) -> None:
        """Returns when it should connect again at once."""
        while (frame := await socket.receive(silence))["op"] != _RECONNECT:
            if frame["op"] == _INVALID:
                self._token.drop(token)
                if not receiver.cursor:
                    raise ChannelError("transient", "QQ refused to begin a session.")
                return await receiver.advance("")
            if frame["op"] != _DISPATCH:
                continue
            kind, event = frame["t"], frame["d"]
            with skipping("QQ"):
                if kind in _MESSAGES and not event["author"].get("bot"):
                    message = self._inbound(kind, event)
                    if not await receiver.take(message) and message.group and message.mentioned:
                        # A person may have another id in each group, and QQ shows neither id anywhere.
                        log.info("QQ: a mention by %s in %s was not taken.", message.sender, message.chat)
            if frame.get("s"):
                await receiver.advance(
                    f"{event['session_id'] if kind == 'READY' else receiver.cursor.split()[0]} {frame['s']}"
                )
            if kind in ("READY", "RESUMED"):
                await receiver.connected()
        return None

    def _inbound(self, kind: str, event: Json) -> Inbound:
        author, group = event["author"], event.get("group_openid")
        sender, form = author["member_openid" if group else "user_openid"], event.get("message_type", _TEXT)
        ours = [one for one in event.get("mentions") or () if one.get("is_you")]
        text = _FACE.sub(_face, event.get("content") or "")
        for id in {one[key] for one in ours for key in ("id", "member_openid") if one.get(key)}:
            text = re.sub(rf"<@!?{re.escape(id)}>", "", text)
        bare = Inbound(
            event["id"],
            f"group:{group}" if group else sender,
            sender,
            name=author.get("username", ""),
            group=bool(group),
            mentioned=kind == "GROUP_AT_MESSAGE_CREATE" or bool(ours),
            forwarded=form not in (_TEXT, _MEDIA, _QUOTE),
            extra={"answers": event["id"]},
        )
        earlier = (event.get("msg_elements") or ()) if form == _QUOTE else ()
        quoted = [piece for one in earlier for piece in (one.get("content") or "", *self._files(one))]
        words = [text] if text.strip() or (bare.mentioned and not bare.forwarded) else []
        return assembled(bare, [*words, *self._files(event)], quoted)

    def _files(self, message: Json) -> list[Piece]:
        return [
            one.get("asr_refer_text")
            or Attachment(
                one.get("filename") or "file",
                one.get("content_type", ""),
                one.get("size", 0),
                secured(one.get("voice_wav_url") or one.get("url", ""), self.setup.values["url"]),
                voice=one.get("content_type") == "voice",
            )
            for one in message.get("attachments") or ()
        ]

    async def send(self, part: Outbound) -> str:
        if not (chat := re.fullmatch(r"(group:)?([\w-]+)", part.chat, re.A)):
            raise ChannelError("rejected", "A QQ chat is a person's openid, or group:OPENID.")
        place = f"v2/{'groups' if chat[1] else 'users'}/{chat[2]}"
        text = re.sub(r"<(?=[@#]|qqbot-|emoji:)|@(?=everyone)", "\\g<0>\u200b", part.text)
        message: Json = {"msg_type": _TEXT, "content": text}
        if part.file:
            message = {"msg_type": _MEDIA, "content": " ", "media": await self._upload(place, part.file)}
        try:
            return await self._post(place, message, part.extra.get("answers"))
        except _LinkRefused:
            return await self._post(place, message | {"content": defanged(text)}, part.extra.get("answers"))

    async def _post(self, place: str, message: Json, answered: str | None) -> str:
        if answered:
            reply = {"msg_id": answered, "msg_seq": next(self._replies) % (2**16 - 1) + 1}
            try:
                return str((await self._call("POST", f"{place}/messages", message | reply))["id"])
            except ChannelError as error:
                # A message takes only a few replies, for a while. After that they count against a quota.
                if error.fault != "rejected" or isinstance(error, _LinkRefused):
                    raise
        return str((await self._call("POST", f"{place}/messages", message))["id"])

    async def _upload(self, place: str, file: Attachment) -> Json:
        kind = {"file_type": 1} if is_picture(file) else {"file_type": 4, "file_name": file.name}
        fields = kind | {"srv_send_msg": False, "file_data": b64encode(file.data).decode()}
        with preparing():
            return {"file_info": (await self._call("POST", f"{place}/files", fields))["file_info"]}

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        async for piece in self._http.stream(attachment.ref):
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _face(found: re.Match[str]) -> str:
    with suppress(*MALFORMED):
        if name := decoded(b64decode(found[1]))["text"]:
            return f"[Emoji: {name}]"
    return "[Emoji]"
