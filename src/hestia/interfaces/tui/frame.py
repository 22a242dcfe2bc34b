"""Holds the panels, and keeps the one in sight current."""

import asyncio
import time
from contextlib import suppress
from typing import ClassVar

from textual import events
from textual.app import App as TextualApp
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Footer, Input, Static, Tab, Tabs

from hestia.app.actions import App
from hestia.core.events import Session
from hestia.interfaces.output import safe, tell
from hestia.interfaces.terminal.repl import Chat
from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.terminal.warnings import quiet, report
from hestia.interfaces.tui.board import BoardPanel
from hestia.interfaces.tui.chat import ChatPanel
from hestia.interfaces.tui.schedules import SchedulesPanel
from hestia.interfaces.tui.today import TodayPanel
from hestia.interfaces.tui.widgets import Bindings, Dialog, Panel, just_after
from hestia.lib.errors import HestiaError
from hestia.security.background import stop_background

_NAMES = ("chat", "today", "board", "schedules")
_WIDE = 150
_LOOK_SECONDS = 0.1
_ECHO_SECONDS, _ANYWAY_SECONDS = 0.2, 5
"""A command is recorded before it changes a file, and neither an edited file nor the time touches the store."""


class Frame(TextualApp[None]):
    TITLE = "Hestia"
    CSS_PATH = "style.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[Bindings] = [
        *(Binding(f"f{n},alt+{n}", f"go('{name}')", show=False) for n, name in enumerate(_NAMES, 1)),
        Binding("ctrl+t", "turn", "Next panel"),
        Binding("ctrl+q", "quit", "Leave", priority=True),
    ]

    def __init__(self, hestia: App, session: Session) -> None:
        super().__init__()
        self.hestia = hestia
        self.animation_level = "none"
        self.talk = Chat(hestia, session, (), ChatPanel, lambda: self._chat_width - 4)
        assert isinstance(self.talk.screen, ChatPanel)
        self.chat = self.talk.screen
        self.talk.in_sight = lambda: self.chat.display and not isinstance(self.screen, Dialog)
        self.panels = {
            "today": TodayPanel(hestia, "today"),
            "board": BoardPanel(hestia, "board"),
            "schedules": SchedulesPanel(hestia, "schedules"),
        }
        self.front = "chat"
        self._beside: Panel = self.panels["today"]
        self._tabs = Tabs(
            *(Tab(f"F{n} {name.capitalize()}", id=f"to-{name}") for n, name in enumerate(_NAMES, 1))
        )
        self._tabs.can_focus = False
        self._trouble = Static(id="trouble")
        self._pressed: tuple[str, float | None] = ("", None)
        self._parts: list[asyncio.Task[None]] = []

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self._trouble
        yield Horizontal(self.chat, *self.panels.values())
        yield Footer()

    def on_mount(self) -> None:
        self.begin_capture_print(self, stdout=False)
        self._arrange()
        self._parts = [
            asyncio.create_task(part) for part in (self.talk.run(), self.chat.run(), self._follow())
        ]
        self.run_worker(self._until_a_part_ends())

    async def _until_a_part_ends(self) -> None:
        ended, _ = await asyncio.wait(self._parts, return_when=asyncio.FIRST_COMPLETED)
        if isinstance(error := ended.pop().exception(), Exception):
            return self.exit(return_code=1, message=plain(f"Error: {report(self.hestia, error)}"))
        return self.exit()

    async def on_unmount(self) -> None:
        for part in self._parts:
            part.cancel()
        await asyncio.gather(*self._parts, return_exceptions=True)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Paste):
            event.text = safe(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        if not (isinstance(event, events.Key) and not event.is_forwarded and self._is_repeat(event)):
            await super().on_event(event)

    def _is_repeat(self, event: events.Key) -> bool:
        """A key that does something counts once, however it bounces or is held. Typing and moving repeat."""
        (key, moment), self._pressed = self._pressed, (event.key, time.monotonic())
        acts = event.key == "enter" or (event.is_printable and not isinstance(self.focused, Input))
        return acts and self.focused is not self.chat.composer and event.key == key and just_after(moment)

    def unsent(self) -> list[str]:
        """What was typed anywhere, and has gone nowhere."""
        typed = [
            self.chat.composer.text,
            *(text for panel in self.panels.values() for text in panel.unsent()),
        ]
        return [text.strip() for text in typed if text.strip()]

    def on_print(self, event: events.Print) -> None:
        self.talk.view.say(event.text.strip(), "yellow", "notices")

    def on_resize(self) -> None:
        self.call_after_refresh(self._arrange)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        """Side by side, a click or Tab can change the panel too."""
        for part in (self.chat, self._beside):
            if part in event.widget.ancestors and event.widget.has_focus and self.size.width >= _WIDE:
                self.front = str(part.id)
                with self._tabs.prevent(Tabs.TabActivated):
                    self._tabs.active = f"to-{part.id}"

    async def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        await self.action_go(str(event.tab.id).removeprefix("to-"))

    async def action_go(self, name: str) -> None:
        self.front, self._beside = name, self.panels.get(name, self._beside)
        with self._tabs.prevent(Tabs.TabActivated):
            self._tabs.active = f"to-{name}"
        self.set_focus(None)
        self._arrange()
        await self._load()
        (self.chat if name == "chat" else self._beside).enter()

    async def action_turn(self) -> None:
        await self.action_go(_NAMES[(_NAMES.index(self.front) + 1) % len(_NAMES)])

    @property
    def _chat_width(self) -> int:
        return max(80, self.size.width * 2 // 5) if self.size.width >= _WIDE else self.size.width

    def _arrange(self) -> None:
        wide = self.size.width >= _WIDE
        self.chat.display, self.chat.styles.width = wide or self.front == "chat", self._chat_width
        for panel in self.panels.values():
            panel.display = panel is self._beside and (wide or self.front != "chat")

    async def _load(self) -> None:
        """The boundary of reading: a failure stays in sight for as long as it lasts."""
        trouble = ""
        try:
            if self._beside.display:
                await self._beside.load()
        except Exception as error:  # noqa: BLE001 (`report` logs it)
            trouble = f"{report(self.hestia, error)} What is shown may be out of date."
        if trouble or self._trouble.display:
            self._trouble.update(plain(trouble))
            self._trouble.display = bool(trouble)

    async def _follow(self) -> None:
        seen, due = None, 0.0
        while True:
            began, pulse = time.monotonic(), seen
            with suppress(HestiaError):  # A panel that cannot be read says so itself.
                pulse = await self.hestia.store.cursors.pulse()
            if pulse != seen or began > due:
                seen, due = pulse, began + (_ECHO_SECONDS if pulse != seen else _ANYWAY_SECONDS)
                await self._load()
                with suppress(HestiaError):
                    self._mark("F2 Today", await self._anything_waits())
            self._mark("F1 Chat", not self.chat.display and self.chat.unseen)
            # A slow read is followed by as long a rest, so that a busy board leaves time for the keys.
            await asyncio.sleep(max(_LOOK_SECONDS, time.monotonic() - began))

    async def _anything_waits(self) -> bool:
        """Today lists every profile's requests."""
        profiles = self.hestia.profiles
        requests = [await profiles.app(name).store.approvals.waiting() for name in profiles.names()]
        return any(requests) or await self.hestia.store.inbox.count_unread() > 0

    def _mark(self, label: str, marked: bool) -> None:
        for tab in self._tabs.query(Tab):
            if tab.label_text.startswith(label) and tab.label_text != (
                wanted := label + (" ●" if marked else "")
            ):
                tab.label = wanted


async def show(app: App, session: Session) -> int:
    frame = Frame(app, session)
    try:
        with quiet(app, frame.talk.view):
            await frame.run_async()
    finally:
        await stop_background(None)
    for row in frame.talk.view.take():
        if row.plain:
            tell(row.plain)
    for text in frame.unsent():
        tell(f"Not sent: {text}")
    return frame.return_code or 0
