"""The time zone, MCP servers and secrets, and the list of settings that Hestia has no counterpart for."""

import re
from collections.abc import Generator, Iterator
from copy import copy

from hestia.importers.openclaw.home import VARIABLE, Claw, section
from hestia.importers.records import LeftOut, Record, Secret, Server, Setting
from hestia.importers.source import FAULTS, Row, guarded, json_file, reason, text
from hestia.lib.errors import Refused

_OF_TOOLS = "allow alsoAllow deny profile"
_CARRIED = {
    "": "$schema meta wizard agents auth bindings channels env mcp models secrets skills tools",
    "agents": "defaults entries list",
    "agents.defaults": "model models thinkingDefault userTimezone workspace",
    "skills": "entries load",
    "tools": _OF_TOOLS,
}
_OF_AGENT = "id default name description model workspace agentDir tools"
_AS_THEY_ARE = ("args", "env", "url", "headers", "enabled")
_TIMEOUTS = {"requestTimeoutMs": "timeout", "connectionTimeoutMs": "connect_timeout"}


def general(claw: Claw) -> Iterator[Record]:
    if zone := claw.filled(section(claw.settings, "agents", "defaults").get("userTimezone")):
        yield Setting("timezone", zone)
    for path, carried in _CARRIED.items():
        keys = path.split(".") if path else []
        yield from unmatched(path, section(claw.settings, *keys), carried)
    for agent in claw.agents:
        yield from unmatched(f"agents.{agent.id}", agent.settings, _OF_AGENT)
        yield from unmatched(f"agents.{agent.id}.tools", section(agent.settings, "tools"), _OF_TOOLS)


def unmatched(path: str, values: Row, carried: str) -> Iterator[LeftOut]:
    if rest := sorted(values.keys() - set(carried.split())):
        what = f"the settings {', '.join(rest)}" + (f" under {path}" if path else "")
        yield LeftOut(what, "they have no direct counterpart; Hestia's own defaults apply")


def variable(*words: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper())


def secrets(claw: Claw) -> Iterator[Record]:
    used = str([claw.settings.get(part) for part in ("channels", "mcp", "models")])
    values = {n: value for n, value in claw.variables.items() if not n.startswith("OPENCLAW_") or n in used}
    values |= {row["name"]: row["value"] for row in _stored(claw)}
    for name, entry in section(claw.settings, "skills", "entries").items():
        values |= {key: str(value) for key, value in section(entry, "env").items()}
        if "apiKey" in section(entry):
            yield LeftOut(f"the key of the skill {name}", "set it with `hestia secrets set`")
    for name, value in values.items():
        if value and not VARIABLE.search(value):
            claw.keys["default", name] = value
            yield Secret(name, value)


def _stored(claw: Claw) -> list[Row]:
    rows = claw.table("secret_store_entries")
    return [row for row in rows if row.get("scope_kind") == "team" and row.get("deleted_at_ms") is None]


def secret(claw: Claw, value: object, name: str, profile: str = "default") -> Generator[Record, None, str]:
    """Yields the secret that a setting holds or points to. Returns what stands for it in Hestia's settings."""
    if isinstance(value, dict) and value.get("source") in ("env", "store"):
        value = f"${{{value.get('id')}}}"
    if isinstance(value, str) and (value in claw.variables or re.fullmatch(r"[A-Z_]+_API_KEY", value)):
        value = f"${{{value}}}"
    if isinstance(value, str) and VARIABLE.fullmatch(value):
        return value
    try:
        found = _from_file(claw, value) if isinstance(value, dict) else str(value)
        found = VARIABLE.sub(lambda named: claw.variables.get(named[1], named[0]), found)
        while claw.keys.setdefault((profile, name), found) != found:
            name = f"OTHER_{name}"
        yield Secret(name, found, profile=profile)
    except FAULTS as error:
        yield LeftOut(f"the secret {name}", f"{reason(error)}; set it with `hestia secrets set {name}`")
    return f"${{{name}}}"


def _from_file(claw: Claw, reference: Row) -> str:
    if reference.get("source") != "file":
        raise Refused("it comes from a program, which an import does not run")
    source = section(claw.settings, "secrets", "providers", reference.get("provider", "default")) or reference
    if not (path := claw.place(source["path"])).exists():
        raise Refused(f"{path} is missing")
    if source.get("mode") == "singleValue":
        return text(path).strip()
    value = json_file(path)
    for key in reference["id"].split("/")[1:]:
        value = value[key.replace("~1", "/").replace("~0", "~")]
    return str(value)


def servers(claw: Claw) -> Iterator[Record]:
    """Every agent had them all. Profiles share neither servers nor their secrets, so each gets its own."""
    for name, server in section(claw.settings, "mcp", "servers").items():
        for agent in claw.agents:
            what = f"the MCP server {name}"
            yield from guarded(what, _server(claw, name, server, agent.profile), agent.profile)
        carried = [*_AS_THEY_ARE, *_TIMEOUTS, "command cwd workingDirectory transport toolFilter"]
        yield from unmatched(f"mcp.servers.{name}", section(server), " ".join(carried))


def _server(claw: Claw, name: str, server: Row, profile: str) -> Iterator[Record]:
    own = {key: copy(server[key]) for key in _AS_THEY_ARE if key in server}
    for key in ("env", "headers"):
        for label, value in section(own, key).items():
            if isinstance(value, dict):
                own[key][label] = yield from secret(claw, value, variable(name, label), profile)
    if command := claw.filled(server.get("command")):
        own["command"] = command
    if folder := server.get("cwd") or server.get("workingDirectory"):
        own["cwd"] = claw.filled(folder)
    if transport := {"streamable-http": "http", "sse": "sse"}.get(server.get("transport", "")):
        own["transport"] = transport
    if tools := section(server, "toolFilter"):
        own["tools"] = tools
    own |= {ours: server[theirs] / 1000 for theirs, ours in _TIMEOUTS.items() if theirs in server}
    for used in VARIABLE.findall(str(own)):
        if (value := claw.keys.get(("default", used))) and (profile, used) not in claw.keys:
            claw.keys[profile, used] = value
            yield Secret(used, value, profile=profile)
    yield Server(name, own, profile=profile)
