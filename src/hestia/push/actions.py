"""Notifications in a browser."""

from typing import Annotated

from hestia.admin.tokens import digest_of
from hestia.app.actions import Context, about, action
from hestia.core.grants import CONTROL, READ
from hestia.lib.errors import NotFound
from hestia.push import sending, subscriptions

_Token = Annotated[str, about("The browser's own token. Notifications end when it does.")]
_Key = Annotated[str, about("As the browser's subscription gives it.", max_length=200)]


async def _id_of(context: Context, token: str) -> str:
    if not (found := await context.app.store.tokens.find(digest_of(token))):
        raise NotFound("That is not a token of this profile.")
    return found.id


@action("push.key", [CONTROL], callers=("api",))
async def key(context: Context) -> str:
    """Give the public key that a browser subscribes with."""
    return await sending.public_key(context.app)


@action("push.status", [READ], callers=("api",))
async def status(context: Context, token: _Token) -> bool:
    """Say whether this browser is notified."""
    id = await _id_of(context, token)
    return any(one.token == id for one in await subscriptions.standing(context.app))


@action("push.on", [CONTROL], callers=("api",))
async def on(context: Context, token: _Token, endpoint: str, p256dh: _Key, auth: _Key) -> bool:
    """Notify this browser of requests and reminders. It is kept only if the push service takes a first message."""
    app, id = context.app, await _id_of(context, token)
    new = subscriptions.Subscription(id, endpoint, p256dh, auth, app.clock.now())
    await sending.send(app, new, "Notifications are on", "Requests and reminders will arrive here.", "on")
    for old in await subscriptions.standing(app):
        if old.endpoint == endpoint:  # The same browser, signed in earlier.
            await subscriptions.drop(app, old.token)
    await subscriptions.keep(app, new)
    return True


@action("push.off", [CONTROL], callers=("api",))
async def off(context: Context, token: _Token) -> bool:
    """Stop notifying this browser."""
    await subscriptions.drop(context.app, await _id_of(context, token))
    return False
