"""Which profile, and which of its conversations, a message belongs to."""

from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from hestia.agent.sessions import new_session
from hestia.app.actions import App
from hestia.app.folders import make_folder
from hestia.core.channels import Address, Inbound
from hestia.core.events import Session
from hestia.core.grants import FULL, GUEST
from hestia.core.ports.outbox import Lane
from hestia.gateway.carry_over import carry_over
from hestia.gateway.connection import Connection
from hestia.gateway.intake import is_private
from hestia.lib.errors import NotFound


def profile_for(connection: Connection, address: Address) -> App:
    routes = connection.settings.routes
    name = routes.get(f"{address.chat}/{address.thread}") or routes.get(f"{address.chat}:{address.thread}")
    name = name or routes.get(address.chat) or routes.get("*")
    return connection.app.profiles.app(name) if name else connection.app


async def session_for(
    app: App, connection: Connection, address: Address, message: Inbound, lane: Lane | None
) -> Session:
    """Each chat has its own. A long pause begins a new one, unless the old one waits for the owner."""
    grant = (
        FULL
        if is_private(connection, message)
        else replace(GUEST, person="" if message.group else f"{connection.name}:{message.sender}")
    )
    earlier = None
    with suppress(NotFound):
        if lane and lane.profile == app.home.profile:
            earlier = await app.store.log.get(lane.session)
    # A chat can be opened to others, or closed to them, between two messages.
    if earlier and earlier.grant.public != grant.public:
        earlier = None
    if earlier and lane:
        pause = timedelta(hours=app.config.settings.gateway.fresh_after_hours)
        if lane.waits or app.clock.now() - earlier.updated < pause or (message.thread and not message.group):
            return earlier
    direct = not (grant.public or message.group or message.thread)
    make_folder(app.config, app.config.workspace)
    source = connection.name if direct else str(address)
    session = await new_session(app, source, app.config.workspace, grant=grant)
    if earlier:
        await carry_over(app, earlier, session)
    return session
