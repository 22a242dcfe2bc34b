"""A profile as a worker sees it: the hub's state and rules, with this machine's tools, sandbox and keys."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from hestia.app.actions import App, Context, HookEvent
from hestia.cluster.coordinator import MODELS, RULES
from hestia.cluster.link import Line
from hestia.cluster.mirror import Mirror
from hestia.cluster.wire import Brief, Desk
from hestia.config.config import Config
from hestia.config.policy import Policy
from hestia.config.settings import Settings
from hestia.core.events import Body, CallStarted, Claim, Event, ScriptRan, Session
from hestia.core.labels import OUTSIDE, PRIVATE, Label
from hestia.core.messages import ToolResult, UserMessage
from hestia.core.ports.board import Post
from hestia.core.ports.store import Store
from hestia.core.skills import Skill
from hestia.core.tasks import Move, Task
from hestia.lib.errors import NotFound
from hestia.lib.home import Home
from hestia.lib.masks import masked_all
from hestia.memory.provider import prefetch
from hestia.models.catalog import Catalog

_BRIEF_SECONDS = 5


class _Borrowed(Home, frozen=True):
    """The profile has no folder here, so this machine's own serves."""

    @property
    def folder(self) -> Path:
        return self.root

    @property
    def borrowed(self) -> bool:
        return True


class _Rules(Config):
    def __init__(self, remote: "RemoteApp", profile: str) -> None:
        super().__init__(remote.local.home, lambda _: None)
        self._remote, self._profile = remote, profile
        self._merged: tuple[object, Settings] = (None, Settings())

    @property
    def settings(self) -> Settings:
        own, hubs = super().settings, self._remote.brief.settings[self._profile]
        if self._merged[0] != (own, hubs):
            names = RULES if own.model.provider else (*RULES, *MODELS)
            self._merged = (own, hubs), replace(own, **{name: getattr(hubs, name) for name in names})
        return self._merged[1]

    @property
    def policy(self) -> Policy | None:
        return self._remote.brief.policy


class _HubsDaemon:
    """The hub runs, and wakes itself when a call changes something."""

    def running(self) -> bool:
        return True

    def info(self) -> None: ...

    def wake(self) -> None: ...

    async def start(self) -> None: ...

    async def stop(self) -> None: ...

    def order(self, what: Literal["stop", "restart"]) -> None: ...


async def _free(id: str) -> tuple[None, int]:
    """The hub chooses the conversation in which another profile answers."""
    return None, 0


class RemoteApp:
    """One run's stay on this worker. It is also that run's profiles and extensions."""

    def __init__(self, local: App, line: Line, brief: Brief, root: Path, worker: str) -> None:
        self.local, self.brief, self._line, self._worker = local, brief, line, worker
        self._desk: Desk = line.part("hub")
        self.mirror = Mirror(root, self._desk, local.store)
        self._briefed = time.monotonic()
        self._whole = True
        self._attached: set[str] = set()
        self._apps: dict[str, App] = {}
        own: dict[str, Any] = {
            "files": local.store.files,
            "trash": local.store.trash,
            "log": line.part("log", get=self._session, append=self._append, renew=self._renew, holder=_free),
            "tasks": line.part("tasks", claim=self._claim, settle=self._settle),
            "board": line.part("board", thread=self._thread),
            "skills": line.part("skills", all=self._skills, read=self._read_skill),
        }
        self._store = Store(**{name: own.get(name) or line.part(name) for name in Store.__struct_fields__})

    def names(self) -> list[str]:
        return list(self.brief.settings)

    def app(self, name: str) -> App:
        if name not in self.brief.settings:
            raise NotFound(f"There is no profile {name!r}. The profiles are: {', '.join(self.names())}.")
        if name not in self._apps:
            config, home = _Rules(self, name), _Borrowed(self.local.home.root, name)
            self._apps[name] = replace(
                self.local,
                home=home,
                config=config,
                store=self._store,
                models=Catalog(config),
                daemon=_HubsDaemon(),
                profiles=self,
                extensions=self,
                context_providers=tuple(
                    self._prefetch if one is prefetch else one for one in self.local.context_providers
                ),
            )
        return self._apps[name]

    async def close(self) -> None:
        for app in self._apps.values():
            await app.models.close()
        await self.mirror.discard()

    async def load(self) -> None:
        """Plugins run only on the hub."""

    async def load_changes(self) -> None: ...

    async def hears(self, event: HookEvent) -> bool:
        return event in self.brief.heard

    async def tell(self, context: Context, event: HookEvent, **details: Any) -> None:
        """The hub's hooks and plugins guard a run wherever it is."""
        if event in self.brief.heard:
            await self._desk.tell(
                event, {name: masked_all(one) for name, one in details.items()}, context.label
            )

    async def supplies(self, kind: str) -> list[str]:
        return []

    async def ask(
        self, context: Context, kind: str, name: str, method: str, seconds: float, **arguments: Any
    ) -> Any:
        raise NotFound(f"The plugin {name} runs only on the hub.")

    async def _prefetch(self, context: Context, message: str) -> str:
        if text := context.app.config.settings.memory.outside and await self._desk.prefetch(message):
            context.mark(OUTSIDE | PRIVATE)
        return text

    async def _claim(self, id: str) -> tuple[Task, Claim] | None:
        taken: tuple[Task, Claim] | None = await self._line.call("tasks.claim", id)
        self._line.claim = taken[1] if taken else None
        return taken

    async def _session(self, id: str) -> Session:
        session: Session = await self._line.call("log.get", id)
        if not (self._line.claim and session.id == self._line.claim.session):
            return session
        if not self.mirror.folder.exists():
            self._whole = await self.mirror.bring()
        return replace(session, folder=str(self.mirror.folder))

    async def _append(
        self, claim: Claim, after: int, entries: Sequence[tuple[Body, Label]], sync: bool = True
    ) -> list[Event]:
        entries = [(await self._completed(body, label, sync), label) for body, label in entries]
        began = time.monotonic()
        events: list[Event] = await self._line.call("log.append", claim, after, entries, sync)
        # An effect follows. If this process stood still meanwhile, another worker may have the run by now.
        stood_still = time.monotonic() - began > self._line.link.lease / 3
        if stood_still and any(isinstance(body, CallStarted) for body, _ in entries):
            await self._line.call("log.renew", claim)
        return events

    async def _completed(self, body: Body, label: Label, had_effect: bool) -> Body:
        if isinstance(body, UserMessage):
            where = (
                f"You run on the machine {self._worker}, in a copy of your folder: use relative paths for it."
            )
            short = "" if self._whole else " The copy lacks files that hold a key or did not fit."
            return replace(body, context=f"{body.context}\n\n{where}{short}".strip())
        if not (had_effect and isinstance(body, ToolResult | ScriptRan)):
            return body
        if not (problems := await self.mirror.send(label.marked)) or not isinstance(body, ToolResult):
            return body
        left = f"\n[Not copied to the hub as they are in {self.mirror.folder} on {self._worker}: "
        return replace(body, text=body.text + left + " ".join(problems[:10]) + "]")

    async def _settle(self, id: str, claim: Claim, move: Move) -> Task:
        await self.mirror.send(False)  # A background command may have written since the last result.
        task: Task = await self._line.call("tasks.settle", id, claim, move)
        return task

    async def _renew(self, claim: Claim) -> None:
        await self._line.call("log.renew", claim)
        if time.monotonic() - self._briefed > _BRIEF_SECONDS:
            brief, self._briefed = await self._desk.brief(), time.monotonic()
            if msgspec.json.encode(brief) != msgspec.json.encode(self.brief):
                self.brief = brief

    async def _thread(self, thread: str) -> list[Post]:
        posts: list[Post] = await self._line.call("board.thread", thread)
        if new := {post.attachment for post in posts if post.attachment} - self._attached:
            self._attached |= new
            if new - self.mirror.attachments.keys():
                await self.mirror.bring_attachments()
        return [
            replace(post, attachment=self.mirror.attachments.get(post.attachment or "")) for post in posts
        ]

    async def _skills(self, recent: bool = False) -> list[Skill]:
        skills: list[Skill] = await self._line.call("skills.all", recent)
        return [replace(one, path=str(self.mirror.root / "skills" / one.name / "SKILL.md")) for one in skills]

    async def _read_skill(self, skill: Skill, file: str = "") -> tuple[str, list[str], Label]:
        found: tuple[str, list[str], Label] = await self._line.call("skills.read", skill, file)
        if found[1]:
            await self.mirror.bring_skill(skill.name)
        return found
