import re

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
