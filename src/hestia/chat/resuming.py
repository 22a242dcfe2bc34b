"""Which conversation each place is in: the terminal, scripts, and the owner's chats on platforms."""

from contextlib import suppress

from hestia.app.actions import App
from hestia.app.destinations import channels_of
from hestia.core.channels import Address
from hestia.core.events import Session
from hestia.core.ports.outbox import Lane
from hestia.lib.errors import NotFound

TERMINAL, SCRIPT, PHONE = "terminal", "script", "phone"


def _address(app: App, place: str) -> Address:
    return Address("cli", app.home.profile, place)


async def settle_in(app: App, place: str, session: Session, *, unless_taken: bool = False) -> None:
    """Makes this the conversation that `--continue` finds at the terminal, or in a script."""
    lane = Lane(_address(app, place), app.home.profile, session.id)
    before = await app.store.outbox.lane(lane.address)
    if before != lane and not (before and unless_taken):
        await app.store.outbox.save_lane(lane)


async def conversation_at(app: App, place: str) -> Session:
    with suppress(NotFound):
        if lane := await app.store.outbox.lane(_address(app, place)):
            return await app.store.log.get(lane.session)
    whose = "The terminal has" if place == TERMINAL else "`chat -q` has"
    raise NotFound(
        f"{whose} no conversation to continue yet. `hestia sessions list` shows others, to resume by their id."
    )


async def conversation_named(app: App, name: str) -> Session:
    """By its id, or by where it is going on: `terminal`, `phone` or a channel's name."""
    if (word := name.lower()) == TERMINAL:
        return await conversation_at(app, TERMINAL)
    channels = [one for one, _ in channels_of(app) if word in (PHONE, one, one.partition("@")[0])]
    if not channels and word != PHONE:
        return await app.store.log.get(name)
    found = []
    for lane in await app.store.outbox.lanes(channels):
        with suppress(NotFound):  # It is another profile's.
            found.append(await app.store.log.get(lane.session))
    if own := [session for session in found if not session.grant.public]:
        return max(own, key=lambda session: session.updated)
    raise NotFound(f"You have no conversation on {'your phone' if word == PHONE else word} yet.")
