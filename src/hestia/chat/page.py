"""A conversation as the dashboard reads it, and the list of them."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.toolbox import unwrapped
from hestia.agent.transcript import standing
from hestia.app.actions import App, Caller, Context, about, action
from hestia.chat.remarks import FAILURES, remark_in
from hestia.core.changes import State
from hestia.core.events import Event, Typed
from hestia.core.grants import READ
from hestia.core.messages import Image, Reply, ToolCall, ToolResult, UserMessage
from hestia.core.receipts import receipts_for
from hestia.core.tasks import MOVES, OPEN, RoomTurn
from hestia.lib.clock import local
from hestia.lib.errors import NotFound
from hestia.lib.text import clip

API: tuple[Caller, ...] = ("api",)
_RESULT_CHARS = 6000


class Utterance(Struct, frozen=True):
    seq: int
    time: datetime
    role: Literal["owner", "hestia", "other", "assistant", "tool", "remark"]
    text: str
    name: str = ""
    """The speaker, the tool, or the command that a remark answers."""
    outside: bool = False
    images: int = 0
    calls: tuple[ToolCall, ...] = ()
    call: str = ""
    status: str = ""
    """A result's status, a remark's kind, `stopped` for a reply, or `queued` or `dropped` for a message."""
    pasted: bool = False


class PlacedReceipt(Struct, frozen=True):
    id: int
    text: str
    state: State
    seq: int
    """It follows the event with this number."""
    call: str
    """The changes of one call are undone together."""
    undoes: int | None


class Page(Struct, frozen=True):
    id: str
    title: str
    source: str
    model: str | None
    messages: list[Utterance]
    before: int
    """What to ask for to get earlier ones, or 0 if there are none."""
    last: int
    """The number of its latest event."""
    working: bool
    unfinished: bool
    marked: bool
    receipts: list[PlacedReceipt]


class Chat(Struct, frozen=True):
    profile: str
    id: str
    title: str
    updated: datetime


def _reached(app: App) -> list[str]:
    return app.profiles.names() if app.home.profile == "default" else [app.home.profile]


@action("talk.list", [READ], callers=API)
async def list_chats(context: Context, *, limit: Annotated[int, about("How many.", ge=1)] = 50) -> list[Chat]:
    """List the conversations of every profile that this one reaches, the latest first."""
    app, found = context.app, []
    for name in _reached(app):
        for one in await app.profiles.app(name).store.log.recent(limit, besides=("cron", "card")):
            found.append(Chat(name, one.id, one.title, local(one.updated, app.config.zone)))
    return sorted(found, key=lambda chat: chat.updated, reverse=True)[:limit]


@action("talk.waiting", [READ], callers=API)
async def count_waiting(context: Context) -> int:
    """Count what waits, in every profile that this one reaches."""
    app = context.app
    return len(
        {ask.id for name in _reached(app) for ask in await app.profiles.app(name).store.approvals.waiting()}
    )


@action("talk.asking", [READ], callers=API)
async def asking(context: Context) -> list[str]:
    """Name the conversations, and as #NAME the rooms, in which a request waits: their own, or a sub-agent's."""
    found = set[str]()
    for name in _reached(context.app):
        store = context.app.profiles.app(name).store
        for ask in await store.approvals.waiting():
            session: str | None = ask.session
            while session and session not in found:
                found.add(session)
                tasks = await store.tasks.find(OPEN, session=session)
                found |= {f"#{task.spec.room}" for task in tasks if isinstance(task.spec, RoomTurn)}
                session = tasks[0].spawned_by if tasks else None
    return sorted(found)


@action("talk.images", [READ], callers=API)
async def images(
    context: Context, session: str, seq: Annotated[int, about("Its number.", ge=1)]
) -> list[Image]:
    """Give the images that came with a message."""
    log = context.app.store.log
    match await log.events((await log.get(session)).id, seq - 1):
        case [Event(body=UserMessage() as message) | Event(body=Typed(message)), *_]:
            return list(message.images)
    raise NotFound(f"The conversation has no message {seq}.")


@action("talk.show", [READ], callers=API)
async def show(
    context: Context,
    session: str,
    *,
    before: Annotated[int, about("Only events before this one.", ge=0)] = 0,
    limit: Annotated[int, about("Events, of which messages are most.", ge=1, le=2000)] = 200,
) -> Page:
    """Show a conversation's latest messages, with their tool calls."""
    log = context.app.store.log
    found = await log.get(session)
    last = (await log.holder(found.id))[1]
    start = max(0, min(before or last + 1, last + 1) - 1 - limit)
    # An undo can only be told from what follows it.
    events = standing(await log.events(found.id, start))
    said = [one for one in _utterances(context, events) if not before or one.seq < before]
    working = found.id in [active.id for active in await log.active()]
    spoken = [one for one in said if one.role != "remark" and one.status != "dropped"]
    open_ended = bool(spoken) and not before and (spoken[-1].role != "assistant" or bool(spoken[-1].calls))
    if (
        open_ended
        and not working
        and not any(one.status in FAILURES for one in said if one.seq > spoken[-1].seq)
    ):
        said += await _end_of_its_task(context, found.id, last)
    marked = (await log.label(found.id)).marked
    return Page(
        id=found.id,
        title=found.title,
        source=found.source,
        model=found.model,
        messages=said,
        before=start and start + 1,
        last=last,
        working=working,
        unfinished=open_ended and not working,
        marked=marked,
        receipts=await _receipts(context, found.id, events, range(start + 1, before or last + 1)),
    )


async def _end_of_its_task(context: Context, session: str, last: int) -> list[Utterance]:
    """Why a card, a job, a goal or a turn in a room failed or was stopped, which its task has on record."""
    tasks = await context.app.store.tasks.find(tuple(MOVES), session=session)
    task = max(tasks, key=lambda one: one.updated, default=None)
    if not task or not (
        task.outcome in ("failed", "cancelled") or task.hold in ("stuck", "budget", "paused")
    ):
        return []
    time, kind = (
        local(task.updated, context.app.config.zone),
        "warning" if task.outcome == "cancelled" else "failure",
    )
    return [Utterance(last + 1, time, "remark", task.result or "Stopped.", status=kind)]


async def _receipts(context: Context, session: str, events: list[Event], shown: range) -> list[PlacedReceipt]:
    """A message that was taken back leaves only the receipts of what could not go with it."""
    kept, changes = {event.seq for event in events}, {}
    for change in reversed(await context.app.store.changes.latest(-1, session, quiet=False)):
        gone = change.state == "undone" and change.cause.turn in shown and change.cause.turn not in kept
        if change.cause.by == "model" and change.seq in shown and not gone:
            changes[change.id] = change
    return [
        PlacedReceipt(
            id=one.id,
            text=one.text,
            state=(change := changes[one.id]).state,
            seq=change.seq,
            call=change.cause.call,
            undoes=change.cause.undoes,
        )
        for one in receipts_for(list(changes.values()))
    ]


def _utterances(context: Context, events: list[Event]) -> list[Utterance]:
    """A message from mid-turn is queued until it joins the conversation, or a stop drops it."""
    said, queued = list[Utterance](), list[Utterance]()
    for event in events:
        if isinstance(event.body, Typed):
            if typed := _utterance(context, replace(event, body=event.body.message)):
                queued.append(replace(typed, status="queued"))
        elif one := _utterance(context, event):
            said.append(one)
            if isinstance(event.body, UserMessage) and queued and queued[0].text == one.text:
                del queued[0]
            elif one.status == "stopped":
                said += [replace(lost, status="dropped") for lost in queued]
                queued = []
    return said + queued


def _utterance(context: Context, event: Event) -> Utterance | None:
    time = local(event.time, context.app.config.zone)
    if remark := remark_in(event.body):
        return Utterance(event.seq, time, "remark", remark.text, name=remark.command, status=remark.kind)
    match event.body:
        case UserMessage(text, images, by, name=name, typed=typed):
            return Utterance(
                seq=event.seq,
                time=time,
                role=by,
                text=text,
                name=name,
                outside=by == "other",
                images=len(images),
                pasted=typed != text,
            )
        case Reply(text, calls, finish=finish):
            ended = "stopped" if finish == "stopped" else ""
            return Utterance(
                event.seq, time, "assistant", text, calls=tuple(map(unwrapped, calls)), status=ended
            )
        case ToolResult(call, name, text, status, outside=outside):
            return Utterance(
                seq=event.seq,
                time=time,
                role="tool",
                text=clip(text, _RESULT_CHARS),
                name=name,
                outside=outside,
                call=call,
                status=status,
            )
    return None
