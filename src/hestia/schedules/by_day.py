"""The jobs' runs on a calendar: those that were, and those that will be."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice, takewhile
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import READ
from hestia.core.tasks import JobState
from hestia.lib.clock import local
from hestia.lib.errors import Refused
from hestia.schedules.grammar import firings, loads

_APART = 4
"""More runs of one job on one day are one entry."""
_MOST = 50_000


class Runs(Struct, frozen=True):
    job: str
    name: str
    time: datetime
    last: datetime
    count: int
    missed: bool


@action("cron.days", [READ], callers=("api",))
async def by_day(
    context: Context, first: date, days: Annotated[int, about("How many.", ge=1, le=31)] = 7
) -> list[Runs]:
    """List every run of every job on these days, in the owner's time zone."""
    jobs, zone = context.app.store.jobs, context.app.config.zone
    start, end = (datetime.combine(first + timedelta(days=later), time(), zone) for later in (0, days))
    past = await jobs.occurrences(None, _MOST, start)
    runs = [(one.job, one.name, one.task is None, one.due) for one in past if start <= one.due < end]
    states = await jobs.all()
    coming = await asyncio.to_thread(lambda: [_coming(state, start, end) for state in states])
    for state, times in zip(states, coming, strict=True):
        context.mark(state.job.label)
        runs += [(state.job.id, state.job.name, False, moment) for moment in times]
    groups = defaultdict[tuple[str, str, bool, date], list[datetime]](list)
    for job, name, missed, moment in sorted(runs, key=lambda run: run[3].timestamp()):
        groups[job, name, missed, moment.astimezone(zone).date()].append(local(moment, zone))
    return [
        Runs(job=job, name=name, time=part[0], last=part[-1], count=len(part), missed=missed)
        for (job, name, missed, _), times in groups.items()
        for part in ([times] if len(times) > _APART else [[moment] for moment in times])
    ]


def _coming(state: JobState, start: datetime, end: datetime) -> list[datetime]:
    if state.next and not (state.paused or state.invalid or state.job.trigger):
        with suppress(Refused):
            times = firings(loads(state.job.rule), max(start, state.next) - timedelta.resolution)
            return list(islice(takewhile(lambda moment: moment < end, times), _MOST))
    return []
