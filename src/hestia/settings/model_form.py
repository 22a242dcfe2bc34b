"""The dashboard's form for the model. It is saved whole or not at all."""

from typing import Annotated, Any

from msgspec.structs import replace

from hestia.app.actions import Context, about, action
from hestia.config.config import Candidate
from hestia.config.secrets import check
from hestia.config.settings import ModelSettings
from hestia.core.grants import CONTROL
from hestia.lib.errors import Refused
from hestia.models.references import resolve
from hestia.settings.actions import change_settings, single_settings, typed_value, written
from hestia.settings.trial import try_settings

_OWN_KEY = "HESTIA_MODEL_KEY"
_CHOICE = ("provider", "default")


@action("models.save", [CONTROL], callers=("api",))
async def save(
    context: Context,
    values: Annotated[dict[str, str], about("The settings that change. An empty value removes one.")],
    *,
    key: Annotated[str, about("A new key for the provider.")] = "",
    test: Annotated[bool, about("Ask the model one short question first.")] = True,
) -> str:
    """Change the model and its key. What was set for another provider is kept for when you go back."""
    config, key = context.app.config, key.strip()
    given = {name: typed_value(name, text.strip()) if text.strip() else None for name, text in values.items()}
    if other := [name for name in given if name.partition(".")[0] not in ("model", "auxiliary", "fallback")]:
        raise Refused(f"{other[0]} is not a setting of the model.")
    changes = _with_the_rest(context, given)
    wanted = resolve(None, Candidate(config, changes).settings)
    secrets: dict[str, str | None] = {}
    if key:
        if not wanted:
            raise Refused("Choose the provider that this key is for.")
        # A provider's own variable is sent only to the provider's own address.
        has_address = bool(Candidate(config, changes).settings.model.base_url)
        variable = wanted.provider.keys[0] if wanted.provider.keys and not has_address else _OWN_KEY
        check(variable, key)
        secrets[variable] = key
        changes["model.api_key"] = f"${{{_OWN_KEY}}}" if variable == _OWN_KEY else None
    if test and wanted and wanted.provider.name != "local":  # Asking that one would download it.
        await try_settings(
            context, changes | {"model.default": wanted.model} | ({"model.api_key": key} if key else {})
        )
    await change_settings(context, changes, secrets)
    return f"{wanted.prefix}:{wanted.model or ''}".rstrip(":") if wanted else ""


def _with_the_rest(context: Context, given: dict[str, Any]) -> dict[str, Any]:
    """A profile that names a server inherits nothing of the model, so it is given all that it had."""
    settings = context.app.config.settings
    if not given.keys() & {"model.provider", "model.base_url"}:
        return given
    own = had = _section(context, "model")
    if not own.keys() & {"provider", "base_url"}:
        had = _section(replace(context, app=context.app.profiles.app("default")), "model") | own
    now, parked = had, {}
    was, provider = resolve(None, settings), given.get("model.provider", settings.model.provider)
    if was and provider not in (was.prefix, settings.model.provider):
        left = {name: value for name, value in had.items() if name not in _CHOICE}
        parked = {f"providers.{was.prefix}.{name}": value for name, value in left.items()}
        now = _section(context, f"providers.{provider}") if provider else {}
    if given.get("model.base_url", now.get("base_url")) != now.get("base_url"):
        now = {name: value for name, value in now.items() if not name.startswith("headers")}
    gone = {name.partition(".")[0] for name in own} - {name.partition(".")[0] for name in now}
    kept = {name: value for name, value in now.items() if own.get(name) != value}
    return parked | {f"model.{name}": value for name, value in (dict.fromkeys(gone) | kept).items()} | given


def _section(context: Context, path: str) -> dict[str, Any]:
    """What this profile's file says of a model under `path`, by dotted name."""
    found = written(context, [f"{path}.{name}" for name in ModelSettings.__struct_fields__])
    return {
        name.removeprefix(f"{path}."): value for name, value in single_settings(found) if value is not None
    }
