import json
import os
import plistlib
import shlex
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

import httpx2
import pytest
from msgspec.structs import replace

from hestia.admin.tokens import sign_in, sign_in_code
from hestia.agent.invoke import invoke
from hestia.core.stream import discard
from hestia.interfaces.http.api import api
from hestia.lib import logs
from hestia.lib.errors import Refused
from hestia.lib.home import Home
from hestia.service import watchdog
from hestia.service.control import LocalDaemon
from hestia.service.supervisors import disable, installed, service_of
from tests.gateway.channels.fake_telegram import OWNER, TOKEN, FakeTelegram
from tests.homes import until
from tests.interfaces.terminal.window import Window
from tests.scripted import call

linux = pytest.mark.skipif(sys.platform != "linux", reason="It stands in for systemd.")
ODD = 'a "b" 100% $HOME & <c> 日本'
SYSTEMCTL = """#!{python}
import os, pathlib, shlex, subprocess, sys
home = pathlib.Path(os.environ["HOME"])
with (home / "told").open("a") as told:
    print(*sys.argv[2:3], file=told)
if (home / "no-bus").exists():
    sys.exit("Failed to connect to bus")
if sys.argv[2] == "start":
    unit = (home / ".config/systemd/user" / sys.argv[3]).read_text()
    line = next(line for line in unit.splitlines() if line.startswith("ExecStart="))
    bare = {{name: os.environ[name] for name in ("HOME", "PATH", "PYTHON_KEYRING_BACKEND")}}
    quiet = subprocess.DEVNULL
    subprocess.Popen(shlex.split(line[10:]), env=bare, stdout=quiet, stderr=quiet, start_new_session=True)
"""


@pytest.fixture
def managed(owner):
    (programs := owner.user / "programs").mkdir()
    for name, text in (
        ("systemctl", SYSTEMCTL.format(python=sys.executable)),
        ("loginctl", "#!/bin/sh\nexit 1"),
    ):
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    owner.env["PATH"] = f"{programs}:{owner.env['PATH']}"
    return owner


def post(owner, name, **arguments):
    headers = {"Authorization": f"Bearer {owner.json('token', 'create')['token']}"}
    request = urllib.request.Request(
        f"{owner.url}/api/actions/{name}", json.dumps(arguments).encode(), headers
    )
    return json.load(urllib.request.urlopen(request))


@linux
def test_an_installed_service_runs_the_daemon_and_stopping_never_unloads_it(managed):
    managed.put(
        "config.yaml", managed.text("config.yaml").replace("default: m", "default: m, api_key: '${MY_KEY}'")
    )
    managed.env["MY_KEY"] = "only-in-this-shell"
    said = managed.run("gateway", "install").stderr
    assert "MY_KEY was set only in this shell" in said and "enable-linger" in said
    del managed.env["MY_KEY"]
    assert "MY_KEY" in managed.run("secrets", "list").stdout
    assert "Hestia is serving" in managed.text("logs/daemon.log")
    assert managed.json("gateway", "restart")["running"]
    managed.run("gateway", "uninstall")
    assert (managed.user / "told").read_text().split() == [
        "daemon-reload",
        "enable",
        "start",
        "start",
        "disable",
    ]
    assert not list((managed.user / ".config/systemd/user").iterdir())
    assert not (managed.home / "run/daemon.json").exists()


@linux
def test_with_no_manager_nothing_is_left_behind(managed):
    (managed.user / "no-bus").touch()
    assert "Failed to connect to bus" in managed.run("gateway", "install", status=1).stderr
    assert not list((managed.user / ".config/systemd/user").iterdir())


CRONTAB = """#!/bin/sh
[ "$1" = - ] && exec cat > "$HOME/crontab"
[ -e "$HOME/unreadable" ] && { echo "Input/output error" >&2; exit 1; }
cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for me" >&2; exit 1; }
"""
REMINDER = ("cron", "create", "in 2 hours", "Water the fern", "--no-model")


def units(owner):
    return list(owner.user.glob(".config/systemd/user/*"))


def running(owner):
    return LocalDaemon(Home(owner.home)).running()


def crash(owner):
    os.kill(json.loads(owner.text("run/daemon.json"))["info"]["pid"], signal.SIGKILL)
    until(lambda: not running(owner))


def at_terminal(owner, *arguments):
    window = Window(owner, arguments)
    window.wait(lambda: not window.child.isalive())
    assert window.child.exitstatus == 0, window.text
    return window.words


@linux
def test_the_first_reminder_asked_for_at_a_terminal_outlives_a_crash_and_respects_the_owner(managed, model):
    managed.run(*REMINDER)
    assert not units(managed) and not running(managed)
    managed.run("cron", "remove", "Water the fern")

    model.script(call("remind", when="in 3 hours", text="Ring the dentist"), "Set.")
    assert "Installed a user service" in at_terminal(managed, "chat", "-q", "Remind me to ring the dentist")
    assert units(managed) and running(managed)

    crash(managed)
    managed.ask("/help")
    assert not running(managed)
    assert "Started the daemon" in at_terminal(managed, "chat", "-q", "/help") and running(managed)

    managed.run("gateway", "stop")
    at_terminal(managed, "chat", "-q", "/help")
    assert not running(managed)

    managed.run("gateway", "uninstall")
    assert "Installed" not in at_terminal(managed, *REMINDER) and not units(managed)


@linux
@pytest.mark.parametrize("route", ["form", "words", "channel"])
def test_the_dashboard_installs_it_and_a_script_with_a_token_does_not(world, managed_world, model, route):
    def make(token):
        session = managed_world("talk.new", token)
        if route == "form":
            return managed_world("cron.create", token, schedule="in 2 hours", prompt="Stretch")
        if route == "channel":
            world.app.config.set({"channels.ntfy.url": model.url})
            return managed_world("config.set", token, key="channels.ntfy.options.topics", value="mine")
        model.script(call("remind", when="tomorrow at 9", text="Müll rausbringen"), "Set.")
        return managed_world("talk.send", token, session=session, text="Erinnere mich morgen an den Müll")

    make(world.do("token.create").token)
    assert not units(world)
    answer = make(world.wait(sign_in(world.app, world.wait(sign_in_code(world.app)))))
    said = answer["notices"] if route == "words" else [item.text for item in world.do("inbox")]
    assert units(world) and sum("Installed a user service" in text for text in said) == 1


@pytest.fixture
def managed_world(world, monkeypatch):
    """Stand-ins for the managers, a daemon that seems to run, and a function that calls its API."""
    (programs := world.user / "programs").mkdir()
    for name, text in (("systemctl", SYSTEMCTL.format(python=sys.executable)), ("crontab", CRONTAB)):
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)

    async def request(name, token, **arguments):
        transport = httpx2.ASGITransport(api(world.app, lambda: None))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
            headers = {"Authorization": f"Bearer {token}"}
            answer = await client.post(f"/api/actions/{name}", json=arguments, headers=headers)
        return answer.raise_for_status().json()

    with world.app.daemon.only_one():
        yield lambda *given, **arguments: world.wait(request(*given, **arguments))


def remind_in_person(world):
    context = replace(world.context(), at_terminal=True)
    world.wait(invoke(context, "cron.create", {"schedule": "in 2 hours", "prompt": "Stretch"}))


@linux
def test_a_demo_installs_nothing(world, managed_world):
    world.app.config.set({"sample": True})
    remind_in_person(world)
    assert installed(world.home) is None and world.notices == []


@linux
@pytest.mark.parametrize("before", [None, b"# caf\xe9\n0 3 * * * backup\n"])
def test_with_no_systemd_session_cron_starts_it_and_keeps_its_other_lines(world, managed_world, before):
    (world.user / "no-bus").touch()
    table = world.user / "crontab"
    if before:
        table.write_bytes(before)
    remind_in_person(world)
    service = installed(world.home)
    assert table.read_bytes() == (before or b"") + f"@reboot /bin/sh {service.file}\n".encode()
    assert shlex.split(service.file.read_text())[-3:] == ["--log", "--home", str(world.home)]
    assert "after a reboot" in world.notices[0] and not units(world)
    disable(service)
    assert table.read_bytes() == (before or b"") and installed(world.home) is None


@linux
def test_with_no_systemd_session_a_desktop_starts_it(world, managed_world, monkeypatch):
    (world.user / "no-bus").touch()
    monkeypatch.setenv("XDG_CURRENT_DESKTOP", "XFCE")
    remind_in_person(world)
    (entry,) = world.user.glob(".config/autostart/*.desktop")
    assert f"--home {world.home}" in entry.read_text() and not (world.user / "crontab").exists()


@linux
def test_where_nothing_can_start_it_the_owner_is_told_once_and_it_is_tried_again(world, managed_world):
    for name in ("no-bus", "unreadable"):
        (world.user / name).touch()
    for _ in range(2):
        remind_in_person(world)
    assert len(world.notices) == 1 and "Failed to connect to bus" in world.notices[0]
    assert installed(world.home) is None and not (world.user / "crontab").exists()
    (world.user / "no-bus").unlink()
    remind_in_person(world)
    assert units(world)


@linux
def test_a_channel_installs_it_only_once_it_has_its_token(world, managed_world, model):
    context = replace(world.context(), at_terminal=True)
    world.wait(invoke(context, "config.set", {"key": "channels.telegram.url", "value": model.url}))
    assert not units(world) and world.notices == []
    world.wait(invoke(context, "config.set", {"key": "channels.telegram.token", "value": "1:abc"}))
    assert units(world)


@linux
def test_the_ritual_repeats_that_nothing_can_start_it(world, managed_world):
    for name in ("no-bus", "unreadable"):
        (world.user / name).touch()
    remind_in_person(world)
    world.wait(invoke(replace(world.context(), at_terminal=True), "ritual", {}))
    assert ["Failed to connect to bus. To start it" in notice for notice in world.notices] == [True, True]
    assert world.do("inbox") == []


@linux
def test_the_inbox_is_spared_what_the_service_manager_said(world, managed_world):
    for name in ("no-bus", "unreadable"):
        (world.user / name).touch()
    world.wait(invoke(replace(world.context(), at_screen=True, emit=discard), "ritual", {}))
    (told,) = [item.text for item in world.do("inbox")]
    assert "after a reboot nothing fires" in told and "systemctl" not in told


@linux
def test_setting_up_a_channel_repeats_that_nothing_can_start_it_and_says_that_the_daemon_runs(managed):
    (managed.user / "no-bus").touch()
    (crontab := managed.user / "programs/crontab").write_text("#!/bin/sh\nexit 2")
    crontab.chmod(0o755)
    assert "No service could be installed" in at_terminal(managed, *REMINDER)
    managed.run("gateway", "stop")
    with FakeTelegram() as telegram:
        given = f"--set=url={telegram.url}", f"--set=token={TOKEN}", f"--owner={OWNER}"
        said = at_terminal(managed, "gateway", "setup", "telegram", *given)
        managed.run("gateway", "stop")
    assert "No service could be installed" in said and said.count("Started the daemon") == 1


def test_a_restart_asked_in_a_chat_keeps_the_process_and_is_confirmed(owner):
    daemon = owner.serve()
    card = owner.text("run/daemon.json")
    post(owner, "talk.send", session=post(owner, "talk.new"), text="/gateway restart")
    until(lambda: (owner.user / "daemon.log").read_text().count("is serving") == 2)
    assert daemon.poll() is None and owner.text("run/daemon.json") != card
    until(lambda: "is back" in owner.run("inbox").stdout)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="There is no systemd here.")
def test_systemd_accepts_the_unit_for_an_odd_path(tmp_path):
    service = service_of(tmp_path / ODD, "linux")
    (unit := tmp_path / service.file.name).write_bytes(service.content)
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and unit.name not in checked.stderr
    start = next(line for line in unit.read_text().splitlines() if line.startswith("ExecStart="))
    assert shlex.split(start)[-1] == str(tmp_path / ODD).replace("%", "%%").replace("$", "$$")


def test_the_launch_agent_and_the_task_keep_an_odd_path_whole(tmp_path):
    agent = plistlib.loads(service_of(tmp_path / ODD, "darwin").content)
    assert agent["ProgramArguments"][-1] == str(tmp_path / ODD)
    assert agent["KeepAlive"] == {"SuccessfulExit": False} and agent["ProcessType"] == "Interactive"
    task = ElementTree.fromstring(service_of(tmp_path / ODD, "win32").content)
    assert task.find(".//{*}Arguments").text.endswith(
        subprocess.list2cmdline([str(tmp_path / ODD), "--watch"])
    )
    with pytest.raises(Refused):
        service_of(Path("/a\nExecStartPre=/bin/false"))


@linux
def test_the_windows_tasks_command_starts_it_again_after_a_crash_and_not_after_a_stop(owner):
    def pid():
        return (info := LocalDaemon(Home(owner.home)).info()) and info.pid

    task = ElementTree.fromstring(service_of(owner.home, "win32").content)
    watcher = subprocess.Popen(shlex.split(task.find(".//{*}Arguments").text)[1:], env=owner.env)
    try:
        first = until(pid, 120)
        crash(owner)
        until(lambda: pid() not in (None, first), 120)
        owner.run("gateway", "stop")
        assert watcher.wait(60) == 0 and not running(owner)
    finally:
        watcher.kill()
        watcher.wait()


@pytest.mark.parametrize(("stopped", "runs", "code"), [(True, 1, 0), (False, 20, 3)])
def test_the_watchdog_heeds_a_stop_between_crashes_and_gives_up_at_last(
    tmp_path, monkeypatch, stopped, runs, code
):
    monkeypatch.setattr(watchdog, "PAUSE_SECONDS", 0)
    crashing = [sys.executable, "-S", "-c", "import sys; open(sys.argv[1], 'a').write('x'); sys.exit(3)"]
    assert watchdog.watch([*crashing, str(tmp_path / "runs")], lambda: stopped) == code
    assert (tmp_path / "runs").read_text() == "x" * runs


def test_a_log_rotates_under_a_writer_that_keeps_it_open(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 5)
    with logs.appending(log := tmp_path / "a.log") as writer:
        for word in (b"first!", b"second", b"third!", b"now"):
            writer.write(word)
            writer.flush()
            logs.rotate(log)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.log": "now",
        "a.log.1": "third!",
        "a.log.2": "second",
    }


@pytest.mark.skipif(not shutil.which("bash"), reason="There is no bash here.")
def test_bash_completes_verbs_actions_and_options(owner):
    script = """eval "$(hestia completion bash)"
    ask() { COMP_WORDS=(hestia "$@"); COMP_CWORD=$#; COMPREPLY=(); _hestia_completion hestia; echo "${COMPREPLY[*]}"; }
    ask kan; ask cron pa; ask cron create --del; ask -p default toda"""
    env = owner.env | {"PATH": f"{Path(sys.executable).parent}:{owner.env['PATH']}"}
    said = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert said.stdout.splitlines() == ["kanban", "pause", "--deliver", "today"]
