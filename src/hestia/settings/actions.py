"""Read and change settings."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.app.actions import Context, action
from hestia.app.folders import absences
from hestia.config.keys import form_of, general, no_such_key, setting_types, type_of
from hestia.core.changes import Change
from hestia.core.grants import CONTROL, READ
from hestia.core.receipts import listed
from hestia.core.stream import Notice
from hestia.lib.errors import Refused
from hestia.lib.masks import masked_all
from hestia.lib.text import read_text
from hestia.lib.yaml_text import parse_yaml
from hestia.memory.providers.actions import leaves_now, require_no_other
from hestia.schedules.travel import follow_the_machine, follow_zone
from hestia.settings import earlier

_MEMORY = "memory.provider"
_MAY_HOLD_A_SECRET = (
    r"^(mcp_servers|channels|webhooks|calendars|providers(\.[^.]+)?$|model$)|api_key|headers|url|password"
)
_SWITCHES = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def _show(value: Any, path: str = "") -> str:
    if isinstance(value, dict) and value:
        return "\n".join(_show(item, f"{path}.{key}".lstrip(".")) for key, item in value.items())
    text = value if isinstance(value, str) else "(not set)" if value is None else json.dumps(value)
    return f"{path}: {text}" if path else text


@action("config.get", [READ], show=_show)
async def get(context: Context, key: str = "") -> Any:
    """Show a setting, a section, or all that is in force. A key's value is never shown."""
    value = msgspec.to_builtins(context.app.config.settings)
    for server in (value["model"], *value["providers"].values()):
        server["api_key"] = server["api_key"] and "(hidden)"
        server["headers"] = dict.fromkeys(server["headers"], "(hidden)")
    for server in value["mcp_servers"].values():
        server["url"] = server["url"] and re.sub(
            r"(?<=//)[^/]*@|(?<=[^:/]/)(?![\w/]{0,12}$).+", "…", server["url"]
        )
        server["oauth"]["client_secret"] = server["oauth"]["client_secret"] and "(hidden)"
        for part in (server["env"], server["headers"]):
            part.update((name, "(hidden)") for name, text in part.items() if "${" not in str(text))
    for channel in value["channels"].values():
        channel |= {name: "(hidden)" for name in ("token", "password") if channel[name]}
    value = masked_all(value)
    value["calendars"] = ["(hidden)" if "://" in source else source for source in value["calendars"]]
    for name in filter(None, key.split(".")):
        if not isinstance(value, dict) or name not in value:
            raise Refused(no_such_key(key))
        value = value[name]
    return value


@action("config.set", [CONTROL], show=_show)
async def set_value(context: Context, key: str, value: str) -> dict[str, Any]:
    """Change one setting. The rest of the file, comments included, stays as it is."""
    _keep_to_one_memory(context, value if key == _MEMORY else "")
    await change_settings(context, {key: typed_value(key, value)})
    return {key: await get(context, key)}


@action("config.update", [CONTROL], callers=("api",))
async def update(context: Context, values: dict[str, str]) -> list[str]:
    """Change several settings, all or none. An empty value removes one."""
    _keep_to_one_memory(context, values.get(_MEMORY, ""))
    changes = {key: typed_value(key, value) if value else None for key, value in values.items()}
    now = context.app.config.settings.model
    server = (changes.get("model.provider", now.provider), changes.get("model.base_url", now.base_url))
    if now.headers and server != (now.provider, now.base_url):
        changes = {"model.headers": None} | changes  # They were for the server before.
    await change_settings(context, changes)
    return list(values)


def _keep_to_one_memory(context: Context, name: str) -> None:
    """Another provider would inherit the address of this one, and the turns that wait for it."""
    if name:
        require_no_other(context.app, name)


def typed_value(key: str, value: str) -> Any:
    kind = type_of(key)
    if kind is None:
        is_section = any(known.startswith(f"{general(key)}.") for known in setting_types())
        raise Refused(f"{key} is {form_of(key)}. Set one of those." if is_section else no_such_key(key))
    typed: Any = value
    if kind == tuple[str, ...]:
        typed = [part.strip(" '\"") for part in value.strip("[]").split(",") if part.strip()]
    elif "${" not in value:
        try:
            typed = msgspec.convert(
                _SWITCHES.get(value.lower(), value) if kind is bool else value, kind, strict=False
            )
        except msgspec.ValidationError:
            raise Refused(f"{key} must be {form_of(key)}, not {value!r}.") from None
    if key.endswith("base_url") and not re.match(r"https?://[^/\s]|\$\{", value):
        raise Refused(f"{key} must be an address such as http://127.0.0.1:8080/v1, not {value!r}.")
    return typed


@action("config.unset", [CONTROL], show=lambda done: f"{done['key']} is back at its default.")
async def unset(context: Context, key: str) -> dict[str, str]:
    """Remove one setting, so that its default holds."""
    await change_settings(context, {key: None})
    return {"key": key}


def written(context: Context, keys: list[str]) -> dict[str, Any]:
    """What this profile's own file says for each key."""
    path = context.app.home.config
    data = parse_yaml(read_text(path)[0]) if path.exists() else {}
    found = {}
    for key in keys:
        value: Any = data
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        found[key] = value
    return found


async def change_settings(
    context: Context, values: dict[str, Any], secrets: dict[str, str | None] | None = None
) -> None:
    """`secrets` are stored ones that go with the values."""
    config, keys, before = context.app.config, list(values), dict[str, Any]()
    with suppress(Refused):  # `set` then says what is wrong with the file.
        before = written(context, keys)
    await config.load_secrets()
    held = _own_secrets(context)
    if "timezone" in values:
        with suppress(Refused):  # The zone that it replaces may be no zone.
            await follow_the_machine(context.app)
    if values:
        await config.set_async(values)
    for name, value in (secrets or {}).items():
        await config.set_secret_async(name, value)
    after, now = written(context, keys), _own_secrets(context)
    replaced = {name: held.get(name) for name in held.keys() | now.keys() if held.get(name) != now.get(name)}
    if replaced or (after != before and _may_hold_a_secret([before, after])):
        left = earlier.digest(after, {name: now.get(name) for name in replaced})
        await _enter_by_name(context, keys or list(replaced), earlier.Earlier(before, replaced, left))
    elif after != before:
        shown = [f"{key} to {'its default' if after[key] is None else _show(after[key])}" for key in keys]
        change = Change("setting", f"Changed {listed(shown)}")
        await context.app.store.changes.add(change, json.dumps([before, after]))
    for key in keys:
        await _changed(context, key)


async def take_back_settings(context: Context, change: Change, force: bool) -> bool:
    """False if they have been changed since."""
    state, secrets = json.loads(await context.app.store.changes.before(change.id)), None
    if isinstance(state, str):
        was, now = await earlier.kept(context.app, state), _own_secrets(context)
        before, secrets = was.values, was.secrets
        present = earlier.digest(written(context, list(before)), {name: now.get(name) for name in secrets})
        as_left = present == was.after
    else:
        before, after = state
        as_left = written(context, list(after)) == after
    if as_left or force:
        await change_settings(context, dict(single_settings(before)), secrets)
    return as_left or force


def single_settings(values: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """A section can be removed whole, but is set key by key."""
    for name, value in values.items():
        if isinstance(value, dict) and type_of(f"{path}{name}") is None:
            yield from single_settings(value, f"{path}{name}.")
        else:
            yield f"{path}{name}", value


def _own_secrets(context: Context) -> dict[str, str]:
    return context.app.config.model_keys(others=context.app.config.places())


def _may_hold_a_secret(versions: list[dict[str, Any]]) -> bool:
    names = (name for values in versions for name in _names_in(values))
    return masked_all(versions) != versions or any(re.search(_MAY_HOLD_A_SECRET, name) for name in names)


def _names_in(values: dict[str, Any], path: str = "") -> Iterator[str]:
    for name, value in values.items():
        yield f"{path}{name}"
        if isinstance(value, dict):
            yield from _names_in(value, f"{path}{name}.")


async def _enter_by_name(context: Context, keys: list[str], was: earlier.Earlier) -> None:
    change, journal = Change("setting", f"Changed {listed(keys)}"), context.app.store.changes
    try:
        name = await earlier.keep(context.app, was)
    except Refused:
        await journal.add(replace(change, state="final"))
    else:
        await journal.add(change, json.dumps(name))


async def _changed(context: Context, key: str) -> None:
    context.app.daemon.wake()
    if key.startswith("channels.") and context.in_person and context.app.has_usable_channel(context.app):
        from hestia.service.autostart import install_once

        await install_once(context)
    if key in ("vault.path", "workspace", "backup.folder"):
        for missing in absences(context.app.config, "vault", "workspace", "backups"):
            context.emit(Notice(str(missing), "warning"))
    if key == "timezone" and (moved := await follow_zone(context.app)):
        context.mark(moved.label)
        context.emit(Notice(moved.text))
    if key == _MEMORY and context.app.config.settings.memory.outside:
        context.emit(Notice(await leaves_now(context.app)))
    if key == "description" and context.app.home.profile != "default":
        from hestia.schedules.profile_file import keep_in_step

        await keep_in_step(context.app)
