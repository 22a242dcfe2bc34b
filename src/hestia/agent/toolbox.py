"""Which tools a session has, and which of them its prompt holds. The rest are found with `tool_search`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from hestia.app.actions import Action, Context
from hestia.app.arguments import outline
from hestia.core.labels import OWNER, PRIVATE, Label
from hestia.core.messages import ToolCall, ToolSpec
from hestia.lib.errors import NotFound, Refused

BRIDGE = ("tool_search", "tool_describe", "tool_call")
MAX_SCHEMA_CHARS = 8400
"""With an ordinary identity, this keeps a new session's prompt within 10,000 characters."""
_LISTING_CHARS = 500
_HOW_TO_UNDO = " To undo, always use tool_call with undo_changes."
_NEAREST, _LISTED = 3, 40
_PERSONAL_TOOLSETS = ("mail", "home")
_OWNERS_TOOLSETS = ("mail", "home", "memory", "cron", "day", "team", "messaging", "hestia")
_LABELLED_TOOLSETS = ("web", "browser", "media", "files", "memory", "skills", "todo", "messaging")
_LABELLED_TOOLS = (
    *BRIDGE,
    "delegate_task",
    "verdict",
    "history",
    "stay_quiet",
    "job_failed",
    "terminal",
    "process",
    "execute_code",
)
"""These tools read nothing of the owner's, or else give each such thing its label."""


def label_of_tool(context: Context, name: str) -> Label:
    """Where the result goes to others, what a tool returns is private unless the tool is known to tell."""
    if not context.grant.aired or name in _LABELLED_TOOLS or not switched_on(context, name):
        return OWNER
    return OWNER if context.app.actions.toolset(name) in _LABELLED_TOOLSETS else PRIVATE


def switched_on(context: Context, name: str) -> bool:
    """Whether the profile's settings and the run's grant both leave this tool's toolset on."""
    toolset = context.app.actions.toolset(name)
    return not toolset or _toolset_on(context, toolset, name)


def servers_on(context: Context) -> list[str]:
    """The MCP servers that the session may use, whether or not their tools are known yet."""
    servers = context.app.config.settings.mcp_servers
    return [
        name for name, server in servers.items() if server.enabled and _toolset_on(context, f"mcp-{name}")
    ]


def _toolset_on(context: Context, toolset: str, name: str = "") -> bool:
    grant, names = context.grant, {toolset, toolset.partition("-")[0]}
    if (names | {name}) & set(context.app.config.settings.tools.disabled):
        return False
    if grant.public and toolset in _OWNERS_TOOLSETS:
        return False
    if grant.toolsets is not None:
        return bool(names & set(grant.toolsets))
    return toolset not in _PERSONAL_TOOLSETS or grant.reads_all


def available(context: Context) -> Iterator[Action]:
    """Every tool that the session may call, the rarely used ones last. Each loads as it is reached."""
    actions = context.app.actions
    for name in sorted(actions.tools, key=actions.deferrable):
        if name not in BRIDGE and usable(context, name):
            yield actions.get(name)


def usable(context: Context, name: str) -> bool:
    """Whether a tool is switched on, set up, and meant for a run of this kind."""
    if not switched_on(context, name):
        return False
    offered = context.app.actions.get(name).offered
    return not offered or offered(context)


def for_this_session(context: Context, text: str) -> str:
    """Our own instructions, without each line that names in backticks a tool which cannot be called."""
    tools = set(context.app.actions.tools)
    return "\n".join(
        line
        for line in text.split("\n")
        if all(usable(context, name) for name in re.findall(r"`(\w+)`", line) if name in tools)
    )


def find_tool(context: Context, name: str) -> Action:
    if name in context.app.actions.tools:
        return context.app.actions.get(name)
    from difflib import get_close_matches

    # A server's names are outside text, so a slip with one of our own tools does not bring them in.
    tools = {
        tool.name: tool
        for tool in available(context)
        if not tool.label.marked or name.startswith("mcp") or name in tool.name
    }
    bare = name[:100].rpartition(".")[2].lower()
    near = [known for known in tools if known.endswith(f"__{bare}")]
    near += get_close_matches(bare, tools, n=_NEAREST, cutoff=0.6 if name.startswith("mcp") else 0.7)
    near = list(dict.fromkeys(near))[:_NEAREST]
    for found in near:
        context.mark(tools[found].label)
    if near:
        calls = " or ".join(outline(found, describe(tools[found]).parameters) for found in near)
        raise NotFound(f"There is no tool named {name!r}. Nearest: {calls}. If none fits, answer directly.")
    ours = ", ".join([tool.name for tool in tools.values() if not tool.label.marked][:_LISTED]) or "none"
    raise NotFound(
        f"There is no tool named {name!r}. Answer directly, or use another. The tools are: {ours}."
    )


def check_toolsets(context: Context, names: tuple[str, ...]) -> tuple[str, ...]:
    """The names as a person lists them, with commas or one by one. Refuses one that is not known."""
    actions, settings = context.app.actions, context.app.config.settings
    known = {*filter(None, map(actions.toolset, actions.tools)), "mcp", "plugin"}
    known |= {f"mcp-{server}" for server in settings.mcp_servers}
    given = tuple(dict.fromkeys(" ".join(names).replace(",", " ").split()))
    if unknown := [name for name in given if name not in known]:
        raise Refused(f"There is no toolset {unknown[0]!r}. The toolsets are: {', '.join(sorted(known))}.")
    return given


def shown(context: Context) -> tuple[ToolSpec, ...]:
    """The tool list of a new session. Afterwards `context.label` covers it."""
    actions, mode = context.app.actions, context.app.config.settings.tools.tool_search.enabled
    servers = [f"mcp-{name}" for name in servers_on(context)]
    if mode in (False, "off"):
        tools = list(available(context))
        for tool in tools:
            context.mark(tool.label)
        toolsets = {tool.toolset for tool in tools}
        unlisted = [server for server in servers if server not in toolsets]
        return (*map(describe, tools), *(_bridge(context, unlisted) if unlisted else ()))
    # A tenth of the window, at about four characters a token. A server's descriptions get none of it: they are
    # outside text, and would mark every conversation from its first word.
    room = min(MAX_SCHEMA_CHARS, context.window * 4 // 10) if mode == "auto" and not servers else 0
    core: list[ToolSpec] = []
    rare: list[ToolSpec] = []
    for action in available(context):
        (rare if actions.deferrable(action.name) else core).append(spec := describe(action))
        room -= len(json.dumps(msgspec.to_builtins(spec)))
        if rare and room < 0:
            break
    else:
        if not servers:
            return (*core, *rare)
    names = (name for name in actions.tools if not name.startswith("mcp__") and actions.deferrable(name))
    return (*core, *_bridge(context, [*(name for name in names if usable(context, name)), *servers]))


def _bridge(context: Context, findable: list[str]) -> tuple[ToolSpec, ...]:
    """It says what a search could find: our own tools by name, and others by their server."""
    search, *others = (describe(context.app.actions.get(name)) for name in BRIDGE)
    text = ", ".join(findable)
    if len(text) > _LISTING_CHARS:
        text = f"{text[:_LISTING_CHARS].rpartition(',')[0]} and more"
    undo = _HOW_TO_UNDO if "undo_changes" in findable else ""
    return (
        ToolSpec(search.name, f"{search.description} There are: {text}.{undo}", search.parameters),
        *others,
    )


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that `tool_call` carries, so that the gate, the owner and the log all see the real tool."""
    if call.name != "tool_call":
        return call
    try:
        outer = json.loads(call.arguments)
        name, inner = outer["name"], outer.get("arguments") or {}
    except (ValueError, RecursionError, KeyError, TypeError):
        return call
    if not isinstance(name, str) or name == call.name:
        return call
    # Some models put the arguments beside the name.
    inner = inner or {key: value for key, value in outer.items() if key not in ("name", "arguments")}
    return ToolCall(call.id, name, inner if isinstance(inner, str) else json.dumps(inner))


def describe(action: Action) -> ToolSpec:
    if action.schema is not None:
        return ToolSpec(action.name, action.doc, action.schema)
    (schema,) = msgspec.json.schema_components([action.arguments])[1].values()
    properties = {
        name: _plain(field) for name, field in schema["properties"].items() if not field.get("unlisted")
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    return ToolSpec(action.name, " ".join(action.doc.split()), parameters)


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """A parameter's schema in the subset that every provider accepts, without what says nothing."""
    if "anyOf" in field:
        field = next(kind for kind in field["anyOf"] if kind.get("type") != "null") | field
    field = {"type": "string"} | field if "enum" in field else field
    if field.get("type") == "object":
        # A constrained decoder can write nothing but {} for an object with no listed properties.
        field = field | {"type": "string", "description": f"{field.get('description', '')}, as JSON text"}
    kept = ("type", "enum", "items", "description", *(["default"] if "enum" in field else []))
    return {key: value for key, value in field.items() if key in kept and value}
