"""What a folder of notes holds, and how its daily notes are set up."""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from hestia.config.config import Config
from hestia.core.ports.notes import DailyNotes, NoteFile, Survey, TaskSettings
from hestia.lib.errors import Refused
from hestia.lib.markdown import links_and_tags
from hestia.lib.properties import read_properties
from hestia.lib.text import read_text, replace_file
from hestia.store.documents import CACHES, SETTLED_NS, reason_of, scan

_Known = dict[str, tuple[int, NoteFile, str]]
"""By a note's path: when it was changed, what it holds, and what is amiss with it."""


def survey(root: Path, parse: bool, run: Path) -> Survey:
    """A note is read again only if its size or its time has changed."""
    stamps, passed_over = scan(root, everything=True)
    found = Survey([], {file.name: file.reason for file in passed_over}, not root.exists())
    if not parse:
        found.files.extend(NoteFile(stamp.name, stamp.size) for stamp in stamps)
        return found
    cache = run / CACHES.replace("*", f"{zlib.crc32(os.fsencode(root)):x}")
    known, kept, settled = _Known(), _Known(), time.time_ns() - SETTLED_NS
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.msgpack.decode(cache.read_bytes(), type=_Known)
    for stamp in stamps:
        entry = known.get(stamp.name)
        try:
            if not entry or (entry[0], entry[1].size) != (stamp.mtime_ns, stamp.size):
                entry = (stamp.mtime_ns, *_read(root, NoteFile(stamp.name, stamp.size)))
            if stamp.mtime_ns < settled:
                kept[stamp.name] = entry
        except (OSError, Refused) as error:
            entry = (0, NoteFile(stamp.name, stamp.size), reason_of(error, root / stamp.name))
        found.files.append(entry[1])
        if entry[2]:
            found.skipped[stamp.name] = entry[2]
    if kept != known:
        with suppress(OSError):
            replace_file(cache, msgspec.msgpack.encode(kept), 0o600)
    return found


def _read(root: Path, file: NoteFile) -> tuple[NoteFile, str]:
    if not file.is_note:
        return file, ""
    text = read_text(root / file.path)[0]
    properties = read_properties(text)
    links, tags = links_and_tags(text, properties)
    problem = properties.problem and f"Its properties are ignored: {properties.problem}."
    return NoteFile(file.path, file.size, tuple(properties.aliases), tuple(tags), tuple(links)), problem


def daily_notes(config: Config) -> DailyNotes:
    vault = config.vault
    path = vault / ".obsidian/daily-notes.json"
    try:
        saved = json.loads(read_text(path)[0].strip() or "{}")
        folder, form, template = ((saved.get(key) or "").strip() for key in ("folder", "format", "template"))
    except (FileNotFoundError, NotADirectoryError):
        # Opening Hestia's own vault in Obsidian does not move the daily notes that it has.
        begun = not config.settings.vault.path and (vault / "daily").is_dir()
        return DailyNotes("" if path.parent.is_dir() and not begun else "daily")
    except (OSError, Refused, ValueError, AttributeError, RecursionError):
        return DailyNotes(
            problem=f"{path} cannot be read. Set up Daily notes in Obsidian again, or delete it."
        )
    return DailyNotes(folder.strip("/"), form.strip("/") or "YYYY-MM-DD", template.strip("/"))


def task_settings(config: Config) -> TaskSettings:
    def setting(file: str, key: str) -> str:
        with suppress(OSError, Refused, ValueError, AttributeError, RecursionError):
            return str(json.loads(read_text(config.vault / ".obsidian" / file)[0]).get(key) or "").strip(" /")
        return ""

    templates = (
        "templates",
        setting("templates.json", "folder"),
        setting("plugins/templater-obsidian/data.json", "templates_folder"),
        setting("daily-notes.json", "template").removesuffix(".md"),
    )
    tasks = "plugins/obsidian-tasks-plugin/data.json"
    return TaskSettings(
        brackets=setting(tasks, "taskFormat") == "dataview",
        filter=setting(tasks, "globalFilter"),
        templates=tuple(filter(None, templates)),
    )
