"""One exchange of the first conversation: the owner's answer, what came of it, and the next question."""

from contextlib import suppress

from hestia.agent.calls import abandon_calls
from hestia.agent.invoke import invoke
from hestia.agent.run import Run
from hestia.app.actions import Context
from hestia.app.chat_wording import for_a_chat
from hestia.chat.welcome.greeting import STEP
from hestia.chat.welcome.reading import Reading, read_reply, translated
from hestia.chat.welcome.steps import STEPS, close_step, first_step, next_step
from hestia.core.answers import answer_in
from hestia.core.events import Noted, Summarised, Summary
from hestia.core.labels import PRIVATE
from hestia.core.messages import Reply, UserMessage
from hestia.core.stream import MessageChunk, Notice
from hestia.lib.errors import HestiaError, LeaseLost, ModelError

_LATER = "/welcome goes on with the set-up, whenever you like."
_ANSWER_CHARS = 600
_LANGUAGE = "welcome language"


async def begin(run: Run, context: Context, message: UserMessage) -> str:
    await abandon_calls(run)
    step, question = await first_step(context)
    return await _say(run, context, message, question, step)


async def take(run: Run, context: Context, step: str, message: UserMessage) -> str | None:
    """The reply. None for a message that is no answer, which the model then gets as any other."""
    reading = await _read(run, context, step, message.text)
    if language := (reading.language or "").strip()[:30]:
        await run.log.append(Noted(_LANGUAGE, language))
    if reading.kind == "other" and step != "wish":
        run.emit(Notice(_LATER))
        await _fold(run, "The set-up is not finished.")
        return None
    if reading.kind == "stop":
        return await _say(run, context, message, f"Of course. {_LATER}", "")
    done = ""
    if reading.kind == "other":  # They have a first task in mind, which is the best of endings.
        await close_step(context, step)
        await _fold(run, "You asked what they would like help with.")
        return None
    if reading.kind != "skip":
        try:
            done = await STEPS[step].take(context, (reading.value or "").strip(), message.text)
        except LeaseLost:
            raise
        except HestiaError as error:
            again = f"{for_a_chat(run.app, str(error))}\n\n{await STEPS[step].question(context)} Or say skip."
            return await _say(run, context, message, again, step)
    await close_step(context, step)
    step, question = await next_step(context)
    text = "\n\n".join(filter(None, (done, question or await _ending(context))))
    return await _say(run, context, message, for_a_chat(run.app, text), step)


async def _read(run: Run, context: Context, name: str, text: str) -> Reading:
    """A whole yes, no or skip needs no model."""
    step, word = STEPS[name], answer_in(text)
    if word == "no" and name == "zone":
        return Reading("answer", "?")
    if word == "no" or text.strip(" .").lower() == "skip":
        return Reading("skip")
    if word == "yes" and name != "wish":
        return Reading("yes")
    if len(text) <= _ANSWER_CHARS:
        with suppress(ModelError):  # The turn that follows says what is wrong with it.
            return await read_reply(
                await run.model(), await step.question(context), step.value, step.samples, text
            )
    return Reading("other")


async def _ending(context: Context) -> str:
    today = context.app.actions.get("today").show(await invoke(context, "today", {}))
    return (
        f"That is all. Here is your day:\n\n{today}\n\n"
        "Tell me one thing that is on your mind, and I will put it on your list or remind you of it."
    )


async def _say(run: Run, context: Context, message: UserMessage, text: str, step: str) -> str:
    """The exchange enters the log as any other does, so every interface shows it and the model knows of it."""
    notes = [event.body for event in run.log.events if isinstance(event.body, Noted)]
    language = next((note.value for note in reversed(notes) if note.what == _LANGUAGE), "English")
    if language.casefold() != "english":
        text = await translated(await run.model(), text, language)
    text = "  \n".join(text.split("\n")).replace("  \n  \n", "\n\n")  # Markdown keeps these line ends.
    await run.log.append(message, label=PRIVATE)
    await run.log.append(Reply(text), Noted(STEP, step), label=run.log.label | context.label)
    run.emit(MessageChunk(text))
    if not step:
        await _fold(run, "You offered to put what is on their mind on their list, or to remind them of it.")
    return text


async def _fold(run: Run, last: str) -> None:
    """A small model would copy the set-up's replies as its own, and do nothing. What they saved is in its notes."""
    if run.log.events and not run.log.opened:
        through = run.log.events[-1].seq
        summary = Summary(1, through, f"The owner has answered your set-up questions. {last}")
        await run.log.append(Summarised(through, (summary,)), label=run.log.label)
