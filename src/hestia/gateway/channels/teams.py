"""Microsoft Teams, as a single-tenant bot of the Bot Framework."""

import html
import mimetypes
import re
from collections.abc import AsyncIterator
from urllib.parse import quote, urlsplit

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Receiver, Request, Setup
from hestia.gateway.channels.attachments import preparing
from hestia.gateway.channels.hooks import LINK_BYTES, Hooked, Json, body_of
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, links_beside
from hestia.gateway.channels.signers import Signer
from hestia.gateway.channels.tokens import Token

_FRAMEWORK = "https://api.botframework.com"
_GUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PICTURE = re.compile(r"(/[\w-]+)*/v3/attachments/[\w=-]+/views/[\w-]+")
_LINK = re.compile(r'<a\s[^<>]*?href="(https?://[^"]+)"')
_FILE = "application/vnd.microsoft.teams.file.download.info"


class Adapter(Hooked):
    can = Abilities(
        10_000,
        "utf-16",
        "html",
        edits=3,
        typing=4,
        buttons=True,
        file_bytes=LINK_BYTES,
        unfurls=True,
        gap=0.5,
    )
    where = "In the Azure Bot, under Configuration, set the messaging endpoint to {}"

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._id, self._tenant = setup.values["user"].lower(), setup.values["tenant"].lower()
        if not (_GUID.fullmatch(self._id) and _GUID.fullmatch(self._tenant)):
            raise ChannelError(
                "auth", "The app ID and the tenant ID each look like 1a2b3c4d-0000-0000-0000-…."
            )
        self._http, self._token = Http("Teams", setup.values["login_url"]), Token(self._sign_in, app.clock)
        self._signer = Signer(
            http=self._http,
            keys_url=setup.values["keys_url"],
            issuers=(_FRAMEWORK,),
            audience=self._id,
            clock=app.clock,
            endorsement="msteams",
        )
        self._service = setup.values["url"].rstrip("/")
        self._chats: dict[str, str] = {}

    async def _sign_in(self) -> tuple[str, float]:
        form = {
            "grant_type": "client_credentials",
            "scope": f"{_FRAMEWORK}/.default",
            "client_id": self._id,
            "client_secret": self.setup.values["password"],
        }
        answer = await self._http.request("POST", f"{self._tenant}/oauth2/v2.0/token", form=form)
        if "access_token" not in (body := answer.json()):
            raise answer.failure(
                body.get("error_description", ""), fault="auth" if answer.status == 400 else None
            )
        return body["access_token"], float(body["expires_in"])

    async def _call(self, method: str, path: str, json: Json) -> Json:
        async def call(token: str) -> Json:
            url, bearer = f"{self._service}/v3/conversations{path}", {"authorization": f"Bearer {token}"}
            if (answer := await self._http.request(method, url, json, headers=bearer)).ok:
                return answer.json()
            said = str(answer.json().get("error", {}).get("message", ""))
            raise answer.failure(said, fault="transient" if answer.status == 412 else None)

        return await self._token.use(call)

    async def check(self) -> str:
        await self._token.get()
        return f"the app {self._id}"

    async def listen(self, receiver: Receiver) -> None:
        self._service = receiver.cursor or self._service
        await super().listen(receiver)

    async def verify(self, request: Request) -> bool:
        """The token names the address for answers, which is given our own token."""
        service = (await self._signer.claims(request)).get("serviceurl", "").rstrip("/")
        try:
            return bool(service) and service == body_of(request)["serviceUrl"].rstrip("/")
        except (ValueError, KeyError, AttributeError, RecursionError):
            return False

    async def hear(self, receiver: Receiver, request: Request) -> None:
        activity = body_of(request)
        edited = activity["type"] == "messageUpdate" and activity["channelData"]["eventType"] == "editMessage"
        # On the framework's other channels, such as Web Chat, people choose their own ids.
        if not (activity["type"] == "message" or edited) or activity["channelId"] != "msteams":
            return
        tenant = activity["conversation"].get("tenantId") or activity["channelData"]["tenant"]["id"]
        if tenant.lower() == self._tenant:
            self._service = activity["serviceUrl"].rstrip("/")
            message = _inbound(activity)
            if heard := corrected(message, activity["timestamp"]) if edited else message:
                await receiver.take(heard, self._service)

    async def _activities(self, chat: str, thread: str) -> str:
        if _GUID.fullmatch(chat) and chat not in self._chats:  # A person, and not yet a chat.
            wanted = {
                "members": [{"id": chat}],
                "tenantId": self._tenant,
                "channelData": {"tenant": {"id": self._tenant}},
            }
            with preparing():
                self._chats[chat] = (await self._call("POST", "", wanted))["id"]
        conversation = self._chats.get(chat, chat)
        if thread:
            conversation += f";messageid={thread}"
        return f"/{quote(conversation, '')}/activities"

    async def send(self, part: Outbound) -> str:
        activity = _activity(part)
        if part.file:
            activity["text"] = f'<a href="{await self.link_to(part.file)}">{html.escape(part.file.name)}</a>'
            activity["textFormat"] = "xml"
        return str(
            (await self._call("POST", await self._activities(part.chat, part.thread), activity)).get("id", "")
        )

    async def edit(self, id: str, part: Outbound) -> None:
        path = f"{await self._activities(part.chat, part.thread)}/{quote(id, '')}"
        await self._call("PUT", path, _activity(part) | {"id": id})

    async def typing(self, chat: str, thread: str) -> None:
        await self._call("POST", await self._activities(chat, thread), {"type": "typing"})

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        url, service = urlsplit(attachment.ref), urlsplit(self._service)
        # A sender can name any address, and the token would also open the lists of a chat's members.
        if url[:2] == service[:2] and _PICTURE.fullmatch(url.path):
            pieces = self._token.stream(
                lambda token: self._http.stream(attachment.ref, {"authorization": f"Bearer {token}"})
            )
        elif url.scheme == "https" and re.fullmatch(r"[\w-]+\.sharepoint\.(com|us)", url.netloc):
            pieces = self._http.stream(attachment.ref, redirects=3)
        else:
            raise ChannelError("rejected", "It is not kept in Teams or SharePoint.")
        async for piece in pieces:
            yield piece


def _activity(part: Outbound) -> Json:
    if not part.buttons:
        return {"type": "message", "text": part.text, "textFormat": "xml" if part.formatted else "plain"}
    # Teams makes two messages of a text and a card, and cannot edit those. A TextRun is not read as Markdown.
    lines = [line for line in part.plain.split("\n", 100) if line]
    card = {
        "type": "AdaptiveCard",
        "version": "1.5",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in lines],
        "actions": [
            {"type": "Action.Submit", "title": one.label, "data": {"press": one.data}} for one in part.buttons
        ],
    }
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def _inbound(activity: Json) -> Inbound:
    author, me, where = activity["from"], activity["recipient"]["id"], activity["conversation"]
    chat, _, thread = where["id"].partition(";messageid=")
    entities, attached = activity.get("entities") or (), activity.get("attachments") or ()
    names = [one["text"] for one in entities if one["type"] == "mention" and one["mentioned"]["id"] == me]
    quotes = [one["quotedReply"] for one in entities if one["type"] == "quotedReply"]
    text = activity.get("text") or ""
    for name in names:
        text = text.replace(name, "")
    text = re.sub(r"</?at>|<quoted messageId=[^<>]*>", "", text).replace("&nbsp;", " ").strip()
    # Only the copy in HTML shows that words were forwarded, or are quoted in the midst of the sender's own.
    page = "".join(one.get("content", "") for one in attached if one["contentType"] == "text/html")
    forwarded = "schema.skype.com/Forward" in page
    inline = "" if quotes else page.partition("schema.skype.com/Reply")[2].partition(">")[2]
    others = [one.get("preview") or "" for one in quotes if one.get("senderId") != me]
    ours = next((one["messageId"] for one in quotes if one.get("senderId") == me), "")
    files = tuple(filter(None, map(_file, attached)))
    if text and not text.startswith("/"):
        links = _LINK.findall(re.sub(r"(?s)<blockquote.*</blockquote>", "", page))
        text = links_beside(text, map(html.unescape, links))
    only_a_mention = names and all(one["contentType"] == "text/html" for one in attached)
    return Inbound(
        id=f"{chat} {activity['id']}",
        chat=chat,
        sender=author.get("aadObjectId") or author["id"],
        text=text or (_words(page) if forwarded else "") or ("Hello" if only_a_mention else ""),
        name=author.get("name", ""),
        thread=thread,
        group=where.get("conversationType") != "personal",
        mentioned=bool(names or ours),
        forwarded=forwarded,
        reply_to=ours,
        quoted="\n".join([*others, _words(inline.partition("</blockquote>")[0])]).strip(),
        attachments=files,
        button=str((activity.get("value") or {}).get("press", "")),
    )


def _words(page: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", page)).split())


def _file(attached: Json) -> Attachment | None:
    if (kind := attached["contentType"]) == _FILE:
        name = attached["name"]
        return Attachment(
            name, mimetypes.guess_type(name)[0] or "", ref=attached["content"].get("downloadUrl", "")
        )
    if kind.startswith("image/"):
        return Attachment(attached.get("name") or "image", kind, ref=attached.get("contentUrl", ""))
    return None
