"""The model's shell."""

import asyncio
from typing import Annotated, Literal

from msgspec.structs import replace

from hestia.app.actions import MODEL, UNLISTED, Context, about, action, also
from hestia.core.grants import Effect
from hestia.core.labels import PRIVATE
from hestia.lib.errors import Refused
from hestia.lib.masks import mask_in
from hestia.security import background
from hestia.security.background import find, start
from hestia.security.paths import Opened, sees_nothing_private

ProcessVerb = Literal["list", "write", "close", "wait", "stop"]

DEFAULT_SECONDS = 120
MAX_UNREAD_BYTES = 2**20
_FOR_OTHERS = (
    ' It ran in an empty folder. With read=["."] it has the working one, and your reply waits for a yes.'
)


async def _effects(
    ctx: Context,
    *,
    command: str,
    network: bool,
    job: str,
    stop: bool,
    permanent: bool,
    read: tuple[str, ...],
    write: tuple[str, ...],
) -> tuple[Effect, ...]:
    from hestia.security import sandbox

    if _about_a_job(command, job, stop):
        return (Effect("run", f"stop job {job}") if stop else Effect("read", f"job {job}"),)
    sandbox.check(command)
    if mask := mask_in(command):
        raise Refused(f"{mask} is a mask, not the value. To change a file that holds it, use patch.")
    # The first call tries the sandbox out.
    return await asyncio.to_thread(sandbox.effects, ctx, command, network, permanent, Opened(read, write))


@action("terminal", _effects, callers=MODEL)
async def terminal(
    ctx: Context,
    command: Annotated[str, also("cmd")] = "",
    network: Annotated[bool, about("Allow the network, localhost too")] = False,
    read: Annotated[tuple[str, ...], about("Other folders that it must see")] = (),
    write: Annotated[tuple[str, ...], about("Other folders that it changes")] = (),
    timeout: Annotated[float, about("Seconds; 120 if unset", ge=0, le=86_400)] = 0,
    background: Annotated[bool, about("Return a job id at once")] = False,
    job: Annotated[str, about("Show its new output instead")] = "",
    stop: Annotated[bool, about("End that job")] = False,
    permanent: Annotated[bool, UNLISTED] = False,
) -> str:
    """Run a shell command. It sees only the working folder and its own /tmp. Only files carry over."""
    from hestia.security import sandbox

    if _about_a_job(command, job, stop):
        return await _report(ctx, find(ctx.session, job), stop, timeout)
    opened = Opened(read, write)
    if background:
        if ctx.grant.aired and (network or read or write):
            ctx.mark(PRIVATE)  # It shares /tmp with the run's other commands.
        started = await start(ctx, command, network, timeout or None, permanent=permanent, opened=opened)
        how = f'See its output with job="{started.id}", and end it with stop=true.'
        return f"Started job {started.id}. {how}{sandbox.whereabouts(ctx)}"
    seconds = timeout or DEFAULT_SECONDS
    ran = await sandbox.run_command(
        ctx, command, network=network, timeout=seconds, permanent=permanent, opened=opened
    )
    backend = sandbox.backend_for(ctx)
    if ran.timed_out:
        shown = _shown(ran.output, f"Stopped after {seconds:g} s. Raise timeout, or set background.")
    elif ran.exit_code:
        hint = _wall(ran.output, network) if backend.confines and not backend.elsewhere else ""
        if ctx.grant.aired and sees_nothing_private(ctx):
            hint = _FOR_OTHERS
        shown = _shown(ran.output, f"Exit code {ran.exit_code}.{hint}")
    else:
        shown = ran.output.rstrip() or "[No output.]"
    return shown + sandbox.whereabouts(ctx)


def _process_effects(ctx: Context, *, action: ProcessVerb, job: str, text: str) -> tuple[Effect, ...]:
    if action == "list":
        return (Effect("read", "jobs"),)
    found = find(ctx.session, job)
    if action != "write":
        return (Effect("read" if action == "wait" else "run", f"{action} job {found.id}"),)
    # Input can be a command, so it needs what the job needed. With `<<<`, no permit for first words covers it.
    target = f"{found.command} <<< {text}"
    if [effect.kind for effect in found.effects] != ["run"]:
        return tuple(
            replace(one, target=target) if one.kind.startswith("run") else one for one in found.effects
        )
    if ctx.label.marked and not found.ctx.label.marked:
        raise Refused(
            "That job began before outside text came in, and has rights that it may not use. Start it again."
        )
    return (Effect("run", target),)


@action("process", _process_effects, callers=MODEL)
async def process(
    ctx: Context,
    action: ProcessVerb,
    job: str = "",
    text: Annotated[str, about("For write; a line end is added")] = "",
    timeout: Annotated[float, about("Seconds to wait for its end", ge=0, le=86_400)] = 1,
) -> str:
    """Control the terminal's background jobs: list them, write to one's input or close that, wait, or stop it."""
    if action == "list":
        return background.show([one.status for one in background.every() if one.ctx.session == ctx.session])
    found = find(ctx.session, job)
    if action == "close":
        found.input.close()
    elif action == "write":
        if found.task.done() or found.input.closed:
            raise Refused(f"Job {job} {found.state}, and takes no more input.")
        if found.input.unread + len(text) > MAX_UNREAD_BYTES:
            raise Refused(f"Job {job} would have over 1 MB of input that it has not read. Use a file.")
        found.ctx.mark(ctx.label)
        found.input.write(text.removesuffix("\n").encode() + b"\n")
    return await _report(ctx, found, action == "stop", timeout)


def _about_a_job(command: str, job: str, stop: bool) -> bool:
    if bool(command) == bool(job) or (stop and not job):
        raise Refused(
            'Give either a command to run, or the id of a job to show or stop: terminal(command="ls"), '
            'or terminal(job="ID", stop=true). With command, leave out job and stop.'
        )
    return bool(job)


async def _report(ctx: Context, job: background.Job, stop: bool, wait: float) -> str:
    if stop:
        await background.stop([job])
    elif wait:
        await asyncio.wait([job.task], timeout=wait)
    ctx.mark(job.ctx.label)
    return _shown(job.output.take(job.task.done()), f"Job {job.id} {job.state}.")


def _wall(output: str, network: bool) -> str:
    """Names the sandbox's rule that a failed command seems to have met, so that it is not simply retried."""
    said = output.lower()
    if "read-only file system" in said and ".git/" in said:
        return " A repository's settings and hooks are read-only in this conversation. Only the owner can remove them."
    if "read-only file system" in said:
        return ' To change another folder, name it, as in write=["~/Documents"]. For AGENTS.md and the like, use patch.'
    if "no such file" in said or "permission denied" in said:
        return ' If the path is outside the working folder, name its folder, as in read=["~/Downloads"].'
    offline = ("could not resolve", "name resolution", "network is unreachable", "eai_again", "dns error")
    return " It had no network." if not network and any(sign in said for sign in offline) else ""


def _shown(output: str, remark: str) -> str:
    return f"{output.rstrip()}\n[{remark}]".lstrip("\n")
