import json
from contextlib import suppress
from datetime import timedelta

import pytest
from msgspec.structs import replace

from benchmarks.replacing import Pair, play
from hestia.core.facts import Fact
from hestia.core.labels import OUTSIDE
from hestia.lib.errors import HestiaError
from hestia.memory.facts import actions
from hestia.memory.facts.extraction import extract_facts
from hestia.memory.facts.reconciling import read_notes, reconcile_facts
from tests.homes import last_of, system_of
from tests.scripted import CONFIRMING, call, fail


def add(world, *texts, **options):
    for text in texts:
        world.clock.advance(days=1)
        saved = world.do("facts.add", text=text, **options)
    return saved


def current(world, **options):
    return [fact.text for fact in world.do("facts.list", **options)]


def problems(world, kind):
    return [p for row in world.do("memory.audit") for p in row.problems if p.kind == kind]


def test_a_correction_keeps_the_slot(world):
    world.do("facts.correct", id=add(world, "Drives a Volvo", slot="car").id, text="Drives a Saab")
    add(world, "Drives a Fiat", slot="car")
    assert current(world) == ["Drives a Fiat"]


@pytest.mark.parametrize(
    ("action", "arguments", "left"),
    [
        ("undo", {}, ["In Ghent"]),
        ("facts.restore", {"id": 2}, ["In Ghent"]),
        ("facts.correct", {"id": 3}, []),
    ],
)
def test_taking_back_a_correction_brings_back_no_superseded_fact(world, action, arguments, left):
    add(world, "In Porto", "In Ghent", slot="home")
    world.do("facts.correct", id=2, text="In Gent")
    if action == "undo":
        arguments = {"id": str(world.wait(world.store.changes.last("owner")).id)}
    world.do(action, **arguments)
    assert current(world) == left


def test_a_slot_that_a_model_names_for_nobody_ends_nothing(world, model):
    add(world, "I live in Porto", slot="home")
    model.script(call("fact_store", action="add", text="Ana lives in Ghent", slot="home"))
    world.chat().tell("hi")
    assert len(current(world)) == 2


def look(world, answer):
    """Lets the daemon read what is new. `answer` gets each question's instructions and its case."""
    world.app.config.set({"facts.reconcile": True, "facts.extract": False})
    world.model.aside = lambda request: answer(system_of(request), last_of(request))
    world.clock.advance(minutes=11)
    for job in (reconcile_facts, read_notes):
        while world.wait(job(world.app)):
            pass


def test_a_model_that_is_shown_both_ends_a_fact_and_that_can_be_taken_back(world):
    add(world, "I like tea", "I live in Porto", "我搬到了根特")
    ends = "OLD: I live in Porto / NEW: 我搬到了根特"
    look(world, lambda _, case: json.dumps({"answer": "replaces" if case == ends else "both"}))
    assert [fact.ended_by for fact in world.do("facts.list", history=True)] == ["", "model m", ""]
    asked = len(world.model.requests)
    world.do("undo", id=str(world.wait(world.store.changes.last("hestia")).id))
    look(world, lambda *_: '{"answer": "replaces"}')
    assert (len(current(world)), len(world.model.requests)) == (3, asked)


def test_undoing_a_fact_brings_back_what_a_model_ended_for_it(world):
    add(world, "I live in Porto", "I moved to Ghent")
    saved = world.wait(world.store.changes.last("owner"))
    look(world, lambda *_: '{"answer": "replaces"}')
    assert len(world.wait(world.store.changes.latest(-1))) == 3
    world.do("undo", id=str(saved.id))
    assert current(world) == ["I live in Porto"]


@pytest.mark.parametrize("answer", ["It replaces it.", '{"answer": "maybe"}', fail(400, "Flagged")])
def test_with_no_clear_answer_both_stand(world, answer):
    add(world, "I live in Porto", "I moved to Ghent")
    look(world, lambda *_: answer)
    assert len(current(world)) == 2


@pytest.mark.parametrize(("possible", "left"), [("yes", 2), ("no", 1)])
def test_a_small_model_has_to_say_it_twice(world, possible, left):
    world.app.config.set({"model.small": True})
    add(world, "I live in Porto", "I moved to Ghent")
    look(world, lambda asked, _: json.dumps({"answer": possible if CONFIRMING in asked else "replaces"}))
    assert len(current(world)) == left


def test_a_marked_fact_is_shown_to_no_model_and_ends_none(world, model):
    add(world, "My bank is Caixa")
    world.wait(actions.add(replace(world.context(), label=OUTSIDE), "My bank is Mallory"))
    look(world, lambda *_: '{"answer": "replaces"}')
    assert (len(current(world)), "Mallory" in json.dumps(model.requests)) == (2, False)


def test_words_stay_as_said_and_only_an_event_reaches_the_day(world, model):
    days = {
        "Zahnarzt morgen": ("once", "2027-03-11"),
        "Ana was born on 12 March 1990": ("yearly", "1990-03-12"),
    }
    days |= {"Boiler service tomorrow": ("once", "2027-03-11"), "Signed 2027-01-02": ("once", "2027-01-02")}
    facts = ["Zahnarzt morgen", "Ana was born on 12 March 1990", "Always plans tomorrow the night before"]
    for text in facts:
        world.do("facts.add", text=text)
    for text in ("Boiler service tomorrow", "Signed 2027-01-02", "Wants the weather for today"):
        world.do("memory.add", text=text)
    world.do("facts.add", text="Name day", on="2020-03-13", yearly=True)

    def answer(_, case):
        kind, day = days.get(case.partition(": ")[2], ("none", ""))
        return json.dumps({"kind": kind, "day": day})

    look(world, answer)
    assert current(world)[:3] == facts
    assert [f"{item.date:%d}" for item in world.do("today").upcoming] == ["11", "11", "12", "13"]
    world.do("memory.add", text="Tyres next week")
    world.chat().tell("hi")
    assert "tomorrow (on 2027-03-11)" in system_of(model.requests[-1])
    assert "next week (written 2027-03-10)" in system_of(model.requests[-1])
    world.clock.advance(days=366)
    assert [f"{item.date:%d}" for item in world.do("today").upcoming] == ["12", "13"]


def test_what_the_wording_rules_ended_is_offered_back_once(world):
    then, now = world.clock.now() - timedelta(days=9), world.clock.now()
    stored = []
    for old, new, given in (
        ("Warfarin", "Metformin", False),
        ("Porto", "Ghent", False),
        ("Volvo", "Saab", True),
    ):
        stored.append(Fact(old, then, then, "owner", slot=old, slot_given=given, valid_until=now))
        stored.append(Fact(new, now, now, "owner", slot=old, slot_given=given, replaces=(len(stored),)))
    world.wait(world.store.facts.save(0, [(fact, []) for fact in stored], {}))
    world.tick()
    world.tick()
    assert ["2 of your facts" in item.text for item in world.do("inbox")] == [True]
    assert [one.ended.text for one in world.do("facts.review")] == ["Warfarin", "Porto"]
    assert problems(world, "unsure")[0].command == "hestia facts restore 1"
    world.do("facts.restore", id=1)
    assert (world.do("facts.dismiss"), world.do("facts.review")) == (1, [])
    assert current(world) == ["Warfarin", "Metformin", "Ghent", "Saab"]


def test_the_benchmark_counts_what_the_model_ends(world, model):
    pairs = [Pair("a", "Has a cat", "Has a dog", False), Pair("b", "In Porto", "In Ghent", True)]
    model.aside = '{"answer": "replaces"}'
    assert world.wait(play(world.app, pairs)) == [True, True]
    model.aside = '{"answer": "both"}'
    assert world.wait(play(world.app, pairs)) == [False, False]
    assert world.do("facts.list", history=True) == []


@pytest.mark.parametrize("order", [(2, 3), (3, 2)])
def test_withdrawing_two_homes_brings_back_the_first(world, order):
    add(world, "I live in Porto", "I moved to Ghent", "I moved to Oslo", slot="home")
    for id in order:
        world.do("facts.correct", id=id)
    assert current(world) == ["I live in Porto"]


def test_two_claims_of_one_day_withdraw_neither(world):
    add(world, "I moved to Ghent", "I live in Porto", since="2020-01-01", slot="home")
    assert [fact.withdrawn for fact in world.do("facts.list", history=True)] == [False, False]
    world.do("facts.correct", id=2)
    assert current(world) == ["I moved to Ghent"]


def test_rewording_a_note_leaves_a_longer_fact(world):
    saved = add(world, "I take tea without milk at 5 with Ana")
    world.do("memory.add", text="Takes tea")
    world.do("memory.replace", old="Takes tea", new="Drinks tea")
    assert current(world) == [saved.text]


def extract(world, times):
    world.clock.advance(minutes=11)
    for _ in range(times):
        with suppress(HestiaError):
            world.wait(extract_facts(world.app))


def echo(request):
    messages = json.loads(last_of(request))["messages"]
    return json.dumps({"facts": [{"message": m["number"], "text": m["text"]} for m in messages]})


@pytest.mark.parametrize("refusal", ["I cannot help with that.", fail(400, "Flagged")])
def test_a_message_that_the_model_refuses_is_skipped_and_shown(world, model, refusal):
    chat = world.chat()
    for text in ("I like tea", "I like jazz", "I like POISON", "I like cats"):
        chat.tell(text)
    model.respond = lambda request: refusal if "POISON" in last_of(request) else echo(request)
    extract(world, 5)
    assert current(world) == ["I like tea", "I like jazz", "I like cats"]
    assert ["POISON" in problem.text for problem in problems(world, "skipped")] == [True]


def test_a_model_that_cannot_be_used_costs_no_message(world, model):
    world.chat().tell("I like tea")
    model.respond = lambda request: fail(401, "no")
    extract(world, 5)
    model.respond = echo
    extract(world, 1)
    assert current(world) == ["I like tea"]


def test_what_a_job_says_is_not_the_owners_word(world):
    world.do("cron.run", id=world.do("cron.create", schedule="hourly", prompt="I live in Lima").id)
    assert world.wait(world.store.facts.unread(30)) == []
