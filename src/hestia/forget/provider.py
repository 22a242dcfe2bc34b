"""Passes a request to forget on to an outside memory."""

from hestia.app.actions import App, Context
from hestia.core.labels import OUTSIDE
from hestia.core.ports.erasure import Trace
from hestia.lib.errors import HestiaError
from hestia.lib.masks import masked
from hestia.memory.provider import ask, kind_of
from hestia.memory.providers.kinds import KINDS, Kind
from hestia.memory.providers.sending import SEND_SECONDS, let_it_land

PROVIDER = "memory provider"
LANDING_SECONDS = 60
_SECRET = "That would send it a stored secret."


def _withheld(kind: Kind | None, text: str) -> bool:
    return (kind is None or kind.searches) and masked(text) != text


async def foreseen(app: App, name: str, text: str) -> str:
    if _withheld(kind := await kind_of(app, name), text):
        return f"The memory provider {name} would not be told. {_SECRET}"
    sends = " The words would be sent to it." if kind is None or kind.searches else ""
    takes = f", and would delete {kind.takes}" if kind else ""
    return f"The memory provider {name} would be told to forget it too{takes}.{sends}"


async def pass_on(context: Context, text: str, chosen: bool) -> tuple[str, list[Trace]]:
    """What the provider did, and the providers that may still hold the text. Turns that wait are in the log."""
    app, name, done = context.app, context.app.config.settings.memory.outside, ""
    left = {
        former: "It is off now, so it was not told. It may hold the text from when it was on."
        for former in dict.fromkeys((*KINDS, *await app.extensions.supplies("memory_provider")))
        if former != name and await app.store.cursors.get(f"provider.used.{former}")
    }
    kind = await kind_of(app, name) if name else None
    if name and _withheld(kind, text):
        left[name] = f"It was not told. {_SECRET} It has it only if it was sent before you stored it."
    elif name and chosen:
        try:
            landed = await let_it_land(app, LANDING_SECONDS)
            await ask(context, "forget", SEND_SECONDS, text)
            if not landed:
                raise HestiaError("A turn is still on its way there.")
            done = f"The memory provider {name} was told to forget it. {kind.keeps if kind else ''}".strip()
        except HestiaError as error:
            context.mark(OUTSIDE)
            left[name] = f"It may still hold the text. {error} Run the same command again later."
    return done, [Trace(PROVIDER, one, why) for one, why in left.items()]
