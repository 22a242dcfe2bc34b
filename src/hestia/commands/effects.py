"""What a command would do, by its class, for the gate."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from hestia.agent.toolbox import switched_on
from hestia.app.actions import Context
from hestia.commands.classes import ModelClass, class_of, listed
from hestia.commands.reading import Command, read_command
from hestia.core.grants import READ, Effect
from hestia.lib.errors import Forbidden, HestiaError, Refused

_INSPECT = Effect("inspect")
_AS_CRONJOB = {
    "create": "create",
    "edit": "update",
    "pause": "pause",
    "resume": "resume",
    "remove": "remove",
    "run": "run",
}


def class_for(context: Context, command: Command) -> ModelClass:
    found = class_of(replace(context, app=command.app), command.action.name, command.arguments)
    elsewhere = command.app.home.profile != context.app.home.profile
    # Profiles do not read each other's memory, nor change each other's settings.
    return "decide" if elsewhere and found in ("read", "change") else found


async def effects_of(context: Context, text: str) -> list[Effect]:
    if isinstance(command := read_command(context, text), str):
        return [READ]
    name, found = command.action.name, class_for(context, command)
    if not all(switched_on(context, tool) for tool in listed("tools", name.partition(".")[0])):
        raise Forbidden(f"{name.partition('.')[0]} is switched off here. Do without it, or tell the owner.")
    if found in ("never", "internal"):
        where = "in this chat, with a / in place of `hestia`, or " if "chat" in command.action.callers else ""
        raise Forbidden(
            f"Only the owner can do that. Tell them to give the command themselves, {where}at a terminal: "
            f"hestia {text.strip().removeprefix('hestia ')}"
        )
    if found == "decide":
        _check_the_code_is_theirs(context, command)
        return [Effect("decide", name.replace(".", " "))]
    declared = [
        replace(effect, inert=None)
        for effect in await _declared(context, command)
        if effect.kind != "control"
    ]
    if found == "read":
        return declared if name in listed("results", "within_a_grant") else [_INSPECT, *declared]
    return [_INSPECT, Effect("instruct", name.replace(".", " ")), *declared]


async def _declared(context: Context, command: Command) -> tuple[Effect, ...]:
    """A job's command declares little, since the owner may do all. Its tool knows who would read the results."""
    action, given = command.action, command.arguments
    verb, _, name = action.name.partition(".")
    if verb == "cron" and name in _AS_CRONJOB:
        same = {
            key: given[key]
            for key in ("schedule", "prompt", "name", "no_model", "deliver", "model")
            if key in given
        }
        call: dict[str, Any] = same | {
            "action": _AS_CRONJOB[name],
            "job_id": given.get("id"),
            "timezone": given.get("tz"),
        }
        call["memory"] = given.get("memory", "").partition(":")[0].strip().lower()
        if name == "edit" and not (same or call["memory"] or call["timezone"]):
            call["action"] = "resume"  # The tool has no such change, and judges this one no less strictly.
        action, given = context.app.actions.get("cronjob"), call
    return await action.effects(context, action.validate(given))


def _check_the_code_is_theirs(context: Context, command: Command) -> None:
    """Anyone who writes to the bot gets a code. Only the owner can say which one is theirs."""
    if command.action.name != "pairing.approve" or not context.owner_said:
        return
    if command.arguments["code"].strip().casefold() not in context.owner_said.casefold():
        raise Refused(
            "The code must be in the owner's latest message. Ask them to type the code that they got."
        )


def kind_of(context: Context, text: str) -> object:
    with suppress(HestiaError):
        if not isinstance(command := read_command(context, text), str):
            return command.app.home.profile, command.action.name, command.arguments.get("key")
    return object()
