import json

import pytest
from msgspec.structs import replace

from hestia.lib.errors import Refused
from hestia.team import rooms
from hestia.team.mentions import mentions
from tests.homes import last_of, results_of
from tests.scripted import call, fail

NAMES = {
    "hestia": "default",
    "marie": "writer",
    "marie curie": "researcher",
    "研究员": "researcher",
    "оля": "writer",
}


@pytest.fixture
def studio(team):
    team.do("room.create", name="studio")
    return team


def say(world, text, name="studio", **options):
    return [(line.author, line.text) for line in world.do("room.say", name=name, text=text, **options)]


@pytest.mark.parametrize(
    ("text", "named", "unknown"),
    [
        ("@Hestia, hello", ["default"], []),
        ("@Marie  Curie then @Marie's turn", ["researcher", "writer"], []),
        ("请＠研究员查一下，再交给@Hestia吧", ["researcher", "default"], []),
        ("@ОЛЯ, потом @Hestia, потом @Оля", ["writer", "default", "writer"], []),
        ("@Marietta @marie-luise @Ольга", [], ["marietta", "marie-luise", "ольга"]),
        ("josé@hestia.example `@marie` @5pm", [], []),
    ],
)
def test_mentions(text, named, unknown):
    assert mentions(text, NAMES) == (named, unknown)


def test_a_handoff_runs_in_order_by_display_names(studio, model):
    studio.put("profiles/researcher/config.yaml", "display_name: Marie Curie\n")
    model.script("12 euros. Over to @Hestia", "Noted.")
    lines = say(studio, "@Marie Curie such den Preis, dann an @Hestia")
    assert lines == [("researcher", "12 euros. Over to @Hestia"), ("default", "Noted.")]
    assert "researcher: 12 euros" in last_of(model.requests[1])


def test_the_next_member_still_answers_when_one_fails(studio, model):
    model.script(fail(402, "no credit"), "I will.")
    assert [author for author, _ in say(studio, "@writer @researcher who goes?")] == ["hestia", "researcher"]


def test_a_question_from_the_daemon_is_shown_in_the_room_and_its_answer_keeps_the_order(studio, model):
    model.script(call("clarify", question="Which tone?"), "Warm it is.", "Checked.")
    studio.wait(
        rooms.say_in(replace(studio.context(), caller="api"), "studio", "@writer draft, @researcher check")
    )
    studio.tick()
    assert studio.do("room.show", name="studio")[-1].text == "Which tone?"
    assert say(studio, "Warm") == [("writer", "Warm it is."), ("researcher", "Checked.")]
    assert "Warm" in results_of(model.requests[1])[0]
    assert studio.do("approvals.list") == []


def test_a_pasted_answer_reaches_the_asker_with_its_mark(studio, model):
    model.script(call("clarify", question="Which text?"), "Got it.")
    say(studio, "@writer shorten it")
    assert say(studio, "Dear all", pasted=True) == [("writer", "Got it.")]
    assert studio.wait(studio.store.board.thread("#studio"))[-1].label.marked
    assert studio.do("approvals.list") == []


def test_a_request_for_approval_is_answered_in_the_room(studio, model, sandboxed):
    model.script(call("terminal", command="true", network=True), "I left it.")
    assert "/approve" in say(studio, "@writer fetch it", pasted=True)[-1][1]
    for text, pasted in (("yes", True), ("why not", False), ("@writer yes please", False)):
        with pytest.raises(Refused, match="waits for a yes or a no"):
            say(studio, text, pasted=pasted)
    with pytest.raises(Refused, match="Name one request"):
        studio.wait(rooms.say_in(replace(studio.context(), call="1/a"), "studio", "/approve"))
    assert say(studio, "/deny") == [("writer", "I left it.")]


@pytest.mark.parametrize(("text", "ran"), [("Yes.", True), ("@writer, ja", True), ("no", False)])
def test_a_plain_answer_decides_all_that_a_member_waits_for(studio, model, text, ran):
    files = [studio.user / f"{name}.txt" for name in "ab"]
    model.script([call("write_file", path=str(file), content="clay") for file in files], "So be it.")
    say(studio, "@writer write both")
    assert "#studio" in studio.api("talk.asking")
    assert say(studio, text) == [("writer", "So be it.")]
    assert [file.exists() for file in files] == [ran, ran] and studio.api("talk.asking") == []


def test_a_yes_after_another_member_has_spoken_needs_a_name(studio, model):
    model.script(call("write_file", path=str(studio.user / "a.txt"), content="clay"), "Shall I?", "Written.")
    say(studio, "@writer write it")
    say(studio, "@researcher look it up")
    with pytest.raises(Refused, match="@writer yes"):
        say(studio, "yes")
    assert say(studio, "@writer yes") == [("writer", "Written.")]


def test_a_room_keeps_its_members_and_conversations_through_changes(studio, model):
    with pytest.raises(Refused, match="exists already"):
        studio.do("room.create", name="Studio", members="writer")
    assert studio.do("room.members", name="studio", remove=["Hestia", "researcher"]).members == ("writer",)
    with pytest.raises(Refused, match="needs a member"):
        studio.do("room.members", name="studio", remove=["writer"])
    model.script("First reply")
    say(studio, "One")
    studio.do("room.rename", name="studio", new="Shed")
    say(studio, "Two", name="shed")
    assert (len(model.requests[-1]["messages"]), len(studio.do("room.show", name="shed"))) == (4, 4)
    studio.do("room.remove", name="shed", erase=True)
    studio.do("room.create", name="shed", members="writer")
    assert say(studio, "Three", name="shed") == [("writer", "ok")]
    assert "First reply" not in json.dumps(model.requests[-1])
