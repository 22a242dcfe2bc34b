"""The day's priorities: checkboxes in the day's note, which carry over until they are ticked."""

import re
from collections.abc import Callable
from datetime import date

from msgspec import Struct

from hestia.app.actions import Context
from hestia.core.labels import OWNER, PRIVATE, Label
from hestia.core.ports.notes import revise_note
from hestia.core.stream import Notice
from hestia.day.numbering import digest, numbered, struck_among
from hestia.day.views import with_gap
from hestia.lib.errors import HestiaError, explain
from hestia.lib.markdown import headings, prose
from hestia.lib.text import split_lines
from hestia.memory.vault.daily import blank_note, note_of, notes_until

HEADING = "## Priorities"
_BOX = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]+(?:\[(.)\](?!\()[ \t]*+)?+(\S.*)")
_PREPARE = re.compile(r"Prepare for the event at \d\d:\d\d on (\d{4}-\d\d-\d\d)")
"""Earlier versions wrote such priorities."""
DONE, OPEN, CANCELLED, PUT_OFF = "x", " ", "-", ">"


class Priority(Struct, frozen=True):
    text: str
    done: bool = False
    proposed: str = ""
    """Why it is proposed, as long as the owner has not confirmed it."""
    number: int = 0
    """It keeps this all day, whatever becomes of the others."""


def show_box(priority: Priority) -> str:
    return f"{priority.number}. [{'x' if priority.done else ' '}] {priority.text}"


def show_priorities(priorities: list[Priority]) -> str:
    lines = [f"{p.number}. {p.text} — {p.proposed}" if p.proposed else show_box(p) for p in priorities]
    if any(priority.proposed for priority in priorities):
        how = 'Reply "yes", or say what to change. Or: hestia priority confirm [NUMBERS], set, add, drop'
        lines = ["Proposed priorities", *lines, how]
    return "\n".join(lines) or "No priorities. `hestia priority add TEXT` sets one."


def _section(note: str) -> range | None:
    """The lines under the heading, with those under its subheadings."""
    marks, lines = headings(note), split_lines(note)
    top = next((mark for mark in marks if re.fullmatch(r"(?i)[\W_]*priorities[\W_]*", mark.text)), None)
    if top is None:
        return None
    ends = [mark.line for mark in marks if mark.level <= top.level]
    ends += [place for place, line in enumerate(lines) if line.startswith("<!-- hestia")]
    return range(top.line + 1, min((end for end in ends if end > top.line), default=len(lines)))


def _boxes(note: str) -> dict[int, re.Match[str]]:
    """The section's items by their line, cancelled ones too."""
    lines = prose(note)
    found = {place: _BOX.match(lines[place].rstrip()) for place in _section(note) or ()}
    return {place: box for place, box in found.items() if box and box[2].strip("-* ")}


def priority_lines(note: str) -> set[int]:
    return set(_boxes(note))


def has_passed(priority: str, day: date) -> bool:
    """Whether it is to prepare for an event that is over."""
    return bool((event := _PREPARE.fullmatch(priority)) and event[1] < day.isoformat())


def states(note: str) -> dict[str, str]:
    """What stands in each priority's box, by its text."""
    return {box[2]: (box[1] or OPEN).lower() for box in _boxes(note).values()}


def with_states(note: str, wanted: dict[str, str]) -> str:
    """Changes the boxes of these priorities, and adds those that the note lacks."""
    lines, known = split_lines(note), states(note)
    for at, box in _boxes(note).items():
        if (state := wanted.get(box[2])) and state != (box[1] or OPEN).lower():
            start, end = box.span(1) if box[1] else (box.start(2), box.start(2))
            lines[at] = lines[at][:start] + (state if box[1] else f"[{state}] ") + lines[at][end:]
    return _added("".join(lines), {text: state for text, state in wanted.items() if text not in known})


async def _items(context: Context, name: str) -> list[tuple[str, str, Label]]:
    """The text, state and label of each priority in a note."""
    try:
        lines = await context.app.store.notes.lines(name)
    except (HestiaError, OSError) as error:
        cause = explain(error) if isinstance(error, OSError) else error
        context.emit(Notice(f"{cause} Its priorities are left out.", "warning"))
        return []
    boxes = _boxes("".join(line for line, _ in lines))
    return [(box[2], (box[1] or OPEN).lower(), lines[at][1]) for at, box in boxes.items()]


async def written_on(context: Context, day: date) -> list[tuple[str, str, Label]]:
    """What the day's own note lists."""
    for written, name in await notes_until(context, day):
        if written == day and (items := await _items(context, name)):
            return items
    return []


async def left_over(context: Context, day: date) -> list[tuple[str, Label]]:
    """What was left open or put off on the last earlier day that had priorities."""
    for written, name in (await notes_until(context, day))[:60]:
        if written < day and (items := await _items(context, name)):
            return [
                (text, label)
                for text, state, label in items
                if state not in (DONE, CANCELLED) and not has_passed(text, day)
            ]
    return []


async def is_confirmed(context: Context, day: date) -> bool:
    """Whether the day's note lists a priority that did not come with its template."""
    if not (own := await written_on(context, day)):
        return False
    standing = states("".join(line for line, _ in await blank_note(context, day)))
    return any(text not in standing for text, _, _ in own)


async def ticked_between(context: Context, first: date, last: date) -> list[tuple[date, str, Label]]:
    return [
        (written, text, label)
        for written, name in await notes_until(context, last)
        if written >= first
        for text, state, label in await _items(context, name)
        if state == DONE
    ]


async def _carried(context: Context, day: date) -> list[tuple[str, str, Label]]:
    """A leftover that was proposed and rejected is put off, and so is not lost."""
    left = await left_over(context, day)
    struck = struck_among(context.app, day, [text for text, _ in left])
    return [(text, PUT_OFF if text in struck else OPEN, label) for text, label in left]


async def labelled(context: Context, day: date) -> list[tuple[Priority, Label]]:
    """The day's own priorities, or else those that carry over."""
    own = await written_on(context, day) or await _carried(context, day)
    listed = [item for item in own if item[1] not in (CANCELLED, PUT_OFF)]
    order = numbered(context.app, day, [text for text, _, _ in listed])
    found = [
        (Priority(text, state == DONE, number=order.index(digest(text)) + 1), label)
        for text, state, label in listed
    ]
    return sorted(found, key=lambda item: item[0].number)


async def priorities_of(context: Context, day: date) -> list[Priority]:
    found = await labelled(context, day)
    for _, label in found:
        context.mark(label | PRIVATE)
    return [priority for priority, _ in found]


def _added(note: str, items: dict[str, str]) -> str:
    if not items:
        return note
    boxes = "".join(f"- [{state}] {text}\n" for text, state in items.items())
    if (section := _section(note)) is None:
        return f"{with_gap(note)}{HEADING}\n{boxes}"
    lines = split_lines(note)
    end = max([section.start, *(place + 1 for place in section if lines[place].strip())])
    if known := _boxes(note):
        # What is indented under the last item belongs to it, and what follows the list does not.
        end = next((at for at in range(max(known) + 1, end) if not re.match(r"[ \t]+\S", lines[at])), end)
    return "".join(lines[:end]).removesuffix("\n") + f"\n{boxes}" + "".join(lines[end:])


async def revise_day(
    context: Context,
    day: date,
    change: Callable[[str], str],
    why: str,
    by: str,
    label: Label,
    carry: bool = True,
) -> str:
    """Changes the day's note, begun from its template and with what carries over. Returns its name.

    `label` is that of the change alone. Lines that are copied in keep their own.
    """
    notes, name = context.app.store.notes, await note_of(context, day)
    blank, carried = await blank_note(context, day), await _carried(context, day)
    if marked := [text for text, own in (*blank, *((text, own) for text, _, own in carried)) if own.marked]:
        await notes.mark(name, marked)
    standing = states(template := "".join(line for line, _ in blank))

    def begin(note: str) -> str:
        known = states(note := note if note.strip() else template)
        if not carry or known.keys() - standing.keys():
            return note
        return _added(note, {text: state for text, state, _ in carried if text not in known})

    if label.marked:
        # Written in one step, the owner's lines would take the change's mark. The trial leaves the note
        # alone if the change is refused.
        change(begin((await notes.read(name))[0]))
        await revise_note(notes=notes, name=name, edit=begin, why=why, by=by, label=OWNER)
    await revise_note(
        notes=notes, name=name, edit=lambda note: change(begin(note)), why=why, by=by, label=label
    )
    return name
