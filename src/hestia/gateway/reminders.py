"""The buttons under a reminder: done, or later."""

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.core.channels import Button
from hestia.core.tasks import Task
from hestia.lib.clock import spell
from hestia.schedules.snooze import done

_LATER = {"hour": ("In an hour", "1 hour"), "day": ("Tomorrow", "1 day")}


def reminder_buttons(task: Task) -> tuple[Button, ...]:
    later = (Button(label, f"snooze:{task.id}:{key}") for key, (label, _) in _LATER.items())
    return Button("Done", f"did:{task.id}"), *later


async def answer_reminder(app: App, verb: str, id: str, later: str) -> str:
    profile = (await app.store.tasks.get(id)).profile
    own = app.profiles.app(profile)
    context = Context(own, "chat", own.config.workspace)
    if verb == "snooze":
        job = await invoke(context, "cron.snooze", {"when": _LATER.get(later, _LATER["hour"])[1], "id": id})
        return f"It comes again on {spell(job.next)}."
    return await done(context, id)
