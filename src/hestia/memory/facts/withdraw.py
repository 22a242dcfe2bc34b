"""Taking back what was said or decided about a fact."""

from collections.abc import Mapping

from msgspec.structs import replace

from hestia.app.actions import App
from hestia.core.facts import Fact, Known
from hestia.lib.errors import Refused
from hestia.memory.facts.add import Learned, one_slot, reconciled, retrying, save


async def withdraw(app: App, id: int, right: Fact | None) -> Learned:
    """It was never true. What it had ended holds again, unless the right claim takes its place."""

    async def attempt(known: Known) -> Learned:
        old = await app.store.facts.get(id)
        if old.withdrawn:
            raise Refused(f"Fact {id} has already been withdrawn.")
        every = {fact.id: fact for fact in await app.store.facts.all()}
        wrong = replace(_withdrawn(old), corrections=old.corrections + 1, confirmed=app.clock.now())
        earlier = _ended_by(old, every, known.aliases)
        if right is None:
            # A correction ended nothing by itself: what came before had been superseded already.
            revived = [] if old.corrects else [_lasting_as(old, fact) for fact in earlier]
            return Learned((await save(app, known, [wrong, *revived]))[0], "history")
        # A model judged the wrong words, so it has to judge the right ones anew.
        revived = [_lasting_as(old, fact) for fact in earlier if fact.ended_by.startswith("model")]
        changed = {fact.id: fact for fact in (wrong, *revived)}
        result, ending = reconciled(_in_place_of(old, right), list((every | changed).values()), known.aliases)
        new = result.fact
        if result.change == "added":
            new = replace(_lasting_as(old, new), corrects=id)
        new = replace(new, replaces=(*new.replaces, id))
        changed |= {fact.id: fact for fact in ending}
        changed.pop(new.id, None)
        return Learned((await save(app, known, [new, *changed.values()]))[0], result.change, (wrong, *ending))

    return await retrying(app, attempt)


async def restore(app: App, id: int) -> Learned:
    """An ended fact holds again, beside the one that ended it. A withdrawn one takes its old place back."""

    async def attempt(known: Known) -> Learned:
        old = await app.store.facts.get(id)
        if old.held_at(None):
            raise Refused(f"Fact {id} holds already.")
        every = await app.store.facts.all()
        back = replace(old, valid_until=None, ended_by="", withdrawn=False, pending=False)
        if old.withdrawn:
            back = replace(back, corrections=max(0, old.corrections - 1))
            ended = [_withdrawn(fact) for fact in every if fact.corrects == id and not fact.withdrawn]
            ended += [
                replace(fact, valid_until=old.valid_from, ended_by="owner")
                for fact in every
                if fact.id in old.replaces and fact.held_at(None)
            ]
            others = ended
        else:
            ended = []
            others = [
                replace(fact, replaces=tuple(one for one in fact.replaces if one != id), pending=False)
                for fact in every
                if id in fact.replaces
            ]
        return Learned((await save(app, known, [back, *others]))[0], "added", tuple(ended))

    return await retrying(app, attempt)


def _withdrawn(fact: Fact) -> Fact:
    return replace(fact, withdrawn=True, valid_until=fact.valid_from, pending=False)


def _lasting_as(model: Fact, fact: Fact) -> Fact:
    return replace(fact, valid_until=model.valid_until, ended_by=model.ended_by)


def _in_place_of(old: Fact, right: Fact) -> Fact:
    right = replace(right, valid_from=old.valid_from)
    return replace(right, subject=old.subject, slot=old.slot, slot_given=True) if old.slot_given else right


def _ended_by(old: Fact, every: Mapping[int, Fact], aliases: Mapping[str, str]) -> list[Fact]:
    """The facts that held until this one began, looking past any that were withdrawn in between."""
    earlier, queue = set[int](), list(old.replaces)
    while queue:
        if (id := queue.pop()) in every and id not in earlier:
            earlier.add(id)
            queue += every[id].replaces if every[id].withdrawn else ()
    found = [
        fact
        for fact in every.values()
        if fact.valid_until == old.valid_from and not fact.withdrawn and fact.id != old.id
        if fact.id in earlier or (not old.label.marked and one_slot(fact, old, aliases))
    ]
    # Of several that began at one moment, only the last held.
    passed = {id for fact in found for id in fact.replaces}
    return [fact for fact in found if fact.id not in passed]
