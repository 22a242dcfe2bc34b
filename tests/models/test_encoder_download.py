"""Fetching the encoder, from a hub of our own."""

import asyncio
import hashlib
import os
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from hestia.encoder import files
from hestia.lib.errors import ModelError
from hestia.models.embedded import download, encoder
from hestia.models.embedded.tiers import File
from tests.homes import Owner, until
from tests.models.owner import serving

pytest.importorskip("onnxruntime")
DATA = bytes(range(256)) * 400


@pytest.fixture
def hub(monkeypatch, tmp_path, no_proxy):
    hub = SimpleNamespace(data=DATA, cut=None, starts=[])

    def answer(request):
        assert request.path == f"/{files.REPOSITORY}/resolve/{files.REVISION}/model.safetensors"
        hub.starts.append(start := int(request.headers.get("Range", "bytes=0-")[6:-1]))
        return 206 if start else 200, {"Content-Length": len(DATA) - start}, hub.data[start : hub.cut]

    file = File("model.safetensors", len(DATA), hashlib.sha256(DATA).hexdigest())
    monkeypatch.setattr(encoder, "SOURCE", replace(encoder.SOURCE, files=(file,)))
    monkeypatch.setattr(download, "PAUSES", (0,))
    monkeypatch.setenv("HESTIA_ENCODER", str(tmp_path / "models"))
    with serving(answer) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        yield hub


@pytest.fixture
def owner(tmp_path, model):
    with closing(Owner(tmp_path, model)) as owner:
        yield owner


def obtain():
    return asyncio.run(encoder.obtain(lambda event: None))


def test_a_cut_download_resumes_and_the_folder_appears_only_when_it_is_whole(hub, monkeypatch):
    hub.cut = 1000
    with pytest.raises(ModelError, match="resumes"):
        obtain()
    hub.cut = None
    with pytest.raises(ModelError, match="could not be prepared"):  # These bytes are no model.
        obtain()
    assert (hub.starts[-1], files.ready()) == (1000, None)

    async def converted(module, function, seconds, source, target):
        Path(target, files.NETWORK).write_bytes(Path(source, "model.safetensors").read_bytes())

    monkeypatch.setattr(encoder, "ask_once", converted)
    asked = len(hub.starts)
    assert (obtain() / files.NETWORK).read_bytes() == DATA
    assert len(hub.starts) == asked and not list(files.place().parent.glob("*.partial"))


def test_bytes_that_are_not_the_pinned_ones_are_never_converted(hub):
    hub.data = DATA[::-1]
    with pytest.raises(ModelError, match="damaged"):
        obtain()
    assert files.ready() is None


def test_offline_the_owner_is_told_once_and_words_go_on_working(owner, nowhere):
    cache = owner.user / "models"
    owner.env |= {"HESTIA_ENCODER": str(cache), "HF_ENDPOINT": f"http://{nowhere}"}
    assert owner.run("chat", "-q", "Hello").stderr.count("Downloading") == 0 and not cache.exists()
    owner.put("vault/Kiln.md", "The kiln lease ends in June.")
    assert "220 MB" in owner.run("chat", "-q", "When does the kiln lease end?").stderr
    [log] = cache.glob(".*.log")
    until(lambda: "could not be downloaded" in log.read_text())
    assert "could not be downloaded" in owner.run("memory", "audit").stdout

    os.utime(log, (0, 0))  # An hour later it tries again, and says nothing.
    found = owner.run("recall", "lease")
    assert "June" in found.stdout and found.stderr == ""
    until(lambda: log.stat().st_mtime > 0 and "could not be downloaded" in log.read_text())


@pytest.mark.parametrize("how", ["setting", "variable"])
def test_nothing_is_fetched_for_an_owner_who_said_so(owner, nowhere, how):
    owner.env |= {"HESTIA_ENCODER": str(owner.user / "models"), "HF_ENDPOINT": f"http://{nowhere}"}
    if how == "setting":
        owner.run("config", "set", "memory.encoder", "false")
    else:
        owner.env["HF_HUB_OFFLINE"] = "1"
    assert owner.run("recall", "anything").stderr == ""
    assert not (owner.user / "models").exists()
