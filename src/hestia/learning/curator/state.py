"""One run of the curator: what it has found, what it has looked at before, and its questions to the model."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from hestia.agent.consult import Metered, Purpose, auxiliary, objects_in
from hestia.app.actions import App, Context
from hestia.core.messages import Request, UserMessage
from hestia.core.stream import discard
from hestia.lib.errors import HestiaError, ModelError
from hestia.memory.proposals import propose

CURATOR = "the curator"
_SAW = "curator saw "
MOST_CALLS, MOST_PROPOSALS = 20, 5
_MOVES = ("move", "promote", "demote", "archive", "leave")
T = TypeVar("T")


class Finding(Struct, frozen=True):
    kind: Literal["changed", "proposed", "noticed", "failed"]
    text: str
    command: str = ""
    """What undoes it, approves it or acts on it."""


def number(value: object) -> int:
    return int.from_bytes(hashlib.sha256(msgspec.json.encode(value)).digest()[:7])


class Visit:
    def __init__(
        self, context: Context, dry: bool, with_model: bool, purpose: Purpose = "curator", most_calls: int = 0
    ) -> None:
        self._purpose, self.most_calls = purpose, most_calls or MOST_CALLS
        self.contradictions: list[tuple[str, str]] | None = None
        """Gathers them for one question. Without it, each becomes a proposal."""
        self.context, self.app, self.dry = context, context.app, dry
        self.findings: list[Finding] = []
        self.calls = 0
        self.unfinished = False
        """Something is left for another run."""
        self._with_model = with_model
        self._settled: set[str] | None = None
        self._proposed = 0
        self._model: Metered | None = None

    def note(
        self, kind: Literal["changed", "proposed", "noticed", "failed"], text: str, command: str = ""
    ) -> None:
        self._proposed += kind == "proposed"
        shown = command and not (self.dry and kind == "changed")
        self.findings.append(Finding(kind, text, f"{self.app.home.command} {command}" if shown else ""))

    async def changed(self, text: str, note: str) -> None:
        """Notes the latest change to a note, with the command that undoes it."""
        [change] = await self.app.store.notes.history([note], 1)
        self.note("changed", text, f"undo {change.id}")

    def contradiction(self, one: str, other: str) -> bool:
        """Returns whether it is gathered."""
        if self.contradictions is not None:
            self.contradictions.append((one, other))
        return self.contradictions is not None

    @property
    def can_ask(self) -> bool:
        """False once the model is known to be down, or unfit."""
        return self._with_model

    async def model(self) -> Metered:
        model = self._model = self._model or await auxiliary(self.context, self._purpose)
        if model.tiny:
            raise ModelError(
                "setup", f"{model.name} is too small. Name another as auxiliary.{self._purpose}."
            )
        return model

    async def seen(self, *what: object) -> bool:
        """Whether just this was settled before, so that it is neither paid for nor changed twice."""
        if self._settled is None:
            self._settled = set(await self.app.store.cursors.names(_SAW))
        return f"{_SAW}{number(what)}" in self._settled

    async def settle(self, *what: object) -> None:
        if not self.dry:
            await self.app.store.cursors.set(name := f"{_SAW}{number(what)}", 1)
            if self._settled is not None:
                self._settled.add(name)

    @property
    def may_propose(self) -> bool:
        room = self._proposed < MOST_PROPOSALS
        self.unfinished |= not room
        return room

    async def propose(self, context: Context, action: str, arguments: dict[str, Any], text: str) -> None:
        if self.dry:
            self.note("proposed", text)
        elif id := await propose(context, action, arguments, f"From the curator. {text}", text):
            self.note("proposed", text, f"learned approve {id}")

    async def ask(self, prompt: str | Path, case: object, answer: type[T], about: str) -> T | None:
        """None unless the model gave a whole answer of this shape."""
        self.unfinished |= self.calls >= self.most_calls
        if not self._with_model or self.calls >= self.most_calls:
            return None
        file = prompt if isinstance(prompt, Path) else Path(__file__).with_name(f"{prompt}.md")
        system = file.read_text(encoding="utf-8")
        text = msgspec.json.encode(case).decode()
        try:
            model = await self.model()
            if len(text) > 1.5 * model.context_length:  # The answer may be as long again.
                self.note("noticed", f"{about}: that is too long for {model.name}.")
                return None
            self.calls += 1
            reply = await model.reply(Request(system, (UserMessage(text, by="hestia"),)), discard)
        except HestiaError as error:
            fault = error.fault if isinstance(error, ModelError) else ""
            self._with_model = fault in ("incomplete", "bad_request", "too_long")
            self.note("noticed" if fault == "setup" else "failed", f"{about}: no model answered. {error}")
            return None
        try:
            whole = next(objects_in(reply.text), None) if reply.finish == "stop" else None
            return msgspec.convert(whole, answer)
        except msgspec.ValidationError:
            self.note("failed", f"{about}: the model's answer was cut off, or was something else.")
            return None


def bare_lines(text: str) -> set[str]:
    return {re.sub(r"^\s*(?:[-*+•]|\d+[.)])\s+", "", line).strip() for line in text.split("\n")} - {"", "§"}


async def agents_lines(app: App, notes: Sequence[str]) -> set[str]:
    """The lines that the history shows to be the agent's. Any other is the owner's, and so is a rewording of it."""
    made = set[str]()
    for change in reversed(await app.store.notes.history(notes, 100_000)):
        before, after = bare_lines(change.before), bare_lines(change.after)
        if change.by == "you" or not before - after <= made:
            made -= after - before
        elif change.why not in _MOVES:
            made |= after - before
    return made
