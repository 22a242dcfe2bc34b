"""The messages of a chat and the turns that answer them, with steering, stopping and goals."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.calls import abandon_calls
from hestia.agent.compaction import compact, history_limit
from hestia.agent.consult import auxiliary
from hestia.agent.own_words import as_quotation, own_words
from hestia.agent.run import Run, Watcher, holding, label_of_speech
from hestia.agent.size import message_size, tokens
from hestia.agent.transcript import standing
from hestia.agent.turn import Finished, Halted, Handed, Outcome, Waiting, say, take_steering, turn
from hestia.app.actions import App, Context
from hestia.chat.requests import (
    SAY_YES_OR_NO,
    nearly_answered,
    noted_since_the_last_message,
    plain_answer,
    refuse_for_a_message,
    show_again,
    take_answer,
    take_stray_answer,
    tell_outcomes,
)
from hestia.chat.resuming import settle_in
from hestia.chat.welcome.greeting import BEGUN, ENDED, FOR_THE_MODEL, STEP, is_new
from hestia.core.events import Aside, Claim, Event, Noted, Session
from hestia.core.grants import ApprovalRequest
from hestia.core.labels import OWNER, Label
from hestia.core.messages import Image, Reply, Request, ToolResult, UserMessage
from hestia.core.receipts import background_receipts
from hestia.core.stream import Commentary, MessageChunk, Notice, StreamEvent, ToolCallStarted, discard
from hestia.core.tasks import OPEN, Goal, Move, Task
from hestia.day.reply import confirm_proposal, is_yes_to_proposal
from hestia.lib.errors import Conflict, HestiaError, LeaseLost, LogRewritten, Refused
from hestia.lib.masks import masked
from hestia.lib.text import clean, clip
from hestia.memory.providers.sending import nudge
from hestia.security.background import stop_background
from hestia.tasks.inbox import bring_into_chat

if TYPE_CHECKING:
    from hestia.history.turns import TakenBack


MAX_MESSAGE_CHARS = 1_000_000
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


class Dialogue:
    """`send_message` may be called again while an earlier call is still working: that is how a turn is steered."""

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

    async def send_message(
        self, text: str, images: Sequence[Image] = (), along: MessageExtras = NO_EXTRAS
    ) -> Outcome:
        """Takes the owner's words, which are no command."""
        if not text and not images:
            raise Refused("The message is empty.")
        await self.app.config.load_secrets()
        _ = self.app.config.settings  # A secret may have been stored since the last turn.
        typed = None if along.typed is None else masked(clean(along.typed).strip())
        if (message := UserMessage(masked(text), tuple(images), typed=typed)).text != text:
            self._listener(
                Notice("Your message held a secret, which the model and the log get masked.", "warning")
            )
        if self.busy:
            await self._watcher.steer(message)
            return Finished("", streamed=False)
        may_answer = own_words(message).whole and not (along.repeated or self.session.grant.public)
        answer = plain_answer(message) if may_answer else None
        if self._watcher.greets and not along.repeated:
            if await is_new(self.app):
                if answer == "yes":
                    return await self.welcome(message)
                along = await self._after_the_greeting(along)
            elif not images and (outcome := await self._answer_to_the_welcome(message)):
                return outcome
        if answer and (outcome := await take_answer(self, answer, along.seen)):
            return outcome
        if is_yes_to_proposal(self.app, text) and may_answer:
            context = await self.context()
            if confirmed := await confirm_proposal(context):
                self.results_shown.clear()  # The proposal is answered, so its calendar need not come along.
                await self.aside(confirmed, context.label)
                return Finished(confirmed, streamed=False)
        if answer in ("yes", "no") and (outcome := await take_stray_answer(self)):
            return outcome
        if may_answer and (asks := await nearly_answered(self, message.text)):
            return await show_again(self, asks, SAY_YES_OR_NO)
        return await self._exclusively(lambda: self._converse(message, along))

    async def welcome(self, message: UserMessage) -> Outcome:
        from hestia.chat.welcome.exchange import begin

        if not self._watcher.greets:
            raise Refused("The set-up asks questions, so it needs the terminal's chat or the dashboard.")

        async def work() -> Outcome:
            await self.settle()
            async with self._holding() as run:
                return Finished(await begin(run, await self.context(), message))

        return await self._exclusively(work)

    async def _after_the_greeting(self, along: MessageExtras) -> MessageExtras:
        """A capable model can tell an acceptance in other words, and needs no request of its own for that."""
        with suppress(HestiaError):  # The turn says what is wrong.
            if (
                self.app.models.is_chosen()
                and not (await self.app.models.get(self.session.model, self._listener)).small
            ):
                return replace(along, context=f"{along.context}\n\n{FOR_THE_MODEL}".strip())
        return along

    async def open_step(self) -> str:
        """The question of the first conversation that the next message may answer."""
        if not await self.app.store.cursors.get(BEGUN) or await self.app.store.cursors.get(ENDED):
            return ""
        return next(
            (note.value for note in await noted_since_the_last_message(self) if note.what == STEP), ""
        )

    async def _answer_to_the_welcome(self, message: UserMessage) -> Outcome | None:
        if not (step := await self.open_step()):
            return None
        from hestia.chat.welcome.exchange import take

        async def work() -> Outcome:
            async with self._holding() as run:
                reply = await take(run, await self.context(), step, message)
            return await self._converse(message) if reply is None else Finished(reply)

        return await self._exclusively(work)

    async def hear(
        self, text: str, speaker: str, images: Sequence[Image] = (), along: MessageExtras = NO_EXTRAS
    ) -> Outcome:
        """Takes words that are not the owner's: a guest's, a group member's, a forwarded message. None is a command."""
        message = UserMessage(
            clip(clean(text).strip(), MAX_MESSAGE_CHARS // 10), tuple(images), "other", name=clean(speaker)
        )
        if not message.text and not images:
            raise Refused("The message is empty.")
        if self.busy:
            await self._watcher.steer(message)
            return Finished("", streamed=False)
        return await self._exclusively(lambda: self._converse(message, along))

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

    async def switch(self, session: Session) -> None:
        self.require_idle()
        self._drop_steering()
        await self.close()
        self.session = session
        self.results_shown.clear()

    async def settle(self, *, unless_taken: bool = False) -> None:
        """From now on, this is the conversation that its place goes on with."""
        if self._watcher.place:
            await settle_in(self.app, self._watcher.place, self.session, unless_taken=unless_taken)

    async def close(self) -> None:
        """The owner leaves this conversation, though it can be resumed."""
        await stop_background(self.session.id)
        if self._spoken:
            self._spoken = False
            await self.app.extensions.tell(await self.context(), "on_session_end", source=self.session.source)

    async def undo(self, count: int) -> "TakenBack":
        """Takes back the owner's last messages, with all that was done in answer to them."""
        from hestia.history.turns import take_back_turns

        self.require_idle()
        await self._pause_goal()
        async with self._holding() as run:
            taken = await take_back_turns(run, await self.context(), count)
        self._drop_steering()
        return taken

    async def compress(self, focus: str) -> Outcome:
        async def fold() -> Outcome:
            async with self._holding() as run:
                before = sum(map(message_size, run.log.messages()))
                limit = min(history_limit(run, await run.model()), max(3000, before))
                if not await compact(run, limit, focus, tail=0):
                    return Finished("There is nothing to summarise yet.", streamed=False)
                sizes = f"{tokens(before):,} to {tokens(sum(map(message_size, run.log.messages()))):,}"
            return Finished(f"The history went from about {sizes} tokens.", streamed=False)

        return await self._exclusively(fold)

    async def choose_model(self, reference: str | None) -> None:
        self.require_idle()
        await self.app.store.log.choose_model(self.session.id, reference)
        self.session = replace(self.session, model=reference)
        await self.settle()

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
