"""Signing in to a remote server. The SDK runs the flow, and keeps and refreshes the tokens."""

import asyncio
import os
import re
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import httpx2
from mcp.client import oauth as sdk

from hestia.lib.errors import HestiaError
from hestia.tools.mcp import cache
from hestia.tools.mcp.cache import Launch


def auth_of(launch: Launch) -> sdk.UserAuth:
    """It never opens a browser by itself: a request that needs the owner raises AuthorizationRequiredError."""
    given, url, client = launch.settings.oauth, launch.settings.url or "", None
    if given.client_id and given.issuer:
        client = sdk.RegisteredClient(
            issuer=given.issuer, client_id=given.client_id, client_secret=given.client_secret
        )
    settings = sdk.ServerSettings(
        client=client,
        scopes=given.scopes or None,
        redirect_uri=given.redirect_uri,
        allow_fixed_redirect_uri=bool(given.redirect_uri or given.client_metadata_url),
    )
    cache.make_folder(Path(launch.folder))
    app = sdk.OAuthApp(
        "Hestia",
        store=sdk.FileOAuthStore(launch.folder, encryption_key=None),
        client_metadata_url=given.client_metadata_url,
        server_settings={url: settings},
    )
    return app.auth(url, user_id=cache.digest(launch.name))


def keep_challenge(launch: Launch, error: sdk.AuthorizationRequiredError) -> None:
    """It names the scopes that were lacking, which the next sign-in asks for."""
    if error.challenge:
        cache.write(cache.path_of(Path(launch.folder), launch.name, "challenge"), error.challenge.params)


async def issuer_of(launch: Launch) -> str:
    try:
        return str((await auth_of(launch).discover()).authorization_server.issuer)
    except (sdk.OAuthError, ValueError) as error:
        raise HestiaError(f"{launch.name} does not say where to sign in: {error}") from None


async def sign_in(
    launch: Launch, may_paste: bool, show: Callable[[str], Awaitable[None]] | None = None
) -> None:
    path = cache.path_of(Path(launch.folder), launch.name, "challenge")
    asked = cache.read(path, dict[str, str])
    challenge = None if asked is None else sdk.Challenge(server_url=launch.settings.url or "", params=asked)
    if may_paste:
        threading.Thread(target=_pass_on_pasted, daemon=True).start()
    try:
        await sdk.authorize_in_browser(auth_of(launch), challenge, open_url=show)
    except sdk.PreRegistrationRequiredError:
        raise HestiaError(
            f"{launch.name} takes only apps that are registered with it. Register one there, "
            f"and set mcp_servers.{launch.name}.oauth.client_id."
        ) from None
    except (sdk.OAuthError, ValueError) as error:
        raise HestiaError(f"The sign-in to {launch.name} failed: {error}") from None
    path.unlink(missing_ok=True)


def _pass_on_pasted() -> None:
    """A browser on another machine ends at an address that only this one can open."""
    with suppress(OSError):
        while line := os.read(0, 2**16).decode(errors="replace"):
            if re.match(r"http://(127\.0\.0\.1|localhost):\d+/", line.strip()):
                with suppress(httpx2.HTTPError, httpx2.InvalidURL):
                    httpx2.get(line.strip(), trust_env=False)


async def sign_out(launch: Launch) -> None:
    """Deletes the tokens, and revokes them where the service allows."""
    with suppress(TimeoutError):
        async with asyncio.timeout(15):
            await auth_of(launch).delete_tokens()
