"""Times every action that can be run without a network or a person, on a fresh home, a tenth of a year's and a year's.

.venv/bin/python -m benchmarks.every_action [--homes FRESH TENTH YEAR] [--only PREFIX]

It finds the actions itself. A command is timed as a cold process, and an action of the API or a tool in a warm one,
each in CPU seconds and on its second run. Those that need arguments take them from WORDS and ARGUMENTS. It ends
with what it had to leave out. The homes are changed, so give it copies.
"""

import argparse
import asyncio
import os
import resource
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks import year
from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.commands.classes import declared_class
from hestia.lib.errors import HestiaError
from hestia.lib.home import Home
from hestia.main import ACTIONS, TOOLS, VERBS, open_app
from tests.homes import HESTIA

WORDS = {
    "cron.create": "'daily at 9am' Plan",
    "cron.preview": "'every Monday at 8'",
    "curator.run": "--no-model --dry-run",
    "events.add": "Lunch --start 2031-01-01T12:00",
    "facts.add": "'The kiln is electric'",
    "facts.query": year.COMMON,
    "forget": year.RARE,
    "kanban.create": "Card --blocked",
    "manual": "telegram",
    "memory.add": "'I row'",
    "memory.why": year.RARE,
    "priority.add": "Glaze",
    "recall": year.RARE,
    "review": "",
    "todo.add": "Glaze",
    "tools.search": "draw",
    "vault.append": "note-5 More",
    "vault.links": "note-5",
    "vault.read": "note-5",
}
ARGUMENTS: dict[str, dict[str, Any]] = {
    "calendar": {"action": "list"},
    "cronjob": {"action": "list"},
    "fact_store": {"action": "list"},
    "hestia": {"command": "usage"},
    "memory": {"action": "list"},
    "read_file": {"path": "page.txt"},
    "remind": {"when": "in 2 days", "text": "Glaze"},
    "search_files": {"pattern": "XPAGE"},
    "session_search": {"query": year.RARE},
    "skill_view": {"name": "daily-planning"},
    "todo": {"action": "list"},
    "tool_search": {"query": "draw"},
    "vault": {"action": "links", "note": "note-5"},
}
_ASK_OTHERS = ("models.", "web.", "mail.", "skills.search", "accounts.test", "voice.warm", "egress.status")
_NEEDS_NO_WORDS = ("read", "internal")


def _needs_nothing(name: str) -> bool:
    action = ACTIONS.get(name)
    reads = not callable(effects := action.declared_effects) and all(
        one.kind in ("read", "recall") for one in effects
    )
    is_harmless = reads or declared_class(name) == "read"
    return (
        is_harmless
        and declared_class(name) in _NEEDS_NO_WORDS
        and all(p.default is not p.empty for p in action.parameters)
    )


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _command(home: Path, name: str) -> float:
    words = [*HESTIA, *name.split("."), *shlex.split(WORDS.get(name, ""))]
    for _ in range(2):
        before = _cpu_of_children()
        subprocess.run(
            words,
            env=os.environ | {"HESTIA_HOME": str(home)},
            capture_output=True,
            check=False,
            cwd=home.parent / "work",
        )
    return _cpu_of_children() - before


async def _warm(home: Path, name: str) -> float:
    async with open_app(Home(home)) as app:
        for _ in range(2):
            before = time.process_time()
            with suppress(HestiaError):  # A fresh home has no such note.
                context = Context(app, "model" if name in TOOLS else "api", home.parent / "work")
                await invoke(context, name, ARGUMENTS.get(name, {}))
        return time.process_time() - before


def _chosen(names: list[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        callers = ACTIONS.get(name).callers
        if name in ARGUMENTS and callers == ("model",):
            yield name, "tool"
        elif not name.startswith(_ASK_OTHERS) and (name in WORDS or _needs_nothing(name)):
            yield from (
                [(name, "command")] if "cli" in callers else [(name, "API")] if "api" in callers else []
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--homes", nargs=3, type=Path)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    names = sorted({*TOOLS, *(name for verb in VERBS for name in ACTIONS.under(verb))})
    chosen = list(_chosen([name for name in names if name.startswith(options.only)]))
    with tempfile.TemporaryDirectory() as folder:
        homes = options.homes or [year.build(Path(folder, str(scale)), scale) for scale in (0, 0.1, 1)]
        print(f"{'':28}{'Fresh':>8}{'Tenth':>8}{'Year':>8}{'Ratio':>7}")
        for name, kind in chosen:
            times = [
                _command(home, name) if kind == "command" else asyncio.run(_warm(home, name))
                for home in homes
            ]
            row = "".join(f"{seconds:8.3f}" for seconds in times)
            print(f"{name:20}{kind:8}{row}{times[2] / max(times[0], 0.001):7.1f}", flush=True)
    if not options.only:
        print("Not timed:", ", ".join(name for name in names if name not in dict(chosen)))


if __name__ == "__main__":
    main()
