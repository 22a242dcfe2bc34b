"""A few of the evaluation's requests on the real SmolLM3-3B. `.ci/run` names this file.

It is not part of the default suite, since it downloads gigabytes once and needs two idle cores.
"""

import json
import os
import struct
import subprocess

import pytest

from hestia.lib.errors import ModelError
from hestia.lib.home import models_folder
from tests.homes import HESTIA
from tests.models.owner import Owner

REQUESTS = ("told-then-asked", "stretch", "replace-word", "moved", "opening-hours", "vitamins", "greeting")
READING = "reading its instructions"
pytestmark = pytest.mark.timeout(1800)  # The first test includes the download.


@pytest.fixture(scope="module")
def hestia(tmp_path_factory):
    home = tmp_path_factory.mktemp("real") / "home"
    with Owner(home) as owner:
        owner.use(provider="local", default="smollm3-3b")
        try:
            owner.model()
        except ModelError as error:
            if error.fault == "unreachable" or "does not offer" in str(error):
                pytest.skip(f"The model hub cannot be reached: {error}")
            raise

    def run(*arguments):
        env = os.environ | {"HESTIA_HOME": str(home)}
        ran = subprocess.run([*HESTIA, *arguments], cwd=home.parent, env=env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran

    return run


def test_everyday_requests_get_done(hestia):
    only = [word for name in REQUESTS for word in ("--only", name)]
    results = json.loads(hestia("eval", "--json", *only).stdout)["results"]
    missed = {result["name"]: result["faults"] for result in results if not result["done"]}
    # Another CPU rounds differently, which can tip one choice.
    assert len(results) == len(REQUESTS) and len(missed) <= 1, missed
    assert all(result["approvals"] == 0 for result in results)


def test_the_prefix_is_short_and_is_not_read_again_unless_its_state_is_damaged(hestia):
    hestia("chat", "-q", "Hello")
    assert READING not in hestia("chat", "-q", "Hello").stderr
    state = max((models_folder() / "states").iterdir(), key=lambda path: path.stat().st_mtime)
    # llama.cpp's file begins with a mark, a version and the number of tokens, which includes the chat template's.
    assert struct.unpack_from("<III", state.read_bytes())[2] <= 1000
    state.write_bytes(b"damaged")
    again = hestia("chat", "-q", "What is the capital of France?")
    assert READING in again.stderr and "Paris" in again.stdout
