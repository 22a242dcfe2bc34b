"""XMPP, by slixmpp: direct chats, rooms (XEP-0045), the archive (XEP-0313) and uploads (XEP-0363)."""

import asyncio
import mimetypes
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element, SubElement

from slixmpp import JID, ClientXMPP, InvalidJID
from slixmpp.exceptions import IqError, IqTimeout, PresenceError

from hestia.app.actions import App
from hestia.core.channels import Abilities, Attachment, ChannelError, Fault, Inbound, Outbound
from hestia.core.ports.store import new_id
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.http import Http
from hestia.gateway.channels.irc_wire import tls_trusting
from hestia.gateway.channels.reading import corrected
from hestia.gateway.channels.waiting import soon
from hestia.lib.network import proxy_for, socks_socket

_UPLOAD = "urn:xmpp:http:upload:0"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EMPTY = "-"
"""The cursor when the archive had nothing in it."""
_SHARED = (
    "{jabber:x:oob}x",
    "{http://jabber.org/protocol/geoloc}geoloc",
    "{urn:xmpp:sfs:0}file-sharing",
    "{urn:xmpp:reference:0}reference/{urn:xmpp:sims:1}media-sharing",
    "{urn:xmpp:omemo:2}encrypted/{urn:xmpp:omemo:2}payload",
    "{eu.siacs.conversations.axolotl}encrypted/{eu.siacs.conversations.axolotl}payload",
)
"""What makes a message of a stanza with no body. Others are receipts, typing and keys."""
_NO_MESSAGES = ("{urn:xmpp:reactions:0}reactions", "{urn:xmpp:message-retract:1}retract")
"""These may have a body, for apps that do not know them."""
_SEALED = (
    "{urn:xmpp:eme:0}encryption",
    "{eu.siacs.conversations.axolotl}encrypted",
    "{urn:xmpp:omemo:2}encrypted",
)


class _Client(ClientXMPP):
    """slixmpp knows no proxies."""

    async def _attempt_connection(self, host: str, port: int, tls: bool, server_hostname: str | None) -> bool:
        try:
            if not (proxy := proxy_for("xmpp", self.default_domain, port) and proxy_for("xmpp", host, port)):
                return await super()._attempt_connection(host, port, tls, server_hostname)
            self.event_when_connected = "connected"
            self._connect_loop_wait += 1
            await self.loop.create_connection(
                lambda: self,
                sock=await socks_socket(proxy, host, port),
                ssl=self.get_ssl_context() if tls else None,
                server_hostname=server_hostname if tls else None,
            )
        except OSError as error:
            self.event("connection_failed", error)
            return False
        self._connect_loop_wait = 0
        return True


class Adapter(Channel):
    # The least that a server may limit a stanza to is 10,000 bytes. Prosody and ejabberd take 256 KB.
    can = Abilities(8000, "bytes", typing=25, file_bytes=100 * 2**20)

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        self._me, self._nick = _jid(setup.values["user"], "auth"), setup.values["nick"]
        self._rooms = [_jid(room, "auth") for room in setup.values["rooms"].replace(",", " ").split()]
        if not re.fullmatch(r"([\w.-]+:\d{1,5})?", setup.values["server"]):
            raise ChannelError("auth", "Give the server as HOST:PORT, or leave it to be looked up.")
        self._http = Http("The XMPP file service", "https://unused.invalid")
        self._client: Any = None
        self._up = asyncio.Event()
        self._bounces: dict[str, str] = {}
        self._files_at: str | None = None

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[tuple[Any, asyncio.Queue[Any]]]:
        """A client that is signed in, and what happens to it: messages, and at last an error."""
        values, events = self.setup.values, asyncio.Queue[Any]()
        client: Any = _Client(self._me, values["password"], ssl_context=tls_trusting(values["ca_file"]))
        for plugin in ("xep_0030", "xep_0045", "xep_0313"):
            client.register_plugin(plugin)
        client.register_plugin("xep_0199", {"keepalive": True, "interval": 120})
        client.auto_subscribe, said = False, set[str]()
        refused = ChannelError("auth", f"XMPP does not accept the password of {self._me}.")
        ended = ChannelError("transient", "The XMPP connection has ended.")
        unsafe = ChannelError(
            "transient",
            "XMPP did not get as far as signing in. The server needs TLS, with a certificate that is trusted.",
        )
        away = ChannelError("transient", "XMPP cannot be reached.")
        handlers = {
            "session_start": lambda _: events.put_nowait(None),
            "failed_auth": lambda stanza: said.add(stanza["condition"]),
            "failed_all_auth": lambda _: events.put_nowait(refused if "not-authorized" in said else unsafe),
            "reconnect_delay": lambda _: events.put_nowait(away),
            "disconnected": lambda _: events.put_nowait(ended),
            "message": lambda stanza: events.put_nowait((stanza, self._author(client, stanza))),
            "message_error": self._bounced,
        }
        for event, handler in handlers.items():
            client.add_event_handler(event, handler)
        host, _, port = values["server"].partition(":")
        client.enable_direct_tls = port != "5222"
        try:
            client.connect(host or None, int(port) if port else None)
            if error := await asyncio.wait_for(events.get(), 60):
                raise unsafe if error is ended else error
            yield client, events
        except (IqError, IqTimeout, TimeoutError) as error:
            raise ChannelError(
                "transient", f"XMPP failed: {getattr(error, 'condition', 'no answer')}."
            ) from None
        finally:
            client.cancel_connection_attempt()
            client.abort()
            client.plugin["xep_0199"].disable_keepalive()
            # slixmpp leaves its sending task running for a later connection.
            if sending := client._run_out_filters:
                sending.cancel()

    def _bounced(self, stanza: Any) -> None:
        if stanza["id"] in self._bounces:
            self._bounces[stanza["id"]] = stanza["error"]["text"] or stanza["error"]["condition"]

    def _author(self, client: Any, stanza: Any) -> str:
        """Looked up as it arrives, since a nick in a room can change hands. Empty if the room does not say."""
        if (source := stanza["from"]).bare not in self._rooms:
            return str(source.bare)
        return JID(
            client.plugin["xep_0045"].get_jid_property(JID(source.bare), source.resource, "jid") or ""
        ).bare

    async def check(self) -> str:
        async with self._session():
            return self._me

    async def listen(self, receiver: Receiver) -> None:
        async with self._session() as (client, events):
            about = await client.plugin["xep_0030"].get_info(JID(self._me), local=False)
            if archived := "urn:xmpp:mam:2" in about["disco_info"]["features"]:
                await self._catch_up(client, receiver)
            await client.get_roster()
            client.send_presence()
            if archived:  # What came just before the presence is in the archive alone.
                await self._catch_up(client, receiver)
            for room in self._rooms:
                # One that is closed or away must not keep the rest from working. A send to it says why.
                with suppress(PresenceError, TimeoutError):
                    await client.plugin["xep_0045"].join_muc_wait(
                        JID(room), self._nick, maxstanzas=0, timeout=15
                    )
            self._client = client
            self._up.set()
            await receiver.connected()
            try:
                while not isinstance(event := await events.get(), ChannelError):
                    stanza, author = event
                    # Only a server with an archive removes ids that a sender has put there in its name.
                    ids = stanza.xml.findall("{urn:xmpp:sid:0}stanza-id") if archived else []
                    id = next((one.get("id") for one in ids if one.get("by") == self._me), None)
                    if message := await self._inbound(client, stanza, author, id):
                        await receiver.take(message, id)
                raise event
            finally:
                self._up.clear()

    async def _catch_up(self, client: Any, receiver: Receiver) -> None:
        archive = client.plugin["xep_0313"]
        if not receiver.cursor:  # What was written before the first connection was not meant for Hestia.
            last = [
                one["mam_result"]["id"]
                async for one in archive.iterate(reverse=True, rsm={"max": 1}, total=1)
            ]
            return await receiver.advance(last[0] if last else _EMPTY)
        while True:
            try:
                page = await archive.retrieve(
                    rsm={"max": 50} | ({} if receiver.cursor == _EMPTY else {"after": receiver.cursor})
                )
            except IqError as error:
                if error.condition != "item-not-found" or receiver.cursor == _EMPTY:
                    raise
                await receiver.advance(_EMPTY)  # It has expired, and so has all before it.
                continue
            if not (results := [one["mam_result"] for one in page["mam"]["results"]]):
                return None
            for result in results:
                stanza = result["forwarded"]["stanza"]
                if message := await self._inbound(client, stanza, stanza["from"].bare, result["id"]):
                    await receiver.take(message, result["id"])
            await receiver.advance(results[-1]["id"])

    async def _inbound(self, client: Any, stanza: Any, author: str, id: str | None) -> Inbound | None:
        source, text, group = stanza["from"], stanza["body"], stanza["type"] == "groupchat"
        if (
            not ((text or _has(stanza, *_SHARED)) and source.user)
            or _has(stanza, *_NO_MESSAGES)
            or stanza["type"] in ("error", "headline")
            or author == self._me
        ):
            return None
        if group != (source.bare in self._rooms) or (group and _has(stanza, "{urn:xmpp:delay}delay")):
            return None  # A whisper in a room, a room that was not listed, or a room's history.
        if not group and _has(stanza, "{http://jabber.org/protocol/muc#user}x"):
            return None  # All who whisper from a room share its address.
        name = rf"(?i)(?<![\w/])@?{re.escape(self._nick)}\b"
        named, files = group and bool(re.search(name, text)), list[Attachment]()
        text = re.sub(rf"(?i)^@?{re.escape(self._nick)}\b[,:]? *", "", text) if group else text
        if (url := stanza.xml.findtext("{jabber:x:oob}x/{jabber:x:oob}url")) and await self._is_ours(
            client, url
        ):
            called = unquote(url.rpartition("/")[2])
            files, text = (
                [Attachment(called, mimetypes.guess_type(called)[0] or "", ref=url)],
                text.replace(url, ""),
            )
        text = re.sub(r"\A/me ", "* ", text)  # XEP-0245, and no command.
        # A reply brings the words that it answers in front of its own.
        quoted = re.match(r"(>.*\n)+", text)
        sealed = _has(stanza, *_SEALED)
        message = Inbound(
            id or f"{source}:{stanza['id'] or new_id()}",
            source.bare,
            author or str(source),
            ""
            if sealed
            else text[quoted.end() if quoted else 0 :].strip() or ("Hello" if named and not files else ""),
            source.resource if group else source.user,
            group=group,
            mentioned=named,
            verified=bool(author),
            quoted=quoted[0] if quoted else "",
            attachments=tuple(files),
            unreadable=("I cannot read encrypted messages. Turn OMEMO off for this chat." if sealed else ""),
        )
        return corrected(message) if _has(stanza, "{urn:xmpp:message-correct:0}replace") else message

    async def _slot(self, client: Any, file: Attachment) -> Element:
        disco, domain = client.plugin["xep_0030"], JID(JID(self._me).domain)
        for service in [
            domain,
            *(item[0] for item in (await disco.get_items(domain))["disco_items"]["items"]),
        ]:
            with suppress(IqError):
                if _UPLOAD in (await disco.get_info(JID(service)))["disco_info"]["features"]:
                    break
        else:
            raise ChannelError("rejected", "This XMPP server takes no files.")
        wanted = {
            "filename": _NOT_XML.sub("_", file.name),
            "size": str(len(file.data)),
            "content-type": _kind(file),
        }
        request = client.make_iq_get(ito=service)
        request.append(Element(f"{{{_UPLOAD}}}request", wanted))
        try:
            slot: Element = (await request.send(timeout=30)).xml[0]
        except IqError as error:
            raise ChannelError(
                "rejected", f"XMPP does not take the file: {error.text or error.condition}."
            ) from None
        return slot

    async def _is_ours(self, client: Any, url: str) -> bool:
        """A sender could name any address, so only our own server's files are fetched. A slot shows where they are."""
        with suppress(ChannelError, ValueError):
            if self._files_at is None:
                self._files_at = _url(await self._slot(client, Attachment("probe", data=b"0")), "get")
            return urlsplit(url)[:2] == urlsplit(self._files_at)[:2]
        return False

    async def _upload(self, client: Any, file: Attachment) -> str:
        slot = await self._slot(client, file)
        given = {one.get("name", "").lower(): one.text or "" for one in slot.iter(f"{{{_UPLOAD}}}header")}
        headers = {
            name: text for name, text in given.items() if name in ("authorization", "cookie", "expires")
        }
        headers["content-type"] = _kind(file)
        if not (
            answer := await self._http.request("PUT", _url(slot, "put"), data=file.data, headers=headers)
        ).ok:
            raise answer.failure(fault="transient" if answer.status >= 500 else "rejected")
        return _url(slot, "get")

    async def _message(self, chat: str) -> tuple[Any, Any]:
        await soon(self._up, "XMPP")
        client, to = self._client, _jid(chat, "rejected")
        return client, client.make_message(to, mtype="groupchat" if to in self._rooms else "chat")

    async def send(self, part: Outbound) -> str:
        client, message = await self._message(part.chat)
        text = _NOT_XML.sub("", part.text)
        if part.file:
            text = await self._upload(client, part.file)
            SubElement(SubElement(message.xml, "{jabber:x:oob}x"), "{jabber:x:oob}url").text = text
        elif message["to"] in client.plugin["xep_0045"].get_joined_rooms():
            for nick in filter(None, client.plugin["xep_0045"].get_roster(message["to"])):
                text = re.sub(rf"(?i)(?<![^\s@(])(?={re.escape(nick)}\b)(.)", "\\1\u200b", text)
        message["body"], message["id"] = text, (id := new_id())
        SubElement(message.xml, "{http://jabber.org/protocol/chatstates}active")
        self._bounces[id] = ""
        try:
            message.send()
            # A server works in order, so any answer to this shows that it has the message.
            with suppress(IqError):
                await client.plugin["xep_0199"].send_ping(JID(JID(self._me).domain), timeout=30)
        except IqTimeout:
            raise ChannelError("uncertain", "XMPP did not answer.") from None
        finally:
            bounce = self._bounces.pop(id)
        if bounce:
            raise ChannelError("rejected", f"XMPP answered for {part.chat}: {bounce}")
        return id

    async def typing(self, chat: str, thread: str) -> None:
        _, message = await self._message(chat)
        SubElement(message.xml, "{http://jabber.org/protocol/chatstates}composing")
        message.send()

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        async for piece in self._http.stream(attachment.ref):
            yield piece

    async def close(self) -> None:
        await self._http.close()


def _jid(text: str, fault: Fault) -> str:
    with suppress(InvalidJID):
        if (jid := JID(text.strip())).user:
            return jid.bare
    raise ChannelError(fault, f"{text!r} is not an XMPP address. One looks like name@example.org.")


def _has(stanza: Any, *paths: str) -> bool:
    return any(stanza.xml.find(path) is not None for path in paths)


def _kind(file: Attachment) -> str:
    return file.media_type or "application/octet-stream"


def _url(slot: Element, verb: str) -> str:
    return next(slot.iter(f"{{{_UPLOAD}}}{verb}")).get("url", "")
