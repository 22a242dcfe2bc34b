"""What the chat needs from a terminal, and the plain form of it for one that cannot move its cursor."""

import asyncio
import os
import select
import signal
import sys
from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from hestia.interfaces.terminal.view import View


class Prompt(Struct, frozen=True, eq=False):
    """A question on the screen."""

    hint: str
    hidden: bool = False
    """Its answer is a secret, which is not shown as it is typed."""


class Line(Struct, frozen=True):
    text: str
    under: Prompt | None = None
    """The question that was on the screen when its first character was typed."""
    typed: str | None = None
    """As in `UserMessage`."""


class Screen(Protocol):
    echoes: bool
    """Whether a typed line stays on the screen by itself."""

    async def run(self) -> None:
        """Draws the view and reports what is typed, until it is cancelled or the terminal is gone."""

    def ask(self, prompt: Prompt | None) -> None: ...

    def remember(self, text: str) -> None:
        """Adds to the input history."""

    def give_back(self, text: str) -> None:
        """Returns to the owner a line that was not sent."""


class Keys(Struct, frozen=True):
    """Where a screen reports to."""

    entered: Callable[[Line], None]
    interrupted: Callable[[], None]


class DumbScreen:
    """The terminal's own line editing, with rows printed as they become final."""

    echoes = True

    def __init__(self, view: View, keys: Keys) -> None:
        self._view = view
        self._keys = keys
        self._prompt: Prompt | None = None
        self._shown: Prompt | None = None
        self._prompting = False
        self._typed = b""
        self._changed = asyncio.Event()
        view.changed = self._changed.set

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_reader(sys.stdin, self._read)
        loop.add_signal_handler(signal.SIGINT, self._interrupt)
        try:
            while True:
                self._changed.clear()
                self._draw()
                await self._changed.wait()
                await asyncio.sleep(0.05)
        finally:
            loop.remove_reader(sys.stdin)
            loop.remove_signal_handler(signal.SIGINT)
            self._hide(False)
            self._print()

    def _hide(self, hidden: bool) -> None:
        if sys.platform == "win32" or hidden == bool(self._prompt and self._prompt.hidden):
            return
        import termios

        modes = termios.tcgetattr(sys.stdin)
        modes[3] = modes[3] & ~termios.ECHO if hidden else modes[3] | termios.ECHO
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, modes)

    def ask(self, prompt: Prompt | None) -> None:
        self._hide(bool(prompt and prompt.hidden))
        self._prompt = prompt
        self._changed.set()

    def remember(self, text: str) -> None:
        """There are no keys to recall a line with."""

    def give_back(self, text: str) -> None:
        self._view.say(f"Not sent: {text}")

    def _draw(self) -> None:
        if self._prompt is not self._shown:
            if self._prompt:
                self._drop_half_a_line()
                self._view.say(self._prompt.hint)
            self._shown = self._prompt
        self._print()
        if not self._prompting and self._view.working_since is None:
            print("\n> ", end="", flush=True)
            self._prompting = True

    def _print(self) -> None:
        if rows := self._view.take():
            print(("\n" if self._prompting else "") + "\n".join(row.plain for row in rows), flush=True)
            self._prompting = False

    def _drop_half_a_line(self) -> None:
        while self._read():
            pass
        if sys.platform != "win32":
            import termios

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        self._typed = b""

    def _read(self) -> bool:
        if not select.select([sys.stdin], [], [], 0)[0]:
            return False
        data = os.read(sys.stdin.fileno(), 65536)
        self._typed += data
        if not data:
            self._keys.entered(Line("/exit"))
        elif data.endswith(b"\n") and not data.endswith(b"\\\n"):
            text = self._typed.decode(sys.stdin.encoding, "replace").replace("\\\n", "\n")
            self._typed, self._prompting = b"", False
            self._keys.entered(Line(text, self._shown))
            self._changed.set()
        return bool(data)

    def _interrupt(self) -> None:
        self._typed, self._prompting = b"", False
        self._keys.interrupted()
        self._changed.set()
