"""The inbox as the dashboard shows it: each result with what it leads to."""

import asyncio
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct

from hestia.app.actions import App, Context, about, action
from hestia.core.grants import READ
from hestia.core.tasks import Card, Goal, InboxItem, Task, reminder_of
from hestia.lib.clock import local
from hestia.lib.errors import NotFound
from hestia.tasks.inbox import marked_text

_FILE_NAME = re.compile(r"`([^`\n]{1,300})`|([^\s`'\"“”()<>\[\]*]{1,300}\.\w{1,5})\b")
_MOST_NAMES = 40
_MOST_CHARS = 20_000


class Letter(Struct, frozen=True):
    id: int
    time: datetime
    title: str
    text: str
    new: bool
    is_result: bool
    """Its text is a task's own result, and not Hestia's word about something."""
    reply: Literal["chat", "unblock", "reopen", "comment"]
    """Where an answer goes: into a new conversation, or to its card in one of three ways."""
    card: str | None
    profile: str
    session: str | None
    files: list[str]
    """The files of the workspace that it names."""
    reminder: str | None
    """If it is a reminder, the id by which it is done or snoozed."""


class Letters(Struct, frozen=True):
    items: list[Letter]
    """The latest first."""
    more: bool
    unread: int


@action("inbox.page", [READ], callers=("api",))
async def page(
    context: Context,
    *,
    limit: Annotated[int, about("How many, at most.", ge=1, le=10_000)] = 20,
    new: Annotated[bool, about("Only what you have not seen.")] = False,
) -> Letters:
    """List the latest results, and leave them marked as new."""
    app, inbox = context.app, context.app.store.inbox
    items = (await inbox.items(limit + 1, "read" if new else None))[::-1]
    held, letters = await app.store.approvals.held_results(), []
    for item in items[:limit]:
        context.mark(item.notification.label)
        letters.append(await _letter(app, item, marked_text(item, held)))
    return Letters(letters, len(items) > limit, await inbox.count_unread())


@action("inbox.read", [READ], callers=("api",))
async def read(context: Context, ids: list[int]) -> int:
    """Mark these results as read, and no others. Gives how many are still new."""
    await context.app.store.inbox.mark_read(ids)
    return await context.app.store.inbox.count_unread()


async def _letter(app: App, item: InboxItem, text: str) -> Letter:
    task = None
    with suppress(NotFound):
        task = await app.store.tasks.get(item.task) if item.task else None
    card = task if task and isinstance(task.spec, Card | Goal) and not task.spawned_by else None
    return Letter(
        id=item.id,
        time=local(item.time, app.config.zone),
        title=item.notification.title,
        text=text,
        new=not item.read,
        is_result=bool(task and task.outcome == "succeeded"),
        reply=_way_to(card) if card else "chat",
        card=task.id if task and (card or task.status == "blocked") else None,
        profile=task.profile if task else app.home.profile,
        session=task.session if task else None,
        files=await asyncio.to_thread(_files_in, text, app.config.workspace) if task else [],
        reminder=task.id if task and reminder_of(task) else None,
    )


def _way_to(card: Task) -> Literal["unblock", "reopen", "comment"]:
    if card.status in ("done", "archived"):
        return "reopen"
    return "unblock" if card.status == "blocked" and card.hold != "ask" else "comment"


def _files_in(text: str, workspace: Path) -> list[str]:
    found, root = [], workspace.resolve()
    for quoted, bare in _FILE_NAME.findall(text[:_MOST_CHARS])[:_MOST_NAMES]:
        with suppress(OSError, ValueError):
            if (path := (root / (quoted or bare)).resolve()).is_relative_to(root) and path.is_file():
                found.append(path.relative_to(root).as_posix())
    return list(dict.fromkeys(found))
