"""How lessons reach the model: the hot ones in the prompt, and warm ones with the message that they match."""

from functools import cache
from pathlib import Path

from hestia.app.actions import Context
from hestia.core.labels import PRIVATE
from hestia.core.ports.lessons import LessonRecord
from hestia.learning.lessons.files import HOT_CHARS, HOT_LINES, Lesson, Tier, fitting, read
from hestia.lib.words import NEGATIONS, words
from hestia.memory.travel import Candidate, Offer

WARM_CHARS = 800
_SMALL_CHARS = 300


@cache
def _filler() -> frozenset[str]:
    return frozenset(NEGATIONS | words("always use make get first before after all one like want need"))


async def _own(context: Context, *tiers: Tier) -> list[Lesson]:
    found = await read(context, tiers) if "lessons" in context.grant.reads else []
    return [lesson for lesson in found if not lesson.label.marked]


def _block(context: Context, title: str, lessons: list[Lesson]) -> str:
    if not lessons:
        return ""
    context.mark(PRIVATE)
    return "\n".join([title, *(lesson.line for lesson in lessons)])


async def lessons(context: Context, small: bool) -> str:
    hot = await _own(context, "hot")
    kept = fitting(hot[::-1], _SMALL_CHARS if small else context.cap(HOT_CHARS, 64_000), HOT_LINES)
    return _block(context, "# Lessons from earlier work", kept[::-1])


async def lessons_for(context: Context, message: str) -> Offer:
    """It also counts the uses that move lessons between tiers."""
    if not (found := await _own(context, "hot", "warm")):
        return Offer()
    said, store = words(message), context.app.store.lessons
    score = {lesson: points for lesson in found if (points := _score(lesson, said))}
    folders = [words(part) for part in _own_parts(context.folder)]
    here = [x for x in found if x.topic.lower().startswith("projects/") and words(x.subject) in folders]
    matches = list(dict.fromkeys([*sorted(score, key=lambda lesson: -score[lesson]), *here[::-1]]))
    warm = {x: Candidate(x.line.removeprefix("- "), x.line) for x in found if x.tier == "warm"}

    async def taken(chosen: list[Candidate]) -> None:
        sent = [lesson for lesson, one in warm.items() if one in chosen]
        if not (matches or sent):
            return
        records, now = await store.records(), context.app.clock.now()
        today, used = now.astimezone(context.app.config.zone).toordinal(), []
        for lesson in dict.fromkeys([*matches, *sent]):
            days = records[lesson.id].days if lesson.id in records else ()
            # Its folder keeps a lesson fresh, but is no reason to load it everywhere else.
            matched = lesson in score or lesson not in here
            counts = matched and today not in days and (lesson.tier == "hot" or lesson in sent)
            used.append(LessonRecord(lesson.id, now, (*days[-6:], today) if counts else days))
        await store.save(used)

    return Offer(
        title="[Lessons that may apply]",
        room=context.cap(WARM_CHARS, 16_000),
        worded=[warm[lesson] for lesson in matches if lesson in warm],
        guides=list(warm.values()),
        stored=bool(warm),
        taken=taken,
    )


def _own_parts(folder: Path) -> list[str]:
    home = Path.home()
    parts = folder.relative_to(home).parts if folder.is_relative_to(home) else folder.parts
    return [part for part in parts if words(part)]


def _score(lesson: Lesson, said: frozenset[str]) -> int:
    subject, shared = words(lesson.subject), len((words(lesson.text[:1000]) & said) - _filler())
    if subject and subject <= said:
        return 2 + shared
    # Long messages share a word or two with anything, so they need more.
    return shared if shared >= 2 + len(said) // 25 else 0
