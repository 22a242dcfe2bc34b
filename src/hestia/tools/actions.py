"""List and search the model's tools, and switch toolsets on and off."""

from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.tool_matching import nearest_tools
from hestia.agent.toolbox import BRIDGE, available, check_toolsets, shown, switched_on
from hestia.app.actions import Action, Context, about, action
from hestia.core.grants import CONTROL, READ
from hestia.lib.errors import Refused
from hestia.lib.text import shorten
from hestia.tools.queries import read_queries


class Tool(Struct, frozen=True):
    name: str
    toolset: str
    state: str
    """`loaded` in the prompt, `deferred` behind the search, `off`, or `unavailable` to a chat as it is set up."""
    description: str


def _views(context: Context, actions: list[Action]) -> list[Tool]:
    chat = replace(context, caller="model")
    states = dict.fromkeys((tool.name for tool in available(chat)), "deferred")
    states |= dict.fromkeys((tool.name for tool in shown(chat)), "loaded")
    return [
        Tool(
            tool.name,
            context.app.actions.toolset(tool.name),
            states.get(tool.name, "unavailable" if switched_on(chat, tool.name) else "off"),
            " ".join(tool.doc.split()),
        )
        for tool in actions
    ]


def _show(tools: list[Tool] | list[list[Tool]]) -> str:
    rows = [row for row in tools if isinstance(row, Tool)]
    if len(rows) < len(tools):
        return "\n\n".join(_show(some) for some in tools if isinstance(some, list))
    width = max((len(tool.name) for tool in rows), default=0)
    lines = [
        f"{t.name:{width}}  {t.toolset or '-':10} {t.state:11} {shorten(t.description, 64)}" for t in rows
    ]
    return "\n".join(lines) or "No tool matches."


@action("tools.list", [READ], show=_show)
async def list_tools(context: Context) -> list[Tool]:
    """List the tools, with their toolsets and whether the prompt holds them."""
    actions = context.app.actions
    await actions.discover(context)
    return _views(context, [actions.get(name) for name in actions.tools if name not in BRIDGE])


@action("tools.search", [READ], show=_show)
async def search(
    context: Context,
    query: str = "",
    *,
    limit: Annotated[int, about("How many.", ge=1, le=100)] = 5,
    queries: Annotated[str | None, about("A file with one query a line.")] = None,
) -> list[Tool] | list[list[Tool]]:
    """Rank the tools by how near their work is to a query."""
    if bool(query.strip()) == bool(queries):
        raise Refused("Give either a query or --queries FILE.")
    await context.app.actions.discover(context)
    tools = list(available(replace(context, caller="model")))
    views = dict(zip(tools, _views(context, tools), strict=True))
    ranked = await nearest_tools(
        context, tools, read_queries(context, queries) if queries else [query], limit
    )
    found = [[views[tool] for tool in some] for some in ranked]
    return found if queries else found[0]


def _show_off(off: list[str]) -> str:
    return f"Off in this profile: {', '.join(off) or 'nothing'}."


@action("tools.disable", [CONTROL], show=_show_off)
async def disable(context: Context, names: str) -> list[str]:
    """Switch toolsets or single tools off for this profile."""
    return await _save(context, [*context.app.config.settings.tools.disabled, *_named(context, names)])


@action("tools.enable", [CONTROL], show=_show_off)
async def enable(context: Context, names: str) -> list[str]:
    """Switch them on again. Conversations that begin afterwards are shown them."""
    off = context.app.config.settings.tools.disabled
    on = _named(context, names, off)
    left = [name for name in off if name not in on]
    for name in on:
        toolset = context.app.actions.toolset(name) or name
        if wider := next((each for each in (toolset, toolset.partition("-")[0]) if each in left), None):
            raise Refused(
                f"{name} is off because all of {wider} is. Enable that, then disable the rest of it."
            )
    return await _save(context, left)


def _named(context: Context, text: str, known: tuple[str, ...] = ()) -> list[str]:
    names, actions = text.replace(",", " ").split(), context.app.actions
    check_toolsets(context, tuple(n for n in names if n not in known and not actions.toolset(n)))
    return names


async def _save(context: Context, names: list[str]) -> list[str]:
    off = list(dict.fromkeys(names))
    # Not through `invoke`: the gate has judged this command, and would refuse the model a direct `config.set`.
    await context.app.actions.get("config.set").run(context, "tools.disabled", f"[{', '.join(off)}]")
    return off
