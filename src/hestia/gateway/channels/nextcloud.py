"""Nextcloud Talk's webhook bots. Talk does not tell a bot who reads a conversation, so the owner names their own."""

import hashlib
import hmac
import re
import secrets

import msgspec

from hestia.app.actions import App
from hestia.app.destinations import channels_of
from hestia.core.channels import Abilities, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Receiver, Request, Setup
from hestia.gateway.channels.hooks import LINK_BYTES, Hooked, Json, body_of, same, secret_of
from hestia.gateway.channels.http import Http

_ROOM = re.compile(r"[a-z0-9]{4,30}")
_SHARED = ("file", "object")


class Adapter(Hooked):
    # Like Mattermost, it reads Markdown and finds mentions in the text.
    can = Abilities(32_000, markup="mattermost", file_bytes=LINK_BYTES, unfurls=True)
    where = (
        "On the Nextcloud server, run this with your secret, then turn the bot on in the conversation's settings:\n"
        "  occ talk:bot:install Hestia SECRET {}"
    )

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._secret, self._name = secret_of(setup, "token"), setup.values["name"]
        if not 40 <= len(self._secret) <= 128:
            raise ChannelError("auth", "Talk wants a secret of 40 to 128 characters.")
        self._room = setup.values["room"].partition("#")[0].rstrip("/").rpartition("/")[2]
        if not _ROOM.fullmatch(self._room):
            raise ChannelError("auth", "Give the conversation's link, which ends in /call/ and its token.")
        headers = {"ocs-apirequest": "true", "accept": "application/json"}
        self._http = Http("Nextcloud", f"{setup.values['url'].rstrip('/')}/ocs/v2.php", headers)

    def _sign(self, random: str, content: bytes) -> str:
        return hmac.digest(self._secret, random.encode(errors="replace") + content, "sha256").hex()

    async def check(self) -> str:
        """The secret is not tried, since the bot may not be installed yet."""
        if not (answer := await self._http.request("GET", "cloud/capabilities")).ok:
            raise answer.failure()
        talk = answer.json().get("ocs", {}).get("data", {}).get("capabilities", {}).get("spreed", {})
        if "bots-v1" not in talk.get("features", ()):
            raise ChannelError(
                "rejected", "That server has no Talk with bots, which came with Nextcloud 27.1."
            )
        return self._name

    async def verify(self, request: Request) -> bool:
        random, given = (
            request.headers.get(f"x-nextcloud-talk-{name}", "") for name in ("random", "signature")
        )
        return len(random) >= 32 and same(given.lower(), self._sign(random, request.body))

    async def hear(self, receiver: Receiver, request: Request) -> None:
        event = body_of(request)
        if event["type"] not in ("Create", "Activity") or event["actor"]["id"].startswith("bots/"):
            return
        note, room, author = event["object"], event["target"]["id"], event["actor"]
        text, shares = _text(note)
        if event["type"] == "Activity" and not shares:  # Someone joined, or began a call.
            return
        text, named = re.subn(rf"(?i)(?<![\w@])@{re.escape(self._name)}\b[,:]? ?", "", text)
        earlier = note.get("inReplyTo") or {}
        by = earlier.get("actor", {})
        ours = by.get("id", "").startswith("bots/") and by.get("name", "").startswith(self._name)
        inbound = Inbound(
            f"{room} {note['id']}",
            room,
            author["id"].removeprefix("users/").replace("/", ":"),
            text.strip() or ("" if shares else "Hello"),
            author.get("name", ""),
            group=room != self._room,
            mentioned=bool(named or ours),
            quoted=_text(earlier["object"])[0] if earlier else "",
            unreadable=(
                "I cannot read files, polls or places on Talk. Paste the text instead." if shares else ""
            ),
        )
        await receiver.take(inbound)

    async def send(self, part: Outbound) -> str:
        settings = dict(channels_of(self.app)).get(self.setup.name)
        room = self._room if settings and part.chat in settings.owners else part.chat
        if not _ROOM.fullmatch(room):
            raise ChannelError("rejected", "A Talk chat is the token at the end of a conversation's link.")
        text, random = await self.text_of(part), secrets.token_hex(32)
        proof = {
            "x-nextcloud-talk-bot-random": random,
            "x-nextcloud-talk-bot-signature": self._sign(random, text.encode()),
        }
        message = {"message": text, "referenceId": hashlib.sha256(part.key.encode()).hexdigest()}
        answer = await self._http.request(
            "POST", f"apps/spreed/api/v1/bot/{room}/message", message, headers=proof
        )
        if answer.status == 401:  # It may be this conversation alone, so the others go on.
            raise answer.failure(
                "The bot is not turned on in that conversation, or its secret differs.", 0, "rejected"
            )
        if answer.status != 201:
            raise answer.failure()
        return ""  # Talk does not say.


def _text(note: Json) -> tuple[str, bool]:
    """With names in the place of their placeholders, and whether it shares a file, a poll or a place."""
    content = msgspec.json.decode(note["content"])
    things = content.get("parameters") or {}  # PHP writes an empty one as a list.

    def name(found: re.Match[str]) -> str:
        if found[1] not in things:
            return found[0]
        return (
            ""
            if found[1] in _SHARED
            else ("@" if found[1].startswith("mention") else "") + str(things[found[1]]["name"])
        )

    text = re.sub(r"\{([\w-]+)\}", name, content["message"]).strip()
    shares = any(name in things for name in _SHARED)
    return text + ("\n[A file was shared, which a bot cannot read.]" if text and shares else ""), shares
