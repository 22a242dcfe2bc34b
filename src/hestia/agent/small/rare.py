"""The tools that a small model is offered only with a message that matches them."""

import msgspec
from msgspec.structs import replace

from hestia.agent.run import Run
from hestia.agent.small.flat import flattened, listed, offered_forms, table
from hestia.agent.small.mentioned import mentioned
from hestia.agent.tool_matching import best_tools
from hestia.agent.toolbox import available
from hestia.agent.transcript import Transcript
from hestia.app.actions import Action, Context
from hestia.core.events import Noted
from hestia.core.messages import Message, ToolSpec, UserMessage

_OFFERED = "tools"
_MOST = 2
_QUERY_CHARS = 500
_SECONDS = 0.8
_OF_A_DUTY = ("stay_quiet", "verdict")
"""Offered only to a run that needs them, and then whatever its message says."""


async def offer_rare_tools(run: Run) -> None:
    """Notes in the log which tools go with the latest message, once, so that later requests repeat them."""
    asked, *after = (event.body for event in run.log.since(UserMessage))
    if any(isinstance(body, Noted) and body.what == _OFFERED for body in after):
        return
    assert isinstance(asked, UserMessage)
    context, known = run.context(), {tool.name for tool in with_offers(run.log)[1]}
    tools = [tool for tool in await _matching(context, asked) if tool.name not in known]
    for tool in tools:
        context.mark(tool.label)
    offers = [flattened(tool) for tool in tools]
    for name, titles in (await mentioned(context, asked.text[:_QUERY_CHARS])).items():
        offers += [_for(titles, form) if titles else form for form in offered_forms(name)]
    value = msgspec.json.encode(offers).decode()
    await run.log.append(Noted(_OFFERED, value), label=context.label, sync=False)


def _for(titles: list[str], form: ToolSpec) -> ToolSpec:
    """Its first argument can only be one of these, since a small model rewords a title."""
    fields = form.parameters["properties"]
    return replace(
        form, parameters=form.parameters | {"properties": fields | {next(iter(fields)): {"enum": titles}}}
    )


async def _matching(context: Context, message: UserMessage) -> list[Action]:
    await context.app.actions.discover(context)
    everyday = {*table(), *(flat.tool for flat in table().values())}
    rest = [tool for tool in available(context) if tool.name not in everyday]
    # Hestia's own words beside a message can name a tool, as those about a skill do.
    named = [
        tool
        for tool in rest
        if tool.name in _OF_A_DUTY or ("_" in tool.name and tool.name in message.content)
    ]
    rest = [tool for tool in rest if tool not in named]
    if not (rest and message.text):
        return named
    return named + (await best_tools(context, rest, [message.text[:_QUERY_CHARS]], _MOST, _SECONDS))[0]


def with_offers(log: Transcript) -> tuple[list[Message], tuple[ToolSpec, ...]]:
    """The messages with each offer written beside its own, and all the tools that were offered."""
    messages, last = log.numbered(), 0
    offered: dict[str, ToolSpec] = {}
    for event in log.events:
        match event.body:
            case UserMessage():
                last = event.seq
            case Noted(what, value) if what == _OFFERED and (tools := _decoded(value)):
                if isinstance(said := messages.get(last), UserMessage):
                    lines = "\n".join(["More tools, if you need them:", *map(listed, tools)])
                    messages[last] = replace(said, context=f"{said.context}\n\n{lines}")
                    offered |= {tool.name: tool for tool in tools}
    return list(messages.values()), tuple(offered.values())


def _decoded(value: str) -> list[ToolSpec]:
    try:
        return msgspec.json.decode(value, type=list[ToolSpec])
    except ValueError:
        return []  # `forget` or pruning has been at its text.
