"""Copies of the database, through SQLite alone and on connections of their own, so that nobody waits."""

import asyncio
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import apsw
import msgspec

from hestia.core.ports.snapshots import Adoption, Contents, Held
from hestia.core.tasks import Job
from hestia.lib.errors import Refused, StorageError
from hestia.store import packing, presence, upgrade
from hestia.store.database import Scope, Table, stamp
from hestia.store.registry import Registry, TableRules

R = TypeVar("R")
_WHY = "It was under way when the backup was made, and may have been finished since."


class SqliteSnapshots(Table):
    def __init__(self, db: Scope, registry: Registry) -> None:
        super().__init__(db)
        self._tables = registry.tables

    async def copy(self, path: str) -> None:
        await self.db.run(lambda: self.db.row("SELECT 1"))  # Makes it if it is new.
        if await self.db.run(lambda: self.db.copy_if_exclusive(Path(path))):
            return
        await _on(self.db.path, lambda live: upgrade.copy_database(live, Path(path)))

    async def blank(self, path: str) -> None:
        await asyncio.to_thread(upgrade.create, Path(path), "delete", self.db.clock.now())

    async def scrub(self, path: str, masks: Mapping[str, str]) -> None:
        await _on(path, lambda copy: _scrub(copy, self._tables, masks))

    async def examine(self, path: str) -> Contents:
        return await _on(path, lambda copy: _examine(copy, self.now()))

    async def adopt(self, path: str, adoption: Adoption) -> Held:
        def work(copy: apsw.Connection) -> Held:
            with _transaction(copy):
                _relocate(copy, self._tables, adoption.moves)
                for id, time in adoption.next.items():
                    sql = "UPDATE jobs SET next = coalesce(?1, next), paused = ?1 IS NULL WHERE id = ?2"
                    copy.execute(sql, (stamp(time), id))
                _carry_over(copy, self.db.path, adoption.keep_tokens)
                _carry_provider(copy, self.db.path)
                return _hold(copy, self.db.path, self.now())

        return await _on(path, work)

    async def in_use(self) -> bool:
        def work() -> bool:
            with suppress(apsw.Error), closing(_connect(self.db.path, 1000)) as live:
                try:
                    live.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT").fetchall()
                except apsw.BusyError:
                    return True
            return False

        return await asyncio.to_thread(work)


@contextmanager
def _transaction(connection: apsw.Connection) -> Iterator[None]:
    with connection:
        yield


def _connect(path: Path | str, wait: int = 30_000) -> apsw.Connection:
    # Opening an empty one would delete its write-ahead log, which may be all that is left of it.
    if (found := presence.stat_of(Path(path))) and not found.st_size:
        raise apsw.NotADBError("it is empty, or not Hestia's")
    connection = apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)
    connection.set_busy_timeout(wait)
    return connection


async def _on(path: Path | str, work: Callable[[apsw.Connection], R]) -> R:
    def run() -> R:
        with closing(_connect(path)) as connection:
            return work(connection)

    try:
        return await asyncio.to_thread(run)
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise Refused(f"The database is damaged ({error}).") from error
    except apsw.FullError as error:
        raise StorageError("The disk is too full for a copy of the database. Free some space.") from error
    except apsw.Error as error:
        raise StorageError(f"{path}: {error}") from error


def _examine(copy: apsw.Connection, now: int) -> Contents:
    version, known = copy.pragma("user_version"), upgrade.latest_format()
    if version > known:
        raise Refused(
            f"A newer Hestia wrote it (format {version}; this one reads {known}). Upgrade Hestia first."
        )
    if (said := copy.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise Refused(f"The database is damaged ({str(said).splitlines()[-1]}).")
    if version < 1 or not all(copy.table_exists("main", name) for name in ("sessions", "events", "jobs")):
        raise Refused("The database is not Hestia's.")
    if version < upgrade.FIRST_FORMAT:
        raise Refused(
            f"It is in format {version}, from before Hestia's first release, and cannot be upgraded."
        )
    overdue = []
    for (spec,) in copy.execute("SELECT spec FROM jobs WHERE NOT paused AND next <= ?", (now,)).fetchall():
        with suppress(msgspec.DecodeError):
            overdue.append(msgspec.json.decode(str(spec), type=Job))
    return Contents(version, copy.execute("SELECT count(*) FROM sessions WHERE spoken").get, overdue)


def _texts(copy: apsw.Connection) -> list[Any]:
    return copy.execute(
        "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c "
        "WHERE t.schema = 'main' AND t.type = 'table' AND c.type = 'TEXT' "
        "AND t.name != 'audit' AND t.name NOT LIKE 'sqlite%'"
    ).fetchall()


def _scrub(copy: apsw.Connection, tables: Sequence[TableRules], masks: Mapping[str, str]) -> None:
    copy.execute("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON").fetchall()
    with copy:
        for statement in (one for rules in tables for one in rules.without_secrets):
            copy.execute(statement)
        _unpack_those_with(copy, masks)
        for value, mask in masks.items():
            for statement in (one for rules in tables for one in rules.without_key):
                copy.execute(statement, {"key": value})
            for table, column in _texts(copy):
                for form in _forms(value):
                    copy.execute(
                        f'UPDATE OR REPLACE "{table}" SET "{column}" = replace("{column}", ?1, ?2) '
                        f'WHERE instr("{column}", ?1)',
                        (form, mask),
                    )


def _forms(value: str) -> set[str]:
    return {value, json.dumps(value, ensure_ascii=False)[1:-1]}


def _unpack_those_with(copy: apsw.Connection, keys: Mapping[str, str]) -> None:
    if not (forms := [form for key in keys for form in _forms(key)]):
        return
    sql = "SELECT id, packed FROM events WHERE packed IS NOT NULL"
    bodies = ((packing.unpack(packed) or "", id) for id, packed in copy.execute(sql))
    found = [(body, id) for body, id in bodies if any(form in body for form in forms)]
    copy.executemany("UPDATE events SET body = ?, packed = NULL WHERE id = ?", found)


def _relocate(copy: apsw.Connection, tables: Sequence[TableRules], moves: Mapping[str, str]) -> None:
    """Marks of outside text go by path, so they would be lost in a move."""

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: moved(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(moved, value))
        for old in sorted(moves, key=len, reverse=True) if isinstance(value, str) else ():
            if value.startswith(old) and value[len(old) : len(old) + 1] in ("", "/", "\\"):
                rest = value[len(old) :]
                return str(Path(moves[old] + (rest.replace("\\", "/") if "\\" in old else rest)))
        return value

    def moved_within(text: Any) -> Any:
        with suppress(msgspec.DecodeError):
            if (new := moved(old := msgspec.json.decode(text))) != old:
                return msgspec.json.encode(new).decode()
        return text

    # A restored file has a new inode, and its old number may be another file's.
    copy.execute("UPDATE marked_lines SET inode = NULL")
    functions: list[Any] = [moved, moved_within]
    for one in functions:
        copy.create_scalar_function(one.__name__, one, 1)
    for table in _present(copy, tables):
        for function, columns in (("moved", table.paths), ("moved_within", table.paths_in_json)):
            for column in columns:
                new = f"{function}({column})"
                copy.execute(f"UPDATE OR REPLACE {table.name} SET {column} = {new} WHERE {column} != {new}")


def _present(copy: apsw.Connection, tables: Sequence[TableRules]) -> list[TableRules]:
    """A copy in an older format lacks some."""
    return [table for table in tables if copy.table_exists("main", table.name)]


def _from_live(path: Path, sql: str) -> list[Any]:
    """Nothing, if it is missing or too damaged to say."""
    with suppress(apsw.Error), closing(_connect(path)) as live:
        return live.execute(sql).fetchall()
    return []


def _carry_over(copy: apsw.Connection, live: Path, tokens: bool) -> None:
    if tokens:
        columns = "id, profile, name, created, digest"
        copy.execute("DELETE FROM tokens")
        kept = _from_live(live, f"SELECT {columns} FROM tokens")
        copy.executemany(f"INSERT INTO tokens ({columns}) VALUES (?, ?, ?, ?, ?)", kept)
        copy.execute("DELETE FROM workers")
        columns = "name, profiles, labels, created, digest"
        kept = _from_live(live, f"SELECT {columns} FROM workers")
        copy.executemany(f"INSERT INTO workers ({columns}) VALUES (?, ?, ?, ?, ?)", kept)
    # From its old place, a channel would read again all that was answered since.
    copy.execute("UPDATE channels SET cursor = ''")
    places = _from_live(live, "SELECT cursor, name FROM channels")
    copy.executemany("UPDATE channels SET cursor = ? WHERE name = ?", places)


def _carry_provider(copy: apsw.Connection, live: Path) -> None:
    """An outside memory does not go back in time. A turn that has gone there since, or was dropped, stays so."""
    used = _from_live(live, "SELECT profile, name, value FROM counters WHERE name GLOB 'provider.used.*'")
    copy.executemany("INSERT OR REPLACE INTO counters VALUES (?, ?, ?)", used)
    for last, session in copy.execute("SELECT id, session FROM events ORDER BY id DESC LIMIT 1").fetchall():
        if _from_live(live, f"SELECT session FROM events WHERE id = {last}") == [
            (session,)
        ]:  # The same home.
            copy.executemany(
                "INSERT INTO counters VALUES (?1, 'provider.sent', ?2) "
                "ON CONFLICT DO UPDATE SET value = max(value, ?2)",
                _from_live(
                    live, f"SELECT profile, min(value, {last}) FROM counters WHERE name = 'provider.sent'"
                ),
            )


def _hold(copy: apsw.Connection, live: Path, now: int) -> Held:
    def rows(sql: str, *values: Any) -> list[Any]:
        return copy.execute(sql, values).fetchall()

    begun = json.dumps([id for (id,) in _from_live(live, "SELECT id FROM tasks WHERE status != 'ready'")])
    past = json.dumps([id for (id,) in _from_live(live, "SELECT DISTINCT task FROM attempts")])
    doubtful = (
        "(status = 'running' OR (status = 'ready' AND id IN (SELECT value FROM json_each(?3))) "
        "OR (status = 'todo' AND hold IN ('parents', 'imported') AND id IN (SELECT value FROM json_each(?4)) "
        "AND id NOT IN (SELECT task FROM attempts)))"
    )
    runs = rows(
        "UPDATE tasks SET status = 'archived', outcome = 'cancelled', result = ?1, updated = ?2, ended = ?2 "
        f"WHERE kind = 'job' AND (status = 'ready' OR {doubtful}) RETURNING id",
        *(_WHY, now, begun, past),
    )
    tasks = rows(
        f"UPDATE tasks SET status = 'blocked', hold = 'paused', result = ?1, updated = ?2 WHERE {doubtful} "
        "RETURNING id",
        *(_WHY, now, begun, past),
    )
    rows("UPDATE attempts SET ended = ?, ending = 'reclaimed' WHERE ending = 'running'", now)
    rows("UPDATE sessions SET holder = NULL, lease_until = 0 WHERE holder IS NOT NULL")
    outgoing = rows(
        "UPDATE outbox SET state = 'uncertain', error = ? WHERE state IN ('waiting', 'sending', 'held') RETURNING id",
        "It was restored from a backup, and may have been sent since.",
    )
    incoming = rows("UPDATE arrivals SET message = NULL WHERE message IS NOT NULL RETURNING id")
    waiting = rows("SELECT id FROM tasks WHERE status = 'ready' AND hold IS NOT 'imported'")
    return Held([id for (id,) in tasks], len(runs), len(outgoing), len(incoming), len(waiting))
