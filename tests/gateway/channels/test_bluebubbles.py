"""Against a fake of the BlueBubbles server, from its source (1.9.9)."""

import pytest
from aiohttp import web

from hestia.gateway.channels import bluebubbles, waiting
from tests.gateway.channels.callers import Caller
from tests.gateway.channels.contract import Contract, Seen

PASSWORD, OWNER, GROUP = "p&ss word-for-tests", "+15550000002", "iMessage;+;chat42"


class BlueBubbles(Caller):
    name, chat, retries = "bluebubbles", OWNER, False

    def __init__(self):
        super().__init__()
        self.messages, self.asked = [], set()
        self._add("Long ago", OWNER, dateCreated=5)

    async def handle(self, request):
        if request.query.get("password") != PASSWORD:
            return web.json_response({"status": 401, "error": {"message": "Unauthorized"}}, status=401)
        match request.method, *request.path.removeprefix("/api/v1/").split("/"):
            case "GET", "server", "info":
                return web.json_response({"data": {"detected_imessage": "hestia@example.org"}})
            case "POST", "message", "query":
                return web.json_response({"data": self._query(await request.json())})
            case "GET", "attachment", guid, "download":
                if guid not in self.asked:
                    self.asked.add(guid)
                    return web.json_response(
                        {"error": {"message": "Attachment does not exist in disk!"}}, status=500
                    )
                return web.Response(body=self.files[guid])
            case "POST", "message", kind:
                given = await (request.json() if kind == "text" else request.post())
                assert given["tempGuid"] and given["chatGuid"].startswith(("iMessage;-;", GROUP))
                file = None if kind == "text" else (given["name"], given["attachment"].file.read())
                ours = self._add(text := "" if file else given["message"], OWNER, isFromMe=True)
                return self.sent(request, Seen(text, file=file), {"data": ours})
        raise KeyError(request.path)

    def _query(self, query):
        assert 1 <= query["limit"] <= 1000
        found = [one for one in self.messages if one["dateCreated"] >= query.get("after", 0)]
        for condition in query.get("where", ()):
            assert condition["statement"] == "message.ROWID > :row" and query["with"] == [
                "chats",
                "attachments",
            ]
            found = [one for one in found if one["originalROWID"] > condition["args"]["row"]]
        found.sort(key=lambda one: one["dateCreated"], reverse=query["sort"] == "DESC")
        return found[query.get("offset", 0) :][: query["limit"]]

    def _add(self, text, sender, service="iMessage", group=False, **more):
        row, chat = (
            self.number(),
            {"guid": GROUP, "style": 43} if group else {"guid": f"{service};-;{sender}", "style": 45},
        )
        self.messages.append(
            {
                "originalROWID": row,
                "guid": f"G-{row}",
                "text": text,
                "handle": {"address": sender, "service": service},
                "chats": [chat],
                "attachments": [],
                "dateCreated": 1000 + row,
                "isFromMe": False,
                "itemType": 0,
                "associatedMessageGuid": None,
            }
            | more
        )
        return self.messages[-1]

    def sign(self, body):
        return {}

    def settings(self):
        return {"url": self.url, "password": PASSWORD, "owners": [OWNER]}

    def wrong_settings(self):
        return self.settings() | {"password": "another"}

    def write(self, text, sender=OWNER, **more):
        self.emit({"type": "new-message", "data": self._add(text, sender, **more)})

    def write_nonsense(self):
        self.write("odd", chats=[])

    def write_unreadable(self):
        self.write("\ufffd", balloonBundleId="com.apple.DigitalTouchBalloonProvider")

    def write_as_stranger(self, text):
        self.write(text, "bob@example.org")

    def write_file(self, text, name, data, **more):
        self.files["A-1"] = data
        file = {"guid": "A-1", "transferName": name, "mimeType": None, "totalBytes": len(data)}
        self.write(f"\ufffc{text}", attachments=[file], **more)

    def write_voice_note(self, data, seconds):
        self.write_file("", "Audio Message.caf", data, isAudioMessage=True)


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(waiting, "_FILE_PAUSE", 0)
    for name, value in {"_AT_MOST_EVERY": 0, "_PAGE": 2}.items():
        monkeypatch.setattr(bluebubbles, name, value)
    with BlueBubbles() as server:
        yield server


class TestBlueBubbles(Contract, rig=BlueBubbles):
    pass


def test_what_a_webhook_says_is_not_believed(stage, rig):
    stage.act(rig.emit, {"type": "new-message", "data": rig.messages[0] | {"guid": "X", "text": "number-1"}})
    stage.say("hello", "Hi")
    assert len(stage.heard()) == 1


def test_it_needs_no_webhook(stage, rig, monkeypatch):
    monkeypatch.setattr(bluebubbles, "_LOOK_EVERY", 0.01)
    stage.restart()
    stage.reach("up")
    rig._add("hello", OWNER)
    assert stage.shown("ok")


def test_sms_tapbacks_old_messages_and_talk_in_a_group_are_not_answered(stage, rig):
    stage.act(rig.write, "by SMS", service="SMS")
    stage.act(rig.write, "Loved “ok”", associatedMessageGuid="p:0/G-1")
    stage.act(rig.write, "from iCloud", dateCreated=2)
    stage.act(rig.write, "just talking", group=True)
    stage.act(rig.write, "Hestia, number-1", group=True)
    stage.shown("ok")
    assert (
        len(stage.heard()) == 1 and stage.texts() == ["ok"] and stage.connection.settings.groups == (GROUP,)
    )


def test_a_subject_line_is_part_of_the_message(stage, rig):
    stage.act(rig.write, "at six", subject="Dinner")
    assert "Dinner\\nat six" in stage.until(stage.heard)[0]
