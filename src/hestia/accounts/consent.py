"""Asks for the owner's consent: in a browser here or elsewhere, or by Microsoft's device code."""

import asyncio
import os
import threading
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

import click
from msgspec import Struct
from msgspec.structs import replace

from hestia.accounts import tokens
from hestia.accounts.providers import PROVIDERS, Service, address_of, scopes_of
from hestia.app.actions import Context
from hestia.app.forms import filled, tell_now
from hestia.config.settings import AccountSettings
from hestia.core.forms import Form, FormField
from hestia.lib.browser import open_browser
from hestia.lib.errors import HestiaError
from hestia.models import oauth
from hestia.models.redirect import Redirect, listening


class Consent(Struct, frozen=True):
    address: str
    refresh_token: str
    services: list[Service]
    """Those that the owner allowed."""


class _Claims(Struct, frozen=True):
    aud: str
    nonce: str = ""
    email: str = ""
    preferred_username: str = ""


class Browser:
    """Takes the redirect from a browser on this machine, or its address as the owner pastes it."""

    def __init__(self, context: Context, may_open: bool) -> None:
        self._context, self._may_open = context, may_open
        self._waiting: Redirect | None = None

    async def visit(self, link: str, redirect: Redirect) -> str:
        try:
            return await (self._at_a_shell if self._context.caller == "cli" else self._in_a_chat)(
                link, redirect
            )
        except TimeoutError:
            raise HestiaError("The browser did not come back in time.") from None

    async def _in_a_chat(self, link: str, redirect: Redirect) -> str:
        async def pasted() -> None:
            guide = (
                "Sign in. If the browser then ends at a page that does not load, give that page's address."
            )
            form = Form("Sign in", (FormField("address", "That address"),), guide, link)
            while not redirect.take((await filled(self._context, form))["address"]):
                form = replace(form, guide="That address is not from this sign-in. Give the whole of it.")

        ways: list[asyncio.Future[Any]] = [
            asyncio.ensure_future(redirect.returned()),
            asyncio.ensure_future(pasted()),
        ]
        try:
            done, _ = await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
            return str(await ways[0])
        finally:
            for way in ways:
                way.cancel()
            await asyncio.wait(ways)

    async def _at_a_shell(self, link: str, redirect: Redirect) -> str:
        if self._waiting is None:  # A read cannot be cancelled, so one reader serves every visit.
            threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()
        self._waiting = redirect
        click.echo(f"Sign in at this address:\n{link}", err=True)
        click.echo(
            "If the browser ends at a page that does not load, paste that page's address here.", err=True
        )
        if self._may_open:
            # A browser that BROWSER names may not return until it is closed.
            threading.Thread(target=open_browser, args=(link,), daemon=True).start()
        return await redirect.returned()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(OSError, RuntimeError):
            while line := os.read(0, 2**16):
                loop.call_soon_threadsafe(self._pasted, line.decode(errors="replace").strip())

    def _pasted(self, address: str) -> None:
        if address and self._waiting and not self._waiting.take(address):
            click.echo("That address is not from this sign-in. Paste the whole of it.", err=True)


async def in_browser(settings: AccountSettings, secret: str, resource: str, browser: Browser) -> Consent:
    provider = PROVIDERS[settings.kind]
    async with listening(host=provider.redirect_host) as redirect:
        query = redirect.request() | provider.asks | {"client_id": settings.client_id}
        query["scope"] = _scope(settings, resource)
        if settings.address:
            query["login_hint"] = settings.address
        link = f"{address_of(settings, *provider.authorize)}?{urlencode(query)}"
        back = redirect.own_query(await browser.visit(link, redirect)) or {}
    answer = await tokens.post(settings, secret, redirect.exchange(back["code"])) if "code" in back else back
    return _consent(settings, resource, answer, redirect.nonce)


async def by_device_code(context: Context, settings: AccountSettings, resource: str) -> Consent:
    form = {"scope": _scope(settings, resource)}
    answer = await tokens.post(settings, "", form, PROVIDERS[settings.kind].device)
    code = tokens.shaped(settings, answer, oauth.DeviceCode)
    await tell_now(context, f"Open {code.verification_uri} on any device, and enter {code.user_code}")
    if (approval := await oauth.await_approval(code, partial(tokens.post, settings, ""))) is None:
        raise HestiaError("The code expired before it was approved.")
    return _consent(settings, resource, approval, "")


def _scope(settings: AccountSettings, resource: str) -> str:
    return " ".join([*PROVIDERS[settings.kind].identity_scopes, *scopes_of(settings, resource)])


def _consent(settings: AccountSettings, resource: str, answer: dict[str, Any], nonce: str) -> Consent:
    provider, given = PROVIDERS[settings.kind], tokens.shaped(settings, answer, oauth.Tokens)
    claims = oauth.claims_of(given, _Claims)
    if not claims or (claims.aud.lower(), claims.nonce) != (settings.client_id.lower(), nonce):
        raise HestiaError(f"{provider.label}'s answer does not belong to this sign-in.")
    address = claims.email or claims.preferred_username
    if not (given.refresh_token and "@" in address):
        raise HestiaError(f"{provider.label} gave no lasting sign-in, or did not name the account's address.")
    granted = set(map(_short, (given.scope or _scope(settings, resource)).split()))
    allowed = [
        service
        for service in settings.services
        if (access := provider.services[service]).resource == resource
        and granted.issuperset(map(_short, access.scopes))
    ]
    return Consent(address.lower(), given.refresh_token, allowed)


def _short(scope: str) -> str:
    """Microsoft answers with or without a scope's resource, and in any case."""
    return scope.rstrip("/").rpartition("/")[2].lower()
