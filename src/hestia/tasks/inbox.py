"""Results that wait for the owner."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Struct

from hestia.agent.outside import as_data
from hestia.agent.run import Run
from hestia.app.actions import App, Context, about, action
from hestia.app.destinations import home_of
from hestia.core.events import Aside, Noted
from hestia.core.grants import READ, ApprovalRequest
from hestia.core.labels import PRIVATE, Label
from hestia.core.tasks import Goal, InboxItem, JobRun
from hestia.lib.clock import local, spell
from hestia.lib.errors import NotFound
from hestia.lib.text import clip

_BROUGHT = 5
_FRESH = timedelta(days=7)
_TOLD = "held result told"
_STATES = {
    "open": "held for your yes; not posted",
    "approved": "you said yes; released for posting",
    "denied": "declined; not posted",
}


class Item(Struct, frozen=True):
    id: int
    time: datetime
    title: str
    text: str
    task: str | None
    new: bool
    about: str = ""
    """The job or card that it tells of, as commands name it."""


async def subject_of(app: App, task: str | None) -> str:
    """What a result is about, with the id that looks it up or changes it."""
    with suppress(NotFound):
        if task:
            found = await app.store.tasks.get(task)
            where = "" if found.profile == app.home.profile else f" of the profile {found.profile}"
            if isinstance(found.spec, JobRun):
                return f"job {found.spec.job.id}{where}"
            return f"{'goal' if isinstance(found.spec, Goal) else 'card'} {found.id}{where}"
    return ""


def as_result(lead: str, text: str, label: Label) -> str:
    """As the model is given it."""
    text = clip(text, 6000)
    return f"[{lead}]\n{as_data(text) if label.marked else text}\n[End of that result]"


def _holds_on(item: InboxItem, held: list[ApprovalRequest]) -> list[ApprovalRequest]:
    return [ask for ask in held if ask.call.startswith(f"letter:{item.id}:")]


def _mark(ask: ApprovalRequest) -> str:
    return f"To {ask.arguments['to']}: {_STATES[ask.state]} (request {ask.id})."


def marked_text(item: InboxItem, held: list[ApprovalRequest]) -> str:
    return "\n".join([*map(_mark, _holds_on(item, held)), item.notification.text])


def show_items(items: list[Item]) -> str:
    shown = []
    for item in items:
        marks = "".join(f"  ({mark})" for mark in (item.about, "new" if item.new else "") if mark)
        shown.append(f"{spell(item.time)}  {item.title}{marks}\n{item.text}".strip())
    return "\n\n".join(shown) or "The inbox is empty."


@action("inbox", [READ], show=show_items)
async def inbox(
    context: Context,
    *,
    new: Annotated[bool, about("Only what you have not seen.")] = False,
    limit: Annotated[int, about("How many that you have seen before, at most.", ge=1)] = 20,
    peek: Annotated[bool, about("Leave them marked as new.")] = False,
) -> list[Item]:
    """Show what jobs and goals have sent you."""
    store, zone = context.app.store, context.app.config.zone
    peek = peek or context.caller == "model"  # What the model has looked at, the owner has still not seen.
    unread = await store.inbox.items(10_000, "read")
    items = unread if new else await store.inbox.items(limit if peek else max(limit, len(unread)))
    if unread and not peek:
        await store.inbox.flag("read", unread[-1].id)
    for item in items:
        context.mark(item.notification.label)
    held = await store.approvals.held_results() if items else []
    return [
        Item(
            id=i.id,
            time=local(i.time, zone),
            title=i.notification.title,
            text=marked_text(i, held),
            task=i.task,
            new=not i.read,
            about=await subject_of(context.app, i.task),
        )
        for i in items
    ]


async def bring_into_chat(run: Run, shown: list[int]) -> None:
    """Gives the model the results that this chat has just shown, so that the owner can reply to them."""
    app, held = run.app, await run.app.store.approvals.held_results()
    brought: list[ApprovalRequest] = []
    for id in shown[-_BROUGHT:]:
        for item in await app.store.inbox.after(id - 1, 1):
            # In the dashboard the owner picks the result to answer, however old it is.
            if item.id != id or (app.clock.now() - item.time > _FRESH and not run.watcher.at_screen):
                continue
            brought += (holds := _holds_on(item, held))
            lead = "A result in the owner's inbox, from" if holds else "The owner was sent this on"
            lead += f" {spell(local(item.time, app.config.zone))}, {item.notification.title}"
            if subject := await subject_of(app, item.task):
                lead += f" ({subject})"
            lead += "".join(f". Request {ask.id} is about posting it" for ask in holds)
            text = as_result(lead, item.notification.text, item.notification.label)
            await run.log.append(Aside(text), label=item.notification.label, sync=False)
    if held:
        if run.watcher.origin == str(home_of(app)):  # The requests to post them are shown there.
            brought += [ask for ask in held if ask.state == "open"]
        await _tell_of_held(run, held, brought)


async def _tell_of_held(run: Run, held: list[ApprovalRequest], brought: list[ApprovalRequest]) -> None:
    """Once while a result is held, and once when one that the model knows of has been answered."""
    told = {e.body.value for e in await run.log.whole() if isinstance(e.body, Noted) and e.body.what == _TOLD}
    for ask in held:
        matters = ask in brought or f"{ask.id} open" in told
        if matters and (state := f"{ask.id} {ask.state}") not in told:
            text = f"[The owner's inbox now says of a task's result: “{_mark(ask)}”]"
            await run.log.append(Aside(text), Noted(_TOLD, state), label=PRIVATE, sync=False)
