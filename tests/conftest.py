import os
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from hestia.encoder.files import EDITION
from hestia.lib import masks
from hestia.security import sandbox
from tests.homes import NO_KEYRING, NO_MANAGERS, Owner, World
from tests.scripted import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["PATH"] = NO_MANAGERS + os.pathsep + os.environ["PATH"]
os.environ["HESTIA_ENCODER"] = "off"
for variable in ("XDG_CONFIG_HOME", "XDG_CURRENT_DESKTOP"):
    os.environ.pop(variable, None)


@pytest.fixture(autouse=True)
def no_secrets_from_elsewhere(monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", NO_KEYRING)
    yield
    masks.forget_all()


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
        assert server.refusals == []


@pytest.fixture
def owner(tmp_path, model):
    with closing(Owner(tmp_path, model)) as owner:
        yield owner


@pytest.fixture
def world(tmp_path, model, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    keys = [name for name in os.environ if name.endswith("_API_KEY")]
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", *keys):
        monkeypatch.delenv(name, raising=False)
    with closing(World(tmp_path, model)) as world:
        yield world


@pytest.fixture
def encoder(request, monkeypatch):
    """The real encoder, which scripts/test has fetched. Without this fixture, everything matches by words."""
    folder = Path(sys.prefix, "encoder")
    if not (folder / EDITION).is_dir():
        pytest.skip("The encoder is not there. scripts/test fetches it.")
    monkeypatch.setenv("HESTIA_ENCODER", str(folder))
    # A busy machine must not decide what travels.
    monkeypatch.setattr("hestia.store.search.TURN_SECONDS", 60)
    monkeypatch.setattr("hestia.store.search._MAKING_SECONDS", 60)
    monkeypatch.setattr("hestia.agent.small.rare._SECONDS", 60)
    if "owner" in request.fixturenames:
        request.getfixturevalue("owner").env["HESTIA_ENCODER"] = str(folder)
    return folder / EDITION


@pytest.fixture
def nowhere():
    """An address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def sandboxed():
    if not sandbox.available():
        pytest.skip(f"There is no sandbox here. {sandbox.remedy()}")


def pytest_xdist_auto_num_workers():
    """More than there are cores, since many tests wait for a process or a socket."""
    return min(2 * (os.cpu_count() or 1), 12)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the tests in tests/slow.txt, and no others.")


def pytest_collection_modifyitems(config, items):
    """A plain run leaves out the slow ones. A path or -k chooses among all."""
    slow = tuple(Path(__file__).with_name("slow.txt").read_text().split())
    wanted = config.getoption("slow")
    if wanted or (config.args_source == pytest.Config.ArgsSource.TESTPATHS and not config.option.keyword):
        items[:] = [item for item in items if item.nodeid.startswith(slow) == wanted]
