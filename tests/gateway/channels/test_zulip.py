"""Against a fake of Zulip's REST API, from its documentation, its server's source and its Python client."""

import asyncio
import html
import json
import re
from base64 import b64encode
from urllib.parse import quote, unquote

import pytest
from aiohttp import web

from tests.gateway.channels.contract import Contract, Rig, Seen
from tests.gateway.channels.loopback import Loopback

BOT, OWNER = 9, 11
KEY = "Basic " + b64encode(b"bot@example.org:key").decode()


def refuse(status, message, **more):
    return web.json_response({"result": "error", "msg": message, **more}, status=status)


class Zulip(Loopback, Rig):
    name, chat, mentions = "zulip", str(OWNER), "@all @topic"
    only_text = True

    def __init__(self):
        super().__init__()
        self.messages, self.queues, self.files, self.news = [], {}, {}, asyncio.Event()

    async def handle(self, request):
        if request.path.startswith("/user_uploads/temporary/"):
            assert "authorization" not in request.headers
            return web.Response(body=self.files[request.path.replace("temporary/", "")])
        if request.headers.get("authorization") != KEY:
            return refuse(401, "Invalid API key", code="INVALID_API_KEY")
        given = request.query if request.method == "GET" else await request.post()
        route = request.method, *request.path.removeprefix("/api/v1/").split("/")
        fault = self.faults.pop(0) if self.faults and route == ("POST", "messages") else None
        if fault == "wait":
            return refuse(
                429, "API usage exceeded rate limit", code="RATE_LIMIT_HIT", **{"retry-after": 40.0}
            )
        if fault == "transient":
            return web.Response(status=502)
        if (result := await self._answer(route, given)) is None:
            return refuse(400, "Bad event queue ID", code="BAD_EVENT_QUEUE_ID")
        return (
            self.hang_up(request) if fault else web.json_response({"result": "success", "msg": ""} | result)
        )

    async def _answer(self, route, given):
        assert len(given.get("content", "x").strip()) in range(1, 10_001)
        match route:
            case "GET", "users", "me":
                return {"user_id": BOT, "full_name": "Hestia"}
            case "POST", "register":
                assert json.loads(given["event_types"]) == ["message", "update_message"]
                assert given["apply_markdown"] == "false"
                self.queues[id := f"q{len(self.queues)}"] = []
                return {"queue_id": id, "last_event_id": -1, "max_message_id": len(self.messages) or -1}
            case "GET", "events":
                while (queue := self.queues[given["queue_id"]]) is not None:
                    if events := queue[int(given["last_event_id"]) + 1 :]:
                        return {"events": events}
                    self.news.clear()
                    await self.news.wait()
                return None
            case "GET", "messages":
                assert (given["num_before"], given["apply_markdown"]) == ("0", "false")
                later = [one for one in self.messages if one["id"] >= int(given["anchor"])]
                return {"messages": later[:3], "found_newest": len(later) <= 3}
            case "GET", "messages", id:
                return {"message": self.messages[int(id) - 1]}
            case "POST", "messages":
                to = json.loads(given["to"])
                where = {"stream": to, "topic": given["topic"]} if given["type"] == "stream" else {"to": to}
                return {"id": await self._add(BOT, given["content"], **where)}
            case "PATCH", "messages", id:
                self.messages[int(id) - 1]["content"] = given["content"]
                return {}
            case "POST", "typing":
                assert given["op"] == "start" and ("to" in given or (given["stream_id"] and given["topic"]))
                return {}
            case "POST", "user_uploads":
                (file,) = given.values()
                return {"url": self._store(file.filename, file.file.read())}
            case "GET", "user_uploads", *path:
                return {"url": "/user_uploads/temporary/" + quote("/".join(path))}
        raise KeyError(route)

    def _store(self, name, data):
        self.files[path := f"/user_uploads/2/ab/x{len(self.files)}/{name}"] = data
        return quote(path)

    async def _add(self, sender, content, to=(), stream=0, topic=""):
        flags = ["mentioned"] if "@**Hestia**" in content else []
        message = {
            "id": len(self.messages) + 1,
            "sender_id": sender,
            "sender_full_name": "Ann",
            "sender_realm_str": "home",
            "content": content,
            "subject": topic,
            "type": "stream" if stream else "private",
            "display_recipient": "general" if stream else [{"id": one} for one in {BOT, sender, *to}],
        } | ({"stream_id": stream} if stream else {})
        self.messages.append(message | {"flags": flags})
        for queue in self.queues.values():
            if queue is not None:
                queue.append({"id": len(queue), "type": "message", "message": message, "flags": flags})
        self.news.set()
        return message["id"]

    def settings(self):
        return {"url": self.url, "user": "bot@example.org", "token": "key", "owners": [self.chat]}

    def wrong_settings(self):
        return self.settings() | {"token": "other"}

    def write(self, text, sender=OWNER, **where):
        self.run(self._add(sender, text, **where))

    def write_nonsense(self):
        self.write([])

    def write_edit(self, text):
        async def change():
            message = [one for one in self.messages if one["sender_id"] == OWNER][-1]
            message["content"] = text
            for queue in filter(None, self.queues.values()):
                event = {"type": "update_message", "message_id": message["id"], "flags": [], "content": text}
                # The second is the server's own, for a link's preview.
                for by in (
                    {"user_id": OWNER, "rendering_only": False},
                    {"user_id": None, "rendering_only": True},
                ):
                    queue.append(event | by | {"id": len(queue), "edit_timestamp": len(queue)})
            self.news.set()

        self.run(change())

    def write_as_stranger(self, text):
        self.write(text, 12)

    def write_in_thread(self, text):
        self.write(f"@**Hestia** {text}", stream=3, topic="kiln / glaze")
        return "kiln / glaze"

    def write_file(self, text, name, data):
        self.write(f"{text}\n[{name}]({self._store(name, data)})")

    def seen(self):
        return [
            self._seen(one["content"], one["subject"]) for one in self.messages if one["sender_id"] == BOT
        ]

    def _seen(self, content, topic):
        link = re.fullmatch(r"\[(.*)\]\((/user_uploads/.*)\)", content)
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", content)
        return Seen(
            html.unescape(re.sub(r"\*|`", "", content)),
            topic,
            file=link and (link[1], self.files[unquote(link[2])]),
            notifies=bool(re.search(r"""(?<![^\s'"({\[/<])@\*""", prose)),
        )


@pytest.fixture
def rig():
    with Zulip() as zulip:
        yield zulip


class TestZulip(Contract, rig=Zulip):
    pass


def test_bold_after_an_at_sign_is_no_mention(stage):
    stage.post("@**all** https://example.org/@**all** [x](<https://example.org/)(@**all**>) done")
    assert not stage.shown("done").notifies


def test_a_queue_that_has_expired_loses_nothing(stage, rig):
    rig.queues["q0"] = None
    rig.write("number-1")
    stage.shown("ok")
    assert len(stage.heard()) == 1


def test_a_direct_chat_of_three_is_a_group(stage, rig):
    rig.write("just talking", to=[12])
    rig.write("@**Hestia** hello", to=[12])
    stage.shown("ok")
    assert len(stage.heard()) == 1 and len(rig.messages[-1]["display_recipient"]) == 3
    assert stage.connection.settings.groups == ("group:11-12",)


def test_a_poll_is_no_command(stage, rig):
    rig.write("/poll When?\nMonday\nFriday")
    assert "[poll] When?" in stage.until(stage.heard)[0]
