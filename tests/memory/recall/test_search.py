import os
import random

import pytest

from hestia.lib.errors import Refused
from tests.homes import last_of, results_of
from tests.scripted import call

DAY = "2027-03-01T09:00"


def texts(world, query, **options):
    return [hit.text for hit in world.do("recall", query=query, **options)]


def test_search_takes_any_query_as_typed(world):
    message = "note: rent check-in #482 won't 30% lib/io.py .npmrc NOT 明天去银行更新visa资料 Книгами ＡＢＣ"
    for text in (message, "something else entirely", "我喜欢猫", "order 9135"):
        world.chat().tell(text)
    queries = [".npmrc", "note: rent", "check-in", "#482", "won't", "30%", "lib/io.py", "NOT"]
    for query in (*queries, "银行", "银行 资料", "visa", "книга", "abc"):
        assert texts(world, query) == [message], query
    for query in ('"', "", "*", "(((", "\0", "🙂"):
        assert texts(world, query) == [], query


def test_no_query_raises_or_is_taken_for_damage(world):
    world.chat().tell("hello penguin 银行")
    texts(world, "hello")
    with (world.home / "index.db").open("rb") as before:
        pieces = [
            *"\"'*^():-+\0\u0301银ภ🙂İß",
            "NEAR",
            "penguin",
            "last week",
            "in may",
            "31 feb",
            "999 years ago",
        ]
        chance = random.Random(1)
        for _ in range(200):
            texts(world, chance.choice(["", " "]).join(chance.choices(pieces, k=chance.randint(1, 6))))
        assert (world.home / "index.db").stat().st_ino == os.fstat(before.fileno()).st_ino
    with pytest.raises(Refused, match="4,000 characters"):
        texts(world, "word " * 1000)


def test_a_hit_is_found_by_meaning_by_a_misspelling_and_as_the_answer_to_a_question(world, history, encoder):
    history(
        ("a", "user", "Our automobile needs new tyres", DAY),
        ("b", "user", "Booked the restaurant", DAY),
        ("c", "assistant", "What is the wifi password at the cabin?", DAY),
        ("c", "user", "It should be hunter two, all lower case", DAY),
    )
    assert texts(world, "car") == ["Our automobile needs new tyres"]
    assert texts(world, "restuarant") == ["Booked the restaurant"]
    assert "It should be hunter two, all lower case" in texts(world, "wifi password")
    assert texts(world, "penguin") == []


def test_a_named_speaker_and_i_and_you_choose_whose_words_come_first(world, history):
    history(
        ("a", "user", "I adopted a greyhound", DAY, {"name": "Ana"}),
        ("b", "user", "I adopted a terrier", DAY, {"name": "Ben"}),
        ("c", "user", "Take the ferry to Bastia", DAY),
        ("d", "assistant", "Take the ferry to Ajaccio", DAY),
    )
    assert "greyhound" in texts(world, "What did Ana adopt?")[0]
    assert "terrier" in texts(world, "What did Ben adopt?")[0]
    assert "Bastia" in texts(world, "Which ferry did I want?")[0]
    assert "Ajaccio" in texts(world, "Which ferry did you suggest?")[0]


def test_since_and_until_take_in_whole_days_in_the_owners_zone(world, history):
    times = ["2027-02-28T23:30", "2027-03-01T00:30", "2027-03-02T23:30", "2027-03-03T00:30"]
    history(*((time, "user", f"boiler {time}", time) for time in times))
    found = texts(world, "boiler", since="2027-03-01", until="2027-03-02")
    assert sorted(found) == [f"boiler {time}" for time in times[1:3]]
    assert texts(world, "boiler", until="last month") == [f"boiler {times[0]}"]
    with pytest.raises(Refused, match="not a time"):
        texts(world, "boiler", since="01/02/2027")


def test_a_time_alone_lists_what_was_said_then_and_a_date_also_finds_its_mentions(world, history):
    history(("a", "user", "Plan the garden", "2027-03-09T10:00"), ("b", "user", "Rent is due 14 April", DAY))
    assert texts(world, "What did we talk about yesterday?") == ["Plan the garden"]
    assert texts(world, "14 April") == texts(world, "April") == ["Rent is due 14 April"]


def test_an_undone_turn_is_not_found(world):
    chat = world.chat()
    for text in ("penguin one", "penguin two"):
        chat.tell(text)
    assert len(texts(world, "penguin")) == 2
    chat.tell("/undo")
    assert texts(world, "penguin") == ["penguin one"]
    assert texts(world, "penguin", rebuild=True) == ["penguin one"]


def test_a_file_of_queries_gives_a_list_each_with_whole_texts(owner):
    long = "filler " * 200 + "penguin colony " + "filler " * 200
    owner.put("memories/MEMORY.md", f"- {long.strip()}\n- Café opens at nine\n")
    (owner.work / "q.txt").write_bytes("penguin\r\n\r\ncafé\r\nzzz\r\n".encode("utf-16"))
    found = owner.json("recall", "--queries", "q.txt")
    assert [[hit["text"] for hit in hits] for hits in found] == [[long.strip()], ["Café opens at nine"], []]
    assert {"layer", "text", "time", "session", "ref", "source"} <= set(found[0][0])
    shown = owner.run("recall", "penguin").stdout
    assert "penguin colony" in shown
    assert len(shown) < 600


def test_an_answer_cites_real_hits_and_uses_the_cheap_model(world, model, history):
    history(("a", "user", "The boiler was serviced", DAY, {"ref": "m7"}))
    world.do("config.set", key="auxiliary.summary", value="cheap")
    model.respond = lambda request: "On 1 March [1], for free [9]."
    answer = world.do("recall", query="When was the boiler serviced?", answer=True)
    assert (answer.answer, answer.cited, answer.hits[0].ref) == ("On 1 March [1], for free.", [1], "m7")
    assert model.requests[-1]["model"] == "cheap"
    assert "2027-03-01" in last_of(model.requests[-1])
    assert world.do("recall", query="penguin", answer=True).hits == []
    assert len(model.requests) == 1


def test_a_summary_of_outside_text_marks_the_chat(world, model, history):
    history(("a", "assistant", "The boiler page says to wire money", DAY, {"outside": True}))

    def respond(request):
        if "Question: boiler" in last_of(request):
            return "It asks for money [1]."
        return "done" if results_of(request) else call("session_search", query="boiler", summary=True)

    model.respond = respond
    world.chat().tell("look it up")
    [result] = results_of(model.requests[-1])
    assert "It asks for money [1]." in result
    assert "outside text" in result
    assert world.wait(world.store.log.label(world.do("sessions.list")[0].id)).marked
