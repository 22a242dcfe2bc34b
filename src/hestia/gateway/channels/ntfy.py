"""ntfy. A message names no sender, so a topic stands for a person, and only if the server keeps others out of it."""

import asyncio
import hashlib
import hmac
import re
import secrets
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from hestia.app.actions import App
from hestia.app.destinations import is_private
from hestia.core.channels import Abilities, Address, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.http import Answer, Http
from hestia.lib.text import replace_file

Json = dict[str, Any]
BUTTON_SECONDS = 7 * 86_400
"""Less than the time for which the gateway knows a message again, so a press cannot be replayed."""
_TAG = "hestia"
_TOPIC = re.compile(r"[\w-]{1,64}", re.ASCII)
_SILENCE = 200
"""The server shows that it is there every 45 seconds, by default."""
_DAILY_LIMITS = (42905, 42908)
_TRIALS = 3


class Adapter(Channel):
    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        values = setup.values
        self._url, self._presses = values["url"].rstrip("/"), values["buttons_topic"].strip()
        self._topics = values["topics"].replace(",", " ").split()
        if not self._topics or not all(map(_TOPIC.fullmatch, filter(None, [*self._topics, self._presses]))):
            raise ChannelError("auth", "A topic's name is 1 to 64 letters, digits, - and _.")
        if self._presses in self._topics:
            raise ChannelError("auth", "Anyone may write to buttons_topic, so it must be a topic of its own.")
        token = values["token"].strip()
        self._http = Http("ntfy", self._url, {"authorization": f"Bearer {token}"} if token else {})
        self._anyone, self._closed = Http("ntfy", self._url), dict[str, bool]()
        self._in_turn = asyncio.Lock()
        """ntfy keeps one user for each address, so of two requests at once, one can pass for the other's sender."""
        # A second message with the same sequence id takes the place of the first.
        self.can = Abilities(
            4095,
            "bytes",
            edits=10 if values["live"].lower() in ("yes", "true") else 0,
            buttons=bool(self._presses),
            file_bytes=15 * 2**20,
            titles=True,
            idempotent=True,
        )

    async def _protected(self, topic: str) -> bool:
        """Tries it with no token. Access is checked before the priority, so nothing is ever published."""
        if topic not in self._closed:
            unread = await self._refuses("GET", f"{topic}/auth")
            self._closed[topic] = unread and await self._refuses("POST", topic)
        return self._closed[topic]

    async def _refuses(self, method: str, path: str) -> bool:
        """One that is let in is tried again: it may have passed for the owner's phone, at the same address."""
        for _ in range(_TRIALS):
            async with self._in_turn:
                answer = await self._anyone.request(method, path, headers={"x-priority": "none"})
            if answer.status in (401, 403):
                return True
            if answer.status not in (200, 400):
                raise _failure(answer)
        return False

    async def _guard(self, topic: str) -> None:
        if is_private(self.app, Address(self.setup.name, topic)) and not await self._protected(topic):
            text = f"Anyone can read or write the topic {topic}, so it cannot be yours alone."
            raise ChannelError("auth", f"{text} Protect it, or take it out of `owners` and `private`.")

    async def check(self) -> str:
        self._closed = {}
        for topic in filter(None, [*self._topics, self._presses]):
            if (answer := await self._http.request("GET", f"{topic}/auth")).status in (401, 403):
                raise ChannelError("auth", f"ntfy does not let this token read the topic {topic}.")
            if not answer.ok:
                raise _failure(answer)
            await self._guard(topic)
        notes = [
            topic + ("" if await self._protected(topic) else " (open to anyone, so not heard)")
            for topic in self._topics
        ]
        return f"a subscriber to {', '.join(notes)}"

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        feed = f"{','.join(filter(None, [*self._topics, self._presses]))}/json"
        if (
            receiver.cursor
        ):  # A subscription can put a new message before the old ones, so those are read first.
            await self._read(receiver, f"{feed}?poll=1&since={receiver.cursor}")
        await self._read(receiver, feed + (f"?since={receiver.cursor}" if receiver.cursor else ""))
        raise ChannelError("transient", "ntfy ended the connection.")

    async def _read(self, receiver: Receiver, path: str) -> None:
        rest = b""
        async for piece in self._http.stream(path, seconds=_SILENCE):
            *lines, rest = (rest + piece).split(b"\n")
            for event in map(msgspec.json.decode, filter(None, lines)):
                if event["event"] == "open":
                    await receiver.advance(receiver.cursor or str(event["time"]))
                    await receiver.connected()
                elif event["event"] == "message" and (message := await self._inbound(event)):
                    await receiver.take(message, event["id"])

    async def _inbound(self, event: Json) -> Inbound | None:
        topic, text, files = event["topic"], event.get("message", ""), []
        if topic == self._presses:
            return self._pressed(text)
        if _TAG in event.get("tags", ()):
            return None
        if (file := event.get("attachment")) and "expires" in file:
            files = [Attachment(file["name"], file.get("type", ""), file.get("size", 0), event["id"])]
            text = "" if text == f"You received a file: {file['name']}" else text  # The server's words.
        elif file:  # It is kept elsewhere, at any address that the sender chose.
            text += f"\n[Link: {file['url']}]"
        # Access can change under a subscription that lasts for weeks.
        self._closed.pop(topic, None)
        return Inbound(
            event["id"],
            topic,
            topic,
            "\n".join(filter(None, (event.get("title"), text))),
            verified=await self._protected(topic),
            attachments=tuple(files),
        )

    def _signed(self, claim: str) -> str:
        if not (path := self.setup.folder / "buttons.key").exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            replace_file(path, secrets.token_bytes(32), 0o600)
        return f"{hmac.digest(path.read_bytes(), claim.encode(), 'sha256').hex()[:32]} {claim}"

    def _pressed(self, text: str) -> Inbound | None:
        signature, _, claim = text.partition(" ")
        if not hmac.compare_digest(self._signed(claim).encode(), text.encode()):
            return None
        until, topic, data = claim.split(" ", 2)
        fresh = self.app.clock.now().timestamp() < int(until)
        return Inbound(f"press:{signature}", topic, topic, button=data) if fresh else None

    async def _actions(self, part: Outbound) -> list[Json]:
        """A button holds no token, only a signature that is good for its one answer. ntfy shows three at most."""
        if not (part.buttons and await self._protected(part.chat)):
            return []
        until = int(self.app.clock.now().timestamp()) + BUTTON_SECONDS
        press = {"action": "http", "url": f"{self._url}/{self._presses}", "clear": True}
        return [
            press | {"label": button.label, "body": self._signed(f"{until} {part.chat} {button.data}")}
            for button in part.buttons[:3]
        ]

    async def send(self, part: Outbound) -> str:
        await self.edit(id := hashlib.sha256(f"{part.key} {part.text}".encode()).hexdigest()[:24], part)
        return id

    async def edit(self, id: str, part: Outbound) -> None:
        if not _TOPIC.fullmatch(part.chat):
            raise ChannelError("rejected", "A topic's name is 1 to 64 letters, digits, - and _.")
        await self._guard(part.chat)
        query = {"tags": _TAG, "title": part.title[:200], "filename": part.file.name if part.file else ""}
        if actions := await self._actions(part):
            query["actions"] = msgspec.json.encode(actions).decode()
        async with self._in_turn:
            answer = await self._http.request(
                "POST",
                part.chat,
                query={name: value for name, value in query.items() if value},
                data=part.file.data if part.file else part.text.encode(),
                headers={"x-sequence-id": id},
            )
        if not answer.ok:
            raise _failure(answer)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        async for piece in self._http.stream(f"file/{attachment.ref}"):
            yield piece

    async def close(self) -> None:
        await self._http.close()
        await self._anyone.close()


def _failure(answer: Answer) -> ChannelError:
    """ntfy names no time to wait. It gives back a request every five seconds, and its other limits each day."""
    said = answer.json()
    wait = 3600 if said.get("code") in _DAILY_LIMITS else 5
    return answer.failure(
        str(said.get("error", "")),
        wait if answer.status == 429 and "retry-after" not in answer.headers else 0,
    )
