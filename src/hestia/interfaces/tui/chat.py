"""The terminal chat, drawn in a panel. `terminal.repl` drives the conversation, as it does for `hestia chat`."""

import asyncio
from os.path import commonprefix

from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static, TextArea
from textual.widgets.text_area import Edit, EditResult

from hestia.chat.pastes import Draft
from hestia.interfaces.terminal.completion import ChatCompleter
from hestia.interfaces.terminal.history import InputHistory
from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.terminal.screen import Keys, Line, Prompt
from hestia.interfaces.terminal.view import View

_BLOCK_ROWS, _MOST_BLOCKS = 50, 100


class Composer(TextArea):
    def __init__(self, keys: Keys, history: InputHistory, completer: ChatCompleter) -> None:
        super().__init__(
            compact=True, highlight_cursor_line=False, placeholder="A message, or / for commands"
        )
        self.prompt: Prompt | None = None
        self.under: Prompt | None = None
        self.earlier = list(history.load_history_strings())
        self._keys, self._completer, self._back = keys, completer, -1
        self._draft, self._pasting = Draft(), False

    def completions(self, asked: bool = False) -> list[tuple[str, int]]:
        found = self._completer.get_completions(
            Document(self.text), CompleteEvent(completion_requested=asked)
        )
        return [(one.text, -one.start_position) for one in found]

    def put(self, text: str) -> None:
        self.text = text
        self._draft.edited(text)
        self.move_cursor(self.document.end)

    def edit(self, edit: Edit) -> EditResult:
        """A key brings one character. Whatever brings more is a paste, from the terminal or the clipboard."""
        self._draft.edited(self.text)  # An undo does not come through here.
        result = super().edit(edit)
        self._draft.edited(self.text, pasted=len(edit.text) > 1 or self._pasting)
        self._pasting = False
        return result

    def on_paste(self) -> None:
        self._pasting = True
        if not self.text:
            self.under = self.prompt

    def on_key(self, event: events.Key) -> None:
        if not self.text:
            self.under, self._back = self.prompt, -1
        recalling = not self.text or self.earlier[self._back : self._back + 1] == [self.text]
        match event.key:
            case "enter" if self.text.endswith("\\"):
                self.put(self.text[:-1] + "\n")
            case "enter":
                self._draft.edited(self.text)
                self._keys.entered(Line(self.text, self.under, self._draft.take()))
                self.put("")
            case "ctrl+j" | "shift+enter" | "alt+enter":
                self.insert("\n")
            case "ctrl+c" if self.text:
                self._draft.edited(self.text)
                self._draft.take()  # So that it is known as a paste if it was one, when Up brings it back.
                self.earlier.insert(0, self.text)
                self.put("")
            case "ctrl+c" | "escape":
                self._keys.interrupted()
            case "ctrl+d" if not self.text:
                self.app.exit()
            case "tab" if self.text and (found := self.completions(asked=True)):
                if len(common := commonprefix([word for word, _ in found])) >= (typed := found[0][1]):  # noqa: RUF071
                    self.put(self.text[: len(self.text) - typed] + common)
            case "up" | "down" if recalling:
                self._back = max(
                    -1, min(self._back + (1 if event.key == "up" else -1), len(self.earlier) - 1)
                )
                self.put(self.earlier[self._back] if self._back >= 0 else "")
            case "pageup" | "pagedown":
                log = self.screen.query_one("#transcript")
                (log.action_page_up if event.key == "pageup" else log.action_page_down)()
            case _:
                return
        event.stop()
        event.prevent_default()


class ChatPanel(Vertical):
    """A `terminal.screen.Screen`."""

    echoes = False

    def __init__(self, view: View, keys: Keys, history: InputHistory, completer: ChatCompleter) -> None:
        super().__init__(id="chat")
        self.composer = Composer(keys, history, completer)
        self.unseen = False
        self._view, self._history = view, history
        self._live, self._hint = Static(), Static(id="hint")
        self._blocks: list[Static] = []
        self._rows: list[Text] = []
        self._changed = asyncio.Event()
        view.changed = self._changed.set

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._live, id="transcript", can_focus=False)
        yield self._hint
        yield self.composer

    def enter(self) -> None:
        self.screen.set_focus(self.composer)

    async def run(self) -> None:
        self.query_one("#transcript").anchor()
        while True:
            self._changed.clear()
            self._draw()
            if self._view.working_since is None:
                await self._changed.wait()
            await asyncio.sleep(0.06)

    def ask(self, prompt: Prompt | None) -> None:
        self.composer.prompt = prompt
        self._changed.set()

    def remember(self, text: str) -> None:
        self._history.append_string(text)
        self.composer.earlier.insert(0, text)
        self.query_one("#transcript").anchor()

    def give_back(self, text: str) -> None:
        self.composer.under = None
        self.composer.put(f"{text}\n{self.composer.text}".strip())

    def on_text_area_changed(self) -> None:
        self._changed.set()

    def _draw(self) -> None:
        rows = self._view.take()
        self.unseen = not self.display and (self.unseen or bool(rows))
        while rows:
            if not self._blocks or len(self._rows) == _BLOCK_ROWS:
                self._rows = []
                self._blocks.append(Static())
                self.query_one("#transcript").mount(self._blocks[-1], before=self._live)
            room = _BLOCK_ROWS - len(self._rows)
            self._rows, rows = self._rows + rows[:room], rows[room:]
            self._blocks[-1].update(Text("\n").join(self._rows))
        while len(self._blocks) > _MOST_BLOCKS and not self.composer.prompt:
            self._blocks.pop(0).remove()
        self._live.update(Text("\n").join(self._view.live()))
        prompt, words = self.composer.prompt, "  ".join(word for word, _ in self.composer.completions())
        self._hint.update(plain(prompt.hint, "bold yellow") if prompt else plain(words, "cyan"))
        self._hint.display = bool(prompt or words)
