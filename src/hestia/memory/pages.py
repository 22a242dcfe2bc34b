"""The pages that consolidation keeps in the vault, and the notes that quote their sources.

A page's line ends in links to blocks of those notes, so Obsidian leads to the very words.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from hestia.app.actions import App
from hestia.core.citations import PREFIX, SOURCES, pages_of, without_links
from hestia.lib.errors import FolderMissing, Refused

EARLIER = "## Earlier"
_CITATION = re.compile(rf" ?\[\[([^\]|#]+)#\^({PREFIX}\w+)\|[^\]]*\]\]")
_MARKUP = re.compile(r"([\[\]<#`%^])")


class Line(Struct, frozen=True):
    raw: str
    """As the page has it, without its bullet."""
    current: bool

    @property
    def text(self) -> str:
        return without_links(_CITATION.sub("", self.raw)).strip()

    @property
    def citations(self) -> list[tuple[str, str]]:
        """Each note under the vault, without its ending, with the id of a block in it."""
        return _CITATION.findall(self.raw)


class Page(Struct, frozen=True):
    name: str
    lines: list[Line]
    """None that holds outside text."""

    @property
    def title(self) -> str:
        return self.name.rpartition("/")[2].removesuffix(".md")


def folder(app: App) -> str:
    return f"vault/{pages_of(app.home.profile)}"


def link(note: str, shown: str, block: str = "") -> str:
    return f"[[{note.removeprefix('vault/').removesuffix('.md')}{f'#^{block}' if block else ''}|{shown}]]"


async def read_pages(app: App) -> list[Page]:
    pages = []
    with suppress(FolderMissing):
        for name in await app.store.notes.names(folder(app)):
            if not name.startswith(f"{folder(app)}/{SOURCES}/"):
                with suppress(Refused):
                    lines = await app.store.notes.lines(name)
                    pages.append(Page(name, _lines(line for line, label in lines if not label.marked)))
    return pages


def _lines(lines: Iterable[str]) -> list[Line]:
    found, current = [], True
    for line in map(str.rstrip, lines):
        if line.startswith("#"):
            current = line != EARLIER
        elif line.strip() and line != "---":
            found.append(Line(line.removeprefix("- "), current))
    return found


def quoted(origin: str, text: str, block: str) -> str:
    """The line of a note of sources."""
    return f"- {origin}: " + _MARKUP.sub(r"\\\1", " ".join(text.split())) + f" ^{block}"


async def blocks_from(app: App, origin: str) -> set[str]:
    """The ids of the sources whose origin begins like this."""
    found = set[str]()
    for name in await app.store.notes.names(f"{folder(app)}/{SOURCES}"):
        lines = (await app.store.notes.read(name))[0].splitlines()
        found.update(line.rstrip().rpartition(" ^")[2] for line in lines if line.startswith(f"- {origin}"))
    return found


async def source_of(app: App, note: str, block: str) -> tuple[str, str] | None:
    """Where it came from and its words, unless it has gone."""
    with suppress(Refused):
        for line in (await app.store.notes.read(f"vault/{note}.md"))[0].splitlines():
            if line.rstrip().endswith(f" ^{block}"):
                origin, _, text = line.rstrip().removeprefix("- ").removesuffix(f" ^{block}").partition(": ")
                return origin, re.sub(rf"\\{_MARKUP.pattern}", r"\1", text)
    return None
