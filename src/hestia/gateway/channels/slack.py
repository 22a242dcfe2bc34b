"""Slack: its Web API through slack-sdk, and events over Socket Mode."""

import asyncio
import html
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.cursors import Cursors
from hestia.gateway.channels.reading import corrected, skipping
from hestia.gateway.channels.slack_content import as_typed, files_in, shared_in, tables_in
from hestia.gateway.channels.waiting import read_history, together
from hestia.gateway.markup import defanged
from hestia.lib.aiohttp_connector import Connector

Json = dict[str, Any]
_THREADS_SECONDS = 7 * 86_400
"""Slack lists no replies by time, so those missed are looked for under the messages of this long."""
_FAULTS: dict[str, Fault] = {
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired"), "auth"),
    **dict.fromkeys(("account_inactive", "not_allowed_token_type"), "auth"),
    **dict.fromkeys(("ratelimited", "rate_limited"), "wait"),
    **dict.fromkeys(("internal_error", "fatal_error"), "uncertain"),
    **dict.fromkeys(("service_unavailable", "request_timeout", "team_added_to_org"), "transient"),
    "invalid_blocks": "markup",
}


class Adapter(Channel):
    can = Abilities(3000, "utf-16", "slack", edits=2, buttons=True, file_bytes=2**30, gap=1)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._token, self._me, self._now = setup.values["token"], "", 0
        self._http = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(100, connect=15), connector=Connector()
        )
        url = setup.values["url"].rstrip("/") + "/"
        self._api = AsyncWebClient(self._token, url, session=self._http, retry_handlers=[])
        self._direct: dict[str, str] = {}

    async def _call(self, method: str, **arguments: Any) -> Any:
        try:
            return await getattr(self._api, method)(**arguments)
        except SlackApiError as error:
            raise _fault(error.response) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            unsent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise ChannelError(
                "transient" if unsent else "uncertain", f"No answer from Slack. {error}"
            ) from None

    async def _sign_in(self) -> tuple[str, str]:
        """Its name, and the address of a socket."""
        app_token = self.setup.values["app_token"]
        if self._token.startswith("xapp-") or not app_token.startswith("xapp-"):
            raise ChannelError("auth", "Slack's bot token begins with xoxb-, and its app token with xapp-.")
        me = await self._call("auth_test")
        self._me, self._now = me["user_id"], int(parsedate_to_datetime(me.headers["Date"]).timestamp())
        socket = await self._call("apps_connections_open", app_token=app_token)
        return f"{me['user']} in {me['team']}", socket["url"]

    async def check(self) -> str:
        return (await self._sign_in())[0]

    async def listen(self, receiver: Receiver) -> None:
        while True:  # Slack asks for a new socket every few hours.
            url, cursors, events = (await self._sign_in())[1], Cursors(receiver), asyncio.Queue[Json]()
            await cursors.begin(self._now * 10**6)
            try:
                async with self._http.ws_connect(url, heartbeat=30) as socket:
                    await together(
                        self._read(socket, receiver, events), self._store(socket, receiver, cursors, events)
                    )
            except aiohttp.ClientError as error:
                raise ChannelError("transient", f"Slack's socket failed: {type(error).__name__}.") from None

    async def _read(
        self, socket: aiohttp.ClientWebSocketResponse, receiver: Receiver, events: asyncio.Queue[Json]
    ) -> None:
        """Buttons and commands have three seconds, so they do not wait behind the history."""
        async for frame in socket:
            match envelope := frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}:
                case {"type": "disconnect", "reason": "link_disabled"}:
                    raise ChannelError("auth", "Socket Mode was turned off in the Slack app's settings.")
                case {"type": "disconnect", "reason": "warning" | "refresh_requested"}:
                    return
                case {"type": "events_api"}:
                    events.put_nowait(envelope)
                case {"envelope_id": id, "payload": payload}:
                    message = _pressed(payload) or _command(payload)
                    taken = message is not None and await receiver.take(message)
                    await socket.send_json({"envelope_id": id})
                    if message and taken and message.button and receiver.is_owner(message.sender):
                        await self._remove_buttons(payload["channel"]["id"], payload["message"])
        raise ChannelError("transient", "Slack closed the connection.")

    async def _remove_buttons(self, place: str, message: Json) -> None:
        text = message["text"]
        text = defanged(text) if "://" in text else text  # An edit cannot forbid previews.
        with suppress(ChannelError):  # A second press does no harm.
            await self._call(
                "chat_update", channel=place, ts=message["ts"], text=text, blocks=[], parse="none"
            )

    async def _store(
        self,
        socket: aiohttp.ClientWebSocketResponse,
        receiver: Receiver,
        cursors: Cursors,
        events: asyncio.Queue[Json],
    ) -> None:
        for place in await self._pages(
            "users_conversations", "channels", types="im,mpim,public_channel,private_channel"
        ):
            for event in await self._missed(place["id"], cursors.of(place["id"])):
                with skipping("Slack"):
                    message = await self._inbound(place["id"], event)
                    await cursors.take(place["id"], _number(event["ts"]), message)
        await receiver.connected()
        while envelope := await events.get():
            event = envelope["payload"].get("event", {})
            with skipping("Slack"):
                if event.get("subtype") == "message_changed":
                    if edit := await self._edited(event):
                        await receiver.take(edit)
                elif event.get("type") == "message" and (
                    message := await self._inbound(event["channel"], event)
                ):
                    await cursors.take(event["channel"], _number(event["ts"]), message)
            await socket.send_json({"envelope_id": envelope["envelope_id"]})

    async def _missed(self, place: str, position: int) -> list[Json]:
        since = position // 10**6
        found = await self._pages(
            "conversations_history", "messages", channel=place, oldest=since - _THREADS_SECONDS
        )
        for parent in [one["ts"] for one in found if _number(one.get("latest_reply", "0")) > position]:
            found += await self._pages(
                "conversations_replies", "messages", channel=place, ts=parent, oldest=since - 1
            )
        by_time = {_number(one["ts"]): one for one in found}
        return [by_time[time] for time in sorted(by_time) if time > position]

    async def _pages(self, method: str, key: str, **arguments: Any) -> list[Json]:
        found, cursor = list[Json](), None
        while page := await read_history(partial(self._call, method, limit=200, cursor=cursor, **arguments)):
            found += page[key]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                break
        return found

    async def _edited(self, event: Json) -> Inbound | None:
        """A message also changes when a link in it gets a preview, or a reply comes."""
        message, before = event["message"], event.get("previous_message", {})
        edit = message.get("edited", {})
        if edit.get("user", "") != message.get("user") or message.get("text") == before.get("text"):
            return None
        return corrected(await self._inbound(event["channel"], message), edit["ts"])

    async def _described(self, file: Json) -> Json:
        """In a channel that is shared with another organisation, an event gives only a file's id."""
        if file.get("file_access") != "check_file_info":
            return file
        found = await read_history(partial(self._call, "files_info", file=file["id"]))
        return found["file"] if found else file

    async def _inbound(self, place: str, event: Json) -> Inbound | None:
        if "bot_id" in event or event.get("subtype") not in (
            None,
            "file_share",
            "thread_broadcast",
            "me_message",
        ):
            return None
        if (user := event.get("user")) in (None, self._me, "USLACKBOT"):
            return None
        text, mentions = re.subn(rf"<@{self._me}(\|[^>]*)?>[:,]? ?", "", event.get("text", ""))
        bare = mentions and not (event.get("files") or event.get("attachments"))
        thread = event.get("thread_ts", "") if event.get("thread_ts") != event["ts"] else ""
        text = "\n".join([as_typed(text).strip(), *tables_in(event)]).strip()
        files = [await self._described(one) for one in event.get("files", ())]
        return _from(
            f"{place}:{event['ts']}",
            place,
            user,
            text=re.sub(r"^!(?=[A-Za-z])", "/", text) or ("Hello" if bare else ""),
            name=event.get("user_profile", {}).get("real_name", ""),
            thread=thread,
            reply_to=thread,
            mentioned=bool(mentions) or event.get("parent_user_id") == self._me,
            attachments=files_in(event | {"files": files}),
            quoted=as_typed("\n".join(one.get("text", "") for one in shared_in(event))),
        )

    async def _place(self, chat: str) -> str:
        """A direct chat goes by its person's id."""
        if chat[:1] in "UW" and chat not in self._direct:
            try:
                self._direct[chat] = (await self._call("conversations_open", users=chat))["channel"]["id"]
            except ChannelError as error:
                raise _unsent(error) from None
        return self._direct.get(chat, chat)

    async def send(self, part: Outbound) -> str:
        place, thread = await self._place(part.chat), part.thread or None
        if part.file:
            files = [{"id": await self._upload(part.file), "title": part.file.name}]
            await self._call("files_completeUploadExternal", files=files, channel_id=place, thread_ts=thread)
            return files[0]["id"]
        sent = await self._call(
            "chat_postMessage",
            channel=place,
            thread_ts=thread,
            mrkdwn=part.formatted,
            link_names=False,
            unfurl_links=False,
            unfurl_media=False,
            **_content(part),
        )
        return str(sent["ts"])

    async def _upload(self, file: Attachment) -> str:
        """Nobody sees a file until it is shared, so a failure here is never in doubt."""
        try:
            slot = await self._call("files_getUploadURLExternal", filename=file.name, length=len(file.data))
            async with self._http.post(slot["upload_url"], data=file.data, raise_for_status=True):
                return str(slot["file_id"])
        except ChannelError as error:
            raise _unsent(error) from None
        except (aiohttp.ClientError, TimeoutError):
            raise ChannelError("transient", "Slack did not take the file.") from None

    async def edit(self, id: str, part: Outbound) -> None:
        place = await self._place(part.chat)
        if "://" in part.text:
            await self._call("chat_delete", channel=place, ts=id)
            raise ChannelError("rejected", "An edit cannot forbid previews, so a link needs a new message.")
        await self._call(
            "chat_update", channel=place, ts=id, parse="none", link_names=False, **_content(part)
        )

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        host = re.match(r"https?://[^/]+/", self._api.base_url)
        if not re.match(r"https://[\w.-]+\.slack\.com/", attachment.ref) and not (
            host and attachment.ref.startswith(host[0])
        ):
            raise ChannelError("rejected", "It is not kept by Slack.")
        async with self._http.get(attachment.ref, headers={"Authorization": f"Bearer {self._token}"}) as got:
            # Without the scope, Slack answers with its page for signing in.
            if not got.ok or (got.history and got.content_type == "text/html"):
                raise ChannelError("rejected", "Slack did not give it. The app needs the scope files:read.")
            async for piece in got.content.iter_chunked(2**16):
                yield piece

    async def close(self) -> None:
        await self._http.close()


def _fault(response: Any) -> ChannelError:
    """The library gives its own kind of response, or aiohttp's if the body was not JSON."""
    status = getattr(response, "status_code", None) or response.status
    data = data if isinstance(data := getattr(response, "data", None), dict) else {}
    code = data.get("error", f"status {status}")
    by_status: Fault = "wait" if status == 429 else "transient" if status == 503 else "uncertain"
    fault = _FAULTS.get(code, "rejected" if status < 429 and data else by_status)
    more = f" Give the app the scope {data['needed']}, and install it again." if "needed" in data else ""
    if code in ("not_in_channel", "channel_not_found"):
        more += " Invite the app to that channel."
    words = "Slack refused the token" if fault == "auth" else "Slack answered"
    return ChannelError(
        fault, f"{words}: {code}.{more}", float(response.headers.get("Retry-After", fault == "wait"))
    )


def _unsent(error: ChannelError) -> ChannelError:
    return ChannelError("transient", str(error)) if error.fault == "uncertain" else error


def _content(part: Outbound) -> Json:
    text = part.text if part.formatted else html.escape(part.plain, quote=False)
    buttons = [
        {
            "type": "button",
            "action_id": str(n),
            "value": one.data,
            "text": {"type": "plain_text", "text": one.label[:75]},
        }
        for n, one in enumerate(part.buttons[:25])
    ]
    # Unless it is verbatim, a section turns a bare @here into a mention.
    words = (
        {"type": "mrkdwn", "text": text, "verbatim": True}
        if part.formatted
        else {"type": "plain_text", "text": text}
    )
    blocks = [{"type": "section", "text": words}, {"type": "actions", "elements": buttons}]
    return {"text": text, "blocks": blocks if buttons else []}


def _from(id: str, place: str, user: str, **fields: Any) -> Inbound:
    direct = place.startswith("D")
    return Inbound(id, user if direct else place, user, group=not direct, **fields)


def _pressed(payload: Json) -> Inbound | None:
    if payload.get("type") != "block_actions" or "message" not in payload:
        return None
    message = payload["message"]
    return _from(
        payload["trigger_id"],
        payload["channel"]["id"],
        payload["user"]["id"],
        reply_to=message["ts"],
        thread=message.get("thread_ts", "") if message.get("thread_ts") != message["ts"] else "",
        button=payload["actions"][0].get("value", ""),
    )


def _command(payload: Json) -> Inbound | None:
    """`/hestia status` is `/status`. In a direct chat between people, the answer goes to the writer's own."""
    if "command" not in payload:
        return None
    text = "/" + (as_typed(payload["text"]).strip().lstrip("/") or "help")
    return _from(payload["trigger_id"], payload["channel_id"], payload["user_id"], text=text, mentioned=True)


def _number(ts: str) -> int:
    return int(ts.replace(".", ""))
