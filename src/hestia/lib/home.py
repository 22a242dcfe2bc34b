"""Where Hestia keeps things."""

import os
import re
import sys
from pathlib import Path

from msgspec import Struct

from hestia.lib.encoding import any_text

ACTIVE = "active_profile"
"""The file in which `profile use` keeps its choice."""


class Home(Struct, frozen=True):
    root: Path
    profile: str = "default"

    @property
    def folder(self) -> Path:
        """The profile's own folder: its settings, identity and notes."""
        return self.root if self.profile == "default" else self.root / "profiles" / self.profile

    @property
    def borrowed(self) -> bool:
        """Whether this is a worker, where the profile's own folder is out of reach."""
        return False

    @property
    def command(self) -> str:
        """What the owner types to reach this profile, for hints."""
        return "hestia" if self.profile == sticky_profile(self.root) else f"hestia -p {self.profile}"

    @property
    def config(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def env(self) -> Path:
        return self.folder / ".env"

    @property
    def policy(self) -> Path:
        return self.root / "policy.yaml"

    @property
    def secrets(self) -> Path:
        return self.folder / ".secrets.json"

    @property
    def copies(self) -> Path:
        """Of calendars, feeds and contacts, which can all be fetched again."""
        return self.run / f"{self.profile}.day"

    @property
    def run(self) -> Path:
        """Locks and other things that mean nothing once their process has ended."""
        return self.root / "run"

    @property
    def known(self) -> Path:
        """Records of what this home has had on this machine, by which a loss is noticed."""
        return self.root / ".known"

    @property
    def birth(self) -> Path:
        """Holds an id that tells this profile from an earlier one of its name."""
        return self.run / f"{self.profile}.birth"

    def birth_id(self) -> str:
        try:
            return "" if self.profile == "default" else self.birth.read_text("ascii")
        except FileNotFoundError:
            return ""

    def results(self, session: str) -> Path:
        """Tool results that were too large for this session's window."""
        return self.root / "results" / session

    def temporary(self, session: str) -> Path:
        """What this session's sandboxed commands have as /tmp."""
        return self.results(session or "none") / "tmp"

    @property
    def earlier_secrets(self) -> Path:
        """What changes to settings replaced. In the trash, it stays out of backups."""
        return self.displaced / "settings" / "secrets.json"

    @property
    def displaced(self) -> Path:
        """The trash: the old content of files that this profile deleted or overwrote."""
        return self.root / "displaced" / self.profile

    @property
    def caches(self) -> Path:
        """What the toolchains of this profile's commands have downloaded or built."""
        return self.root / ".cache" / self.profile

    @property
    def guests(self) -> Path:
        """Holds a working folder for each public session."""
        return self.root / "guests"

    @property
    def logs(self) -> Path:
        return self.root / "logs"


def profile_names(root: Path) -> list[str]:
    try:
        found = [path.name for path in (root / "profiles").iterdir() if path.is_dir()]
    except OSError:
        found = []
    return ["default", *sorted(name for name in found if is_profile_name(name) and name != "default")]


def sticky_profile(root: Path) -> str:
    """The profile that a plain `hestia` uses. One that has gone gives way to the default."""
    try:
        name = any_text((root / ACTIVE).read_bytes())[0].strip()
    except OSError:
        return "default"
    return name if name in profile_names(root) else "default"


def is_profile_name(name: str) -> bool:
    return re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) is not None


def default_root() -> Path:
    return Path(os.environ.get("HESTIA_HOME") or "~/.hestia").expanduser().resolve()


def models_folder() -> Path:
    """Shared by every home, since a model is large and holds nothing of the owner's."""
    if chosen := os.environ.get("HESTIA_MODELS"):
        return Path(chosen).expanduser().resolve()
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or (
            "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        )
    return Path(base).expanduser().resolve() / "hestia" / "models"
