"""The dashboard in a real Chromium: its first load, how soon a change shows, and a very full home.

.venv/bin/python -m benchmarks.dashboard [--cards 10000 --messages 100000]
.venv/bin/python -m benchmarks.dashboard --home FOLDER    # every page, on a copy of a year's home
"""

import argparse
import asyncio
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.core.grants import FULL
from hestia.core.tasks import Card
from hestia.lib.home import Home
from hestia.main import open_app
from hestia.team.new_cards import new_task
from tests.homes import Owner
from tests.scripted import ScriptedModel

# The page notes the time itself, since asking it from outside would add the asking.
_WATCH = """text => { window.shown = new Promise(resolve => new MutationObserver((_, watcher) => {
    if (!document.body.textContent.includes(text)) return
    watcher.disconnect()
    requestAnimationFrame(() => resolve(Date.now()))
}).observe(document.body, {subtree: true, childList: true, characterData: true})) }"""


def _in_the_home(home: Path, work: Callable[[Context], Any]) -> float:
    """Does it from this process, as a command would, and says when it was done."""

    async def run() -> float:
        async with open_app(Home(home)) as app:
            await work(Context(app, "cli", app.config.workspace))
            return time.time() * 1000

    with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
        return thread.submit(asyncio.run, run()).result()


def _until_shown(page: Page, text: str, cause: Callable[[], float]) -> float:
    page.evaluate(_WATCH, text)
    began = cause()
    return float(page.evaluate("window.shown") - began)


def change(page: Page, owner: Any, tag: str) -> float:
    delays = []
    for number in range(11):
        card = {"title": f"{tag} {number}.", "triage": True, "priority": 5}
        make = partial(_in_the_home, owner.home, partial(invoke, name="kanban.create", arguments=card))
        delays.append(_until_shown(page, f"{tag} {number}.", make))
        time.sleep(1)
    return median(delays)


def opening(page: Page, path: str, text: str) -> float:
    delays = []
    for _ in range(5):
        page.evaluate("location.hash = '#/settings/access'")
        page.get_by_text("This browser").wait_for()
        delays.append(
            _until_shown(page, text, lambda: page.evaluate("to => (location.hash = to, Date.now())", path))
        )
    return median(delays)


_PAGES = (
    "today today/week today/inbox today/changes chat memory board schedules team skills usage "
    "settings/models settings/accounts settings/channels settings/data settings/audit"
)
_OPEN = """async to => {
    const began = performance.now()
    location.hash = to
    const frame = () => new Promise(requestAnimationFrame)
    await frame()
    do await frame(); while (document.querySelector("main .loading"))
    return performance.now() - began
}"""


def every_page(page: Page) -> None:
    """Until nothing on the page is loading any more."""
    for path in _PAGES.split():
        delays = []
        for _ in range(3):
            page.evaluate(_OPEN, "#/settings/policy")
            time.sleep(0.3)
            delays.append(page.evaluate(_OPEN, f"#/{path}"))
        print(f"Opening {path}, ms: {median(delays):.0f} (the first time {delays[0]:.0f})", flush=True)


def fill(owner: Any, cards: int, messages: int) -> None:
    async def add(context: Context) -> None:
        made = [
            new_task(context, f"c{n:07}", f"Card {n}", Card(), "default", context.folder, FULL)
            for n in range(cards)
        ]
        states = ("triage", "done", "done", "done")
        await context.app.store.board.add(
            [replace(new, task=replace(new.task, status=states[n % 4])) for n, new in enumerate(made)]
        )

    _in_the_home(owner.home, add)
    with (owner.work / "history.jsonl").open("w") as file:
        for n in range(messages):
            # One conversation holds half of them.
            session, role = "long" if n >= messages // 2 else f"s{n // 50}", ("user", "assistant")[n % 2]
            time_said = f"2026-01-{1 + n * 27 // messages:02}T10:00:00Z"
            print(
                json.dumps(
                    {
                        "session": session,
                        "role": role,
                        "content": f"Message {n} on glazes.",
                        "time": time_said,
                    }
                ),
                file=file,
            )
    owner.run("sessions", "import", "history.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cards", type=int, default=10_000)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, sync_playwright() as playwright:
        owner = Owner(Path(folder), model)
        try:
            if options.home:
                own = shutil.ignore_patterns("config.yaml", "run", "backups")
                shutil.copytree(options.home, owner.home, ignore=own, dirs_exist_ok=True)
            owner.run("config", "set", "facts.extract", "false")
            owner.serve()
            offline = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[offline]
            ).new_page()
            page.goto(owner.json("dashboard")["url"])
            page.get_by_role("heading", name="Needs you").wait_for()
            sizes = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)"
            print(f"First load, KB: {page.evaluate(sizes) / 1000:.0f}")
            page.evaluate("location.hash = '#/board'")
            page.get_by_role("region", name="Triage").wait_for()
            print(f"A card made by another process shows, ms: {change(page, owner, 'Fresh'):.0f}")
            if options.home:
                every_page(page)
                return
            fill(owner, options.cards, options.messages)
            print(f"The same in the full home: {change(page, owner, 'Later'):.0f}")
            last = f"Message {options.messages - 1} on"
            for name, path, text in (
                ("board", "#/board", "Card 0"),
                ("Today", "#/today", "Needs you"),
                ("long chat", "#/chat/default/long", last),
            ):
                print(f"Opening the {name}, ms: {opening(page, path, text):.0f}")
        finally:
            owner.close()


if __name__ == "__main__":
    main()
