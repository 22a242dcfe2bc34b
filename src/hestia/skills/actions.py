"""Your skills: what there is, how each is doing, and making, pinning and trusting one."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.core.grants import CONTROL, READ, Effect
from hestia.core.skill_file import SkillFile
from hestia.core.skills import BUILT_IN, Origin, Skill, SkillRecord, Tally
from hestia.lib.clock import local
from hestia.lib.text import shorten
from hestia.skills import edit
from hestia.skills.library import find_skill
from hestia.skills.uses import settle_uses


class SkillView(Struct, frozen=True):
    name: str
    description: str
    path: str
    folder: str
    origin: Origin
    problem: str
    pinned: bool
    outside: bool
    """Loading it marks a conversation."""
    source: str
    version: str
    uses: int
    done: int
    corrected: int
    unfinished: int
    turns: float
    tokens: float
    turns_without: int
    tokens_without: int
    last_used: datetime | None
    text: str = ""
    files: list[str] = []


async def views(context: Context, skills: list[Skill]) -> list[SkillView]:
    store = context.app.store.skills
    await settle_uses(context.app)
    records, tallies, outside = await store.records(), await store.tallies(), await store.outside(skills)
    found = []
    for skill in skills:
        record, tally = records.get(skill.name, SkillRecord(skill.name)), tallies.get(skill.name, Tally())
        found.append(
            SkillView(
                name=skill.name,
                description=skill.description,
                path=skill.path,
                folder=skill.folder,
                origin="built-in" if skill.folder == BUILT_IN else record.origin,
                problem=skill.problem,
                pinned=record.pinned,
                outside=skill.name in outside,
                source=record.source,
                version=record.version,
                uses=tally.uses,
                done=tally.done,
                corrected=tally.corrected,
                unfinished=tally.unfinished,
                turns=round(tally.turns, 1),
                tokens=round(tally.tokens),
                turns_without=record.turns,
                tokens_without=record.tokens,
                last_used=tally.last and local(tally.last, context.app.config.zone),
            )
        )
    return found


def _record_of(skill: SkillView) -> str:
    ends = {"done": skill.done, "corrected": skill.corrected, "unfinished": skill.unfinished}
    text = ", ".join([f"used {skill.uses}×", *(f"{count} {word}" for word, count in ends.items() if count)])
    if skill.turns:
        text += f"; {skill.turns:g} turns and {skill.tokens:,.0f} tokens a use"
    if skill.turns and skill.turns_without:
        text += f", against {skill.turns_without} and {skill.tokens_without:,} without it"
    return text


def show_skills(skills: list[SkillView]) -> str:
    lines, width = [], min(32, max((len(skill.name) for skill in skills), default=0))
    for skill in skills:
        kind = skill.origin + (", pinned" if skill.pinned else "")
        what = (
            f"Cannot be used. {skill.path}: {skill.problem}"
            if skill.problem
            else shorten(skill.description, 76)
        )
        lines += [
            f"{skill.name:{width}}  {kind:9}  {what}",
            *([f"{'':{width}}  {_record_of(skill)}"] if skill.uses else []),
        ]
    return "\n".join(lines) or "There are no skills."


def _show_one(skill: SkillView) -> str:
    facts = [
        show_skills([skill]),
        skill.path,
        (f"From {skill.source} {skill.version}".strip() if skill.source else ""),
    ]
    facts.append(
        f"It counts as outside text. Once you have read it: skills trust {skill.name}"
        if skill.outside
        else ""
    )
    facts.append(f"Files: {', '.join(skill.files)}" if skill.files else "")
    return "\n".join(filter(None, facts)) + f"\n\n{skill.text}".rstrip()


@action("skills.list", [READ], show=show_skills)
async def list_skills(context: Context) -> list[SkillView]:
    """List the skills, with how often each was used and what it saved."""
    return await views(context, await context.app.store.skills.all())


@action("skills.show", [READ], show=_show_one)
async def show(context: Context, name: str, file: str = "") -> SkillView:
    """Show a skill, or one of its files."""
    skill = await find_skill(context.app, name)
    text, files, label = await context.app.store.skills.read(skill, file)
    context.mark(label)
    return replace((await views(context, [skill]))[0], text=text, files=files)


@action("skills.create", [Effect("instruct", "skills")], show=_show_one)
async def create(
    context: Context,
    name: str,
    description: str,
    *,
    body: Annotated[str, about("The instructions. By default, the description, for you to edit.")] = "",
) -> SkillView:
    """Make a skill of your own."""
    skill = await edit.create(context, SkillFile(name, description, body or description), "owner")
    return await show(context, skill.name)


@action("skills.edit", [Effect("instruct", "skills")], show=_show_one)
async def edit_skill(
    context: Context,
    name: str,
    *,
    description: Annotated[str, about("What it does, and when to use it.")] = "",
    body: Annotated[str, about("The instructions.")] = "",
) -> SkillView:
    """Replace a skill's description or instructions. A built-in skill becomes a copy of your own."""
    await edit.rewrite(context, name, description, body)
    return await show(context, name)


@action("skills.pin", [CONTROL], show=show_skills)
async def pin(
    context: Context, name: str, *, no: Annotated[bool, about("Unpin it.")] = False
) -> list[SkillView]:
    """Keep the curator and the background review from changing a skill."""
    skill, store = await find_skill(context.app, name), context.app.store.skills
    await store.record(
        replace((await store.records()).get(skill.name, SkillRecord(skill.name)), pinned=not no)
    )
    return await views(context, [skill])


@action("skills.trust", [CONTROL], show=lambda skills: f"{skills[0].name} now counts as your own text.")
async def trust(context: Context, name: str) -> list[SkillView]:
    """Count a skill that you have read as your own text, so that loading it no longer marks a conversation."""
    skill = await find_skill(context.app, name)
    await context.app.store.files.vouch(str(Path(skill.path).parent.resolve()))
    return await views(context, [skill])
