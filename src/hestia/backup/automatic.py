"""Applies `backup.every_days`, and tells the owner when a folder goes missing."""

import zlib
from datetime import datetime, timedelta

from hestia.app.actions import App
from hestia.app.folders import absences
from hestia.core.ports.snapshots import BACKUPS, LONGEST_LOOK_SECONDS, TO_CLEAN, look_for_backup_in
from hestia.core.tasks import Notification
from hestia.lib.errors import Conflict, HestiaError, explain

_RETRY = timedelta(hours=1)


async def back_up_when_due(app: App) -> datetime | None:
    settings, now = app.config.settings.backup, app.clock.now()
    if app.home.profile == "default" and (app.home.root / BACKUPS / TO_CLEAN).exists():
        from hestia.backup.cleaning import clean_the_rest

        await clean_the_rest(app)
    if app.home.profile != "default" or not settings.every_days:
        return None
    cursors, period = app.store.cursors, timedelta(days=settings.every_days).total_seconds()
    if 0 <= (since := now.timestamp() - (await cursors.get("backup") or 0)) < period:
        if not app.daemon.running():
            look_for_backup_in(app.home.root, min(period - since, LONGEST_LOOK_SECONDS))
        return None
    from hestia.backup.make import NO_VAULT, make_automatic_backup

    try:
        made = await make_automatic_backup(app)
    except Conflict:
        return None
    except (HestiaError, OSError) as error:
        cause = explain(error) if isinstance(error, OSError) else str(error) or "It took too long."
        await _tell(app, "The scheduled backup failed", f"{cause} It is tried again every hour.")
        return now + _RETRY
    await cursors.set("backup", int(now.timestamp()))
    look_for_backup_in(app.home.root, LONGEST_LOOK_SECONDS)
    if made.held:
        await app.store.inbox.add(
            Notification("The latest backup holds less than an earlier one", "\n".join(made.held))
        )
    # A missing vault has a notification of its own.
    elif gaps := [
        note for note in made.notes if note.startswith("Left out") and not note.startswith(NO_VAULT)
    ]:
        await _tell_once(
            app, "backup gaps", Notification("The scheduled backup is not complete", "\n".join(gaps[:20]))
        )
    return None


async def tell_of_missing_folders(app: App) -> datetime | None:
    if app.home.profile == "default":
        missing = "\n".join(map(str, absences(app.config, "vault", "workspace")))
        await _tell_once(app, "folders missing", Notification("A folder is missing", missing))
    return None


async def _tell(app: App, title: str, text: str) -> None:
    """At most once a day."""
    if await app.store.cursors.get("backup told") != (today := app.clock.now().toordinal()):
        await app.store.inbox.add(Notification(title, text))
        await app.store.cursors.set("backup told", today)


async def _tell_once(app: App, subject: str, notification: Notification) -> None:
    """Until there is something else to say. A notification with no text says that all is well again."""
    if (await app.store.cursors.get(subject) or 0) != (digest := zlib.crc32(notification.text.encode())):
        if notification.text:
            await app.store.inbox.add(notification)
        await app.store.cursors.set(subject, digest)
