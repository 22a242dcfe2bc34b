"""Turns a command's view of the disk into each sandbox's own language."""

import errno
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from hestia.security.toolchains import system, toolchains
from hestia.security.zones import ELSEWHERE, TEMPORARY, Zone, Zones, inside

CACHE = "/run/cache"
GIT_SETTINGS = "hestia-gitconfig"
"""Its name in the temporary folder."""
_MKTEMP = r"^/private/var/folders/[^/]+/[^/]+/T/tmp\.[A-Za-z0-9]+(/|$)"
"""What a bare `mktemp` makes on macOS, whatever TMPDIR says. The folder cannot be listed for others' names."""


class Mounts(Struct, frozen=True):
    folder: Path
    view: Zones
    """What the command may do under each path. Beyond that it has the system and the toolchains.

    An `owners_script` has the rest of the disk instead.
    """
    network: bool
    owners_script: bool
    closed_ports: tuple[int, ...] = ()
    """Hestia's own, which stay out of reach with the network too."""
    temporary: Path | None = None
    """The real folder that it has as its temporary ones."""
    cache: Path | None = None
    """The real folder of its toolchains' caches. Without one, they end with the command."""
    links: dict[str, str] = {}
    """Other names for paths in view."""
    git_settings: dict[str, str] = {}

    def locate(self, path: str) -> str | None:
        """The real path for one that the command names, if it can change a file there."""
        if self.view.opens_for_writing(path) or self._in_the_rest_of_the_disk(path):
            with suppress(FileNotFoundError, NotADirectoryError):
                if self.view.of_file(path, os.lstat(path)).access == "none":
                    raise PermissionError(errno.EACCES, "it is a hard link to a file that is off limits")
            return path
        if self.temporary and self.view.of(path) is ELSEWHERE:
            for top in TEMPORARY:
                if path.startswith(f"{top}/"):
                    return f"{self.temporary}{path.removeprefix(top)}"
        return None

    def _in_the_rest_of_the_disk(self, path: str) -> bool:
        own = any(inside(path, top) for top in ("/proc", "/sys", "/dev", "/run"))
        return self.owners_script and path.startswith("/") and not own and self.view.of(path) is ELSEWHERE

    @property
    def writable(self) -> Zones:
        """The view, by real paths."""
        return Zones([*self.view, *([Zone(str(self.temporary), "write")] if self.temporary else ())])


def _programs(mounts: Mounts) -> list[Zone]:
    """The system, the toolchains, and the owner's list of files for git to ignore."""
    paths = (*system().folders, *toolchains().folders, mounts.git_settings.get("core.excludesfile", ""))
    return [Zone(path, "read") for path in paths if path and not mounts.view.opens_for_writing(path)]


def bubblewrap(mounts: Mounts, more: Sequence[str] = ()) -> list[str]:
    """The options for `bwrap`, with `more` mounts. Mounts go from the top down, so the nearest one decides."""
    if mounts.owners_script:
        options = {"/": ["--bind", "/", "/"]}
        emptied = {
            real for real in map(os.path.realpath, ("/run", "/var/run", "/sys")) if Path(real).is_dir()
        }
        options |= {path: ["--tmpfs", path] for path in emptied}
        needed = [
            Zone(path, "read") for path in system().folders if any(inside(path, top) for top in emptied)
        ]
        view, sealed = Zones([*needed, *mounts.view]), []
    else:
        options = {path: ["--tmpfs", path] for path in _temporaries()}
        if mounts.temporary:
            options = {path: ["--bind", str(mounts.temporary), path] for path in options}
        options[CACHE] = ["--bind", str(mounts.cache), CACHE] if mounts.cache else ["--tmpfs", CACHE]
        # Nothing may be written to a folder that ends with the command.
        view, sealed = Zones([*_programs(mounts), *mounts.view]), ["/", "/dev"]
        options |= _other_names(mounts, view)
    for zone in view:
        path = zone.path
        if not os.path.exists(path):  # noqa: PTH110 (never raises)
            continue
        above = view.of(Path(path).parent)
        if zone.access != "none":
            options[path] = ["--bind" if zone.access == "write" else "--ro-bind", path, path]
        elif above.access == "none" or (above is ELSEWHERE and not mounts.owners_script):
            if path == str(mounts.folder):
                options[path] = ["--dir", path]
        elif Path(path).is_dir():
            options[path] = ["--tmpfs", path]
            sealed.append(path)
        else:
            options[path] = ["--ro-bind", os.devnull, path]
    options = {path: ["--bind", path, path] for path in pins(mounts, options)} | options
    options |= {"/proc": ["--proc", "/proc"], "/dev": ["--dev", "/dev"]}
    return [
        *isolation(mounts.network),
        *(word for path in sorted(options, key=len) for word in options[path]),
        *more,
        *(word for path in sealed for word in ("--remount-ro", path)),
        *("--chdir", str(mounts.folder), "--"),
    ]


def _other_names(mounts: Mounts, view: Zones) -> dict[str, list[str]]:
    """The links and the empty home folder that no mount brings along."""
    home, links = os.path.realpath(Path.home()), system().links | toolchains().links | mounts.links
    options = {home: ["--dir", home]} | {name: ["--symlink", real, name] for name, real in links.items()}
    return {
        name: option
        for name, option in options.items()
        if view.of(name) is ELSEWHERE
        and not any(inside(name, top) for top in (*TEMPORARY, *(other for other in links if other != name)))
        and name != "/"
    }


def _temporaries() -> list[str]:
    return [real for real in map(os.path.realpath, TEMPORARY) if Path(real).is_dir()]


def isolation(network: bool) -> list[str]:
    # Run by root, bubblewrap would otherwise leave the right to unmount what hides things.
    return ["--unshare-all", *(["--share-net"] if network else []), "--die-with-parent", "--cap-drop", "ALL"]


def pins(mounts: Mounts, guarded: Iterable[str]) -> set[str]:
    """The writable folders above guarded paths. Renaming one would carry its content out of the limits.

    What is only covered for its hidden name keeps that name wherever it goes.
    """
    paths = (Path(path) for path in guarded if not mounts.view.of(path).askable)
    parents = {str(parent) for path in paths for parent in path.parents} - {"/"}
    if mounts.owners_script:
        return {
            p for p in parents if mounts.view.of(p).access == "write" and not p.startswith(("/run", "/sys"))
        }
    return set(filter(mounts.view.opens_for_writing, parents))


def seatbelt(mounts: Mounts, cache: Path) -> str:
    """The profile for macOS's `sandbox-exec`, in which the last rule that matches decides."""
    rules = ["(version 1)", "(allow default)", "(deny network*)", "(deny appleevent-send)", "(deny lsopen)"]
    rules += ["(deny signal)", "(allow signal (target same-sandbox))", "(deny job-creation)"]
    rules += ["(deny process-info*)", "(allow process-info* (target same-sandbox))"]
    rules += ['(deny mach-lookup (global-name "com.apple.SecurityServer" "com.apple.pasteboard.1"))']
    if mounts.network:
        rules += ['(allow network* (local ip "*:*"))', '(allow network-outbound (remote ip "*:*"))']
        rules += ['(allow network-outbound (literal "/private/var/run/mDNSResponder"))']
        rules += [f'(deny network-outbound (remote tcp "*:{port}"))' for port in mounts.closed_ports]
    view = list(mounts.view)
    if not mounts.owners_script:
        view = [*_programs(mounts), *view]
        rules.append("(deny file-read-data file-write*)")
        rules.append('(allow file-read-data (literal "/") (subpath "/dev"))')
        rules.append('(allow file-write* (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))')
        rules.append(f'(allow file-read-data file-write* (regex #"{_MKTEMP}"))')
        # A process learns the name of its current folder by listing each one above it.
        rules += [f"(allow file-read-data (literal {_quoted(parent)}))" for parent in mounts.folder.parents]
    for zone in sorted(view, key=lambda zone: len(zone.path)):
        where = f"(subpath {_quoted(zone.path)})"
        rules.append(f"({'deny' if zone.access == 'none' else 'allow'} file-read-data {where})")
        rules.append(f"({'allow' if zone.access == 'write' else 'deny'} file-write* {where})")
    for folder in () if mounts.owners_script else filter(None, (cache, mounts.temporary)):
        rules.append(f"(allow file-read-data file-write* (subpath {_quoted(folder)}))")
    guarded = (zone.path for zone in mounts.view if zone.access != "write" and not zone.askable)
    above = {parent for path in guarded for parent in Path(path).parents}
    rules += [f"(deny file-write-unlink (literal {_quoted(parent)}))" for parent in sorted(above)]
    return "\n".join(rules)


def _quoted(path: Path | str) -> str:
    return json.dumps(str(path), ensure_ascii=False)
