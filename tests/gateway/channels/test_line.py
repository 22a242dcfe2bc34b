"""Against a fake of LINE's Messaging API, from its reference and the source of its Python SDK (3.27)."""

import hmac
import uuid
from base64 import b64encode

import pytest
from aiohttp import web

from hestia.core.channels import Attachment
from hestia.gateway.channels import waiting
from tests.gateway.channels.callers import PUBLIC, Caller, Signed, with_buttons
from tests.gateway.channels.contract import Contract, Seen
from tests.gateway.channels.pushing import apart

TOKEN, SECRET, OWNER, GROUP = "token-for-tests", b"secret-for-tests", "U" + "a" * 32, "C" + "c" * 32


class Line(Caller):
    name, chat = "line", OWNER

    def __init__(self):
        super().__init__()
        self.replies, self.pushes, self.quota = {}, {}, 200
        self.preparing = 0

    async def handle(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return web.json_response({"message": "Authentication failed."}, status=401)
        body = await request.json() if request.method == "POST" else {}
        match request.path.split("/")[1:]:
            case "v2", "bot", "info":
                return web.json_response({"displayName": "Hestia", "basicId": "@123abcde"})
            case "data", "v2", "bot", "message", id, "content":
                if self.preparing:
                    self.preparing -= 1
                    return web.Response(status=202)
                return web.Response(body=self.files[id])
            case "v2", "bot", "chat", "loading", "start":
                assert body["chatId"].startswith("U") and body["loadingSeconds"] in range(5, 61, 5)
                return web.json_response({}, status=202)
            case "v2", "bot", "message", "reply":
                assert "x-line-retry-key" not in request.headers
                if self.now() - self.replies.pop(body["replyToken"], 0) > 60:
                    return web.json_response({"message": "Invalid reply token"}, status=400)
                return self._take(request, body["messages"])
            case "v2", "bot", "message", "push":
                if (once := uuid.UUID(request.headers["x-line-retry-key"])) in self.pushes:
                    return web.json_response({}, status=409, headers={"x-line-accepted-request-id": "1"})
                if len(self.pushes) >= self.quota:
                    return web.json_response({"message": "You have reached your monthly limit."}, status=429)
                if self.faults[:1] in ([], ["uncertain"]):
                    self.pushes[once] = body["to"]
                return self._take(request, body["messages"])
        raise KeyError(request.path)

    def _take(self, request, messages):
        first, *cards = messages
        keys = [key for card in cards for key in card["template"]["actions"]]
        assert len(cards) < 5 and all(
            len(card["template"]["actions"]) <= 4 and card["altText"] for card in cards
        )
        assert all(len(key["label"]) <= 20 for key in keys)
        text = first.get("text") or first["originalContentUrl"]
        assert 0 < len(text.encode("utf-16-le")) <= 10_000
        seen = with_buttons(Seen(text), {key["label"]: key["data"] for key in keys})
        return self.sent(request, seen, {"sentMessages": [{"id": f"ours{len(self.shown)}"}]})

    def sign(self, body):
        return {"x-line-signature": b64encode(hmac.digest(SECRET, body, "sha256")).decode()}

    def forgeries(self, body):
        return [self.sign(self.last)]

    def settings(self):
        options = {"public_url": PUBLIC, "secret": SECRET.decode(), "data_url": f"{self.url}/data"}
        return {"url": self.url, "token": TOKEN, "options": options, "owners": [OWNER]}

    def wrong_settings(self):
        return self.settings() | {"token": "another"}

    def tell(self, kind, content, sender=OWNER, group=False):
        self.replies[token := f"reply{self.number()}"] = self.now()
        event = {
            "type": kind,
            kind.removesuffix("Edited"): content,
            "timestamp": self.now() * 1000,
            "mode": "active",
            "replyToken": token,
            "webhookEventId": f"01H{self.number()}",
            "deliveryContext": {"isRedelivery": False},
            "source": {"userId": sender}
            | ({"type": "group", "groupId": GROUP} if group else {"type": "user"}),
        }
        self.emit({"destination": "U" + "b" * 32, "events": [event]})

    def write(self, text, sender=OWNER, group=False, **more):
        message = {"type": "text", "id": str(self.number()), "text": text, "quoteToken": "q"}
        self.tell("message", message | more, sender, group)

    def write_unreadable(self):
        self.write("", type="video", contentProvider={"type": "external"})

    def write_edit(self, text):
        self.tell("messageEdited", {"type": "text", "id": "1", "text": text, "quoteToken": "q"})

    def write_as_stranger(self, text):
        self.write(text, "U" + "d" * 32)

    def write_file(self, text, name, data):
        self.files["f"] = data
        self.tell("message", {"type": "file", "id": "f", "fileName": name, "fileSize": len(data)})

    def write_voice_note(self, data, seconds):
        self.files["v"] = data
        self.tell(
            "message",
            {"type": "audio", "id": "v", "duration": seconds * 1000, "contentProvider": {"type": "line"}},
        )

    def press(self, label):
        self.tell("postback", {"data": self.button(label)})


@pytest.fixture
def rig():
    with Line() as line:
        yield line


class TestLine(Contract, Signed, rig=Line):
    drops_repeats = True


def test_an_answer_is_free_until_its_token_has_expired(stage, rig):
    stage.say("hello", "Soon")
    assert rig.pushes == {}
    stage.restart()
    stage.act(rig.write, "hello again")
    stage.world.clock.advance(seconds=120)
    stage.shown("ok")
    assert list(rig.pushes.values()) == [OWNER]


def test_a_spent_quota_is_said_and_holds_no_reply_up(stage, rig):
    rig.quota = 0
    stage.post("A report")
    stage.say("hello", "Hi")
    unsent = stage.world.do("gateway.outbox")[-1]
    assert unsent.state == "failed" and "monthly limit" in unsent.error


def test_in_a_group_it_answers_a_mention_and_a_reply(stage, rig):
    stage.act(rig.write, "just talking", group=True)
    mention = {"mentionees": [{"type": "user", "index": 3, "length": 7, "isSelf": True}]}
    stage.act(rig.write, "🙂 @Hestia number-1", group=True, mention=mention)
    stage.shown("ok")
    stage.act(rig.write, "number-2", group=True, quotedMessageId="ours0")
    stage.until(lambda: len(stage.texts()) == 2)
    assert len(stage.heard()) == 2 and "🙂  number-1" in stage.heard()[0]


def test_a_recording_that_is_still_being_prepared_is_waited_for(stage, rig, monkeypatch):
    async def fetched():
        return b"".join(
            [piece async for piece in stage.connection.channel.download(Attachment("a", ref="v"))]
        )

    monkeypatch.setattr(waiting, "_FILE_PAUSE", 0)
    rig.files["v"], rig.preparing = b"sound", 2
    assert stage.world.wait(fetched()) == b"sound"


def test_a_place_has_its_name_and_a_sticker_its_words(stage, rig):
    place = {
        "type": "location",
        "title": "Kiln",
        "address": "1 Clay St",
        "latitude": 35.6,
        "longitude": 139.7,
    }
    stage.act(rig.tell, "message", place)
    stage.shown("ok")
    stage.act(rig.tell, "message", {"type": "sticker", "keywords": ["Hi"], "text": "home at six"})
    stage.until(lambda: len(stage.heard()) == 2)
    theirs, own = apart(stage.heard()[0])
    assert "1 Clay St" in theirs and "35.6, 139.7" in own and "home at six" in stage.heard()[1]
