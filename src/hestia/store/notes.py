"""The owner's Markdown files, with a history of what Hestia changed in them."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from hestia.app.folders import take_as_it_is
from hestia.config.config import Config
from hestia.core.changes import CAUSE, Change
from hestia.core.citations import PAGES, whose_page
from hestia.core.labels import OUTSIDE, OWNER, Label
from hestia.core.ports.notes import DailyNotes, NoteChange, Outline, Survey, TaskSettings, once_in_a_look
from hestia.core.receipts import of_note
from hestia.lib.encoding import SETTING_ADVICE, CannotHold, Form
from hestia.lib.errors import Conflict, Refused
from hestia.lib.lock import locked
from hestia.lib.single_flight import in_one_thread
from hestia.lib.splice import revised
from hestia.lib.text import MAX_NOTE_BYTES, clean, read_text, replace_file, split_lines
from hestia.store.changes import SqliteChanges
from hestia.store.database import Scope, Table, as_json, atomic, moment, stamp, threaded
from hestia.store.registry import Erasing, TableRules
from hestia.store.shelves import check_writable, locate
from hestia.store.untrusted import UntrustedLines, digests

_MOST_ATTACHED_BYTES = 20 * 2**20
RULES = (
    TableRules(
        name="note_changes",
        owner=f"iif(note LIKE 'vault/%' AND note NOT LIKE 'vault/{PAGES}/@%', '', profile)",
        erasing=Erasing(layer="history", name="changes to notes", texts=("note", "before", "after")),
        plain="profile why by source audience intended",
    ),
)


class SqliteNotes(Table):
    def __init__(self, db: Scope, config: Config) -> None:
        super().__init__(db)
        self._config = config
        self._untrusted = UntrustedLines(db)
        self._told: set[str] = set()

    async def read(self, name: str) -> tuple[str, Label]:
        lines = await self.lines(name)
        marked = any(label.marked for _, label in lines)
        return "".join(line for line, _ in lines), OUTSIDE if marked else OWNER

    @threaded
    def lines(self, name: str) -> list[tuple[str, Label]]:
        path = self._path(name)
        text, form = _read(path)
        if form.guessed and form.guess not in self._told:
            self._told.add(form.guess)
            self._config.warn(f"{form.guess} {SETTING_ADVICE}")
        lines = split_lines(text)
        marks = self._untrusted.of_lines(clean(str(path)), lines) if lines else []
        return [(line, OUTSIDE if marked else OWNER) for line, marked in zip(lines, marks, strict=True)]

    @threaded
    def attachment(self, name: str) -> bytes:
        if (path := self._path(name)).stat().st_size > _MOST_ATTACHED_BYTES:
            raise Refused(f"{name} is larger than {_MOST_ATTACHED_BYTES // 2**20} MB.")
        return path.read_bytes()

    @threaded
    def guess(self, name: str) -> str:
        with suppress(Refused, OSError):
            if (form := _read(self._path(name))[1]).guessed:
                return f"{replace(form, name=name).guess} {SETTING_ADVICE}"
        return ""

    @threaded
    def label(self, names: Sequence[str]) -> Label:
        for name in names if self._untrusted.exist() else ():
            with suppress(Refused):
                if self._untrusted.holds_outside(clean(str(self._path(name)))):
                    return OUTSIDE
        return OWNER

    @atomic
    def mark(self, name: str, lines: Sequence[str]) -> None:
        self._untrusted.plant(clean(str(self._path(name))), digests(lines))

    async def survey(self, folder: str, parse: bool) -> Survey:
        from hestia.store.survey import survey

        # Off the database's thread, which a large vault would hold for seconds.
        found = await in_one_thread(survey, self._path(folder), parse, self.db.home.run)
        files = [one for one in found.files if "@" not in one.path or self._is_open(f"{folder}/{one.path}")]
        return replace(found, files=files)

    def _is_open(self, name: str) -> bool:
        return not name.startswith("vault/") or whose_page(name.removeprefix("vault/")) in ("", self.profile)

    async def outlines(self) -> list[Outline]:
        from hestia.store.outlines import outlines

        root, cache = self._path("vault"), self.db.home.run / "outlines.cache"
        found = await once_in_a_look("outlines", lambda: in_one_thread(outlines, root, cache))
        return [one for one in found if not whose_page(one.path)]

    @threaded
    def task_settings(self) -> TaskSettings:
        from hestia.store.survey import task_settings

        return task_settings(self._config)

    @threaded
    def daily(self) -> DailyNotes:
        from hestia.store.survey import daily_notes

        return daily_notes(self._config)

    @threaded
    def names(self, folder: str) -> list[str]:
        root = self._path(folder)
        found = []
        for parent, folders, files in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            inside = Path(folder, Path(parent).relative_to(root)).as_posix()
            found += [f"{inside}/{name}" for name in files if name.lower().endswith(".md") and name[0] != "."]
        return sorted(filter(self._is_open, found))

    @threaded
    def write(
        self, name: str, before: str, after: str, why: str, by: str, label: Label, undoes: int | None = None
    ) -> None:
        with locked(self.db.home.run / "notes.lock"):
            self._reconcile()
            path = self._path(name)
            check_writable(self._config, name, path)
            current, form = _read(path)
            if current != before:
                raise Conflict(f"{name} was changed by someone else at the same time.")
            line, old, new = _changed_lines(before, after)
            data = _saved(path.read_bytes() if before else form.mark, form, after)
            if len(data) > MAX_NOTE_BYTES:
                raise Refused(f"{name} would pass {MAX_NOTE_BYTES // 2**20} MB, the limit for a note.")
            added = digests(split_lines(new)) - digests(split_lines(before)) if label.marked else set()
            with self.db.transaction():
                self._untrusted.plant(clean(str(path)), added)
                id = self._enter(name, of_note(name, old, new, made=not before), label, undoes)
                self.db.rows(
                    "INSERT INTO note_changes (id, profile, note, time, line, before, after, why, by, source, "
                    "audience, undoes, intended) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    *(id, self.profile, name, self.now(), line, old, new, why, by),
                    *(label.source, label.audience, undoes, _digest(after)),
                )
                self.db.rows("UPDATE changes SET ref = id WHERE id = ?", id)
            made = self.db.row("SELECT 1 FROM note_changes WHERE id = ? AND why = 'create'", undoes)
            if made and not after:
                path.unlink()
            else:
                replace_file(path, data)
            if name.startswith("vault/"):
                take_as_it_is(self._config, "vault")
            with self.db.transaction(sync=False):
                self._untrusted.follow(clean(str(path)))
                self.db.rows(
                    "UPDATE note_changes SET intended = NULL WHERE profile = ? AND intended IS NOT NULL",
                    self.profile,
                )

    @threaded
    def history(self, names: Sequence[str], limit: int, since: datetime | None = None) -> list[NoteChange]:
        with locked(self.db.home.run / "notes.lock"):
            self._reconcile()
        rows = self.db.rows(
            "SELECT id, note, time, line, before, after, why, by, source, audience, undoes, "
            "EXISTS (SELECT 1 FROM note_changes u WHERE u.undoes = c.id) FROM note_changes c "
            "WHERE profile = ? AND EXISTS (SELECT 1 FROM json_each(?) WHERE lower(note) = lower(value) "
            "OR (value LIKE '%/' AND instr(note, value) = 1)) AND time >= ? AND intended IS NULL "
            "ORDER BY id DESC LIMIT ?",
            *(self.profile, as_json(names), stamp(since) or 0, limit),
        )
        return [
            NoteChange(
                id=r[0],
                note=r[1],
                time=moment(r[2]),
                line=r[3],
                before=r[4],
                after=r[5],
                why=r[6],
                by=r[7],
                label=Label(r[8], r[9]),
                undoes=r[10],
                undone=bool(r[11]),
            )
            for r in rows
        ]

    def _enter(self, name: str, text: str, label: Label, undoes: int | None) -> int:
        cause = replace(CAUSE.get(), label=label)
        if (
            undoes
            and not cause.restores
            and (first := self.db.row("SELECT id FROM changes WHERE ref = ?", undoes))
        ):
            cause = replace(cause, undoes=first[0])
        return SqliteChanges(self.db).enter(Change("note", text, name), cause=cause)

    def _reconcile(self) -> None:
        """Settles a change whose process died between recording it and confirming that the file holds it."""
        sql = "SELECT id, note, intended FROM note_changes WHERE profile = ? AND intended IS NOT NULL"
        for id, name, intended in self.db.rows(sql, self.profile):
            try:
                reached = _digest(_read(self._path(name))[0]) == intended
            except (Refused, OSError):
                reached = False
            with self.db.transaction():
                if reached:
                    self.db.rows("UPDATE note_changes SET intended = NULL WHERE id = ?", id)
                else:
                    self.db.rows("DELETE FROM note_changes WHERE id = ?", id)

    def _path(self, name: str) -> Path:
        return locate(self._config, name)


def _read(path: Path) -> tuple[str, Form]:
    try:
        return read_text(path)
    except FileNotFoundError:
        return "", Form()


def _saved(data: bytes, form: Form, text: str) -> bytes:
    try:
        return revised(data, form, text)
    except CannotHold as error:
        if form.guessed:
            raise CannotHold(f"{error} If the guess is wrong: hestia config set encoding NAME") from None
        raise


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _changed_lines(before: str, after: str) -> tuple[int, str, str]:
    """Where the texts first differ, and what each holds from there to where they agree again."""
    old, new = split_lines(before), split_lines(after)
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    return head, "".join(old[head : len(old) - tail]), "".join(new[head : len(new) - tail])
