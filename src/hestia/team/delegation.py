"""What the model's team tools do. Ids follow from the call, so a call that is run again adds nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from hestia.app.actions import Context, Delegated
from hestia.app.arguments import example
from hestia.core.grants import Grant
from hestia.core.labels import Label
from hestia.core.ports.store import derived_id
from hestia.core.tasks import OPEN, Card, Goal, Swarm, Task
from hestia.lib.errors import Forbidden, Refused
from hestia.service.actions import ensure_daemon
from hestia.team import cards, kanban
from hestia.team.cards import add_comment
from hestia.team.new_cards import grant_for, handed_on, new_task
from hestia.team.planning import MOST_PARTS
from hestia.team.room_turns import message_profile
from hestia.team.routing import descriptions

MOST_CARDS = 40
MOST_CARDS_OF_A_CARD = 4
_LISTED = 60


async def delegate(context: Context, tasks: Sequence[str], profile: str, memory: bool) -> str:
    store, me = context.app.store, context.app.home.profile
    if not 1 <= len(tasks) <= MOST_PARTS:
        raise Refused(f"Give 1 to {MOST_PARTS} tasks.")
    made = []
    for number, text in enumerate(tasks):
        # Memory is a profile's own, so another profile's sub-agent never reads it out to this one.
        reads = context.grant.reads if memory and profile in ("", me) else ()
        card, grant = await handed_on(context, Card(), Grant(reads), 1 / min(4, max(2, len(tasks))))
        new = new_task(
            context=context,
            id=derived_id(context.session, context.call, number),
            title=text,
            spec=card,
            profile=profile or me,
            folder=context.folder,
            grant=grant,
        )
        made.append(replace(new, task=replace(new.task, spawned_by=context.session)))
    children = await store.board.add(made)
    if any(child.status in OPEN for child in children):
        raise Delegated
    results = []
    for number, child in enumerate(children, 1):
        context.mark(await store.log.label(child.session))
        results.append(f"<result task={number} outcome={child.outcome}>\n{child.result}\n</result>")
    return "\n".join(results)


async def use_board(context: Context, verb: str, id: str, text: str, profile: str, after: str) -> str:
    if verb == "list":
        return await _listing(context)
    if verb == "message":
        if context.grant.duty:
            raise Forbidden("This run may not call on other agents.")
        return await message_profile(context, profile, text)
    for named in filter(None, (id, after)):
        if (own := await _own_cards(context)) is not None and named not in own:
            raise Forbidden("Without the memory grant, this run reaches only its own cards and its team's.")
        if _is_anothers_goal(context, await context.app.store.tasks.get(named)):
            raise Forbidden("That goal belongs to another profile's conversation.")
    if verb == "create":
        title, _, body = text.strip().partition("\n")
        return await create_card(context, title, Card(body), profile=profile, parent=after or id)
    if not id:
        raise Refused(f"{verb} needs the card's id.")
    if verb == "show":
        return kanban.show_card(await kanban.show(context, id))
    task = await context.app.store.tasks.get(id)
    wide = (
        task.profile != context.app.home.profile
        and (await context.app.store.board.session_of(id)).grant.reads
    )
    if wide and not isinstance(task.spec, Swarm):
        raise Forbidden("That card runs with another profile's memory, so only the owner can add to it.")
    if verb != "comment":
        return await _change(context, verb, task, text, profile, after)
    await add_comment(context, id, text, derived_id(context.session, context.call))
    if task.status in OPEN:
        return "Added."
    return f"Added, but the card has ended. To have it worked on: {example('board', action='reopen', id=id)}"


async def _change(context: Context, verb: str, task: Task, text: str, profile: str, after: str) -> str:
    grant = (await context.app.store.board.session_of(task.id)).grant
    if context.grant.duty or not isinstance(task.spec, Card) or not grant.within(context.grant):
        raise Forbidden("This run can change only a card that may do no more than it may itself.")
    if verb == "wait":
        if not after:
            raise Refused(
                f"Name the card to wait for: {example('board', action='wait', id=task.id, after='ID')}"
            )
        await cards.link(context, task.id, after)
    elif verb == "reopen":
        await cards.reopen(context, task.id, text)
    elif profile not in ("", task.profile):
        raise Forbidden(
            f"Only the owner gives a card to another agent: hestia kanban edit {task.id} --assignee NAME"
        )
    elif not text.strip():
        raise Refused("edit needs text: the new title, and below it any new details.")
    else:
        title, _, body = text.strip().partition("\n")
        await cards.edit(context, task.id, title=title, body=body.strip() or None)
    return f"Card {task.id} is changed. {_outlook(await context.app.store.tasks.get(task.id))}"


def _outlook(task: Task) -> str:
    if task.hold == "parents":
        return "It starts when what it waits for is done."
    if task.status in ("ready", "running"):
        return "It is not done yet: it runs in the background, and the owner is told its result."
    return f"Its column is {task.status}."


def _is_anothers_goal(context: Context, task: Task) -> bool:
    return isinstance(task.spec, Goal) and task.profile != context.app.home.profile


async def _own_cards(context: Context) -> set[str] | None:
    """None if the run may read the whole board, which can hold anything from the owner's conversations."""
    if "conversations" in context.grant.reads:
        return None
    store = context.app.store
    own = {task.id for task in await store.board.spawned(context.session or "", deep=True)}
    own |= {derived_id(context.session, "card", number) for number in range(MOST_CARDS)}
    for task in await store.tasks.find(OPEN, session=context.session):
        own |= {task.id, getattr(task.spec, "blackboard", None) or task.id}
    return own


async def _listing(context: Context) -> str:
    store, own = context.app.store, await _own_cards(context)
    listed = [card for card in await kanban.list_cards(context) if own is None or card.id in own]
    listed = sorted(listed, key=lambda card: card.status == "done")[:_LISTED]
    tasks = {card.id: await store.tasks.get(card.id) for card in listed}
    listed = [card for card in listed if not _is_anothers_goal(context, tasks[card.id])]
    for spec in (tasks[card.id].spec for card in listed):
        context.mark(getattr(getattr(spec, "job", spec), "label", Label()))
    agents = "; ".join(
        f"{name} ({about})" if about else name for name, about in descriptions(context.app).items()
    )
    return f"{kanban.show_cards(listed)}\nAgents: {agents}"


async def create_card(context: Context, title: str, card: Card, *, profile: str, parent: str) -> str:
    store = context.app.store
    profile = profile or (context.app.home.profile if len(context.app.profiles.names()) == 1 else "")
    card, grant = await handed_on(context, card, grant_for(context, profile))
    # A session has a fixed number of ids, which bounds what it can start.
    most = MOST_CARDS if card.depth == 1 else MOST_CARDS_OF_A_CARD
    id = await store.board.free([derived_id(context.session, "card", n) for n in range(most)])
    if id is None:
        raise Refused(f"This conversation has made {most} cards, which is the limit.")
    new = new_task(
        context=context, id=id, title=title, spec=card, profile=profile, folder=context.folder, grant=grant
    )
    [task] = await store.board.add([replace(new, parents=(parent,) if parent else ())])
    warning = await ensure_daemon(context)
    return f"Card {task.id} is added. {_outlook(task)} {warning or ''}".strip()
