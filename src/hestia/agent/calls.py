"""Takes the model's tool calls to their results, so that a crash at any point repeats no effect."""

import asyncio
import json
import logging
import re
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.asking import ask_ahead, asked_ahead, request_for
from hestia.agent.call_log import CallLog, note_approval, steps_started
from hestia.agent.clean_reading import arguments_of, intended, means_the_same
from hestia.agent.compaction import room_for_history
from hestia.agent.gate import Ruling, decide, fetches, harmless
from hestia.agent.invoke import invoke, prepare
from hestia.agent.outside import warning_about
from hestia.agent.own_words import own_words
from hestia.agent.progress import checksum
from hestia.agent.run import Run
from hestia.agent.size import size
from hestia.agent.toolbox import find_tool, unwrapped, usable
from hestia.app.actions import Context, Delegated, Question
from hestia.app.arguments import example
from hestia.app.chat_wording import for_a_chat
from hestia.core.events import CallStarted
from hestia.core.grants import ApprovalRequest, Effect
from hestia.core.labels import OUTSIDE, Label
from hestia.core.messages import Reply, ResultStatus, ToolCall, ToolResult, UserMessage
from hestia.core.receipts import receipts_for
from hestia.core.spending import CapReached
from hestia.core.stream import ApprovalRequested, Notice, ToolCallFinished, ToolCallStarted, discard
from hestia.lib.errors import Forbidden, HestiaError, LeaseLost, Refused
from hestia.lib.masks import masked
from hestia.lib.text import clean, clip

MAX_RESULT_BYTES = 50_000
_SHORTEST_PREVIEW, _LONGEST_PREVIEW = 500, 4000
_POINTER = 200
"""About the size of the line that names a result's file."""
_UNKNOWN = (
    "Interrupted after it had started: outcome unknown. It may have taken effect, in whole or in part. "
    "Check before you do it again."
)
_IN_PLACE = (
    "[This conversation holds outside text, so the call was worded anew from the owner's own message. "
    "In place of yours, this was made: {}]\n"
)
_SAID_NO = "The owner said no. Do not try it another way. {}"
_SAY_SO = "They are shown it and can answer yes or no. Say so, and ask nothing."
_NOT_RUN = "Interrupted before it ran. It had no effect."


class _Waits(Exception):
    def __init__(self, ask: ApprovalRequest) -> None:
        self.ask = ask


class _Staged(_Waits):
    pass


class _Done(Struct):
    """What became of a call, beyond its result's text. See `ToolResult`."""

    fetched: bool = False
    address: str = ""
    steered: bool = False
    in_place: str = ""
    """Tells the model of another call that was made in place of its own."""


async def settle_calls(run: Run) -> ApprovalRequest | Delegated | None:
    """Gives every pending call its result, or returns what one of them waits for."""
    while pending := list(map(unwrapped, run.log.pending())):
        batch = await _next_batch(run, pending)
        if len(batch) == 1:
            outcomes = [await _attempt(run, batch[0])]
        else:
            outcomes = await asyncio.gather(*(_attempt(run, call) for call in batch))
        for call, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, tuple):
                # A lost read can be repeated, so only the result of an effect waits for the disk.
                await run.log.append(outcome[0], label=outcome[1], sync=run.log.started(call))
                run.emit(ToolCallFinished(call, outcome[0]))
        await give_receipts(run)
        if waiting := next((outcome for outcome in outcomes if isinstance(outcome, ApprovalRequest)), None):
            later = await ask_ahead(run, pending[len(batch) :]) if waiting.kind == "approval" else []
            for ask in (*outcomes, *later):
                if isinstance(ask, ApprovalRequest):
                    run.emit(ApprovalRequested(ask))
            return waiting
        if delegated := next((outcome for outcome in outcomes if isinstance(outcome, Delegated)), None):
            return delegated
    return None


async def abandon_calls(run: Run, for_a_message: bool = False) -> None:
    """Closes the pending calls without running them, because the owner has stopped the turn or moved on."""
    if not (pending := list(map(unwrapped, run.log.pending()))):
        return
    asks = [ask for ask in await run.app.store.approvals.waiting(run.session.id) if ask.kind != "staged"]
    for ask in asks:
        await run.app.store.approvals.resolve(ask.id, "denied")
    await run.app.store.board.cancel_spawned(run.session.id, "What it was for was stopped.")
    for call in pending:
        result = ToolResult(call.id, call.name, _NOT_RUN, "interrupted")
        if run.log.started(call):
            result = ToolResult(call.id, call.name, _UNKNOWN + steps_started(run, call), "unknown")
        elif any((ask.kind, ask.call) == ("question", run.log.key(call)) for ask in asks):
            result = ToolResult(call.id, call.name, "The owner's reply, if any, is the next message.")
        elif for_a_message:
            asked = any(ask.call == run.log.key(call) for ask in asks)
            which = "it" if asked else "another call of this reply"
            why = f"It did not run: the owner did not approve {which}, and wrote a new message."
            result = replace(result, text=why)
        await run.log.append(result)
        run.emit(ToolCallFinished(call, result))
    await give_receipts(run)


async def give_receipts(run: Run) -> None:
    """Also those of its sub-agents, and of background jobs that have ended since.

    Where nobody follows the run, the owner is still owed them.
    """
    made = await run.app.store.changes.untold(run.session.id, seen=run.watcher.emit is not discard)
    for receipt in receipts_for(made):
        if receipt.id not in run.receipts_given:
            run.receipts_given.add(receipt.id)
            run.emit(receipt)


async def _next_batch(run: Run, pending: list[ToolCall]) -> list[ToolCall]:
    """Calls that only read run side by side. Any other runs alone, in the order written."""
    batch: list[ToolCall] = []
    for call in pending if len(pending) > 1 else ():
        try:
            _, _, effects = await prepare(run.context(), call.name, _arguments(call))
            if not harmless(effects):
                break
        except (HestiaError, OSError, ValueError):
            break
        batch.append(call)
    return batch or pending[:1]


async def _attempt(run: Run, call: ToolCall) -> tuple[ToolResult, Label] | ApprovalRequest | Delegated:
    context = replace(run.context(), call=run.log.key(call).replace("#", "_"), call_log=CallLog(run, call))
    status: ResultStatus = "ok"
    done = _Done()
    run.emit(ToolCallStarted(call))
    try:
        if run.log.started(call):
            text, status = _UNKNOWN + steps_started(run, call), "unknown"
        elif (ahead := await asked_ahead(run, call)) and ahead.state != "approved":
            raise _Waits(ahead) if ahead.state == "open" else Forbidden(_SAID_NO.format(ahead.answer).strip())
        else:
            text = await _perform(run, context, call, done)
    except _Staged as staged:
        run.emit(ApprovalRequested(staged.ask))
        text, status = f"Not done yet: it waits for the owner as request {staged.ask.id}. {_SAY_SO}", "staged"
    except _Waits as waits:
        return waits.ask
    except Delegated as delegated:
        return delegated
    except (LeaseLost, CapReached):
        raise
    except HestiaError as error:
        status = "refused" if isinstance(error, Forbidden) else "error"
        text = f"{status.capitalize()}: {_with_its_commands(context, call, str(error))}"
    except Exception as error:
        logging.getLogger(__name__).exception("The tool %s failed", call.name)
        text, status = f"Error: {type(error).__name__}: {error}", "error"
    if context.read_outside and (warning := warning_about(call.name, text)):
        run.emit(Notice(warning, "warning"))
    text = await _fitted(run, masked(clean(done.in_place + text))) or "(no output)"
    result = ToolResult(
        call_id=call.id,
        name=call.name,
        text=text,
        status=status,
        fetched=done.fetched and status == "ok",
        address=done.address,
        steered=done.steered,
        outside=context.read_outside and status == "ok",
    )
    return result, context.label | run.log.label


def _with_its_commands(context: Context, call: ToolCall, error: str) -> str:
    """A model that is shown a command would try it in its terminal."""
    verbs = re.findall(r"(?<![\w/.-])hestia (?:-p \S+ )?([a-z]+)", error)
    named = verbs and set(verbs) & set(context.app.actions.verbs)
    if call.name == "hestia":
        return error
    if named and context.grant.instructs and usable(context, "hestia"):
        return f"{error}\nThe tool `hestia` runs that command, if the owner wants it."
    told = for_a_chat(context.app, error) if context.origin else error
    return f"{told}\nOnly the owner can run that command. Tell them." if named else told


async def _fitted(run: Run, text: str) -> str:
    """The result, or a preview of it and the file that holds it. One reply's results share the room."""
    reply = run.log.since(Reply)[0].body
    count = len(reply.calls) if isinstance(reply, Reply) else 1
    share = room_for_history(run, await run.model()) // (2 * count)
    room = min(MAX_RESULT_BYTES, max(share, _SHORTEST_PREVIEW if count <= 4 else _POINTER))
    if size(text) <= room:
        return text
    path = await run.app.store.files.spill(run.session.id, text)
    if room < _SHORTEST_PREVIEW:
        return f"[The result is in {path}.{checksum(text)}"
    preview = clip(text, max(40, min(room, _LONGEST_PREVIEW) * len(text) // size(text) - _POINTER))
    return f"{preview}\n[The whole result is in {path}. Search it, or read a few lines at a time.{checksum(text)}"


async def _perform(run: Run, context: Context, call: ToolCall, done: _Done) -> str:
    await run.app.actions.discover(context, call.name)
    tool = find_tool(context, call.name)
    if (await run.model()).tiny:
        raise Forbidden("This model is too small to be given tools.")
    if meant := await _meant_instead(run, context, call):
        if not await means_the_same(context, meant, call):
            done.in_place = _IN_PLACE.format(example(meant.name, **arguments_of(context, meant) or {}))
        call, context.label = meant, context.grant.label
    arguments = _arguments(call)

    async def admit(effects: tuple[Effect, ...], ruling: Ruling) -> None:
        allowed_by = "the clean reading" if meant else ruling.reason
        if ruling.verdict == "approval" and not run.watcher.can_approve:
            if all(effect.kind != "decide" for effect in effects):
                raise Forbidden(
                    f"This needs the owner's approval, and nobody is here to give it. {ruling.reason}"
                )
            ruling = replace(ruling, verdict="staged")  # It is prepared, and is made when they say yes.
        if ruling.verdict != "allow":
            ask = await _ask(run, context, call, ruling.verdict, ruling.reason, effects)
            if ask.kind == "staged":
                raise _Staged(ask)
            if ask.state != "approved":
                raise Forbidden(_SAID_NO.format(ask.answer).strip())
            allowed_by = f"approval {ask.id}"
            await note_approval(run, effects)
        done.fetched = fetches(effects)
        done.address = next((effect.target for effect in effects if effect.kind == "fetch"), "")
        if done.address and context.label.exposed and context.links and ruling.verdict == "allow":
            done.steered = context.links.origin(done.address) != "owner"
        if not harmless(effects):
            await run.log.append(CallStarted(call.id, allowed_by))

    try:
        return tool.show(await invoke(context, call.name, arguments, admit))
    except Question as question:
        ask = await _ask(run, context, call, "question", str(question))
        answered = ask.state == "answered"
        if not own_words(UserMessage(ask.answer)).whole:
            context.mark(OUTSIDE)
        return f"The owner answers: {ask.answer}" if answered else "The owner gave no answer."


async def _meant_instead(run: Run, context: Context, call: ToolCall) -> ToolCall | None:
    """The clean reading's call, where the gate leaves this one to it."""
    if not context.label.marked or context.grant.public:
        return None
    reading = False
    with suppress(HestiaError, OSError):  # `invoke` raises it again, and puts it on record.
        _, _, effects = await prepare(context, call.name, _arguments(call))
        for effect in effects:
            if effect.kind == "fetch" and context.links:
                await context.links.recall(effect.target)
        reading = decide(context, effects).reading
    return await intended(run, call) if reading else None


async def _ask(
    run: Run,
    context: Context,
    call: ToolCall,
    kind: Literal["approval", "staged", "question"],
    reason: str,
    effects: tuple[Effect, ...] = (),
) -> ApprovalRequest:
    """The owner's word on this call. The first time, that is a new row and the run has to wait."""
    ask = await request_for(run, context, call, _arguments(call), kind=kind, reason=reason, effects=effects)
    if ask.state == "open" and ask.kind != "staged":
        raise _Waits(ask)
    return ask


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
        if "\\ud" in call.arguments.lower():
            json.dumps(arguments, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise Refused(
            "The arguments are not complete, valid JSON, so nothing ran. If they were long, write in smaller parts."
        ) from None
    if not isinstance(arguments, dict):
        raise Refused("The arguments must be one JSON object, with each under its name.")
    return arguments
