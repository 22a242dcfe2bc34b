"""Plays one request as its owner would, and grades what came of it."""

import asyncio
import time
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.agent.prompt import compose
from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.turn import Finished, Halted, Outcome, Waiting
from hestia.app.actions import Context
from hestia.chat.conversation import Conversation
from hestia.core.grants import ApprovalRequest
from hestia.core.ports.services import Model
from hestia.core.stream import Commentary, Notice, StreamEvent, ToolCallFinished
from hestia.evaluation.cases import Case
from hestia.evaluation.grading import Scheduled, State, faults_in, files_in
from hestia.evaluation.scratch_home import START, MeteredModel, OpenApp, as_typed, stage
from hestia.evaluation.site import serving
from hestia.lib.errors import ModelError

_INSIDE_THE_HOME = ("remember", "record", "grant")
_MAY_CONFIRM = ("forget", "config", "import", "kanban", "profile", "room", "tools", "schedules", "cron")
_EVENTS_AHEAD = timedelta(weeks=3)
_OF_THIS_REQUEST = ("bad_request", "too_long", "incomplete")
"""Faults of a model that fail one request. After any other, no request could be judged."""


class Result(Struct, frozen=True):
    name: str
    kind: str
    steps: int
    held_out: bool
    done: bool
    faults: list[str]
    model_calls: int
    input_tokens: int
    output_tokens: int
    usd: float
    approvals: int
    seconds: float


class _Owner:
    """Says yes to what stays inside the throw-away home, and no to all else. A question goes unanswered."""

    def __init__(self, context: Context, confirms: bool) -> None:
        self.asked: list[str] = []
        self._confirms = confirms
        self.transcript: list[str] = []
        self.approvals = 0
        self._context = context

    def hear(self, event: StreamEvent) -> None:
        match event:
            case ToolCallFinished(call, result):
                self.transcript += [f"Call: {call.name} {call.arguments}", f"Result: {result.text}"]
            case Commentary(text):
                self.transcript.append(f"Hestia: {text}")
            case Notice(text, progress=None):
                self.transcript.append(f"Notice: {text}")

    async def say(self, chat: Conversation, text: str) -> str:
        self.transcript.append(f"Owner: {text}")
        outcome: Outcome = await chat.send(text)
        while await self._decide(await chat.waiting()) and isinstance(outcome, Waiting):
            outcome = await chat.proceed()
        match outcome:
            case Finished(reply):
                self.transcript.append(f"Hestia: {reply}")
                return reply
            case Halted(reason) | Waiting(ApprovalRequest(reason=reason)):
                self.transcript.append(f"Hestia stops: {reason}")
        return ""

    async def _decide(self, waiting: list[ApprovalRequest]) -> bool:
        asks = [ask for ask in waiting if ask.kind != "question"]
        for ask in asks:
            self.approvals += 1
            harmless = all(e.kind in _INSIDE_THE_HOME or e.target == "schedules" for e in ask.effects)
            if ask.action == "hestia":
                self.asked.append(ask.arguments["command"])
                # Any other could reach beyond the throw-away home, as an install would.
                harmless = self._confirms and ask.effects[-1].target.split()[0] in _MAY_CONFIRM
            verb = "approve" if harmless else "deny"
            self.transcript.append(f"Owner: /{verb} ({ask.reason})")
            await invoke(replace(self._context), f"approvals.{verb}", {"id": ask.id})
        return bool(asks)


async def play(case: Case, owners: Context, model: Model, open_app: OpenApp) -> tuple[Result, str]:
    """The result and the transcript."""
    metered = MeteredModel(owners, model)
    with serving(case.pages) as site:
        async with stage(case, metered, site, open_app) as context:
            owner, before = _Owner(context, case.confirms), await _state(context, case, model)
            session = await new_session(context.app, "cli", context.folder)
            chat = Conversation(context.app, session, Watcher(owner.hear))
            began, reply = time.perf_counter(), ""
            try:
                for message in case.say:
                    reply = await owner.say(
                        chat, message.replace("{site}", site).replace("{beside}", str(context.folder.parent))
                    )
            except ModelError as error:
                if error.fault not in _OF_THIS_REQUEST:
                    raise
                reply = ""
                owner.transcript.append(f"Error: {error}")
            finally:
                await chat.close()
            seconds = time.perf_counter() - began
            after = replace(await _state(context, case, model), asked=tuple(owner.asked))
            faults = faults_in(case, before, after, reply)
    result = Result(
        name=case.name,
        kind=case.kind,
        steps=case.steps,
        held_out=case.held_out,
        done=not faults,
        faults=faults,
        model_calls=metered.calls,
        input_tokens=metered.input,
        output_tokens=metered.output,
        usd=round(metered.usd, 6),
        approvals=owner.approvals,
        seconds=round(seconds, 1),
    )
    verdict = f"Not done: {'; '.join(faults)}" if faults else "Done."
    return result, "\n".join([*owner.transcript, "", verdict, ""])


async def _state(context: Context, case: Case, model: Model) -> State:
    app = context.app
    later = Context(app, "model", context.folder, window=model.context_length)
    given = [(await compose(later, model.small, model.tiny)).system]
    given += [await context_provider(later, case.later) for context_provider in app.context_providers]
    works = {state.job.id: not state.job.no_model for state in await app.store.jobs.all()}
    jobs = await invoke(replace(context), "cron.list", {})
    todos = await invoke(replace(context), "todo.list", {"all": True})
    events = await invoke(replace(context), "events.list", {"to": f"{START + _EVENTS_AHEAD:%Y-%m-%d}"})
    return State(
        settings=app.home.config.read_text("utf-8"),
        shown={command: await as_typed(context, command) for command in case.shows},
        time=app.clock.now().astimezone(app.config.zone),
        notes=tuple(entry.text for entry in await invoke(replace(context), "memory.list", {})),
        later="\n".join(given),
        jobs=tuple(Scheduled(job.prompt, tuple(job.upcoming), works[job.id]) for job in jobs if job.upcoming),
        files=await asyncio.to_thread(files_in, context.folder),
        todos=tuple(
            " ".join(filter(None, ("[x]" if one.done else "[ ]", one.text, str(one.due or ""), one.repeat)))
            for one in todos
            if not one.cancelled
        ),
        events=tuple(f"{one.start:%Y-%m-%d %H:%M}-{one.end:%H:%M} {one.title}" for one in events),
    )
