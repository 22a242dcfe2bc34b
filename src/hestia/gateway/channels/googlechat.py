"""Google Chat, as an app with an HTTP endpoint and a service account, built as a Workspace add-on or not."""

import re
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import quote

import jwt
import msgspec

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Receiver, Request, Setup
from hestia.gateway.channels.hooks import LINK_BYTES, Hooked, Json, body_of
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import links_beside
from hestia.gateway.channels.signers import Signer
from hestia.gateway.channels.tokens import Token

_CHAT = "chat@system.gserviceaccount.com"
_ACCOUNTS = ("https://accounts.google.com", "accounts.google.com")
_TAG = re.compile(r"<(?=users/|customEmojis/|chat-|https?:|[^\s<>|]+\|)")


class _Account(msgspec.Struct, frozen=True):
    client_email: str
    private_key: str
    private_key_id: str
    token_uri: str


class Adapter(Hooked):
    # Its marks are WhatsApp's. The limit leaves room for `_TAG`, within the 32,000 bytes of a whole message.
    can = Abilities(
        8000,
        "bytes",
        "whatsapp",
        edits=3,
        buttons=True,
        file_bytes=LINK_BYTES,
        idempotent=True,
        unfurls=True,
        gap=1,
    )
    where = (
        "In the Chat API's Configuration, set the HTTP endpoint URL to {}\n"
        "If it asks for an authentication audience, choose Project Number."
    )

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._project, keys = setup.values["project"], setup.values["keys_url"].rstrip("/")
        if not re.fullmatch(r"[0-9]+", self._project):
            raise ChannelError("auth", "Give the project's number, which is all digits, and not its ID.")
        self._account, self._token = _account(setup.values["key"]), Token(self._sign_in, app.clock)
        self._http = http = Http("Google Chat", f"{setup.values['url'].rstrip('/')}/v1")
        self._chat = Signer(
            http, f"{keys}/service_accounts/v1/jwk/{_CHAT}", (_CHAT,), self._project, app.clock
        )
        self._google = Signer(http, f"{keys}/oauth2/v3/certs", _ACCOUNTS, self.address, app.clock)
        self._spaces: dict[str, str] = {}

    async def _sign_in(self) -> tuple[str, float]:
        account, now = self._account, int(self.app.clock.now().timestamp())
        claims = {
            "iss": account.client_email,
            "aud": account.token_uri,
            "iat": now,
            "exp": now + 3600,
            "scope": "https://www.googleapis.com/auth/chat.bot",
        }
        try:
            assertion = jwt.encode(claims, account.private_key, "RS256", {"kid": account.private_key_id})
        except (jwt.PyJWTError, ValueError, TypeError):
            raise ChannelError("auth", "The service account's private key is damaged.") from None
        form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
        answer = await self._http.request("POST", account.token_uri, form=form)
        if "access_token" in (body := answer.json()):
            return body["access_token"], float(body["expires_in"])
        said = body.get("error_description", "")
        # A clock that is wrong, as just after a start, is no reason to give the key up.
        raise answer.failure(
            said, fault="auth" if answer.status == 400 and "iat and exp" not in said else None
        )

    async def _call(self, method: str, path: str, json: Json | None = None, **query: str) -> Json:
        async def call(token: str) -> Json:
            bearer = {"authorization": f"Bearer {token}"}
            if (answer := await self._http.request(method, path, json, query=query, headers=bearer)).ok:
                return answer.json()
            raise answer.failure(str(answer.json().get("error", {}).get("message", "")))

        return await self._token.use(call)

    async def check(self) -> str:
        await self._call("GET", "spaces", pageSize="1")
        return self._account.client_email

    async def verify(self, request: Request) -> bool:
        """Only tokens that name the project: Google signs one for an address alone for any app that gives it."""
        if await self._chat.claims(request):
            return True
        claims = await self._google.claims(request)
        add_on = f"service-{self._project}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"
        return claims.get("email") == add_on and claims.get("email_verified") is True

    async def hear(self, receiver: Receiver, request: Request) -> None:
        event = body_of(request)
        common, pressed = event.get("common", {}), event.get("type") == "CARD_CLICKED"
        if add_on := event.get("chat"):
            common, pressed = event.get("commonEventObject", {}), "buttonClickedPayload" in add_on
            event = add_on | next((value for key, value in add_on.items() if key.endswith("Payload")), {})
        if not (message := event.get("message")) or event["user"].get("type") == "BOT":
            return
        space, user, button = event["space"], event["user"], common.get("parameters", {}).get("press", "")
        # Each message has a thread, but only in a named space is that where an answer belongs.
        threaded = space.get("spaceType") == "SPACE" or message.get("threadReply")
        inbound = Inbound(
            message["name"] + (f" {user['name']} {button} {event.get('eventTime')}" if pressed else ""),
            _last(space),
            _last(user),
            name=user.get("displayName", ""),
            mentioned=True,
            thread=_last(message["thread"]) if threaded else "",
            group=not space.get("singleUserBotDm"),
            **({"button": button} if pressed else _content(message)),
        )
        await receiver.take(inbound)

    async def _space(self, chat: str) -> str:
        if chat.isdigit() and chat not in self._spaces:  # A person, and not yet a chat.
            self._spaces[chat] = _last(
                await self._call("GET", "spaces:findDirectMessage", name=f"users/{chat}")
            )
        if not re.fullmatch(r"[\w-]+", space := self._spaces.get(chat, chat), re.ASCII):
            raise ChannelError(
                "rejected", "A chat is the id of a space or of a person, without spaces/ or users/."
            )
        return f"spaces/{space}"

    def _message(self, part: Outbound, text: str) -> Json:
        # An add-on's button must name the address to call. Any other app's may name what it likes.
        actions = (
            {"function": self.address, "parameters": [{"key": "press", "value": b.data}]}
            for b in part.buttons
        )
        keys = [
            {"text": b.label, "onClick": {"action": act}}
            for b, act in zip(part.buttons, actions, strict=True)
        ]
        return {
            "text": _TAG.sub("<\u200b", text),
            "accessoryWidgets": ([{"buttonList": {"buttons": keys}}] if keys else []),
        }

    async def send(self, part: Outbound) -> str:
        space, message = await self._space(part.chat), self._message(part, await self.text_of(part))
        # A live message's key is used again after a restart, with other words.
        query = {"requestId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{space} {part.key} {part.text}"))}
        if part.thread:
            message["thread"] = {"name": f"{space}/threads/{part.thread}"}
            query["messageReplyOption"] = "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"
        return str((await self._call("POST", f"{space}/messages", message, **query))["name"])

    async def edit(self, id: str, part: Outbound) -> None:
        await self._call(
            "PATCH", quote(id), self._message(part, part.text), updateMask="text,accessory_widgets"
        )

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        if not attachment.ref:
            raise ChannelError(
                "rejected", "It is in Google Drive, which Hestia cannot read. Upload the file itself."
            )
        path = f"media/{quote(attachment.ref, '/=')}?alt=media"
        async for piece in self._token.stream(
            lambda key: self._http.stream(path, {"authorization": f"Bearer {key}"})
        ):
            yield piece


def _account(key: str) -> _Account:
    try:
        text = key if key.lstrip().startswith("{") else Path(key).expanduser().read_text("utf-8")
        return msgspec.json.decode(text, type=_Account)
    except (OSError, ValueError):
        raise ChannelError(
            "auth", "The key must be a service account's JSON file: its path, or its text."
        ) from None


def _last(resource: Json) -> str:
    return str(resource["name"]).rpartition("/")[2]


def _content(message: Json) -> Json:
    earlier = message.get("quotedMessageMetadata", {})
    snapshot = earlier.get("quotedMessageSnapshot", {})
    files = tuple(
        Attachment(
            file.get("contentName", "file"),
            file.get("contentType", ""),
            quoted=source is snapshot,
            ref=file.get("attachmentDataRef", {}).get("resourceName", ""),
        )
        for source, key in ((message, "attachment"), (snapshot, "attachments"))
        for file in source.get(key, ())
    )
    text = message.get("text" if "slashCommand" in message else "argumentText", "").strip()
    chips = (one.get("richLinkMetadata", {}).get("uri") for one in message.get("annotations", ()))
    only_a_mention = message.get("text") and not (files or message.get("attachedGifs"))
    return {
        "text": links_beside(text, filter(None, chips))
        or ("(no text)" if snapshot else "Hello" if only_a_mention else ""),
        "attachments": files,
        "quoted": snapshot.get("text", ""),
        "reply_to": earlier.get("name", ""),
    }
