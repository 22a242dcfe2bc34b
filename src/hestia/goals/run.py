"""Working on a goal: a turn, then the checks, then the judge, until it is done or cannot go on.

Like the turn, it reads its place from the log, so a goal survives a kill between any two steps.
"""

from hestia.agent.run import Run
from hestia.agent.turn import Halted, Handed, Waiting, say, turn
from hestia.core.events import Event, GoalTurn, Judged
from hestia.core.labels import PRIVATE, Label
from hestia.core.messages import Reply, ToolResult, UserMessage
from hestia.core.stream import Notice
from hestia.core.tasks import Goal, Move
from hestia.goals.judge import judge
from hestia.goals.parse import goal_in_words
from hestia.lib.errors import HestiaError
from hestia.tasks.outcomes import unfinished
from hestia.tasks.prompts import prompt

BARREN_TURNS = 3
_SUBSTANTIAL_REPLY = 400


def rounds(events: list[Event], task: str) -> list[list[Event]]:
    """The events of each turn of work on this goal."""
    found: list[list[Event]] = []
    for event in events:
        if event.body == GoalTurn(task):
            found.append([])
        elif found:
            found[-1].append(event)
    return found


def verdict_of(round: list[Event]) -> Judged | None:
    return next((event.body for event in round if isinstance(event.body, Judged)), None)


async def pursue(run: Run, id: str, briefing: str = "", label: Label = PRIVATE) -> Move:
    run.model_name = ((await run.app.store.tasks.get(id)).goal or Goal("")).model or run.model_name
    if (model := await run.model()).tiny:
        raise HestiaError(
            f"{model.name} is too small to work on a goal. `hestia setup` connects a stronger model."
        )
    while True:
        task = await run.app.store.tasks.get(id)
        goal, worked = task.goal, rounds(await run.log.whole(), id)
        assert goal
        if not any(worked):
            opening = "\n\n".join(filter(None, (briefing, prompt("goal_start"))))
            message = UserMessage(goal_in_words(goal), by="hestia" if briefing else "owner", context=opening)
            await say(run, message, label, (GoalTurn(id),))
        elif verdict := verdict_of(worked[-1]):
            if move := _ending(run, goal, worked, verdict):
                return move
            step = prompt("goal_next", reason=verdict.reason, goal=goal_in_words(goal))
            await say(run, UserMessage(step, by="hestia"), label, (GoalTurn(id),))
        else:
            outcome = await turn(run)
            if isinstance(outcome, Waiting | Handed):
                return unfinished(outcome, task)
            context = run.context()
            if isinstance(outcome, Halted):
                verdict = Judged(id, "blocked", outcome.reason)
            else:
                goal = (await run.app.store.tasks.get(id)).goal or goal  # A subgoal may have come meanwhile.
                verdict = await judge(
                    run, context, id, goal, [e for round in rounds(await run.log.whole(), id) for e in round]
                )
                if run.news and await run.news():
                    continue  # The verdict is on work that did not know of it.
            await run.log.append(verdict, label=context.label)
            run.emit(Notice(f"Goal, turn {len(worked)}: {verdict.verdict}. {verdict.reason}"))


def _ending(run: Run, goal: Goal, worked: list[list[Event]], verdict: Judged) -> Move | None:
    if (used := len(worked) - goal.counted_from) <= 0:
        return None  # It was resumed or reopened after this verdict.
    if verdict.verdict == "done":
        answer = run.log.answer()
        return Move("done", answer.text if answer else verdict.reason, outcome="succeeded")
    if verdict.verdict == "blocked":
        return Move("blocked", verdict.reason, "stuck")
    if used >= (limit := goal.max_turns or run.app.config.settings.goals.max_turns):
        return Move("blocked", f"It has used its {limit} turns. Still unmet: {verdict.reason}", "paused")
    if used >= BARREN_TURNS and _evidence(worked) == _evidence(worked[:-BARREN_TURNS]):
        return Move(
            "blocked", f"{BARREN_TURNS} turns added no evidence. Still unmet: {verdict.reason}", "stuck"
        )
    return None


def _evidence(worked: list[list[Event]]) -> set[object]:
    """What the turns have shown or made. A short reply in other words is not progress."""
    found: set[object] = set()
    arguments: dict[str, str] = {}
    for event in (event for round in worked for event in round):
        match event.body:
            case Reply(text=text, calls=calls):
                arguments = {call.id: call.arguments for call in calls}
                found |= {text} if len(text) >= _SUBSTANTIAL_REPLY else set()
            case ToolResult(status="ok") as result:
                found.add((result.name, arguments.get(result.call_id), result.text))
    return found
