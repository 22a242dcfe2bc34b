"""Work that needs the daemon stopped, asked for from its own dashboard.

The daemon does it itself, between stopping and starting again. A process that it left behind for that would be
ended with it, by systemd or by a container.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import App, Context, action
from hestia.app.reach import require_owners_browser, require_whole_home
from hestia.core.grants import READ
from hestia.lib.clock import local
from hestia.lib.errors import Conflict, HestiaError, Refused, explain
from hestia.lib.lock import is_held, locked_async
from hestia.lib.text import replace_file
from hestia.service.actions import is_the_daemon

Purpose = Literal["restore", "update"]
_RECORD, _LOCK = "downtime.json", "downtime.lock"
_ANSWER_SECONDS = 0.3


class Done(Struct, frozen=True):
    text: str
    replaced: str = ""
    """After a restore, the folder from which it can be undone."""


class Downtime(Struct, frozen=True):
    purpose: Purpose
    began: datetime
    state: Literal["working", "done", "failed"] = "working"
    text: str = ""
    replaced: str = ""


Work = Callable[[App], Awaitable[Done]]
"""It is given the default profile, with its database not yet opened."""
_planned: list[tuple[Downtime, Work]] = []


def require_downtime(context: Context) -> None:
    """Refuses a caller that may not stop the daemon, and a daemon that is stopping already."""
    require_owners_browser(context)
    require_whole_home(context)
    if context.app.config.settings.sample or not is_the_daemon(context.app):
        raise Refused("This takes the daemon of a home of your own, which the demo is not.")
    if _planned:
        raise Conflict("Hestia is about to stop for other work. Try again when it is back.")


def plan(context: Context, purpose: Purpose, work: Work) -> Downtime:
    """Stops the daemon once the answer has gone."""
    require_downtime(context)
    app = context.app
    downtime = Downtime(purpose, local(app.clock.now(), app.config.zone))
    _record(app, downtime)
    _planned.append((downtime, work))
    asyncio.get_running_loop().call_later(_ANSWER_SECONDS, app.daemon.order, "restart")
    return downtime


def is_planned() -> bool:
    return bool(_planned)


async def carry_out(app: App) -> None:
    async with locked_async(app.home.run / _LOCK):
        downtime = await _outcome(app, *_planned.pop())
        with suppress(OSError):
            _record(app, downtime)


async def _outcome(app: App, downtime: Downtime, work: Work) -> Downtime:
    """The boundary of that work: whatever comes of it, the daemon starts again and can say so."""
    try:
        done = await work(app)
    except Exception as error:
        logging.getLogger(__name__).exception("The %s failed", downtime.purpose)
        text = str(error) if isinstance(error, HestiaError) else "The daemon's log has the cause."
        return replace(downtime, state="failed", text=explain(error) if isinstance(error, OSError) else text)
    return replace(downtime, state="done", text=done.text, replaced=done.replaced)


def _record(app: App, downtime: Downtime) -> None:
    replace_file(app.home.run / _RECORD, msgspec.json.encode(downtime), 0o600)


@action("gateway.downtime", [READ], callers=("api",))
async def latest(context: Context) -> Downtime | None:
    """Say what came of the latest restore or update from the dashboard."""
    require_whole_home(context)
    at_work = is_planned() or is_held(context.app.home.run / _LOCK)  # An update tries out a daemon meanwhile.
    try:
        found = msgspec.json.decode((context.app.home.run / _RECORD).read_bytes(), type=Downtime)
    except (OSError, msgspec.DecodeError):
        return None
    if found.state == "working" and not at_work:
        return replace(found, state="failed", text="Hestia was stopped before it could record the outcome.")
    return found
