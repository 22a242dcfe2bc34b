"""What protects this machine."""

import ipaddress
import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from hestia.admin.policy import check as check_policy
from hestia.app.actions import Context
from hestia.doctor.findings import Finding, Step, setting
from hestia.lib.home import Home
from hestia.security import sandbox
from hestia.security.backends import port_filter
from hestia.security.backends.base import Unusable
from hestia.security.egress import proxy_socket, rules

_PROXY = Step(
    "Install the proxy",
    "The proxy limits commands to the hosts that you allow. It downloads mitmproxy.",
    "egress.install",
)


async def sandbox_in_use(context: Context) -> AsyncIterator[Finding]:
    backend, settings = sandbox.backend_for(context), context.app.config.settings.terminal
    try:
        await sandbox.trial(context)
    except Unusable as fault:
        yield Finding("failed", f"{fault.cause} No command runs until it does.", fault.remedy)
        return
    if backend.confines:
        yield Finding("ok", backend.summary)
    else:
        remedy = "Install bubblewrap there, and set terminal.ssh_sandbox to true."
        yield Finding("warning", backend.summary, remedy if backend.elsewhere else sandbox.remedy())
    limits = f"{settings.memory_mb:,} MB of memory, {settings.max_processes:,} processes and"
    if sys.platform == "win32":
        yield Finding("warning", "On Windows a command's memory and processes are not limited.")
    else:
        yield Finding("ok", f"A command gets {limits} {settings.max_output_mb:,} MB of output.")


async def egress(context: Context) -> AsyncIterator[Finding]:
    app, backend = context.app, sandbox.backend_for(context)
    if not app.config.settings.egress.enabled:
        text = "There is no egress proxy, so a command that you allow the network can reach any host."
        remedy = "`hestia egress install` limits it to hosts that you list."
        yield Finding("note", text, remedy, step=_PROXY if sys.platform == "linux" else None)
    elif not backend.takes_proxy:
        text = "Commands cannot use the egress proxy where they run, so those with a network are refused."
        yield Finding("warning", text, "The proxy needs terminal.backend `local`, with bubblewrap.")
    else:
        async with proxy_socket.opened(context, lambda said: None):
            hosts, keys = rules.hosts_of(app), {name for name, _ in rules.keys_of(app)}
        yield Finding("ok", f"The proxy starts. Hosts listed: {len(hosts)}. Keys that it holds: {len(keys)}.")


async def secrets(context: Context) -> AsyncIterator[Finding]:
    config = context.app.config
    settings, entries = config.settings, config.stored.entries
    ringed = [name for name, entry in entries.items() if entry.item]
    if missing := [name for name in ringed if not config.stored.get(name)]:
        yield Finding("failed", f"The system keyring does not give {', '.join(missing)}.", "Unlock it.")
    elif ringed:
        yield Finding("ok", f"In the system keyring: {', '.join(ringed)}.")
    if filed := [name for name in entries if name not in ringed]:
        text = f"Unencrypted in {config.home.secrets}, which commands cannot reach: {', '.join(filed)}."
        yield Finding("note", text, "Where a system keyring runs, `hestia secrets set` puts them there.")
    if plain := config.home.env.is_file() and config.home.env.stat().st_size > 0:
        text = f"{config.home.env} is read for keys. It is unencrypted, and commands cannot reach it."
        yield Finding(
            "note", text, "`hestia secrets set NAME` stores one in the keyring; then remove its line."
        )
    if settings.bitwarden.enabled:
        yield Finding("ok", "Secrets are pulled from Bitwarden Secrets Manager.")
    if not entries and not plain:
        yield Finding("ok", "This profile has no stored secrets.")


async def permissions(context: Context) -> AsyncIterator[Finding]:
    """Files are never opened here: closing the database's would drop this process's locks on it."""
    root = context.app.home.root
    if sys.platform == "win32":
        yield Finding("note", f"Permissions are not checked on Windows. Keep {root} in your user folder.")
        return
    paths = [root, *root.glob("*.db"), *root.glob("*.db-*")]
    for home in (Home(root, name) for name in context.app.profiles.names()):
        paths += [home.env, home.secrets]
    found = {path: path.stat() for path in paths if path.exists()}
    # The index is made anew with the usual mode, and the folder around it is what closes it.
    wide = [p for p, info in found.items() if info.st_mode & 0o077 and not p.name.startswith("index.db")]

    async def tighten() -> None:
        for path in wide:
            path.chmod(stat.S_IMODE(found[path].st_mode) & 0o700)

    if foreign := [path for path, info in found.items() if info.st_uid != os.getuid()]:
        yield Finding(
            "warning", f"Another user owns {_listed(foreign)}.", f"Take it back: sudo chown -R $USER {root}"
        )
    if wide:
        yield Finding(
            "warning", f"Other users have access to {_listed(wide)}.", "Use `chmod go=` on each.", tighten
        )
    elif not foreign:
        yield Finding("ok", f"Only you can open {root}, its database and its keys.")


def _listed(paths: list[Path]) -> str:
    return ", ".join(map(str, paths))


async def approvals(context: Context) -> AsyncIterator[Finding]:
    if context.app.config.settings.approvals.mode == "ask":
        yield Finding("ok", "You are asked before a command uses the network, and before anything is sent.")
    else:
        text = "approvals.mode is `allow`, so text on a web page can make Hestia send or run things unasked."
        step = setting("Ask me again", "Hestia can ask before it sends or runs.", "approvals.mode", "ask")
        yield Finding("warning", text, "hestia config set approvals.mode ask", step=step)


async def policy(context: Context) -> AsyncIterator[Finding]:
    if not context.app.config.policy:
        yield Finding("ok", "There is no policy.yaml, so the built-in grants apply.")
    else:
        checked = await check_policy(context)
        yield Finding("ok", f"{checked['file']} is in force. Rules: {checked['rules']}.")


async def audit(context: Context) -> AsyncIterator[Finding]:
    if (chain := await context.app.store.audit.verify()).problem:
        remedy = "Something other than Hestia changed the database. Compare it with a copy."
        yield Finding("failed", f"The audit cannot be trusted. {chain.problem}", remedy)
    else:
        yield Finding("ok", f"The chain is whole. Entries: {chain.entries:,}.")


async def api(context: Context) -> AsyncIterator[Finding]:
    settings, info = context.app.config.settings, context.app.daemon.info()
    hosts = {settings.server.host, *([urlsplit(info.url).hostname or ""] if info else [])}
    if wide := sorted(host for host in hosts if not _loopback(host)):
        text = f"The API listens on {wide[0]}, beyond this machine. It needs a token, but has no TLS."
        remedy = "Set server.host to 127.0.0.1, restart the daemon, and reach it through SSH or a VPN."
        about = "With this and a restart, other devices reach this page only through SSH or a VPN."
        step = setting("Listen on this machine only", about, "server.host", "127.0.0.1")
        yield Finding("warning", text, remedy, step=None if _loopback(settings.server.host) else step)
    else:
        yield Finding("ok", "The API listens on this machine only, and needs a token.")
    shares_network = sys.platform == "linux" and settings.terminal.backend == "local"
    if shares_network and not settings.egress.enabled and port_filter.version() < port_filter.SOCKETS_FROM:
        port = "the API's port and " if port_filter.version() < port_filter.PORTS_FROM else ""
        text = f"A command with the network can connect to {port}abstract sockets, such as X11's."
        remedy = "Linux 6.12 with Landlock closes that, and so does `hestia egress install`."
        yield Finding("note", text, remedy, step=_PROXY)


def _loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"
