"""Scheduled jobs, and a form that shows when a new one would fire while it is typed."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input, Static

from hestia.interfaces.terminal.rows import plain
from hestia.interfaces.tui.widgets import Bindings, Panel, Row, Rows, just_after
from hestia.lib.clock import spell
from hestia.lib.errors import HestiaError
from hestia.lib.text import shorten
from hestia.schedules.views import JobView, RunView


def _row(job: JobView) -> Row:
    waits = "watching" if job.watches else "over"
    state = job.invalid or ("paused" if job.paused else f"next {spell(job.next)}" if job.next else waits)
    name = plain(shorten(job.name, 70), "bold")
    return job.id, Text.assemble(
        name, plain(f"  {state}", "cyan" if job.next else "yellow"), plain(f"\n  {job.schedule}")
    )


class Jobs(Rows):
    BINDINGS: ClassVar[Bindings] = [
        ("a", "app.focus('when')", "Add"),
        ("p", "job('pause')", "Pause/resume"),
        ("r", "job('run')", "Run now"),
        ("x", "job('remove')", "Remove"),
    ]

    def action_job(self, what: str) -> None:
        if self.chosen and not just_after(self.jumped):
            self.query_ancestor(Panel).action_do(what)


class SchedulesPanel(Panel):
    BINDINGS: ClassVar[Bindings] = [Binding("escape", "app.focus('jobs')", show=False)]

    def compose(self) -> ComposeResult:
        self._list, self._preview = Jobs(id="jobs"), Static(id="preview")
        self._when = Input(placeholder="When, such as: every weekday at 8", id="when", compact=True)
        self._what = Input(placeholder="What to do then", compact=True)
        self._list.border_title = "Jobs"
        with Vertical(id="new") as form:
            form.border_title = "New job"
            yield from (self._when, self._what, self._preview)
        yield self._list

    async def load(self) -> None:
        self._jobs: dict[str | None, JobView] = {job.id: job for job in await self.call("cron.list")}
        self._list.show([*map(_row, self._jobs.values())] or [(None, Text("Nothing is scheduled. Press a."))])
        warning = next((job.warning for job in self._jobs.values() if job.warning), "")
        self._list.border_subtitle = plain(warning, "yellow")

    def unsent(self) -> list[str]:
        return [*super().unsent(), f"{self._when.value} {self._what.value}"]

    async def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._when:
            with self.reporting():
                self._preview.update(await self._firings(event.value) if event.value.strip() else "")

    async def _firings(self, schedule: str) -> Text:
        try:
            preview = await self.call("cron.preview", schedule=schedule)
        except HestiaError as error:
            return plain(str(error), "yellow")
        return plain(self.in_words("cron.preview", preview), "green")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._when:
            self._what.focus()
        else:
            self.action_do("create")

    async def do_create(self) -> None:
        when, what = self._when.value, self._what.value
        if not (job := await self.call_confirming("cron.create", schedule=when, prompt=what)):
            return
        if (when, what) == (self._when.value, self._what.value):
            self._when.value = self._what.value = ""
        await self.load()
        self._list.highlighted = self._list.get_option_index(job.id)
        self._list.focus()

    async def do_open(self) -> None:
        job = self._jobs[self._list.chosen]
        runs = self.in_words("cron.runs", await self.call("cron.runs", id=job.id, limit=20))
        await self.ask(
            "\n\n".join(filter(None, (f"{job.name}\n{job.schedule}", job.prompt, job.script, runs)))
        )

    async def do_pause(self) -> None:
        job = self._jobs[self._list.chosen]
        await self.call("cron.resume" if job.paused else "cron.pause", id=job.id)
        await self.load()

    async def do_run(self) -> None:
        job = self._jobs[self._list.chosen]
        self.tell(f"Running {job.name}.")
        run: RunView = await self.call("cron.run", id=job.id)
        if run.status == "failed":
            self.tell(shorten(f"{job.name} failed. {run.output}", 300), "error")
        else:
            self.tell(shorten(self.in_words("cron.run", run), 300))

    async def do_remove(self) -> None:
        job = self._jobs[self._list.chosen]
        if await self.ask(f"Remove “{job.name}”?", {"y": "remove"}):
            await self.call("cron.remove", id=job.id)
