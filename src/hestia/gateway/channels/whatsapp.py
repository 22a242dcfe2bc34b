"""WhatsApp's Cloud API. It takes a message only within 24 hours of the reader's last, so others wait for the next."""

import hmac
import mimetypes
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote

from hestia.agent.meter import record
from hestia.app.actions import App, Context
from hestia.app.destinations import channels_of
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.gateway.channels import Receiver, Request, Response, Setup
from hestia.gateway.channels.attachments import preparing
from hestia.gateway.channels.cursors import Cursors
from hestia.gateway.channels.hooks import Hooked, Json, body_of, same, secret_of
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import skipping

_TEMPLATE_USD = 0.16
_WINDOW_SECONDS = 24 * 3600 - 120
_CLOSED = (
    "WhatsApp takes messages only for 24 hours after the reader last wrote. Write to its number, and they go."
)
_MEDIA = ("image", "audio", "video", "document", "sticker")
_FAULTS: dict[int, Fault] = {
    0: "auth",
    190: "auth",
    131016: "transient",
    131057: "transient",
    4: "wait",
    80007: "wait",
    130429: "wait",
    131048: "wait",
    131056: "wait",
}


class Adapter(Hooked):
    can = Abilities(4096, "utf-16", "whatsapp", typing=25, buttons=True, file_bytes=10**8, voice_notes=True)
    where = (
        "In the Meta app, under WhatsApp and Configuration, subscribe to `messages` with the callback URL {}"
    )

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._phone, self._secret = setup.values["phone_id"], secret_of(setup, "app_secret")
        if not re.fullmatch(r"[0-9]+", self._phone):
            raise ChannelError(
                "auth", "The phone number ID is the digits under the number on Meta's API Setup page."
            )
        self._token = setup.values["token"].strip()
        self._bearer = {"authorization": f"Bearer {self._token}"}
        self._http = Http("WhatsApp", setup.values["url"], self._bearer)
        self._word = setup.values["verify_token"] or hmac.digest(self._secret, b"verify", "sha256").hex()[:24]
        self._latest: dict[str, str] = {}
        self._unsubscribed = ""

    def directions(self) -> str:
        word = "the one that you gave" if self.setup.values["verify_token"] else self._word
        return f"{super().directions()}\nThe verify token is {word}\n{self._unsubscribed}".rstrip()

    async def _call(self, method: str, path: str, json: Json | None = None, **more: Any) -> Json:
        path += "&" if "?" in path else "?"
        proof = hmac.digest(self._secret, self._token.encode(), "sha256").hex()
        answer = await self._http.request(method, f"{path}appsecret_proof={proof}", json, **more)
        if answer.ok and answer.json():
            return answer.json()
        error = answer.json().get("error", {})
        if "appsecret_proof" in (said := _reason(error)):
            raise ChannelError("auth", "That is not the app secret of the app that this token is for.")
        fault = _FAULTS.get(error.get("code", -1))
        raise answer.failure(said, 40 if fault == "wait" else 0, fault)

    async def check(self) -> str:
        number = str((await self._call("GET", self._phone))["display_phone_number"])
        try:
            await self._subscribe()
            self._unsubscribed = ""
        except ChannelError as error:  # It may have been subscribed by hand, or with another token.
            self._unsubscribed = (
                f"The app could not be subscribed to the number's business account: {error} "
                "If no message arrives, give the token whatsapp_business_management, and set it up again."
            )
        return number

    async def _subscribe(self) -> None:
        """A business account tells only the apps that are subscribed to it, whatever their callback URL."""
        health = (await self._call("GET", f"{self._phone}?fields=health_status")).get("health_status", {})
        ids = {one.get("entity_type"): str(one.get("id")) for one in health.get("entities", ())}
        if "WABA" not in ids:
            raise ChannelError("rejected", "Meta did not name that account.")
        path = f"{quote(ids['WABA'], '')}/subscribed_apps"
        # To subscribe again would remove a callback URL that was set for this account alone.
        apps = (await self._call("GET", path)).get("data", ())
        if ids.get("APP", "") not in (
            str(one.get("whatsapp_business_api_data", {}).get("id")) for one in apps
        ):
            await self._call("POST", path)

    async def listen(self, receiver: Receiver) -> None:
        self._cursors = Cursors(receiver)
        await self._cursors.begin(0)
        await super().listen(receiver)

    async def answer(self, receiver: Receiver, request: Request) -> Response:
        if (asked := dict(parse_qsl(request.query))).get("hub.mode") != "subscribe":
            return await super().answer(receiver, request)
        if not same(asked.get("hub.verify_token", ""), self._word):
            return Response(403)
        return Response(200, asked.get("hub.challenge", "").encode(), "text/plain")

    async def verify(self, request: Request) -> bool:
        right = "sha256=" + hmac.digest(self._secret, request.body, "sha256").hex()
        return same(request.headers.get("x-hub-signature-256", ""), right)

    async def hear(self, receiver: Receiver, request: Request) -> None:
        for change in (change for entry in body_of(request)["entry"] for change in entry.get("changes", ())):
            value = change["value"]
            # One app can have several numbers.
            if change["field"] != "messages" or value["metadata"]["phone_number_id"] != self._phone:
                continue
            for message in value.get("messages", ()):
                with skipping("WhatsApp"):
                    if "group_id" not in message and not self.is_stale(int(message["timestamp"])):
                        await self._take(receiver, message, value.get("contacts", []))
            for status in value.get("statuses", ()):
                if status["status"] == "failed":
                    why = " ".join(map(_reason, status.get("errors", ())))
                    to = status.get("recipient_id") or status.get("recipient_user_id")
                    await self.tell(f"A message to {self.setup.name}:{to} was not delivered", why)

    async def _take(self, receiver: Receiver, message: Json, contacts: list[Json]) -> None:
        # Someone who hides their number has only an id. An owner may be listed with a plus or without.
        who = message.get("from") or message["from_user_id"]
        sender = f"+{who}" if receiver.is_owner(f"+{who}") else who
        names = (
            c.get("profile", {}).get("name", "")
            for c in contacts
            if who in (c.get("wa_id"), c.get("user_id"))
        )
        if message["type"] == "system":
            return
        inbound, was_open = _inbound(message, sender, next(names, "")), self._is_open(who)
        await self._cursors.take(who, int(message["timestamp"]), inbound)
        self._latest = dict(list(self._latest.items())[-50:]) | {sender: message["id"]}
        if not was_open:
            for chat in (who, f"+{who}"):
                await receiver.release(chat)

    def _is_open(self, who: str) -> bool:
        return self.app.clock.now().timestamp() - self._cursors.of(who) < _WINDOW_SECONDS

    def fee(self, part: Outbound) -> tuple[int, float]:
        return 1, 0.015 if part.chat.removeprefix("+").startswith("1") else 0.06

    async def send(self, part: Outbound) -> str:
        if not re.fullmatch(r"[0-9]{5,20}|[A-Z]{2}\.[\w.]+", who := part.chat.removeprefix("+")):
            raise ChannelError(
                "rejected", "A WhatsApp chat is a number with its country code, as 15551234567."
            )
        # Outside the window the API says yes, and drops the message later.
        if not self._is_open(who):
            await self._knock(who)
            raise ChannelError("wait", _CLOSED, 300)
        if part.file:
            return await self._send_file(who, part.file)
        fits = part.buttons and len(part.text.encode("utf-16-le")) <= 2 * 1024
        id = "" if fits else await self._post(who, "text", {"body": part.text, "preview_url": part.previews})
        if part.buttons:
            body = {"text": part.text if fits else "Your answer:"}
            return await self._post(who, "interactive", {"body": body} | _choices(part))
        return id

    async def _knock(self, who: str) -> None:
        """Once for each closed window, since a template costs money."""
        key, closed = f"told {who}", self._cursors.of(who) + 1
        if self._cursors.of(key) == closed:
            return
        await self._cursors.take(key, closed, None)
        note, (name, _, language) = _CLOSED, self.setup.values["template"].partition(":")
        try:
            if name:
                context = Context(self.app, "job", self.app.config.workspace)
                template = {"name": name, "language": {"code": language or "en_US"}}
                await self._post(who, "template", template)
                await record(context, "message", f"{self.setup.name}:template", self._template_usd())
        except ChannelError as error:
            note += f"\nThe template {name} may not have gone: {error}"
        await self.tell(f"Messages to {self.setup.name}:{who} wait", note)

    def _template_usd(self) -> float:
        settings = dict(channels_of(self.app)).get(self.setup.name)
        return settings.price_usd if settings and settings.price_usd is not None else _TEMPLATE_USD

    async def _send_file(self, who: str, file: Attachment) -> str:
        small = len(file.data) <= 5 * 10**6
        kind = "image" if small and file.media_type in ("image/jpeg", "image/png") else "document"
        kind, more = ("audio", {"voice": True}) if file.voice else (kind, dict[str, Any]())
        form = {"messaging_product": "whatsapp", "type": file.media_type}
        try:
            with preparing():
                stored = await self._call("POST", f"{self._phone}/media", form=form, files={"file": file})
        except ChannelError as error:
            if error.fault == "rejected":  # It takes only some kinds of file.
                return await self._post(who, "text", {"body": await self.link_to(file), "preview_url": False})
            raise
        more |= {"filename": file.name} if kind == "document" else {}
        return await self._post(who, kind, {"id": stored["id"]} | more)

    async def _post(self, who: str, kind: str, content: Json) -> str:
        # Without its plus, a number is taken for one in the sender's own country.
        to = {"to": f"+{who}"} if who.isdigit() else {"recipient": who}
        message = {
            "messaging_product": "whatsapp",
            "recipient_type": "individual",
            "type": kind,
            kind: content,
        }
        return str((await self._call("POST", f"{self._phone}/messages", message | to))["messages"][0]["id"])

    async def typing(self, chat: str, thread: str) -> None:
        with suppress(KeyError):
            sign = {"status": "read", "message_id": self._latest[chat], "typing_indicator": {"type": "text"}}
            await self._call("POST", f"{self._phone}/messages", {"messaging_product": "whatsapp"} | sign)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        # The API itself names the host that is given the token.
        url = (await self._call("GET", quote(attachment.ref, "")))["url"]
        async for piece in self._http.stream(url, self._bearer, redirects=3):
            yield piece


def _reason(error: Json) -> str:
    if error.get("code") == 131047:
        return _CLOSED.partition(". ")[0] + "."
    return str(error.get("error_data", {}).get("details") or error.get("message") or error.get("title", ""))


def _choices(part: Outbound) -> Json:
    labels = [button.label for button in part.buttons]
    if len(set(labels)) == len(labels) <= 3 and max(map(len, labels)) <= 20:
        keys = [{"type": "reply", "reply": {"id": one.data, "title": one.label}} for one in part.buttons]
        return {"type": "button", "action": {"buttons": keys}}
    rows = [
        {"id": one.data, "title": one.label[:24]}
        | ({"description": one.label[:72]} if one.label[24:] else {})
        for one in part.buttons[:10]
    ]
    return {"type": "list", "action": {"button": "Choose", "sections": [{"title": "Answers", "rows": rows}]}}


def _inbound(message: Json, sender: str, name: str) -> Inbound | None:
    kind, context = message["type"], message.get("context", {})
    content, text, button, files = message.get(kind) or {}, "", "", list[Attachment]()
    if kind in ("reaction", "revoke", "edit", "request_welcome"):
        return None
    if kind in _MEDIA:
        media_type, text = content.get("mime_type", "").partition(";")[0], content.get("caption", "")
        called = content.get("filename") or kind + (mimetypes.guess_extension(media_type) or "")
        files.append(Attachment(called, media_type, ref=content["id"], voice=bool(content.get("voice"))))
    elif kind == "interactive":
        button = (content.get("button_reply") or content.get("list_reply") or {}).get("id", "")
    elif kind == "location":
        text = f"[Location: {content['latitude']}, {content['longitude']}]"
    elif kind in ("text", "button"):  # The second is a template's own button.
        text = content.get("body") or content.get("text", "")
    return Inbound(
        message["id"],
        sender,
        sender,
        text,
        name,
        reply_to=context.get("id", ""),
        attachments=tuple(files),
        forwarded=bool(context.get("forwarded") or context.get("frequently_forwarded")),
        button=button,
    )
