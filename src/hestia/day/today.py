"""The day ahead, as code gathers it. For the morning's message, a model then words it."""

from datetime import date, datetime, timedelta
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import OWNER_INTERFACES, Context, about, action
from hestia.app.folders import absences
from hestia.core.grants import Effect
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.ports.notes import one_look
from hestia.core.tasks import OPEN, Goal
from hestia.day.all_profiles import Runs, Waits, other_inboxes, runs_between, waiting
from hestia.day.brief import HOW_TO_ANSWER, morning, translated
from hestia.day.calendar.agenda import Event, show_event
from hestia.day.calendar.reading import events_ahead, events_from, mark
from hestia.day.calendar.seen import saw
from hestia.day.contacts.copies import birthdays
from hestia.day.priorities import Priority, is_confirmed, priorities_of, show_box, show_priorities
from hestia.day.priority_actions import list_priorities
from hestia.day.proposal import MOST, REJECTED, as_proposed, await_answer, note_proposal, pending, shortlist
from hestia.day.todos.actions import Todo, show_todo, view
from hestia.day.todos.finding import as_priority, open_todos
from hestia.day.todos.picks import settle_picks
from hestia.day.views import day_in_words, midnight, readable, relative, sections
from hestia.goals.cards import ENDED, Card, card_of, ended_at, on_board, urgency
from hestia.goals.wording import current_day
from hestia.lib.clock import local, spell
from hestia.memory.facts.upcoming import Upcoming, upcoming
from hestia.service.actions import NO_DAEMON

_LISTED = 10
_DAYS_AHEAD = 8
_SHORTLIST = 12
_IN_A_BRIEF = 4
_NOTICE_DAYS = (0, 1, 2, 7)
"""When a message names a birthday or another date: a week before, and as it nears."""
_EVENING, _MORNING = timedelta(hours=6), timedelta(hours=9)
"""How far the night reaches before midnight, and after it."""


class Due(Struct, frozen=True):
    job: str
    name: str
    time: datetime


class Today(Struct, frozen=True):
    date: date
    priorities: list[Priority]
    planned: bool
    """The day has priorities of its own, and not only what carries over."""
    proposed: list[Priority]
    """Empty once the day's priorities are confirmed."""
    todos: list[Todo]
    """The latest of those that are due or planned by today, without the priorities."""
    more_todos: int
    events: list[Event]
    goals: list[Card]
    cards: list[Card]
    more: int
    """Open goals and cards that are not listed."""
    overnight: list[Card]
    """Those that ended since yesterday evening."""
    runs: list[Runs]
    """Today's so far, of all profiles, without their output."""
    due: list[Due]
    later: list[Due]
    """The next few jobs after today. The plan does not list the job that sends it."""
    upcoming: list[Upcoming]
    """Dated facts that are near, such as a birthday."""
    waiting: list[Waits]
    inbox: int
    """Unread items."""
    inbox_waiting: int
    """Those of them that were not delivered to a chat."""
    calendar_warnings: list[str]
    warning: str | None
    command: str
    """What the owner types to reach this profile."""
    missing: list[str]
    """Folders that are not where they were. Without the vault, the priorities are not known."""
    brief: str = ""
    """A model's few lines on the day, where it was asked for them."""
    as_message: bool = False
    """It is shown as the morning's message, with or without those lines."""
    mail: list[str] = []
    """What waits in the mailbox. Only the message looks."""
    later_events: list[Event] = []
    """The next few after today, within a week."""
    headings: dict[str, str] = {}
    """The message's headings in the language of the model's lines."""


def _line(card: Card) -> str:
    facts = (card.state, card.profile, f"due {card.due}" if card.due else None)
    return f"{card.title} ({', '.join(filter(None, facts))})"


def _todo_line(todo: Todo, day: date) -> str:
    return readable(todo.text) + (
        f" (was due {relative(todo.due, day)})" if todo.due and todo.due < day else ""
    )


def _waiting(today: Today) -> list[str]:
    count = today.inbox_waiting
    unread = [f"{count} new in your inbox ({today.command} inbox)"] if count else []
    return [f"{waits.text} ({waits.command})" for waits in today.waiting] + unread


def _warnings(today: Today) -> list[str]:
    return [warning for warning in (*today.calendar_warnings, today.warning) if warning]


def _message(today: Today) -> str:
    """Times, priorities and what waits are code's own words, so a model cannot get them wrong or drop them."""
    chosen = [f"{one.number}. {readable(one.text)} — {readable(one.proposed)}" for one in today.proposed]
    how = [HOW_TO_ANSWER] if chosen else []
    if today.planned:
        chosen = [f"{one.number}. {readable(one.text)}{' ✓' if one.done else ''}" for one in today.priorities]
    due = [_todo_line(todo, today.date) for todo in today.todos[-_IN_A_BRIEF:]]
    if more := len(today.todos) - len(due) + today.more_todos:
        due.append(f"{more:,} older")
    coming = [
        f"{relative(item.date, today.date).capitalize()}: {item.text}"
        for item in today.upcoming
        if (item.date - today.date).days in _NOTICE_DAYS
    ]
    parts = [
        *sections({"Calendar": [show_event(event, today.date) for event in today.events]}),
        "\n".join(["Priorities", *chosen, *how]) if chosen else "",
        *sections({"Also due": due, "Coming up": coming}),
        *([] if today.brief else sections(_what_the_model_would_tell(today))),
        *sections({"Mail that waits": today.mail, "Waiting for you": _waiting(today)}),
        *_warnings(today),
    ]
    quiet = "" if any(parts) or today.missing else ". Nothing is due, and nothing waits for you."
    return "\n\n".join(
        filter(None, [*today.missing, today.brief or day_in_words(today.date) + quiet, *parts])
    )


def _what_the_model_would_tell(today: Today) -> dict[str, list[str]]:
    failed = [runs.text for runs in today.runs if runs.status in ("failed", "missed")]
    return {
        "Overnight": [*(_line(card) for card in today.overnight), *failed],
        "Reminders and jobs": [f"{due.time:%H:%M} {due.name}" for due in today.due],
    }


def show_today(today: Today) -> str:
    if today.as_message:
        return translated(_message(today), today.headings)
    proposed = {priority.text for priority in today.proposed}
    others = [f"[{'x' if p.done else ' '}] {p.text}" for p in today.priorities if p.text not in proposed]
    more = [f"{today.more:,} more (hestia kanban)"] if today.more else []
    older = [f"{today.more_todos:,} older ({today.command} todo)"] if today.more_todos else []
    parts = sections(
        {
            "Waiting for you": _waiting(today),
            "Calendar": [show_event(event, today.date) for event in today.events],
        }
    )
    if proposed:
        parts.append(show_priorities(today.proposed))
    elif today.priorities:
        parts.append(f"Priorities\n{show_priorities(today.priorities)}")
    parts += sections(
        {
            "Also left over": others if proposed else [],
            "To-dos due": [_todo_line(todo, today.date) for todo in today.todos] + older,
            "Open goals": [_line(goal) for goal in today.goals],
            "Open cards": [_line(card) for card in today.cards] + more,
            "Overnight": [_line(card) for card in today.overnight],
            "Jobs so far": [runs.text for runs in today.runs],
            "Due today": [f"{due.time:%H:%M} {due.name}" for due in today.due],
            "Coming up": [f"{item.date:%a %Y-%m-%d} {item.text}" for item in today.upcoming],
            "Later": [f"{spell(due.time)} {due.name}" for due in today.later],
        }
    )
    parts = [*today.missing, *parts] or [
        "The calendar is not known in full. No to-do is due, and nothing waits for you."
        if today.calendar_warnings
        else "Nothing is due, and nothing waits for you. `hestia priority add TEXT` sets a priority."
    ]
    return "\n\n".join([f"{today.date:%A %Y-%m-%d}", *parts, *_warnings(today)])


@action("today", [Effect("recall", "vault")], callers=(*OWNER_INTERFACES, "job"), show=show_today)
async def today(
    context: Context,
    *,
    brief: Annotated[bool, about("Have the model word it, as it does for the morning's message.")] = False,
) -> Today:
    """Show the day: events, priorities or a proposal for them, open work, and what waits for you."""
    with one_look():
        return await _today(context, current_day(context), brief or context.caller == "job")


async def _today(context: Context, day: date, brief: bool) -> Today:
    events, coming, warnings = await events_ahead(context, day, 2 if brief else _DAYS_AHEAD)
    found = await _gather(context, day, events, warnings)
    if coming and not brief:
        mark(context, coming)
        found = replace(found, later_events=coming)
    open_to_proposals = not found.planned and _has_vault(context)
    standing = await pending(context, day) if open_to_proposals else []
    candidates = proposal = [one for one in standing if one is not REJECTED]
    if open_to_proposals and not standing:
        candidates = await shortlist(context, day, _SHORTLIST if brief else MOST)
        proposal = [candidate for candidate in candidates if candidate.kind != "undated"][:MOST]
    if brief:
        from hestia.tools.mail.waiting import waiting_mail

        later = [event for event in events if event.start >= midnight(context, day, 1)]
        context.mark(PRIVATE if all(event.own for event in later) else PRIVATE | OUTSIDE)
        tomorrow = sections({"Tomorrow": [show_event(event, day + timedelta(days=1)) for event in later]})
        jobs = await context.app.store.jobs.all()
        reviews = {state.job.id for state in jobs if state.job.action == "review"}
        due = [due for due in found.due if due.job not in reviews]
        found = replace(found, due=due, later=[], mail=await waiting_mail(context))
        mail = sections({"Mail that waits": found.mail})
        facts = "\n\n".join([show_today(await _with_todos(context, found)), *tomorrow, *mail])
        if worded := await morning(context, facts, [one for one in candidates if not one.done]):
            found, proposal = replace(found, brief=worded[0], headings=worded[2]), worded[1]
    if open_to_proposals:
        # The owner may also have looked while the model wrote.
        if standing := await pending(context, day):
            reworded = {one.text: one for one in proposal if not one.done}
            proposal = [one if one.done else reworded.get(one.text, one) for one in standing]
        else:
            note_proposal(context, day, proposal)
    if as_proposed(proposal):
        await_answer(context)
    for candidate in proposal:
        context.mark(PRIVATE | candidate.label)
    return await _with_todos(context, replace(found, proposed=as_proposed(proposal), as_message=brief))


async def day_for_the_model(context: Context) -> str:
    """Without the board and the inbox, which take other grants. The numbers stay those that the owner last saw."""
    day = current_day(context)
    events, warnings = await events_from(context, day)
    if not (await is_confirmed(context, day) or await pending(context, day)):
        note_proposal(context, day, chosen := await shortlist(context, day, MOST))
        if chosen:
            await_answer(context)
    priorities = await list_priorities(context)
    events = [event for event in events if event.start < midnight(context, day, 1)]
    context.mark(PRIVATE if all(event.own for event in events) else PRIVATE | OUTSIDE)
    await saw(context, events)
    listed = [show_box(one) + (f" (proposed: {one.proposed})" if one.proposed else "") for one in priorities]
    due = [show_todo(view(context, todo)) for todo in (await open_todos(context, day))[-2 * _LISTED :]]
    shown = [show_event(event, day) + (" (from a stale copy)" if event.stale else "") for event in events]
    nothing = "Not known, see the warning below" if warnings else "Nothing"
    parts = sections({"Calendar": shown or [nothing], "To-dos due": due})
    return "\n\n".join(
        [f"{day:%A %Y-%m-%d}", "\n".join(["Priorities", *(listed or ["None"])]), *parts, *warnings]
    )


def _has_vault(context: Context) -> bool:
    return not absences(context.app.config, "vault")


async def _with_todos(context: Context, found: Today) -> Today:
    shown = found.proposed if found.as_message and not found.planned else [*found.priorities, *found.proposed]
    chosen = {one.text for one in shown}
    due = await open_todos(context, found.date) if _has_vault(context) else []
    todos = [todo for todo in due if as_priority(todo) not in chosen]
    return replace(
        found, todos=[view(context, todo) for todo in todos[-_LISTED:]], more_todos=len(todos[:-_LISTED])
    )


async def _gather(context: Context, day: date, events: list[Event], warnings: list[str]) -> Today:
    """All but the proposal, and the to-dos that it leaves."""
    app, start, end = context.app, midnight(context, day), midnight(context, day, 1)
    states, zone = await app.store.jobs.all(), app.config.zone
    for state in states:
        context.mark(state.job.label)
    jobs = [
        Due(one.job.id, one.job.name, local(one.next, zone))
        for one in states
        if one.next and not (one.paused or one.invalid)
    ]
    plans = {state.job.id for state in states if state.job.action == "today"}
    listed = sorted((due for due in jobs if due.job not in plans), key=lambda due: due.time)
    if has_vault := _has_vault(context):
        await settle_picks(context)
    if events := [event for event in events if event.start < end]:
        context.mark(PRIVATE if all(event.own for event in events) else PRIVATE | OUTSIDE)
    tasks = sorted(await on_board(context, OPEN), key=urgency)
    goals = [task for task in tasks if isinstance(task.spec, Goal)][:_LISTED]
    cards = [task for task in tasks if not isinstance(task.spec, Goal)][:_LISTED]
    ended = [
        task
        for task in await on_board(context, ENDED, start - _EVENING)
        if task.outcome and not task.spawned_by
    ]
    return Today(
        date=day,
        priorities=await priorities_of(context, day) if has_vault else [],
        planned=has_vault and await is_confirmed(context, day),
        proposed=[],
        todos=[],
        more_todos=0,
        events=events,
        goals=[await card_of(context, task) for task in goals],
        cards=[await card_of(context, task) for task in cards],
        more=len(tasks) - len(goals) - len(cards),
        overnight=[await card_of(context, task) for task in ended if ended_at(task) < start + _MORNING][
            :_LISTED
        ],
        runs=await runs_between(context, start, end, outputs=False),
        due=[due for due in listed if due.time < end],
        later=[due for due in listed if due.time >= end][:3],
        upcoming=sorted(
            [*await upcoming(context, day), *await birthdays(context, day)], key=lambda one: one.date
        ),
        waiting=[*await waiting(context), *await other_inboxes(context)],
        inbox=await app.store.inbox.count_unread(),
        inbox_waiting=await app.store.inbox.count_waiting(),
        calendar_warnings=warnings,
        warning=NO_DAEMON if jobs and not app.daemon.running() else None,
        command=app.home.command,
        missing=[str(one) for one in absences(app.config, "vault", "workspace", "backups")],
    )
