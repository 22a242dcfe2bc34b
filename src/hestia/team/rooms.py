"""Rooms: you and several profiles in one thread. An at-mention calls on a profile."""

import re
from datetime import datetime
from itertools import takewhile
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.own_words import own_words
from hestia.app.actions import Context, about, action
from hestia.core.answers import answer_in, near_answer
from hestia.core.grants import CONTROL, READ, ApprovalRequest
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.messages import UserMessage
from hestia.core.ports.board import Post, Room
from hestia.core.ports.store import new_id
from hestia.core.tasks import Move, RoomTurn, Task
from hestia.lib.clock import local
from hestia.lib.errors import Refused
from hestia.lib.words import fold
from hestia.service.actions import ensure_daemon
from hestia.tasks import approvals
from hestia.team.mentions import ALL, mentions, names_of
from hestia.team.room_turns import find_room, post, show_request


class Line(Struct, frozen=True, omit_defaults=True):
    author: str
    text: str
    time: datetime
    request: str = ""
    """The id of the request that it puts to the owner."""


def _show_lines(lines: list[Line]) -> str:
    return (
        "\n\n".join(f"{line.author}, {line.time:%H:%M}: {line.text}" for line in lines) or "Nothing was said."
    )


def _show_rooms(rooms: list[Room]) -> str:
    lines = [f"{room.name}: {' '.join(f'@{member}' for member in room.members)}" for room in rooms]
    return "\n".join(lines) or "There are no rooms. Try: hestia room create studio default researcher"


@action("room.list", [READ], show=_show_rooms)
async def list_rooms(context: Context) -> list[Room]:
    """List the rooms and their members."""
    return await context.app.store.board.rooms()


@action("room.create", [CONTROL], show=lambda room: _show_rooms([room]))
async def create(context: Context, name: str, members: str = "") -> Room:
    """Make a room. By default every profile is in it."""
    if any(room.name == name.lower() for room in await context.app.store.board.rooms()):
        hint = "" if context.at_screen else " `hestia room members` changes who is in it."
        raise Refused(f"The room {name.lower()} exists already.{hint}")
    room = Room(_checked(name), _profiles(context, members) or tuple(context.app.profiles.names()))
    await context.app.store.board.save_room(room)
    return room


def _checked(name: str) -> str:
    if not re.fullmatch(r"[\w+-]{1,90}", name):
        raise Refused("A room's name is one word: letters, digits, - and _.")
    return name.lower()


def _profiles(context: Context, text: str) -> tuple[str, ...]:
    """The profiles in a list of names, which may be display names."""
    present = context.app.profiles.names()
    names, rest, found = names_of(context.app, present), fold(re.sub("[,@]", " ", text)), []
    while rest:
        name = max(
            (one for one in names if f"{rest} ".startswith(f"{one} ")), key=len, default=rest.split()[0]
        )
        found.append(context.app.profiles.app(names.get(name, name)).home.profile)
        rest = rest[len(name) + 1 :]
    return tuple(dict.fromkeys(found))


@action("room.members", [CONTROL], show=lambda room: _show_rooms([room]))
async def change_members(
    context: Context,
    name: str,
    *,
    add: Annotated[tuple[str, ...], about("A profile to bring in. May be repeated.")] = (),
    remove: Annotated[tuple[str, ...], about("A profile to take out. May be repeated.")] = (),
) -> Room:
    """Change who is in a room. A new member can read what was said before."""
    room, leaving = await find_room(context, name), _profiles(context, " ".join(remove))
    everyone = dict.fromkeys((*room.members, *_profiles(context, " ".join(add))))
    if not (members := tuple(member for member in everyone if member not in leaving)):
        raise Refused("A room needs a member. `hestia room remove` closes it.")
    await context.app.store.board.save_room(room := replace(room, members=members))
    return room


@action("room.rename", [CONTROL], show=lambda room: _show_rooms([room]))
async def rename(context: Context, name: str, new: str) -> Room:
    """Give a room another name. Its messages and members stay."""
    room = await find_room(context, name)
    if _checked(new) != room.name:
        await context.app.store.board.rename_room(room.name, new.lower())
    return replace(room, name=new.lower())


@action("room.remove", [CONTROL], show=lambda room: f"Removed {room.name}.")
async def remove(
    context: Context,
    name: str,
    *,
    erase: Annotated[bool, about("Delete its messages too, for good.")] = False,
) -> Room:
    """Close a room. Unless they are erased, its messages come back if you make it again."""
    await context.app.store.board.remove_room((room := await find_room(context, name)).name, erase)
    return room


@action("room.show", [READ], show=_show_lines)
async def show(
    context: Context, name: str, *, limit: Annotated[int, about("How many.", ge=1)] = 50
) -> list[Line]:
    """Show a room's latest messages."""
    posts = await context.app.store.board.thread(f"#{(await find_room(context, name)).name}")
    return [
        Line(
            author=post.author,
            text=post.text,
            time=local(post.time, context.app.config.zone),
            request=post.id.removeprefix("ask/") if post.id.startswith("ask/") else "",
        )
        for post in posts[-limit:]
    ]


@action("room.say", [CONTROL], show=_show_lines)
async def say_in(
    context: Context,
    name: str,
    text: str,
    *,
    pasted: Annotated[bool | None, about("Whether part of it was pasted, if that is known.")] = None,
) -> list[Line]:
    """Say something, and show the replies. @NAME or @all calls on members, who answer in that order.

    With neither, it answers a member's question or request, or else goes to the first member.
    """
    app, room = context.app, await find_room(context, name)
    if not 0 < len(text.strip()) <= 20_000 or not room.members:
        raise Refused("A message has 1 to 20,000 characters, and a room needs a member to read it.")
    named, strangers = mentions(text, names_of(app, room.members))
    if strangers:
        raise Refused(f"@{strangers[0]} is not in this room. Its members: {', '.join(room.members)}.")
    if pasted or not own_words(UserMessage(text, typed=None if pasted is None else text)).whole:
        context.mark(OUTSIDE)
    queue = [member for one in named if one != "owner" for member in (room.members if one == ALL else [one])]
    before = len(await app.store.board.thread(f"#{room.name}"))
    if not (chain := await _answer(context, room, text.strip(), queue)):
        chain = f"room/{new_id(6)}"
        await post(context, room, "owner", text, id=chain, chain=chain, queue=queue or room.members[:1])
    if context.caller == "api":
        await ensure_daemon(context)
    elif isinstance(obstacle := await app.runner.see_through(app, chain), ApprovalRequest):
        await show_request(app, room, obstacle)
    elif obstacle:
        await app.store.board.post(
            f"#{room.name}", Post(new_id(8), app.clock.now(), "hestia", obstacle.result)
        )
    return (await show(context, name, limit=10**9))[before + 1 :]


async def _requests(context: Context, room: Room) -> list[tuple[Task, ApprovalRequest]]:
    """What the members' turns and their sub-agents wait for, the latest turn first."""
    store, found = context.app.store, list[tuple[Task, ApprovalRequest]]()
    for turn in reversed(await store.tasks.find(("blocked", "todo", "running"))):
        if isinstance(turn.spec, RoomTurn) and turn.spec.room == room.name and turn.profile in room.members:
            for task in (turn, *await store.board.spawned(turn.session, deep=True)):
                found += [
                    (turn, ask) for ask in await store.approvals.waiting(task.session) if ask.kind != "staged"
                ]
    return found


async def _answer(context: Context, room: Room, text: str, queue: list[str]) -> str | None:
    """Takes the message as the answer to a request, if it is one. Returns the chain that then goes on."""
    app = context.app
    # A command that a model composed answers nothing for the owner, even once the owner has let it run.
    waiting = [] if context.caller == "model" or context.call else await _requests(context, room)
    if command := re.fullmatch(r"/(approve|deny)(?: +(\w+))?", text):
        fitting = [
            (turn, ask) for turn, ask in waiting if ask.kind == "approval" and command[2] in (None, ask.id)
        ]
        if len(fitting) != 1 or context.label.marked:
            raise Refused("Name one request that waits in this room. `hestia approvals` lists them.")
        turn, ask = fitting[0]
        await _post_answer(context, room, turn, text)
        await (approvals.approve if command[1] == "approve" else approvals.deny)(context, ask.id)
    elif addressed := [(turn, ask) for turn, ask in waiting if queue in ([], [turn.profile])]:
        turn, ask = addressed[0]
        if ask.kind == "approval":
            asks = [one for of, one in addressed if of.id == turn.id and one.kind == "approval"]
            return turn.spawned_by if await _decide(context, room, turn, asks, text, bool(queue)) else None
        if context.label.marked:
            # An answer counts as the owner's own words, so a pasted one comes as a message, with its mark.
            await app.store.tasks.move(turn.id, Move("archived", "It was answered.", outcome="cancelled"))
            chain, then = f"room/{new_id(6)}", getattr(turn.spec, "then", ())
            await post(context, room, "owner", text, id=chain, chain=chain, queue=(turn.profile, *then))
            return chain
        await _post_answer(context, room, turn, text)
        await app.store.approvals.resolve(ask.id, "answered", text)
    else:
        return None
    return turn.spawned_by


async def _decide(
    context: Context, room: Room, turn: Task, asks: list[ApprovalRequest], text: str, named: bool
) -> bool:
    """Takes a plain yes or no to a member's requests, as a chat does. False if this is a new message to that member."""
    words = text
    if named:
        for name in sorted(names_of(context.app, [turn.profile]), key=len, reverse=True):
            words = re.sub(rf"(?i)^@{re.escape(name)}[\s,:]+", "", words)
    answer, nearly = answer_in(words), near_answer(words)
    if named and not answer and not (nearly and answer_in(nearly.split()[0]) == "yes"):
        return False
    if answer in (None, "details") or context.label.marked:
        raise Refused(
            f"@{turn.profile} waits for a yes or a no, typed by itself. "
            "To go on without, begin another message with a name."
        )
    posts = [one.id for one in reversed(await context.app.store.board.thread(f"#{room.name}"))]
    # Once somebody else has spoken, a bare yes may be meant for them.
    shown = posts if named else list(takewhile(lambda id: id.startswith("ask/"), posts))
    if not (seen := [ask for ask in asks if f"ask/{ask.id}" in shown]):
        for ask in asks:
            await show_request(context.app, room, ask)
        raise Refused(f"Nothing is decided yet. If that was for the request, say: @{turn.profile} {words}")
    await _post_answer(context, room, turn, text)
    for ask in seen:
        if answer == "no":
            await approvals.deny(context, ask.id)
        else:
            await approvals.approve(context, ask.id, scope="always" if answer == "always" else "once")
    return True


async def _post_answer(context: Context, room: Room, turn: Task, text: str) -> None:
    """Its id has the asker's session, which gets it as the answer and need not read it again."""
    said = Post(f"{turn.session}/{new_id()}", context.app.clock.now(), "owner", text, context.label | PRIVATE)
    await context.app.store.board.post(f"#{room.name}", said)
