"""Where an agent's transcripts are kept: rows of its database, JSON Lines files, and compressed archives."""

import io
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from hestia.importers.openclaw import channels, models, transcript
from hestia.importers.openclaw.home import Agent, Claw, section
from hestia.importers.records import LeftOut, Progress, Record
from hestia.importers.source import (
    MAX_LINE,
    Database,
    Row,
    database,
    guarded,
    json_file,
    json_lines,
    modified,
)
from hestia.lib.errors import Refused
from hestia.lib.zstd import zstd

_FILE = re.compile(r"([^.]+)\.jsonl(?:\.(reset|deleted)\..+?)?(\.zst)?")
_DELETED = ("deleted sessions", "they were deleted in OpenClaw, which kept a copy")
Entries = Iterator[Row | None]
"""None stands for one that is damaged."""
Transcripts = dict[str, tuple[Row, Callable[[], Entries]]]
"""By session: what its index says of it, and how to read it."""


def read(claw: Claw, agent: Agent) -> Iterator[Record]:
    folder, file = claw.root / "agents" / agent.id / "sessions", agent.folder / "openclaw-agent.sqlite"
    omitted: transcript.Omitted = Counter()
    found = _files(claw, folder, omitted)
    with ExitStack() as stack:
        what = f"the database of {agent.id}"
        if file.exists() and (store := claw.attempt(what, lambda: stack.enter_context(database(file)), None)):
            found |= claw.attempt(what, lambda: _stored(store, folder), Transcripts())
            yield from guarded(what, models.stored_logins(claw, store, agent.profile))
        owners: set[str] = claw.attempt("channels", lambda: channels.owners(claw), set())
        for done, (id, (about, entries)) in enumerate(found.items(), 1):
            title = str(about.get("label") or about.get("displayName") or about.get("display_name") or "")
            channel = str(about.get("channel") or about.get("lastChannel") or "")
            key = str(about.get("session_key") or "")
            chat = transcript.Chat(
                id=id,
                profile=agent.profile,
                time=modified(claw.root),
                owners=owners,
                key=key,
                title=title,
                channel=channel,
            )
            yield from guarded(
                f"the session {id}", transcript.sessions(chat, entries(), omitted), agent.profile
            )
            yield Progress(f"sessions of {agent.id}", done, len(found))
    for (what, why), count in omitted.items():
        if count:
            yield LeftOut(f"{what} ({count:,})", why, profile=agent.profile)


def _files(claw: Claw, folder: Path, omitted: transcript.Omitted) -> Transcripts:
    index = claw.attempt(
        f"{folder.parent.name}/sessions.json", lambda: json_file(folder / "sessions.json"), None
    )
    about = {
        section(entry).get("sessionId"): section(entry) | {"session_key": key}
        for key, entry in section(index).items()
    }
    found: Transcripts = {}
    for path in sorted(folder.glob("*.jsonl*")):
        if not (name := _FILE.fullmatch(path.name)):
            continue
        if name[2] == "deleted":
            omitted[_DELETED] += 1
            continue
        id = name[1] if name[1] not in found else path.name
        entries = partial(_archive, path) if name[3] else partial(_lines, path)
        found[id] = about.get(name[1].partition("-topic-")[0], {}), entries
    return found


def _stored(store: Database, folder: Path) -> Transcripts:
    if not store.columns("transcript_events"):
        if store.columns("session_windows") or not store.columns("auth_profile_store"):
            raise Refused("it has no transcripts where they are known to be, so it is of an unknown version")
        return {}
    nodes = {row["session_key"]: row for row in store.table("session_nodes")}
    windows = {row["session_id"]: row for row in store.table("session_windows")}
    sources = {
        row["session_id"]: partial(_events, store, row["session_id"])
        for row in store.rows("SELECT DISTINCT session_id FROM transcript_events")
    }
    if store.columns("session_transcript_cold_archives"):
        for row in store.rows("SELECT session_id FROM session_transcript_cold_archives"):
            sources[row["session_id"]] = partial(_cold, store, row["session_id"], folder)
    found: Transcripts = {}
    for id, entries in sources.items():
        window = {key: value for key, value in windows.get(id, {}).items() if value}
        found[id] = nodes.get(window.get("session_key"), {}) | window, entries
    return found


def _lines(path: Path) -> Entries:
    yield from (entry for _, entry in json_lines(path))


def _events(store: Database, id: str) -> Entries:
    try:
        for row in store.rows("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", id):
            packed = row.get("event_zstd")
            yield from _archive(io.BytesIO(packed)) if packed else [_entry(row["event_json"] or "")]
    except sqlite3.DatabaseError:
        yield None


def _cold(store: Database, id: str, folder: Path) -> Entries:
    """An old transcript's rows, put away in a file or in one blob."""
    (row,) = store.rows("SELECT * FROM session_transcript_cold_archives WHERE session_id = ?", id)
    blob = row.get("archive_blob")
    for record in _archive(io.BytesIO(blob) if blob else folder / "cold" / Path(row["archive_name"]).name):
        if record is None or record.get("kind") == "event":
            yield record and _entry(record["row"]["event_json"])


def _archive(source: Path | io.BytesIO) -> Entries:
    try:
        with zstd.open(source) as file:
            yield from (_entry(line) for line in iter(lambda: file.readline(MAX_LINE), b"") if line.strip())
    except (zstd.ZstdError, EOFError):
        yield None


def _entry(data: str | bytes) -> Row | None:
    try:
        return section(json.loads(data)) or None
    except (ValueError, RecursionError):
        return None
