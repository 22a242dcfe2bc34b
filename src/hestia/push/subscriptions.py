"""The browsers that asked to be notified. Each is kept as a secret, and lasts as long as that browser's token."""

from datetime import datetime

import msgspec
from msgspec import Struct

from hestia.app.actions import App

KEY = "HESTIA_PUSH_KEY"
_PREFIX = "HESTIA_PUSH_TO_"


class Subscription(Struct, frozen=True):
    token: str
    """The id of the browser's token."""
    endpoint: str
    p256dh: str
    auth: str
    since: datetime


def any_in(app: App) -> bool:
    return any(name.startswith(_PREFIX) for name in app.config.places())


async def keep(app: App, subscription: Subscription) -> None:
    await app.config.set_secret_async(_name(subscription.token), msgspec.json.encode(subscription).decode())


async def drop(app: App, token: str) -> None:
    await app.config.set_secret_async(_name(token), None)


async def standing(app: App) -> list[Subscription]:
    """Those of browsers that have been signed out are dropped."""
    tokens, found = {_name(token.id) for token in await app.store.tokens.all()}, []
    for name in [name for name in app.config.places() if name.startswith(_PREFIX)]:
        if name not in tokens:
            await app.config.set_secret_async(name, None)
        elif kept := app.config.secret(name):
            found.append(msgspec.json.decode(kept, type=Subscription))
    return found


def _name(token: str) -> str:
    return _PREFIX + token.upper()
