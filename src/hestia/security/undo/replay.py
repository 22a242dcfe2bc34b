"""Reverses steps, the latest first. It works through a recorder, so an undo can itself be undone."""

import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hestia.core.changes import Step
from hestia.security.undo.content import has_fingerprint, link_or_copy, look, no_link, same_content
from hestia.security.undo.recorder import Recorder

EDITED = "it may have been edited by you or by another program. --force replaces it."
IN_THE_WAY = "something else is there now. --force replaces it."
NOT_KEPT = "its old version was not kept, or has been forgotten."
LINKED = "a link stands in place of its folder."
USED_SINCE = "the repository has been used since. --force takes it back all the same."
NOT_EMPTY = "the folder holds other files now."
_GIT = f"{os.sep}.git"
_GIT_CACHE = re.compile(r"[/\\]\.git[/\\](index$|objects[/\\])")


class _Left(Exception):
    """Says why a step is not reversed."""


def how_to_force(why: str, change: int) -> str:
    return why.replace("--force", f"`undo c{change} --force`")


def without_how_to_force(why: str) -> str:
    """For an interface that has a button for it."""
    return re.sub(r" ?`undo c\d+ --force`[^.]*\.", "", why)


class Replay:
    def __init__(self, recorder: Recorder, force: bool, allowed: Callable[[str], bool]) -> None:
        self.left: dict[str, str] = {}
        """The paths that stay as they are, and why."""
        self._recorder, self._force, self._allowed = recorder, force, allowed
        self._trash = recorder.log.trash
        self._blocked: set[str] = set()
        self._reversed = defaultdict[str, dict[int, int]](dict)
        """By path and by change, when the earliest step that has been reversed there was taken."""
        self._rewritten: dict[int, int] = {}
        """The same by inode."""

    def run(self, steps: Sequence[Step]) -> None:
        for repository in () if self._force else _repositories_used_since(steps):
            change = next(step.change for step in steps if _repository_of(step.path) == repository)
            self.left[repository] = how_to_force(USED_SINCE, change)
            self._blocked.add(repository)
        for step in reversed(steps):
            paths = [step.path, step.to] if step.to else [step.path]
            if self._blocked and any(above in self._blocked for path in paths for above in _and_above(path)):
                self._blocked.update(paths)
                continue
            self._recorder.log.write("undoing", step.id)
            try:
                self._reverse(step, paths)
            except (_Left, OSError) as error:
                self._recorder.log.write("left", step.id)
                why = str(error) if isinstance(error, _Left) else f"{error.strerror}."
                self._leave(paths, how_to_force(why, step.change))
            self._recorder.confirm()

    def _leave(self, paths: list[str], why: str) -> None:
        path = paths[-1]
        if why == NOT_EMPTY:
            if not any(path in _and_above(other) for other in self.left):
                self.left[path] = why
            return
        # Half of a repository's history would be worse than either whole.
        if repository := _repository_of(path):
            path, paths = repository, [repository]
        self.left.setdefault(path, why)
        self._blocked.update(paths)

    def _reverse(self, step: Step, paths: list[str]) -> None:
        for path in paths:
            if not self._allowed(path):
                raise _Left("it is now in a place that Hestia may not change.")
            if os.path.realpath(folder := os.path.dirname(path)) != folder:
                raise _Left(LINKED)
        now = look(paths[-1])
        if step.kind == "rewritten" and now and same_content(self._kept(step), step.path):
            self._set_time(step, now)
            return
        if now and not self._is_unedited(step, paths[-1], now):
            raise _Left(EDITED)
        match step.kind:
            case "made":
                self._unmake(step, now)
            case "removed":
                self._put_back(step, now)
            case "rewritten":
                self._rewrite(step, now)
            case "moved":
                self._move_back(step, now)
            case "mode" if now and not stat.S_ISLNK(now.st_mode):
                self._chmod(step.path, step.mode)
        for path in paths:
            self._reversed[path][step.change] = step.time

    def _is_unedited(self, step: Step, path: str, now: os.stat_result) -> bool:
        # Git touches these whenever it only looks.
        if step.after is None or self._force or _GIT_CACHE.search(path):
            return True
        by_another_name = self._rewritten.get(now.st_ino, step.ended) < step.ended
        return by_another_name or self._overtaken(step, path) or has_fingerprint(path, now, step.after)

    def _overtaken(self, step: Step, path: str) -> bool:
        """Whether a command that ran beside this one changed the path too, which has now been reversed."""
        times = (self._reversed.get(place, {}).items() for place in _and_above(path))
        return any(change != step.change and time < step.ended for some in times for change, time in some)

    def _forces(self, step: Step) -> bool:
        return self._force or self._overtaken(step, step.path)

    def _unmake(self, step: Step, now: os.stat_result | None) -> None:
        if now and stat.S_ISDIR(now.st_mode) != stat.S_ISDIR(step.mode) and not self._forces(step):
            raise _Left(IN_THE_WAY)
        if now and stat.S_ISDIR(now.st_mode) and stat.S_ISDIR(step.mode) and any(Path(step.path).iterdir()):
            raise _Left(NOT_EMPTY)
        if now:
            self._remove(step.path, now)

    def _put_back(self, step: Step, now: os.stat_result | None) -> None:
        if stat.S_ISSOCK(step.mode):
            return
        if stat.S_ISDIR(step.mode):
            if not (now and stat.S_ISDIR(now.st_mode)):
                self._clear(step.path, now, self._forces(step))
                self._make_folder(step.path)
                self._chmod(step.path, step.mode)
            return
        kept = self._kept(step)
        if not (now and same_content(kept, step.path)):
            self._clear(step.path, now, self._forces(step))
            self._recorder.before_create(step.path, stat.S_IFMT(step.mode), new=False)
            link_or_copy(kept, step.path)

    def _rewrite(self, step: Step, now: os.stat_result | None) -> None:
        """In place, so that its hard links and the programs that have it open get the old content too."""
        kept = self._kept(step)
        if not (now and stat.S_ISREG(now.st_mode)):
            if step.after is not None and not self._forces(step):
                raise _Left("it has been removed or replaced since. --force brings the old version back.")
            self._put_back(step, now)
            return
        self._recorder.before_write(step.path)
        with _writable(step.path, now), open(kept, "rb") as old, open(step.path, "wb", opener=no_link) as new:
            shutil.copyfileobj(old, new, 2**20)
        self._set_time(step, now)

    def _set_time(self, step: Step, now: os.stat_result) -> None:
        with suppress(PermissionError):  # Only a file's owner may.
            os.utime(step.path, ns=(now.st_atime_ns, os.lstat(self._kept(step)).st_mtime_ns))
        self._rewritten[now.st_ino] = step.time

    def _move_back(self, step: Step, now: os.stat_result | None) -> None:
        there = look(step.path)
        if not now:
            if there:
                return
            raise _Left("it has been moved or removed since.")
        if there and not self._force:
            raise _Left(f"something else is now at {step.path}, where it came from. --force replaces that.")
        self._clear(step.path, there, force=True)
        self._recorder.before_move(step.to, step.path)
        os.rename(step.to, step.path)
        inside = step.to + os.sep
        for path in [path for path in self._blocked if path.startswith(inside)]:
            self._blocked.add(moved := step.path + path.removeprefix(step.to))
            if path in self.left:
                self.left[moved] = self.left.pop(path)

    def _kept(self, step: Step) -> str:
        if not (step.kept and look(kept := f"{self._trash}/{step.kept}")):
            raise _Left(NOT_KEPT)
        return kept

    def _clear(self, path: str, now: os.stat_result | None, force: bool = False) -> None:
        """Frees a path, in a folder that exists."""
        if now:
            is_empty_folder = stat.S_ISDIR(now.st_mode) and not any(Path(path).iterdir())
            if not (force or is_empty_folder):
                raise _Left(IN_THE_WAY)
            self._remove(path, now)
        elif not look(os.path.dirname(path)):
            self._clear(os.path.dirname(path), None)
            self._make_folder(os.path.dirname(path))

    def _remove(self, path: str, now: os.stat_result) -> None:
        if stat.S_ISDIR(now.st_mode):
            for inner in list(Path(path).iterdir()):
                self._remove(str(inner), inner.lstat())
        self._recorder.before_remove(path)
        (os.rmdir if stat.S_ISDIR(now.st_mode) else os.unlink)(path)
        self._recorder.confirm()

    def _make_folder(self, path: str) -> None:
        self._recorder.before_create(path, stat.S_IFDIR)
        os.mkdir(path)
        self._recorder.confirm()

    def _chmod(self, path: str, mode: int) -> None:
        if os.lstat(path).st_mode != mode:
            self._recorder.before_chmod(path)
            os.chmod(path, stat.S_IMODE(mode))


@contextmanager
def _writable(path: str, info: os.stat_result) -> Iterator[None]:
    if info.st_mode & stat.S_IWUSR:
        yield
        return
    os.chmod(path, stat.S_IMODE(info.st_mode) | stat.S_IWUSR)
    try:
        yield
    finally:
        os.chmod(path, stat.S_IMODE(info.st_mode))


def _and_above(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition(os.sep)[0]


def _repository_of(path: str) -> str:
    top, inside, _ = path.partition(_GIT + os.sep)
    return top + _GIT if inside else ""


def _repositories_used_since(steps: Sequence[Step]) -> Iterator[str]:
    """A later commit or branch may stand on the objects that these steps made."""
    made = {_repository_of(step.path) for step in steps if step.kind == "made" and "objects" in step.path}
    latest = max((max(step.time, step.ended) for step in steps), default=0)
    for repository in made - {""}:
        parts = [Path(repository, "packed-refs"), *Path(repository).glob("refs/**/*")]
        for info in filter(None, (look(str(part)) for part in parts)):
            if stat.S_ISREG(info.st_mode) and info.st_mtime_ns > latest:
                yield repository
                break
