"""Finding a skill by its name or by a request, and loading it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from hestia.agent.toolbox import for_this_session
from hestia.app.actions import App, Context
from hestia.core.labels import PRIVATE
from hestia.core.skills import BUILT_IN, Skill
from hestia.lib.errors import NotFound, Refused
from hestia.lib.text import clip
from hestia.lib.words import NEGATIONS, phrase, words
from hestia.skills.audience import open_to

MAX_BODY_CHARS = 40_000
_MAX_TERMS = 40
_LONG = 30
"""In different words, for a description."""
_PLAIN = """
    add ask bring buy call change check come find fix get give go help keep know learn let like look make need open
    pick put read run say see send set show start stop take tell think try turn use want work write
    after again all always away back before best better big both down each early every few first good great last late
    least less little long many more most much new next off old once only other out over own quick same short small
    some still sure through too until up well whether while yes yet ok thanks hello one two three
    thing something anything way list time minute hour day night week month year today tomorrow yesterday morning
    monday tuesday wednesday thursday friday saturday sunday
"""
"""Words that people use whatever they are talking about."""


async def usable(app: App, recent: bool = False) -> list[Skill]:
    return [skill for skill in await app.store.skills.all(recent) if not skill.problem]


async def shown_to(context: Context, recent: bool = False) -> list[Skill]:
    return await open_to(context, await usable(context.app, recent))


async def find_skill(app: App, name: str) -> Skill:
    return _pick(await app.store.skills.all(), name)


async def any_skill(app: App, name: str) -> Skill:
    """A broken one too. Its folder tells it from another of the same name."""
    from hestia.core.skill_file import slug

    skills = await app.store.skills.all()
    named = [one for one in skills if one.folder == name != BUILT_IN]
    named = named or [one for one in skills if one.name == slug(name)]
    return min(named, key=lambda skill: bool(skill.problem)) if named else _pick(skills, name)


async def skill_for(context: Context, name: str) -> Skill:
    """A public conversation finds no private skill. A result for others that draws on one is private."""
    if context.grant.reads_core:
        return await find_skill(context.app, name)
    try:
        return _pick(await shown_to(context), name)
    except NotFound:
        if context.grant.public:
            raise
        with suppress(NotFound):
            skill = _pick(await usable(context.app), name)
            context.mark(PRIVATE)
            return skill
        raise


def _pick(skills: list[Skill], name: str) -> Skill:
    """By its name or its folder's, in any letter case and with any separators."""
    from hestia.core.skill_file import slug

    skills, wanted = sorted(skills, key=lambda s: bool(s.problem)), slug(name.rpartition("/")[2])
    named = [skill for skill in skills if skill.name == wanted]
    for skill in named or [skill for skill in skills if slug(skill.folder.rpartition("/")[2]) == wanted]:
        if skill.problem:
            raise Refused(f"The skill {skill.name} cannot be used. {skill.path}: {skill.problem}")
        return skill
    near = ", ".join(skill.name for skill, _ in matching([s for s in skills if not s.problem], name, 3))
    some = ", ".join(skill.name for skill in skills[:12]) + (" and more" if len(skills) > 12 else "")
    raise NotFound(
        f"There is no skill {name!r}. " + (f"The nearest: {near}." if near else f"There are: {some}.")
    )


class Matcher:
    """Ranks skills by their words. It keeps what it has looked up, for a caller with many requests."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        self._skills = skills
        self._holders: dict[str, frozenset[int]] = {}
        self._name = cache(lambda at: words(skills[at].name))

    def holders(self, term: str) -> frozenset[int]:
        if term not in self._holders:
            spaced = f" {term} "
            self._holders[term] = frozenset(at for at, one in enumerate(self._skills) if spaced in one.terms)
        return self._holders[term]

    def best(self, terms: Sequence[str], limit: int) -> list[int]:
        weights = {
            term: math.log(1 + len(self._skills) / len(holders)) / (1 + (term in _plain()))
            for term in terms
            if (holders := self.holders(term))
        }
        sums = [0.0] * len(self._skills)
        for term, weight in weights.items():
            for at in self._holders[term]:
                sums[at] += weight

        def score(at: int) -> float:
            named = sum(
                weights[term] for term in self._name(at) & weights.keys() if at in self._holders[term]
            )
            return (sums[at] + named) / (1 + self._skills[at].terms.count(" ") / 200)

        likely = sorted(range(len(sums)), key=sums.__getitem__, reverse=True)[: 10 * limit]
        return sorted((at for at in likely if sums[at]), key=score, reverse=True)[:limit]


def terms_of(request: str) -> list[str]:
    wanted = words(request[:4000])
    return [term for term in dict.fromkeys(phrase(request[:4000])) if term in wanted][:_MAX_TERMS]


def matching(skills: Sequence[Skill], request: str, limit: int) -> list[tuple[Skill, bool]]:
    """The best matches by their words, each with whether it is strong enough to offer unasked."""
    matcher, terms, plain = Matcher(skills), terms_of(request), _plain()
    rare = {term for term in terms if len(matcher.holders(term)) <= 2}
    ranked, quotes = [], _quotes(request)
    for at in matcher.best(terms, limit):
        skill, found = skills[at], {term for term in terms if at in matcher.holders(term)}
        name = words(skill.name)
        strong = _strong(set(terms), found, name, rare, skill.terms.count(" "))
        if skill.folder == BUILT_IN:  # The prompt names these, and nobody chose them. One word is too little.
            strong = strong and (name <= found or len(found - plain) > 1 or len(found) == len(terms) > 1)
        strong = strong or any(quote in skill.description.lower() for quote in quotes)
        ranked.append((skill, strong))
    return ranked


def _quotes(request: str) -> list[str]:
    """What settles it if a description has it word for word: the whole request, or a pair like "word document"."""
    said = request[:300].lower().strip("?!. ").split()
    pairs = [f"{one} {two}" for one, two in pairwise(said) if len(words(f"{one} {two}") - _plain()) > 1]
    return pairs + ([" ".join(said)] if len(said) > 2 else [])


def _strong(said: set[str], found: set[str], name: frozenset[str], rare: set[str], length: int) -> bool:
    """Long messages and long descriptions share a word or two with anything, so they need more."""
    telling, shared = said - _plain(), found - _plain()
    if name and name <= found and (shared & name or len(name) > 1 or len(said) <= 3):
        return True
    if shared and 1 < len(found) == len(said) and length <= _LONG:
        return True
    if shared & rare and 2 * len(shared) >= len(telling) + (length > _LONG):
        return True
    named = len(name & found) / max(1, len(name))
    weight = len(shared) + len(found - shared) / 3 + 2 * named
    return weight >= 2 + len(said) // 8 + (length > _LONG) / 2


@cache
def _plain() -> frozenset[str]:
    return NEGATIONS | words(_PLAIN)


async def load(context: Context, name: str, *, ahead: bool, arguments: str = "") -> str:
    """The skill as the model is given it. That marks the context with its label, and counts as a use."""
    from hestia.core.skill_file import parse

    skill = await skill_for(context, name)
    text, files, label = await context.app.store.skills.read(skill)
    context.mark(label)
    if context.session:
        await context.app.store.skills.used(skill.name, context.session, ahead)
    folder = str(Path(skill.path).parent.resolve())
    body = parse(text, skill.name).body.replace("$ARGUMENTS", arguments or "(see the request)")
    if skill.folder == BUILT_IN:
        body = for_this_session(context, body)
    for placeholder in ("{baseDir}", "${HERMES_SKILL_DIR}", "${CLAUDE_SKILL_DIR}", "${SKILL_DIR}"):
        body = body.replace(placeholder, folder)
    parts = [f"<skill name={skill.name!r}>", clip(body, context.cap(MAX_BODY_CHARS, 64_000))]
    if files:
        listed = clip(", ".join(files), 2000)
        parts.append(
            f"[Its files, in {folder}. Read them with skill_view; run scripts with terminal: {listed}]"
        )
    return "\n".join([*parts, "</skill>"])
