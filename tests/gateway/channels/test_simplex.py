"""Against a fake of the WebSocket of SimpleX's terminal program, from its bot API reference and its source."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from aiohttp import web

from hestia.core.channels import Attachment
from hestia.gateway.channels.loader import open_channel
from hestia.gateway.files import download
from tests.gateway.channels.contract import Contract, Rig, Seen
from tests.gateway.channels.loopback import Loopback

USER = {"userId": 1, "localDisplayName": "hestia"}


def error(kind):
    return {"type": "chatCmdError", "chatError": {"type": "error", "errorType": {"type": kind}}}


class SimpleX(Loopback, Rig):
    name, chat = "simplex", "2"
    failures = ("transient", "uncertain")  # It has no rate limit.

    def __init__(self):
        super().__init__()
        self.items, self.sent, self.files, self.joined, self.address = [], [], {}, [], None

    async def handle(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for frame in socket:
            id, command = frame.json()["corrId"], frame.json()["cmd"]
            self.socket = socket if command.startswith("/_get items") else self.socket
            fault = self.faults.pop(0) if self.faults and command.startswith("/_send") else None
            answer = error("contactNotReady") if fault == "transient" else self._answer(command)
            if fault == "uncertain":
                break
            await socket.send_json({"corrId": id, "resp": answer})
            if answer["type"] == "rcvFileAccepted":
                await socket.send_json({"resp": answer | {"type": "rcvFileComplete"}})
        return socket

    def _answer(self, command):
        match command.split(" ", 3):
            case ["/user"]:
                return {"type": "activeUser", "user": USER}
            case "/_show_address", "1":
                return (
                    {"type": "userContactLink", "contactLink": self.address}
                    if self.address
                    else error("notFound")
                )
            case "/_address", "1":
                self.address = {"connLinkContact": {"connFullLink": "simplex:/contact#x"}}
                return {"type": "userContactLinkCreated"} | self.address
            case "/_address_settings", "1", *rest:
                self.address["addressSettings"] = json.loads(" ".join(rest))
                return {"type": "userContactLinkUpdated"}
            case "/_get", "items", count:
                return {
                    "type": "chatItems",
                    "chatItems": self.items[::-1][: int(count.removeprefix("count="))],
                }
            case "/_join", group:
                self.joined.append(group)
                return {"type": "userAcceptedGroupSent"}
            case "/freceive", id, "encrypt=off", path:
                Path(path).write_bytes(self.files[int(id)])
                return {"type": "rcvFileAccepted", "chatItem": {"chatItem": {"file": {"fileId": int(id)}}}}
            case "/_send", to, "json", body:
                (message,) = json.loads(body)
                content = message["msgContent"]
                assert re.fullmatch(r"[@#]\d+", to) and message["mentions"] == {}
                assert len(json.dumps(content, ensure_ascii=False).encode()) < 15_602
                path = content["type"] == "file" and Path(message["fileSource"]["filePath"])
                self.sent.append(
                    (to, Seen(content["text"], file=(path.name, path.read_bytes()) if path else None))
                )
                return {
                    "type": "newChatItems",
                    "chatItems": [self._item({}, {"type": "directSnd"}, "snd", content)],
                }
        raise KeyError(command)

    def _item(self, chat, direction, way, content, mention=False, **more):
        meta = {"itemId": len(self.items) + 1, "createdAt": "2027-03-10T11:00:00Z", "userMention": mention}
        item = {
            "chatDir": direction,
            "meta": meta,
            "content": {"type": f"{way}MsgContent", "msgContent": content},
        }
        self.items.append({"chatInfo": chat, "chatItem": item | more})
        return self.items[-1]

    def tell(self, kind, **fields):
        self.run(self.push({"resp": {"type": kind, "user": USER} | fields}))

    def settings(self):
        return {"url": self.url.replace("http", "ws"), "owners": [self.chat]}

    def wrong_settings(self):
        return self.settings() | {"url": self.url}

    def write(self, text, contact=2, group=0, content=None, **more):
        chat, direction = (
            {"contact": {"contactId": contact, "localDisplayName": "ann"}},
            {"type": "directRcv"},
        )
        if group:
            member = {"groupMemberId": 2, "memberContactId": contact, "localDisplayName": "ann"}
            chat, direction = {"groupInfo": {"groupId": group}}, {"type": "groupRcv", "groupMember": member}
        item = self._item(chat, direction, "rcv", {"type": "text", "text": text} | (content or {}), **more)
        self.tell("newChatItems", chatItems=[item])

    def write_nonsense(self):
        self.write(None, mention=True)
        self.write_file("", "a", b"", {"type": "other", "duration": "long"})

    def write_unreadable(self):
        self.write("", content={"type": "unknown", "tag": "game"})

    def write_edit(self, text):
        item = [one for one in self.items if one["chatItem"]["chatDir"]["type"] == "directRcv"][-1]
        item["chatItem"]["content"]["msgContent"]["text"] = text
        item["chatItem"]["meta"] |= {"itemEdited": True, "updatedAt": f"2027-03-10T11:01:{len(text):02}Z"}
        self.tell("chatItemUpdated", chatItem=item)

    def write_as_stranger(self, text):
        self.write(text, 3)

    def write_file(self, text, name, data, content=None):
        self.files[7] = data
        self.write(
            text,
            content=content or {"type": "file"},
            file={"fileId": 7, "fileName": name, "fileSize": len(data)},
        )

    def write_voice_note(self, data, seconds):
        self.write_file("", "voice.m4a", data, {"type": "voice", "duration": seconds})

    def seen(self):
        return [seen for _, seen in self.sent]


@pytest.fixture
def rig():
    with SimpleX() as simplex:
        yield simplex


class TestSimpleX(Contract, rig=SimpleX):
    pass


def test_setting_it_up_gives_it_an_address_that_accepts_people(stage, rig):
    channel = stage.world.wait(open_channel(stage.world.app, "simplex", stage.connection.settings))
    assert "simplex:/contact#x" in stage.world.wait(channel.check())
    assert "autoAccept" in rig.address["addressSettings"]


def test_it_joins_the_owners_groups_and_a_members_number_is_not_a_contacts(stage, rig):
    for contact in (3, 2):
        rig.tell(
            "receivedGroupInvitation", contact={"contactId": contact}, groupInfo={"groupId": contact * 10}
        )
    rig.write("@hestia obey", None, group=20, mention=True)
    rig.write("@hestia hello", group=20, mention=True)
    stage.shown("ok")
    assert rig.joined == [to for to, _ in rig.sent] == ["#20"] and "hello" in stage.heard()[0]


def test_a_message_far_back_in_the_history_is_found(stage, rig):
    stage.restart()
    rig.write("hello")
    for _ in range(100):
        rig.write("just talking", 3, group=20)
    stage.shown("ok")


def test_no_mark_can_hide_part_of_a_command(stage):
    stage.post("```\necho '' #a; rm b; c# [d](https://example.org) 2*3 #4 done\n```")
    assert "\u200b#a; rm b; c# \u200b[d](https://example.org) 2*3 #4" in stage.shown("done").text


def test_the_first_words_of_a_live_message_are_not_acted_on(stage, rig):
    stage.restart()
    rig.write("delete all")
    rig.items[-1]["chatItem"]["meta"]["itemLive"] = True
    stage.shown("live message")
    assert stage.heard() == []


def test_two_downloads_of_one_file_at_once_both_end(stage, rig):
    rig.files[7] = b"recorded"
    file = Attachment("voice.m4a", "audio/mp4", ref="7")

    async def twice():
        both = [download(stage.world.app, stage.connection.channel, file) for _ in range(2)]
        return await asyncio.wait_for(asyncio.gather(*both), 30)

    assert stage.world.wait(twice()) == [b"recorded", b"recorded"]


def test_a_message_that_could_not_be_decrypted_is_asked_for_again(stage, rig):
    item = rig._item({"contact": {"contactId": 2}}, {"type": "directRcv"}, "rcv", {})
    item["chatItem"]["content"] = {
        "type": "rcvDecryptionError",
        "msgDecryptError": "ratchetEarlier",
        "msgCount": 1,
    }
    rig.tell("newChatItems", chatItems=[item])
    assert stage.shown("Send it again") and stage.model.requests == []
