"""Against a fake of WeChat's iLink bot API, from Tencent's description of the protocol and its own client."""

import asyncio
import hashlib
import re
from base64 import b64decode, b64encode

import pexpect
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.gateway.channels.contract import Contract, Seen
from tests.gateway.channels.pushing import PNG, Pushing
from tests.gateway.channels.test_setup import at_a_terminal
from tests.homes import until

KEY = bytes(range(16))


def ecb(key):
    return Cipher(algorithms.AES(key), modes.ECB())


class WeChat(Pushing):
    name, chat = "wechat", "ann@im.wechat"

    def __init__(self):
        super().__init__()
        self.token, self.messages, self.news, self.typed = "bot-token-1", [], asyncio.Event(), 0
        self.contexts, self.upload, self.codes = {self.chat: None}, None, 0
        """The ticket that a message to each person must bear. So that tests can write first, the owner needs none."""
        self.scanned = True

    async def handle(self, request):
        route = request.path.removeprefix("/ilink/bot/")
        if route.startswith("/c2c/"):
            assert "authorization" not in request.headers
            return self._files(route[5:], request.query, await request.read())
        assert (
            request.headers["ilink-app-id"] == "bot"
            and request.headers["ilink-app-clientversion"].isdecimal()
        )
        if "qrcode" in route:
            return web.json_response(self._sign_in(route, request.query))
        given = await request.json()
        assert request.headers["authorizationtype"] == "ilink_bot_token"
        assert int(b64decode(request.headers["x-wechat-uin"])) < 2**32
        assert re.match(r"3\.\d+\.\d+/", given["base_info"]["channel_version"])
        if request.headers["authorization"] != f"Bearer {self.token}":
            return web.json_response({"errcode": -14, "errmsg": "session timeout"})
        fault = self.next_fault() if route == "sendmessage" else None
        if fault in ("wait", "transient"):
            return (
                web.Response(status=429, headers={"retry-after": "40"})
                if fault == "wait"
                else web.Response(status=503)
            )
        result = await self._answer(route, given)
        return self.hang_up(request) if fault else web.json_response(result)

    def _sign_in(self, route, query):
        """The first code expires, and the second wants the number on the phone."""
        if route == "get_bot_qrcode":
            self.codes += 1
            assert query["bot_type"] == "3"
            return {
                "qrcode": f"code{self.codes}",
                "qrcode_img_content": f"https://example.org/q/{self.codes}",
            }
        if query["qrcode"] == "code1":
            return {"status": "expired"}
        if not self.scanned:
            return {"status": "wait"}
        if query.get("verify_code") != "42":
            return {"status": "need_verifycode"}
        return {
            "status": "confirmed",
            "bot_token": self.token,
            "baseurl": self.url,
            "ilink_bot_id": "b@im.bot",
        }

    async def _answer(self, route, given):
        match route:
            case "msg/notifystart":
                return {"ret": 0}
            case "getupdates":
                while not (news := self.messages[int(given["get_updates_buf"] or 0) :]):
                    self.news.clear()
                    await self.news.wait()
                return {
                    "msgs": news,
                    "get_updates_buf": str(len(self.messages)),
                    "longpolling_timeout_ms": 35000,
                }
            case "getconfig":
                return {"ret": 0, "typing_ticket": given["ilink_user_id"].upper()}
            case "sendtyping":
                assert (given["typing_ticket"], given["status"]) == (given["ilink_user_id"].upper(), 1)
                self.typed += 1
                return {}
            case "getuploadurl":
                self.upload = given
                return {"upload_param": "a+b="}
            case "sendmessage":
                message, to = given["msg"], given["msg"]["to_user_id"]
                assert (message["message_type"], message["message_state"]) == (2, 2) and message["client_id"]
                if to not in self.contexts or (self.contexts[to] and not message.get("context_token")):
                    return {"ret": -2}
                self.sent.append((message.get("context_token"), self._seen(*message["item_list"])))
                return {"message_id": 2**63 + len(self.sent)}
        raise KeyError(route)

    def _files(self, verb, query, data):
        if verb == "download":
            data = self.files[query["encrypted_query_param"]][1]
            missing = 16 - len(data) % 16
            return web.Response(body=ecb(KEY).encryptor().update(data + bytes([missing]) * missing))
        assert (query["encrypted_query_param"], query["filekey"]) == ("a+b=", self.upload["filekey"])
        assert len(data) == self.upload["filesize"]
        return web.Response(headers={"x-encrypted-param": self.store("", data)})

    def _seen(self, item):
        if item["type"] == 1:
            assert len(item["text_item"]["text"]) <= 4100
            return Seen(item["text_item"]["text"])
        about = item[{2: "image_item", 4: "file_item"}[item["type"]]]
        key = bytes.fromhex(b64decode(about["media"]["aes_key"]).decode())
        data = ecb(key).decryptor().update(self.files[about["media"]["encrypt_query_param"]][1])
        data = data[: -data[-1]]
        assert hashlib.md5(data).hexdigest() == self.upload["rawfilemd5"]
        return Seen(file=(about.get("file_name", "a picture"), data))

    def settings(self):
        addresses = {"url": self.url, "options": {"files_url": f"{self.url}/c2c"}}
        return addresses | {"token": self.token, "owners": [self.chat]}

    def write(self, text, sender=chat, **more):
        async def add():
            self.contexts[sender] = context = f"context{len(self.messages)}"
            item = {"type": 1, "text_item": {"text": text}} if text else {}
            self.messages.append(
                {
                    "message_id": 2**63 + 1000 + len(self.messages),
                    "message_type": 1,
                    "from_user_id": sender,
                    "context_token": context,
                    "item_list": [item | more],
                }
            )
            self.news.set()

        self.run(add())

    def write_nonsense(self):
        self.write("", text_item="odd")
        self.write("cut \ud83d")

    def write_unreadable(self):
        self.write("", type=99)

    def write_as_stranger(self, text):
        self.write(text, "bob@im.wechat")

    def write_file(self, text, name, data):
        media = {
            "encrypt_query_param": self.store(name, data),
            "aes_key": b64encode(KEY.hex().encode()).decode(),
        }
        self.write("", type=4, file_item={"media": media, "file_name": name, "len": str(len(data))})


@pytest.fixture
def rig():
    with WeChat() as wechat:
        yield wechat


class TestWeChat(Contract, rig=WeChat):
    pass


def test_a_result_after_a_restart_bears_the_last_ticket(stage, rig):
    stage.say("one", "First")
    stage.say("two", "Second")
    stage.restart()
    stage.post("A report")
    stage.shown("A report")
    assert rig.sent[-1][0] == "context1"


def test_someone_who_has_not_written_cannot_be_reached_and_the_owner_learns_why(stage):
    stage.post("Hello", to="wechat:cy@im.wechat")
    stage.until(lambda: stage.standing().outbox == {"failed": 1})
    assert "Write to the bot first" in stage.world.do("gateway.outbox")[0].error


def test_pictures_go_both_ways_and_typing_shows(stage, rig):
    rig.write(
        "", type=2, image_item={"aeskey": KEY.hex(), "media": {"encrypt_query_param": rig.store("", PNG)}}
    )
    stage.shown("ok")
    (path,) = (stage.world.work / "received").iterdir()
    (stage.world.work / "plot.png").write_bytes(path.read_bytes())
    stage.post(file="plot.png")
    assert stage.until(lambda: stage.seen()[-1].file) == ("a picture", PNG)
    stage.world.wait(stage.connection.channel.typing(rig.chat, ""))
    assert rig.typed


def test_setup_signs_in_by_a_code_and_pairs(owner, rig):
    address = f"--set=url={rig.url}"
    assert "scan the code" in owner.run("gateway", "setup", "wechat", address, status=2).stderr
    guide = at_a_terminal(owner, "wechat", address)
    guide.expect("(?s)█.*q/1.*█.*no longer good.*q/2.*The number")
    guide.sendline("41")
    guide.expect("did not match")
    guide.sendline("42")
    guide.expect("The code")
    rig.write("hello")
    guide.sendline(until(rig.seen)[0].text.split()[-1].strip("."))
    guide.expect("A test message has gone")
    guide.expect(pexpect.EOF)
    assert "It works" in rig.seen()[-1].text and rig.token not in owner.text("config.yaml")
    owner.run("gateway", "stop")
