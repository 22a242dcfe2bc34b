"""Searches the files of a home and its vault, and erases from them. Code is named, and never rewritten."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from hestia.core import citations
from hestia.core.ports.erasure import PROFILES, Doubt, Fate, Trace
from hestia.lib.encoding import Form
from hestia.lib.errors import Refused, explain
from hestia.lib.splice import revised
from hestia.lib.text import clean, decode, read_text, replace_file
from hestia.store.erasing.connection import Connection
from hestia.store.erasing.ledger import Choice, Item, Ledger, id_of, surest
from hestia.store.erasing.notes import Part, note_without, parts_of_calendar, parts_of_note
from hestia.store.erasing.outside import history, holds
from hestia.store.erasing.passages import PLAIN, Finder, Passage, all_passages, key_of, without
from hestia.store.erasing.records import Redactor
from hestia.store.erasing.walk import File
from hestia.store.erasing.words import Words
from hestia.store.untrusted import UntrustedLines

MAX_TEXT_BYTES = 64 * 2**20
_MEDIA = re.compile(r"(?i)\.(gguf|safetensors|onnx|mp[34]|m4a|mov|mkv|webm|ogg|wav|jpe?g|png|gif|webp|heic)$")
_BLOCK = re.compile(rf" \^({citations.PREFIX}\w+)$")
_CODE = "Code, data and an app's files are never rewritten."


class Files:
    def __init__(self, db: Connection, finder: Finder, text: str, recorded_as: Callable[[str], str]) -> None:
        """`recorded_as` gives the path by which the database knows a file."""
        self._db, self._finder, self._text, self._recorded_as = db, finder, text, recorded_as
        self._marks = UntrustedLines(cast(Any, db))
        self._found: list[File] = []
        self._named: list[tuple[File, Item]] = []
        self.remaining: set[Trace] = set()

    def search(self, ledger: Ledger, files: Iterable[File], written: set[str]) -> None:
        for file in files:
            try:
                if file.name.endswith(".git"):
                    if self._text and (trace := history(Path(file.path), self._text)):
                        self._leave(file, trace.why)
                    continue
                self._contents(ledger, file, written)
                self._name(ledger, file)
            except (FileNotFoundError, IsADirectoryError):
                self._name(ledger, file)
            except OSError as error:
                if not file.profile:
                    self._leave(file, f"It could not be searched. {explain(error)}")

    def _leave(self, file: File, why: str) -> None:
        trace = (
            Trace(PROFILES, file.profile, "") if file.profile else Trace(file.layer, clean(file.path), why)
        )
        self.remaining.add(trace)

    def _read(self, file: File) -> tuple[bytes, str, Form] | None:
        """Nothing if it cannot hold what is wanted. Raises Refused if it is no text."""
        descriptor = os.open(file.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            if (size := os.fstat(descriptor).st_size) > MAX_TEXT_BYTES or file.name.lower().endswith(".pdf"):
                raise Refused("")
            data = os.read(descriptor, size + 1)
        finally:
            os.close(descriptor)
        if file.treatment != "calendar" and _is_utf8(data) and not self._finder.may_hold(data):
            return None
        return data, *decode(data, file.name)

    def _contents(self, ledger: Ledger, file: File, written: set[str]) -> None:
        if file.treatment == "folder" or (
            file.treatment == "never" and (not self._text or _MEDIA.search(file.name))
        ):
            return
        try:
            if not (read := self._read(file)):
                return
        except Refused:
            if self._text and holds(Path(file.path), self._finder):
                self._leave(file, file.why if file.why == "A copy." else "It cannot be edited as text.")
            return
        if file.treatment == "never":
            if any(not one.doubt or not file.profile for one in self._finder.passages(read[1])):
                self._leave(file, file.why)
            return
        self._found.append(file)
        if file.treatment == "record":
            place = clean(file.path)
            _record_without(
                file, read[1], Redactor(self._finder, lambda p: not ledger.passage(file.layer, place, p))
            )
            return
        for part in self._parts(file, read[1]):
            if part.kind == "code" and file.layer != "notes":
                self._leave(file, _CODE)
            elif not (part.kind == "property" and file.layer == "skills" and part.text.startswith("name:")):
                ledger.entry(_item(file, part, written))

    def _parts(self, file: File, text: str) -> list[Part]:
        return (parts_of_calendar if file.treatment == "calendar" else parts_of_note)(text, self._finder)

    def _name(self, ledger: Ledger, file: File) -> None:
        name = file.name.rpartition("/")[2]
        if not self._finder.may_hold(name.encode(errors="replace")) or file.profile:
            return
        is_folder = Path(file.path).is_dir()
        stem = name if is_folder else Path(name).stem
        if not (found := self._finder.passages(stem)):
            return
        is_skill = is_folder and Path(file.path, "SKILL.md").exists() and file.layer == "skills"
        if not is_skill and (file.treatment == "never" or file.layer not in ("vault", "lessons")):
            self._leave(file, "Its name holds it.")
            return
        is_all = not isinstance(self._finder, Words) or not key_of(self._finder.masked(stem, ""))
        fate: Fate = "delete" if is_skill or (is_all and not is_folder) else "rename"
        doubt: Doubt = surest(found) or ("" if _is_page(file) or file.layer == "lessons" else "own_file")
        item = Item(
            id=id_of("name", file.name),
            layer=file.layer,
            place=clean(file.path),
            text=f"The skill {stem}" if is_skill else clean(name),
            doubt=doubt,
            fate=fate,
            keys={found[0].key, key_of(file.name), key_of(file.path)},
            owners_file=True,
        )
        if fate == "delete":  # Copies of what it holds go too.
            inside = (one for one in ledger.entries() if f"{one.place}/".startswith(f"{item.place}/"))
            item.keys.update(key for one in inside for key in one.keys)
        if fate == "delete" and _is_page(file):  # The journal holds its other lines.
            lines = all_passages(read_text(Path(file.path))[0])
            item.echoes.update(one.text for one in lines if citations.PREFIX in one.text)
        ledger.entry(item)
        self._named.append((file, item))

    def erase(self, choice: Choice) -> bool:
        changed = False
        for file in self._found:
            with suppress(FileNotFoundError, Refused):
                changed |= self._erase_in(file, choice)
        for file, item in self._named:
            if item.id in choice.ids and os.path.lexists(file.path):
                (self._rename if item.fate == "rename" else self._delete)(file)
                changed = True
        return changed

    def _erase_in(self, file: File, choice: Choice) -> bool:
        if not (read := self._read(file)):
            return False
        data, before, form = read
        if file.treatment == "record":
            after = _record_without(file, before, Redactor(self._finder, lambda one: one.key in choice.keys))
        else:
            parts = [part for part in self._parts(file, before) if _id(file, part) in choice.ids]
            if file.treatment == "calendar":
                after = without(before, [(part.start, part.end) for part in parts], "")
            else:
                after = note_without(before, parts, self._finder.passages)
        if after == before:
            return False
        if file.layer == "logs":
            Path(file.path).write_bytes(revised(data, form, after))  # In place, since the daemon has it open.
            return True
        real = clean(self._recorded_as(os.path.realpath(file.path)))
        with self._db.transaction():
            self._marks.carry(real, before, after)
        replace_file(Path(file.path), revised(data, form, after))
        with self._db.transaction():
            self._marks.follow(real)
        return True

    def _delete(self, file: File) -> None:
        path = Path(file.path)
        if path.is_dir():
            self._drop_skill(path.name)
            shutil.rmtree(path)
        else:
            path.unlink()
        with self._db.transaction():
            self._marks.drop(clean(self._recorded_as(file.path)))

    def _drop_skill(self, name: str) -> None:
        home = self._db.home
        for kept in home.folder.glob("archive/*/kept.json"):
            if f'/{name}"'.encode() in kept.read_bytes():
                shutil.rmtree(kept.parent)
        with self._db.transaction():
            self._db.rows("DELETE FROM skill_records WHERE profile = ? AND name = ?", home.profile, name)
            self._db.rows("DELETE FROM skill_uses WHERE profile = ? AND skill = ?", home.profile, name)

    def _rename(self, file: File) -> None:
        path = Path(file.path)
        stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix)
        stem = self._finder.masked(stem, PLAIN) if isinstance(self._finder, Words) else PLAIN
        number = 1
        while os.path.lexists(to := path.with_name(stem + (f" {number}" if number > 1 else "") + suffix)):
            number += 1
        old, new = (clean(self._recorded_as(str(one))) for one in (path, to))
        with self._db.transaction():
            self._marks.copy(old, new)
        path.rename(to)
        with self._db.transaction():
            self._marks.drop(old)


def _is_utf8(data: bytes) -> bool:
    try:
        return b"\0" not in data and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


def _is_page(file: File) -> bool:
    return file.name.startswith("vault/") and bool(citations.whose_page(file.name.removeprefix("vault/")))


def _id(file: File, part: Part) -> str:
    return id_of(file.name, key_of(part.text) or part.found[0].key)


def _item(file: File, part: Part, written: set[str]) -> Item:
    keys = {one.key for one in part.found}
    is_owners = file.treatment == "own" and not keys <= written
    text = part.text or "\n".join(one.text for one in part.found)
    rest: list[Passage] = all_passages(text) if file.treatment == "memory" else []
    return Item(
        id=_id(file, part),
        layer=file.layer,
        place=clean(file.path),
        text=text,
        doubt=surest(part.found) or ("own_file" if is_owners else ""),
        keys=keys,
        # A short line could as well be a copy of something else.
        echoes={
            one.text for one in rest if one.key.count(" ") > 1 and not any(one.key in key for key in keys)
        },
        cited_as={citations.of_note(text)} if file.layer == "notes" else set(_BLOCK.findall(text)),
        owners_file=is_owners,
    )


def _record_without(file: File, text: str, redactor: Redactor) -> str:
    if file.name.endswith(".history"):
        return "".join(f"{line}\n" for line in text.splitlines() if redactor.json(line) == line)
    return redactor.json(text) if file.name.endswith(".json") else redactor.text(text)
