"""An action is a typed function that declares its effects. Commands, routes and tools are made from it."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Protocol, TypeVar

import msgspec
from msgspec import Struct, field

from hestia.app.arguments import Parameter, error_in_words, explained, normalized, parameters_of
from hestia.config.config import Config
from hestia.core.forms import FillIn, OpenForms
from hestia.core.grants import FULL, ApprovalRequest, Effect, Grant, Permit
from hestia.core.labels import OWNER, Label
from hestia.core.ports.services import Daemon, Models
from hestia.core.ports.store import Store
from hestia.core.stream import Emit, Listeners, discard
from hestia.core.tasks import Task
from hestia.lib.children import Children
from hestia.lib.clock import Clock
from hestia.lib.errors import Refused
from hestia.lib.home import Home, default_root

Caller = Literal["cli", "chat", "api", "model", "job"]
"""The interface that a call came through. `chat` is a slash command, and `job` a schedule that the owner made."""

OWNER_INTERFACES: tuple[Caller, ...] = ("cli", "chat", "api")
MODEL: tuple[Caller, ...] = ("model",)


HookEvent = Literal[
    "on_session_start", "on_session_end", "pre_tool_call", "post_tool_call", "reply", "card_change"
]


class Extensions(Protocol):
    """A profile's plugins and shell hooks."""

    async def load(self) -> None:
        """Inspects plugins that have changed, off the event loop. Until then, their actions stay as they were."""

    async def load_changes(self) -> None:
        """The same, but only if their actions have been wanted before."""

    async def hears(self, event: HookEvent) -> bool: ...

    async def tell(self, context: "Context", event: HookEvent, **details: Any) -> None:
        """Failures are reported and go no further. Before a tool call, a refusal raises Forbidden."""

    async def supplies(self, kind: str) -> list[str]:
        """The names of the plugins' channels, or of their memory providers."""

    async def ask(
        self, context: "Context", kind: str, name: str, method: str, seconds: float, **arguments: Any
    ) -> Any:
        """Calls a method of one of those. Raises HestiaError."""


class Runner(Protocol):
    """Works on tasks in this process, for an owner who is waiting."""

    async def attend(self, app: "App", task: str) -> Task | None:
        """Returns when the task has ended or needs the owner. None if another process has it."""

    async def see_through(self, app: "App", spawner: str) -> ApprovalRequest | Task | None:
        """Returns when all that was spawned has ended, or with what the owner must deal with first."""


class App(Struct, frozen=True):
    """One profile's Hestia, as `main` wires it."""

    home: Home
    config: Config
    clock: Clock
    store: Store
    models: Models
    daemon: Daemon
    actions: "ActionDirectory"
    profiles: "ProfileDirectory"
    extensions: Extensions
    runner: Runner
    has_usable_channel: Callable[["App"], bool]
    sections: tuple["Section", ...]
    context_providers: tuple["ContextProvider", ...] = ()
    background_jobs: tuple[str, ...] = ()
    """Each names a `BackgroundJob` as `module:function`, so that only the daemon loads it."""
    children: Children = field(default_factory=lambda: Children(default_root() / "logs"))
    """Helper processes, which all profiles share."""
    listeners: Listeners = field(default_factory=Listeners)
    forms: OpenForms = field(default_factory=OpenForms)


class ActionDirectory(Protocol):
    """Every action of a profile. `app/registry.py` implements it."""

    @property
    def verbs(self) -> tuple[str, ...]: ...

    @property
    def tools(self) -> tuple[str, ...]: ...

    @property
    def everyday(self) -> tuple[str, ...]: ...

    def get(self, name: str) -> "Action": ...

    def under(self, verb: str) -> dict[str, "Action"]: ...

    def modules(self, verb: str) -> list[ModuleType]: ...

    def supplied(self) -> Mapping[str, "Action"]: ...

    def toolset(self, name: str) -> str: ...

    def deferrable(self, name: str) -> bool: ...

    async def discover(self, context: "Context", name: str = "") -> list[str]: ...


class ProfileDirectory(Protocol):
    """The profiles of one home, which one process serves together."""

    def names(self) -> list[str]: ...

    def app(self, name: str) -> App:
        """Raises NotFound, naming those that exist."""


AddressOrigin = Literal["owner", "known", "hit", "reader", "link"]
"""The owner wrote it; it was fetched before; a search found it; the link reader opened it; or outside text holds it."""


class Links(Protocol):
    """The web addresses that a run was given, as against those that its model composed."""

    def saw(self, tool: str, text: str) -> None:
        """Takes in a result that the log will not hold, such as one of a script's calls."""

    def origin(self, address: str) -> AddressOrigin | None: ...

    def admits(self, fetch: Effect) -> bool:
        """Whether this fetch would tell a site nothing that outside text could have asked for."""

    async def recall(self, address: str) -> None:
        """For one that is not known, also takes in those that the owner gave in their latest other conversations."""

    async def prepare(self, context: "Context", fetch: Effect) -> None:
        """For a link, has the link reader follow those that the request needs."""

    def showing(self, page: str) -> None:
        """Takes in the whole text of the page that the browser has open."""

    def scrolled(self, down: bool) -> None:
        """Raises Refused for a move that a page could read a secret from."""

    def took(self, fetch: Effect) -> None: ...

    def batch(self, address: str) -> tuple[str, tuple[str, ...], bool]:
        """The address as it was given, all that must be loaded with it, and whether to load them afresh."""


class CallLog(Protocol):
    """The log of the run that a model's call belongs to."""

    @property
    def turn(self) -> int:
        """The number of the message that is being answered."""

    def allowed(self, reason: str) -> int:
        """How many calls with effects the gate has allowed for this reason, for that message."""

    def approved(self) -> list[Effect]:
        """The folders, and the sites in the browser, that the owner has approved for that message."""

    def source_of(self, text: str) -> str:
        """Empty if the owner's message holds these very words. It names a source only if one was read for that."""

    async def open_named_folders(self) -> None:
        """Counts the folders that the message itself asks to change as approved."""

    def noted(self, what: str) -> str:
        """The latest note of this kind, or nothing."""

    async def note(self, what: str, value: str, label: Label) -> None: ...

    async def forget(self, mask: Callable[[str], str]) -> None:
        """Reads the log again after an erasure. What the run adds from now on passes through `mask`."""

    async def step(self, context: "Context", name: str, arguments: Mapping[str, Any]) -> str:
        """Calls another tool through the gate, and marks the context. A call that would wait is refused."""


class Context(Struct):
    """Who calls an action, and from where. The interface fills it in; an argument never does."""

    app: App
    caller: Caller
    folder: Path
    """Relative paths start here, and it is the one folder that a run may change without asking."""
    grant: Grant = FULL
    session: str | None = None
    label: Label = OWNER
    """The label of all that the caller has read. What the action writes or returns inherits it."""
    permits: tuple[Permit, ...] = ()
    revealed: tuple[str, ...] = ()
    """Hidden paths that the owner has opened for this very call."""
    without_undo: bool = False
    """The owner has agreed that this very call's command may run where it cannot be undone."""
    decided: bool = False
    """The owner has confirmed this very call, which is theirs to decide."""
    at_terminal: bool = False
    emit: Emit = discard
    owner_said: str = ""
    """The owner's own message that a model is answering."""
    source: str = ""
    """In a marked run, where the latest outside text came from, in words for the owner."""
    window: int = 10**6
    """The tokens that the model can take. What it is given shrinks with a small window."""
    call: str = ""
    """Names the model's call, and is the same if it is run again. A script's steps add `#N` to it."""
    runs: tuple[tuple[str, float], ...] = ()
    """The runs that its model calls count towards, each with its share of the cap for a run."""
    links: Links | None = None
    origin: str = ""
    """The chat that it runs in, or where its results go. Work that it starts reports there too."""
    read_outside: bool = False
    """Whether this very call has."""
    call_log: CallLog | None = None
    at_screen: bool = False
    """The owner is in the dashboard or the panels, where nothing can prompt as at a terminal."""
    owners_browser: bool = False
    """The call comes from a browser that the default profile has signed in, whichever profile it acts as."""
    turn: int = 0
    """The number of the message that asked for this call, if that may no longer be the latest."""
    system: str = ""
    """For a context provider, the session's system prompt. It is empty before that has been made."""
    fill_in: FillIn | None = None
    """How this interface asks for a secret. Without it, the owner gets a one-time page."""

    @property
    def in_person(self) -> bool:
        """The owner is there, as they are not for a script."""
        return self.at_terminal or self.at_screen

    def mark(self, label: Label) -> None:
        """Records that the action has read text with this label."""
        self.label |= label
        self.read_outside |= label.marked

    def cap(self, characters: int, window: int) -> int:
        """A cap that is meant for a window of this many tokens, cut down in step for a smaller one."""
        return characters * min(self.window, window) // window


Section = Callable[[Context, bool], Awaitable[str]]
"""Gives one part of a new session's system prompt. The flag asks for the form for a very small model."""
ContextProvider = Callable[[Context, str], Awaitable[str]]
"""Gives text that travels with a message, outside the cached prefix, or nothing."""
BackgroundJob = Callable[[App], Awaitable[datetime | None]]
"""Deferred work for the daemon. It does what is due, keeps its place in the store, and says when to return."""


class Question(Exception):
    """Raised by an action that cannot go on without the owner's answer, which becomes its result."""


class Delegated(Exception):
    """Raised by an action that waits for tasks which it spawned. It is run again when they have ended."""


Handler = Callable[..., Awaitable[Any]]
Effects = Iterable[Effect] | Callable[..., Iterable[Effect] | Awaitable[Iterable[Effect]]]
"""What a call does: fixed effects, or `def effects(context, *, …)`, which names the arguments that it needs."""
H = TypeVar("H", bound=Handler)


class Action:
    schema: dict[str, Any] | None = None
    """The JSON Schema of a tool that is described elsewhere. Ours come from their signatures."""
    toolset = ""
    """That of a supplied tool: `mcp-SERVER` or `plugin-NAME`."""
    label = OWNER
    """That of its description."""
    preview: Handler | None = None
    """Takes the same arguments, and says what the call would do."""
    plan: Handler | None = None
    """The same for a call that the owner decides. It is shown with the request, and may refuse the call."""
    kind_of: Callable[[Context, Mapping[str, Any]], object] | None = None
    """What two calls must agree in for one to stand in for the other, where no argument says so."""

    def __init__(
        self,
        name: str,
        run: Handler,
        effects: Effects,
        callers: tuple[Caller, ...],
        show: Callable[[Any], str],
        offered: Callable[[Context], bool] | None,
    ) -> None:
        self.name = name
        self.run = run
        self.callers = callers
        self.show = show
        self.offered = offered
        self.doc = inspect.cleandoc(run.__doc__ or "")
        self.declared_effects = effects

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.run).parameters.values())[1:]

    @cached_property
    def effects_parameters(self) -> list[inspect.Parameter]:
        if not callable(self.declared_effects):
            return []
        return list(inspect.signature(self.declared_effects).parameters.values())[1:]

    @cached_property
    def arguments(self) -> type[Struct]:
        fields: list[Any] = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in self.parameters
        ]
        # A trailing underscore lets a parameter be named for a keyword, as in `from_`.
        names = {p.name: p.name.rstrip("_") for p in self.parameters}
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True, rename=names)

    @cached_property
    def takes(self) -> dict[str, Parameter]:
        return parameters_of(self.arguments)

    def normalize(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as they will be used, which is also how hooks and the owner must see them."""
        if self.callers == MODEL:
            return normalized(self.name, self.takes, arguments)
        # Forms write null for what they leave out.
        return {name: value for name, value in arguments.items() if value is not None}

    def validate(self, arguments: Mapping[str, Any]) -> Struct:
        given = self.normalize(arguments)
        try:
            parsed = msgspec.convert(given, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            if self.callers == MODEL:
                raise Refused(explained(self.name, self.takes, given, error_in_words(error))) from None
            names = ", ".join(self.arguments.__struct_encode_fields__) or "no arguments"
            raise Refused(f"{self.name}: {error_in_words(error)}. It takes {names}.") from None
        if any(isinstance(value, int) and abs(value) > 2**53 for value in msgspec.structs.astuple(parsed)):
            raise Refused(f"{self.name}: that number is too large.")
        return parsed

    async def effects(self, context: Context, arguments: Struct) -> tuple[Effect, ...]:
        """What this call would do. Raises Forbidden if that is past a hard limit."""
        if not callable(self.declared_effects):
            return tuple(self.declared_effects)
        given = msgspec.structs.asdict(arguments)
        if not any(p.kind is p.VAR_KEYWORD for p in self.effects_parameters):
            given = {p.name: given[p.name] for p in self.effects_parameters}
        found = self.declared_effects(context, **given)
        return tuple(await found if isinstance(found, Awaitable) else found)


def action(
    name: str,
    effects: Effects,
    *,
    callers: tuple[Caller, ...] = OWNER_INTERFACES,
    show: Callable[[Any], str] = str,
    offered: Callable[[Context], bool] | None = None,
    preview: Handler | None = None,
    plan: Handler | None = None,
    kind_of: Callable[[Context, Mapping[str, Any]], object] | None = None,
) -> Callable[[H], H]:
    """Declares `async def run(context, …)` as an action. It returns its result and never prints.

    Parameters before `*` are a command's positional arguments and the rest are its options; `about`
    describes one. `show` turns the result into plain text for people and for the model. The model sees
    only actions whose callers name it, and of those only the ones that are `offered` to its session.
    """

    def declare(run: H) -> H:
        declared = vars(run)["action"] = Action(
            name=name, run=run, effects=effects, callers=callers, show=show, offered=offered
        )
        declared.preview, declared.plan, declared.kind_of = preview, plan, kind_of
        return run

    return declare


def about(description: str, **limits: Any) -> msgspec.Meta:
    """Describes a parameter, inside `Annotated`, for help pages and tool schemas."""
    return msgspec.Meta(description=description, **limits)


def also(*names: str) -> msgspec.Meta:
    """Gives a tool's parameter, inside `Annotated`, the names that models know it by from other agents."""
    return msgspec.Meta(extra={"aliases": names})


UNLISTED = msgspec.Meta(extra_json_schema={"unlisted": True})
"""Keeps a rare parameter, inside `Annotated`, out of a tool's schema. A result teaches it when it is needed."""
