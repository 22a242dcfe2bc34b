"""A reminder that has come is done, or put off."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated

from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import Context, about, action
from hestia.core.grants import Effect
from hestia.core.ports.store import derived_id
from hestia.core.tasks import Job, JobState, Task, reminder_of
from hestia.lib.errors import NotFound, Refused
from hestia.lib.words import fold
from hestia.schedules.grammar import dumps, firings, parse
from hestia.schedules.saving import save
from hestia.schedules.tool_arguments import reminder_time
from hestia.schedules.travel import anchor_of
from hestia.schedules.views import JobView, show_job

_LOOK_BACK = timedelta(days=7)
_TO_THE_MINUTE = timedelta(minutes=2)


async def came(context: Context, id: str) -> tuple[Task, Job]:
    """By its run's id or its job's. With none, the latest."""
    since = context.app.clock.now() - _LOOK_BACK
    tasks = await context.app.store.tasks.find(("archived",), since)
    with suppress(NotFound):  # The inbox also has older ones.
        tasks += [await context.app.store.tasks.get(id)] if id else []
    for task in sorted(tasks, key=lambda task: task.created, reverse=True):
        if (
            task.profile == context.app.home.profile
            and (job := reminder_of(task))
            and id in ("", task.id, job.id)
        ):
            return task, job
    raise NotFound(f"No {'such ' if id else ''}reminder has come in the last {_LOOK_BACK.days} days.")


def snoozed_as(task: Task) -> str:
    """Snoozing one message twice moves the same reminder."""
    return derived_id(task.id, "snoozed")


@action("cron.snooze", [Effect("instruct", "schedules")], show=show_job)
async def snooze(
    context: Context,
    when: Annotated[str, about('As in "20 minutes", or "tomorrow at 9".')] = "1 hour",
    *,
    id: Annotated[str, about("The reminder. By default, the one that came last.")] = "",
) -> JobView:
    """Have a reminder that has come be sent again later. One that repeats also keeps its own times."""
    task, job = await came(context, id)
    now, when = context.app.clock.now(), reminder_time(context, when)
    rule = parse(when, context.app.config.zone, now, defaults=True)
    if rule.repeats:
        raise Refused(f'{when!r} repeats. Give one time, such as "20 minutes".')
    if next(firings(rule, now)) - now >= _TO_THE_MINUTE:
        rule = parse(when, context.app.config.zone, now.replace(second=0, microsecond=0), defaults=True)
    again = replace(
        job,
        id=snoozed_as(task),
        schedule=rule.description,
        rule=dumps(rule),
        zone=rule.zone,
        anchor=anchor_of(when, now, zone_given=False),
        created=now,
        since=None,
        catch_up="once",
    )
    return await save(context, JobState(again, next(firings(rule, now))))


@action("cron.done", [Effect("instruct", "schedules")], callers=("api",))
async def done(context: Context, id: str) -> str:
    """Say that a reminder is done. That ends a snooze of it, and ticks a to-do that has the same words."""
    task, reminder = await came(context, id)
    with suppress(NotFound):
        await invoke(context, "cron.remove", {"id": snoozed_as(task)})
    same = [
        todo for todo in await invoke(context, "todo.list", {}) if fold(todo.text) == fold(reminder.prompt)
    ]
    if len(same) != 1:
        return "Done."
    await invoke(context, "todo.done", {"id": same[0].id})
    return "Done, and ticked on your to-do list."
