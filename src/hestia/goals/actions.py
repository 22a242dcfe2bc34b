"""Goals: work that goes on until a judge says that it is done."""

from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.sessions import new_session
from hestia.agent.transcript import standing
from hestia.app.actions import App, Context, about, action
from hestia.core.events import Event
from hestia.core.grants import CONTROL, READ
from hestia.core.ports.store import new_id
from hestia.core.tasks import OPEN, Goal, Move, Task
from hestia.goals.parse import check_in_words, parse_goal
from hestia.goals.run import rounds, verdict_of
from hestia.lib.clock import local
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import shorten
from hestia.service.actions import ensure_daemon

# A goal set in a chat is worked there. The daemon leaves it alone for this long, and takes it if the chat dies.
_HEAD_START = timedelta(seconds=3)
_STATES: dict[object, str] = {"ask": "waiting", "paused": "paused", "budget": "paused", "stuck": "blocked"}


class GoalView(Struct, frozen=True):
    id: str
    title: str
    status: str
    """Its column on the board."""
    state: str
    """active, waiting, paused, blocked, done or cleared."""
    turns: int
    max_turns: int
    reason: str
    subgoals: tuple[str, ...]
    checks: list[str]
    session: str
    updated: datetime


async def _events(app: App, task: Task) -> list[Event]:
    owner = app.profiles.app(task.profile) if task.profile in app.profiles.names() else app
    return await owner.store.log.events(task.session)


async def describe(app: App, task: Task) -> GoalView:
    goal = task.goal
    assert goal
    worked = rounds(standing(await _events(app, task)), task.id)
    verdict = next(filter(None, (verdict_of(round) for round in reversed(worked))), None)
    if task.status in OPEN:
        state = _STATES.get(task.hold, "active")
    else:
        state = "done" if task.outcome == "succeeded" else "cleared"
    reason = verdict.reason if verdict and (state == "done" or not task.result) else task.result
    limit = goal.counted_from + (goal.max_turns or app.config.settings.goals.max_turns)
    checks = [check_in_words(check) for check in goal.checks]
    updated = local(task.updated, app.config.zone)
    return GoalView(
        id=task.id,
        title=task.title,
        status=task.status,
        state=state,
        turns=len(worked),
        max_turns=limit,
        reason=reason,
        subgoals=goal.subgoals,
        checks=checks,
        session=task.session,
        updated=updated,
    )


def show_goal(goal: GoalView) -> str:
    lines = [f"Goal {goal.id} is {goal.state}, after {goal.turns} of {goal.max_turns} turns: {goal.title}"]
    lines += [f"  Subgoal {number}: {text}" for number, text in enumerate(goal.subgoals, 1)]
    lines += [f"  Check: {check}" for check in goal.checks] + ([f"  {goal.reason}"] if goal.reason else [])
    return "\n".join(
        lines
        + (
            [f"  /goal resume goes on, or: hestia goals resume {goal.id}"]
            if goal.state in ("paused", "blocked")
            else []
        )
    )


def _show_goals(goals: list[GoalView]) -> str:
    lines = [f"{g.id}  {g.state:8} {g.turns}/{g.max_turns}  {g.title}" for g in goals]
    return "\n".join(lines) or "There are no goals. `/goal TEXT` in a chat sets one."


@action("goals.list", [READ], show=_show_goals)
async def list_goals(
    context: Context, *, archived: Annotated[bool, about("Also those that were cleared or put away.")] = False
) -> list[GoalView]:
    """List the goals that are open or done."""
    tasks = await context.app.store.tasks.find((*OPEN, "done", "archived") if archived else (*OPEN, "done"))
    return [await describe(context.app, task) for task in tasks if _is_own_goal(context, task)]


def _is_own_goal(context: Context, task: Task) -> bool:
    return isinstance(task.spec, Goal) and task.profile == context.app.home.profile


@action("goals.create", [CONTROL], show=show_goal)
async def create(context: Context, text: str) -> GoalView:
    """Set a goal: "OUTCOME using SOURCES with constraints: … deliverable: … check: `COMMAND` max turns: N".

    Only the outcome is needed. Outside a chat, the daemon works on it in the workspace.
    """
    from hestia.goals.long_term import find_aim

    app, goal = context.app, parse_goal(text)
    if context.session and (others := await app.store.tasks.find(OPEN, session=context.session)):
        raise Refused(
            f"This conversation already has a goal: {others[0].title}. Use /subgoal, /goal clear or /new."
        )
    serves = await find_aim(context, goal.serves) if goal.serves else ""
    session = context.session or (await new_session(app, "goal", app.config.workspace)).id
    now = app.clock.now()
    task = Task(
        id=new_id(),
        title=shorten(goal.outcome, 200),
        session=session,
        spec=goal,
        created=now,
        updated=now,
        serves=serves,
    )
    await app.store.tasks.create(replace(task, not_before=now + _HEAD_START if context.session else None))
    await _hand_over(context, task)
    return await describe(app, task)


@action("goals.status", [READ], show=lambda goal: show_goal(goal) if goal else _show_goals([]))
async def status(context: Context, id: str | None = None) -> GoalView | None:
    """Show a goal: by default this conversation's, or else the latest."""
    tasks = await _candidates(context, id, finished=True)
    return await describe(context.app, tasks[-1]) if tasks else None


@action("goals.pause", [CONTROL], show=show_goal)
async def pause(context: Context, id: str | None = None) -> GoalView:
    """Stop work on a goal until it is resumed."""
    task = await _open_goal(context, id)
    move = Move("blocked", "You paused it.", "paused")
    return await describe(context.app, await context.app.store.tasks.move(task.id, move))


@action("goals.resume", [CONTROL], show=show_goal)
async def resume(context: Context, id: str | None = None) -> GoalView:
    """Go on with a paused or blocked goal, with a fresh allowance of turns."""
    task = await _open_goal(context, id)
    if task.status == "blocked" or (task.status in ("triage", "todo") and not task.hold):
        task = await release(context, task)
    return await describe(context.app, task)


@action("goals.clear", [CONTROL], show=show_goal)
async def clear(context: Context, id: str | None = None) -> GoalView:
    """Give a goal up."""
    task = await _open_goal(context, id)
    move = Move("archived", "You cleared it.", outcome="cancelled")
    return await describe(context.app, await context.app.store.tasks.move(task.id, move))


@action("goals.subgoal", [CONTROL], show=show_goal)
async def subgoal(
    context: Context,
    text: str = "",
    *,
    id: Annotated[str | None, about("The goal.")] = None,
    remove: Annotated[int, about("Remove the subgoal with this number.", ge=1)] | None = None,
    clear: Annotated[bool, about("Remove them all.")] = False,
) -> GoalView:
    """Add a condition that the goal must also meet."""
    task = await _open_goal(context, id)
    assert isinstance(task.spec, Goal)
    subgoals = [] if clear else list(task.spec.subgoals)
    if remove:
        if remove > len(subgoals):
            raise NotFound(f"There is no subgoal {remove}.")
        del subgoals[remove - 1]
    if text.strip():
        subgoals.append(text.strip())
    await context.app.store.tasks.set_goal(task.id, replace(task.spec, subgoals=tuple(subgoals)))
    return await describe(context.app, await context.app.store.tasks.get(task.id))


async def release(context: Context, task: Task) -> Task:
    """Makes a blocked task ready. A goal's turns are counted afresh."""
    store = context.app.store
    if goal := task.goal:
        worked = rounds(standing(await _events(context.app, task)), task.id)
        await store.tasks.set_goal(
            task.id, replace(goal, counted_from=sum(map(bool, map(verdict_of, worked))))
        )
    later = context.app.clock.now() + _HEAD_START if task.session == context.session else None
    task = await store.tasks.move(task.id, Move("ready", not_before=later))
    await _hand_over(context, task)
    return task


async def _hand_over(context: Context, task: Task) -> None:
    if task.session == context.session or task.status != "ready":
        context.app.daemon.wake()
    else:
        await ensure_daemon(context)


async def _candidates(context: Context, id: str | None, finished: bool = False) -> list[Task]:
    store = context.app.store
    tasks = [await store.tasks.get(id)] if id else await store.tasks.find((*OPEN, "done"))
    goals = [task for task in tasks if _is_own_goal(context, task) and (finished or task.status in OPEN)]
    own = [task for task in goals if task.session == context.session]
    return own or [task for task in goals if task.status in OPEN] or goals


async def _open_goal(context: Context, id: str | None) -> Task:
    match await _candidates(context, id):
        case [task]:
            # A chat that has a subject of its own does not mean some other conversation's goal.
            elsewhere = None if id or context.session == task.session else context.session
            if elsewhere and (await context.app.store.log.get(elsewhere)).title:
                raise NotFound(f"This conversation has no goal. Name another, as in /goals pause {task.id}")
            return task
        case []:
            raise NotFound(
                f"{id} is not an open goal." if id else "There is no open goal. `/goal TEXT` sets one."
            )
    raise Refused(
        "Several goals are open. Name one: `hestia goals list` shows their ids, as in /goals pause ID."
    )
