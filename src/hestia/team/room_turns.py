"""The members' turns in a room. They answer one after another, so each has read those before it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from msgspec.json import encode
from msgspec.structs import replace

from hestia.agent.run import Run
from hestia.agent.turn import Finished, Waiting, say, turn
from hestia.app.actions import App, Context, Delegated
from hestia.core.events import Noted
from hestia.core.grants import ApprovalRequest, Grant
from hestia.core.labels import OWNER, PRIVATE
from hestia.core.messages import UserMessage
from hestia.core.ports.board import NewTask, Post, Room
from hestia.core.ports.store import derived_id
from hestia.core.tasks import OPEN, Move, RoomTurn, Task
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import clip
from hestia.tasks.outcomes import unfinished
from hestia.tasks.prompts import prompt
from hestia.tasks.request_wording import sentence_for
from hestia.team.mentions import mentions, names_of
from hestia.team.new_cards import new_task

_SHARE = 0.25
_CATCH_UP = 40


async def find_room(context: Context, name: str) -> Room:
    for room in await context.app.store.board.rooms():
        if room.name == name.lower():
            present = context.app.profiles.names()
            return replace(room, members=tuple(member for member in room.members if member in present))
    raise NotFound(f"There is no room {name!r}. `hestia room list` shows them.")


async def post(
    context: Context, room: Room, author: str, text: str, id: str, chain: str, queue: Sequence[str]
) -> None:
    """Adds a message, and a turn for the first member of the queue, while the chain has rounds left."""
    app, turns = context.app, await _next_turn(context, room, id, chain, queue)
    message = Post(id, app.clock.now(), author, text.strip(), context.label | PRIVATE)
    most = app.config.settings.rooms.max_rounds
    if await app.store.board.post(f"#{room.name}", message, turns, most) < len(turns):
        told = f"That was {most} replies to one message, the limit. Say something to go on."
        await app.store.board.post(f"#{room.name}", Post(f"{chain}/limit", app.clock.now(), "hestia", told))


async def _next_turn(
    context: Context, room: Room, post: str, chain: str, queue: Sequence[str]
) -> list[NewTask]:
    if not (members := [member for member in queue if member in room.members]):
        return []
    # Outside text must not be able to have a member read its memory out.
    grant = Grant() if context.label.marked else Grant(context.grant.reads, context.grant.writes)
    spec = RoomTurn(room.name, then=tuple(members[1:]))
    return [
        await turn_of(context=context, spec=spec, member=members[0], post=post, spawner=chain, grant=grant)
    ]


async def turn_of(
    context: Context, spec: RoomTurn, member: str, post: str, spawner: str, grant: Grant
) -> NewTask:
    id, title = derived_id(post, member), f"Reply in {spec.room}"
    new = new_task(
        context=context,
        id=id,
        title=title,
        spec=spec,
        profile=member,
        folder=context.app.config.workspace,
        grant=grant,
    )
    # A member has one conversation in a room for each grant, so a narrow caller never reaches a wide one.
    # An id that a deleted profile of the same name had is passed over.
    log = context.app.profiles.app(member).store.log
    # A room is known by its first message, which outlasts a new name. For a worker, the hub chooses.
    posts = [] if context.app.home.borrowed else await context.app.store.board.thread(f"#{spec.room}")
    for generation in count():
        session = replace(
            new.session,
            id=derived_id(posts[0].id if posts else post, member, encode(grant), generation) + "01",
            source="room",
            title=spec.room,
        )
        if (await log.holder(session.id))[0] != "":
            break
    return NewTask(session, replace(new.task, session=session.id, spawned_by=spawner))


async def take_turn(run: Run, task: Task, spec: RoomTurn) -> Move:
    assert task.spawned_by
    run.runs = spec.runs or ((task.spawned_by, _SHARE),)
    me, room = run.app.home.profile, await find_room(run.context(), spec.room)
    noted = [event.body for event in await run.log.whole() if isinstance(event.body, Noted)]
    turns = [note.value for note in noted if note.what == "turn"]
    read = max((int(note.value) for note in noted if note.what == "read"), default=0)
    if me not in room.members or (task.id not in turns and not await _catch_up(run, task, spec, room, read)):
        await run.app.store.board.add(
            await _next_turn(run.context(), room, task.id, task.spawned_by, spec.then)
        )
        return Move("archived", "It had nothing to answer.", outcome="succeeded")
    if task.id in turns[:-1]:
        return Move("archived", "The room moved on.", outcome="cancelled")
    outcome = await turn(run)
    if isinstance(outcome, Waiting):
        for ask in (outcome.ask, *outcome.others):
            await show_request(run.app, room, ask)
    if not isinstance(outcome, Finished):
        return unfinished(outcome, task)
    named = [] if spec.runs else mentions(outcome.text, names_of(run.app, room.members))[0]
    queue = [*spec.then, *(name for name in dict.fromkeys(named) if name not in (me, *spec.then))]
    await post(run.context(), room, me, outcome.text, id=task.id, chain=task.spawned_by, queue=queue)
    return Move("archived", outcome.text, outcome="succeeded")


async def _catch_up(run: Run, task: Task, spec: RoomTurn, room: Room, read: int) -> bool:
    """Gives the member what was said since it last spoke. False if that is nothing."""
    me, posts = run.app.home.profile, await run.app.store.board.thread(f"#{room.name}")
    new = [
        post
        for post in posts[read:]
        if not (read and post.author == me) and not post.id.startswith(f"{task.session}/")
    ][-_CATCH_UP:]
    if not new:
        return False
    for earlier in await run.app.store.tasks.find(("blocked",), session=task.session):
        await run.app.store.tasks.move(
            earlier.id, Move("archived", "The room moved on.", outcome="cancelled")
        )
    label = OWNER
    for one in new:
        label |= one.label
    # Later lines are indented, so that no message can pass for the start of another's.
    lines = "\n".join(f"{one.author}: " + clip(one.text, 8000).replace("\n", "\n  ") for one in new)
    others = ", ".join(f"@{member}" for member in room.members if member != me) or "no other agent"
    context = prompt("room", profile=me, room=room.name, others=others)
    names = names_of(run.app, room.members)
    context += "".join(f" @{name} is @{member}." for name, member in names.items() if name != member)
    if spec.then:
        context += f" @{spec.then[0]} answers after you and reads your reply, so do only your own part."
    message = UserMessage(lines, by="hestia", context=context)
    await say(run, message, label, (Noted("turn", task.id), Noted("read", str(len(posts)))))
    return True


async def show_request(app: App, room: Room, ask: ApprovalRequest) -> None:
    text = await sentence_for(app, ask)
    if ask.kind != "question":
        text += f"\nAnswer here with yes or no, or with /approve {ask.id} or /deny {ask.id}."
    shown = Post(f"ask/{ask.id}", app.clock.now(), ask.profile or app.home.profile, text, ask.label | PRIVATE)
    await app.store.board.post(f"#{room.name}", shown)


async def could_not_answer(run: Run, task: Task, spec: RoomTurn, reason: str) -> None:
    """Says so in the room. Those who were to answer afterwards still do."""
    with suppress(NotFound):
        room, text = await find_room(run.context(), spec.room), f"{task.profile} could not answer. {reason}"
        await post(
            run.context(), room, "hestia", text, id=task.id, chain=str(task.spawned_by), queue=spec.then
        )


def pair_with(me: str, other: str) -> Room:
    return Room("+".join(sorted((me, other))), (me, other))


async def message_profile(context: Context, profile: str, text: str) -> str:
    """An agent's word to another, in the room that the two of them have. It waits for the answer."""
    app, me = context.app, context.app.home.profile
    if profile == me or not text.strip():
        raise Refused("Name another profile, and say something.")
    app.profiles.app(profile)
    await app.store.board.save_room(room := pair_with(me, profile))
    id = derived_id(context.session, context.call)
    message = Post(id, app.clock.now(), me, text.strip()[:20_000], context.label)
    new = await turn_of(
        context=context,
        spec=RoomTurn(room.name, context.runs),
        member=profile,
        post=id,
        spawner=str(context.session),
        grant=Grant(duty="helper"),
    )
    await app.store.board.post(f"#{room.name}", message, [new], 10**9)
    if (answer := await app.store.tasks.get(new.task.id)).status in OPEN:
        raise Delegated
    context.mark(await app.store.log.label(answer.session))
    return f"{profile}: {answer.result}" if answer.outcome == "succeeded" else f"No answer. {answer.result}"
