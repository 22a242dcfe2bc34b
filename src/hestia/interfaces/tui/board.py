"""The board, with every column in sight."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Grid

from hestia.core.ports.board import Listed
from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.tui.widgets import Bindings, Dialog, Panel, Row, Rows
from hestia.lib.text import shorten

_COLUMNS = ("triage", "todo", "ready", "running", "blocked", "done")
_MOVES = {"i": "triage", "t": "todo", "r": "ready", "b": "blocked", "d": "done", "x": "archived"}
_MOST = 200
_ONE_ROW_FROM = 130


def _row(card: Listed) -> Row:
    notes = [
        card.assignee and f"@{card.assignee}",
        card.priority > 0 and f"P{card.priority}",
        card.hold == "ask" and "asks",
        card.hold == "imported" and "held",
    ]
    note = "".join(f" {note}" for note in notes if note)
    return card.id, Text.assemble(("• ", "cyan"), plain(shorten(card.title, 70)), plain(note, "dim"))


class Column(Rows):
    BINDINGS: ClassVar[Bindings] = [
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]


class BoardPanel(Panel):
    BINDINGS: ClassVar[Bindings] = [("a", "do('add')", "Add"), ("m", "do('move')", "Move")]
    _opened: tuple[str, Dialog] | None = None

    def compose(self) -> ComposeResult:
        yield Grid(*(Column(id=status) for status in _COLUMNS))

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _ONE_ROW_FROM, "one-row")

    async def load(self) -> None:
        cards: list[Listed] = await self.call("kanban.list")
        for column in self.query(Column):
            own = [card for card in cards if card.status == column.id][:: -1 if column.id == "done" else 1]
            column.border_title = f"{str(column.id).capitalize()} {len(own):,}"
            more = (
                [(None, Text(f"{len(own) - _MOST:,} more: hestia kanban list"))] if len(own) > _MOST else []
            )
            column.show([*map(_row, own[:_MOST]), *more])
        if opened := self._opened:
            opened[1].body.update(await self._card(opened[0]))

    @property
    def _chosen(self) -> str | None:
        return column.chosen if isinstance(column := self.screen.focused, Column) else None

    async def _card(self, id: str) -> Text:
        return plain(self.in_words("kanban.show", await self.call("kanban.show", id=id)))

    async def do_open(self) -> None:
        if not (id := self._chosen):
            return
        dialog = Dialog(await self._card(id), {"m": "move", "c": "comment"})
        self._opened = id, dialog
        choice = await self.app.push_screen_wait(dialog)
        self._opened = None
        if choice == "move":
            await self.do_move(id)
        elif choice:
            await self.take_line(
                f"comment {id}",
                "A comment",
                "The card's agent reads it",
                lambda text: self.call("kanban.comment", id=id, text=text),
            )

    async def do_add(self) -> None:
        await self.take_line("card", "A new card", "What is to be done", self._create)

    async def _create(self, title: str) -> object:
        question = f"{title}\n\nAn agent starts on a ready card at once. One in triage waits for you."
        if column := await self.ask(question, {"r": "ready", "i": "triage"}):
            return await self.call("kanban.create", title=title, triage=column == "triage")
        return None

    async def do_move(self, id: str | None = None) -> None:
        if not (id := id or self._chosen):
            return
        title = (await self.call("kanban.show", id=id)).title
        if not (status := await self.ask(f"Move “{title}” to", _MOVES)):
            return
        # It may have started while the question was open.
        now = (await self.call("kanban.show", id=id)).status
        costs = ["Its agent is working on it, and is stopped."] if now == "running" else []
        if status == "archived":
            costs.append(f"It leaves the board. In the chat, /kanban reopen {id} brings it back.")
        if (now, status) == ("done", "ready"):
            await self.call("kanban.reopen", id=id)
        elif not costs or await self.ask(f"Move “{title}” to {status}? {' '.join(costs)}", {"y": "move it"}):
            await self.call("kanban.move", id=id, status=status)
