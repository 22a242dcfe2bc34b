"""Jobs and their runs as they are shown: the results of the `cron` actions, and their plain text."""

from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from msgspec import Struct

from hestia.app.actions import Context
from hestia.core.tasks import JobRun, JobState, Occurrence
from hestia.lib.clock import local, spell
from hestia.lib.errors import Refused
from hestia.lib.text import shorten
from hestia.schedules.grammar import Schedule, firings, loads


class Preview(Struct, frozen=True):
    description: str
    next: list[datetime]
    zone: str
    notes: list[str]


class JobView(Struct, frozen=True):
    id: str
    name: str
    paused: bool
    next: datetime | None
    upcoming: list[datetime]
    schedule: str
    zone: str
    prompt: str
    memory: str
    catch_up: str
    deliver: str
    model: str | None
    skills: tuple[str, ...]
    script: str | None
    invalid: str
    notes: list[str] = []
    warning: str | None = None
    on: str = ""
    no_model: bool = False
    permanent: bool = False
    watches: bool = False
    """It starts on an event, and so has no next time."""


class RunView(Struct, frozen=True):
    job: str
    name: str
    due: datetime
    status: str
    delivered: bool
    output: str
    late: bool = False
    manual: bool = False
    task: str | None = None
    session: str | None = None


def _show_times(times: list[datetime]) -> str:
    return "Next: " + (", ".join(map(spell, times)) or "never")


def _in_zone(description: str, zone: str) -> str:
    return f"{description.removesuffix(f' ({zone})')} ({zone})"


def show_preview(preview: Preview) -> str:
    return "\n".join([_in_zone(preview.description, preview.zone), _show_times(preview.next), *preview.notes])


def _is_finished(job: JobView) -> bool:
    return not (job.upcoming or job.watches or job.paused or job.invalid)


def show_job(job: JobView) -> str:
    state = (
        f"Invalid: {job.invalid}" if job.invalid else "Paused." if job.paused else _show_times(job.upcoming)
    )
    if job.watches and not (job.invalid or job.paused):
        state = "It is watching."
    if _is_finished(job):
        state = "Finished."
    grant = "" if job.memory == "none" else f", with memory {job.memory}"
    if job.deliver not in ("origin", "inbox"):
        grant += f", to {job.deliver}"
    if job.on:
        grant += f", on {job.on}"
    if job.permanent:
        grant += ", with no undo"
    schedule = job.schedule if job.watches else _in_zone(job.schedule, job.zone)
    return "\n  ".join([f"{job.id}  {job.name}", f"{schedule}{grant}", state, *job.notes])


def show_jobs(jobs: list[JobView]) -> str:
    finished = [f"{job.id}  {job.name} ({job.schedule})" for job in jobs if _is_finished(job)]
    parts = [
        [show_job(job) for job in jobs if not _is_finished(job)],
        ["Finished", *finished] if finished else [],
    ]
    return (
        "\n\n".join("\n".join(part) for part in parts if part)
        or 'There are no jobs. Try: cron create "every Monday at 8am" "Plan my week"'
    )


def show_runs(runs: list[RunView]) -> str:
    lines = []
    for run in runs:
        delivery = (
            "" if run.status in ("missed", "running") else "delivered" if run.delivered else "not delivered"
        )
        facts = ", ".join(
            filter(
                None, (run.status, ("late" if run.late else ""), ("by hand" if run.manual else ""), delivery)
            )
        )
        lines.append(f"{spell(run.due)}  {run.job}  {shorten(run.name, 40)}: {facts}")
        if run.output:
            lines.append(f"  {shorten(run.output, 1000 if run.status == 'failed' else 200)}")
    return "\n".join(lines) or "Nothing has run yet."


def job_view(context: Context, state: JobState) -> JobView:
    job, upcoming, invalid = state.job, [], state.invalid
    context.mark(job.label)
    try:
        if state.next and not invalid and not state.paused:
            rule: Schedule = loads(job.rule)
            later = firings(rule, max(state.next, context.app.clock.now()))
            upcoming = [local(time, ZoneInfo(rule.zone)) for time in (state.next, *islice(later, 2))]
    except Refused as error:
        invalid = str(error)
    return JobView(
        id=job.id,
        name=job.name,
        paused=state.paused,
        next=next(iter(upcoming), None),
        upcoming=upcoming,
        schedule=job.schedule,
        zone=job.zone,
        prompt=job.prompt,
        memory=job.memory,
        catch_up=job.catch_up,
        deliver=job.deliver,
        model=job.model,
        skills=job.skills,
        script=job.script,
        invalid=invalid,
        on=job.on,
        no_model=job.no_model,
        permanent=job.permanent,
        watches=job.trigger is not None,
    )


def run_view(context: Context, occurrence: Occurrence) -> RunView:
    due, task = local(occurrence.due, context.app.config.zone), occurrence.task
    if task is None:
        return RunView(
            job=occurrence.job, name=occurrence.name, due=due, status="missed", delivered=False, output=""
        )
    status = "blocked" if task.status == "blocked" else "running"
    if task.outcome:
        status = "done" if task.outcome == "succeeded" else "failed"
    assert isinstance(task.spec, JobRun)
    return RunView(
        job=occurrence.job,
        name=occurrence.name,
        due=due,
        status=status,
        delivered=occurrence.delivered,
        output=task.result,
        late=task.spec.late,
        manual=task.spec.manual,
        task=task.id,
        session=task.session,
    )
