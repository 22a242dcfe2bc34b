"""Answer what waits for your approval, and manage standing permits."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from hestia.agent.gate import Ruling, host_of, page_of
from hestia.agent.invoke import call_in_journal, invoke
from hestia.app.actions import Context, about, action
from hestia.app.forms import prompts_of
from hestia.core.grants import CONTROL, READ, ApprovalRequest, Effect, Permit, in_its_place, in_words
from hestia.core.messages import UserMessage
from hestia.core.ports.store import new_id
from hestia.core.receipts import receipts_for
from hestia.core.stream import Receipt
from hestia.lib.clock import StoppedClock, local
from hestia.lib.errors import HestiaError, NotFound, Refused
from hestia.memory.proposals import caller_of, is_proposal
from hestia.service.actions import ensure_daemon
from hestia.tasks.request_wording import always_allows, call_in_words, deed_in_short, listing, sentence_for


class Request(Struct, frozen=True):
    id: str
    kind: str
    action: str
    arguments: dict[str, Any]
    reason: str
    session: str
    created: datetime
    state: str
    result: str = ""
    diff: str = ""
    """What a staged change would do to standing instructions, as they now are."""
    change: str = ""
    """The call as the owner is shown it."""
    receipts: list[Receipt] = []
    """Of a staged change that has just been made."""
    sentence: str = ""
    """What would happen, who asks, and where a doubtful value came from."""
    always: str = ""
    """What approving it for always would permit. Empty if nothing."""
    outcome: str = ""
    """What the answer has brought about, in one line."""
    question: str = ""
    choices: list[str] = []
    """A question without the answers that it offers, and those answers."""


async def diff_of(context: Context, ask: ApprovalRequest) -> str:
    standing = is_proposal(ask) or any(effect.kind in ("instruct", "remember") for effect in ask.effects)
    if ask.kind == "question" or not standing:
        return ""
    from hestia.tasks.preview import rehearsed

    try:
        return await rehearsed(await _asker(context, ask), ask.action, ask.arguments)
    except NotFound:
        return ""


async def details_of(context: Context, asks: Sequence[ApprovalRequest]) -> str:
    """Each sentence, with the whole call below it."""
    parts = []
    for ask in asks:
        change = call_in_words(ask.action, ask.arguments, await diff_of(context, ask))
        parts.append(f"{await sentence_for(context.app, ask, context.session)}\n{change}")
    return listing(parts)


def _outcome(ask: ApprovalRequest) -> str:
    if ask.kind == "question":
        return {"open": "", "answered": "Your answer is passed on."}.get(ask.state, "It gets no answer.")
    done = "Done" if ask.kind == "staged" else "Going ahead"
    if ask.state == "open":
        return ""
    return f"{done if ask.state == 'approved' else 'Not done'}: {deed_in_short(ask)}."


def _asked(context: Context, ask: ApprovalRequest) -> tuple[str, list[str]]:
    if ask.kind != "question":
        return "", []
    if ask.action == "clarify":
        with suppress(HestiaError):
            given = asdict(context.app.actions.get(ask.action).validate(ask.arguments))
            return given["question"].strip(), list(given["choices"])
    return ask.reason, []


def _view(context: Context, ask: ApprovalRequest, result: str = "") -> Request:
    created = local(ask.created, context.app.config.zone)
    question, choices = _asked(context, ask)
    return Request(
        id=ask.id,
        kind=ask.kind,
        action=ask.action,
        arguments=ask.arguments,
        reason=ask.reason,
        session=ask.session,
        created=created,
        state=ask.state,
        result=result,
        always=always_allows(ask),
        outcome=_outcome(ask),
        question=question,
        choices=choices,
    )


def _show_waiting(requests: list[Request]) -> str:
    shown = [f"{r.id}  {r.sentence}" + ("" if r.kind == "question" else f"\n{r.change}") for r in requests]
    return "\n\n".join(shown) or "Nothing waits for you."


def _show_answered(request: Request) -> str:
    return request.outcome if request.receipts else f"{request.outcome} {request.result}".strip()


def _show_permits(permits: list[Permit]) -> str:
    lines = [f"{p.id}  {p.kind:11}  {p.target}" for p in permits]
    return "\n".join(lines) or "There are no standing permits."


@action("approvals.list", [READ], show=_show_waiting)
async def list_requests(
    context: Context,
    *,
    session: Annotated[str, about("Only those of this conversation and its helpers.")] = "",
) -> list[Request]:
    """List the approvals, staged changes and questions that wait."""
    found, store = [], context.app.store
    helpers = await store.board.spawned(session, deep=True) if session else []
    for ask in await store.approvals.waiting():
        if session and ask.session not in (session, *(task.session for task in helpers)):
            continue
        diff = await diff_of(context, ask)
        change = call_in_words(ask.action, ask.arguments, diff)
        sentence = await sentence_for(context.app, ask, session or context.session)
        found.append(replace(_view(context, ask), diff=diff, change=change, sentence=sentence))
    return found


@action("approvals.approve", [CONTROL], show=_show_answered)
async def approve(
    context: Context,
    id: str,
    *,
    scope: Annotated[
        Literal["once", "session", "always"],
        about("Also allow the same command, file, host or destination from now on."),
    ] = "once",
) -> Request:
    """Allow one call."""
    ask = await context.app.store.approvals.get(id)
    if ask.kind == "question":
        raise Refused(f"{id} is a question. Answer it: hestia approvals answer {id} TEXT")
    session = ask.session if scope == "session" else None
    permits = [] if scope == "once" else [p for effect in ask.effects for p in _permits_for(effect, session)]
    ask = await context.app.store.approvals.resolve(id, "approved", permits=permits)
    if ask.kind == "staged":
        return await _apply(context, ask)
    return _view(context, ask, await _go_on(context, ask))


@action("approvals.deny", [CONTROL], show=_show_answered)
async def deny(context: Context, id: str, reason: str = "") -> Request:
    """Refuse one call. The model is told the reason."""
    ask = await context.app.store.approvals.resolve(id, "denied", reason)
    return _view(context, ask, "" if ask.kind == "staged" else await _go_on(context, ask))


@action("approvals.answer", [CONTROL], show=_show_answered)
async def answer(context: Context, id: str, text: str) -> Request:
    """Answer a question."""
    if (await context.app.store.approvals.get(id)).kind != "question":
        raise Refused(f"{id} is not a question. Use `approvals approve {id}` or `approvals deny {id}`.")
    ask = await context.app.store.approvals.resolve(id, "answered", text)
    return _view(context, ask, await _go_on(context, ask))


@action(
    "approvals.allow", [CONTROL], show=lambda permit: f"Commands that begin `{permit.target}` will not ask."
)
async def allow(context: Context, prefix: str) -> Permit:
    """Let single commands that begin with these words run without asking, while no outside text is present."""
    if not prefix.strip():
        raise Refused('Give the first words of the command, such as "git status".')
    return await _permit(context, "prefix", prefix.strip())


@action("approvals.host", [CONTROL], show=lambda permit: f"Fetching from {permit.target} will not ask.")
async def host(context: Context, name: str) -> Permit:
    """Let any link to this host be followed. With a path, also let that page be fetched with any query."""
    if not (found := host_of(address := name.strip() if "://" in name else f"//{name.strip()}")):
        raise Refused(f"{name!r} is not a host. Give one such as en.wikipedia.org.")
    if page_of(address) != f"{found}/":
        await _permit(context, "host", page_of(address))
    return await _permit(context, "host", found)


@action("approvals.destination", [CONTROL], show=lambda permit: f"Sending to {permit.target} will not ask.")
async def destination(context: Context, name: str) -> Permit:
    """Let anything be sent to this destination, written as a request for approval shows it."""
    if not all(name.strip().partition(":")):
        raise Refused("Write a destination as KIND:NAME, such as mail:me@example.org or browser:example.org.")
    return await _permit(context, "destination", name.strip())


@action("approvals.trust", [CONTROL], show=lambda permit: f"{permit.target} is {permit.kind}ed.")
async def trust(
    context: Context,
    folder: str = ".",
    *,
    no: Annotated[bool, about("Do not trust it, and do not ask.")] = False,
) -> Permit:
    """Count a folder's files as your own text."""
    path = (context.folder / Path(folder).expanduser()).resolve()
    if not path.is_dir():
        raise Refused(f"{path} is not a folder.")
    return await _permit(context, "distrust" if no else "trust", str(path))


@action("approvals.permits", [READ], show=_show_permits)
async def permits(context: Context) -> list[Permit]:
    """List what is allowed or trusted for good."""
    return await context.app.store.approvals.permits(context.session)


@action("approvals.revoke", [CONTROL], show=lambda done: f"Revoked {done['id']}.")
async def revoke(context: Context, id: str) -> dict[str, str]:
    """End a permit."""
    await context.app.store.approvals.revoke(id)
    return {"id": id}


async def _permit(
    context: Context, kind: Literal["prefix", "trust", "distrust", "host", "destination"], target: str
) -> Permit:
    permit = Permit(new_id(), kind, target)
    await context.app.store.approvals.permit(permit)
    return permit


def _permits_for(effect: Effect, session: str | None) -> list[Permit]:
    match effect.kind:
        case "run_permanent":
            return [Permit(new_id(), "permanent", in_its_place(effect), session)]
        case "run_network" | "run_unconfined":
            return [Permit(new_id(), "command", effect.target, session)]
        case "fetch":
            return [Permit(new_id(), "host", part(effect.target), session) for part in (host_of, page_of)]
        case "send" | "lookup":
            return [Permit(new_id(), "destination", effect.target, session)]
        case "write_elsewhere":
            return [Permit(new_id(), "path", effect.target, session)]
        case "reveal":
            return [Permit(new_id(), "reveal", effect.target, session)]
    return []


async def _asker(context: Context, ask: ApprovalRequest) -> Context:
    """A staged change has its session's folder and grant. The owner reads it, so it is unmarked."""
    app = context.app.profiles.app(ask.profile)
    if is_proposal(ask):
        return Context(
            app,
            caller_of(app.actions.get(ask.action)),
            app.config.workspace,
            emit=context.emit,
            at_screen=context.in_person,
        )
    session = await app.store.log.get(ask.session)
    # "In 20 minutes" counts from when it was asked for.
    app = replace(app, clock=StoppedClock(ask.created))
    return replace(
        context,
        app=app,
        caller="model",
        folder=Path(session.folder),
        grant=session.grant,
        session=session.id,
        fill_in=prompts_of(context) if context.caller != "api" else None,
    )


async def _turn_of(asker: Context, ask: ApprovalRequest) -> int:
    """The message that led to the call, whose name begins with the number of its reply. 0 if there is none."""
    reply, parted, _ = ask.call.partition("/")
    if not (parted and reply.isdecimal()):
        return 0
    events = await asker.app.store.log.events(ask.session)
    return max(
        (event.seq for event in events if isinstance(event.body, UserMessage) and event.seq < int(reply)),
        default=0,
    )


async def _receipts(asker: Context) -> list[Receipt]:
    """They count as given, together with any others that its conversation is still owed."""
    journal = asker.app.store.changes
    made = (await journal.of_call(call_in_journal(asker)))[::-1]
    owed = await journal.untold(made[0].cause.session) if made else []
    await journal.mark_told(made)
    return receipts_for([*owed, *made])


async def _apply(context: Context, ask: ApprovalRequest) -> Request:
    asker = await _asker(context, ask)
    asker = replace(asker, call=f"approved_{ask.id}", turn=await _turn_of(asker, ask))

    async def admit(effects: tuple[Effect, ...], ruling: Ruling) -> None:
        if in_words(effects) != in_words(ask.effects):
            raise Refused(
                "What this change would touch is no longer what you were shown, so it was not made."
            )

    try:
        result = asker.app.actions.get(ask.action).show(await invoke(asker, ask.action, ask.arguments, admit))
    except HestiaError:
        await asker.app.store.approvals.reopen(ask.id)
        raise
    receipts = await _receipts(asker)
    for receipt in receipts:
        context.emit(receipt)
    return replace(_view(context, ask, result), receipts=receipts)


async def _go_on(context: Context, ask: ApprovalRequest) -> str:
    spawned = await context.app.store.board.spawned(context.session, deep=True) if context.session else []
    if ask.session in (context.session, *(task.session for task in spawned)):
        return ""
    if await context.app.store.tasks.find(("ready",), session=ask.session):
        await ensure_daemon(context)
        return ""
    if context.caller != "cli" or await context.app.store.tasks.find(("blocked",), session=ask.session):
        return ""
    return f"If its chat is closed, `hestia chat --resume {ask.session}` goes on."
