"""The decisions of the installer and of an update, with git and with a stand-in for the slow build."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import pytest

from hestia.lib.errors import HestiaError
from hestia.service import update as updating

SCRIPT = Path(__file__).parents[2] / "scripts" / "install"


def test_the_same_commit_is_built_again_only_for_other_extras(tmp_path):
    install = runpy.run_path(str(SCRIPT))["install"]
    script, built, record = install.__globals__, [], tmp_path / "installed.json"

    def build(package, version, extras):
        script["replace"](script["python_of"](version), "")
        built.append(extras)

    script["build"] = build
    subprocess.run(["git", "init", "-q", origin := tmp_path / "origin"], check=True)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *author, "commit", "-q", "--allow-empty", "-m", "First"], cwd=origin, check=True)
    for extras, update in (("tui", False), ("tui", False), ("tui,mail", False), ("tui,mail,web", True)):
        install(tmp_path, json.loads(record.read_text()) if built else {}, str(origin), extras, update)
    assert built == ["tui", "tui,mail"]
    assert not record.stat().st_mode & 0o077


def test_a_version_that_failed_is_no_way_back(world, tmp_path, monkeypatch):
    prefix, old, new = tmp_path / "prefix", {"name": "old", "commit": ""}, {"name": "new", "commit": ""}
    for name in ("old", "new"):
        (prefix / "versions" / name).mkdir(parents=True)
    (prefix / "installed.json").write_text(json.dumps({"source": "", "current": new, "previous": old}))
    shutil.copy(SCRIPT, prefix / "install.py")
    monkeypatch.setattr(updating, "_open_data", Mock(side_effect=[HestiaError("It crashed."), None]))
    with pytest.raises(HestiaError, match="the old one is back"):
        world.wait(updating._take_over(prefix, world.app.home, back=False))
    with pytest.raises(HestiaError, match="stays"):
        updating._install(prefix, "--back")
    assert updating._record(prefix).current.name == "old"
    assert [path.name for path in (prefix / "versions").iterdir()] == ["old"]


def test_an_update_that_fails_after_upgrading_the_data_names_the_cause_and_the_way_back(world, monkeypatch):
    daemon = Mock(
        stop=AsyncMock(), start=AsyncMock(side_effect=[HestiaError("It crashed."), HestiaError("No.")])
    )
    monkeypatch.setattr(updating, "LocalDaemon", lambda home: daemon)
    monkeypatch.setattr(updating, "_install", Mock())
    monkeypatch.setattr(updating, "_open_data", Mock(side_effect=[None, HestiaError("hestia restore FILE")]))
    with pytest.raises(HestiaError, match=r"It crashed.*hestia restore FILE"):
        world.wait(updating._take_over(world.user, world.app.home, back=False))
