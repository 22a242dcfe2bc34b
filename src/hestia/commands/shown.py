"""Holds a command to what its plan showed, however long the owner takes to say yes."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from hestia.commands.reading import Command
from hestia.lib.errors import Refused
from hestia.lib.text import replace_file


def keep_shown(command: Command, text: str, arguments: dict[str, Any]) -> None:
    replace_file(_file(command, text), json.dumps(arguments).encode(), 0o600)


def take_shown(command: Command, text: str) -> dict[str, Any]:
    """The arguments that name exactly what was shown."""
    if command.action.name != "forget":
        return {}
    try:
        arguments: dict[str, Any] = json.loads((path := _file(command, text)).read_bytes())
    except FileNotFoundError:
        raise Refused(
            "What the owner was shown is no longer known. Nothing was erased. Run it again."
        ) from None
    path.unlink()
    return arguments


def _file(command: Command, text: str) -> Path:
    home = command.app.home
    return home.run / "shown" / sha256(f"{home.profile} {text}".encode()).hexdigest()[:16]
