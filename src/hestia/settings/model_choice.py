"""Which model Hestia uses, and changing it."""

from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.config.settings import ModelSettings
from hestia.core.grants import CONTROL, READ
from hestia.core.ports.services import Offered, Price
from hestia.lib.errors import Refused
from hestia.models.references import resolve
from hestia.settings.actions import change_settings, single_settings, written
from hestia.settings.trial import try_settings


class InUse(Struct, frozen=True):
    model: Offered | None
    others: list[Offered]
    chat_has_its_own: str | None = None


def _line(offer: Offered) -> str:
    price = offer.price
    if price is None or price.guessed:
        return f"{offer.reference}  no price known"
    return f"{offer.reference}  " + (
        "free" if price == Price() else f"${price.input:g} in, ${price.output:g} out"
    )


def _show(found: InUse) -> str:
    lines = [f"In use: {_line(found.model)}" if found.model else "No model is chosen yet."]
    if found.chat_has_its_own:
        lines.append(f"This conversation keeps {found.chat_has_its_own}, until /model default.")
    if found.others:
        lines += [
            "Ready for `hestia models use`, with prices for a million tokens:",
            *map(_line, found.others),
        ]
    return "\n".join(lines)


async def _in_use(context: Context, others: list[Offered]) -> InUse:
    app = context.app
    own = (await app.store.log.get(context.session)).model if context.session else None
    if not (wanted := resolve(None, app.config.settings)):
        return InUse(None, others, own)
    now: Offered | None
    if wanted.provider.name == "local":  # Asking it would start its engine.
        now = Offered(f"local:{wanted.model or ''}", Price())
    elif not (
        now := next((one for one in others if one.reference == f"{wanted.prefix}:{wanted.model}"), None)
    ):
        model = await app.models.get(None, context.emit)
        now = Offered(model.reference, model.price)
    return InUse(now, [one for one in others if one.reference != now.reference], own)


@action("models.status", [READ], show=_show)
async def status(context: Context) -> InUse:
    """Show the model in use, and the others that are ready, each with its price."""
    return await _in_use(context, await context.app.models.offers())


@action("models.use", [CONTROL], show=_show)
async def use(
    context: Context,
    model: Annotated[str, about("PROVIDER:MODEL, or another model of the present provider.")],
) -> InUse:
    """Make this the model for all chats and jobs. It is asked one short question first, and kept if it answers."""
    settings = context.app.config.settings
    if not (wanted := resolve(model, settings)):
        raise Refused("Name it as PROVIDER:MODEL. `hestia models list` shows the providers.")
    values: dict[str, Any] = {"model.default": wanted.model}
    if not wanted.usual:
        old = written(context, [f"model.{name}" for name in ModelSettings.__struct_fields__])
        values = dict.fromkeys(key for key, value in old.items() if value is not None)
        values |= {"model.provider": wanted.prefix, "model.default": wanted.model}
        if (was := resolve(None, settings)) and was.prefix not in settings.providers:
            # The address and the key of the one before stay at hand, under its own name.
            kept = {key: value for key, value in _flat(old) if key not in ("model.provider", "model.default")}
            values |= {
                key.replace("model", f"providers.{was.prefix}", 1): value for key, value in kept.items()
            }
    await try_settings(context, values)
    await change_settings(context, values)
    return replace(await status(context), others=[])


def _flat(values: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in single_settings(values) if value is not None]
