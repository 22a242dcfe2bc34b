"""The session's log as one tool call may use it: for notes, and for calls of its own."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from hestia.agent.clean_reading import CHANGE_FOLDER, allowed_by_the_message
from hestia.agent.gate import Ruling, fetches, harmless
from hestia.agent.invoke import invoke
from hestia.agent.links import PAGE_APPROVED
from hestia.agent.outside import latest_source
from hestia.agent.request import asked_in
from hestia.agent.run import Run
from hestia.agent.toolbox import find_tool
from hestia.app.actions import Context, Delegated, Question
from hestia.core.events import CallStarted, Event, Noted
from hestia.core.grants import ApprovalRequest, Effect, EffectKind
from hestia.core.labels import Label
from hestia.core.messages import Reply, ResultStatus, ToolCall, ToolResult, UserMessage
from hestia.core.ports.store import new_id
from hestia.core.receipts import OUTSIDE_TEXT
from hestia.core.stream import ApprovalRequested, ToolCallFinished, ToolCallStarted
from hestia.lib.errors import Forbidden, HestiaError
from hestia.lib.masks import masked
from hestia.lib.text import clean, shorten
from hestia.lib.words import words
from hestia.security.paths import resolve
from hestia.security.zones import inside

_DIRECTLY = "Make that call directly, outside the script."
_STEPS_NAMED = 30
_APPROVED = "approved"
SEND_APPROVED = "send approved"
"""The kind of `Noted` that names where the owner has agreed to send something."""


class _Staged(HestiaError):
    pass


async def note_approval(run: Run, effects: tuple[Effect, ...]) -> None:
    """A yes to a folder, or to a site in the browser, holds for the rest of the message."""
    lasting = [
        one for one in effects if one.kind == "write_elsewhere" or (one.kind == "fetch" and not one.cached)
    ]
    if any(one.cached for one in effects):
        await run.log.append(Noted(PAGE_APPROVED, ""), sync=False)
    if sends := [Noted(SEND_APPROVED, one.target) for one in effects if one.kind == "send"]:
        await run.log.append(*sends, sync=False)
    if lasting:
        await run.log.append(*(Noted(_APPROVED, f"{one.kind} {one.target}") for one in lasting), sync=False)


def steps_started(run: Run, call: ToolCall) -> str:
    """For a call whose outcome is unknown, the effects that it had begun through other tools."""
    bodies = (event.body for event in run.log.since(Reply))
    steps = [b.step for b in bodies if isinstance(b, CallStarted) and b.call_id.startswith(f"{call.id}#")]
    if not steps:
        return ""
    earlier = [f"({len(steps) - _STEPS_NAMED} earlier ones)"] if len(steps) > _STEPS_NAMED else []
    lead = "\nIts script had started these calls with effects, in order, and no others:"
    return "\n".join([lead, *earlier, *steps[-_STEPS_NAMED:]])


def _dictated(text: str, message: str) -> bool:
    """Each of its words stands in the message, in whatever order."""
    return text.casefold().rstrip(".!") in message.casefold() or frozenset() < words(text) <= words(message)


class CallLog:
    def __init__(self, run: Run, call: ToolCall) -> None:
        self._run, self._call = run, call
        self._steps = 0

    @property
    def turn(self) -> int:
        return next((event.seq for event in self._run.log.since(UserMessage)), 0)

    def allowed(self, reason: str) -> int:
        bodies = (event.body for event in self._since_the_message())
        return sum(isinstance(body, CallStarted) and body.allowed_by == reason for body in bodies)

    def approved(self) -> list[Effect]:
        bodies = (event.body for event in self._since_the_message())
        notes = (body.value for body in bodies if isinstance(body, Noted) and body.what == _APPROVED)
        return [
            Effect(cast(EffectKind, kind), target)
            for kind, _, target in (note.partition(" ") for note in notes)
        ]

    async def open_named_folders(self) -> None:
        run, home = self._run, Path.home().resolve()
        for path in await allowed_by_the_message(run, CHANGE_FOLDER):
            with suppress(HestiaError):
                folder = Effect("write_elsewhere", str(resolve(run.context(), path)))
                if not inside(home, folder.target) and folder not in self.approved():
                    await note_approval(run, (folder,))

    def source_of(self, text: str) -> str:
        if not (asked := asked_in(self._run.log.events)):
            return OUTSIDE_TEXT
        if text and (own := asked.own) and own.certain and _dictated(text, own.text):
            return ""
        sources = {latest_source([event]) for event in (asked.message, *asked.after)} - {OUTSIDE_TEXT}
        return sources.pop() if len(sources) == 1 else OUTSIDE_TEXT

    def _since_the_message(self) -> list[Event]:
        asked = asked_in(self._run.log.events)
        return asked.after if asked else []

    def noted(self, what: str) -> str:
        notes = (event.body for event in reversed(self._run.log.events))
        return next((note.value for note in notes if isinstance(note, Noted) and note.what == what), "")

    async def note(self, what: str, value: str, label: Label) -> None:
        await self._run.log.append(Noted(what, value), label=label, sync=False)

    async def forget(self, mask: Callable[[str], str]) -> None:
        self._run.log.mask = mask
        await self._run.log.load()

    async def step(self, context: Context, name: str, arguments: Mapping[str, Any]) -> str:
        self._steps += 1
        call = ToolCall(
            f"{self._call.id}#{self._steps}", name, clean(json.dumps(arguments, ensure_ascii=False))
        )
        # The gate may clear a label for one call, which must not clear the script's.
        own = replace(context, call=f"{context.call}#{self._steps}")
        status: ResultStatus = "interrupted"
        text = "Interrupted."
        context.emit(ToolCallStarted(call))
        try:
            text, status = masked(clean(await self._perform(own, call))), "ok"
            return text
        except Exception as error:
            text = masked(clean(str(error)))
            status = (
                "staged"
                if isinstance(error, _Staged)
                else "refused"
                if isinstance(error, Forbidden)
                else "error"
            )
            raise
        finally:
            context.mark(own.label)
            context.emit(ToolCallFinished(call, ToolResult(call.id, name, text, status)))

    async def _perform(self, context: Context, call: ToolCall) -> str:
        await context.app.actions.discover(context, call.name)
        run, tool = self._run, find_tool(context, call.name)
        arguments, fetched = json.loads(call.arguments), False

        async def admit(effects: tuple[Effect, ...], ruling: Ruling) -> None:
            nonlocal fetched
            fetched = fetches(effects)
            if any(effect.kind == "spawn" for effect in effects):
                raise Forbidden(
                    f"{call.name} hands work to other agents, which a script cannot wait for. {_DIRECTLY}"
                )
            if ruling.verdict == "approval":
                raise Forbidden(f"{call.name} needs the owner's approval. {ruling.reason} {_DIRECTLY}")
            if ruling.verdict == "staged":
                ask = ApprovalRequest(
                    id=new_id(),
                    kind="staged",
                    session=run.session.id,
                    call=context.call,
                    action=call.name,
                    arguments=arguments,
                    reason=ruling.reason,
                    created=run.app.clock.now(),
                    effects=effects,
                    label=context.label,
                )
                context.emit(ApprovalRequested(ask := await run.app.store.approvals.open(ask)))
                raise _Staged(f"Not done yet: it waits for the owner as request {ask.id}. Say so.")
            if not harmless(effects):
                brief = {name: shorten(str(value), 80) for name, value in list(arguments.items())[:8]}
                step = f"{call.name} {json.dumps(brief, ensure_ascii=False)}"
                await run.log.append(CallStarted(call.id, ruling.reason, step), label=context.label)

        try:
            text = tool.show(await invoke(context, call.name, arguments, admit))
        except (Question, Delegated):
            raise Forbidden(f"{call.name} waits for an answer, which a script cannot. {_DIRECTLY}") from None
        if fetched and context.links:
            context.links.saw(call.name, text)
        return text
