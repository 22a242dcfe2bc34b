"""The daemon is killed at random while chats, jobs, goals, cards and deliveries are all under way.

.venv/bin/python -m benchmarks.kills [--kills 1000]

Each run makes three sandboxed commands, which append to one file. Its result goes to the tests' fake of Telegram.
It fails if an effect repeats, or if a result does not reach the owner.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.core.messages import ToolResult, UserMessage
from hestia.core.tasks import OPEN
from hestia.gateway.splitting import REPEAT
from hestia.lib.home import Home
from hestia.main import open_app
from tests.gateway.channels.fake_telegram import FakeTelegram
from tests.homes import Owner, is_judge, results_of, verdict
from tests.scripted import ScriptedModel, call, slow

STEPS, KINDS = 3, ("chat", "job", "goal", "card")
_NEVER = (
    "Effects that happened twice",
    "Finished calls whose effect is missing",
    "Messages lost or heard twice",
    "Results that did not arrive",
    "Results delivered twice with no mark",
)
_NAME = re.compile(r"(?:chat|job|goal|card)-\d+")


def respond(request: dict[str, Any]) -> Any:
    """Each step follows from the conversation, so the model never repeats one by itself."""
    if is_judge(request):
        return slow(0.02, verdict("done"))
    messages = request["messages"]
    asked = max(
        at for at, one in enumerate(messages) if one["role"] == "user" and "Work for" in one["content"]
    )
    name = _NAME.findall(messages[asked]["content"].rpartition("Work for")[2])[0]
    if (step := len(results_of({"messages": messages[asked:]}))) >= STEPS:
        return f"Finished {name}."
    return slow(
        0.02, call("terminal", command=f"sleep 0.02; echo {name}.{step} | tee -a effects.log; sleep 0.02")
    )


class Storm:
    def __init__(self, owner: Any, telegram: Any, app: App) -> None:
        self.owner, self.telegram, self.app = owner, telegram, app
        self.made: dict[str, list[str]] = {kind: [] for kind in KINDS}
        self.unblocked = 0

    async def do(self, action: str, **arguments: Any) -> Any:
        return await invoke(Context(self.app, "cli", self.owner.work), action, arguments)

    async def under_way(self) -> set[str]:
        store = self.app.store
        tasks, jobs = await store.tasks.find(OPEN), [one for one in await store.jobs.all() if one.next]
        for task in tasks:
            if (
                task.status == "blocked"
            ):  # Ten deaths in a row at one step, which rightly waits for the owner.
                self.unblocked += 1
                await self.do("kanban.unblock", id=task.id)
        names = _NAME.findall(" ".join([*(task.title for task in tasks), *(one.job.name for one in jobs)]))
        chatting = self.telegram.pending or await store.outbox.addresses()
        return {name.partition("-")[0] for name in names} | ({"chat"} if chatting else set())

    async def top_up(self) -> None:
        for kind in sorted(set(KINDS) - await self.under_way()):
            self.made[kind].append(name := f"{kind}-{len(self.made[kind])}")
            text = f"Work for {name}"
            if kind == "chat":
                if len(self.made[kind]) % 10 == 0:
                    self.telegram.write("/new")
                self.telegram.write(text)
            elif kind == "job":
                await self.do("cron.create", schedule="in 1 second", prompt=text)
            else:
                await (
                    self.do("goals.create", text=text)
                    if kind == "goal"
                    else self.do("kanban.create", title=text)
                )

    async def run(self, kills: int) -> None:
        chance = random.Random(1)
        for _ in range(kills):
            await self.top_up()
            daemon = self.owner.serve()
            await asyncio.sleep(chance.uniform(0, 0.6))
            daemon.kill()
            daemon.communicate()
        self.owner.serve()
        while await self.under_way() or {"waiting", "sending", "held"} & (await self._outbox()).keys():
            await asyncio.sleep(1)
        await asyncio.sleep(3)

    async def _outbox(self) -> dict[str, int]:
        return (await self.app.store.outbox.standing("telegram")).outbox

    async def figures(self) -> dict[str, object]:
        store, names = self.app.store, {name for made in self.made.values() for name in made}
        effects = Counter((self.owner.work / "effects.log").read_text().split())
        bodies = [
            event.body for one in await store.log.recent(10**6) for event in await store.log.events(one.id)
        ]
        results = [body for body in bodies if isinstance(body, ToolResult)]
        finished = {body.text.strip() for body in results if body.status == "ok"}
        heard = Counter(
            body.text for body in bodies if isinstance(body, UserMessage) and "for chat" in body.text
        )
        copies = [
            (name, text.startswith(REPEAT))
            for text in self.telegram.texts()
            for name in re.findall(rf"Finished ({_NAME.pattern})\.", text)
        ]
        unmarked = Counter(name for name, marked in copies if not marked)
        return {
            "Runs": ", ".join(f"{len(made)} {kind}s" for kind, made in self.made.items()),
            "Calls, of three for each run": f"{len(results)} of {STEPS * len(names)}",
            "Calls that a kill cut, and that were closed as unknown": sum(
                r.status == "unknown" for r in results
            ),
            "Effects that happened twice": sum(count > 1 for count in effects.values()),
            "Finished calls whose effect is missing": len(finished - effects.keys()),
            "Messages lost or heard twice": sum(heard[f"Work for {name}"] != 1 for name in self.made["chat"]),
            "Results that did not arrive": sorted(names - {name for name, _ in copies}) or 0,
            "Results delivered twice with no mark": sum(count > 1 for count in unmarked.values()),
            "Results sent again, marked as a possible repeat": len(
                {name for name, marked in copies if marked}
            ),
            "Runs that asked to be unblocked": self.unblocked,
            "The database and the audit's chain": (await self.do("doctor", names="database audit")).status,
        }


async def measure(owner: Any, kills: int) -> None:
    with FakeTelegram() as telegram:
        owner.run("config", "set", "facts.extract", "false")
        quiet = "learning: {enabled: false}\nbudget: {daily_tokens: 9000000000}\n"
        channels = json.dumps({"telegram": telegram.settings()})
        owner.put("config.yaml", f"{owner.text('config.yaml')}{quiet}channels: {channels}\n")
        async with open_app(Home(owner.home)) as app:
            storm, began = Storm(owner, telegram, app), time.monotonic()
            await storm.run(kills)
            print(f"{kills:,} kills in {time.monotonic() - began:.0f} s")
            figures = await storm.figures()
            print("\n".join(f"{name}: {value}" for name, value in figures.items()))
    if broken := [name for name in _NEVER if figures[name]]:
        raise SystemExit(f"These must be 0: {'; '.join(broken)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="Make the home in this folder, and leave it.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        model.respond = respond
        with closing(Owner(options.keep or Path(folder), model)) as owner:
            asyncio.run(measure(owner, options.kills))


if __name__ == "__main__":
    main()
