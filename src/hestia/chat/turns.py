"""Runs the turns of a chat, one at a time, with steering, stopping and goals."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.calls import abandon_calls
from hestia.agent.consult import auxiliary
from hestia.agent.own_words import as_quotation, own_words
from hestia.agent.run import Run, Watcher, holding, label_of_speech
from hestia.agent.transcript import standing
from hestia.agent.turn import Finished, Halted, Handed, Outcome, Waiting, say, take_steering, turn
from hestia.app.actions import App, Context
from hestia.chat.requests import (
    refuse_for_a_message,
    tell_outcomes,
)
from hestia.chat.resuming import settle_in
from hestia.core.events import Aside, Claim, Event, Noted, Session
from hestia.core.grants import ApprovalRequest
from hestia.core.labels import OWNER, Label
from hestia.core.messages import Reply, Request, ToolResult, UserMessage
from hestia.core.receipts import background_receipts
from hestia.core.stream import Commentary, MessageChunk, Notice, StreamEvent, ToolCallStarted, discard
from hestia.core.tasks import OPEN, Goal, Move, Task
from hestia.lib.errors import Conflict, HestiaError, LeaseLost, LogRewritten, Refused
from hestia.lib.masks import masked
from hestia.memory.providers.sending import nudge
from hestia.security.background import stop_background
from hestia.tasks.inbox import bring_into_chat

if TYPE_CHECKING:
    pass


NOT_SENT = "The turn ended before this was sent:"
_RETRY_SECONDS = 0.2
_UNANSWERED = "[The message above met an error and was not answered. Act on it only if the next one asks.]"


async def _seen(run: Run, message: UserMessage) -> UserMessage:
    """With `auxiliary.vision` set, that model puts the images into words for the main one."""
    if not (message.images and run.app.config.settings.auxiliary.vision):
        return message
    request = Request(
        "Describe the images fully, with any text in them, for a reader who cannot see them.", (message,)
    )
    reply = await (await auxiliary(run.context(), "vision")).reply(request, discard)
    return replace(
        message,
        context=f"{message.context}\n\n[The attached images, described]\n{reply.text}".lstrip(),
        described=True,
    )


class MessageExtras(Struct, frozen=True):
    """What an interface knows of a message, beyond its text."""

    ref: str = ""
    """Names it in the log, so that it is taken once."""
    context: str = ""
    label: Label = OWNER
    """That of the context."""
    typed: str | None = None
    """As in `UserMessage`."""
    seen: tuple[str, ...] | None = None
    """The requests that the owner had in front of them. None where the interface shows all that wait."""
    repeated: bool = False
    """It was said earlier, so it answers nothing that waits now."""


NO_EXTRAS = MessageExtras()


class Turns:
    def __init__(self, app: App, session: Session, watcher: Watcher) -> None:
        self.app = app
        self.session = session
        self.turns = 0
        """How many times work has begun, so that an interface can tell a turn from a quick command."""
        self._listener = watcher.emit
        self._watcher = replace(watcher, emit=self._relay)
        self._streamed: list[str] = []
        self._unsaid: UserMessage | None = None
        self._answering = 0
        self._spoken = self._stopping = False
        self.origin = watcher.origin
        self.results_shown: list[int] = []
        """The inbox's items that stand right above the owner's next message, which may be a reply to them."""
        self._work: asyncio.Task[Outcome] | None = None

    @property
    def busy(self) -> bool:
        return self._work is not None

    async def context(self) -> Context:
        """The context of a command that the owner gives in this chat."""
        permits = tuple(await self.app.store.approvals.permits(self.session.id))
        return Context(
            self.app,
            "chat",
            Path(self.session.folder),
            session=self.session.id,
            permits=permits,
            at_terminal=self._watcher.at_terminal,
            emit=self._listener,
            origin=self.origin,
            at_screen=self._watcher.at_screen,
            fill_in=self._watcher.fill_in,
        )

    async def proceed(self) -> Outcome:
        """Goes on where the session stopped: after an approval, an answer or a crash."""
        return await self._exclusively(lambda: self._converse(None))

    async def stop(self) -> bool:
        """Ends the turn and its processes, here or in another process. False if nothing was running."""
        stopped = await self._pause_goal()
        if work := self._work:
            self._stopping = True
            work.cancel()
            await asyncio.wait([work])
        elif await self.app.store.log.revoke(self.session.id) or await self.unfinished():
            stopped = True
            await self._close_turn()
        return bool(await stop_background(self.session.id) or work or stopped)

    async def history(self) -> list[Event]:
        """The messages that stand, oldest first."""
        events = standing(await self.app.store.log.events(self.session.id))
        return [event for event in events if isinstance(event.body, UserMessage | Reply | ToolResult)]

    async def unfinished(self) -> bool:
        """Whether `proceed` has something to do."""
        if goal := await self.goal():
            return goal.status != "blocked" or goal.hold == "ask"
        return any(not isinstance(e.body, Reply) or e.body.calls for e in (await self.history())[-1:])

    async def goes_on_elsewhere(self) -> bool:
        """Whether a living process holds the turn, or it began on a platform, whose gateway finishes it."""
        if any(session.id == self.session.id for session in await self.app.store.log.active()):
            return True
        said = [
            e.body for e in await self.history() if isinstance(e.body, UserMessage) and e.body.by != "hestia"
        ]
        return bool(said and said[-1].ref)

    async def waiting(self) -> list[ApprovalRequest]:
        """What this conversation and its sub-agents wait for."""
        spawned = await self.app.store.board.spawned(self.session.id, deep=True)
        sessions = [self.session.id, *(task.session for task in spawned if task.hold == "ask")]
        return [ask for session in sessions for ask in await self.app.store.approvals.waiting(session)]

    async def goal(self) -> Task | None:
        """This session's open goal."""
        tasks = await self.app.store.tasks.find(OPEN, session=self.session.id)
        return next((task for task in tasks if isinstance(task.spec, Goal)), None)

    async def settle(self, *, unless_taken: bool = False) -> None:
        """From now on, this is the conversation that its place goes on with."""
        if self._watcher.place:
            await settle_in(self.app, self._watcher.place, self.session, unless_taken=unless_taken)

    async def aside(self, text: str, label: Label) -> None:
        """Lets the model know of something with the next message, since its prompt is frozen."""
        if self._watcher.log:
            await self._watcher.log.append(Aside(text), label=label)
            return
        with suppress(HestiaError):
            async with self._holding() as run:
                if run.log.opened:
                    await run.log.append(Aside(text), label=label)

    async def note(self, noted: Noted, label: Label = OWNER) -> None:
        if self._watcher.log:
            await self._watcher.log.append(noted, label=label)
            return
        async with self._holding() as run:
            await run.log.append(noted, label=label)

    def require_idle(self) -> None:
        if self.busy:
            raise Refused("A turn is running. Wait for it, or end it with /stop.")

    @asynccontextmanager
    async def _holding(self, wait: bool = False) -> AsyncIterator[Run]:
        claim = await (self._claim_when_free() if wait else self.app.store.log.claim(self.session.id))
        async with holding(self.app, claim, self._watcher) as run:
            yield run

    async def _claim_when_free(self) -> Claim:
        """The same conversation may be in the middle of a turn on a phone, or in another terminal."""
        with suppress(Conflict):
            return await self.app.store.log.claim(self.session.id)
        self._listener(Notice("This conversation is busy elsewhere. Your message goes when that turn ends."))
        while True:
            try:
                await asyncio.sleep(_RETRY_SECONDS)
            except asyncio.CancelledError:
                raise LeaseLost(
                    "Stopped. Your message was not sent."
                ) from None  # The other turn is not ours to close.
            with suppress(Conflict):
                return await self.app.store.log.claim(self.session.id)

    async def _exclusively(self, work: Callable[[], Awaitable[Outcome]]) -> Outcome:
        async def stoppable() -> Outcome:
            try:
                return await work()
            except LeaseLost as error:
                return Halted(str(error))
            except asyncio.CancelledError:
                if self.origin and not self._stopping:
                    raise  # The daemon is ending, and the next one goes on from the log.
                await self._pause_goal()
                await self._close_turn()
                return Halted("Stopped.")
            finally:
                self._work, self._stopping = None, False

        self.require_idle()
        self.turns, self._spoken = self.turns + 1, True
        self._work = asyncio.create_task(stoppable())
        return await self._work

    async def _converse(self, message: UserMessage | None, along: MessageExtras = NO_EXTRAS) -> Outcome:
        await self.settle()
        goal = await self.goal()
        outcome: Outcome = Finished("", streamed=False)
        for ask in await self.waiting() if message else ():
            # A sub-agent's question is answered without disturbing the turn that waits for it.
            if (
                message
                and message.by == "owner"
                and ask.kind == "question"
                and ask.session != self.session.id
            ):
                own = own_words(message)
                words = message.text if own.whole or not own.certain else as_quotation(message.text)
                await self.app.store.approvals.resolve(ask.id, "answered", words)
                message = None
        if message or not goal or goal.status == "blocked":
            outcome = await self._whole_turn(
                message and replace(message, ref=along.ref, context=masked(along.context)), along.label
            )
            goal = goal and await self.goal()
        if goal and goal.status != "blocked" and isinstance(outcome, Finished):
            outcome = await self._pursue(goal)
        while self._watcher.steering and isinstance(outcome, Finished):
            outcome = await self._whole_turn(None)
        if self.app.config.settings.memory.outside and "conversations" in self.session.grant.writes:
            nudge(self.app)
        return outcome

    async def _whole_turn(self, message: UserMessage | None, label: Label = OWNER) -> Outcome:
        """If `forget` rewrites the log under it, the turn goes on from there."""
        self._unsaid = message
        while True:
            with suppress(LogRewritten):
                return await self._turn(self._unsaid, label)
            self._listener(
                Notice("Something was forgotten meanwhile, so I start this step again.", retracts=True)
            )

    async def _turn(self, message: UserMessage | None, label: Label = OWNER) -> Outcome:
        in_person = self._watcher.at_terminal or self._watcher.at_screen
        async with self._holding(wait=in_person and message is not None) as run:
            self._streamed = []
            if message:
                if (asked := run.log.since(UserMessage)) and not any(
                    isinstance(e.body, Reply) for e in asked
                ):
                    await run.log.append(Aside(_UNANSWERED), sync=False)
                await refuse_for_a_message(run, await self.waiting())
                await take_steering(run)
                if not run.watcher.public:
                    shown, self.results_shown = self.results_shown, []
                    await bring_into_chat(run, shown)
                    await tell_outcomes(run)
                await say(
                    run, await _seen(run, message), label | label_of_speech(message, run.watcher.public)
                )
                self._unsaid = None
            elif not run.log.since(UserMessage) and not self._watcher.steering:
                return Finished("", streamed=False)
            while isinstance(outcome := await turn(run), Handed):
                from hestia.runner.foreground import see_through

                if obstacle := await see_through(self.app, self.session.id, self._watcher):
                    return (
                        Waiting(obstacle)
                        if isinstance(obstacle, ApprovalRequest)
                        else Halted(obstacle.result)
                    )
            if isinstance(outcome, Finished) and self._watcher.owner_alone and run.context().grant.reads_all:
                for receipt in background_receipts(await self.app.store.changes.unreported()):
                    self._listener(receipt)
            return outcome

    async def _pursue(self, goal: Task) -> Outcome:
        from hestia.goals.actions import describe, show_goal
        from hestia.runner.foreground import attend

        task = await attend(self.app, goal.id, self._watcher)
        if task is None:
            return Finished(
                f"Goal {goal.id} is running in another process. See /goal status.", streamed=False
            )
        if task.hold in ("ask", "children") and (
            asks := [a for a in await self.waiting() if a.kind != "staged"]
        ):
            return Waiting(asks[0])
        return Finished(show_goal(await describe(self.app, task)), streamed=False)

    async def _pause_goal(self) -> bool:
        goal = await self.goal()
        if goal is None or goal.hold in ("paused", "stuck"):
            return False
        await self.app.store.tasks.move(goal.id, Move("blocked", "You stopped it.", "paused"))
        return True

    async def _close_turn(self) -> None:
        """Leaves the log as the owner saw it: calls closed, and the reply as far as it had come."""
        async with self._holding() as run:
            await abandon_calls(run)
            if run.log.since(UserMessage) and (run.log.answer() is None or run.log.typed()):
                await run.log.append(Reply("".join(self._streamed), finish="stopped"), label=run.log.label)
        self._streamed = []
        self._drop_steering()

    def _drop_steering(self) -> None:
        while self._watcher.steering:
            self._listener(Notice(f"{NOT_SENT} {self._watcher.steering.pop(0).text}", "warning"))

    def _relay(self, event: StreamEvent) -> None:
        match event:
            case MessageChunk(text):
                # After a steering message, one reply follows another with no event between them.
                last = next(iter(self._watcher.log.since(UserMessage)), None) if self._watcher.log else None
                if last and last.seq != self._answering:
                    self._streamed, self._answering = [], last.seq
                self._streamed.append(text)
            case Commentary() | ToolCallStarted() | Notice(retracts=True):
                self._streamed = []
        self._listener(event)
