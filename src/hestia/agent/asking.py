"""Puts a run's calls to the owner: those of one reply together, each with where a doubtful value came from."""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec.structs import asdict, replace

from hestia.agent.call_log import SEND_APPROVED
from hestia.agent.gate import decide
from hestia.agent.invoke import prepare
from hestia.agent.outside import latest_source
from hestia.agent.own_words import own_words
from hestia.agent.run import Run
from hestia.app.actions import Context
from hestia.core.events import Noted
from hestia.core.grants import ApprovalRequest, Effect
from hestia.core.labels import Label
from hestia.core.messages import Reply, ToolCall, ToolResult, UserMessage
from hestia.core.ports.store import new_id
from hestia.core.stream import discard
from hestia.lib.errors import HestiaError, LeaseLost
from hestia.lib.masks import masked

_AHEAD = "asked ahead"


async def request_for(
    run: Run,
    context: Context,
    call: ToolCall,
    arguments: dict[str, Any],
    *,
    kind: Literal["approval", "staged", "question"],
    reason: str,
    effects: tuple[Effect, ...] = (),
) -> ApprovalRequest:
    """The row of this call, which is new the first time."""
    action, plan = run.app.actions.get(call.name), ""
    if action.plan and not await run.app.store.approvals.of_call(run.session.id, run.log.key(call)):
        plan = await action.plan(context, **asdict(action.validate(arguments)))
    new = ApprovalRequest(
        id=new_id(),
        kind=kind,
        session=run.session.id,
        call=run.log.key(call),
        action=call.name,
        arguments=action.normalize(arguments),
        reason=reason,
        created=run.app.clock.now(),
        effects=effects,
        label=context.label,
        doubt=await _doubt(run, context, effects),
        plan=masked(plan),
    )
    ask = await run.app.store.approvals.open(new)
    if ask.state == "approved" and (ask.kind, ask.effects) != (kind, effects):
        # An earlier call has changed what this one would do, so the owner's yes was to something else.
        again = f"{new.call}~{zlib.crc32(repr((kind, effects)).encode()):x}"
        return await run.app.store.approvals.open(replace(new, call=again))
    return ask


async def ask_ahead(run: Run, calls: Sequence[ToolCall]) -> list[ApprovalRequest]:
    """Opens the requests that these later calls of a reply will need."""
    asks = []
    for call in calls:
        context = run.context()
        try:
            if _was_asked_ahead(run, call) or not isinstance(arguments := json.loads(call.arguments), dict):
                continue
            given = run.app.actions.get(call.name).normalize(arguments)
            _, _, effects = await prepare(context, call.name, given)
            ruling = decide(context, effects)
        except LeaseLost:
            raise
        except (HestiaError, OSError, ValueError, RecursionError):
            continue  # It is reported when its turn comes.
        # The clean reading or the link reader may yet spare the owner the question.
        if ruling.verdict == "approval" and not ruling.reading and all(e.kind != "fetch" for e in effects):
            if any(effect.kind == "decide" for effect in effects):
                continue  # What it would do is worked out when its turn comes.
            await run.log.append(Noted(_AHEAD, run.log.key(call)), sync=False)
            ask = await request_for(
                run, context, call, arguments, kind="approval", reason=ruling.reason, effects=effects
            )
            asks.append(ask)
    return asks


async def asked_ahead(run: Run, call: ToolCall) -> ApprovalRequest | None:
    """Its answer binds, even if the gate would by now let the call through."""
    if not _was_asked_ahead(run, call):
        return None
    return await run.app.store.approvals.of_call(run.session.id, run.log.key(call))


def _was_asked_ahead(run: Run, call: ToolCall) -> bool:
    return any(event.body == Noted(_AHEAD, run.log.key(call)) for event in run.log.since(Reply))


async def _is_a_contact(context: Context, address: str) -> bool:
    """The model sees nothing of this search, so its label stays apart."""
    if context.app.home.borrowed or "@" not in address or "://" in address:
        return False
    with suppress(HestiaError):
        search = context.app.actions.get("contacts.search")
        found = await search.run(replace(context, emit=discard), text=address)
        return any(one.own and address in map(str.lower, one.emails) for one in found)
    return False


async def _doubt(run: Run, context: Context, effects: tuple[Effect, ...]) -> str:
    if not context.label.marked:
        return ""
    addresses = [
        effect.target.removeprefix("mail:").lower()
        for effect in effects
        if effect.kind == "fetch" or (effect.kind == "send" and effect.target.startswith("mail:"))
    ]
    source, events = context.source or "outside text", run.log.events
    words = {
        word.strip("<>()[],;:.!?\"'“”")
        for event in events
        if isinstance(said := event.body, UserMessage) and (said.by == "owner" or not event.label.marked)
        for word in own_words(said).text.lower().split()
    }
    notes = [event.body for event in events if isinstance(event.body, Noted)]
    words |= {note.value.removeprefix("mail:").lower() for note in notes if note.what == SEND_APPROVED}
    unmarked = replace(context, label=Label("owner", context.label.audience))
    asks_anyway = bool(effects) and decide(unmarked, effects).verdict != "allow"
    foreign = [one for one in addresses if one not in words and not await _is_a_contact(context, one)]
    if not foreign:
        return "" if asks_anyway else f"It asks after reading {source}."
    which = "That address" if len(addresses) == 1 else "One of the addresses"
    for event in events:
        outside = isinstance(said := event.body, ToolResult) and said.outside
        if not (outside or (isinstance(said, UserMessage) and event.label.marked)):
            continue
        if isinstance(said, ToolResult | UserMessage) and any(one in said.text.lower() for one in foreign):
            return f"{which} is from {latest_source([event])}, not from you."
    return f"{which} is not one that you gave here{'' if asks_anyway else f', and it asks after reading {source}'}."
