"""Keep keys and passwords, in the system keyring or a file that only you can read."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.app.forms import ask_secret
from hestia.config.secrets import check
from hestia.config.settings import BitwardenSettings
from hestia.core.grants import CONTROL, READ
from hestia.core.stream import Notice
from hestia.lib.errors import NotFound, Refused
from hestia.lib.masks import SHORTEST, names_a_key
from hestia.security import bitwarden
from hestia.settings.actions import change_settings


class Listed(Struct, frozen=True):
    name: str
    place: str
    """keyring, file, .env or environment."""
    source: str = "owner"


def _listed(context: Context) -> dict[str, Listed]:
    places, entries = context.app.config.places(), context.app.config.stored.entries
    return {
        name: Listed(name, place, entries[name].source if place in ("keyring", "file") else "owner")
        for name, place in sorted(places.items())
        if name in entries or names_a_key(name)
    }


def _show(found: list[Listed]) -> str:
    width = max((len(one.name) for one in found), default=0)
    lines = [
        f"{s.name:{width}}  {s.place}{', from Bitwarden' if s.source == 'bitwarden' else ''}" for s in found
    ]
    return "\n".join(lines) or "There are no secrets yet. Add one with `hestia secrets set NAME`."


def _show_stored(one: Listed) -> str:
    if one.place == "environment":
        return f"Stored {one.name}, but the environment's {one.name} wins as long as it is set."
    where = "the system keyring" if one.place == "keyring" else "a file that only you can read"
    return f"Stored {one.name} in {where}."


def _show_sync(done: bitwarden.Synced) -> str:
    lines = [f"{done.secrets} secret(s) from Bitwarden."]
    lines += [
        f"{what}: {', '.join(names)}."
        for what, names in (("New or changed", done.changed), ("Removed", done.removed))
        if names
    ]
    return "\n".join([*lines, *done.notes])


@action("secrets.list", [READ], show=_show)
async def list_secrets(context: Context) -> list[Listed]:
    """List the names of this profile's secrets, and where each is. No command shows a value."""
    return list(_listed(context).values())


@action("secrets.set", [CONTROL], callers=("cli", "api"), show=_show_stored)
async def set_secret(context: Context, name: str, value: str | None = None) -> Listed:
    """Store a secret. Without VALUE it is asked for, hidden, or read from standard input."""
    if value is None and "=" in name:
        name, _, value = name.partition("=")
    check(name, None)
    if context.caller == "api":
        value = value or ""
    elif value is not None and value != "-":
        context.emit(
            Notice("An argument stays in your shell's history. Leave it out to be asked.", "warning")
        )
    else:
        value = await ask_secret(context, name, f"Store the secret {name}")
    if not (value := value.strip()):
        raise Refused("The value is empty, so nothing was stored. Type it when asked, or pipe it in.")
    if name in context.app.config.places():  # A service may show a key only once, so the old one is kept.
        await change_settings(context, {}, {name: value})
    else:
        await context.app.config.set_secret_async(name, value)
    if len(value) < SHORTEST:
        context.emit(Notice(f"A value of under {SHORTEST} characters is not masked in text.", "warning"))
    return _listed(context)[name]


@action("secrets.remove", [CONTROL], callers=("cli", "chat", "api"), show=lambda one: f"Removed {one.name}.")
async def remove(context: Context, name: str) -> Listed:
    """Remove a secret from the keyring, the file and `.env`."""
    if not (place := context.app.config.places().get(name)):
        raise NotFound("There is no secret of that name. `hestia secrets list` shows the names.")
    found = _listed(context).get(name, Listed(name, place))
    await context.app.config.set_secret_async(name, None)
    if found.source == "bitwarden" and context.app.config.settings.bitwarden.enabled:
        context.emit(
            Notice("It will be back with the next sync, unless you remove it in Bitwarden.", "warning")
        )
    elif place == "environment":
        context.emit(Notice(f"{name} is still set in the environment.", "warning"))
    return found


@action("secrets.sync", [CONTROL], show=_show_sync)
async def sync(context: Context) -> bitwarden.Synced:
    """Pull the present values from Bitwarden."""
    return await bitwarden.sync(context.app)


@action("secrets.bitwarden", [CONTROL], callers=("cli",), show=_show_sync)
async def use_bitwarden(
    context: Context,
    step: Literal["setup", "off"],
    *,
    project: Annotated[str | None, about("A project's id. By default, all that the token can read.")] = None,
    server_url: Annotated[str | None, about("Such as https://vault.bitwarden.eu, or your own.")] = None,
    program: Annotated[str, about("Where bws is, if not on the PATH.")] = "bws",
) -> bitwarden.Synced:
    """`setup` takes an access token, hidden or on standard input. `off` removes it and all that it pulled."""
    config = context.app.config
    if step == "off":
        await config.set_async({"bitwarden.enabled": None})
        await config.set_secret_async(bitwarden.TOKEN, None)
        return await bitwarden.keep(context.app, [])
    if not (found := shutil.which(program)):
        raise NotFound(
            f"{program} was not found. Install it: https://bitwarden.com/help/secrets-manager-cli/"
        )
    # The daemon may have another PATH.
    settings = BitwardenSettings(True, project, server_url, str(Path(found).absolute()))
    typed = await ask_secret(context, "A machine account's access token", "Connect Bitwarden")
    check(bitwarden.TOKEN, typed)
    if not (token := typed or config.secret(bitwarden.TOKEN)):
        raise Refused("An access token is needed. Make one under Machine accounts in Secrets Manager.")
    pulled = await bitwarden.pull(settings, token)
    await config.set_secret_async(bitwarden.TOKEN, token)
    await config.set_async(
        {f"bitwarden.{name}": getattr(settings, name) for name in settings.__struct_fields__}
    )
    return await bitwarden.keep(context.app, pulled)
