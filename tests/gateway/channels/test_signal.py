"""Against a fake of signal-cli's HTTP daemon, from its manual and its source (0.14.6)."""

import asyncio
import json
import re
from base64 import b64decode, b64encode
from contextlib import closing
from urllib.parse import unquote

import pytest
from aiohttp import web

from hestia.lib.errors import StorageError
from hestia.store.outbox import SqliteOutbox
from tests.gateway.channels.contract import Contract, Rig, Seen, Stage
from tests.gateway.channels.loopback import Loopback

BOT, OWNER, GROUP = "+15550000001", "+15550000002", "Pmpi/Ef+Wms="


class Signal(Loopback, Rig):
    name, chat, keeps = "signal", OWNER, False

    def __init__(self):
        super().__init__()
        self.sent, self.files, self.waiting, self.feed, self.time = [], {}, [], None, 1000

    async def handle(self, request):
        if request.path == "/api/v1/events":
            assert request.query["account"] == BOT
            await (response := web.StreamResponse(headers={"content-type": "text/event-stream"})).prepare(
                request
            )
            self.feed = request, response
            await self._deliver()
            await asyncio.Event().wait()
        assert (request.method, request.path, request.content_type) == (
            "POST",
            "/api/v1/rpc",
            "application/json",
        )
        call = await request.json()
        fault = self.faults.pop(0) if self.faults and call["method"] == "send" else None
        if call["params"].pop("account") != BOT:
            outcome = {"error": {"code": -32602, "message": "Specified account does not exist", "data": None}}
        elif fault in ("wait", "transient"):
            result = (
                {"type": "RATE_LIMIT_FAILURE", "retryAfterSeconds": 40}
                if fault == "wait"
                else {"type": "NETWORK_FAILURE"}
            )
            data = {"response": {"results": [result]}}
            outcome = {
                "error": {
                    "code": -5 if fault == "wait" else -1,
                    "message": "Failed to send message",
                    "data": data,
                }
            }
        else:
            outcome = {"result": getattr(self, f"_{call['method']}")(**call["params"])}
        return (
            self.hang_up(request) if fault == "uncertain" else web.json_response({"id": call["id"]} | outcome)
        )

    def _listGroups(self):
        return []

    def _sendTyping(self, recipient=None, groupId=None):
        assert recipient or groupId == GROUP
        return {}

    def _getAttachment(self, id):
        return {"data": b64encode(self.files[id]).decode()}

    def _send(self, message, recipient=None, groupId=None, attachments=(), voiceNote=False):
        assert (recipient or groupId == GROUP) and (message or attachments) and len(message.encode()) <= 2000
        file = attachments and re.fullmatch(
            r"data:[^;,]+/[^;,]+;filename=([^;,]+);base64,(.+)", attachments[0]
        )
        file = file and (unquote(file[1]), b64decode(file[2]))
        self.sent.append((groupId or recipient[0], Seen(message, file=file or None, voice=voiceNote)))
        return {"timestamp": len(self.sent), "results": [{"type": "SUCCESS"}]}

    async def _deliver(self):
        while (
            self.waiting and self.feed and self.feed[0].transport and not self.feed[0].transport.is_closing()
        ):
            event = (
                f":\nevent:receive\ndata:{json.dumps(self.waiting.pop(0), ensure_ascii=False)}\n\n".encode()
            )
            for piece in (event[:40], event[40:]):
                await self.feed[1].write(piece)

    def receive(self, number, **content):
        self.time += 1
        source = {
            "sourceNumber": number,
            "sourceUuid": f"uuid-{number}",
            "sourceName": "Ann",
            "timestamp": self.time,
        }
        self.last = {"account": BOT, "envelope": source | content}
        self.redeliver()

    def redeliver(self):
        self.waiting.append(self.last)
        self.run(self._deliver())

    def settings(self):
        return {"url": self.url, "user": BOT, "owners": [OWNER], "options": {"linked": "no"}}

    def wrong_settings(self):
        return self.settings() | {"user": "+15550000009"}

    def write(self, text, number=OWNER, **more):
        self.receive(number, dataMessage={"message": text, **more})

    def write_nonsense(self):
        self.write("odd", mentions=[{}])

    def write_unreadable(self):
        self.write(None, sticker={"packId": "ab", "stickerId": 1})

    def write_as_stranger(self, text):
        self.write(text, None)

    def write_file(self, text, name, data, kind="application/octet-stream"):
        self.files["a1"] = data
        self.write(text, attachments=[{"contentType": kind, "filename": name, "id": "a1", "size": len(data)}])

    def write_voice_note(self, data, seconds):
        self.write_file(None, None, data, "audio/aac")

    def seen(self):
        return [seen for _, seen in self.sent]


@pytest.fixture
def rig():
    with Signal() as signal:
        yield signal


class TestSignal(Contract, rig=Signal):
    pass


def test_in_a_group_it_answers_a_mention(stage, rig):
    rig.write("just talking", groupInfo={"groupId": GROUP})
    mention = {"name": BOT, "number": BOT, "uuid": "uuid-bot", "start": 0, "length": 1}
    rig.write("\ufffc hello", groupInfo={"groupId": GROUP}, mentions=[mention])
    stage.shown("ok")
    assert [to for to, _ in rig.sent] == [GROUP] and "\ufffc" not in stage.heard()[0]


def test_on_the_owners_own_number_only_notes_to_self_are_heard(world, rig):
    with closing(Stage(world, rig)) as stage:
        stage.start(rig.settings() | {"owners": [BOT], "options": {"linked": "yes"}})
        rig.write("from a friend")
        for to, text in ((OWNER, "to a friend"), (BOT, "a note")):
            rig.receive(BOT, syncMessage={"sentMessage": {"destinationNumber": to, "message": text}})
        stage.shown("ok")
        assert [to for to, _ in rig.sent] == [BOT] and "a note" in stage.heard()[0]


def test_a_message_that_met_a_full_disk_is_stored_later(stage, rig, monkeypatch):
    async def full(*arguments):
        raise StorageError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(SqliteOutbox, "receive", full)
        rig.write("hello")
        stage.reach("down")
    stage.shown("ok")


def test_a_correction_is_heard_and_runs_no_command(stage, rig):
    for text in ("/new", "Tuesday, I mean"):
        stage.act(
            rig.receive, OWNER, editMessage={"targetSentTimestamp": 1, "dataMessage": {"message": text}}
        )
    stage.shown("ok")
    assert stage.texts() == ["ok"] and "Tuesday, I mean" in stage.heard()[0]
