"""The entries of a file that hold a passage, and the file without some of them."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple

from hestia.lib import entries
from hestia.lib.text import split_lines
from hestia.store.erasing.passages import GONE, PLAIN, Finder, Passage

_FENCE = re.compile(r"\s*(```|~~~)")
_RULE = re.compile(r"[\s>]*\|?\s*:?-+:?\s*\|[-:|\s]*$")
_PROPERTY = re.compile(r"(\s*(?:- +)*(?:[^:\"'\[{]+:\s+)?)(.*?)(\s*)", re.S)
_ITEM = re.compile(r"""\"(?:[^"\\]|\\.)*\"|'(?:[^']|'')*'|[^\s,\[\]{}](?:[^,\[\]{}]*[^\s,\[\]{}])?""")
_EVENT = re.compile(r"(?ms)^BEGIN:(VEVENT|VTODO|VCARD)\n.*?^END:\1\n?")
# Not the lines that give an event its times: forgetting "Paris" must leave the zone Europe/Paris alone.
_WORDED = re.compile(
    r'(?im)^(?:SUMMARY|DESCRIPTION|LOCATION|COMMENT|CATEGORIES|URL|FN|TEL|EMAIL|ADR|NOTE|ORG)(?:;(?:"[^"\n]*"|[^:"\n])*+)?:(.*)'
    r"|^(?:ATTENDEE|ORGANIZER)[;:](.*)"
)


class Part(NamedTuple):
    kind: Literal["entry", "line", "property", "header", "code", "event"]
    start: int
    end: int
    text: str
    found: list[Passage]


def parts_of_note(text: str, finder: Finder) -> list[Part]:
    """`start` and `end` count lines."""
    lines = text.split("\n")
    hits = [(text.count("\n", 0, one.start), one) for one in finder.passages(text)]
    found = []
    for kind, start, end, words in _layout(text, lines) if hits else ():
        if held := [one for line, one in hits if start <= line < end]:
            found.append(Part(kind, start, end, words, held))
    return found


def _layout(
    text: str, lines: list[str]
) -> Iterator[tuple[Literal["entry", "line", "property", "header", "code"], int, int, str]]:
    by_start = {entry.start: entry for entry in entries.parse(text)}
    at = top = entries.after_front_matter([line.rstrip() for line in lines])
    yield from (("property", n, n + 1, lines[n].strip()) for n in range(top))
    while at < len(lines):
        end = at + 1
        if fence := _FENCE.match(lines[at]):
            end = next((n + 1 for n in range(end, len(lines)) if fence[1] in lines[n]), end)
            yield "code", at, end, ""
        elif end < len(lines) and _RULE.match(lines[end]):
            yield "header", at, end, lines[at].strip()
        elif entry := by_start.get(at):
            # A block of code under a step is judged apart.
            end = next((n for n in range(end, entry.end) if _FENCE.match(lines[n])), entry.end)
            yield "entry", at, end, entry.text if end == entry.end else "\n".join(lines[at:end]).strip()
        else:
            yield "line", at, end, lines[at].strip()
        at = end


def note_without(text: str, parts: Collection[Part], holds: Callable[[str], object]) -> str:
    for part in sorted(parts, key=lambda part: -part.start):
        lines = split_lines(text)
        if part.kind == "property":
            lines[part.start] = _property(lines[part.start], holds)
        elif part.kind == "header":
            lines[part.start] = re.sub(
                r"[^|\n]+", lambda c: f" {GONE} " if holds(c[0]) else c[0], lines[part.start]
            )
        else:
            lines = [entries.removed(text, entries.Entry("", part.start, part.end))]
        text = "".join(lines)
    return text


def _property(line: str, holds: Callable[[str], object]) -> str:
    """Front matter loses single values, and can still be read."""

    def value(text: str) -> str:
        return PLAIN if holds(text) else text

    parts = _PROPERTY.fullmatch(line)
    assert parts
    key, rest, end = parts.groups()
    if rest.endswith(":"):
        return f"{key}{PLAIN}:{end}"
    if holds(key):
        return f"{key[: len(key) - len(key.lstrip(' -'))]}{PLAIN}: {PLAIN}{end}"
    listed = rest.startswith(("[", "{")) or rest.endswith((",", "]")) or key.startswith(("tags:", "aliases:"))
    return key + (_ITEM.sub(lambda item: value(item[0]), rest) if listed else value(rest)) + end


def parts_of_calendar(text: str, finder: Finder) -> list[Part]:
    """`start` and `end` count characters."""
    found = []
    for event in _EVENT.finditer(text):
        unfolded = re.sub(r"\n[ \t]", "", event[0])  # Lines are folded anywhere, even within a word.
        words = "\n".join(re.sub(r"\\([,;])", r"\1", a or b) for a, b in _WORDED.findall(unfolded))
        if held := finder.passages(words):
            found.append(Part("event", event.start(), event.end(), words, held))
    return found
