"""The tool `hestia`. Every chat loads this module for its schema, so the rest is imported on a call."""

from collections.abc import Mapping
from typing import Annotated, Any

from hestia.app.actions import MODEL, Context, action, also
from hestia.core.grants import Effect


def offered(context: Context) -> bool:
    return bool(context.grant.reads) and not (context.grant.public or context.app.home.borrowed)


async def _effects(context: Context, *, command: str) -> list[Effect]:
    from hestia.commands.effects import effects_of

    return await effects_of(context, command)


async def _plan(context: Context, command: str) -> str:
    from hestia.commands.running import plan_of

    return await plan_of(context, command)


def _kind(context: Context, arguments: Mapping[str, Any]) -> object:
    from hestia.commands.effects import kind_of

    return kind_of(context, arguments["command"])


@action("hestia", _effects, callers=MODEL, offered=offered, plan=_plan, kind_of=_kind)
async def hestia(context: Context, command: Annotated[str, also("cmd", "args", "query")]) -> str:
    """Run your own commands: usage, doctor, changes, models status|use, config get|set (e.g. timezone),
    profile create, memory audit|why, forget TEXT, import hermes, gateway setup, calendars add, secrets set,
    help [COMMAND], manual WORDS. It asks the owner to confirm, and for secrets."""
    from hestia.commands.running import run_command

    return await run_command(context, command)
