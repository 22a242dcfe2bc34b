"""Brings the index up to date with the log, the facts, the notes' entries and the folders of documents."""

import hashlib
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import apsw
from msgspec.structs import replace

from hestia.core.citations import SOURCES, whose_page, without_links
from hestia.core.ports.search import NoteEntry, SkippedFile
from hestia.lib.encoding import assumed
from hestia.lib.errors import Refused, StorageError
from hestia.lib.text import clean
from hestia.lib.words import words
from hestia.store import documents
from hestia.store.database import as_json, stamp
from hestia.store.index.tables import LISTED, Index, Item, Outdated, Scope
from hestia.store.index.wire import SCOPE_SHIFT
from hestia.store.registry import DELETED

Tell = Callable[[str, float], None]

_BATCH = 5000
# Only what the owner and the assistant said is indexed, not the prompts that Hestia gives itself.
_EVENTS = """
SELECT e.id, profile, session, time, kind, iif(grant_json ->> 'job' IS NULL, '', grant_json),
    iif(body ->> 'by' IS NOT 'hestia', body ->> 'text', ''), coalesce(body ->> 'name', ''),
    body ->> 'since'
FROM events e JOIN sessions s ON s.id = session WHERE kind IN ('user', 'assistant', 'undone')
"""
_FACTS = """
SELECT id, text, valid_from,
    (SELECT group_concat(substr(key, 3), ' ') FROM fact_keys k WHERE k.fact = f.id AND key LIKE 'w:%')
FROM facts f WHERE profile = ? AND valid_until IS NULL
"""


class Record:
    """`hestia.db`, to read. Its faults are never taken for the index's own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: apsw.Connection | None = None

    def rows(self, sql: str, *values: Any) -> list[Any]:
        try:
            if self._db is None:
                self._db = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READONLY)
                self._db.set_busy_timeout(30_000)
            return self._db.execute(sql, values).fetchall()
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise StorageError(f"{self.path} is damaged ({error}). Restore a copy of it.") from None
        except apsw.Error as error:
            raise StorageError(f"{self.path} cannot be read ({error}).") from None

    def close(self) -> None:
        if self._db:
            self._db.close()


def follow_log(index: Index, record: Record, tell: Tell) -> None:
    def landmark(event: int) -> str:
        return as_json(record.rows("SELECT seq, time, kind FROM events WHERE id = ?", event))

    start = done = index.get("event") or 0
    if done and index.get("landmark") != landmark(done):
        raise Outdated
    [(last,)] = record.rows("SELECT coalesce(max(id), 0) FROM events")
    while done < last:
        rows = record.rows(f"{_EVENTS} AND e.id > ? AND e.id <= ? ORDER BY e.id LIMIT ?", done, last, _BATCH)
        done = rows[-1][0] if len(rows) == _BATCH else last
        with index.db:
            _add_events(index, record, rows)
            index.set("event", done)
            index.set("landmark", landmark(done))
        tell("Indexing conversations", (done - start) / (last - start))
    follow_deletions(index, record)


def follow_deletions(index: Index, record: Record) -> None:
    """Takes a deleted profile's conversations from its name, which a new profile may now have."""
    deleted = f"profile LIKE '%{DELETED}%'"
    sql = f"SELECT (SELECT count(*) FROM sessions WHERE spoken AND {deleted}) + count(*) FROM counters WHERE {deleted}"
    if (count := record.rows(sql)[0][0]) != (index.get("deleted") or 0):
        rows = record.rows(
            f"SELECT id FROM events WHERE session IN (SELECT id FROM sessions WHERE {deleted})"
        )
        reread_events(index, record, [id for (id,) in rows])
        with index.db:
            index.rows("DELETE FROM state WHERE name LIKE 'facts %'")
            for id, scope in index.scopes().items():
                if scope.layer == "notes":  # Each profile's are indexed again at its next search.
                    index.drop(id)
            sql = f"SELECT DISTINCT profile FROM sessions WHERE {deleted}"
            for name in {former.partition(DELETED)[0] for (former,) in record.rows(sql)}:
                index.rows("DELETE FROM state WHERE name GLOB ?", f"hit {name} *")
            index.set("deleted", count)


def _add_events(index: Index, record: Record, rows: list[Any]) -> None:
    pending: list[Item] = []
    places: dict[str, int] = {}
    for row in rows:
        session, text, undone_since = row[2], row[6], row[8]
        if undone_since is not None:
            index.add(pending)
            pending, places = [], {}
            first = record.rows("SELECT id FROM events WHERE session = ? AND seq = ?", session, undone_since)
            sql = "SELECT id FROM items WHERE thread = ? AND role != '' AND origin >= ?"
            index.remove(id for (id,) in index.rows(sql, session, first[0][0] if first else 0))
        elif text and text.strip():
            if session not in places:
                sql = "SELECT coalesce(max(place), 0) FROM items WHERE thread = ?"
                places[session] = index.rows(sql, session)[0][0]
            places[session] += 1
            pending.append(_message(row, places[session]))
    index.add(pending)


def _message(row: Any, place: int) -> Item:
    id, profile, session, time, role, job_grant, text, name, _ = row
    scope = Scope("jobs" if job_grant else "conversations", profile, job_grant)
    return Item(
        scope=scope, thread=session, place=place, text=text, time=time, origin=id, role=role, speaker=name
    )


def text_of(index: Index, record: Record, id: int) -> str:
    """What an item's vector is made from. A passage is read under its file's name and its heading."""
    sql = "SELECT thread, origin, heading, text FROM items LEFT JOIN texts USING (id) WHERE id = ?"
    [(thread, origin, heading, text)] = index.rows(sql, id)
    if text is None:
        rows = record.rows("SELECT substr(body ->> 'text', 1, 10000) FROM events WHERE id = ?", origin)
        return str(rows[0][0] or "") if rows else ""
    return f"{Path(thread).stem} {heading}\n{text}" if "/" in thread else str(text)


def reread_events(index: Index, record: Record, events: Sequence[int]) -> None:
    sql = f"SELECT origin, id, place FROM items WHERE role != '' AND origin IN {LISTED}"
    known = {origin: (id, place) for origin, id, place in index.rows(sql, as_json(events))}
    rows = record.rows(f"{_EVENTS} AND e.id IN {LISTED}", as_json(list(known)))
    with index.db:
        index.remove(id for id, _ in known.values())
        index.add([_message(row, known[row[0]][1]) for row in rows if row[6]])


def follow_facts(index: Index, record: Record, profile: str, surely: bool = False) -> None:
    version = as_json(record.rows("SELECT value FROM counters WHERE profile = ? AND name = 'facts'", profile))
    if surely or index.get(f"facts {profile}") != version:
        scope = Scope("facts", profile)
        rows = record.rows(_FACTS, profile)
        items = [
            Item(
                scope=scope,
                thread=_key(r),
                place=0,
                text=r[1],
                time=r[2],
                origin=r[0],
                title=_unsaid(r[1], r[3] or ""),
            )
            for r in rows
        ]
        with index.db:
            _mirror(index, scope, items)
            index.set(f"facts {profile}", version)


def _unsaid(text: str, keys: str) -> str:
    """The words that a fact is found by and does not hold, such as "live" for "I moved to Ghent"."""
    stems = sorted(set(keys.split()) - words(text))
    # A key has lost any final "e", which the index's stemmer may keep.
    return " ".join(form for stem in stems for form in (stem, f"{stem}e"))


def follow_notes(index: Index, profile: str, notes: Sequence[NoteEntry]) -> None:
    scope = Scope("notes", profile)
    with index.db:
        _mirror(index, scope, [Item(scope, _key((n.ref, n.text)), 0, n.text, heading=n.ref) for n in notes])


def _key(content: object) -> str:
    return hashlib.sha256(as_json(content).encode()).hexdigest()[:32]


def _mirror(index: Index, scope: Scope, items: list[Item]) -> None:
    """Makes the scope hold just these items, whose threads are digests of their content."""
    known, wanted = index.threads(index.scope(scope)), {item.thread: item for item in items}
    index.remove(id for key, id in known.items() if key not in wanted)
    index.add([item for key, item in wanted.items() if key not in known])


def in_core(name: str) -> bool:
    return name.lower().startswith("core/")


def follow_shelf(index: Index, shelf: str, root: str, tell: Tell) -> list[SkippedFile]:
    """Indexes the files that changed. Returns those that cannot be searched."""
    if not Path(root).exists() and not index.rows("SELECT 1 FROM files WHERE root = ? LIMIT 1", root):
        return [SkippedFile(shelf, f"{root} does not exist.")] if shelf.startswith("@") else []
    stamps, skipped = documents.scan(Path(root))
    found = {s.name: (s.size, s.mtime_ns) for s in stamps}
    problems = [(file.name, file.reason) for file in skipped]
    rows = index.rows("SELECT name, size, changed FROM files WHERE root = ?", root)
    known = {name: (size, changed) for name, size, changed in rows}
    if reread := (index.get(f"encoding {root}") or "") != assumed():
        known = dict.fromkeys(known, (-1, -1))
    if stale := [name for name in known if found.get(name) != known[name]]:
        with index.db:
            threads = as_json([f"{root}/{name}" for name in stale])
            scopes = as_json([id for id, scope in index.scopes().items() if scope.owner == root])
            sql = f"SELECT id FROM items WHERE thread IN {LISTED} AND id >> {SCOPE_SHIFT} IN {LISTED}"
            index.remove(id for (id,) in index.rows(sql, threads, scopes))
            index.rows(f"DELETE FROM files WHERE root = ? AND name IN {LISTED}", root, as_json(stale))
    if reread:
        index.set(f"encoding {root}", assumed())
    fresh = [name for name in found if known.get(name) != found[name]]
    total = len(fresh)
    while fresh:
        items: list[Item] = []
        deadline = time.monotonic() + 0.25  # A command that ends sooner loses no more than this.
        with index.db:
            while fresh and len(items) < _BATCH and time.monotonic() < deadline:
                name = fresh.pop()
                try:
                    items += _read_file(index, shelf, root, name, *found[name])
                except OSError as error:
                    problems.append(
                        (name, documents.reason_of(error))
                    )  # It may pass, so the next search tries again.
            index.add(items)
        tell(f"Indexing {shelf}", 1 - len(fresh) / total)
    problems += index.rows("SELECT name, problem FROM files WHERE root = ? AND problem != ''", root)
    return [SkippedFile(clean(f"{shelf}/{name}"), clean(reason)) for name, reason in sorted(problems)]


def _read_file(index: Index, shelf: str, root: str, name: str, size: int, changed: int) -> list[Item]:
    path, problem = Path(root, name), ""
    try:
        passages = documents.passages(path)
    except Refused as error:
        passages, problem = [], clean(documents.reason_of(error, path))
    index.rows("INSERT INTO files VALUES (?, ?, ?, ?, ?)", root, name, size, changed, problem)
    part = "core" if in_core(name) else ""
    if shelf == "vault" and (profile := whose_page(name)):
        part = f"@{profile}"
        passages = [replace(one, text=without_links(one.text)) for one in passages]
        if name.split("/")[2:3] == [SOURCES]:  # What they quote is indexed already.
            passages = []
    scope = Scope("lessons" if shelf == "lessons" else "vault", root, part)
    items = []
    for place, passage in enumerate(passages):
        day, heading = passage.day, clean(passage.heading)
        # Just before noon in Greenwich, it is the same date in nearly every zone.
        when = stamp(datetime(day.year, day.month, day.day, 11, 59, tzinfo=UTC)) if day else changed // 1000
        title = f"{path.stem} {heading}"
        items.append(
            Item(scope, f"{root}/{name}", place, clean(passage.text), when, heading=heading, title=title)
        )
    return items
