"""Notifications for the owner."""

from typing import Any, get_args

import msgspec

from hestia.core.ports.tasks import InboxFlag
from hestia.core.tasks import InboxItem, Notification
from hestia.store.database import Table, as_json, atomic, moment, threaded
from hestia.store.registry import Erasing, TableRules

RULES = (
    TableRules(
        name="inbox",
        erasing=Erasing(layer="jobs", name="the inbox", records=("letter",)),
        plain="profile task",
    ),
)

FORWARDED = (
    "(key BETWEEN 'letter:' || inbox.id || ':' AND 'letter:' || inbox.id || ';' "
    "OR key BETWEEN 'trouble:' || inbox.id || ':' AND 'trouble:' || inbox.id || ';')"
)
"""Matches the outbox's rows that carry an inbox item to a chat. A range can use the index of keys."""
_ITEM = "SELECT id, time, letter, task, read FROM inbox WHERE profile = ?"
_COLUMNS = {flag: flag for flag in get_args(InboxFlag)}


class SqliteInbox(Table):
    @threaded
    def items(self, limit: int, without: InboxFlag | None = None) -> list[InboxItem]:
        sql = f"{_ITEM} AND NOT {_COLUMNS[without] if without else 0} ORDER BY id DESC LIMIT ?"
        return [_item(row) for row in reversed(self.db.rows(sql, self.profile, limit))]

    @threaded
    def after(self, id: int, limit: int) -> list[InboxItem]:
        return list(
            map(_item, self.db.rows(f"{_ITEM} AND id > ? ORDER BY id LIMIT ?", self.profile, id, limit))
        )

    @threaded
    def count_waiting(self) -> int:
        sql = (
            "SELECT count(*) FROM inbox WHERE profile = ? AND NOT read "
            f"AND NOT coalesce((SELECT min(state = 'sent') FROM outbox WHERE {FORWARDED}), 0)"
        )
        return int(self.db.row(sql, self.profile)[0])

    @threaded
    def count_unread(self) -> int:
        return int(self.db.row("SELECT count(*) FROM inbox WHERE profile = ? AND NOT read", self.profile)[0])

    @atomic
    def mark_read(self, ids: list[int]) -> None:
        sql = "UPDATE inbox SET read = 1 WHERE profile = ? AND id IN (SELECT value FROM json_each(?))"
        self.db.rows(sql, self.profile, as_json(ids))

    @threaded
    def was_delivered(self, id: int) -> bool:
        sql = f"SELECT 1 FROM inbox CROSS JOIN outbox WHERE inbox.id = ? AND state = 'sent' AND {FORWARDED}"
        return bool(self.db.row(sql, id))

    @atomic
    def add(self, notification: Notification) -> None:
        self.post(notification, None)

    @atomic
    def flag(self, flag: InboxFlag, through: int) -> None:
        column = _COLUMNS[flag]
        sql = f"UPDATE inbox SET {column} = 1 WHERE profile = ? AND NOT {column} AND id <= ?"
        self.db.rows(sql, self.profile, through)

    def answered(self, task: str) -> None:
        """The word that this task waits for the owner is no longer news."""
        self.db.rows("UPDATE inbox SET read = 1 WHERE id = (SELECT max(id) FROM inbox WHERE task = ?)", task)

    def post(self, notification: Notification, task: str | None, profile: str = "") -> None:
        self.db.rows(
            "INSERT INTO inbox (profile, time, letter, task) VALUES (?, ?, ?, ?)",
            profile or self.profile,
            self.now(),
            as_json(notification),
            task,
        )


def _item(row: Any) -> InboxItem:
    return InboxItem(
        row[0], moment(row[1]), msgspec.json.decode(row[2], type=Notification), row[3], bool(row[4])
    )
