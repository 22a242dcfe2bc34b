"""Facts that an earlier version ended by their wording alone. They are offered back to the owner."""

from hestia.app.actions import App
from hestia.core.facts import Fact
from hestia.core.tasks import Notification
from hestia.lib.words import words

_OFFERED = "ended facts offered"


async def ended_by_wording(app: App) -> list[tuple[Fact, Fact]]:
    """Each with the fact that took its place."""
    every = await app.store.facts.all()
    successors = {id: fact for fact in every for id in fact.replaces}
    in_slot = {(fact.subject, fact.slot, fact.valid_from): fact for fact in every if fact.slot}
    found = []
    for old in every:
        if old.valid_until is None or old.ended_by or old.withdrawn:
            continue
        new = successors.get(old.id) or in_slot.get((old.subject, old.slot, old.valid_until))
        if new and new.id != old.id and _by_wording(old, new):
            found.append((old, new))
    return found


def _by_wording(old: Fact, new: Fact) -> bool:
    """The rules needed a slot that nobody had named, or one claim's words within the other's."""
    if old.slot and old.slot == new.slot:
        return not (old.slot_given and new.slot_given)
    return words(old.text) <= words(new.text) or words(new.text) <= words(old.text)


async def offer_back(app: App) -> None:
    """Tells the owner once."""
    if await app.store.cursors.get(_OFFERED):
        return
    if count := len(await ended_by_wording(app)):
        text = (
            f"An earlier version ended {count} of your facts by their wording alone, and some may still be true. "
            f"See them, and bring any back: {app.home.command} facts review"
        )
        await app.store.inbox.add(Notification("Some ended facts may still be true", text))
    await app.store.cursors.set(_OFFERED, 1)
