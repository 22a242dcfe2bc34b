"""Fills a new home with sample data. It is written straight into the store: no model made any of it."""

import json
import tomllib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from hestia.agent.invoke import invoke
from hestia.agent.run import Watcher, holding
from hestia.agent.sessions import new_session
from hestia.app.actions import App, Context
from hestia.core.grants import ApprovalRequest, Effect
from hestia.core.labels import PRIVATE
from hestia.core.messages import Reply, ToolCall, ToolResult, UserMessage
from hestia.core.ports.store import new_id
from hestia.core.spending import Charge
from hestia.core.tasks import Move, Notification
from hestia.schedules.actions import find_job
from hestia.schedules.scheduler import new_run


async def _do(app: App, action: str, /, **arguments: Any) -> Any:
    return await invoke(Context(app, "cli", app.config.workspace), action, arguments)


@asynccontextmanager
async def fill(app: App) -> AsyncIterator[None]:
    """The cards that are shown as running are held meanwhile, so that no daemon takes them."""
    sample = tomllib.loads(Path(__file__).with_name("studio.toml").read_text("utf-8"))
    app.config.workspace.mkdir(exist_ok=True)
    (app.config.workspace / "about.md").write_text(
        "# About the studio\n\nSmall batches, thrown by hand.\n", "utf-8"
    )
    for name, description in sample["profiles"].items():
        await _do(app, "profile.create", name=name, description=description, no_command=True)
    await _memory(app, sample)
    for job in reversed(sample["jobs"]):
        await _job(app, job)
    for chat in sample["chats"]:
        await _chat(app, chat)
    await _spending(app)
    async with AsyncExitStack() as held:
        await _board(app, sample, held)
        yield


async def _memory(app: App, sample: dict[str, Any]) -> None:
    for target in ("user", "memory"):
        for text in sample[target]:
            await _do(app, "memory.add", text=text, target=target)
    for action, texts in (("facts.add", sample["facts"]), ("lessons.add", sample["lessons"])):
        for text in texts:
            await _do(app, action, text=text)
    for note, text in sample["notes"].items():
        await _do(app, "vault.create", note=note, text=text)
    for skill in sample["skills"]:
        await _do(app, "skills.create", **skill)
    await _do(
        app, "aims.create", title=sample["aim"], target=str((app.clock.now() + timedelta(days=60)).date())
    )
    await _do(app, "priority.set", items="; ".join(sample["priorities"]))
    await _do(app, "priority.done", which="1")


async def _job(app: App, sample: dict[str, str]) -> None:
    made = await _do(
        app,
        "cron.create",
        schedule=sample["schedule"],
        prompt=sample["result"],
        name=sample["name"],
        no_model=True,
    )
    job = (await find_job(Context(app, "cli", app.config.workspace), made.id)).job
    session, task = new_run(app, job, app.clock.now())
    await app.store.jobs.run_now(job, session, task)
    if taken := await app.store.tasks.claim(task.id):
        notification = Notification(job.name, sample["result"], to="inbox")
        await app.store.tasks.settle(
            task.id,
            taken[1],
            Move("archived", notification.text, outcome="succeeded", notification=notification),
        )
    await app.store.inbox.flag("announced", 2**31)


async def _chat(app: App, chat: dict[str, str]) -> None:
    session, call = (
        await new_session(app, "api", app.config.workspace),
        ToolCall("1", chat["tool"], chat["arguments"]),
    )
    async with holding(app, await app.store.log.claim(session.id), Watcher()) as run:
        await run.log.append(UserMessage(chat["asked"]), Reply(calls=(call,)), label=PRIVATE)
        if "answer" in chat:
            await run.log.append(
                ToolResult(call.id, call.name, chat["found"]), Reply(chat["answer"]), label=PRIVATE
            )
            return
        arguments = json.loads(call.arguments)
        sends = Effect("send", f"mail:{arguments['to'][0]}")
        reason = f"It would send to {sends.target}."
        await app.store.approvals.open(
            ApprovalRequest(
                id=new_id(),
                kind="approval",
                session=session.id,
                call=run.log.key(call),
                action=call.name,
                arguments=arguments,
                reason=reason,
                created=app.clock.now(),
                effects=(sends,),
            )
        )


async def _board(app: App, sample: dict[str, Any], held: AsyncExitStack) -> None:
    last = ""
    for card in sample["cards"]:
        status, own = card["status"], app.profiles.app(card.get("agent", "default"))
        made = await _do(
            app,
            "kanban.create",
            title=card["title"],
            assignee=card.get("agent"),
            triage=status == "triage",
            parent=[last] if status == "todo" else [],
            serves=sample["aim"] if status in ("done", "running") else None,
        )
        last = made.id
        if status in ("triage", "todo") or not (taken := await own.store.tasks.claim(made.id)):
            continue
        if status == "running":
            run = await held.enter_async_context(holding(own, taken[1], Watcher()))
            await run.log.append(
                UserMessage(card["title"], by="hestia"),
                Reply("This card is a sample, so nothing works on it."),
            )
            continue
        move = Move("done", card["result"], outcome="succeeded")
        if status == "blocked":
            await own.store.approvals.open(
                ApprovalRequest(
                    id=new_id(),
                    kind="question",
                    session=made.session,
                    call="1",
                    action="clarify",
                    arguments={"question": card["result"], "choices": card["choices"]},
                    reason=card["result"],
                    created=app.clock.now(),
                )
            )
            move = Move("blocked", card["result"], "ask")
        await own.store.tasks.settle(made.id, taken[1], move)


async def _spending(app: App) -> None:
    for day in range(28):
        for number, name in enumerate(app.profiles.names()):
            tokens = (30_000 + (day * 7919 + number * 104_729) % 90_000) // (number + 1)
            model, purpose = ("sample-large", "chat") if number == 0 else ("sample-small", "card")
            time = app.clock.now() - timedelta(days=day)
            charge = Charge(
                id=new_id(8),
                time=time,
                session=None,
                job=None,
                purpose=purpose,
                model=model,
                input=tokens,
                output=tokens // 12,
                cached=tokens // 2,
                usd=tokens * 2.5e-6,
            )
            await app.profiles.app(name).store.spending.reserve(charge, ())
            await app.profiles.app(name).store.spending.settle(charge)
