"""How far each piece of deferred work has come."""

from hestia.core.ports.store import Cursors
from hestia.store.database import Table, atomic, threaded
from hestia.store.registry import DELETED, TableRules, renamed

RULES = (
    TableRules(
        name="counters",
        plain="profile name",
        profile_deleted=(
            renamed("counters"),
            # An outside memory keeps the old profile's space, so a new profile takes another.
            "INSERT INTO counters SELECT :profile, 'provider.spaces', count(DISTINCT profile) FROM counters "
            f"WHERE instr(profile, :profile || '{DELETED}') = 1 AND name GLOB 'provider.used.*' HAVING count(*)",
        ),
    ),
)


class SqliteCursors(Table):
    @threaded
    def get(self, name: str) -> int | None:
        row = self.db.row("SELECT value FROM counters WHERE profile = ? AND name = ?", self.profile, name)
        return row[0] if row else None

    @atomic
    def set(self, name: str, place: int) -> None:
        self.db.rows("INSERT OR REPLACE INTO counters VALUES (?, ?, ?)", self.profile, name, place)

    @threaded
    def names(self, prefix: str) -> list[str]:
        sql = "SELECT name FROM counters WHERE profile = ? AND instr(name, ?) = 1 AND value"
        return [name for (name,) in self.db.rows(sql, self.profile, prefix)]

    @threaded
    def pulse(self) -> tuple[int, int]:
        return self.db.row("PRAGMA data_version")[0], self.db.row("SELECT total_changes()")[0]

    @atomic
    def leap(self, name: str, place: int, least: int) -> bool:
        sql = "INSERT INTO counters VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3"
        return bool(
            self.db.row(f"{sql} WHERE abs(value - ?3) >= ?4 RETURNING 1", self.profile, name, place, least)
        )


PART: type[Cursors] = SqliteCursors
