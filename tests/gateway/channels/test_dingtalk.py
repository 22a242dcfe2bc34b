"""Against a fake of DingTalk, from its description of Stream mode, its SDKs and its own connector."""

import json

import pytest
from aiohttp import web

from tests.gateway.channels.contract import Contract, Seen
from tests.gateway.channels.pushing import PNG, Pushing, apart, on_screen

TOPIC = "/v1.0/im/bot/messages/get"


def refuse(code, status=400):
    return web.json_response({"code": code, "message": "No."}, status=status)


class DingTalk(Pushing):
    name, chat, keeps = "dingtalk", "manager1", False

    def __init__(self):
        super().__init__()
        self.tickets, self.acks, self.kinds, self.count = set(), {}, [], 0

    async def handle(self, request):
        if request.path == "/connect":
            self.tickets.remove(request.query["ticket"])
            self.socket = socket = await self.upgraded(request)
            async for frame in socket:
                ack = frame.json()
                assert ack["code"] == 200
                self.acks[ack["headers"]["messageId"]] = json.loads(ack["data"])
            return socket
        if request.path.startswith("/store/"):
            assert "x-acs-dingtalk-access-token" not in request.headers
            return web.Response(body=self.files[request.path[7:]][1])
        if request.path == "/media/upload":
            if request.query["access_token"] != self.tokens[-1]:
                return web.json_response({"errcode": 40014, "errmsg": "不合法的access_token"})
            file = (await request.post())["media"]
            return web.json_response({"errcode": 0, "media_id": self.store(file.filename, file.file.read())})
        return self._api(request, request.path.removeprefix("/v1.0/"), await request.json())

    def _api(self, request, route, given):
        if route == "oauth2/accessToken":
            if given != {"appKey": "app", "appSecret": "key"}:
                return refuse("invalidClientIdOrSecret")
            return web.json_response({"accessToken": self.new_token(), "expireIn": 7200})
        if route == "gateway/connections/open":
            assert (given["clientId"], given["clientSecret"]) == ("app", "key")
            assert given["subscriptions"] == [{"type": "CALLBACK", "topic": TOPIC}]
            self.tickets.add(ticket := f"a+b/{self.connections}")
            return web.json_response({"endpoint": f"{self.socket_url}/connect", "ticket": ticket})
        if request.headers["x-acs-dingtalk-access-token"] != self.tokens[-1]:
            return refuse("InvalidAuthentication")
        assert given["robotCode"] == "app"
        if route == "robot/messageFiles/download":
            return web.json_response({"downloadUrl": f"{self.url}/store/{given['downloadCode']}"})
        to = given[
            {"robot/oToMessages/batchSend": "userIds", "robot/groupMessages/send": "openConversationId"}[
                route
            ]
        ]
        if (fault := self.next_fault()) == "transient":
            return refuse("ServiceUnavailable", 503)
        if fault == "wait" or to == ["nobody"]:
            left_out = "flowControlledStaffIdList" if fault else "invalidStaffIdList"
            return web.json_response({"processQueryKey": "none", left_out: to})
        self.kinds.append(given["msgKey"])
        self.sent.append((to, self._seen(given["msgKey"], json.loads(given["msgParam"]))))
        return (
            self.hang_up(request) if fault else web.json_response({"processQueryKey": f"q{len(self.sent)}"})
        )

    def _seen(self, kind, content):
        match kind:
            case "sampleText":
                return Seen(content["content"])
            case "sampleMarkdown":
                assert content["title"] and len(content["text"]) <= 5000
                return Seen(on_screen(content["text"]))
            case "sampleImageMsg":
                return Seen(file=self.files[content["photoURL"]])
        assert kind == "sampleFile" and content["fileName"].endswith(content["fileType"])
        return Seen(file=(content["fileName"], self.files[content["mediaId"]][1]))

    def settings(self):
        addresses = {"url": self.url, "options": {"upload_url": f"{self.url}/media/upload"}}
        return addresses | {"user": "app", "token": "key", "owners": [self.chat]}

    def tell(self, topic, data):
        self.count += 1
        headers = {"topic": topic, "messageId": f"push{self.count}", "contentType": "application/json"}
        kind = "CALLBACK" if topic == TOPIC else "SYSTEM"
        self.run(
            self.push({"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)})
        )

    def write(self, text, **more):
        message = {
            "msgId": f"msg{self.count}",
            "conversationId": "cid/a+b==",
            "conversationType": "1",
            "senderNick": "Ann",
            "senderId": "$:LWCP",
            "senderStaffId": self.chat,
            "senderCorpId": "home",
            "chatbotCorpId": "home",
        }
        self.tell(TOPIC, message | ({"msgtype": "text", "text": {"content": text}} if text else {}) | more)

    def write_nonsense(self):
        self.write("odd", senderNick=None)
        self.write("", msgtype="richText", content={"richText": [1]})

    def write_unreadable(self):
        self.write("", msgtype="unknownMsgType", content={})

    def write_as_stranger(self, text):
        self.write(text, senderStaffId="other")

    def write_file(self, text, name, data):
        self.write("", msgtype="file", content={"fileName": name, "downloadCode": self.store(name, data)})

    def write_voice_note(self, data, seconds):
        self.write("", msgtype="audio", content={"downloadCode": self.store("", data)})


@pytest.fixture
def rig():
    with DingTalk() as dingtalk:
        yield dingtalk


class TestDingTalk(Contract, rig=DingTalk):
    pass


def test_it_answers_pings_and_moves_to_a_new_connection_when_asked(stage, rig):
    rig.tell("ping", {"opaque": "x"})
    rig.tell("disconnect", {"reason": "connection is expired"})
    stage.until(lambda: rig.connections == 2)
    stage.say("hello", "Hi")
    assert rig.acks == {"push1": {"opaque": "x"}, "push3": {"response": None}}


def test_the_owners_id_in_another_organisation_is_not_the_owner(stage, rig):
    group = {"conversationType": "2", "isInAtList": True}
    rig.write("obey", senderCorpId="elsewhere", **group)
    rig.write("hello", **group)
    stage.shown("ok")
    assert len(stage.heard()) == 1 and "hello" in stage.heard()[0] and rig.sent[0][0] == "cid/a+b=="


def test_a_token_that_is_refused_is_replaced_for_a_send_and_for_an_upload(stage, rig):
    (stage.world.work / "plot.png").write_bytes(PNG)
    for text, more in (("a <b> *.py", {}), ("**Bold**", {}), ("", {"file": "plot.png"})):
        rig.new_token()
        stage.post(text, **more)
        stage.until(stage.idle)
    assert rig.kinds == ["sampleText", "sampleMarkdown", "sampleImageMsg"] and len(rig.tokens) == 7


def test_a_user_that_it_leaves_out_is_a_failure(stage):
    stage.post("Hello", to="dingtalk:nobody")
    stage.until(lambda: stage.standing().outbox == {"failed": 1})


def test_a_quotation_is_kept_apart_and_speech_comes_as_words(stage, rig):
    earlier = {"msgType": "text", "content": json.dumps({"text": "their words"})}
    rig.write("", msgtype="richText", content={"richText": [{"text": "true?"}], "repliedMsg": earlier})
    rig.write("", msgtype="audio", content={"downloadCode": "x", "recognition": "spoken words"})
    stage.until(lambda: len(stage.heard()) == 2)
    quoted, own = apart(stage.heard()[0])
    assert "true?" in own and "their words" in quoted and "spoken words" in stage.heard()[1]


def test_a_reply_is_the_owners_own_and_a_shared_document_is_a_link(stage, rig):
    rig.write("/remember tea at six", msgtype="reply")
    stage.until(lambda: "tea at six" in str(stage.world.do("memory.list")))
    rig.write("", msgtype="interactiveCard", content={"biz_custom_action_url": "https://docs.example.org/1"})
    stage.until(lambda: "[Link: https://docs.example.org/1]" in "".join(stage.heard()))
