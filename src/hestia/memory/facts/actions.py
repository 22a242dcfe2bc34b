"""Small claims about people and things, with their sources and their history."""

from datetime import date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import asdict, replace

from hestia.app.actions import Context, about, action
from hestia.core.facts import Fact, Known, Origin
from hestia.core.grants import Effect
from hestia.lib.clock import local
from hestia.lib.errors import Refused
from hestia.lib.words import words
from hestia.memory import entries
from hestia.memory.facts import entities
from hestia.memory.facts.add import Claim, Learned, draft, found_by, learn, retrying, save, with_alias
from hestia.memory.facts.matching import matching
from hestia.memory.facts.review import ended_by_wording
from hestia.memory.facts.trust import trust
from hestia.memory.facts.withdraw import restore, withdraw

_READS = (Effect("recall", "facts"),)
_WRITES = (Effect("record", "facts"),)
AsOf = Annotated[date | None, about("What held at the end of this day, as 2027-03-10.")]


class FactView(Struct, frozen=True):
    id: int
    text: str
    entities: tuple[str, ...]
    trust: float
    source: str
    """owner, extracted, model or outside."""
    session: str | None
    valid_from: datetime
    valid_until: datetime | None
    current: bool
    withdrawn: bool
    day: date | None
    """That of the event that it announces."""
    ended_by: str


class Saved(FactView, frozen=True):
    change: str
    superseded: list[FactView]


def view(context: Context, fact: Fact, zone: ZoneInfo | None = None) -> FactView:
    zone = zone or context.app.config.zone
    context.mark(fact.label)
    return FactView(
        id=fact.id,
        text=fact.text,
        entities=fact.entities,
        trust=trust(fact, context.app.clock.now()),
        source="outside" if fact.label.marked else fact.origin,
        session=fact.session,
        valid_from=local(fact.valid_from, zone),
        valid_until=local(fact.valid_until, zone) if fact.valid_until else None,
        current=fact.valid_until is None,
        withdrawn=fact.withdrawn,
        day=fact.day,
        ended_by="" if fact.withdrawn else fact.ended_by,
    )


def show_facts(facts: list[FactView]) -> str:
    lines = []
    for fact in facts:
        period = f"since {fact.valid_from:%Y-%m-%d}"
        if fact.valid_until:
            period = (
                "withdrawn"
                if fact.withdrawn
                else f"{fact.valid_from:%Y-%m-%d} to {fact.valid_until:%Y-%m-%d}"
            )
        if fact.ended_by:
            period += f", ended by the {fact.ended_by}"
        if fact.day:
            period = f"on {fact.day}; {period}"
        lines.append(f"{fact.id}  {fact.text}  ({period}; {fact.source}, trust {fact.trust:.2f})")
    return "\n".join(lines) or "No facts match."


def show_saved(saved: Saved) -> str:
    ended = "".join(f"\nIt takes the place of {fact.id}: {fact.text}" for fact in saved.superseded)
    verb = {
        "added": "Saved",
        "confirmed": "Already known",
        "history": "Saved as history",
        "restored": "Restored",
    }.get(saved.change, "Withdrew")
    return f"{verb}: {show_facts([saved])}{ended}"


def _saved(context: Context, learned: Learned, change: str = "") -> Saved:
    ended = [view(context, fact) for fact in learned.ended]
    return Saved(**asdict(view(context, learned.fact)), change=change or learned.change, superseded=ended)


def _end_of(context: Context, day: date | None) -> datetime | None:
    return datetime.combine(day, time.max, context.app.config.zone) if day else None


@action("facts.list", _READS, show=show_facts)
async def list_facts(
    context: Context, *, as_of: AsOf = None, history: Annotated[bool, about("Past facts too.")] = False
) -> list[FactView]:
    """List the current facts."""
    facts = await (
        context.app.store.facts.all() if history else entities.held(context, _end_of(context, as_of))
    )
    zone = context.app.config.zone
    return [view(context, fact, zone) for fact in facts]


class Star(Struct, frozen=True, gc=False):
    id: int
    text: str
    entities: tuple[str, ...]


@action("facts.stars", _READS, callers=("api",))
async def stars(context: Context) -> list[Star]:
    """List the current facts with only what the galaxy draws."""
    facts = await entities.held(context)
    for label in {fact.label for fact in facts}:
        context.mark(label)
    return [Star(fact.id, fact.text, fact.entities) for fact in facts]


@action("facts.add", _WRITES, show=show_saved)
async def add(
    context: Context,
    text: str,
    *,
    entity: Annotated[tuple[str, ...], about("What it is about, the subject first. May be repeated.")] = (),
    slot: Annotated[str, about("A property that the subject has one of at a time, such as car.")] = "",
    replaces: Annotated[int | None, about("The id of a fact that stops being true.")] = None,
    since: Annotated[date | None, about("When it became true, if not now.")] = None,
    on: Annotated[date | None, about("The day of the event that it announces.")] = None,
    yearly: Annotated[bool, about("That day comes every year.")] = False,
) -> Saved:
    """Save one claim, word for word. It ends the fact that it replaces, or the one in its slot."""
    if yearly and not on:
        raise Refused("--yearly needs the day, as in --on 2027-04-14.")
    app, now = context.app, context.app.clock.now()
    claim = Claim(
        text, entity[0] if entity and slot else "", slot, entity, replaces=(replaces,) if replaces else ()
    )
    fact = draft(claim, "model" if context.caller == "model" else "owner", now, context.label)
    start = datetime.combine(since, time(), app.config.zone) if since else fact.valid_from
    if not timedelta() <= now - start <= timedelta(days=200 * 365):
        raise Refused("--since takes a day in the past. Put a future date in the claim itself.")
    fact = replace(fact, valid_from=start, session=context.session, day=on, yearly=yearly)
    return _saved(context, await learn(app, replace(fact, pending=not fact.label.marked)))


@action("facts.query", _READS, show=show_facts)
async def query(
    context: Context,
    text: str = "",
    *,
    entity: Annotated[tuple[str, ...], about("Facts about it. With several: what links them.")] = (),
    related: Annotated[bool, about("Also facts about the entities that those name.")] = False,
    as_of: AsOf = None,
) -> list[FactView]:
    """Find facts by a question, by an entity, or by what links several entities."""
    moment = _end_of(context, as_of)
    if not entity and not text.strip():
        raise Refused("Give a question, or --entity NAME.")
    found = await matching(context, text, moment) if text else []
    if entity or related:
        facts, aliases = await entities.held(context, moment), (await context.app.store.facts.known()).aliases
        if len(entity) > 1:
            about_it = entities.linking(facts, entity, aliases)
        else:
            about_it = entities.about(facts, entity[0] if entity else text, aliases, related)
        if len(entity) == 1 and not about_it:
            # A part of a name, or one that no fact lists among its entities.
            about_it = [fact for fact in facts if words(entity[0]) and words(entity[0]) <= found_by(fact)]
        # A question such as "everything" picks out none of them.
        found = [fact for fact in found if entity and fact.id in {one.id for one in about_it}] or about_it
    return [view(context, fact) for fact in found]


@action("facts.correct", _WRITES, show=show_saved)
async def correct(context: Context, id: int, text: str = "") -> Saved:
    """Say that a fact was wrong, and optionally what is right. Unlike a superseded fact, it never held."""
    app = context.app
    origin: Origin = "model" if context.caller == "model" else "owner"
    right = draft(Claim(text), origin, app.clock.now(), context.label) if text else None
    learned = await withdraw(app, id, right and replace(right, session=context.session, pending=True))
    return _saved(context, learned, "" if right else "withdrawn")


async def correct_by_words(context: Context, old: str, new: str) -> str:
    """Corrects or withdraws the one current fact that holds these words. Empty if there is not just one."""
    if "facts" not in context.grant.reads or "facts" not in context.grant.writes:
        return ""
    match [fact for fact in await entities.held(context) if entries.places(fact.text, old)]:
        case [fact]:
            context.mark(fact.label)
            return show_saved(await correct(context, fact.id, new and entries.amended(fact.text, old, new)))
    return ""


@action("facts.confirm", _WRITES, show=show_saved)
async def confirm(context: Context, id: int) -> Saved:
    """Say that a fact holds. This also takes the mark off one that came with outside text."""
    old = await context.app.store.facts.get(id)
    claim = Claim(old.text, old.subject, old.slot if old.slot_given else "", old.entities)
    fact = draft(claim, "owner", context.app.clock.now(), context.label)
    fact = replace(fact, day=old.day, yearly=old.yearly, pending=old.label.marked)
    return _saved(context, await learn(context.app, fact))


@action("facts.restore", _WRITES, show=show_saved)
async def restore_fact(context: Context, id: int) -> Saved:
    """Bring back a fact that was ended, or take back the correction of one."""
    return _saved(context, await restore(context.app, id), "restored")


class Doubtful(Struct, frozen=True):
    ended: FactView
    by: FactView


def _show_doubtful(found: list[Doubtful]) -> str:
    lines = [f"{one.ended.id}  {one.ended.text}\n    was ended by: {one.by.text}" for one in found]
    how = "Bring one back: hestia facts restore ID\nLeave the rest ended: hestia facts dismiss"
    return "\n".join([*lines, how]) if lines else "No ended fact is in doubt."


@action("facts.review", _READS, show=_show_doubtful)
async def review(context: Context) -> list[Doubtful]:
    """List the facts that an earlier version ended by their wording alone."""
    return [
        Doubtful(view(context, old), view(context, new)) for old, new in await ended_by_wording(context.app)
    ]


@action("facts.dismiss", _WRITES, show=lambda count: f"{count} stay ended.")
async def dismiss(context: Context) -> int:
    """Agree that the facts which `facts review` lists have ended."""

    async def attempt(known: Known) -> int:
        ended = [replace(old, ended_by="owner") for old, _ in await ended_by_wording(context.app)]
        return len(await save(context.app, known, ended))

    return await retrying(context.app, attempt)


def _show_entities(found: list[entities.Entity]) -> str:
    lines = [
        f"{e.name}{''.join(f' = {alias}' for alias in e.aliases)} ({e.facts}): {', '.join(e.related)}".rstrip(
            ": "
        )
        for e in found
    ]
    return "\n".join(lines) or "No fact names anyone or anything yet."


@action("facts.entities", _READS, show=_show_entities)
async def list_entities(context: Context) -> list[entities.Entity]:
    """List what the facts are about, with aliases and related entities."""
    return await entities.entities(context)


@action("facts.alias", _WRITES, show=lambda done: f"{done['alias']} now means {done['name']}.")
async def alias(context: Context, name: str, alias: str) -> dict[str, str]:
    """Give an entity another name, as in: facts alias Rui father."""
    if not name.strip() or not alias.strip():
        raise Refused("Give a name and its alias.")
    await retrying(
        context.app, lambda known: save(context.app, known, [], with_alias(known.aliases, alias, name))
    )
    return {"name": name, "alias": alias}
