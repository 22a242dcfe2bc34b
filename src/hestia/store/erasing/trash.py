"""The old versions of files in the trash. One that is chosen goes whole."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from hestia.core.changes import MANIFEST
from hestia.lib.encoding import any_text
from hestia.lib.text import replace_file
from hestia.store.erasing.connection import Connection
from hestia.store.erasing.files import MAX_TEXT_BYTES
from hestia.store.erasing.ledger import Choice, Item, Ledger, id_of, surest
from hestia.store.erasing.outside import holds
from hestia.store.erasing.passages import Finder
from hestia.store.erasing.records import Redactor

_PROSE = ("", ".md", ".markdown", ".txt", ".ics", ".vcf")


class Trash:
    def __init__(self, db: Connection, finder: Finder) -> None:
        self._db, self._finder = db, finder
        self._found: list[tuple[Path, str, set[str]]] = []

    def search(self, ledger: Ledger) -> None:
        sql = "SELECT path, kept FROM file_steps WHERE profile = ? AND kept != ''"
        for path, name in self._db.rows(sql, self._db.home.profile):
            with suppress(FileNotFoundError):
                self._version(ledger, path, self._db.home.displaced / name)

    def _version(self, ledger: Ledger, path: str, kept: Path) -> None:
        found, inside = self._finder.passages(path), False
        if kept.lstat().st_size <= MAX_TEXT_BYTES and kept.is_file() and not kept.is_symlink():
            if Path(path).suffix.lower() in _PROSE:
                found += self._finder.passages(any_text(kept.read_bytes())[0].replace("\r\n ", ""))
            else:
                inside = holds(kept, self._finder)
        if found or inside:
            item = Item(
                id=id_of("trash", path, *(one.key for one in found)),
                layer="trash",
                place=path,
                text="\n".join(one.text for one in found) or "An old version, which may be the only one.",
                doubt=surest(found) if found else "own_file",
                fate="delete",
                keys={one.key for one in found},
                owners_file=True,
            )
            ledger.entry(item)
            self._found.append((kept, item.id, item.keys))

    def erase(self, choice: Choice) -> None:
        home, redactor = self._db.home, Redactor(self._finder, lambda one: one.key in choice.keys)
        for kept, id, keys in self._found:
            if id in choice.ids or (keys and keys <= choice.keys):
                kept.unlink(missing_ok=True)
        for manifest in home.displaced.glob(f"*/{MANIFEST}"):
            with suppress(OSError, ValueError):
                change, steps = before = json.loads(manifest.read_bytes())
                change = change | {name: redactor.text(change[name]) for name in ("text", "subject")}
                paths = ("{path}\n{to}".format(**{"to": ""} | step) for step in steps)
                steps = [step for step, path in zip(steps, paths, strict=True) if redactor.text(path) == path]
                if [change, steps] != before:
                    replace_file(manifest, json.dumps([change, steps]).encode(), 0o600)
        # A toolchain may have kept anything in its cache. The copies by which commands are compared are made again.
        for folder in (home.caches, home.displaced / "copies"):
            shutil.rmtree(folder, ignore_errors=True)
