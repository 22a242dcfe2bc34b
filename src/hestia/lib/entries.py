"""The entries of a Markdown note: its bullets and paragraphs, or the parts between lines that hold only `§`."""

import re

from msgspec import Struct

from hestia.lib.patterns import lazy_pattern
from hestia.lib.text import split_lines

BULLET = lazy_pattern(r"(?:[-*+•]|\d{1,3}[.)])[ \t\u00a0]+")
HEADING = lazy_pattern(r"#{1,6}[ \t]")
DECORATION = lazy_pattern(r"([-*_=])(?: *\1){2,}\s*$|<!--.*-->\s*$|[-*+•]\s*$")
PIN = " <!-- pinned -->"


class Entry(Struct, frozen=True):
    text: str
    start: int
    end: int
    """It fills the lines from `start` up to `end`."""
    bullet: str = ""
    heading: str = ""
    pinned: bool = False
    """Its first line ends in PIN, which is no part of its text."""


def parse(note: str) -> list[Entry]:
    lines = [line.rstrip() for line in note.split("\n")]
    parted = "§" in lines
    entries: list[Entry] = []
    heading, whole, at = "", parted, after_front_matter(lines)
    while at < len(lines):
        line, end = lines[at], at + 1
        if line == "§":
            heading, whole = "", True
        elif HEADING.match(line):
            heading, whole = line, False
        elif line and not DECORATION.match(line.lstrip()):
            indent = len(line) - len(line.lstrip())
            bullet = line[: found.end()] if (found := BULLET.match(line, indent)) else ""
            end = _end_of_part(lines, at) if whole and not bullet else _end_of_block(lines, at, indent)
            rest = [
                re.sub(rf"^ {{1,{len(bullet)}}}|^\t", "", more) if bullet else more
                for more in lines[at + 1 : end]
            ]
            text = "\n".join([line.removesuffix(PIN)[len(bullet) :], *rest]).strip()
            entries.append(Entry(text, at, end, bullet, heading, line.endswith(PIN)))
            whole = False
        at = end
    return entries


def after_front_matter(lines: list[str]) -> int:
    if lines[0] == "---" and "---" in lines[2:] and re.match(r"[\w-]+:", lines[1]):
        return lines.index("---", 1) + 1
    return 0


def _end_of_part(lines: list[str], start: int) -> int:
    end = start + 1
    for at in range(start + 1, len(lines)):
        if lines[at] == "§" or HEADING.match(lines[at]):
            break
        end = at + 1 if lines[at] else end
    return end


def _end_of_block(lines: list[str], start: int, indent: int) -> int:
    if lines[start].startswith("```"):
        return next((at + 1 for at in range(start + 1, len(lines)) if lines[at].startswith("```")), start + 1)
    end = start + 1
    for at in range(start + 1, len(lines)):
        line, before = lines[at], lines[at - 1]
        # People write one fact a line, so only a sentence that was plainly wrapped runs on.
        wrapped = len(before) >= 60 and before[-1] not in ".!?" and line[:1].islower()
        if len(line) - len(line.lstrip()) > indent or wrapped:
            end = at + 1
        elif line:
            break
    return end


def removed(note: str, entry: Entry) -> str:
    lines = split_lines(note)
    start, end = entry.start, entry.end
    before = lines[start - 1].rstrip() if start else None
    after = lines[end].rstrip() if end < len(lines) else None
    if after in ("§", "") and before in (after, None):
        end += 1
    elif after is None and before in ("§", ""):
        start -= 1
    return "".join(lines[:start] + lines[end:])
