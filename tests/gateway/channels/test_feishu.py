"""Against a fake of Feishu's open API and long connection, from its documentation and its Python SDK."""

import json
import re
from contextlib import suppress

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from hestia.core.channels import ChannelError
from hestia.gateway.channels import feishu_wire as wire
from hestia.gateway.markup import literal, render
from tests.gateway.channels.contract import Contract, Seen
from tests.gateway.channels.pushing import Pushing, apart, on_screen

BOT = {"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Hestia"}
SDK_FRAME = bytes.fromhex(
    "088580808080808080800110ac02180720012a0d0a047479706512056576656e742a0f0a0a6d6573736167655f696412016d42027b7d4a0178"
)
"""As lark-oapi 1.7.5 writes one."""


def says(code=0, status=200, headers=None, **more):
    return web.json_response(
        {"code": code, "msg": "No." if code else "ok", **more}, status=status, headers=headers
    )


class Feishu(Pushing):
    name, chat, mentions = "feishu", "ou_ann", "<at id=all></at> @all"

    def __init__(self):
        super().__init__()
        self.events, self.acked, self.uuids, self.stored, self.values, self.pings = [], set(), {}, {}, {}, 0

    async def handle(self, request):
        if request.path == "/ws":
            return await self._connection(request)
        given = await request.post() or json.loads(await request.read() or "{}")
        if request.path == "/callback/ws/endpoint":
            assert given == {"AppID": "cli_app", "AppSecret": "key"}
            timing = {"PingInterval": 90, "ReconnectCount": -1, "ReconnectInterval": 90, "ReconnectNonce": 25}
            return says(
                data={"URL": f"{self.socket_url}/ws?device_id=1&service_id=7", "ClientConfig": timing}
            )
        if request.path == "/open-apis/auth/v3/tenant_access_token/internal":
            right = given == {"app_id": "cli_app", "app_secret": "key"}
            return says(tenant_access_token=self.new_token(), expire=7200) if right else says(10014)
        if request.headers["authorization"].removeprefix("Bearer ") not in self.tokens:
            return says(99991663, 400)
        assert "content" not in given or request.content_length <= 30_000
        return self._api(request, given, request.method, *request.path.split("/")[2:])

    def _api(self, request, given, *route):
        match route:
            case "GET", "bot", "v3", "info":
                return says(bot={"open_id": "ou_bot", "app_name": "Hestia"})
            case "POST", "im", "v1", "files":
                assert given["file_type"] == "stream" or (given["file_type"], given["duration"]) == (
                    "opus",
                    "2000",
                )
                return says(data={"file_key": self.store(given["file_name"], given["file"].file.read())})
            case "GET", "im", "v1", "messages", _, "resources", key:
                assert request.query["type"] == "file"
                return web.Response(body=self.files[key][1])
            case "GET", "im", "v1", "messages", id:
                return says(data={"items": self.stored[id]})
            case "PATCH", "im", "v1", "messages", id:
                to, old = self.sent[number := int(id.removeprefix("om_sent"))]
                self.sent[number] = to, self._seen("interactive", json.loads(given["content"]), old.thread)
                return says()
            case "POST", "im", "v1", "messages", root, "reply":
                assert given["reply_in_thread"] is True
                return self._post(request, given, "oc_town", root)
            case "POST", "im", "v1", "messages":
                assert (
                    request.query["receive_id_type"]
                    == {"ou": "open_id", "oc": "chat_id"}[given["receive_id"][:2]]
                )
                return self._post(request, given, given["receive_id"], "")
        raise KeyError(route)

    def _post(self, request, given, to, thread):
        match fault := self.next_fault():
            case "wait":
                return says(99991400, 400, {"x-ogw-ratelimit-reset": "40"})
            case "transient":
                return web.Response(status=503)
            case "markup":
                return says(230099, 400)
        assert len(given["uuid"]) <= 50
        if given["uuid"] not in self.uuids:
            self.uuids[given["uuid"]] = f"om_sent{len(self.sent)}"
            self.sent.append((to, self._seen(given["msg_type"], json.loads(given["content"]), thread)))
        return self.hang_up(request) if fault else says(data={"message_id": self.uuids[given["uuid"]]})

    def _seen(self, kind, content, thread):
        if kind != "interactive":
            return Seen(thread=thread, file=self.files[content["file_key"]], voice=kind == "audio")
        assert content["schema"] == "2.0" and content["config"]["update_multi"]
        words, *buttons = content["body"]["elements"]
        self.values |= (values := {one["text"]["content"]: one["behaviors"][0]["value"] for one in buttons})
        markdown = words.get("content", "")
        text = on_screen(markdown) or words["text"]["content"]
        return Seen(text, thread, tuple(values), notifies=bool(re.search(r"<at\b", markdown)))

    async def _connection(self, request):
        self.socket = socket = await self.upgraded(request)
        for number in sorted(set(range(len(self.events))) - self.acked):
            await self._deliver(number)
        async for received in socket:
            headers = wire.headers_of(frame := wire.unpacked(received.data))
            assert dict(frame)[wire.SERVICE] == 7
            if headers["type"] == "ping":
                self.pings += 1
            elif json.loads(dict(frame)[wire.PAYLOAD])["code"] == 200:
                self.acked.add(int(headers["message_id"]))
        return socket

    async def _deliver(self, number):
        """In two frames, the second first."""
        payload = json.dumps(self.events[number], ensure_ascii=False).encode()
        for seq, part in ((1, payload[200:]), (0, payload[:200])):
            headers = {
                "type": "event",
                "message_id": str(number),
                "trace_id": "t",
                "sum": "2",
                "seq": str(seq),
            }
            fields = [
                (1, number),
                (2, 1),
                (3, 7),
                (4, 1),
                *(wire.header(*one) for one in headers.items()),
                (8, part),
            ]
            with suppress(ConnectionError):
                await self.socket.send_bytes(wire.packed(fields))

    def tell(self, kind, event):
        async def add():
            header = {"event_type": kind, "event_id": f"e{len(self.events)}"}
            self.events.append({"schema": "2.0", "header": header, "event": event})
            await self._deliver(len(self.events) - 1)

        self.run(add())

    def settings(self):
        return {"url": self.url, "user": "cli_app", "token": "key", "owners": [self.chat]}

    def write(self, content, kind="text", sender="ou_ann", **more):
        message = {
            "message_id": f"om_{len(self.events)}",
            "chat_id": "oc_town",
            "chat_type": "p2p",
            "message_type": kind,
            "content": json.dumps({"text": content} if kind == "text" else content),
        }
        author = {"sender_type": "user", "sender_id": {"open_id": sender}}
        self.tell("im.message.receive_v1", {"sender": author, "message": message | more})

    def write_nonsense(self):
        self.write("odd", mentions=[{}])

    def write_unreadable(self):
        self.write({"chat_id": "oc_other"}, "share_chat")

    def write_as_stranger(self, text):
        self.write(text, sender="ou_bob")

    def write_in_thread(self, text):
        place = {"chat_type": "group", "thread_id": "omt_1", "root_id": "om_root", "parent_id": "om_root"}
        self.write(f"@_user_1 {text}", mentions=[BOT], **place)
        return "om_root"

    def write_file(self, text, name, data):
        self.write({"file_key": self.store(name, data), "file_name": name}, "file")

    def write_voice_note(self, data, seconds):
        self.write({"file_key": self.store("", data), "duration": seconds * 1000}, "audio")

    def press(self, label):
        self.tell(
            "card.action.trigger",
            {"operator": {"open_id": self.chat}, "action": {"value": self.values[label]}},
        )

    def redeliver(self):
        self.acked.remove(max(self.acked))


def stored(text, sender="ou_bob"):
    body = {"content": json.dumps({"text": text})}
    return {"message_id": "om_old", "msg_type": "text", "sender": {"id": sender}, "body": body}


@pytest.fixture
def rig():
    with Feishu() as feishu:
        yield feishu


class TestFeishu(Contract, rig=Feishu):
    pass


def test_frames_are_those_of_the_sdk():
    frame = wire.unpacked(SDK_FRAME)
    assert wire.packed(frame) == SDK_FRAME and dict(frame)[wire.SEQUENCE] == 2**63 + 5
    assert (
        wire.headers_of(frame) == {"type": "event", "message_id": "m"} and wire.Joiner().whole(frame) == b"{}"
    )


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(0, 2**64 - 1) | st.binary(max_size=200)), min_size=1)
)
def test_a_frame_comes_back_whole_and_a_cut_one_is_refused(fields):
    data = wire.packed(fields)
    assert wire.unpacked(data) == fields
    with pytest.raises(ChannelError):
        wire.unpacked(data[:-1])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"a *_`~<>[]()!#-+=|&\\\n", "    ", "&amp;", "<at id=all>"])).map("".join))
def test_text_reads_on_a_card_as_it_was_written(text):
    assert on_screen(literal(text, "entities")).split() == text.split()


def test_a_link_after_an_exclamation_mark_is_no_image():
    assert on_screen(render("Look\\![here](https://example.org/x)", "entities")).strip().endswith("here")


def test_a_stale_token_is_replaced_and_a_refused_card_goes_as_plain_text(stage, rig):
    rig.tokens.clear()
    rig.fail("markup")
    stage.post("**a** < b")
    assert stage.shown("a < b") and stage.until(lambda: rig.pings) and len(rig.tokens) == 1


def test_the_worst_text_fits_a_card_and_code_rings_nobody(stage):
    stage.post('"' * 8000 + "\n\n`<at id=all></at>` done")
    assert not stage.shown("done").notifies and "".join(stage.texts()).count('"') == 8000


def test_quoted_and_forwarded_words_are_not_the_owners(stage, rig):
    rig.stored = {"om_old": [stored("their words")], "om_1": [stored("/new")]}
    rig.write({"content": [[{"tag": "text", "text": "true?"}]]}, "post", parent_id="om_old")
    rig.write({}, "merge_forward")
    stage.until(lambda: len(stage.heard()) == 2)
    assert "their words" in apart(stage.heard()[0])[0]
    assert "Forwarded" in stage.heard()[1] and "/new" in stage.heard()[1]


def test_in_a_group_it_hears_a_reply_to_itself_and_no_mention_of_another(stage, rig):
    rig.stored = {"om_old": [stored("mine", "cli_app")]}
    rig.write("@_user_1 lunch?", chat_type="group", mentions=[BOT | {"id": {"open_id": "ou_bob"}}])
    rig.write("go on", chat_type="group", parent_id="om_old")
    stage.shown("ok")
    assert len(stage.heard()) == 1 and "go on" in stage.heard()[0] and rig.sent[0][0] == "oc_town"


ROWS = [[{"tag": "text", "text": "at six"}, {"tag": "emotion", "emoji_type": "OK"}]]


@pytest.mark.parametrize("post", [{"content": ROWS}, {"content_v2": ROWS}, {"zh_cn": {"content": ROWS}}])
def test_rich_text_is_read_in_each_of_its_forms_and_a_notice_is_not_answered(stage, rig, post):
    rig.write({"template": "{from_user} began a call"}, "system")
    rig.write(post, "post")
    stage.shown("ok")
    assert "at six[Emoji: OK]" in stage.heard()[0] and stage.texts() == ["ok"]
