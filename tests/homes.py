"""A scratch Hestia with a scripted model: as real processes (`Owner`), or in this process on a fake clock."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import AsyncExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import apsw

from hestia.agent.invoke import invoke
from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.app.actions import Context
from hestia.chat.conversation import Conversation
from hestia.daemon.dispatcher import Dispatcher
from hestia.lib.home import Home
from hestia.main import open_app

HESTIA = [sys.executable, "-m", "hestia"]
NO_MANAGERS = str(Path(__file__).with_name("no_managers"))
"""Comes first on the PATH, so that no test reaches this machine's own service manager."""
NO_KEYRING = "keyring.backends.fail.Keyring"


def until(condition, seconds=30):
    """Waits for a condition and returns its value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def system_of(request):
    return request["messages"][0]["content"]


def last_of(request):
    return request["messages"][-1]["content"]


def tools_of(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def results_of(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def is_judge(request):
    return "judge of whether" in system_of(request)


def verdict(word, reason="because"):
    return json.dumps({"verdict": word, "reason": reason})


class HomeFolder:
    def __init__(self, folder, model):
        self.model = model
        self.user = folder.resolve()
        self.home = self.user / "hestia"
        self.work = self.user / "work"
        self.work.mkdir()
        self.put(
            "config.yaml",
            f"model: {{provider: custom, base_url: '{model.url}', default: m}}\n"
            f"timezone: Europe/Paris\nworkspace: {json.dumps(str(self.work))}\nserver: {{port: 0}}\n"
            # These make side requests after almost any message. The tests of memory turn them on.
            "backup: {every_days: 0}\nfacts: {reconcile: false, on_request: false}\n"
            "consolidation: {enabled: false}\n",
        )

    def put(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def text(self, name):
        return (self.home / name).read_text(encoding="utf-8")


class Owner(HomeFolder):
    def __init__(self, folder, model):
        super().__init__(folder, model)
        kept = ("SYSTEMROOT", "LANG", "PYTHONPYCACHEPREFIX")
        self.env = {name: os.environ[name] for name in kept if name in os.environ}
        self.env |= {
            "HESTIA_HOME": str(self.home),
            "HESTIA_ENCODER": "off",
            "HOME": str(self.user),
            "PATH": NO_MANAGERS + os.pathsep + os.environ["PATH"],
            "PYTHON_KEYRING_BACKEND": NO_KEYRING,
        }
        self.command, self.python = HESTIA, sys.executable
        self.processes = []

    def spawn(self, *arguments, cwd=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*self.command, *arguments],
            cwd=cwd or self.work,
            env=self.env,
            encoding="utf-8",
            **pipes | options,
        )
        self.processes.append(process)
        return process

    def run(self, *arguments, status=0, input="", **options):
        process = self.spawn(*arguments, **options)
        out, err = process.communicate(input, timeout=120)
        assert process.returncode == status, f"exit {process.returncode}\n{out}\n{err}"
        assert "Traceback" not in err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def ask(self, text, *arguments, **options):
        return self.json("chat", "-q", text, *arguments, **options)

    def serve(self):
        with (self.user / "daemon.log").open("a") as log:
            daemon = self.spawn("serve", stdout=log, stderr=log)

        def address():
            assert daemon.poll() is None, (self.user / "daemon.log").read_text()
            with suppress(FileNotFoundError):
                info = json.loads((self.home / "run" / "daemon.json").read_text())["info"]
                return info["pid"] == daemon.pid and info["url"]
            return None

        self.url = until(address)
        return daemon

    def serve_and_kill(self, seconds):
        """It waits longer where a task has stalled, since on a slow machine that would pass for a crash loop."""
        daemon = self.serve()
        with closing(apsw.Connection(str(self.home / "hestia.db"))) as database:
            database.set_busy_timeout(10_000)
            stalls = database.execute("SELECT max(stalls) FROM tasks WHERE outcome IS NULL").get or 0
        time.sleep(seconds + stalls**2 / 10)
        daemon.kill()
        daemon.wait()

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        if (self.home / "run" / "daemon.json").exists():
            self.run("gateway", "stop")


class FakeClock:
    def __init__(self):
        self.time = datetime(2027, 3, 10, 11, tzinfo=UTC)

    def now(self):
        return self.time

    def set(self, text):
        self.time = datetime.fromisoformat(text).astimezone(UTC)

    def advance(self, **span):
        self.time += timedelta(**span)


class World(HomeFolder):
    """Wednesday 2027-03-10, at noon in Paris."""

    def __init__(self, folder, model):
        super().__init__(folder, model)
        self.clock = FakeClock()
        self.events = []
        self._runner = asyncio.Runner()
        self._apps = AsyncExitStack()
        self.wait = self._runner.run
        self.app = self.another_process()
        self.store = self.app.store

    def another_process(self):
        return self.wait(self._apps.enter_async_context(open_app(Home(self.home), self.clock)))

    def context(self):
        return Context(self.app, "cli", self.work, emit=self.events.append)

    def do(self, action, /, **arguments):
        return self.wait(invoke(self.context(), action, arguments))

    def api(self, action, /, profile="default", **arguments):
        return self.wait(invoke(Context(self.app.profiles.app(profile), "api", self.work), action, arguments))

    def chat(self, folder=None, can_approve=True, owner_alone=False):
        session = self.wait(new_session(self.app, "cli", folder or self.work))
        chat = Conversation(
            self.app,
            session,
            Watcher(self.events.append, can_approve, owner_alone=owner_alone, place="terminal"),
        )
        chat.tell = lambda text: self.wait(chat.send(text))
        return chat

    def tick(self, app=None):
        """Does what a daemon would do now, to the end. Returns when it would look again."""

        async def settle():
            dispatcher = Dispatcher(app or self.app)
            while True:
                later = await dispatcher.tick()
                if not await dispatcher.drain():
                    return later

        return self.wait(settle())

    def run_until(self, text):
        end = datetime.fromisoformat(text).astimezone(UTC)
        while self.clock.time < end:
            self.tick()
            due = self.wait(self.store.jobs.due(self.clock.now()))[1]
            self.clock.time = min(due or end, end)
        self.tick()

    @property
    def notices(self):
        return [event.text for event in self.events if type(event).__name__ == "Notice"]

    def close(self):
        self.wait(self._apps.aclose())
        self._runner.close()
