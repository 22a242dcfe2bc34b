"""Which results and notices a message in a chat is a reply to."""

import re

from hestia.app.actions import App
from hestia.core.channels import Address, Inbound
from hestia.core.events import Session
from hestia.core.labels import OWNER, Label
from hestia.core.messages import UserMessage
from hestia.core.ports.outbox import Outbox, OutboxMessage
from hestia.lib.clock import local, spell
from hestia.lib.masks import masked
from hestia.tasks.inbox import as_result, subject_of

_MOST = 3
_LEAST_QUOTED, _MOST_COMPARED = 12, 120


async def answered_by(
    outbox: Outbox, session: Session, address: Address, message: Inbound, new: list[OutboxMessage]
) -> list[OutboxMessage]:
    """The one that it replies to or quotes. Otherwise those of `new`, which stand right above it."""
    public, found = session.grant.public, []
    # On many platforms, a reply begins a thread that is named after the message.
    if id := message.reply_to or message.thread:
        found = await outbox.results_in(address, sent_as=id, public=public)
    if not found and len(quoted := _letters(message.quoted)[:_MOST_COMPARED]) >= _LEAST_QUOTED:
        sent = await outbox.results_in(address, public=public)
        found = [one for one in sent if quoted in _letters(one.post.title + one.post.text)][:1]
    if found and (message.quoted or message.reply_to not in ("", message.thread)):
        return found
    # A request is answered by a word or a button, and the conversation knows what it sent itself.
    above = [one for one in new if not one.key.startswith(("ask:", f"sent:{session.id}:"))]
    return [*found, *(one for one in reversed(above[:_MOST]) if one not in found)]


def _letters(text: str) -> str:
    """A platform quotes a message in its own markup."""
    return re.sub(r"[\W_]+", "", text)


async def for_the_model(app: App, session: Session, results: list[OutboxMessage]) -> tuple[list[str], Label]:
    """Those that the conversation does not have yet, and their label."""
    events = await app.store.log.window(session.id) if results else []
    known = "".join(event.body.context for event in events if isinstance(event.body, UserMessage))
    texts, label, public = [], OWNER, session.grant.public
    for result in results:
        post, lead = result.post, "You sent this here"
        if result.created:
            lead += f" on {spell(local(result.created, app.config.zone))}"
        if not public and (subject := await subject_of(app, result.task)):
            lead += f", about {subject}"
        body = "\n".join(filter(None, (post.title, post.text)))
        if body and masked(text := as_result(lead, body, post.label)) not in known:
            texts.append(text)
            label |= Label(post.label.source) if public else post.label
    return texts, label
