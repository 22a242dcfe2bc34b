"""The chat at a terminal: gives typed lines to the conversation, and its events to the view."""

import asyncio
import shutil
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from prompt_toolkit.utils import is_dumb_terminal

from hestia import __version__
from hestia.agent.invoke import invoke
from hestia.agent.run import Watcher
from hestia.agent.turn import Finished, Halted, Outcome
from hestia.app.actions import App
from hestia.chat.conversation import Conversation
from hestia.chat.resuming import TERMINAL
from hestia.chat.slash import Offer, commands, split_command
from hestia.chat.turns import MessageExtras
from hestia.chat.welcome.greeting import GREETING, is_new
from hestia.core.events import Session
from hestia.core.forms import Form
from hestia.core.messages import PASTED, Image, UserMessage
from hestia.interfaces.terminal.attachments import dragged_images, named_image
from hestia.interfaces.terminal.completion import OWN_COMMANDS, ChatCompleter
from hestia.interfaces.terminal.editor import Editor
from hestia.interfaces.terminal.history import InputHistory
from hestia.interfaces.terminal.questions import DETAILS, Question, about_asks, about_offer, about_trust
from hestia.interfaces.terminal.rows import glyph
from hestia.interfaces.terminal.screen import DumbScreen, Keys, Line, Prompt, Screen
from hestia.interfaces.terminal.view import View
from hestia.interfaces.terminal.voice import Talking
from hestia.interfaces.terminal.warnings import quiet, report
from hestia.lib.errors import Conflict, HestiaError, Refused
from hestia.security.background import stop_background
from hestia.skills.library import usable
from hestia.tasks.approvals import details_of

POLL_SECONDS = 0.5
_KEYS = "Alt-Enter, Ctrl-J or a final \\ adds a line. Tab completes. Ctrl-R searches. Ctrl-C stops a turn."

Work = Callable[[], Awaitable[Outcome | None]]


async def repl(app: App, session: Session, images: Sequence[Image]) -> None:
    chat = Chat(app, session, images)
    with quiet(app, chat.view):
        tasks = [asyncio.create_task(part) for part in (chat.screen.run(), chat.run())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in reversed(tasks):
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task


class Chat:
    def __init__(
        self,
        app: App,
        session: Session,
        images: Sequence[Image],
        screen: Callable[[View, Keys, InputHistory, ChatCompleter], Screen] | None = None,
        width: Callable[[], int] = lambda: shutil.get_terminal_size().columns - 1,
    ) -> None:
        steering: list[UserMessage] = []
        self.app = app
        self.view = View(width, steering)
        self._talking = Talking(self.view)
        self._opened = app.clock.now()
        watcher = Watcher(
            self._talking, at_terminal=True, steering=steering, owner_alone=True, place=TERMINAL
        )
        watcher.fill_in = None if screen else self._fill_in  # The panels cannot hide what is typed.
        self._to_give_back = steering if screen else []  # At a prompt, a stop is meant to leave it empty.
        watcher.greets = True
        self.chat = Conversation(app, session, watcher)
        self._filling: asyncio.Future[str] | None = None
        self.images = list(images)
        self.question: Question | None = None
        self.in_sight: Callable[[], bool] = lambda: True
        """A notification that is shown counts as read, so none is shown while the chat is hidden."""
        self._lines: asyncio.Queue[Line | None] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping: asyncio.Task[None] | None = None
        self._introduced = ""
        self._offered: set[str] = set()
        self._held: list[str] = []
        self._offer: Offer | None = None
        self._trouble = ""
        self._was_spoken = self._greeted = False
        keys = Keys(self._entered, self._interrupt)
        self._completer = ChatCompleter(app.actions, lambda: Path(self.chat.session.folder))
        self.screen: Screen
        if not screen and is_dumb_terminal() and sys.platform != "win32":
            self.screen = DumbScreen(self.view, keys)
        else:
            history = InputHistory(app.home.folder / ".history")
            self.screen = (screen or Editor)(self.view, keys, history, self._completer)

    async def run(self) -> None:
        self._greet()
        warming = asyncio.create_task(self._warm_up())
        try:
            await self._look_around()
            while True:
                line = None
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        line = await self._lines.get()
                if self._tasks and (self._stopping in self._tasks or not self.chat.busy):
                    await asyncio.wait(self._tasks)
                await self._look_around()
                if line and line.text.strip().lower() in ("/exit", "/quit"):
                    return
                if line and line.text.strip():
                    await self._take(line)
        finally:
            warming.cancel()
            await asyncio.wait([warming])
            with self._reporting():
                await self._leave()

    def _entered(self, line: Line) -> None:
        """Any line ends what is being said, and one that is entered in mid-recording ends that."""
        self._talking.hush()
        if self._filling and not self._filling.done():
            self._filling.set_result(line.text)
        elif not (self._talking.finish_recording() and line.text.strip() in ("", "/listen")):
            self._lines.put_nowait(line)

    async def _fill_in(self, form: Form) -> dict[str, str]:
        self.view.say("\n".join(filter(None, (f"{form.title}.", form.guide, form.link))))
        answers = {}
        try:
            for one in form.fields:
                self._filling = asyncio.get_running_loop().create_future()
                usual = f" [{one.default}]" if one.default else ""
                how = "hidden, and kept out of the chat" if one.hidden else "kept out of the chat"
                self.screen.ask(Prompt(f"{one.label}{usual} ({how}; Ctrl-C gives up):", one.hidden))
                if (typed := await self._filling) == "/exit":
                    raise Refused("The owner gave up, so nothing was saved.")
                answers[one.name] = typed
        finally:
            self._filling = None
            self.screen.ask(None)
        return answers

    def _greet(self) -> None:
        session, dot = self.chat.session, glyph("·")
        model = session.model or self.app.config.settings.model.default
        folder = Path(session.folder)
        if folder.is_relative_to(Path.home()):
            folder = "~" / folder.relative_to(Path.home())
        facts = filter(None, (f"Hestia {__version__}", model, str(folder)))
        self.view.say(f" {dot} ".join(facts), "bold", "greeting")
        self.view.say("/help lists the commands. Ctrl-D leaves.", "dim", "greeting")
        if self.images:
            self.view.say("What you attached goes with your first message.", "dim", "greeting")

    async def _warm_up(self) -> None:
        """A first run chooses and downloads its model here, while slash commands already work."""
        with self._reporting():
            before = self.app.config.settings.model
            model = await self.app.models.get(self.chat.session.model, self.view)
            if not (self.chat.session.model or before.default) and before == self.app.config.settings.model:
                self.view.say(f"Using {model.name}.", "dim", "notices")
        self.view.end_progress()

    async def _take(self, line: Line) -> None:
        text, question = line.text.strip(), self.question
        command = split_command(text)
        if question and line.under is question.prompt:
            if not _has_paste(line.typed) and (answer := question.command(text)) is not None:
                self._echo(text)
                if answer == DETAILS:
                    return await self._show_details(question)
                self._ask(None)
                self._offered -= {ask.id for ask in question.asks if len(question.asks) > 1}
                return await self._start(lambda: self._answer(answer))
        elif question and _could_answer(question, text, command):
            self.view.say("That was typed before the question, so it is not the answer.", "dim", "early")
            return self._held.append(text)
        self.screen.remember(text)
        if command and command[0] == "stop" and self.chat.busy:
            self._echo(text)
            return self._interrupt()
        if question and not question.holds_the_turn and not command:
            self._ask(None)
        return await self._start(lambda: self._send(text, typed=line.typed))

    async def _show_details(self, question: Question) -> None:
        with self._reporting():
            rows = self.view.verbatim(await details_of(await self.chat.context(), question.asks))
            if rows > shutil.get_terminal_size().lines - 6:
                self.view.say(f"That is {rows} lines: scroll up to read them all.", "yellow")

    async def _answer(self, command: str) -> Outcome | None:
        if command == "/confirm" and (offer := self._offer):
            result = await invoke(await self.chat.context(), offer.action, offer.arguments)
            return Finished(self.app.actions.get(offer.action).show(result), streamed=False)
        return await self._tell(command) if command else Finished("Nothing was changed.", streamed=False)

    async def _send(self, text: str, was_spoken: bool = False, typed: str | None = None) -> Outcome | None:
        match split_command(text):
            case ("help", _):
                self._echo(text)
                return self._help()
            case ("listen", _):
                return await self._listen()
            case ("image", rest):
                with self._echoing_a_refusal(text):
                    image, text = named_image(rest, Path(self.chat.session.folder))
                self.images.append(image)
                typed = PASTED if _has_paste(typed) else None
                if not text:
                    self._echo(f"/image {rest}")
                    return Finished("It goes with your next message.", streamed=False)
            case None:
                with self._echoing_a_refusal(text):
                    self.images += dragged_images(text)
            case _:
                self._echo(text)
                return await self._tell(text, typed=typed)
        images, self.images, self._was_spoken = self.images, [], was_spoken
        if not self.chat.busy:
            self._echo(text, len(images))
        for ask in self.question.asks if self.question and not (images or _has_paste(typed)) else ():
            if ask.kind == "question":
                await invoke(await self.chat.context(), "approvals.answer", {"id": ask.id, "text": text})
                return await self.chat.proceed()
        return await self._tell(text, images, typed)

    async def _tell(self, text: str, images: Sequence[Image] = (), typed: str | None = None) -> Outcome:
        along = MessageExtras(typed=typed, seen=tuple(self._offered))
        if self.chat.busy or not self.app.config.settings.voice.tts.provider:
            return await self.chat.send(text, images, along)
        turn = partial(self.chat.send, text, images, along)
        return await self._talking.answering(await self.chat.context(), self._was_spoken, turn)

    async def _listen(self) -> Outcome | None:
        if self.chat.busy:
            await self.chat.stop()
        text = await self._talking.listen(await self.chat.context())
        if self.screen.echoes:
            self.view.say(f"Heard: {text}")
        return await self._send(text, was_spoken=True, typed=text)

    def _help(self) -> Outcome:
        for name, text in (commands(self.app.actions) | OWN_COMMANDS).items():
            self.view.define(f"/{name}", text)
        return Finished(_KEYS, streamed=False)

    async def _start(self, work: Work) -> None:
        """Returns when the work is done or has begun a turn, so that lines take effect in their order."""
        turns = self.chat.turns
        task = self._spawn(work)
        while not task.done() and self.chat.turns == turns:
            await asyncio.wait([task], timeout=0.01)
        if self.chat.turns != turns:
            self._ask(None)

    def _spawn(self, work: Work) -> asyncio.Task[None]:
        async def perform() -> None:
            with self._reporting():
                try:
                    outcome = await work()
                finally:
                    self.view.follow_steering()
                    if not self.chat.busy:
                        self.view.end_turn()
                match outcome:
                    case Finished(text, streamed=False):
                        self.view.say(text)
                    case Halted(reason):
                        self.view.say(reason, "yellow")

        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not self._tasks:
                self.view.working_since = None
            self.view.changed()
            self._lines.put_nowait(None)

        task = asyncio.create_task(perform())
        task.add_done_callback(done)
        self._tasks.add(task)
        self.view.working_since = self.view.working_since or time.monotonic()
        self.view.changed()
        return task

    def _interrupt(self) -> None:
        if (self._talking.hush() and not self._tasks) or (self._stopping and not self._stopping.done()):
            return
        if self._tasks or (self.question and self.question.holds_the_turn):
            self._stopping = self._spawn(self._stop)
        elif not self.question:
            self.view.say("Ctrl-D or /exit leaves.", "dim", "notices")
        self._ask(None)

    async def _stop(self) -> Outcome | None:
        others, busy = self._tasks - {asyncio.current_task()}, self.chat.busy
        for message in reversed(self._to_give_back):
            self.screen.give_back(message.text)
        if busy or not others:
            await self.chat.stop()
        for task in others:
            task.cancel()
        self.view.end_progress()
        return None if busy else Halted("Stopped.")  # A turn says so itself.

    async def _look_around(self) -> None:
        """While nothing runs: a new session, what waits for the owner, and the inbox."""
        if self._tasks:
            return
        with self._reporting(once=True):
            if self._introduced != self.chat.session.id:
                await self._introduce()
            if (question := self.question) and question.asks:
                await self._notice_an_answer(question)
            if not self._tasks and not (self.question and self.question.holds_the_turn):
                await self._offer_what_waits()
            if not self.question:
                while self._held:
                    self.screen.give_back(self._held.pop())

    async def _introduce(self) -> None:
        self._introduced = self.chat.session.id
        self._ask(None)
        self._completer.skills = {skill.name: "A skill." for skill in await usable(self.app)}
        self.view.recap([event.body for event in await self.chat.history()])
        if all(ask.kind == "staged" for ask in await self.chat.waiting()):
            await self._go_on("This conversation was left unfinished. Going on from where it stopped.")

    async def _go_on(self, why: str) -> None:
        """Takes up an unfinished turn, unless that is another process's to finish."""

        async def proceed() -> Outcome | None:
            with suppress(Conflict):  # Another process was quicker.
                return await self.chat.proceed()
            return None

        if await self.chat.unfinished() and not await self.chat.goes_on_elsewhere():
            self.view.say(why, "dim")
            await self._start(proceed)

    async def _notice_an_answer(self, question: Question) -> None:
        asks = [await self.app.store.approvals.get(ask.id) for ask in question.asks]
        if not (answered := [ask for ask in asks if ask.state != "open"]):
            return
        self._ask(None)
        self._offered -= {ask.id for ask in asks}
        held = any(ask.state == "open" and ask.kind != "staged" for ask in asks)
        if question.holds_the_turn and not held:
            await self._go_on(" ".join(f"Request {ask.id} was {ask.state}." for ask in answered))

    async def _offer_what_waits(self) -> None:
        context = await self.chat.context()
        if self.in_sight() and not (self.question and self.question.asks):
            for item in await invoke(context, "inbox", {"new": True}):
                self.view.notification(item)
                # What reached the phone before this terminal opened is that chat's to discuss.
                if item.time >= self._opened or not await self.app.store.inbox.was_delivered(item.id):
                    self.chat.results_shown.append(item.id)
        asks = [
            ask for ask in await self.chat.waiting() if ask.kind != "staged" or ask.id not in self._offered
        ]
        if self.question:
            return
        if asks:
            asks = [ask for ask in asks if ask.kind == "question"][:1] or asks
            self._offered |= {ask.id for ask in asks}
            self._ask(await about_asks(self.view, context, asks))
        elif (folder := self.chat.session.folder) not in self._offered:
            self._offered.add(folder)
            self._ask(about_trust(self.view, context))
        # A yes must have only one question to answer.
        if not (self.question or self._greeted):
            self._greeted = True
            if await is_new(self.app):
                self.view.say(GREETING)

    async def _leave(self) -> None:
        self._talking.hush()
        self._ask(None)
        if self._tasks:
            self._interrupt()
            await asyncio.wait(self._tasks)
        if count := await stop_background(self.chat.session.id):
            self.view.say(f"Stopped {count} background job{'s' if count > 1 else ''}.", "dim", "leaving")
        await self.chat.close()
        if await self.chat.history():
            profile = self.app.home.command.removeprefix("hestia")
            self.view.say(f"To go on: hestia{profile} chat --resume {self.chat.session.id}", "dim", "leaving")

    def _ask(self, question: Question | None) -> None:
        self.question = question
        if not self._filling:
            self.screen.ask(question.prompt if question else None)

    def _echo(self, text: str, images: int = 0) -> None:
        if not self.screen.echoes:
            self.view.echo(text, images)

    @contextmanager
    def _echoing_a_refusal(self, text: str) -> Iterator[None]:
        try:
            yield
        except (HestiaError, OSError):
            self._echo(text)
            raise

    @contextmanager
    def _reporting(self, once: bool = False) -> Iterator[None]:
        """The boundary of all work: a failure is a message, and the chat goes on. A poll says it `once`."""
        try:
            yield
        except Offer as offer:
            self._offer = offer
            self._ask(about_offer(self.view, str(offer), offer.question))
        except Exception as error:  # noqa: BLE001 (`report` logs it)
            if not once or repr(error) != self._trouble:
                self.view.say(f"Error: {report(self.app, error)}", "red")
            if once:
                self._trouble = repr(error)


def _has_paste(typed: str | None) -> bool:
    return PASTED in (typed or "")


def _could_answer(question: Question, text: str, command: tuple[str, str] | None) -> bool:
    if command:
        return command[0] in ("approve", "deny")
    return question.holds_the_turn or question.command(text) is not None
