"""Tells the model where it is, and what is set up."""

from hestia.agent.toolbox import usable
from hestia.app.actions import Context
from hestia.app.destinations import channels_of

_MOST_CHANNELS = 4


def _place(context: Context) -> str:
    if context.origin:
        return context.origin.partition(":")[0].partition("@")[0]
    return "the terminal" if context.at_terminal else "the dashboard" if context.at_screen else ""


async def situation(context: Context, small: bool) -> str:
    if small or not (context.grant.instructs and usable(context, "hestia")):
        return ""
    settings = context.app.config.settings
    services = {service for account in settings.accounts.values() for service in account.services}
    channels = [name.partition("@")[0] for name, one in channels_of(context.app) if one.enabled]
    connected = [
        *list(dict.fromkeys(channels))[:_MOST_CHANNELS],
        *(["calendar"] if settings.calendars or settings.caldav or "calendar" in services else []),
        *(["mail"] if settings.mail.imap or "mail" in services else []),
    ]
    place = f" This chat is on {_place(context)}." if _place(context) else ""
    return (
        "You run on the software Hestia. Never guess about it: use `hestia`."
        f"{place} Connected: {', '.join(connected) or 'nothing yet'}."
    )


async def moved(context: Context, message: str) -> str:
    """The prompt is frozen, and a conversation can go on in another place than it began."""
    if not (context.session and context.owner_said and (place := _place(context))):
        return ""
    source = (await context.app.store.log.get(context.session)).source.partition(":")[0].partition("@")[0]
    began = {"cli": "the terminal", "api": "the dashboard"}.get(source, source)
    return f"[The owner writes from {place}.]" if began != place and context.grant.instructs else ""
