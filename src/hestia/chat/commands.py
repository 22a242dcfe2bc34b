"""The slash commands that act on the conversation itself."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from hestia.agent.invoke import invoke
from hestia.agent.sessions import new_session
from hestia.agent.turn import Finished, Outcome
from hestia.chat.dialogue import Dialogue
from hestia.chat.requests import decide, of_this_turn
from hestia.chat.resuming import conversation_named
from hestia.chat.slash import commands, run_verb
from hestia.chat.turns import MessageExtras
from hestia.core.channels import Address
from hestia.core.grants import FULL
from hestia.core.labels import PRIVATE
from hestia.core.messages import UserMessage
from hestia.core.stream import Notice
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import shorten

IN_PUBLIC = ("help", "new", "stop", "undo", "compress", "model")
"""The commands whose answers tell nothing of the owner's."""


async def run_command(chat: Dialogue, name: str, rest: str) -> Outcome:
    result = await _dispatch(chat, name, rest)
    return Finished(result, streamed=False) if isinstance(result, str) else result


async def _dispatch(chat: Dialogue, name: str, rest: str) -> str | Outcome:
    if chat.session.grant.public and name not in IN_PUBLIC:
        raise Refused(f"Others read this conversation. Send /{name} in a private one.")
    match name:
        case "help":
            return "\n".join(f"/{verb:<10} {text}" for verb, text in commands(chat.app.actions).items())
        case "welcome":
            return await chat.welcome(UserMessage("Set yourself up, please."))
        case "remember":
            return await _remember(chat, rest)
        case "new":
            was = chat.session
            # After a job's or a card's conversation comes an ordinary chat. A channel's stays the channel's.
            here = Address.of(chat.origin)
            own = was.grant.public or was.source == chat.origin
            source = was.source if own else chat.origin if here.thread else here.channel or "cli"
            grant = was.grant if was.grant.public else FULL
            await chat.switch(await new_session(chat.app, source, Path(was.folder), was.model, grant))
            await chat.choose_model(was.model)
            return "A new conversation."
        case "resume" if rest:
            session = await conversation_named(chat.app, rest)
            if chat.origin and session.grant.public:
                raise Refused(
                    f"Others take part in {session.id}. Write in {session.source} to go on with it."
                )
            await chat.switch(session)
            await chat.choose_model(session.model)  # This also makes it the latest.
            return f"Back in {chat.session.id}: {chat.session.title}"
        case "resume":
            return await _act(chat, "sessions.list", limit=10)
        case "undo":
            return await _undo(chat, rest or "1")
        case "retry":
            return await _retry(chat)
        case "compress":
            return await chat.compress(rest)
        case "model":
            return await _model(chat, rest)
        case "stop":
            return "Stopped." if await chat.stop() else "Nothing is running."
        case "approve" | "deny":
            return await _decide(chat, name, rest.split())
        case "goal":
            return await _goal(chat, rest)
        case "subgoal":
            return await _subgoal(chat, rest)
    return await run_verb(await chat.context(), name, rest)


async def _act(chat: Dialogue, name: str, **arguments: Any) -> str:
    return chat.app.actions.get(name).show(await invoke(await chat.context(), name, arguments))


async def _remember(chat: Dialogue, text: str) -> str:
    if not text:
        raise Refused("Say what to remember: /remember My locker is 47")
    target = "user" if chat.app.config.settings.memory.user_profile_enabled else "memory"
    receipt = await _act(chat, "memory.add", text=text, target=target)
    await chat.aside(f"The owner has just saved this note: {text}", PRIVATE)
    return receipt


async def _model(chat: Dialogue, reference: str) -> str:
    wanted = None if reference.lower() == "default" else reference or chat.session.model
    model = await chat.app.models.get(wanted, (await chat.context()).emit)
    if reference:
        await chat.choose_model(model.reference if wanted else None)
    price = (
        f"${model.price.input:g} in and ${model.price.output:g} out a million"
        if model.price
        else "price unknown"
    )
    if model.price and model.price.guessed:
        price = f"price unknown, so counted at {price}"
    hint = "" if reference else " /model PROVIDER:MODEL changes it for this conversation."
    return f"This conversation uses {model.reference} ({model.context_length:,} tokens; {price}).{hint}"


async def _undo(chat: Dialogue, count: str) -> str:
    if re.match(r"[cC#]\d", count) and not chat.session.grant.public:
        return await run_verb(await chat.context(), "undo", count)
    if not count.isdecimal() or len(count) > 6 or int(count) < 1:
        raise Refused("/undo takes a number of messages, as in /undo 2, or one change, as in /undo c12.")
    taken = await chat.undo(int(count))
    which = "your last message" if taken.count == 1 else f"your last {taken.count} messages, from"
    return "\n".join([f"Took back {which} “{shorten(taken.message.text, 60)}”.", *taken.changes.lines()])


async def _retry(chat: Dialogue) -> Outcome:
    taken = await chat.undo(1)
    if lines := taken.changes.lines():
        (await chat.context()).emit(Notice("\n".join(lines), "warning"))
    said = taken.message
    return await chat.send_message(said.text, said.images, MessageExtras(typed=said.typed, repeated=True))


async def _decide(chat: Dialogue, verb: str, words: list[str]) -> str | Outcome:
    scope = words.pop() if verb == "approve" and words[-1:] in (["session"], ["always"]) else None
    own = [ask for ask in await chat.waiting() if ask.kind != "question"]
    # An approval holds the turn up, so it comes before any staged change.
    own.sort(key=lambda ask: ask.kind != "approval")
    if words in ([], ["all"]) and not own:
        raise NotFound("Nothing waits in this conversation. /approvals lists what waits elsewhere.")
    if words == ["all"]:
        words = [ask.id for ask in await of_this_turn(chat) or own]
    # What follows the ids is the reason for a refusal.
    ids = [*words[:1], *takewhile({ask.id for ask in own}.__contains__, words[1:])] or [own[0].id]
    reason = {"reason": " ".join(words[len(ids) :])} if verb == "deny" else {}
    return await decide(chat, verb, ids, {"scope": scope} if scope else reason)


async def _goal(chat: Dialogue, text: str) -> str | Outcome:
    # Only the bare word is an order: "/goal pause the newsletter until May" is a goal.
    order = text.lower() or "status"
    if order in ("status", "pause", "clear"):
        return await _act(chat, f"goals.{order}")
    chat.require_idle()
    if order == "resume":
        shown = await _act(chat, "goals.resume")
    else:
        shown = await _act(chat, "goals.create", text=text)
    if await chat.goal() is None:
        return shown
    (await chat.context()).emit(Notice(shown))
    return await chat.proceed()


async def _subgoal(chat: Dialogue, text: str) -> str:
    match text.lower().split():
        case []:
            return await _act(chat, "goals.status")
        case ["clear"]:
            return await _act(chat, "goals.subgoal", clear=True)
        case ["remove", number] if number.isdecimal():
            return await _act(chat, "goals.subgoal", remove=number)
    return await _act(chat, "goals.subgoal", text=text)
