"""Who may use the API. Where a request comes from proves nothing: a proxy and a web page both connect locally."""

import ipaddress
import re
import socket
from collections import deque
from datetime import datetime, timedelta

from msgspec.structs import replace
from starlette.requests import HTTPConnection

from hestia.admin.tokens import Holder, holder_of
from hestia.app.actions import App
from hestia.lib.errors import NotFound

FAILURES_A_MINUTE = 20
_MOST_CLIENTS = 1000
Refusal = tuple[int, str]


class Access:
    def __init__(self, app: App) -> None:
        self._app = app
        self._failures: dict[str, deque[datetime]] = {}

    def foreign(self, request: HTTPConnection) -> Refusal | None:
        """Another site's page, or its name pointed at this address."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name, listed = re.sub(r":\d+$", "", host).strip("[]"), self._app.config.settings.server.names
        own = socket.gethostname().lower()
        if name not in (
            "localhost",
            "host.docker.internal",
            own,
            f"{own}.local",
            *listed,
        ) and not _is_address(name):
            return (
                403,
                "This server does not go by that name. `hestia config set server.names NAME` adds one.",
            )
        site = (origin or "").lower().partition("://")[2]
        if origin is not None and site != host and site not in listed:
            return 403, "Requests from other sites are refused."
        return None

    async def holder(self, request: HTTPConnection) -> Holder | Refusal:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        holder = await holder_of(self._app, token.strip()) if scheme.lower() == "bearer" else None
        if holder is None:
            return self.failed(
                request, "Send `Authorization: Bearer TOKEN`. `hestia token create` makes a token."
            )
        app = holder.app
        if (wanted := request.headers.get("hestia-profile") or app.home.profile) == app.home.profile:
            return holder
        if app.home.profile != "default":
            return 403, "Only the default profile's token reaches the others."
        try:
            return replace(holder, app=app.profiles.app(wanted))
        except NotFound as error:
            return 404, str(error)

    def failed(self, request: HTTPConnection, why: str) -> Refusal:
        """A right token always passes, so that nobody can lock the owner out. Tokens are too long to guess."""
        now, client = self._app.clock.now(), request.client.host if request.client else ""
        if len(self._failures) > _MOST_CLIENTS:
            self._failures.clear()
        times = self._failures.setdefault(client, deque(maxlen=FAILURES_A_MINUTE))
        if len(times) == FAILURES_A_MINUTE and now - times[0] < timedelta(minutes=1):
            return 429, "Too many failed sign-ins. Wait a minute."
        times.append(now)
        return 401, why


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
