"""Against a fake of the long connection of WeCom's smart robots, from its SDKs and its own plugin."""

import hashlib
import re
from base64 import b64decode, b64encode
from urllib.parse import quote

import pytest
from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.gateway.channels.contract import Contract, Seen
from tests.gateway.channels.pushing import Pushing, apart, on_screen
from tests.scripted import call

KEY = bytes(range(32))


class WeCom(Pushing):
    name, chat, keeps, mentions = "wecom", "Ann", False, "<@all> @all"

    def __init__(self):
        super().__init__()
        self.count, self.cards, self.updated, self.upload = 0, [], [], None

    async def handle(self, request):
        if request.path.startswith("/store/"):
            name, data = self.files[request.path[7:]]
            missing = 32 - len(data) % 32
            data = (
                Cipher(algorithms.AES(KEY), modes.CBC(KEY[:16]))
                .encryptor()
                .update(data + bytes([missing]) * missing)
            )
            return web.Response(
                body=data, headers={"content-disposition": f'attachment; filename="{quote(name)}"'}
            )
        socket = await self.upgraded(request)
        async for received in socket:
            frame = received.json()
            if frame["cmd"] == "aibot_subscribe":
                answer = await self._subscribe(socket, frame["body"])
            else:
                assert socket is self.socket
                fault = self.next_fault() if frame["cmd"] == "aibot_send_msg" else None
                code = {"wait": 45009, "transient": -1}.get(fault)
                answer = (
                    {"errcode": code} if code else {"body": self._answer(frame["cmd"], frame.get("body"))}
                )
                if fault == "uncertain":
                    break
            await socket.send_json({"headers": frame["headers"], "errcode": 0, "errmsg": ""} | answer)
        return socket

    async def _subscribe(self, socket, keys):
        if (keys["bot_id"], keys["secret"]) != ("bot", "key"):
            return {"errcode": 853000, "errmsg": "invalid bot_id or secret"}
        await self.push(
            {"cmd": "aibot_event_callback", "body": {"event": {"eventtype": "disconnected_event"}}}
        )
        self.socket = socket
        return {}

    def _answer(self, command, body):
        match command:
            case "ping":
                return None
            case "aibot_respond_update_msg":
                return self.updated.append(body["template_card"]["task_id"])
            case "aibot_upload_media_init":
                self.upload = body | {"chunks": {}}
                return {"upload_id": "u"}
            case "aibot_upload_media_chunk":
                self.upload["chunks"][body["chunk_index"]] = chunk = b64decode(body["base64_data"])
                assert len(chunk) <= 512 * 1024
                return None
            case "aibot_upload_media_finish":
                data = b"".join(
                    self.upload["chunks"][number] for number in range(self.upload["total_chunks"])
                )
                assert (len(data), hashlib.md5(data).hexdigest()) == (
                    self.upload["total_size"],
                    self.upload["md5"],
                )
                return {"media_id": self.store(self.upload["filename"], data)}
            case "aibot_send_msg":
                return self._show(
                    (body["chatid"], body.get("chat_type")), body["msgtype"], body[body["msgtype"]]
                )
        raise KeyError(command)

    def _show(self, to, kind, content):
        if kind == "template_card":
            assert re.fullmatch(r"[\w@-]{1,128}", content["task_id"]) and len(content["button_list"]) <= 6
            self.cards.append(content)
            self.sent[-1][1].buttons = tuple(one["text"] for one in content["button_list"])
        elif kind == "markdown":
            assert len(content["content"].encode()) <= 20_480
            self.sent.append((to, Seen(on_screen(content["content"]), notifies="<@" in content["content"])))
        else:
            self.sent.append((to, Seen(file=self.files[content["media_id"]])))

    def settings(self):
        return {"url": self.socket_url, "user": "bot", "token": "key", "owners": [self.chat]}

    def tell(self, kind, content, sender="Ann", **more):
        self.count += 1
        body = {"msgid": f"m{self.count}", "chattype": "single", "from": {"userid": sender}, "msgtype": kind}
        command, headers = (
            f"aibot_{'event' if kind == 'event' else 'msg'}_callback",
            {"req_id": f"r{self.count}"},
        )
        self.run(self.push({"cmd": command, "headers": headers, "body": body | {kind: content} | more}))

    def write(self, text, **more):
        self.tell("text", {"content": text}, **more)

    def write_nonsense(self):
        self.tell("mixed", {})

    def write_unreadable(self):
        self.tell("location", {"latitude": 51.2})

    def write_as_stranger(self, text):
        self.write(text, sender="Bob")

    def write_file(self, text, name, data, key=KEY):
        address = f"{self.url}/store/{self.store(name, data)}"
        self.tell("file", {"url": address, "aeskey": b64encode(key).decode().rstrip("=")})

    def press(self, label):
        (key,) = (one["key"] for one in self.cards[-1]["button_list"] if one["text"] == label)
        press = {"event_key": key, "task_id": self.cards[-1]["task_id"]}
        self.tell("event", {"eventtype": "template_card_event", "template_card_event": press})


@pytest.fixture
def rig():
    with WeCom() as wecom:
        yield wecom


class TestWeCom(Contract, rig=WeCom):
    pass


def test_buttons_that_were_turned_away_follow_without_the_text_again_and_go_once_pressed(stage, rig):
    rig.faults += [None, "transient"]
    stage.model.script(call("terminal", command="echo once", network=True), "Left alone")
    rig.write("go")
    assert stage.shown("echo once").buttons and len(rig.sent) == 1
    rig.press("Deny")
    assert stage.until(lambda: rig.updated) == [rig.cards[0]["task_id"]]


def test_a_group_is_answered_there_and_a_quotation_is_kept_apart(stage, rig):
    quoted = {"msgtype": "voice", "voice": {"content": "their words"}}
    rig.write("@Hestia true?", chattype="group", chatid="wr1", quote=quoted)
    stage.shown("ok")
    theirs, own = apart(stage.heard()[0])
    assert (
        "true?" in own and "@Hestia" not in own and "their words" in theirs and rig.sent[0][0] == ("wr1", 2)
    )


def test_a_large_file_goes_in_chunks_and_one_with_a_wrong_key_is_not_kept(stage, rig):
    (stage.world.work / "big.bin").write_bytes(data := bytes(range(251)) * 5000)
    stage.post(file="big.bin")
    assert stage.until(stage.seen)[0].file == ("big.bin", data)
    rig.write_file("", "报告.pdf", b"x" * 100, key=bytes(32))
    assert "wrong key" in stage.shown("报告.pdf was not taken").text


def test_it_comes_back_after_another_program_has_taken_its_connection(stage, rig):
    stage.world.wait(stage.connection.channel.check())
    stage.until(lambda: rig.connections == 3 and stage.connection.health == "up")
    stage.say("hello", "Hi")


def test_a_voice_note_in_which_no_words_were_heard_is_no_greeting(stage, rig):
    rig.tell("voice", {"content": ""})
    assert stage.shown("cannot read") and stage.model.requests == []
