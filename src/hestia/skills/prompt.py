"""How the model learns of skills: a bounded index in the prompt, and the best matches with each message.

A skill that holds outside text is offered by its name alone, so that having one marks no conversation.
"""

import re

from hestia.agent import toolbox
from hestia.agent.toolbox import switched_on
from hestia.app.actions import Context
from hestia.core.labels import OWNER
from hestia.core.skills import BUILT_IN, Skill
from hestia.lib.text import shorten
from hestia.memory.travel import Candidate, Offer
from hestia.skills.library import load, matching, shown_to

INDEX_CHARS = 2400
_DESCRIPTION_CHARS = 90
_HINT_CHARS = 160
_OFFERED = 3
_FITS, _BUILT_IN_FITS = 0.4, 0.5
"""The cosines from which a skill is offered. The prompt names the built-in ones anyway."""
_NEEDS = {"memory-audit": "memory", "research-brief": "web_search"}
"""The tool without which a built-in skill is of no use."""


def _offered(context: Context, skill: Skill) -> bool:
    needs = _NEEDS.get(skill.name) if skill.folder == BUILT_IN else None
    return not skill.by_hand and (needs is None or toolbox.usable(context, needs))


async def _lines(context: Context, skills: list[Skill], width: int) -> list[str]:
    outside = await context.app.store.skills.outside(skills)
    return [
        f"- {s.name}" + (f": {shorten(s.description, width)}" if s.name not in outside else "")
        for s in skills
    ]


async def skills(context: Context, small: bool) -> str:
    if small or not switched_on(context, "skill_view"):
        return ""
    # The session's first message has only just been matched against them.
    found = [skill for skill in await shown_to(context, recent=True) if _offered(context, skill)]
    room, own = context.cap(INDEX_CHARS, 32_000), [skill for skill in found if skill.folder != BUILT_IN]
    if len(own) > 10:
        tallies = await context.app.store.skills.tallies()
        own.sort(key=lambda skill: -tallies[skill.name].uses if skill.name in tallies else 0)
    lines = []
    for line in await _lines(context, own[:60], _DESCRIPTION_CHARS):
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    more = (
        [f"{len(own) - len(lines)} more, offered when they match or found with skill_view"]
        if len(lines) < len(own)
        else []
    )
    if rest := [skill.name for skill in found if skill.folder == BUILT_IN] + more:
        lines.append(f"- {', '.join(rest)}")
    return "\n".join(
        ["# Skills\nBefore work that one of these covers, load it with skill_view.", *lines] if lines else []
    )


async def _invoked(context: Context, message: str) -> re.Match[str] | None:
    invoked = re.match(r"/([\w-]+)(?:\s+(.*))?\Z", message, re.S)
    return invoked if invoked and is_named(await shown_to(context), invoked[1]) else None


async def invoked_skill(context: Context, message: str) -> str:
    """The skill that a message invokes as `/name`."""
    if context.grant.public and not switched_on(context, "skill_view"):
        return ""
    invoked = await _invoked(context, message)
    return await load(context, invoked[1], ahead=True, arguments=invoked[2] or "") if invoked else ""


async def skills_for(context: Context, message: str) -> Offer:
    if len(message) < 4 or not switched_on(context, "skill_view") or context.window < 4000:
        return Offer()
    if await _invoked(context, message):
        return Offer()
    offered = [skill for skill in await shown_to(context) if _offered(context, skill)]
    candidates = {
        skill: Candidate(
            f"{skill.name.replace('-', ' ')}: {skill.description}",
            f"- {skill.name}: {skill.description[:_HINT_CHARS]}",
            OWNER,
            _BUILT_IN_FITS if skill.folder == BUILT_IN else _FITS,
        )
        for skill in offered
    }

    async def described(chosen: list[Candidate]) -> list[str]:
        """Only now are their files read for outside text."""
        skill_of = {one: skill for skill, one in candidates.items()} if chosen else {}
        return await _lines(context, [skill_of[one] for one in chosen], _HINT_CHARS) if chosen else []

    return Offer(
        title="[Skills that may fit, for skill_view]",
        most=_OFFERED,
        worded=[candidates[skill] for skill, strong in matching(offered, message, _OFFERED) if strong],
        guides=list(candidates.values()),
        stored=any(skill.folder != BUILT_IN for skill in offered),
        doubts_words=True,
        taken=described,
    )


def is_named(found: list[Skill], word: str) -> bool:
    return any(skill.name == word.lower().replace("_", "-") for skill in found)
