"""The day's priorities: confirm, change and tick them."""

import re
from typing import Annotated

from hestia.app.actions import Context, about, action
from hestia.core.grants import Effect
from hestia.core.labels import OWNER, PRIVATE, Label
from hestia.core.ports.notes import one_look
from hestia.core.stream import Notice
from hestia.day.numbering import digest, keep_shown, numbered, strike
from hestia.day.priorities import (
    CANCELLED,
    DONE,
    OPEN,
    PUT_OFF,
    Priority,
    is_confirmed,
    labelled,
    left_over,
    priorities_of,
    revise_day,
    show_priorities,
    states,
    with_states,
)
from hestia.day.proposal import GONE, as_proposed, pending
from hestia.day.todos.picks import picked_in, picking, settle_picks, tick_picked
from hestia.day.views import inert
from hestia.goals.wording import current_day
from hestia.lib.errors import NotFound, Refused
from hestia.lib.words import fold
from hestia.memory.vault.daily import note_of

_WRITES = (Effect("remember", "vault"),)
_MOST = 20
Which = Annotated[str, about("Its number, or words from it.")]
Item = tuple[Priority, Label]


async def _standing(context: Context) -> list[Item]:
    await settle_picks(context)
    return await _proposed(context) or await labelled(context, current_day(context))


async def _proposed(context: Context) -> list[Item]:
    """While a proposal waits, the owner's numbers refer to it."""
    proposal = await pending(context, current_day(context))
    return [(one, proposal[one.number - 1].label) for one in as_proposed(proposal)]


@action("priority.list", [Effect("recall", "vault")], show=show_priorities)
async def list_priorities(context: Context) -> list[Priority]:
    """List today's priorities."""
    items = await _standing(context)
    for _, label in items:
        context.mark(label | PRIVATE)
    return [priority for priority, _ in items]


@action("priority.confirm", _WRITES, show=show_priorities)
async def confirm(context: Context, numbers: str = "") -> list[Priority]:
    """Accept the proposed priorities, or only those with these numbers."""
    if not (items := await _standing(context)):
        raise Refused(
            "Nothing is proposed. `hestia today` proposes priorities, and `priority set` takes yours."
        )
    if not re.fullmatch(r"(?:\d|[\s,;]|and)*", numbers):
        raise Refused("Give numbers, as in: priority confirm 1 3")
    return await _keep(context, [_pick(items, n) for n in re.findall(r"\d+", numbers)] or items)


@action("priority.set", _WRITES, show=show_priorities)
async def set_all(context: Context, items: str) -> list[Priority]:
    """Replace today's open priorities. Part ITEMS by semicolons; a number keeps that one: "1; Call the bank"."""
    return await replace_with(context, re.split(r"[;\n]", items))


async def replace_with(context: Context, texts: list[str]) -> list[Priority]:
    texts = [text for text in texts if text.strip()]
    if not 0 < len(texts) <= _MOST:
        raise Refused(f"Give from 1 to {_MOST} priorities.")
    items, chosen = await _standing(context), []
    for text in texts:
        if re.fullmatch(r"[\d\s,.]+", text):
            chosen += [_pick(items, number) for number in re.findall(r"\d+", text)]
        else:
            same = (item for item in items if fold(item[0].text) == fold(text))
            chosen.append(next(same, None) or await _new(context, text))
    await _keep(context, chosen)
    # The owner has made a new list, in an order of their own.
    day, kept = current_day(context), (digest(one.text) for one, _ in chosen if one.text != GONE.text)
    keep_shown(context.app, day, list(dict.fromkeys(kept)))
    return await priorities_of(context, day)


@action("priority.add", _WRITES, show=show_priorities)
async def add(context: Context, text: str) -> list[Priority]:
    """Add a priority for today: a to-do, or something new. A proposal that waits is confirmed with it."""
    with one_look():
        new = await _new(context, text)
        return await _change(context, await _standing(context), new, OPEN)


@action("priority.done", _WRITES, show=show_priorities)
async def done(context: Context, which: Which) -> list[Priority]:
    """Tick a priority, given its number or words from it."""
    items = await _standing(context)
    return await _change(context, items, await _named(context, items, which), DONE)


@action("priority.reopen", _WRITES, callers=("api",))
async def reopen(context: Context, which: Which) -> list[Priority]:
    """Take a priority's tick away."""
    items = await _standing(context)
    return await _change(context, items, await _named(context, items, which), OPEN)


@action("priority.drop", _WRITES, show=show_priorities)
async def drop(context: Context, which: Which) -> list[Priority]:
    """Cancel a priority, so that it does not carry over. The rest of a proposal that waits is confirmed."""
    items = await _standing(context)
    return await _change(context, items, await _named(context, items, which), CANCELLED)


@action("priority.reject", _WRITES, callers=("api",))
async def reject(context: Context, text: str) -> list[Priority]:
    """Leave a proposed priority, or a leftover, out of today. The rest of the proposal still waits for an answer."""
    day, proposed = current_day(context), await _proposed(context)
    item = next((one for one, _ in (*proposed, *await labelled(context, day)) if one.text == text), None)
    if not (proposed and item):
        raise NotFound("That priority is no longer proposed.")
    strike(context.app, day, text, item.number if item.proposed else 0)
    return await list_priorities(context)


async def end_for_the_model(context: Context, number: str, ticked: bool) -> str:
    items = await _standing(context)
    item = _pick(items, number)
    context.mark(item[1])
    left = await _change(context, items, item, DONE if ticked else CANCELLED)
    what = "Ticked" if ticked else "Taken off today's priorities"
    return f"{what}: {item[0].text}\nToday's priorities:\n{show_priorities(left)}"


async def todo_behind(context: Context, number: str) -> str:
    """What picks the to-do that the priority with this number stands for."""
    priority, label = _pick(await _standing(context), number)
    context.mark(label)
    return picked_in(priority.text) or priority.text


async def text_of(context: Context, number: str) -> str:
    """Changes nothing."""
    priority, label = _pick(await _proposed(context) or await labelled(context, current_day(context)), number)
    context.mark(label | PRIVATE)
    return priority.text


async def _named(context: Context, items: list[Item], which: str) -> Item:
    """A leftover that was not proposed has no number, but is known by its whole text."""
    shown = [*items, *await labelled(context, current_day(context))]
    is_number = any(which == str(item[0].number) for item in items)
    return next((item for item in shown if item[0].text == which and not is_number), None) or _pick(
        items, which
    )


def _pick(items: list[Item], which: str) -> Item:
    found = [item for item in items if which == str(item[0].number)]
    found = found or [item for item in items if which == item[0].text]
    if not (found or re.fullmatch(r"\d\d?", which)):
        found = [item for item in items if fold(which) in fold(item[0].text)]
    if len(found) != 1:
        raise NotFound(f"{len(found)} priorities match {which[:100]!r}. Give a number from the list.")
    return found[0]


async def _new(context: Context, text: str) -> Item:
    """An open to-do with this id or these words is picked, and not written a second time."""
    if not (text := " ".join(text.split())).strip("-* ") or len(text) > 500:
        raise Refused("A priority is one line of at most 500 characters.")
    if picked := await picking(context, text):
        return Priority(picked[0]), picked[1]
    if context.caller != "model":
        return Priority(text), context.label
    return Priority(inert(text)), context.label


async def _change(context: Context, items: list[Item], item: Item, state: str) -> list[Priority]:
    if state == DONE or (state == OPEN and item[0].done):
        await tick_picked(context, item[0].text, state)
    if any(priority.proposed for priority, _ in items):
        return await _keep(context, [*items, item], {item[0].text: state})
    return await _write(context, [item], {item[0].text: state}, replacing=False)


async def _keep(context: Context, items: list[Item], special: dict[str, str] | None = None) -> list[Priority]:
    wanted = {priority.text: DONE if priority.done else OPEN for priority, _ in items} | (special or {})
    if wanted.pop(GONE.text, None):
        context.emit(Notice("A proposed priority was done or removed since, and is left out."))
    return await _write(context, items, wanted, replacing=True)


async def _write(
    context: Context, items: list[Item], wanted: dict[str, str], replacing: bool
) -> list[Priority]:
    """A leftover that is not chosen is put off and not lost. Each line has its own label."""
    day = current_day(context)
    earlier, settled = [text for text, _ in await left_over(context, day)], await is_confirmed(context, day)
    if marked := [priority.text for priority, label in items if label.marked]:
        await context.app.store.notes.mark(await note_of(context, day), marked)

    def change(note: str) -> str:
        known, others = states(note), {}
        if replacing and settled:
            still_open = (text for text, state in known.items() if state not in (DONE, CANCELLED, PUT_OFF))
            others = {text: PUT_OFF if text in earlier else CANCELLED for text in still_open}
        elif replacing:
            others = {text: PUT_OFF for text in earlier if text not in known}
        return with_states(
            note, wanted | {text: state for text, state in others.items() if text not in wanted}
        )

    before = (
        [priority.text for priority, _ in await labelled(context, day)] if settled or not replacing else []
    )
    order = numbered(context.app, day, [*before, *wanted])
    by = f"the model in session {context.session}" if context.caller == "model" else "you"
    await revise_day(
        context=context, day=day, change=change, why="priority", by=by, label=OWNER, carry=not replacing
    )
    keep_shown(context.app, day, order)
    return await priorities_of(context, day)
