"""One attempt at a card. It reads its place from the log, so a reclaimed card goes on where it stopped."""

import asyncio
import json
from pathlib import Path

from hestia.agent.run import Run
from hestia.agent.turn import Finished, say, turn
from hestia.core.messages import ToolResult, UserMessage
from hestia.core.tasks import Card, Move, Task
from hestia.goals.run import pursue
from hestia.lib.clock import local, spell
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.git import run_git
from hestia.lib.timeouts import time_limit
from hestia.skills.attached import skills_named
from hestia.tasks.outcomes import unfinished
from hestia.tasks.prompts import prompt
from hestia.team.news import follow_news

_NO_VERDICT = "You gave no verdict. Call the `verdict` tool now."


async def run_card(run: Run, task: Task, card: Card) -> Move:
    try:
        async with time_limit(card.timeout):
            return await _run(run, task, card)
    except TimeoutError:
        raise HestiaError(f"It stalled: the attempt passed its {card.timeout:g} seconds.") from None


async def _run(run: Run, task: Task, card: Card) -> Move:
    if card.damaged:
        raise Refused(card.damaged)
    run.runs = card.runs or run.runs
    if card.repository and not Path(run.session.folder, ".git").exists():
        await _add_worktree(card.repository, run.session.folder, f"hestia/{task.id}")
    briefing, label = "" if run.log.since(UserMessage) else await _briefing(run, task, card), card.label
    await follow_news(run, task.id, card.blackboard)
    if card.goal:
        return await pursue(run, task.id, briefing or "A card.", label)
    if briefing:
        await say(
            run, UserMessage(f"{task.title}\n\n{card.body}".strip(), by="hestia", context=briefing), label
        )
    while isinstance(outcome := await turn(run), Finished):
        if not card.verifies:
            return Move("done", outcome.text, outcome="succeeded")
        if verdict := await _verdict(run):
            return Move("done", verdict, outcome="succeeded")
        if getattr(run.log.since(UserMessage)[0].body, "text", "") == _NO_VERDICT:
            return Move(
                "done",
                json.dumps({"passed": False, "findings": "No verdict was given."}),
                outcome="succeeded",
            )
        await say(run, UserMessage(_NO_VERDICT, by="hestia"))
    return unfinished(outcome, task)


async def _briefing(run: Run, task: Task, card: Card) -> str:
    parts = [prompt("card", profile=run.app.home.profile, id=task.id)]
    if task.due:
        parts.append(f"It is due {spell(local(task.due, run.app.config.zone))}.")
    if card.blackboard:
        parts.append(
            f"Card {card.blackboard} is your team's blackboard: `board` shows it, and comments on it."
        )
    if card.repository:
        parts.append(f"Your folder is a git worktree of {card.repository}. Leave your changes uncommitted.")
    return "\n\n".join([*parts, *await skills_named(run, card.skills, task.created)])


async def _verdict(run: Run) -> str | None:
    """The last verdict that the tool accepted. What the verifier merely says counts for nothing."""
    found = None
    for body in (event.body for event in await run.log.whole()):
        found = (
            body.text
            if isinstance(body, ToolResult) and (body.name, body.status) == ("verdict", "ok")
            else found
        )
    return found


async def _add_worktree(repository: str, folder: str, branch: str) -> None:
    done = await asyncio.to_thread(run_git, "-C", repository, "worktree", "add", "-f", "-B", branch, folder)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").strip()
        raise HestiaError(f"git could not make a worktree of {repository}: {said}")
