import json

import pytest

from hestia.agent.toolbox import describe
from hestia.core.tasks import Move
from hestia.lib.errors import NotFound
from tests.scripted import call

NOTE = "vault/daily/2027-03-10.md"


@pytest.fixture
def morning(world):
    world.do("config.set", key="day.written", value="false")
    world.put("vault/daily/2027-03-09.md", "## Priorities\n- [ ] A1\n- [ ] B2\n- [ ] C3\n- [ ] D4\n")
    world.do("ritual", morning="12:30")
    world.run_until("2027-03-10T12:31+01:00")
    return world


def boxes(world):
    return [line[2:] for line in world.text(NOTE).splitlines() if line.startswith("- [")]


def test_three_are_proposed_with_reasons_from_several_sources(world, board, model):
    world.put("vault/daily/2027-03-09.md", "## Priorities\n- [ ] Call the bank\n- [ ] Sweep\n")
    world.do("aims.create", title="Open the shop", target="2027-03-12")
    world.do("aims.create", title="Learn Welsh", target="2029")
    tax, lease = (
        board.add("File the tax", due="2027-03-09"),
        board.add("Sign", serves="goals/Open the shop.md"),
    )
    board.add("Far off", due="2027-05-01")
    assert [(p.text, p.proposed) for p in world.do("today").proposed] == [
        (f"File the tax ({tax})", "was due yesterday"),
        (f"Sign ({lease}) for [[Open the shop]]", "its target is in 2 days"),
        ("Call the bank", "left over"),
    ]
    assert ((world.home / NOTE).exists(), model.hits) == (False, [])
    world.do("priority.confirm")
    assert world.do("today").proposed == []


def test_a_dated_fact_and_a_stalled_goal_are_proposed(world):
    world.do("aims.create", title="Learn Welsh")
    world.do("facts.add", text="Mum's birthday is 21 March", on="2027-03-21", yearly=True)
    world.clock.advance(days=10)
    assert [p.proposed for p in world.do("today").proposed] == [
        "that is tomorrow",
        "no progress since 2027-03-10",
    ]


@pytest.mark.parametrize(
    ("action", "arguments", "expected"),
    [
        ("confirm", {"numbers": "1, 3"}, ["[ ] A1", "[ ] C3", "[>] B2", "[>] D4"]),
        ("set", {"items": "2; Swim"}, ["[ ] B2", "[ ] Swim", "[>] A1", "[>] C3", "[>] D4"]),
        ("add", {"text": "Swim"}, ["[ ] A1", "[ ] B2", "[ ] C3", "[ ] Swim", "[>] D4"]),
        ("drop", {"which": "2"}, ["[ ] A1", "[-] B2", "[ ] C3", "[>] D4"]),
    ],
)
def test_a_command_changes_the_proposal_and_loses_no_leftover(morning, action, arguments, expected):
    today = morning.do(f"priority.{action}", **arguments)
    assert boxes(morning) == expected
    assert [p.text for p in today] == [box[4:] for box in expected if box[1] == " "]
    morning.clock.advance(days=1)
    assert [p.text for p in morning.do("priority.list")] == [box[4:] for box in expected if box[1] != "-"]


def test_what_is_confirmed_is_what_was_shown(morning, board):
    board.add("Urgent since then", due="2027-03-01")
    with pytest.raises(NotFound):
        morning.do("priority.confirm", numbers="4")
    assert [p.text for p in morning.do("priority.confirm")] == ["A1", "B2", "C3"]


def test_a_bare_yes_confirms_with_no_model(morning, model):
    chat = morning.chat()
    assert "3. [ ] C3" in chat.tell("OK!").text
    assert model.hits == []
    chat.tell("yes")
    assert len(model.requests) == 1


def test_a_later_yes_is_for_the_model(morning, model):
    morning.chat().tell("Hello")
    morning.chat().tell("yes")
    assert (len(model.requests), (morning.home / NOTE).exists()) == (2, False)


def test_a_yes_to_the_models_question_confirms_nothing(morning, model):
    chat = morning.chat()
    model.script("Shall I go on?")
    chat.tell("Tidy up")
    morning.do("today")
    chat.tell("yes")
    assert (len(model.requests), (morning.home / NOTE).exists()) == (2, False)


def test_plain_words_change_the_proposal_through_a_small_tool(morning, model):
    model.script(call("priorities", items=[1, "Swim"]), "Done.")
    morning.chat().tell("Only the first, and a swim")
    assert boxes(morning)[:3] == ["[ ] A1", "[ ] Swim", "[>] B2"]
    assert "priorities" in json.dumps(model.requests[0]["tools"])
    assert describe(morning.app.actions.get("priorities")).parameters["properties"]["items"]["items"] == {
        "type": "string"
    }


def test_a_cards_outside_title_stays_marked_and_inert_and_marks_no_other_line(world, board):
    board.add("See <img src=a> ![b](c)", due="2027-03-10", outside=True)
    world.do("today")
    world.do("priority.add", text="Mine")
    lines = world.wait(world.store.notes.lines(NOTE))
    assert [line[:29] for line, label in lines if label.marked] == ["- [ ] See ‹img src=a> ! [b](c"]


def test_the_evening_ticks_what_was_really_done_and_carries_over_the_rest(world, board):
    board.end(board.add("Water the plants"))
    world.clock.advance(days=1)
    tax, lease = board.add("File the tax", due="2027-03-11"), board.add("Sign the lease")
    roof, bank = board.add("Mend the roof"), board.add("Pay the bank")
    world.do("today")
    world.do("priority.set", items="1; sign the lease today; Mend the roof; Water the plants")
    board.end(tax)
    board.end(lease)
    board.end(roof, Move("archived", "No ladder", outcome="failed"))
    board.end(bank, Move("blocked", "Which account?", "stuck"))
    review = world.do("review")
    assert review.done[:2] == [f"Priority: File the tax ({tax})", "Priority: sign the lease today"]
    assert review.failed == ["Goal “Mend the roof” failed: No ladder"]
    assert review.carries_over[2:] == ["Goal “Pay the bank” is blocked: Which account?"]
    world.clock.advance(days=1)
    assert [p.text for p in world.do("today").priorities] == ["Mend the roof", "Water the plants"]


def test_ticking_a_leftovers_to_do_keeps_the_plan_that_was_shown(world):
    world.do("todo.add", text="Sweep")
    world.do("priority.set", items="Sweep")
    world.clock.advance(days=1)
    world.do("todo.add", text="Tax", due="today")
    shown = [(p.number, p.text) for p in world.do("today").proposed]
    world.do("todo.done", id="sweep")
    after = world.do("priority.list")
    assert ([(p.number, p.text) for p in after], [p.done for p in after]) == (shown, [False, True])
