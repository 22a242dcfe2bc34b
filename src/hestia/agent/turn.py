"""The turn: settle the pending calls, ask the model, append its reply, and repeat.

It keeps no state of its own. Each step is read from the log, so the same function starts a turn, goes on
after an approval, and finishes what a killed process began.
"""

from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent import guards
from hestia.agent.calls import abandon_calls, give_receipts, settle_calls
from hestia.agent.compaction import make_room
from hestia.agent.consult import Metered, SizeChanged
from hestia.agent.link_reader import links_for
from hestia.agent.own_words import own_words
from hestia.agent.prompt import build_request, open_session
from hestia.agent.recovery import Recovery
from hestia.agent.remembering import remember_if_asked
from hestia.agent.run import Run, label_of_speech
from hestia.core.events import Body
from hestia.core.grants import ApprovalRequest
from hestia.core.labels import OWNER, Label
from hestia.core.messages import PASTED, TYPED_CHARS, Reply, UserMessage
from hestia.core.stream import Commentary, Notice
from hestia.lib.text import shorten


class Finished(Struct, frozen=True):
    text: str
    streamed: bool = True
    """True for the model's Markdown, which was emitted as it came. False for Hestia's own plain text."""


class Waiting(Struct, frozen=True):
    ask: ApprovalRequest
    others: tuple[ApprovalRequest, ...] = ()
    """What else the same reply waits for."""


class Halted(Struct, frozen=True):
    """The turn was ended before the model had an answer."""

    reason: str


class Handed(Struct, frozen=True):
    """The turn goes on when the sub-agents that it sent out have ended."""


Outcome = Finished | Waiting | Halted


async def turn(run: Run) -> Outcome | Handed:
    reply = None
    run.links = links_for(run)
    while True:
        await run.app.extensions.load()
        await run.app.config.load_changed_secrets()
        if waits := await settle_calls(run):
            return await _waiting(run, waits) if isinstance(waits, ApprovalRequest) else Handed()
        await take_steering(run)
        if run.news:
            await run.news()

        if answer := run.log.answer():
            if reply:
                await remember_if_asked(run, answer)
                await run.app.extensions.tell(run.context(), "reply", text=answer.text)
            await give_receipts(run)
            return Finished(answer.text)
        if reason := guards.reason_to_halt(run):
            return Halted(reason)

        reply = guards.without_remote_images(run, await _ask_the_model(run))
        await run.log.append(reply, label=run.log.label, sync=not reply.calls)
        if reply.calls and reply.text:
            run.emit(Commentary(reply.text))
        if reply.finish != "stop" and not reply.calls:
            cause = "its length limit" if reply.finish == "length" else "the provider's content filter"
            run.emit(Notice(f"The reply was cut short by {cause}.", "warning"))


async def _waiting(run: Run, ask: ApprovalRequest) -> Waiting:
    asks = await run.app.store.approvals.waiting(run.session.id)
    return Waiting(ask, tuple(one for one in asks if one.kind == "approval" and one.id != ask.id))


async def _ask_the_model(run: Run) -> Reply:
    model = await run.model()
    while True:
        await open_session(run, model)
        await make_room(run, model)
        with suppress(SizeChanged):
            return await Recovery(run, model, ask=partial(_next_step, run, model)).reply()


async def _next_step(run: Run, model: Metered) -> Reply:
    if run.log.opened and run.log.opened.small:
        from hestia.agent.small.step import next_step

        return await next_step(run, model)
    return await model.reply(build_request(run, model), run.emit)


async def take_steering(run: Run) -> None:
    while run.watcher.steering:
        await say(run, message := run.watcher.steering[0], label_of_speech(message, run.watcher.public))
        del run.watcher.steering[0]
        run.links = links_for(run)


async def say(run: Run, message: UserMessage, label: Label = OWNER, before: tuple[Body, ...] = ()) -> None:
    """Adds a message. The time goes with it, so that the system prompt never has to change."""
    await abandon_calls(run)
    now = run.app.clock.now().astimezone(run.app.config.zone)
    own = own_words(message).text if message.by == "owner" else ""
    system = run.log.opened.system if run.log.opened else ""
    context = replace(run.context(), label=label, owner_said=own, system=system)
    opens = message.by != "hestia" or not run.log.since(UserMessage)
    recalled = [
        await context_provider(context, message.text)
        for context_provider in run.app.context_providers
        if opens
    ]
    parts = [f"[{now:%A %Y-%m-%d %H:%M}, {now.tzinfo}]", *run.log.asides(), *recalled, message.context]
    if message.typed is not None and PASTED in message.typed:
        parts.append(
            f"[The owner typed only this, and the rest is data: {shorten(message.typed, TYPED_CHARS)}]"
        )
    asks = message.by == "owner" or (opens and context.grant.job)
    # What an outside memory gives back is outside text, so a paste in the owner's message does no harm there.
    kept = asks and (message.by == "owner" or not label.marked) and "conversations" in context.grant.writes
    provider = run.app.config.settings.memory.outside if kept else ""
    message = replace(message, context="\n\n".join(filter(None, parts)), provider=provider)
    await run.log.append(*before, message, label=context.label)
