"""What the panels share. Textual reads a plain string as markup, so all text reaches it as `plain(…)`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static
from textual.widgets.option_list import Option

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.core.stream import Notice, StreamEvent
from hestia.interfaces.output import safe
from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.terminal.warnings import report

Bindings = list[BindingType]
Row = tuple[str | None, Text]
"""A row without an id cannot be chosen."""


class Rows(OptionList):
    _shown: list[Row] | None = None

    @property
    def chosen(self) -> str | None:
        return option.id if (option := self.highlighted_option) else None

    def show(self, rows: Iterable[Row]) -> None:
        """The cursor stays with its item when others come and go."""
        if (rows := list(rows)) == self._shown:
            return
        chosen, place, self._shown = self.chosen, self.highlighted or 0, rows
        self.set_options(Option(text, id, disabled=id is None) for id, text in rows)
        places = {id: n for n, (id, _) in enumerate(rows) if id}
        nearest = min(places.values(), key=lambda n: abs(n - place), default=None)
        self.highlighted = places.get(chosen or "", nearest)


class Dialog(ModalScreen[str | None]):
    """Gives the line typed into `field`, or one of `choices`, which are keyed by their letter; else None."""

    BINDINGS: ClassVar[Bindings] = [("escape", "dismiss", "Close")]
    _drafts: ClassVar[dict[tuple[str, str], str]] = {}
    """What was typed and not sent, by the dialog's text and field. It is there again when that is opened."""

    def __init__(self, text: Text, choices: Mapping[str, str] | None = None, field: str = "") -> None:
        super().__init__()
        self.body, self._choices, self._field = Static(text), choices or {}, field
        self._place = (text.plain, field)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_subtitle = "Esc closes"
            # The text has the focus and no button does, so that a second Enter decides nothing.
            yield VerticalScroll(self.body)
            if self._field:
                yield Input(
                    self._drafts.get(self._place, ""), self._field, compact=True, select_on_focus=False
                )
            if self._choices:
                with Horizontal():
                    for key, word in self._choices.items():
                        yield Button(Text.assemble((key, "bold yellow"), f" {word}"), name=word, compact=True)

    def on_mount(self) -> None:
        self.query_one(Input if self._field else VerticalScroll).focus()

    def on_key(self, event: events.Key) -> None:
        if event.key in self._choices:
            event.stop()
            self.dismiss(self._choices[event.key])

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._drafts[self._place] = event.value

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._drafts.pop(self._place, None)
        self.dismiss(event.value.strip())


class Panel(Vertical):
    """Shows what actions return, and calls actions for its keys."""

    def __init__(self, hestia: App, id: str) -> None:
        super().__init__(id=id)
        self.hestia = hestia

    async def load(self) -> None:
        raise NotImplementedError

    def enter(self) -> None:
        lists = self.query(Rows)
        self.screen.set_focus(next((rows for rows in lists if rows.chosen), lists.first()))

    async def call(self, name: str, profile: str | None = None, /, **arguments: Any) -> Any:
        app = self.hestia.profiles.app(profile) if profile else self.hestia
        return await invoke(Context(app, "cli", Path.cwd(), emit=self._hear, at_screen=True), name, arguments)

    async def ask(
        self, text: Text | str, choices: Mapping[str, str] | None = None, field: str = ""
    ) -> str | None:
        shown = text if isinstance(text, Text) else plain(text)
        return await self.app.push_screen_wait(Dialog(shown, choices, field))

    def in_words(self, name: str, result: object) -> str:
        return self.hestia.actions.get(name).show(result)

    def tell(self, text: str) -> None:
        self.notify(safe(text), markup=False)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """The boundary of a key's work: a failure is a message, and the panels go on."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 (`report` logs it)
            self.notify(safe(report(self.hestia, error)), severity="error", timeout=10, markup=False)

    def action_do(self, what: str) -> None:
        """Runs the method `do_WHAT` beside the screen, so that it may wait for a dialog or a model."""

        async def work() -> None:
            with self.reporting():
                await getattr(self, f"do_{what}")()

        self.run_worker(work())

    def on_option_list_option_selected(self) -> None:
        self.action_do("open")

    def _hear(self, event: StreamEvent) -> None:
        if isinstance(event, Notice) and event.progress is None:
            self.tell(event.text)
