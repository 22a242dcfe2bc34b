"""Zulip: an event queue by long polling, and the history for what came while there was none."""

import json
import mimetypes
import re
from base64 import b64encode
from collections.abc import AsyncIterator
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import preparing
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, skipping
from hestia.gateway.channels.waiting import read_history

Json = dict[str, Any]
_UPLOAD = re.compile(r"!?\[([^\]\n]*)\]\(/(user_uploads/\d+(?:/[\w-]+)+/[^\s/)?#]+)\)")
_QUOTE = re.compile(r"(?ms)^(?:@_\*\*[^\n]*\|(\d+)\*\* [^\n]*\n)?(`{3,}|~{3,}) ?quote\n(.*?)\n\2$")
_OWN_COMMANDS = re.compile(r"\A/(poll|todo|me)(?!\S)")
"""How Zulip writes a poll, a list of tasks and an action."""


class Adapter(Channel):
    can = Abilities(10_000, markup="zulip", edits=3, typing=12, file_bytes=80 * 2**20, unfurls=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._site = setup.values["url"].rstrip("/")
        key = b64encode(f"{setup.values['user']}:{setup.values['token'].strip()}".encode()).decode()
        self._http = Http("Zulip", f"{self._site}/api/v1", {"authorization": f"Basic {key}"})
        self._me: Json = {}
        self._heartbeat = 90
        """Seconds within which a quiet queue gives a sign of life."""

    async def _call(self, method: str, path: str, file: Attachment | None = None, /, **fields: Any) -> Json:
        given = {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()}
        answer = await (
            self._http.request(method, path, query=given, seconds=self._heartbeat + 10)
            if method == "GET"
            else self._http.request(method, path, form=given, files={"filename": file} if file else None)
        )
        if (body := answer.json()).get("result") == "success":
            return body
        gone = body.get("code") == "BAD_EVENT_QUEUE_ID"
        raise answer.failure(
            str(body.get("msg", "")), body.get("retry-after", 0), "transient" if gone else None
        )

    async def check(self) -> str:
        self._me = await self._call("GET", "users/me")
        return str(self._me["full_name"])

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        queue = await self._call(
            "POST",
            "register",
            event_types=["message", "update_message"],
            fetch_event_types=["message", "realm"],
            apply_markdown=False,
        )
        self._heartbeat = queue.get("event_queue_longpoll_timeout_seconds", self._heartbeat)
        if not receiver.cursor:  # What was written before the first connection was not meant for Hestia.
            await receiver.advance(str(max(queue["max_message_id"], 0)))
        page: Json = {}
        while not page.get("found_newest"):
            page = await self._call(
                "GET", "messages", anchor=receiver.cursor, num_before=0, num_after=100, apply_markdown=False
            )
            for message in page["messages"]:
                if message["id"] > int(receiver.cursor):
                    with skipping("Zulip"):
                        await self._take(receiver, message, message["flags"])
        await receiver.connected()
        last = queue["last_event_id"]
        while True:
            for event in (await self._call("GET", "events", queue_id=queue["queue_id"], last_event_id=last))[
                "events"
            ]:
                with skipping("Zulip"):
                    if event["type"] == "message":
                        await self._take(receiver, event["message"], event["flags"])
                    elif event["type"] == "update_message":
                        await self._take_edit(receiver, event)
                last = max(last, event["id"])

    async def _take(self, receiver: Receiver, message: Json, flags: list[str]) -> None:
        cursor, inbound = str(max(message["id"], int(receiver.cursor))), self._inbound(message, flags)
        await (receiver.take(inbound, cursor) if inbound else receiver.advance(cursor))

    async def _take_edit(self, receiver: Receiver, event: Json) -> None:
        """A link's preview and a move to another topic come as edits too. The event does not name the chat."""
        if event.get("rendering_only") or "content" not in event or event["user_id"] == self._me["user_id"]:
            return
        read = partial(self._call, "GET", f"messages/{int(event['message_id'])}", apply_markdown=False)
        if (found := await read_history(read)) and found["message"]["sender_id"] == event["user_id"]:
            inbound = self._inbound(found["message"] | {"content": event["content"]}, event["flags"])
            if edit := corrected(inbound, event["edit_timestamp"]):
                await receiver.take(edit)

    def _inbound(self, message: Json, flags: list[str]) -> Inbound | None:
        me = self._me["user_id"]
        # The server's own bots belong to another organisation.
        if message["sender_id"] == me or message["sender_realm_str"] == "zulipinternal":
            return None
        sender, quotes = str(message["sender_id"]), _QUOTE.findall(message["content"])
        text = _OWN_COMMANDS.sub(r"[\1]", _QUOTE.sub("", message["content"]))
        text, named = re.subn(
            rf"(?i)@\*\*(?:{re.escape(self._me['full_name'])}|[^*|]*\|{me})\*\*[,:]? ?", "", text
        )
        files = tuple(
            Attachment(name, mimetypes.guess_type(name)[0] or "", ref=path)
            for name, path in _UPLOAD.findall(text)
        )
        if message["type"] == "stream":
            chat, thread = f"channel:{message['stream_id']}", message["subject"]
        else:
            others = sorted(one["id"] for one in message["display_recipient"] if one["id"] != me)
            chat, thread = ("group:" if len(others) > 1 else "") + "-".join(map(str, others)), ""
        return Inbound(
            id=str(message["id"]),
            chat=chat,
            sender=sender,
            text=_UPLOAD.sub("", text).strip() or ("" if files else "Hello"),
            name=message["sender_full_name"],
            thread=thread,
            group=chat != sender,
            attachments=files,
            mentioned=bool(named and "mentioned" in flags) or any(by == str(me) for by, *_ in quotes),
            quoted="\n".join(words for *_, words in quotes),
        )

    async def send(self, part: Outbound) -> str:
        where, text = _where(part.chat, part.thread), part.text
        if part.file:
            with preparing():
                stored = await self._call("POST", "user_uploads", part.file)
            label = re.sub(r"[^\w .-]", "_", part.file.name)
            text = f"[{label}]({quote(stored.get('url') or stored['uri'], '/%')})"
        return str((await self._call("POST", "messages", **where, content=text))["id"])

    async def edit(self, id: str, part: Outbound) -> None:
        try:
            await self._call("PATCH", f"messages/{int(id)}", content=part.text)
        except ChannelError as error:
            if "Nothing to change" not in str(error):
                raise

    async def typing(self, chat: str, thread: str) -> None:
        where = _where(chat, thread)
        if where["type"] == "stream":
            where["stream_id"] = where.pop("to")
        await self._call("POST", "typing", op="start", **where)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        folder, _, name = attachment.ref.rpartition("/")
        if not unquote(name).strip("."):
            raise ChannelError("rejected", "That is not a file on Zulip.")
        signed = (await self._call("GET", f"{folder}/{quote(unquote(name), '')}"))["url"]
        async for piece in self._http.stream(
            (self._site if signed.startswith("/") else "") + quote(signed, "%/:?&=+")
        ):
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _where(chat: str, thread: str) -> Json:
    if found := re.fullmatch(r"channel:(\d+)", chat):
        return {"type": "stream", "to": int(found[1]), "topic": thread or "Hestia"}
    if found := re.fullmatch(r"(?:group:)?(\d+(?:-\d+)*)", chat):
        return {"type": "direct", "to": list(map(int, found[1].split("-")))}
    raise ChannelError("rejected", "A Zulip chat is a user's number, or channel:NUMBER/TOPIC.")
