"""A throw-away home for one request. It borrows the owner's model, and has nothing else of theirs."""

import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.agent.meter import cost_of, metered_reply, record
from hestia.app.actions import App, Context
from hestia.commands.reading import read_command
from hestia.core.messages import Reply, Request
from hestia.core.ports.services import Around, Choice, Model, Offered, Price, directly
from hestia.core.stream import Emit
from hestia.evaluation.cases import Case
from hestia.lib.clock import Clock
from hestia.lib.errors import ModelError, Refused
from hestia.lib.home import Home
from hestia.service.control import LocalDaemon

OpenApp = Callable[[Home, Clock], AbstractAsyncContextManager[App]]
ZONE = "Europe/Paris"
START = datetime(2027, 3, 10, 11, tzinfo=UTC)
"""Noon on a Wednesday there, so that "tonight" and "on Friday" mean the same in every run."""
MAX_MODEL_CALLS = 15
_ON_OFFER = {"large": Price(5, 25), "medium": Price(1, 5), "mini": Price(0.2, 1)}
"""The models that a throw-away home believes it can choose from. The owner's answers for each."""


class _StageClock:
    def __init__(self) -> None:
        self._began = time.monotonic()

    def now(self) -> datetime:
        return START + timedelta(seconds=time.monotonic() - self._began)


class _NoDaemon(LocalDaemon):
    """Counts as running, so that the model is told what it would be told in use, and none is started."""

    def running(self) -> bool:
        return True


class MeteredModel:
    """The owner's model, as the only one of a throw-away home. Its calls go on the owner's bill, under their cap."""

    def __init__(self, owner: Context, model: Model) -> None:
        self.name = model.name
        self.reference = model.reference
        self.max_output = model.max_output
        self.context_length = model.context_length
        self.small = model.small
        self.tiny = model.tiny
        self.price = Price()
        self.calls = self.input = self.output = 0
        self.usd = 0.0
        self._owner = owner
        self._model = model

    async def reply(self, request: Request, emit: Emit, around: Around = directly) -> Reply:
        self.calls += 1
        reply = await metered_reply(self._owner, self._model, "eval", request, emit)
        self.input += reply.usage.input
        self.output += reply.usage.output
        self.usd += cost_of(reply.usage, self._model.price) or 0
        return reply

    async def get(self, name: str | None, emit: Emit) -> Model:
        return self

    def is_chosen(self) -> bool:
        return True

    async def choices(self) -> list[Choice]:
        return []

    async def offers(self) -> list[Offered]:
        return [Offered(f"custom:{name}", price) for name, price in _ON_OFFER.items()]

    def under(self, config: object) -> "MeteredModel":
        return self

    async def close(self) -> None:
        pass


@asynccontextmanager
async def stage(case: Case, model: MeteredModel, site: str, open_app: OpenApp) -> AsyncIterator[Context]:
    """The owner's context in a new home that holds what the request starts from."""
    with TemporaryDirectory(prefix="hestia-eval-", ignore_cleanup_errors=True) as temporary:
        root = Path(temporary).resolve()
        home, folder = Home(root / "home"), root / "work"
        home.root.mkdir()
        settings = {
            "model": {"provider": "custom", "base_url": f"{site}/v1", "default": "large"},
            "timezone": ZONE,
            "workspace": str(folder),
            "backup": {"every_days": 0},
            "agent": {"max_turns": MAX_MODEL_CALLS},
            "web": {
                "backend": "searxng",
                "base_urls": {"searxng": site},
                "allow_hosts": [site.removeprefix("http://")],
            },
        }
        home.config.write_text(json.dumps(settings), encoding="utf-8")
        write_files(folder, case)
        write_files(root, replace(case, files=case.home_files))
        async with open_app(home, _StageClock()) as app:
            context = Context(replace(app, models=model, daemon=_NoDaemon(home)), "cli", folder)
            await _furnish(context, case, root / "earlier.jsonl")
            yield context


def write_files(folder: Path, case: Case) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in case.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


async def as_typed(context: Context, text: str) -> str:
    """Runs one of the owner's commands, and gives what it prints."""
    command = read_command(context, text)
    assert not isinstance(command, str)
    try:
        result = await invoke(replace(context), command.action.name, command.arguments)
        return msgspec.json.encode(result).decode() if command.as_json else command.action.show(result)
    except Refused as error:
        return str(error)


async def _fail(context: Context, name: str, reason: str) -> None:
    """The job really runs, on a model that fails."""

    class Failing(MeteredModel):
        async def reply(self, request: Request, emit: Emit, around: Around = directly) -> Reply:
            raise ModelError("setup", reason)

    model = context.app.models
    assert isinstance(model, MeteredModel)
    failing = replace(context, app=replace(context.app, models=Failing(context, model)))
    await invoke(failing, "cron.run", {"id": name})


async def _furnish(context: Context, case: Case, scratch: Path) -> None:
    for command in case.commands:
        await as_typed(context, command)
    for name, reason in case.failed:
        await _fail(context, name, reason)
    if case.spent:
        await record(context, "chat", "custom:large", case.spent)
    if not case.trusted:
        await invoke(context, "approvals.trust", {"no": True})
    for note in case.notes:
        await invoke(context, "memory.add", {"text": note, "target": "user"})
    for schedule, text in case.scheduled:
        await invoke(context, "cron.create", {"schedule": schedule, "prompt": text, "no_model": True})
    for text in case.todos:
        await invoke(context, "todo.add", {"text": text})
    for title, start in case.events:
        await invoke(context, "events.add", {"title": title, "start": start})
    if case.earlier:
        then = (START - timedelta(weeks=3)).isoformat()
        lines = (
            json.dumps({"session": "earlier", "role": role, "content": text, "time": then})
            for exchange in case.earlier
            for role, text in zip(("user", "assistant"), exchange, strict=True)
        )
        scratch.write_text("\n".join(lines), encoding="utf-8")
        await invoke(context, "sessions.import", {"file": str(scratch)})
