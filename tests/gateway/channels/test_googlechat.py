"""Against a fake of Google Chat, from its API's discovery document and the source of google-auth."""

import json
import re

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.gateway.channels.callers import (
    PUBLIC,
    Caller,
    Signed,
    bearer,
    key,
    published,
    unsigned,
    with_buttons,
)
from tests.gateway.channels.contract import Contract, Seen

PROJECT, OWNER, CHAT = "123456789012", "1001", "chat@system.gserviceaccount.com"
EMAIL, ADD_ON = "hestia@p.iam.gserviceaccount.com", "service-{}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"


class GoogleChat(Caller):
    name, chat, mentions, keeps, add_on = "googlechat", OWNER, "<users/all> <users/1002>", False, False

    def __init__(self):
        super().__init__()
        self.tokens, self.requests = {}, {}

    async def handle(self, request):
        if name := {f"/service_accounts/v1/jwk/{CHAT}": "first", "/oauth2/v3/certs": "second"}.get(
            request.path
        ):
            return web.json_response({"keys": [published(name)]})
        if request.path == "/token":
            return self._grant(await request.post())
        if self.tokens.get(request.headers.get("authorization"), 0) < self.now():
            return web.json_response({"error": {"message": "Invalid authentication credentials"}}, status=401)
        assert len(await request.read()) <= 32_000
        match request.method, *request.path.removeprefix("/v1/").split("/"):
            case "GET", "spaces":
                return web.json_response({})
            case "GET", "spaces:findDirectMessage":
                return web.json_response({"name": request.query["name"].replace("users/", "spaces/DM")})
            case "GET", "media", name:
                assert request.query["alt"] == "media"
                return web.Response(body=self.files[name])
            case "POST", "spaces", space, "messages" if not space.isdigit():
                if known := self.requests.get(once := request.query["requestId"]):
                    return web.json_response(known)
                body, made = await request.json(), {"name": f"spaces/{space}/messages/{len(self.shown)}"}
                assert ("thread" in body) == ("messageReplyOption" in request.query)
                if self.faults[:1] in ([], ["uncertain"]):
                    self.requests[once] = made
                return self.sent(request, self._seen(body, body.get("thread", {}).get("name", "")), made)
            case "PATCH", "spaces", _, "messages", id:
                assert request.query["updateMask"] == "text,accessory_widgets"
                self.shown[int(id)] = self._seen(await request.json(), self.shown[int(id)].thread)
                return web.json_response({})
        raise KeyError(request.path)

    def _grant(self, form):
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        own_clock, public = {"verify_exp": False, "verify_iat": False}, key("account").public_key()
        try:
            claims = jwt.decode(form["assertion"], public, ["RS256"], own_clock, audience=f"{self.url}/token")
        except jwt.InvalidSignatureError:
            return web.json_response({"error_description": "Invalid JWT Signature."}, status=400)
        assert (claims["iss"], claims["scope"]) == (EMAIL, "https://www.googleapis.com/auth/chat.bot")
        assert claims["iat"] <= self.now() < claims["exp"] <= claims["iat"] + 3600
        self.tokens[token := f"Bearer t{self.number()}"] = self.now() + 3599
        return web.json_response({"access_token": token[7:], "expires_in": 3599})

    def _seen(self, body, thread):
        keys = [key for widget in body["accessoryWidgets"] for key in widget["buttonList"]["buttons"]]
        assert all(key["onClick"]["action"]["function"] == self.address for key in keys)
        seen = Seen(body["text"], thread.rpartition("/")[2], notifies="<users/" in body["text"])
        return with_buttons(seen, {key["text"]: key["onClick"]["action"]["parameters"] for key in keys})

    def own(self, **changes):
        return {"iss": CHAT, "aud": PROJECT, "exp": self.now() + 3600} | changes

    def identity(self, **changes):
        who = {"email": ADD_ON.format(PROJECT), "email_verified": True}
        return self.own(iss="https://accounts.google.com", aud=self.address) | who | changes

    def sign(self, body):
        return bearer(self.identity(), "second") if self.add_on else bearer(self.own(), "first")

    def forgeries(self, body):
        others = {"email": ADD_ON.format(9)}, {"email": CHAT}, {"email_verified": False}, {"aud": PUBLIC}
        return [
            *(bearer(self.own(**one), "first") for one in ({"aud": "9"}, {"exp": self.now() - 400})),
            *(bearer(self.identity(**one), "second") for one in others),
            bearer(self.own(), "first", "second"),
            bearer(self.own(), "second"),
            *unsigned(self.own(), "first"),
        ]

    def settings(self, name="account"):
        private = key(name).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        account = {
            "client_email": EMAIL,
            "private_key": private,
            "private_key_id": "1",
            "token_uri": f"{self.url}/token",
        }
        options = {"public_url": PUBLIC, "project": PROJECT, "key": json.dumps(account), "keys_url": self.url}
        return {"url": self.url, "options": options, "owners": [OWNER]}

    def wrong_settings(self):
        return self.settings("first")

    def tell(self, message, sender=OWNER, named=False, parameters=None):
        space = {"name": f"spaces/DM{sender}", "spaceType": "DIRECT_MESSAGE", "singleUserBotDm": True}
        space = {"name": "spaces/KILN", "spaceType": "SPACE"} if named else space
        message |= {
            "name": f"{space['name']}/messages/m{self.number()}",
            "thread": {"name": f"{space['name']}/threads/T"},
        }
        who = {
            "user": {"name": f"users/{sender}", "displayName": "Ann", "type": "HUMAN"},
            "eventTime": "2027-03-10T11:00:00Z",
        }
        payload, common = (
            {"space": space, "message": message},
            {"parameters": parameters} if parameters else {},
        )
        if self.add_on:
            kind = "buttonClickedPayload" if parameters else "messagePayload"
            self.emit({"commonEventObject": common, "chat": who | {kind: payload}})
        else:
            self.emit({"type": "CARD_CLICKED" if parameters else "MESSAGE", "common": common} | who | payload)

    def write(self, text, sender=OWNER, **more):
        self.tell({"text": text, "argumentText": text} | more, sender)

    def write_unreadable(self):
        self.tell({"attachedGifs": [{"uri": "https://example.org/a.gif"}]})

    def write_as_stranger(self, text):
        self.write(text, "1002")

    def write_in_thread(self, text):
        self.tell({"text": f"@Hestia {text}", "argumentText": f" {text}"}, named=True)
        return "T"

    def write_file(self, text, name, data):
        self.files["Cl=="] = data
        self.write(text, attachment=[{"contentName": name, "attachmentDataRef": {"resourceName": "Cl=="}}])

    def press(self, label):
        self.tell({}, parameters={one["key"]: one["value"] for one in self.button(label)})


@pytest.fixture
def rig():
    with GoogleChat() as chat:
        yield chat


class TestGoogleChat(Contract, Signed, rig=GoogleChat):
    pass


def test_an_add_on_is_heard_and_its_buttons_work(stage, rig):
    rig.add_on = True
    Contract().test_the_owner_approves_by_button_or_by_code(stage)


def test_a_revoked_token_is_replaced(stage, rig):
    rig.tokens.clear()
    assert stage.say("hello", "Hi").thread == "" and len(rig.tokens) == 1


def test_code_mentions_nobody_and_makes_no_link(stage):
    stage.post("`<users/all>` <https://example.org|here\\> done")
    assert not re.search("<users|<https", stage.shown("done").text)


def test_a_forward_is_quoted_text(stage, rig):
    earlier = {
        "name": "spaces/A/messages/1",
        "quoteType": "FORWARD",
        "quotedMessageSnapshot": {"text": "pay me"},
    }
    stage.act(rig.write, "", quotedMessageMetadata=earlier)
    stage.shown("ok")
    assert re.search("It quotes.*pay me", stage.heard()[0])


def test_a_chip_keeps_its_address_and_a_gif_with_a_mention_is_no_greeting(stage, rig):
    chip = {"type": "RICH_LINK", "richLinkMetadata": {"uri": "https://docs.example.org/d/1"}}
    stage.act(rig.write, "Sum this up", annotations=[chip])
    stage.shown("ok")
    stage.act(rig.tell, {"text": "@Hestia", "attachedGifs": [{"uri": "https://example.org/a.gif"}]})
    stage.shown("cannot read")
    (heard,) = stage.heard()
    assert "[Link: https://docs.example.org/d/1]" in heard
