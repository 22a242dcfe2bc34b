"""`/v1`: Hestia as a model, for Open WebUI and any other client of OpenAI's Chat Completions.

Such a client sends the whole conversation each time. Its digest leads back to the session, so tools, labels and
summaries carry on. A history that is not known, as after an edit, begins a new session.
"""

import asyncio
import base64
import hashlib
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from starlette.responses import Response, StreamingResponse

from hestia.agent.consult import auxiliary
from hestia.agent.outside import as_data
from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.turn import Finished, Halted, Waiting
from hestia.app.actions import App, Context
from hestia.app.folders import make_folder
from hestia.chat.conversation import Conversation
from hestia.chat.requests import REFUSED, of_this_turn
from hestia.chat.turns import MessageExtras
from hestia.core.channels import Address
from hestia.core.images import image_of
from hestia.core.labels import OUTSIDE, OWNER
from hestia.core.messages import Image, Reply, Request, UserMessage
from hestia.core.ports.outbox import Lane
from hestia.core.ports.store import new_id
from hestia.core.receipts import in_a_message
from hestia.core.stream import Commentary, MessageChunk, Notice, Receipt, StreamEvent, discard
from hestia.lib.embeds import inert
from hestia.lib.errors import HestiaError, NotFound, Refused
from hestia.lib.text import clean, clip
from hestia.tasks.request_wording import listing, sentence_for

_KEEP_ALIVE_SECONDS = 15


class _Message(Struct):
    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return clean(self.content or "").strip()
        return clean(
            "\n".join(str(part.get("text", "")) for part in self.content if part.get("type") == "text")
        ).strip()


class _Asked(Struct):
    messages: list[_Message]
    model: str = "hestia"
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    response_format: dict[str, Any] | None = None


def profiles_of(app: App) -> dict[str, str]:
    """By their names as models. Only the default profile's token reaches the others."""
    others = app.profiles.names()[1:] if app.home.profile == "default" else []
    return {"hestia": app.home.profile} | {f"hestia-{name}": name for name in others}


def models(app: App) -> dict[str, Any]:
    listed = [
        {"id": name, "object": "model", "created": 0, "owned_by": "hestia"} for name in profiles_of(app)
    ]
    return {"object": "list", "data": listed}


def _place(app: App, messages: list[_Message]) -> Address:
    said = [(one.role, one.text) for one in messages if one.role in ("user", "assistant")]
    return Address("v1", hashlib.sha256(msgspec.json.encode((app.home.profile, said))).hexdigest()[:32])


def _images(message: _Message) -> list[Image]:
    found = []
    for part in message.content if isinstance(message.content, list) else ():
        if part.get("type") == "image_url":
            given = part.get("image_url")
            head, _, data = str(given.get("url") if isinstance(given, dict) else given).partition(",")
            try:
                found.append(
                    image_of(base64.b64decode(data) if head.endswith(";base64") else b"", "The image")
                )
            except ValueError:
                raise Refused("An image must be a base64 data: URL.") from None
    return found


class _Exchange:
    def __init__(self, app: App, asked: _Asked, show: Callable[[str], None]) -> None:
        self._app, self._messages, self._show = app, asked.messages, show
        self._images = _images(asked.messages[-1])
        self._held = self._of_reply = self.shown = ""
        self.usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        self.receipts: list[Receipt] = []
        # A stream is a transcript, with the remarks on the way. A whole answer, or JSON, is there to be parsed.
        self._is_read = bool(asked.stream) and (asked.response_format or {}).get("type", "text") == "text"

    def _add(self, text: str) -> None:
        if text:
            self.shown += text
            self._show(text)

    def _watch(self, event: StreamEvent) -> None:
        match event:
            case MessageChunk(text):
                # What could load an image waits for the whole reply, in which the gate has judged it.
                self._held += text
                safe = re.split(r"(?<!!)!+(?:\[|\Z)|<", self._held, maxsplit=1)[0]
                self._add(safe)
                self._of_reply, self._held = self._of_reply + safe, self._held[len(safe) :]
            case Commentary(text):
                self._complete(text, "\n\n")
            case Receipt():
                self.receipts.append(event)
            case Notice(text) if self._is_read and text.startswith(REFUSED):
                self._add(f"{_fenced(text)}\n\n")
            case Notice(retracts=True):
                self._complete(self._of_reply, ("\n\n(Starting again.)\n\n" if self._of_reply else ""))

    def _complete(self, text: str, then: str = "") -> None:
        self._add((text.removeprefix(self._of_reply) if text.startswith(self._of_reply) else "") + then)
        self._held = self._of_reply = ""

    def _show_receipts(self) -> None:
        if self.receipts and self._is_read:
            self._add(f"\n\n{inert(in_a_message(self.receipts, markdown=True))}")

    def _count(self, reply: Reply) -> None:
        for name, tokens in (("prompt_tokens", reply.usage.input), ("completion_tokens", reply.usage.output)):
            self.usage[name] += tokens
            self.usage["total_tokens"] += tokens

    async def run(self) -> str:
        """Returns the answer, without the remarks on the way to it."""
        app, (*before, last) = self._app, self._messages
        if last.text.startswith("### Task:"):  # Open WebUI asks for titles and tags so.
            model = await auxiliary(Context(app, "api", app.config.workspace), "title")
            self._count(
                reply := await model.reply(Request("Do as asked.", (UserMessage(last.text),)), discard)
            )
            self._add(text := inert(reply.text))
            return text
        chat, given = await self._conversation(before)
        start = len(await chat.history())
        # Clients put search results and documents into their system messages.
        context = (
            as_data(clip("\n\n".join(f"{one.role}: {one.text}" for one in given), 60_000)) if given else ""
        )
        try:
            seen = tuple(ask.id for ask in await chat.waiting() if before and ask.id in before[-1].text)
            along = MessageExtras("", context, OUTSIDE if given else OWNER, seen=seen)
            outcome = await chat.send(last.text, self._images, along)
        except HestiaError:
            self._show_receipts()
            raise
        replies = [event.body for event in (await chat.history())[start:] if isinstance(event.body, Reply)]
        for reply in replies:
            self._count(reply)
        match outcome:
            case Finished(text, True):
                pass
            case Finished(text) if replies:  # A goal's answer, and then its verdict.
                text = f"{replies[-1].text}\n\n{_fenced(text)}"
            case Finished(text) | Halted(text):
                text = _fenced(text)
            case Waiting(ask) if ask.kind == "question":
                text = inert(ask.reason)
            case Waiting():
                text = await self._requests(chat)
        self._complete(text)
        self._show_receipts()
        if self._is_read and replies and not isinstance(outcome, Waiting) and await of_this_turn(chat):
            self._add(f"\n\n{await self._requests(chat)}")
        for answer in {self.shown.strip(), text.strip()}:
            place = _place(app, [*self._messages, _Message("assistant", answer)])
            await app.store.outbox.save_lane(Lane(place, app.home.profile, chat.session.id))
        return text

    async def _requests(self, chat: Conversation) -> str:
        asks = await of_this_turn(chat)
        lines = [f"{await sentence_for(self._app, ask, chat.session.id)} ({ask.id})" for ask in asks]
        one = f" For one by itself, send `/approve {asks[0].id}` or `/deny {asks[0].id}`." if asks[1:] else ""
        return f"{_fenced(listing(lines))}\n\nReply yes or no, or ? for details.{one}"

    async def _conversation(self, before: list[_Message]) -> tuple[Conversation, list[_Message]]:
        """With the messages that its session has not seen."""
        app, watcher = self._app, Watcher(self._watch, owner_alone=self._is_read)
        system = [one for one in before if one.role in ("system", "developer") and one.text]
        if (lane := await app.store.outbox.lane(_place(app, before))) and lane.session:
            # It leads there once. The same history a second time is a branch.
            await app.store.outbox.save_lane(Lane(lane.address, lane.profile, ""))
            with suppress(NotFound):
                chat = Conversation(app, await app.store.log.get(lane.session), watcher)
                seen = "".join(
                    event.body.context
                    for event in await chat.history()
                    if isinstance(event.body, UserMessage)
                )
                return chat, [one for one in system if one.text not in seen]
        make_folder(app.config, app.config.workspace)
        chat = Conversation(app, await new_session(app, "api", app.config.workspace), watcher)
        return chat, [one for one in before if one.text]


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


async def complete(holder: App, body: dict[str, object]) -> Response | dict[str, Any]:
    try:
        asked = msgspec.convert(body, _Asked)
    except msgspec.ValidationError as error:
        raise Refused(str(error)) from None
    if not asked.messages or asked.messages[-1].role != "user":
        raise Refused("The last message must be the user's.")
    if (profile := profiles_of(holder).get(asked.model)) is None:
        raise NotFound(
            f"There is no model {asked.model!r}. The models are: {', '.join(profiles_of(holder))}."
        )
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    exchange = _Exchange(holder.profiles.app(profile), asked, pieces.put_nowait)
    head = {
        "id": f"chatcmpl-{new_id(12)}",
        "created": int(holder.clock.now().timestamp()),
        "model": asked.model,
    }
    if asked.stream:
        counted = bool((asked.stream_options or {}).get("include_usage"))
        events = _events(exchange, pieces, head | {"object": "chat.completion.chunk"}, counted)
        return StreamingResponse(
            events, headers={"Cache-Control": "no-store"}, media_type="text/event-stream"
        )
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": await exchange.run()},
        "finish_reason": "stop",
    }
    return head | {
        "object": "chat.completion",
        "choices": [choice],
        "usage": exchange.usage,
        "receipts": exchange.receipts,
    }


async def _events(
    exchange: _Exchange, pieces: "asyncio.Queue[str | None]", head: dict[str, Any], counted: bool
) -> AsyncIterator[bytes]:
    def event(value: dict[str, Any]) -> bytes:
        return b"data: " + msgspec.json.encode(value) + b"\n\n"

    def chunk(delta: dict[str, str], finish: str | None = None, **more: Any) -> bytes:
        return event(head | more | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    work = asyncio.create_task(exchange.run())
    work.add_done_callback(lambda _: pieces.put_nowait(None))
    try:
        yield chunk({"role": "assistant", "content": ""})
        while not (work.done() and pieces.empty()):
            try:
                if piece := await asyncio.wait_for(pieces.get(), _KEEP_ALIVE_SECONDS):
                    yield chunk({"content": piece})
            except TimeoutError:
                yield b": working\n\n"
        work.result()
        yield chunk({}, "stop", receipts=exchange.receipts)
        yield (
            event(head | {"choices": [], "usage": exchange.usage}) if counted else b""
        ) + b"data: [DONE]\n\n"
    except HestiaError as error:
        yield event({"error": {"message": str(error), "type": "hestia_error"}})
    finally:
        work.cancel()  # A client that hangs up has stopped the turn.
