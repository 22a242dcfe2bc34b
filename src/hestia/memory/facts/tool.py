"""Where facts meet every chat: the model's tool, and what travels with a message. It is cheap to import."""

from datetime import date
from typing import Annotated, Literal

from hestia.app.actions import MODEL, Context, about, action, also
from hestia.app.arguments import example, require
from hestia.core.grants import Effect
from hestia.lib.errors import Refused
from hestia.memory.travel import Offer

Verb = Literal["add", "query", "list", "correct", "remove"]
_SHOWN = 50


async def facts_for(context: Context, message: str) -> Offer:
    if "facts" not in context.grant.reads or not (await context.app.store.facts.known()).revision:
        return Offer()
    from hestia.memory.facts.matching import facts_for_turn

    return await facts_for_turn(context, message)


def _effects(context: Context, *, action: Verb, text: str, id: int | None) -> list[Effect]:
    if action == "add":
        require("fact_store", action, text=text)
    elif action in ("correct", "remove"):
        require("fact_store", action, id=id)
    if action in ("query", "list"):
        return [Effect("recall", "facts")]
    if action == "correct" and text:
        return [Effect("remember", "facts")]  # With a mark, the right version would never come with a turn.
    return [Effect("record", "facts", inert="add" if action == "add" else "change")]


@action("fact_store", _effects, callers=MODEL, offered=lambda context: "facts" in context.grant.reads)
async def fact_store(
    context: Context,
    action: Verb,
    text: Annotated[str, about("One short claim, or a question."), also("content", "fact", "query")] = "",
    entities: Annotated[
        tuple[str, ...],
        about("Subject first, or owner. A query with several finds what links them."),
        also("entity"),
    ] = (),
    slot: Annotated[str, about("What the subject has one of at a time: home, employer, car.")] = "",
    id: Annotated[
        int | None, about("The fact that this ends (add), that was never true (correct), or to remove.")
    ] = None,
    as_of: Annotated[str, about("A past day, YYYY-MM-DD.")] = "",
) -> str:
    """Details about people, places and dates. Unlimited; they come back by themselves when relevant."""
    from hestia.memory.facts import actions

    if action == "add":
        saved = await actions.add(context, text, entity=entities, slot=slot, replaces=id)
        if saved.source != "outside":
            return actions.show_saved(saved)
        ends = (
            example("fact_store", action="remove", id=id)
            if id
            else 'fact_store with action "remove" and its id'
        )
        return (
            f"{actions.show_saved(saved)}\nIt was saved after outside text, so it ended no other fact. "
            f"To end {f'fact {id}' if id else 'one'}, call {ends}.\nA query finds the new one, but it will not "
            f"come back by itself until the owner confirms it: /facts confirm {saved.id}"
        )
    if action in ("correct", "remove"):
        assert id is not None
        return actions.show_saved(await actions.correct(context, id, text if action == "correct" else ""))
    try:
        day = date.fromisoformat(as_of) if as_of else None
    except ValueError:
        raise Refused("as_of is a day, as 2027-03-10.") from None
    if entities or any(map(str.isalnum, text)):
        found = await actions.query(context, text, entity=entities, as_of=day)
        if not found and len(entities) > 1:
            each = [await actions.query(context, entity=(name,), as_of=day) for name in entities]
            if found := list({fact.id: fact for some in each for fact in some}.values()):
                return f"No facts link them. About each:\n{actions.show_facts(found[:_SHOWN])}"
        if not found:
            works = example("fact_store", action="list")
            return f"No facts match those words. Try a name alone, or see them all with {works}."
    else:
        found = (await actions.list_facts(context, as_of=day))[::-1]
        if not found:
            return "No facts are stored."
    more = f"\n[{len(found) - _SHOWN} more. Ask for a name or a subject.]" if len(found) > _SHOWN else ""
    return actions.show_facts(found[:_SHOWN]) + more
