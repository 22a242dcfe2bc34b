"""What a Telegram message holds, as text and files."""

from collections.abc import Iterable, Iterator
from typing import Any

from hestia.agent.own_words import as_quotation
from hestia.core.channels import Attachment
from hestia.lib.text import shorten

Json = dict[str, Any]
_FILES = {
    "document": "file",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
    "voice_note": "voice.ogg",
    "animation": "video.mp4",
    "video": "video.mp4",
    "video_note": "video.mp4",
}
_SERVICE = (
    *("new_chat_", "left_chat_", "delete_chat_", "chat_owner_", "chat_background_", "migrate_", "pinned_"),
    *("group_chat_", "supergroup_chat_", "channel_chat_", "forum_topic_", "general_forum_", "video_chat_"),
    *("message_auto_delete_", "write_access_", "connected_website", "proximity_alert_", "boost_added"),
    *("checklist_tasks_", "poll_option_", "giveaway_", "managed_bot_", "paid_message_price_"),
    *("direct_message_price_", "suggested_post_appro", "suggested_post_declined", "suggested_post_paid"),
    "suggested_post_refunded",
)
"""How the fields begin that tell of an event. Any other message is answered, even of a kind that is new."""


def is_service_message(message: Json) -> bool:
    return any(field.startswith(_SERVICE) for field in message)


def text_of(message: Json) -> str:
    """With the addresses behind its links, and in words what is not text."""
    marks = message.get("entities") or message.get("caption_entities") or ()
    written = _with_quotations(message.get("text") or message.get("caption") or "", marks)
    lines = [written or message.get("sticker", {}).get("emoji"), *_structured(message)]
    lines += [f"[Link: {mark['url']}]" for mark in marks if mark["type"] == "text_link"]
    if place := message.get("location"):
        lines.append(_location(place))
    if person := message.get("contact"):
        lines.append(f"> [Contact: {shorten(person['first_name'], 60)}, {person['phone_number']}]")
    return "\n".join(filter(None, lines))


def _with_quotations(text: str, marks: Iterable[Json]) -> str:
    """Telegram takes the marks of a quotation or a code block out of the text, and counts in UTF-16."""
    units, parts, at = text.encode("utf-16-le", "replace"), [], 0
    blocks = [mark for mark in marks if mark["type"] in ("blockquote", "expandable_blockquote", "pre")]
    for mark in sorted(blocks, key=lambda mark: (mark["offset"], -mark["length"])):
        start, end = max(at, 2 * mark["offset"]), 2 * (mark["offset"] + mark["length"])
        if start < end:
            before, inner = (
                part.decode("utf-16-le", "replace") for part in (units[at:start], units[start:end])
            )
            parts += [before, _set_apart(mark["type"], inner)]
            at = end
    parts.append(units[at:].decode("utf-16-le", "replace"))
    return "\n".join(filter(None, (part.strip("\n") for part in parts)))


def files_of(message: Json, quoted: bool = False) -> tuple[Attachment, ...]:
    found = []
    for holder in _with_media(message):
        # An animation is given as a document too.
        kinds = [
            kind for kind in _FILES if kind in holder and (kind != "animation" or "document" not in holder)
        ]
        found += [(_FILES[kind], holder[kind]) for kind in kinds]
        if sizes := holder.get("photo"):
            found.append(
                ("photo.jpg", max(sizes, key=lambda size: size["width"]) | {"mime_type": "image/jpeg"})
            )
    return tuple(
        Attachment(
            file.get("file_name", name),
            file.get("mime_type", ""),
            file.get("file_size", 0),
            file["file_id"],
            voice=name == _FILES["voice"],
            seconds=file.get("duration", 0),
            quoted=quoted,
        )
        for name, file in found
    )


def _structured(message: Json) -> Iterator[str]:
    if rich := message.get("rich_message"):
        yield _blocks(rich["blocks"])
    if poll := message.get("poll"):
        yield f"[Poll] {poll['question']}"
        yield from (f"- {option['text']}" for option in poll["options"])
    if checklist := message.get("checklist"):
        yield f"[Checklist] {checklist['title']}"
        yield from (f"- {_box(task.get('completion_date'))}{task['text']}" for task in checklist["tasks"])
    if venue := message.get("venue"):
        yield as_quotation(f"[Place: {venue['title']}, {venue['address']}]")
    if dice := message.get("dice"):
        yield f"[{dice['emoji']} shows {dice['value']}]"


def _box(checked: object) -> str:
    return "[x] " if checked else "[ ] "


def _blocks(blocks: Iterable[Json]) -> str:
    return "\n".join(filter(None, map(_block, blocks)))


def _block(block: Json) -> str:
    """As Markdown. A block of an unknown type gives whatever words it has."""
    parts = [_inline(block.get(key)) for key in ("summary", "text", "expression")]
    parts += [_blocks(block.get("blocks", ())), *map(_item, block.get("items", ()))]
    parts += [" | ".join(_inline(cell.get("text")) for cell in row) for row in block.get("cells", ())]
    if place := block.get("location"):
        parts.append(_location(place))
    parts += [_inline(block.get(key)) for key in ("caption", "credit")]
    text = "\n".join(filter(None, parts))
    return _set_apart(block["type"], text) if block["type"] in ("pre", "blockquote", "pullquote") else text


def _item(item: Json) -> str:
    box = _box(item.get("is_checked")) if item.get("has_checkbox") else ""
    return f"{item.get('label') or '-'} {box}{_blocks(item['blocks'])}"


def _inline(text: str | list[Any] | Json | None) -> str:
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if not isinstance(text, dict):
        return text or ""
    words = _inline(text.get("text") or text.get("alternative_text") or text.get("expression"))
    return f"{words} ({text['url']})" if text.get("url", words) != words else words


def _location(place: Json) -> str:
    return f"[Location: {place['latitude']}, {place['longitude']}]"


def _set_apart(kind: str, text: str) -> str:
    """Quotations and code count as outside text, so they keep their marks."""
    return f"```\n{text}\n```" if kind == "pre" and "```" not in text else as_quotation(text)


def _with_media(holder: Json) -> Iterator[Json]:
    """A message, and each block within it."""
    yield holder
    for inner in (*holder.get("rich_message", holder).get("blocks", ()), *holder.get("items", ())):
        yield from _with_media(inner)
