"""Searches the tables, and erases from them as their rules say."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hestia.core import citations
from hestia.core.ports.erasure import PROFILES, Trace
from hestia.core.ports.log import REWRITTEN
from hestia.lib.encoding import any_text
from hestia.store import packing
from hestia.store.erasing.connection import Connection
from hestia.store.erasing.ledger import Choice, Item, Ledger, id_of, surest
from hestia.store.erasing.passages import GONE, Finder, Passage, all_passages, key_of
from hestia.store.erasing.records import Redactor
from hestia.store.registry import Erasing, Registry

_BATCH = 400
_LARGE = 1500
"""From this many bytes on, a value is searched once however often it is stored, as a job's prompt is."""
_REMEMBERED = 2000
_LOCK_SECONDS = 0.03
_LINE_GONE = re.compile(rf"(?m)^.*{re.escape(GONE)}.*\n?")
_LAST_SAID = "SELECT max(seq) FROM events WHERE session = ?1 AND kind = 'user' AND body ->> 'by' IS NULL"
_LEDGERS = ("charges", "task_changes", "totals")
"""Large tables that hold only ids and amounts."""
_FREE_TEXT = ("id", "why", "what", "address")
"""Of a table with rules for erasing, the other columns that words could get into."""
_ENTRIES = {"facts": ("text",), "jobs": ("prompt", "name")}
"""The tables whose rows are entries, with the fields that show one."""


class Tables:
    def __init__(self, db: Connection, registry: Registry, finder: Finder, quick: bool) -> None:
        """Format 13 stores each run's prompt. With `quick`, one of each length stands for the others."""
        self._quick = quick
        self._db, self._registry, self._finder = db, registry, finder
        self._profile = db.home.profile
        self._packs = bool(db.row("SELECT 1 FROM pragma_table_info('events') WHERE name = 'packed'"))
        """A copy in an older format does not."""
        self._verdicts: dict[tuple[int, bytes], tuple[bytes, bool]] = {}
        self._passages: dict[str, list[Passage]] = {}
        self._rows = defaultdict[str, dict[int, str]](dict)
        """Those that hold something. One that is an entry has its id."""
        self._said: dict[tuple[str, int], list[tuple[Item, bool]]] = {}
        self._aliases: dict[str, tuple[str, str]] = {}
        self.written: set[str] = set()
        """The keys of the lines that Hestia itself wrote into notes."""
        self.remaining: set[Trace] = set()

    def search(self, ledger: Ledger) -> None:
        sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' ORDER BY name"
        for (table,) in self._db.rows(sql):
            rules = self._registry.by_name.get(table)
            place = rules.erasing if rules else None
            kinds = dict(self._db.rows("SELECT name, type FROM pragma_table_info(?)", table))
            if place and not set(place.columns) <= set(kinds):  # A copy in an older format.
                place = None
            plain = [n for n, kind in kinds.items() if kind == "TEXT" and not (place and n in place.columns)]
            if place:
                for rowid in self._candidates(table, place):
                    self._row(ledger, table, place, rowid)
            if rules and not rules.follows and table not in _LEDGERS:
                self._leftovers(table, [name for name in plain if not place or name in _FREE_TEXT])
        self._derived_facts(ledger)
        self._find_aliases(ledger)

    def _columns(self, table: str, place: Erasing) -> tuple[str, ...]:
        return (packing.BODY,) if table == "events" and self._packs else place.columns

    def _candidates(self, table: str, place: Erasing) -> list[int]:
        values = [f"CAST(coalesce({name}, '') AS BLOB)" for name in self._columns(table, place)]
        if table == "events" and self._quick:
            return self._events_quickly(values[0])
        sql = f"SELECT rowid, {', '.join(values)} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
        found, after = set[int](), -1
        while rows := self._db.rows(sql, after, 20 if place.blobs else _BATCH):
            rowids, *columns = zip(*rows, strict=True)
            after = rowids[-1]
            for name, column in zip(place.columns, columns, strict=True):
                if name in place.blobs:
                    column = tuple(_as_text(value).encode(errors="replace") for value in column)
                found.update(rowids[at] for at in self._holding(column))
        return sorted(found)

    def _events_quickly(self, body: str) -> list[int]:
        sql = f"SELECT id, iif(kind = 'opened', x'', {body}), iif(kind = 'opened', octet_length(body), 0) "
        sql += "FROM events WHERE id > ? ORDER BY id LIMIT ?"
        found, prompts, after = list[int](), dict[int, int](), -1
        while rows := self._db.rows(sql, after, _BATCH):
            ids, bodies, lengths = zip(*rows, strict=True)
            after = ids[-1]
            prompts.update(zip(lengths, ids, strict=True))
            found += [ids[at] for at in self._holding(bodies)]
        for id in prompts.values():
            if self._finder.may_hold(self._db.row(f"SELECT {body} FROM events WHERE id = ?", id)[0]):
                found.append(id)
        return sorted(set(found))

    def _among(self, values: Sequence[bytes], places: list[int]) -> Iterator[int]:
        """Searches many at once, and looks closer only where it finds something."""
        if not self._finder.may_hold(b"\n".join([values[at] for at in places])):
            return
        if len(places) == 1:
            yield places[0]
            return
        step = len(places) // 8 + 1 if len(places) > 8 else 1
        for start in range(0, len(places), step):
            yield from self._among(values, places[start : start + step])

    def _holding(self, values: Sequence[bytes]) -> Iterator[int]:
        sizes = list(map(len, values))
        yield from self._among(values, [at for at, size in enumerate(sizes) if 0 < size < _LARGE])
        for at in [at for at, size in enumerate(sizes) if size >= _LARGE]:
            value = values[at]
            known = self._verdicts.get(key := (len(value), value[_LARGE // 2 : _LARGE // 2 + 24]))
            if not known or known[0] != value:
                if len(self._verdicts) > _REMEMBERED:
                    self._verdicts.clear()
                known = self._verdicts[key] = (value, self._finder.may_hold(value))
            if known[1]:
                yield at

    def _read(self, table: str, place: Erasing, rowid: int) -> tuple[str, dict[str, str]]:
        columns = ", ".join(self._columns(table, place))
        sql = f"SELECT {self._registry.owner_of(table)}, {columns} FROM {table} WHERE rowid = ?"
        owner, *values = self._db.row(sql, rowid) or ("", *[""] * len(place.columns))
        return owner, dict(zip(place.columns, map(_as_text, values), strict=True))

    def _found_in(self, value: str, is_json: bool) -> list[Passage]:
        if (found := self._passages.get(value)) is None:
            seen = dict[str, Passage]()
            redactor = Redactor(self._finder, lambda one: seen.setdefault(one.key, one) is None)
            (redactor.json if is_json else redactor.text)(value)
            if len(self._passages) > _REMEMBERED:
                self._passages.clear()
            found = self._passages[value] = list(seen.values())
        return found

    def _row(self, ledger: Ledger, table: str, place: Erasing, rowid: int) -> None:
        owner, values = self._read(table, place, rowid)
        found = [
            one for name, value in values.items() for one in self._found_in(value, name in place.records)
        ]
        if not found:
            return
        if owner not in ("", self._profile):
            if not all(one.doubt for one in found):
                self.remaining.add(Trace(PROFILES, owner, ""))
            return
        self._rows[table][rowid] = ""
        if table in _ENTRIES:
            ledger.entry(self._entry(table, place, rowid, json.loads(values[place.records[0]]), found))
        elif table == "events":
            self._event(ledger, rowid, values["body"], found)
        else:
            for one in found:
                ledger.passage(place.layer, place.name, one)
        if (
            table == "note_changes"
            and self._db.row("SELECT by FROM note_changes WHERE id = ?", rowid)[0] != "you"
        ):
            self.written.update(one.key for one in self._found_in(values["after"], False))

    def _entry(self, table: str, place: Erasing, rowid: int, record: Any, found: list[Passage]) -> Item:
        text = next(filter(None, (record.get(name) for name in _ENTRIES[table])), "")
        shown = self._finder.passages(text)
        item = Item(
            id=id_of(table, key_of(text), record["id"] if table == "jobs" else ""),
            layer=place.layer,
            place=f"fact {rowid}" if table == "facts" else f"job {record['id']}",
            text=text,
            doubt=surest(shown or found),
            keys={one.key for one in found} | {key_of(text)},
        )
        if table == "facts":
            item.cited_as.add(citations.of_fact(rowid))
            item.echoes.update(() if shown else [text])
            for message, alone in self._said.get((record.get("session"), record.get("seq")), ()):
                if alone or shown:
                    item.source = message.id
                if not found:
                    item.doubt = message.doubt if alone else "derived"
        self._rows[table][rowid] = item.id
        return item

    def _event(self, ledger: Ledger, rowid: int, body: str, found: list[Passage]) -> None:
        sql = "SELECT session, seq, kind, date(time / 1000000, 'unixepoch') FROM events WHERE id = ?"
        session, seq, kind, day = self._db.row(sql, rowid)
        record = json.loads(body) if kind in ("user", "assistant") else {}
        text = record.get("text", "") if record.get("by") != "hestia" else ""
        said = {one.key for one in self._found_in(text, False)}
        for one in found:
            item = ledger.passage("conversations", f"{day}, session {session}", one, one.key in said)
            if one.key in said and kind == "user":
                item.cited_as.add(citations.of_message(session, seq))
                self._said.setdefault((session, seq), []).append((item, len(all_passages(text)) == 1))

    def _derived_facts(self, ledger: Ledger) -> None:
        """Those that were read from a message that holds the words, and do not hold them."""
        place = self._registry.by_name["facts"].erasing
        sql = "SELECT id, fact FROM facts WHERE session IN (SELECT value FROM json_each(?))"
        for rowid, fact in self._db.rows(sql, json.dumps(list({session for session, _ in self._said}))):
            record = json.loads(fact)
            if (
                place
                and rowid not in self._rows["facts"]
                and (record["session"], record.get("seq")) in self._said
            ):
                ledger.entry(self._entry("facts", place, rowid, record, []))

    def _find_aliases(self, ledger: Ledger) -> None:
        """They are stored in small letters, so their letter case says nothing."""
        sql = f"SELECT alias, entity FROM aliases WHERE {self._registry.owner_of('aliases')} IN ('', ?)"
        for alias, entity in self._db.rows(sql, self._profile):
            if found := self._finder.passages(text := f"{alias} = {entity}"):
                doubt = "" if surest(found) == "case" else surest(found)
                id = id_of("aliases", text)
                ledger.entry(
                    Item(id=id, layer="facts", place="aliases", text=text, doubt=doubt, keys={key_of(text)})
                )
                self._aliases[id] = (alias, entity)

    def _leftovers(self, table: str, columns: list[str]) -> None:
        for column in columns:
            sql = f'SELECT CAST(group_concat("{column}", char(10)) AS BLOB) FROM {table}'
            if not self._finder.may_hold(self._db.row(sql)[0] or b""):
                continue
            sql = f'SELECT DISTINCT {self._registry.owner_of(table)}, "{column}" FROM {table}'
            for owner, value in self._db.rows(sql):
                if owner in ("", self._profile) and any(
                    not p.doubt for p in self._finder.passages(value or "")
                ):
                    told = "It is in an id, or in a record's own structure."
                    self.remaining.add(Trace("database", f"{table}.{column}", told))

    def last_said(self, session: str) -> list[str]:
        seq = self._db.row(_LAST_SAID, session)[0]
        return [item.id for item, _ in self._said.get((session, seq), ())]

    def erase(self, choice: Choice, session: str = "") -> list[int]:
        """Returns the events that changed. In the latest turn of `session`, every passage goes."""
        sql = f"SELECT id FROM events WHERE session = ?1 AND seq >= ({_LAST_SAID})"
        asking = {("events", id) for (id,) in self._db.rows(sql, session)}
        sql = "SELECT rowid FROM asks WHERE session = ? ORDER BY rowid DESC LIMIT 1"
        asking |= {("asks", id) for (id,) in self._db.rows(sql, session)}
        chosen = Redactor(self._finder, lambda one: one.key in choice.keys)
        every = Redactor(self._finder, lambda one: True)
        work = [(table, rowid, id) for table, rows in self._rows.items() for rowid, id in rows.items()]
        events = []

        def erase_row(table: str, rowid: int, id: str) -> None:
            if id in choice.ids:
                self._delete(table, rowid)
            elif not id and self._redact(
                table, rowid, every if (table, rowid) in asking else chosen, session
            ):
                events.extend([rowid] if table == "events" else [])

        self._briefly(work, erase_row)
        with self._db.transaction():
            own = f"{self._registry.owner_of('aliases')} IN ('', ?)"
            for pair in (pair for id, pair in self._aliases.items() if id in choice.ids):
                self._db.rows(
                    f"DELETE FROM aliases WHERE {own} AND alias = ? AND entity = ?", self._profile, *pair
                )
            if choice.ids & {*self._aliases, *self._rows["facts"].values()}:
                sql = "UPDATE counters SET value = value + 1 WHERE name = 'facts' AND profile = ?"
                self._db.rows(sql, self._profile)
        return events

    def _briefly(self, work: list[Any], step: Callable[..., None]) -> None:
        """In transactions so short that a chat can go on writing."""
        work = work[::-1]
        while work:
            with self._db.transaction():
                until = time.monotonic() + _LOCK_SECONDS
                step(*work.pop())
                while work and time.monotonic() < until:
                    step(*work.pop())
            self._db.let_others_in()

    def _delete(self, table: str, rowid: int) -> None:
        if table == "jobs" and self._db.row("SELECT 1 FROM sqlite_schema WHERE name = 'watches'"):
            self._db.rows("DELETE FROM watches WHERE job = (SELECT id FROM jobs WHERE rowid = ?)", rowid)
        self._db.rows(f"DELETE FROM {table} WHERE rowid = ?", rowid)

    def _rewrite_note_change(self, id: int, kept: dict[str, str]) -> None:
        """Whole lines go, as from the note itself, so that the rest can still be undone."""
        before, after = (_LINE_GONE.sub("", kept[name]) for name in ("before", "after"))
        if before.strip() != after.strip():
            sql = "UPDATE note_changes SET note = ?, before = ?, after = ? WHERE id = ?"
            self._db.rows(sql, kept["note"], before, after, id)
        else:
            self._db.rows("UPDATE note_changes SET undoes = NULL WHERE undoes = ?", id)
            self._db.rows("DELETE FROM note_changes WHERE id = ?", id)

    def _redact(self, table: str, rowid: int, redactor: Redactor, session: str) -> bool:
        place = self._registry.by_name[table].erasing
        assert place
        values = self._read(table, place, rowid)[1]
        kept = {n: (redactor.json if n in place.records else redactor.text)(v) for n, v in values.items()}
        if not (changed := {name: value for name, value in kept.items() if value != values[name]}):
            return False
        if table == "note_changes":
            self._rewrite_note_change(rowid, kept)
        elif table == "audit":
            self._db.rows("UPDATE audit SET detail = NULL WHERE id = ?", rowid)
        elif place.whole:
            self._delete(table, rowid)
        else:
            changes = ", ".join(f"{name} = ?" for name in changed)
            changes += ", packed = NULL" if table == "events" and self._packs else ""
            self._db.rows(f"UPDATE {table} SET {changes} WHERE rowid = ?", *changed.values(), rowid)
        if table == "asks":
            self._db.rows("UPDATE asks SET state = 'denied' WHERE rowid = ? AND kind = 'staged'", rowid)
        elif table in ("events", "prompts"):
            # A worker still has the text in memory and would send it again, so it must start from the log.
            which = (
                "id = ?"
                if table == "events"
                else "prompt = ? AND session IN (SELECT id FROM sessions WHERE holder NOT NULL)"
            )
            self._db.rows(
                f"UPDATE sessions SET epoch = epoch + 1, holder = NULL, lease_until = {REWRITTEN} "
                f"WHERE id IN (SELECT session FROM events WHERE {which}) AND id != ?",
                *(rowid, session),
            )
        return True


def _as_text(value: Any) -> str:
    return any_text(value)[0] if isinstance(value, bytes) else value or ""
