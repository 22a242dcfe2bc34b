"""The entries of a note, and edits that touch one entry and leave every other line as the owner wrote it.

A note is ordinary Markdown, where a bullet or a paragraph is an entry, or entries parted by lines that
hold only `§`.
"""

import re
import unicodedata
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.core.labels import Label
from hestia.lib.errors import Refused
from hestia.lib.patterns import lazy_pattern
from hestia.lib.text import split_lines
from hestia.lib.words import fold

_BULLET = lazy_pattern(r"(?:[-*+•]|\d{1,3}[.)])[ \t\u00a0]+")
_HEADING = lazy_pattern(r"#{1,6}[ \t]")
_DECORATION = lazy_pattern(r"([-*_=])(?: *\1){2,}\s*$|<!--.*-->\s*$|[-*+•]\s*$")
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
    heading, whole, at = "", parted, _after_front_matter(lines)
    while at < len(lines):
        line, end = lines[at], at + 1
        if line == "§":
            heading, whole = "", True
        elif _HEADING.match(line):
            heading, whole = line, False
        elif line and not _DECORATION.match(line.lstrip()):
            indent = len(line) - len(line.lstrip())
            bullet = line[: found.end()] if (found := _BULLET.match(line, indent)) else ""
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


def _after_front_matter(lines: list[str]) -> int:
    if lines[0] == "---" and "---" in lines[2:] and re.match(r"[\w-]+:", lines[1]):
        return lines.index("---", 1) + 1
    return 0


def _end_of_part(lines: list[str], start: int) -> int:
    end = start + 1
    for at in range(start + 1, len(lines)):
        if lines[at] == "§" or _HEADING.match(lines[at]):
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


def added(note: str, text: str) -> str:
    lines = note.rstrip().split("\n")
    if "§" in map(str.rstrip, lines):
        return note.rstrip() + ("\n" if lines[-1] == "§" else "\n§\n") + _written(text, "", parted=True)
    last = next(reversed(parse(note)), None)
    in_list = last is not None and last.end == len(lines) and bool(last.bullet)
    bullet = last.bullet if last and in_list and not last.bullet.strip()[0].isdigit() else "- "
    gap = "" if not note.strip() else "\n" if in_list else "\n\n"
    return note + gap[len(note) - len(note.rstrip("\n")) :] + _written(text, bullet)


def replaced(note: str, entry: Entry, text: str) -> str:
    lines = split_lines(note)
    parted = "§" in map(str.rstrip, lines) and not entry.heading
    # A paragraph that gains lines or markup becomes a bullet, so that it is still one entry.
    plain = parted or [e.text for e in parse(text)] == [text]
    lines[entry.start : entry.end] = [_written(text, entry.bullet or ("" if plain else "- "), parted)]
    return with_pin("".join(lines), entry, True) if entry.pinned else "".join(lines)


def with_pin(note: str, entry: Entry, pinned: bool) -> str:
    lines = split_lines(note)
    line = lines[entry.start]
    lines[entry.start] = (
        line.rstrip().removesuffix(PIN) + (PIN if pinned else "") + line[len(line.rstrip()) :]
    )
    return "".join(lines)


def bullet(entry: Entry) -> str:
    """As the prompt has it."""
    return "- " + entry.text.replace("\n", "\n  ")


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


def _written(text: str, bullet: str, parted: bool = False) -> str:
    """The entry's lines. None of the text can be mistaken for the note's own structure."""
    first, *rest = text.split("\n")
    if not bullet and parted and (_BULLET.match(first) or _DECORATION.match(first)):
        bullet = "- "
    if bullet:
        lines = [bullet + first, *(" " * len(bullet) + line if line else "" for line in rest)]
    else:
        lines = [f" {line}" if line == "§" or _HEADING.match(line) else line for line in (first, *rest)]
    return "\n".join(lines) + "\n"


def places(text: str, wanted: str) -> list[tuple[int, int]]:
    """Where these whole words stand in the text, however they are cased, spaced or accented."""
    letter = "[0-9A-Za-z\u00c0-\u058f]"  # Scripts without spaces have no word boundaries to respect.
    pieces = []
    for character in fold(wanted).rstrip(".") or ".":
        forms = dict.fromkeys((character, unicodedata.normalize("NFD", character)))
        pieces.append({" ": r"\s+", "'": "['’]"}.get(character) or f"(?:{'|'.join(map(re.escape, forms))})")
    edges = f"(?:(?<!{letter})|(?!{letter}))"
    found = list(re.finditer(edges + "".join(pieces) + edges, text, re.I))
    found = found or list(re.finditer(edges + re.escape(wanted.strip()) + edges, text))
    return [match.span() for match in found]


def amended(text: str, old: str, new: str) -> str:
    """Puts `new` in place of `old` within an entry. The words around it stay, unless `new` says them again."""
    found = places(text, old)
    if len(found) > 1:
        raise Refused(
            f"{old!r} stands {len(found)} times in “{text}”. Give more words, or the id and the whole text."
        )
    if not found:
        return new
    head, tail = text[: found[0][0]], text[found[0][1] :]
    before, after, said = (re.findall(r"\w+", fold(part)) for part in (head, tail, new))
    restated = bool(before) and said[: len(before)] == before
    # Models name an entry by one word and then give all of it anew, so its end may differ a little.
    overlap = sum(word in said[(len(before) if restated else 0) :] for word in after) / max(1, len(after))
    whole = (restated or not before) and overlap > 0.5 and len(said) > len(before) + len(old.split())
    if after and (said[-len(after) :] == after or whole):
        tail = ""
    return ("" if restated else head) + new + ("" if not after and new.endswith(tail) else tail)


def within(entries: list[Entry], limit: int) -> list[Entry]:
    """The pinned entries and then the newest that fit in `limit` characters, in their order."""
    kept: set[Entry] = set()
    room = limit
    for pinned in (True, False):
        heading = None
        for entry in (entry for entry in reversed(entries) if entry.pinned == pinned):
            size = len(entry.text) + 3 + (len(entry.heading) if heading != entry.heading else 0)
            if size > limit or (pinned and size > room):
                continue
            if size > room:
                break
            kept.add(entry)
            room, heading = room - size, entry.heading
    return [entry for entry in entries if entry in kept]


def unmarked(lines: list[tuple[str, Label]]) -> list[Entry]:
    """The entries of a note that may enter a prompt: those with no line of outside text."""
    outside = {line.rstrip() for line, label in lines if label.marked}
    return [
        replace(entry, heading="") if entry.heading in outside else entry
        for entry in parse("".join(line for line, _ in lines))
        if not any(label.marked for _, label in lines[entry.start : entry.end])
    ]


Target = Literal["user", "memory"]
NOTES: dict[Target, str] = {"user": "memories/USER.md", "memory": "memories/MEMORY.md"}
