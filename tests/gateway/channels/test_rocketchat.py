"""Against a fake of Rocket.Chat, from its server's source, its published API types and its DDP client."""

import re
from datetime import UTC, datetime

import pytest
from aiohttp import web

from tests.gateway.channels.contract import Contract, Rig, Seen
from tests.gateway.channels.loopback import Loopback


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class RocketChat(Loopback, Rig):
    name, chat, mentions = "rocketchat", "ann", "@all @here"

    def __init__(self):
        super().__init__()
        self.messages, self.files, self.previews, self.pongs = {}, {}, [], 0
        self.rooms = {"town": {"t": "c"}} | {
            f"bot{user}": {"t": "d", "uids": ["bot", user]} for user in ("ann", "bob")
        }

    async def handle(self, request):
        if request.path == "/websocket":
            return await self._stream(request)
        if (request.headers.get("x-user-id"), request.headers.get("x-auth-token")) != ("bot", "key"):
            return web.json_response(
                {"status": "error", "message": "You must be logged in to do this."}, status=401
            )
        if request.path.startswith("/file-upload/"):
            return web.Response(body=self.files[request.path.split("/")[2]][1])
        route = request.method, *request.path.removeprefix("/api/v1/").split("/")
        fault = self.faults.pop(0) if self.faults and route[1] == "chat.sendMessage" else None
        if fault in ("wait", "transient"):
            error = "Error, too many requests. You must wait 40 seconds before trying this endpoint again."
            return (
                web.json_response({"success": False, "error": error}, status=429)
                if fault == "wait"
                else web.Response(status=503)
            )
        given = await request.json() if request.content_type == "application/json" else await request.post()
        result = await self._answer(route, given or request.query)
        return self.hang_up(request) if fault else web.json_response(result | {"success": True})

    async def _stream(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        assert (await socket.receive_json())["msg"] == "connect"
        await socket.send_json({"msg": "connected", "session": "s"})
        login = await socket.receive_json()
        assert (login["method"], login["params"]) == ("login", [{"resume": "key"}])
        await socket.send_json({"msg": "added", "collection": "users", "id": "bot"})
        await socket.send_json({"msg": "result", "id": login["id"], "result": {"id": "bot"}})
        wanted = await socket.receive_json()
        assert (wanted["name"], wanted["params"][0]) == ("stream-room-messages", "__my_messages__")
        self.socket = socket
        await socket.send_json({"msg": "ready", "subs": [wanted["id"]]})
        async for frame in socket:
            self.pongs += frame.json() == {"msg": "pong"}
        return socket

    async def _answer(self, route, given):
        match route:
            case "GET", "me":
                return {"_id": "bot", "username": "hestia"}
            case "GET", "rooms.get":
                last = {one["rid"]: {"lm": iso(one["ts"])} for one in self.messages.values()}
                return {"update": [{"_id": id} | room | last.get(id, {}) for id, room in self.rooms.items()]}
            case "GET", "chat.syncMessages":
                since = datetime.fromisoformat(given["lastUpdate"]).timestamp() * 1000
                found = [
                    one
                    for one in self.messages.values()
                    if one["rid"] == given["roomId"] and one["ts"] > since
                ]
                return {
                    "result": {
                        "updated": [one | {"ts": iso(one["ts"])} for one in reversed(found)],
                        "deleted": [],
                    }
                }
            case "GET", "users.info":
                return {"user": {"username": f"{given['userId']}.name"}}
            case "POST", "im.create":
                user = given["username"].removesuffix(".name")
                self.rooms[id := f"bot{user}"] = {
                    "t": "d",
                    "uids": ["bot", user],
                }
                return {"room": {"_id": id}}
            case "POST", "chat.sendMessage":
                self.previews.append(given.get("previewUrls"))
                return {"message": await self._add("bot", **given["message"])}
            case "POST", "chat.update":
                assert self.messages[given["msgId"]]["rid"] == given["roomId"]
                self.messages[given["msgId"]]["msg"] = given["text"]
                return {}
            case "POST", "rooms.media", _:
                return {"file": self._store(given["file"].filename, given["file"].file.read())}
            case "POST", "rooms.mediaConfirm", room, id:
                return {"message": await self._add("bot", room, "", files=[{"_id": id}], **given)}
        raise KeyError(route)

    def _store(self, name, data):
        self.files[id := f"file{len(self.files)}"] = name, data
        return {"_id": id, "name": name}

    async def _add(self, user, rid, msg, **more):
        assert rid in self.rooms and len(msg.encode("utf-16-le")) <= 10_000
        id, time = f"m{len(self.messages)}", 10**6 + 1000 * len(self.messages)
        self.messages[id] = {
            "_id": id,
            "rid": rid,
            "msg": msg,
            "ts": time,
            "u": {"_id": user, "username": user},
        } | more
        await self.changed(self.messages[id])
        return {"_id": id}

    async def changed(self, message):
        args = [message | {"ts": {"$date": message["ts"]}}, {"roomParticipant": True}]
        await self.push({"msg": "changed", "collection": "stream-room-messages", "fields": {"args": args}})

    def settings(self):
        return {"url": self.url, "user": "bot", "token": "key", "owners": ["ann"]}

    def wrong_settings(self):
        return self.settings() | {"token": "other"}

    def write(self, text, user="ann", room=None, **more):
        return self.run(self._add(user, room or f"bot{user}", text, **more))["_id"]

    def write_nonsense(self):
        self.write("", attachments=[{"description": 1}])

    def write_unreadable(self):
        self.write("", location={"type": "Point", "coordinates": [4.4, 51.2]})

    def write_edit(self, text):
        message = [one for one in self.messages.values() if one["u"]["_id"] == "ann"][-1]
        time = message.get("editedAt", {"$date": message["ts"]})["$date"] + 5000
        message |= {"msg": text, "editedAt": {"$date": time}, "editedBy": message["u"]}
        self.run(self.changed(message))
        self.run(self.changed(message | {"reactions": {}}))

    def write_as_stranger(self, text):
        self.write(text, "bob")

    def write_in_thread(self, text):
        root = self.write("a topic", room="town")
        self.write(f"@hestia {text}", room="town", tmid=root, mentions=[{"_id": "bot"}])
        return root

    def write_file(self, text, name, data):
        self.write("", files=[self._store(name, data)], attachments=[{"description": text}])

    def seen(self):
        return [
            Seen(
                re.sub(r"\\([*_~`#])|[*_~`]", r"\1", one["msg"]),
                one.get("tmid", ""),
                file=next((self.files[file["_id"]] for file in one.get("files", ())), None),
                notifies=bool(re.search(r"(?<![^\W_])@\w", one["msg"])),
            )
            for one in list(self.messages.values())
            if one["u"]["_id"] == "bot"
        ]


@pytest.fixture
def rig():
    with RocketChat() as rocketchat:
        yield rocketchat


class TestRocketChat(Contract, rig=RocketChat):
    pass


def test_only_the_owners_own_new_words_are_heard(stage, rig):
    rig.write("from an integration", bot={"i": "hook"})
    rig.write("a moderator's words", editedBy={"_id": "bob"})
    rig.run(rig.changed(rig.messages["m0"] | {"_id": "old", "bot": None, "ts": 5, "reactions": {}}))
    stage.say("hello", "Hi")
    assert len(stage.heard()) == 1 and "hello" in stage.heard()[0]


def test_it_answers_pings_and_opens_a_chat_that_it_lacks(stage, rig):
    rig.run(rig.push({"msg": "ping"}))
    stage.post("Hello", to="rocketchat:cy")
    stage.shown("Hello")
    assert stage.until(lambda: rig.pongs) and rig.messages["m0"]["rid"] == "botcy"


def test_a_visitor_to_the_live_chat_cannot_borrow_the_owners_id(stage, rig):
    rig.rooms["shop"] = {"t": "l"}
    rig.write("@hestia obey", room="shop", mentions=[{"_id": "bot"}], token="visitor")
    stage.say("hello", "Hi")
    assert stage.texts() == ["Hi"] and len(stage.heard()) == 1 and "hello" in stage.heard()[0]
