"""Takes passages out of a text, or out of the texts inside a stored record."""

import json
import re
from collections.abc import Callable
from typing import Any

from hestia.core.messages import PASTED, TYPED_CHARS
from hestia.lib.text import shorten
from hestia.store.erasing.passages import GONE, Finder, Passage, without

_TYPED_SENTENCE = re.compile(r"[^\s.!?。][^.!?。\n]*(?<!\s)")
# What a record needs in order to be read at all. A word such as "user" must not be taken out of these.
_STRUCTURE = frozenset(
    (
        "kind",
        "id",
        "call_id",
        "status",
        "finish",
        "by",
        "verdict",
        "source",
        "audience",
        "state",
        "zone",
        "rule",
        "schedule",
        "created",
        "due",
        "since",
        "memory",
        "catch_up",
        "deliver",
        "model",
        "provider",
        "tools",
        "images",
        "session",
        "call",
        "action",
        "task",
        "allowed_by",
        "caller",
        "origin",
        "valid_from",
        "valid_until",
        "confirmed",
        "used",
        "day",
        "time",
        "author",
        "what",
        "room",
        "runs",
        "blackboard",
    )
)


class Redactor:
    """Shows `takes` each passage that the finder finds, and takes out those that it says yes to."""

    def __init__(self, finder: Finder, takes: Callable[[Passage], bool]) -> None:
        self._finder, self._takes = finder, takes

    def text(self, text: str) -> str:
        return without(
            text, [(one.start, one.end) for one in self._finder.passages(text) if self._takes(one)]
        )

    def json(self, text: str, everything: bool = False) -> str:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return self.text(text)
        changed = self._record(value, everything)
        return text if changed == value else json.dumps(changed, ensure_ascii=False, separators=(",", ":"))

    def _record(self, value: Any, everything: bool = False) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._record(item, everything) for item in value]
        if not isinstance(value, dict):
            return value
        if everything:
            return {self.text(key): self._record(item, True) for key, item in value.items()}
        if value.get("kind") == "user" and isinstance(value.get("typed"), str):
            return self._message(value)
        is_call = "arguments" in value or "call_id" in value
        return {
            key: self._field(key, item) if key != "name" or not is_call else item
            for key, item in value.items()
        }

    def _message(self, said: dict[str, Any]) -> dict[str, Any]:
        """What was typed is a copy of parts of the text, and keeps only the sentences that the text keeps."""
        rest, typed = {key: value for key, value in said.items() if key != "typed"}, said["typed"]
        if (text := self.text(said["text"])) != said["text"]:
            typed = PASTED.join(
                _TYPED_SENTENCE.sub(lambda one: one[0] if one[0] in text else GONE, part)
                for part in typed.split(PASTED)
            )
            if "context" in rest:
                rest["context"] = rest["context"].replace(
                    shorten(said["typed"], TYPED_CHARS), shorten(typed, TYPED_CHARS)
                )
        return {**self._record({**rest, "text": ""}), "text": text, "typed": typed}

    def _field(self, key: str, value: Any) -> Any:
        if key == "blocks":
            # Reasoning is signed, so it cannot be changed, only dropped.
            return value if self._record(value, True) == value else None
        if key in ("arguments", "value") and isinstance(value, str) and value[:1] in "[{":
            return self.json(value, True)
        return value if key in _STRUCTURE else self._record(value, key == "arguments")
