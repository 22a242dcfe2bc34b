"""The workspace's files, for a client that has no disk in common with the daemon."""

import asyncio
import mimetypes
import re
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from msgspec import Struct

from hestia.app.actions import Context, action
from hestia.core.grants import READ, Effect
from hestia.core.labels import OUTSIDE
from hestia.lib.clock import local
from hestia.lib.encoding import SETTING_ADVICE
from hestia.lib.errors import Forbidden, NotFound, Refused
from hestia.lib.masks import masked
from hestia.lib.text import clean, decode, replace_file
from hestia.security.paths import readable, writable

MAX_BYTES = 20 * 2**20
_TEXT_BYTES = 2**20
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


class Entry(Struct, frozen=True):
    path: str
    folder: bool
    size: int
    changed: datetime


class Content(Struct, frozen=True):
    path: str
    media_type: str
    text: str | None
    data: bytes
    """Empty for a text."""
    guess: str = ""
    """Names the text's encoding, if that was guessed."""
    masked: bool = False
    """The text has masks in place of secrets."""


def _inside(context: Context, path: str) -> Path:
    real = readable(context, context.app.config.workspace / path)
    if not real.is_relative_to(context.app.config.workspace):
        raise Forbidden(f"{path} is not in the workspace.")
    return real


@action("workspace.list", [READ], callers=("api",))
async def list_folder(context: Context, path: str = "") -> list[Entry]:
    """List a folder of the workspace, its folders first."""
    folder, found = _inside(context, path), []
    for child in folder.iterdir() if folder.is_dir() else ():
        if child.exists() and not child.name.startswith(".") and child.name == clean(child.name):
            info, name = child.stat(), child.relative_to(context.app.config.workspace).as_posix()
            changed = local(datetime.fromtimestamp(info.st_mtime, UTC), context.app.config.zone)
            found.append(Entry(name, child.is_dir(), info.st_size, changed))
    return sorted(found, key=lambda entry: (not entry.folder, entry.path.casefold()))


@action("workspace.read", [READ], callers=("api",))
async def read(context: Context, path: str, encoding: str = "") -> Content:
    """Give a file of the workspace, as text if it is that. ENCODING takes the place of a guess."""
    data, kind = await download(context, path), mimetypes.guess_type(Path(path).name)[0] or ""
    if kind not in _SHOWN and len(data) <= _TEXT_BYTES:
        try:
            text, form = decode(data, path, encoding)
            shown, guess = masked(text), form.guess and f"{form.guess} {SETTING_ADVICE}"
            return Content(path, kind, shown, b"", guess, masked=shown != text)
        except Refused:
            if encoding:
                raise
    # A browser would run some other kinds, with the dashboard's rights.
    return Content(path, kind if kind in _SHOWN else "application/octet-stream", None, data)


@action("workspace.download", [READ], callers=("api",))
async def download(context: Context, path: str) -> bytes:
    """Give a file of the workspace, byte for byte."""
    if not (real := _inside(context, path)).is_file():
        raise NotFound(f"There is no file {path} in the workspace.")
    if real.stat().st_size > MAX_BYTES:
        raise Refused(f"{path} is larger than {MAX_BYTES // 2**20} MB.")
    return await asyncio.to_thread(real.read_bytes)


@action("workspace.upload", [Effect("write", "workspace")], callers=("api",))
async def upload(context: Context, name: str, data: bytes) -> str:
    """Save a file under `received/`, and give its path. It may be anyone's, so it counts as outside text."""
    if len(data) > MAX_BYTES:
        raise Refused(f"{name} is larger than {MAX_BYTES // 2**20} MB.")
    # The number in front also keeps it from being taken for a file such as AGENTS.md.
    name = re.sub(r"[^\w.-]+", "_", name)[-60:].strip("._") or "file"
    path = next(
        f"received/{n}-{name}" for n in count(1) if not _inside(context, f"received/{n}-{name}").exists()
    )
    real = writable(context, _inside(context, path))
    replace_file(real, b"", 0o600)  # Takes the name, which another upload could choose meanwhile.
    await context.app.store.files.mark([str(real)], OUTSIDE)
    await asyncio.to_thread(replace_file, real, data, 0o600)
    return path
