"""Runs a command that the gate has let through, and says what one that waits for the owner would do."""

import asyncio
import json
import re
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from hestia.agent.invoke import call_in_journal
from hestia.app.actions import Context
from hestia.commands.classes import listed
from hestia.commands.effects import class_for
from hestia.commands.reading import Command, read_command
from hestia.commands.shown import keep_shown, take_shown
from hestia.core.changes import Change
from hestia.core.labels import OUTSIDE, PRIVATE, Label
from hestia.core.stream import Notice, StreamEvent, discard
from hestia.lib.errors import DidYouMean, Refused
from hestia.lib.text import clip, shorten
from hestia.settings.actions import get, typed_value
from hestia.settings.trial import try_settings

_PLAN_CHARS = 6000
_TAKEN_BACK_BY = {
    "profile.create": ("profile.delete", {"yes": True}, "name"),
    "room.create": ("room.remove", {}, "name"),
    "tools.disable": ("tools.enable", {}, "names"),
}
"""For a change that keeps no entry of its own: the action that undoes it, and the argument that both take."""


async def run_command(context: Context, text: str) -> str:
    if isinstance(command := read_command(context, text), str):
        return command
    name, found = command.action.name, class_for(context, command)
    if found == "decide" and not context.decided:
        raise Refused("A setting changed meanwhile, and this is now for the owner to decide. Run it again.")
    said: list[str] = []

    def hear(event: StreamEvent) -> None:
        if isinstance(event, Notice) and event.progress is None and not event.link:
            said.append(event.text)
        context.emit(event)

    # Nothing may prompt at the terminal, which the conversation holds.
    inner = replace(context, emit=hear, at_terminal=False, at_screen=context.in_person)
    arguments = dict(command.arguments)
    if found == "decide":  # The owner has said yes to these very words, so it runs as their command.
        inner = replace(inner, app=command.app, caller="chat", label=Label("owner", "private"), links=None)
        if name in listed("results", "planned"):
            arguments |= {"yes": True} | await asyncio.to_thread(take_shown, command, text)
        elif "expect" not in arguments:
            arguments.pop("yes", None)
    try:
        if values := _settings_of(command):
            await try_settings(inner, values)
        result = await command.action.run(inner, **asdict(command.action.validate(arguments)))
    except DidYouMean as offer:
        context.emit(Notice(str(offer)))
        more = " ".join(
            f"--{key} {'' if value is True else value}".strip() for key, value in offer.arguments.items()
        )
        raise Refused(f"Nothing was changed yet. {offer}\nTo go ahead, run it again with: {more}") from None
    finally:
        if name != "manual":
            context.label |= inner.label | PRIVATE
            context.read_outside |= inner.read_outside
        if name not in listed("results", "labelled"):
            context.mark(OUTSIDE)
    if found != "read":
        await _give_a_receipt(context, command, text)
    shown = msgspec.json.encode(result).decode() if command.as_json else command.action.show(result)
    return "\n".join([shown, *(line for line in dict.fromkeys(said) if line not in shown)])


def _settings_of(command: Command) -> dict[str, Any]:
    key = command.arguments.get("key", "")
    match command.action.name:
        case "config.set":
            return {key: typed_value(key, command.arguments["value"])}
        case "config.unset":
            return {key: None}
    return {}


async def _give_a_receipt(context: Context, command: Command, text: str) -> None:
    """Where the command entered nothing in the journal, its words stand for it. Those of `forget` must not."""
    name, journal = command.action.name, context.app.store.changes
    if command.arguments.get("dry_run") or await journal.of_call(call_in_journal(context)):
        return
    if name in ("config.set", "config.unset", "models.use", "welcome"):
        return  # Nothing has changed.
    words = name if name == "forget" else shorten(text.strip().removeprefix("hestia "), 2000)
    if name in _TAKEN_BACK_BY:
        action, fixed, shared = _TAKEN_BACK_BY[name]
        back = json.dumps([action, fixed | {shared: command.arguments[shared]}])
        await journal.add(Change("action", f"Ran: hestia {words}"), back)
    else:
        await journal.add(Change("action", f"Ran: hestia {words}", state="final"))


async def plan_of(context: Context, text: str) -> str:
    """The model is not shown this, so its label stays apart."""
    if isinstance(command := read_command(context, text), str):
        return ""
    action, given = command.action, command.arguments
    owner = replace(context, app=command.app, caller="chat", emit=discard, at_terminal=False, at_screen=True)
    if values := _settings_of(command):
        try:
            now = await get(owner, key := next(iter(values)))
        except Refused:
            return "It is not set now."
        show = owner.app.actions.get("config.get").show
        new = (
            "its default" if values[key] is None else show({key: values[key]}).removeprefix(f"{key}:").strip()
        )
        return f"This changes {key} from {show({key: now}).removeprefix(f'{key}:').strip()} to {new}."
    if action.name == "pairing.approve":
        people = await owner.app.actions.get("pairing.list").run(owner)
        if not (waiting := [one for one in people if one.code == given["code"].split()[-1].upper()]):
            raise Refused(f"Nobody waits with the code {given['code']}. A code lasts an hour.")
        role = "you, with all your rights" if given.get("owner") else "a guest"
        return f"{waiting[0].name} ({waiting[0].channel}:{waiting[0].sender}) is let in as {role}."
    if action.name not in listed("results", "planned"):
        first, *more = re.split(r"(?<=\.) ", action.doc.partition("\n")[0])
        of_a_shell = ["--", *(one.name.upper() for one in action.parameters)]
        return " ".join([first, *(one for one in more if not any(word in one for word in of_a_shell))])
    try:
        result = await action.run(owner, **asdict(action.validate(given | {"yes": False})))
        plan = action.show(result)
        if action.name == "forget":
            await asyncio.to_thread(keep_shown, command, text, result.as_shown())
    except DidYouMean as offer:
        plan = offer.plan
    # What it says of its --yes is for a shell.
    return clip("\n".join(line for line in plan.splitlines() if "--yes" not in line).strip(), _PLAN_CHARS)
