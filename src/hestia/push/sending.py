"""Encrypts a message for one browser (RFC 8291), signs for it (RFC 8292), and hands it to the push service."""

import asyncio
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from hestia.app.actions import App
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.extras import require
from hestia.lib.network import is_loopback
from hestia.lib.text import shorten
from hestia.lib.timeouts import time_limit
from hestia.push.subscriptions import KEY, Subscription
from hestia.security.addresses import ban_of, web_address

KEPT_SECONDS = 6 * 3600
"""How long the push service keeps a message for a phone that is off."""
_SECONDS = 15
_CONTACT = "hestia@example.org"
"""Push services demand an address of the sender. The owner's is none of their business."""


class Gone(HestiaError):
    """The browser no longer has this subscription."""


async def _keys(app: App) -> tuple[bytes, bytes, str]:
    """The private key, the public one, and the public one as a browser takes it. They are made at first use."""
    await asyncio.to_thread(require, "push", "Notifying a browser", "webpush")
    if not app.config.secret(KEY):
        await app.config.set_secret_async(KEY, await asyncio.to_thread(_new_keys))
    private, public, for_browsers = (app.config.secret(KEY) or "").split(".")
    return urlsafe_b64decode(private), urlsafe_b64decode(public), for_browsers


def _new_keys() -> str:
    from webpush.vapid import VAPID

    private, public, for_browsers = VAPID.generate_keys()
    return ".".join([urlsafe_b64encode(private).decode(), urlsafe_b64encode(public).decode(), for_browsers])


async def public_key(app: App) -> str:
    return (await _keys(app))[2]


def _sealed(private: bytes, public: bytes, to: Subscription, text: str) -> tuple[bytes, dict[str, str]]:
    from webpush import WebPush
    from webpush.types import WebPushSubscription

    try:
        keys = {"p256dh": to.p256dh, "auth": to.auth}
        browser = WebPushSubscription.model_validate({"endpoint": to.endpoint, "keys": keys})
        message = WebPush(private, public, _CONTACT, ttl=KEPT_SECONDS).get(text, browser)
    except ValueError:
        raise Refused("The browser's address or keys are not those of a push subscription.") from None
    return message.encrypted, {name: str(value) for name, value in message.headers.items()}


async def send(app: App, to: Subscription, title: str, text: str, tag: str) -> None:
    """The endpoint came from a browser, so it is held to the ban on private addresses, and may not redirect."""
    import httpx2

    from hestia.lib.http_client import why
    from hestia.tools.web.download import CheckedTransport

    address = urlsplit(url := web_address(to.endpoint))
    if address.scheme != "https" and not is_loopback(address.hostname or ""):
        raise Refused("A push service is reached only by HTTPS.")
    private, public, _ = await _keys(app)
    shown = json.dumps(
        {"title": shorten(title, 80), "body": shorten(text, 300), "tag": tag}, ensure_ascii=False
    )
    body, headers = await asyncio.to_thread(_sealed, private, public, to, shown)
    request = httpx2.Request("POST", url, content=body, headers=headers | {"urgency": "high"})
    try:
        async with time_limit(_SECONDS), AsyncExitStack() as stack:
            status = (await CheckedTransport(stack, ban_of(app)).handle_async_request(request)).status_code
    except TimeoutError:
        raise HestiaError(f"The push service {address.hostname} did not answer in time.") from None
    except (httpx2.HTTPError, OSError) as error:
        raise HestiaError(f"The push service {address.hostname} cannot be reached: {why(error)}.") from None
    if not 200 <= status < 300:
        kind = Gone if status in (404, 410) else HestiaError
        raise kind(f"The push service {address.hostname} answered with HTTP {status}.")
