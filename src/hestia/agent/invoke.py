"""The one way in which an action runs, whoever asks for it: validate, gate, log, run."""

import sys
from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from hestia.agent.gate import ALLOW_MODE, Ruling, decide, fetches, harmless
from hestia.agent.toolbox import label_of_tool, switched_on
from hestia.app.actions import Action, Context
from hestia.core.changes import Author, Cause, Change, caused
from hestia.core.grants import READ, Effect, in_words
from hestia.core.labels import Label
from hestia.core.ports.audit import Entry, Kind
from hestia.core.ports.store import new_id
from hestia.core.receipts import of_sending
from hestia.lib.errors import DataMissing, DiskFull, Forbidden, HestiaError, StorageError, explain
from hestia.lib.text import clean, clip

Admit = Callable[[tuple[Effect, ...], Ruling], Awaitable[None]]
"""Acts on the gate's ruling and logs the call. It stops the call by raising."""
_WORDLESS = ("remove", "correct", "pause", "done", "reopen", "move", "cancel", "accept", "decline")
_WAYS_OUT = ("backup", "export", "sessions.export", "sessions.prune", "gateway.stop", "gateway.uninstall")
"""The owner's commands that are tried even if the audit has no room for them, or no database."""


async def prepare(
    context: Context, name: str, arguments: Mapping[str, Any]
) -> tuple[Action, Struct, tuple[Effect, ...]]:
    action = context.app.actions.get(name)
    if context.caller not in action.callers or (action.offered and not action.offered(context)):
        raise Forbidden(f"{name} is not available here.")
    if context.caller == "model" and not switched_on(context, name):
        raise Forbidden(f"{name} is switched off here. Do without it, or tell the owner.")
    parsed = action.validate(arguments)
    return action, parsed, await action.effects(context, parsed)


async def invoke(
    context: Context, name: str, arguments: Mapping[str, Any], admit: Admit | None = None
) -> Any:
    """Returns the action's result. Afterwards `context.label` is that result's label."""
    try:
        await context.app.config.load_changed_secrets()
        await context.app.extensions.load_changes()
        if context.caller == "model":
            arguments = context.app.actions.get(name).normalize(arguments)
            context.mark(label_of_tool(context, name))
        told = {"tool_name": name, "tool_input": arguments} if context.caller == "model" else None
        action, parsed, effects, ruling = await _admitted(context, name, arguments, admit, told)
        if (ruling.verdict != "allow" or ruling is ALLOW_MODE) and any(map(_is_standing, effects)):
            # The owner has said yes to these very words, which would never enter a prompt with a mark on them.
            context.label = Label("owner", context.label.audience)
        context.revealed = tuple(effect.target for effect in effects if effect.kind == "reveal")
        context.without_undo = any(effect.kind == "run_permanent" for effect in effects)
        context.decided = any(effect.kind == "decide" for effect in effects)
        with _nothing_private(context), caused(_cause(context, name, ruling, arguments)):
            if told and await context.app.extensions.hears("post_tool_call"):
                result = await _reported(context, action, parsed, told)
            else:
                result = await action.run(context, **asdict(parsed))
            for change in _beyond_recall(effects, arguments) if told else ():
                await context.app.store.changes.add(change)
            return result
    except OSError as error:
        raise StorageError(explain(error)) from error


async def _ruling(context: Context, effects: tuple[Effect, ...]) -> Ruling:
    ruling = decide(context, effects)
    others = [READ, *(effect for effect in effects if effect.kind != "write_elsewhere")]
    if ruling.verdict == "approval" and context.call_log and decide(context, others).verdict == "allow":
        await context.call_log.open_named_folders()
        ruling = decide(context, effects)
    if links := context.links:
        for fetch in (effect for effect in effects if effect.kind == "fetch"):
            if ruling.verdict != "allow":
                await links.prepare(context, fetch)
                ruling = decide(context, effects)
            if ruling.verdict == "allow":
                links.took(fetch)
    return ruling


def _is_standing(effect: Effect) -> bool:
    return effect.kind in ("remember", "instruct") or effect.inert is not None


def _cause(context: Context, name: str, ruling: Ruling, arguments: Mapping[str, Any]) -> Cause:
    by: Author = "model" if context.caller == "model" else "hestia" if context.caller == "job" else "owner"
    return Cause(
        by=by,
        session=context.session or "",
        call=call_in_journal(context),
        what=name,
        label=context.label,
        turn=context.turn,
        after_reading=_source(context, arguments) if ruling.inert else "",
    )


def _source(context: Context, arguments: Mapping[str, Any]) -> str:
    """Of the words of something inert. A removal, a tick and a move have none."""
    if not context.call_log or arguments.get("action") in _WORDLESS:
        return ""
    words = (
        arguments.get("text")
        or arguments.get("prompt")
        or arguments.get("title")
        or arguments.get("match")
        or ""
    )
    if arguments.get("action") == "edit" and not words:
        return ""
    return context.call_log.source_of(str(words))


def call_in_journal(context: Context) -> str:
    return f"{context.session}/{context.call}" if context.call else new_id(8)


def _beyond_recall(effects: tuple[Effect, ...], arguments: Mapping[str, Any]) -> Iterator[Change]:
    """What left this machine is in the journal too, so that an undo can say what it does not reach."""
    scheduled = any(effect.kind == "instruct" for effect in effects)  # A job sends later, and can be removed.
    for effect in effects:
        # A calendar gives its own receipt, since only it knows who was told.
        if effect.kind == "send" and not scheduled and not effect.target.startswith("calendar:"):
            yield Change(
                "sent", of_sending(effect.target, str(arguments.get("subject") or "")), state="final"
            )
        elif effect.kind in ("run_network", "run_unconfined"):
            text = f"What this command did beyond its folder: {effect.target}"
            yield Change("command", text, state="final", quiet=True)


async def _admitted(
    context: Context,
    name: str,
    arguments: Mapping[str, Any],
    admit: Admit | None,
    told: dict[str, Any] | None,
) -> tuple[Action, Struct, tuple[Effect, ...], Ruling]:
    """Takes a call through the gate, the hooks and the owner's word, and puts the outcome on record."""
    effects: tuple[Effect, ...] = ()

    async def record(verdict: str, cause: str) -> None:
        leaves = fetches(effects) or any(
            effect.kind in ("run_network", "run_unconfined") for effect in effects
        )
        # The owner's arguments may be keys or the very text to forget, so a command has no target.
        target = in_words(effects) if told or leaves else ""
        kind: Kind = "request" if leaves else "call" if told else "command"
        entry = Entry(
            kind=kind,
            action=name,
            verdict=verdict,
            target=target,
            cause=cause,
            session=context.session,
            label=context.label,
        )
        try:
            await context.app.store.audit.add(entry)
        except StorageError as error:
            is_way_out = name in _WAYS_OUT and isinstance(error, DiskFull | DataMissing)
            if told or not (is_way_out or name == "backup.restore"):  # That also replaces a damaged one.
                raise

    try:
        action, parsed, effects = await prepare(context, name, arguments)
        ruling = await _ruling(context, effects)
        if told:
            await context.app.extensions.tell(context, "pre_tool_call", **told)
        if ruling.verdict != "allow" and not admit:
            raise Forbidden(f"{name} needs the owner's approval. {ruling.reason}")
        if ruling.verdict == "allow" and (told or fetches(effects) or not harmless(effects)):
            await record("allowed", ruling.reason if told else f"you, by {context.caller}")
        if admit:
            await admit(effects, ruling)
    except Forbidden as refusal:
        await record("refused", str(refusal))
        raise
    if ruling.verdict != "allow":
        await record("allowed", "your approval")
    return action, parsed, effects, ruling


@contextmanager
def _nothing_private(context: Context) -> Iterator[None]:
    """In a public session, withholds a result or an error that turns out to be private."""
    try:
        yield
    finally:
        if context.grant.public and context.label.audience != "shared":
            context.label = Label(context.label.source)
            if not isinstance(sys.exception(), CancelledError):
                raise Forbidden("The result is private, and others read this conversation.") from None


async def _reported(context: Context, action: Action, parsed: Struct, told: dict[str, Any]) -> Any:
    tell = context.app.extensions.tell
    try:
        result = await action.run(context, **asdict(parsed))
    except (HestiaError, OSError) as error:
        await tell(context, "post_tool_call", **told, ok=False, result=str(error))
        raise
    await tell(context, "post_tool_call", **told, ok=True, result=clip(clean(action.show(result)), 20_000))
    return result
