"""Conversations for a client of the API, such as the dashboard. Replies grow in the live stream."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.turn import Finished, Halted, Outcome, Waiting
from hestia.app.actions import Caller, Context, about, action
from hestia.app.folders import make_folder
from hestia.chat.conversation import Conversation
from hestia.chat.pastes import typed_of
from hestia.chat.remarks import UNRECORDED, Remark, record
from hestia.chat.requests import of_this_turn
from hestia.chat.slash import Offer, commands, split_command
from hestia.chat.turns import NOT_SENT, MessageExtras
from hestia.core.events import Session
from hestia.core.grants import CONTROL, READ
from hestia.core.images import image_of
from hestia.core.messages import Reply
from hestia.core.stream import Notice, Receipt, RunEnded, StreamEvent
from hestia.core.tasks import MOVES, Goal
from hestia.lib.errors import DidYouMean, HestiaError
from hestia.tasks.request_wording import listing_for

API: tuple[Caller, ...] = ("api",)
_busy: dict[tuple[str, str], Conversation] = {}
"""The conversations that this process is working in, so that a second request can steer or stop one."""
_requests = Counter[tuple[str, str]]()


class Answered(Struct, frozen=True):
    session: str
    """Another one, after /new or /resume."""
    kind: Literal["reply", "output", "waiting", "halted"]
    """Output is from a command."""
    text: str
    notices: list[str]
    receipts: list[Receipt]
    requests: str = ""
    """What this turn asks the owner to approve, in words. A plain yes or no answers it."""
    unrecorded: list[Remark] = []
    """What `talk.show` will not give, since it may hold a secret or the log could not take it."""


Work = Callable[[Conversation], Awaitable[Outcome]]


async def _in(context: Context, session: str, work: Work, command: str = "") -> Answered:
    # The turn goes on if the client goes away.
    return await asyncio.shield(_answer(context, await context.app.store.log.get(session), work, command))


async def _answer(context: Context, session: Session, work: Work, command: str) -> Answered:
    app, notices, receipts = context.app, list[Notice](), []
    key = (app.home.profile, session.id)

    def watch(event: StreamEvent) -> None:
        if isinstance(event, Notice) and event.progress is None:
            notices.append(event)
            if event.link:
                app.listeners.tell(*key, event)  # A command has no run that would announce it.
        elif isinstance(event, Receipt):
            receipts.append(event)

    _requests[key] += 1
    watcher = Watcher(watch, at_screen=context.at_screen, owner_alone=True, greets=context.at_screen)
    chat = _busy.setdefault(key, Conversation(app, session, watcher))
    turns, keeps = chat.turns, context.at_screen and command not in UNRECORDED
    try:
        outcome = await work(chat)
        told = [
            Remark("output", one.text, command) for one in notices if one.level == "info" and not one.link
        ]
        remarks = [
            *(told if command else ()),
            *_warnings(notices),
            *await _remarks_on(chat, outcome, command),
        ]
        unrecorded = await record(chat, remarks) if keeps else remarks
    except HestiaError:
        if keeps and chat.turns != turns:
            await record(chat, _warnings([one for one in notices if not one.retracts]))
        raise
    finally:
        _requests[key] -= 1
        if not _requests[key]:
            del _busy[key], _requests[key]
        if any(notice.link for notice in notices) and not chat.busy:
            app.listeners.tell(*key, RunEnded())
    id, asks = chat.session.id, await of_this_turn(chat)
    answered = Answered(
        session=id,
        kind="halted",
        text="",
        notices=[notice.text for notice in notices],
        receipts=receipts,
        requests=await listing_for(app, asks, id) if asks else "",
        unrecorded=unrecorded,
    )
    match outcome:
        case Finished(text, streamed):
            return replace(answered, kind="reply" if streamed else "output", text=text)
        case Waiting(ask):
            text = ask.reason if ask.kind == "question" else answered.requests
            return replace(answered, kind="waiting", text=text)
        case Halted(reason):
            return replace(answered, text=reason)


def _warnings(notices: list[Notice]) -> list[Remark]:
    """The log itself shows a message that was not sent."""
    texts = [notice.text for notice in notices if notice.level == "warning"]
    return [Remark("warning", text) for text in dict.fromkeys(texts) if not text.startswith(NOT_SENT)]


async def _remarks_on(chat: Conversation, outcome: Outcome, command: str) -> list[Remark]:
    if isinstance(outcome, Halted) or command == "stop":
        last = [event.body for event in (await chat.history())[-1:]]
        if any(isinstance(reply, Reply) and reply.finish == "stopped" for reply in last):
            return []
    match outcome:
        case Finished(text, streamed=False) if text:
            return [Remark("output", text, command)]
        case Halted(reason):
            return [Remark("failure", reason)]
    return []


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
    result: Annotated[int | None, about("The result in the inbox that this answers.")] = None,
) -> Answered:
    """Send a message or a slash command, and wait for the turn. One that is sent in mid-turn steers it."""
    attached = [image_of(data, f"Image {number}") for number, data in enumerate(images, 1)]
    typed = None if pasted is None else typed_of(text, pasted)
    along = MessageExtras(typed=typed, seen=seen)
    command, _ = split_command(text) or ("", "")

    async def say(chat: Conversation) -> Outcome:
        if result is not None:
            chat.results_shown.append(result)
        return await chat.send(text, attached, along)

    try:
        return await _in(context, session, say, command)
    except Offer as offer:
        if not offer.flags:
            raise
        raise DidYouMean(str(offer), {"text": f"{text.rstrip()} {offer.flags}"}, offer.question) from None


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
    return await chat.proceed() if await chat.unfinished() and not chat.busy else Finished("", streamed=False)


@action("talk.commands", [READ], callers=API)
async def slash_commands(context: Context) -> dict[str, str]:
    """The slash commands and skills, each with a line of help."""
    skills = {
        skill.name: skill.description for skill in await context.app.store.skills.all() if not skill.problem
    }
    return skills | commands(context.app.actions)
