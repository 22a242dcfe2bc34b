"""What a call would do, what a run may do, and the requests that wait for the owner."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from hestia.core.channels import Readers
from hestia.core.labels import FOR_READERS, OWNER, PRIVATE, Label
from hestia.lib.errors import Refused

EffectKind = Literal[
    "read",  # Changes nothing, so it is safe to run again after a crash.
    "write",  # Changes a file in the run's folder. The old version is kept.
    "write_elsewhere",  # Changes a file outside that folder.
    "reveal",  # Opens a hidden path, or an application's data, outside that folder.
    "run",  # Runs code in the sandbox, with no network.
    "run_network",  # Runs code in the sandbox, with the network.
    "run_unconfined",  # Runs code on a machine that has no sandbox.
    "run_permanent",  # Runs code whose changes to files cannot be undone.
    "fetch",  # Gets a web address. The address itself is all that leaves.
    "query",  # Asks a service that the owner set up, such as a search provider, and changes nothing there.
    "lookup",  # Asks such a service, which may pass the arguments on to any other place.
    "send",  # Reaches someone else, or changes something elsewhere: a mail, a form, a write through MCP.
    "triage",  # Moves, flags or drafts mail. It reaches nobody, and can be undone.
    "recall",  # Reads a layer of personal memory.
    "remember",  # Changes a layer of personal memory that enters every prompt.
    "record",  # Changes a layer that is only searched. What is written keeps its label.
    "instruct",  # Changes standing instructions: the identity, project files, schedules.
    "grant",  # Opens personal memory to a job.
    "spawn",  # Adds tasks whose ids follow from the call, so it too is safe to run again.
    "inspect",  # Reads Hestia's own state, such as its settings or its spending.
    "decide",  # Is for the owner to decide each time, whatever the permits and the approval mode.
    "control",  # Approves, grants, or changes settings or tasks. For the owner alone.
]

PERSONAL_LAYERS = ("notes", "facts", "lessons", "conversations", "vault")


class Effect(Struct, frozen=True):
    kind: EffectKind
    target: str = ""
    """The path, the command, the memory layer, the address, or a destination as `kind:name`."""
    detail: str = ""
    """For a `send`, what the owner needs to know that the call's arguments do not show. For a
    `run_permanent`, where it runs. For a change to a to-do, a job or an event, what that is called."""
    inert: Literal["add", "change"] | None = None
    """It adds or changes something that only the owner reads and that steers no run, such as a plain reminder."""
    cached: bool = False
    """For a `fetch`: it reads pages that were loaded together, so no site learns which of them was wanted."""


READ = Effect("read")
CONTROL = Effect("control")


def in_words(effects: Iterable[Effect]) -> str:
    return "; ".join(f"{effect.kind} {effect.target}".strip() for effect in effects)


def in_its_place(command: Effect) -> str:
    """What a permit to run it with no undo names. The same words destroy other files somewhere else."""
    return f"{command.target} (in {command.detail})"


class Grant(Struct, frozen=True, omit_defaults=True):
    """What a session may touch, fixed when it begins."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """Layers of personal memory."""
    instructs: bool = False
    """Whether it may change standing instructions."""
    job: str | None = None
    """The job whose past runs it may read."""
    duty: Literal["verify", "helper"] | None = None
    """A verifier must give a verdict. A last helper cannot hand work on again."""
    toolsets: tuple[str, ...] | None = None
    """The only toolsets that it has, and that work which it hands on has. None for all of the profile's."""
    public: bool = False
    """Others read its replies, as in a group or with a guest. Nothing private can enter it."""
    person: str = ""
    """The one guest that it is with, as `channel:id`."""
    aired: bool = False
    """Its result goes to a chat that others may read."""
    readers: Readers = ()
    """Those chats."""
    shared: tuple[str, ...] = ()
    """What the owner has opened to the others who read it: `identity`, and skills by name."""

    @property
    def label(self) -> Label:
        """That of what its run begins with."""
        if self.public:
            return OWNER
        return FOR_READERS if self.aired else PRIVATE

    @property
    def reads_core(self) -> bool:
        return not (self.public or self.aired)

    @property
    def reads_all(self) -> bool:
        return set(self.reads) >= set(PERSONAL_LAYERS)

    def within(self, parent: "Grant") -> bool:
        return (
            set(self.reads) <= set(parent.reads)
            and set(self.writes) <= set(parent.writes)
            and self.instructs <= parent.instructs
        )


FULL = Grant(PERSONAL_LAYERS, PERSONAL_LAYERS, instructs=True)
GUEST = Grant(toolsets=("web",), public=True)


def memory_grant(text: str) -> Grant:
    """Reads `none`, `read`, `write`, or either of those by layer: `read:notes,vault`."""
    level, _, named = text.strip().lower().partition(":")
    layers = tuple(name.strip() for name in named.split(",")) if named else PERSONAL_LAYERS
    if level not in ("none", "read", "write") or not set(layers) <= set(PERSONAL_LAYERS):
        raise Refused(
            f"{text!r} is not a memory grant. Use none, read or write, "
            f"or name layers ({', '.join(PERSONAL_LAYERS)}) as in read:notes."
        )
    return Grant(layers if level != "none" else (), layers if level == "write" else ())


class Permit(Struct, frozen=True):
    """A standing yes from the owner."""

    id: str
    kind: Literal[
        "command", "permanent", "prefix", "path", "trust", "distrust", "host", "destination", "reveal"
    ]
    """One exact command; that command with no undo, in one place; commands that begin so; writes under a path;
    the answer about a folder; fetches from a host, or from one page of it with any query; sending to a
    destination; or reading a hidden path."""
    target: str
    session: str | None = None
    """None when it holds in every session."""


class ApprovalRequest(Struct, frozen=True):
    """Something that waits for the owner. It is a row, so it outlives the process that asked."""

    id: str
    kind: Literal["approval", "staged", "question"]
    """An approval or a question holds its run up. A staged change does not, and applies when approved."""
    session: str
    call: str
    """Names the one call that it covers."""
    action: str
    arguments: dict[str, Any]
    reason: str
    created: datetime
    effects: tuple[Effect, ...] = ()
    label: Label = OWNER
    state: Literal["open", "approved", "denied", "answered"] = "open"
    answer: str = ""
    profile: str = ""
    """The store fills it in."""
    doubt: str | None = None
    """What follows the request's sentence, such as where an address came from. None for `reason`."""
    plan: str = ""
    """What the call would do, as it was worked out when the owner was asked."""
