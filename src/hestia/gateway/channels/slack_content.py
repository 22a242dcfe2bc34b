"""What a Slack message holds: its words as they were typed, its tables and its files."""

import re
from typing import Any

from hestia.core.channels import Attachment

Json = dict[str, Any]


def as_typed(text: str) -> str:
    """What was typed, from Slack's markup."""

    def typed(found: re.Match[str]) -> str:
        target, _, label = found[1].partition("|")
        if target[:1] in "@#!":
            return target[0].replace("!", "@") + (label.lstrip("@") or target[1:])
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    return re.sub(r"<([^<>]+)>", typed, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def shared_in(message: Json) -> list[Json]:
    """The messages that it forwards."""
    return [one for one in message.get("attachments", ()) if one.get("is_share")]


def tables_in(message: Json) -> list[str]:
    """A pasted table is in no text. It comes as a block, most often in an attachment."""
    pasted = [one for one in message.get("attachments", ()) if not (one.get("is_share") or "from_url" in one)]
    return [
        "\n".join(" | ".join(map(_cell, row)) for row in block["rows"])
        for holder in (message, *pasted)
        for block in holder.get("blocks", ())
        if block["type"] == "table"
    ]


def _cell(element: Json | None) -> str:
    match element:
        case {"elements": list(parts)}:
            return "".join(map(_cell, parts))
        case {"text": words} | {"value": words} | {"url": words} if words != "":
            return str(words)
    return ""


def files_in(message: Json) -> tuple[Attachment, ...]:
    own = message.get("files", ())
    return tuple(
        Attachment(
            one.get("name") or "file",
            one.get("mimetype", ""),
            one.get("size", 0),
            ref,
            voice=one.get("subtype") == "slack_audio",
            seconds=one.get("duration_ms", 0) / 1000,
            quoted=one not in own or one.get("user", message["user"]) != message["user"],
        )
        for holder in (message, *shared_in(message))
        for one in holder.get("files", ())
        if (ref := one.get("url_private_download") or one.get("url_private")) and not one.get("is_external")
    )
