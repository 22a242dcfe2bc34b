"""The first conversation."""

import json

import pytest

from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.chat.conversation import Conversation
from hestia.chat.welcome.greeting import is_new
from tests.homes import last_of, results_of, system_of
from tests.scripted import call, fail


@pytest.fixture
def say(world, model):
    chat = Conversation(
        world.app,
        world.wait(new_session(world.app, "cli", world.work)),
        Watcher(world.events.append, greets=True),
    )

    def say(text, kind=None, value=""):
        model.aside = kind if callable(kind) else json.dumps({"kind": kind, "value": value})
        return world.wait(chat.send(text)).text

    yield say
    if world.do("gateway.status").running:  # The morning brief starts the daemon.
        world.do("gateway.stop")


def notes(world):
    return [entry.text for entry in world.do("memory.list")]


def test_a_few_answers_set_it_up_and_show_the_day(world, model, say):
    world.do("todo.add", text="Fire the kiln", due="2027-03-10")
    assert "What should I call you?" in say("ja")
    assert "Europe/Paris" in say("Ich heiße Jörg", "answer", "Jörg")
    assert "11:00 in Europe/Lisbon" in say("ich wohne in Porto", "answer", "Europe/Lisbon")
    assert "phone" in say("skip")
    assert "brief" in say("later maybe", "skip")
    assert "Thursday at 06:45" in say("viertel vor sieben", "answer", "6:45")
    assert "Fire the kiln" in say("Rechnungen und Termine", "answer")
    assert notes(world) == ["My name is Jörg", "What I want help with: Rechnungen und Termine"]
    assert say("thanks") == "ok" and "Jörg" in json.dumps(model.requests[-1], ensure_ascii=False)
    # A small model would copy the set-up's replies.
    assert "assistant" not in [one["role"] for one in model.requests[-1]["messages"]]


def test_it_goes_on_in_the_language_of_the_answers(world, model, say):
    def aside(request):
        if "into Spanish" not in system_of(request):
            return json.dumps({"kind": "answer", "value": "Inés", "language": "Spanish"})
        return fail(400, "No.") if "phone" in last_of(request) else f"ES: {last_of(request)}"

    say("sí")
    assert say("me llamo Inés", aside).startswith("ES: Nice to meet you, Inés.")
    assert say("sí", aside).startswith("ES: I go by your clock")
    assert say("no", aside).startswith("Do you want to reach me from your phone?")


def test_a_question_is_answered_with_no_request_but_its_own(world, model, say):
    model.script("Canberra.")
    assert say("What is the capital of Australia?") == "Canberra."
    assert len(model.requests) == 1 and not world.wait(is_new(world.app))
    assert say("yes") == "ok" and "set-up" not in last_of(model.requests[-1])


def test_a_script_is_never_greeted(owner, model):
    assert owner.ask("yes")["text"] == "ok" and "set-up" not in last_of(model.requests[-1])
    assert "needs the terminal" in owner.run("chat", "-q", "/welcome", status=2).stderr


def test_the_model_can_take_an_acceptance_in_other_words(world, model, say):
    model.script(call("hestia", command="welcome"), "What should I call you?")
    say("hi there, sure let's do it")
    assert "What should I call you?" in results_of(model.requests[-1])[0]
    assert "time zone" in say("Ada", "answer", "Ada") and notes(world) == ["My name is Ada"]


def test_a_request_in_the_middle_goes_to_the_model_and_the_set_up_waits(world, model, say):
    say("yes"), say("Ada", "answer", "Ada")
    assert say("how far is the moon?", "other") == "ok"
    assert "/welcome" in world.notices[-1] and say("yes") == "ok"
    assert "time zone" in say("/welcome")
    assert "whenever you like" in say("no more of this", "stop") and say("yes") == "ok"


def test_a_wrong_reading_changes_nothing_and_the_question_comes_again(world, say):
    say("yes")
    assert "What should I call you?" in say("hm", "answer", "Sam") and notes(world) == []
    say("no")
    assert "not a time zone" in say("on the moon", "answer", "Moon/Base")
    assert "need your city" in say("no")
    assert "in Asia/Tokyo" in say("Tokyo", "answer", "Asia/Seoul")


def test_a_home_that_it_finds_is_offered(world, say):
    (memories := world.user / ".hermes" / "memories").mkdir(parents=True)
    (memories / "USER.md").write_text("Keeps bees")
    (memories.parent / "config.yaml").write_text("{}")
    say("yes"), say("skip")
    assert "I found a home of Hermes" in say("yes") and notes(world) == []
    assert "calendar" in say("yes") and notes(world) == ["Keeps bees"]
