"""A skill's files as the dashboard shows and saves them, a broken skill's too."""

from msgspec import Struct

from hestia.app.actions import Context, action
from hestia.core.grants import READ, Effect
from hestia.core.ports.notes import revise_note
from hestia.core.skill_file import parse, render
from hestia.core.skills import BUILT_IN
from hestia.lib.errors import Refused
from hestia.lib.merge import merged
from hestia.lib.text import clean, plain_ends
from hestia.skills import edit
from hestia.skills.library import any_skill


class SkillText(Struct, frozen=True):
    text: str
    files: list[str]


@action("skills.open", [READ], callers=("api",))
async def open_skill(context: Context, name: str, file: str = "") -> SkillText:
    """Give a skill's SKILL.md, or another of its files. NAME may be its folder."""
    text, files, label = await context.app.store.skills.read(await any_skill(context.app, name), file)
    context.mark(label)
    return SkillText(text, files)


@action("skills.save", [Effect("instruct", "skills")], callers=("api",))
async def save(context: Context, name: str, base: str, text: str) -> bool:
    """Save a SKILL.md that began as BASE. What has changed in it since then stays. False if nothing changes."""
    skill = await any_skill(context.app, name)
    now, _, label = await context.app.store.skills.read(skill)
    context.mark(label)

    def checked(now: str) -> str:
        whole = merged(base, plain_ends(clean(text)), now)
        render(file := parse(whole, skill.name))
        if file.name != skill.name and not skill.problem:
            raise Refused(
                f"Jobs and cards know this skill as {skill.name}. For another name, make a new one."
            )
        return whole

    if skill.folder == BUILT_IN:
        if changed := (whole := checked(now)) != now:
            await edit.create(context, parse(whole, skill.name), "owner")
        return changed
    notes = context.app.store.notes
    return await revise_note(
        notes=notes, name=skill.note, edit=checked, why="rewrite", by="you", label=context.label
    )
