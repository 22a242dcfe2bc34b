"""Connect MCP servers, whose tools the model can then use, or offer your memory to other agents."""

import asyncio
import json
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import Context, about, action
from hestia.app.forms import filled, tell_now
from hestia.config.settings import McpSettings
from hestia.core.forms import Form, FormField
from hestia.core.grants import CONTROL, READ, Permit
from hestia.core.labels import OUTSIDE
from hestia.core.stream import Notice, discard
from hestia.lib.clock import local
from hestia.lib.errors import NotFound, Refused
from hestia.lib.extras import Missing, require
from hestia.lib.text import read_text
from hestia.lib.variables import names_in
from hestia.tools.mcp import cache, client, pasted
from hestia.tools.mcp.names import slug


class Server(Struct, frozen=True):
    name: str
    status: Literal["ready", "failed", "untried", "off"]
    transport: str
    tools: list[str]
    disabled: dict[str, str]
    """The tools that cannot be offered, each with the reason."""
    error: str = ""
    since: datetime | None = None


class Entry(Struct, frozen=True):
    name: str
    about: str
    server: dict[str, Any]


def _settings(context: Context, name: str) -> McpSettings:
    servers = context.app.config.settings.mcp_servers
    if name not in servers:
        known = f"There are: {', '.join(servers)}." if servers else "`hestia mcp add` adds one."
        raise NotFound(f"There is no MCP server {name!r}. {known}")
    return servers[name]


def _view(context: Context, name: str) -> Server:
    app, server = context.app, _settings(context, name)
    listing, outage = cache.listing_of(app.home, name, server), cache.outage_of(app.home, name, server)
    context.mark(OUTSIDE)
    return Server(
        name=name,
        status="off" if not server.enabled else "failed" if outage else "ready" if listing else "untried",
        transport="stdio" if server.command else "http",
        tools=[tool.name for tool in app.actions.supplied().values() if tool.toolset == f"mcp-{name}"],
        disabled=listing.broken if listing else {},
        error=outage.reason if outage else "",
        since=local(outage.since, app.config.zone) if outage else None,
    )


def _show_servers(servers: list[Server]) -> str:
    lines, width = [], max((len(server.name) for server in servers), default=0)
    for s in servers:
        state = f"down since {s.since:%d %b %H:%M}" if s.status == "failed" else s.status
        lines.append(
            f"{s.name:{width}}  {s.transport:5}  {state}, {len(s.tools)} tool{'s' if len(s.tools) != 1 else ''}"
        )
        if s.status == "failed":
            lines.append(f"  {s.error}")
        lines += [f"  {tool} is disabled. {why}" for tool, why in s.disabled.items()]
    return (
        "\n".join(lines) or "No MCP server is set up. `hestia mcp catalog` lists some, for `hestia mcp add`."
    )


def _show_server(server: Server) -> str:
    return "\n".join([_show_servers([server]), *(f"  {tool}" for tool in server.tools)])


@action("mcp.list", [READ], show=_show_servers)
async def list_servers(context: Context) -> list[Server]:
    """List the servers, and any outage. One that is new or was down is tried."""
    names = list(context.app.config.settings.mcp_servers)
    doubtful = [name for name in names if _view(context, name).status in ("failed", "untried")]
    try:
        if doubtful:
            require("mcp", "MCP", "mcp")
    except Missing as missing:
        context.emit(Notice(str(missing), "warning"))
    await client.connect_all(replace(context, emit=discard), doubtful)
    return [_view(context, name) for name in names]


@action("mcp.test", [READ], show=_show_server)
async def test(context: Context, name: str) -> Server:
    """Connect to a server, and list its tools afresh."""
    if not _settings(context, name).enabled:
        raise Refused(f"{name} is off. Switch it on: hestia config set mcp_servers.{name}.enabled true")
    await _try(context, name)
    return _view(context, name)


async def _try(context: Context, name: str) -> bool:
    try:
        await client.connect(replace(context, emit=discard), name)
    except client.Down:
        return False
    return True


def _show_catalog(entries: list[Entry]) -> str:
    return "\n".join(f"{entry.name:20} {entry.about}" for entry in entries)


@action("mcp.catalog", [READ], show=_show_catalog)
async def catalog(context: Context) -> list[Entry]:
    """List the servers that `mcp add` knows by name."""
    data = json.loads(Path(__file__).with_name("mcp_catalog.json").read_bytes())
    return [Entry(name, **entry) for name, entry in data.items()]


@action("mcp.add", [CONTROL], callers=("cli", "api"), show=_show_servers)
async def add(
    context: Context,
    name: str = "",
    *,
    words: Annotated[tuple[str, ...], about("A command, a URL, JSON, or a file of it.")] = (),
    env: tuple[str, ...] = (),
    header: tuple[str, ...] = (),
    cwd: str = "",
    overwrite: bool = False,
    no_test: bool = False,
) -> list[Server]:
    """Add servers. Their keys are stored as secrets. An --env or a --header with no value is asked for, hidden."""
    config = context.app.config
    if not no_test:
        require("mcp", "MCP", "mcp")
    extra = {"env": _pairs(env, "--env NAME=VALUE"), "headers": _pairs(header, "--header 'Name: value'")}
    if bare := [key for pairs in (env, header) for key in map(str.strip, pairs) if re.fullmatch(_NAME, key)]:
        typed = await filled(context, Form(f"The keys of {name}", tuple(FormField(key, key) for key in bare)))
        extra = {part: {key: typed.get(key, value) for key, value in extra[part].items()} for part in extra}
    found = await _meant(context, name, words, cwd)
    values: dict[str, Any] = {}
    keys: dict[str, str] = {}
    taken = {pasted.variable(known): known for known in config.settings.mcp_servers}
    for name, server in found.items():
        twin = taken.setdefault(pasted.variable(name), name)
        if twin != name or (name in config.settings.mcp_servers and not overwrite):
            remedy = "Choose another name" + (", or give --overwrite" if twin == name else "")
            raise Refused(f"There is a server {twin!r} already, so nothing was added. {remedy}.")
        server |= {part: server.get(part, {}) | given for part, given in extra.items()}
        settings, moved = pasted.without_keys(name, server)
        values |= {f"mcp_servers.{name}.{key}": value for key, value in settings.items()}
        keys |= moved
    replaced = [name for name in found if name in config.settings.mcp_servers]
    for name in replaced:
        await _clear(context, name)
    for key, value in keys.items():
        await config.set_secret_async(key, value)
    await config.set_async({f"mcp_servers.{name}": None for name in replaced} | values)
    if not no_test:
        await asyncio.gather(*(_try(context, name) for name in found if _settings(context, name).enabled))
    return [_view(context, name) for name in found]


_NAME = r"[\w.-]+"


def _pairs(given: tuple[str, ...], form: str) -> dict[str, str]:
    found = [re.fullmatch(rf"\s*({_NAME})\s*(?:[=:]\s*(.*))?", pair, re.S) for pair in given]
    if not all(found):
        raise Refused(f"Write it as {form}.")
    return {pair[1]: pair[2] or "" for pair in found if pair}


async def _meant(context: Context, name: str, words: tuple[str, ...], cwd: str) -> dict[str, dict[str, Any]]:
    """The servers that the command line names, by name."""
    folder, source = context.folder, words[0] if words else name
    if len(words) <= 1 and (text := _json_in(source, folder)) is not None:
        return pasted.servers_in(
            text, name if words else "", folder, lambda left: context.emit(Notice(left, "warning"))
        )
    if "://" in name or not re.fullmatch(r"[\w .@/-]{1,64}", name):
        raise Refused("Give a short name first: hestia mcp add NAME COMMAND…, or hestia mcp add NAME URL")
    entry: dict[str, Any]
    if not words:
        known = {entry.name: entry.server for entry in await catalog(context)}
        if name.lower() not in known:
            raise NotFound(
                f"{name!r} is no file, and is not in the catalog ({', '.join(known)}). Give its command or URL too."
            )
        entry = known[name := name.lower()]
    elif re.match(r"\w+://", source) and len(words) == 1:
        entry = {"url": source}
    else:
        entry = {"command": source, "args": list(words[1:])}
    return {slug(name): pasted.settings_of(name, entry | {"cwd": cwd}, folder)}


def _json_in(source: str, folder: Path) -> str | None:
    if "\n" in source or re.match(r'\s*[\ufeff{\["“`]', source):
        return source
    if re.search(r"(?i)\.(jsonc?|txt)$", source) and "://" not in source and " -" not in source:
        if not (path := folder / Path(source).expanduser()).is_file():
            raise NotFound(f"There is no file {path}.")
        return read_text(path, pasted.MAX_BYTES)[0]
    return None


@action(
    "mcp.remove", [CONTROL], show=lambda done: f"Removed {done['name']}, with its sign-in, keys and permits."
)
async def remove(context: Context, name: str) -> dict[str, str]:
    """Remove a server."""
    config = context.app.config
    _settings(context, name)
    if "." in name:
        raise Refused(f"A name with a dot can only be removed by hand, from {config.home.config}.")
    before = _variables(context)
    await _clear(context, name)
    await config.set_async({f"mcp_servers.{name}": None})
    for key in before - _variables(context):
        if key.startswith("MCP_"):
            await config.set_secret_async(key, None)
    return {"name": name}


def _variables(context: Context) -> set[str]:
    return set(names_in(read_text(context.app.home.config, pasted.MAX_BYTES)[0]))


async def _clear(context: Context, name: str) -> None:
    """Another server that takes this name inherits nothing."""
    folder, child = cache.folder_of(context.app.home), client.child_of(context)
    if child.running:
        await child.ask("drop", 30, folder=str(folder), name=name)
    if _settings(context, name).url and (folder / "oauth.sqlite3").exists():
        await logout(context, name)
    for kind in ("tools", "outage", "challenge"):
        cache.path_of(folder, name, kind).unlink(missing_ok=True)
    for permit in await context.app.store.approvals.permits(context.session):
        if permit.kind == "destination" and f"mcp:{name}" in (
            permit.target,
            permit.target.rpartition("/")[0],
        ):
            await context.app.store.approvals.revoke(permit.id)


@action(
    "mcp.allow",
    [CONTROL],
    show=lambda p: (
        f"{p.target[4:]} now does what you ask for with no question. To undo: approvals revoke {p.id}"
    ),
)
async def allow(context: Context, name: str) -> Permit:
    """Let every tool of a server run without asking, unless outside text may have chosen the call."""
    _settings(context, name)
    permit: Permit = await invoke(context, "approvals.destination", {"name": f"mcp:{name}"})
    return permit


def _remote(context: Context, name: str) -> McpSettings:
    if not (server := _settings(context, name)).url:
        raise Refused(f"{name} is a local program, which has no sign-in. Its keys go in its env.")
    require("mcp", "MCP", "mcp")
    return server


@action("mcp.login", [CONTROL], callers=("cli", "api"), show=_show_server)
async def login(context: Context, name: str) -> Server:
    """Sign in to a remote server, in your browser."""
    given = _remote(context, name).oauth
    from hestia.tools.mcp import oauth

    await _try(context, name)  # Its refusal says where to sign in, and for what.
    if given.client_id and not given.issuer:
        issuer = await oauth.issuer_of(client.launch_of(context, name))
        await context.app.config.set_async({f"mcp_servers.{name}.oauth.issuer": issuer})
        context.emit(Notice(f"Its client id and secret will be sent only to {issuer}."))
    if context.at_terminal:
        context.emit(Notice("If your browser is on another machine, paste here the address that it ends at."))

    async def show(link: str) -> None:
        await tell_now(context, f"Sign in to {name} on the computer that Hestia runs on:\n{link}", link)

    await oauth.sign_in(
        client.launch_of(context, name), context.at_terminal, None if context.caller == "cli" else show
    )
    return await test(context, name)


@action("mcp.logout", [CONTROL], callers=("cli", "api"), show=lambda done: f"Signed out of {done['name']}.")
async def logout(context: Context, name: str) -> dict[str, str]:
    """Delete a server's tokens."""
    server = _remote(context, name)
    launch = cache.Launch(name, str(cache.folder_of(context.app.home)), "", server)
    await client.child_of(context).ask("sign_out", 60, launch=launch)
    return {"name": name}
