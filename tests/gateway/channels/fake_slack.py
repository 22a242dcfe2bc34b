"""A strict Slack Web API and Socket Mode, written from Slack's reference."""

import html
import itertools
import json
import re
import time

from aiohttp import web

from tests.gateway.channels.contract import Rig, Seen
from tests.gateway.channels.loopback import Loopback

TOKEN, APP_TOKEN = "xoxb-fake-for-tests", "xapp-fake-for-tests"
BOT, OWNER, STRANGER, CHANNEL = "UBOT", "UOWNER", "USTRANGER", "CGENERAL"
_WORDS = "text! blocks link_names parse"
METHODS = {
    "auth.test": "",
    "apps.connections.open": "",
    "users.conversations": "types limit cursor",
    "conversations.open": "users!",
    "conversations.history": "channel! oldest limit cursor",
    "conversations.replies": "channel! ts! oldest limit cursor",
    "chat.postMessage": f"channel! {_WORDS} thread_ts mrkdwn unfurl_links unfurl_media",
    "chat.update": f"channel! ts! {_WORDS}",
    "chat.delete": "channel! ts!",
    "files.info": "file!",
    "files.getUploadURLExternal": "filename! length!",
    "files.completeUploadExternal": "files! channel_id thread_ts",
}
"""The arguments that each takes. Those with `!` are required."""


def direct(person):
    return f"D{person[1:]}"


def _page(key, found, limit, cursor=0, **_):
    end = int(cursor) + min(int(limit), 3)  # Slack may give fewer than were asked for.
    return {
        key: found[int(cursor) : end],
        "response_metadata": {"next_cursor": (str(end) if end < len(found) else "")},
    }


class FakeSlack(Loopback, Rig):
    name, chat, mentions = "slack", OWNER, f"<!channel> <!subteam^S1> <@{OWNER}> <#{CHANNEL}> @here"

    def __init__(self):
        super().__init__()
        self.messages, self.files, self.unacknowledged, self.sockets = [], {}, {}, 0
        self.places, self._ids, self._last = {CHANNEL, direct(OWNER), direct(STRANGER)}, itertools.count(), 0

    def settings(self):
        keys = {"token": TOKEN, "options": {"app_token": APP_TOKEN}}
        return keys | {"url": f"{self.url}/api", "owners": [OWNER], "home": OWNER}

    def wrong_settings(self):
        return self.settings() | {"options": {"app_token": "xapp-another"}}

    def write(self, text, place=None, sender=OWNER, mention=False, **more):
        text = (f"<@{BOT}> " if mention else "") + html.escape(text, quote=False)
        return self.run(self._create(place or direct(sender), {"user": sender, "text": text} | more))

    def write_nonsense(self):
        self.write("odd", files=[1])

    def write_unreadable(self):
        self.write("", subtype="file_share", files=[{"id": "F1", "is_external": True}])

    def write_edit(self, text):
        message = [one for one in self.messages if one["user"] == OWNER][-1]
        before = _public(message)
        message |= {"text": text, "edited": {"user": OWNER, "ts": f"{next(self._ids)}.000000"}}
        event = {"type": "message", "subtype": "message_changed", "channel": message["channel"]}
        event["message"] = _public(message)
        for previous in (before, event["message"]):  # The second is for a link's preview.
            self.run(self._envelope("events_api", {"event": event | {"previous_message": previous}}))

    def write_as_stranger(self, text):
        self.write(text, sender=STRANGER)

    def write_in_thread(self, text):
        return self.write(text, CHANNEL, mention=True, thread_ts=self.write("A topic", CHANNEL)["ts"])[
            "thread_ts"
        ]

    def write_file(self, text, name, data, **more):
        self.files["FIN"] = (name, data)
        file = {
            "id": "FIN",
            "name": name,
            "size": len(data),
            "url_private_download": f"{self.url}/api/pri/FIN",
        }
        self.write(text, subtype="file_share", files=[file | more])

    def write_voice_note(self, data, seconds):
        self.write_file("", "audio_message.m4a", data, subtype="slack_audio", duration_ms=seconds * 1000)

    def press(self, label, sender=OWNER):
        message, button = [(m, b) for m in self.sent() for b in _buttons(m) if b["text"]["text"] == label][-1]
        press = {"type": "block_actions", "user": {"id": sender}, "channel": {"id": message["channel"]}}
        press |= {"trigger_id": f"t{next(self._ids)}", "message": message, "actions": [button]}
        self.run(self._envelope("interactive", press))

    def command(self, text, place):
        given = {"command": "/hestia", "text": text, "user_id": OWNER, "channel_id": place}
        self.run(self._envelope("slash_commands", given | {"trigger_id": f"t{next(self._ids)}"}))

    def disconnect(self, reason):
        self.run(self.socket.send_json({"type": "disconnect", "reason": reason}))

    def sent(self):
        return [one for one in self.messages if one["user"] == BOT]

    def seen(self):
        return [
            Seen(
                html.unescape(one["text"]),
                one.get("thread_ts", ""),
                tuple(button["text"]["text"] for button in _buttons(one)),
                one.get("file"),
                bool(re.search("<[!@#]", one["text"]) or one.get("link_names") or one.get("parse") == "full"),
            )
            for one in self.sent()
        ]

    async def _create(self, place, fields):
        self._last = max(self._last + 1, time.time_ns() // 1000)
        made = fields | {
            "type": "message",
            "channel": place,
            "ts": f"{self._last // 10**6}.{self._last % 10**6:06}",
        }
        if "thread_ts" in made:
            parent = self._find(place, made["thread_ts"])
            parent |= {"thread_ts": parent["ts"], "latest_reply": made["ts"]}
            made["parent_user_id"] = parent["user"]
        self.messages.append(made)
        await self._envelope(
            "events_api", {"type": "event_callback", "event": _public(made) | {"channel": place}}
        )
        return made

    def _find(self, place, ts):
        return next((one for one in self.messages if (one["channel"], one["ts"]) == (place, ts)), None)

    async def _envelope(self, kind, payload):
        if self.socket is not None and not self.socket.closed:
            self.unacknowledged[id := f"e{next(self._ids)}"] = payload
            await self.socket.send_json({"type": kind, "envelope_id": id, "payload": payload})

    async def _socket_mode(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        self.socket, self.sockets = socket, self.sockets + 1
        await socket.send_json({"type": "hello", "num_connections": 1})
        async for frame in socket:
            del self.unacknowledged[frame.json()["envelope_id"]]
        return socket

    async def handle(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        match request.path.split("/")[1:]:
            case ["link"]:
                return await self._socket_mode(request)
            case "api", "pri", id:
                assert token == TOKEN
                return web.Response(body=self.files[id][1])
            case "upload", id:
                name, length = self.files[id]
                self.files[id] = (name, data := await request.read())
                assert len(data) == length
                return web.Response(text=f"OK - {length}")
        method, as_json = request.path.removeprefix("/api/"), request.content_type == "application/json"
        given = {
            **request.query,
            **(await request.json() if as_json and request.body_exists else await request.post()),
        }
        if given.pop("token", token) != (APP_TOKEN if method == "apps.connections.open" else TOKEN):
            return web.json_response({"ok": False, "error": "invalid_auth"})
        names = METHODS[method].split()
        assert (
            {name[:-1] for name in names if "!" in name}
            <= given.keys()
            <= {name.strip("!") for name in names}
        )
        match fault := self.faults.pop(0) if self.faults and method == "chat.postMessage" else "":
            case "wait":
                return web.json_response(
                    {"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "40"}
                )
            case "transient":
                return web.Response(status=503, text="<html>Unavailable</html>", content_type="text/html")
            case "invalid_blocks":
                return web.json_response({"ok": False, "error": fault})
        known = given.get("channel", CHANNEL) in self.places
        answer = await self._answer(method, given) if known else {"error": "channel_not_found"}
        return self.hang_up(request) if fault else web.json_response({"ok": "error" not in answer} | answer)

    async def _answer(self, method, given):
        place = given.get("channel")
        later = [
            _public(one)
            for one in self.messages
            if one["channel"] == place and float(one["ts"]) > float(given.get("oldest", 0))
        ]
        match method:
            case "auth.test":
                return {"user_id": BOT, "user": "hestia", "team": "Home"}
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/link?ticket=1"}
            case "users.conversations":
                return _page("channels", [{"id": id} for id in sorted(self.places)], **given)
            case "conversations.open":
                return {"channel": {"id": direct(given["users"])}}
            case "conversations.history":
                return _page(
                    "messages", [m for m in later if m.get("thread_ts", m["ts"]) == m["ts"]][::-1], **given
                )
            case "conversations.replies":
                return _page(
                    "messages", [one for one in later if one.get("thread_ts") == given["ts"]], **given
                )
            case "chat.postMessage":
                return {
                    "ts": (await self._create(place, _checked(given) | {"user": BOT, "bot_id": "B1"}))["ts"]
                }
            case "files.info":
                address = f"{self.url}/api/pri/{given['file']}"
                return {"file": {"name": self.files[given["file"]][0], "url_private_download": address}}
            case "files.getUploadURLExternal":
                self.files[id := f"F{next(self._ids)}"] = (given["filename"], int(given["length"]))
                return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}
            case "files.completeUploadExternal":
                file = self.files[json.loads(given["files"])[0]["id"]]
                await self._create(given["channel_id"], {"user": BOT, "text": "", "file": file})
                return {}
        if (message := self._find(place, given["ts"])) is None:
            return {"error": "message_not_found"}
        message.update(_checked(given)) if method == "chat.update" else self.messages.remove(message)
        return {}


def _public(message):
    return {key: value for key, value in message.items() if key not in ("file", "channel")}


def _buttons(message):
    return [button for block in message.get("blocks", ()) for button in block.get("elements", ())]


def _checked(given):
    assert 0 < len(given["text"]) <= 4000
    for words in (block["text"] for block in given.get("blocks", ()) if block["type"] == "section"):
        assert 0 < len(words["text"]) <= 3000 and (words["type"] == "plain_text" or words["verbatim"])
    buttons = _buttons(given)
    assert len({one["action_id"] for one in buttons}) == len(buttons) <= 25
    assert all(len(one["text"]["text"]) <= 75 for one in buttons)
    return given
