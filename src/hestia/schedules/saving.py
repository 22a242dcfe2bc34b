"""Checks a job and stores it, or puts back an earlier form of it."""

from datetime import timedelta

from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.app.arguments import example
from hestia.app.destinations import INBOX, readers_of, resolve
from hestia.core.grants import memory_grant
from hestia.core.stream import Notice
from hestia.core.tasks import OPEN, Job, JobState, Move
from hestia.goals.parse import parse_goal
from hestia.lib.errors import Forbidden, Refused
from hestia.schedules.grammar import firings, loads
from hestia.schedules.views import (
    JobView,
    job_view,
)
from hestia.service.actions import ensure_daemon, ensure_service
from hestia.skills.library import find_skill

MAX_PROMPT_CHARS = 50_000
MAX_NAME_CHARS = 500


async def put_back(context: Context, id: str, state: JobState | None) -> None:
    """Gives a job an earlier form, or removes it. As on resuming, only a last time that has passed still comes."""
    if state is None:
        await context.app.store.jobs.remove(id)
        await cancel_runs(context, id, "Its job was taken back.")
    else:
        if state.next and not state.invalid:
            state = replace(
                state, next=next(firings(loads(state.job.rule), context.app.clock.now()), state.next)
            )
        await context.app.store.jobs.save(state)
        if not state.paused and (warning := await ensure_daemon(context)):
            context.emit(Notice(warning, "warning"))
    await share_schedules(context)


async def share_schedules(context: Context) -> None:
    if context.app.home.folder != context.app.home.root:
        from hestia.schedules.profile_file import keep_in_step

        await keep_in_step(context.app)


async def cancel_runs(context: Context, job: str, reason: str) -> None:
    for task in await context.app.store.tasks.find(OPEN, job=job):
        await context.app.store.tasks.move(task.id, Move("archived", reason, outcome="cancelled"))


async def save(context: Context, state: JobState) -> JobView:
    """Stores a job that can really run, and sees to it that it will."""
    await _check(context, state.job)
    job = replace(state.job, deliver=resolve_destinations(context, state.job.deliver))
    if job.readers is None:
        job = replace(job, readers=readers_of(context.app, job.deliver))
    others = list(dict(job.readers or ()))
    job = replace(job, memory="none") if others else job
    await context.app.store.jobs.save(state := replace(state, job=job))
    await share_schedules(context)
    notes = list(loads(job.rule).notes) if not state.invalid else []
    if others and context.caller == "model":
        when = (
            "A private chat wrote its prompt, so"
            if job.label.audience == "private"
            else ("If it reads a file or anything else private,")
        )
        notes.append(
            f"Others may read {others[0]}, so it gets none of the owner's memory. "
            f"{when} each result needs the owner's yes before it goes there."
        )
    elif others:
        notes.append(
            f"Others may read {others[0]}, so it gets none of your memory, and a result that drew on anything "
            "private needs your yes. If you alone read that chat, list it under `private`."
        )
        if job.label.audience == "private":
            notes.append(
                "A private chat wrote its prompt, so each result waits for you. To end that, give it anew."
            )
    elif not memory_grant(job.memory).reads and not job.no_model:
        if context.caller == "model":
            call = example("cronjob", action="update", job_id=job.id, memory="read")
            notes.append(
                f"It cannot see the owner's to-dos, calendar, mail, notes or chats. If it needs them: {call}"
            )
        else:
            command = f"{context.app.home.command} cron edit {job.id} --memory read"
            notes.append(f"It cannot see your to-dos, calendar, mail, notes or chats. To let it: {command}")
    view = job_view(context, state)
    gap = (view.upcoming[2] - view.upcoming[0]) / 2 if len(view.upcoming) == 3 else timedelta.max
    if not (job.no_model or job.on_change) and timedelta() < gap < timedelta(minutes=15):
        notes.append(f"At this pace it calls the model {timedelta(days=1) // gap:,} times a day.")
    warning = None if state.paused else await ensure_service(context)
    return replace(view, notes=notes, warning=warning)


async def _check(context: Context, job: Job) -> None:
    if not (job.prompt or job.script or job.action or job.trigger):
        raise Refused('A job needs a prompt or a --script: cron create "every Monday at 8am" "Plan my week"')
    if len(job.prompt) > MAX_PROMPT_CHARS:
        raise Refused(f"A job's prompt holds at most {MAX_PROMPT_CHARS:,} characters. Name a file instead.")
    for text in (job.name, job.deliver, job.model or "", job.script or "", job.on):
        if len(text) > MAX_NAME_CHARS * (1 if text is job.name else 4):
            raise Refused(
                f"“{text[:40]}…” is too long. A job's name holds at most {MAX_NAME_CHARS} characters."
            )
    if job.on_change and not job.script:
        raise Refused("--on-change compares a script's output, so it needs --script.")
    if job.goal and job.no_model:
        raise Refused("A goal needs a prompt and a model.")
    if not memory_grant(job.memory).within(context.grant):
        raise Forbidden("A job cannot be granted more memory than the run that makes it has.")
    if job.goal:
        parse_goal(job.prompt)
    for name in job.skills:
        await find_skill(context.app, name)


def resolve_destinations(context: Context, text: str) -> str:
    named = [part.strip() for part in text.split(",")]
    if [name.lower() for name in named] == ["origin"]:
        return "origin"
    found = [str(resolve(context.app, name)) for name in named if name.lower() not in INBOX]
    return ",".join(dict.fromkeys(found)) or "inbox"
