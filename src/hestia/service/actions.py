"""Run the daemon, which runs schedules and connects your messaging channels."""

import asyncio
import os
from contextlib import suppress
from datetime import datetime
from typing import Literal

from msgspec import Struct

from hestia import __version__
from hestia.app.actions import App, Context, action
from hestia.app.destinations import channels_of
from hestia.app.reach import require_owners_browser
from hestia.core.grants import CONTROL, READ
from hestia.core.stream import Notice
from hestia.core.tasks import Notification
from hestia.lib.clock import local, spell
from hestia.lib.errors import HestiaError

_ASKED = "restart.asked"
STARTED = "Started the daemon in the background. `hestia gateway stop` ends it."
NO_DAEMON = (
    "The daemon is not running, so nothing will fire until it is. Start it with `hestia gateway start`."
)


class ChannelStatus(Struct, frozen=True):
    name: str
    health: str
    detail: str
    since: datetime | None
    arriving: int
    outbox: dict[str, int]


class Status(Struct, frozen=True):
    running: bool
    pid: int | None = None
    url: str | None = None
    started: datetime | None = None
    channels: list[ChannelStatus] = []


def _show(status: Status) -> str:
    lines = [_show_daemon(status)]
    for channel in status.channels:
        queued = {"to answer": channel.arriving} | channel.outbox
        counts = ", ".join(f"{count} {state}" for state, count in queued.items() if count) or "nothing queued"
        since = f" since {spell(channel.since)}" if channel.since else ""
        lines.append(f"  {channel.name}: {channel.health}{since}; {counts}. {channel.detail}".rstrip())
    return "\n".join(
        lines
        + (
            ["`hestia gateway outbox` lists what is queued."]
            if any(c.outbox for c in status.channels)
            else []
        )
    )


def _show_daemon(status: Status) -> str:
    if status.started is None:
        return "The daemon is starting." if status.running else "The daemon is not running."
    return f"The daemon is running at {status.url} (process {status.pid}, since {spell(status.started)})."


@action("gateway.status", [READ], show=_show)
async def status(context: Context) -> Status:
    """Say whether the daemon runs, and show each channel's health and queue."""
    app, channels = context.app, []
    info, zone = app.daemon.info(), app.config.zone
    for name in dict.fromkeys(
        name for one in app.profiles.names() for name in _channel_names(app.profiles.app(one))
    ):
        own = await app.store.outbox.standing(name)
        live = info is not None or own.health == "refused"
        health, since = (own.health, own.since and local(own.since, zone)) if live else ("stopped", None)
        channels.append(
            ChannelStatus(
                name=name,
                health=health,
                detail=own.detail,
                since=since,
                arriving=own.arriving,
                outbox=own.outbox,
            )
        )
    if info:
        return Status(True, info.pid, info.url, local(info.started, zone), channels)
    return Status(app.daemon.running(), channels=channels)


def _channel_names(app: App) -> list[str]:
    with suppress(HestiaError):
        return [name for name, _ in channels_of(app)]
    return []


def is_the_daemon(app: App) -> bool:
    return (info := app.daemon.info()) is not None and info.pid == os.getpid()


def _from_within(context: Context, verb: Literal["stop", "restart"]) -> bool:
    """The daemon cannot wait for its own end, so it gives the order once the answer has gone."""
    app = context.app
    if not is_the_daemon(app):
        return False
    if verb == "restart":
        (app.home.run / _ASKED).write_text(f"{app.home.profile} {context.origin or 'inbox'}", "utf-8")
    asyncio.get_running_loop().call_later(2, app.daemon.order, verb)
    context.emit(Notice(f"The daemon will {verb} in two seconds.", "warning"))
    return True


async def confirm_restart(app: App) -> None:
    """Tells the chat that asked for a restart that it is over."""
    with suppress(OSError, HestiaError):
        profile, _, origin = (asked := app.home.run / _ASKED).read_text("utf-8").partition(" ")
        asked.unlink()
        notification = Notification("Restarted", f"Hestia {__version__} is back.", to=origin, urgent=True)
        await app.profiles.app(profile).store.inbox.add(notification)


@action("gateway.start", [CONTROL], callers=("cli", "chat"), show=_show)
async def start(context: Context) -> Status:
    """Start the daemon, unless it already runs."""
    await context.app.daemon.start()
    return await status(context)


@action(
    "gateway.stop",
    [CONTROL],
    callers=("cli", "chat"),
    show=lambda now: _show(now) if now.running else "The daemon is stopped.",
)
async def stop(context: Context) -> Status:
    """Stop the daemon. Work in progress goes on from its log at the next start."""
    context.app.daemon.keep_stopped()
    if not _from_within(context, "stop"):
        await context.app.daemon.stop()
    return await status(context)


@action("gateway.restart", [CONTROL], callers=("cli", "chat", "api"), show=_show)
async def restart(context: Context) -> Status:
    """Stop the daemon and start it again."""
    require_owners_browser(context)
    if not _from_within(context, "restart"):
        await context.app.daemon.stop()
    return await start(context)


async def ensure_daemon(context: Context) -> str | None:
    """Sees to it that new work gets done. Returns a warning, which it also emits, if it will not be."""
    daemon, warning = context.app.daemon, NO_DAEMON
    if daemon.running():
        daemon.wake()
        return None
    if context.in_person:
        try:
            await daemon.start()
        except HestiaError as error:
            warning = f"{error} Nothing will fire until it runs."
        else:
            context.emit(Notice(STARTED))
            return None
    context.emit(Notice(warning, "warning"))
    return warning


async def ensure_service(context: Context) -> str | None:
    """Like `ensure_daemon`, for a job or a channel, which must also outlive a reboot."""
    if context.in_person:
        from hestia.service.autostart import install_once

        await install_once(context)
    return await ensure_daemon(context)


async def revive_daemon(context: Context) -> None:
    """When the owner opens Hestia: starts a daemon that has work to do, unless it was the owner who stopped it."""
    app = context.app
    if app.daemon.running() or app.daemon.stopped_by_owner() or app.config.settings.sample:
        return
    for own in map(app.profiles.app, app.profiles.names()):
        with suppress(HestiaError):  # The daemon reports a profile that cannot be read.
            jobs = any(await own.store.jobs.due(app.clock.now()))
            if jobs or _channel_names(own) or await own.store.tasks.find(("ready", "running")):
                await ensure_daemon(context)
                return
