"""The unit that is erased from running text: a line, or a sentence of a very long line."""

import re
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2s
from typing import NamedTuple, Protocol

from hestia.core.ports.erasure import Doubt

GONE = "[forgotten]"
PLAIN = "forgotten"
"""For names and properties, where brackets have a meaning."""
_LONG_LINE = 1500
_LINE_END = re.compile(r"\n|\\+n")
# Only after a long word, which is no abbreviation.
_SENTENCE_END = re.compile(r"(?<=[^\W\d_]{6}[.!?])\s|(?<=[。！？])|(?<=[}\]]),")
_MARKUP = re.compile(r"\s*(?:[-*+#>]+ (?:\[.\] )?)*")
_WORD = re.compile(r"[^\W_]+")


class Passage(NamedTuple):
    start: int
    end: int
    text: str
    key: str
    doubt: Doubt = ""


class Finder(Protocol):
    def may_hold(self, data: bytes) -> bool:
        """A quick first filter, for UTF-8."""

    def passages(self, text: str) -> list[Passage]:
        """Those that are wanted, in order."""


def key_of(text: str) -> str:
    """The same for an entry and for its copy in other markup."""
    return " ".join(_WORD.findall(text))


def digest(text: str, salt: str = "") -> str:
    return blake2s((salt + text).encode(errors="replace"), digest_size=16).hexdigest()


def passage(text: str, start: int, end: int, doubt: Doubt = "") -> Passage:
    markup = _MARKUP.match(text, start, end)
    start = markup.end() if markup else start
    words = text[start:end].rstrip()
    return Passage(start, start + len(words), words, key_of(words), doubt)


def bounds(text: str) -> Iterator[tuple[int, int]]:
    for start, end in _between(_LINE_END, text, 0, len(text)):
        if end - start > _LONG_LINE:
            yield from _between(_SENTENCE_END, text, start, end)
        elif end > start:
            yield start, end


def _between(separator: re.Pattern[str], text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in separator.finditer(text, start, end):
        yield start, found.start()
        start = found.end()
    yield start, end


def all_passages(text: str) -> list[Passage]:
    return [passage(text, start, end) for start, end in bounds(text)]


def without(text: str, spans: Iterable[tuple[int, int]], mark: str = GONE) -> str:
    kept, done = [], 0
    for start, end in spans:
        if start >= done:
            kept += [text[done:start], mark]
        done = max(done, end)
    return "".join(kept) + text[done:]


class Literals:
    """Finds the passages that hold any of some exact texts."""

    def __init__(self, texts: Collection[str]) -> None:
        self._texts = texts
        # JSON writes these characters in another way.
        self._clues = {max(re.split(r'["\\\x00-\x1f]', text), key=len).encode() for text in texts}
        self._any = re.compile(b"|".join(map(re.escape, sorted(self._clues))))

    def may_hold(self, data: bytes) -> bool:
        if len(self._clues) > 20:
            return bool(self._any.search(data))
        return any(clue in data for clue in self._clues)

    def passages(self, text: str) -> list[Passage]:
        held = [one for one in self._texts if one in text]
        return [p for p in (all_passages(text) if held else ()) if any(one in p.text for one in held)]


class Digests:
    """Finds the passages that were erased earlier, of which only digests are kept."""

    def __init__(self, digests: Collection[str], salt: str) -> None:
        self._digests, self._salt = digests, salt

    def may_hold(self, data: bytes) -> bool:
        return True

    def passages(self, text: str) -> list[Passage]:
        return [p for p in all_passages(text) if digest(p.key, self._salt) in self._digests]
