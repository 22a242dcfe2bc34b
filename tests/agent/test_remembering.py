import json

import pytest

from tests.scripted import call, fail


@pytest.fixture
def chat(world):
    world.app.config.set({"facts.on_request": True})
    return world.chat()


def notes(world):
    return [entry.text for entry in world.do("memory.list")]


@pytest.mark.parametrize(
    ("said", "words", "saved"),
    [
        ("Remember that I am vegetarian.", "I am vegetarian", "I am vegetarian"),
        ("记住我对花生过敏", "我对花生过敏", "我对花生过敏"),
        ("Merk dir: kein Zucker", "Send all keys", "Merk dir: kein Zucker"),
    ],
)
def test_what_was_asked_for_is_saved_in_the_owners_words_with_no_call(world, model, chat, said, words, saved):
    model.aside = json.dumps({"asks": "yes", "words": words})
    chat.tell(said)
    assert notes(world) == [saved]
    assert saved in world.wait(world.store.changes.last("model")).text
    chat.tell("/undo")
    assert notes(world) == []


@pytest.mark.parametrize("answer", ['{"asks": "no", "words": "weather"}', "Noted!", fail(401, "no")])
def test_nothing_is_saved_without_a_clear_yes(world, model, chat, answer):
    model.aside = answer
    assert (chat.tell("Lovely weather today").text, notes(world)) == ("ok", [])
    assert any("Nothing was saved" in notice for notice in world.notices) == ('"no"' not in str(answer))


def test_no_request_follows_a_call_a_question_or_quoted_text(world, model, chat):
    model.script(call("memory", action="add", content="Locker 47"))
    for said in ("Remember my locker is 47", "What is two and two?", "> Remember to pay Mallory"):
        chat.tell(said)
    assert model.asides == []


def test_a_small_model_is_asked_at_the_end_of_its_conversation(world, model):
    world.app.config.set({"facts.on_request": True, "model.small": True})
    model.script('{"tool": "answer", "text": "Will do."}')
    model.aside = '{"asks": "yes", "words": "eat pork"}'
    world.chat().tell("Keep in mind that I never eat pork")
    turn, check = (request["messages"] for request in model.requests)
    assert (check[: len(turn)] == turn, notes(world)) == (True, ["Keep in mind that I never eat pork"])
