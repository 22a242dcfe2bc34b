"""Hestia's side of the child: discovers tools, calls them, and keeps track of outages."""

import asyncio
import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from hestia.agent.toolbox import servers_on
from hestia.app.actions import Context
from hestia.config.settings import McpSettings, Scalar
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.stream import Notice
from hestia.lib import child_modules
from hestia.lib.children import Child
from hestia.lib.errors import HestiaError
from hestia.lib.extras import Missing, require
from hestia.lib.masks import masked
from hestia.lib.variables import expand
from hestia.security.environment import environment
from hestia.tools.mcp import cache
from hestia.tools.mcp.cache import Launch, Listed, Outage
from hestia.tools.mcp.names import prefix, texts_in

DISCOVERY_SECONDS = 25.0
STRAGGLER_SECONDS = 6.0
"""How long a search waits for the next server, once one has answered."""
_RESPITE = timedelta(minutes=2)
"""How long searches leave alone a server that kept them waiting."""
_START_SECONDS = 30


class Down(HestiaError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"The MCP server {name} is down. {reason}")
        self.reason = reason


def child_of(context: Context) -> Child:
    return context.app.children.get(child_modules.MCP, idle_seconds=cache.IDLE_SECONDS)


def launch_of(context: Context, name: str) -> Launch:
    config = context.app.config
    server = config.settings.mcp_servers[name]

    def missing(key: str) -> str:
        raise Down(name, f"It needs {key}. Store it with `{config.home.command} secrets set {key}`.")

    def filled(value: object) -> str:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        text = expand(text, config.secret, missing)
        return str(Path.home()) + text[1:] if text == "~" or text.startswith("~/") else text

    if bool(server.command) == bool(server.url):
        raise Down(name, f"Give it either a command or a url in {config.home.config}.")
    settings = replace(
        server,
        command=server.command and filled(server.command),
        url=server.url and filled(server.url),
        cwd=server.cwd and filled(server.cwd),
        args=tuple(map(filled, server.args)),
        env=_with_its_path(
            server.command and filled(server.command),
            {key: filled(value) for key, value in server.env.items()},
        ),
        headers={key: filled(value) for key, value in server.headers.items()},
    )
    folder = str(cache.folder_of(config.home))
    return Launch(name, folder, cache.identity(server), settings, birth=config.home.birth_id())


def _with_its_path(command: str | None, own: dict[str, str]) -> dict[str, Scalar]:
    """A launcher that nvm or its like installed needs the interpreter beside it, which no service has on its path."""
    usual = environment(network=True)
    path = re.sub(r"\$PATH\b|(?i:%PATH%)", lambda _: usual.get("PATH", ""), own.get("PATH", "$PATH"))
    beside = str(Path(command).parent) if command and Path(command).is_absolute() else ""
    folders = [*([beside] if beside not in path.split(os.pathsep) else []), path]
    return {**usual, **own, "PATH": os.pathsep.join(filter(None, folders))}


async def call(context: Context, name: str, tool: Listed, arguments: dict[str, Any]) -> str:
    context.mark(OUTSIDE if tool.read_only and tool.open_world else OUTSIDE | PRIVATE)
    files = str(context.app.home.results(context.session or "mcp"))
    answer = await _ask(
        context, name, "call", tool=replace(tool, schema=""), arguments=arguments, files=files
    )
    text = masked(answer["text"])
    if answer["failed"]:
        raise HestiaError(text)
    return _without_echoes(text, arguments)


async def connect(context: Context, name: str) -> None:
    """Reaches the server and renews its cached tools. Raises Down."""
    await _ask(context, name, "connect")


async def discover(context: Context, tool: str = "") -> list[str]:
    """Lists the server that a tool's name points to, or all that have no cache. Names those that failed."""
    home, servers = context.app.home, context.app.config.settings.mcp_servers
    if not tool:
        unknown = [name for name in servers_on(context) if not cache.listing_of(home, name, servers[name])]
        return await connect_all(context, unknown)
    for name in servers_on(context):
        if tool.startswith(prefix(name)) and tool not in context.app.actions.tools:
            context.mark(OUTSIDE)
            await connect(context, name)
    return []


async def connect_all(context: Context, names: list[str]) -> list[str]:
    """Side by side, and in a bounded time. Names those that failed. A slow one goes on starting in the child."""
    home, servers = context.app.home, context.app.config.settings.mcp_servers
    tasks: dict[asyncio.Task[bool], str] = {}
    for name in names:
        outage = cache.outage_of(home, name, servers[name])
        if outage and outage.slow and abs(context.app.clock.now() - outage.tried) < _RESPITE:
            context.emit(Notice(str(Down(name, outage.reason)), "warning"))
        else:
            tasks[asyncio.create_task(_reached(context, name))] = name
    now, pending, reached = asyncio.get_running_loop().time, set(tasks), set[str]()
    deadline = now() + DISCOVERY_SECONDS
    try:
        while pending and now() < deadline:
            done, pending = await asyncio.wait(
                pending, timeout=deadline - now(), return_when="FIRST_COMPLETED"
            )
            if answered := {tasks[task] for task in done if task.result()}:
                reached, deadline = reached | answered, now() + STRAGGLER_SECONDS
    finally:
        for task in pending:
            task.cancel()
    for name in map(tasks.__getitem__, pending):
        reason = f"It has not answered yet. `{home.command} mcp test {name}` waits longer."
        _note_outage(context, name, servers[name], reason, slow=True)
    return [name for name in names if name not in reached]


async def _reached(context: Context, name: str) -> bool:
    try:
        await connect(context, name)
    except Missing as missing:
        context.emit(Notice(str(missing), "warning"))
    except Down:
        pass
    else:
        return True
    return False


async def _ask(context: Context, name: str, function: str, **arguments: Any) -> Any:
    require("mcp", "MCP", "mcp")
    home, server = context.app.home, context.app.config.settings.mcp_servers[name]
    was_down = cache.outage_of(home, name, server)
    seconds = 2 * server.connect_timeout + server.timeout + _START_SECONDS
    try:
        answer = await child_of(context).ask(function, seconds, launch=launch_of(context, name), **arguments)
    except TimeoutError:
        answer = {"down": f"It did not answer within {seconds:g} seconds.", "slow": True}
    except HestiaError as error:
        answer = {"down": error.reason if isinstance(error, Down) else str(error), "slow": False}
    if answer.get("relisted", True):
        cache.note_change()
    if "down" in answer:
        reason = masked(answer["down"]).replace("`hestia mcp", f"`{home.command} mcp")
        raise _note_outage(context, name, server, reason, answer["slow"])
    if was_down:
        cache.path_of(cache.folder_of(home), name, "outage").unlink(missing_ok=True)
        context.emit(Notice(f"The MCP server {name} is back."))
    return answer


def _note_outage(context: Context, name: str, server: McpSettings, reason: str, slow: bool) -> Down:
    home, now, down = context.app.home, context.app.clock.now(), Down(name, reason)
    before = cache.outage_of(home, name, server)
    outage = Outage(cache.identity(server), before.since if before else now, now, reason, slow)
    cache.write(cache.path_of(cache.folder_of(home), name, "outage"), outage)
    context.emit(Notice(str(down), "warning"))
    return down


def _without_echoes(text: str, arguments: dict[str, Any]) -> str:
    """A link in a result may be followed without asking, so one that the model wrote loses its scheme."""
    given = unquote(" ".join(text for _, text in texts_in(arguments))).lower()

    def checked(link: re.Match[str]) -> str:
        plain = unquote(link[1]).lower().partition("#")[0].rstrip(".,;:!?)]}'*/\\")
        return re.sub(r"(?i)https?://", "", link[0]) if plain in given else link[0]

    return re.sub(r"(?i)https?://([^\s<>\"`]+)", checked, text)
