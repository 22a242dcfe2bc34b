"""One run of a scheduled job: its script, its prompt, and what the owner is sent."""

from zoneinfo import ZoneInfo

from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.agent.run import Run
from hestia.agent.turn import Finished, Waiting, say, turn
from hestia.core.events import CallStarted, ScriptRan
from hestia.core.labels import OUTSIDE, OWNER, PRIVATE
from hestia.core.messages import ToolResult, UserMessage
from hestia.core.tasks import Job, JobRun, Move, Notification, Task
from hestia.goals.run import pursue
from hestia.lib.clock import local, spell
from hestia.lib.errors import HestiaError
from hestia.lib.text import clip
from hestia.lib.timeouts import time_limit
from hestia.schedules.unread_script import request_to_read
from hestia.security.sandbox import run_command
from hestia.skills.attached import skills_named
from hestia.tasks.attachments import script_command
from hestia.tasks.outcomes import unfinished
from hestia.tasks.prompts import prompt

_QUIET = Move("archived", "", outcome="succeeded")
_PUBLIC_ACTIONS = ("recipes.radar",)
"""These report on the web alone."""


async def run_job(run: Run, task: Task, spec: JobRun) -> Move:
    try:
        async with time_limit(spec.job.timeout):
            return await _run(run, task, spec)
    except TimeoutError:
        raise HestiaError(
            f"It timed out after {spec.job.timeout:g} seconds. `cron edit {spec.job.id} --timeout` changes that."
        ) from None


async def _run(run: Run, task: Task, spec: JobRun) -> Move:
    job = spec.job
    is_to_run = not (job.action or run.log.since(ScriptRan) or run.log.since(CallStarted))
    if job.script and is_to_run and (ask := await request_to_read(run, job.script)):
        return unfinished(Waiting(ask), task)
    output = await _script_output(run, job) if job.script and not job.action else None
    if job.action and not (output := await _action_output(run, spec, job.action)):
        return _QUIET
    if spec.event:
        output = await _event(run, spec)
    if job.on_change and output == await _previous_output(run, job):
        return _QUIET
    if job.no_model:
        text = job.prompt if output is None else output
        if spec.event and job.prompt != job.name:  # The name is the message's title.
            text = f"{job.prompt}\n{text}".strip()
        return _delivered(run, spec, text) if text else _QUIET

    if spec.goal:
        move = await pursue(run, task.id, await _briefing(run, job, output), job.label)
        return _delivered(run, spec, move.result) if move.status == "done" else move
    if not run.log.since(UserMessage):
        await say(
            run, UserMessage(job.prompt, by="hestia", context=await _briefing(run, job, output)), job.label
        )
    if not isinstance(outcome := await turn(run), Finished):
        return unfinished(outcome, task)
    if _has_called(run, "job_failed"):
        raise HestiaError(outcome.text or "The model could not do it, and gave no reason.")
    if _is_quiet(run, outcome.text):
        return replace(_QUIET, result=outcome.text)
    cut = (answer := run.log.answer()) is not None and answer.finish != "stop"
    return _delivered(run, spec, outcome.text + ("\n[The model's reply was cut short.]" if cut else ""))


def _is_quiet(run: Run, text: str) -> bool:
    """The tool is the signal. Prompts written for other agents ask for the keyword, which counts only alone."""
    return text.strip() == "[SILENT]" or _has_called(run, "stay_quiet")


def _has_called(run: Run, tool: str) -> bool:
    results = (event.body for event in run.log.events if isinstance(event.body, ToolResult))
    return any(result.name == tool and result.status == "ok" for result in results)


def _delivered(run: Run, spec: JobRun, text: str) -> Move:
    late = f" (late: it was due {spell(local(spec.due, ZoneInfo(spec.job.zone)))})" if spec.late else ""
    return Move(
        "archived",
        text,
        outcome="succeeded",
        notification=Notification(spec.job.name + late, text, run.log.label | spec.job.label),
    )


async def _briefing(run: Run, job: Job, output: str | None) -> str:
    readers = "a chat that others read" if run.session.grant.aired else "the owner"
    parts = [prompt("job", name=job.name, schedule=job.schedule, readers=readers)]
    parts += await skills_named(run, () if run.log.since(UserMessage) else job.skills, job.created)
    if output is not None:
        tag = "what_happened" if job.trigger else "script_output"
        parts.append(f"<{tag}>\n{clip(output, 20_000)}\n</{tag}>")
    return "\n\n".join(parts)


async def _event(run: Run, spec: JobRun) -> str:
    """Kept in the log like a script's output, so that the run has its label."""
    if not run.log.since(ScriptRan):
        await run.log.append(ScriptRan(spec.event, 0), label=spec.event_label)
    return spec.event


async def _action_output(run: Run, spec: JobRun, name: str) -> str:
    """Kept in the log like a script's, so that a run that is tried again sees the same."""
    for event in run.log.since(ScriptRan):
        assert isinstance(event.body, ScriptRan)
        return event.body.output
    context, action = replace(run.context(), caller="job"), run.app.actions.get(name)
    # An evening review that runs the next morning is still that evening's.
    dated = "day" in action.arguments.__struct_fields__
    day = {"day": spec.due.astimezone(run.app.config.zone).date()} if dated else {}
    text = action.show(await invoke(context, name, day | spec.job.arguments))
    context.mark(OWNER if name in _PUBLIC_ACTIONS else PRIVATE)
    await run.log.append(ScriptRan(text, 0), label=context.label)
    return text


async def _script_output(run: Run, job: Job) -> str:
    """Runs the script at most once, like any other call with side effects."""
    assert job.script
    if not run.log.since(ScriptRan):
        if run.log.since(CallStarted):
            raise HestiaError(
                "Hestia was stopped while the script ran: outcome unknown. It was not run again."
            )
        command = script_command(job.script)
        await run.log.append(CallStarted("script", "the owner"))
        ran = await run_command(
            replace(run.context(), without_undo=True),  # The owner set it to run, or was asked.
            command,
            network=True,
            timeout=job.timeout + 5,
            owners_script=True,
            permanent=job.permanent,
        )
        # The owner has pointed their own script at whoever reads the job.
        await run.log.append(
            ScriptRan(ran.output.strip(), ran.exit_code), label=OUTSIDE | run.session.grant.label
        )
    result = run.log.since(ScriptRan)[0].body
    assert isinstance(result, ScriptRan)
    if result.exit_code != 0:
        raise HestiaError(f"The script ended with exit code {result.exit_code}.\n{clip(result.output, 2000)}")
    return result.output


async def _previous_output(run: Run, job: Job) -> str | None:
    """What the script said in the last run that succeeded, so that a change is not lost to a failure."""
    for occurrence in await run.app.store.jobs.occurrences(job.id, 1, succeeded=True):
        assert occurrence.task
        for event in await run.app.store.log.events(occurrence.task.session):
            if isinstance(event.body, ScriptRan):
                return event.body.output
    return None
