import asyncio
import json

import pytest

from hestia.core.labels import OUTSIDE
from hestia.core.ports.board import Post
from hestia.lib.errors import Refused
from tests.homes import is_judge, last_of, results_of, verdict
from tests.scripted import call
from tests.team.test_board import card, create


def meanwhile(world, id, text, step, label=OUTSIDE):
    """A model's step, during which a comment comes from another process."""

    def answer(request):
        comment = Post(text, world.clock.now(), "owner", text, label)
        asyncio.run_coroutine_threadsafe(world.store.board.post(id, comment), loop).result()
        return step

    async def running():
        return asyncio.get_running_loop()

    loop = world.wait(running())
    return answer


@pytest.mark.parametrize("step", [call("board", action="list"), "Done in dollars."])
def test_a_comment_reaches_a_running_card_at_its_next_step_with_its_label(team, model, step):
    id = create(team, assignee="writer")
    model.script(meanwhile(team, id, "Use euros", step), "Done in euros.")
    team.tick()
    assert "[Comment by owner] Use euros" in last_of(model.requests[1])
    assert (card(team, id).result, card(team, id).attempts) == ("Done in euros.", 1)
    assert team.wait(team.store.log.label(card(team, id).session)).marked


def test_a_worker_is_not_told_of_its_own_comment(team, model):
    id = create(team, assignee="writer")
    model.script(call("board", action="comment", id=id, text="Half way"), "Done.")
    team.tick()
    assert last_of(model.requests[-1]) == "Added."


def test_a_comment_that_comes_while_the_judge_reads_is_worked_on(team, model):
    id = create(team, "A haiku", assignee="writer", goal=True)
    model.script("First", meanwhile(team, id, "About snow", verdict("done")), "Second", verdict("done"))
    team.tick()
    assert (card(team, id).result, "About snow" in last_of(model.requests[-1])) == ("Second", True)


def test_the_judge_sees_what_the_worker_was_given(team, model):
    team.do("facts.add", text="The kiln fires at 1240 degrees")
    team.put("memories/USER.md", "- Signs as Potter\n")
    model.respond = lambda request: verdict("done") if is_judge(request) else "A label."
    team.do("goals.create", text="Say how many degrees the kiln fires at")
    team.tick()
    given = last_of(model.requests[-1]).partition("<given>")[2].partition("</given>")[0]
    assert ("1240 degrees" in given, "Signs as Potter" in given) == (True, True)


@pytest.mark.parametrize("goal", [False, True])
def test_a_card_is_edited_and_reopened_and_those_after_it_wait_again(team, model, goal):
    answers = iter(["Three kilns", "Four kilns", "Written up"])
    model.respond = lambda request: verdict("done") if is_judge(request) else next(answers)
    id = create(team, "Compare kilns", assignee="writer", goal=goal)
    team.tick()
    after = create(team, "Write it up", assignee="writer", parent=[id])
    team.do("kanban.edit", id=id, body="Gas ones too")
    team.do("kanban.reopen", id=id, text="One is missing")
    assert card(team, after).hold == "parents"
    with pytest.raises(Refused, match="still open"):
        team.do("kanban.reopen", id=id)
    team.tick()
    again = json.dumps([request for request in model.requests if not is_judge(request)][1])
    assert all(text in again for text in ("Three kilns", "Gas ones too", "One is missing"))
    assert (card(team, id).result, "Four kilns" in last_of(model.requests[-1])) == ("Four kilns", True)
    assert [item.title for item in team.do("inbox")].count("Done: Compare kilns") == 2


def test_reopening_a_cancelled_parent_frees_the_card_that_it_blocked(team, model):
    parent = create(team, assignee="writer")
    child = create(team, assignee="writer", parent=[parent])
    team.do("kanban.archive", id=parent)
    team.do("kanban.reopen", id=parent)
    team.tick()
    assert card(team, child).status == "done"


def test_a_running_card_that_is_linked_stops_and_waits(team, model):
    id, parent = create(team, assignee="default"), create(team, triage=True)
    team.wait(team.store.tasks.claim(id))
    assert team.do("kanban.link", id=id, parent=parent).hold == "parents"


def test_the_model_makes_a_card_wait_edits_it_and_reopens_it(team, model):
    first, second, ended = (create(team, title, assignee="default") for title in ("A", "B", "C"))
    team.do("kanban.complete", id=ended)
    model.script(
        call("board", action="wait", id=second, after=first),
        call("board", action="edit", id=second, text="Better\nWith details"),
        call("board", action="reopen", id=ended, text="Again"),
        call("board", action="create", text="D", after=second, profile="default"),
        call("board", action="create", text="E", profile="default"),
    )
    team.chat().tell("go")
    changed = card(team, second)
    assert (changed.title, changed.body, changed.parents) == ("Better", "With details", [first])
    assert card(team, ended).status == "ready"
    *_, waiting, started = results_of(model.requests[-1])
    assert ("waits for" in waiting, "not done yet" in started) == (True, True)


def test_a_models_edit_adds_no_check_and_changes_no_card_of_anothers_memory(team, model):
    own, other = (create(team, assignee=name, goal=True, triage=True) for name in ("default", "writer"))
    model.script(*(call("board", action="edit", id=id, text="Tidy check: `touch x`") for id in (own, other)))
    team.chat().tell("go")
    assert (team.wait(team.store.tasks.get(own)).goal.checks, card(team, other).title) == ((), "Work")


def test_a_paused_goal_is_resumed_and_a_cleared_one_is_listed(team, model):
    model.respond = lambda request: verdict("done") if is_judge(request) else "Made."
    paused, cleared = (team.do("goals.create", text=text).id for text in ("A poem", "A song"))
    team.do("goals.pause", id=paused)
    team.do("goals.clear", id=cleared)
    team.do("goals.resume", id=paused)
    team.tick()
    assert [goal.state for goal in team.do("goals.list")] == ["done"]
    assert [goal.state for goal in team.do("goals.list", archived=True)] == ["done", "cleared"]


def test_a_models_edit_and_link_can_be_undone(team, model):
    first, second = (create(team, title, assignee="default", body="As it was") for title in "AB")
    model.script(
        call("board", action="wait", id=second, after=first),
        call("board", action="edit", id=second, text="New\nText"),
    )
    chat = team.chat()
    chat.tell("go")
    chat.tell("/undo")
    back = card(team, second)
    assert (back.title, back.body, back.parents, back.status) == ("B", "As it was", [], "ready")
