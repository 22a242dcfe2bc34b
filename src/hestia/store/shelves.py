"""Where a note's name leads on disk, and which names lead nowhere."""

import os
import sys
from pathlib import Path

from hestia.app.folders import require_folder
from hestia.config.config import Config
from hestia.core.citations import whose_page
from hestia.lib.errors import Forbidden, Refused
from hestia.lib.text import any_case


def within(real: Path, root: Path) -> bool:
    """Whether a real path is among a folder's notes: under it, and neither hidden nor Hestia's own data."""
    if not real.is_relative_to(root):
        return False
    inner = real.relative_to(root)
    hidden = any(part.startswith(".") for part in inner.parts)
    return not hidden and not any(os.path.lexists(root / up / "hestia.db") for up in inner.parents)


def locate(config: Config, name: str) -> Path:
    """The real path of a note or a folder of notes, which need not exist."""
    parts = name.split("/")
    odd = "\0\\:" if sys.platform == "win32" else "\0"
    if any(part in ("", ".", "..") for part in parts) or any(sign in name for sign in odd):
        raise Refused(f"{name!r} is not the name of a note.")
    if parts[0] != "vault" and not name.startswith("@"):
        return _descend(config.home.folder, parts)
    if not (root := config.shelves.get(parts[0])):
        raise Refused(f"{parts[0]} is not one of vault.folders.")
    if parts[0] == "vault":
        require_folder(config, "vault")
    core = root / "core"
    real = _descend(core, parts[2:]) if parts[:2] == ["vault", "core"] else _descend(root, parts[1:])
    if not within(real, root):
        raise Forbidden(f"{name} is hidden, or is a link that leaves the folder's notes.")
    if parts[0] == "vault" and whose_page(real.relative_to(root).as_posix()) not in ("", config.home.profile):
        raise Forbidden(f"{name} is among another profile's memory pages.")
    # Under a second name, the shared core could be changed as if it were an ordinary note.
    named, reached = (place[:1] for place in (parts[1:], list(real.relative_to(root).parts)))
    if parts[0] == "vault" and ("".join(named).lower() == "core") != ("".join(reached).lower() == "core"):
        raise Forbidden(f"{name} is a link into or out of the shared core. Use a file in its place.")
    return real


def check_writable(config: Config, name: str, real: Path) -> None:
    vault = config.vault
    inner = (folder for folder in config.shelves.values() if not vault.is_relative_to(folder))
    if name.startswith("@") or (name.startswith("vault/") and any(map(real.is_relative_to, inner))):
        raise Forbidden(f"{name} is in one of vault.folders, which are never changed.")
    # Renaming over a file needs no right to the file itself.
    if real.exists() and not os.access(real, os.W_OK):
        raise Refused(f"{real} is read-only. Allow writing to it first.")


def _descend(path: Path, parts: list[str]) -> Path:
    for part in parts:
        path = any_case(path, part)
    return Path(os.path.realpath(path))
