"""Signal, through the HTTP daemon of signal-cli: JSON-RPC out, server-sent events in."""

import re
from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any, cast
from urllib.parse import quote

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.reading import corrected, decoded, skipping

Json = dict[str, Any]
_FAULTS: dict[int, Fault] = {-3: "uncertain", -5: "wait", -32603: "uncertain"}
_CONTENT = ("message", "attachments", "sticker", "contacts", "pollCreate", "payment")
_MENTION = "\ufffc"


class Adapter(Channel):
    # More than 2,000 bytes would go as an attachment.
    can = Abilities(2000, "bytes", typing=15, file_bytes=95 * 2**20, voice_notes=True)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._account = re.sub(r"[ ()-]", "", setup.values["user"])
        if not re.fullmatch(r"\+\d{6,15}", self._account):
            raise ChannelError("auth", "Give the account's number with its country, as +15551234567.")
        if setup.values["linked"] not in ("yes", "no"):
            raise ChannelError("auth", "Say yes or no to whether the number is your own (`linked`).")
        self._linked = setup.values["linked"] == "yes"
        self._http = Http("signal-cli", f"{setup.values['url'].rstrip('/')}/api/v1")
        self._unstored: list[bytes] = []
        """signal-cli delivers once, so what could not be stored is kept for the next try."""

    async def _call(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"account": self._account}}
        answer = await self._http.request("POST", "rpc", request, seconds=110)
        if "result" in (body := answer.json()):
            return body["result"]
        if not (error := body.get("error")):
            raise answer.failure()
        if "account does not exist" in error["message"]:
            raise ChannelError(
                "auth", f"signal-cli has no account {self._account}. Register or link it there."
            )
        results = (error.get("data") or {}).get("response", {}).get("results", ())
        kinds, pause = (
            {one["type"] for one in results},
            max((one.get("retryAfterSeconds", 0) for one in results), default=0),
        )
        fault = "transient" if kinds == {"NETWORK_FAILURE"} else _FAULTS.get(error["code"], "rejected")
        raise ChannelError(
            fault, f"signal-cli answered: {error['message']} {' '.join(sorted(kinds))}".strip(), pause
        )

    async def check(self) -> str:
        await self._call("listGroups")
        return self._account

    async def listen(self, receiver: Receiver) -> None:
        await self.check()
        await self._store(receiver)
        await receiver.connected()
        rest = b""
        feed = cast(AsyncGenerator[bytes, None], self._http.stream(f"events?account={quote(self._account)}"))
        async with aclosing(feed):
            async for piece in feed:
                *lines, rest = (rest + piece).split(b"\n")
                self._unstored += [line[5:] for line in lines if line.startswith(b"data:")]
                await self._store(receiver)
        raise ChannelError("transient", "signal-cli ended the connection.")

    async def _store(self, receiver: Receiver) -> None:
        while self._unstored:
            with skipping("Signal"):
                if message := self._inbound(receiver, decoded(self._unstored[0]).get("envelope", {})):
                    await receiver.take(message)
            del self._unstored[0]

    def _inbound(self, receiver: Receiver, envelope: Json) -> Inbound | None:
        data, number = envelope.get("dataMessage", {}), envelope.get("sourceNumber")
        if self._linked:  # Whoever else writes to this number means its owner.
            data = envelope.get("syncMessage", {}).get("sentMessage", {})
            data = data if data.get("destinationNumber") == number == self._account else {}
        if edit := (data if self._linked else envelope).get("editMessage"):
            data = edit["dataMessage"]
        if not any(map(data.get, _CONTENT)):
            return None  # A receipt, a reaction, typing.
        # A number can be hidden, or pass to someone else, so it is used only where the settings name it.
        sender = number if number and receiver.is_owner(number) else envelope["sourceUuid"]
        group = data.get("groupInfo", {}).get("groupId", "")
        text, mentions = (
            data.get("message") or "",
            sorted(data.get("mentions", ()), key=lambda one: one["start"]),
        )
        for one in mentions:
            text = text.replace(_MENTION, "" if one["number"] == self._account else f"@{one['name']}", 1)
        earlier = data.get("quote", {})
        ours = earlier.get("authorNumber") == self._account
        files = tuple(map(_attachment, data.get("attachments", ())))
        chat = f"group:{group.replace('/', '_')}" if group else sender
        message = Inbound(
            f"{envelope['sourceUuid']}:{envelope['timestamp']}",
            chat,
            sender,
            text.strip() or ("Hello" if mentions and not files else ""),
            envelope.get("sourceName") or "",
            group=bool(group),
            mentioned=ours or any(one["number"] == self._account for one in mentions),
            attachments=files,
            reply_to=str(earlier["id"]) if ours else "",
            quoted="" if ours else earlier.get("text") or "",
        )
        return corrected(message) if edit else message

    async def send(self, part: Outbound) -> str:
        content: Json = {"message": part.text}
        if file := part.file:
            # Anything that is not a data address would be read as the path of a file.
            kind = (
                file.media_type
                if re.fullmatch(r"[\w.-]+/[\w.+-]+", file.media_type)
                else "application/octet-stream"
            )
            data = f"data:{kind};filename={quote(file.name or 'file', '')};base64,{b64encode(file.data).decode()}"
            content |= {"attachments": [data], "voiceNote": file.voice}
        return str((await self._call("send", **_to(part.chat), **content))["timestamp"])

    async def typing(self, chat: str, thread: str) -> None:
        await self._call("sendTyping", **_to(chat))

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        yield b64decode((await self._call("getAttachment", id=attachment.ref))["data"])

    async def close(self) -> None:
        await self._http.close()


def _to(chat: str) -> Json:
    return {"groupId": chat[6:].replace("_", "/")} if chat.startswith("group:") else {"recipient": [chat]}


def _attachment(file: Json) -> Attachment:
    """signal-cli does not pass on the flag of a voice note, which is sound that has no file name."""
    kind, name = file.get("contentType") or "", file.get("filename")
    voice = kind.startswith("audio/") and not name
    return Attachment(name or file["id"], kind, file.get("size") or 0, file["id"], voice=voice)
