"""Scheduled jobs and reminders."""

import re
from datetime import datetime
from itertools import islice
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from hestia.agent.toolbox import check_toolsets
from hestia.app.actions import Context, about, action
from hestia.app.destinations import readers_of
from hestia.core.grants import CONTROL, READ, Effect, memory_grant
from hestia.core.labels import Label, Source
from hestia.core.ports.store import new_id
from hestia.core.ports.workers import HUB
from hestia.core.tasks import CatchUp, Job, JobRun, JobState
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import shorten
from hestia.lib.timezones import find_zone
from hestia.schedules.grammar import dumps, firings, loads
from hestia.schedules.saving import (
    cancel_runs,
    resolve_destinations,
    save,
    share_schedules,
)
from hestia.schedules.scheduler import new_run, with_readers
from hestia.schedules.translation import read_schedule
from hestia.schedules.travel import anchor_of
from hestia.schedules.views import (
    JobView,
    Preview,
    RunView,
    job_view,
    run_view,
    show_job,
    show_jobs,
    show_preview,
    show_runs,
)
from hestia.service.actions import ensure_daemon, ensure_service
from hestia.tasks.attachments import find_script
from hestia.tasks.worker_labels import checked_label

_INSTRUCT = (Effect("instruct", "schedules"),)

Zone = Annotated[str | None, about("A time zone, such as Europe/Paris. By default, yours.")]
Translate = Annotated[bool, about("Let the model suggest a wording for a phrase that is not understood.")]
Memory = about("Personal memory that it may use: none, read or write, or by layer, as in read:notes.")
CatchingUp = about("After downtime: once runs the latest missed time, skip none, all each of them.")
Script = about("A file or a command that runs first. Its output goes to the model.")
OnChange = about("Do nothing unless the script's output has changed.")
Permanent = about("Keep nothing that the script deletes or overwrites, as for a backup or a clean-up.")
NoModel = about("Deliver the script's output, or else the prompt, as it is.")
Toolsets = about('The only toolsets that it has, as in web,files. "all" for the usual ones.')
On = about("Run it on a worker with this label or name, or on the hub.")
Timeout = about("Seconds that one run may take.", gt=0, le=7 * 86400)


@action("cron.preview", [READ], show=show_preview)
async def preview(
    context: Context,
    schedule: str,
    *,
    tz: Zone = None,
    from_: Annotated[str | None, about("List times after this ISO time, not after now.")] = None,
    n: Annotated[int, about("How many times to list.", ge=1, le=1000)] = 3,
    translate: Translate = False,
) -> Preview:
    """Show how a schedule is read and when it would fire."""
    zone = find_zone(tz) if tz else context.app.config.zone
    start = _moment(from_, zone) if from_ else context.app.clock.now()
    rule = await read_schedule(context, schedule, zone, start, translate)
    times = [time.replace(microsecond=0) for time in islice(firings(rule, start), n)]
    return Preview(rule.description, times, rule.zone, list(rule.notes))


@action("cron.create", _INSTRUCT, show=show_job)
async def create(
    context: Context,
    schedule: str,
    prompt: str = "",
    *,
    name: Annotated[str | None, about("A name to list it by. By default, the start of the prompt.")] = None,
    deliver: Annotated[
        str, about("inbox, CHANNEL or CHANNEL:CHAT/THREAD. By default this chat, or your home chat.")
    ] = "origin",
    skill: Annotated[tuple[str, ...], about("A skill to load. May be repeated.")] = (),
    memory: Annotated[str, Memory] = "none",
    tz: Zone = None,
    model: Annotated[str | None, about("By default, whichever is the default when it runs.")] = None,
    script: Annotated[str | None, Script] = None,
    on_change: Annotated[bool, OnChange] = False,
    permanent: Annotated[bool, Permanent] = False,
    no_model: Annotated[bool, NoModel] = False,
    goal: Annotated[bool, about("Treat the prompt as a goal, and work until a judge is content.")] = False,
    catch_up: Annotated[CatchUp, CatchingUp] = "once",
    timeout: Annotated[float, Timeout] = 1800,
    translate: Translate = False,
    toolsets: Annotated[tuple[str, ...] | None, Toolsets] = None,
    urgent: Annotated[bool, about("Deliver it in quiet hours too.")] = False,
    on: Annotated[str, On] = "",
) -> JobView:
    """Schedule a prompt. SCHEDULE is plain English, a cron expression or an ISO time.

    Put it in quotes, or end it with a colon: every Monday at 8am: Plan my week
    """
    now = context.app.clock.now()
    schedule, prompt = _parted(schedule, prompt)
    deliver = context.origin if deliver.lower() == "origin" and context.origin else deliver
    rule = await read_schedule(
        context, schedule, find_zone(tz) if tz else context.app.config.zone, now, translate
    )
    job = Job(
        id=new_id(),
        name=name or shorten(prompt or script or "", 60),
        prompt=prompt.strip(),
        schedule=rule.description,
        rule=dumps(rule),
        zone=rule.zone,
        anchor=anchor_of(schedule, now, zone_given=bool(tz)),
        created=now,
        memory=memory,
        catch_up=catch_up,
        deliver=deliver,
        model=model,
        skills=skill,
        script=script and find_script(context, script),
        on_change=on_change,
        permanent=permanent,
        no_model=no_model or not prompt.strip(),
        goal=goal,
        timeout=timeout,
        label=label_of_prompt(context, deliver),
        toolsets=_toolsets(context, toolsets),
        urgent=urgent,
        on=await checked_label(context.app, on),
    )
    return await save(context, JobState(job, next(firings(rule, now))))


@action("cron.list", [READ], show=show_jobs)
async def list_jobs(context: Context) -> list[JobView]:
    """List the jobs, paused and finished ones too."""
    return [job_view(context, state) for state in await context.app.store.jobs.all()]


@action("cron.edit", _INSTRUCT, show=show_job)
async def edit(
    context: Context,
    id: str,
    *,
    schedule: Annotated[
        str | None, about("When it runs, in plain English, as cron or as an ISO time.")
    ] = None,
    prompt: Annotated[str | None, about("What it is to do or say.")] = None,
    name: Annotated[str | None, about("The name to list it by.")] = None,
    deliver: Annotated[str | None, about("inbox, CHANNEL or CHANNEL:CHAT/THREAD.")] = None,
    skill: Annotated[tuple[str, ...] | None, about('The skills to load. "" for none.')] = None,
    memory: Annotated[str | None, Memory] = None,
    tz: Zone = None,
    model: Annotated[str | None, about('"" for the default.')] = None,
    script: Annotated[str | None, Script] = None,
    on_change: Annotated[bool | None, OnChange] = None,
    permanent: Annotated[bool | None, Permanent] = None,
    no_model: Annotated[bool | None, NoModel] = None,
    goal: Annotated[bool | None, about("Whether to treat the prompt as a goal.")] = None,
    catch_up: Annotated[CatchUp | None, CatchingUp] = None,
    timeout: Annotated[float, Timeout] | None = None,
    toolsets: Annotated[tuple[str, ...] | None, Toolsets] = None,
    urgent: Annotated[bool | None, about("Whether to deliver it in quiet hours too.")] = None,
    on: Annotated[str | None, On] = None,
) -> JobView:
    """Change a job. What is not given stays."""
    state = await find_job(context, id)
    given = {
        "prompt": prompt,
        "name": name,
        "deliver": deliver,
        "memory": memory,
        "model": model,
        "skills": skill and tuple(filter(None, skill)),
        "script": script and find_script(context, script),
        "on_change": on_change,
        "permanent": permanent,
        "no_model": no_model,
        "goal": goal,
        "catch_up": catch_up,
        "timeout": timeout,
        "urgent": urgent,
        "on": on and await checked_label(context.app, on),
    }
    changes = {key: value for key, value in given.items() if value is not None}
    if not (changes or schedule or tz or toolsets):
        raise Refused("Say what to change, as in --schedule or --prompt.")
    if state.job.trigger and (schedule or tz or script):
        raise Refused(
            f"It starts {state.job.schedule}, and has no schedule or script. Remove it, and make another."
        )
    job = replace(with_readers(context.app, state.job), **changes)
    job = replace(job, readers=None) if deliver else job
    job = replace(job, model=job.model or None, script=job.script or None)
    if toolsets or context.grant.toolsets is not None:
        job = replace(job, toolsets=_toolsets(context, toolsets))
    if prompt and not name and state.job.name == shorten(state.job.prompt, 60):
        job = replace(job, name=shorten(prompt, 60))
    audience = label_of_prompt(context, job.deliver).audience if prompt else job.label.audience
    job = replace(job, label=Label(_source_after(context, state.job, job, reworded=bool(prompt)), audience))
    if prompt and no_model is None and not state.job.prompt and not job.action:
        job = replace(job, no_model=False)  # It had none only because there was nothing to ask.
    if schedule or tz:
        # A new zone alone keeps the schedule's start, so that "3 times" does not begin again.
        now = context.app.clock.now()
        since = now if schedule else job.since or job.created
        rule = await read_schedule(context, schedule or job.schedule, find_zone(tz or job.zone), since, False)
        pinned = bool(tz) or job.anchor == "zone" or job.zone != context.app.config.zone.key
        anchor = anchor_of(schedule or "", now, zone_given=pinned)
        job = replace(
            job, schedule=rule.description, rule=dumps(rule), zone=rule.zone, since=since, anchor=anchor
        )
        state = replace(state, next=next(firings(rule, now), None), invalid="")
    view = await save(context, replace(state, job=job))
    if not memory_grant(state.job.memory).within(memory_grant(job.memory)):
        await cancel_runs(context, job.id, "Its job's memory grant was narrowed.")
    if deliver and set(dict(state.job.readers or ())) - set(view.deliver.split(",")):
        await cancel_runs(context, job.id, "Its job no longer goes to that chat.")
    return view


@action("cron.pause", _INSTRUCT, show=show_job)
async def pause(context: Context, id: str) -> JobView:
    """Stop a job from firing until it is resumed."""
    state = replace(await find_job(context, id), paused=True)
    await context.app.store.jobs.save(state)
    return job_view(context, state)


@action("cron.resume", _INSTRUCT, show=show_job)
async def resume(context: Context, id: str) -> JobView:
    """Let a job fire again. Times that passed meanwhile are skipped, but a last one still comes, late."""
    state = await find_job(context, id)
    if state.paused and state.next:
        state = replace(state, next=next(firings(loads(state.job.rule), context.app.clock.now()), state.next))
    await context.app.store.jobs.save(state := replace(state, paused=False))
    return replace(job_view(context, state), warning=await ensure_service(context))


@action("cron.remove", _INSTRUCT, show=lambda job: f"Removed {job.id}: {job.name}")
async def remove(context: Context, id: str) -> JobView:
    """Delete a job and cancel its unfinished runs. Its past runs stay on record."""
    state = await find_job(context, id)
    await context.app.store.jobs.remove(state.job.id)
    await share_schedules(context)
    await cancel_runs(context, state.job.id, "Its job was removed.")
    return job_view(context, state)


@action(
    "cron.run",
    [CONTROL],
    show=lambda run: run.output if run.status == "done" and run.output else show_runs([run]),
)
async def run_now(context: Context, id: str) -> RunView:
    """Run a job now and wait for it. Its schedule does not change."""
    app, job = context.app, (await find_job(context, id)).job
    session, task = new_run(app, job, app.clock.now(), manual=True)
    await app.store.jobs.run_now(job, session, task)
    # Only the daemon answers the API, and it will take the run itself.
    elsewhere = context.caller not in ("cli", "chat") or job.on not in ("", HUB)
    if elsewhere or not await app.runner.attend(app, task.id):
        await ensure_daemon(context)
    app.daemon.wake()
    return next(run for run in await runs(context, job.id, limit=1000) if run.task == task.id)


@action("cron.runs", [READ], show=show_runs)
async def runs(
    context: Context, id: str | None = None, *, limit: Annotated[int, about("How many.", ge=1)] = 100
) -> list[RunView]:
    """List what ran, failed or was missed, the latest first."""
    jobs = context.app.store.jobs
    found = await jobs.occurrences(id, limit)
    if id and not found:
        found = await jobs.occurrences((await find_job(context, id)).job.id, limit)
    for task in (one.task for one in found if one.task and one.task.result):
        assert isinstance(task.spec, JobRun)
        context.mark(await context.app.store.log.label(task.session) | task.spec.job.label)
    return [run_view(context, occurrence) for occurrence in found]


async def find_job(context: Context, id: str) -> JobState:
    """A job by its id or by its name."""
    jobs = await context.app.store.jobs.all()
    match [s for s in jobs if s.job.id == id] or [s for s in jobs if s.job.name.casefold() == id.casefold()]:
        case [state]:
            return state
        case []:
            raise NotFound(f"There is no job {id!r}. `hestia cron list` shows them.")
    raise Refused(f"Several jobs are named {id!r}. Give an id from `hestia cron list`.")


def _source_after(context: Context, old: Job, new: Job, reworded: bool) -> Source:
    """A reminder's mark is that of its words: moving it adds none, and new words bring their own."""
    if old.is_reminder:
        if new.no_model and replace(new, deliver=old.deliver, readers=old.readers, memory=old.memory) == old:
            return old.label.source
        if reworded and new.name == shorten(new.prompt, 60) and not new.model:
            return context.label.source
    return (old.label | context.label).source


def label_of_prompt(context: Context, deliver: str) -> Label:
    """Others may be sent a prompt that the owner wrote, or that the owner was asked about for their chat."""
    if context.caller != "model" or readers_of(context.app, resolve_destinations(context, deliver)):
        return Label(context.label.source)
    return context.label


def _toolsets(context: Context, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """A run with few toolsets cannot get more by way of a job."""
    if context.grant.toolsets is not None or not names or names == ("all",):
        return context.grant.toolsets
    return () if names == ("none",) else check_toolsets(context, names)


def _parted(schedule: str, prompt: str) -> tuple[str, str]:
    """Finds the end of a schedule that was typed without quotes, and so arrived as its first word."""
    rest, colon, after = prompt.partition(": ")
    needs_more = re.fullmatch(r"(?i)every|each|in|on|at|next|this|the|first|last", schedule)
    if colon and (needs_more or (schedule.isalpha() and re.match(r"(?i)(at|on|and) |\d", rest))):
        return f"{schedule} {rest}", after
    if needs_more:
        raise Refused(
            'Put the schedule in quotes, or end it with a colon: "every Monday at 8am" Plan my week'
        )
    return schedule, prompt


def _moment(text: str, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = None
    if moment is None or not 1970 <= moment.year <= 9000:
        raise Refused(f"{text!r} is not an ISO time such as 2027-03-10T12:00.")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
