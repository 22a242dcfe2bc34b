"""Brings a profile's folder into being, whole or not at all."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from hestia.app.actions import App
from hestia.core.citations import pages_of
from hestia.core.ports.store import new_id
from hestia.lib.errors import Refused
from hestia.lib.home import Home, is_profile_name
from hestia.lib.lock import locked_async
from hestia.lib.text import File, replace_file
from hestia.schedules.profile_file import keep_in_step

_RESERVED = ("default", "hestia", "owner", "all", "everyone", "none", "con", "prn", "aux", "nul")


def free_home(root: Path, name: str) -> Home:
    if not is_profile_name(name):
        raise Refused(
            f"{name[:60]!r} cannot name a profile. Use up to 40 small letters, digits, - and _, "
            "beginning with a letter."
        )
    if name in _RESERVED:
        raise Refused(f"The name {name} is reserved. Choose another.")
    if os.path.lexists((home := Home(root, name)).folder):
        raise Refused(f"The profile {name} exists already. Choose another name.")
    return home


def write(path: Path, file: File) -> None:
    replace_file(path, file.data)
    path.chmod(0o700 if file.executable else 0o600)


def trash_for(app: App, name: str) -> Path:
    return app.home.root / "trash" / f"{name}-{app.clock.now():%Y-%m-%d}-{new_id(2)}"


async def retire(app: App, home: Home, trash: Path) -> None:
    """Sets aside all that a profile has outside its folder. Its files go to `trash`."""
    root, name = home.root, home.profile
    files = {root / "displaced" / name: trash / "displaced"}
    files |= {path: trash / "channels" / path.name for path in root.glob(f"channels/*@{name}")}
    files[app.config.vault / pages_of(name)] = trash / "pages"
    for session in await app.store.board.remove_profile(name):
        files[home.results(session)] = trash / "results" / session
        files[home.guests / session] = trash / "guests" / session
    await asyncio.to_thread(_clear_away, home, files)


def _clear_away(home: Home, files: Mapping[Path, Path]) -> None:
    root, name = home.root, home.profile
    for path, to in files.items():
        if os.path.lexists(path):
            to.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, to)
    shutil.rmtree(Home(root, name).caches, ignore_errors=True)
    (home.run / f"pruning-{name}").unlink(missing_ok=True)
    for path in home.run.glob(f"{home.profile}.*"):
        # The daemon's own files, such as daemon.lock, would match a profile of that name.
        if path.is_dir():
            shutil.rmtree(path)
        elif path.suffix != ".lock" and path.name != "daemon.json":
            path.unlink()


@asynccontextmanager
async def new_profile(app: App, name: str, files: Mapping[str, File], description: str) -> AsyncIterator[App]:
    """Gives the new profile's app. If the block fails, the profile is taken away again."""
    async with locked_async(app.home.run / "profiles.lock"):
        home = free_home(app.home.root, name)
        # A folder that was deleted by hand leaves its history, jobs and tokens behind.
        await retire(app, home, trash_for(app, name))
        await app.store.files.vouch(str(home.folder.resolve()))
        replace_file(home.birth, new_id().encode())
        draft = home.folder.with_name(f".{name}.{new_id()}")
        draft.mkdir(0o700, parents=True)
        try:
            for path, file in {".env": File(b""), **files}.items():
                await asyncio.to_thread(write, draft / path, file)
            for folder in ("skills", "memories"):
                (draft / folder).mkdir(exist_ok=True)
            draft = draft.rename(home.folder)
            made = app.profiles.app(name)
            if description:
                await made.config.set_async({"description": description})
            yield made
            await keep_in_step(made)
        except BaseException:
            await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)
            await app.store.board.remove_profile(name)
            raise
    app.daemon.wake()
