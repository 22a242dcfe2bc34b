"""What the model may say about the pages, and the checks that a line must pass to be written."""

import re
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from hestia.learning.consolidation.sources import Source
from hestia.lib.words import fold, words

Kind = Literal["person", "project", "decision"]
_TEXT_CHARS, _TITLE_CHARS = 400, 60
_LINES_FOR_A_SOURCE = 4
_NUMBER = re.compile(r"\d+")
_GROUPING = re.compile(r"(?<=\d)[ ,.'](?=\d{3}\b)")
_ADDRESS = re.compile(r"\w+://\S+|www\.\S+|\S+@\S+")
_NOT_A_TITLE = re.compile(r"(?i)[\\/:*?\"<>|#^\[\]\x00-\x1f]|^[. ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$")


class Answer(Struct, frozen=True):
    lines: list[Any]


class Statement(Struct, frozen=True):
    page: str
    kind: Kind
    text: str
    sources: tuple[int, ...]
    same: int | None = None
    replaces: int | None = None
    conflicts: int | None = None
    conflicts_with_source: int | None = None


def checked(answer: Answer, sources: list[Source], titles: set[str], strict: bool) -> list[Statement]:
    """Those that rest on what was shown. `titles` are folded. `strict` is for a small model."""
    found = []
    for given in answer.lines[: _LINES_FOR_A_SOURCE * len(sources)]:
        with suppress(msgspec.ValidationError):
            one = msgspec.convert(given, Statement, strict=False)
            text = " ".join(re.sub(r"[\[\]<>|#^`]|%%", " ", one.text).split()).lstrip("-*+ ")
            one = msgspec.structs.replace(one, page=" ".join(one.page.split()), text=text)
            if not one.sources or not all(1 <= number <= len(sources) for number in one.sources):
                continue
            cited = [sources[number - 1] for number in one.sources]
            if _is_grounded(one, cited, strict) and _has_a_page(one, sources, titles):
                found.append(one)
    return found


def _has_a_page(one: Statement, sources: list[Source], titles: set[str]) -> bool:
    if not 1 < len(one.page) <= _TITLE_CHARS or _NOT_A_TITLE.search(one.page):
        return False
    return fold(one.page) in titles or any(words(one.page) & words(source.text) for source in sources)


def _is_grounded(one: Statement, cited: list[Source], strict: bool) -> bool:
    """Code cannot tell whether a line follows from its sources, only that it is made of what they hold."""
    said = " ".join(f"{source.text} {source.answers}" for source in cited)
    own = words(one.text) - words(one.page)
    if not own or len(one.text) > _TEXT_CHARS:
        return False
    if any(address.rstrip(".,;)") not in said for address in _ADDRESS.findall(one.text)):
        return False
    # Small numbers and nearby years may come from a date, or have been written in words.
    known = {*_numbers(said), *(source.time.year + shift for source in cited for shift in (-1, 0, 1))}
    if any(number > 60 and number not in known for number in _numbers(one.text)):
        return False
    if strict:
        return 3 * len(own & words(" ".join(source.text for source in cited))) >= 2 * len(own)
    return bool(words(one.text) & words(said))  # One of its sources may be in another language.


def _numbers(text: str) -> set[int]:
    return {int(digits[:30]) for digits in _NUMBER.findall(_GROUPING.sub("", text))}
