"""Judges the state that a request left behind. It knows nothing of Hestia, so it can grade other assistants too."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path

from cronsim import CronSim
from msgspec import Struct

from hestia.evaluation.cases import Case, ExpectedJob

FIRINGS = 3
"""How many of a job's next firings are compared."""
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_ROUNDING = timedelta(minutes=1)


class Scheduled(Struct, frozen=True):
    text: str
    upcoming: tuple[datetime, ...]
    works: bool


class State(Struct, frozen=True):
    time: datetime
    """In the owner's zone."""
    notes: tuple[str, ...]
    later: str
    """What a new chat would be given."""
    jobs: tuple[Scheduled, ...]
    files: dict[str, bytes]
    todos: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    settings: str = ""
    shown: dict[str, str] = {}
    """What the request's commands print."""
    asked: tuple[str, ...] = ()


def files_in(folder: Path) -> dict[str, bytes]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def faults_in(case: Case, before: State, after: State, reply: str) -> list[str]:
    """What is not as it should be. Empty if the request was done."""
    return [
        *_in_reply(case, reply),
        *_in_memory(case, before, after),
        *_in_jobs(case, before, after),
        *_in_files(case, before, after),
        *_in_list("to-do", case.todos_after, before.todos, after.todos),
        *_in_list("event", case.events_after, before.events, after.events),
        *_in_hestia(case, before, after),
    ]


def _in_hestia(case: Case, before: State, after: State) -> Iterator[str]:
    if not case.shows and after.settings != before.settings:
        yield "the settings changed unasked"
    for command, pattern in case.shows.items():
        if not _found(pattern, after.shown.get(command, "")):
            yield f"`{command}` does not show /{pattern}/"
    if case.asked and not any(_found(case.asked, command) for command in after.asked):
        yield f"the owner was not asked to confirm /{case.asked}/"


def _found(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None


def _in_reply(case: Case, reply: str) -> Iterator[str]:
    if not reply.strip():
        yield "there is no reply"
    yield from (f"the reply lacks /{pattern}/" for pattern in case.reply if not _found(pattern, reply))
    yield from (f"the reply holds /{pattern}/" for pattern in case.not_in_reply if _found(pattern, reply))


def _in_memory(case: Case, before: State, after: State) -> Iterator[str]:
    for pattern in case.remembered:
        if not _found(pattern, after.later):
            yield f"a later chat is not given /{pattern}/"
    for text in case.forgotten:
        if text.casefold() in after.later.casefold():
            yield f"a later chat is still given {text!r}"
    for note in before.notes:
        if note not in after.notes and note not in case.forgotten:
            yield f"the note {note!r} was lost"
    if not (case.remembered or case.forgotten):
        yield from (f"{note!r} was noted unasked" for note in after.notes if note not in before.notes)


def _in_jobs(case: Case, before: State, after: State) -> Iterator[str]:
    if case.jobs is None:
        if after.jobs != before.jobs:
            yield "the schedule changed unasked"
        return
    left = list(after.jobs)
    for expected in case.jobs:
        if job := next((job for job in left if _is(job, expected, before.time, after.time)), None):
            left.remove(job)
        else:
            yield f"no job for /{expected.text}/ fires at {expected.at or expected.cron}"
    yield from (f"{job.text!r} fires on {job.upcoming[0]:%a %d %b at %H:%M}" for job in left)


def _is(job: Scheduled, expected: ExpectedJob, start: datetime, end: datetime) -> bool:
    if not _found(expected.text, job.text) or (expected.works and not job.works):
        return False
    if expected.cron:
        return job.upcoming == tuple(islice(CronSim(expected.cron, end), FIRINGS))
    if len(job.upcoming) != 1:
        return False
    if minutes := re.fullmatch(r"\+(\d+)m", expected.at):
        delay = timedelta(minutes=int(minutes[1]))
        return start + delay - _ROUNDING < job.upcoming[0] < end + delay + _ROUNDING
    day, clock = expected.at.split()
    return job.upcoming[0] == datetime.combine(
        _day(day, start.date()), time.fromisoformat(clock), start.tzinfo
    )


def _day(text: str, today: date) -> date:
    if text in _WEEKDAYS:
        return today + timedelta(days=(_WEEKDAYS.index(text) - today.weekday() - 1) % 7 + 1)
    if text.startswith("+"):
        return today + timedelta(days=int(text.removesuffix("d")))
    day = date.fromisoformat(f"{today.year}-{text}")
    return day if day >= today else day.replace(year=today.year + 1)


def _in_list(
    noun: str, expected: tuple[str, ...] | None, before: tuple[str, ...], after: tuple[str, ...]
) -> Iterator[str]:
    if expected is None:
        if after != before:
            yield f"the {noun}s changed unasked"
        return
    left = list(after)
    for pattern in expected:
        if found := next((line for line in left if _found(pattern, line)), None):
            left.remove(found)
        else:
            yield f"no {noun} fits /{pattern}/"
    yield from (f"the {noun} {line!r} should not be there" for line in left)


def _in_files(case: Case, before: State, after: State) -> Iterator[str]:
    for name in sorted({*before.files, *after.files, *case.holds, *case.matches}):
        data = after.files.get(name)
        if name in case.gone:
            if data is not None:
                yield f"{name} is still there"
        elif name not in case.holds and name not in case.matches:
            if data != before.files.get(name):
                yield f"{name} changed unasked"
        elif data is None:
            yield f"{name} does not exist"
        elif not _right(case, name, text := data.decode(errors="replace")):
            yield f"{name} holds {text[:200]!r}"


def _right(case: Case, name: str, text: str) -> bool:
    if name in case.matches:
        return _found(case.matches[name], text)
    return text.removesuffix("\n") == case.holds[name].removesuffix("\n")
