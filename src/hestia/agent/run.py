"""One worker's hold on a session, from claim to release."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from hestia.agent.consult import Metered, model_for
from hestia.agent.links import Links
from hestia.agent.outside import latest_source
from hestia.agent.own_words import own_words
from hestia.agent.transcript import Transcript
from hestia.app.actions import App, Context
from hestia.core.events import Claim, Session, Typed
from hestia.core.forms import FillIn
from hestia.core.grants import Permit
from hestia.core.labels import OUTSIDE, OWNER, PRIVATE, Label
from hestia.core.messages import UserMessage
from hestia.core.stream import Emit, RunEnded, StreamEvent, discard
from hestia.lib.errors import LeaseLost, StorageError
from hestia.security.limits import working_folder

# Far shorter than the lease, because it is also how a run learns that the owner has stopped it.
HEARTBEAT_SECONDS = 1.5


def label_of_speech(message: UserMessage, public: bool) -> Label:
    own = message.by == "hestia" or own_words(message).whole
    return (OWNER if own else OUTSIDE) | (OWNER if public else PRIVATE)


class Watcher(Struct):
    """Whoever follows a run."""

    emit: Emit = discard
    can_approve: bool = True
    """False where nobody can ever answer, so that a call that needs approval is refused at once."""
    at_terminal: bool = False
    steering: list[UserMessage] = field(default_factory=list)
    """What the owner typed in mid-turn. The turn takes it at its next step."""
    log: Transcript | None = None
    """The log of the run in progress."""
    public: bool = False
    origin: str = ""
    """The chat on a platform that it is in."""
    at_screen: bool = False
    owner_alone: bool = False
    """The owner reads each reply with its receipts, and nobody else does."""
    place: str = ""
    """`terminal` or `script`, each of which has a conversation of its own to continue."""
    fill_in: FillIn | None = None
    greets: bool = False
    """The owner is at a chat that shows the greeting, and so can hold the first conversation."""

    async def steer(self, message: UserMessage) -> None:
        self.steering.append(message)
        if self.log:
            await self.log.append(Typed(message), label=label_of_speech(message, self.public))


class Run:
    def __init__(self, app: App, session: Session, log: Transcript, watcher: Watcher) -> None:
        self.app = app
        self.session = session
        self.log = log
        self.watcher = watcher
        self.permits: tuple[Permit, ...] = ()
        self.origin = watcher.origin
        self.model_name = session.model
        self.runs: tuple[tuple[str, float], ...] = ()
        """Whose cap it spends. A chat's turn is a run of its own; a task's worker sets this."""
        self._model: Metered | None = None
        self.links: Links | None = None
        """Those of the turn in progress."""
        self.news: Callable[[], Awaitable[bool]] | None = None
        """Adds what was said about its task meanwhile to the conversation, and tells whether there was any."""
        self.receipts_given: set[int] = set()
        self.reading_cleanly = asyncio.Lock()

    @cached_property
    def _folder(self) -> Path:
        return working_folder(self.app.config, Path(self.session.folder))

    def emit(self, event: StreamEvent) -> None:
        self.watcher.emit(event)
        self.app.listeners.tell(self.app.home.profile, self.session.id, event)

    async def model(self, afresh: bool = False) -> Metered:
        if self._model is None:
            self._model = await model_for(
                self.context(),
                self.model_name,
                "chat"
                if self.watcher.origin
                else self.session.source.partition(":")[0].replace("cli", "chat"),
            )
        elif afresh:
            self._model.model = await self.app.models.get(self._model.model.reference, self.emit)
        return self._model

    def context(self) -> Context:
        """The context of one call by the model."""
        seq, said = next(((event.seq, event.body) for event in self.log.since(UserMessage)), (0, None))
        grant, permits = self.session.grant, tuple[Permit, ...]()
        if policy := self.app.config.policy:
            grant, permits = policy.applied(
                self.app.home.profile, self.watcher.origin or self.session.source, grant
            )
        return Context(
            app=self.app,
            caller="model",
            folder=self._folder,
            grant=grant,
            session=self.session.id,
            label=self.log.label,
            permits=self.permits + permits,
            at_terminal=self.watcher.at_terminal,
            emit=self.emit,
            owner_said=said.text if isinstance(said, UserMessage) and said.by == "owner" else "",
            window=self._model.context_length if self._model else 10**6,
            runs=self.runs or ((f"{self.session.id}/{seq}", 1),),
            links=self.links,
            source=latest_source(self.log.events) if self.log.label.marked else "",
            origin=self.origin,
            at_screen=self.watcher.at_screen,
            fill_in=self.watcher.fill_in,
        )


@asynccontextmanager
async def holding(app: App, claim: Claim, watcher: Watcher) -> AsyncIterator[Run]:
    """Keeps the claim alive while the body runs, and ends the body with LeaseLost if it is taken away."""
    worker = asyncio.current_task()
    assert worker is not None

    async def heartbeat() -> LeaseLost:
        try:
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                with suppress(StorageError):
                    await app.store.log.renew(claim)
        except LeaseLost as lost:
            worker.cancel()
            return lost

    beat = asyncio.create_task(heartbeat())
    try:
        run = Run(app, await app.store.log.get(claim.session), Transcript(app.store.log, claim), watcher)
        watcher.public = run.session.grant.public
        # What the owner allows for good is for the owner's own runs.
        run.permits = tuple(
            p for p in await app.store.approvals.permits(claim.session) if p.session or not watcher.public
        )
        await run.log.load()
        watcher.log = run.log
        watcher.steering += [] if watcher.steering else run.log.typed()
        yield run
    except asyncio.CancelledError:
        if beat.done() and worker.uncancel() == 0:
            raise beat.result() from None
        raise
    finally:
        watcher.log = None
        beat.cancel()
        with suppress(StorageError):
            await app.store.log.release(claim)
        app.listeners.tell(app.home.profile, claim.session, RunEnded())
