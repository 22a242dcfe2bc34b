"""Updates Hestia. It opens no data itself, so that it works whichever version wrote them."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from hestia import __version__
from hestia.app.actions import App, Context, action
from hestia.core.grants import CONTROL, READ
from hestia.lib.errors import HestiaError
from hestia.lib.extras import extras, is_installed
from hestia.lib.home import Home
from hestia.lib.installation import installed_at, own_command
from hestia.lib.lock import locked
from hestia.lib.masks import keyless_environment
from hestia.service.control import LocalDaemon
from hestia.service.downtime import Done, Downtime, plan, require_downtime

_LOCK = "update.lock"


class _Version(Struct, frozen=True):
    name: str
    commit: str


class _Record(Struct, frozen=True):
    source: str
    current: _Version
    previous: _Version | None = None


class _CannotGoBack(HestiaError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} `hestia update --back` returns to the newer version.")
        self.cause = cause


class Switch(Struct, frozen=True):
    before: str
    now: str
    changed: bool


class Installation(Struct, frozen=True):
    version: str
    updates: bool = False
    """Whether `scripts/install` made it, so that it can update itself."""
    previous: str = ""


def update(home: Home, source: str | None, back: bool) -> Switch:
    with locked((prefix := _prefix()) / _LOCK, 0):
        if (switch := _switch(prefix, source, back)).changed:
            asyncio.run(_take_over(prefix, home, back))
    return switch


@action("gateway.version", [READ], callers=("api",))
async def version(context: Context) -> Installation:
    """Say which version is in use, and which was before it."""
    if not (prefix := installed_at()):
        return Installation(__version__)
    found = _record(prefix)
    return Installation(found.current.name, True, found.previous.name if found.previous else "")


@action("gateway.update", [CONTROL], callers=("api",))
async def update_in_place(context: Context, *, back: bool = False) -> Downtime | None:
    """Update from the remembered source, or go back. The daemon stops only if there is another version."""
    require_downtime(context)
    prefix = _prefix()

    def build() -> Switch:
        with locked(prefix / _LOCK, 0):
            try:
                return _switch(prefix, None, back)
            except HestiaError as error:
                raise HestiaError(
                    f"{error} The daemon's log, in {context.app.home.logs}, has the cause."
                ) from None

    def try_out(home: Home) -> None:
        with locked(prefix / _LOCK, 0):
            try:
                asyncio.run(_take_over(prefix, home, back, start=True))
            except _CannotGoBack as error:  # Nobody is at a terminal to put that right.
                _install(prefix, "--back")
                raise HestiaError(
                    f"The version before cannot start, so this one stays. {error.cause}"
                ) from None

    async def work(app: App) -> Done:
        try:
            await asyncio.to_thread(try_out, app.home)
        finally:
            await (
                app.daemon.stop()
            )  # That one was a trial. This process, which may be supervised, serves again.
        return Done(f"Now using {switch.now}.")

    switch = await asyncio.to_thread(build)
    return plan(context, "update", work) if switch.changed else None


def _prefix() -> Path:
    if not (prefix := installed_at()):
        raise HestiaError(
            "This Hestia was not installed by scripts/install. In a checkout, run `git pull`; after pip, "
            "upgrade it with pip. Then run `hestia gateway restart`."
        )
    return prefix


def _switch(prefix: Path, source: str | None, back: bool) -> Switch:
    """Points the command at another version, if there is one. A daemon goes on with its own."""
    before, kept = _record(prefix), ",".join(filter(is_installed, extras()))
    _install(prefix, *(["--back"] if back else ["--update", "--extras", kept, "--", source or before.source]))
    now = _record(prefix).current
    return Switch(before.current.name, now.name, now != before.current)


def _record(prefix: Path) -> _Record:
    return msgspec.json.decode((prefix / "installed.json").read_bytes(), type=_Record)


def _install(prefix: Path, *arguments: str) -> None:
    script = [sys.executable, "-I", str(prefix / "install.py"), "--prefix", str(prefix), *arguments]
    if subprocess.call(script, stdout=sys.stderr, env=keyless_environment(installer=True)):
        raise HestiaError("The version in use stays.")


async def _take_over(prefix: Path, home: Home, back: bool, start: bool = False) -> None:
    """Has the version now in use open the data, and run the daemon if one ran or `start` says so."""
    daemon = LocalDaemon(home)
    was_running = start or daemon.running()
    await daemon.stop()
    try:
        _open_data(home)
        if was_running:
            await daemon.start()
    except HestiaError as error:
        if back:  # The owner chose this version, and its own message names the snapshot that it can read.
            raise _CannotGoBack(str(error)) from None
        _install(prefix, "--back", "--discard")
        told = f"The new version failed, so the old one is back in use. {error}"
        try:
            # The new one may have upgraded the data first. The old one then names the snapshot to restore.
            _open_data(home)
            if was_running:
                await daemon.start()
        except HestiaError as second:
            told += f" The old one cannot start either: {second}"
        raise HestiaError(told) from None


def _open_data(home: Home) -> None:
    tried = subprocess.run(
        [*own_command(), "cron", "list"],
        env={**os.environ, "HESTIA_HOME": str(home.root)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if tried.returncode:
        raise HestiaError(
            tried.stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
        )
