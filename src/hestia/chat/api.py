"""Conversations for a client of the API, such as the dashboard. Replies grow in the live stream."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct

from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.toolbox import unwrapped
from hestia.agent.transcript import standing
from hestia.agent.turn import Finished, Halted, Outcome, Waiting
from hestia.app.actions import Caller, Context, about, action
from hestia.app.folders import make_folder
from hestia.chat.conversation import Conversation
from hestia.chat.dialogue import MessageExtras
from hestia.chat.pastes import typed_of
from hestia.chat.requests import of_this_turn
from hestia.chat.slash import Offer, commands
from hestia.core.changes import State
from hestia.core.events import Event
from hestia.core.grants import CONTROL, READ
from hestia.core.images import image_of
from hestia.core.messages import Reply, ToolCall, ToolResult, UserMessage
from hestia.core.receipts import receipts_for
from hestia.core.stream import Notice, Receipt, StreamEvent
from hestia.core.tasks import MOVES, Goal
from hestia.lib.clock import local
from hestia.lib.errors import Refused
from hestia.lib.text import clip
from hestia.tasks.request_wording import listing_for

API: tuple[Caller, ...] = ("api",)
_RESULT_CHARS = 6000
_busy: dict[tuple[str, str], Conversation] = {}
"""The conversations that this process is working in, so that a second request can steer or stop one."""


class Answered(Struct, frozen=True):
    session: str
    """Another one, after /new or /resume."""
    kind: Literal["reply", "output", "waiting", "halted"]
    """A reply is in the log. Output, from a command, is not."""
    text: str
    notices: list[str]
    receipts: list[Receipt]
    requests: str = ""
    """What this turn asks the owner to approve, in words. A plain yes or no answers it."""


class Utterance(Struct, frozen=True):
    seq: int
    time: datetime
    role: Literal["owner", "hestia", "other", "assistant", "tool"]
    text: str
    name: str = ""
    """The speaker, or the tool."""
    outside: bool = False
    images: int = 0
    calls: tuple[ToolCall, ...] = ()
    call: str = ""
    status: str = ""


class PlacedReceipt(Struct, frozen=True):
    id: int
    text: str
    state: State
    seq: int
    """It follows the event with this number."""


class Page(Struct, frozen=True):
    id: str
    title: str
    source: str
    model: str | None
    messages: list[Utterance]
    before: int
    """What to ask for to get earlier ones, or 0 if there are none."""
    working: bool
    unfinished: bool
    marked: bool
    receipts: list[PlacedReceipt]


async def _in(context: Context, session: str, work: Callable[[Conversation], Awaitable[Outcome]]) -> Answered:
    app, notices, receipts = context.app, [], []

    def watch(event: StreamEvent) -> None:
        if isinstance(event, Notice) and event.progress is None:
            notices.append(event.text)
        elif isinstance(event, Receipt):
            receipts.append(event)

    key = (app.home.profile, (found := await app.store.log.get(session)).id)
    first = key not in _busy
    chat = _busy.setdefault(
        key,
        Conversation(
            app,
            found,
            Watcher(watch, at_screen=context.at_screen, owner_alone=True, greets=context.at_screen),
        ),
    )
    try:
        # The turn goes on if the client goes away.
        outcome = await asyncio.shield(work(chat))
    except Offer as offer:
        raise Refused(
            f"{offer}\nIf you mean it, send it again with --yes." if "yes" in offer.arguments else str(offer)
        ) from None
    finally:
        if first:
            del _busy[key]
    id, asks = chat.session.id, await of_this_turn(chat)
    requests = await listing_for(app, asks, id) if asks else ""
    match outcome:
        case Finished(text, streamed):
            return Answered(id, "reply" if streamed else "output", text, notices, receipts, requests)
        case Waiting(ask):
            text = ask.reason if ask.kind == "question" else requests
            return Answered(id, "waiting", text, notices, receipts, requests)
        case Halted(reason):
            return Answered(id, "halted", reason, notices, receipts, requests)


@action("talk.new", [CONTROL], callers=API)
async def new(context: Context, *, model: str | None = None) -> str:
    """Begin a conversation in the workspace, and give its id."""
    make_folder(context.app.config, context.folder)
    return (await new_session(context.app, "api", context.folder, model)).id


@action("talk.send", [CONTROL], callers=API)
async def send(
    context: Context,
    session: str,
    text: str,
    *,
    images: tuple[bytes, ...] = (),
    pasted: Annotated[
        tuple[tuple[int, int], ...] | None,
        about("The start and end of each paste, in code points. Leave it out if you cannot tell."),
    ] = None,
    seen: Annotated[
        tuple[str, ...] | None, about("The requests on the screen, which alone a plain yes can answer.")
    ] = None,
) -> Answered:
    """Send a message or a slash command, and wait for the turn. One that is sent in mid-turn steers it."""
    attached = [image_of(data, f"Image {number}") for number, data in enumerate(images, 1)]
    typed = None if pasted is None else typed_of(text, pasted)
    along = MessageExtras(typed=typed, seen=seen)
    return await _in(context, session, lambda chat: chat.send(text, attached, along))


@action("talk.proceed", [CONTROL], callers=API)
async def proceed(
    context: Context,
    session: str,
    *,
    here: Annotated[bool, about("Even if it began at a terminal or on a platform.")] = False,
) -> Answered | None:
    """Go on with the chat that this session is or works for, as after an approval. Tasks go on by themselves."""
    store = context.app.store
    while (tasks := await store.tasks.find(tuple(MOVES), session=session)) and tasks[0].spawned_by:
        session = tasks[0].spawned_by
    for name in (
        context.app.profiles.names() if context.app.home.profile == "default" else [context.app.home.profile]
    ):
        own = context.app.profiles.app(name)
        # A terminal that is still open, and the gateway, go on with their own.
        if (source := (await own.store.log.holder(session))[0]) and (here or source == "api"):
            if tasks and not isinstance(tasks[0].spec, Goal):
                return None
            return await _in(
                Context(own, "api", context.folder, at_screen=context.at_screen), session, _go_on
            )
    return None


async def _go_on(chat: Conversation) -> Outcome:
    return await chat.proceed() if not chat.busy and await chat.unfinished() else Finished("", streamed=False)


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
    said = [
        one for event in events if (not before or event.seq < before) and (one := _utterance(context, event))
    ]
    working = found.id in [active.id for active in await log.active()]
    open_ended = bool(said) and not before and (said[-1].role != "assistant" or bool(said[-1].calls))
    marked = (await log.label(found.id)).marked
    return Page(
        id=found.id,
        title=found.title,
        source=found.source,
        model=found.model,
        messages=said,
        before=start and start + 1,
        working=working,
        unfinished=open_ended and not working,
        marked=marked,
        receipts=await _receipts(context, found.id, events, range(start + 1, before or last + 1)),
    )


async def _receipts(context: Context, session: str, events: list[Event], shown: range) -> list[PlacedReceipt]:
    """A message that was taken back leaves only the receipts of what could not go with it."""
    kept, changes = {event.seq for event in events}, {}
    for change in reversed(await context.app.store.changes.latest(-1, session, quiet=False)):
        gone = change.state == "undone" and change.cause.turn in shown and change.cause.turn not in kept
        if change.cause.by == "model" and change.seq in shown and not gone:
            changes[change.id] = change
    return [
        PlacedReceipt(id=one.id, text=one.text, state=changes[one.id].state, seq=changes[one.id].seq)
        for one in receipts_for(list(changes.values()))
    ]


def _utterance(context: Context, event: Event) -> Utterance | None:
    time = local(event.time, context.app.config.zone)
    match event.body:
        case UserMessage(text, images, by, name=name):
            return Utterance(
                seq=event.seq,
                time=time,
                role=by,
                text=text,
                name=name,
                outside=by == "other",
                images=len(images),
            )
        case Reply(text, calls):
            return Utterance(event.seq, time, "assistant", text, calls=tuple(map(unwrapped, calls)))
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


@action("talk.commands", [READ], callers=API)
async def slash_commands(context: Context) -> dict[str, str]:
    """The slash commands and skills, each with a line of help."""
    skills = {
        skill.name: skill.description for skill in await context.app.store.skills.all() if not skill.problem
    }
    return skills | commands(context.app.actions)
