"""Saves what the owner asked to have remembered, when the model only said that it would.

The reply's words are never read: the receipt is the only claim that something was saved.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.clean_reading import side_model
from hestia.agent.invoke import invoke
from hestia.agent.own_words import own_words
from hestia.agent.prompt import build_request
from hestia.agent.run import Run
from hestia.agent.toolbox import usable
from hestia.agent.typed_answer import answer_to, typed_answer
from hestia.core.labels import PRIVATE
from hestia.core.messages import Reply, ToolResult, UserMessage
from hestia.core.stream import Notice
from hestia.lib.errors import HestiaError, LeaseLost
from hestia.lib.words import fold

_MESSAGE_CHARS = range(8, 500)
_REPLY_CHARS = 400


class _Answer(Struct):
    asks: Literal["no", "yes"]
    words: str


async def remember_if_asked(run: Run, answer: Reply) -> None:
    """It costs a request, so it follows only a brief reply to a short statement. The daemon reads the rest later."""
    if not run.app.config.settings.facts.on_request or not (events := run.log.since(UserMessage)):
        return
    said, *after = (event.body for event in events)
    if not isinstance(said, UserMessage) or said.by != "owner" or not (own := own_words(said)).whole:
        return
    brief = len(own.text) in _MESSAGE_CHARS and len(answer.text) <= _REPLY_CHARS
    if not brief or own.text[-1] in "?？؟" or any(isinstance(body, ToolResult) for body in after):
        return
    # Only the owner's own words are saved, so the mark of the rest of the conversation is not theirs.
    context = replace(run.context(), label=PRIVATE)
    if not usable(context, "memory") or "notes" not in context.grant.writes:
        return
    try:
        if words := await _asked_for(run, own.text):
            await invoke(context, "memory", {"action": "add", "target": "user", "content": words})
    except LeaseLost:
        raise
    except HestiaError as error:
        run.emit(
            Notice(f"Nothing was saved to memory in this turn. {error} /remember TEXT saves it.", "warning")
        )


async def _asked_for(run: Run, text: str) -> str:
    if (model := await side_model(run, "intent")).tiny:
        return ""
    instructions = (Path(__file__).with_name("prompts") / "remembering.md").read_text("utf-8")
    if model.small and model.name == (await run.model()).name and not run.log.label.marked:
        # Its server holds one conversation, and would take long to read this one again.
        request = build_request(run, model)
        question = UserMessage(f"Message: {text}\n\n{instructions.strip()}", by="hestia")
        found = await answer_to(model, replace(request, messages=(*request.messages, question)), _Answer)
    else:
        found = await typed_answer(model, instructions, text, _Answer)
    if found is None:
        raise HestiaError("The model could not tell whether you asked for that.")
    if found.asks == "no":
        return ""
    # A small model may copy only half, and lose a "not".
    return (
        found.words if found.words.strip() and fold(found.words) in fold(text) and not model.small else text
    )
