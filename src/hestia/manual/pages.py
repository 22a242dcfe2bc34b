"""The manual's pages as sections, and a keyword search of them."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import apsw
from msgspec import Struct

from hestia.lib.errors import NotFound
from hestia.lib.words import words

_SECTION_CHARS = 2500
_BACKGROUND = "page LIKE 'reference/%' OR page IN ('architecture', 'benchmarks', 'evaluation', 'tested')"
"""These name everything once and say little of how to do it, so a guide goes before them."""


class Section(Struct, frozen=True):
    page: str
    heading: str
    text: str


def _files() -> dict[str, Path]:
    """A wheel holds the pages. In a checkout they are its `docs`."""
    here = Path(__file__).parent
    root = here / "docs" if (here / "docs").is_dir() else here.parents[2] / "docs"
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in sorted(root.rglob("*.md"))}


def _sections(name: str, path: Path) -> Iterator[Section]:
    title, heading, lines, fenced = "", "", list[str](), False
    for line in [*path.read_text("utf-8").splitlines(), "# "]:
        fenced ^= line.lstrip().startswith("```")
        begins = None if fenced else re.match(r"#{1,4} (.*)", line)
        # A long one is parted between paragraphs, or between the rows of a table.
        is_full = not fenced and sum(map(len, lines)) > _SECTION_CHARS and line[:1] in ("", "|")
        if begins or is_full:
            if text := "\n".join(lines).strip():
                yield Section(name, heading, text)
            lines = []
        if begins:
            heading = f"{title}: {begins[1]}" if title else begins[1]
            title = title or begins[1]
        else:
            lines.append(line)


def contents() -> list[Section]:
    return [
        Section(name, path.read_text("utf-8").partition("\n")[0].lstrip("# "), "")
        for name, path in _files().items()
    ]


def page(name: str) -> list[Section]:
    wanted = name.strip().lower().removesuffix(".md")
    for known, path in _files().items():
        if wanted in (known, known.rpartition("/")[2]):
            return list(_sections(known, path))
    raise NotFound(f"The manual has no page {name!r}. `hestia manual` lists them.")


def search(query: str, limit: int) -> list[Section]:
    if not (terms := [word for word in re.findall(r"\w+", query) if words(word)]):
        return []
    sections = [section for name, path in _files().items() for section in _sections(name, path)]
    with closing(apsw.Connection(":memory:")) as index:
        index.execute(
            "CREATE VIRTUAL TABLE sections USING fts5(page, heading, text, tokenize = 'porter unicode61')"
        )
        with index:
            rows = ((number, one.page, one.heading, one.text) for number, one in enumerate(sections))
            index.executemany("INSERT INTO sections (rowid, page, heading, text) VALUES (?, ?, ?, ?)", rows)
        found = index.execute(
            "SELECT rowid FROM sections WHERE sections MATCH ? "
            f"ORDER BY bm25(sections, 4, 4, 1) * iif({_BACKGROUND}, 0.6, 1) LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), limit),
        )
        return [sections[number] for (number,) in found]
