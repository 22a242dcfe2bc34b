"""What one run may reach on disk. The file tools and the sandbox both take it from here.

Nothing is listed for being secret. Outside the working folder, all that is hidden or belongs to an application is
closed until the owner says yes, and Hestia's own data and code are closed for good.
"""

import os
import sys
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from msgspec.structs import replace

from hestia.app.actions import Context
from hestia.config.config import Config
from hestia.config.settings import MemorySettings
from hestia.core.citations import PAGES, may_read_pages, pages_of
from hestia.core.grants import Grant
from hestia.lib.installation import installed_at
from hestia.lib.text import any_case
from hestia.security.zones import HIDDEN, Access, Zone, Zones, children, inside

KERNEL = ("/proc", "/sys", "/dev")
SETTINGS = os.path.realpath("/etc")

_APPLICATION_DATA = ("~/Library", "~/AppData", "~/snap", "/var", "/run", "/root")
_ORDINARY_IN_THOSE = (
    "~/Library/Mobile Documents",
    "~/Library/CloudStorage",
    "/var/tmp",
    "/var/folders",
    "/var/www",
    "/run/media",
)
_SHAREABLE = ("workspace", "skills", "scripts", "soul.md")
"""A link by one of these names leads to the owner's ordinary files, which it must not hide."""

_OWN = "is part of Hestia's own data (settings, keys, database, other profiles), which tools cannot reach"
_SHELVED = "is in one of vault.folders, which are never changed"
_UNGRANTED = "is personal memory, which this run was not granted. The owner opens it to a job with --memory"
NOT_FOR_GUESTS = "is outside the folder of this conversation, which others can read"
_INSTALLED = "is part of Hestia's own installation"


def limits(ctx: Context) -> Zones:
    """Finding the links takes hundreds of system calls, so calls within one second share the result."""
    config = ctx.app.config
    settings = config.settings
    permitted = () if ctx.label.marked else tuple(p.target for p in ctx.permits if p.kind == "reveal")
    zones = _limits(
        config=config,
        settings=settings.memory,
        grant=ctx.grant,
        session=ctx.session,
        folder=ctx.folder,
        stamp=(settings.workspace, settings.vault, int(time.monotonic())),
    )
    if not (permitted or ctx.revealed):
        return zones
    opened = [Zone(path, "read", "is only revealed", "personal", askable=True) for path in permitted]
    opened += [_revealed(zones, path) for path in ctx.revealed]
    return Zones([*zones, *(zone for zone in opened if _opens(zones, zone.path))])


def _revealed(zones: Zones, path: str) -> Zone:
    above = zones.above(path)
    return Zone(path, "write") if above.askable else replace(above, path=path, hides="")


def _opens(zones: Zones, path: str) -> bool:
    return zones.of(path).askable or zones.of(path).hides == "unshared"


def working_folder(config: Config, folder: Path) -> Path:
    """All of the home folder is too much to work in, so a run that starts there or above has the workspace."""
    for place in (folder, config.workspace):
        if not inside(_real(Path.home()), _real(place)):
            return place
    return config.home.root / "workspace"


def current_limits(ctx: Context) -> Zones:
    """The limits as the disk stands now, for a command that will keep them as long as it runs."""
    _limits.cache_clear()
    core = ctx.app.config.vault / "core"
    if os.path.lexists(core):
        return limits(ctx)
    # No mount can guard a folder that is not there. As a closed path, it is watched for instead.
    return Zones([*limits(ctx), Zone(str(core), "none", "is the shared core, which a command cannot begin")])


@lru_cache(maxsize=16)
def _limits(
    config: Config, settings: MemorySettings, grant: Grant, session: str | None, folder: Path, stamp: object
) -> Zones:
    """`stamp` only tells a kept result from a stale one."""
    home = config.home
    if grant.public:
        return _for_guests(config, session or "")
    vault: Access = "none" if "vault" not in grant.reads else "write" if "vault" in grant.writes else "read"
    closed = _UNGRANTED if vault == "none" else "is in the vault, which this run may read but not change"
    zones = Zones(
        [
            Zone("", "write", hides="dotted"),
            *(replace(HIDDEN, path=_real(Path(name).expanduser())) for name in _APPLICATION_DATA),
            *(
                Zone(_real(Path(name).expanduser()), "write", hides="dotted")
                for name in ("~", *_ORDINARY_IN_THOSE)
            ),
            Zone(SETTINGS, "write", hides="unshared"),
            *(Zone(path, "read", _INSTALLED, hides="unshared") for path in _installation()),
            *(Zone(path, "write", holds="instructions") for path in _linked_skills(home.folder)),
            *(_zone(link, "none", _OWN) for link in _links_out(home.root)),
            *(_personal(shelf, "vault", grant, _SHELVED) for shelf in config.shelves.values()),
            Zone(str(config.workspace), "write", holds="workspace", hides="dotted"),
            Zone(_real(any_case(home.folder, "SOUL.md")), "write", holds="instructions"),
            Zone(_real(any_case(home.folder, "skills")), "write", holds="instructions"),
            Zone(str(config.vault), vault, closed, "personal", hides="" if vault == "none" else "dotted"),
            *_pages(config, grant),
            *_instructions(
                config.vault / "core", "none" if grant.aired else "write", (closed if grant.aired else "")
            ),
            _personal(any_case(home.folder, "lessons"), "lessons", grant, "is changed as a lesson alone"),
            *(
                [Zone(_real(home.results(session)), "read", "is a saved result", "workspace")]
                if session
                else ()
            ),
            *(
                [Zone(_real(home.guests / session), "write", holds="workspace")]
                if session and grant.aired
                else ()
            ),
            *_notes(any_case(home.folder, "memories"), settings, grant),
            *(_zone(path, "none", _OWN) for path in (home.root, home.folder, home.run, home.logs)),
            *(Zone(path, "none", "is a view of the system's processes or devices") for path in KERNEL),
        ]
    )
    real = _real(folder)
    if inside(_real(Path.home()), real):
        return zones
    # Starting there is the owner's yes to all that it holds.
    return Zones([*zones, _revealed(zones, real)])


@cache
def _installation() -> list[str]:
    places = (Path(__file__).parents[1], installed_at(), Path(sys.prefix), Path(sys.base_prefix))
    return [_real(place) for place in places if place and not inside(_real(Path.home()), _real(place))]


def _for_guests(config: Config, session: str) -> Zones:
    """A folder of its own."""
    home = config.home
    owners = (Path.home(), home.root, config.workspace, *config.shelves.values(), *_links_out(home.root))
    return Zones(
        [
            Zone("", "none", NOT_FOR_GUESTS),
            *(_zone(path, "none", NOT_FOR_GUESTS) for path in owners),
            Zone(_real(home.results(session)), "read", "is a saved result", "workspace"),
            Zone(_real(home.guests / session), "write", holds="workspace"),
        ]
    )


def _instructions(folder: Path, access: Access, reason: str = "") -> Iterator[Zone]:
    """A link does not count, or it would open whatever it leads to."""
    if not os.path.islink(folder):  # noqa: PTH114 (never raises)
        yield Zone(str(folder), access, reason, "instructions")


def _pages(config: Config, grant: Grant) -> Iterator[Zone]:
    """The profiles share the vault, but not the memory pages in it."""
    own = config.vault / pages_of(config.home.profile)
    for folder in (config.vault / PAGES).glob("@*"):
        if folder != own:
            yield Zone(_real(folder), "none", "holds another profile's memory pages", "personal")
        elif not may_read_pages(grant.reads):
            yield Zone(_real(folder), "none", _UNGRANTED, "personal")


def _personal(folder: Path, layer: str, grant: Grant, why_read_only: str) -> Zone:
    if layer in grant.reads:
        return Zone(_real(folder), "read", why_read_only, "personal", hides="dotted")
    return Zone(_real(folder), "none", _UNGRANTED, "personal")


def _notes(folder: Path, settings: MemorySettings, grant: Grant) -> Iterator[Zone]:
    enabled = {"memory.md": settings.memory_enabled, "user.md": settings.user_profile_enabled}
    for path in (folder, *children(folder)):
        if "notes" not in grant.reads:
            yield Zone(_real(path), "none", _UNGRANTED, "personal")
        elif not enabled.get(path.name.lower(), True):
            yield Zone(_real(path), "none", "is switched off in the memory settings", "personal")
        else:
            yield Zone(_real(path), "read", "is changed with the memory tool alone", "personal")


def _linked_skills(profile: Path) -> list[str]:
    """Where skills really are that the owner keeps elsewhere, so that their scripts can run."""
    try:
        with os.scandir(any_case(profile, "skills")) as entries:
            links = [Path(entry.path) for entry in entries if entry.is_symlink()]
    except OSError:
        return []
    return [_real(link) for link in links if any_case(link, "SKILL.md").is_file()]


def _links_out(root: Path) -> Iterator[Path]:
    """Where any profile's files really are, when the owner keeps them elsewhere and links to them."""
    for folder in (root, *children(root / "profiles")):
        for path in (folder, *children(folder), *children(any_case(folder, "memories"))):
            if path.name.lower() not in _SHAREABLE and os.path.islink(path):  # noqa: PTH114 (never raises)
                yield path
                if path.suffix == ".db":
                    yield from (Path(_real(path) + part) for part in ("-wal", "-shm", "-journal"))


def _zone(path: Path, access: Access, reason: str) -> Zone:
    return Zone(_real(path), access, reason)


def _real(path: Path) -> str:
    return os.path.realpath(path)
