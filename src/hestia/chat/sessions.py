"""Past conversations and runs."""

import asyncio
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from hestia.agent.transcript import standing
from hestia.app.actions import Context, about, action
from hestia.chat.jsonl import Importer, Message, as_line, messages_of
from hestia.core.events import Session
from hestia.core.grants import CONTROL, READ
from hestia.core.messages import Reply, ToolCall, ToolResult, UserMessage
from hestia.core.stream import Notice
from hestia.lib.clock import local, spell
from hestia.lib.encoding import guesses
from hestia.lib.errors import DidYouMean, Refused
from hestia.lib.masks import masked, masked_all
from hestia.lib.text import clean, replace_file, shorten


class Listed(Struct, frozen=True):
    id: str
    source: str
    title: str
    updated: datetime


class Line(Struct, frozen=True, omit_defaults=True):
    role: str
    content: str
    time: datetime
    source: str
    calls: tuple[ToolCall, ...] = ()


class Shown(Listed, frozen=True):
    messages: list[Line]


class Imported(Struct, frozen=True):
    sessions: int
    messages: int
    already_there: int


class Exported(Struct, frozen=True):
    path: str
    messages: int


class Pruning(Struct, frozen=True):
    deleted: bool
    sessions: int
    messages: int
    database_bytes: int
    retention_days: int | None


def _listed(context: Context, session: Session) -> Listed:
    return Listed(session.id, session.source, session.title, local(session.updated, context.app.config.zone))


def _show_list(sessions: list[Listed]) -> str:
    lines = [f"{s.id}  {s.updated:%Y-%m-%d %H:%M}  {s.source:4}  {s.title}" for s in sessions]
    return "\n".join(lines) or "There are no conversations yet."


def _show_session(session: Shown) -> str:
    lines = [f"{session.id}  {session.title}"]
    for line in session.messages:
        if line.role == "tool":
            lines.append(f"  ← {shorten(line.content, 200)}")
        elif line.content:
            lines.append(f"\n{line.role}, {spell(line.time)}:\n{line.content}")
        lines += [f"  → {call.name} {shorten(call.arguments, 200)}" for call in line.calls]
    return "\n".join(lines)


def _show_import(done: Imported) -> str:
    known = f" {done.already_there:,} were already there." if done.already_there else ""
    return f"Imported {done.messages:,} message(s) of {done.sessions:,} session(s).{known}"


def _show_export(done: Exported | list[Message]) -> str:
    if isinstance(done, Exported):
        return f"Wrote {done.messages:,} message(s) to {done.path}."
    return "\n".join(map(as_line, done))


def _show_pruning(found: Pruning, hint: str = " Nothing has been deleted: add --yes for that.") -> str:
    counts = f"{found.sessions:,} session(s) with {found.messages:,} message(s)"
    done = f"Deleted {counts}." if found.deleted else f"{counts} would go.{hint}"
    kept = f"for {found.retention_days} days" if found.retention_days else "for ever"
    return (
        f"{done if found.sessions else 'No session that can go is that old.'}\n"
        f"The database is {found.database_bytes / 2**20:,.1f} MB. Sessions are kept {kept} (sessions.retention_days)."
    )


@action("sessions.list", [READ], show=_show_list)
async def list_sessions(
    context: Context, *, limit: Annotated[int, about("How many.", ge=1)] = 50
) -> list[Listed]:
    """List sessions, the latest first."""
    return [
        _listed(context, session)
        for session in await context.app.store.log.recent(limit)
        if session.title or session.source != "cli"
    ]


@action("sessions.show", [READ], show=_show_session)
async def show(context: Context, id: str) -> Shown:
    """Show what was said and done in a session."""
    session = await context.app.store.log.get(id)
    zone, lines = context.app.config.zone, []
    for event in standing(await context.app.store.log.events(session.id)):
        if isinstance(body := event.body, UserMessage | Reply | ToolResult):
            context.mark(event.label)
            role = (
                "user"
                if isinstance(body, UserMessage)
                else "assistant"
                if isinstance(body, Reply)
                else "tool"
            )
            calls = body.calls if isinstance(body, Reply) else ()
            lines.append(
                masked_all(Line(role, body.text, local(event.time, zone), event.label.source, calls))
            )
    return Shown(session.id, session.source, session.title, local(session.updated, zone), lines)


@action("sessions.rename", [CONTROL], show=lambda session: _show_list([session]))
async def rename(
    context: Context,
    id: Annotated[str, about("The session, as `sessions list` shows it.")],
    title: Annotated[str, about("Its new title.")],
) -> Listed:
    """Give a session another title."""
    log = context.app.store.log
    if not (title := shorten(masked(clean(title)), 200)):
        raise Refused("The title is empty.")
    await log.retitle((await log.get(id)).id, title)
    return _listed(context, await log.get(id))


@action("sessions.delete", [CONTROL], show=lambda count: f"Deleted it, with {count:,} message(s).")
async def delete(
    context: Context,
    id: Annotated[str, about("The session, as `sessions list` shows it.")],
    *,
    yes: Annotated[bool, about("Delete it, with no question.")] = False,
) -> int:
    """Delete one session. There is no undo. Notes and facts that came from it stay."""
    store = context.app.store
    session = await store.log.get(id)
    if not yes:
        raise DidYouMean(
            f"“{session.title or session.id}” would go, with no undo.",
            {"yes": True},
            "Delete it for good?",
            " --yes deletes it.",
        )
    if not (await store.log.holder(session.id))[1]:
        await store.log.retitle(session.id, "")
        return 0
    if (count := await store.pruning.delete(session.id)) is None:
        raise Refused("A turn, a task or a request is still open in it. Stop or answer that first.")
    return count


@action("sessions.import", [CONTROL], show=_show_import)
async def import_sessions(context: Context, file: str) -> Imported:
    """Add conversations from JSON Lines: session, role, content, time, and optionally name and ref."""
    importer = Importer(context)
    with guesses() as guessed:
        await importer.run(context.folder / Path(file).expanduser())
    for guess in guessed.values():
        context.emit(Notice(guess))
    await context.app.store.search.refresh(emit=context.emit)
    return Imported(importer.sessions, importer.added, importer.known)


@action("sessions.export", [CONTROL], show=_show_export)
async def export(
    context: Context,
    file: str | None = None,
    *,
    session: Annotated[str | None, about("This session alone.")] = None,
    force: Annotated[bool, about("Replace FILE if it exists.")] = False,
) -> Exported | list[Message]:
    """Write conversations as JSON Lines, to FILE or to standard output."""
    if file in (None, "-"):
        return [message async for message in messages_of(context, session)]
    path = context.folder / Path(file or "").expanduser()
    if path.exists() and not (force and path.is_file()):
        raise Refused(f"{path} exists. Name another file, or replace it with --force.")
    lines = [f"{as_line(message)}\n".encode() async for message in messages_of(context, session)]
    await asyncio.to_thread(replace_file, path, b"".join(lines), 0o600)
    return Exported(str(path), len(lines))


@action("sessions.prune", [CONTROL], show=_show_pruning)
async def prune(
    context: Context,
    *,
    older_than: Annotated[int, about("Days since anything happened in it.", ge=1, le=36500)],
    source: Annotated[str | None, about("Only those that this began, such as cli or cron.")] = None,
    yes: Annotated[bool, about("Delete them, with no question.")] = False,
) -> Pruning:
    """Show how many sessions are old and, once confirmed, delete them. There is no undo."""
    app = context.app
    work = app.store.pruning.prune if yes else app.store.pruning.preview
    old = await work(app.clock.now() - timedelta(days=older_than), source)
    retention = app.config.settings.sessions.retention_days
    found = Pruning(yes, old.sessions, old.messages, old.database_bytes, retention)
    if not yes and found.sessions and context.at_terminal:
        raise DidYouMean(_show_pruning(found, ""), {"yes": True}, "Delete them for good?")
    return found
