"""Checks, tokens, the policy, a restore and an update, with nothing but the browser."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from tests.homes import until
from tests.interfaces.dashboard.test_pages import button
from tests.interfaces.dashboard.test_setting_up import region

expect = pytest.importorskip("playwright.sync_api").expect
SCRIPT = Path(__file__).parents[3] / "scripts" / "install"
RESTART = 90_000


def keep_the_port(owner):
    owner.run("config", "set", "server.port", owner.url.rpartition(":")[2])


def test_remedies_a_token_the_policy_and_the_audit(page, owner):
    owner.put("config.yaml", owner.text("config.yaml") + "approvals: {mode: allow}\n")
    (keys := owner.put(".env", "")).chmod(0o644)
    page.visit("settings/health")
    checks = region(page, "Checks")
    for problem, remedy in (("approvals.mode is", "Ask me again"), ("backups are off", "Back up daily")):
        button(checks.get_by_role("listitem").filter(has_text=problem), remedy).click()
        button(page, "Yes, go on").click()
        expect(checks).not_to_contain_text(problem)
    button(checks, "Fix it").click()
    expect(checks).to_contain_text("Only you can open")
    assert not keys.stat().st_mode & 0o77
    button(checks, "Start at login").click()  # The tests have no service manager.
    button(page, "Yes, go on").click()
    expect(page.locator(".toast.error")).to_contain_text("The service was not installed")
    expect(checks.get_by_role("link", name="Settings → Channels")).to_be_visible()

    page.visit("settings/access")
    page.get_by_label("A name for a new token").fill("watch")
    button(page, "Make a token").click()
    button(page, "Make it").click()
    token = page.get_by_label("Copy it now").input_value()
    headers = {"Authorization": f"Bearer {token}"}
    assert httpx2.post(f"{owner.url}/api/actions/todo.list", headers=headers, trust_env=False).is_success
    button(page, "Close").click()
    expect(region(page, "Tokens").get_by_role("list")).to_contain_text("watch")
    assert token not in page.evaluate("JSON.stringify(localStorage)") + page.content()

    policy = "profiles:\n  all:\n    hosts: [{}]\nchannels:\n  cron: {{toolsets: [{}]}}\n".format
    owner.put("policy.yaml", policy("a.example", "web"))
    page.visit("settings/policy")
    button(page, "Edit the policy").click()
    page.get_by_label("policy.yaml").fill(policy("b.example", "web"))
    owner.put("policy.yaml", policy("a.example", "files"))
    button(page, "Save").click()
    expect(region(page, "Grants for profiles, channels and people").locator("pre")).to_contain_text(
        "b.example"
    )
    assert owner.text("policy.yaml") == policy("b.example", "files")
    button(page, "Edit the policy").click()
    page.get_by_label("policy.yaml").fill(policy("c.example", "files"))
    owner.put("policy.yaml", theirs := policy("d.example", "files"))
    button(page, "Save").click()
    expect(region(page, "As it now stands")).to_contain_text("d.example")
    assert owner.text("policy.yaml") == theirs

    page.visit("settings/audit")
    expect(region(page, "Decisions")).to_contain_text("token.create")
    page.get_by_label("Kind").select_option("approval")
    expect(region(page, "Decisions").get_by_role("listitem")).to_have_count(0)
    button(page, "Verify").click()
    expect(region(page, "Decisions")).to_contain_text("The chain is whole")


def test_a_restore_brings_the_daemon_and_the_page_back_and_can_be_undone(page, owner):
    def notes():
        return [one["text"] for one in owner.json("memory", "list")]

    # The backup has another port, and its own tokens, which would shut this browser out.
    owner.run("memory", "add", "Locker 47")
    owner.env["HESTIA_BACKUP_PASSPHRASE"] = "quince"
    owner.run("backup", "--secrets", "--encrypt")
    page.goto(owner.json("dashboard")["url"])
    expect(region(page, "Needs you")).to_be_visible()
    keep_the_port(owner)
    owner.run("memory", "add", "Gate code 12")

    page.visit("settings/data")
    backups = region(page, "Backups")
    button(backups, "Restore").click()
    button(page, "Check it").click()
    page.get_by_label("Its passphrase").fill("medlar")
    button(page, "Check it").click()
    expect(page.get_by_role("alert")).to_contain_text("does not open it")
    page.get_by_label("Its passphrase").fill("quince")
    button(page, "Check it").click()
    expect(page.get_by_role("dialog", name="Restore this backup?")).to_contain_text("It is sound")
    assert len(notes()) == 2
    button(page, "Yes, go on").click()
    expect(backups).to_contain_text("Restored the state of", timeout=RESTART)
    assert notes() == ["Locker 47"] and page.daemon.poll() is None

    owner.put("run/database.damaged", "")
    button(backups, "Go back to what was here").click()
    button(page, "Check it").click()
    with page.expect_event("load", timeout=RESTART):
        button(page, "Yes, go on").click()
    expect(backups).to_contain_text("Restored the state of")
    assert notes() == ["Locker 47", "Gate code 12"]


@pytest.fixture
def installed(owner):
    """As `scripts/install` leaves it, with two versions that are both this one."""
    prefix, origin, own = owner.user / "prefix", owner.user / "origin", Path(sys.prefix)
    for version in (prefix / "versions" / name for name in ("one", "two")):
        (version / "bin").mkdir(parents=True)
        (version / "bin" / "python").symlink_to(sys.executable)
        (version / "lib").symlink_to(own / "lib")
        shutil.copy(own / "pyvenv.cfg", version)
    origin.mkdir()
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (
        ["init", "--quiet"],
        [*author, "commit", "--allow-empty", "-m", "One"],
        ["rev-parse", "HEAD"],
    ):
        commit = subprocess.check_output(["git", *words], cwd=origin, text=True).strip()
    one, two = ({"name": name, "commit": commit} for name in ("one", "two"))
    record = {"source": origin.as_uri(), "current": one, "previous": two}
    (prefix / "installed.json").write_text(json.dumps(record))
    script = shutil.copy(SCRIPT, prefix / "install.py")
    subprocess.run([sys.executable, script, "--prefix", prefix, "--back"], check=True)
    owner.command = [str(prefix / "hestia")]
    return prefix


def test_a_change_of_version_keeps_the_daemons_process_and_one_that_cannot_start_is_left(
    installed, page, owner
):
    keep_the_port(owner)
    page.visit("settings/health")
    version = region(page, "Version")
    button(version, "Update").click()
    button(page, "Yes, go on").click()
    expect(page.get_by_text("Hestia is up to date.")).to_be_visible()

    button(version, "Go back to one").click()
    button(page, "Yes, go on").click()
    expect(version).to_contain_text("Now using one.", timeout=RESTART)
    expect(version).to_contain_text("Hestia one")

    (python := installed / "versions/two/bin/python").unlink()
    python.write_text("#!/bin/sh\necho 'Error: It is damaged.' >&2; exit 1\n")
    python.chmod(0o755)
    button(version, "Go back to two").click()
    button(page, "Yes, go on").click()
    expect(version).to_contain_text("this one stays. It is damaged.", timeout=RESTART)
    expect(version).to_contain_text("Hestia one")
    until(lambda: owner.json("gateway", "status")["pid"] == page.daemon.pid)
