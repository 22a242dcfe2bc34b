"""WeChat: the iLink bot API, by long polling. The bot is a contact of the person who scanned its code."""

import hashlib
import re
import secrets
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from hestia import __version__
from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.core.ports.store import new_id
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import Piece, assembled, is_picture, named, preparing, secured
from hestia.gateway.channels.ciphers import decrypted, encrypted
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import skipping

Json = dict[str, Any]
# The protocol asks another host for its generation first, and the host's own version after it.
_ABOUT = {"channel_version": f"3.0.1/hestia-{__version__}", "bot_agent": f"Hestia/{__version__}"}
_APP = {"ilink-app-id": "bot", "ilink-app-clientversion": str(0x030001)}
_SIGN_IN = "Run `hestia gateway setup wechat`, and scan the code."
_REFUSALS: dict[int, tuple[Fault, str]] = {
    -14: ("auth", f"Its token has lapsed. {_SIGN_IN}"),
    -2: ("rejected", "It takes only a few messages, for a day, after each of yours. Write to the bot first."),
    -1: ("transient", ""),
}
_MEDIA = {2: ("image_item", "picture.jpg"), 4: ("file_item", "file"), 5: ("video_item", "video.mp4")}
_MOST_PEOPLE = 100


class _Place(Struct):
    """The cursor."""

    bot: str = ""
    """A digest of the token, since another bot's place means nothing."""
    updates: str = ""
    contexts: dict[str, str] = {}
    """For each person, the ticket in their last message, without which nothing can be sent to them."""


class Adapter(Channel):
    can = Abilities(4000, typing=6, file_bytes=100 * 2**20, unfurls=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._api, self._token = setup.values["url"], setup.values["token"].strip()
        self._http, self._tickets = Http("WeChat", self._api), dict[str, str]()
        self._place = _Place(hashlib.sha256(self._token.encode()).hexdigest()[:16])

    async def sign_in(
        self, show: Callable[[str, str], None], ask: Callable[[str], Awaitable[str]]
    ) -> dict[str, str]:
        from hestia.gateway.channels.wechat_code import scanned

        return await scanned(
            http=self._http, api=self._api, polling=_APP, posting=_headers(), show=show, ask=ask
        )

    async def _call(self, path: str, fields: Json, seconds: float = 30) -> Json:
        if not self._token:
            raise ChannelError("auth", f"It has not signed in to WeChat. {_SIGN_IN}")
        headers = _headers() | {"authorization": f"Bearer {self._token}"}
        answer = await self._http.request(
            "POST", f"ilink/bot/{path}", fields | {"base_info": _ABOUT}, headers=headers, seconds=seconds
        )
        body = answer.json()
        if code := body.get("errcode") or body.get("ret"):
            fault, advice = _REFUSALS.get(code, ("rejected", ""))
            raise ChannelError(
                fault, f"WeChat answered {code} {body.get('errmsg', '')}".strip() + f". {advice}"
            )
        if not answer.ok or answer.body.lstrip()[:1] not in b"{":
            raise answer.failure()
        return body

    async def check(self) -> str:
        await self._call("msg/notifystart", {})
        return "a bot in your WeChat"

    async def listen(self, receiver: Receiver) -> None:
        if (stored := msgspec.json.decode(receiver.cursor or "{}", type=_Place)).bot == self._place.bot:
            self._place = stored
        place, seconds = self._place, 35.0
        try:
            await self.check()
        except ChannelError as error:
            if error.fault != "rejected":  # The notice is a courtesy.
                raise
        await receiver.connected()
        while True:
            news = await self._call("getupdates", {"get_updates_buf": place.updates}, seconds + 30)
            seconds = (news.get("longpolling_timeout_ms") or 35_000) / 1000
            for message in news.get("msgs") or ():
                if message.get("message_type") == 1 and not message.get("group_id"):
                    with skipping("WeChat"):
                        self._remember(message["from_user_id"], message.get("context_token") or "")
                        await receiver.take(self._inbound(message))
            place.updates = news.get("get_updates_buf") or place.updates
            if (cursor := msgspec.json.encode(place).decode()) != receiver.cursor:
                await receiver.advance(cursor)

    def _remember(self, person: str, context: str) -> None:
        contexts = self._place.contexts
        earlier = contexts.pop(person, "")
        contexts[person] = context or earlier
        if len(contexts) > _MOST_PEOPLE:
            del contexts[next(iter(contexts))]

    def _inbound(self, message: Json) -> Inbound:
        sender, items = message["from_user_id"], message.get("item_list") or []
        earlier: Json = next((item["ref_msg"] for item in items if item.get("ref_msg")), {})
        id = message.get("message_id") or f"{message.get('client_id')}:{message.get('create_time_ms')}"
        bare = Inbound(str(id), sender, sender, reply_to=str(earlier.get("svr_id", "")))
        quoted = self._pieces(earlier.get("message_item") or {}) or [earlier.get("title", "")]
        return assembled(bare, [piece for item in items for piece in self._pieces(item)], quoted)

    def _pieces(self, item: Json) -> list[Piece]:
        # A voice note comes with its words. Its sound is SILK, which no hearing engine reads.
        if words := (item.get("text_item") or item.get("voice_item") or {}).get("text"):
            return [words]
        field, name = _MEDIA.get(item.get("type", 0), ("", ""))
        if not (media := (about := item.get(field) or {}).get("media")):
            return []
        address = media.get("full_url") or self._stored("download", media.get("encrypt_query_param", ""))
        key = (
            b64encode(about["aeskey"].encode()).decode() if about.get("aeskey") else media.get("aes_key", "")
        )
        size = int(about["len"]) if str(about.get("len")).isdecimal() else 0
        return [named(about.get("file_name") or name, f"{key} {secured(address, self._api)}", size)]

    def _stored(self, verb: str, ticket: str, **more: str) -> str:
        query = urlencode({"encrypted_query_param": ticket} | more)
        return f"{self.setup.values['files_url'].rstrip('/')}/{verb}?{query}"

    def _context(self, chat: str) -> Json:
        return {"context_token": context} if (context := self._place.contexts.get(chat)) else {}

    async def send(self, part: Outbound) -> str:
        # The app shows some Markdown, and has no known escape. These are the marks that could hide text.
        text = re.sub(r"\](?=\()|<(?=!--)", "\\g<0>\u200b", part.text)
        item = (
            await self._upload(part.chat, part.file)
            if part.file
            else {"type": 1, "text_item": {"text": text}}
        )
        message = {
            "from_user_id": "",
            "to_user_id": part.chat,
            "client_id": f"hestia-{new_id(12)}",
            "message_type": 2,
            "message_state": 2,
            "item_list": [item],
        }
        sent = await self._call("sendmessage", {"msg": message | self._context(part.chat)})
        return str(sent.get("message_id", ""))

    async def _upload(self, chat: str, file: Attachment) -> Json:
        key, name, picture = secrets.token_bytes(16), secrets.token_hex(16), is_picture(file)
        data, digest = encrypted(file.data, key), hashlib.md5(file.data, usedforsecurity=False)
        about = {
            "filekey": name,
            "media_type": 1 if picture else 3,
            "to_user_id": chat,
            "rawsize": len(file.data),
            "rawfilemd5": digest.hexdigest(),
            "filesize": len(data),
            "no_need_thumb": True,
            "aeskey": key.hex(),
        }
        with preparing():
            given = await self._call("getuploadurl", about)
            address = given.get("upload_full_url") or self._stored(
                "upload", given["upload_param"], filekey=name
            )
            answer = await self._http.request("POST", secured(address, self._api), data=data)
            if not (answer.ok and (ticket := answer.headers.get("x-encrypted-param"))):
                # The store's refusal says nothing of the bot's token.
                fault: Fault | None = "rejected" if answer.status == 401 else None
                raise answer.failure(answer.headers.get("x-error-message", ""), fault=fault)
        media = {
            "encrypt_query_param": ticket,
            "aes_key": b64encode(key.hex().encode()).decode(),
            "encrypt_type": 1,
        }
        if picture:
            return {"type": 2, "image_item": {"media": media, "mid_size": len(data)}}
        return {"type": 4, "file_item": {"media": media, "file_name": file.name, "len": str(len(file.data))}}

    async def typing(self, chat: str, thread: str) -> None:
        person = {"ilink_user_id": chat}
        ticket = self._tickets.pop(chat, "")  # One that fails is not kept.
        ticket = ticket or (await self._call("getconfig", person | self._context(chat))).get(
            "typing_ticket", ""
        )
        await self._call("sendtyping", person | {"typing_ticket": ticket, "status": 1})
        self._tickets[chat] = ticket

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        given, _, address = attachment.ref.partition(" ")
        key, pieces = b64decode(given), self._http.stream(address)
        key = bytes.fromhex(key.decode()) if len(key) == 32 else key
        async for piece in decrypted(pieces, key) if key else pieces:
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _headers() -> dict[str, str]:
    number = b64encode(str(secrets.randbits(32)).encode()).decode()
    return _APP | {"authorizationtype": "ilink_bot_token", "x-wechat-uin": number}
