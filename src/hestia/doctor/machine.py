"""The daemon, the disk, the clock and the databases."""

import shutil
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial

from hestia.app.actions import Context
from hestia.core.ports.snapshots import AFRESH, way_back
from hestia.doctor.findings import Finding, Step
from hestia.lib.clock import local, spell
from hestia.service.actions import status
from hestia.service.supervisors import installed

LOW_BYTES = 2**30
FULL_BYTES = 50 * 2**20


async def daemon(context: Context) -> AsyncIterator[Finding]:
    app = context.app
    if info := app.daemon.info():
        text = f"It runs at {info.url}, as process {info.pid}."
        if installed(app.home.root):
            yield Finding("ok", text)
        else:
            step = Step("Start at login", "A user service can start Hestia for you.", "gateway.install")
            text = f"{text} No service starts it after a reboot."
            yield Finding("note", text, "hestia gateway install", step=step)
    elif app.daemon.running():
        yield Finding(
            "warning", "It has started, but does not serve yet.", f"See its log in {app.home.logs}."
        )
    elif any(await app.store.jobs.due(app.clock.now())):
        yield Finding("warning", "It is not running, so your schedules do not fire.", "hestia gateway start")
    else:
        yield Finding(
            "note", "It is not running. Schedules, goals and the API need it.", "hestia gateway start"
        )


async def channels(context: Context) -> AsyncIterator[Finding]:
    """As the daemon last saw them. A second connection would take messages away from it."""
    found = (await status(context)).channels
    if off := [name for name, one in context.app.config.settings.channels.items() if not one.enabled]:
        remedy = (
            "`hestia gateway setup` switches one on, and `hestia import release` those that were imported."
        )
        yield Finding("note", f"Switched off: {', '.join(off)}.", remedy)
    elif not found:
        yield Finding("note", "No messaging app is connected.", "hestia gateway setup")
    for one in found:
        text, stuck = f"{one.name} is {one.health}. {one.detail}".rstrip(), one.outbox.get("failed", 0)
        if one.health == "refused":
            yield Finding("failed", text, f"hestia gateway setup {one.name.partition('@')[0]}")
        elif one.health != "up":
            yield Finding("warning", text, "hestia gateway start" if one.health == "stopped" else "")
        elif stuck:
            yield Finding("warning", f"{text} {stuck} messages could not be sent.", "hestia gateway outbox")
        else:
            yield Finding("ok", text)


async def disk(context: Context) -> AsyncIterator[Finding]:
    free = shutil.disk_usage(context.app.home.root).free
    text = f"{free / 2**30:,.2f} GB are free for {context.app.home.root}."
    if free >= LOW_BYTES:
        yield Finding("ok", text)
    else:
        remedy = "Free some space. `hestia sessions prune` deletes old conversations, even on a full disk."
        about = "Free some space. Conversations older than a year can be deleted, with no undo."
        step = Step("Delete old conversations", about, "sessions.prune", {"older_than": 365, "yes": True})
        yield Finding("failed" if free < FULL_BYTES else "warning", text, remedy, step=step)


async def clock(context: Context) -> AsyncIterator[Finding]:
    now, zone = context.app.clock.now(), context.app.config.zone
    text = f"It is {spell(local(now, zone))} in {zone.key}."
    if (latest := await context.app.store.health.latest()) and latest > now + timedelta(minutes=5):
        later = f"Yet something was recorded at {spell(local(latest, zone))}, so the clock is or was wrong."
        yield Finding("warning", f"{text} {later}", "Switch on the system's time synchronisation.")
    elif not context.app.config.settings.timezone and zone.key.removeprefix("Etc/") == "UTC":
        yield Finding("note", text, "If you live elsewhere: hestia config set timezone Europe/Paris")
    else:
        yield Finding("ok", text)


async def database(context: Context) -> AsyncIterator[Finding]:
    found = await context.app.store.health.database()
    if found.damage:
        text = f"{found.path} is damaged, so nothing is written to it: {found.damage}. {AFRESH}"
        yield Finding("failed", text, way_back(context.app.home.root))
    else:
        yield Finding("ok", f"{found.path} is sound ({found.size / 2**20:,.1f} MB).")
    if found.shared_disk:
        text = (
            f"It lies on {found.shared_disk}, where the shared memory of a write-ahead log is unsafe. "
            "It uses a rollback journal instead, which is slower."
        )
        yield Finding("warning", text, "Move HESTIA_HOME to a local disk.")


async def index(context: Context) -> AsyncIterator[Finding]:
    store = context.app.store
    if (found := await store.health.index()) is None:
        yield Finding("note", "The search index is being written just now, and was not checked.")
    elif found.damage:
        text = f"{found.path} is damaged ({found.damage}). All in it can be rebuilt."
        yield Finding(
            "failed", text, "hestia recall --rebuild", partial(store.search.refresh, True, context.emit)
        )
    else:
        yield Finding("ok", f"{found.path} is sound." if found.size else "It is made at the first search.")
