"""Durable work: cards, goals, job runs, swarms and turns in a room, under one state machine."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from hestia.core.channels import Readers
from hestia.core.labels import OWNER, Label

Status = Literal["triage", "todo", "ready", "running", "blocked", "done", "archived"]
Hold = Literal["ask", "paused", "stuck", "budget", "parents", "children", "imported"]
Outcome = Literal["succeeded", "failed", "cancelled"]

MOVES: dict[Status, tuple[Status, ...]] = {
    "triage": ("todo", "ready", "blocked", "done", "archived"),
    "todo": ("triage", "todo", "ready", "blocked", "done", "archived"),
    "ready": ("triage", "todo", "running", "blocked", "done", "archived"),
    "running": ("todo", "ready", "blocked", "done", "archived"),
    "blocked": ("triage", "todo", "ready", "blocked", "done", "archived"),
    "done": ("archived",),
    "archived": (),
}
OPEN: tuple[Status, ...] = ("triage", "todo", "ready", "running", "blocked")


class Check(Struct, frozen=True):
    """A condition that needs no model."""

    kind: Literal["file", "command"]
    target: str


class Goal(Struct, frozen=True, omit_defaults=True, tag="goal", tag_field="kind"):
    outcome: str
    sources: str = ""
    constraints: str = ""
    deliverable: str = ""
    subgoals: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    max_turns: int | None = None
    model: str | None = None
    serves: str = ""
    """The long-term goal that it is for, as the owner named it."""
    counted_from: int = 0
    """Turns that were used before the owner last resumed it."""


Anchor = Literal["owner", "zone", "moment"]
"""What a job's time keeps to when the owner's zone changes: the owner's clock, its own zone's, or no clock."""
CatchUp = Literal["once", "skip", "all"]


TriggerKind = Literal["mail", "no_mail", "calendar", "file", "page"]


class Trigger(Struct, frozen=True, omit_defaults=True):
    """The event that starts a job, in place of a time."""

    kind: TriggerKind
    match: str = ""
    """A mail search, words from an event's title, a folder or an address."""
    minutes: int = 0
    until: datetime | None = None


class Seen(Struct, frozen=True, omit_defaults=True):
    """Where the watch for a trigger stands."""

    keys: tuple[str, ...] = ()
    """Digests of what is no longer news."""
    not_before: datetime | None = None
    failing: datetime | None = None
    """Since when looking has failed."""
    told: bool = False


class Job(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    prompt: str
    schedule: str
    """The schedule in words."""
    rule: str
    """The schedule in its stored form, which `work.schedule` reads."""
    zone: str
    created: datetime
    memory: str = "none"
    catch_up: CatchUp = "once"
    deliver: str = "origin"
    """`inbox`, addresses parted by commas, or `origin` for wherever the owner is reached at the time."""
    model: str | None = None
    skills: tuple[str, ...] = ()
    script: str | None = None
    on_change: bool = False
    no_model: bool = False
    goal: bool = False
    action: str | None = None
    """An action whose result goes to the model, or with `no_model` to the owner. An empty one ends the run."""
    timeout: float = 1800
    label: Label = OWNER
    since: datetime | None = None
    """When its schedule was last set, if that was after it was made."""
    arguments: dict[str, Any] = {}
    """The action's."""
    toolsets: tuple[str, ...] | None = None
    urgent: bool = False
    on: str = ""
    """The label of the workers that run it."""
    readers: Readers | None = None
    """None until the daemon has looked, for a job that was imported or stored without them."""
    permanent: bool = False
    """Its script runs with no undo."""
    anchor: Anchor | None = None
    trigger: Trigger | None = None

    @property
    def is_reminder(self) -> bool:
        """It sends its own text, and runs nothing."""
        return self.no_model and not (self.script or self.action or self.trigger)


class JobState(Struct, frozen=True):
    job: Job
    next: datetime | None
    paused: bool = False
    invalid: str = ""
    """Why it cannot run, if it cannot."""


class JobRun(Struct, frozen=True, omit_defaults=True, tag="job", tag_field="kind"):
    job: Job
    """The job as it stood when it fired."""
    due: datetime
    late: bool = False
    goal: Goal | None = None
    manual: bool = False
    event: str = ""
    """What its trigger saw."""
    event_label: Label = OWNER


class Card(Struct, frozen=True, omit_defaults=True, tag="card", tag_field="kind"):
    body: str = ""
    label: Label = OWNER
    """That of its title and body."""
    goal: Goal | None = None
    """Set if a judge decides when it is done."""
    repository: str | None = None
    """Set if its folder is to be a git worktree of this repository."""
    timeout: float = 7200
    depth: int = 0
    """How many agents handed it on."""
    runs: tuple[tuple[str, float], ...] = ()
    """The runs whose caps it spends, with its share of each."""
    blackboard: str | None = None
    """The task whose comments it shares with its fellows."""
    verifies: bool = False
    """Its result must be a typed verdict."""
    damaged: str = ""
    """Why the stored task could not be read, where this card only stands in for it."""
    skills: tuple[str, ...] = ()
    deliver: str = ""
    """Where the owner is told of it, as for a notification."""
    on: str = ""
    """The label of the workers that may take it."""
    todo: str = ""
    """The id of the owner's to-do that it ticks when it is done."""


class Swarm(Struct, frozen=True, omit_defaults=True, tag="swarm", tag_field="kind"):
    goal: str
    workers: tuple[tuple[str, str], ...] = ()
    """Profiles and their parts, where the owner chose them. Otherwise the orchestrator does."""
    verifier: str = ""
    synthesizer: str = ""
    reworks: int = 2


class RoomTurn(Struct, frozen=True, omit_defaults=True, tag="room", tag_field="kind"):
    room: str
    runs: tuple[tuple[str, float], ...] = ()
    """Set for the answer to one agent's message, which spends that agent's caps and calls on nobody."""
    then: tuple[str, ...] = ()
    """The members who answer after this one, in order."""


Spec = Goal | JobRun | Card | Swarm | RoomTurn


class Task(Struct, frozen=True):
    id: str
    title: str
    session: str
    spec: Spec
    created: datetime
    updated: datetime
    status: Status = "ready"
    hold: Hold | None = None
    """Why it waits. For `parents` and `children` it is in todo, and goes on by itself.

    An `imported` card stays in ready or todo, and nothing starts it until the import is released."""
    outcome: Outcome | None = None
    result: str = ""
    """What it produced, or the reason why it stopped."""
    failures: int = 0
    stalls: int = 0
    """Takeovers in a row that found no progress since the one before."""
    not_before: datetime | None = None
    profile: str = ""
    """Who works on it. Empty while a card is unassigned."""
    priority: int = 0
    due: datetime | None = None
    serves: str = ""
    """The long-term goal that it works towards: a note's path in the vault."""
    spawned_by: str | None = None
    """The session that waits for it."""
    creator: str = ""
    """The profile whose inbox hears of it."""
    ended: datetime | None = None
    """When it was first done or archived."""

    @property
    def goal(self) -> Goal | None:
        if isinstance(self.spec, JobRun | Card):
            return self.spec.goal
        return self.spec if isinstance(self.spec, Goal) else None

    @property
    def job(self) -> str | None:
        """The job that it is a run of."""
        return self.spec.job.id if isinstance(self.spec, JobRun) else None


class Notification(Struct, frozen=True):
    """A message for the owner."""

    title: str
    text: str
    label: Label = OWNER
    to: str = ""
    """Besides the inbox: addresses parted by commas, nothing for the home chat, or `inbox` for nowhere."""
    urgent: bool = False
    asks: bool = False
    """It tells of a request, which a chat is sent by itself."""
    readers: Readers = ()
    """Those of its addresses that a task's result is meant for although others read them."""


def origin_of(spec: Spec) -> str:
    named = spec.job.deliver if isinstance(spec, JobRun) else getattr(spec, "deliver", "")
    return "" if named == "origin" else named


def reminder_of(task: Task) -> Job | None:
    """The job, if this is a plain reminder that has come."""
    job = task.spec.job if isinstance(task.spec, JobRun) else None
    return job if job and job.is_reminder and task.outcome == "succeeded" else None


def label_of_task(task: Task) -> str:
    spec = task.spec
    return spec.job.on if isinstance(spec, JobRun) else spec.on if isinstance(spec, Card) else ""


class Move(Struct, frozen=True):
    """A task's change of status, with all that must be committed together with it."""

    status: Status
    result: str = ""
    hold: Hold | None = None
    outcome: Outcome | None = None
    not_before: datetime | None = None
    failed: bool = False
    """Counts one more failed attempt."""
    notification: Notification | None = None


class InboxItem(Struct, frozen=True):
    id: int
    time: datetime
    notification: Notification = field(name="letter")
    task: str | None
    read: bool


class Occurrence(Struct, frozen=True):
    """One time at which a job was due."""

    job: str
    name: str
    due: datetime
    task: Task | None
    """None when it was missed."""
    delivered: bool
