"""Which tools fit a search, or an owner's message."""

import re
from collections.abc import Sequence

from hestia.agent.encoder import want_encoder
from hestia.agent.toolbox import describe
from hestia.app.actions import Action, Context

SECONDS = 30
"""How long a search may take to read tools that it has not seen, before it goes by their words alone."""


async def best_tools(
    context: Context, tools: Sequence[Action], queries: Sequence[str], limit: int, seconds: float = SECONDS
) -> list[list[Action]]:
    """For each query, those of the tools that really fit it, best first. There may be none."""
    # Our other tools compete too: "list this folder" is work for search_files, not for the mail's folders.
    given, actions = {tool.name for tool in tools}, context.app.actions
    rivals = [actions.get(name) for name in actions.everyday if name not in given]
    found = await _ranked(
        context, [*tools, *rivals], queries, limit + len(rivals), fitting=True, seconds=seconds
    )
    return [[tool for tool in some if tool.name in given][:limit] for some in found]


async def nearest_tools(
    context: Context, tools: Sequence[Action], queries: Sequence[str], limit: int
) -> list[list[Action]]:
    """For each query, the tools in the order of their likeness to it, however slight that is."""
    return await _ranked(context, tools, queries, limit, fitting=False)


async def _ranked(
    context: Context,
    tools: Sequence[Action],
    queries: Sequence[str],
    limit: int,
    fitting: bool,
    seconds: float = SECONDS,
) -> list[list[Action]]:
    want_encoder(context)
    ranked = await context.app.store.search.rank(queries, list(map(_text, tools)), limit, fitting, seconds)
    named = {tool.name: tool for tool in tools}
    return [
        list(dict.fromkeys(filter(None, (named.get(query.strip()), *(tools[at] for at in places)))))[:limit]
        for query, places in zip(queries, ranked, strict=True)
    ]


def _text(tool: Action) -> str:
    """The first line says what the tool is for, and the second holds the details."""
    purpose, *details = re.split(r"(?<=[.!?]) ", " ".join(tool.doc.split()), maxsplit=1)
    arguments = describe(tool).parameters.get("properties", ())
    return f"{tool.name.removeprefix('mcp__')} {purpose}\n{' '.join([*details, *arguments])}"
