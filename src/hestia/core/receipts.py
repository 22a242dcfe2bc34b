"""The wording of receipts. Each is made from what was really stored, never from what a model said."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from hestia.core.changes import Cause, Change
from hestia.core.facts import Fact
from hestia.core.stream import Receipt
from hestia.core.tasks import JobState
from hestia.lib.entries import PIN
from hestia.lib.masks import masked
from hestia.lib.patterns import lazy_pattern
from hestia.lib.text import shorten, spelled_out

WIDTH = 240
MOST_IN_A_MESSAGE = 8
MOST_FROM_THE_BACKGROUND = 4
OUTSIDE_TEXT = "outside text"
"""The source, where no one source can truly be named."""
_NAMED = 4
_PICK = lazy_pattern(r" \(to-do [\w-]+\)")
_PRIORITIES = "Priorities set in"
_SOURCE = lazy_pattern(rf" \(after (?:{OUTSIDE_TEXT}|reading [^()]{{1,100}})\)\Z")


def listed(names: Sequence[str], most: int = _NAMED) -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def size_in_words(size: int) -> str:
    for unit, bytes_ in (("GB", 2**30), ("MB", 2**20)):
        if size >= bytes_:
            return f"{size / bytes_:,.1f} {unit}"
    return f"{-(-size // 1024):,} KB"


def line_of(change: Change) -> str:
    """The journal holds the text whole, so that `forget` finds every word of it."""
    text = masked(change.text)
    source = found[0] if (found := _SOURCE.search(text)) else ""
    return spelled_out(shorten(text.removesuffix(source), WIDTH - len(source)) + source)


def with_its_cause(text: str, cause: Cause) -> str:
    if cause.undoes is not None and text:
        return f"Undo: {text}"
    if source := cause.after_reading:
        return f"{text} (after {source if source == OUTSIDE_TEXT else f'reading {source}'})"
    return text


def of_sending(target: str, subject: str) -> str:
    kind, _, place = target.partition(":")
    match kind:
        case "mail":
            return f"Sent a mail to {place}" + (f": {subject}" if subject else "")
        case "mcp":
            server, _, tool = place.partition("/")
            return f"Used the tool {tool} of the server {server}"
        case "browser":
            return f"Acted on the site {place}"
        case "home":
            return f"Had Home Assistant act on {place}"
    return f"Sent a message to {place} on {kind}" if place else f"Sent a message to {target}"


def receipts_for(changes: Sequence[Change]) -> list[Receipt]:
    """Of one call's changes to one note, the last speaks for all. A to-do speaks for the priority that follows it."""
    others = {one.cause.call for one in changes if not (one.quiet or _is_of_a_pick(one))}
    shown = {
        (change.cause.call, change.subject)
        if change.kind == "note" and change.cause.call
        else change.id: change
        for change in changes
        if not change.quiet and not (_is_of_a_pick(change) and change.cause.call in others - {""})
    }
    return [Receipt(change.id, line_of(change), change.state == "standing") for change in shown.values()]


def _is_of_a_pick(change: Change) -> bool:
    return change.kind == "note" and (change.text.startswith(_PRIORITIES) or bool(_PICK.search(change.text)))


def background_receipts(changes: Sequence[Change]) -> list[Receipt]:
    """The latest few that stand. Of one change that was made again and again, the last speaks for all."""
    made = receipts_for([change for change in changes if change.state != "undone"])
    latest = list({receipt.text: receipt for receipt in made}.values())
    latest = sorted(latest, key=lambda receipt: receipt.id)[-MOST_FROM_THE_BACKGROUND:]
    if earlier := [receipt for receipt in made if receipt not in latest]:
        count = f"{len(earlier):,} more change{'s' if len(earlier) > 1 else ''}"
        latest.append(Receipt(earlier[0].id, f"{count}, which /changes lists", can_undo=False))
    return [
        Receipt(one.id, f"In the background: {one.text}", one.can_undo, background=True) for one in latest
    ]


def in_a_message(
    receipts: Sequence[Receipt], command: str = "/undo", most: int = MOST_IN_A_MESSAGE, markdown: bool = False
) -> str:
    """For the end of a reply or a result. `command` is how its reader undoes one."""
    lines = []
    for one in receipts[:most]:
        text = _as_text(one.text) if markdown else one.text
        lines.append(f"✓ {text} ({command} c{one.id})" if one.can_undo else f"✓ {text}")
    if len(receipts) > most:
        lines.append(
            f"And {len(receipts) - most:,} more changes, which {command.replace('undo', 'changes')} lists."
        )
    return "\n".join(lines)


def _as_text(line: str) -> str:
    """What Markdown could take for markup goes in a code span, which also reads well where nothing renders it."""
    if not re.search(r"[\\`*_~\[<&$]|://|www\.", line):
        return line
    marks = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{marks} {line} {marks}" if "`" in line else f"`{line}`"


def of_note(note: str, before: str, after: str, made: bool) -> str:
    """`before` and `after` are the lines that changed."""
    top, _, rest = note.partition("/")
    if top.lower() == "skills":
        name = rest.removesuffix("/SKILL.md")
        return f"{'Created' if made else 'Changed'} the skill {name}"
    place = {"memories": rest, "vault": f"the note {rest.removesuffix('.md')}", "lessons": "the lessons"}
    where = place.get(top.lower(), note)
    old, new = _plain_lines(before), _plain_lines(after)
    gone, added = [line for line in old if line not in new], [line for line in new if line not in old]
    if top.lower() == "vault" and (of_boxes := _of_todos(gone, added, rest.removesuffix(".md"))):
        return of_boxes
    if top.lower() == "vault" and "Priorities" in added[:2] and not gone:
        picks = (
            "; ".join(added[added.index("Priorities") + 1 :]).replace("[ ] ", "").replace("[x] ", "done: ")
        )
        if picks := re.sub(r"\[\[|\]\]", "", _PICK.sub("", picks)):
            return f"{_PRIORITIES} {where}: {picks}"
    if len(added) == len(gone) == 1 and (added[0] == gone[0] + PIN or gone[0] == added[0] + PIN):
        return f"Pinned: {gone[0]}" if added[0].endswith(PIN) else f"Unpinned: {added[0]}"
    if added and gone:
        return f"Changed in {where}: {'; '.join(added)} (was: {'; '.join(gone)})"
    if added:
        verb = "Created" if made and top.lower() == "vault" else "Saved in"
        return f"{verb} {where}: {'; '.join(added)}"
    return f"Removed from {where}: {'; '.join(gone)}" if gone else f"Tidied {where}"


def _of_todos(gone: list[str], added: list[str], note: str) -> str:
    """Nothing, unless every line that changed is a checkbox."""
    from hestia.lib.checkboxes import (
        checkbox,  # Its patterns are slow to compile, and every command loads this.
    )

    old, new = ([box for line in lines if (box := checkbox(f"- {line}"))] for lines in (gone, added))
    if len(old) + len(new) != len(gone) + len(added):
        return ""
    before, parts = {box.text: box for box in old}, []
    for box in sorted(new, key=lambda box: box.is_open):
        was = before.pop(box.text, None) or (before.popitem()[1] if len(old) == len(new) == 1 else None)
        when = f", due {day:%a %Y-%m-%d}" if (day := box.day("due")) else ""
        details = when + (f", {repeat}" if (repeat := box.get("repeat")) else "")
        if not box.is_open:
            parts.append(f"{'Ticked' if box.is_done else 'Cancelled'}: {box.text}")
        elif box.state == ">":
            parts.append(f"Put off: {box.text}")
        elif was:
            parts.append(f"To-do {'changed' if was.is_open else 'reopened'}: {box.text}{details}")
        elif any(other.text == box.text for other in old):
            parts.append(f"Next{details}")
        elif parts and parts[-1].startswith(f"Added to {note}: "):
            parts[-1] += f"; {box.text}{details}"
        else:
            parts.append(f"Added to {note}: {box.text}{details}")
    return ". ".join(parts + [f"Removed from {note}: {text}" for text in before])


def _plain_lines(text: str) -> list[str]:
    lines = (re.sub(r"^\s*(?:[-*+] |#+ |§$)", "", line).strip() for line in text[:20_000].split("\n"))
    return [line for line in lines if line][:10]


def of_job(before: JobState | None, after: JobState | None, now: datetime) -> str:
    state = after or before
    assert state
    job = state.job
    is_reminder = job.is_reminder
    noun, name = ("Reminder", job.prompt) if is_reminder else ("Job", job.name)
    if after is None:
        return f"{noun} removed: {name}"
    if after.paused and not (before and before.paused):
        return f"{noun} paused: {name}"
    verb = "set" if before is None else "resumed" if before.paused and not after.paused else "changed, now"
    if job.trigger:
        said = f": {job.name}" if job.prompt else ""
        return f"Watch {'set' if before is None else 'changed'}, {job.schedule}{said}"
    if after.next is None:
        return f"{noun} changed: {name}"
    first = _moment_in_words(after.next, now, job.zone)
    if job.schedule.startswith("once "):
        return f"{noun} {verb} for {first}: {name}"
    return f"{noun} {verb} for {job.schedule.removesuffix(f' ({job.zone})')}, next {first}: {name}"


def _moment_in_words(moment: datetime, now: datetime, zone: str) -> str:
    there = moment.astimezone(ZoneInfo(zone))
    return f"{there:%a %H:%M}" if moment - now < timedelta(days=6) else f"{there:%a %Y-%m-%d %H:%M}"


def of_facts(changed: Sequence[tuple[Fact | None, Fact]]) -> str:
    """Empty where facts were only confirmed."""
    parts = []
    for old, new in changed:
        if old is None or (old.valid_until and not new.valid_until):
            parts.append(f"Fact saved: {new.text}")
        elif new.withdrawn and not old.withdrawn:
            parts.append(f"Fact withdrawn: {new.text}")
        elif new.valid_until and not old.valid_until:
            parts.append(f"No longer so: {new.text}")
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts)
