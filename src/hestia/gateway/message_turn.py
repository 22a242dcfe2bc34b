"""Gives one message to its conversation, with its files, its voice notes and what it quotes."""

from msgspec.structs import replace

from hestia.agent.outside import as_data
from hestia.agent.turn import Finished, Halted, Outcome
from hestia.app.actions import Context
from hestia.chat.conversation import Conversation
from hestia.chat.requests import (
    SAY_YES_OR_NO,
    left_waiting,
    model_has_asked,
    nearly_answered,
    of_this_turn,
)
from hestia.chat.slash import split_command
from hestia.chat.turns import MessageExtras
from hestia.core.answers import answer_in
from hestia.core.channels import Address, Post
from hestia.core.labels import OUTSIDE, OWNER, PRIVATE
from hestia.core.messages import Image, Reply, UserMessage
from hestia.core.ports.outbox import Arrival, OutboxMessage
from hestia.day.reply import proposal_is_unanswered
from hestia.gateway import approvals
from hestia.gateway.channels.reading import UNREADABLE
from hestia.gateway.connection import Connection
from hestia.gateway.desk import Desk
from hestia.gateway.files import receive_files
from hestia.gateway.results import answered_by, for_the_model
from hestia.lib.errors import Conflict
from hestia.lib.text import clean, clip

GO_ON = "go on"
"""As a button's data: what the conversation waited for was answered."""


async def context_of(chat: Conversation) -> Context:
    return replace(await chat.context(), grant=chat.session.grant)


class MessageTurn:
    def __init__(
        self,
        desk: Desk,
        connection: Connection,
        chat: Conversation,
        *,
        arrival: Arrival,
        address: Address,
        from_owner: bool,
        warnings: list[str],
    ) -> None:
        """`address` is where the answer goes. What goes wrong with a file is added to `warnings`."""
        self._desk, self._connection, self._chat, self._app = desk, connection, chat, chat.app
        self._arrival, self._address = arrival, address
        self._owner, self._warnings = from_owner, warnings
        self._files: tuple[list[Image], list[str], list[str]] | None = None
        self.message = arrival.message
        """Once they are heard, it has words in the place of its voice notes."""
        self.decision: approvals.Decision | None = None
        """Set if the message answered requests that wait, and so began no turn."""

    async def run(self) -> Outcome:
        """A terminal or a goal may hold the conversation. The message then waits its turn."""
        begun = bool(self._arrival.session)
        while True:
            try:
                return await self._outcome(begun)
            except Conflict:
                if split_command(self.message.text) and self._owner:
                    raise
                begun = True
                await self._desk.wait_a_while(self._arrival, self._chat)

    async def _outcome(self, begun: bool) -> Outcome:
        chat = self._chat
        message, ref = self.message, f"{self._address.channel}#{self._arrival.id}"
        own = self._owner and not message.forwarded
        if message.button == GO_ON or begun:
            history = [event.body for event in await chat.history()]
            if message.button == GO_ON or any(
                isinstance(body, UserMessage) and body.ref == ref for body in history
            ):
                return await self._go_on(history[-1] if history else None, begun)
            if own and await chat.is_command(message.text):
                return Halted(
                    "I was restarted while I ran that command, so it may or may not have taken effect."
                )
        if self._files is None:
            unheard = await self._hear() if any(one.voice for one in message.attachments) else []
            arrival = replace(self._arrival, message=(message := self.message))
            self._files = await receive_files(self._app, self._connection.channel, chat.session, arrival)
            self._files[2].extend(unheard)
            self._warnings += self._files[2]
        images, lines, troubles = self._files[0], list(self._files[1]), self._files[2]
        passed_on = lines or (message.quoted and not message.unreadable)
        if not (text := message.text.strip() or ("(no text)" if passed_on else "")):
            return Halted(" ".join(troubles) or message.unreadable or UNREADABLE)
        if own and not lines and (decision := await self._decision_in(text)):
            self.decision = decision
            return Finished("", streamed=False)
        # Even a file's name may be someone else's words.
        label = OUTSIDE if message.quoted or message.attachments else OWNER
        if message.quoted:
            lines.append(f"[It quotes]\n{as_data(clip(clean(message.quoted), 20_000))}")
        outbox, session = self._connection.app.store.outbox, chat.session
        new = await outbox.results_in(self._address, new=True, public=session.grant.public)
        results = await answered_by(outbox, session, self._address, message, new)
        texts, of_results = await for_the_model(self._app, session, results)
        along = MessageExtras(ref, "\n\n".join([*lines, *texts]), label | of_results, seen=())
        if own:
            outcome = await chat.send(text, images, along)
        else:
            speaker = "Forwarded" if message.forwarded else message.name or message.sender
            outcome = await chat.hear(text, speaker, images, along)
        # After a command that only looks something up, the next message may still be about them.
        if new and (chat.turns or chat.session.id != session.id or not split_command(text)):
            await outbox.written_under(self._address, new[0].id)
        return outcome

    async def _decision_in(self, text: str) -> approvals.Decision | None:
        """What a plain answer, or a line that is nearly one, does to the requests that wait."""
        chat = self._chat
        private = not chat.session.grant.public
        if answer := answer_in(text):
            asks = await of_this_turn(chat) if private else []
            stray = private and answer in ("yes", "no") and not proposal_is_unanswered(self._app)
            earlier = await left_waiting(chat) if stray and not await model_has_asked(chat) else []
            return await approvals.plain_decision(self._app, self.message, answer, asks, earlier)
        if private and (asks := await nearly_answered(chat, text)):
            return approvals.Decision("again", [ask.id for ask in asks], SAY_YES_OR_NO)
        return None

    async def _go_on(self, last: object, begun: bool) -> Outcome:
        chat = self._chat
        if self.message.button == GO_ON and await chat.goal() and await chat.unfinished():
            return Finished("")  # The answer has handed the goal to the dispatcher, which reports on it.
        if last and (not isinstance(last, Reply) or last.calls):
            return await chat.proceed()
        return Finished(last.text if begun and isinstance(last, Reply) else "")

    async def _hear(self) -> list[str]:
        """Puts the message's voice notes into words, and shows them. Returns why any was not heard."""
        if not self._app.config.settings.voice.stt.provider:
            self._warnings.append(f"To have voice notes heard, run `{self._app.home.command} voice setup`.")
            return []
        from hestia.gateway.voice_notes import hear_notes

        heard = await hear_notes(await context_of(self._chat), self._connection.channel, self.message)
        self.message = heard.message
        if heard.transcript:
            post = Post(f"Heard: {heard.transcript}", False, OUTSIDE | PRIVATE, extra=heard.message.extra)
            await self._connection.post(
                [OutboxMessage(f"reply:{self._arrival.id}:heard", self._address, post)]
            )
        return heard.troubles
