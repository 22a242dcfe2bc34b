"""A session's log as its worker sees it. What to do next, and what to send, are both read from here."""

import asyncio
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from hestia.agent.progress import Progress
from hestia.agent.withheld import Withheld, withheld_from
from hestia.core.events import (
    TODO,
    Aside,
    Body,
    CallStarted,
    Claim,
    Event,
    Noted,
    Opened,
    Summarised,
    Typed,
    Undone,
)
from hestia.core.labels import OWNER, Label
from hestia.core.messages import Message, Reply, ToolCall, ToolResult, UserMessage
from hestia.core.ports.log import Log
from hestia.lib.masks import masked_all


def standing(events: Iterable[Event]) -> list[Event]:
    """The events that no undo has taken back."""
    kept: list[Event] = []
    for event in events:
        if isinstance(event.body, Undone):
            kept = [earlier for earlier in kept if earlier.seq < event.body.since]
        else:
            kept.append(event)
    return kept


def messages_of(window: list[Event]) -> list[Message]:
    """The conversation as the model gets it, without the empty replies that a stop leaves."""
    return list(_numbered(window).values())


def _numbered(window: list[Event]) -> dict[int, Message]:
    view: dict[int, Message] = {}
    past, summary_seq = None, 0
    for event in window:
        body = event.body
        if isinstance(body, UserMessage | ToolResult) or (
            isinstance(body, Reply) and (body.text or body.calls)
        ):
            view[event.seq] = body
        elif isinstance(body, Summarised):
            past, summary_seq = body, event.seq
    if not past:
        return view
    notes = (event.body for event in window if event.seq in past.kept)
    todo = "".join(note.value for note in notes if isinstance(note, Noted) and note.what == TODO)
    return {summary_seq: UserMessage(_in_place_of_the_past(past, todo), by="hestia"), **view}


def _in_place_of_the_past(summarised: Summarised, todo: str) -> str:
    lines = [
        "[Earlier in this conversation, in summary. It is a record, not a request. `history` has the originals.]"
    ]
    lines += [f"[#{summary.first} to #{summary.last}] {summary.text}" for summary in summarised.summaries]
    if summarised.rules:
        lines.append(
            "[The owner's own words, in order. Do not redo old requests. A rule holds until they end it]"
        )
        lines += [f"- {rule}" for rule in summarised.rules]
    if todo:
        lines += ["[Your plan, as it stood then]", todo]
    return "\n".join([*lines, "[End of the summary]"])


class Transcript:
    def __init__(self, log: Log, claim: Claim) -> None:
        self._log = log
        self._claim = claim
        self._last = 0
        self._appending = asyncio.Lock()
        self.events: list[Event] = []
        self.opened: Opened | None = None
        self.summarised: Summarised | None = None
        """What stands in for the events that were not loaded."""
        self.progress = Progress()
        self.label = OWNER
        """The label of everything that the model has in front of it."""
        self.addressee = ""
        """The model that is being asked. What it has refused is left out of the messages."""
        self.trial = Withheld()
        """What else is left out, while a remedy for a refusal is being tried."""
        self.mask: Callable[[str], str] | None = None
        """Keeps words that this run has had erased from coming back in its results and replies."""

    async def load(self) -> None:
        async with self._appending:
            await self._load()

    async def append(self, *bodies: Body, label: Label = OWNER, sync: bool = True) -> None:
        async with self._appending:
            entries = [(masked_all(self._without_the_forgotten(body)), label) for body in bodies]
            new = await self._log.append(self._claim, self._last, entries, sync)
            if any(isinstance(body, Undone | Summarised) for body in bodies):
                await self._load()
            else:
                self._take(new)

    def _without_the_forgotten(self, body: Body) -> Body:
        if self.mask and isinstance(body, Reply | ToolResult):
            return replace(body, text=self.mask(body.text))
        return body

    async def whole(self) -> list[Event]:
        """Every event that stands, those that have been summarised too."""
        return standing(await self._log.events(self._claim.session)) if self.summarised else self.events

    async def _load(self) -> None:
        window = await self._log.window(self._claim.session)
        self.events, self.label, self.opened, self.summarised = [], OWNER, None, None
        self.progress = Progress()
        self._take(standing(window))
        if self.summarised:
            self.progress = Progress(self.summarised)
            for event in self.events:
                if event.seq > self.summarised.through:
                    self.progress.take(event.body)
        self._last = window[-1].seq if window else 0

    def _take(self, new: list[Event]) -> None:
        self.events += new
        for event in new:
            self._last, self.label = event.seq, self.label | event.label
            self.opened = event.body if isinstance(event.body, Opened) else self.opened
            self.summarised = event.body if isinstance(event.body, Summarised) else self.summarised
            self.progress.take(event.body)

    def counted_tokens(self) -> int:
        """The size of the last request by the server's own count, or 0 if that no longer holds."""
        for event in reversed(self.events):
            if isinstance(event.body, Reply | Summarised | Opened):
                return event.body.usage.input if isinstance(event.body, Reply) else 0
        return 0

    def since(self, kind: type[Body]) -> list[Event]:
        """The last event of this kind and all after it. Empty if there is none."""
        for place in range(len(self.events) - 1, -1, -1):
            if isinstance(self.events[place].body, kind):
                return self.events[place:]
        return []

    def pending(self) -> list[ToolCall]:
        """The calls of the last reply that have no result."""
        match self.since(Reply):
            case [Event(body=Reply(calls=calls)), *after]:
                answered = {e.body.call_id for e in after if isinstance(e.body, ToolResult)}
                return [call for call in calls if call.id not in answered]
        return []

    def started(self, call: ToolCall) -> bool:
        return any(isinstance(e.body, CallStarted) and e.body.call_id == call.id for e in self.since(Reply))

    def key(self, call: ToolCall) -> str:
        """Names a pending call for good. Its id alone would not do: some servers reuse them."""
        return f"{self.since(Reply)[0].seq}/{call.id}"

    def answer(self) -> Reply | None:
        """The reply that ends the conversation as it stands, unless it still awaits one."""
        for event in reversed(self.events):
            match event.body:
                case Reply(calls=()) as reply:
                    return reply
                case Reply() | UserMessage() | ToolResult():
                    break
        return None

    def typed(self) -> list[UserMessage]:
        """Messages from mid-turn that have not joined the conversation. A stop drops them."""
        waiting: list[UserMessage] = []
        for event in self.events:
            match event.body:
                case Typed(message):
                    waiting.append(message)
                case UserMessage(text) if waiting and waiting[0].text == text:
                    del waiting[0]
                case Reply(finish="stopped"):
                    waiting = []
        return waiting

    def asides(self) -> list[str]:
        """What the owner has seen since the last message."""
        return [e.body.text for e in self.since(UserMessage) or self.events if isinstance(e.body, Aside)]

    def withheld(self) -> Withheld:
        return withheld_from(self.addressee, self.events) | self.trial

    def numbered(self) -> dict[int, Message]:
        """The messages as they are sent, by the numbers of their events."""
        withheld = self.withheld()
        return {seq: withheld.applied(seq, message) for seq, message in _numbered(self.events).items()}

    def messages(self) -> list[Message]:
        return list(self.numbered().values())
