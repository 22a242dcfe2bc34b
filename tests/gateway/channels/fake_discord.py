"""A strict Discord API and gateway (version 10), written from discord/discord-api-spec and Discord's documentation.

With DISCORD_API_SPEC set to that repository's openapi.json, each body is also checked against its schema.
"""

import json
import os
import re
import time
from functools import cache
from pathlib import Path

from aiohttp import web

from tests.gateway.channels.contract import Rig, Seen
from tests.gateway.channels.loopback import Loopback

TOKEN = "fake.discord.token-for-tests"
BOT, OWNER, STRANGER, GUILD, ROLE, CHANNEL, THREAD = (str(10**17 + n) for n in range(7))
_EDIT = {"content", "allowed_mentions", "flags", "components"}
_WHEN = "2026-01-01T00:00:00+00:00"


@cache
def _spec():
    return json.loads(Path(path).read_text()) if (path := os.environ.get("DISCORD_API_SPEC")) else None


def conforms(body, name):
    if spec := _spec():
        from jsonschema import Draft202012Validator

        schema = {"$ref": f"#/components/schemas/{name}", "components": spec["components"]}
        assert not [error.message for error in Draft202012Validator(schema).iter_errors(body)]


def user(id):
    return {"id": id, "username": f"user{id[-1]}", "discriminator": "0", "avatar": None, "bot": id == BOT}


def answer(body, status=200):
    return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json")


def error(status, code, message, **more):
    return answer({"code": code, "message": message} | more, status=status)


class FakeDiscord(Loopback, Rig):
    name, chat, mentions = "discord", OWNER, f"@everyone @here <@{OWNER}> <@&{ROLE}>"
    intents = 1 | 1 << 9 | 1 << 12 | 1 << 15

    def __init__(self):
        super().__init__()
        self.messages, self.files, self.callbacks, self.typed, self.sessions = [], {}, [], [], []
        self.flags, self.starts, self.read_faults, self._last, self._events = 1 << 19, 1000, [], 0, []
        text = {"guild_id": GUILD, "name": "general", "position": 0, "permission_overwrites": []}
        archive = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": _WHEN}
        thread = {"parent_id": CHANNEL, "owner_id": OWNER, "message_count": 0, "member_count": 1}
        self.channels = {
            CHANNEL: text | {"id": CHANNEL, "type": 0},
            THREAD: text | thread | {"id": THREAD, "type": 11, "thread_metadata": archive},
        }

    def settings(self):
        return {"token": TOKEN, "url": f"{self.url}/api/v10", "owners": [OWNER], "home": OWNER}

    def wrong_settings(self):
        return self.settings() | {"token": "some.other.token"}

    def snowflake(self):
        self._last = max(self._last + 1, (int(time.time() * 1000) - 1420070400000) << 22)
        return str(self._last)

    def direct(self, person):
        id = str(int(person) + 1000)
        return self.channels.setdefault(id, {"id": id, "type": 1, "recipients": [user(person)]})

    def write(self, text, place=None, sender=OWNER, **more):
        return self.run(self._create(place or self.direct(sender)["id"], sender, {"content": text} | more))

    def write_unreadable(self):
        self.write("", sticker_items=[{"id": "7", "name": "Wave", "format_type": 1}])

    def write_as_stranger(self, text):
        self.write(text, sender=STRANGER)

    def write_in_thread(self, text):
        return self.write(f"<@{BOT}> {text}", THREAD)["channel_id"]

    def write_file(self, text, name, data):
        self.write(text, attachments=[self._keep(name, data)])

    def press(self, label, sender=OWNER):
        message, button = [(m, b) for m in self.sent() for b in _buttons(m) if b["label"] == label][-1]
        place, self._pressed = self.channels[message["channel_id"]], (message, time.monotonic())
        member = {"user": user(sender), "roles": [], "joined_at": _WHEN, "flags": 0}
        press = {"guild_id": GUILD, "member": member} if "guild_id" in place else {"user": user(sender)}
        press |= {"id": self.snowflake(), "application_id": BOT, "type": 3, "token": "once", "version": 1}
        press |= {
            "channel": place,
            "channel_id": place["id"],
            "message": message,
            "attachment_size_limit": 2**20,
        }
        press |= {"data": {"custom_id": button["custom_id"], "component_type": 2}}
        self.run(self._dispatch("INTERACTION_CREATE", press))

    def drop(self, code):
        self.run(self.socket.close(code=code))

    def sent(self):
        return [one for one in self.messages if one["author"]["id"] == BOT]

    def seen(self):
        return [
            Seen(
                re.sub(r"\\([^\w\s]|_)|\*\*|```\n?", r"\1", one["content"]),
                (THREAD if one["channel_id"] == THREAD else ""),
                tuple(button["label"] for button in _buttons(one)),
                next(((file["filename"], self.files[file["id"]]) for file in one["attachments"]), None),
                one.get("allowed_mentions") != {"parse": []} and "@" in one["content"],
            )
            for one in self.sent()
        ]

    def _keep(self, name, data):
        self.files[id := self.snowflake()] = data
        url = f"{self.url}/attachments/{id}?ex=1&hm=2"
        return {"id": id, "filename": name, "size": len(data), "url": url, "proxy_url": url}

    async def _create(self, place, sender, fields):
        made = {
            "id": self.snowflake(),
            "channel_id": place,
            "author": user(sender),
            "type": 0,
            "timestamp": _WHEN,
        }
        made |= {
            "edited_timestamp": None,
            "tts": False,
            "pinned": False,
            "mention_everyone": False,
            "embeds": [],
        }
        made |= {"mention_roles": [], "attachments": []} | fields
        made["mentions"] = [user(id) for id in re.findall(r"<@(\d+)>", made["content"])]
        self.messages.append(made)
        self.channels[place]["last_message_id"] = made["id"]
        await self._dispatch(
            "MESSAGE_CREATE", made | ({"guild_id": GUILD} if "guild_id" in self.channels[place] else {})
        )
        return made

    async def _dispatch(self, name, data):
        self._events.append({"op": 0, "t": name, "s": len(self._events) + 1, "d": data})
        if self.socket is not None and not self.socket.closed:
            await self.socket.send_json(self._events[-1])

    async def _gateway(self, request):
        assert (request.query["v"], request.query["encoding"]) == ("10", "json")
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            match frame.json():
                case {"op": 1}:
                    await socket.send_json({"op": 11})
                case {"op": 4, "d": state}:
                    await self.on_voice_state(state)
                case {"op": 6, "d": {"seq": seq}}:
                    self.sessions.append("resume")
                    for event in self._events[seq:]:
                        await socket.send_json(event)
                    self.socket = socket
                    await self._dispatch("RESUMED", {})
                case {"op": 2, "d": {"token": token, "intents": intents}}:
                    assert token == TOKEN and intents == self.intents
                    self.sessions.append("identify")
                    self.socket, self._events = socket, []
                    await self._ready()
        return socket

    async def _ready(self):
        ready = {
            "v": 10,
            "user": user(BOT),
            "guilds": [{"id": GUILD, "unavailable": True}],
            "session_id": "s",
        }
        await self._dispatch(
            "READY", ready | {"resume_gateway_url": self.url, "application": {"id": BOT, "flags": 0}}
        )
        guild = {
            "id": GUILD,
            "name": "Home",
            "channels": [one for one in self.channels.values() if one["type"] in (0, 2)],
            "threads": [self.channels[THREAD]],
        }
        await self._dispatch(
            "GUILD_CREATE", guild | {"roles": [{"id": ROLE, "name": "Bot", "tags": {"bot_id": BOT}}]}
        )

    async def handle(self, request):
        if request.path == "/":
            return await self._gateway(request)
        if request.path.startswith("/attachments/"):
            assert "Authorization" not in request.headers
            return web.Response(body=self.files[request.path.split("/")[2]])
        assert request.headers["User-Agent"].startswith("DiscordBot (")
        if request.headers.get("Authorization") != f"Bot {TOKEN}":
            return error(401, 0, "401: Unauthorized")
        match request.method, *request.path.removeprefix("/api/v10/").split("/"):
            case "GET", "users", "@me":
                return answer(user(BOT))
            case ("GET", "applications", "@me") | ("GET", "oauth2", "applications", "@me"):
                about = {"id": BOT, "name": "Hestia", "description": "", "icon": None, "verify_key": ""}
                about |= {"bot_public": False, "bot_require_code_grant": False, "owner": user(OWNER)}
                return answer(about | {"flags": self.flags})
            case "GET", "gateway", "bot":
                starts = {
                    "total": 1000,
                    "remaining": self.starts,
                    "reset_after": 3_600_000,
                    "max_concurrency": 1,
                }
                return answer({"url": self.url, "shards": 1, "session_start_limit": starts})
            case "POST", "users", "@me", "channels":
                conforms(body := await request.json(), "CreatePrivateChannelRequest")
                known = body["recipient_id"] in (OWNER, STRANGER)
                return (
                    answer(self.direct(body["recipient_id"]))
                    if known
                    else error(400, 50033, "Invalid Recipient(s)")
                )
            case "POST", "interactions", _, "once", "callback":
                conforms(body := await request.json(), "UpdateMessageInteractionCallbackRequest")
                assert body["type"] in (6, 7) and time.monotonic() - self._pressed[1] < 30
                self.callbacks.append(body["type"])
                self._pressed[0].update(body.get("data", {}))
                return web.Response(status=204)
            case method, "channels", place, *rest:
                if place not in self.channels:
                    return error(404, 10003, "Unknown Channel")
                return await self._in_channel(request, place, method, *rest)
        raise AssertionError("No such route")

    async def _in_channel(self, request, place, *route):
        here = {one["id"]: one for one in self.messages if one["channel_id"] == place}
        match route:
            case ("GET",):
                return answer(self.channels[place])
            case "POST", "typing":
                self.typed.append(place)
                return web.Response(status=204)
            case "GET", "messages":
                limit = int(request.query["limit"])
                assert 1 <= limit <= 100
                if self.read_faults:
                    return error(self.read_faults.pop(0), 0, "Not now", retry_after=0.05)
                later = [one for id, one in here.items() if int(id) > int(request.query["after"])]
                return answer(later[:limit][::-1])
            case "PATCH", "messages", id:
                if id not in here:
                    return error(404, 10008, "Unknown Message")
                here[id].update(_checked(await request.json(), _EDIT, "MessageEditRequestPartial"))
                return answer(here[id])
            case "POST", "messages":
                return await self._post(request, place)
        raise AssertionError("No such route")

    async def _post(self, request, place):
        form = await request.post() if request.content_type == "multipart/form-data" else None
        body = json.loads(form["payload_json"]) if form else await request.json()
        _checked(body, _EDIT | {"nonce", "enforce_nonce"}, "MessageCreateRequest")
        assert len(body.get("nonce", "")) <= 25 and (body["content"].strip() or form)
        match fault := self.faults.pop(0) if self.faults else "":
            case "wait":
                return error(429, 0, "You are being rate limited.", retry_after=40.0, **{"global": False})
            case "transient":
                return web.Response(status=503, text="upstream connect error")
        files = [self._keep(file.filename, file.file.read()) for file in ([form["files[0]"]] if form else [])]
        same = [one for one in self.sent() if body.get("enforce_nonce") and one["nonce"] == body["nonce"]]
        made = same[0] if same else await self._create(place, BOT, body | {"attachments": files})
        return self.hang_up(request) if fault == "uncertain" else answer(made)


def _buttons(message):
    return [button for row in message.get("components", ()) for button in row["components"]]


def _checked(body, allowed, schema):
    conforms(body, schema)
    assert body.keys() <= allowed and len(body["content"]) <= 2000 and len(body["components"]) <= 5
    assert all(1 <= len(row["components"]) <= 5 for row in body["components"])
    assert all(len(one["label"]) <= 80 and 1 <= len(one["custom_id"]) <= 100 for one in _buttons(body))
    return body
