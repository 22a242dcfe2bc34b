"""Tells each subscribed browser of new requests and reminders. After a crash the last one may come twice."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby

from msgspec import Struct

from hestia.app.actions import App
from hestia.app.destinations import quiet_until
from hestia.core.tasks import reminder_of
from hestia.lib.errors import HestiaError, NotFound
from hestia.lib.masks import masked
from hestia.push import subscriptions
from hestia.push.sending import KEPT_SECONDS, Gone, send
from hestia.push.subscriptions import Subscription

_PAUSE_SECONDS = 60
_LATEST = 30


class _News(Struct, frozen=True):
    time: int
    """In microseconds, as a cursor holds it."""
    title: str
    text: str


def listeners_of(app: App) -> list[App]:
    """The profiles whose browsers hear of this one: itself, and the default, whose token reaches it."""
    names = dict.fromkeys((app.home.profile, "default"))
    return [own for own in map(app.profiles.app, names) if subscriptions.any_in(own)]


async def push_news(app: App) -> None:
    for own in listeners_of(app):
        for subscription in await subscriptions.standing(own):
            pause, now = f"push pause:{subscription.token}", int(app.clock.now().timestamp())
            if now < (await app.store.cursors.get(pause) or 0):
                continue
            try:
                await _tell(app, own, subscription)
            except Gone:
                await subscriptions.drop(own, subscription.token)
            except HestiaError as error:
                logging.getLogger(__name__).warning("%s", error)
                await app.store.cursors.set(pause, now + _PAUSE_SECONDS)


async def _tell(app: App, own: App, to: Subscription) -> None:
    """Requests wait out the quiet hours and reminders do not, so each kind has its own cursor."""
    for kind, find in (("requests", _requests), ("reminders", _reminders)):
        cursor = f"push {kind}:{to.token}"
        while news := await find(app, max(_micro(to.since), await app.store.cursors.get(cursor) or 0)):
            for time, group in groupby(sorted(news, key=lambda one: one.time), lambda one: one.time):
                together = list(group)
                text = masked("\n".join(one.text for one in together))
                await send(own, to, together[0].title, text, f"{app.home.profile}:{kind}:{time}")
                await app.store.cursors.set(cursor, time)


async def _requests(app: App, after: int) -> list[_News]:
    profile = app.home.profile
    name = "Hestia" if profile == "default" else profile
    return [
        _News(_micro(ask.created), f"{name} needs you", ask.reason)
        for ask in ([] if quiet_until(app) else await app.store.approvals.waiting())
        if ask.profile == profile and ask.kind != "staged" and _micro(ask.created) > after
    ]


async def _reminders(app: App, after: int) -> list[_News]:
    found, after = [], max(after, _micro(app.clock.now() - timedelta(seconds=KEPT_SECONDS)))
    for item in await app.store.inbox.items(_LATEST):
        with suppress(NotFound):
            if _micro(item.time) > after and item.task and reminder_of(await app.store.tasks.get(item.task)):
                found.append(_News(_micro(item.time), "Reminder", item.notification.text))
    return found


def _micro(time: datetime) -> int:
    return round(time.timestamp() * 1e6)
