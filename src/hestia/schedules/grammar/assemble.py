"""Makes a checked schedule out of a phrase."""

import re
import unicodedata
from datetime import UTC, datetime, time
from itertools import islice
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from hestia.lib.errors import Refused
from hestia.schedules.grammar import cron, describe, oneoff, repeating
from hestia.schedules.grammar.bounds import Bounds, bounds, reassign_times
from hestia.schedules.grammar.clauses import PAST, Bound, Clause, Count, Every, Joint, Lasting, Times
from hestia.schedules.grammar.dates import NEVER
from hestia.schedules.grammar.defaults import with_defaults
from hestia.schedules.grammar.firing import HORIZON, TICK, firings, instant
from hestia.schedules.grammar.parser import read
from hestia.schedules.grammar.parts import Part, only, parts
from hestia.schedules.grammar.places import split_zone
from hestia.schedules.grammar.rules import AtTimes, Cron, Once, Repeating, Schedule
from hestia.schedules.grammar.words import EXAMPLES, tokens

MAX_LENGTH = 1000
MAX_RULES = 24
_REQUEST = re.compile(r"(?i)^(?:please,? )?remind me\b[,:]? ?")
_TOO_MUCH = "This is too much for one schedule. Split it into separate jobs."


def assemble(text: str, zone: ZoneInfo, now: datetime, defaults: bool) -> Schedule:
    if now.utcoffset() is None:
        raise ValueError("`now` needs a time zone")
    if len(text) > MAX_LENGTH:
        raise Refused(
            f"A schedule can have {MAX_LENGTH:,} characters, and this has {len(text):,}. Shorten it."
        )
    if not 1970 <= now.year < 2200:
        raise Refused(f"The year {now.year} is out of range. Schedules are read from 1970 to 2199.")
    now = now.astimezone(UTC)
    # Pasted text brings full-width digits, odd spaces and invisible marks.
    visible = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    text, named = split_zone(_REQUEST.sub("", " ".join(visible.split())))
    speakers_day, zone = now.astimezone(zone).date(), named or zone
    if expression := cron.recognise(text):
        schedule = Schedule(
            zone=zone.key,
            rules=(Cron(expression),),
            start=None,
            end=None,
            description=f"cron {expression}",
            notes=cron.remarks(expression),
        )
    else:
        there = now.astimezone(zone)
        if re.search(r"\b(?:today|tonight|tomorrow)\b", tokens(text)):  # Those count from the speaker's day.
            there += speakers_day - there.date()
        clauses = read(text, there)
        schedule = _english(clauses, zone, now, defaults)
        schedule = replace(schedule, notes=(*_unsaid_rhythm(text, clauses), *schedule.notes))
    if next(firings(schedule, now), None) is None:
        raise Refused(NEVER)
    description = schedule.description + (f" ({zone.key})" if named else "")
    if len(description) > MAX_LENGTH:
        raise Refused(_TOO_MUCH)
    return replace(schedule, description=description)


def _unsaid_rhythm(text: str, clauses: list[Clause]) -> list[str]:
    """A note for "the end of the month", which repeats although no word in it says so."""
    rhythms = only(clauses, Every)
    if not rhythms or not all(one.loose for one in rhythms) or re.search(r"\b(?:every|all) ", tokens(text)):
        return []
    unit = rhythms[0].unit
    return [
        f"This repeats every {unit}. For once only, write a form such as 'the end of this {unit} at 5pm'."
    ]


def _english(clauses: list[Clause], zone: ZoneInfo, now: datetime, defaults: bool) -> Schedule:
    said = [clause for clause in clauses if not isinstance(clause, Joint)]
    if not said:
        raise Refused(f"The schedule is empty. {EXAMPLES}")
    if len(said) == 1 and isinstance(said[0], Times) and said[0].naked:
        raise Refused("A number alone is unclear. Write a form such as 'in 20 minutes' or 'at 20:00'.")
    clauses = reassign_times(clauses)
    clauses, notes = with_defaults(clauses, now.astimezone(zone)) if defaults else (clauses, [])
    found = parts(clauses)
    notes += [term.note for part in found for term in part.terms]
    once = Count(1) in clauses
    bounded = bool(only(clauses, Bound) or only(clauses, Lasting) or (only(clauses, Count) and not once))
    if bounded or any(part.repeats for part in found) or (_lists_days(found) and not once):
        schedule = _repeating(found, clauses, zone, now, notes)
    else:
        moments = sorted({moment for part in found for moment in oneoff.moments(part, zone, now, notes)})
        if once and len(moments) > 1:
            raise Refused("This says 'once' and names several times. Keep one of them, or leave out 'once'.")
        words = "; ".join(f"on {describe.spell_moment(moment, zone, now)}" for moment in moments)
        description = f"once {words}" if len(moments) == 1 else words
        schedule = Schedule(zone.key, tuple(map(Once, moments)), description=description)
    return replace(schedule, notes=tuple(dict.fromkeys(filter(None, notes))))


def _lists_days(found: list[Part]) -> bool:
    """One weekday or day of the month is the next one. Several, as in "Tue and Thu", are a routine."""
    terms = [term for part in found for term in part.terms]
    if any(term.is_dated for term in terms):
        return False
    days = {term.days for term in terms}
    return sum(len(d.monthdays) or len(d.nth) or len(d.weekdays) for d in days) > 1


def _repeating(
    found: list[Part], clauses: list[Clause], zone: ZoneInfo, now: datetime, notes: list[str]
) -> Schedule:
    limits = bounds(clauses, zone, now, notes)
    if len(found) == 1:
        part, start = repeating.from_now(found[0], zone, now, limits.start)
        found, limits = [part], replace(limits, start=start)
    rules = [rule for part in found for rule in repeating.rules(part, zone, now, limits.start, notes)]
    if len(rules) > MAX_RULES:
        raise Refused(_TOO_MUCH)
    rules = repeating.anchored(list(dict.fromkeys(rules)), zone, now, limits.start)
    today = now.astimezone(zone).date()
    for rule in rules:
        notes += describe.remarks(rule)
        if rule.days.on.span and rule.days.on.span[1] < today:
            raise Refused(f"{describe.spell_date(rule.days.on.span[1])} {PAST}")
    schedule = Schedule(zone.key, tuple(rules), limits.start or _first_day(rules, zone), limits.end)
    if limits.lasting and limits.end:
        schedule = replace(schedule, end=_last_firing(schedule, limits.end, now))
    words = ["; ".join(describe.spell_rule(rule, now) for rule in rules)]
    words += describe.spell_bounds(schedule.start, schedule.end, zone, now)
    if limits.count:
        words.append(f"{limits.count} time{'s' if limits.count > 1 else ''}")
        schedule = _counted(schedule, limits, now)
    return replace(schedule, description=", ".join(words))


def _first_day(rules: list[Repeating], zone: ZoneInfo) -> datetime | None:
    """The start that shows which weeks "every other week" means, where one start can say it."""
    cycle, *others = {rule.days.cycle for rule in rules}
    if others or not cycle or not all(isinstance(rule, AtTimes) and not rule.days.on.span for rule in rules):
        return None
    return instant(cycle.anchor, time(), zone)


def _last_firing(schedule: Schedule, end: datetime, now: datetime) -> datetime:
    """Moves the end of "for 2 weeks" back to the last firing, which reads better and fires the same."""
    late = end
    found = next(firings(schedule, now), None)
    if not found:
        raise Refused("This schedule ends before it first fires. Give it longer.")
    # Halving keeps this quick for "every second for 10 years".
    while found:
        early = found.astimezone(UTC)
        found = None
        while not found and late > early:
            middle = early + (late - early) // 2
            found = next(firings(schedule, middle), None)
            late = late if found else middle
    return early


def _counted(schedule: Schedule, limits: Bounds, now: datetime) -> Schedule:
    """Turns a count into an end, so that firing never has to count from the start."""
    horizon = now + HORIZON
    capped = replace(schedule, end=min(schedule.end or horizon, horizon))
    moments = [moment.astimezone(UTC) for moment in islice(firings(capped, now), limits.count)]
    if not moments:
        raise Refused(NEVER)
    if len(moments) != limits.count and next(firings(schedule, moments[-1] + TICK), None):
        raise Refused("That many times would take more than 60 years. Leave the count out, or lower it.")
    return replace(schedule, start=moments[0], end=moments[-1])
