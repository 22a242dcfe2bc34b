"""A chat, as every interface drives it: messages and slash commands."""

from collections.abc import Awaitable, Callable, Sequence

from hestia.agent.turn import Halted, Outcome
from hestia.chat.dialogue import MAX_MESSAGE_CHARS, Dialogue
from hestia.chat.remarks import Remark, failure_of, record
from hestia.chat.slash import CHAT_COMMANDS, split_command
from hestia.chat.turns import NO_EXTRAS, MessageExtras
from hestia.core.events import Noted
from hestia.core.labels import OUTSIDE
from hestia.core.messages import PASTED, Image
from hestia.lib.errors import Conflict, LeaseLost, Refused
from hestia.lib.text import clean
from hestia.skills.library import usable
from hestia.skills.prompt import is_named


class Conversation(Dialogue):
    async def send(
        self, text: str, images: Sequence[Image] = (), along: MessageExtras = NO_EXTRAS, commands: bool = True
    ) -> Outcome:
        """Takes a message or a slash command."""
        if len(text) > MAX_MESSAGE_CHARS:
            raise Refused(f"A message holds at most {MAX_MESSAGE_CHARS:,} characters. Name a file instead.")
        text = clean(text).strip()
        if (command := split_command(text)) and commands and await self.is_command(text):
            if along.typed is not None and not split_command(along.typed.replace(PASTED, " ")):
                if "\n" in text:
                    return await self.send_message(text, images, along)
                raise Refused(f"Pasted text gives no command. Type /{command[0]}, and paste the rest.")
            if command[0] in ("goal", "subgoal") and PASTED in (along.typed or "") and not self.busy:
                await self.note(Noted("pasted into", command[0]), OUTSIDE)  # Its text goes to the model.
            from hestia.chat.commands import run_command

            await self.settle(unless_taken=True)
            return await run_command(self, *command)
        return await self.send_message(text, images, along)

    async def is_command(self, text: str) -> bool:
        """A skill's name makes a message, which the skill travels with. Hestia's own commands come first."""
        if not (command := split_command(text)):
            return False
        await self.app.extensions.load_changes()
        own = command[0] in CHAT_COMMANDS or command[0] in self.app.actions.verbs
        return own or not is_named(await usable(self.app), command[0])

    async def _exclusively(self, work: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Why a turn ended with no answer stays in its log, whichever interface ran it."""

        async def on_record() -> Outcome:
            try:
                outcome = await work()
            except (Conflict, LeaseLost):
                raise  # The log is another's, who says what became of the turn.
            except Exception as error:
                await record(self, [failure_of(error)])
                raise
            if isinstance(outcome, Halted):
                await record(self, [Remark("failure", outcome.reason)])
            return outcome

        return await super()._exclusively(on_record)
