"""The owner's reply to the morning's proposal. Every chat loads this, so the rest is imported on use."""

from datetime import timedelta

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.core.messages import Reply
from hestia.day.cache import UNANSWERED, scratch
from hestia.lib.patterns import lazy_pattern

_YES = lazy_pattern(
    r"(?i)(?:y|yes|yep|yeah|ok|okay|sure|confirm(?:ed)?|(?:sounds|looks) good|👍)(?:,? (?:please|thanks))?[.! ]*"
)
_STILL_ASKING = timedelta(hours=1)


def proposal_is_unanswered(app: App) -> bool:
    return scratch(app, UNANSWERED).exists()


def is_yes_to_proposal(app: App, text: str) -> bool:
    """Any message uses the chance up: a later "yes" answers something else."""
    try:
        scratch(app, UNANSWERED).unlink()
    except OSError:
        return False
    return bool(_YES.fullmatch(text))


async def confirm_proposal(context: Context) -> str | None:
    """What to tell the owner, or None if no proposal waits or the "yes" may be meant for another question."""
    from hestia.day.priorities import show_priorities
    from hestia.day.proposal import as_proposed, pending
    from hestia.day.views import readable
    from hestia.goals.wording import current_day

    store, now = context.app.store, context.app.clock.now()
    assert context.session
    replies = [(e.time, e.body) for e in await store.log.events(context.session) if isinstance(e.body, Reply)]
    asked = any("?" in reply.text[-300:] and now - time < _STILL_ASKING for time, reply in replies[-1:])
    if (
        asked
        or await store.approvals.waiting(context.session)
        or not as_proposed(await pending(context, current_day(context)))
    ):
        return None
    confirmed = show_priorities(await invoke(context, "priority.confirm", {}))
    return f"Today's priorities are confirmed.\n{readable(confirmed)}"
