"""Short rules from corrections, failures and successes: hot, warm or cold."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import Effect
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.learning.lessons import edit
from hestia.learning.lessons.failures import DAYS_TO_COUNT
from hestia.learning.lessons.files import TIERS, Lesson, Tier, lesson_id, read
from hestia.lib.clock import local
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import shorten
from hestia.memory import entries

_WRITES = (Effect("remember", "lessons"),)


class LessonView(Struct, frozen=True):
    id: str
    text: str
    tier: Literal[Tier, "candidate"]
    topic: str
    outside: bool = False
    """It enters no prompt."""
    last_used: datetime | None = None


def _show(lessons: list[LessonView]) -> str:
    lines = [
        f"{x.id}  {x.tier:4}  "
        + (f"({x.topic}) " if x.topic else "")
        + " ".join(x.text.split())
        + ("  [outside text]" if x.outside else "")
        for x in lessons
    ]
    return "\n".join(lines) or "There are no lessons yet. Hestia learns them, or: hestia lessons add TEXT"


def _view(lesson: Lesson, used: datetime | None = None) -> LessonView:
    return LessonView(
        id=lesson.id,
        text=lesson.text,
        tier=lesson.tier,
        topic=lesson.topic,
        outside=lesson.label.marked,
        last_used=used,
    )


@action("lessons.list", [Effect("recall", "lessons")], show=_show)
async def list_lessons(
    context: Context,
    *,
    tier: Annotated[
        Literal["hot", "warm", "cold", "candidate"] | None, about("Only those of this tier.")
    ] = None,
) -> list[LessonView]:
    """List the lessons, and the failures that may become one."""
    store, zone, found = context.app.store.lessons, context.app.config.zone, []
    records = await store.records()
    for lesson in await read(context):
        context.mark(lesson.label | PRIVATE)
        found.append(_view(lesson, local(records[lesson.id].used, zone) if lesson.id in records else None))
    for failure in await store.failures():
        if not failure.raised:
            context.mark(PRIVATE | OUTSIDE if failure.waits else PRIVATE)
            state = f"{failure.tool} failed on {len(failure.days)} of {DAYS_TO_COUNT} days"
            found.append(LessonView(failure.id, failure.text, "candidate", state, failure.waits))
    return [lesson for lesson in found if tier in (None, lesson.tier)]


@action("lessons.add", _WRITES, show=lambda lesson: "Saved " + _show([lesson]))
async def add(
    context: Context,
    text: str,
    *,
    project: Annotated[str, about("The project, or its folder's name, that it is for.")] = "",
    domain: Annotated[str, about("The kind of work that it is for, such as writing.")] = "",
    tier: Annotated[Tier | None, about("By default warm with a project or a domain, and else hot.")] = None,
) -> LessonView:
    """Save a lesson."""
    return _view(await edit.add(context, text, edit.topic_for(project, domain), tier, "you"))


@action("lessons.edit", _WRITES, show=lambda lesson: "Saved " + _show([lesson]))
async def reword(
    context: Context,
    lesson: Annotated[str, about("Its id, or words from it.")],
    text: Annotated[str, about("Its new words.")],
) -> LessonView:
    """Give a lesson other words."""
    id = (await _pick(context, lesson)).id
    for found in await read(context):
        if found.id == id:
            return _view(await edit.reword(context, found, text, "you"))
    raise Refused("That is only a candidate. To make it a lesson now, give its text to `hestia lessons add`.")


@action("lessons.remove", _WRITES, show=lambda lesson: "Removed " + _show([lesson]))
async def remove(context: Context, lesson: str) -> LessonView:
    """Remove a lesson, given its id or words from it. It is not learned again."""
    store, found = context.app.store.lessons, await _pick(context, lesson)
    for copy in await read(context):
        if copy.id == found.id:
            await edit.cut(context, copy, "remove", "you")
    await store.drop([failure for failure in await store.failures() if failure.id == found.id])
    await edit.restart(context, found.id, refused=True)
    return found


@action("lessons.move", _WRITES, show=lambda lesson: "Moved " + _show([lesson]))
async def move(context: Context, lesson: str, tier: str) -> LessonView:
    """Move a lesson to hot, warm or cold. Its age and its uses count afresh."""
    wanted = next((name for name in TIERS if name == tier.lower()), None)
    if wanted is None:
        raise Refused(f"{tier!r} is not a tier. Give the lesson's id, and then hot, warm or cold.")
    id = (await _pick(context, lesson)).id
    for found in await read(context):
        if found.id == id:
            return _view(await edit.move(context, found, wanted, "move", "you"))
    raise Refused("That is only a candidate. To make it a lesson now, give its text to `hestia lessons add`.")


async def _pick(context: Context, wanted: str) -> LessonView:
    known = list({lesson.id: lesson for lesson in (await list_lessons(context))[::-1]}.values())
    found = [x for x in known if x.id in (wanted.strip(), lesson_id(wanted))]
    found = found or [x for x in known if wanted.strip() and entries.places(x.text, wanted)]
    if not found:
        raise NotFound(f"No lesson holds {wanted!r}. `hestia lessons` shows them all.")
    if len(found) > 1:
        choices = "; ".join(f"{x.id} ({shorten(x.text, 50)})" for x in found[:5])
        raise Refused(f"{len(found)} lessons hold {wanted!r}. Give more words, or an id: {choices}")
    return found[0]
