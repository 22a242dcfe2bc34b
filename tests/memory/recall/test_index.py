import json
from contextlib import closing

import apsw
import httpx2
import psutil
import pytest

from hestia.lib.errors import StorageError
from tests.homes import until


def index_processes(parent):
    return [
        child for child in psutil.Process(parent).children() if "hestia.store.index.child" in child.cmdline()
    ]


def write_history(folder, count):
    line = {"role": "user", "time": "2027-01-01"}
    lines = (json.dumps(line | {"session": f"s{n // 20}", "content": f"penguin n{n}"}) for n in range(count))
    (folder / "h.jsonl").write_text("\n".join(lines))


def test_a_damaged_or_outdated_index_is_rebuilt(world):
    world.chat().tell("penguin")
    assert world.do("recall", query="penguin")
    path = world.home / "index.db"
    good = path.read_bytes()
    old_version = good[:60] + (1).to_bytes(4, "big") + good[64:]
    for bad in (b"garbage" * 1000, good[:9000], good[:8192] + b"\xff" * (len(good) - 8192), old_version, b""):
        path.write_bytes(bad)
        assert world.do("recall", query="penguin")[0].text == "penguin"


def test_an_index_of_another_log_is_not_believed(world):
    world.chat().tell("penguin")
    world.do("recall", query="penguin")
    with closing(apsw.Connection(str(world.home / "hestia.db"))) as db:
        db.execute("UPDATE events SET time = time + 1, body = replace(body, 'penguin', 'walrus')")
    assert world.do("recall", query="walrus")[0].text == "walrus"


def test_a_failure_is_never_shown_as_no_results(world):
    (world.home / "index.db").mkdir()
    with pytest.raises(StorageError, match="Search failed"):
        world.do("recall", query="penguin")


def test_two_processes_can_index_and_search_at_once(owner):
    write_history(owner.work, 6000)
    owner.run("sessions", "import", "h.jsonl")
    (owner.home / "index.db").unlink()
    searches = [owner.spawn("recall", "n5999", "--json") for _ in range(2)]
    for search in searches:
        assert [hit["text"] for hit in json.loads(search.communicate()[0])] == ["penguin n5999"]


def test_a_search_process_that_has_ended_is_started_again(world):
    world.chat().tell("penguin")
    others = set(index_processes(None))
    world.do("recall", query="penguin")
    [child] = set(index_processes(None)) - others
    child.kill()
    assert world.do("recall", query="penguin")[0].text == "penguin"


def test_the_search_process_ends_with_its_parent_which_loads_nothing_heavy(owner):
    token = owner.json("token", "create", "test")["token"]
    daemon = owner.serve()
    headers = {"Authorization": f"Bearer {token}"}
    address = f"{owner.url}/api/actions/recall"
    assert (
        httpx2.post(address, json={"query": "x"}, headers=headers, trust_env=False, timeout=60).json() == []
    )
    [child] = index_processes(daemon.pid)
    assert not any("numpy" in area.path for area in psutil.Process(daemon.pid).memory_maps())
    daemon.kill()
    until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_without_embeddings_words_and_synonyms_still_match_and_the_remedy_is_named_once(owner, encoder):
    owner.put(
        "memories/USER.md",
        "- Father's birthday is 14 April\n- Mother's birthday is 2 June\n- Owns an automobile\n",
    )
    (owner.user / "hide").mkdir()
    (owner.user / "hide/sitecustomize.py").write_text("import sys; sys.modules['onnxruntime'] = None")
    owner.env["PYTHONPATH"] = str(owner.user / "hide")
    first, second = owner.run("recall", "What is my dad's birth date?"), owner.run("recall", "car")
    assert "14 April" in first.stdout.splitlines()[0]
    assert "extras install recall" in first.stderr
    assert (second.stdout, second.stderr) == ("Nothing matches.\n", "")
    del owner.env["PYTHONPATH"]
    assert "automobile" in owner.run("recall", "car").stdout
