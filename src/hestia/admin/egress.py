"""Give sandboxed commands no network but a proxy, which holds their keys and knows which hosts are allowed."""

import asyncio
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.app.reach import require_owners_browser
from hestia.config.config import Config
from hestia.core.grants import CONTROL, READ
from hestia.core.stream import Notice
from hestia.lib.errors import HestiaError, NotFound, Refused
from hestia.security import sandbox
from hestia.security.egress import installing, proxy_socket, rules


class Status(Struct, frozen=True):
    installed: bool
    hosts: list[str]
    keys: dict[str, list[str]]
    engine: str = ""
    problems: list[str] = []


def _show(status: Status) -> str:
    off = "off, so these rules are not in force. Turn it on with `hestia egress install`."
    lines = [
        f"The egress proxy is {(f'on ({status.engine}).' if status.engine else 'on.') if status.installed else off}"
    ]
    lines.append(f"Hosts: {', '.join(status.hosts) or 'none. Add one with `hestia egress allow HOST`.'}")
    lines += [f"${name} is swapped in for {', '.join(hosts)}" for name, hosts in status.keys.items()]
    return "\n".join([*lines, *status.problems])


def _rules(context: Context, engine: str = "", *problems: str) -> Status:
    config, keys = context.app.config, dict[str, list[str]]()
    for name, host in rules.keys_of(context.app):
        keys.setdefault(name, []).append(host)
    unset = [
        f"{name} has no value. Give it one with `hestia secrets set {name}`."
        for name in keys
        if not config.secret(name)
    ]
    return Status(
        config.settings.egress.enabled, rules.hosts_of(context.app), keys, engine, [*problems, *unset]
    )


def _shared(context: Context) -> Config:
    return context.app.profiles.app("default").config


async def _started(context: Context, python: str | None = None) -> str:
    try:
        return f"mitmproxy {await proxy_socket.engine(context.app, python).ask('start', proxy_socket.START_SECONDS)}"
    except (HestiaError, OSError) as error:
        raise HestiaError(f"The proxy does not start ({str(error) or 'no answer'}).") from None


def _entries(hosts: str) -> list[str]:
    if not (found := list(map(rules.entry_of, hosts.replace(",", " ").split()))):
        raise Refused("Name a host, such as api.github.com.")
    return found


@action("egress.status", [READ], show=_show)
async def status(context: Context) -> Status:
    """Show the rules, and check that the proxy starts."""
    if not context.app.config.settings.egress.enabled:
        return _rules(context)
    try:
        return _rules(context, await _started(context))
    except HestiaError as error:
        return _rules(
            context, "", f"{error} Networked commands are refused until `hestia egress install` fixes it."
        )


@action("egress.install", [CONTROL], callers=("cli", "chat", "api"), show=_show)
async def install(
    context: Context,
    *,
    python: Annotated[
        str | None, about("The Python for mitmproxy. One that has it is used as it is.")
    ] = None,
) -> Status:
    """Install mitmproxy and turn the proxy on, for all profiles. Run it again to update."""
    require_owners_browser(context)
    if sys.platform != "linux":
        raise Refused("The proxy needs Linux's network namespaces. See `hestia egress export iron-proxy`.")
    if not sandbox.available():
        raise Refused(f"Without a sandbox, nothing holds a command to the proxy. {sandbox.remedy()}")
    if python and not (python := shutil.which(Path(python).expanduser())):
        raise NotFound("--python names no program. Give the path of a Python, 3.11 or newer.")
    python = python and str(Path(python).absolute())
    ready, own = python and await installing.is_ready(python), context.app.home.root / "egress" / "engine"
    if not ready:
        context.emit(Notice("Installing mitmproxy in an environment of its own."))
        await installing.build(own, python)
    engine = await _started(context, python if ready else str(own / "bin" / "python"))
    await _shared(context).set_async({"egress.enabled": True, "egress.python": python if ready else None})
    old = (
        "That release gets no more fixes. With Python 3.12 or newer here, run `hestia egress install` again."
    )
    return _rules(context, engine, *([old] if engine.startswith("mitmproxy 11.0") else []))


@action("egress.uninstall", [CONTROL], callers=("cli", "chat"), show=_show)
async def uninstall(context: Context) -> Status:
    """Turn the proxy off, and delete mitmproxy and its certificates. The rules are kept."""
    await _shared(context).set_async({"egress.enabled": None, "egress.python": None})
    for part in ("engine", "ca"):
        await asyncio.to_thread(shutil.rmtree, context.app.home.root / "egress" / part, ignore_errors=True)
    return _rules(context)


@action("egress.allow", [CONTROL], show=_show)
async def allow(context: Context, hosts: str) -> Status:
    """List hosts: api.github.com, *.example.org, nas:8443, or a range of private addresses such as 10.0.0.0/24."""
    config = context.app.config
    await config.set_async(
        {"egress.hosts": list(dict.fromkeys((*config.settings.egress.hosts, *_entries(hosts))))}
    )
    return _rules(context)


@action("egress.key", [CONTROL], show=_show)
async def key(context: Context, name: str, hosts: str) -> Status:
    """Give commands a stand-in as $NAME, which becomes that secret in requests to these hosts alone."""
    config, entries = context.app.config, _entries(hosts)
    if not (value := config.secret(name)):
        raise NotFound("There is no secret of that name. Store it first with `hestia secrets set NAME`.")
    if not value.isprintable():
        raise Refused(f"{name} has several lines, which no header can carry.")
    if any("*" in entry or rules.is_range(entry) for entry in entries):
        raise Refused("A key goes to exact hosts only, such as api.github.com.")
    lines = (*config.settings.egress.keys, *(f"{name}={entry}" for entry in entries))
    await config.set_async({"egress.keys": list(dict.fromkeys(lines))})
    return _rules(context)


@action("egress.remove", [CONTROL], show=_show)
async def remove(context: Context, what: str) -> Status:
    """Take a host off the list, with any key's rule for it, or take away a key by its name."""
    app, keys = context.app, rules.keys_of(context.app)
    host = None if what in dict(keys) else rules.entry_of(what)
    if host and host not in rules.hosts_of(app):
        raise NotFound(f"{what} is neither a listed host nor a key. `hestia egress status` shows them.")
    kept = [f"{name}={entry}" for name, entry in keys if name != what and entry != host]
    hosts = [entry for entry in app.config.settings.egress.hosts if rules.entry_of(entry) != host]
    await app.config.set_async({"egress.keys": kept or None} | ({"egress.hosts": hosts} if host else {}))
    return _rules(context)


@action("egress.export", [READ])
async def export(context: Context, format: Literal["iron-proxy"]) -> str:
    """Print the rules as a configuration for iron-proxy. It holds no key."""
    from hestia.security.egress.iron import configuration

    return (await configuration(context.app)).rstrip()
