"""Takes the messages of a chat: each answers a request or the set-up, steers a turn, or begins one."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hestia.agent.compaction import compact, history_limit
from hestia.agent.own_words import own_words
from hestia.agent.size import message_size, tokens
from hestia.agent.turn import Finished, Outcome
from hestia.chat.requests import (
    SAY_YES_OR_NO,
    nearly_answered,
    noted_since_the_last_message,
    plain_answer,
    show_again,
    take_answer,
    take_stray_answer,
)
from hestia.chat.turns import NO_EXTRAS, MessageExtras, Turns
from hestia.chat.welcome.greeting import BEGUN, ENDED, FOR_THE_MODEL, STEP, is_new
from hestia.core.events import Session
from hestia.core.messages import Image, UserMessage
from hestia.core.stream import Notice
from hestia.day.reply import confirm_proposal, is_yes_to_proposal
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.masks import masked
from hestia.lib.text import clean, clip
from hestia.security.background import stop_background

if TYPE_CHECKING:
    from hestia.history.turns import TakenBack


MAX_MESSAGE_CHARS = 1_000_000


class Dialogue(Turns):
    """`send_message` may be called again while an earlier call is still working: that is how a turn is steered."""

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

    async def switch(self, session: Session) -> None:
        self.require_idle()
        self._drop_steering()
        await self.close()
        self.session = session
        self.results_shown.clear()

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
