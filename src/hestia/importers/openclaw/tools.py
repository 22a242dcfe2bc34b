"""The tools that an agent could not use, which stay off."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from hestia.importers.openclaw.home import Agent, Claw, section
from hestia.importers.records import LeftOut, Record, Setting
from hestia.importers.source import Row

_TOOLS = {
    "exec": (("bash", "group:runtime"), ("terminal", "code")),
    "read": (("group:fs",), ("read_file", "search_files")),
    "write": (("group:fs",), ("write_file",)),
    "edit": (("group:fs",), ("patch",)),
    "web_search": (("group:web", "group:openclaw"), ("web_search",)),
    "web_fetch": (("group:web", "group:openclaw"), ("web_extract",)),
    "browser": (("group:ui", "group:openclaw"), ("browser",)),
    "cron": (("group:automation", "group:openclaw"), ("cronjob", "remind", "watch")),
    "message": (("group:messaging", "group:openclaw"), ("send_message",)),
    "sessions_history": (("group:sessions", "group:openclaw"), ("session_search",)),
    "sessions_spawn": (("group:sessions", "group:openclaw"), ("delegate_task",)),
    "image_generate": (("group:media", "group:openclaw"), ("image_generate",)),
    "tts": (("group:media", "group:openclaw"), ("text_to_speech",)),
}
"""For each of OpenClaw's tools: what else names it in a list, and Hestia's tools for the same work."""
_PROFILES = {
    "minimal": (),
    "messaging": ("message", "sessions_history"),
    "coding": ("group:fs", "group:runtime", "group:web", "group:sessions", "cron", "image_generate"),
}
_SWITCHES = {
    "web_search": ("tools", "web", "search"),
    "web_fetch": ("tools", "web", "fetch"),
    "browser": ("browser",),
}


def read(claw: Claw) -> Iterator[Record]:
    off = {agent.profile: _off(claw, agent) for agent in claw.agents}
    for profile, names in off.items():
        if names or off["default"]:
            yield Setting("tools.disabled", names, profile=profile)
        if names and (profile == "default" or names != off["default"]):
            why = "they were off in OpenClaw, and stay off; `hestia tools enable NAME` turns one on"
            yield LeftOut(f"the tools {', '.join(names)}", why, profile=profile)


def _off(claw: Claw, agent: Agent) -> list[str]:
    shared, own = section(claw.settings, "tools"), section(agent.settings, "tools")
    policies = [shared, own]
    sandbox = section(claw.settings, "agents", "defaults", "sandbox") | section(agent.settings, "sandbox")
    if sandbox.get("mode") == "all":
        policies.append(section(own, "sandbox", "tools") or section(shared, "sandbox", "tools"))
    profile = _PROFILES.get(str(own.get("profile") or shared.get("profile")), ("*",))
    added = [one.get(key) for one in (shared, own) for key in ("allow", "alsoAllow")]
    return [
        ours
        for tool, (_, counterparts) in _TOOLS.items()
        if not any(_names(listed, tool) for listed in (profile, *added))
        or any(_forbids(policy, tool) for policy in policies)
        or (tool in _SWITCHES and section(claw.settings, *_SWITCHES[tool]).get("enabled") is False)
        for ours in counterparts
    ]


def _forbids(policy: Row, tool: str) -> bool:
    allowed = not policy.get("allow") or any(_names(policy.get(key), tool) for key in ("allow", "alsoAllow"))
    return not allowed or _names(policy.get("deny"), tool)


def _names(listed: object, tool: str) -> bool:
    patterns = [str(one).strip().lower() for one in listed] if isinstance(listed, list | tuple) else []
    return any(fnmatchcase(tool, pattern) or pattern in _TOOLS[tool][0] for pattern in patterns)
