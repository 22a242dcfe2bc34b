"""The team as the model sees it: sub-agents, the board, and a verifier's verdict. It is cheap to import."""

import json
from typing import Annotated, Literal

from hestia.app.actions import MODEL, Context, about, action
from hestia.core.grants import READ, Effect
from hestia.lib.errors import Refused

BoardVerb = Literal["list", "show", "create", "comment", "edit", "wait", "reopen", "message"]
_SPAWN = Effect("spawn")


@action("delegate_task", [_SPAWN], callers=MODEL, offered=lambda context: context.grant.duty is None)
async def delegate_task(
    context: Context,
    tasks: Annotated[tuple[str, ...], about("Complete instructions: they cannot see this chat")],
    profile: Annotated[str, about("Another agent to do them.")] = "",
    memory: Annotated[bool, about("Let them read personal memory.")] = False,
) -> str:
    """Run up to 8 sub-agents in parallel, and get their results."""
    from hestia.team.delegation import delegate

    return await delegate(context, tasks, profile, memory)


def _board_effects(context: Context, *, action: BoardVerb) -> list[Effect]:
    if action in ("list", "show"):
        return [READ]
    return [_SPAWN if action in ("comment", "message") else Effect("write", "board")]


@action("board", _board_effects, callers=MODEL)
async def board(
    context: Context,
    action: BoardVerb,
    id: Annotated[str, about("The card.")] = "",
    text: Annotated[str, about("For create and edit, the first line is the title.")] = "",
    profile: str = "",
    after: Annotated[str, about("For create and wait: a card that must be done first.")] = "",
) -> str:
    """The team's kanban board, and messages to other agents. A card runs later, by itself. list names the agents."""
    from hestia.team.delegation import use_board

    return await use_board(context, action, id, text, profile, after)


@action("verdict", [READ], callers=MODEL, offered=lambda context: context.grant.duty == "verify")
async def verdict(
    context: Context,
    passed: bool,
    findings: str = "",
    parts: Annotated[tuple[int, ...], about("The numbers of the parts to do again.")] = (),
) -> str:
    """Give your verdict on the work."""
    if not passed and not findings.strip():
        raise Refused("Say what is wrong, so that the workers can fix it.")
    if passed and parts:
        raise Refused("Work that passes has no parts to do again. Decide.")
    return json.dumps(
        {"passed": passed, "findings": findings[: 400 + context.window // 8], "parts": parts[:20]},
        ensure_ascii=False,
    )
