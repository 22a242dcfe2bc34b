"""Tasks. Every change of status passes through `apply`, which enforces the state machine and its effects."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.core.events import Claim
from hestia.core.tasks import MOVES, OPEN, Card, Goal, JobRun, Move, Notification, Spec, Status, Task
from hestia.lib.errors import NotFound, Refused
from hestia.store.database import Scope, Table, as_json, atomic, moment, stamp, threaded
from hestia.store.inbox import SqliteInbox
from hestia.store.log import SqliteLog
from hestia.store.registry import STAY, Erasing, TableRules, renamed

RULES = (
    TableRules(
        name="tasks",
        owner="iif(kind = 'job', profile, '')",
        erasing=Erasing(
            layer="jobs", name="tasks and goals", texts=("title", "result", "serves"), records=("spec",)
        ),
        plain="id profile session status hold outcome spawned_by creator",
        paths_in_json=("spec",),
        profile_deleted=("UPDATE tasks SET creator = 'default' WHERE creator = :profile", renamed("tasks")),
        session_pruned=STAY,
    ),
    TableRules(name="task_changes", plain="task profile was status"),
)

TASK = (
    "SELECT id, title, session, spec, created, updated, status, hold, outcome, result, failures, stalls, "
    "not_before, profile, priority, due, serves, spawned_by, creator, ended FROM tasks"
)
VISIBLE = "(profile = ? OR kind != 'job')"
_UNFINISHED = "status NOT IN ('done', 'archived')"
_decode_spec = msgspec.json.Decoder(Spec).decode


class SqliteTasks(Table):
    def __init__(self, db: Scope, log: SqliteLog, inbox: SqliteInbox) -> None:
        super().__init__(db)
        self._log = log
        self._inbox = inbox

    @atomic
    def create(self, task: Task) -> None:
        self.insert(replace(task, profile=task.profile or self.profile))

    @threaded
    def get(self, id: str) -> Task:
        return self.load(id)

    @threaded
    def find(
        self,
        statuses: Sequence[Status],
        since: datetime | None = None,
        session: str | None = None,
        job: str | None = None,
    ) -> list[Task]:
        only = "session = ?" if session else "spec ->> '$.job.id' = ?" if job else "? IS NULL"
        plain = "+" if session or job else ""  # Their own indexes are the narrower.
        return self.select(
            f"{VISIBLE} AND {plain}status IN (SELECT value FROM json_each(?)) AND updated >= ? AND {only}",
            *(self.profile, as_json(statuses), stamp(since) or 0, session or job),
        )

    @threaded
    def runnable(self, limit: int) -> tuple[list[Task], datetime | None]:
        active, now = "status IN ('ready', 'running')", self.now()
        first = f"{TASK} INDEXED BY runnable_tasks WHERE {active} AND coalesce(not_before, 0) <= ?"
        # Runs of jobs are due at a time, so a long queue of cards never comes before them.
        rows = self.db.rows(
            f"{TASK} WHERE kind = 'job' AND {active} AND coalesce(not_before, 0) <= ? ORDER BY created, rowid",
            now,
        )
        rows += self.db.rows(f"{first} AND kind != 'job' AND status = 'running'", now)
        rows += self.db.rows(
            f"{first} AND kind != 'job' AND status = 'ready' AND hold IS NOT 'imported' "
            "ORDER BY priority DESC, created LIMIT ?",
            now,
            limit,
        )
        (later,) = self.db.row(
            f"SELECT min(not_before) FROM tasks INDEXED BY runnable_tasks WHERE {active} AND not_before > ?",
            now,
        )
        return [as_task(row) for row in rows], moment(later) if later else None

    @threaded
    def lift_budget_holds(self, all: bool) -> datetime | None:
        held = self.select("hold = 'budget'")
        ended = [t for t in held if all or (t.not_before and t.not_before <= self.db.clock.now())]
        for task in ended:
            with self.db.transaction():
                if self.select("id = ? AND hold = 'budget'", task.id):
                    self.go_on(task)
        return min((task.not_before for task in held if task.not_before and task not in ended), default=None)

    @threaded
    def claim(self, id: str) -> tuple[Task, Claim] | None:
        task = self.load(id)
        if task.profile != self.profile or self._log.held(task.session):
            return None
        with self.db.transaction(sync=False):
            task = self.load(id)
            takeable = task.status in ("ready", "running") and task.profile == self.profile
            if not takeable or task.hold == "imported" or not (claim := self._log.take(task.session)):
                return None
            self.db.rows(
                "UPDATE tasks SET stalls = iif(status = 'running' AND claimed_at_seq = ?1, stalls + 1, 0), "
                "claimed_at_seq = ?1, status = 'running', not_before = NULL, updated = ?2 WHERE id = ?3",
                *(self._log.check(claim), self.now(), id),
            )
            if not task.job:
                self._end_attempt(id, "reclaimed", "Its worker died, or stalled past its lease.")
                sql = "INSERT INTO attempts (task, profile, session, started) VALUES (?, ?, ?, ?)"
                self.db.rows(sql, id, self.profile, task.session, self.now())
            return self.load(id), claim

    @atomic
    def settle(self, id: str, claim: Claim, move: Move) -> Task:
        self._log.check(claim)
        # What it waits for may have come while the worker was still on its way here.
        asking = "SELECT 1 FROM asks WHERE session = ? AND state = 'open' AND kind != 'staged'"
        if move.hold == "ask" and not self.db.row(asking, claim.session):
            move = Move("ready")
        if move.hold == "children" and not self._awaited(claim.session):
            move = Move("ready")
        return self.apply(self.load(id), move)

    @atomic
    def move(self, id: str, move: Move) -> Task:
        return self.apply(self.load(id), move)

    @atomic
    def set_goal(self, id: str, goal: Goal) -> None:
        spec = self.load(id).spec
        spec = replace(spec, goal=goal) if isinstance(spec, JobRun | Card) else goal
        self.db.rows("UPDATE tasks SET spec = ? WHERE id = ?", as_json(spec), id)

    # The rest runs inside a transaction, of this table or of another.

    def insert(self, task: Task) -> bool:
        return bool(
            self.db.row(
                "INSERT OR IGNORE INTO tasks (id, profile, title, session, spec, created, updated, status, hold, "
                "result, not_before, priority, due, serves, spawned_by, creator, outcome, ended) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                *(task.id, task.profile, task.title, task.session, as_json(task.spec), stamp(task.created)),
                *(stamp(task.updated), task.status, task.hold, task.result, stamp(task.not_before)),
                *(task.priority, stamp(task.due), task.serves, task.spawned_by, task.creator or self.profile),
                *(task.outcome, stamp(task.ended)),
            )
        )

    def select(self, where: str, *values: Any) -> list[Task]:
        return [
            as_task(row) for row in self.db.rows(f"{TASK} WHERE {where} ORDER BY created, rowid", *values)
        ]

    def load(self, id: str) -> Task:
        for task in self.select(f"id = ? AND {VISIBLE}", id, self.profile):
            return task
        raise NotFound(f"There is no task {id!r}. `hestia kanban list` shows them.")

    def apply(self, task: Task, move: Move) -> Task:
        if move.status not in MOVES[task.status] or move.status == "running":
            onward = ", ".join(
                status for status in MOVES[task.status] if status not in ("running", task.status)
            )
            why = (
                "Only the dispatcher starts a task"
                if move.status == "running"
                else f"It can become: {onward or 'nothing else'}"
            )
            raise Refused(f"Task {task.id} is {task.status}, so it cannot become {move.status}. {why}.")
        if move.status == "ready" and (unmet := self.unmet(task.id)):
            if gone := next((parent for parent in unmet if parent.status not in OPEN), None):
                raise Refused(
                    f"{_orphaned(gone)} To go on without it: hestia kanban link {task.id} {gone.id} --remove"
                )
            move = Move("todo", hold="parents")
        if task.status == "running":
            self._log.evict(task.session)
            self._end_attempt(task.id, _ending(move), move.result)
        self.db.rows(
            "UPDATE tasks SET status = ?, hold = ?, outcome = ?, result = ?, not_before = ?, failures = ?, "
            "updated = ? WHERE id = ?",
            *(move.status, move.hold, move.outcome, move.result, stamp(move.not_before)),
            task.failures + 1 if move.failed else 0,
            self.now(),
            task.id,
        )
        if task.status == "blocked" and task.hold in ("ask", "stuck") and move.status != "blocked":
            self._inbox.answered(task.id)
        if move.notification:
            self._inbox.post(move.notification, task.id, task.creator)
        if task.status in OPEN and move.status not in OPEN:
            self.db.rows("UPDATE tasks SET ended = updated WHERE id = ?", task.id)
            self._after_ending(task, move)
        return self.select("id = ?", task.id)[0]

    def go_on(self, task: Task) -> Task:
        """What it waited for is over. It becomes ready, or waits for its parents, or can never start."""
        gone = next((parent for parent in self.unmet(task.id) if parent.status not in OPEN), None)
        if gone is None:
            return self.apply(task, Move("ready"))
        if task.spawned_by:
            return self.apply(task, Move("archived", _orphaned(gone), outcome="cancelled"))
        remedy = f"\nTo go on without it: hestia kanban link {task.id} {gone.id} --remove"
        label = self._log.label_of(task.session) | self._log.label_of(gone.session)
        notification = Notification(f"Waiting for you: {task.title}", _orphaned(gone) + remedy, label)
        return self.apply(task, Move("blocked", _orphaned(gone), "stuck", notification=notification))

    def unmet(self, id: str) -> list[Task]:
        """The tasks that it depends on and that have not succeeded."""
        parents = "id IN (SELECT parent FROM dependencies WHERE task = ?)"
        return self.select(f"{parents} AND outcome IS NOT 'succeeded'", id)

    def cancel_spawned(self, session: str, reason: str) -> None:
        # The last first, so that none is told that what it depends on has gone.
        while spawned := self.select(f"spawned_by = ? AND {_UNFINISHED}", session):
            self.apply(spawned[-1], Move("archived", reason, outcome="cancelled"))

    def _after_ending(self, task: Task, move: Move) -> None:
        if task.hold != "stuck":
            sql = "UPDATE asks SET state = 'denied' WHERE session = ? AND state = 'open' AND kind != 'staged'"
            self.db.rows(sql, task.session)
        self.cancel_spawned(task.session, f"Task {task.id}, which it was for, has ended.")
        for waiting in self.select(
            "id IN (SELECT task FROM dependencies WHERE parent = ?) AND hold = 'parents'", task.id
        ):
            if self.select("id = ? AND hold = 'parents'", waiting.id):  # Unless one before it has ended it.
                self.go_on(waiting)
        if task.spawned_by and not self._awaited(task.spawned_by):
            for parent in self.select("session = ? AND hold = 'children'", task.spawned_by):
                self.go_on(parent)

    def _awaited(self, session: str) -> bool:
        return bool(
            self.db.row(f"SELECT 1 FROM tasks WHERE spawned_by = ? AND {_UNFINISHED} LIMIT 1", session)
        )

    def _end_attempt(self, id: str, ending: str, note: str) -> None:
        sql = "UPDATE attempts SET ended = ?, ending = ?, note = ? WHERE task = ? AND ended IS NULL"
        self.db.rows(sql, self.now(), ending, note[:500], id)


def _orphaned(parent: Task) -> str:
    return f"It depends on {parent.id} ({parent.title}), which did not succeed."


def _ending(move: Move) -> str:
    if move.failed or move.outcome:
        return "done" if move.outcome == "succeeded" else move.outcome or "failed"
    return "blocked" if move.status == "blocked" else "waiting"


def as_task(row: Any) -> Task:
    id, title, session, spec, created, updated, status, hold, outcome, result, failures, stalls, wait = row[
        :13
    ]
    profile, priority, due, serves, spawned_by, creator, ended = row[13:]
    try:
        spec = _decode_spec(spec)
    except msgspec.DecodeError as error:
        # One garbled row must not hide the others.
        spec = Card(damaged=f"Its stored form is damaged ({error}). Archive it, and make it again.")
    return Task(
        id=id,
        title=title,
        session=session,
        spec=spec,
        created=moment(created),
        updated=moment(updated),
        status=status,
        hold=hold,
        outcome=outcome,
        result=result,
        failures=failures,
        stalls=stalls,
        not_before=moment(wait) if wait else None,
        profile=profile,
        priority=priority,
        due=moment(due) if due else None,
        serves=serves,
        spawned_by=spawned_by,
        creator=creator,
        ended=moment(ended) if ended else None,
    )
