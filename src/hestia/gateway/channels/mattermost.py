"""Mattermost: its REST API, its WebSocket, and each channel's history for what came while that was down."""

import re
from collections.abc import AsyncIterator
from functools import partial
from typing import Any
from urllib.parse import quote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.attachments import preparing
from hestia.gateway.channels.cursors import Cursors
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, decoded, skipping, slashed, without_name
from hestia.gateway.channels.sockets import connected
from hestia.gateway.channels.waiting import read_history

Json = dict[str, Any]
_AUTOMATIC = ("from_webhook", "from_bot", "from_oauth_app", "from_plugin")
"""Such a post bears the id of whoever set the integration up, whoever wrote its words."""


class Adapter(Channel):
    can = Abilities(16_383, markup="mattermost", edits=2, typing=5, file_bytes=100 * 2**20, unfurls=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._api = f"{setup.values['url'].rstrip('/')}/api/v4"
        self._key = {"authorization": f"Bearer {setup.values['token'].strip()}"}
        self._http = Http("Mattermost", self._api, self._key)
        self._me: Json = {}
        self._direct: dict[str, str] = {}

    async def _call(self, method: str, path: str, json: Any = None, **more: Any) -> Any:
        if (answer := await self._http.request(method, path, json, **more)).ok:
            try:
                return decoded(answer.body)
            except ValueError:
                raise answer.failure("That is not Mattermost's API.") from None
        raise answer.failure(str(answer.json().get("message", "")))

    async def check(self) -> str:
        self._me = await self._call("GET", "users/me")
        return f"@{self._me['username']}"

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        async with connected("Mattermost", f"ws{self._api[4:]}/websocket", self._key) as socket:
            while (await socket.receive(30)).get("event") != "hello":
                pass
            cursors, channels = Cursors(receiver), await self._call("GET", "users/me/channels")
            await cursors.begin(max((one["last_post_at"] for one in channels), default=0))
            for channel in channels:
                if channel["last_post_at"] > (position := cursors.of(channel["id"])):
                    read = partial(
                        self._call,
                        "GET",
                        f"channels/{channel['id']}/posts",
                        query={"since": max(position, 1)},
                    )
                    posts = (await read_history(read) or {}).get("posts", {}).values()
                    for post in sorted(posts, key=lambda post: post["create_at"]):
                        if post["create_at"] > position:
                            await self._take(cursors, post, channel["type"])
            await receiver.connected()
            kinds = {one["id"]: one["type"] for one in channels}
            while True:
                event = await socket.receive()
                with skipping("Mattermost"):
                    await self._hear(cursors, kinds, event)

    async def _hear(self, cursors: Cursors, kinds: dict[str, str], event: Json) -> None:
        if event.get("event") not in ("posted", "post_edited"):
            return
        post = decoded((data := event["data"])["post"])
        channel = post["channel_id"]
        if event["event"] == "posted":
            kinds[channel] = data["channel_type"]
            await self._take(cursors, post, kinds[channel], data["sender_name"])
        # A pin comes as an edit too. In a channel, a moderator can edit anyone's words, and nothing says who did.
        elif kinds.get(channel) == "D" and post["edit_at"] > cursors.of(channel):
            edit = corrected(self._inbound(post, False, ""), post["edit_at"])
            await cursors.take(channel, post["create_at"], edit)

    async def _take(self, cursors: Cursors, post: Json, kind: str, name: str = "") -> None:
        with skipping("Mattermost"):
            await cursors.take(post["channel_id"], post["create_at"], self._inbound(post, kind != "D", name))

    def _inbound(self, post: Json, group: bool, name: str) -> Inbound | None:
        props, metadata = post.get("props") or {}, post.get("metadata") or {}
        if (
            post["user_id"] == self._me["id"]
            or post["type"].startswith("system_")
            or post["delete_at"]
            or any(map(props.get, _AUTOMATIC))
        ):
            return None
        text, named = without_name(post["message"], self._me["username"])
        # Other types are a plugin's, or burn when they are read.
        if unreadable := post["type"] not in ("", "me"):
            text = ""
        # A forward is a link, and the words behind it come along.
        linked = (one.get("data") or {} for one in metadata.get("embeds") or () if one["type"] == "permalink")
        about = {file["id"]: file for file in metadata.get("files") or ()}
        files = tuple(
            Attachment(file.get("name", id), file.get("mime_type", ""), file.get("size", 0), id)
            for id in post.get("file_ids") or ()
            for file in [about.get(id, {})]
        )
        return Inbound(
            id=post["id"],
            chat=f"channel:{post['channel_id']}" if group else post["user_id"],
            sender=post["user_id"],
            text=slashed(text) or ("Hello" if named and not (files or unreadable) else ""),
            name=name,
            thread=post["root_id"],
            group=group,
            mentioned=named,
            attachments=files,
            quoted="\n".join(one["post"]["message"] for one in linked if one.get("post")),
        )

    async def _channel(self, chat: str) -> str:
        if not re.fullmatch(r"(channel:)?[a-z0-9]{26}", chat):
            raise ChannelError(
                "rejected", "A Mattermost chat is a user's id, or channel:ID. An id has 26 characters."
            )
        if chat.startswith("channel:"):
            return chat.removeprefix("channel:")
        if chat not in self._direct:
            if not self._me:
                await self.check()
            with preparing():
                opened = await self._call("POST", "channels/direct", [self._me["id"], chat])
            self._direct[chat] = opened["id"]
        return self._direct[chat]

    async def send(self, part: Outbound) -> str:
        channel = await self._channel(part.chat)
        post: Json = {"channel_id": channel, "root_id": part.thread, "message": part.text}
        if part.file:
            with preparing():
                stored = await self._call(
                    "POST", "files", form={"channel_id": channel}, files={"files": part.file}
                )
            post["file_ids"] = [stored["file_infos"][0]["id"]]
        return str((await self._call("POST", "posts", post))["id"])

    async def edit(self, id: str, part: Outbound) -> None:
        await self._call("PUT", f"posts/{id}/patch", {"message": part.text})

    async def typing(self, chat: str, thread: str) -> None:
        await self._call(
            "POST", "users/me/typing", {"channel_id": await self._channel(chat), "parent_id": thread}
        )

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        async for piece in self._http.stream(f"files/{quote(attachment.ref, '')}"):
            yield piece

    async def close(self) -> None:
        await self._http.close()
