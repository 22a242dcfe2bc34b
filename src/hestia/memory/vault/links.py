"""Which file a link leads to, by Obsidian's rules."""

import posixpath
from collections.abc import Iterable

from hestia.core.ports.notes import NoteFile, Survey
from hestia.lib.markdown import fold


def title(path: str) -> str:
    name = posixpath.basename(path)
    return name[:-3] if name.lower().endswith(".md") else name


def names_of(file: NoteFile) -> set[str]:
    """A note's title and aliases, folded."""
    return {fold(name) for name in (title(file.path), *file.aliases)}


class Resolver:
    def __init__(self, survey: Survey) -> None:
        self._paths: dict[str, list[str]] = {}
        self._endings: dict[str, list[str]] = {}
        self._nearest: dict[tuple[str, str], str] = {}
        self._aliases = {fold(alias): file.path for file in reversed(survey.files) for alias in file.aliases}
        every: Iterable[str] = {*(file.path for file in survey.files), *survey.skipped}
        for path in sorted(every, key=lambda path: (len(path), path)):
            parts = (folded := fold(path)).split("/")
            self._paths.setdefault(folded, []).append(path)
            for place in range(len(parts)):
                self._endings.setdefault("/".join(parts[place:]), []).append(path)

    def resolve(self, link: str, source: str = "") -> str | None:
        """The path from the vault's top wins, then a match under the source's folder, then the shortest."""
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
