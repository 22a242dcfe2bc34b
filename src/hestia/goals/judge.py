"""Says whether a goal is achieved. Checks that need no model come first, and no model can overrule them."""

import asyncio
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hestia.agent.consult import auxiliary, objects_in
from hestia.agent.run import Run
from hestia.agent.size import BYTES_PER_TOKEN
from hestia.app.actions import Context
from hestia.core.events import Event, Judged
from hestia.core.messages import Reply, Request, ToolResult, UserMessage
from hestia.core.stream import discard
from hestia.core.tasks import Check, Goal
from hestia.goals.parse import check_in_words, goal_in_words
from hestia.lib.errors import HestiaError, ModelError
from hestia.lib.text import clip, shorten
from hestia.security.limits import limits
from hestia.security.sandbox import run_command
from hestia.security.walk import walk
from hestia.security.zones import Zones
from hestia.tasks.prompts import prompt

ATTEMPTS = 3
CHECK_SECONDS = 600
_VERDICTS = ("done", "continue", "blocked")
_SHAPE = {
    "type": "object",
    "properties": {"verdict": {"type": "string", "enum": _VERDICTS}, "reason": {"type": "string"}},
    "required": ["verdict", "reason"],
    "additionalProperties": False,
}


async def judge(run: Run, context: Context, task: str, goal: Goal, events: list[Event]) -> Judged:
    """Afterwards `context.label` is the verdict's label."""
    if failures := [failure for check in goal.checks if (failure := await _failure(context, check))]:
        return Judged(task, "continue", " ".join(failures))
    model = await auxiliary(context, "judge", run.model_name)
    room = min(40_000, int(model.context_length * BYTES_PER_TOKEN / 2))
    passed = "".join(f"\nHestia has verified that {check_in_words(check)}." for check in goal.checks)
    given = _given(run, events, room // 3)
    record = _record(events, room - len(given))
    case = f"{goal_in_words(goal)}{passed}\n\n<given>\n{given}\n</given>\n\n<record>\n{record}\n</record>"
    request = Request(prompt("judge"), (UserMessage(case, by="hestia"),), answer_schema=_SHAPE)
    problem = ""
    for _ in range(ATTEMPTS):
        try:
            reply = await model.reply(request, discard)
        except ModelError as error:
            problem = str(error)
            if error.transient:
                break  # The model's own retries have been used up.
            continue
        if found := _verdict(reply.text):
            return Judged(task, found["verdict"], str(found.get("reason") or "No reason given."), reply.usage)
        problem = f"It answered {shorten(reply.text, 120)!r}, which is not a verdict."
    raise HestiaError(f"The judge failed. {problem}")


async def _failure(context: Context, check: Check) -> str | None:
    if check.kind == "file":
        path = context.folder / (Path.home() / check.target[2:] if check.target[:2] == "~/" else check.target)
        # "Create index.html in the site folder" names the file but not its path.
        found = path.exists() or await asyncio.to_thread(
            _is_under, context.folder, limits(context), check.target
        )
        return None if found else f"A check failed: {check.target} does not exist in {context.folder}."
    # The owner wrote the check, or was asked about it.
    ran = await run_command(replace(context, without_undo=True), check.target, timeout=CHECK_SECONDS)
    if ran.exit_code == 0 and not ran.timed_out:
        return None
    ending = "timed out" if ran.timed_out else f"ended with exit code {ran.exit_code}"
    return f"A check failed: `{check.target}` {ending}.\n{ran.output[-2000:]}".strip()


def _is_under(folder: Path, zones: Zones, name: str) -> bool:
    return any(entry.name == name for entry in walk(folder, zones, 5000))


def _given(run: Run, events: list[Event], room: int) -> str:
    """What the worker knew without a call: what travelled with its messages, then its instructions and notes."""
    contexts = (event.body.context for event in events if isinstance(event.body, UserMessage))
    travelled = clip("\n\n".join(dict.fromkeys(filter(None, contexts))), room * 2 // 3)
    standing = run.log.opened.system if run.log.opened else ""
    return f"{travelled}\n\n{clip(standing, room - len(travelled))}".strip()


def _record(events: list[Event], room: int) -> str:
    """The work as text, the latest kept first when there is too much."""
    lines: list[str] = []
    for event in events:
        match event.body:
            case Reply(text=text, calls=calls):
                if text:
                    lines.append(f"Worker: {clip(text, room // 3)}")
                lines += [f"Call: {call.name} {clip(call.arguments, room // 6)}" for call in calls]
            case ToolResult() as result:
                lines.append(f"Result ({result.status}): {clip(result.text, room // 12)}")
            case UserMessage(text=text, by="owner") if lines:
                lines.append(f"Owner: {clip(text, 1000)}")
    text = "\n".join(lines)
    return text if len(text) <= room else "[Earlier work is left out.]\n" + text[-room:]


def _verdict(text: str) -> dict[str, Any] | None:
    for found in objects_in(text):
        if (verdict := str(found.get("verdict")).strip().lower()) in _VERDICTS:
            return {**found, "verdict": verdict}
    return None
