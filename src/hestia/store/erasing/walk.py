"""The files of a home and its vault, each with its layer and with what `forget` may do to it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from hestia.core.citations import whose_page
from hestia.lib.home import Home

_COPY = re.compile(r"(?i)\.(bak|backup|old|orig|zip|tar|tgz|gz|bz2|xz|db|sqlite3?)$|~$")
_PROSE = (".md", ".markdown", ".txt")
_APP_FOLDER = re.compile(r"(^|/)(\.[^/]+|node_modules|scripts|__pycache__)/")
_LAYERS = {"memories": "notes", "soul.md": "identity", "lessons": "lessons", "skills": "skills"}
_RECORDS = ("logs", "results", "run", ".history")
_OWN_BACKUP = re.compile(
    r"hestia-pieces-.*|\.hestia-.*|\.incoming.*|replaced-.*|hestia.*\.(zip|db)|rescued\.db|before-upgrade-.*|.*\.json"
)
Treatment = Literal["memory", "own", "record", "calendar", "folder", "never"]
"""Entries that Hestia keeps; the owner's own prose; running text; events; a name alone; or only to be named."""


class File(NamedTuple):
    path: str
    name: str
    """Under the home or its shelf, and the same in a backup."""
    layer: str
    treatment: Treatment
    why: str = ""
    """It is never changed."""
    profile: str = ""
    """Whose it is, if another profile's."""


def files_of(home: Home, shelves: Mapping[str, str], owner_of: Callable[[str], str]) -> Iterator[File]:
    """Each folder comes after what is in it, so that it can be renamed. `owner_of` gives a session's profile."""
    seen = set[str]()
    for shelf, root in shelves.items():
        for path, name, is_folder in _walk(root, home, seen):
            yield _on_shelf(path, shelf, name, is_folder, home.profile)
    mine = "" if home.folder == home.root else f"profiles/{home.profile}/"
    linked = [
        (str(link.resolve()), f"{mine}{link.name}/")
        for link in (home.folder / "memories", home.folder)
        if link.is_symlink()
    ]
    for root, under in (*linked, (str(home.root), "")):
        for path, name, is_folder in _walk(root, home, seen):
            whole = (mine if root == str(home.folder.resolve()) and under else under) + name
            yield _in_home(path, whole, is_folder, home.profile, owner_of)


def _on_shelf(path: str, shelf: str, name: str, is_folder: bool, profile: str) -> File:
    whole = f"{shelf}/{name}"
    if shelf != "vault":
        return File(path, whole, "vault", "never", "Its folder is read-only.")
    if (owner := whose_page(name)) not in ("", profile):
        return File(path, whole, "vault", "never", profile=owner)
    if is_folder:
        fixed = name.lower() == "core" or _APP_FOLDER.search(f"{name}/")
        return File(path, whole, "vault", "never" if fixed else "folder", "Its name holds it.")
    if why := _why_never(name.removeprefix(".trash/")):
        return File(path, whole, "vault", "never", why)
    return File(path, whole, "vault", "memory" if name.lower().startswith("core/") else "own")


def _why_never(name: str) -> str:
    if name.lower().endswith(_PROSE) and not _APP_FOLDER.search(name):
        return ""
    return "A copy." if _COPY.search(name) else "Code, data and an app's files are never rewritten."


def _in_home(path: str, name: str, is_folder: bool, profile: str, owner_of: Callable[[str], str]) -> File:
    owner, inner = "default", name
    match name.split("/", 2):
        case ["profiles", who, inner]:
            owner = who
        case ["trash", _, inner]:
            owner = ""
        case ["results", session, *_]:
            owner = owner_of(session)
        case ["run", day, *_]:
            owner = day.removesuffix(".day")
        case ["profiles" | "logs" | "workspace" | "backups" | "trash" | "run" | "results", *_]:
            owner = ""
    top = inner.partition("/")[0].lower()
    layer = (
        "trash"
        if name.startswith("trash/")
        else _LAYERS.get(top, top if top in ("logs", "backups") else "files")
    )
    if owner not in ("", profile):
        return File(path, name, layer, "never", profile=owner)
    if is_folder:
        named = top in ("lessons", "skills") and "/" in inner
        return File(path, name, layer, "folder" if named else "never", "Its name holds it.")
    if top in _RECORDS or re.fullmatch(r"archive/(reports/.*|\d+/kept\.json)", inner):
        return File(path, name, layer, "record")
    if name.lower().endswith((".ics", ".vcf")) and top not in ("workspace", "skills"):
        return File(path, name, "calendar", "calendar")
    if inner in ("config.yaml", ".env", ".secrets.json"):
        return File(path, name, layer, "never", "A setting or a key.")
    if why := _why_never(inner) or ("A copy." if top == "backups" else ""):
        return File(path, name, layer, "never", why)
    return File(
        path,
        name,
        "skills" if top == "archive" else layer,
        "memory" if top in (*_LAYERS, "archive") else "own",
    )


def _walk(root: str, home: Home, seen: set[str]) -> Iterator[tuple[str, str, bool]]:
    # The trash is searched by its rows in the journal, and the caches are emptied.
    passed = {str(home.displaced.parent), str(home.caches.parent)}
    top, run, backups = str(home.root), str(home.run), str(home.root / "backups")

    def under(folder: str, prefix: str) -> Iterator[tuple[str, str, bool]]:
        if folder in seen or folder in passed:
            return
        seen.add(folder)
        try:
            with os.scandir(folder) as listing:
                found = list(listing)
        except FileNotFoundError:
            return
        except OSError:
            yield folder, prefix.rstrip("/"), False  # Reading it says why.
            return
        for one in found:
            name = one.name
            # Opening a live database as a file would drop this process's locks on it.
            if (
                folder == top
                and name.startswith(("hestia.db", "index."))
                and not re.search(r"\.(bak|old)", name)
            ):
                continue
            if (folder == run and not name.endswith(".day")) or (
                folder == backups and _OWN_BACKUP.fullmatch(name)
            ):
                continue
            if name == ".git":
                yield one.path, prefix + name, False
            elif one.is_dir(follow_symlinks=False):
                yield from under(one.path, f"{prefix}{name}/")
                yield one.path, prefix + name, True
            elif one.is_file(follow_symlinks=folder.endswith("memories") or name == "SOUL.md"):
                yield one.path, prefix + name, False

    return under(root, "")
