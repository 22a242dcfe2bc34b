"""`index.db`: the items that can be found, their words and their vectors.

An item's id packs its scope, a serial number and the class of its length. So the list of ids that hold a
word is enough to check access and to score, and only the best items are ever looked up.
"""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import apsw
from msgspec import Struct

from hestia.core.ports.search import Layer
from hestia.encoder.files import EDITION
from hestia.store.database import as_json
from hestia.store.index import words
from hestia.store.index.wire import SCOPE_SHIFT

VERSION = 7
SIZE_BITS = 5
LISTED = "(SELECT value FROM json_each(?))"
SKETCH_BYTES = 56
_BLOCK = 1024
_SCHEMA = f"""
CREATE TABLE state (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE scopes (
    id INTEGER PRIMARY KEY, layer TEXT, owner TEXT, part TEXT, items INTEGER DEFAULT 0,
    words INTEGER DEFAULT 0, UNIQUE (layer, owner, part)
);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, thread TEXT, place INTEGER, origin INTEGER, time INTEGER, role TEXT,
    speaker TEXT, traits INTEGER
);
CREATE INDEX items_by_thread ON items (thread, place);
CREATE INDEX items_by_time ON items (time);
CREATE TABLE speakers (scope INTEGER, name TEXT, PRIMARY KEY (scope, name)) WITHOUT ROWID;
CREATE TABLE texts (id INTEGER PRIMARY KEY, heading TEXT, text TEXT);
CREATE TABLE files (
    root TEXT, name TEXT, size INTEGER, changed INTEGER, problem TEXT, PRIMARY KEY (root, name)
) WITHOUT ROWID;
CREATE TABLE pending (id INTEGER PRIMARY KEY, message INTEGER, time INTEGER);
CREATE INDEX pending_in_order ON pending (message, time DESC);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE brought (key TEXT UNIQUE, data BLOB);
CREATE TABLE sketches (block INTEGER PRIMARY KEY, data BLOB);
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', contentless_delete = 1, tokenize = "{words.TOKENIZER}"
);
CREATE VIRTUAL TABLE occurrences USING fts5vocab (words, instance);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, row);
PRAGMA user_version = {VERSION};
"""


class Outdated(Exception):
    """The index belongs to another version of Hestia, another encoder or another log."""


class Scope(Struct, frozen=True):
    """Items that a grant may read all of, or none of."""

    layer: Layer
    owner: str
    """A profile, or a folder of documents."""
    part: str = ""
    """The grant of a job's runs, or `core`."""


class Item(Struct):
    scope: Scope
    thread: str
    """What it is a part of: a session, a file, or itself."""
    place: int
    text: str
    time: int | None = None
    origin: int | None = None
    """Its row in `events` or `facts`. The text of anything else is kept here."""
    role: str = ""
    speaker: str = ""
    heading: str = ""
    title: str = ""
    """More words to find it by."""


def length_of(size: int) -> float:
    """About how many words an item of this class has."""
    return float(2 ** (size / 2))


def _size(id: int) -> int:
    return id & ((1 << SIZE_BITS) - 1)


def id_range(scope: int) -> tuple[int, int]:
    return scope << SCOPE_SHIFT, ((scope + 1) << SCOPE_SHIFT) - 1


class Index:
    """An open `index.db`. Whoever opens it holds the index's lock."""

    def __init__(self, path: Path) -> None:
        self.db = apsw.Connection(str(path))

    def prepare(self) -> None:
        self.db.set_busy_timeout(30_000)
        self.rows("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; PRAGMA mmap_size = 2000000000")
        if not self.rows("SELECT 1 FROM sqlite_schema LIMIT 1"):
            with self.db:
                self.rows(_SCHEMA)
                self.set("model", EDITION)
                self.set("scrubbed", os.urandom(8))
        if self.db.pragma("user_version") != VERSION or self.get("model") != EDITION:
            raise Outdated

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def get(self, name: str) -> Any:
        return self.db.execute("SELECT value FROM state WHERE name = ?", (name,)).get

    def set(self, name: str, value: Any) -> None:
        self.rows("INSERT OR REPLACE INTO state VALUES (?, ?)", name, value)

    def scopes(self) -> dict[int, Scope]:
        return {id: Scope(*rest) for id, *rest in self.rows("SELECT id, layer, owner, part FROM scopes")}

    def scope(self, scope: Scope) -> int:
        key = (scope.layer, scope.owner, scope.part)
        found = self.rows("SELECT id FROM scopes WHERE layer = ? AND owner = ? AND part = ?", *key)
        found = found or self.rows(
            "INSERT INTO scopes (layer, owner, part) VALUES (?,?,?) RETURNING id", *key
        )
        return int(found[0][0])

    def threads(self, scope: int) -> dict[str, int]:
        """The ids of a scope whose items stand alone."""
        return dict(self.rows("SELECT thread, id FROM items WHERE id BETWEEN ? AND ?", *id_range(scope)))

    def add(self, items: Sequence[Item]) -> None:
        if not items:
            return
        scopes = {scope: self.scope(scope) for scope in {item.scope for item in items}}
        items = sorted(items, key=lambda item: scopes[item.scope])  # FTS5 is quickest with rising ids.
        texts = [words.spaced(f"{item.title}\n{item.text}" if item.title else item.text) for item in items]
        first = self.get("serial") or 0
        ids = [
            scopes[item.scope] << SCOPE_SHIFT
            | serial << SIZE_BITS
            | min(31, round(2 * math.log2(len(text.split()) or 1)))
            for serial, (item, text) in enumerate(zip(items, texts, strict=True), first)
        ]
        self.set("serial", first + len(ids))
        self.db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", zip(ids, texts, strict=True))
        self.db.executemany(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (id, i.thread, i.place, i.origin, i.time, i.role, i.speaker, words.traits(i.text))
                for id, i in zip(ids, items, strict=True)
            ),
        )
        pending = ((id, bool(i.role), i.time) for id, i in zip(ids, items, strict=True))
        self.db.executemany("INSERT INTO pending VALUES (?, ?, ?)", pending)
        kept = [(id, i.heading, i.text) for id, i in zip(ids, items, strict=True) if not i.role]
        self.db.executemany("INSERT INTO texts VALUES (?, ?, ?)", kept)
        speakers = {(scopes[item.scope], item.speaker) for item in items if item.speaker}
        self.db.executemany("INSERT OR IGNORE INTO speakers VALUES (?, ?)", speakers)
        self._count(ids, 1)

    def remove(self, ids: Iterable[int]) -> None:
        if not (ids := sorted(ids)):
            return
        self.db.executemany("DELETE FROM words WHERE rowid = ?", ((id,) for id in ids))
        for table in ("items", "texts", "pending", "vectors"):
            self.rows(f"DELETE FROM {table} WHERE id IN {LISTED}", as_json(ids))
        self._sketch({id: bytes(SKETCH_BYTES) for id in ids})
        self._count(ids, -1)

    def drop(self, scope: int) -> None:
        self.remove(
            id for (id,) in self.rows("SELECT id FROM items WHERE id BETWEEN ? AND ?", *id_range(scope))
        )
        self.rows("DELETE FROM scopes WHERE id = ?", scope)

    def scrub(self) -> None:
        """Removes what deleting leaves behind: the words in old segments, and the free pages."""
        with self.db:
            self.rows("DELETE FROM brought")  # Nothing says which of them came from the erased text.
            self.set("scrubbed", os.urandom(8))
            self.rows(
                f"DELETE FROM speakers; INSERT INTO speakers SELECT DISTINCT id >> {SCOPE_SHIFT}, speaker "
                "FROM items WHERE speaker != ''; INSERT INTO words (words) VALUES ('optimize')"
            )
        self.rows("VACUUM")

    def add_vectors(self, made: dict[int, tuple[bytes, bytes]]) -> None:
        """Each item's vector and sketch."""
        self.db.executemany("INSERT INTO vectors VALUES (?, ?)", ((id, v) for id, (v, _) in made.items()))
        self.rows(f"DELETE FROM pending WHERE id IN {LISTED}", as_json(list(made)))
        self._sketch({id: sketch for id, (_, sketch) in made.items()})

    def vectors(self, ids: Iterable[int]) -> dict[int, bytes]:
        return dict(self.rows(f"SELECT id, data FROM vectors WHERE id IN {LISTED}", as_json(list(ids))))

    def _sketch(self, sketches: dict[int, bytes]) -> None:
        """Sketches lie in blocks, at the place of their serial number, so that all load in a moment."""
        blocks: dict[int, bytearray] = {}
        for id, sketch in sketches.items():
            block, slot = divmod((id % (1 << SCOPE_SHIFT)) >> SIZE_BITS, _BLOCK)
            if block not in blocks:
                stored = self.db.execute("SELECT data FROM sketches WHERE block = ?", (block,)).get
                blocks[block] = bytearray(stored or _BLOCK * SKETCH_BYTES)
            blocks[block][slot * SKETCH_BYTES : (slot + 1) * SKETCH_BYTES] = sketch
        for block, data in blocks.items():
            self.rows("DELETE FROM sketches WHERE block = ?", block)
            if any(data):
                self.rows("INSERT INTO sketches VALUES (?, ?)", block, bytes(data))
        self.set("revision", os.urandom(8))

    def _count(self, ids: list[int], sign: int) -> None:
        self.db.executemany(
            "UPDATE scopes SET items = items + ?, words = words + ? WHERE id = ?",
            ((sign, sign * round(length_of(_size(id))), id >> SCOPE_SHIFT) for id in ids),
        )
