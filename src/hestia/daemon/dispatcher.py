"""The daemon's loop, for every profile: fire what is due, start what is ready, take over what was dropped."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from hestia.agent.run import Watcher
from hestia.app.actions import App
from hestia.core.ports.store import new_id
from hestia.core.tasks import JobRun, Move, Notification, Task, label_of_task
from hestia.daemon.background_jobs import BackgroundJobs
from hestia.daemon.card_events import tell_of_cards
from hestia.daemon.desktop_notifications import announce
from hestia.lib.errors import HestiaError, StorageError
from hestia.memory.providers.sending import send_when_due
from hestia.push.news import listeners_of, push_news
from hestia.runner.run_task import work_on
from hestia.schedules.scheduler import fire_due_jobs, note_readers, rewind_jobs
from hestia.team.routing import choose_profile

if TYPE_CHECKING:
    from hestia.cluster.dispatch import Handoff

# Timers stand still while a laptop sleeps, so the wall clock is looked at this often.
LONGEST_SLEEP = timedelta(seconds=30)
_SOON = timedelta(seconds=2)

log = logging.getLogger(__name__)


@contextmanager
def _logged(what: str) -> Iterator[None]:
    """One profile's or one task's failure stops nothing else."""
    try:
        yield
    except Exception as error:
        log.error("%s: %s", what, error, exc_info=not isinstance(error, HestiaError))


async def load_all_secrets(app: App) -> None:
    for name in app.profiles.names():
        with _logged(f"Profile {name}"):
            await app.profiles.app(name).config.load_secrets()


class Dispatcher:
    def __init__(self, app: App, then: Callable[[], None] = lambda: None) -> None:
        """`then` is called after each look at the store."""
        self._then = then
        self._app = app.profiles.app("default")
        self._bell = asyncio.Event()
        self._working: dict[str, tuple[Task, asyncio.Task[None]]] = {}
        self._held_elsewhere: dict[str, datetime] = {}
        self._announcing: dict[str, asyncio.Task[None]] = {}
        self._telling: dict[str, asyncio.Task[None]] = {}
        self._pushing: dict[str, asyncio.Task[None]] = {}
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._background: dict[str, BackgroundJobs] = {}
        self._settings: list[object] = []
        self._looked: datetime | None = None
        self._handoff: Handoff | None = None
        self._trouble = ""

    def wake(self) -> None:
        self._bell.set()

    async def run(self) -> None:
        """Runs until cancelled. Tasks in progress are then left for the next daemon to go on with."""
        try:
            while True:
                self._bell.clear()
                wait = _SOON * 3
                with _logged("Cannot dispatch"):
                    wait = await self._tick_or_tell() - self._app.clock.now()
                with _logged("Cannot wake the gateway"):
                    self._then()
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait.total_seconds()):
                        await self._bell.wait()
        finally:
            for work in self._busy():
                work.cancel()
            await self.drain()

    async def _tick_or_tell(self) -> datetime:
        """With no database there is no inbox, so the desktop and the log are all that can tell the owner."""
        try:
            await self._app.store.health.latest()
        except StorageError as error:
            if str(error) != self._trouble:
                self._trouble = str(error)
                log.error("%s", error)
                await announce(Notification("Hestia has stopped working", str(error)))
            return self._app.clock.now() + _SOON * 3
        self._trouble = ""
        return await self.tick()

    async def tick(self) -> datetime:
        """Does all that is due, and returns when to look again."""
        app, store = self._app, self._app.store
        times: list[datetime | None] = [app.clock.now() + LONGEST_SLEEP]
        settings: list[object] = []
        await load_all_secrets(app)
        await self._follow_the_clock()
        for name in app.profiles.names():
            with _logged(f"Profile {name}"):
                settings.append(app.profiles.app(name).config.settings)
                times += await self._serve(app.profiles.app(name))
        # Work that paused at a cap tries again when any settings have changed.
        times.append(await store.tasks.lift_budget_holds(all=settings != self._settings))
        self._settings, now = settings, app.clock.now()

        self._held_elsewhere = {id: time for id, time in self._held_elsewhere.items() if time > now}
        most = app.config.settings.kanban.max_workers
        handed = self._handoff.count if self._handoff else 0
        tasks, later = await store.tasks.runnable(2 * most + len(self._held_elsewhere) + handed)
        if app.config.settings.cluster.temporal or any(map(label_of_task, tasks)) or self._handoff:
            from hestia.cluster.dispatch import Handoff

            self._handoff = self._handoff or Handoff(app)
            tasks, again = await self._handoff.share(tasks, set(self._working))
            times.append(now if self._handoff.count > handed else again)
        for task in tasks:
            if task.id not in self._held_elsewhere and self._has_room_for(task, most):
                self._working[task.id] = task, asyncio.create_task(self._work(task))
        return min(filter(None, [*times, later, *self._held_elsewhere.values()]))

    async def drain(self) -> bool:
        """Waits for the work in progress, and says whether there was any."""
        # Every tick starts these, so they are not work.
        looking = len(self._telling) + len(self._sending) + len(self._pushing)
        return len(await asyncio.gather(*self._busy(), return_exceptions=True)) > looking

    async def _follow_the_clock(self) -> None:
        """When it has gone back, or may have while no daemon ran, nothing is left waiting for its old time."""
        app, now = self._app, self._app.clock.now()
        if self._looked is None or now < self._looked - 2 * LONGEST_SLEEP:
            await app.store.health.rewind()
            for name in app.profiles.names():
                with _logged(f"Profile {name}"):
                    await rewind_jobs(app.profiles.app(name))
                    await note_readers(app.profiles.app(name))
            for background_jobs in self._background.values():
                background_jobs.look_again()
            self._held_elsewhere, self._settings, self._handoff = {}, [], None
        self._looked = now

    async def _serve(self, app: App) -> list[datetime | None]:
        name = app.home.profile
        next_job = await fire_due_jobs(app)
        if name not in self._announcing and await app.store.inbox.items(1, "announced"):
            self._announcing[name] = asyncio.create_task(self._announce(app))
        if name not in self._telling and await app.extensions.hears("card_change"):
            self._telling[name] = asyncio.create_task(self._tell(app))
        if name not in self._pushing and listeners_of(app):
            self._pushing[name] = asyncio.create_task(self._push(app))
        if name not in self._sending and app.config.settings.memory.outside:
            self._sending[name] = asyncio.create_task(self._send(app))
        if name not in self._background or self._background[name].app is not app:
            if former := self._background.get(name):  # Those of a deleted profile of this name.
                former.cancel()
            self._background[name] = BackgroundJobs(app, self.wake)
        return [next_job, *self._background[name].start_due()]

    def _busy(self) -> list[asyncio.Task[None]]:
        background_jobs = [work for own in self._background.values() for work in own.running.values()]
        others = [
            *background_jobs,
            *self._announcing.values(),
            *self._telling.values(),
            *self._sending.values(),
            *self._pushing.values(),
        ]
        others += self._handoff.work() if self._handoff else []
        return [*(work for _, work in self._working.values()), *others]

    def _has_room_for(self, task: Task, most: int) -> bool:
        others = [other for other, _ in self._working.values()]
        if any(other.session == task.session or (task.job and other.job == task.job) for other in others):
            return False
        if isinstance(task.spec, JobRun):
            # Jobs have places of their own, so that they are on time however full the board is.
            plain = task.spec.job.no_model and not task.spec.job.script
            return plain or sum(bool(other.job) for other in others) < most
        return task.id not in self._working and sum(not other.job for other in others) < most

    async def _work(self, task: Task) -> None:
        app, left = self._app, None
        try:
            with _logged(f"Task {task.id}"):
                if not task.profile:
                    task = await app.store.board.assign(task.id, await choose_profile(app, task), new_id(6))
                    if left := task if self._handoff else None:  # The next look decides where it runs.
                        return
                if task.profile not in app.profiles.names():
                    left = await self._hold_for_its_profile(task)
                elif left := await work_on(app.profiles.app(task.profile), task.id, Watcher()):
                    log.info("Task %s is %s", task.id, left.outcome or left.status)
        finally:
            if left is None:
                self._held_elsewhere[task.id] = app.clock.now() + _SOON
            del self._working[task.id]
            self.wake()

    async def _hold_for_its_profile(self, task: Task) -> Task | None:
        """The folder may be gone only for a moment, as in a restore, so nothing is given up."""
        if task.job:
            return None
        reason = f"The folder of the profile {task.profile} is missing."
        remedy = f"\nPut it back, or: hestia kanban edit {task.id} --assignee NAME. Then unblock it."
        notification = Notification(
            f"Waiting for you: {task.title}", reason + remedy, await self._app.store.log.label(task.session)
        )
        return await self._app.store.tasks.move(
            task.id, Move("blocked", reason, "stuck", notification=notification)
        )

    async def _tell(self, app: App) -> None:
        try:
            with _logged("Cannot tell of the board's changes"):
                await tell_of_cards(app)
        finally:
            del self._telling[app.home.profile]

    async def _send(self, app: App) -> None:
        try:
            with _logged(f"Profile {app.home.profile}"):
                await send_when_due(app)
        finally:
            del self._sending[app.home.profile]

    async def _push(self, app: App) -> None:
        try:
            with _logged("Cannot notify a browser"):
                await push_news(app)
        finally:
            del self._pushing[app.home.profile]

    async def _announce(self, app: App) -> None:
        try:
            with _logged("Cannot announce"):
                while items := await app.store.inbox.items(5, "announced"):
                    for item in items:
                        if not item.read:
                            await announce(item.notification)
                    await app.store.inbox.flag("announced", items[-1].id)
        finally:
            del self._announcing[app.home.profile]
