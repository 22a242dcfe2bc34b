"""Against a fake of Nextcloud Talk's bot API, from its documentation and its server's source."""

import hmac
import json
import re

import pytest
from aiohttp import web

from tests.gateway.channels.callers import PUBLIC, Caller, Signed
from tests.gateway.channels.contract import Contract, Seen

SECRET, ROOM, TEAM = b"s" * 40, "n3xtc10ud", "t3amr00m"


def note(id, text, parameters=()):
    content = json.dumps({"message": text, "parameters": parameters})
    return {
        "type": "Note",
        "id": str(id),
        "name": "message",
        "content": content,
        "mediaType": "text/markdown",
    }


class Talk(Caller):
    name, chat, mentions, keeps, retries = "nextcloud", "ann", '@all @"ann b"', False, False

    async def handle(self, request):
        assert request.headers["ocs-apirequest"] == "true"
        if request.path == "/ocs/v2.php/cloud/capabilities":
            return web.json_response(
                {"ocs": {"data": {"capabilities": {"spreed": {"features": ["bots-v1"]}}}}}
            )
        room = re.fullmatch(r"/ocs/v2.php/apps/spreed/api/v1/bot/([a-z0-9]{4,30})/message", request.path)[1]
        text, random = (await request.json())["message"], request.headers["x-nextcloud-talk-bot-random"]
        assert len(random) >= 32 and 0 < len(text.strip()) <= 32_000
        right = hmac.digest(SECRET, (random + text).encode(), "sha256").hex()
        if room not in (ROOM, TEAM) or request.headers["x-nextcloud-talk-bot-signature"] != right:
            return web.json_response({}, status=401)
        seen = Seen(re.sub(r"\\([\W_])", r"\1", text), notifies=bool(re.search(r'\B@["\w]', text)))
        return self.sent(request, seen, {"ocs": {"data": None}}, 201)

    def sign(self, body, random="r" * 64):
        signature = hmac.digest(SECRET, random.encode() + body, "sha256").hex()
        return {"x-nextcloud-talk-random": random, "x-nextcloud-talk-signature": signature}

    def forgeries(self, body):
        return [self.sign(self.last), self.sign(body, "")]

    def settings(self):
        options = {"public_url": PUBLIC, "room": f"https://cloud.example.org/call/{ROOM}#/"}
        return {"url": self.url, "token": SECRET.decode(), "options": options, "owners": ["ann"]}

    def write(self, text, sender="users/ann", room=ROOM, kind="Create", parameters=(), **more):
        self.emit(
            {
                "type": kind,
                "actor": {"type": "Person", "id": sender, "name": "Ann"},
                "object": note(self.number(), text, parameters) | more,
                "target": {"type": "Collection", "id": room},
            }
        )

    def write_unreadable(self):
        self.write("{object}", kind="Activity", parameters={"object": {"type": "talk-poll", "name": "When?"}})

    def write_as_stranger(self, text):
        self.write(text, "guests/ann")


@pytest.fixture
def rig():
    with Talk() as talk:
        yield talk


class TestTalk(Contract, Signed, rig=Talk):
    pass


def test_any_other_conversation_is_a_group(stage, rig):
    stage.act(rig.write, "just talking", room=TEAM)
    bob = {"mention-user1": {"type": "user", "name": "Bob"}}
    stage.act(rig.write, "@hestia greet {mention-user1} {x}", room=TEAM, parameters=bob)
    earlier = {"actor": {"id": "bots/bot-1", "name": "Hestia (Bot)"}, "object": note(1, "ok")}
    stage.act(rig.write, "thanks", room=TEAM, inReplyTo=earlier)
    stage.until(lambda: len(stage.texts()) == 2)
    assert "greet @Bob {x}" in stage.heard()[0] and stage.connection.settings.groups == (TEAM,)


def test_a_shared_file_is_explained_and_a_notice_is_not_answered(stage, rig):
    stage.act(rig.write, "{actor} joined", kind="Activity", parameters={"actor": {"name": "Ann"}})
    stage.act(rig.write, "{file}", kind="Activity", parameters={"file": {"name": "plan.pdf"}})
    assert stage.shown("cannot read files") and len(stage.texts()) == 1 and stage.heard() == []


def test_a_conversation_without_the_bot_stops_no_other(stage):
    stage.post("Lost", to="nextcloud:3lsewh3r3")
    stage.until(lambda: stage.standing().outbox == {"failed": 1})
    assert stage.say("hello", "Hi") and "not turned on" in stage.world.do("gateway.outbox")[0].error
