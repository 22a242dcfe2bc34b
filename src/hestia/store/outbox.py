"""The gateway's tables."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.core.channels import Address, Inbound, Post
from hestia.core.ports.outbox import Arrival, Health, Lane, Outbox, OutboxMessage, Pairing, Standing
from hestia.lib.errors import NotFound
from hestia.lib.masks import masked
from hestia.store.database import Table, as_json, atomic, moment, stamp, threaded
from hestia.store.inbox import FORWARDED
from hestia.store.registry import SHARED, STAY, Erasing, TableRules, renamed

_OWN_CHANNEL = "GLOB '*@' || :profile"
RULES = (
    TableRules(
        name="arrivals",
        owner=SHARED,
        erasing=Erasing(layer="conversations", name="messages that wait to be read", records=("message",)),
        plain="channel key address session draft",
        profile_deleted=(f"DELETE FROM arrivals WHERE channel {_OWN_CHANNEL}",),
        session_pruned=STAY,
    ),
    TableRules(
        name="outbox",
        owner=SHARED,
        erasing=Erasing(layer="conversations", name="the outbox", texts=("error",), records=("post",)),
        plain="key profile channel chat thread task draft state sent_as",
        # What it had finished for the owner still goes out on a channel that remains.
        profile_deleted=(f"DELETE FROM outbox WHERE channel {_OWN_CHANNEL}", renamed("outbox")),
    ),
    TableRules(
        name="lanes",
        owner=SHARED,
        plain="address lane waits",
        profile_deleted=(
            f"DELETE FROM lanes WHERE lane ->> 'profile' = :profile OR address ->> 'channel' {_OWN_CHANNEL}",
        ),
    ),
    TableRules(
        name="channels",
        owner=SHARED,
        plain="name health detail cursor",
        profile_deleted=(f"DELETE FROM channels WHERE name {_OWN_CHANNEL}",),
    ),
    TableRules(
        name="pairings",
        owner=SHARED,
        plain="code channel sender pairing",
        profile_deleted=(f"DELETE FROM pairings WHERE channel {_OWN_CHANNEL}",),
        without_secrets=("DELETE FROM pairings",),
    ),
)

_MESSAGE = (
    "SELECT key, channel, chat, thread, post, task, not_before, draft, id, state, part, attempts, error, created, "
    "profile FROM outbox"
)
_UNSENT = "state != 'sent' AND channel = ?1"
_NEW_FOR = 7 * 86_400 * 10**6
_RESULTS = "task IS NOT NULL AND channel = ?1 AND chat = ?2 AND part"
_FOR_THE_OWNER = "coalesce(post ->> 'meant_for' = 'owner', post ->> '$.label.audience' = 'private', 0)"


class SqliteOutbox(Table):
    @atomic
    def receive(self, address: Address, message: Inbound, cursor: str | None, most: int) -> int | None:
        if cursor is not None:
            self._advance(address.channel, cursor)
        if self.db.row("SELECT 1 FROM arrivals WHERE channel = ? AND key = ?", address.channel, message.id):
            return 0
        sql = "SELECT count(*) FROM arrivals WHERE address = ? AND message IS NOT NULL"
        if self.db.row(sql, as_json(address))[0] >= most:
            return None
        sql = (
            "INSERT INTO arrivals (channel, key, address, time, message) VALUES (?, ?, ?, ?, ?) RETURNING id"
        )
        return int(
            self.db.row(sql, address.channel, message.id, as_json(address), self.now(), as_json(message))[0]
        )

    @threaded
    def knows(self, channel: str, id: str) -> bool:
        return bool(self.db.row("SELECT 1 FROM arrivals WHERE channel = ? AND key = ?", channel, id))

    @threaded
    def addresses(self) -> list[Address]:
        rows = self.db.rows("SELECT DISTINCT address FROM arrivals WHERE message IS NOT NULL")
        return [msgspec.json.decode(address, type=Address) for (address,) in rows]

    @threaded
    def next(self, address: Address, after: int = 0) -> Arrival | None:
        sql = "SELECT id, message, session, draft FROM arrivals WHERE address = ? AND message IS NOT NULL"
        row = self.db.row(f"{sql} AND id > ? ORDER BY id LIMIT 1", as_json(address), after)
        return (
            Arrival(row[0], address, msgspec.json.decode(row[1], type=Inbound), row[2], row[3])
            if row
            else None
        )

    @threaded
    def begin(self, id: int, session: str, draft: str = "") -> None:
        # Whatever the message then causes waits for the disk, which carries this along.
        with self.db.transaction(sync=False):
            self.db.rows("UPDATE arrivals SET session = ?, draft = ? WHERE id = ?", session, draft, id)

    @atomic
    def finish(self, id: int, messages: Sequence[OutboxMessage], lane: Lane | None = None) -> None:
        self.db.rows("UPDATE arrivals SET message = NULL WHERE id = ?", id)
        self._queue(messages)
        if lane:
            self._save_lane(lane)

    @threaded
    def lane(self, address: Address) -> Lane | None:
        row = self.db.row("SELECT lane FROM lanes WHERE address = ?", as_json(address))
        return msgspec.json.decode(row[0], type=Lane) if row else None

    @atomic
    def save_lane(self, lane: Lane) -> None:
        self._save_lane(lane)

    @threaded
    def answered(self) -> list[Lane]:
        rows = self.db.rows(
            "SELECT lane FROM lanes LEFT JOIN asks ON asks.id = waits WHERE waits IS NOT NULL "
            "AND (state != 'open' OR unixepoch(lane ->> 'retry') NOT BETWEEN ?1 + 1 AND ?1 + 86400)",
            self.now() // 10**6,
        )
        return [msgspec.json.decode(lane, type=Lane) for (lane,) in rows]

    @atomic
    def queue(self, messages: Sequence[OutboxMessage]) -> None:
        self._queue(messages)

    @threaded
    def due(self, channel: str) -> tuple[list[OutboxMessage], datetime | None]:
        now, ripe = self.now(), f"{_UNSENT} AND state = 'held' AND not_before <= ?2"
        if self.db.row(f"SELECT 1 FROM outbox WHERE {ripe}", channel, now):
            with self.db.transaction():
                self.db.rows(f"UPDATE outbox SET state = 'waiting', created = ?2 WHERE {ripe}", channel, now)
        # A message that is under way comes first, even if an older one has just been let go.
        firsts = (
            "SELECT coalesce(min(iif(state = 'sending' OR part, id, NULL)), min(id)) FROM outbox "
            f"WHERE {_UNSENT} AND state IN ('waiting', 'sending') GROUP BY chat"
        )
        heads = list(map(_message, self.db.rows(f"{_MESSAGE} WHERE id IN ({firsts}) ORDER BY id", channel)))
        held = self.db.row(f"SELECT min(not_before) FROM outbox WHERE {_UNSENT} AND state = 'held'", channel)[
            0
        ]
        later = [time for time in (held, *(stamp(head.not_before) for head in heads)) if time and time > now]
        return [head for head in heads if (stamp(head.not_before) or 0) <= now], moment(
            min(later)
        ) if later else None

    @threaded
    def update(self, outgoing: OutboxMessage, sent_as: str = "", durable: bool = False) -> None:
        with self.db.transaction(durable):
            self.db.rows(
                "UPDATE outbox SET state = ?1, part = ?2, attempts = ?3, error = ?4, not_before = ?5, draft = ?6, "
                "sent_as = iif(?7 = '', sent_as, json_insert(sent_as, '$[#]', ?7)), created = ?9, "
                # The conversation has its own copy of an answer, and a file is not needed again.
                "post = iif(?1 != 'sent', post, iif(task IS NULL, '{\"text\":\"\"}', json_remove(post, '$.file'))) "
                "WHERE id = ?8",
                *(
                    outgoing.state,
                    outgoing.part,
                    outgoing.attempts,
                    outgoing.error,
                    stamp(outgoing.not_before),
                    outgoing.draft,
                ),
                *(sent_as, outgoing.id, stamp(outgoing.created)),
            )
            self.db.rows(
                "UPDATE outbox SET post = json_set(post, '$.doubts', ?1) "
                "WHERE id = ?2 AND state != 'sent' AND coalesce(post ->> 'doubts', 0) != ?1",
                outgoing.post.doubts,
                outgoing.id,
            )

    @threaded
    def outgoing(self, id: int) -> OutboxMessage:
        if row := self.db.row(f"{_MESSAGE} WHERE id = ?", id):
            return _message(row)
        raise NotFound(f"There is no message {id} in the outbox. `hestia gateway outbox` lists them.")

    @threaded
    def outbox(self, limit: int) -> list[OutboxMessage]:
        return list(
            map(_message, self.db.rows(f"{_MESSAGE} WHERE state != 'sent' ORDER BY id DESC LIMIT ?", limit))
        )

    @threaded
    def keys_before(self, address: Address, reply_to: str) -> list[str]:
        rows = self.db.rows(
            "SELECT key FROM outbox WHERE channel = ?1 AND chat = ?2 AND state IN ('sent', 'uncertain') AND "
            "iif(?4 = '', thread = ?3, EXISTS (SELECT 1 FROM json_each(sent_as) WHERE value = ?4)) "
            "ORDER BY id DESC LIMIT 20",
            *(address.channel, address.chat, address.thread, reply_to),
        )
        return [key for (key,) in rows]

    @threaded
    def request_keys(self, request: str) -> list[str]:
        sql = "SELECT key FROM outbox WHERE key > 'ask:' AND key < 'ask;' AND instr(key, ?)"
        return [key for (key,) in self.db.rows(sql, request)]

    @threaded
    def results_in(
        self, address: Address, *, sent_as: str = "", new: bool = False, public: bool = False
    ) -> list[OutboxMessage]:
        rows = self.db.rows(
            f"{_MESSAGE} WHERE {_RESULTS} AND (NOT ?4 OR (thread = ?3 AND NOT discussed AND created > ?7)) "
            # An id may have its room in front, which a thread's name lacks.
            "AND (?5 = '' OR EXISTS (SELECT 1 FROM json_each(sent_as) "
            "WHERE value = ?5 OR substr(value, -1 - length(?5)) = ' ' || ?5)) "
            # Others may have joined a chat since the owner was sent something there.
            f"AND NOT (?6 AND {_FOR_THE_OWNER}) ORDER BY id DESC LIMIT 50",
            *(address.channel, address.chat, address.thread, new, sent_as, public, self.now() - _NEW_FOR),
        )
        return list(map(_message, rows))

    @threaded
    def written_under(self, address: Address, through: int) -> None:
        with self.db.transaction(sync=False):
            self.db.rows(
                f"UPDATE outbox SET discussed = 1 WHERE {_RESULTS} AND thread = ?3 AND id <= ?4 AND NOT discussed",
                *(address.channel, address.chat, address.thread, through),
            )

    @threaded
    def lanes(self, channels: Sequence[str]) -> list[Lane]:
        sql = "SELECT lane FROM lanes WHERE address ->> 'channel' IN (SELECT value FROM json_each(?))"
        return [msgspec.json.decode(lane, type=Lane) for (lane,) in self.db.rows(sql, as_json(channels))]

    @threaded
    def standing(self, channel: str) -> Standing:
        row = self.db.row("SELECT health, detail, since, cursor FROM channels WHERE name = ?", channel)
        health, detail, since, cursor = row or msgspec.structs.astuple(Standing())[:4]
        sql = (
            "SELECT count(*) FROM arrivals INDEXED BY open_arrivals WHERE message IS NOT NULL AND channel = ?"
        )
        states = dict(self.db.rows(f"SELECT state, count(*) FROM outbox WHERE {_UNSENT} GROUP BY 1", channel))
        return Standing(
            health=health,
            detail=detail,
            since=since and moment(since),
            cursor=cursor,
            arriving=self.db.row(sql, channel)[0],
            outbox=states,
        )

    @atomic
    def report(self, channel: str, health: Health, detail: str) -> None:
        self.db.rows(
            "INSERT INTO channels (name, health, detail, since) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE "
            "SET since = iif(health = ?2 AND ?2 != 'up', coalesce(since, ?4), ?4), health = ?2, detail = ?3",
            *(channel, health, detail, self.now()),
        )

    @atomic
    def advance(self, channel: str, cursor: str) -> None:
        self._advance(channel, cursor)

    @atomic
    def offer(self, pairing: Pairing, since: datetime, most: int) -> bool:
        self.db.rows("DELETE FROM pairings WHERE created < ?", stamp(since))
        senders = [
            row[0]
            for row in self.db.rows("SELECT sender FROM pairings WHERE channel = ?", pairing.address.channel)
        ]
        if pairing.sender in senders or len(senders) >= most:
            return False
        values = (
            pairing.code,
            pairing.address.channel,
            pairing.sender,
            stamp(pairing.created),
            as_json(pairing),
        )
        return bool(
            self.db.rows("INSERT OR IGNORE INTO pairings VALUES (?, ?, ?, ?, ?) RETURNING 1", *values)
        )

    @threaded
    def pairings(self, since: datetime) -> list[Pairing]:
        rows = self.db.rows("SELECT pairing FROM pairings WHERE created >= ? ORDER BY created", stamp(since))
        return [msgspec.json.decode(pairing, type=Pairing) for (pairing,) in rows]

    @atomic
    def withdraw(self, code: str) -> None:
        self.db.rows("DELETE FROM pairings WHERE code = ?", code)

    @atomic
    def tidy(self, before: datetime) -> None:
        self.db.rows("DELETE FROM arrivals WHERE message IS NULL AND time < ?", stamp(before))
        # An unread notification's row says that it was delivered, and so does not wait for the owner.
        self.db.rows(
            "DELETE FROM outbox WHERE state = 'sent' AND task IS NULL AND created < ? "
            f"AND id NOT IN (SELECT outbox.id FROM inbox CROSS JOIN outbox WHERE NOT read AND {FORWARDED})",
            stamp(before),
        )
        # A result's row also says that its run was delivered.
        sql = "UPDATE outbox SET post = '{\"text\":\"\"}', sent_as = '[]', discussed = 1 WHERE state = 'sent'"
        self.db.rows(f"{sql} AND sent_as != '[]' AND created < ?", stamp(before))

    def _advance(self, channel: str, cursor: str) -> None:
        sql = "INSERT INTO channels (name, cursor) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET cursor = ?2"
        self.db.rows(sql, channel, cursor)

    def _save_lane(self, lane: Lane) -> None:
        self.db.rows(
            "INSERT OR REPLACE INTO lanes VALUES (?, ?, ?)",
            as_json(lane.address),
            as_json(lane),
            lane.waits or None,
        )

    def _queue(self, messages: Sequence[OutboxMessage]) -> None:
        for outgoing in messages:
            post = replace(outgoing.post, text=masked(outgoing.post.text), title=masked(outgoing.post.title))
            self.db.rows(
                "INSERT OR IGNORE INTO outbox (key, profile, channel, chat, thread, post, task, created, not_before, "
                "draft, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(
                    outgoing.key,
                    self.profile,
                    outgoing.to.channel,
                    outgoing.to.chat,
                    outgoing.to.thread,
                    as_json(post),
                ),
                *(outgoing.task, self.now(), stamp(outgoing.not_before), outgoing.draft),
                "held" if outgoing.not_before else "waiting",
            )


def _message(row: Any) -> OutboxMessage:
    (
        key,
        channel,
        chat,
        thread,
        post,
        task,
        not_before,
        draft,
        id,
        state,
        part,
        attempts,
        error,
        created,
        profile,
    ) = row
    return OutboxMessage(
        key=key,
        to=Address(channel, chat, thread),
        post=msgspec.json.decode(post, type=Post),
        task=task,
        not_before=not_before and moment(not_before),
        draft=draft,
        id=id,
        state=state,
        part=part,
        attempts=attempts,
        error=error,
        created=moment(created),
        profile=profile,
    )


PART: type[Outbox] = SqliteOutbox
