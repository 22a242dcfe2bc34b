"""Telegram's Bot API, by long polling."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from hestia.app.actions import App
from hestia.chat.slash import CHAT_COMMANDS
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, skipping
from hestia.gateway.channels.telegram_content import files_of, is_service_message, text_of

Json = dict[str, Any]
_POLL_SECONDS = 45
_UPDATES = ("message", "edited_message", "callback_query")
_GENERAL = "1"
"""Links to a forum's General topic show this number, but the API refuses it."""
_MENU = CHAT_COMMANDS | {
    "today": "What matters today.",
    "inbox": "Results that wait for you.",
    "approvals": "What waits for a yes.",
    "cron": "Scheduled jobs.",
    "kanban": "The board.",
    "memory": "What is remembered.",
    "usage": "What was spent.",
}


class Adapter(Channel):
    # Telegram allows a message a second in a chat, and twenty a minute in a group.
    can = Abilities(
        4096,
        "utf-16",
        "telegram",
        edits=3,
        typing=5,
        buttons=True,
        file_bytes=50 * 10**6,
        gap=1,
        voice_notes=True,
    )

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._token, self._http = setup.values["token"].strip(), Http("Telegram", setup.values["url"])
        if not re.fullmatch(r"\d+:[\w-]+", self._token, re.ASCII):
            raise ChannelError("auth", "That is not a bot token. @BotFather gives one like 123456:ABC-DEF.")
        self._me: Json = {}

    async def _call(self, method: str, files: dict[str, Attachment] | None = None, **fields: Any) -> Any:
        given, path = {key: value for key, value in fields.items() if value}, f"bot{self._token}/{method}"
        answer = await self._http.request("POST", path, given, form=given if files else None, files=files)
        if (body := answer.json()).get("ok"):
            return body["result"]
        said, more = str(body.get("description", "")), body.get("parameters", {})
        if answer.status in (401, 404) and body:
            raise ChannelError(
                "auth", "Telegram does not accept the bot token. @BotFather shows the right one."
            )
        if answer.status == 409:
            raise ChannelError(
                "transient", "Another program reads this bot's messages. Stop it, or use a new bot.", 5
            )
        if moved := more.get("migrate_to_chat_id"):
            said = f"This group has become a supergroup, and its id is now {moved}."
        markup = answer.status == 400 and re.search(r"(?i)entit|\burl\b", said)
        raise answer.failure(said, more.get("retry_after", 0), "markup" if markup else None)

    async def check(self) -> str:
        self._me = await self._call("getMe")
        return f"@{self._me['username']}"

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        await self._call("deleteWebhook")  # Polling is refused while there is one. What waits is kept.
        with suppress(ChannelError):
            menu = [{"command": name, "description": text} for name, text in _MENU.items()]
            await self._call("setMyCommands", commands=menu)
        # Telegram keeps an update until a later offset is asked for, so it holds our place. An offset is not
        # kept for long, because after a quiet week the numbers begin again anywhere.
        offset, wait = 0, 0
        while True:
            updates = await self._call("getUpdates", offset=offset, timeout=wait, allowed_updates=_UPDATES)
            await receiver.connected()
            for update in updates:
                with skipping("Telegram"):
                    if press := update.get("callback_query"):
                        await self._pressed(receiver, press)
                    elif message := self._inbound(update):
                        await receiver.take(message)
            offset, wait = updates[-1]["update_id"] + 1 if updates else 0, _POLL_SECONDS

    async def _pressed(self, receiver: Receiver, press: Json) -> None:
        under, sender, id = press.get("message"), str(press["from"]["id"]), f"press:{press['id']}"
        if under and press.get("data"):
            await receiver.take(Inbound(id, sender=sender, button=press["data"], **_place(under)))
        # Neither matters enough to hold messages up, and a press from hours ago can no longer be answered.
        with suppress(ChannelError):
            await self._call("answerCallbackQuery", callback_query_id=press["id"])
        with suppress(ChannelError):
            if under and receiver.is_owner(sender) and await receiver.knows(id):
                where = {"chat_id": under["chat"]["id"], "message_id": under["message_id"]}
                await self._call("editMessageReplyMarkup", reply_markup={"inline_keyboard": []}, **where)

    def _inbound(self, update: Json) -> Inbound | None:
        message = update.get("message") or update.get("edited_message") or {}
        # Someone who writes as a channel or as the group has a stand-in for `from`, which all such share.
        author = message.get("sender_chat") or message.get("from")
        if not author or author.get("is_bot"):
            return None
        text, named = self._addressed(text_of(message))
        id, files = f"{self._me['id']}:{message['chat']['id']}:{message['message_id']}", files_of(message)
        edited = "edited_message" in update
        # Moves, votes and ticks come as edits too.
        if edited and ("edit_date" not in message or message.keys() & {"location", "poll", "checklist"}):
            return None
        # Each message in a topic is a reply to the topic's creation.
        earlier = message.get("reply_to_message", {})
        earlier = {} if "forum_topic_created" in earlier else earlier
        ours = earlier.get("from", {}).get("id") == self._me["id"]
        unheard = earlier if not ours and (_place(message)["group"] or _is_forwarded(earlier)) else {}
        quoted = message.get("quote", {}).get("text") or text_of(unheard)
        if is_service_message(message) or re.match(r"/\w+@", text):
            return None  # Someone joined, or another bot is meant.
        inbound = Inbound(
            id,
            sender=str(author["id"]),
            text=text or ("Hello" if named and not files else ""),
            **_place(message),
            name=author.get("title")
            or f"{author.get('first_name', '')} {author.get('last_name', '')}".strip(),
            mentioned=named or ours,
            forwarded=_is_forwarded(message),
            quoted=quoted,
            reply_to=str(earlier["message_id"]) if ours else "",
            attachments=files + files_of(unheard, quoted=True),
        )
        return corrected(inbound, message["edit_date"]) if edited else inbound

    def _addressed(self, text: str) -> tuple[str, bool]:
        """The text without the bot's name, and whether it held it."""
        name = re.escape(self._me["username"])
        text, count = re.subn(rf"(?i)^(/\w+)@{name}\b|(?<![\w/])@{name}\b[,:]? ?", r"\1", text)
        return re.sub(r"(?s)^/start(\s.*)?$", "/help", text.strip()), bool(count)

    async def send(self, part: Outbound) -> str:
        where: Json = {"chat_id": part.chat, "message_thread_id": _topic(part.thread)}
        if not (file := part.file):
            return str((await self._call("sendMessage", **where, **_content(part)))["message_id"])
        try:
            if file.voice:
                length = str(round(file.seconds))
                return str(
                    (await self._call("sendVoice", {"voice": file}, duration=length, **where))["message_id"]
                )
            if file.media_type in ("image/jpeg", "image/png") and len(file.data) <= 10**7:
                return str((await self._call("sendPhoto", {"photo": file}, **where))["message_id"])
        except ChannelError as error:
            # A picture that is too large still goes as a file, and so does speech where voice notes are barred.
            if error.fault != "rejected":
                raise
        return str((await self._call("sendDocument", {"document": file}, **where))["message_id"])

    async def edit(self, id: str, part: Outbound) -> None:
        try:
            await self._call("editMessageText", chat_id=part.chat, message_id=int(id), **_content(part))
        except ChannelError as error:
            if "message is not modified" not in str(error):
                raise

    async def typing(self, chat: str, thread: str) -> None:
        await self._call("sendChatAction", chat_id=chat, message_thread_id=_topic(thread), action="typing")

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        path = (await self._call("getFile", file_id=attachment.ref))["file_path"]
        async for piece in self._http.stream(f"file/bot{self._token}/{quote(path)}"):
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _topic(thread: str) -> str:
    return "" if thread.lower() in (_GENERAL, "general") else thread


def _place(message: Json) -> Json:
    """Replies in any supergroup have a thread id too, but only a topic's can be sent to."""
    thread = message.get("message_thread_id", "") if message.get("is_topic_message") else ""
    return {
        "chat": str(message["chat"]["id"]),
        "thread": str(thread),
        "group": message["chat"]["type"] != "private",
    }


def _is_forwarded(message: Json) -> bool:
    return "forward_origin" in message or "via_bot" in message


def _content(part: Outbound) -> Json:
    def units(text: str) -> int:
        return len(text.encode("utf-16-le")) // 2

    names = () if part.formatted else re.finditer(r"(?<![\w/])@\w+", part.text)
    keys = [{"text": button.label, "callback_data": button.data} for button in part.buttons]
    return {
        "text": part.text,
        "parse_mode": ("HTML" if part.formatted else ""),
        "entities": [
            {"type": "code", "offset": units(part.text[: n.start()]), "length": units(n[0])} for n in names
        ],
        "link_preview_options": {"is_disabled": not part.previews},
        "reply_markup": keys and {"inline_keyboard": [keys] if len(keys) <= 2 else [[key] for key in keys]},
    }
