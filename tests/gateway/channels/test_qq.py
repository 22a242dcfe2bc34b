"""Against a fake of QQ's bot API v2, from its documentation and its SDKs."""

import re
from base64 import b64decode, b64encode

import pytest
from aiohttp import web

from tests.gateway.channels.contract import Contract, Seen
from tests.gateway.channels.pushing import Pushing, apart


def refuse(code, status=400, **more):
    return web.json_response({"code": code, "message": "No."}, status=status, **more)


class QQ(Pushing):
    name, chat, mentions = "qq", "ANN", "@everyone <@BOB> <qqbot-at-everyone />"

    def __init__(self):
        super().__init__()
        self.session, self.events, self.replies, self.beats, self.count = None, [], {}, [], 0

    async def handle(self, request):
        if request.path == "/websocket":
            return await self._gateway(request)
        if request.path.startswith("/store/"):
            assert "authorization" not in request.headers
            return web.Response(body=self.files[request.path[7:]][1])
        given = await request.json() if request.method == "POST" else {}
        if request.path == "/app/getAppAccessToken":
            if given != {"appId": "102", "clientSecret": "key"}:
                return refuse(100016, 200)
            self.tokens or self.new_token()
            return web.json_response({"access_token": self.tokens[-1], "expires_in": "7200"})
        if request.headers["authorization"] != f"QQBot {self.tokens[-1]}":
            return refuse(11244, 500)
        match request.path.split("/")[1:]:
            case "users", "@me":
                return web.json_response({"id": "1", "username": "Hestia"})
            case ["gateway"]:
                return web.json_response({"url": f"{self.socket_url}/websocket"})
            case "v2", "users" | "groups", _, "files":
                assert (given["file_type"], given["srv_send_msg"]) == (4, False)
                return web.json_response(
                    {"file_info": self.store(given["file_name"], b64decode(given["file_data"]))}
                )
            case "v2", "users" | "groups" as kind, id, "messages":
                return self._post(request, f"{kind}/{id}", given)
        raise KeyError(request.path)

    def _post(self, request, to, given):
        if (fault := self.next_fault()) in ("wait", "transient"):
            return refuse(0, 429, headers={"retry-after": "40"}) if fault == "wait" else refuse(0, 503)
        if "example.org" in given["content"]:
            return web.json_response({"message": "不允许发送URL", "err_code": 40054010}, status=400)
        if "msg_id" in given:
            if len(numbers := self.replies.setdefault(given["msg_id"], [])) == 4:
                return refuse(40034128)
            assert given["msg_seq"] not in numbers
            numbers.append(given["msg_seq"])
        file = self.files[given["media"]["file_info"]] if given["msg_type"] == 7 else None
        notifies = bool(re.search("<@|<qqbot-|@everyone", given["content"]))
        self.sent.append((to, Seen(given["content"], file=file, notifies=notifies)))
        return self.hang_up(request) if fault else web.json_response({"id": f"sent{len(self.sent)}"})

    async def _gateway(self, request):
        socket = await self.upgraded(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 100}})
        async for received in socket:
            op, given = received.json()["op"], received.json()["d"]
            if op == 1:
                self.beats.append(given)
                await socket.send_json({"op": 11})
            elif given["token"] != f"QQBot {self.tokens[-1]}":
                await socket.close(code=4004)
            elif op == 2:
                assert given["intents"] & 1 << 25 and given["shard"] == [0, 1]
                self.socket, self.session, self.events = socket, f"s{self.connections}", []
                await self._dispatch("READY", {"session_id": self.session})
            elif (op, given["session_id"]) != (6, self.session):
                await socket.send_json({"op": 9, "d": False})
            else:
                self.socket = socket
                for event in self.events[given["seq"] :]:
                    await self.push(event)
                await self._dispatch("RESUMED", "")
        return socket

    async def _dispatch(self, kind, event):
        self.events.append({"op": 0, "s": len(self.events) + 1, "t": kind, "d": event})
        await self.push(self.events[-1])

    def settings(self):
        addresses = {"url": self.url, "options": {"token_url": f"{self.url}/app/getAppAccessToken"}}
        return addresses | {"user": "102", "token": "key", "owners": [self.chat]}

    def write(self, text, sender="ANN", kind="C2C_MESSAGE_CREATE", **more):
        self.count += 1
        author = {"member_openid" if "group_openid" in more else "user_openid": sender}
        self.run(
            self._dispatch(kind, {"id": f"ROBOT1.0_{self.count}", "author": author, "content": text} | more)
        )

    def write_nonsense(self):
        self.write("odd", attachments=[1])

    def write_unreadable(self):
        self.write("", message_type=3)

    def write_as_stranger(self, text):
        self.write(text, "BOB")

    def write_file(self, text, name, data, kind="file", where="url"):
        address = f"{self.url.removeprefix('http:')}/store/{self.store(name, data)}"
        self.write(
            text, attachments=[{"content_type": kind, "filename": name, "url": "silk", where: address}]
        )

    def write_voice_note(self, data, seconds):
        self.write_file("", "voice.amr", data, "voice", "voice_wav_url")


@pytest.fixture
def rig():
    with QQ() as qq:
        yield qq


class TestQQ(Contract, rig=QQ):
    pass


def test_a_long_answer_goes_as_replies_while_it_may(stage, rig):
    stage.model.script("word " * 5500 + "done")
    rig.write("go")
    stage.shown("done")
    assert len(rig.sent) == 6 and len(rig.replies["ROBOT1.0_1"]) == 4


def test_a_session_is_resumed_when_asked_and_begun_anew_when_it_is_gone(stage, rig):
    rig.run(rig.push({"op": 7}))
    stage.until(lambda: 2 in rig.beats)
    assert rig.session == "s1"
    rig.session = None
    rig.new_token()
    rig.run(rig.socket.close(code=4009))
    stage.until(lambda: rig.session)
    stage.say("hello", "Hi")


def test_a_bot_that_is_not_published_is_told_what_to_do(stage, rig):
    rig.run(rig.socket.close(code=4914))
    assert "sandbox" in stage.until(lambda: stage.standing().health == "refused" and stage.standing().detail)


def test_in_a_group_it_hears_a_mention_and_keeps_a_quotation_apart(stage, rig):
    group = {"kind": "GROUP_MESSAGE_CREATE", "group_openid": "TOWN"}
    rig.write("just talking", **group)
    quoting = {"message_type": 103, "msg_elements": [{"content": "their words"}]}
    rig.write("<@BOT> true?", mentions=[{"id": "BOT", "is_you": True}], **group, **quoting)
    stage.shown("ok")
    ((theirs, own),) = map(apart, stage.heard())
    assert "true?" in own and "BOT" not in own and "their words" in theirs and rig.sent[0][0] == "groups/TOWN"


def test_an_answer_whose_link_is_refused_still_goes_as_a_reply(stage, rig):
    stage.model.script("It is at https://example.org/a")
    rig.write("where?")
    assert stage.shown("It is at").text == "It is at https[://]example[.]org/a" and rig.replies


def test_a_face_is_read_by_its_name_and_a_card_with_a_mention_is_no_greeting(stage, rig):
    name = b64encode('{"text":"微笑"}'.encode()).decode()
    rig.write(f'thanks<faceType=1,faceId="14",ext="{name}">')
    stage.shown("ok")
    rig.write(" ", kind="GROUP_AT_MESSAGE_CREATE", group_openid="TOWN", message_type=3)
    stage.shown("cannot read")
    (heard,) = stage.heard()
    assert "thanks[Emoji: 微笑]" in heard
