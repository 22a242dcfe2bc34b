"""The skills as the curator weighs them: whose each is, what it was used for, and which overlap."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App
from hestia.core.labels import Label
from hestia.core.skill_file import SkillFile, parse
from hestia.core.skills import BUILT_IN, Skill, SkillRecord
from hestia.learning.curator.cursors import FIRST, moment
from hestia.learning.curator.state import agents_lines, bare_lines
from hestia.lib.errors import StorageError
from hestia.lib.words import words
from hestia.skills.attached import skills_in_use
from hestia.skills.library import Matcher, matching, terms_of, usable
from hestia.skills.uses import work_of

_NEIGHBOURS, _REQUESTS = 3, 20
_ALIKE, _ALIKE_IF_NEAREST = 0.55, 0.35


class Held(Struct, frozen=True):
    skill: Skill
    file: SkillFile
    files: list[str]
    label: Label
    record: SkillRecord
    uses: int
    touched: datetime
    """When it was last used, made, changed or restored."""
    ours: bool
    """The agent made all of it, and the owner has neither pinned it nor lately restored it."""
    named_by: str

    @property
    def name(self) -> str:
        return self.skill.name


async def take_stock(app: App) -> list[Held]:
    store, now = app.store, app.clock.now()
    records, tallies, named = (
        await store.skills.records(),
        await store.skills.tallies(),
        await skills_in_use(app),
    )
    grace, first = timedelta(days=app.config.settings.curator.unused_days), await moment(app, FIRST) or now
    stock = []
    for skill in (skill for skill in await usable(app) if skill.folder != BUILT_IN):
        text, files, label = await store.skills.read(skill)
        record = records.get(skill.name, SkillRecord(skill.name))
        used = [tallies[name] for name in (skill.name, *record.merged) if name in tallies]
        times = [record.created or first, record.restored, *(tally.last for tally in used)]
        ours = record.origin == "agent" and not record.pinned
        ours = ours and not (record.restored and now - record.restored < grace)
        ours = ours and bare_lines(text) <= await agents_lines(app, [skill.note])
        stock.append(
            Held(
                skill=skill,
                file=parse(text, skill.name),
                files=files,
                label=label,
                record=record,
                uses=sum(tally.uses for tally in used),
                touched=max(filter(None, times)),
                ours=ours,
                named_by=named.get(skill.name, ""),
            )
        )
    return stock


async def requests_of(app: App, held: Held) -> dict[str, Label]:
    """The latest requests that had to find it. One that named it did not."""
    found = {}
    for name in (held.name, *held.record.merged) if held.uses else ():
        for use in [use for use in await app.store.skills.uses(name) if not use.ahead][:_REQUESTS]:
            if (work := await work_of(app, use)) and work.outcome != "corrected":
                found[work.request[:4000]] = await app.store.log.label(use.session)
    return found


def found_by(skills: Sequence[Skill], requests: Sequence[str], *names: str) -> set[str]:
    """The requests with which one of these skills would be offered."""
    offered = [skill for skill in skills if not skill.by_hand]
    return {r for r in requests if any(s.name in names and strong for s, strong in matching(offered, r, 3))}


def as_if(skills: Sequence[Skill], file: SkillFile, gone: str = "") -> list[Skill]:
    new = {"description": file.description, "terms": file.terms}
    return [replace(s, **new) if s.name == file.name else s for s in skills if s.name != gone]


def _likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / max(1, len(one) + len(other))


async def overlaps(app: App, stock: list[Held]) -> list[tuple[Held, Held]]:
    """The most alike first. Two installed skills are their authors' business."""
    asked = [at for at, held in enumerate(stock) if held.record.origin != "installed"]
    if not asked or len(stock) < 2:
        return []
    texts = [f"{held.name} {held.file.description}" for held in stock]
    matcher = Matcher([held.skill for held in stock])
    near = await asyncio.to_thread(
        lambda: [matcher.best(terms_of(texts[at]), _NEIGHBOURS + 1) for at in asked]
    )
    with suppress(StorageError):
        ranked = await app.store.search.rank([texts[at] for at in asked], texts, _NEIGHBOURS + 1)
        near = [by_meaning + by_words for by_meaning, by_words in zip(ranked, near, strict=True)]
    others = {at: [other for other in found if other != at] for at, found in zip(asked, near, strict=True)}
    heads, bodies = [words(text) for text in texts], [words(held.file.body[:4000]) for held in stock]
    scores = {}
    for at, other in [(one, two) for one in asked for two in others[one]]:
        head, body = _likeness(heads[at], heads[other]), _likeness(bodies[at], bodies[other])
        nearest = others[at][0] == other and others.get(other, [at])[:1] == [at]
        if (score := max(head, (head + body) / 2)) >= (_ALIKE_IF_NEAREST if nearest else _ALIKE):
            scores[min(at, other), max(at, other)] = score
    return [(stock[a], stock[b]) for a, b in sorted(scores, key=lambda pair: -scores[pair])]


def references(text: str) -> set[str]:
    """The addresses and the skill's own files that a text names."""
    found = re.findall(
        r"""https?://[^\s<>"'`)\]]+|\b(?:scripts|references|assets|templates)/[\w./-]+""", text
    )
    return {reference.rstrip(".,;:") for reference in found}
