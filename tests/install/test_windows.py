"""The core stories on Windows' own Python, under Wine. HESTIA_TEST_WINE names the folder that `scripts/wine` made."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.homes import Owner, results_of, until
from tests.scripted import call

FOLDER = os.environ.get("HESTIA_TEST_WINE", "")
ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.skipif(not FOLDER or not Path(FOLDER, "prefix").is_dir(), reason="Run scripts/wine first."),
    pytest.mark.timeout(900),
]


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def pc(tmp_path, model):
    with closing(Owner(tmp_path, model)) as owner:
        wine = next(filter(Path.exists, map(Path, ("/usr/lib/wine/wine64", "/usr/bin/wine"))))
        owner.python = [str(wine), f"{FOLDER}/python/python.exe"]
        owner.command = [*owner.python, "-m", "hestia"]
        owner.env |= {
            "WINEPREFIX": f"{FOLDER}/prefix",
            "WINEDEBUG": "-all",
            "WINEPATH": windows(f"{FOLDER}/python/Library/bin"),
            "HESTIA_HOME": windows(owner.home),
            "PYTHONPATH": windows(ROOT / "src"),
            "LANG": "C.UTF-8",
        }
        settings = owner.text("config.yaml")
        owner.put(
            "config.yaml", settings.replace(json.dumps(str(owner.work)), json.dumps(windows(owner.work)))
        )
        yield owner


def test_a_note_a_file_and_their_undo(pc, model):
    (pc.work / "Grüße.txt").write_bytes(b"Dinner is on Tuesday.\r\n")
    model.script(
        call("memory", action="add", target="user", content="My locker is in Zanzibar"),
        call("patch", path="Grüße.txt", old_string="Tuesday", new_string="Thursday"),
        call("search_files", pattern="Thursday"),
        call("hestia", command="manual telegram"),
        "Done.",
    )
    assert len(pc.ask("Note it and fix the file")["receipts"]) == 2, results_of(model.requests[-1])
    *_, found, manual = results_of(model.requests[-1])
    assert "Grüße.txt" in found and "BotFather" in manual
    assert (pc.work / "Grüße.txt").read_bytes() == b"Dinner is on Thursday.\r\n"
    pc.run("undo")
    assert (pc.work / "Grüße.txt").read_bytes() == b"Dinner is on Tuesday.\r\n"
    assert "Zanzibar" in pc.json("recall", "locker")[0]["text"]


def test_a_command_asks_and_then_runs(pc, model):
    model.script(
        call("terminal", command="echo kiln"), "Refused.", call("terminal", command="echo kiln"), "Done."
    )
    pc.ask("Run it")
    assert "approval" in results_of(model.requests[-1])[0]
    pc.run("config", "set", "approvals.mode", "allow")
    pc.ask("Run it")
    assert "\nkiln\n" in results_of(model.requests[-1])[0]


def test_a_backup_comes_back_and_what_was_forgotten_does_not(pc):
    pc.run("memory", "add", "My locker is in Zanzibar")
    pc.run("memory", "add", "I row on Sundays")
    pc.run("backup", "kept.tar.zst")
    pc.run("forget", "Zanzibar", "--yes")
    pc.run("memory", "remove", "Sundays")
    pc.run("restore", "kept.tar.zst", "--yes")
    assert [entry["text"] for entry in pc.json("memory", "list")] == ["I row on Sundays"]


def test_the_daemon_fires_a_job_and_stops(pc, model):
    model.respond = lambda request: "The kiln is cool."
    assert pc.spawn("gateway", "start").wait(120) == 0  # Under Wine, the daemon keeps this one's pipes open.
    url = json.loads(pc.text("run/daemon.json"))["info"]["url"]
    assert json.load(urlopen(f"{url}/healthz")) == {"ok": True}
    pc.run("cron", "create", "in 2 seconds", "Check the kiln")
    until(lambda: [item for item in pc.json("inbox") if "kiln is cool" in item["text"]], 120)
    pc.run("gateway", "stop")
    assert not pc.json("gateway", "status")["running"]


def test_the_installer_gives_a_command_that_runs(pc, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    del pc.env["PYTHONPATH"]
    said = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True, check=True
    )
    for key, _, value in (line.partition("=") for line in said.stdout.splitlines()):
        if key.endswith((".index-url", ".cert")):
            pc.env[f"PIP_{key.rpartition('.')[2].upper().replace('-', '_')}"] = value.strip("'")
    pc.env |= {name: value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}
    pc.command = [*pc.python, windows(ROOT / "scripts/install")]
    installing = pc.spawn(
        windows(wheel),
        "--extras",
        "",
        "--prefix",
        windows(tmp_path / "in"),
        "--bin",
        windows(tmp_path / "bin"),
    )
    assert installing.communicate(timeout=800) and installing.returncode == 0, installing.communicate()
    pc.command = [pc.python[0], "cmd", "/c", windows(tmp_path / "bin/hestia.cmd")]
    assert "BotFather" in pc.run("manual", "telegram").stdout
