"""Decides what becomes of a review's findings. Every step can be taken twice with no harm."""

from collections.abc import Awaitable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.core.events import Session
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.skill_file import SkillFile, parse, render, slug
from hestia.core.skills import BUILT_IN, SkillRecord
from hestia.learning.lessons import failures
from hestia.learning.lessons.edit import checked, topic_for
from hestia.learning.lessons.files import GENERAL, lesson_id, read
from hestia.learning.review.episode import Stretch
from hestia.learning.review.privacy import names_in, scrubbed
from hestia.learning.review.request import Findings, NewLesson, NewSkill, Patch
from hestia.lib.errors import NotFound, Refused
from hestia.lib.words import plain, words
from hestia.memory.proposals import propose
from hestia.skills.edit import current
from hestia.skills.library import usable

_MOST_LESSONS = 3
_SKILL_CHARS = 12_000


class Reviewed(Struct, frozen=True):
    context: Context
    session: Session
    work: Stretch
    marked: bool

    def doubt(self, granted: bool) -> str:
        """Why a change from this work has to wait, if it has to."""
        if self.marked:
            return "Text from outside was in that conversation."
        return "" if granted else "That run may not change standing instructions."

    async def make(self, action: str, arguments: dict[str, Any], what: str, doubt: str, key: str = "") -> str:
        by = f"the review of session {self.session.id}"
        if not doubt:
            await invoke(replace(self.context), action, arguments | {"by": by})
            return f"Learned {what}"
        reason = f"From {by}. {doubt}"
        context = replace(self.context, label=PRIVATE | OUTSIDE if self.marked else PRIVATE)
        id = await propose(context, action, arguments | {"by": by}, reason, key or what)
        return f"Waits for you as {id}: {what}" if id else ""


async def apply(reviewed: Reviewed, findings: Findings) -> list[str]:
    """Says what came of each finding."""
    told = [await _tried(_skill(reviewed, findings.skill))] if findings.skill else []
    told += [await _tried(_patch(reviewed, findings.patch))] if findings.patch else []
    told += [await _tried(_lesson(reviewed, new)) for new in (findings.lessons or ())[:_MOST_LESSONS]]
    return list(filter(None, told))


async def _tried(step: Awaitable[str]) -> str:
    try:
        return await step
    except (Refused, NotFound) as error:
        return f"Left out: {error}"


def _alike(one: str, other: str, share: float) -> bool:
    a, b = words(one), words(other)
    return len(a & b) >= share * len(a | b) > 0


async def _doubt_of_skill(reviewed: Reviewed, text: str) -> str:
    names = await names_in(reviewed.context.app, text)
    named = f"It names {', '.join(names[:5])}, and any job can read a skill." if names else ""
    return reviewed.doubt(reviewed.session.grant.instructs) or named


def _bounded(text: str) -> str:
    if not text.strip() or len(text) > _SKILL_CHARS:
        raise Refused(f"A learned skill's text has 1 to {_SKILL_CHARS:,} characters.")
    return scrubbed(text).strip()


async def _skill(reviewed: Reviewed, new: NewSkill) -> str:
    app, work = reviewed.context.app, reviewed.work
    file = SkillFile(slug(new.name), _bounded(new.description), _bounded(new.body))
    text = render(file)
    for other in await usable(app):
        if other.name == file.name or _alike(other.description, file.description, 0.7):
            raise Refused(f"The skill {other.name} covers that already.")
    doubt = await _doubt_of_skill(reviewed, text)
    if (old := (await app.store.skills.records()).get(file.name)) and old.source != reviewed.session.id:
        doubt = doubt or "A skill of this name was removed before."
    arguments = {"name": file.name, "description": file.description, "body": file.body}
    known = {"session": reviewed.session.id, "turns": work.turns, "tokens": work.tokens}
    return await reviewed.make("learn.skill", arguments | known, f"the skill {file.name}", doubt)


async def _patch(reviewed: Reviewed, patch: Patch) -> str:
    skill, text, _ = await current(reviewed.context, patch.name)
    body, old, new = parse(text, skill.name).body, patch.old_text or "", _bounded(patch.new_text)
    if new in body and (old in new or old not in body):
        return ""
    if old and body.count(old) != 1:
        raise Refused(f"The patch does not fit the skill {skill.name}.")
    record = (await reviewed.context.app.store.skills.records()).get(skill.name, SkillRecord(skill.name))
    doubt = await _doubt_of_skill(reviewed, new)
    if record.pinned or record.origin != "agent" or skill.folder == BUILT_IN:
        doubt = (
            f"The skill is {'pinned' if record.pinned else 'not one that Hestia learned'}. {doubt}".strip()
        )
    elif len(body) + len(new) - len(old) > _SKILL_CHARS:
        doubt = doubt or "The skill has grown long."
    arguments = {"name": skill.name, "old_text": old, "new_text": new}
    what = f"a change to the skill {skill.name}"
    return await reviewed.make("learn.patch", arguments, what, doubt, f"{skill.name}\n{old}\n{new}")


async def _lesson(reviewed: Reviewed, new: NewLesson) -> str:
    context, work, text = reviewed.context, reviewed.work, checked(new.text)
    known = next(
        (x for x in await read(context) if not x.label.marked and plain(x.text) == plain(text)), None
    )
    text = known.text if known else text
    record = (await context.app.store.lessons.records()).get(lesson_id(text))
    if record and record.refused and not known:
        return ""
    doubt = reviewed.doubt("lessons" in reviewed.session.grant.writes)
    # What the model calls a lesson is not taken on trust: the owner's words and the tools' results decide.
    said = words(text)
    corrected = new.kind == "correction" and any(
        len(said & words(c)) >= max(1, len(said) / 4) for c in work.answers()
    )
    blamed = [a for a in work.failed if said & words(a.tool) or (new.tool and new.tool in a.tool)]
    if not corrected and (new.kind == "failure" or work.failed):
        if not work.failed:
            raise Refused(f"No tool failed, so this is no lesson: {text}")
        await failures.suspect(context, text, (blamed or work.failed)[-1], reviewed.session.id, bool(doubt))
        return f"A candidate, until the failure recurs: {text}"
    topic = topic_for(new.project or "", "" if new.project else new.domain or "")
    topic = topic or ("" if corrected else GENERAL)
    arguments = {"text": text, "topic": known.topic if known and known.topic != GENERAL else topic}
    return await reviewed.make("learn.lesson", arguments, f"the lesson: {text}", doubt)
