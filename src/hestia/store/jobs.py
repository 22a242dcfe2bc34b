"""Scheduled jobs, and one row for each time that one was due."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from hestia.core.changes import Change
from hestia.core.events import Session
from hestia.core.receipts import of_job
from hestia.core.tasks import Job, JobState, Notification, Occurrence, Seen, Task
from hestia.store.changes import SqliteChanges
from hestia.store.database import Scope, Table, as_json, atomic, moment, stamp, threaded
from hestia.store.inbox import SqliteInbox
from hestia.store.log import SqliteLog
from hestia.store.registry import Erasing, TableRules
from hestia.store.tasks import SqliteTasks

RULES = (
    TableRules(
        name="jobs",
        erasing=Erasing(layer="jobs", name="jobs, which are then paused", records=("spec",)),
        plain="id profile invalid",
        paths_in_json=("spec",),
    ),
    TableRules(
        name="occurrences",
        erasing=Erasing(layer="jobs", name="runs", texts=("name",)),
        plain="profile job task",
    ),
    TableRules(name="watches", plain="profile job seen"),
)

_JOB = "SELECT id, spec, next, paused, invalid FROM jobs WHERE profile = ?"
_ACTIVE = "NOT paused AND invalid = ''"


class SqliteJobs(Table):
    def __init__(self, db: Scope, log: SqliteLog, tasks: SqliteTasks, inbox: SqliteInbox) -> None:
        super().__init__(db)
        self._log = log
        self._tasks = tasks
        self._inbox = inbox

    @atomic
    def save(self, state: JobState) -> None:
        self._enter(state.job.id, state)
        self.db.rows(
            "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE "
            "SET spec = ?3, next = ?4, paused = ?5, invalid = ?6 WHERE profile = ?2",
            *(state.job.id, self.profile, as_json(state.job), stamp(state.next), state.paused, state.invalid),
        )

    @atomic
    def note_readers(self, job: Job) -> None:
        self.db.rows(
            "UPDATE jobs SET spec = json_set(spec, '$.readers', json(?), '$.label', json(?)) "
            "WHERE id = ? AND profile = ? AND spec ->> 'readers' IS NULL",
            *(as_json(job.readers), as_json(job.label), job.id, self.profile),
        )

    @threaded
    def all(self) -> list[JobState]:
        return [_state(row) for row in self.db.rows(f"{_JOB} ORDER BY rowid", self.profile)]

    @threaded
    def due(self, now: datetime) -> tuple[list[JobState], datetime | None]:
        due = self.db.rows(f"{_JOB} AND {_ACTIVE} AND next <= ? ORDER BY next", self.profile, stamp(now))
        later = self.db.row(
            f"{_JOB} AND {_ACTIVE} AND next > ? ORDER BY next LIMIT 1", self.profile, stamp(now)
        )
        return [_state(row) for row in due], _state(later).next if later else None

    @atomic
    def remove(self, id: str) -> None:
        self._enter(id, None)
        self._delete(id)

    def _delete(self, id: str) -> None:
        self.db.rows("DELETE FROM jobs WHERE id = ? AND profile = ?", id, self.profile)
        self.db.rows("DELETE FROM watches WHERE job = ? AND profile = ?", id, self.profile)

    @threaded
    def seen(self, id: str) -> Seen | None:
        return self._seen(id)

    def _seen(self, id: str) -> Seen | None:
        row = self.db.row("SELECT seen FROM watches WHERE job = ? AND profile = ?", id, self.profile)
        return msgspec.json.decode(row[0], type=Seen) if row else None

    @atomic
    def saw(
        self, job: Job, before: Seen | None, after: Seen | None, runs: Sequence[tuple[Session, Task]] = ()
    ) -> None:
        if self._seen(job.id) != before or not self.db.row(f"{_JOB} AND id = ?", self.profile, job.id):
            return
        for session, task in runs:
            self._start(job, session, task, manual=False)
        if after:
            self.db.rows("REPLACE INTO watches VALUES (?, ?, ?)", self.profile, job.id, as_json(after))
        else:
            self._delete(job.id)

    @atomic
    def advance(
        self,
        state: JobState,
        next: datetime | None,
        missed: Sequence[datetime],
        runs: Sequence[tuple[Session, Task]],
    ) -> bool:
        stored = self.db.row(f"{_JOB} AND id = ?", self.profile, state.job.id)
        if stored is None or _state(stored) != state:
            return False
        self.db.rows("UPDATE jobs SET next = ? WHERE id = ?", stamp(next), state.job.id)
        for due in missed:
            self._record(state.job, due, manual=False)
        for session, task in runs:
            self._start(state.job, session, task, manual=False)
        return True

    @atomic
    def rewind(self, id: str, next: datetime) -> None:
        own = (id, self.profile, stamp(next))
        self.db.rows(
            "DELETE FROM occurrences WHERE job = ? AND profile = ? AND due >= ? AND task IS NULL", *own
        )
        self.db.rows("UPDATE jobs SET next = ?3 WHERE id = ?1 AND profile = ?2", *own)

    @atomic
    def run_now(self, job: Job, session: Session, task: Task) -> None:
        if not self.db.row("SELECT 1 FROM tasks WHERE id = ?", task.id):
            self._start(job, session, task, manual=True)

    @atomic
    def invalidate(self, id: str, reason: str) -> None:
        sql = "UPDATE jobs SET invalid = ? WHERE id = ? AND profile = ? AND invalid = '' RETURNING id"
        if self.db.row(sql, reason, id, self.profile):
            remedy = f"Give it a schedule again with `hestia cron edit {id} --schedule …`, or remove it."
            self._inbox.post(Notification(f"Job {id} cannot run", f"{reason} {remedy}"), None)

    @threaded
    def occurrences(
        self, job: str | None, limit: int, since: datetime | None = None, succeeded: bool = False
    ) -> list[Occurrence]:
        # A late run counts by when it began, so it may have been due before that time.
        earliest = (
            "min(?2, (SELECT coalesce(min(late.due), ?2) FROM tasks INDEXED BY tasks_by_creation "
            "CROSS JOIN occurrences late ON late.task = tasks.id WHERE created >= ?2))"
            if since
            else "?2"
        )
        rows = self.db.rows(
            "SELECT job, name, o.due, task, "
            "EXISTS (SELECT 1 FROM inbox WHERE inbox.task = t.id AND inbox.time >= t.updated AND coalesce("
            "(SELECT min(state = 'sent') FROM outbox WHERE outbox.task = t.id "
            "AND key LIKE 'letter:' || inbox.id || ':%'), "
            "coalesce(letter ->> 'to', '') IN ('', 'inbox') OR letter ->> 'asks')) "
            "FROM occurrences o LEFT JOIN tasks t ON t.id = o.task WHERE o.profile = ?1 "
            f"AND o.due >= {earliest} AND coalesce(t.created, o.due) >= ?2 "
            f"AND {'job = ?3' if job else '?3 IS NULL'} "
            "AND (NOT ?4 OR outcome = 'succeeded') "
            "ORDER BY o.due DESC, o.id DESC LIMIT ?5",
            *(self.profile, stamp(since) or 0, job, succeeded, limit),
        )
        return [
            Occurrence(id, name, moment(due), task and self._tasks.load(task), bool(delivered))
            for id, name, due, task, delivered in rows
        ]

    def _enter(self, id: str, after: JobState | None) -> None:
        row = self.db.row(f"{_JOB} AND id = ?", self.profile, id)
        if (before := _state(row) if row else None) != after:
            change = Change("job", of_job(before, after, self.db.clock.now()), id)
            SqliteChanges(self.db).enter(change, as_json([before, after]))

    def _start(self, job: Job, session: Session, task: Task, manual: bool) -> None:
        # An edit that raced with a firing can bring a slot back. The unique index keeps it from running twice.
        if occurrence := self._record(job, getattr(task.spec, "due", task.created), manual):
            self._log.insert(session)
            self._tasks.insert(msgspec.structs.replace(task, profile=self.profile))
            self.db.rows("UPDATE occurrences SET task = ? WHERE id = ?", task.id, occurrence[0])

    def _record(self, job: Job, due: datetime, manual: bool) -> Any:
        return self.db.row(
            "INSERT OR IGNORE INTO occurrences (profile, job, name, due, manual) VALUES (?,?,?,?,?) RETURNING id",
            *(self.profile, job.id, job.name, stamp(due), manual),
        )


def _state(row: Any) -> JobState:
    id, spec, next, paused, invalid = row
    try:
        job = msgspec.json.decode(spec, type=Job)
        return JobState(job, None if next is None else moment(next), bool(paused), invalid)
    except (msgspec.DecodeError, OverflowError) as error:
        # One garbled row must not hide the others.
        stub = Job(id, id, prompt="", schedule="", rule="", zone="UTC", created=moment(0))
        return JobState(stub, None, bool(paused), invalid or f"Its stored form is damaged ({error}).")
