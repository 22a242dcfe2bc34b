"""Puts the manual and the compiled dashboard into a wheel. A checkout compiles that when it is first wanted."""

import os
import runpy
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_ROOT = Path(__file__).parent
_BUILDING = runpy.run_path(str(_ROOT / "src/hestia/interfaces/dashboard/build.py"))


class Dashboard(BuildHookInterface):
    def dependencies(self) -> list[str]:
        # It is not told whether the install is editable, so the checkout's scripts say so.
        if os.environ.get("HESTIA_EDITABLE"):
            return []
        return [_BUILDING["NODE"]] if _BUILDING["is_stale"](_ROOT) and not _BUILDING["has_node"]() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        for page in (_ROOT / "docs").rglob("*.md"):
            build_data["force_include"][str(page)] = f"hestia/manual/{page.relative_to(_ROOT).as_posix()}"
        try:
            _BUILDING["build"](_ROOT)
        except (subprocess.CalledProcessError, ImportError) as error:
            # All the rest works without it, so no access to npm's registry is no reason to refuse the install.
            self.app.display_warning(f"The dashboard could not be compiled, and is left out: {error}")
            return
        build_data["artifacts"].append("/src/hestia/interfaces/dashboard/dist")
