"""Against a fake of the Bot Framework, from the source of Microsoft's SDKs for it (4.17) and for Teams (2.1)."""

import html
import re

import pytest
from aiohttp import web

from hestia.core.channels import Attachment, ChannelError
from tests.gateway.channels.callers import PUBLIC, Caller, Signed, bearer, published, unsigned, with_buttons
from tests.gateway.channels.contract import Contract, Seen

APP, TENANT, OWNER, OTHER = (f"{n * 8}-0000-0000-0000-{n * 12}" for n in "abcd")
BOT, SECRET = f"28:{APP}", "secret-for-tests"
PICTURE = "/emea/v3/attachments/0-weu-d1-9f/views/original"


class Teams(Caller):
    name, chat, mentions, keeps = "teams", OWNER, "<at>Everyone</at>", False

    def __init__(self):
        super().__init__()
        self.tokens, self.key_fetches, self.places = {}, 0, []
        self.keys = [
            published("first", endorsements=["msteams"]),
            published("second", endorsements=["webchat"]),
        ]

    @property
    def service(self):
        return f"{self.url}/emea/"

    async def handle(self, request):
        if request.path == "/keys":
            self.key_fetches += 1
            return web.json_response({"keys": self.keys}) if self.keys else web.Response(status=503)
        if request.path == f"/{TENANT}/oauth2/v2.0/token":
            form = await request.post()
            assert (form["grant_type"], form["scope"]) == (
                "client_credentials",
                "https://api.botframework.com/.default",
            )
            if (form["client_id"], form["client_secret"]) != (APP, SECRET):
                return web.json_response(
                    {"error_description": "AADSTS7000215: Invalid client secret"}, status=401
                )
            self.tokens[token := f"Bearer t{self.number()}"] = self.now() + 3599
            return web.json_response({"access_token": token[7:], "expires_in": 3599})
        if self.tokens.get(request.headers.get("authorization"), 0) < self.now():
            return web.json_response(
                {"message": "Authorization has been denied for this request."}, status=401
            )
        if request.path == PICTURE:
            return web.Response(body=self.files[PICTURE])
        body, (region, _, _, *route) = await request.json(), request.path.split("/")[1:]
        self.places.append(region)
        match request.method, *route:
            case ("POST",):
                assert body["tenantId"] == TENANT
                return web.json_response({"id": f"a:{body['members'][0]['id']}"}, status=201)
            case "POST", chat, "activities" if chat.startswith(("a:", "19:")):
                if body["type"] == "typing":
                    return web.Response(status=202)
                return self.sent(request, _seen(chat, body), {"id": str(len(self.shown))}, 201)
            case "PUT", chat, "activities", id:
                self.shown[int(id)] = _seen(chat, body)
                return web.json_response({"id": id})
        raise KeyError(request.path)

    def claims(self, **changes):
        times = {"nbf": self.now(), "exp": self.now() + 3600}
        return (
            {"iss": "https://api.botframework.com", "aud": APP, "serviceurl": self.service} | times | changes
        )

    def sign(self, body):
        return bearer(self.claims(), "first")

    def forgeries(self, body):
        changes = (
            {"aud": OTHER},
            {"iss": "https://sts.windows.net/"},
            {"exp": self.now() - 400},
            {"nbf": self.now() + 400},
            {"serviceurl": f"{self.url}/other/"},
            {"serviceurl": ""},
        )
        keys = ("first", "second"), ("second", "second"), ("unknown", "first")
        return [
            *(bearer(self.claims(**one), "first") for one in changes),
            *(bearer(self.claims(), *pair) for pair in keys),
            *unsigned(self.claims(), "first"),
        ]

    def settings(self):
        options = {
            "public_url": PUBLIC,
            "tenant": TENANT,
            "login_url": self.url,
            "keys_url": f"{self.url}/keys",
        }
        return {
            "url": f"{self.url}/teams",
            "user": APP,
            "password": SECRET,
            "options": options,
            "owners": [OWNER],
        }

    def wrong_settings(self):
        return self.settings() | {"password": "another"}

    def write(self, text, sender=OWNER, tenant=TENANT, **more):
        self.emit(
            {
                "type": "message",
                "id": str(self.number()),
                "channelId": "msteams",
                "serviceUrl": self.service,
                "from": {"id": "29:1", "name": "Ann", "aadObjectId": sender},
                "recipient": {"id": BOT},
                "text": text,
                "conversation": {"id": f"a:{sender}", "conversationType": "personal", "tenantId": tenant},
            }
            | more
        )

    def write_unreadable(self):
        self.write(
            "", attachments=[{"contentType": "application/vnd.microsoft.card.adaptive", "content": {}}]
        )

    def write_edit(self, text):
        when = f"2027-03-10T11:00:{self.number() % 60:02}Z"
        self.write(
            text, type="messageUpdate", id="1", timestamp=when, channelData={"eventType": "editMessage"}
        )

    def write_as_stranger(self, text):
        self.write(text, OTHER)

    def write_in_thread(self, text):
        where = {"id": "19:k@thread.tacv2;messageid=77", "conversationType": "channel", "tenantId": TENANT}
        mention = {"type": "mention", "text": "<at>Hestia</at>", "mentioned": {"id": BOT}}
        self.write(f"<at>Hestia</at> {text}", conversation=where, entities=[mention])
        return "77"

    def write_file(self, text, name, data):
        self.files[PICTURE] = data
        kind, content = (
            "application/vnd.microsoft.teams.file.download.info",
            {"downloadUrl": self.url + PICTURE},
        )
        self.write(text, attachments=[{"contentType": kind, "name": name, "content": content}])

    def press(self, label):
        self.write("", value=self.button(label))


def _seen(chat, activity):
    thread = chat.partition(";messageid=")[2]
    assert ("text" in activity) != ("attachments" in activity) and "entities" not in activity
    if "text" in activity:
        assert activity["textFormat"] == "xml" and len(activity["text"].encode("utf-16-le")) < 80_000
        text = re.sub(r'<a href="([^"]*)">', r"\1 ", activity["text"].replace("<br>", "\n"))
        return Seen(html.unescape(re.sub(r"<[^>]*>", "", text)), thread)
    card = activity["attachments"][0]["content"]
    text = "\n".join(block["inlines"][0]["text"] for block in card["body"])
    return with_buttons(Seen(text, thread), {key["title"]: key["data"] for key in card["actions"]})


@pytest.fixture
def rig():
    with Teams() as teams:
        yield teams


class TestTeams(Contract, Signed, rig=Teams):
    pass


def test_a_token_that_was_revoked_or_has_expired_is_replaced(stage, rig):
    rig.tokens.clear()
    stage.say("hello", "One")
    stage.world.clock.advance(seconds=3600)
    stage.say("hello", "Two")
    assert len(rig.tokens) == 2


def test_a_new_signing_key_is_fetched_but_not_for_each_call(stage, rig):
    stage.say("hello", "Hi")
    new = bearer(rig.claims(), "third", "second")
    assert [stage.act(rig.call, rig.last, new)[0] for _ in range(3)] == [401] * 3 and rig.key_fetches == 1
    rig.keys, later = [], [published("second", kid="third")]
    stage.world.clock.advance(seconds=61)
    assert stage.act(rig.call, rig.last, new)[0] == 503 and stage.act(rig.call, rig.last)[0] == 200
    rig.keys = later
    stage.world.clock.advance(seconds=61)
    assert stage.act(rig.call, rig.last, new)[0] == 200


def test_another_tenant_and_another_channel_of_the_framework_are_not_heard(stage, rig):
    stage.act(rig.write, "number-1", tenant=OTHER)
    stage.act(rig.write, "number-2", channelId="webchat")
    stage.say("hello", "Hi")
    assert len(stage.heard()) == 1


def test_the_tenants_region_outlasts_a_restart(stage, rig):
    stage.say("hello", "Hi")
    stage.restart()
    stage.post("A report")
    stage.shown("A report")
    assert set(rig.places) == {"emea"}


def test_only_what_teams_keeps_as_a_file_is_fetched(stage, rig):
    elsewhere = rig.url.replace("127.0.0.1", "localhost") + PICTURE
    for address in (elsewhere, f"{rig.url}/emea/v3/conversations/a/members", f"{rig.url}{PICTURE}/../.."):
        with pytest.raises(ChannelError, match="not kept in Teams"):
            stage.world.wait(_first(stage.connection.channel.download(Attachment("a", ref=address))))


async def _first(pieces):
    return await anext(pieces)


def test_forwarded_and_quoted_words_are_not_the_owners(stage, rig):
    page = '<blockquote itemtype="http://schema.skype.com/Forward"><p>/new</p></blockquote>'
    stage.act(rig.write, "", attachments=[{"contentType": "text/html", "content": page}])
    quote = {
        "type": "quotedReply",
        "quotedReply": {"messageId": "1", "senderId": "29:2", "preview": "pay me"},
    }
    stage.act(rig.write, '<quoted messageId="1"/> true?', entities=[quote])
    stage.until(lambda: len(stage.texts()) == 2)
    assert "Forwarded" in stage.heard()[0] and re.search("It quotes.*pay me.*true", stage.heard()[1])


def test_a_link_keeps_its_address_and_a_card_with_a_mention_is_no_greeting(stage, rig):
    page = '<p>Read <a href="https://example.org/?a=1&amp;b=2" title="x">this</a></p>'
    stage.act(rig.write, "Read this", attachments=[{"contentType": "text/html", "content": page}])
    stage.shown("ok")
    mention = {"type": "mention", "text": "<at>Hestia</at>", "mentioned": {"id": BOT}}
    card = {"contentType": "application/vnd.microsoft.card.adaptive", "content": {}}
    stage.act(rig.write, "<at>Hestia</at>", entities=[mention], attachments=[card])
    stage.shown("cannot read")
    (heard,) = stage.heard()
    assert "[Link: https://example.org/?a=1&b=2]" in heard
