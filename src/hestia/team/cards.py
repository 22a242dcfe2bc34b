"""Creating and changing cards."""

import asyncio
import json
import shutil
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.app.folders import require_place
from hestia.core.changes import Change
from hestia.core.grants import CONTROL, FULL
from hestia.core.ports.board import Post
from hestia.core.ports.store import new_id
from hestia.core.ports.workers import HUB
from hestia.core.tasks import Card, Move, Notification, Status, Task
from hestia.goals.actions import release
from hestia.goals.parse import parse_goal
from hestia.lib.errors import Refused
from hestia.security.paths import label_of, readable
from hestia.service.actions import ensure_daemon
from hestia.skills.library import find_skill
from hestia.tasks.worker_labels import checked_label
from hestia.team.kanban import CardView, show, show_card
from hestia.team.new_cards import MAX_BODY_CHARS, due_time, new_task

MAX_ATTACHMENT_BYTES = 100 * 2**20
Priority = about("Higher runs first.", ge=-1000, le=1000)
Due = about('A day, a time, or a phrase such as "Friday".')
Serves = about("The long-term goal that it is for.")


async def _aim(context: Context, name: str | None) -> str:
    from hestia.goals.long_term import find_aim

    return await find_aim(context, name) if name else ""


async def changed(context: Context, task: Task) -> CardView:
    """Shows a card, and sees to it that whatever has become ready is started."""
    if task.status == "ready":
        await ensure_daemon(context)
    else:
        context.app.daemon.wake()
    return await show(context, task.id)


@action("kanban.create", [CONTROL], show=show_card)
async def create(
    context: Context,
    title: str,
    *,
    body: Annotated[str, about("The details of the work.")] = "",
    assignee: Annotated[str, about("A profile. By default, the one whose description fits.")] = "",
    parent: Annotated[tuple[str, ...], about("A card that must be done first. May be repeated.")] = (),
    due: Annotated[str | None, Due] = None,
    priority: Annotated[int, Priority] = 0,
    serves: Annotated[str | None, Serves] = None,
    workspace: Annotated[str | None, about("The folder to work in. By default, the workspace.")] = None,
    worktree: Annotated[str | None, about("A git repository, to work in a new worktree of.")] = None,
    model: Annotated[str | None, about("The model to use. By default, the assignee's.")] = None,
    skill: Annotated[tuple[str, ...], about("A skill of the assignee's to load. May be repeated.")] = (),
    goal: Annotated[bool, about("Work until a judge is content.")] = False,
    triage: Annotated[bool, about("It is rough, and is not to start yet.")] = False,
    blocked: Annotated[str | None, about("It is not to start until this is answered.")] = None,
    timeout: Annotated[float, about("Seconds that one attempt may take.", gt=0, le=7 * 86400)] = 7200,
    on: Annotated[str, about("Run it on a worker with this label or name, or on the hub.")] = "",
) -> CardView:
    """Put a card on the board. It starts at once, unless it has to wait."""
    id, named = new_id(), workspace or worktree
    if (workspace and worktree) or (triage and blocked):
        raise Refused("--workspace and --worktree do not go together, and neither do --triage and --blocked.")
    folder = readable(context, named) if named else context.app.config.workspace
    if named and not (folder / ".git" if worktree else folder).exists():
        raise Refused(f"{folder} is not {'a git repository' if worktree else 'a folder'}.")
    worker = context.app.profiles.app(assignee) if assignee else context.app
    skills = tuple([(await find_skill(worker, name)).name for name in skill])
    assignee = worker.home.profile if skills or on else assignee  # Skills and workers are a profile's own.
    card = Card(body, goal=parse_goal(f"{title}\n{body}") if goal else None, timeout=timeout, skills=skills)
    card = replace(card, on=await checked_label(worker, on))
    if worktree and card.on not in ("", HUB):
        raise Refused("A worktree stays on the hub, so --worktree and --on do not go together.")
    if worktree:
        card, folder = replace(card, repository=str(folder)), context.app.config.workspace / "worktrees" / id
    new = new_task(
        context=context,
        id=id,
        title=title,
        spec=card,
        profile=assignee,
        folder=folder,
        grant=FULL,
        model=model,
    )
    task = replace(
        new.task,
        status="triage" if triage else "ready",
        priority=priority,
        serves=await _aim(context, serves),
        due=due_time(context, due) if due else None,
    )
    if blocked:
        task = replace(task, status="blocked", hold="stuck", result=blocked)
        new = replace(
            new,
            notification=Notification(
                f"Waiting for you: {task.title}",
                f"{blocked}\nGo on with: hestia kanban unblock {id} [ANSWER]",
            ),
        )
    [task] = await context.app.store.board.add([replace(new, task=task, parents=parent)])
    return await changed(context, task)


@action("kanban.edit", [CONTROL], show=show_card)
async def edit(
    context: Context,
    id: str,
    *,
    title: Annotated[str | None, about("A new title.")] = None,
    body: Annotated[str | None, about("New details of the work.")] = None,
    assignee: Annotated[
        str | None, about("Another profile. A card that has begun starts again there.")
    ] = None,
    due: Annotated[str | None, Due] = None,
    priority: Annotated[int, Priority] | None = None,
    serves: Annotated[str | None, Serves] = None,
) -> CardView:
    """Change a card. What is not given stays, and "" clears a due date or a long-term goal."""
    store = context.app.store
    before = await store.tasks.get(id)
    if body is not None and not isinstance(before.spec, Card):
        raise Refused(f"Task {id} is not a card, so it has no body. Add a comment instead.")
    if len(body or "") > MAX_BODY_CHARS:
        raise Refused(f"A card holds at most {MAX_BODY_CHARS:,} characters. Attach a file instead.")
    if assignee:
        context.app.profiles.app(assignee)
    task = replace(
        before,
        title=" ".join((title or "").split())[:200] or before.title,
        priority=before.priority if priority is None else priority,
        due=before.due if due is None else due_time(context, due) if due else None,
        serves=before.serves if serves is None else await _aim(context, serves),
    )
    card = None
    if isinstance(old := before.spec, Card) and (task.title != before.title or body not in (None, old.body)):
        card = _reworded(context, old, task.title, old.body if body is None else body)
    if assignee is not None:
        await store.board.assign(id, assignee, new_id(6))
    task = await store.board.revise(task, card)
    if card and isinstance(old, Card):
        wordings = [before.title, old.body], [task.title, card.body]
        await _receipt(context, Change("card_edit", f"Card edited: {task.title}", id), (*wordings, ""))
    if card and await store.board.attempts(id):
        await _post(context, id, f"The card now reads: {task.title}\n\n{card.body}", new_id(8))
    return await changed(context, task)


async def _receipt(context: Context, change: Change, before: object = None) -> None:
    if context.caller == "model":
        await context.app.store.changes.add(change, json.dumps(before, ensure_ascii=False) if before else "")


def _reworded(context: Context, card: Card, title: str, body: str) -> Card:
    goal = card.goal and replace(
        parse_goal(f"{title}\n{body}"), subgoals=card.goal.subgoals, counted_from=card.goal.counted_from
    )
    if goal and card.goal and context.caller == "model":
        # A check runs with nobody asked, so only the owner writes one.
        goal = replace(goal, checks=card.goal.checks, max_turns=card.goal.max_turns, model=card.goal.model)
    return replace(card, body=body, goal=goal, label=card.label | context.label)


@action("kanban.reopen", [CONTROL], show=show_card)
async def reopen(context: Context, id: str, text: str = "") -> CardView:
    """Have a card or a goal that has ended worked on again, in the same conversation. TEXT says what is missing."""
    why = _comment(context, text.strip() or "This is reopened. Check the work, and finish it.", new_id(8))
    task = await release(context, await context.app.store.board.reopen(id, why))
    await _receipt(context, Change("card", f"Card reopened: {task.title}", id))
    return await show(context, id)


@action("kanban.link", [CONTROL], show=show_card)
async def link(
    context: Context,
    id: str,
    parent: str,
    *,
    remove: Annotated[bool, about("Remove the link instead.")] = False,
) -> CardView:
    """Make card ID wait for card PARENT, and get its result. If it is running, it stops until then."""
    task = await context.app.store.board.link(id, parent, not remove)
    if not remove:
        await _receipt(
            context, Change("card_edit", f"Card waits for {parent}: {task.title}", id), ([], [], parent)
        )
    return await changed(context, task)


@action("kanban.comment", [CONTROL], show=show_card)
async def comment(context: Context, id: str, text: str) -> CardView:
    """Add a comment. The card's worker gets it at its next step."""
    await add_comment(context, id, text, new_id(8))
    return await show(context, id)


async def add_comment(context: Context, id: str, text: str, post: str, attachment: str | None = None) -> None:
    if not 0 < len(text.strip()) <= 10_000:
        raise Refused("A comment has 1 to 10,000 characters. Attach a file for more.")
    await _post(context, id, text, post, attachment)


async def _post(context: Context, id: str, text: str, post: str, attachment: str | None = None) -> None:
    thread = (await context.app.store.tasks.get(id)).id
    await context.app.store.board.post(thread, replace(_comment(context, text, post), attachment=attachment))


def _comment(context: Context, text: str, id: str) -> Post:
    """A model's has its session in its id, so that a worker is not told of its own."""
    app = context.app
    if context.caller == "model":
        return Post(f"{context.session}/{id}", app.clock.now(), app.home.profile, text.strip(), context.label)
    return Post(id, app.clock.now(), "owner", text.strip(), context.label)


@action("kanban.attach", [CONTROL], show=show_card)
async def attach(context: Context, id: str, file: str) -> CardView:
    """Give a card a copy of a file."""
    source, task = readable(context, file), await context.app.store.tasks.get(id)
    if not source.is_file() or source.stat().st_size > MAX_ATTACHMENT_BYTES:
        raise Refused(f"{source} is not a file of at most {MAX_ATTACHMENT_BYTES // 2**20} MB.")
    copy = context.app.config.workspace / "attachments" / task.id / new_id(2) / Path(file).name
    permits = tuple(await context.app.store.approvals.permits(None))
    await context.app.store.files.mark(
        [str(copy)], await label_of(replace(context, permits=permits), [source])
    )
    require_place(context.app.config, copy)
    copy.parent.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(shutil.copyfile, source, copy)
    await add_comment(context, id, f"Attached {copy.name}", new_id(8), str(copy))
    return await show(context, id)


@action("kanban.block", [CONTROL], show=show_card)
async def block(context: Context, id: str, reason: str = "") -> CardView:
    """Hold a card until you unblock it. Its worker is stopped."""
    move = Move("blocked", reason or "You blocked it.", "stuck")
    return await changed(context, await context.app.store.tasks.move(id, move))


@action("kanban.unblock", [CONTROL], show=show_card)
async def unblock(context: Context, id: str, answer: str = "") -> CardView:
    """Let a blocked task go on, in the same conversation, with your answer."""
    store = context.app.store
    task = await store.tasks.get(id)
    if task.status != "blocked":
        raise Refused(f"Task {id} is {task.status}, not blocked.")
    asks = [ask for ask in await store.approvals.waiting(task.session) if ask.kind != "staged"]
    if asks and task.hold == "ask":
        if asks[0].kind == "approval":
            raise Refused(
                f"It waits for an approval: hestia approvals approve {asks[0].id}, or deny {asks[0].id}"
            )
        if not answer:
            raise Refused(f"It needs an answer to: {asks[0].reason}")
    if answer and asks and asks[0].kind == "question":
        await store.approvals.resolve(asks[0].id, "answered", answer)
    elif answer:
        await add_comment(context, id, answer, new_id(8))
    await (ensure_daemon(context) if asks and task.hold == "ask" else release(context, task))
    return await show(context, id)


@action("kanban.complete", [CONTROL], show=show_card)
async def complete(context: Context, id: str, result: str = "") -> CardView:
    """Mark a card done by hand. Cards that wait for it get RESULT."""
    move = Move("done", result or "Done by the owner.", outcome="succeeded")
    return await changed(context, await context.app.store.tasks.move(id, move))


@action("kanban.archive", [CONTROL], show=show_card)
async def archive(context: Context, id: str) -> CardView:
    """Take a task off the board. One that is open is cancelled, with all that it spawned."""
    task = await context.app.store.tasks.get(id)
    move = Move("archived", task.result, outcome=task.outcome or "cancelled")
    return await changed(context, await context.app.store.tasks.move(id, move))


@action("kanban.move", [CONTROL], show=show_card)
async def move(context: Context, id: str, status: Status) -> CardView:
    """Move a card to a column: triage, todo, ready, blocked, done or archived."""
    store = context.app.store
    if status in ("blocked", "done", "archived"):
        return await {"blocked": block, "done": complete, "archived": archive}[status](context, id)
    task = await store.tasks.get(id)
    if status == "ready" and task.status == "blocked":
        return await unblock(context, id)
    if status == "ready" and task.hold in ("parents", "children"):
        raise Refused(
            f"Task {id} cannot be ready, because it waits for other cards. `kanban show {id}` names them."
        )
    return await changed(context, await store.tasks.move(id, Move(status)))
