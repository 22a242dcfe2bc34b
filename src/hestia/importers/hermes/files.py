"""The identity, the notes, skills, scripts, and the folders of notes that some people keep beside Hermes."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from hestia.importers import source
from hestia.importers.hermes.folder import Folder, words
from hestia.importers.records import Asset, LeftOut, Note, Record, Skill
from hestia.lib.errors import Refused
from hestia.lib.text import any_case, clean

_STOCK_SOUL = "You are Hermes Agent, an intelligent AI assistant created by Nous Research."
_STOCK_LENGTH = 520
_LESSONS = ("memory.md", "projects/", "domains/", "archive/")


def notes(folder: Folder) -> Iterator[Record]:
    for name in ("SOUL.md", "memories/MEMORY.md", "memories/USER.md"):
        yield from source.guarded(name, _note(folder, name))
    for name, _ in source.walk(folder / "memories"):
        if name.lower() not in ("memory.md", "user.md") and not name.endswith(".lock"):
            yield LeftOut(f"memories/{name}", "Hermes does not read it either; copy it into the vault")


def _note(folder: Folder, name: str) -> Iterator[Record]:
    text = source.text(folder / name)
    if name != "SOUL.md":
        lines = ["\0" if line.strip() == "§" else line for line in text.split("\n")]
        entries = [entry.strip() for entry in "\n".join(lines).split("\0") if entry.strip()]
        folder.notes |= {" ".join(entry.split()) for entry in entries}
        yield Note(name, "\n§\n".join(entries))
    elif text.startswith(_STOCK_SOUL) and len(text.strip()) <= _STOCK_LENGTH and "\n" not in text.strip():
        yield LeftOut(name, "it is the one that Hermes comes with")
    else:
        yield Note(name, text)


def skills(folder: Folder) -> Iterator[Record]:
    root, usage, bundled = folder / "skills", {}, set()
    try:
        usage = dict(source.json_file(root / ".usage.json") or {})
        bundled = {
            line.partition(":")[0].strip() for line in source.text(root / ".bundled_manifest").split("\n")
        }
    except source.FAULTS as error:
        yield LeftOut("the skills' pins and origins", source.reason(error))
    named = (str(path) for path in words(folder.setting("skills.external_dirs")))
    outside = [
        folder.path / path.replace("~", folder.options.user_home, path.startswith("~")) for path in named
    ]
    off = set(words(folder.setting("skills.disabled")))
    for top in (root, *outside, root / ".archive"):
        for path in _skill_folders(top):
            record = usage.get(path.name) if isinstance(usage.get(path.name), dict) else {}
            name, archived = clean(path.relative_to(top).as_posix()), top.name == ".archive"
            archived = archived or bool(off and off & {path.name, _stated_name(path)})
            yield from source.guarded(f"the skill {name}", _skill(path, name, archived, record, bundled))
    for path in (path for path in outside if not path.is_dir()):
        yield LeftOut(f"the skills in {path}", "there is no such folder")


def _stated_name(skill: Path) -> str:
    with suppress(*source.FAULTS):
        if found := re.search(r"(?m)^name:\s*(.+)", source.text(any_case(skill, "SKILL.md"))):
            return found[1].strip(" \r'\"")
    return ""


def _skill_folders(top: Path, depth: int = 0) -> Iterator[Path]:
    """A skill may be a link, as when it is kept in a repository. A category that is one is not followed."""
    for path in sorted(top.iterdir()) if top.is_dir() and depth < 8 else ():
        if path.is_dir() and not path.name.startswith(".") and path.name not in source.NOT_CONTENT:
            if os.path.lexists(any_case(path, "SKILL.md")) or path.is_symlink():
                yield path
            else:
                yield from _skill_folders(path, depth + 1)


def _skill(path: Path, name: str, archived: bool, record: Any, bundled: set[str]) -> Iterator[Record]:
    if not any_case(path, "SKILL.md").exists():
        raise Refused(source.LINK)
    files, left = source.tree(path, f"skills/{name}")
    origin: Literal["owner", "agent", "installed"] = (
        "agent" if record.get("created_by") == "agent" else "owner"
    )
    origin = "installed" if path.name in bundled else origin
    yield Skill(
        folder=name,
        files=files,
        archived=archived,
        pinned=bool(record.get("pinned")),
        origin=origin,
        created=source.moment(record.get("created_at")),
    )
    yield from left


def scripts(folder: Folder) -> Iterator[Record]:
    yield from _copied(folder / "scripts", "scripts")


def shelves(folder: Folder) -> Iterator[Record]:
    """They lie in the user's own folder, which is the one that holds `.hermes`."""
    beside = folder.path.parent if folder.path.name.startswith(".hermes") else Path(folder.options.user_home)
    for name, ours in (("nexus", "vault/nexus"), ("self-improving", "lessons")):
        places = (folder / name, *([beside / name] if folder.name == "default" else []))
        if path := next((path for path in places if path.is_dir()), None):
            yield from _copied(path, ours)


def _copied(top: Path, to: str) -> Iterator[Record]:
    hidden = set()
    for name, path in source.walk(top):
        if found := re.match(r"(?:[^/]+/)*?\.[^/]*", name):
            hidden.add(found[0])
        else:
            yield from source.guarded(f"{top.name}/{name}", _file(path, to, name))
    if hidden:
        yield LeftOut(", ".join(f"{top.name}/{name}" for name in sorted(hidden)), "hidden files stay behind")


def _file(path: Path | None, to: str, name: str) -> Iterator[Record]:
    if path is None:
        raise Refused(source.LINK)
    is_note, is_lesson = name.lower().endswith(".md"), name.lower().startswith(_LESSONS)
    if to == "lessons" and not (is_note and is_lesson):
        to = "vault/self-improving"
    if is_note and to != "scripts":
        yield Note(f"{to}/{name}", source.text(path))
    else:
        yield Asset(f"{to}/{name}", source.file(path))
