"""What the panels share. Textual reads a plain string as markup, so all text reaches it as `plain(…)`."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static
from textual.widgets.option_list import Option

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.core.stream import Notice, StreamEvent
from hestia.interfaces.output import safe
from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.terminal.warnings import report
from hestia.lib.errors import DidYouMean

Bindings = list[BindingType]
Row = tuple[str | None, Text]
"""A row without an id cannot be chosen."""
STEADY_SECONDS = 0.4
"""A key or a click that comes sooner than this after the screen has changed was meant for what was there before."""


def just_after(moment: float | None) -> bool:
    return moment is not None and time.monotonic() - moment < STEADY_SECONDS


class Rows(OptionList):
    _shown: list[Row] | None = None
    jumped: float | None = None
    """When the cursor last came to an item because its own had gone."""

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
        if chosen and chosen not in places:
            self.jumped = time.monotonic()


class Dialog(ModalScreen[str | None]):
    """Gives the line typed into `field`, or one of `choices`, which are keyed by their letter; else None."""

    BINDINGS: ClassVar[Bindings] = [("escape", "dismiss", "Close")]

    def __init__(
        self, text: Text, choices: Mapping[str, str] | None = None, field: str = "", draft: str = ""
    ) -> None:
        super().__init__()
        self.body, self._choices, self._field = Static(text), choices or {}, field
        self.draft, self._opened = draft, time.monotonic()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_subtitle = "Esc closes"
            # The text has the focus and no button does, so that a second Enter decides nothing.
            yield VerticalScroll(self.body)
            if self._field:
                yield Input(self.draft, self._field, compact=True, select_on_focus=False)
            if self._choices:
                with Horizontal():
                    for key, word in self._choices.items():
                        yield Button(Text.assemble((key, "bold yellow"), f" {word}"), name=word, compact=True)

    def on_mount(self) -> None:
        self.query_one(Input if self._field else VerticalScroll).focus()

    def on_key(self, event: events.Key) -> None:
        if event.key in self._choices:
            event.stop()
            self._end(self._choices[event.key])

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if not just_after(self._opened):  # A double click on a row may end on a button.
            self._end(event.button.name)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.draft = event.value

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.draft = event.value
        self._end(event.value.strip())

    def _end(self, answer: str | None) -> None:
        if self.is_active:  # A second end would close the dialog that has come next.
            self.dismiss(answer)


class Panel(Vertical):
    """Shows what actions return, and calls actions for its keys."""

    def __init__(self, hestia: App, id: str) -> None:
        super().__init__(id=id)
        self.hestia = hestia
        self.drafts: dict[str, str] = {}
        """What was typed and has not been used, by its place. It is there again when that is opened."""
        self._doing: set[tuple[str, str | None]] = set()

    async def load(self) -> None:
        raise NotImplementedError

    def unsent(self) -> list[str]:
        return list(self.drafts.values())

    def enter(self) -> None:
        lists = self.query(Rows)
        self.screen.set_focus(next((rows for rows in lists if rows.chosen), lists.first()))

    async def call(self, name: str, profile: str | None = None, /, **arguments: Any) -> Any:
        app = self.hestia.profiles.app(profile) if profile else self.hestia
        return await invoke(Context(app, "cli", Path.cwd(), emit=self._hear, at_screen=True), name, arguments)

    async def call_confirming(self, name: str, /, **arguments: Any) -> Any:
        """Asks if the action would go on with a yes. Gives None for a no."""
        try:
            return await self.call(name, **arguments)
        except DidYouMean as offer:
            agreed = await self.ask(f"{offer.plan}\n\n{offer.question}", {"y": "yes"})
            return await self.call(name, **(arguments | offer.arguments)) if agreed else None

    async def ask(self, text: Text | str, choices: Mapping[str, str] | None = None) -> str | None:
        return await self.app.push_screen_wait(
            Dialog(text if isinstance(text, Text) else plain(text), choices)
        )

    async def take_line(
        self, place: str, text: str, field: str, use: Callable[[str], Awaitable[object]], needed: bool = True
    ) -> None:
        """Asks for a line, which stays the draft of its place until `use` has given a result for it."""
        dialog = Dialog(plain(text), field=field, draft=self.drafts.get(place, ""))
        try:
            line = await self.app.push_screen_wait(dialog)
        finally:
            self.drafts[place] = dialog.draft
        if line is not None and (line or not needed) and await use(line) is not None:
            del self.drafts[place]

    def in_words(self, name: str, result: object) -> str:
        return self.hestia.actions.get(name).show(result)

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        self.notify(
            safe(text), severity=severity, timeout=5 if severity == "information" else 10, markup=False
        )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """The boundary of a key's work: a failure is a message, and the panels go on."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 (`report` logs it)
            self.tell(report(self.hestia, error), "error")

    def action_do(self, what: str) -> None:
        """Runs the method `do_WHAT` beside the screen, so that it may wait for a dialog or a model."""
        deed = what, focused.chosen if isinstance(focused := self.screen.focused, Rows) else None

        async def work() -> None:
            with self.reporting():
                await getattr(self, f"do_{what}")()
            self._doing.discard(deed)

        if deed not in self._doing:
            self._doing.add(deed)
            self.run_worker(work())

    def on_option_list_option_selected(self) -> None:
        self.action_do("open")

    def _hear(self, event: StreamEvent) -> None:
        if isinstance(event, Notice) and event.progress is None:
            self.tell(event.text, "warning" if event.level == "warning" else "information")
