"""The prompt that stays at the bottom, with the view's live rows above it and its final rows above those."""

import asyncio
import sys
import time
from contextlib import suppress
from typing import Any, TextIO, cast

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, ThreadedCompleter
from prompt_toolkit.data_structures import Point
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.renderer import print_formatted_text
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar
from rich.text import Text

from hestia.chat.pastes import Draft
from hestia.interfaces.terminal.rows import fragments, wrap
from hestia.interfaces.terminal.screen import Keys, Line, Prompt
from hestia.interfaces.terminal.view import View
from hestia.lib.text import clean

FRAME_SECONDS = 0.03
_STYLE = Style.from_dict(
    {
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:default reverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
    }
)


class _Frames:
    """Standard output that sends a frame in one piece, so that the erased prompt is never seen."""

    def __init__(self, real: TextIO) -> None:
        self._real = real
        self._held: list[str] | None = None
        self.encoding, self.fileno, self.isatty, self.flush = (
            real.encoding,
            real.fileno,
            real.isatty,
            real.flush,
        )

    def write(self, text: str) -> None:
        if self._held is None:
            self._real.write(text)
        else:
            self._held.append(text)

    def hold(self) -> None:
        self._held = self._held or []

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            # Terminals that know synchronized output paint this at once, and the others ignore the marks.
            self._real.write(f"\x1b[?2026h{''.join(held)}\x1b[?2026l")
            self._real.flush()


class Editor:
    echoes = False

    def __init__(self, view: View, keys: Keys, history: History, completer: Completer) -> None:
        self._view = view
        self._keys = keys
        self._completer = completer
        self._prompt: Prompt | None = None
        self._shown: Prompt | None = None
        self._begun_under: Prompt | None = None
        self._empty = True
        self._set_aside = ""
        self._draft, self._pasting = Draft(), False
        self._live: list[Text] = []
        self._frame_began = 0.0
        self._tick: asyncio.TimerHandle | None = None
        self._frames = _Frames(sys.stdout)
        self._buffer = Buffer(
            history=history,
            completer=ThreadedCompleter(completer),
            complete_while_typing=Condition(lambda: self._buffer.text.startswith("/") and not self._hiding()),
            on_text_changed=self._note_beginning,
        )
        output = create_output(cast(TextIO, self._frames))
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # Nothing here needs the cursor's row, and not every terminal tells it.
        self._app: Application[None] = Application(
            self._layout(),
            _STYLE,
            key_bindings=self._bindings(),
            output=output,
            erase_when_done=True,
            before_render=self._begin_frame,
            after_render=self._end_frame,
        )
        view.changed = self._app.invalidate

    async def run(self) -> None:
        try:
            with suppress(EOFError):
                await self._app.run_async(set_exception_handler=False)
        finally:
            self._frames.release()
            self._print(self._view.take())

    def _hiding(self) -> bool:
        return bool(self._prompt and self._prompt.hidden)

    def ask(self, prompt: Prompt | None) -> None:
        was_hiding, self._prompt = self._hiding(), prompt
        if was_hiding != self._hiding():
            # A draft must not join the secret, nor half a secret become a draft.
            draft, self._set_aside = self._set_aside, "" if was_hiding else self._buffer.text
            self._clear()
            self._pasting = True  # Which of its words were typed is no longer known.
            self._buffer.insert_text(draft)
            self._pasting = False
        self._app.invalidate()

    def remember(self, text: str) -> None:
        if self._buffer.history.get_strings()[-1:] != [text]:
            self._buffer.history.append_string(text)
            self._buffer.reset(self._buffer.document)

    def give_back(self, text: str) -> None:
        self._buffer.document = Document("\n".join(filter(None, (text, self._buffer.text))))
        self._begun_under = None

    def _begin_frame(self, app: Application[None]) -> None:
        self._frame_began = time.monotonic()
        if self._prompt is not self._shown:
            # Keys that still wait to be read were pressed before the question could be seen.
            while self._prompt and not app.is_done and (waiting := app.input.read_keys()):
                app.key_processor.feed_multiple(waiting)
                app.key_processor.process_keys()
            self._shown = self._prompt
        self._frames.hold()
        if rows := self._view.take():
            app.renderer.erase()
            self._print(rows)
        size = app.output.get_size()
        hint = wrap(Text(self._shown.hint, "yellow"), size.columns - 1) if self._shown else []
        self._live = [*self._view.live(), *hint][-size.rows :]

    def _end_frame(self, app: Application[None]) -> None:
        self._frames.release()
        # A huge table or code block is slow to lay out, and must leave time for the keys and the stream.
        app.min_redraw_interval = max(FRAME_SECONDS, 2 * (time.monotonic() - self._frame_began))
        if self._tick:
            self._tick.cancel()
        if self._view.working_since is not None:
            self._tick = asyncio.get_running_loop().call_later(0.1, app.invalidate)

    def _print(self, rows: list[Text]) -> None:
        print_formatted_text(self._app.output, fragments(rows), _STYLE, color_depth=self._app.color_depth)

    def _note_beginning(self, buffer: Buffer) -> None:
        if self._empty:
            self._begun_under = self._shown
        self._empty = not buffer.text
        self._draft.edited(buffer.text, self._pasting)

    def _paste(self, event: KeyPressEvent) -> None:
        self._pasting = True
        try:
            self._buffer.insert_text(event.data.replace("\r\n", "\n").replace("\r", "\n"))
        finally:
            self._pasting = False

    def _layout(self) -> Layout:
        def share(part: float) -> Dimension:
            return Dimension(min=1, max=max(1, int(self._app.output.get_size().rows * part)))

        def margin(line: int, wrapped: int) -> StyleAndTextTuples:
            return [("bold ansicyan", "  " if line or wrapped else "> ")]

        live = FormattedTextControl(
            lambda: fragments(self._live)[:-1], get_cursor_position=lambda: Point(0, len(self._live) - 1)
        )
        search = SearchToolbar(ignore_case=True)
        stars = ConditionalProcessor(PasswordProcessor(), Condition(self._hiding))
        typing = BufferControl(
            self._buffer, [stars], search_buffer_control=search.control, preview_search=True
        )
        fitted: dict[str, Any] = {"wrap_lines": True, "dont_extend_height": True}
        rows: list[AnyContainer] = [
            Window(live, height=lambda: share(0.8), **fitted),
            Window(typing, height=lambda: share(0.5), get_line_prefix=margin, **fitted),
            search,
            CompletionsMenu(max_height=8),
        ]
        return Layout(HSplit(rows, window_too_small=Window(typing)), typing)

    def _bindings(self) -> KeyBindings:
        bindings, buffer = KeyBindings(), self._buffer
        typing = has_focus(buffer)
        bindings.add("enter", filter=typing)(self._enter)
        bindings.add("<bracketed-paste>", filter=typing)(self._paste)
        bindings.add("tab", filter=typing)(self._complete)
        bindings.add("c-c", filter=typing)(self._interrupt)
        bindings.add("<sigint>")(self._interrupt)
        bindings.add("c-j", filter=typing)(lambda _: buffer.insert_text("\n"))
        bindings.add("escape", "enter", filter=typing)(lambda _: buffer.insert_text("\n"))
        bindings.add("c-t", filter=typing)(lambda _: self._keys.entered(Line("/listen")))
        bindings.add("c-z")(lambda event: event.app.suspend_to_background())
        leaving = typing & Condition(lambda: not buffer.text)
        bindings.add("c-d", filter=leaving)(lambda _: self._keys.entered(Line("/exit")))
        return bindings

    def _enter(self, event: KeyPressEvent) -> None:
        buffer = self._buffer
        if buffer.text.endswith("\\") and buffer.document.is_cursor_at_the_end:
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            self._draft.edited(buffer.text)
            self._keys.entered(Line(clean(buffer.text), self._begun_under, self._draft.take()))
            self._clear()

    def _complete(self, event: KeyPressEvent) -> None:
        """Does not wait for the menu, which a quick Tab would overtake."""
        buffer = self._buffer
        if buffer.complete_state and len(buffer.complete_state.completions) > 1:
            return buffer.complete_next()
        match list(
            self._completer.get_completions(buffer.document, CompleteEvent(completion_requested=True))
        ):
            case [only]:
                return buffer.apply_completion(only)
        return buffer.start_completion(insert_common_part=True)

    def _interrupt(self, event: KeyPressEvent) -> None:
        if self._buffer.text and self._view.working_since is None:
            self._clear()
        else:
            self._keys.interrupted()

    def _clear(self) -> None:
        self._buffer.reset()
        self._draft.take()
        self._empty = True
