"""The journal. Each table that the agent can change enters its changes here, in the same transaction."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from hestia.core.changes import CAUSE, Author, Cause, Change, Changes
from hestia.core.citations import PAGES
from hestia.core.labels import Label
from hestia.core.receipts import with_its_cause
from hestia.core.tasks import OPEN
from hestia.lib.errors import NotFound
from hestia.lib.text import clean
from hestia.store.database import Table, as_json, atomic, moment, threaded
from hestia.store.registry import Erasing, TableRules

RULES = (
    TableRules(
        name="changes",
        owner=f"iif(kind = 'note' AND subject LIKE 'vault/%' AND subject NOT LIKE 'vault/{PAGES}/@%', '', profile)",
        erasing=Erasing(layer="history", name="receipts", texts=("text", "subject")),
        plain="profile kind state key by session call what source",
        paths=("subject",),
        # What is in the trash stays until its bound, which tells the owner first.
        session_pruned=(
            "DELETE FROM changes WHERE session = :session AND kind IN ('sent', 'command', 'temporary')",
        ),
    ),
    TableRules(
        name="earlier_states",
        erasing=Erasing(
            layer="history", name="earlier forms of jobs, facts and settings", records=("state",), whole=True
        ),
        plain="profile",
        paths_in_json=("state",),
    ),
)

_UNDONE_NOTE = "EXISTS (SELECT 1 FROM note_changes WHERE undoes = ref)"
_COLUMNS = (
    f"kind, text, subject, iif(ref IS NOT NULL AND {_UNDONE_NOTE}, 'undone', state), quiet, size, key, "
    "by, session, call, what, source, turn, undoes, id, time, seq, ref"
)
_REAL = "NOT EXISTS (SELECT 1 FROM note_changes WHERE id = ref AND intended IS NOT NULL)"
_UNDER_WAY = (
    "(EXISTS (SELECT 1 FROM sessions s WHERE s.id = changes.session AND holder IS NOT NULL AND lease_until > ?) "
    "OR EXISTS (SELECT 1 FROM tasks t WHERE t.session = changes.session "
    "AND status IN (SELECT value FROM json_each(?))))"
)
_LONGEST_TEXT = 20_000


class SqliteChanges(Table):
    @atomic
    def add(self, change: Change, before: str = "") -> Change:
        return self.load(self.enter(change, before))

    @threaded
    def get(self, id: int) -> Change:
        return self.load(id)

    @threaded
    def latest(
        self,
        limit: int,
        session: str | None = None,
        since_turn: int = 0,
        folder: str | None = None,
        quiet: bool = True,
    ) -> list[Change]:
        where, values = "turn >= ? AND quiet <= ?", list[Any]([since_turn, quiet])
        if session is not None:
            where, values = f"{where} AND session = ?", [*values, session]
        if folder is not None:
            where, values = f"{where} AND kind = 'files' AND subject = ?", [*values, folder]
        return self.select(f"{where} ORDER BY place DESC LIMIT ?", *values, limit)

    @threaded
    def last(self, by: Author, session: str | None = None) -> Change | None:
        found = self.select(
            f"by = ? AND session = coalesce(?, session) AND state != 'undone' AND NOT {_UNDONE_NOTE} AND NOT quiet "
            "AND undoes IS NULL ORDER BY place DESC LIMIT 1",
            *(by, session),
        )
        return found[0] if found else None

    @threaded
    def of_call(self, call: str) -> list[Change]:
        return self.select("call = ? ORDER BY place DESC", call)

    @threaded
    def untold(self, session: str, seen: bool = True) -> list[Change]:
        found = self.select("session = ? AND NOT told AND by = 'model' ORDER BY place", session)
        return self._tell(found) if seen else found

    @threaded
    def unreported(self) -> list[Change]:
        where = f"id IN (SELECT id FROM changes WHERE NOT told) AND (by = 'hestia' OR NOT {_UNDER_WAY})"
        return self._tell(self.select(f"{where} ORDER BY place", self.now(), as_json(OPEN)))

    @threaded
    def mark_told(self, changes: Sequence[Change]) -> list[Change]:
        return self._tell(changes)

    def _tell(self, changes: Sequence[Change]) -> list[Change]:
        """Returns those that no other process has told of meanwhile."""
        if not changes:
            return []
        sql = "UPDATE changes SET told = 1 WHERE NOT told AND id IN (SELECT value FROM json_each(?)) RETURNING id"
        with self.db.transaction(sync=False):
            told = {id for (id,) in self.db.rows(sql, as_json([change.id for change in changes]))}
        return [change for change in changes if change.id in told]

    @threaded
    def before(self, id: int) -> str:
        sql = "SELECT state FROM earlier_states WHERE change = ? AND profile = ?"
        if row := self.db.row(sql, id, self.profile):
            return str(row[0])
        raise NotFound("What it replaced has been forgotten.")

    @atomic
    def mark_undone(self, id: int) -> None:
        self.db.rows("UPDATE changes SET state = 'undone' WHERE id = ? AND profile = ?", id, self.profile)

    def enter(self, change: Change, before: str = "", cause: Cause | None = None) -> int:
        cause = cause or CAUSE.get()
        session, turn, seq = self._conversation(cause)
        text = with_its_cause(change.text[:_LONGEST_TEXT], cause)
        (id,) = self.db.row(
            "INSERT INTO changes (profile, place, time, kind, text, subject, state, quiet, size, key, by, session, "
            "turn, seq, call, what, source, undoes, told) "
            "SELECT ?, coalesce(max(place), 0) + 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM changes "
            "RETURNING id",
            *(
                self.profile,
                self.now(),
                change.kind,
                clean(text),
                clean(change.subject),
            ),
            *(change.state, change.quiet, change.size, change.key or None, cause.by, session, turn, seq),
            *(
                cause.call,
                clean(cause.what),
                cause.label.source,
                cause.undoes,
                cause.by == "owner" or cause.restores,
            ),
        )
        if before:
            self.db.rows("INSERT INTO earlier_states VALUES (?, ?, ?)", id, self.profile, before)
        return int(id)

    def load(self, id: int) -> Change:
        if found := self.select("id = ?", id):
            return found[0]
        raise NotFound(f"There is no change {id}. `{self.db.home.command} changes` lists them.")

    def select(self, where: str, *values: Any) -> list[Change]:
        sql = f"SELECT {_COLUMNS} FROM changes WHERE profile = ? AND {_REAL} AND {where}"
        return [_change(row) for row in self.db.rows(sql, self.profile, *values)]

    def _conversation(self, cause: Cause) -> tuple[str, int, int]:
        """The session that a change counts towards, the message that it answers there, and its last event."""
        session, above = (
            cause.session,
            "SELECT spawned_by, created FROM tasks WHERE session = ? AND spawned_by != session",
        )
        while row := self.db.row(above, session):
            session, cause = row[0], replace(cause, turn=self._said_by(row[0], row[1]))
        said = "SELECT seq FROM events WHERE session = ?1 AND kind = 'user' ORDER BY seq DESC LIMIT 1"
        turn, seq = self.db.row(f"SELECT ({said}), (SELECT last_seq FROM sessions WHERE id = ?1)", session)
        return session, cause.turn or turn or 0, seq or 0

    def _said_by(self, session: str, time: int) -> int:
        sql = "SELECT max(seq) FROM events WHERE session = ? AND kind = 'user' AND time <= ?"
        return int(self.db.row(sql, session, time)[0] or 0)


def _change(row: Any) -> Change:
    kind, text, subject, state, quiet, size, key, by, session, call, what, source, turn, undoes, *rest = row
    id, time, seq, ref = rest
    return Change(
        kind=kind,
        text=text,
        subject=subject,
        state=state,
        quiet=bool(quiet),
        size=size,
        key=key or "",
        cause=Cause(
            by=by,
            session=session,
            call=call,
            what=what,
            label=Label(source, "private"),
            turn=turn,
            undoes=undoes,
        ),
        id=id,
        time=moment(time),
        seq=seq,
        ref=ref or 0,
    )


PART: type[Changes] = SqliteChanges
