"""Installing, updating and removing skills. Nothing is active before the owner has said yes to a review."""

import asyncio
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App, Context, about, action
from hestia.core.grants import CONTROL, READ
from hestia.core.labels import OUTSIDE
from hestia.core.skill_file import slug
from hestia.core.skills import BUILT_IN, Skill, SkillRecord
from hestia.lib.errors import DidYouMean, NotFound, Refused
from hestia.lib.text import File
from hestia.skills.attached import skills_in_use
from hestia.skills.library import any_skill
from hestia.skills.registry.catalog import source_named
from hestia.skills.registry.fetch import Offer, digest, digests, fetch
from hestia.skills.registry.review import Review, differences, review, show_review
from hestia.skills.registry.source import Source, source_of

Yes = Annotated[bool, about("Do not ask.")]
Full = Annotated[bool, about("Leave nothing out of the review.")]
Expect = Annotated[str, about("Go on only if the source is still what the review with this code showed.")]


class Installed(Struct, frozen=True):
    skills: list[Review]
    notes: list[str]
    full: bool = False


class _Step(Struct, frozen=True):
    offer: Offer
    folder: str
    record: SkillRecord
    files: dict[str, File | None]
    changes: list[str] = []


def _show(done: Installed) -> str:
    most = 10**6 if done.full else 15 if len(done.skills) < 4 else 3
    return "\n\n".join([*(show_review(one, most) for one in done.skills), "\n".join(done.notes)]).strip()


@action("skills.install", [CONTROL], show=_show)
async def install(
    context: Context,
    source: str,
    *,
    skill: Annotated[
        tuple[str, ...], about("Only this one of the source's skills. Repeat it for more.")
    ] = (),
    yes: Yes = False,
    full: Full = False,
    expect: Expect = "",
) -> Installed:
    """Install from OWNER/REPOSITORY[/PATH], an address, a folder or an archive, or by a name that search gave."""
    steps, notes = await _steps(context, source, skill)
    done = Installed([], notes, full)
    return await _apply(app=context.app, verb="Install", steps=steps, done=done, yes=yes, expect=expect)


async def _steps(context: Context, source: str, skill: tuple[str, ...]) -> tuple[list[_Step], list[str]]:
    app = context.app
    context.mark(OUTSIDE)
    offers, notes = await asyncio.to_thread(fetch, await source_named(context, source))
    names, wanted = [offer.skill.name for offer in offers], set(map(slug, skill))
    if missing := sorted(wanted - set(names)):
        raise NotFound(f"The source has no skill {missing[0]!r}. It has: {', '.join(names[:50])}.")
    present, records, steps = await app.store.skills.all(), await app.store.skills.records(), []
    for offer in (offer for offer in offers if not wanted or offer.skill.name in wanted):
        name, folder = offer.skill.name, f"skills/{offer.skill.name}"
        twins = [s for s in present if s.name == name or f"{s.folder.lower()}/".startswith(f"{folder}/")]
        if all(twin.folder == BUILT_IN for twin in twins) and not await app.store.archive.files(folder):
            if twins:
                notes.append(f"{name} takes the place of the built-in skill of that name.")
            steps.append(
                _Step(offer, folder, SkillRecord(name, "installed", app.clock.now()), {**offer.files})
            )
        elif name in records and records[name].source == str(offer.source):
            notes.append(f"{name} is installed already. `{app.home.command} skills update` renews it.")
        elif len(wanted or offers) == 1:
            raise Refused(f"You have a skill or a folder named {name} already. Remove it first.")
        else:
            notes.append(f"{name} was left out: you have a skill or a folder of that name.")
    return steps, notes


class Inspected(Struct, frozen=True):
    text: str
    code: str
    """What to pass as `expect`. Empty if there is nothing to install."""
    skills: list[str] = []


@action("skills.inspect", [READ], callers=("api",))
async def inspect(context: Context, source: str, *, skill: tuple[str, ...] = ()) -> Inspected:
    """Show what an install would bring, and what it asks to run."""
    steps, notes = await _steps(context, source, skill)
    done = Installed([], notes)
    try:
        await _apply(app=context.app, verb="Install", steps=steps, done=done, yes=False, expect="")
    except DidYouMean as review:
        names = [step.record.name for step in steps]
        return Inspected(str(review).rpartition("\n\n")[0], str(review.arguments["expect"]), names)
    return Inspected(_show(done), "")


@action("skills.update", [CONTROL], show=_show)
async def update(
    context: Context,
    name: str = "",
    *,
    overwrite: Annotated[bool, about("Take the source's files over your edits, which are archived.")] = False,
    yes: Yes = False,
    full: Full = False,
    expect: Expect = "",
) -> Installed:
    """Bring an installed skill, or all of them, up to date. Your own edits stay."""
    app, notes, steps = context.app, list[str](), []
    context.mark(OUTSIDE)
    records, groups = await app.store.skills.records(), dict[Source, list[tuple[Skill, Source]]]()
    for skill in [await any_skill(app, name)] if name else await app.store.skills.all():
        if skill.folder != BUILT_IN and skill.name in records and records[skill.name].origin == "installed":
            try:
                source = source_of(records[skill.name].source, context.folder)
                groups.setdefault(replace(source, path=""), []).append((skill, source))
            except NotFound as error:
                notes.append(f"{skill.name} was not updated. {error}")
        elif name:
            raise Refused(
                f"{skill.name} was not installed from anywhere, so there is nothing to update from."
            )
    for whole, skills in groups.items():
        try:
            offers = (await asyncio.to_thread(fetch, skills[0][1] if len(skills) == 1 else whole))[0]
        except Refused as error:
            if len(groups) == 1:
                raise
            notes.append(f"{whole} was passed over. {error}")
            continue
        for skill, source in skills:
            if offer := next((o for o in offers if o.skill.name == skill.name), None):
                steps += await _renewal(
                    app=app,
                    skill=skill,
                    record=records[skill.name],
                    offer=offer,
                    overwrite=overwrite,
                    notes=notes,
                )
            else:
                notes.append(f"{source} no longer has {skill.name}. Yours stays as it is.")
    if not steps and not notes:
        notes.append("All is up to date." if groups else "No skill is installed.")
    return await _apply(
        app=app, verb="Update", steps=steps, done=Installed([], notes, full), yes=yes, expect=expect
    )


async def _renewal(
    app: App, skill: Skill, record: SkillRecord, offer: Offer, overwrite: bool, notes: list[str]
) -> list[_Step]:
    files = await app.store.archive.files(skill.folder)
    old, new, present, changes = record.files, offer.digests, digests(files), {}
    for name in sorted(old.keys() | new.keys()):
        if new.get(name) == present.get(name):
            continue
        if overwrite or present.get(name) == old.get(name):
            changes[name] = offer.files.get(name)
        elif new.get(name) != old.get(name):
            notes.append(
                f"{skill.name}: your edit of {name} stays, though the source changed it too. --overwrite takes theirs."
            )
    return [_Step(offer, skill.folder, record, changes, differences(files, changes))] if changes else []


async def _apply(
    app: App, verb: str, steps: list[_Step], done: Installed, yes: bool, expect: str
) -> Installed:
    reviews = await asyncio.to_thread(lambda: [replace(review(s.offer), changes=s.changes) for s in steps])
    done, count = replace(done, skills=reviews), f"{len(steps):,} skill{'s' if len(steps) != 1 else ''}"
    code = digest([(step.folder, step.offer.digests, sorted(step.files)) for step in steps])[:16]
    if expect and expect != code:
        raise Refused("The source has changed since it was reviewed. Nothing was changed; look at it again.")
    if steps and not yes:
        raise DidYouMean(
            f"{_show(done)}\n\nNothing is active yet.",
            {"yes": True, "expect": code},
            f"{verb} {count}?",
            f" To go on with just this: --yes --expect {code}",
        )
    for step in steps:
        offer = step.offer
        record = replace(step.record, source=str(offer.source), version=offer.version, files=offer.digests)
        await app.store.archive.change(step.folder, step.files, record, OUTSIDE, "replaced by an update")
    which = steps[0].record.name if len(steps) == 1 else "NAME"
    said = (
        f"{verb.removesuffix('e')}ed {count}. An installed skill is offered by its name alone and counts as "
        f"outside text, until you have read it and said: {app.home.command} skills trust {which}"
    )
    return replace(done, notes=[*done.notes, *([said] if steps else [])])


class Removed(Struct, frozen=True):
    name: str
    undo: str


@action("skills.remove", [CONTROL], show=lambda done: f"Removed {done.name}. To bring it back: {done.undo}")
async def remove(
    context: Context, name: str, *, yes: Annotated[bool, about("Even if a job or a card names it.")] = False
) -> Removed:
    """Move a skill to the archive."""
    app = context.app
    skill = await any_skill(app, name)
    if skill.folder == BUILT_IN:
        raise Refused(f"{skill.name} comes with Hestia. `skills edit` puts one of your own in its place.")
    if not yes and (user := (await skills_in_use(app)).get(skill.name)):
        flags = " --yes removes it anyway."
        raise DidYouMean(f"{skill.name} is named by {user}.", {"yes": True}, "Remove it?", flags)
    await app.store.archive.put_away(skill.folder, skill.name, "removed by you")
    return Removed(skill.name, f"{app.home.command} curator restore {skill.name}")
