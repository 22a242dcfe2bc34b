"""The day, with what waits for the owner first."""

from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult

from hestia.core.receipts import in_a_message
from hestia.day.all_profiles import Waits
from hestia.day.calendar.agenda import show_dated, show_event
from hestia.day.today import Today
from hestia.interfaces.terminal.markdown import render
from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.tui.widgets import Bindings, Panel, Row, Rows
from hestia.lib.clock import spell
from hestia.lib.text import shorten
from hestia.tasks.approvals import Request
from hestia.tasks.inbox import Item


def _row(id: str | None, tag: str, text: str, style: str = "dim") -> Row:
    return id, Text.assemble("  ", plain(f"{tag}  " if tag else "", style), plain(shorten(text, 200)))


def _sections(day: Today, inbox: list[Item], unread: int, more: bool) -> dict[str, list[Row]]:
    proposed = {one.text for one in day.proposed}
    priorities = {one.text: one for one in day.priorities if one.text not in proposed}
    return {
        "Needs you": [
            _row(f"waits {w.kind} {w.profile} {w.id}", w.kind, w.text, "yellow") for w in day.waiting
        ]
        or [_row(None, "", "Nothing waits for you.")],
        "Priorities": [
            _row(f"priority {p.text}", "[x]" if p.done else "[ ]", p.text) for p in priorities.values()
        ]
        + [_row(f"proposed {n}", "proposed", p.text) for n, p in enumerate(day.proposed)]
        or [_row(None, "", "What would make today a good day? Press a.")],
        "To-dos due": [_row(f"todo {todo.id}", "[ ]", todo.text) for todo in day.todos],
        "Next": [_row(None, "", show_event(event, day.date)) for event in day.events]
        + [_row(None, spell(due.time), due.name) for due in day.due]
        + [_row(None, "", show_dated(event)) for event in day.later_events]
        + [_row(None, spell(due.time), due.name) for due in day.later]
        + [_row(None, f"{fact.date:%a %Y-%m-%d}", fact.text) for fact in day.upcoming],
        f"Inbox ({unread:,} new)" if unread else "Inbox": [
            _row(f"notification {i.id}", spell(i.time), i.title + (" (new)" if i.new else ""))
            for i in reversed(inbox)
        ]
        + ([_row("earlier", "", "Show earlier ones")] if more else []),
        "Open work": [
            _row(f"card {card.profile or ''} {card.id}", card.state, card.title)
            for card in (*day.goals, *day.cards)
        ],
        "Warnings": [_row(None, "", text) for text in (*day.calendar_warnings, day.warning) if text],
    }


class TodayPanel(Panel):
    BINDINGS: ClassVar[Bindings] = [("a", "do('add')", "Add a priority")]
    _most = 8

    def compose(self) -> ComposeResult:
        yield Rows()

    async def load(self) -> None:
        day: Today = await self.call("today")
        latest: list[Item] = await self.call("inbox", peek=True, limit=self._most + 1)
        unread = await self.hestia.store.inbox.count_unread()
        self._day, self._inbox = day, latest[-self._most :]
        self._waiting = {f"{one.kind} {one.profile} {one.id}": one for one in day.waiting}
        rows: list[Row] = []
        for title, found in _sections(day, self._inbox, unread, len(latest) > self._most).items():
            if found:
                rows += [(None, Text(("\n" if rows else "") + title, "bold cyan")), *found]
        shown = self.query_one(Rows)
        shown.border_title, shown.border_subtitle = f"{day.date:%A %Y-%m-%d}", "Enter opens"
        shown.show(rows)

    async def do_add(self) -> None:
        await self.take_line(
            "priority",
            "A priority for today",
            "What it is",
            lambda text: self.call("priority.add", text=text),
        )

    async def do_open(self) -> None:
        kind, _, key = (self.query_one(Rows).chosen or "").partition(" ")
        match kind:
            case "waits":
                await self._answer(self._waiting[key])
            case "priority":
                if verb := await self.ask(key, {"d": "done", "x": "drop"}):
                    await self.call(f"priority.{verb}", which=key)
            case "todo":
                words = next(todo.text for todo in self._day.todos if todo.id == key)
                if verb := await self.ask(words, {"d": "done", "x": "remove"}):
                    await self.call(f"todo.{verb}", id=key)
            case "proposed":
                await self._take_proposal(self._day.proposed[int(key)].text)
            case "earlier":
                self._most += 50
                await self.load()
            case "notification":
                item = next(item for item in self._inbox if str(item.id) == key)
                text = render(item.text, min(self.app.size.width, 100) - 10)
                await self.hestia.store.inbox.mark_read([item.id])
                await self.ask(Text("\n").join([plain(item.title, "bold"), Text(), *text]))
            case "card":
                profile, _, id = key.partition(" ")
                await self.ask(self.in_words("kanban.show", await self.call("kanban.show", profile, id=id)))

    async def _take_proposal(self, chosen: str) -> None:
        listed = "\n".join(f"- {one.text}" for one in self._day.proposed)
        question = f"Take these as today's priorities?\n{listed}\n\nOr take all but “{chosen}”?"
        match await self.ask(question, {"y": "accept", "x": "all but that"}):
            case "accept":
                await self.call("priority.confirm")
            case "all but that":
                await self.call("priority.drop", which=chosen)

    async def _answer(self, waits: Waits) -> None:
        id, profile = waits.id, waits.profile
        requests: list[Request] = await self.call("approvals.list", profile)
        request = next((one for one in requests if one.id == id), None)
        if waits.kind == "blocked":
            await self.take_line(
                f"answer {id}",
                waits.text,
                "What it needs to go on",
                lambda answer: self.call("kanban.unblock", profile, id=id, answer=answer),
                needed=False,
            )
        elif request is None:
            await self.ask(f"{waits.text}\n\n{waits.command}")
        elif request.kind == "question":
            await self.take_line(
                f"answer {id}",
                request.reason,
                "Your answer",
                lambda text: self._decide("answer", waits, text=text),
            )
        else:
            await self._put_to_the_owner(
                waits, [one for one in requests if one.session == request.session and one.kind != "question"]
            )

    async def _put_to_the_owner(self, waits: Waits, together: list[Request]) -> None:
        """The chosen request, with the others of its run."""
        request = next(one for one in together if one.id == waits.id)
        others = [one for one in together if one is not request]
        choices = {"y": "yes", "n": "no"} | ({"a": "always"} if request.always else {})
        choices |= {"Y": "yes to all", "N": "no to all"} if others else {}
        text = "\n\nWith it waits: ".join(one.sentence for one in (request, *others))
        if (choice := await self.ask(text, choices | {"d": "details"})) == "details":
            text = "\n\nWith it waits: ".join(f"{one.sentence}\n{one.change}" for one in (request, *others))
            choice = await self.ask(text, choices)
        if choice:
            verb, more = "deny" if choice.startswith("no") else "approve", {"scope": "always"}
            for one in together if choice.endswith("all") else [request]:
                await self._decide(verb, replace(waits, id=one.id), **(more if choice == "always" else {}))

    async def _decide(self, verb: str, waits: Waits, **more: str) -> Request:
        name = f"approvals.{verb}"
        answered: Request = await self.call(name, waits.profile, id=waits.id, **more)
        self.tell(f"{self.in_words(name, answered)}\n{in_a_message(answered.receipts)}".strip())
        return answered
