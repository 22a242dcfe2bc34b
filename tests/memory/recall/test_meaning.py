"""Search by meaning, with the real encoder, and what becomes of its vectors."""

from contextlib import closing

import apsw
import pytest

from hestia.encoder.files import EDITION, NETWORK
from hestia.lib.errors import Refused

DAY = "2027-03-01T10:00"


def rows(world, sql):
    with closing(apsw.Connection(str(world.home / "index.db"))) as db:
        return db.execute(sql).get


def best(world, query):
    return [hit.text for hit in world.do("recall", query=query)][:1]


def test_a_question_finds_every_layer_in_another_language_in_a_home_indexed_without_vectors(
    world, history, request, monkeypatch
):
    history(("a", "user", "The spare key is under the blue flowerpot", DAY))
    world.do("memory.add", text="I am severely allergic to peanuts")
    world.do("facts.add", text="Father's birthday is 14 April")
    world.put("vault/Wohnung.md", "Der Mietvertrag endet im Juni.")
    expected = {
        "Где запасной ключ?": ["The spare key is under the blue flowerpot"],
        "我对什么过敏？": ["I am severely allergic to peanuts"],
        "¿Cuándo es el cumpleaños de mi padre?": ["Father's birthday is 14 April"],
        "When does the lease on the flat run out?": ["Der Mietvertrag endet im Juni."],
        "penguin": [],
    }
    assert not any(best(world, query) for query in expected)
    request.getfixturevalue("encoder")
    monkeypatch.setattr("hestia.store.search._MAKING_SECONDS", 1e-6)  # `recall` has made them all before.
    assert {query: best(world, query) for query in expected} == expected


def test_the_daemon_makes_the_vectors_and_then_lets_the_encoder_go(world, history, encoder):
    history(*((f"s{n}", role, f"Tale {n}", DAY) for n in range(3) for role in ("user", "assistant")))
    world.wait(world.store.search.close())
    assert rows(world, "SELECT count(*) FROM pending") == 6
    world.tick()
    assert rows(world, "SELECT (SELECT count(*) FROM pending), count(*) FROM vectors") == (0, 6)
    assert not world.store.search._child.running
    (log := world.home / "logs/index.log").unlink()
    world.clock.advance(minutes=11)
    world.tick()
    assert not log.exists()


def test_forget_leaves_no_vector_of_what_it_erased(world, history, encoder):
    history(("a", "user", "Quillon has a criminal record", DAY), ("b", "user", "The tap drips", DAY))
    world.wait(world.store.search.compare([], ["Quillon owes money"]))
    assert best(world, "Wer ist vorbestraft? casier judiciaire") == ["Quillon has a criminal record"]
    erased = [
        rows(world, "SELECT data FROM vectors JOIN items USING (id) WHERE thread = 'a'"),
        rows(world, "SELECT data FROM brought"),
    ]
    assert all(vector in (world.home / "index.db").read_bytes() for vector in erased)
    world.do("forget", text="Quillon", yes=True)
    assert not any(vector in (world.home / "index.db").read_bytes() for vector in erased)
    assert best(world, "Wer ist vorbestraft? casier judiciaire") == []


def test_a_damaged_encoder_leaves_words_and_is_named(world, encoder, monkeypatch):
    (broken := world.user / "models" / EDITION).mkdir(parents=True)
    (broken / NETWORK).write_bytes(b"no model")
    monkeypatch.setenv("HESTIA_ENCODER", str(broken.parent))
    world.do("memory.add", text="Ana likes jazz")
    assert best(world, "jazz") == ["Ana likes jazz"]
    with pytest.raises(Refused, match=f"Delete .*{EDITION}"):
        world.do("memory.index")
