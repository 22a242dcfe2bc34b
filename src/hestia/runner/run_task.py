"""Takes one task from claim to settlement, under the one retry rule."""

import logging
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from hestia.agent.outside import warnings_in
from hestia.agent.run import Run, Watcher, holding
from hestia.app.actions import App
from hestia.app.destinations import is_private, places_in
from hestia.app.folders import make_folder
from hestia.core.labels import PRIVATE
from hestia.core.receipts import in_a_message
from hestia.core.spending import CapReached
from hestia.core.tasks import OPEN, Card, Goal, JobRun, Move, Notification, RoomTurn, Swarm, Task, origin_of
from hestia.goals.run import pursue
from hestia.lib.errors import HestiaError, LeaseLost, ModelError, Refused, StorageError
from hestia.schedules.run import run_job
from hestia.security.background import stop_background
from hestia.tasks.outage import notice_of, wait_for_model
from hestia.tasks.outcomes import Runaway, receipts_of
from hestia.team.news import follow_news
from hestia.team.room_turns import could_not_answer, take_turn
from hestia.team.run import run_card
from hestia.team.swarm import run_swarm

RETRY_SECONDS = (5, 30)
MAX_STALLS = 10


async def work_on(app: App, id: str, watcher: Watcher, attended: bool = False) -> Task | None:
    """Returns the task as it was left, or None if someone else has it.

    An attended task is not put off for a retry, since the owner is there and waiting. If this is
    cancelled, the task stays running with no holder, and whoever claims it next goes on from its log.
    """
    if (taken := await app.store.tasks.claim(id)) is None:
        return None
    task, claim = taken
    try:
        async with holding(app, claim, watcher) as run:
            run.runs, run.origin = ((task.id, 1),), origin_of(task.spec) or run.origin
            move = await _attempt(run, task, attended)
            if move.outcome == "failed" and isinstance(task.spec, RoomTurn):
                await could_not_answer(run, task, task.spec, move.result)
            if not attended or task.job:
                move = replace(move, notification=move.notification or _notification(run, task, move))
            move = replace(
                move, notification=move.notification and await _addressed(run, task, move, move.notification)
            )
            task = await app.store.tasks.settle(id, claim, move)
        if task.status not in OPEN and run.log.opened and not isinstance(task.spec, Goal):
            await app.extensions.tell(run.context(), "on_session_end", source=run.session.source)
    except LeaseLost:
        task = await app.store.tasks.get(id)
    if not (attended and isinstance(task.spec, Goal)) and task.hold not in ("ask", "children"):
        await stop_background(task.session)
    return task


async def _run(run: Run, task: Task) -> Move:
    await run.app.extensions.load_changes()
    make_folder(run.app.config, Path(run.session.folder))
    if task.stalls >= MAX_STALLS:
        raise Runaway(f"Its process died {task.stalls} times in a row at the same step.")
    match task.spec:
        case Card() as card:
            return await run_card(run, task, card)
        case Swarm() as swarm:
            return await run_swarm(run, task, swarm)
        case RoomTurn() as turn:
            return await take_turn(run, task, turn)
        case JobRun() as spec:
            await follow_news(run, task.id)
            return await run_job(run, task, spec)
        case Goal():
            await follow_news(run, task.id)
            return await pursue(run, task.id)


async def _attempt(run: Run, task: Task, attended: bool) -> Move:
    try:
        return await _run(run, task)
    except LeaseLost:
        raise
    except CapReached as error:
        if not attended:
            await run.app.store.spending.tell(
                error.cap, Notification("Work is paused at a spending cap", str(error))
            )
        return Move("blocked", str(error), "budget", not_before=error.cap.ends)
    except Exception as error:
        reason = str(error)
        if not isinstance(error, HestiaError):
            logging.getLogger(__name__).exception("Task %s failed", task.id)
            reason = f"An unexpected error: {type(error).__name__}: {error}"
        if not attended and (pause := wait_for_model(error, task.failures)):
            notification = await notice_of(run.app, task, error)
            return Move(
                "ready",
                reason,
                not_before=run.app.clock.now() + pause,
                failed=True,
                notification=notification,
            )
        if _may_pass(error, task) and not attended and task.failures < len(RETRY_SECONDS):
            wait = max(RETRY_SECONDS[task.failures], getattr(error, "retry_after", None) or 0)
            return Move(
                "ready", reason, not_before=run.app.clock.now() + timedelta(seconds=wait), failed=True
            )
    # A job gets another run, and a sub-agent's failure is its spawner's to deal with. The rest wait for the owner.
    if task.job or task.spawned_by:
        return Move("archived", reason, outcome="failed")
    return Move("blocked", reason, "paused" if isinstance(task.spec, Goal) else "stuck", failed=True)


def _may_pass(error: Exception, task: Task) -> bool:
    if isinstance(error, ModelError):
        return error.transient
    return isinstance(error, StorageError) or (
        isinstance(task.spec, Card) and not isinstance(error, Runaway | Refused)
    )


async def _addressed(run: Run, task: Task, move: Move, notification: Notification) -> Notification:
    text = "\n\n".join(
        [notification.text, *(f"Warning: {warning}" for warning in warnings_in(run.log.events))]
    )
    if (
        move.status != "ready"
        and _for_the_owner_alone(run)
        and (receipts := await receipts_of(run.app, task))
    ):
        home = run.app.home
        command = "/undo" if home.profile == "default" else f"{home.command} undo"
        text = f"{text}\n\n{in_a_message(receipts, command, markdown=True)}".lstrip("\n")
        notification = replace(notification, label=notification.label | PRIVATE)
        await run.app.store.changes.untold(task.session)
    job = task.spec.job if isinstance(task.spec, JobRun) else None
    # The owner chose a plain reminder's very minute.
    urgent = job is not None and (job.urgent or (job.is_reminder))
    to, readers = run.origin, run.session.grant.readers
    if move.outcome != "succeeded":
        # Why work failed or is stuck is for the owner, not for the others that its results go to.
        to, readers = (to if _for_the_owner_alone(run) else ""), ()
    return replace(
        notification,
        text=text,
        label=notification.label | run.session.grant.label,
        to=to,
        urgent=urgent,
        asks=move.hold == "ask",
        readers=readers,
    )


def _for_the_owner_alone(run: Run) -> bool:
    return all(is_private(run.app, place) for place in places_in(run.origin))


def _notification(run: Run, task: Task, move: Move) -> Notification | None:
    """What the owner is told when a task stops. A job's own results are worded by the job."""
    if move.status == "blocked" and move.hold != "budget":
        remedy = "" if move.hold == "ask" else f"\nGo on with: hestia kanban unblock {task.id} [ANSWER]"
        return Notification(f"Waiting for you: {task.title}", move.result + remedy, run.log.label)
    if task.spawned_by:
        return None
    if move.outcome == "failed":
        prompt = task.spec.job.prompt if isinstance(task.spec, JobRun) else ""
        text = move.result + (f"\nThe job was: {prompt}" if prompt and prompt != task.title else "")
        return Notification(f"Failed: {task.title}", text, run.log.label)
    word = "Achieved" if isinstance(task.spec, Goal) else "Done"
    return (
        Notification(f"{word}: {task.title}", move.result, run.log.label) if move.status == "done" else None
    )
