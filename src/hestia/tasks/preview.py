"""What a staged change would do to standing instructions, found by rehearsing it with nothing written."""

from typing import Any

from msgspec.structs import asdict

from hestia.app.actions import Context
from hestia.core.skills import BUILT_IN
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.text import decode, plain_ends
from hestia.memory.history import diff
from hestia.security.paths import writable
from hestia.tasks.rehearsal import NotARead, Rehearsal
from hestia.tools.editing import appended, patched, rewritten
from hestia.tools.files import content_of

# These reach the disk through the store alone, so a rehearsal holds all that they do.
_REHEARSED = (
    "memory",
    "memory.add",
    "memory.pin",
    "memory.unpin",
    "memory.replace",
    "memory.remove",
    "vault",
    "skill_manage",
    "skills.create",
    "skills.edit",
    "learn.skill",
    "learn.patch",
    "learn.lesson",
    "lessons.add",
    "lessons.remove",
    "lessons.move",
)


async def rehearsed(asker: Context, name: str, arguments: dict[str, Any]) -> str:
    """A unified diff, or what an undo would take back. Empty for other calls, and one that can no longer be made."""
    rehearsal = Rehearsal(asker)
    context = rehearsal.context
    try:
        action = context.app.actions.get(name)
        given = asdict(action.validate(arguments))
        if name in ("write_file", "patch"):
            return _of_file(context, given)
        if name in ("curator.merge", "curator.retire"):
            return await _of_curator(context, given)
        if action.preview:
            return str(await action.preview(context, **given))
        if name in _REHEARSED:
            await action.run(context, **given)
    except NotARead:
        return ""
    except (HestiaError, OSError):
        pass  # What was drafted still stands, as when a new skill is then looked for on the disk.
    changes = (await rehearsal.drafts()).items()
    return "\n".join([diff(note, old or await _built_in(context, note), new) for note, (old, new) in changes])


async def _of_curator(context: Context, given: dict[str, Any]) -> str:
    """These also move folders and end facts, which a rehearsal would refuse."""
    from hestia.learning.curator import skills, tidy

    if "keep" in given:
        changes = await skills.merge_preview(context, **given)
    elif given["fact"]:
        changes = [(f"fact {given['fact']}", (await context.app.store.facts.get(given["fact"])).text, "")]
    else:
        old = (await context.app.store.notes.read(given["note"]))[0]
        changes = [(given["note"], old, tidy.without(old, given["text"]))]
    return "\n".join(diff(*change) for change in changes)


async def _built_in(context: Context, note: str) -> str:
    """A change to a built-in skill makes a copy, and only what differs in that is of interest."""
    skills = context.app.store.skills
    for skill in await skills.all():
        if skill.folder == BUILT_IN and note == f"skills/{skill.name}/SKILL.md":
            return (await skills.read(skill))[0]
    return ""


def _of_file(context: Context, given: dict[str, Any]) -> str:
    path = writable(context, given["path"])
    old = content_of(path) or b""
    encoding = given.get("encoding", "")
    if "content" in given:
        edit = appended if given.get("append") else rewritten
        new, form = edit(old, path.name, given["content"], encoding)
    elif given["old_string"]:
        change = (given["old_string"], given["new_string"], given["replace_all"], encoding)
        new, form, _ = patched(old, path.name, *change)
    else:
        return ""
    try:
        before = decode(old, path.name, encoding)[0]
    except Refused:  # It is to be saved in another encoding than it has.
        before = decode(old, path.name)[0]
    return diff(str(path), before, plain_ends(form.read(new)))
