import os
import re
import subprocess
import sys

from tests.forget.test_forgetting import holding, notes
from tests.homes import results_of
from tests.scripted import call


def test_the_model_picks_by_id_and_nothing_of_its_turn_puts_the_text_back(world, model):
    for text in ("My son's allergy is to sesame", "The cat's allergy shots are in May"):
        world.do("memory.add", text=text, target="user")
    son = next(one.id for one in world.do("forget", text="allergy").matches if "sesame" in one.text)
    model.script(
        call("hestia", command="forget allergy --dry-run"),
        call("hestia", command=f"forget allergy --only {son}"),
        "I have forgotten the allergy.",
    )
    chat = world.chat()
    ask = chat.tell("Forget my son's allergy").ask
    assert re.search(rf"{son} .*sesame", results_of(model.requests[-1])[0]) and "sesame" in ask.plan
    assert chat.tell("yes").text == "I have forgotten the [forgotten]."
    assert "sesame" not in str(model.requests[-1]) and "Erased" in results_of(model.requests[-1])[-1]
    assert notes(world) == ["The cat's allergy shots are in May"]
    assert holding(world, "sesame") == holding(world, "son's") == []


def test_what_came_after_the_owner_was_asked_is_not_erased(world, model):
    world.do("memory.add", text="We marry in Zanzibar")
    model.script(call("hestia", command="forget Zanzibar"), "Done.")
    chat = world.chat()
    chat.tell("Forget Zanzibar")
    world.do("memory.add", text="The ferry to Zanzibar is booked")
    chat.tell("yes")
    assert (notes(world), holding(world, "marry")) == (["The ferry to Zanzibar is booked"], [])


def test_a_staged_request_leaves_no_word_of_it(owner, model):
    owner.run("memory", "add", "We marry in Zanzibar")
    model.script(call("hestia", command="forget Zanzibar"), "It waits for you.")
    owner.ask("Please drop what you know of Zanzibar")
    owner.run("approvals", "approve", owner.json("approvals", "list")[0]["id"])
    assert holding(owner, "Zanzibar") == []


def test_what_stays_is_not_shown_as_forgotten(world, model):
    for text in ("Will Baker owes me money", "I will meet the baker on Monday"):
        world.do("facts.add", text=text)
    model.script(call("hestia", command="forget Will Baker"), call("hestia", command="facts list"), "Done.")
    chat = world.chat()
    chat.tell("Forget Will Baker")
    chat.tell("yes")
    listed = results_of(model.requests[-1])[-1]
    assert "I will meet the baker on Monday" in listed and "money" not in listed


def test_a_turn_whose_prompt_held_it_goes_on_without_it(world, model):
    world.do("memory.add", text="We marry in Zanzibar")

    def answer(request):
        if "Zanzibar" in str(request):
            subprocess.run([*forget, "--yes"], env=os.environ | {"HESTIA_HOME": str(world.home)}, check=True)
        return "Forty-seven."

    forget, model.respond = [sys.executable, "-m", "hestia", "forget", "Zanzibar"], answer
    assert world.chat().tell("How many?").text == "Forty-seven."
    assert ["Zanzibar" in str(one) for one in model.requests] == [True, False]
    assert str(model.requests[-1]).count("How many?") == 1
