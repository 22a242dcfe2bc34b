"""The entries of a note, and edits that touch one entry and leave every other line as the owner wrote it.

A note is ordinary Markdown, where a bullet or a paragraph is an entry, or entries parted by lines that
hold only `§`.
"""

import re
import unicodedata
from typing import Literal

from msgspec.structs import replace

from hestia.core.labels import Label
from hestia.lib.entries import BULLET, DECORATION, HEADING, PIN
from hestia.lib.entries import Entry as Entry
from hestia.lib.entries import parse as parse
from hestia.lib.entries import removed as removed
from hestia.lib.errors import Refused
from hestia.lib.text import split_lines
from hestia.lib.words import fold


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


def _written(text: str, bullet: str, parted: bool = False) -> str:
    """The entry's lines. None of the text can be mistaken for the note's own structure."""
    first, *rest = text.split("\n")
    if not bullet and parted and (BULLET.match(first) or DECORATION.match(first)):
        bullet = "- "
    if bullet:
        lines = [bullet + first, *(" " * len(bullet) + line if line else "" for line in rest)]
    else:
        lines = [f" {line}" if line == "§" or HEADING.match(line) else line for line in (first, *rest)]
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
