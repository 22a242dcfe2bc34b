"""Reading what a platform sends, so that one malformed message holds up no other."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.core.channels import Inbound
from hestia.lib.text import clean, shorten

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
UNREADABLE = "I cannot read that kind of message. Send it as text."
_ESCAPES = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.")
log = logging.getLogger(__name__)


def decoded(data: bytes | str, type: Any = Any) -> Any:
    """JSON, even if a server has cut a text in the middle of a character. Raises ValueError."""
    with suppress(ValueError):
        return msgspec.json.decode(data, type=type)
    text = data if isinstance(data, str) else data.decode(errors="replace")
    return msgspec.json.decode(_ESCAPES.sub(lambda one: "\ufffd" if one[1] else one[0], text), type=type)


@contextmanager
def skipping(service: str) -> Iterator[None]:
    """Around one message. To fail on it would only have it come again, ahead of all that follow."""
    try:
        yield
    except MALFORMED as error:
        log.warning(
            "A message from %s cannot be read, and is skipped: %s", service, shorten(repr(error), 200)
        )


def storable(message: Inbound) -> Inbound:
    """A platform's values can be of any type, and one that cannot be read back would stop its chat.

    Raises ValueError if it is not even known who wrote it, or where.
    """
    fields = _repaired(msgspec.to_builtins(message, builtin_types=(bytes,)))
    fields["verified"] = message.verified is True
    with suppress(ValueError):
        return msgspec.convert(fields, Inbound)
    kept = ("id", "chat", "sender", "thread", "group", "mentioned", "verified", "extra")
    bare = {key: fields[key] for key in kept if key in fields}
    return msgspec.convert(bare | {"unreadable": "I could not read that message."}, Inbound)


def _repaired(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _repaired(one) for key, one in value.items() if one is not None}
    if isinstance(value, list | tuple):
        return list(map(_repaired, value))
    return clean(value) if isinstance(value, str) else value


def corrected(message: Inbound | None, when: object = "") -> Inbound | None:
    """An edited message is heard, but it must not run a command again. Give `when` if it keeps its first id."""
    if not (message and message.text) or message.text.startswith("/"):
        return None
    return replace(
        message,
        id=f"{message.id}:{when}" if when else message.id,
        text=f"(I edited a message. It now says:)\n{message.text}",
        attachments=(),
    )


def links_beside(text: str, addresses: Iterable[str]) -> str:
    """For a platform whose plain text has a link's label, and not where it leads."""
    missing = (f"[Link: {one}]" for one in dict.fromkeys(addresses) if one.rstrip("/") not in text)
    return "\n".join([text, *missing]).strip()


def slashed(text: str) -> str:
    """Where the apps keep /commands for themselves, ours begin with `!`."""
    return re.sub(r"^!(?=[a-z])", "/", text.strip())


def without_name(text: str, name: str) -> tuple[str, bool]:
    """The text without `@name`, and whether it held that."""
    text, count = re.subn(rf"(?i)(?<![\w/])@{re.escape(name)}(?![\w-]|\.\w)[,:]? ?", "", text)
    return text, bool(count)
