"""Matrix's events and errors, to and from the gateway's terms. Anyone can send an event of any shape."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from hestia.core.channels import Attachment, ChannelError, Inbound, Outbound
from hestia.gateway.channels.http import Answer
from hestia.gateway.channels.reading import corrected

Json = dict[str, Any]
OTHER_KINDS = ("m.sticker", "m.poll.start", "org.matrix.msc3381.poll.start", "org.matrix.msc3672.beacon_info")
"""What people send that is no `m.room.message`."""
UNDECRYPTABLE = (
    "I could not decrypt that message, because your app has not given me its key. Please send it again. If that "
    "fails too, let your app send to unverified sessions, and type /discardsession in Element."
)
_FILES = ("m.file", "m.image", "m.audio", "m.video")
_VOICE, _AUDIO = "org.matrix.msc3245.voice", "org.matrix.msc1767.audio"


class Room(Struct, frozen=True):
    id: str
    members: dict[str, str]
    """The names of those who have joined or are invited, by their ids."""
    events: list[Json]


class _Link(Struct, frozen=True):
    event_id: str = ""


class _Relation(_Link, frozen=True):
    rel_type: str = ""
    is_falling_back: bool = False
    answers: _Link = field(default=_Link(), name="m.in_reply_to")


class _Info(Struct, frozen=True):
    mimetype: str | None = None
    size: int | None = None
    duration: float | None = None


class _Mentions(Struct, frozen=True):
    user_ids: tuple[str, ...] = ()


class _Content(Struct, frozen=True):
    msgtype: str = ""
    body: str = ""
    filename: str | None = None
    url: str | None = None
    geo_uri: str = ""
    file: Json | None = None
    info: _Info | None = None
    voice: Json | None = field(default=None, name=_VOICE)
    mentions: _Mentions | None = field(default=None, name="m.mentions")
    relation: _Relation | None = field(default=None, name="m.relates_to")
    new: "_Content | None" = field(default=None, name="m.new_content")


def inbound(event: Json, room: Room, me: str) -> Inbound | None:
    """A direct chat is named for the person and not the room, so a room that gains a member is private no more."""
    try:
        content, sender = msgspec.convert(event["content"], _Content), event["sender"]
    except (msgspec.ValidationError, KeyError):
        return None
    relation, group = content.relation or _Relation(), bool(room.members.keys() - {me, sender})
    if sender == me or relation.rel_type == "m.annotation":
        return None
    where: Json = {
        "id": event["event_id"],
        "chat": room.id if group else sender,
        "sender": sender,
        "group": group,
        "name": room.members.get(sender, ""),
        "thread": relation.event_id if relation.rel_type == "m.thread" else "",
    }
    if event["type"] == "m.room.encrypted":
        return Inbound(**where, unreadable=UNDECRYPTABLE) if event["content"] else None
    if event["type"] in OTHER_KINDS:
        ended = event["content"].get("live") is False or relation.rel_type == "m.replace"
        return Inbound(**where) if event["content"] and not ended else None
    if event["type"] != "m.room.message" or content.msgtype in ("", "m.notice"):  # Notices come from bots.
        return None
    if content.msgtype == "m.key.verification.request":
        return Inbound(**where, unreadable="I cannot take part in verifying a session.")
    text, files = _parts(content)
    answers, quoted = "" if relation.is_falling_back else relation.answers.event_id, ""
    if answers and (fallback := re.match(r"(>.*\n)+\n?", text)):
        text, quoted = text[fallback.end() :], "" if fallback[0].startswith(f"> <{me}>") else fallback[0]
    named = me in content.mentions.user_ids if content.mentions else me in content.body
    names = "|".join(re.escape(name) for name in (me, (room.members.get(me, "") if named else "")) if name)
    text = re.sub(rf"^(?:{names})(?:[:,]\s*|\s+|$)", "", text.strip())
    if relation.rel_type == "m.replace":
        return corrected(Inbound(**where, text=content.new.body if content.new else "", mentioned=named))
    return Inbound(
        **where,
        text=text or ("" if files else "Hello"),
        mentioned=named,
        quoted=quoted,
        attachments=files,
        reply_to=answers and f"{room.id} {answers}",
    )


def _parts(content: _Content) -> tuple[str, tuple[Attachment, ...]]:
    if place := re.match(r"geo:(-?[\d.]+),(-?[\d.]+)", content.geo_uri):
        return f"[Location: {place[1]}, {place[2]}] {content.body}", ()
    if content.msgtype not in _FILES:
        return content.body, ()
    name, info = content.filename or content.body, content.info or _Info()
    ref = msgspec.json.encode(content.file or {"url": content.url}).decode()
    voice, seconds = content.voice is not None, (info.duration or 0) / 1000
    return content.body if content.body != name and not voice else "", (
        Attachment(name, info.mimetype or "", info.size or 0, ref, voice=voice, seconds=seconds),
    )


def content_of(part: Outbound, replaces: str = "") -> Json:
    """With `m.mentions` there, and empty, no name in the text notifies anyone."""
    content: Json = {"msgtype": "m.text", "body": part.plain, "m.mentions": {}}
    if file := part.file:
        kind = f"m.{file.media_type.partition('/')[0]}"
        content |= {"msgtype": kind if kind in _FILES else "m.file", "body": file.name, "filename": file.name}
        content["info"] = {"mimetype": file.media_type, "size": len(file.data)}
        if file.voice:
            length = {"duration": round(file.seconds * 1000)}
            content |= {"info": content["info"] | length, _AUDIO: length, _VOICE: {}}
    elif part.formatted:
        content |= {"format": "org.matrix.custom.html", "formatted_body": part.text}
    if replaces:
        return {
            "msgtype": "m.text",
            "body": f"* {part.plain[:200]}",
            "m.mentions": {},
            "m.new_content": content,
            "m.relates_to": {"rel_type": "m.replace", "event_id": replaces},
        }
    if part.thread:
        root = {"event_id": part.thread}
        content["m.relates_to"] = root | {
            "rel_type": "m.thread",
            "is_falling_back": True,
            "m.in_reply_to": root,
        }
    return content


def failure(answer: Answer) -> ChannelError:
    said = answer.json()
    if answer.status == 401:
        return ChannelError("auth", "Matrix does not accept the token. Its session may have been signed out.")
    wait = said.get("retry_after_ms") if "retry-after" not in answer.headers else 0
    return answer.failure(str(said.get("error", "")), wait / 1000 if isinstance(wait, int) else 0)
