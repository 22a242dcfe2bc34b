"""A real Temporal server and three workers, each in a network namespace, inside one that has no way out."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.homes import HESTIA, Owner, results_of, until
from tests.scripted import ScriptedModel, call, slow

TEMPORAL = os.environ.get("HESTIA_TEST_TEMPORAL")
HUB, LEASE, STEPS = "10.77.0.1", 5, 5
pytestmark = pytest.mark.skipif(
    not TEMPORAL, reason="As root, set HESTIA_TEST_TEMPORAL to the `temporal` program."
)


def sh(line, inside=()):
    subprocess.run([*inside, "sh", "-ec", line], check=True)


class Cluster:
    def __init__(self, folder, stack):
        sh(
            f"ip link set lo up; ip link add br0 type bridge; ip addr add {HUB}/24 dev br0; ip link set br0 up"
        )
        self.folder, self.stack, self.effects, self.unknown = folder, stack, Counter(), set()
        self.model = stack.enter_context(ScriptedModel(host=HUB))
        self.model.respond = self._next_step
        self._count_effects()
        self.start_temporal()
        self.hub = self._home("hub")
        settings = f"server: {{host: {HUB}, port: 9119}}\napprovals: {{mode: allow}}\n"
        settings += (
            f"cluster: {{temporal: '{HUB}:7233', lease_seconds: {LEASE}}}\nlearning: {{enabled: false}}\n"
        )
        self.hub.put("config.yaml", self.hub.text("config.yaml").replace("server: {port: 0}\n", settings))
        self.hub.run("config", "set", "facts.extract", "false")
        self.daemon = self.hub.serve()
        self.homes = {name: self._machine(name, number) for number, name in enumerate("abc", 2)}
        self.workers = {name: self.start_worker(name) for name in self.homes}
        until(lambda: all(one["online"] for one in self.hub.json("worker", "list")), 60)

    def _home(self, name):
        (self.folder / name).mkdir()
        return self.stack.enter_context(closing(Owner(self.folder / name, self.model)))

    def _machine(self, name, number):
        home = self._home(name)
        (home.home / "config.yaml").unlink()
        keeper = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read _"], stdin=-1, stdout=-1)
        self.stack.enter_context(keeper).stdout.readline()
        inside = ["nsenter", "--net", "--target", str(keeper.pid)]
        sh(
            f"ip link add v{name} type veth peer name eth0 netns {keeper.pid}; ip link set v{name} master br0 up"
        )
        sh(f"ip link set lo up; ip addr add 10.77.0.{number}/24 dev eth0; ip link set eth0 up", inside)
        home.env["HESTIA_WORKER_TOKEN"] = self.hub.json("worker", "add", name, "--label", "pool")["token"]
        home.command = [*inside, *HESTIA]
        return home

    def start_worker(self, name):
        with (self.folder / f"{name}.log").open("a") as log:
            return self.homes[name].spawn("worker", "--hub", f"http://{HUB}:9119", "--slots", "1", stderr=log)

    def start_temporal(self):
        words = [
            TEMPORAL,
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "0.0.0.0",
            "-f",
            self.folder / "temporal.db",
        ]
        self.temporal = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.stack.callback(self.temporal.kill)

    def _count_effects(self):
        effects = self.effects

        class Counting(BaseHTTPRequestHandler):
            def do_GET(self):
                effects[self.path] += 1
                time.sleep(0.4)
                self.send_response(204)
                self.end_headers()

            def log_message(self, *_): ...

        server = ThreadingHTTPServer((HUB, 8000), Counting)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.stack.callback(server.shutdown)

    def _next_step(self, body):
        name, results = re.search(r"card-\w+-\d", json.dumps(body))[0], results_of(body)
        self.unknown |= {f"/{name}/{step}" for step, text in enumerate(results) if "outcome unknown" in text}
        if (step := len(results)) == STEPS:
            return "Finished."
        command = f"curl -s http://{HUB}:8000/{name}/{step} && echo {step} >> {name}.txt"
        return slow(0.1, call("terminal", command=command, network=True))

    def through(self, name, trouble):
        """Starts three cards, and makes the trouble while every worker is in the middle of one."""
        titles, began = [f"card-{name}-{number}" for number in range(3)], time.monotonic()
        ids = {
            title: self.hub.json("kanban", "create", title, "--on", "pool", "--blocked", "?")["id"]
            for title in titles
        }
        releases = [self.hub.spawn("kanban", "unblock", id) for id in ids.values()]
        assert [process.wait() for process in releases] == [0, 0, 0]
        until(lambda: all(f"/{title}/1" in self.effects for title in titles), 90)
        repair = trouble()
        until(lambda: all(card["status"] == "done" for card in self.hub.json("kanban", "list")), 150)
        if repair:
            repair()
            until(lambda: all(one["online"] for one in self.hub.json("worker", "list")), 60)
            time.sleep(3)
        for title in titles:
            known = [str(step) for step in range(STEPS) if f"/{title}/{step}" not in self.unknown]
            assert all(self.effects[f"/{title}/{step}"] == 1 for step in known)
            assert [n for n in (self.hub.work / f"{title}.txt").read_text().split() if n in known] == known
        assert set(self.effects.values()) == {1}
        attempts = sum(self.hub.json("kanban", "show", id)["attempts"] for id in ids.values())
        print(
            f"{name}: {attempts} attempts, {len(self.unknown)} unknown so far, {time.monotonic() - began:.0f} s"
        )
        return attempts


def test_every_run_finishes_and_no_effect_happens_twice(request, tmp_path):
    if not os.environ.get("HESTIA_TEST_ISOLATED"):
        words = ["unshare", "--net", sys.executable, "-m", "pytest", "-qs", "--tb=short", request.node.nodeid]
        subprocess.run(words, env=os.environ | {"HESTIA_TEST_ISOLATED": "1"}, check=True)
        return
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, stack)

        def kill():
            cluster.workers["a"].kill()
            return lambda: cluster.workers.update(a=cluster.start_worker("a"))

        def pause():
            cluster.workers["b"].send_signal(signal.SIGSTOP)
            return lambda: cluster.workers["b"].send_signal(signal.SIGCONT)

        def cut():
            sh("ip link set vc down")
            return lambda: sh("ip link set vc up")

        def restart_hub():
            cluster.daemon.kill()
            cluster.daemon.wait()
            cluster.daemon = cluster.hub.serve()

        def restart_temporal():
            cluster.temporal.kill()
            time.sleep(LEASE + 1)
            cluster.start_temporal()

        assert cluster.through("calm", lambda: None) == 3
        assert cluster.through("kill", kill) >= 4
        assert cluster.through("pause", pause) >= 4
        assert cluster.through("cut", cut) >= 4
        cluster.through("hub", restart_hub)
        assert cluster.through("temporal", restart_temporal) == 3
        assert cluster.through("after", lambda: None) == 3
        assert cluster.hub.json("doctor", "database")["status"] == "ok"
