"""Where this Hestia is installed, and the command that reaches it."""

import os
import subprocess
import sys
from pathlib import Path
from typing import IO

LAUNCHER = "hestia.cmd" if sys.platform == "win32" else "hestia"


def installed_at() -> Path | None:
    """The folder of `scripts/install`, which holds each version in `versions/`. None after a plain pip."""
    prefix = Path(sys.prefix).parent.parent
    return prefix if Path(sys.prefix).parent.name == "versions" and (prefix / LAUNCHER).exists() else None


def own_command() -> list[str]:
    """It stays right after an update, so it can be written into a launcher or a service."""
    return [str(prefix / LAUNCHER)] if (prefix := installed_at()) else [sys.executable, "-P", "-m", "hestia"]


def start_detached(
    root: Path, *arguments: str, output: IO[bytes] | int = subprocess.DEVNULL
) -> "subprocess.Popen[bytes]":
    """Starts a command of Hestia's for this home. It outlives the caller, its event loop and its terminal."""
    return detach([*own_command(), *arguments], root, {"HESTIA_HOME": str(root)}, output)


def detach(
    command: list[str], folder: Path, variables: dict[str, str], output: IO[bytes] | int
) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        cwd=folder,
        env=os.environ | variables,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
