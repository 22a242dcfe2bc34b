"""The desktop window's address, token and notifications, against a real daemon.

The window itself is opt-in: HESTIA_TEST_WINDOW names a folder into which `pywebview[pyside6]` is installed.
"""

import json
import os
import sys

import pytest

from hestia.core.tasks import Notification
from hestia.interfaces.dashboard import desktop, window
from hestia.interfaces.dashboard.desktop import TOKEN, News, Server, chosen_address, connect, is_exposed
from hestia.lib.errors import Forbidden, HestiaError, Refused
from tests.homes import Owner, until
from tests.scripted import call


@pytest.fixture
def remote(tmp_path, model):
    (tmp_path / "remote").mkdir()
    remote = Owner(tmp_path / "remote", model)
    remote.daemon = remote.serve()
    remote.token = remote.json("token", "create")["token"]
    yield remote
    remote.close()


@pytest.mark.parametrize(
    "given", ["", "file:///etc", "http://", "http://[", "h:99999", "https://me:pw@h", "h/?t=1", "h/#hst_abc"]
)
def test_an_address_that_is_none_or_holds_a_secret_is_refused_without_repeating_it(tmp_path, given):
    with pytest.raises(Refused) as refusal:
        chosen_address(tmp_path, given, False)
    assert "pw@" not in str(refusal.value) and "hst_abc" not in str(refusal.value)


def test_https_is_assumed_and_only_plain_http_off_loopback_is_exposed(tmp_path):
    assert chosen_address(tmp_path, " Home.example/hestia/#/today", False) == "https://home.example/hestia"
    assert not any(
        map(is_exposed, ["https://h.example", "http://localhost:1", "http://[::1]", "http://127.0.0.1"])
    )
    assert all(map(is_exposed, ["http://192.0.2.1:9119", "http://localhost.example"]))


def test_a_typed_token_is_remembered_for_its_own_address_alone(world, remote, monkeypatch):
    monkeypatch.setenv(TOKEN, "hst_wrong")
    with pytest.raises(Forbidden, match=TOKEN):
        world.wait(connect(world.app, remote.url, False))
    assert chosen_address(world.home, None, False) is None
    monkeypatch.setattr(desktop.click, "prompt", lambda *_, **__: f" {remote.token}\n")
    world.wait(connect(world.app, remote.url, True))
    assert chosen_address(world.home, None, False) == remote.url
    assert world.wait(connect(world.another_process(), remote.url, False)) == Server(remote.url, remote.token)
    with pytest.raises(Forbidden):
        world.wait(connect(world.app, remote.url.replace("127.0.0.1", "localhost"), False))
    with pytest.raises(HestiaError, match="not as Hestia does"):
        world.wait(connect(world.app, f"{remote.url}/elsewhere", False))
    assert chosen_address(world.home, None, True) is None


def test_each_new_thing_is_announced_once_and_a_local_daemons_inbox_is_left_to_it(world, remote, model):
    far, near = (News(Server(remote.url, remote.token, local)) for local in (False, True))

    async def post(name, **arguments):
        async with desktop._client(Server(remote.url, remote.token)) as client:
            return (await client.post(f"api/actions/{name}", json=arguments)).raise_for_status().json()

    def do(name, **arguments):
        return world.wait(post(name, **arguments))

    def heard(news):
        return [notification for _ in range(3) for notification in world.wait(news.look())]

    assert heard(far) == heard(near) == []
    model.script(call("clarify", question="Which colour?"), call("clarify", question="Which day?"))
    do("kanban.create", title="Paint")
    until(lambda: do("inbox", peek=True))
    assert [notification.title for notification in heard(far)] == ["Waiting for you: Paint"]
    assert heard(near) == []
    do("talk.send", session=do("talk.new"), text="Book it")
    until(lambda: len(do("approvals.list")) == 2)
    assert heard(far) == heard(near) == [Notification("Hestia needs you", "Which day?")]
    assert all(item["new"] for item in do("inbox", peek=True))


# The real command, with a thread that looks into the window and then closes it.
PROBE = """
import json, os, sys, threading, time, webbrowser, webview
from qtpy.QtWidgets import QFileDialog
from hestia.main import main
opened = []
webbrowser.open = lambda url, *_: opened.append(url)
QFileDialog.getSaveFileName = lambda parent, title, offered: (os.path.abspath(os.path.basename(offered)), "")

def look():
    while not webview.windows:
        time.sleep(0.1)
    window = webview.windows[0]
    try:
        while "Needs you" not in str(window.run_js("document.body.innerText")):
            time.sleep(0.2)
        found = {"bridge": window.run_js("typeof window.pywebview"), "opened": opened}
        found["calls go to"] = window.gui.js_bridge_call.__module__
        for kind in "audio", "video":
            ask = "navigator.mediaDevices.getUserMedia({KIND: true}).then(() => 'given', (error) => error.name)"
            window.run_js(f"{ask}.then((said) => window.KIND = said); 0".replace("KIND", kind))
            while not found.get(kind):
                found[kind] = window.run_js(f"window.{kind}")
        found["draft"] = window.run_js("localStorage.getItem('hestia.draft  here') ?? 'none'")
        blob = "URL.createObjectURL(new Blob(['a,b']))"
        window.run_js(f"Object.assign(document.createElement('a'), {{href: {blob}, download: 'rent.csv'}}).click()")
        while not os.path.exists("rent.csv"):
            time.sleep(0.1)
        window.run_js("setTimeout(() => { try { eval('1') } catch (error) { window.refused = error.name } })")
        window.run_js("Object.assign(document.body.appendChild(document.createElement('a')), {href: %r}).click()")
        while not opened:
            time.sleep(0.1)
        print(json.dumps(found | {"eval": window.run_js("window.refused"), "url": window.get_current_url()}))
        window.run_js("localStorage.setItem('hestia.draft  here', '1')")
    finally:
        window.destroy()

threading.Thread(target=look, daemon=True).start()
sys.exit(main())
"""


@pytest.mark.skipif(not os.environ.get("HESTIA_TEST_WINDOW"), reason="opt-in: HESTIA_TEST_WINDOW")
@pytest.mark.parametrize("where", ["local", "remote"])
def test_the_real_window_signs_in_has_no_bridge_hands_on_links_saves_files_and_keeps_drafts(
    owner, remote, where
):
    link, plain = f"{remote.url.replace('127.0.0.1', 'localhost')}/healthz", owner.command
    owner.env |= {
        "PYTHONPATH": os.environ["HESTIA_TEST_WINDOW"],
        "QT_QPA_PLATFORM": "offscreen",
        "QTWEBENGINE_CHROMIUM_FLAGS": "--use-fake-device-for-media-stream",
        TOKEN: remote.token,
    }
    if os.getuid() == 0:
        owner.env["QTWEBENGINE_DISABLE_SANDBOX"] = "1"  # Chromium does not start as root otherwise.
    owner.command = [sys.executable, "-c", PROBE % link]
    words = ["desktop", *(["--url", remote.url] if where == "remote" else [])]
    try:
        assert json.loads(owner.run(*words).stdout)["draft"] == "none"
        found = json.loads(owner.run(*words).stdout)
    finally:
        owner.command = plain
    url = found.pop("url")
    assert found.pop("calls go to") == window.__name__
    assert (found.pop("audio"), found.pop("video")) == ("given", "NotAllowedError")
    assert found == {"bridge": "undefined", "eval": "EvalError", "opened": [link], "draft": "1"}
    assert (owner.work / "rent.csv").read_text() == "a,b"
    assert "hst_" not in next(owner.home.glob("run/desktop-*.json")).read_text()
    assert url.startswith(remote.url) == (where == "remote") and "hst_" not in url
    assert owner.json("token", "list") == []
