"""Sessions, their events, and the claims that give one worker at a time the right to append."""

import asyncio
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

import msgspec

from hestia.core.events import Body, Claim, Event, Exchange, Opened, Session, Summarised
from hestia.core.grants import Grant
from hestia.core.labels import Label
from hestia.core.messages import ToolResult, UserMessage
from hestia.core.ports.log import LEASE_SECONDS, REWRITTEN
from hestia.lib.errors import Conflict, Forbidden, LeaseLost, LogRewritten, NotFound
from hestia.lib.text import shorten
from hestia.store import packing
from hestia.store.database import Scope, Table, as_json, atomic, moment, stamp, threaded
from hestia.store.exchanges import exchanges
from hestia.store.registry import STAY, Erasing, TableRules

RULES = (
    TableRules(
        name="events",
        owner="(SELECT profile FROM sessions WHERE id = session)",
        erasing=Erasing(
            layer="conversations", name="messages, tool results and summaries", records=("body",)
        ),
        plain="session kind source audience packed",  # `packed` is erased as the body that it holds.
        profile_deleted=STAY,
        session_pruned=STAY,  # Pruning deletes them first, in batches.
    ),
    TableRules(
        name="prompts",
        erasing=Erasing(layer="conversations", name="system prompts", records=("body",)),
        plain="profile",
    ),
    TableRules(
        name="sessions",
        erasing=Erasing(layer="conversations", name="titles", texts=("title", "folder")),
        plain="id profile source grant_json model holder",
        paths=("folder",),
        session_pruned=("UPDATE sessions SET spoken = 0, title = '' WHERE id = :session",),
    ),
)

_SESSION = "SELECT id, source, folder, grant_json, created, updated, title, model FROM sessions"
_PUBLIC = "SELECT 1 FROM sessions WHERE id = ? AND grant_json ->> 'public'"
_LEASE = LEASE_SECONDS * 1_000_000
decode_body = msgspec.json.Decoder(Body).decode


class SqliteLog(Table):
    def __init__(self, db: Scope) -> None:
        super().__init__(db)
        self._given_up: set[Claim] = set()

    @atomic
    def create(self, session: Session) -> None:
        self.insert(session)

    @threaded
    def get(self, id: str) -> Session:
        found = self.db.rows(
            f"{_SESSION} WHERE id >= ?1 AND id < ?1 || '~' AND profile = ?2 LIMIT 2",
            id,
            self.profile,
        )
        if not found or (len(found) > 1 and found[0][0] != id):
            which = "More than one session begins with" if found else "There is no session"
            raise NotFound(f"{which} {id!r}. `hestia sessions list` shows them.")
        return _session(found[0])

    @threaded
    def recent(
        self, limit: int, source: str | None = None, spoken: bool = True, besides: Sequence[str] = ()
    ) -> list[Session]:
        rows = self.db.rows(
            f"{_SESSION} WHERE profile = ? AND {'spoken' if spoken else 'last_seq = 0'} "
            "AND source = coalesce(?, source) AND source NOT IN (SELECT value FROM json_each(?)) "
            "ORDER BY updated DESC, rowid DESC LIMIT ?",
            self.profile,
            source,
            as_json(besides),
            limit,
        )
        return [_session(row) for row in rows]

    @threaded
    def active(self) -> list[Session]:
        rows = self.db.rows(
            f"{_SESSION} WHERE profile = ? AND lease_until > ? AND holder IS NOT NULL",
            self.profile,
            self.now(),
        )
        return [_session(row) for row in rows if self.held(row[0])]

    @threaded
    def claim(self, session: str) -> Claim:
        with self.db.transaction(sync=False):
            if claim := self.take(session):
                return claim
        raise Conflict(f"Session {session} is in use by another Hestia process. Wait for it, or use /stop.")

    @threaded
    def renew(self, claim: Claim) -> None:
        with self.db.transaction(sync=False):
            self.check(claim)
            self.db.rows(
                "UPDATE sessions SET lease_until = ? WHERE id = ?", self.now() + _LEASE, claim.session
            )

    @threaded
    def release(self, claim: Claim) -> None:
        self._given_up.add(claim)  # If the disk is full, this process need not wait out its own lease.
        with self.db.transaction(sync=False):
            self.db.rows(
                "UPDATE sessions SET holder = NULL WHERE id = ? AND epoch = ?", claim.session, claim.epoch
            )
        self._given_up.remove(claim)

    @atomic
    def revoke(self, session: str) -> bool:
        held = self.held(session)
        self.evict(session)
        return held

    @threaded
    def append(
        self, claim: Claim, after: int, entries: Sequence[tuple[Body, Label]], sync: bool = True
    ) -> list[Event]:
        with self.db.transaction(sync):
            last = self.check(claim)
            if any(label.audience != "shared" for _, label in entries) and self.db.row(
                _PUBLIC, claim.session
            ):
                raise Forbidden("Others read this conversation, so nothing private can enter it.")
            if last == after:
                return self._add(claim.session, after, entries)
            stored = self._events(claim.session, after)
            if [(event.body, event.label) for event in stored] != list(entries):
                raise Conflict(f"Session {claim.session} has moved on since it was read.")
            return stored

    @threaded
    def holder(self, id: str) -> tuple[str | None, int]:
        row = self.db.row("SELECT profile, source, last_seq FROM sessions WHERE id = ?", id)
        return (None, 0) if row is None else row[1:] if row[0] == self.profile else ("", 0)

    async def adopt(self, events: Sequence[tuple[Session, Event]]) -> None:
        await self._adopt(events)
        # SQLite's waiters poll, so a writer in another process gets in only if there is a pause.
        await asyncio.sleep(0.01)

    @atomic
    def _adopt(self, events: Sequence[tuple[Session, Event]]) -> None:
        for session, pairs in groupby(events, key=lambda pair: pair[0]):
            some = [event for _, event in pairs]
            self.insert(session)
            times = [stamp(event.time) or 0 for event in some]
            title = next((_title(e.body) for e in some if isinstance(e.body, UserMessage)), "")
            if self.held(session.id) or not self.db.rows(
                "UPDATE sessions SET spoken = 1, last_seq = ?, created = min(created, ?), "
                "updated = max(updated, ?), title = iif(title = '', ?, title) "
                "WHERE id = ? AND last_seq = ? RETURNING 1",
                *(some[-1].seq, min(times), max(times), title, session.id, some[0].seq - 1),
            ):
                raise Conflict(
                    f"Session {session.id} is being written by another Hestia process. "
                    "Run the import again afterwards; it adds nothing twice."
                )
            for event in some:
                self._insert_event(session.id, event)

    @threaded
    def events(self, session: str, after: int = 0) -> list[Event]:
        return self._events(session, after)

    @threaded
    def window(self, session: str) -> list[Event]:
        if (seq := self._landmark(session, "folded")) is None:
            return self._events(session, 0)
        fold = self._events(session, seq - 1, 1)[0].body
        assert isinstance(fold, Summarised)
        earlier = {*fold.kept, self._landmark(session, "opened") or fold.through + 1}
        kept = [self._events(session, at - 1, 1)[0] for at in sorted(earlier) if at <= fold.through]
        return kept + self._events(session, fold.through)

    @threaded
    def exchanges(self, provider: str, after: int, limit: int) -> tuple[list[Exchange], int]:
        return exchanges(self.db, self.held, provider, after, limit)

    def _landmark(self, session: str, kind: str) -> int | None:
        """The latest event of this kind that no undo has taken back."""
        marks = (
            "FROM events INDEXED BY landmarks WHERE kind IN ('opened', 'folded', 'undone') AND session = ?1"
        )
        row = self.db.row(
            f"SELECT seq FROM (SELECT seq {marks} AND kind = ?2) AS mark WHERE NOT EXISTS (SELECT 1 {marks} "
            "AND kind = 'undone' AND seq > mark.seq AND body ->> 'since' <= mark.seq) ORDER BY seq DESC LIMIT 1",
            *(session, kind),
        )
        return int(row[0]) if row else None

    @atomic
    def choose_model(self, session: str, model: str | None) -> None:
        self.db.rows(
            "UPDATE sessions SET model = ?, spoken = 1, updated = ? WHERE id = ? AND profile = ?",
            *(model, self.now(), session, self.profile),
        )

    @threaded
    def untitled(self, before: datetime) -> Session | None:
        row = self.db.row(
            f"{_SESSION} WHERE profile = ?1 AND spoken AND updated BETWEEN ?2 - 86400000000 AND ?2 "
            "AND source = 'cli' AND NOT titled",
            *(self.profile, stamp(before)),
        )
        return _session(row) if row else None

    @atomic
    def retitle(self, session: str, title: str) -> None:
        self.db.rows(
            "UPDATE sessions SET title = ?, titled = 1 WHERE id = ? AND profile = ?",
            title,
            session,
            self.profile,
        )

    @threaded
    def sizes(self) -> dict[str, tuple[int, int]]:
        rows = self.db.rows(
            "SELECT iif(s.source = 'cron', 'jobs', 'conversations'), sum(kind IN ('user', 'assistant')), "
            "total(coalesce(octet_length(packed), octet_length(body))) FROM events JOIN sessions s ON s.id = session "
            "WHERE profile = ? GROUP BY 1",
            self.profile,
        )
        return {"conversations": (0, 0), "jobs": (0, 0)} | {row[0]: (row[1], int(row[2])) for row in rows}

    @threaded
    def label(self, session: str) -> Label:
        return self.label_of(session)

    def label_of(self, session: str) -> Label:
        # The stricter word comes first: "outside" before "owner" and "private" before "readers" and "shared".
        sql = "SELECT min(source), min(audience) FROM events WHERE session = ?"
        source, audience = self.db.row(sql, session)
        # A card that has not started has only its own text.
        sql = "SELECT 1 FROM tasks WHERE session = ? AND spec ->> '$.label.source' = 'outside'"
        return Label("outside" if self.db.row(sql, session) else source or "owner", audience or "shared")

    # The rest runs inside a transaction, of this table or of another.

    def insert(self, session: Session, profile: str | None = None) -> None:
        self.db.rows(
            "INSERT OR IGNORE INTO sessions (id, profile, source, folder, grant_json, model, title, created, "
            "updated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(
                session.id,
                self.profile if profile is None else profile,
                session.source,
                session.folder,
                as_json(session.grant),
            ),
            *(session.model, session.title, stamp(session.created), stamp(session.updated)),
        )

    def load(self, id: str) -> Session:
        return _session(self.db.row(f"{_SESSION} WHERE id = ?", id))

    def held(self, session: str) -> bool:
        row = self.db.row(
            "SELECT holder, lease_until, epoch FROM sessions WHERE id = ? AND profile = ?",
            session,
            self.profile,
        )
        if row is None:
            raise NotFound(f"There is no session {session!r}.")
        taken = row[0] is not None and Claim(session, row[2]) not in self._given_up
        return taken and row[1] > self.now() and self.db.alive(row[0])

    def take(self, session: str) -> Claim | None:
        if self.held(session):
            return None
        (epoch,) = self.db.row(
            "UPDATE sessions SET epoch = epoch + 1, holder = ?, lease_until = ? WHERE id = ? RETURNING epoch",
            self.db.worker(),
            self.now() + _LEASE,
            session,
        )
        return Claim(session, epoch)

    def evict(self, session: str) -> None:
        self.db.rows(
            "UPDATE sessions SET epoch = epoch + 1, holder = NULL, lease_until = 0 WHERE id = ?", session
        )

    def check(self, claim: Claim) -> int:
        """The number of the session's last event, if the claim still stands."""
        row = self.db.row(
            "SELECT last_seq FROM sessions WHERE id = ? AND epoch = ? AND profile = ? AND holder IS NOT NULL",
            claim.session,
            claim.epoch,
            self.profile,
        )
        if row is None:
            if self.db.row(
                "SELECT 1 FROM sessions WHERE id = ? AND lease_until = ?", claim.session, REWRITTEN
            ):
                raise LogRewritten("This run was stopped, since something in it was forgotten.")
            raise LeaseLost("This run was stopped, or taken over by another Hestia process.")
        return int(row[0])

    def _add(self, session: str, after: int, entries: Sequence[tuple[Body, Label]]) -> list[Event]:
        now = self.now()
        events = [
            Event(seq, moment(now), label, body) for seq, (body, label) in enumerate(entries, after + 1)
        ]
        for event in events:
            self._insert_event(session, event)
            if isinstance(event.body, UserMessage):
                self.db.rows(
                    "UPDATE sessions SET spoken = 1, updated = ?, title = iif(title = '', ?, title) WHERE id = ?",
                    now,
                    _title(event.body),
                    session,
                )
        self.db.rows("UPDATE sessions SET last_seq = ? WHERE id = ?", after + len(events), session)
        return events

    def _insert_event(self, session: str, event: Event) -> None:
        body, prompt, packed = as_json(event.body), None, None
        if isinstance(event.body, Opened):
            body, prompt = "{}", self._prompt(session, body)
        elif isinstance(event.body, ToolResult) and len(body) >= packing.LEAST_CHARS:
            body, packed = "{}", packing.pack(body)
        self.db.rows(
            "INSERT INTO events (session, seq, time, kind, source, audience, body, prompt, packed) "
            "VALUES (?,?,?,?,?,?,?,?,?)",
            *(session, event.seq, stamp(event.time), event.body.__struct_config__.tag),
            *(event.label.source, event.label.audience, body, prompt, packed),
        )

    def _prompt(self, session: str, body: str) -> int:
        (profile,) = self.db.row("SELECT profile FROM sessions WHERE id = ?", session)
        same = "SELECT id FROM prompts WHERE profile = ?1 AND octet_length(body) = octet_length(?2) AND body = ?2"
        new = "INSERT INTO prompts (profile, body) VALUES (?1, ?2) RETURNING id"
        return int((self.db.row(same, profile, body) or self.db.row(new, profile, body))[0])

    def _events(self, session: str, after: int, limit: int = -1) -> list[Event]:
        rows = self.db.rows(
            "SELECT seq, time, e.source, audience, coalesce(p.body, e.body), packed FROM events e "
            "JOIN sessions s ON s.id = session LEFT JOIN prompts p ON p.id = prompt "
            "WHERE session = ? AND s.profile = ? AND seq > ? AND e.body IS NOT NULL ORDER BY seq LIMIT ?",
            *(session, self.profile, after, limit),
        )
        return [
            Event(seq, moment(time), Label(source, audience), decode_body(packing.unpack(packed) or body))
            for seq, time, source, audience, body, packed in rows
        ]


def _title(first: UserMessage) -> str:
    """Its words without the files that it attaches, or else the names of those."""
    attached, text = r"(?<!\S)@file:(?:\S*/)?(\S+)", first.text[:2000]
    words = re.sub(attached, "", text).strip() or re.sub(attached, r"\1", text)
    return shorten(words, 60) or ("A picture" if first.images else "")


def _session(row: Any) -> Session:
    id, source, folder, grant, created, updated, title, model = row
    grant = msgspec.json.decode(grant, type=Grant)
    return Session(
        id=id,
        source=source,
        folder=folder,
        grant=grant,
        created=moment(created),
        updated=moment(updated),
        title=title,
        model=model,
    )
