"""Looks into what is never changed: archives, PDFs, git histories and a workspace outside the home."""

import math
import os
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from hestia.core.ports.erasure import Trace
from hestia.lib.errors import Refused, explain
from hestia.lib.text import clean
from hestia.store.erasing.passages import Finder
from hestia.store.erasing.words import spellings

_ARCHIVES = (".tar", ".tgz", ".gz", ".bz2", ".xz")


class _OutOfTime(Exception):
    pass


def _keep_to(until: float) -> None:
    if time.monotonic() >= until:
        raise _OutOfTime


def search_workspace(
    root: Path, skip: Collection[str], finder: Finder, text: str, seconds: float
) -> Iterator[Trace]:
    until = time.monotonic() + seconds
    try:
        for parent, folders, files in os.walk(root):
            paths = [Path(parent, name) for name in sorted(folders + files)]
            folders[:] = [name for name in folders if name != ".git" and str(Path(parent, name)) not in skip]
            for path in paths:
                _keep_to(until)
                if trace := _in_workspace(path, text, finder, until):
                    yield trace
        _keep_to(until)
    except _OutOfTime:
        told = f"Only part of it was searched, for {seconds:g} seconds. Search the rest yourself."
        yield Trace("workspace", clean(str(root)), told)


def _in_workspace(path: Path, text: str, finder: Finder, until: float) -> Trace | None:
    place = clean(str(path))
    try:
        if path.name == ".git":
            return history(path, text, until - time.monotonic())
        if finder.passages(path.name):
            return Trace("workspace", place, "Its name holds it.")
        if not path.is_symlink() and path.is_file() and holds(path, finder, until):
            return Trace("workspace", place, "It is outside the home.")
    except OSError as error:
        return Trace("workspace", place, f"It could not be searched. {explain(error)}")
    return None


def holds(path: Path, finder: Finder, until: float = math.inf) -> bool:
    """Looks inside archives and PDFs too. Encrypted ones show nothing."""
    import tarfile
    import zipfile

    with suppress(Refused, RuntimeError, EOFError, zipfile.BadZipFile, tarfile.TarError):
        if path.suffix.lower() == ".pdf":
            from hestia.store.documents import passages

            return any(finder.passages(passage.text) for passage in passages(path))
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                return any(_in_stream(zipped.open(member), finder, until) for member in zipped.infolist())
        if path.suffix.lower() in _ARCHIVES and tarfile.is_tarfile(path):
            with tarfile.open(path) as tarred:
                return any(
                    _in_stream(file, finder, until) for file in map(tarred.extractfile, tarred) if file
                )
    with path.open("rb") as file:
        return _in_stream(file, finder, until)


def _in_stream(file: IO[bytes], finder: Finder, until: float) -> bool:
    tail = b""
    for _ in range(2048):  # 8 GB, which bounds an archive that unpacks without end.
        _keep_to(until)
        if not (piece := file.read(4 * 2**20)):
            break
        data = (tail + piece).replace(b"\0", b"")
        if finder.may_hold(data) and finder.passages(data.decode("utf-8", "replace")):
            return True
        tail = piece[-4096:]
    return False


def history(git: Path, text: str, seconds: float = 120) -> Trace | None:
    """Whether a git repository's past holds the text."""
    from hestia.lib.git import run_git

    command = ["-c", "safe.directory=*", "--git-dir", str(git), "log", "--all", "--no-textconv"]
    command += ["--no-ext-diff", "--no-show-signature", "-1", "--format=%h", "-i", "--pickaxe-regex"]
    command += ["-S" + "".join(map(_for_git, text))]
    try:
        commit = run_git(*command, timeout=seconds).stdout.decode().strip()
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return Trace("backups", str(git), "Its history could not be searched.")
    return Trace("backups", str(git), f"Its history, as in commit {commit}.") if commit else None


def _for_git(sign: str) -> str:
    """Alternatives, since a class of such letters would depend on the locale."""
    if sign.isalpha():
        return f"({'|'.join(dict.fromkeys([sign, sign.lower(), sign.upper(), *spellings(sign)]))})"
    return ("\\" if sign in ".[\\()*+?{|^$" else "") + sign
