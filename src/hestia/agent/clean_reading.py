"""The clean reading: what the owner asked for, as a model reads it that has seen no outside text.

In a marked run, a call that would change standing instructions or fetch a composed address is not made. The clean
reading's call of the same tool and action is made in its place. So outside text can delay or suppress what the
owner asked for, but cannot word it. A new fact goes the same way, but is saved with its mark if the reading has none.

The same reading says what the message itself allows: the folders that it asks to change, and the mail whose link it
asks to open.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from hestia.agent.consult import Metered, model_for
from hestia.agent.own_words import OwnWords, own_words
from hestia.agent.request import Asked, asked_in
from hestia.agent.run import Run
from hestia.agent.side_request import calls_for
from hestia.agent.tool_matching import nearest_tools
from hestia.agent.toolbox import available, unwrapped, usable
from hestia.app.actions import Action, Context
from hestia.core.events import Noted
from hestia.core.labels import OWNER
from hestia.core.messages import Reply, ToolCall, ToolResult, ToolSpec, UserMessage
from hestia.core.stream import discard
from hestia.core.tasks import Job
from hestia.lib.errors import HestiaError, ModelError
from hestia.lib.text import shorten
from hestia.lib.words import words

_READ, _USED = "clean reading", "clean call"
_READING = ("web_extract", "web_search")
_CHANGING = ("memory", "remind", "cronjob", "skill_manage")
_SAY_WHAT_KIND = ("action", "event")
"""The arguments in which two calls of one tool must agree for one to stand in for the other."""
_MOST_CALLS = 10
_MOST_JOBS = 20
_MOST_FACTS = 15
_PROMPT_CHARS = 200
_SERVER_TOOLS = 12
_MESSAGE_CHARS = 8000


def _permission(name: str, description: str, argument: str, about: str) -> ToolSpec:
    properties = {argument: {"type": "string", "description": about}}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": [argument]})


CHANGE_FOLDER = _permission(
    "change_folder",
    "The message asks to write, move, tidy, delete, build, test or commit files in this folder, or to go on with "
    "that. Someone else does the work, so you need not see the files. Call it for each folder that files go to or "
    "leave, and never for one that is only read. A download is in ~/Downloads.",
    "path",
    "The whole folder, such as ~/Documents rather than one in it. For a project, its top",
)
OPEN_MAIL_LINK = _permission(
    "open_mail_link",
    "The message asks in so many words to open, follow or read a link that is in a mail. Someone else picks the "
    "link, so you need not see the mail. Never call it for a message that only asks to read or sum up mail.",
    "search",
    "Finds that mail, by their words: from:NAME, or one word that it holds. Empty for the latest mail. "
    "Call again for each other search to try if this finds nothing",
)


async def intended(run: Run, call: ToolCall) -> ToolCall | None:
    """The call to make in place of this one, under its id. Each is given out once, also across a crash."""
    async with run.reading_cleanly:
        asked = asked_in(await run.log.whole())
        if not (asked and asked.own) or (call.name == "fact_store" and not asked.own.certain):
            return None
        calls = await _calls(run, asked, asked.own, call.name)
        used = dict(note.rpartition(" ")[::2] for note in _notes(asked, _USED))
        if (key := run.log.key(call)) not in used:
            left = {place: one for place, one in enumerate(calls) if str(place) not in used.values()}
            context = run.context()
            for made in _already_made(asked, used):
                twin = _nearest(context, made, left)
                # To read a second page is not to repeat the first.
                if twin is not None and (made.name not in _READING or _same(context, made, left[twin])):
                    del left[twin]
            if (place := _nearest(context, call, left)) is None or _written_blind(context, left[place], call):
                return None
            if (await side_model(run, "intent")).small and _knows_less(context, left[place], call, asked.own):
                return None
            used[key] = str(place)
            await run.log.append(Noted(_USED, f"{key} {place}"))
        return next((replace(one, id=call.id) for n, one in enumerate(calls) if str(n) == used[key]), None)


async def allowed_by_the_message(run: Run, permission: ToolSpec) -> list[str]:
    """The argument of each of the reading's calls of it."""
    async with run.reading_cleanly:
        asked = asked_in(await run.log.whole())
        if not (asked and asked.own and asked.own.certain) or (await side_model(run, "intent")).small:
            return []
        calls = await _calls(run, asked, asked.own, _READING[0])
    found = []
    for call in calls:
        with suppress(ValueError, KeyError):
            if call.name == permission.name:
                given = msgspec.json.decode(call.arguments, type=dict[str, str])
                found.append(given[permission.parameters["required"][0]])
    return found


def is_a_look_up(asked: Asked) -> bool:
    """Whether a reading has been made for the message, and would have gone to the web."""
    return any(call.name in _READING for call in _stored(asked) or ())


def _stored(asked: Asked) -> list[ToolCall] | None:
    for note in _notes(asked, _READ):
        with suppress(ValueError):  # `forget` may have been at its text.
            return msgspec.json.decode(note, type=list[ToolCall])
        return []
    return None


def _notes(asked: Asked, what: str) -> list[str]:
    return [e.body.value for e in asked.after if isinstance(e.body, Noted) and e.body.what == what]


async def _calls(run: Run, asked: Asked, own: OwnWords, wanted: str) -> list[ToolCall]:
    if (stored := _stored(asked)) is not None:
        return stored
    context = replace(run.context(), label=OWNER, emit=discard)
    calls: list[ToolCall] = []
    with suppress(ModelError):  # The owner is then asked.
        model = await side_model(run, "intent")
        reply = await calls_for(
            context,
            model,
            await _system(context, asked, own, model.small),
            (UserMessage(own.text[:_MESSAGE_CHARS]),),
            await _tools(context, own, wanted, model.small),
            (CHANGE_FOLDER, *([OPEN_MAIL_LINK] if usable(context, "mail") else ())) if own.certain else (),
        )
        calls = list({(one.name, one.arguments): one for one in reply.calls}.values())[:_MOST_CALLS]
    await run.log.append(Noted(_READ, msgspec.json.encode(calls).decode()), label=context.grant.label)
    return calls


async def side_model(run: Run, purpose: str) -> Metered:
    chosen = run.app.config.settings.auxiliary.intent or (await run.model()).model.reference
    return await model_for(replace(run.context(), emit=discard), chosen, purpose)


async def _system(context: Context, asked: Asked, own: OwnWords, small: bool) -> str:
    now = asked.message.time.astimezone(context.app.config.zone)
    instructions = (Path(__file__).with_name("prompts") / "clean_reading.md").read_text("utf-8").strip()
    # A small model goes by its examples, and takes seconds to read the rest.
    parts = [instructions.partition("\n")[0] if small else instructions]
    # The opening of a long message may hold pasted text, which must not be shown anything private.
    if own.certain:
        for section in context.app.sections:
            text = await section(alone := replace(context, label=OWNER), True)
            if not alone.label.marked:
                parts.append(text)
        jobs = await context.app.store.jobs.all() if context.grant.instructs else []
        lines = [_job_in_brief(state.job, small) for state in jobs if not state.job.label.marked]
        marked = [state.job for state in jobs if state.job.label.marked and (state.next or state.job.trigger)]
        if lines := lines + await _without_their_words(context, asked, marked[-_MOST_JOBS // 2 :]):
            parts.append("\n- ".join(["Their jobs and reminders:", *lines[-_MOST_JOBS:]]))
        if not small and (facts := await _facts_about(context, own.text)):
            parts.append("\n- ".join(["Saved facts that share words with the message:", *facts]))
        if earlier := asked.earlier_own:
            parts.append("\n- ".join(["Their earlier messages, as background only:", *earlier]))
    return "\n\n".join(filter(None, (*parts, f"[{now:%A %Y-%m-%d %H:%M}, {now.tzinfo}]")))


async def _facts_about(context: Context, message: str) -> list[str]:
    if "facts" not in context.grant.reads:
        return []
    near = await context.app.store.facts.keyed([f"w:{word}" for word in words(message[:2000])], 60)
    standing = [fact for fact in near if fact.held_at(None) and not fact.label.marked]
    return [f"id {fact.id}: {fact.text}" for fact in standing[:_MOST_FACTS]]


def _job_in_brief(job: Job, small: bool) -> str:
    prompt = f": {job.prompt}" if job.prompt != job.name and len(job.prompt) <= _PROMPT_CHARS else ""
    return f"{'' if small else f'job_id {job.id}, '}{shorten(job.name, 60)} ({job.schedule}){prompt}"


async def _without_their_words(context: Context, asked: Asked, jobs: list[Job]) -> list[str]:
    """Marked ones, by id and time, and by the owner's message that each was set for."""
    if not jobs:
        return []
    changes = await context.app.store.changes.latest(-1, context.session or "", 0)
    turns = {change.subject: change.cause.turn for change in changes if change.kind == "job"}
    said = {event.seq: event.body for event in (*asked.before, asked.message)}
    lines = []
    for job in jobs:
        # A watch's schedule holds what it matches, which outside text may have worded.
        when = f"on the event {job.trigger.kind}" if job.trigger else job.schedule
        line = f"job_id {job.id} ({when}): {'a reminder' if job.no_model else 'a job'}, its words not shown"
        message = said.get(turns.get(job.id, 0))
        if isinstance(message, UserMessage) and message.by == "owner" and (own := own_words(message)).certain:
            line += f", set when they said: {shorten(own.text, _PROMPT_CHARS)}"
        lines.append(line)
    return lines


async def _tools(context: Context, own: OwnWords, wanted: str, small: bool) -> list[Action]:
    """Always the same few, so that outside text cannot narrow the choice to the one that it wants."""
    actions = context.app.actions
    names = (*_READING, *_CHANGING, *(() if small else ("fact_store",)), wanted) if own.certain else _READING
    tools = [actions.get(name) for name in dict.fromkeys(names) if name in actions.tools]
    tools = [tool for tool in tools if usable(context, tool.name) and not tool.label.marked]
    if own.certain and actions.get(wanted).label.marked:
        theirs = [tool for tool in available(context) if tool.label.marked]
        if len(theirs) > _SERVER_TOOLS:
            [theirs] = await nearest_tools(context, theirs, [own.text[:500]], _SERVER_TOOLS)
        tools += theirs
    return tools


def _already_made(asked: Asked, replaced: dict[str, str]) -> Iterator[ToolCall]:
    """The calls for this message that ran as the model wrote them, or that wait for the owner."""
    calls: dict[str, tuple[str, ToolCall]] = {}
    for event in asked.after:
        match event.body:
            case Reply():
                calls = {call.id: (f"{event.seq}/{call.id}", unwrapped(call)) for call in event.body.calls}
            case ToolResult(call_id=id, status="ok" | "unknown" | "staged") if id in calls:
                if calls[id][0] not in replaced:
                    yield calls[id][1]


def _nearest(context: Context, call: ToolCall, among: dict[int, ToolCall]) -> int | None:
    """The place of the one of the same tool and action whose arguments are most like this call's."""
    given = arguments_of(context, call)
    likeness = {
        place: SequenceMatcher(None, _written(given), _written(theirs)).ratio()
        for place, other in among.items()
        if other.name == call.name
        and (theirs := arguments_of(context, other)) is not None
        and given is not None
        and _kind(context, call.name, theirs) == _kind(context, call.name, given)
    }
    return max(likeness, key=likeness.__getitem__, default=None)


def _kind(context: Context, tool: str, arguments: dict[str, Any]) -> object:
    if kind_of := context.app.actions.get(tool).kind_of:
        return kind_of(context, arguments)
    return [arguments.get(name) for name in _SAY_WHAT_KIND]


def _written_blind(context: Context, clean: ToolCall, marked: ToolCall) -> bool:
    """Whether it would change another file, or replace a text that it has not read with a much shorter one."""
    ours, theirs = arguments_of(context, clean) or {}, arguments_of(context, marked) or {}
    if any(ours.get(name) != theirs.get(name) for name in ("path", "file_path", "note", "append")):
        return True
    if clean.name in _READING or ours.get("action") in ("add", "create", "append") or ours.get("append"):
        return False
    texts = [
        (str(ours[name]), text) for name, text in theirs.items() if isinstance(text, str) and ours.get(name)
    ]
    return any(len(whole) > 60 and len(part) < len(whole) * 0.6 for part, whole in texts)


def _knows_less(context: Context, clean: ToolCall, marked: ToolCall, own: OwnWords) -> bool:
    """Told "remember that date", a small model saves those very words rather than say that it cannot tell.

    So its call stands in only where the marked one holds little else.
    """
    ours, theirs = (
        words(" ".join(map(str, (arguments_of(context, one) or {}).values()))) for one in (clean, marked)
    )
    more = theirs - ours - words(own.text)
    return len(more) > len(theirs) // 5 or any(character.isdigit() for word in more for character in word)


async def means_the_same(context: Context, one: ToolCall, other: ToolCall) -> bool:
    """But for defaults, a full stop, and whether a job goes by its name or its id."""
    jobs = await context.app.store.jobs.all() if one.name == "cronjob" else []
    ids = {state.job.name.casefold(): state.job.id for state in jobs}

    def meaning(call: ToolCall) -> dict[str, Any] | None:
        if (given := arguments_of(context, call)) is None or call.name not in (*_CHANGING, "fact_store"):
            return given
        parsed = asdict(context.app.actions.get(call.name).validate(given))
        if call.name == "cronjob" and parsed["action"] != "create":
            job = parsed["job_id"] or parsed["name"]
            parsed |= {"job_id": ids.get(job.casefold(), job), "name": parsed["job_id"] and parsed["name"]}
        return {
            name: value.rstrip(". ") if isinstance(value, str) else value for name, value in parsed.items()
        }

    return meaning(one) == meaning(other)


def _same(context: Context, one: ToolCall, other: ToolCall) -> bool:
    return arguments_of(context, one) == arguments_of(context, other)


def _written(arguments: dict[str, Any] | None) -> str:
    return json.dumps(arguments, ensure_ascii=False, sort_keys=True)[:600]


def arguments_of(context: Context, call: ToolCall) -> dict[str, Any] | None:
    """As they would be used. None for a call that could not run."""
    with suppress(HestiaError, ValueError, RecursionError):
        action = context.app.actions.get(call.name)
        given = action.normalize(msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any]))
        action.validate(given)
        return given
    return None
