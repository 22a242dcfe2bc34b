"""The files of a folder of notes, and the passages in each that a search can find."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from operator import attrgetter
from pathlib import Path

from msgspec import Struct

from hestia.lib.errors import Refused
from hestia.lib.markdown import headings
from hestia.lib.moment import parse_day
from hestia.lib.pdf import pdf_pages
from hestia.lib.properties import Properties, read_properties
from hestia.lib.text import MAX_NOTE_BYTES, clean, read_text
from hestia.store.shelves import within

PASSAGE_CHARS = 1500
MAX_PDF_BYTES = 50 * 2**20
SETTLED_NS = 3 * 10**9
"""A file that is newer could change again within the same tick of a coarse clock."""
CACHES = "survey-*.cache"
"""In the home's `run`. They hold notes' names, tags and links, so `forget` deletes them."""
_MARKDOWN = ("md", "markdown")
_LIMITS = dict.fromkeys((*_MARKDOWN, "txt", "text", "org", "rst", "csv"), MAX_NOTE_BYTES)
_LIMITS["pdf"] = MAX_PDF_BYTES
_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")


class Stamp(Struct, frozen=True, gc=False):
    name: str
    size: int
    mtime_ns: int


class Skipped(Struct, frozen=True):
    name: str
    reason: str


class Passage(Struct, frozen=True):
    heading: str
    text: str
    day: date | None


def scan(root: Path, everything: bool = False) -> tuple[list[Stamp], list[Skipped]]:
    """The searchable files under a folder, or with `everything` all its files, and those passed over."""
    found: list[Stamp] = []
    skipped: list[Skipped] = []
    real = os.path.realpath(root)
    folders = [(real, "")] if os.path.lexists(root) else []
    while folders:
        folder, prefix = folders.pop()
        try:
            entries = _entries(folder)
        except (OSError, Refused) as error:
            skipped.append(Skipped(prefix.rstrip("/") or ".", reason_of(error)))
            continue
        for entry in entries:
            name = prefix + entry.name
            try:
                if not name.isascii() and clean(name) != name:
                    raise Refused(
                        "Its name is not in this system's encoding. Rename it, or use a UTF-8 locale."
                    )
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, f"{name}/"))
                    continue
                limit = _LIMITS.get(name.rpartition(".")[2].lower()) if "." in entry.name else None
                if entry.is_symlink():
                    _check_link(entry.path, real)
                if limit or everything:
                    info = entry.stat()
                    _check_file(info, limit)
                    found.append(Stamp(name, info.st_size, info.st_mtime_ns))
            except (OSError, Refused) as error:
                skipped.append(Skipped(clean(name), reason_of(error)))
    return sorted(found, key=attrgetter("name")), sorted(skipped, key=attrgetter("name"))


def reason_of(error: Exception, path: Path | None = None) -> str:
    """Why a file is skipped, without its path."""
    if isinstance(error, OSError):
        return f"It cannot be read: {error.strerror or error}."
    return str(error).replace(str(path), "It", 1) if path else str(error)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if entry.name[0] != "."]
    if os.path.lexists(Path(folder, "hestia.db")):
        raise Refused("It holds Hestia's own data.")
    return entries


def _check_link(path: str, root: str) -> None:
    try:
        target = Path(os.path.realpath(path, strict=True))
    except OSError:
        raise Refused("It is a link that leads nowhere, or in a loop. Remove it.") from None
    if not within(target, Path(root)):
        raise Refused("It is a link that leaves the folder's notes. Add its target to vault.folders.")
    if target.is_dir():
        raise Refused("It is a link to a folder that is read under its own name.")


def _check_file(info: os.stat_result, limit: int | None) -> None:
    if not stat.S_ISREG(info.st_mode):
        raise Refused("It is not an ordinary file.")
    if limit and info.st_size > limit:
        raise Refused(f"It is {info.st_size / 2**20:.1f} MB, and the limit is {limit // 2**20} MB.")


def passages(path: Path) -> list[Passage]:
    """A file's text in pieces. Raises Refused or OSError for a file to skip."""
    kind, properties = path.suffix[1:].lower(), Properties()
    if kind == "pdf":
        sections = [(f"Page {number}", text) for number, text in enumerate(_pages(path), 1)]
    elif kind in _MARKDOWN:
        note = read_text(path)[0]
        properties = read_properties(note)
        listed = "\n".join(f"{key}: {', '.join(texts)}" for key, texts in properties.values.items() if texts)
        # What is not valid YAML is still the owner's text.
        top = note[: properties.end].strip("-\n") if properties.problem else listed
        sections = [("", top), *_sections(note[properties.end :])]
    else:
        sections = [("", read_text(path)[0])]
    day = _day(path, properties)
    found = [Passage(heading, piece, day) for heading, text in sections for piece in _pieces(text)]
    return found or [Passage("", path.stem, day)]


def _sections(body: str) -> Iterator[tuple[str, str]]:
    """Each heading's own text, under the names of the headings above it."""
    lines, marks = body.split("\n"), headings(body)
    ends = [*(mark.line for mark in marks), len(lines)]
    yield "", "\n".join(lines[: ends[0]])
    trail: dict[int, str] = {}
    for place, mark in enumerate(marks):
        trail = {level: text for level, text in trail.items() if level < mark.level}
        trail[mark.level] = mark.text[:200]
        text = "\n".join(lines[mark.line + 1 : ends[place + 1]]).strip()
        is_parent = place + 1 < len(marks) and marks[place + 1].level > mark.level
        if len(mark.text) > 200 or not (text or is_parent):
            text = f"{mark.text}\n{text}"
        yield " > ".join(trail.values()), text


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARS
        if end < len(text):
            cuts = (
                text.rfind(gap, start + PASSAGE_CHARS // 2, end) for gap in ("\n\n", "\n", ". ", "。", " ")
            )
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _day(path: Path, properties: Properties) -> date | None:
    dated = [value for key in ("date", "created") for value in properties.values.get(key, [])]
    if any(map(str.isdigit, path.stem)) and (day := _daily(path)):
        return day
    for match in filter(None, map(_DAY.search, (path.stem, *dated))):
        with suppress(ValueError):
            return date(int(match[1]), int(match[3]), int(match[4]))
    return None


def _daily(path: Path) -> date | None:
    """The day, if this is named as the daily notes of the Obsidian vault that holds it are."""
    for parent in path.parents:
        with suppress(OSError, ValueError, Refused, KeyError, TypeError, AttributeError):
            form = json.loads(read_text(parent / ".obsidian/daily-notes.json")[0])["format"].strip()
            return parse_day("/".join(path.with_suffix("").parts[-1 - form.count("/") :]), form)
    return None


def _pages(path: Path) -> list[str]:
    _check_file(path.stat(), MAX_PDF_BYTES)
    with path.open("rb") as file:
        return pdf_pages(file, str(path))
