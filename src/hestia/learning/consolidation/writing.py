"""Asks the model what some sources add to the pages, and writes what passes the checks.

A line that Hestia did not write, or that the owner has changed since, is never touched.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hestia.app.actions import App
from hestia.core.citations import SOURCES
from hestia.core.labels import PRIVATE
from hestia.core.ports.notes import revise_note
from hestia.learning.consolidation.checking import Answer, Kind, Statement, checked
from hestia.learning.consolidation.sources import BY, SAID, Source
from hestia.learning.curator.state import Visit, agents_lines
from hestia.lib.words import fold, plain, words
from hestia.memory import pages
from hestia.memory.pages import EARLIER, Line, Page

_PROMPT = Path(__file__).with_name("pages.md")
_FOLDERS: dict[Kind, str] = {"person": "People", "project": "Projects", "decision": "Decisions"}
_MOST_TITLES, _MOST_CITATIONS = 150, 4


class _Edit:
    """What is to happen to one page."""

    def __init__(self) -> None:
        self.added: list[str] = []
        self.reworded: dict[str, str] = {}
        self.outdated: list[str] = []

    def applied(self, note: str) -> str:
        lines = note.splitlines()
        gone = [f"- {raw}" for raw in self.outdated if f"- {raw}" in lines]
        lines = [
            f"- {self.reworded[line[2:]]}" if line[:2] == "- " and line[2:] in self.reworded else line
            for line in lines
            if line not in gone
        ]
        at = lines.index(EARLIER) if EARLIER in lines else len(lines)
        while at and not lines[at - 1].strip():
            at -= 1
        gap = [""] if self.added and at and not lines[at - 1].startswith("- ") else []
        lines[at:at] = gap + [f"- {raw}" for raw in self.added]
        if gone and EARLIER not in lines:
            lines += ["", EARLIER, ""]
        if gone:
            at = lines.index(EARLIER) + 1
            at += at < len(lines) and not lines[at].strip()
            lines[at:at] = gone
        return "".join(f"{line}\n" for line in lines)


class Batch:
    def __init__(self, visit: Visit, sources: list[Source], known: list[Page], room: int) -> None:
        self._visit, self._app, self._sources = visit, visit.app, sources
        self._pages = {fold(page.title): page for page in known}
        said = words(" ".join(source.text for source in sources))
        self._nearest = sorted(known, key=lambda page: -_bearing(page, said))[:_MOST_TITLES]
        self._shown: list[tuple[Page, Line]] = []
        for page in self._nearest:
            for line in (line for line in reversed(page.lines) if line.current):
                if (room := room - len(line.text) - len(page.title) - 30) > 0:
                    self._shown.append((page, line))
        self._edits = defaultdict[str, _Edit](_Edit)
        self._cited: set[Source] = set()
        self._ours: set[str] = set()

    async def run(self, small: bool) -> bool:
        """False if the model gave no answer that could be read."""
        case = {
            "pages": [page.title for page in self._nearest],
            "lines": [
                {"n": n, "page": p.title, "text": line.text} for n, (p, line) in enumerate(self._shown, 1)
            ],
            "sources": [
                {"n": n, "day": f"{one.time:%A %Y-%m-%d}", "text": one.text}
                | ({"answers": one.answers} if one.answers else {})
                for n, one in enumerate(self._sources, 1)
            ],
        }
        if not (
            answer := await self._visit.ask(_PROMPT, case, Answer, f"Reading {len(self._sources)} sources")
        ):
            return False
        statements = checked(answer, self._sources, set(self._pages), strict=small)
        if dropped := len(answer.lines) - len(statements):
            self._visit.note("noticed", f"Left out {dropped} line(s) that did not rest on the sources shown.")
        self._ours = await agents_lines(self._app, [f"{pages.folder(self._app)}/"])
        for one in statements:
            name = f"{pages.folder(self._app)}/{_FOLDERS[one.kind]}/{one.page}.md"
            self._pages.setdefault(fold(one.page), Page(name, []))
        for one in statements:
            # A small model only adds.
            self._take(Statement(one.page, one.kind, one.text, one.sources) if small else one)
        await self._write()
        return True

    def _line(self, number: int | None) -> tuple[Page, Line] | None:
        return self._shown[number - 1] if number and 1 <= number <= len(self._shown) else None

    def _take(self, one: Statement) -> None:
        page = self._pages[fold(one.page)]
        cited = [self._sources[number - 1] for number in dict.fromkeys(one.sources)][:_MOST_CITATIONS]
        alike = [(page, line) for line in page.lines if line.current and plain(line.text) == plain(one.text)]
        if same := next(iter(alike), None) or self._line(one.same):
            self._cite_again(*same, cited)
            return
        if old := self._line(one.replaces):
            days = [note.rpartition("/")[2] for note, _ in old[1].citations]
            is_later = max(f"{source.time:%Y-%m-%d}" for source in cited) >= max(days, default="")
            if old[1].raw in self._ours and is_later:
                self._edits[old[0].name].outdated.append(old[1].raw)
            else:
                self._visit.contradiction(old[1].text, one.text)
        if other := self._line(one.conflicts):
            self._visit.contradiction(other[1].text, one.text)
        if (number := one.conflicts_with_source or 0) in set(range(1, len(self._sources) + 1)) - set(
            one.sources
        ):
            self._visit.contradiction(self._sources[number - 1].text, cited[-1].text)
        raw = " ".join([self._linked(one.text, page), *map(self._citation, cited)])
        self._edits[page.name].added.append(raw)
        page.lines.append(Line(raw, current=True))

    def _cite_again(self, page: Page, line: Line, cited: list[Source]) -> None:
        has = {block for _, block in line.citations}
        new = [source for source in cited if source.block not in has][: max(0, _MOST_CITATIONS - len(has))]
        if new and line.raw in self._ours:
            self._edits[page.name].reworded[line.raw] = " ".join([line.raw, *map(self._citation, new)])

    def _linked(self, text: str, own: Page) -> str:
        """The first mention of each other page becomes a link."""
        others = {key: page for key, page in self._pages.items() if page is not own}
        titles = sorted((page.title for page in others.values()), key=len, reverse=True)

        def link(found: re.Match[str]) -> str:
            page = others.get(fold(found[0]))
            # In small letters, a name may be an everyday word.
            if not page or (" " not in found[0] and found[0] != page.title):
                return found[0]
            return pages.link(others.pop(fold(found[0])).name, found[0])

        return (
            re.sub(rf"(?i)(?<!\w)(?:{'|'.join(map(re.escape, titles))})(?!\w)", link, text)
            if titles
            else text
        )

    def _citation(self, source: Source) -> str:
        self._cited.add(source)
        return pages.link(self._note_of(source), f"{source.time:%Y-%m-%d}", source.block)

    def _note_of(self, source: Source) -> str:
        return f"{pages.folder(self._app)}/{SOURCES}/{source.time:%Y-%m-%d}.md"

    async def _write(self) -> None:
        """The sources go first, so that no citation ever leads nowhere."""
        by_note = defaultdict[str, list[Source]](list)
        for source in sorted(self._cited, key=lambda source: (source.time, source.event)):
            by_note[self._note_of(source)].append(source)
        for name, sources in by_note.items():
            await _revise(self._app, name, partial(_with_quotes, sources))
        for name, edit in self._edits.items():
            if await _revise(self._app, name, edit.applied):
                counts = {"new": edit.added, "said again": edit.reworded, "moved to Earlier": edit.outdated}
                told = ", ".join(f"{len(lines)} {what}" for what, lines in counts.items() if lines)
                await self._visit.changed(f"{name.removeprefix('vault/')}: {told}.", name)


async def outdate_unsupported(visit: Visit, holding: set[str]) -> None:
    """Moves a line to Earlier once every note and fact that it cites has been removed, changed or ended."""
    app = visit.app
    known = await pages.read_pages(app)
    ours = await agents_lines(app, [f"{pages.folder(app)}/"]) if known else set()
    said = await pages.blocks_from(app, SAID) if known else set()
    for page in known:
        edit = _Edit()
        for line in page.lines:
            blocks = {block for _, block in line.citations}
            is_unsupported = line.current and line.raw in ours and not blocks & (holding | said)
            if is_unsupported and not await visit.seen("outdated", line.raw):  # Or the owner brought it back.
                edit.outdated.append(line.raw)
                await visit.settle("outdated", line.raw)
        if edit.outdated and await _revise(app, page.name, edit.applied):
            told = f"{len(edit.outdated)} moved to Earlier, since the source no longer holds"
            await visit.changed(f"{page.name.removeprefix('vault/')}: {told}.", page.name)


async def _revise(app: App, name: str, edit: Callable[[str], str]) -> bool:
    why = "consolidate" if (await app.store.notes.read(name))[0] else "create"
    return await revise_note(notes=app.store.notes, name=name, edit=edit, why=why, by=BY, label=PRIVATE)


def _bearing(page: Page, said: frozenset[str]) -> float:
    title, body = words(page.title), words(" ".join(line.text for line in page.lines))
    return len(title & said) / (len(title) or 1) + len(body & said) / (len(body) or 1)


def _with_quotes(sources: list[Source], note: str) -> str:
    new = [pages.quoted(one.origin, one.text, one.block) for one in sources if f"^{one.block}" not in note]
    return (
        note
        + ("\n" if new and note and not note.endswith("\n") else "")
        + "".join(f"{line}\n" for line in new)
    )
