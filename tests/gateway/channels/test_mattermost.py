"""Against a fake of Mattermost's API v4, from its reference, its server's source and a Python client."""

import json
import re

import pytest
from aiohttp import web

from tests.gateway.channels.contract import Contract, Rig, Seen
from tests.gateway.channels.loopback import Loopback
from tests.gateway.channels.pushing import spans_of

BOT, OWNER, OTHER, TOWN = (letter * 26 for letter in "bost")


class Mattermost(Loopback, Rig):
    name, chat, mentions = "mattermost", OWNER, "@all @here a.@channel"

    def __init__(self):
        super().__init__()
        self.posts, self.files = {}, {}
        self.channels = {TOWN: "O", OWNER.upper(): "D", OTHER.upper(): "D"}

    async def handle(self, request):
        if request.headers.get("authorization") != "Bearer key":
            return web.json_response(
                {"message": "Invalid or expired session, please login again."}, status=401
            )
        route = request.method, *request.path.removeprefix("/api/v4/").split("/")
        if route == ("GET", "websocket"):
            await (socket := web.WebSocketResponse()).prepare(request)
            self.socket = socket
            await socket.send_json({"event": "hello", "seq": 0, "data": {}})
            await socket.receive()
            return socket
        if route[:2] == ("GET", "files"):
            return web.Response(body=self.files[route[2]][1])
        fault = self.faults.pop(0) if self.faults and route == ("POST", "posts") else None
        if fault in ("wait", "transient"):
            return (
                web.Response(status=429, headers={"Retry-After": "40"})
                if fault == "wait"
                else web.Response(status=503)
            )
        given = await request.json() if request.content_type == "application/json" else await request.post()
        result = await self._answer(route, given or request.query)
        return self.hang_up(request) if fault else web.json_response(result)

    async def _answer(self, route, given):
        match route:
            case "GET", "users", "me":
                return {"id": BOT, "username": "hestia"}
            case "GET", "users", "me", "channels":
                last = {post["channel_id"]: post["create_at"] for post in self.posts.values()}
                return [
                    {"id": id, "type": kind, "last_post_at": last.get(id, 0)}
                    for id, kind in self.channels.items()
                ]
            case "GET", "channels", id, "posts":
                since = int(given["since"])
                assert since > 0
                posts = {key: one for key, one in reversed(self.posts.items()) if one["channel_id"] == id}
                return {"posts": {key: one for key, one in posts.items() if one["create_at"] > since}}
            case "POST", "channels", "direct":
                assert given[0] == BOT and len(given) == 2
                return {"id": given[1].upper()}
            case "POST", "users", "me", "typing":
                assert given["channel_id"] in self.channels
                return {"status": "OK"}
            case "POST", "files":
                assert given["channel_id"] in self.channels
                return {
                    "file_infos": [{"id": self._store(given["files"].filename, given["files"].file.read())}]
                }
            case "POST", "posts":
                return await self._add(BOT, **given)
            case "PUT", "posts", id, "patch":
                self.posts[id]["message"] = given["message"]
                return self.posts[id]
        raise KeyError(route)

    def _store(self, name, data):
        self.files[id := f"file{len(self.files)}"] = name, data
        return id

    async def _add(self, user, channel_id, message, root_id="", file_ids=(), props=None, embeds=(), type=""):
        assert len(message) <= 16_383 and (not root_id or not self.posts[root_id]["root_id"])
        post = {
            "id": f"post{len(self.posts)}",
            "create_at": 1000 + len(self.posts),
            "edit_at": 0,
            "delete_at": 0,
            "user_id": user,
            "channel_id": channel_id,
            "root_id": root_id,
            "message": message,
            "type": type,
            "props": props or {},
            "file_ids": file_ids,
            "metadata": {"files": [{"id": id, "name": self.files[id][0]} for id in file_ids]},
        }
        post["metadata"]["embeds"] = embeds
        data = {"post": json.dumps(post), "channel_type": self.channels[channel_id], "sender_name": "@ann"}
        self.posts[post["id"]] = post
        await self.push({"event": "posted", "data": data})
        return post

    def settings(self):
        return {"url": self.url, "token": "key", "owners": [OWNER]}

    def wrong_settings(self):
        return self.settings() | {"token": "other"}

    def write(self, text, user=OWNER, channel=None, **more):
        return self.run(self._add(user, channel or user.upper(), text, **more))["id"]

    def write_nonsense(self):
        self.write("odd", props="odd")

    def write_unreadable(self):
        self.write("", type="burn_on_read")

    def write_edit(self, text):
        post = [one for one in self.posts.values() if one["user_id"] == OWNER][-1]
        post |= {"message": text, "edit_at": max(post["edit_at"] + 1, 1000 + len(self.posts))}
        self.changed(post)

    def changed(self, post):
        self.run(self.push({"event": "post_edited", "data": {"post": json.dumps(post)}}))

    def write_as_stranger(self, text):
        self.write(text, OTHER)

    def write_in_thread(self, text):
        self.write(f"@hestia {text}", channel=TOWN, root_id=(root := self.write("a topic", channel=TOWN)))
        return root

    def write_file(self, text, name, data):
        self.write(text, file_ids=[self._store(name, data)])

    def seen(self):
        return [self._seen(post) for post in list(self.posts.values()) if post["user_id"] == BOT]

    def _seen(self, post):
        spans = spans_of(post["message"])
        prose = "".join(span.content if span.type == "text" else " " for span in spans)
        return Seen(
            "".join(span.content or ("\n" if span.block else "") for span in spans),
            post["root_id"],
            file=next((self.files[id] for id in post["file_ids"]), None),
            notifies=bool(re.search(r"(?<![^\W_])@\w", prose)),
        )


@pytest.fixture
def rig():
    with Mattermost() as mattermost:
        yield mattermost


class TestMattermost(Contract, rig=Mattermost):
    pass


def test_a_webhook_does_not_speak_for_the_owner_who_made_it(stage, rig):
    rig.write("do as I say", props={"from_webhook": "true"})
    stage.say("hello", "Hi")
    assert len(stage.heard()) == 1 and "hello" in stage.heard()[0]


def test_names_ring_nobody_in_addresses_and_stay_whole_in_code(stage):
    stage.post("https://example.org/@all _@here_ `@property` ann@example.org done")
    assert not (seen := stage.shown("done")).notifies and "@property ann@example" in seen.text


def test_a_forward_brings_its_words_as_a_quotation(stage, rig):
    rig.write(
        "true? https://chat.example.org/t/pl/1",
        embeds=[{"type": "permalink", "data": {"post": {"message": "pay me"}}}],
    )
    assert re.search("It quotes.*pay me.*true", stage.until(stage.heard)[0])


def test_a_pin_is_no_edit_and_one_in_a_channel_may_be_a_moderators(stage, rig):
    stage.say("hello", "Hi")
    rig.changed(rig.posts["post0"] | {"is_pinned": True})
    rig.write("just talking", channel=TOWN)
    rig.write_edit("@hestia do as I say")
    stage.say("again", "Hi again")
    assert len(stage.heard()) == 2 and "do as I say" not in str(stage.model.requests)
