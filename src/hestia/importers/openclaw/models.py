"""Model servers, each agent's choice of model, and the logins that go with them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hestia.importers import tokens
from hestia.importers.openclaw.home import Claw, section
from hestia.importers.openclaw.settings import secret, variable
from hestia.importers.records import LeftOut, Record, Setting
from hestia.importers.source import Database, Row, guarded, json_file
from hestia.lib.errors import Refused
from hestia.models.providers import PROVIDERS

_RENAMED = {
    "google": "gemini",
    "alibaba": "qwen",
    "moonshotai": "moonshot",
    "amazon-bedrock": "bedrock",
    "google-vertex": "vertex",
    "openai-codex": "chatgpt",
}
_FORMATS = {"openai-completions": "chat", "openai-responses": "responses", "anthropic-messages": "messages"}


def read(claw: Claw) -> Iterator[Record]:
    for name, server in section(claw.settings, "models", "providers").items():
        yield from guarded(f"the model provider {name}", _server(claw, name, server))
    usual = section(claw.settings, "agents", "defaults").get("model")
    for agent in claw.agents:
        if choice := agent.settings.get("model") or usual:
            yield from guarded(
                f"the model of {agent.id}", _choice(claw, choice, agent.profile), agent.profile
            )
            if effort := section(claw.settings, "agents", "defaults").get("thinkingDefault"):
                effort = "none" if effort == "off" else effort
                yield Setting("model.reasoning_effort", effort, profile=agent.profile)
        older = agent.folder / "auth-profiles.json"
        yield from guarded(f"the logins of {agent.id}", _older_logins(claw, older, agent.profile))
    for row in claw.table("config_machine_state"):
        if row["state_key"] == "authProfiles.store":
            yield from _logins(claw, json.loads(row["value_json"]), "default")


def reference(claw: Claw, written: object) -> str:
    """Hestia's `provider:model` for OpenClaw's `provider/model`, or for an alias of one."""
    name = claw.filled(written)
    known = section(claw.settings, "agents", "defaults", "models")
    name = next(
        (full for full in known if str(section(known, full).get("alias")).lower() == name.lower()), name
    )
    provider, _, model = name.partition("/")
    own = section(claw.settings, "models", "providers", provider)
    if not model or not (_name(provider) in PROVIDERS or _speaks(own)):
        raise Refused(f"Hestia has no provider for {name}; choose a model with `hestia setup`")
    return f"{_name(provider)}:{model}"


def _name(provider: str) -> str:
    return _RENAMED.get(provider.lower()) or re.sub(r"[^\w-]", "-", provider.lower())


def _speaks(server: Row) -> bool:
    return bool(server.get("baseUrl")) and server.get("api", "ollama") in (*_FORMATS, "ollama")


def _server(claw: Claw, provider: str, server: Row) -> Iterator[Record]:
    name = _name(provider)
    own: Row = {}
    if _speaks(server):
        own["base_url"] = claw.filled(server["baseUrl"])
        if server.get("api") == "ollama":
            own["provider"] = "ollama"
        elif server.get("api") and name != "ollama":
            own["format"] = _FORMATS[server["api"]]
    elif name not in PROVIDERS:
        raise Refused(f"Hestia does not speak its format, {server.get('api')}")
    if server.get("apiKey"):
        own["api_key"] = yield from secret(claw, server["apiKey"], variable(name, "API_KEY"))
    for header, value in section(server, "headers").items():
        written = yield from secret(claw, value, variable(name, f"HEADER_{header}_KEY"))
        own.setdefault("headers", {})[header] = written
    yield from (Setting(f"providers.{name}.{key}", value) for key, value in own.items())


def _choice(claw: Claw, choice: object, profile: str) -> Iterator[Record]:
    fallbacks = []
    for name in section(choice).get("fallbacks") or ():
        try:
            fallbacks.append(reference(claw, name))
        except Refused:
            yield LeftOut(f"the fallback model {name}", "Hestia has no provider for it", profile=profile)
    if fallbacks:
        yield Setting("fallback", fallbacks, profile=profile)
    if primary := choice.get("primary") if isinstance(choice, dict) else choice:
        provider, _, model = reference(claw, primary).partition(":")
        yield Setting("model.provider", provider, profile=profile)
        yield Setting("model.default", model, profile=profile)


def _older_logins(claw: Claw, path: Path, profile: str) -> Iterator[Record]:
    yield from _logins(claw, json_file(path), profile)


def stored_logins(claw: Claw, store: Database, profile: str) -> Iterator[Record]:
    for row in store.table("auth_profile_store"):
        yield from _logins(claw, json.loads(row["store_json"]), profile)


def _logins(claw: Claw, logins: object, profile: str) -> Iterator[Record]:
    taken = set()
    for id, login in section(logins, "profiles").items():
        provider = login.get("provider") or id.partition(":")[0]
        name, key = variable(_name(provider), "API_KEY"), login.get("keyRef") or login.get("key")
        if login.get("type") != "api_key" or not key:
            remedy = "sign in again with `hestia setup`" if _name(provider) == "chatgpt" else "use an API key"
            yield LeftOut(f"the sign-in {id}", f"it was granted to OpenClaw; {remedy}", profile=profile)
        elif name in taken:
            yield LeftOut(f"the login {id}", "Hestia keeps one key for a provider", profile=profile)
        else:
            taken.add(name)
            written = yield from secret(claw, key, name, profile)
            server = section(claw.settings, "models", "providers", provider)
            is_used = _speaks(server) or _name(provider) in PROVIDERS
            found_by_name = written == f"${{{name}}}" and not _speaks(server)
            if is_used and not found_by_name and not server.get("apiKey"):
                yield Setting(f"providers.{_name(provider)}.api_key", written, profile=profile)
    yield from tokens.among(logins, profile=profile)
