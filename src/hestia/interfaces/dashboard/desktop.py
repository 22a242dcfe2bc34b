"""`hestia desktop`: the dashboard in a window of its own, with notifications."""

import asyncio
import hashlib
import ipaddress
import os
import re
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
from msgspec import Struct

from hestia.admin.tokens import revoke, sign_in
from hestia.app.actions import App
from hestia.core.tasks import Notification
from hestia.daemon.desktop_notifications import announce
from hestia.interfaces.cli.invocation import Shell
from hestia.interfaces.dashboard.command import compile_if_needed, signed_in_link
from hestia.interfaces.dashboard.window import open_window
from hestia.interfaces.output import tell
from hestia.lib.errors import Forbidden, HestiaError, Refused
from hestia.lib.home import Home
from hestia.lib.text import read_text, replace_file, shorten

TOKEN = "HESTIA_DESKTOP_TOKEN"
_REMEMBERED = "desktop.url"
_EVERY_SECONDS = 2


class Server(Struct, frozen=True):
    url: str
    token: str
    local: bool = False
    """It is this home's daemon, which shows notifications for the inbox by itself."""


def desktop(shell: Shell) -> click.Command:
    @click.command("desktop")
    @click.option("--url", metavar="ADDRESS", help=f"A daemon elsewhere. Its token is asked for, or {TOKEN}.")
    @click.option("--local", is_flag=True, help="Go back to this machine's daemon.")
    def command(url: str | None, local: bool) -> None:
        """Open the dashboard in a window of its own."""
        if local and url is not None:
            raise Refused("Give only one of --url and --local.")
        address = chosen_address(shell.home.folder, url, local)
        linux = sys.platform == "linux"
        if linux and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
            raise Refused("There is no screen here. Try `hestia tui`, or `hestia dashboard --no-open`.")
        shell.need("desktop", "`hestia desktop`", "webview", *(["qtpy"] if linux else []))
        if address:
            return _show(shell.run(lambda app: connect(app, address, shell.at_terminal)), shell.home)
        compile_if_needed()
        server = shell.run(_own_daemon)
        try:
            return _show(server, shell.home)
        finally:
            shell.run(lambda app: revoke(shell.context(app), server.token))

    return command


def chosen_address(folder: Path, given: str | None, local: bool) -> str | None:
    kept = folder / _REMEMBERED
    if local:
        kept.unlink(missing_ok=True)
    if given is None and not kept.exists():
        return None
    text = (read_text(kept)[0] if given is None else given).strip()
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"https://{text}")
        if "@" in parts.netloc or parts.query or "hst_" in text:
            raise Refused(
                f"Leave the token and any password out of the address. It is asked for, or {TOKEN}."
            )
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and text.isprintable():
            return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"
    raise Refused("That is not an address such as https://hestia.example.org. --local uses this machine.")


def is_exposed(url: str) -> bool:
    """Whether the token would cross a network unencrypted."""
    parts = urlsplit(url)
    with suppress(ValueError):
        return parts.scheme == "http" and not ipaddress.ip_address(parts.hostname or "").is_loopback
    return parts.scheme == "http" and parts.hostname != "localhost"


async def _own_daemon(app: App) -> Server:
    url, _, code = (await signed_in_link(app)).partition("/#/sign-in/")
    return Server(url, await sign_in(app, code, "Desktop window") or "", local=True)


async def connect(app: App, url: str, can_ask: bool) -> Server:
    """Proves the address and the token, and only then remembers them. A typed token is kept for its address."""
    if is_exposed(url):
        tell(
            f"Warning: {url} is plain HTTP, so the network can read the token. Use HTTPS, a VPN or a tunnel."
        )
    name = f"{TOKEN}_{hashlib.sha256(url.encode()).hexdigest()[:12].upper()}"
    local = bool((info := app.daemon.info()) and info.url == url.replace("//localhost:", "//127.0.0.1:"))
    server = None
    for token in filter(None, map(app.config.secret, (name, TOKEN))):
        with suppress(Forbidden):
            server = server or await _proved(Server(url, token.strip(), local))
    if server is None:
        if not can_ask:
            raise Forbidden(
                f"There is no token that {url} accepts. Put one from `hestia token create` in {TOKEN}."
            )
        typed = click.prompt(f"A token from `hestia token create` at {url}", hide_input=True, err=True)
        server = await _proved(Server(url, typed.strip(), local))
        await app.config.set_secret_async(name, server.token)
    replace_file(app.home.folder / _REMEMBERED, url.encode())
    return server


async def _proved(server: Server) -> Server:
    if not re.fullmatch(r"[!-~]+", server.token):
        raise Forbidden("That is not a token. One begins with hst_ and has no spaces.")
    async with _client(server) as client:
        await _call(client, "approvals.list")
    return server


def _client(server: Server) -> Any:
    import httpx2

    from hestia.lib.http_client import http_client

    # A proxy from the environment could read a plain request.
    make = http_client if server.url.startswith("https:") else partial(httpx2.AsyncClient, trust_env=False)
    return make(base_url=server.url, headers={"Authorization": f"Bearer {server.token}"}, timeout=15)


async def _call(client: Any, name: str, profile: str = "", **arguments: object) -> list[dict[str, Any]]:
    import httpx2

    try:
        response = await client.post(
            f"api/actions/{name}", json=arguments, headers={"Hestia-Profile": profile}
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error) or "no answer"
        raise HestiaError(
            f"{client.base_url} cannot be reached ({cause}). --local uses this machine."
        ) from None
    if response.status_code in (401, 429):
        raise Forbidden(f"{client.base_url} does not know that token. `hestia token create` there makes one.")
    with suppress(ValueError):
        match response.json():
            case list(found):
                return found
            case {"error": str(why)}:
                raise HestiaError(f"{client.base_url} says: {shorten(why, 300)}")
    raise HestiaError(f"{client.base_url} answered {response.status_code}, and not as Hestia does.")


class News:
    """Finds what is new at a daemon. What was there at the first look is not."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._seen: dict[str, set[object]] = {}
        self._last: dict[str, tuple[set[str], list[str]]] = {}

    async def look(self) -> list[Notification]:
        found: list[Notification] = []
        async with _client(self._server) as client:
            for agent in await _call(client, "kanban.activity"):
                with suppress(HestiaError):  # Only the default profile's token reaches the others.
                    found += [notification async for notification in self._of(client, agent["profile"])]
        return found

    async def _of(self, client: Any, profile: str) -> AsyncIterator[Notification]:
        requests = await _call(client, "approvals.list", profile)
        items = await _call(client, "inbox", profile, peek=True, limit=50)
        ids = {one["id"] for one in (*requests, *items)}
        seen, self._seen[profile] = self._seen.get(profile, ids), ids
        for item in items:
            if item["id"] not in seen and item["new"] and not self._server.local:
                yield Notification(item["title"], item["text"])
        # A card's request is followed by a notification that quotes it, so each waits one look for that.
        notifications = [item["text"] for item in items if item["id"] not in seen]
        fresh, earlier = self._last.get(profile, (set(), []))
        for request in requests:
            if request["id"] in fresh and not any(
                request["reason"] in text for text in notifications + earlier
            ):
                yield Notification("Hestia needs you", request["reason"])
        self._last[profile] = {request["id"] for request in requests} - seen, notifications


async def _notify(server: Server) -> None:
    news = News(server)
    while True:
        try:
            for notification in await news.look():
                await announce(notification)
        except Forbidden as error:
            return tell(f"No more notifications: {error}")
        except HestiaError:
            pass  # The page says that the connection is lost.
        await asyncio.sleep(_EVERY_SECONDS)


def _show(server: Server, home: Home) -> None:
    threading.Thread(target=lambda: asyncio.run(_notify(server)), daemon=True).start()
    place = hashlib.sha256(f"{home.profile} {'' if server.local else server.url}".encode()).hexdigest()[:12]
    open_window(server.url, server.token, home.run / f"desktop-{place}.json")
