"""When consolidation runs by itself: once a night, or as soon as the machine is on after that."""

from datetime import datetime, timedelta

from hestia.app.actions import App, Context
from hestia.app.folders import absence

_LOOKED = "consolidation looked"


async def consolidate_when_due(app: App) -> datetime | None:
    settings, now = app.config.settings.consolidation, app.clock.now()
    if not settings.enabled:
        return None
    night = now.astimezone(app.config.zone).replace(hour=settings.hour, minute=0, second=0, microsecond=0)
    night -= timedelta(days=night > now)
    looked = await app.store.cursors.get(_LOOKED)
    if looked is not None and night.timestamp() <= looked <= now.timestamp():
        return None
    if absence(app.config, "vault"):
        return None
    # First, so that a run which fails or is killed is not paid for again and again.
    await app.store.cursors.set(_LOOKED, int(now.timestamp()))
    if looked is not None:
        from hestia.learning.consolidation.run import consolidate

        await consolidate(Context(app, "job", app.config.workspace), quietly=True)
    return None
