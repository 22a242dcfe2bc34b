"""Tokens for the HTTP API."""

import hashlib
import re
import secrets
from datetime import datetime, timedelta

from msgspec import Struct

from hestia.app.actions import App, Context, action
from hestia.app.reach import require_owners_browser
from hestia.core.grants import CONTROL, READ
from hestia.core.ports.store import Token, new_id
from hestia.lib.clock import local, spell

_CODE, _CODE_LASTS = "sign-in link", timedelta(minutes=10)
_BROWSER = "browser"
_KIND = "\n"
"""Begins what a code's digest is made of. No header can hold it, so a code never passes for a token."""


class NewToken(Struct, frozen=True):
    id: str
    name: str
    created: datetime
    token: str


class Holder(Struct, frozen=True):
    app: App
    """The profile that made the token, as which its requests act."""
    in_browser: bool
    """The token came from signing in to the dashboard, and was not made for a script."""
    is_default: bool
    """The default profile made it."""


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def holder_of(app: App, token: str) -> Holder | None:
    for name in app.profiles.names():
        if found := await (own := app.profiles.app(name)).store.tokens.find(digest_of(token)):
            return Holder(
                own, in_browser=found.name.partition(":")[0] == _BROWSER, is_default=name == "default"
            )
    return None


async def _make(app: App, name: str, kind: str = "") -> NewToken:
    token, secret = Token(new_id(), name, app.clock.now()), f"hst_{secrets.token_urlsafe(32)}"
    await app.store.tokens.add(token, digest_of(kind + secret))
    return NewToken(token.id, name, local(token.created, app.config.zone), secret)


async def sign_in_code(app: App) -> str:
    """For an address, which browsers remember. It opens nothing itself, and is good for one token."""
    for old in await app.store.tokens.all():
        if old.name == _CODE and app.clock.now() - old.created > _CODE_LASTS:
            await app.store.tokens.revoke(old.id)
    return (await _make(app, _CODE, _KIND)).token


async def sign_in(app: App, code: str, device: str = "") -> str | None:
    """`device` is what the browser calls itself, such as `Firefox on Android`."""
    device = " ".join(re.findall(r"\w+", device))[:60]
    name = f"{_BROWSER}: {device}" if device else _BROWSER
    for own in map(app.profiles.app, app.profiles.names()):
        if found := await own.store.tokens.find(digest_of(_KIND + code)):
            await own.store.tokens.revoke(found.id)
            return (await _make(own, name)).token if app.clock.now() - found.created <= _CODE_LASTS else None
    return None


def _show(tokens: list[Token]) -> str:
    return "\n".join(f"{t.id}  {spell(t.created)}  {t.name}" for t in tokens) or "There are no tokens."


@action("token.create", [CONTROL], callers=("cli", "api"), show=lambda new: new.token)
async def create(context: Context, name: str = "api") -> NewToken:
    """Make a token. It is shown this once, and lets its holder act as you in this profile."""
    require_owners_browser(context)
    return await _make(context.app, name)


@action("token.list", [READ], callers=("cli", "api"), show=_show)
async def list_tokens(context: Context) -> list[Token]:
    """List the tokens, without their values."""
    zone = context.app.config.zone
    return [Token(t.id, t.name, local(t.created, zone)) for t in await context.app.store.tokens.all()]


@action("token.revoke", [CONTROL], callers=("cli", "api"), show=lambda done: f"Revoked {done['id']}.")
async def revoke(context: Context, id: str) -> dict[str, str]:
    """End a token at once, given its id or its value."""
    if found := await context.app.store.tokens.find(digest_of(id)):
        id = found.id
    await context.app.store.tokens.revoke(id)
    return {"id": id}
