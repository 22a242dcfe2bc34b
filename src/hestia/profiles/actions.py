"""Agents of your own, each with its identity, notes, jobs and keys."""

import asyncio
from pathlib import Path
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App, Context, about, action
from hestia.app.reach import require_whole_home
from hestia.config.settings import MEMORY_OPTIONS
from hestia.core.grants import CONTROL, READ
from hestia.core.labels import OUTSIDE
from hestia.core.ports.notes import revise_note
from hestia.day.shared_reviews import in_words, make_shareable
from hestia.lib.encoding import any_text
from hestia.lib.errors import DidYouMean, Refused
from hestia.lib.home import ACTIVE, sticky_profile
from hestia.lib.lock import locked_async
from hestia.lib.merge import merged
from hestia.lib.text import File, replace_file, shorten
from hestia.lib.variables import names_in
from hestia.profiles.folders import new_profile, retire, trash_for
from hestia.profiles.launcher import add_launcher, launcher_of
from hestia.sharing.contents import is_instruction

NoCommand = Annotated[bool, about("Do not put a command of its name in ~/.local/bin.")]


class ProfileView(Struct, frozen=True):
    name: str
    description: str
    model: str | None
    folder: str
    command: str | None
    active: bool
    """Whether it is the one that a plain `hestia` uses."""
    problem: str | None = None
    notes: list[str] = []


def view_of(app: App, notes: list[str] | None = None) -> ProfileView:
    home, description, model, problem = app.home, "", None, None
    try:
        description, model = app.config.settings.description or "", app.config.settings.model.default
    except Refused as error:
        problem = str(error)
    command, active = launcher_of(home), sticky_profile(home.root) == home.profile
    return ProfileView(
        name=home.profile,
        description=description,
        model=model,
        folder=str(home.folder),
        command=str(command) if command else None,
        active=active,
        problem=problem,
        notes=notes or [],
    )


def show_profile(view: ProfileView) -> str:
    facts = {"About": view.description, "Model": view.model, "Folder": view.folder, "Command": view.command}
    lines = [f"  {name:8} {value}" for name, value in (facts | {"Problem": view.problem}).items() if value]
    return "\n".join([view.name, *lines, *view.notes])


def _show_all(views: list[ProfileView]) -> str:
    width = max(len(view.name) for view in views)
    rows = (
        f"{'*' if v.active else ' '} {v.name:{width}}  {v.model or '-'}  {v.problem or shorten(v.description, 70)}"
        for v in views
    )
    return "\n".join(row.rstrip() for row in rows)


@action("profile.list", [READ], show=_show_all)
async def list_profiles(context: Context) -> list[ProfileView]:
    """List the profiles. A star marks the one that a plain `hestia` uses."""
    profiles = context.app.profiles
    return [view_of(profiles.app(name)) for name in profiles.names()]


@action("profile.show", [READ], show=show_profile)
async def show(context: Context, name: str = "") -> ProfileView:
    """Show a profile, by default the one in use."""
    return view_of(context.app.profiles.app(name) if name else context.app)


@action("profile.create", [CONTROL], callers=("cli", "api"), show=show_profile)
async def create(
    context: Context,
    name: str,
    *,
    description: Annotated[str, about("What it is good at. Unassigned cards go by it.")] = "",
    clone_from: Annotated[str, about("Copy this profile's identity, skills, scripts and settings.")] = "",
    no_command: NoCommand = False,
) -> ProfileView:
    """Make a profile. It uses the default profile's model until it is given its own."""
    require_whole_home(context)
    soul = Path(__file__).with_name("soul.md").read_text("utf-8").format(name=name, description=description)
    files, notes = {"SOUL.md": File(soul.replace(" \n", "\n").encode())}, list[str]()
    keys: dict[str, str] = {}
    if clone_from:
        copied, keys, notes = await asyncio.to_thread(_copy_of, context.app.profiles.app(clone_from))
        files |= copied
    async with new_profile(context.app, name, files, description) as app:
        if clone_from:
            await _copy_origins(context.app.profiles.app(clone_from), app, list(files))
            if app.config.settings.memory.outside:  # Two profiles would share one space, with nobody asked.
                await app.config.set_async({f"memory.{key}": None for key in ("provider", *MEMORY_OPTIONS)})
                notes.append(f"The memory provider is not copied: {app.home.command} memory setup")
        await asyncio.to_thread(app.config.stored.put, keys, context.app.config.settings.secrets.keyring)
        notes.append(f"Its identity is in {app.home.folder / 'SOUL.md'}.")
        notes += in_words(await make_shareable(context))
    return view_of(app, notes if no_command else [*notes, add_launcher(app.home)])


async def _copy_origins(source: App, app: App, paths: list[str]) -> None:
    """A copy of outside text is outside text, and a copy of an installed skill is installed."""
    old, new = source.home.folder.resolve(), app.home.folder.resolve()
    marked = [path for path in paths if "/" in path and await source.store.files.marked([str(old / path)])]
    await app.store.files.mark([str(new / path) for path in marked], OUTSIDE)
    for record in (await source.store.skills.records()).values():
        if record.origin == "installed":
            await app.store.skills.record(record)


def _copy_of(app: App) -> tuple[dict[str, File], dict[str, str], list[str]]:
    from hestia.sharing.sources import read_folder

    contents = read_folder(app.home.folder)
    files = {path: file for path, file in contents.files.items() if is_instruction(path)}
    # The default's settings are inherited anyway. Another's come with the keys that its models need.
    if app.home.profile != "default" and (settings := contents.files.get("config.yaml")):
        names = set(names_in(any_text(settings.data)[0]))
        return files | {"config.yaml": settings}, app.config.model_keys(names), contents.notes
    return files, {}, contents.notes


@action("profile.identity", [CONTROL], callers=("api",))
async def save_identity(
    context: Context, text: str, base: Annotated[str, about("The text that the edit began from.")]
) -> str:
    """Change this profile's SOUL.md, together with whatever has changed in it meanwhile."""
    notes = context.app.store.notes
    await revise_note(notes, "SOUL.md", lambda now: merged(base, text, now), "edit", "you", context.label)
    return (await notes.read("SOUL.md"))[0]


@action("profile.use", [CONTROL], callers=("cli",), show=lambda view: f"`hestia` now means {view.name}.")
async def use(context: Context, name: str) -> ProfileView:
    """Choose the profile that a plain `hestia` uses. -p and HESTIA_PROFILE still win."""
    app = context.app.profiles.app(name)
    replace_file(app.home.root / ACTIVE, f"{name}\n".encode())
    return view_of(app)


@action("profile.delete", [CONTROL], callers=("cli", "api"), show=lambda view: view.notes[0])
async def delete(
    context: Context, name: str, *, yes: Annotated[bool, about("Do not ask first.")] = False
) -> ProfileView:
    """Stop a profile's work, and move its folder to the trash. Its open cards go back to the board."""
    require_whole_home(context)
    if name == "default":
        raise Refused("The default profile holds what all profiles share, so it cannot be deleted.")
    app = context.app.profiles.app(name)
    home, view = app.home, view_of(app)
    if not yes:
        raise DidYouMean(
            f"Deleting {name} ends its jobs, goals and tokens, closes its history, and moves its folder to "
            f"{home.root / 'trash'}.",
            {"yes": True},
            f"Delete {name}?",
            " --yes confirms that.",
        )
    trash = trash_for(app, name)
    async with locked_async(home.run / "profiles.lock"):
        trash.parent.mkdir(0o700, exist_ok=True)
        home.folder.rename(trash)
        await retire(context.app, home, trash)
        if view.active:
            (home.root / ACTIVE).unlink(missing_ok=True)
        if launcher := launcher_of(home):
            launcher.unlink()
    app.daemon.wake()
    notes = [f"Deleted {name}. Its folder is now {trash}."]
    return replace(view, folder=str(trash), command=None, active=False, notes=notes)
