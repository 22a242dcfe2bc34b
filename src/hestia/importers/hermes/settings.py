"""`config.yaml` and `.env`: settings, models, MCP servers and keys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hestia.config.env_file import parse_dotenv
from hestia.importers import source
from hestia.importers.hermes import channels
from hestia.importers.hermes.folder import Folder, words
from hestia.importers.hermes.providers import SERVICES
from hestia.importers.records import LeftOut, Record, Secret, Server, Setting
from hestia.lib.errors import ModelError, Refused
from hestia.lib.timezones import find_zone
from hestia.lib.yaml_text import parse_yaml
from hestia.models.providers import find_provider

_SAME = (
    "memory.memory_enabled",
    "memory.user_profile_enabled",
    "memory.memory_char_limit",
    "memory.user_char_limit",
    "goals.max_turns",
    "agent.max_turns",
    "compression.threshold",
    "tools.tool_search.enabled",
    "curator.enabled",
    "terminal.backend",
    "terminal.docker_image",
    "terminal.ssh_host",
    "terminal.ssh_user",
    "terminal.ssh_port",
    "terminal.ssh_key",
    "web.backend",
    "browser.cdp_url",
)
_RENAMED = {key: key for key in _SAME} | {
    "curator.archive_after_days": "curator.unused_days",
    "secrets.bitwarden.project_id": "bitwarden.project",
}
_TASKS = {
    "compression": "compression",
    "vision": "vision",
    "title_generation": "title",
    "goal_judge": "judge",
}
_TOOLSETS = {
    **{
        name: (name,)
        for name in ("web", "browser", "memory", "skills", "todo", "messaging", "session_search")
    },
    "terminal": ("terminal", "code"),
    "file": ("files",),
    "code_execution": ("code",),
    "cronjob": ("cron",),
    "delegation": ("delegate_task",),
    "kanban": ("board",),
    "vision": ("vision_analyze",),
    "image_gen": ("image_generate",),
    "tts": ("text_to_speech",),
    "homeassistant": ("home",),
}
_FORMATS = {"chat_completions": "chat", "anthropic_messages": "messages", "codex_responses": "responses"}
_READ_ELSEWHERE = (
    "model",
    "providers",
    "custom_providers",
    "fallback_providers",
    "fallback_model",
    "mcp_servers",
    "timezone",
    "agent.reasoning_effort",
    "agent.disabled_toolsets",
    "_config_version",
    "curator.interval_hours",
    "plugins.hermes_memory_store.db_path",
    "skills.external_dirs",
    "skills.disabled",
    *(f"auxiliary.{task}.{key}" for task in _TASKS for key in ("provider", "model")),
)
_WHY = {
    "approvals": "what may run unasked is for you to grant again; see `hestia approvals`",
    "command_allowlist": "what may run unasked is for you to grant again; see `hestia approvals`",
    "hooks": "a hook runs commands, so add it yourself; see `hestia hooks`",
    "secrets": "connect it again with `hestia secrets`",
    "memory.provider": "an outside memory gets your conversations, so choose it yourself with `hestia memory setup`",
}


def secrets(folder: Folder) -> Iterator[Record]:
    values, odd = parse_dotenv(source.text(folder / ".env"), escapes=True)
    folder.env = {name: value for name, value in values.items() if value}
    plain = channels.carried(folder.env)
    yield from (Secret(name, value) for name, value in folder.env.items() if name not in plain)
    for number in odd:
        yield LeftOut(f".env, line {number}", "it is not of the form NAME=value")


def _folded(data: Any, depth: int = 2) -> Any:
    """Keys as people type them. The names that they give servers stay as they are."""
    if not isinstance(data, dict) or not depth:
        return data
    keys = {key.strip().lower().replace("-", "_"): value for key, value in data.items()}
    named = ("mcp_servers", "providers", "default_headers", "extra_headers")
    return {key: value if key in named else _folded(value, depth - 1) for key, value in keys.items()}


def read(folder: Folder) -> Iterator[Record]:
    folder.config = _folded(parse_yaml(source.text(folder / "config.yaml")), 3)
    if zone := folder.env.get("HERMES_TIMEZONE") or folder.setting("timezone"):
        yield Setting("timezone", str(zone).strip())
        with suppress(Refused):
            folder.zone = find_zone(str(zone).strip()).key
    for theirs, ours in _RENAMED.items():
        if (value := folder.setting(theirs)) not in (None, ""):
            yield Setting(ours, value)
    yield from _switched_off(folder)
    with suppress(TypeError, ValueError):
        yield Setting(
            "curator.interval_days", max(1, round(float(folder.setting("curator.interval_hours")) / 24))
        )
    yield from source.guarded("the models in config.yaml", _models(folder))
    yield from source.guarded("mcp_servers in config.yaml", _servers(folder))
    left: dict[str, list[str]] = {}
    for key in _unread(folder.config):
        if key != "memory.provider" or folder.setting(key) != "holographic":
            why = _WHY.get(key) or _WHY.get(key.partition(".")[0]) or "Hestia has no such settings"
            left.setdefault(why, []).append(key)
    for why, keys in left.items():
        for start in range(0, len(keys), 15):
            yield LeftOut("the settings " + ", ".join(keys[start : start + 15]), why)


def _switched_off(folder: Folder) -> Iterator[Record]:
    off = words(folder.setting("agent.disabled_toolsets"))
    if ours := [own for name in off for own in _TOOLSETS.get(name, ())]:
        yield Setting("tools.disabled", list(dict.fromkeys(ours)))
    if unknown := [name for name in off if name not in _TOOLSETS]:
        yield LeftOut(
            f"that the toolsets {', '.join(unknown)} are off",
            "Hestia has none of those names; see `hestia tools`",
        )


def _unread(data: dict[str, Any], path: str = "") -> Iterator[str]:
    known = (*_RENAMED, *_READ_ELSEWHERE)
    for name, value in data.items():
        if (key := path + name) in known or value in (None, "", [], {}):
            continue
        if isinstance(value, dict) and any(other.startswith(f"{key}.") for other in known):
            yield from _unread(value, f"{key}.")
        else:
            yield key


def _servers(folder: Folder) -> Iterator[Record]:
    for name, entry in (folder.setting("mcp_servers") or {}).items():
        if isinstance(entry, dict):
            yield Server(name, _folded(entry, 1))
        else:
            yield LeftOut(f"the MCP server {name}", "it names no command or address")


def _slug(name: object) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", str(name).strip().lower().removeprefix("custom:")).strip("-")


def _models(folder: Folder) -> Iterator[Record]:
    listed, named_servers = folder.setting("custom_providers") or [], folder.setting("providers") or {}
    if not (isinstance(listed, list) and isinstance(named_servers, dict)):
        yield LeftOut("the models' servers in config.yaml", "they are not listed in a known form")
        listed, named_servers = [], {}
    pairs = [(entry.get("name") if isinstance(entry, dict) else entry, entry) for entry in listed]
    servers = {_slug(name): entry for name, entry in (*pairs, *named_servers.items())}
    for name, entry in servers.items():
        yield from source.guarded(f"the provider {name}", _endpoint(f"providers.{name}", _folded(entry, 1)))

    def provider(name: object) -> str | None:
        """Empty for the usual one, and None for one that Hestia does not have."""
        if _slug(name or "") in ("", "auto", "main") or _slug(name) in servers:
            return _slug(name) if _slug(name) in servers else ""
        with suppress(ModelError):
            return find_provider(str(name)).name
        return None

    model = folder.setting("model") or {}
    model = model if isinstance(model, dict) else {"default": model}
    model = _with_its_service(folder, model) if _slug(model.get("provider")) not in servers else model
    usual = provider(model.get("provider"))
    if usual is None and not model.get("base_url"):
        yield LeftOut(
            "the model", f"Hestia has no provider {model['provider']}; choose one with `hestia setup`"
        )
    elif model:
        # With no provider named, a name such as anthropic/claude-x is OpenRouter's.
        routed = (
            "openrouter" if "/" in str(model.get("default")) and "OPENROUTER_API_KEY" in folder.env else ""
        )
        usual = "custom" if usual is None else usual or ("" if model.get("base_url") else routed)
        yield from ([Setting("model.provider", usual)] if usual else [])
        yield from _endpoint("model", model)
        if effort := folder.setting("agent.reasoning_effort"):
            yield Setting("model.reasoning_effort", str(effort).strip().lower())

    def named(entry: Any) -> str:
        prefix, name = provider(entry.get("provider")), entry.get("model")
        # An entry often repeats the address of its provider.
        known = _folded(servers.get(prefix or ""), 1) or (model if prefix == usual else {})
        own = (str(known.get(key) or "").rstrip("/") for key in ("base_url", "url", "api"))
        elsewhere = entry.get("base_url") and str(entry["base_url"]).rstrip("/") not in own
        return "" if prefix is None or elsewhere else (f"{prefix}:" if prefix else "") + str(name)

    others = {f"auxiliary.{ours}": [folder.setting(f"auxiliary.{task}")] for task, ours in _TASKS.items()}
    others["fallback"] = [*(folder.setting("fallback_providers") or []), folder.setting("fallback_model")]
    for key, given in others.items():
        entries = [entry for entry in given if isinstance(entry, dict) and entry.get("model")]
        for entry in (entry for entry in entries if not named(entry)):
            yield LeftOut(f"the model {entry['model']} for {key}", "its server is not one of the providers")
        if names := [name for entry in entries if (name := named(entry))]:
            yield Setting(key, names if key == "fallback" else names[0])


def _with_its_service(folder: Folder, model: dict[str, Any]) -> dict[str, Any]:
    """Hermes sends a provider's key to any address that is set for it. Hestia does so only if the key is named."""
    name = _slug(model.get("provider"))
    keys: tuple[str, ...] = (f"{name.upper().replace('-', '_')}_API_KEY",)
    with suppress(ModelError):
        row = find_provider(name)
        if not row.keys or (name not in SERVICES and not model.get("base_url")):
            return model
        keys = row.keys
    if service := SERVICES.get(name):
        keys = service.keys
        model = model | {"base_url": model.get("base_url") or service.address}
    held = [key for key in keys if key in folder.env]
    return (
        model
        if model.get("api_key") or not (held and model.get("base_url"))
        else {"key_env": held[0]} | model
    )


def _endpoint(section: str, entry: dict[str, Any]) -> Iterator[Record]:
    def first(*names: str) -> Any:
        return next((entry[name] for name in names if entry.get(name)), None)

    key, variable = first("api_key"), first("key_env", "api_key_env")
    if re.fullmatch(
        r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)*_(KEY|TOKEN)", str(key)
    ):  # People write its variable's name here.
        variable = key
    elif key and "${" not in str(key):
        variable = "HESTIA_" + re.sub(r"\W", "_", section).upper() + "_KEY"
        yield Secret(variable, str(key))
    values = {
        "base_url": first("base_url", "url", "api"),
        "default": first("default", "model", "default_model"),
        "context_length": first("context_length"),
        "max_tokens": first("max_tokens"),
        "format": _FORMATS.get(first("api_mode", "transport")),
        "api_key": f"${{{variable}}}" if variable else key,
    }
    yield from (Setting(f"{section}.{name}", value) for name, value in values.items() if value)
    headers = {}
    for name, value in ((entry.get("default_headers") or {}) | (entry.get("extra_headers") or {})).items():
        headers[name] = str(value)
        if "${" not in headers[name]:
            variable = "HESTIA_" + re.sub(r"\W", "_", f"{section}.headers.{name}").upper() + "_KEY"
            yield Secret(variable, headers[name])
            headers[name] = f"${{{variable}}}"
    if headers:
        yield Setting(f"{section}.headers", headers)
