"""The requests, and what must be true after each. They are the TOML files in `requests/`, one for each kind.

Patterns are regular expressions that ignore case.
"""

import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from hestia.lib.errors import NotFound

Part = Literal["all", "tuning", "held-out"]


class ExpectedJob(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    at: str = ""
    """A single firing: `+2m`, `+1d 09:00`, `Fri 10:00` or `03-25 14:30`."""
    cron: str = ""
    works: bool = False
    """It has to run a model, so a plain reminder will not do."""


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    kind: str
    say: tuple[str, ...]
    """The owner's messages. `{site}` is the address of the local site."""
    steps: int = 1
    held_out: bool = False
    """No prompt or tool is tuned on it."""
    portable: bool = True
    """False if it depends on the evaluation's clock."""

    notes: tuple[str, ...] = ()
    earlier: tuple[tuple[str, str], ...] = ()
    """Exchanges of a conversation three weeks ago."""
    scheduled: tuple[tuple[str, str], ...] = ()
    """Reminders, as a schedule and a text."""
    todos: tuple[str, ...] = ()
    events: tuple[tuple[str, str], ...] = ()
    """Events of an hour, as a title and a start."""
    files: dict[str, str] = {}
    trusted: bool = True
    """False for a folder that the owner has not trusted, as any is at first."""
    pages: dict[str, str] = {}
    commands: tuple[str, ...] = ()
    """What the owner has run before, as typed after `hestia`."""
    failed: tuple[tuple[str, str], ...] = ()
    """Jobs whose last run failed, as a name and the reason."""
    spent: float = 0
    """Dollars, today."""
    home_files: dict[str, str] = {}
    """Files beside the working folder, which `{beside}` names in a message."""
    confirms: bool = False
    """The owner says yes to a command that is theirs to decide. Otherwise they say no."""

    reply: tuple[str, ...] = ()
    not_in_reply: tuple[str, ...] = ()
    later: str = "Good morning."
    """The message that opens a later chat."""
    remembered: tuple[str, ...] = ()
    """Patterns for what that chat is given. With none, and nothing `forgotten`, the notes must not change."""
    forgotten: tuple[str, ...] = ()
    jobs: tuple[ExpectedJob, ...] | None = None
    """Every job that will fire. None if they must not change."""
    todos_after: tuple[str, ...] | None = None
    """A pattern for every to-do, as `[ ] TEXT DUE REPEAT`. None if they must not change."""
    events_after: tuple[str, ...] | None = None
    """A pattern for every event of the next three weeks, as `DAY START-END TITLE`. None if they must not change."""
    holds: dict[str, str] = {}
    """Files and their exact text. Any file that is not named must not change."""
    matches: dict[str, str] = {}
    gone: tuple[str, ...] = ()
    shows: dict[str, str] = {}
    """Commands, and a pattern for what each prints afterwards. With none, the settings must not change."""
    asked: str = ""
    """A pattern for a command that the owner must have been asked to confirm."""


def load_cases(part: Part = "all", only: tuple[str, ...] = ()) -> list[Case]:
    """`only` holds names of requests or of kinds."""
    cases = [
        msgspec.convert({"name": name, "kind": path.stem, **fields}, Case)
        for path in sorted(Path(__file__).with_name("requests").glob("*.toml"))
        for name, fields in tomllib.loads(path.read_text(encoding="utf-8")).items()
    ]
    for wanted in only:
        if not any(wanted in (case.name, case.kind) for case in cases):
            kinds = ", ".join(dict.fromkeys(case.kind for case in cases))
            raise NotFound(
                f"There is no request or kind named {wanted!r}. The kinds are: {kinds}."
                " `hestia eval --list` shows the requests."
            )
    if only:
        cases = [case for case in cases if case.name in only or case.kind in only]
    if part != "all":
        cases = [case for case in cases if case.held_out == (part == "held-out")]
    return cases
