"""A request in one plain sentence, written from the call's real arguments and effects.

A value stands in curly quotation marks, on one line, and cannot close them. So nothing in a call can pass for
a part of the sentence.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hestia.agent.gate import host_of
from hestia.app.actions import App
from hestia.core.grants import ApprovalRequest
from hestia.core.receipts import listed
from hestia.core.tasks import MOVES, Goal, JobRun, RoomTurn, Task
from hestia.lib.text import spelled_out
from hestia.memory.proposals import is_proposal

_WIDTH = 160
_LONG = 300
"""For a command or an address, which is itself what is approved."""
_TEXT = 400
"""For words that would be sent to someone."""
_MOST_NAMED = 8
_IN_DIFF = ("content", "body", "text", "description", "old_text", "new_text", "old_string", "new_string")
_LIKE_QUOTES = "“”„‟″‶〝〞〟＂❝❞ˮʺ"
_HOW_IT_RUNS = {
    "run_network": "with the network",
    "run_unconfined": "with no sandbox",
    "run_permanent": "with no undo",
}
UNREAD_SCRIPT = "script"
_HELD_RESULT = "gateway.release"
_TO_A_CHAT = (_HELD_RESULT, "cronjob", "send_message")
"""A permit for the chat that one of these names also releases every result that would be held for it."""
_RUNS_WITH = {"terminal": "a command", "execute_code": "a script"}
_BRIEFS = {"morning": "morning brief", "evening": "evening review", "weekly": "weekly review"}
_FILE_VERBS = {"write_file": "write", "patch": "change"}


def quoted(value: Any, width: int = _WIDTH) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    more = len(text) - width
    cut = f"…” (cut: {more:,} more characters)"
    kept, end = (text[:width], cut) if more > len(cut) else (text, "”")
    return f"“{''.join(map(_visible, kept))}{end}"


def _visible(character: str) -> str:
    hides = not character.isprintable() or unicodedata.category(character) == "Me"
    return ascii(character)[1:-1] if hides or character in _LIKE_QUOTES else character


def named(value: Any) -> str:
    """An address, a path or a name. It needs no quotation marks if it is plainly one word."""
    plain = isinstance(value, str) and re.fullmatch(r"[\w~/][\w.@+:/~-]{0,120}(?<![.:])", value, re.ASCII)
    return str(value) if plain else quoted(value, _LONG)


def call_in_words(action: str, arguments: dict[str, Any], diff: str = "") -> str:
    """The real arguments, whole, or a diff in place of those that it shows. Nothing in them can hide."""
    if action == _HELD_RESULT:  # Its sentence has the whole text.
        return f"It is posted as it stands above, to: {named(arguments['to'])}"
    lines = [action]
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if not (diff and name in _IN_DIFF):
            lines.append(f"  {named(name)}: " + spelled_out(text).replace("\n", "\n    "))
    return "\n".join([*lines, diff] if diff else lines)


def asker_of(task: Task) -> str:
    match task.spec:
        case JobRun(job=job):
            return f"The job {quoted(job.name, 60)}"
        case RoomTurn(room=room):
            return f"An agent in the room {quoted(room, 60)}"
        case Goal():
            return f"The goal {quoted(task.title, 60)}"
    return f"{'A helper for' if task.spawned_by else 'The card'} {quoted(task.title, 60)}"


async def sentence_for(app: App, ask: ApprovalRequest, here: str | None = None) -> str:
    """`here` is the conversation in which it is shown."""
    if ask.kind == "question":
        return ask.reason
    if is_proposal(ask):
        asker = "Hestia"
    elif ask.session == here:
        asker = "This chat"
    elif tasks := await app.store.tasks.find(tuple(MOVES), session=ask.session):
        asker = asker_of(tasks[0])
    else:
        asker = "A chat"
    if ask.profile not in ("", app.home.profile):
        asker += f" of the profile {named(ask.profile)}"
    return sentence(ask, asker)


def sentence(ask: ApprovalRequest, asker: str) -> str:
    doubt = " ".join(spelled_out(ask.reason if ask.doubt is None else ask.doubt).split())
    undo = " You can undo it." if _only_changes_folders(ask) else ""
    text = f"{asker} wants to {deed(ask)}.{undo} {doubt}".strip()
    # The words themselves are what is approved, so all of them are shown, each line behind a bar.
    whole = f"{ask.arguments['title']}\n\n{ask.arguments['text']}" if ask.action == _HELD_RESULT else ask.plan
    return "\n".join([text, *(f"| {line}".rstrip() for line in spelled_out(whole).splitlines())])


def listing(sentences: Sequence[str]) -> str:
    if len(sentences) == 1:
        return sentences[0]
    numbered = (f"{number}. {text}" for number, text in enumerate(sentences, 1))
    return "\n".join([f"{len(sentences)} requests wait for you:", *numbered])


async def listing_for(app: App, asks: Sequence[ApprovalRequest], here: str | None = None) -> str:
    return listing([await sentence_for(app, ask, here) for ask in asks])


def deed(ask: ApprovalRequest) -> str:
    """What would happen. It completes "wants to", and names every effect that needs the owner's yes."""
    main, covered = _of_the_tool(ask)
    return ", and to ".join([main, *_of_effects(ask, covered)])


def deed_in_short(ask: ApprovalRequest) -> str:
    """For the line after an answer. The owner has read the long values, and their starts recall them."""
    return re.sub(r"(“[^”]{50})[^”]{10,}”(?: \(cut: [\d,]+ more characters\))?", r"\1…”", deed(ask))


def always_allows(ask: ApprovalRequest) -> str:
    """What "always" would permit. Empty where it would permit nothing."""
    parts = []
    if any(effect.kind == "decide" for effect in ask.effects):
        return ""
    for effect in ask.effects if ask.kind == "approval" or ask.action == _HELD_RESULT else ():
        if effect.kind == "fetch":
            parts.append(f"this page, and links to {named(host_of(effect.target))}")
        elif effect.kind == "send" and ask.action in _TO_A_CHAT:
            parts.append(
                f"sending anything that a job or chat has read, however private, to {named(effect.target)}"
            )
        elif effect.kind in ("send", "lookup"):
            parts.append(f"sending to {named(effect.target.removeprefix('mail:'))}")
        elif effect.kind in _HOW_IT_RUNS:
            parts.append("this very command")
        elif verb := {"write_elsewhere": "changing", "reveal": "reading"}.get(effect.kind):
            parts.append(f"{verb} {_target(effect.target)}")
    return listed(list(dict.fromkeys(parts)), _MOST_NAMED)


def _targets(ask: ApprovalRequest, *kinds: str, without: str = "") -> str:
    found = (_target(effect.target.removeprefix(without)) for effect in ask.effects if effect.kind in kinds)
    return listed(list(dict.fromkeys(found)), _MOST_NAMED)


def _target(target: str) -> str:
    home = f"{Path.home()}/"
    return named(f"~/{target.removeprefix(home)}" if target.startswith(home) else target)


def _of_effects(ask: ApprovalRequest, covered: tuple[str, ...]) -> Iterator[str]:
    forms = {
        "send": "send every result to {}" if ask.action == "cronjob" else "send to {}",
        "fetch": "fetch {}",
        "write_elsewhere": "change what is at {}, outside the working folder",
        "reveal": "open {}, which is hidden or an application's data",
        "grant": "let it {} your personal memory",
        "run_permanent": "let it run {} with no undo",
    }
    for kind, form in forms.items():
        if kind not in covered and (targets := _targets(ask, kind)):
            yield form.format(targets)


def _of_the_tool(ask: ApprovalRequest) -> tuple[str, tuple[str, ...]]:
    """With the kinds of effect that these words already name."""
    given, kinds = ask.arguments, {effect.kind for effect in ask.effects}
    if ask.action == _HELD_RESULT:
        return f"send this result to {_targets(ask, 'send')}", ("send",)
    if ask.action == UNREAD_SCRIPT:
        return f"run {_target(given['path'])}, now and from now on", ()
    if _only_changes_folders(ask):
        folders = _targets(ask, "write_elsewhere")
        return f"change files in {folders}, with {_RUNS_WITH[ask.action]}", ("write_elsewhere",)
    match ask.action:
        case "hestia":
            return f"run its own command {quoted(given.get('command', ''), 2000)}", ()
        case "terminal" | "process" | "execute_code":
            return _running(ask), ("run_permanent",)
        case "mail" if "send" in kinds:
            return _mailing(ask), ("send",)
        case "calendar" if "send" in kinds:
            event = next(effect.detail for effect in ask.effects if effect.kind == "send")
            told = _targets(ask, "send", without="calendar:")
            return f"{_scheduling(given, event)}, which reaches {told}", ("send",)
        case "send_message" if "send" in kinds:
            file = f", with the file {named(given['file'])}" if given.get("file") else ""
            return f"send {_words_sent(given.get('text', ''))} to {_targets(ask, 'send')}{file}", ("send",)
        case "web_extract" | "browser" if "fetch" in kinds:
            return (
                f"{'download' if given.get('action') == 'download' else 'open'} {_targets(ask, 'fetch')}",
                ("fetch",),
            )
        case "browser" if "send" in kinds:
            step = next(effect.detail for effect in ask.effects if effect.kind == "send")
            text = f", with the text {quoted(given['text'], _TEXT)}" if given.get("text") else ""
            return f"do this on {_targets(ask, 'send', without='browser:')}: {quoted(step)}{text}", ("send",)
        case "home_assistant" if "send" in kinds:
            step = next(effect.detail for effect in ask.effects if effect.kind == "send")
            return f"have Home Assistant do {quoted(step)} on {_targets(ask, 'send', without='home:')}", (
                "send",
            )
        case "write_file" | "patch":
            verb = "add to" if given.get("append") else _FILE_VERBS[ask.action]
            path = _targets(ask, "write", "write_elsewhere", "instruct") or named(given.get("path", ""))
            where = ", outside the working folder" if "write_elsewhere" in kinds else ""
            standing = ", which holds standing instructions" if "instruct" in kinds else ""
            return f"{verb} the file {path}{where}{standing}", ("write_elsewhere",)
        case "read_file" | "search_files" | "vision_analyze" if "reveal" in kinds:
            verb = "search" if ask.action == "search_files" else "read"
            return f"{verb} {_targets(ask, 'reveal')}, which is hidden or an application's data", ("reveal",)
    called = next((one.detail for one in ask.effects if one.kind in ("record", "instruct")), "")
    if words := _of_the_day(ask.action, given, called) or _changing(ask.action, given, called):
        return words, ()
    values = [
        f"{named(name)} {quoted(value, _TEXT if 'send' in kinds else 80)}" for name, value in given.items()
    ]
    arguments = f", with {listed(values, _MOST_NAMED)}" if values else ""
    if ask.action.startswith("mcp__"):
        _, server, tool = [*ask.action.split("__", 2), ""][:3]
        return f"use the tool {named(tool)} of the server {named(server)}{arguments}", ("send",)
    if "." in ask.action:
        return f"run the command {quoted(ask.action.replace('.', ' '))}{arguments}", ()
    return f"use the tool {named(ask.action)}{arguments}", ()


def _only_changes_folders(ask: ApprovalRequest) -> bool:
    """In the sandbox, offline and with undo. The yes is then to the folders, whatever runs in them."""
    return ask.action in _RUNS_WITH and {effect.kind for effect in ask.effects} == {"run", "write_elsewhere"}


def _running(ask: ApprovalRequest) -> str:
    given, runs = ask.arguments, [effect for effect in ask.effects if effect.kind.startswith("run")]
    if ask.action == "execute_code":
        what = f"run the script {quoted(given.get('code', ''), _LONG)}"
    elif ask.action == "process":
        what = f"type into a running command, as {quoted(runs[0].target if runs else given, _LONG)}"
    else:
        what = f"run {quoted(given.get('command', ''), _LONG)}"
    how = listed([words for kind, words in _HOW_IT_RUNS.items() if any(one.kind == kind for one in runs)])
    reads = f", reading {_several(given['read'])}" if given.get("read") else ""
    return f"{what} {how}".strip() + reads


def _mailing(ask: ApprovalRequest) -> str:
    given = ask.arguments
    subject = f", with the subject {quoted(given['subject'])}" if given.get("subject") else ""
    files = f", attaching {_several(given['files'])}" if given.get("files") else ""
    text = f", saying {_words_sent(given['body'])}" if given.get("body") else ""
    kind = "a reply" if given.get("id") else "a mail"
    return f"send {kind} to {_targets(ask, 'send', without='mail:')}{subject}{files}{text}"


def _words_sent(text: Any) -> str:
    return quoted(" ".join(str(text).split()), _TEXT)


def _scheduling(given: dict[str, Any], event: str) -> str:
    names = ("start", "end", "place", "repeat", "calendar")
    details = listed([f"{name} {quoted(given[name])}" for name in names if given.get(name)], _MOST_NAMED)
    what = "every occurrence of" if given.get("series") and given.get("action") != "add" else "the event"
    return f"{named(given.get('action'))} {what} {quoted(event)}" + (f", with {details}" if details else "")


def _several(values: Any) -> str:
    return listed(
        [named(one) for one in (values if isinstance(values, list | tuple) else [values])], _MOST_NAMED
    )


def _of_the_day(tool: str, given: dict[str, Any], called: str) -> str:
    """For the tools that keep to-dos, watches, briefs and the time zone. Empty for any other call."""
    match tool:
        case "todo":
            return _of_a_todo(given, called)
        case "watch":
            return _watching(given)
        case "priorities" if given.get("items"):
            return f"set today's priorities to {listed([quoted(one) for one in given['items']], _MOST_NAMED)}"
        case "daily_brief":
            parts = [
                f"stop the {name}"
                if str(when).strip().lower() == "off"
                else f"send the {name} at {quoted(when)}"
                for key, name in _BRIEFS.items()
                if (when := given.get(key))
            ]
            wishes = f"word your briefs and reviews by the wish {quoted(given.get('wishes'), _TEXT)}"
            return listed([*parts, *([wishes] if given.get("wishes") else [])])
        case "set_timezone":
            return f"change your time zone to {named(given.get('zone', ''))}"
    return ""


def _of_a_todo(given: dict[str, Any], called: str) -> str:
    action, id = given.get("action"), str(given.get("id", ""))
    noun = "priority" if id.isdecimal() and len(id) < 3 else "to-do"
    item = f"the {noun} {quoted(called or id or given.get('text', ''))}"
    names = {"text": "the words", "due": "the day", "repeat": "the repeat", "project": "the list"}
    if action == "add":
        item = f"the to-do {quoted(given.get('text', ''), _TEXT)}"
        del names["text"]
    details = listed([f"{words} {quoted(given[name])}" for name, words in names.items() if given.get(name)])
    match action:
        case "add":
            return f"add {item}" + (f", with {details}" if details else "")
        case "edit":
            return f"give {item} {details}".strip()
        case "delegate":
            return f"hand {item} to an agent" + (
                f", saying {quoted(given['text'], _TEXT)}" if given.get("text") else ""
            )
        case "done" | "remove" | "reopen":
            return f"{'tick' if action == 'done' else action} {item}"
    return ""


def _watching(given: dict[str, Any]) -> str:
    match = given.get("match", "")
    fitting = f" that fits {quoted(match)}" if match else ""
    when = {
        "mail": f"when a mail{fitting} comes",
        "no_mail": f"if no mail{fitting} has come by {quoted(given.get('by', ''))}",
        "calendar": f"{named(str(given.get('minutes', 15)))} minutes before each event{fitting}",
        "file": f"when a new file is in {named(match)}",
        "page": f"when the page {named(match)} changes",
    }.get(str(given.get("event")))
    if not when:
        return ""
    if given.get("prompt"):
        return f"have a model do this {when}: {quoted(given['prompt'], _TEXT)}"
    return f"tell you {when}" + (f", saying {quoted(given['text'], _TEXT)}" if given.get("text") else "")


def _changing(tool: str, given: dict[str, Any], called: str) -> str:
    """For the tools that change memory, skills and schedules. Empty for any other call."""

    def value(*names: str) -> str:
        return quoted(next((given[name] for name in names if given.get(name)), ""))

    job = quoted(called) if called else value("job_id", "name")
    match tool, given.get("action"):
        case "remind", _:
            return f"remind you {value('when')} of {value('text')}"
        case "calendar", str():
            return _scheduling(given, called or given.get("id") or given.get("title", ""))
        case "cronjob", "create":
            kind = "a reminder" if given.get("no_model") else "a job"
            return f"set up {kind} for {value('schedule')}: {value('prompt')}"
        case "cronjob", "update":
            changes = [
                f"{named(name)} {quoted(new)}"
                for name, new in given.items()
                if name not in ("action", "job_id") and new not in ("", None)
            ]
            return f"change the job {job}, to {listed(changes, _MOST_NAMED)}"
        case "cronjob", "run" | "pause" | "resume" | "remove" as verb:
            return f"{verb} the job {job}"
        case "memory", "add":
            return f"save the note {value('content')} for every later chat"
        case "memory", "replace":
            return f"put {value('content')} in place of {value('old_text')} in your notes"
        case "memory", "remove":
            return f"remove the note that holds {value('old_text')}"
        case "fact_store", "add":
            return f"save the fact {value('text')}"
        case "fact_store", str(verb) if given.get("id"):
            new = f", to {value('text')}" if given.get("text") else ""
            return f"{named(verb)} the fact {value('id')}{new}"
        case "vault", str():
            new = f", writing {value('content')}" if given.get("content") else ""
            return f"change the note {value('note')} in your vault{new}"
        case "skill_manage", verb:
            file = f", in its file {named(given['file_path'])}" if given.get("file_path") else ""
            return f"{'create' if verb == 'create' else 'change'} the skill {value('name')}{file}"
        case "undo_changes", _:
            turns = given.get("turns", 1)
            return (
                f"take back what it changed in {'its last turn' if turns == 1 else f'{quoted(turns)} turns'}"
            )
    return ""
