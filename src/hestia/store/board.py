"""The board's own tables: dependencies, attempts, comments and rooms."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from hestia.core import changes
from hestia.core.changes import CAUSE
from hestia.core.events import Session
from hestia.core.ports.board import Attempt, Change, Listed, NewTask, Post, Room
from hestia.core.ports.store import new_id
from hestia.core.tasks import OPEN, Card, Goal, Move, Task
from hestia.lib.errors import Refused
from hestia.store.changes import SqliteChanges
from hestia.store.database import Scope, Table, as_json, atomic, moment, stamp, threaded
from hestia.store.log import SqliteLog
from hestia.store.registry import (
    DELETED,
    SHARED,
    STAY,
    Erasing,
    Registry,
    TableRules,
    without_member,
)
from hestia.store.tasks import VISIBLE, SqliteTasks

RULES = (
    TableRules(name="dependencies", owner=SHARED, plain="task parent", profile_deleted=STAY),
    TableRules(
        name="posts",
        owner=SHARED,
        erasing=Erasing(layer="board", name="comments and rooms", records=("post",)),
        plain="id thread",
        paths_in_json=("post",),
        profile_deleted=STAY,
    ),
    TableRules(
        name="rooms",
        owner=SHARED,
        plain="name members",
        profile_deleted=(without_member("rooms", "members"),),
    ),
    TableRules(
        name="attempts",
        owner=SHARED,
        erasing=Erasing(layer="board", name="attempts", texts=("note",)),
        plain="task profile session ending",
        session_pruned=STAY,
    ),
)

_WAITS_FOR = (
    "SELECT parent FROM dependencies WHERE task = ?1 UNION "
    "SELECT id FROM tasks WHERE spawned_by = (SELECT session FROM tasks WHERE id = ?1)"
)
_IN_ROOM = "kind = 'room' AND status NOT IN ('done', 'archived') AND spec ->> 'room' = ?"


class SqliteBoard(Table):
    def __init__(self, db: Scope, log: SqliteLog, tasks: SqliteTasks, registry: Registry) -> None:
        super().__init__(db)
        self._registry = registry
        self._log = log
        self._tasks = tasks

    @threaded
    def listing(self, archived: bool) -> list[Listed]:
        rows = self.db.rows(
            "SELECT id, title, status, kind, nullif(profile, ''), priority, hold, due FROM tasks "
            f"WHERE (? OR status != 'archived') AND {VISIBLE} ORDER BY priority DESC, rowid",
            *(archived, self.profile),
        )
        return [Listed(*(row if row[7] is None else (*row[:7], moment(row[7])))) for row in rows]

    @threaded
    def changes(self, after: int, since: datetime) -> tuple[list[Change], int]:
        latest = self.db.rows("SELECT coalesce(max(id), 0) FROM task_changes")[0][0]
        rows = self.db.rows(
            "SELECT c.id, task, was, c.status FROM task_changes c JOIN tasks t ON t.id = task "
            "WHERE c.id > ? AND time >= ? AND c.profile = ? AND kind != 'job' ORDER BY c.id LIMIT 100",
            *(after, stamp(since), self.profile),
        )
        return [Change(*row) for row in rows], latest

    @atomic
    def add(self, tasks: Sequence[NewTask]) -> list[Task]:
        return [self._add(new) for new in tasks]

    @atomic
    def link(self, id: str, parent: str, linked: bool = True) -> Task:
        task = self._tasks.load(id)
        if not linked:
            if not self.db.row(
                "DELETE FROM dependencies WHERE task = ? AND parent = ? RETURNING 1", id, parent
            ):
                raise Refused(f"Task {id} does not depend on {parent}.")
            waited = task.hold == "parents" or task.result.startswith(f"It depends on {parent} ")
            return self._tasks.go_on(task) if waited and task.status in OPEN else task
        if task.status not in OPEN:
            raise Refused(f"Task {id} has ended, so it cannot wait for another. Reopen it first.")
        if task.hold == "children" or (task.status == "running" and not isinstance(task.spec, Card)):
            raise Refused(f"Task {id} has already started, so it cannot wait for another.")
        self._depend(id, parent)
        in_line = task.status in ("ready", "running") or (task.status == "todo" and not task.hold)
        waits = in_line and self._tasks.unmet(id)
        return self._tasks.apply(task, Move("todo", hold="parents")) if waits else task

    @threaded
    def relatives(self, id: str) -> tuple[list[Task], list[Task]]:
        return (
            self._tasks.select("id IN (SELECT parent FROM dependencies WHERE task = ?)", id),
            self._tasks.select("id IN (SELECT task FROM dependencies WHERE parent = ?)", id),
        )

    @threaded
    def spawned(self, session: str, deep: bool = False) -> list[Task]:
        found = self._tasks.select("spawned_by = ?", session)
        seen = {session}
        for task in found if deep else ():
            if task.session not in seen:
                seen.add(task.session)
                found += self._tasks.select("spawned_by = ?", task.session)
        return found

    @threaded
    def cancel_spawned(self, session: str, reason: str) -> None:
        with self.db.transaction(sync=False):
            self._tasks.cancel_spawned(session, reason)

    @atomic
    def revise(self, task: Task, card: Card | None = None) -> Task:
        self.db.rows(
            "UPDATE tasks SET title = ?, priority = ?, due = ?, serves = ?, spec = coalesce(?, spec) WHERE id = ?",
            *(task.title, task.priority, stamp(task.due), task.serves, card and as_json(card)),
            self._tasks.load(task.id).id,
        )
        return self._tasks.load(task.id)

    @atomic
    def reopen(self, id: str, why: Post) -> Task:
        task = self._tasks.load(id)
        if task.status in OPEN:
            raise Refused(f"Task {id} is still open: it is {task.status}. A comment reaches its worker.")
        if not isinstance(task.spec, Card | Goal) or task.spawned_by:
            raise Refused(f"Task {id} is not a card or a goal of its own, so it cannot be reopened.")
        if DELETED in task.profile or not self.db.row("SELECT 1 FROM sessions WHERE id = ?", task.session):
            raise Refused(f"The conversation of task {id} is gone. Make a new card.")
        if self._tasks.select("session = ? AND status NOT IN ('done', 'archived')", task.session):
            raise Refused(f"The conversation of task {id} has another goal by now.")
        self.db.rows(
            "UPDATE tasks SET status = 'todo', hold = NULL, outcome = NULL, ended = NULL, updated = ? WHERE id = ?",
            *(self.now(), id),
        )
        self.db.rows("INSERT OR IGNORE INTO posts VALUES (?, ?, ?)", why.id, id, as_json(why))
        for after in self._tasks.select("id IN (SELECT task FROM dependencies WHERE parent = ?)", id):
            if after.status == "ready" and after.hold is None:
                self._tasks.apply(after, Move("todo", hold="parents"))
            elif after.status == "blocked" and after.result.startswith(f"It depends on {id} "):
                self._tasks.go_on(after)
        return self._tasks.load(id)

    @atomic
    def assign(self, id: str, profile: str, session: str) -> Task:
        task = self._tasks.load(id)
        if task.profile == profile:
            return task
        if not isinstance(task.spec, Card) or task.status not in OPEN:
            raise Refused(f"Task {id} is not an open card, so it stays with {task.profile}.")
        return self._hand_over(task, profile, session)

    @threaded
    def session_of(self, id: str) -> Session:
        return self._log.load(self._tasks.load(id).session)

    @threaded
    def free(self, ids: Sequence[str]) -> str | None:
        return next((id for id in ids if not self.db.row("SELECT 1 FROM tasks WHERE id = ?", id)), None)

    @threaded
    def attempts(self, id: str) -> list[Attempt]:
        sql = "SELECT profile, session, started, ended, ending, note FROM attempts WHERE task = ? ORDER BY id"
        rows = self.db.rows(sql, self._tasks.load(id).id)
        return [
            Attempt(
                profile=row[0],
                session=row[1],
                started=moment(row[2]),
                ended=row[3] and moment(row[3]),
                ending=row[4],
                note=row[5],
            )
            for row in rows
        ]

    @atomic
    def post(self, thread: str, post: Post, calls: Sequence[NewTask] = (), most: int = 0) -> int:
        self.db.rows("INSERT OR IGNORE INTO posts VALUES (?, ?, ?)", post.id, thread, as_json(post))
        for new in calls:
            if self.db.row("SELECT count(*) FROM tasks WHERE spawned_by = ?", new.task.spawned_by)[0] < most:
                self._add(new)
        return sum(bool(self._tasks.select("id = ?", new.task.id)) for new in calls)

    @threaded
    def thread(self, thread: str) -> list[Post]:
        rows = self.db.rows("SELECT post FROM posts WHERE thread = ? ORDER BY rowid", thread)
        return [msgspec.json.decode(row[0], type=Post) for row in rows]

    @atomic
    def save_room(self, room: Room) -> None:
        self.db.rows("INSERT OR REPLACE INTO rooms VALUES (?, ?)", room.name, as_json(room.members))

    @atomic
    def rename_room(self, name: str, new: str) -> None:
        if self.db.row(
            "SELECT 1 FROM rooms WHERE name = ?1 UNION SELECT 1 FROM posts WHERE thread = '#' || ?1", new
        ):
            raise Refused(f"The name {new} is taken, by a room or by the messages of a closed one.")
        if self._tasks.select(f"{_IN_ROOM} AND status IN ('ready', 'running')", name):
            raise Refused(f"A member is answering in {name}. Rename it when that is done.")
        self.db.rows("UPDATE rooms SET name = ? WHERE name = ?", new, name)
        self.db.rows("UPDATE posts SET thread = ? WHERE thread = ?", f"#{new}", f"#{name}")
        self.db.rows(f"UPDATE tasks SET spec = json_set(spec, '$.room', ?) WHERE {_IN_ROOM}", new, name)

    @atomic
    def remove_room(self, name: str, erase: bool = False) -> None:
        while turns := self._tasks.select(_IN_ROOM, name):
            self._tasks.apply(turns[0], Move("archived", "Its room was closed.", outcome="cancelled"))
        self.db.rows("DELETE FROM rooms WHERE name = ?", name)
        if erase:
            self.db.rows("DELETE FROM posts WHERE thread = ?", f"#{name}")

    @threaded
    def rooms(self) -> list[Room]:
        rows = self.db.rows("SELECT name, members FROM rooms ORDER BY name")
        return [Room(name, msgspec.json.decode(members, type=tuple[str, ...])) for name, members in rows]

    @atomic
    def remove_profile(self, profile: str) -> list[str]:
        while open := self._tasks.select("profile = ? AND status NOT IN ('done', 'archived')", profile):
            if isinstance(open[0].spec, Card):
                self._hand_over(open[0], "", new_id(6))
            else:
                self._tasks.apply(open[0], Move("archived", "Its profile was deleted.", outcome="cancelled"))
        sessions = self.db.rows("SELECT id FROM sessions WHERE profile = ?", profile)
        names = {"profile": profile, "former": f"{profile}{DELETED}{new_id()})"}
        for statement in self._registry.when_profile_is_deleted():
            self.db.named(statement, names)
        return [id for (id,) in sessions]

    def _add(self, new: NewTask) -> Task:
        self._log.insert(new.session, new.task.profile)
        if self._tasks.insert(new.task):
            if CAUSE.get().by == "model" and not new.task.spawned_by and isinstance(new.task.spec, Card):
                entry = changes.Change("card", f"Card added: {new.task.title}", new.task.id)
                SqliteChanges(self.db).enter(entry)
            for past in new.attempts:
                self.db.rows(
                    "INSERT INTO attempts (task, profile, session, started, ended, ending, note) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?)",
                    *(new.task.id, past.profile, past.session, stamp(past.started), stamp(past.ended)),
                    *(past.ending, past.note),
                )
            for parent in new.parents:
                self._depend(new.task.id, parent)
            if new.task.status == "ready" and self._tasks.unmet(new.task.id):
                self._tasks.apply(new.task, Move("todo", hold="parents"))
            if new.notification:
                self._tasks.apply(
                    new.task, Move("blocked", new.task.result, new.task.hold, notification=new.notification)
                )
        return self._tasks.load(new.task.id)

    def _depend(self, id: str, parent: str) -> None:
        wanted = self._tasks.load(parent)
        if wanted.outcome in ("failed", "cancelled") or wanted.job:
            raise Refused(f"Task {parent} is a job's run or did not succeed, so nothing can wait for it.")
        paths = {parent: [id, parent]}
        for here in (queue := [parent]):
            if here == id:
                raise Refused(f"That would make a cycle: {' waits for '.join(paths[here])}.")
            for (above,) in self.db.rows(_WAITS_FOR, here):
                if above not in paths:
                    paths[above] = [*paths[here], above]
                    queue.append(above)
        self.db.rows("INSERT OR IGNORE INTO dependencies VALUES (?, ?)", id, parent)

    def _hand_over(self, task: Task, profile: str, session: str) -> Task:
        if task.status == "running" or task.hold in ("ask", "children"):
            task = self._tasks.apply(task, Move("ready", f"It was handed to {profile or 'whoever fits'}."))
            self._tasks.cancel_spawned(task.session, "What it was for was handed on.")
            self.db.rows(
                "UPDATE asks SET state = 'denied' WHERE session = ? AND state = 'open'", task.session
            )
        if self.db.row("SELECT last_seq FROM sessions WHERE id = ?", task.session)[0]:
            self.db.rows(
                "INSERT INTO sessions (id, profile, source, folder, grant_json, model, title, created, updated) "
                "SELECT ?, ?, source, folder, grant_json, model, title, created, updated FROM sessions WHERE id = ?",
                *(session, profile, task.session),
            )
            task = replace(task, session=session)
        self.db.rows("UPDATE sessions SET profile = ? WHERE id = ?", profile, task.session)
        if isinstance(task.spec, Card) and task.spec.depth:
            # An agent gave it its own profile's memory, and cannot give another's.
            narrowed = "json_remove(grant_json, '$.reads', '$.writes', '$.instructs')"
            self.db.rows(f"UPDATE sessions SET grant_json = {narrowed} WHERE id = ?", task.session)
        self.db.rows("UPDATE tasks SET profile = ?, session = ? WHERE id = ?", profile, task.session, task.id)
        return self._tasks.load(task.id)
