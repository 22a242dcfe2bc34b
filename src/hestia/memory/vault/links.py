"""Which file a link leads to, by Obsidian's rules."""

import posixpath
from collections.abc import Iterable
from functools import cached_property

from hestia.core.ports.notes import NoteFile, Survey
from hestia.lib.markdown import fold


def title(path: str) -> str:
    name = path.rpartition("/")[2]
    return name[:-3] if name[-3:].lower() == ".md" else name


def names_of(file: NoteFile) -> set[str]:
    """A note's title and aliases, folded."""
    return {fold(name) for name in (title(file.path), *file.aliases)}


class Resolver:
    def __init__(self, survey: Survey) -> None:
        self._paths: dict[str, list[str]] = {}
        self._endings: dict[str, list[str]] = {}
        self._nearest: dict[tuple[str, str], str] = {}
        self._certain: dict[str, str] = {}
        """Links that lead to the same file from any note."""
        self._files = survey.files
        every: Iterable[str] = dict.fromkeys((*(file.path for file in survey.files), *survey.skipped))
        for path in sorted(sorted(every), key=len):
            self._paths.setdefault(ending := fold(path), []).append(path)
            while ending:
                self._endings.setdefault(ending, []).append(path)
                ending = ending.partition("/")[2]

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {fold(alias): file.path for file in reversed(self._files) for alias in file.aliases}

    def resolve(self, link: str, source: str = "") -> str | None:
        """The path from the vault's top wins, then a match under the source's folder, then the shortest."""
        if link in self._certain:
            return self._certain[link]
        folder = source.rpartition("/")[0]
        for wanted in (link, f"{link}.md") if "." in link.rpartition("/")[2] else (f"{link}.md",):
            relative = wanted.startswith(("./", "../"))
            if relative:
                wanted = posixpath.normpath(f"/{folder}/{wanted}")
            folded = fold(wanted)
            if exact := self._paths.get(folded.lstrip("/")):
                return wanted.lstrip("/") if wanted.lstrip("/") in exact else exact[0]
            if matches := self._endings.get(folded):
                if len(matches) == 1:
                    if not relative:
                        self._certain[link] = matches[0]
                    return matches[0]
                if (key := (wanted, folder)) not in self._nearest:
                    near = (path for path in matches if path.startswith(f"{folder}/"))
                    self._nearest[key] = next(near, matches[0])
                return self._nearest[key]
        return None

    def matches(self, name: str) -> list[str]:
        """Every file that a name could mean, for a caller that must not guess."""
        for table in (self._paths, self._endings):
            for wanted in (f"{name}.md", name):
                if found := table.get(fold(wanted)):
                    return [wanted] if wanted in found else found
        return []

    def alias_of(self, link: str) -> str | None:
        """Obsidian does not follow `[[alias]]`. This is the note that such a link was meant for."""
        return self._aliases.get(fold(link))
