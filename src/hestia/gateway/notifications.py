"""Carries results, and what tasks wait for, from a profile's inbox to the chats that they are for."""

from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from hestia.app.actions import App
from hestia.app.chat_wording import for_a_chat
from hestia.app.destinations import (
    INBOX,
    changed_hands,
    channels_of,
    home_of,
    is_private,
    quiet_until,
    readership,
)
from hestia.core.channels import Address, Post
from hestia.core.grants import ApprovalRequest
from hestia.core.ports.outbox import OutboxMessage
from hestia.core.tasks import MOVES, InboxItem, Task, origin_of, reminder_of
from hestia.gateway.held_results import may_go, queue_approved
from hestia.gateway.receipts import undo_buttons
from hestia.gateway.reminders import reminder_buttons
from hestia.gateway.requests import card_buttons, key_of, not_yet_shown, question_post, request_post
from hestia.lib.errors import NotFound
from hestia.tasks.outcomes import receipts_of

_CURSOR = "letters"
_ANY = tuple(MOVES)
_STALE = timedelta(days=1)


def _addresses(app: App, to: str) -> list[Address]:
    if to in ("", "trouble"):
        return [home] if (home := home_of(app)) else []
    return [Address.of(one) for one in to.split(",") if one not in INBOX]


class Forwarder:
    def __init__(self, app: App) -> None:
        self._app = app
        self._asked: set[str] = set()
        self._began = app.clock.now()

    async def forward(self) -> None:
        store = self._app.store
        after = await store.cursors.get(_CURSOR) or 0
        while items := await store.inbox.after(after, 100):
            await store.outbox.queue(
                [outgoing for item in items for outgoing in await self._of_notification(item)]
            )
            await store.cursors.set(_CURSOR, after := items[-1].id)
        await queue_approved(self._app)
        waiting = [ask for ask in await store.approvals.waiting() if ask.profile == self._app.home.profile]
        self._asked &= {ask.id for ask in waiting}
        for session in dict.fromkeys(ask.session for ask in waiting if ask.id not in self._asked):
            tasks = await store.tasks.find(_ANY, session=session)
            if not any(task.status == "running" for task in tasks):  # It may have more to ask.
                asks = [ask for ask in waiting if ask.session == session and ask.id not in self._asked]
                await store.outbox.queue(await self._of_asks(asks, tasks))
                self._asked |= {ask.id for ask in asks}

    async def _of_notification(self, item: InboxItem) -> list[OutboxMessage]:
        app, notification, task = self._app, item.notification, None
        # A channel that is new is spared the past, unless something was meant for it by name.
        # A terminal that was left open marks what comes as read at once, with nobody there.
        past = (item.read and item.time < self._began) or app.clock.now() - item.time > _STALE
        if notification.to in ("", "trouble") and past:
            return []
        with suppress(NotFound):
            task = await app.store.tasks.get(item.task) if item.task else None
        if notification.asks:
            return []
        is_reminder = task is not None and reminder_of(task) is not None  # Its text is the owner's own.
        text = notification.text if is_reminder else for_a_chat(app, notification.text)
        title = (
            "Reminder"
            if is_reminder and text.startswith(notification.title.rstrip("…"))
            else notification.title
        )
        post = Post(text, True, notification.label, title)
        if task and task.status == "blocked":
            post = replace(post, markdown=False, buttons=card_buttons(task.id))
        elif task and is_reminder and all(is_private(app, one) for one in _addresses(app, notification.to)):
            post = replace(post, buttons=reminder_buttons(task))
        elif task and task.profile in app.profiles.names():
            receipts = await receipts_of(app.profiles.app(task.profile), task)
            post = replace(
                post,
                buttons=undo_buttons([one for one in receipts if f"undo c{one.id})" in notification.text]),
            )
        key = "trouble" if notification.to == "trouble" else "letter"
        held, messages = None if notification.urgent else quiet_until(app), []
        for one in _addresses(app, notification.to):
            meant_for = (
                dict(notification.readers).get(str(one), "owner") if item.task else readership(app, one)
            )
            outgoing = OutboxMessage(
                f"{key}:{item.id}:{one}", one, replace(post, meant_for=meant_for), item.task or "", held
            )
            # The outbox stops a message whose chat has changed hands, so the owner is not asked about that.
            for_others = not (is_private(app, one) or changed_hands(app, one, meant_for))
            if not (for_others and post.label.audience == "private") or (
                task and await may_go(app, task, outgoing)
            ):
                messages.append(outgoing)
        return messages

    async def _of_asks(self, asks: list[ApprovalRequest], tasks: list[Task]) -> list[OutboxMessage]:
        """A chat shows its own requests. Those of tasks, and proposals, go to the owner alone."""
        app, session = self._app, asks[0].session
        asks = await not_yet_shown(app, [ask for ask in asks if app.clock.now() - ask.created <= _STALE])
        if not asks or await self._in_a_chat(session, tasks):
            return []
        found = _addresses(app, origin_of(tasks[0].spec) if tasks else "")
        if not all(is_private(app, one) for one in found):
            found = [one for one in found if is_private(app, one)] or _addresses(app, "")
        title = tasks[0].title if tasks else "A question waits for you"
        posts = {key_of([ask]): question_post(ask, title) for ask in asks if ask.kind == "question"}
        if calls := [ask for ask in asks if ask.kind != "question"]:
            posts[key_of(calls)] = await request_post(app, calls)
        return [
            OutboxMessage(
                key, one, replace(post, meant_for="owner"), tasks[0].id if tasks else "", quiet_until(app)
            )
            for key, post in posts.items()
            for one in found[:1]
        ]

    async def _in_a_chat(self, id: str, tasks: list[Task]) -> bool:
        while tasks and (spawner := tasks[0].spawned_by):
            id, tasks = spawner, await self._app.store.tasks.find(_ANY, session=spawner)
        for name in self._app.profiles.names():
            with suppress(NotFound):
                source = (await self._app.profiles.app(name).store.log.get(id)).source
                on_a_platform = Address.of(source).channel in dict(channels_of(self._app))
                return not tasks and (on_a_platform or source in ("cli", "api"))
        return False
