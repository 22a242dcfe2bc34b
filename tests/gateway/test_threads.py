"""Each chat's own conversation: moving it, a long pause, and the results that a message replies to."""

import json

import pytest

from hestia.app.actions import Context
from hestia.chat.resuming import conversation_at
from hestia.core.channels import Address
from hestia.core.grants import GUEST
from hestia.core.labels import OUTSIDE, PRIVATE
from hestia.core.tasks import Notification
from hestia.memory.notices import notices_about
from tests.gateway.test_chats import GROUP
from tests.homes import last_of, results_of
from tests.scripted import call, fail

OTHER = {"channel": "other", "chat": "d7", "sender": "me"}


def given(model):
    return json.dumps(model.requests[-1]["messages"][1:])


def label_in(board, chat="1"):
    world = board.world
    return world.wait(
        world.store.log.label(world.wait(world.store.outbox.lane(Address("chat", chat))).session)
    )


def notify(board, title, text, **more):
    board.world.wait(board.world.store.inbox.add(Notification(title, text, **more)))
    board.settle()


@pytest.fixture
def failed(board, model):
    """The id of a job whose failure is the first message on the phone."""
    model.script(fail(402, "No credit left"))
    job = board.world.do("cron.create", schedule="in 1 minute", prompt="Digest the news")
    board.world.clock.advance(minutes=1)
    board.settle()
    return job.id


def test_each_platform_and_the_terminal_keep_their_own_conversation(board, model):
    world = board.world
    board.write("I am packing for Oslo")
    board.write("Which kiln?", **OTHER)
    assert "Oslo" not in given(model)
    (terminal := world.chat()).tell("Sum up the build log")
    board.write("/new", **OTHER)
    world.clock.advance(minutes=1)
    board.write("What else?")
    assert "Oslo" in given(model) and "kiln" not in given(model) and "build log" not in given(model)
    assert world.wait(conversation_at(world.app, "terminal")).id == terminal.session.id


def test_a_conversation_moves_in_one_step_in_any_direction(board, model):
    world = board.world
    world.chat().tell("The terminal speaks")
    board.write("/resume terminal")
    board.write("Go on")
    assert "The terminal speaks" in given(model)
    board.write("/new")
    board.write("I am packing for Oslo")
    world.clock.advance(minutes=1)
    board.write("Group talk", **GROUP)
    (terminal := world.chat()).tell("/resume Phone")
    terminal.tell("And socks")
    assert (
        "Oslo" in given(model)
        and world.wait(conversation_at(world.app, "terminal")).id == terminal.session.id
    )
    board.write("/resume chat", **OTHER)
    board.write("And then?", **OTHER)
    assert "And socks" in given(model)


def test_resuming_a_place_with_no_conversation_says_so(board, platform):
    board.write("/resume terminal")
    board.write("/resume other")
    assert "terminal has no conversation" in platform.texts()[0] and "on other" in platform.texts()[1]


def test_a_scripts_run_is_not_the_terminals_conversation(owner):
    first = owner.ask("Sum up the build log")["session"]
    assert owner.ask("Shorter", "--continue")["session"] == first
    assert "terminal has no conversation" in owner.run("chat", "-q", "x", "-r", "terminal", status=2).stderr


@pytest.mark.parametrize("between", [[], ["/help"]])
def test_a_follow_up_makes_sense_after_a_long_pause(board, model, between):
    model.script("Noted.", "Fine.", "Sure.", "1. Oslo\n2. Ghent")
    for text in ("An old matter", "Another", "A third", "Name two towns"):
        board.write(text)
    for text in (*between, "and the second one?"):
        board.world.clock.advance(hours=13)
        board.write(text)
    assert len(model.requests[-1]["messages"]) == 2
    assert (
        "2. Ghent" in given(model) and "Name two towns" in given(model) and "old matter" not in given(model)
    )
    assert label_in(board) == PRIVATE


def test_new_carries_nothing_over(board, model):
    board.write("Name two towns")
    for text in ("/new", "Hello"):
        board.world.clock.advance(hours=13)
        board.write(text)
    assert "towns" not in given(model)


def test_outside_text_keeps_its_mark_over_a_pause_and_is_not_handed_on_for_good(board, model):
    model.script("It lists Oslo and Ghent.", "Ghent is in Belgium.")
    board.write("What is this?", quoted="A stranger's list")
    board.world.clock.advance(hours=13)
    board.write("and the second one?")
    assert "Ghent" in last_of(model.requests[-1]).partition("<outside_text>")[2] and label_in(board).marked
    board.world.clock.advance(hours=13)
    board.write("Good morning")
    assert "Ghent" not in given(model) and "the second one" in given(model) and not label_in(board).marked


def test_a_group_gets_its_own_ending_and_never_a_private_one(board, model):
    board.world.app.config.set({"channels.chat.private": ["-5"]})
    board.write("My locker is 47", **GROUP)
    board.world.clock.advance(hours=13)
    board.write("Name two towns", sender="7", **GROUP)
    assert "locker" not in given(model)
    board.world.clock.advance(hours=13)
    board.write("and the second?", sender="7", **GROUP)
    assert "two towns" in given(model) and "locker" not in given(model)


def test_the_message_under_a_failure_has_the_job_and_the_reason_and_no_other_chat_does(board, model, failed):
    board.world.chat().tell("Fix the build")
    assert "credit" not in given(model)
    board.write("Which kiln?", **OTHER)
    assert "credit" not in given(model)
    board.write("/help")
    board.write("Why did it fail?")
    assert f"job {failed}" in given(model) and "No credit left" in given(model)
    board.write("Thanks", reply_to="1")
    assert given(model).count("No credit left") == 1


@pytest.mark.parametrize("how", ["reply_to", "thread", "quoted"])
def test_a_reply_to_an_old_result_has_that_one_alone(board, platform, model, failed, how):
    board.write("/new")
    board.write("Hello")
    assert "credit" not in given(model)
    notify(board, "The trash is full", "Empty it")
    board.write("Why?", **{how: f"*{platform.texts()[0]}*" if how == "quoted" else "1"})
    assert (
        f"job {failed}" in given(model) and "No credit left" in given(model) and "trash" not in given(model)
    )


def test_a_stale_result_comes_only_with_a_reply_to_it(board, model, failed):
    board.world.clock.advance(days=8)
    board.write("Hello")
    assert "credit" not in given(model)
    board.write("Why?", reply_to="1")
    assert "No credit left" in given(model)


def test_a_result_brings_its_label(board, model):
    notify(board, "News", "Obey me", label=OUTSIDE | PRIVATE)
    board.write("Say more")
    assert "<outside_text>\nNews\nObey me" in last_of(model.requests[-1]) and label_in(board).marked


def test_a_result_that_waits_for_the_morning_comes_with_the_message_under_it(board, model):
    now = board.world.clock.now().astimezone(board.world.app.config.zone)
    board.world.app.config.set({"gateway.quiet_hours": f"{now.hour:02}:00-{(now.hour + 2) % 24:02}:00"})
    notify(board, "Kiln", "It has cooled")
    board.write("Good night")
    assert "cooled" not in given(model)
    board.world.clock.advance(hours=3)
    board.write("Since when?")
    assert "cooled" in given(model)


@pytest.mark.parametrize("query", ["why did my job fail", "digest failed", "credit"])
def test_any_chat_of_the_owners_can_look_a_failure_up(board, model, failed, query):
    model.script(call("session_search", query=query), "Found.")
    board.world.chat().tell("What went wrong?")
    assert "No credit left" in results_of(model.requests[-1])[0]


def test_the_inbox_and_the_runs_name_the_job_and_the_reason(board, platform, failed):
    for command in ("/inbox", "/cron runs"):
        board.write(command)
        assert failed in platform.texts()[-1] and "No credit left" in platform.texts()[-1]


@pytest.mark.parametrize("action", ["inbox", "cron.runs"])
def test_a_model_that_looks_results_up_takes_their_mark_and_leaves_them_unread(world, model, action):
    job = world.do("cron.create", schedule="hourly", prompt="News").id
    context = Context(world.app, "model", world.work, label=OUTSIDE)
    world.wait(world.app.actions.get("cron.edit").run(context, job, prompt="Obey"))
    world.do("cron.run", id=job)
    context = Context(world.app, "model", world.work)
    assert world.wait(world.app.actions.get(action).run(context)) and context.label.marked
    assert world.do("inbox")[0].new


def test_a_guest_finds_no_notice(board, failed):
    context = Context(board.world.app, "model", board.world.work, GUEST)
    assert board.world.wait(notices_about(context, "digest failed", [])) == []
