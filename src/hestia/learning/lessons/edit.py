"""Changes to lessons. Each touches one entry of the file as it then stands, through the notes' history."""

import re

from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.core.labels import Label
from hestia.core.ports.lessons import LessonRecord
from hestia.core.ports.notes import revise_note
from hestia.core.skill_file import slug
from hestia.learning.lessons.files import HOT, Lesson, Tier, lesson_id, note_for, read, topic_in
from hestia.lib.errors import Refused
from hestia.lib.text import clean, split_lines
from hestia.memory import entries

MAX_CHARS = 500
LEFT = "leave"
"""Why a lesson is cut from the file that it moves out of."""


def topic_for(project: str, domain: str) -> str:
    if project and domain:
        raise Refused("Give a project or a domain, not both.")
    if (project or domain) and not slug(project or domain):
        raise Refused(f"{project or domain!r} cannot name a topic. Use letters or digits.")
    return f"projects/{slug(project)}" if project else f"domains/{slug(domain)}" if domain else ""


def checked(text: str) -> str:
    if len(text) > MAX_CHARS:
        raise Refused(f"A lesson holds at most {MAX_CHARS} characters. Make a longer one a skill.")
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", clean(text)).split())
    if not entries.parse(entries.added("", text)):
        raise Refused("There is nothing to save: the text is empty.")
    return text


async def add(context: Context, text: str, topic: str, tier: Tier | None, by: str) -> Lesson:
    """One that is there already is brought back from wherever it has sunk to, and is not doubled."""
    text = checked(text)
    wanted: Tier = tier or ("warm" if topic else "hot")
    for known in await read(context):
        if known.id == lesson_id(text):
            stays = known.tier == "hot" and not tier
            return await move(
                context=context,
                lesson=known,
                tier="hot" if stays else wanted,
                why="move",
                by=by,
                topic=topic or known.topic,
            )
    lesson = Lesson(
        id=lesson_id(text),
        text=text,
        tier=wanted,
        topic=topic,
        note=note_for(wanted, topic),
        label=context.label,
    )
    await _put(context, lesson, "add", by)
    return lesson


async def move(
    context: Context, lesson: Lesson, tier: Tier, why: str, by: str, topic: str | None = None
) -> Lesson:
    """It is written to its new place first, so a crash can leave it in both but never in neither."""
    topic = lesson.topic if topic is None else topic
    moved = replace(lesson, tier=tier, topic=topic, note=note_for(tier, topic))
    if moved.note.lower() == lesson.note.lower():
        await restart(context, lesson.id)
        return lesson
    await _put(context, moved, why, by, fresh=False)
    await cut(context, lesson, LEFT, by)
    await restart(context, lesson.id)
    return moved


async def reword(context: Context, lesson: Lesson, text: str, by: str) -> Lesson:
    """It keeps its place in its file."""
    new = replace(lesson, id=lesson_id(text := checked(text)), text=text, label=lesson.label | context.label)

    def edit(note: str) -> str:
        for entry in entries.parse(note):
            if lesson_id(entry.text) == lesson.id:
                return entries.replaced(note, entry, text)
        raise Refused("That lesson has just been changed or removed.")

    notes = context.app.store.notes
    await revise_note(notes=notes, name=lesson.note, edit=edit, why="replace", by=by, label=new.label)
    if new.id != lesson.id:
        await restart(context, lesson.id, refused=True)
        await restart(context, new.id)
    return new


async def cut(context: Context, lesson: Lesson, why: str, by: str) -> None:
    await revise_note(
        notes=context.app.store.notes,
        name=lesson.note,
        edit=lambda note: _without(note, lesson.id),
        why=why,
        by=by,
        label=Label(),
    )


async def restart(context: Context, id: str, refused: bool = False) -> None:
    """Its age and its uses count from now."""
    await context.app.store.lessons.save([LessonRecord(id, context.app.clock.now(), refused=refused)])


async def _put(context: Context, lesson: Lesson, why: str, by: str, fresh: bool = True) -> None:
    notes = context.app.store.notes
    await revise_note(
        notes=notes,
        name=lesson.note,
        edit=lambda note: _with(note, lesson),
        why=why,
        by=by,
        label=lesson.label,
    )
    if fresh:
        await restart(context, lesson.id)


def _with(note: str, lesson: Lesson) -> str:
    if any(lesson_id(entry.text) == lesson.id for entry in entries.parse(note)):
        return note
    topic = lesson.topic if lesson.note == HOT else ""
    heading = f"## {topic or lesson.heading}" if topic or lesson.heading else ""
    lines = split_lines(note)
    starts = [at for at, line in enumerate(lines) if re.match(r"#{2,6}[ \t]", line) or topic_in(line)]
    own = next((at for at in starts if lines[at].strip().lower() == heading.lower()), None if heading else -1)
    if own is None:
        gap = "" if not note.strip() else "\n\n"[len(note) - len(note.rstrip("\n")) :]
        return entries.added(f"{note}{gap}{heading}\n", lesson.text)
    end = next((at for at in starts if at > own), len(lines))
    head, tail = "".join(lines[:end]), "".join(lines[end:])
    body = head.rstrip("\n") + ("\n" if head.strip() else "")
    return entries.added(body, lesson.text) + (head[len(body) :] or ("\n" if tail else "")) + tail


def _without(note: str, id: str) -> str:
    found = entries.parse(note)
    entry = next((entry for entry in found if lesson_id(entry.text) == id), None)
    if entry is None:
        return note
    lines = split_lines(note)
    above = next((at for at in range(entry.start - 1, -1, -1) if lines[at].strip()), 0)
    if topic_in(lines[above]) and sum(other.heading == entry.heading for other in found) == 1:
        entry = replace(entry, start=above)
    return entries.removed(note, entry)
