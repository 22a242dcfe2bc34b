"""Reads a JSON list one conversation at a time, so that memory does not grow with the export."""

import json
import re
from collections.abc import Collection, Iterator

from hestia.importers.records import LeftOut
from hestia.importers.source import Row
from hestia.lib.encoding import Stream
from hestia.lib.errors import Refused

MAX_CHARS = 32_000_000
"""Of one conversation's JSON."""
_DECODER = json.JSONDecoder(strict=False)
_LIST = re.compile(r'\s*(?:\{\s*"conversations"\s*:\s*)?\[')
_NEXT = re.compile(r"[^\s,]")
_BRACKET_OR_QUOTE = re.compile(r'[][{}"]')
_QUOTE_OR_ESCAPE = re.compile(r'["\\]')
_ANY = re.compile(r"(?s).")


class _Damaged(Exception):
    """Says what is wrong with the file."""


class _TooLong(Exception):
    """The value is over `MAX_CHARS`."""


def conversations(chunks: Iterator[bytes], name: str, marks: Collection[str]) -> Iterator[Row | LeftOut]:
    """The list's objects that have one of the fields `marks`. Raises Refused if the file is damaged."""
    window = _Window(Stream(name, refuses_binary=False).read(chunks))
    window.grow()
    if not (opening := _LIST.match(window.text)):
        if name.lower().startswith("manifest"):
            raise Refused(
                f"{name} only lists the export's parts. Open it, download the zip with the conversations "
                "from its link while you are signed in, and name that zip."
            )
        raise Refused(
            f"{name} cannot be imported: it is not a JSON list of conversations; name the zip that you downloaded."
        )
    window.at = opening.end()
    number = 1
    try:
        while window.seek(_NEXT) != "]":
            what = f"conversation {number:,} of {name}"
            try:
                value = window.value()
            except _TooLong:
                window.skip()
                yield LeftOut(what, f"it is over the limit of {MAX_CHARS:,} characters")
            else:
                if isinstance(value, dict) and any(mark in value for mark in marks):
                    yield value
                else:
                    yield LeftOut(what, "it is not a conversation")
            number += 1
    except _Damaged as error:
        raise Refused(f"{name} is {error} at conversation {number:,}. Download the export again.") from None


class _Window:
    """The part of the text that is in memory."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self.text = ""
        self.at = 0

    def grow(self) -> bool:
        """Drops what was read, and at least doubles the rest, so that no text is parsed many times."""
        pieces = [self.text[self.at :]]
        added = 0
        for piece in self._pieces:
            pieces.append(piece)
            added += len(piece)
            if added > max(0, min(len(pieces[0]), MAX_CHARS - len(pieces[0]))):
                break
        if added:
            self.text, self.at = "".join(pieces), 0
        return added > 0

    def seek(self, character: re.Pattern[str]) -> str:
        """Moves to the next such character, and returns it."""
        while not (found := character.search(self.text, self.at)):
            self.at = len(self.text)
            if not self.grow():
                raise _Damaged("cut off")
        self.at = found.start()
        return found[0]

    def value(self) -> object:
        """Reads the value that starts here."""
        while True:
            try:
                value, self.at = _DECODER.raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                if not unfinished:
                    raise _Damaged(f"damaged ({error.msg})") from None
                if len(self.text) - self.at > MAX_CHARS:
                    raise _TooLong from None
                if not self.grow():
                    raise _Damaged("cut off") from None
            except (RecursionError, ValueError):
                raise _Damaged("damaged (it is nested too deeply, or holds an endless number)") from None
            else:
                return value

    def skip(self) -> None:
        """Moves past the value that starts here, without holding it in memory."""
        depth = 0
        while True:
            character = self._take(_BRACKET_OR_QUOTE)
            if character == '"':
                while self._take(_QUOTE_OR_ESCAPE) == "\\":
                    self._take(_ANY)
            else:
                depth += 1 if character in "[{" else -1
            if depth == 0:
                return

    def _take(self, character: re.Pattern[str]) -> str:
        found = self.seek(character)
        self.at += 1
        return found
