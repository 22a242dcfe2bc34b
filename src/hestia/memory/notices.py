"""Finds what the inbox holds and no conversation does: a failure's reason, a script's output, a notice."""

import asyncio

from hestia.app.actions import Context
from hestia.core.tasks import InboxItem
from hestia.lib.clock import local
from hestia.lib.words import words
from hestia.memory.hits import Found

_SEARCHED, _MOST, _CHARS = 500, 2, 4000


async def notices_about(context: Context, query: str, known: list[Found]) -> list[Found]:
    """Those with over half of the query's words, the best and latest first. Only the owner's chats get any."""
    grant = context.grant
    if grant.job is not None or grant.public or not grant.reads_all:
        return []
    said = {hit.text.strip() for hit in known}
    items = [
        i for i in await context.app.store.inbox.items(_SEARCHED) if i.notification.text.strip() not in said
    ]
    found = []
    for item in await asyncio.to_thread(_best, items, words(query)):
        notice = item.notification
        context.mark(notice.label)
        found.append(
            Found(
                layer="jobs",
                text=f"{notice.title}\n{notice.text}",
                time=local(item.time, context.app.config.zone),
                session=None,
                ref=f"inbox:{item.id}",
                source=notice.label.source,
            )
        )
    return found


def _best(items: list[InboxItem], wanted: frozenset[str]) -> list[InboxItem]:
    scored = []
    for item in items:
        # The owner's word for what sent it is seldom in its text.
        text = (
            f"{'job' if item.task else 'notice'} {item.notification.title} {item.notification.text[:_CHARS]}"
        )
        if 2 * (shared := len(wanted & words(text))) > len(wanted):
            scored.append((shared, item))
    return [item for _, item in sorted(scored, key=lambda pair: (-pair[0], -pair[1].id))[:_MOST]]
