"""Facts, the keys that they are found by, and how far the owner's messages have been read for more."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.core.changes import CAUSE, Change
from hestia.core.facts import Fact, Facts, Known, Utterance
from hestia.core.receipts import of_facts
from hestia.lib.errors import Conflict, NotFound
from hestia.store.changes import SqliteChanges
from hestia.store.database import Table, as_json, atomic, moment, stamp, threaded
from hestia.store.registry import SHARED, STAY, Erasing, TableRules

RULES = (
    TableRules(name="skipped_messages", owner=SHARED, profile_deleted=STAY),
    TableRules(
        name="facts",
        erasing=Erasing(layer="facts", name="facts", records=("fact",), whole=True),
        plain="profile text source session",
        follows=True,
        session_pruned=STAY,
    ),
    TableRules(
        name="fact_keys",
        owner="(SELECT profile FROM facts WHERE id = fact_keys.fact)",
        plain="key",
        follows=True,
        profile_deleted=STAY,
    ),
    TableRules(name="aliases", plain="profile alias entity", follows=True),
)

_STANDS = (
    "NOT EXISTS (SELECT 1 FROM events u WHERE u.session = e.session AND u.seq > e.seq "
    "AND u.kind = 'undone' AND u.body ->> 'since' <= e.seq)"
)
_FACT = "SELECT id, fact FROM facts WHERE profile = ?"


class SqliteFacts(Table):
    @threaded
    def known(self) -> Known:
        aliases = self.db.rows("SELECT alias, entity FROM aliases WHERE profile = ?", self.profile)
        return Known(self._counter("facts"), dict(aliases))

    @threaded
    def get(self, id: int) -> Fact:
        if row := self.db.row(f"{_FACT} AND id = ?", self.profile, id):
            return _fact(row)
        raise NotFound(f"There is no fact {id}. `hestia facts list --history` shows them.")

    @threaded
    def all(self, dated: bool = False) -> list[Fact]:
        only = "AND dated AND valid_until IS NULL" if dated else ""
        return [_fact(row) for row in self.db.rows(f"{_FACT} {only} ORDER BY id", self.profile)]

    @threaded
    def keyed(self, keys: Sequence[str], limit: int) -> list[Fact]:
        rows = self.db.rows(
            "SELECT id, facts.fact FROM (SELECT fact AS id, count(*) AS shared FROM fact_keys "
            "WHERE key IN (SELECT value FROM json_each(?)) GROUP BY fact) JOIN facts USING (id) "
            "WHERE profile = ? ORDER BY shared DESC, valid_until IS NOT NULL, id DESC LIMIT ?",
            *(as_json(keys), self.profile, limit),
        )
        return [_fact(row) for row in rows]

    @atomic
    def save(
        self, revision: int, facts: Sequence[tuple[Fact, Sequence[str]]], aliases: Mapping[str, str]
    ) -> list[Fact]:
        if self._counter("facts") != revision:
            raise Conflict("The facts were changed by someone else at the same time.")
        self._set("facts", revision + 1)
        for alias, entity in aliases.items():
            self.db.rows("INSERT OR REPLACE INTO aliases VALUES (?, ?, ?)", self.profile, alias, entity)
        rows = [self.db.row(f"{_FACT} AND id = ?", self.profile, fact.id) for fact, _ in facts]
        saved = [self._write(fact, keys) for fact, keys in facts]
        pairs = [(_fact(row) if row else None, fact) for row, fact in zip(rows, saved, strict=True)]
        if changed := [(old, new) for old, new in pairs if old != new and not _only_read(old, new)]:
            self._enter(changed)
        return saved

    def _enter(self, changed: list[tuple[Fact | None, Fact]]) -> None:
        text, first = of_facts(changed), changed[0][1]
        cause = replace(CAUSE.get(), label=CAUSE.get().label | first.label)
        if (
            cause.by == "hestia" and first.session and first.seq
        ):  # It goes with the message that it was read from.
            cause = replace(cause, session=first.session, turn=first.seq)
        change = Change("facts", text or f"Fact confirmed: {first.text}", quiet=not text)
        SqliteChanges(self.db).enter(change, as_json(changed), cause)

    @threaded
    def used(self, ids: Sequence[int]) -> None:
        with self.db.transaction(sync=False):
            self.db.rows(
                "UPDATE facts SET fact = json_set(fact, '$.uses', coalesce(fact ->> 'uses', 0) + 1, '$.used', ?) "
                "WHERE profile = ? AND id IN (SELECT value FROM json_each(?))",
                *(self.db.clock.now().isoformat(), self.profile, as_json(ids)),
            )

    @threaded
    def unread(self, limit: int) -> list[Utterance]:
        # Imported history is left out: reading years of it with a model would be a bill that nobody asked for.
        # `by` is stored only when it is not the owner, as for what a card, a room or a job says.
        rows = self.db.rows(
            "SELECT e.id, session, seq, time, body ->> 'text' FROM sessions s CROSS JOIN events e "
            "ON e.session = s.id WHERE profile = ?1 AND spoken AND s.source != 'import' "
            "AND updated >= coalesce((SELECT time FROM events WHERE id = ?2), 0) - 86400000000 "
            "AND e.id > ?2 AND kind = 'user' AND body IS NOT NULL AND body ->> 'by' IS NULL "
            # What an outside memory sent along marks a message, whose own words are still the owner's.
            "AND (e.source = 'owner' OR body ->> 'provider' IS NOT NULL) "
            f"AND {_STANDS} ORDER BY e.id LIMIT ?3",
            *(self.profile, self._counter("extracted"), limit),
        )
        return _utterances(rows)

    @threaded
    def said(self, after: int, since: datetime, limit: int) -> list[Utterance]:
        rows = self.db.rows(
            "SELECT e.id, session, seq, time, body ->> 'text' FROM sessions s CROSS JOIN events e "
            "ON e.session = s.id WHERE profile = ?1 AND spoken AND updated >= ?3 AND time >= ?3 AND e.id > ?2 "
            "AND kind = 'user' AND body IS NOT NULL AND body ->> 'by' IS NULL "
            "AND (e.source = 'owner' OR body ->> 'provider' IS NOT NULL AND body ->> 'typed' IS body ->> 'text') "
            f"AND {_STANDS} ORDER BY e.id LIMIT ?4",
            *(self.profile, after, stamp(since), limit),
        )
        return _utterances(rows)

    @atomic
    def mark_read(self, through: int, skipped: bool = False) -> None:
        self._set("extracted", max(through, self._counter("extracted")))
        self._set("extraction failures", 0)
        if skipped:
            self.db.rows("INSERT OR IGNORE INTO skipped_messages VALUES (?)", through)

    @atomic
    def count_failure(self) -> int:
        self._set("extraction failures", failures := self._counter("extraction failures") + 1)
        return failures

    @threaded
    def skipped(self) -> list[Utterance]:
        rows = self.db.rows(
            "SELECT e.id, session, seq, time, body ->> 'text' FROM skipped_messages CROSS JOIN events e "
            "ON e.id = event JOIN sessions s ON s.id = session WHERE profile = ? AND body IS NOT NULL",
            self.profile,
        )
        return _utterances(rows)

    def _write(self, fact: Fact, keys: Sequence[str]) -> Fact:
        if self.db.row("SELECT 1 FROM facts WHERE id = ? AND profile != ?", fact.id, self.profile):
            raise NotFound(f"There is no fact {fact.id}.")
        (id,) = self.db.row(
            "INSERT INTO facts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET text = ?3, "
            "valid_from = ?4, valid_until = ?5, source = ?6, session = ?7, dated = ?8, fact = ?9 RETURNING id",
            *(fact.id or None, self.profile, fact.text, stamp(fact.valid_from), stamp(fact.valid_until)),
            *(fact.label.source, fact.session, fact.day is not None, as_json(replace(fact, id=0))),
        )
        self.db.rows("DELETE FROM fact_keys WHERE fact = ?", id)
        self.db.rows("INSERT OR IGNORE INTO fact_keys SELECT value, ? FROM json_each(?)", id, as_json(keys))
        return replace(fact, id=id)

    def _counter(self, name: str) -> int:
        row = self.db.row("SELECT value FROM counters WHERE profile = ? AND name = ?", self.profile, name)
        return int(row[0]) if row else 0

    def _set(self, name: str, value: int) -> None:
        self.db.rows("INSERT OR REPLACE INTO counters VALUES (?, ?, ?)", self.profile, name, value)


def _only_read(old: Fact | None, new: Fact) -> bool:
    """A model looked at it, and it ended nothing."""
    return (
        old is not None and old.pending and replace(old, pending=False, day=new.day, yearly=new.yearly) == new
    )


def _utterances(rows: list[Any]) -> list[Utterance]:
    return [Utterance(id, session, seq, moment(time), text) for id, session, seq, time, text in rows]


def _fact(row: Any) -> Fact:
    return replace(msgspec.json.decode(row[1], type=Fact), id=row[0])


PART: type[Facts] = SqliteFacts
