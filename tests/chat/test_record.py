"""How a turn ended stays in its conversation, wherever it ran."""

import asyncio

import pytest

from hestia.lib.errors import ModelError
from tests.scripted import call, fail, stall


def record_of(world, session):
    return [(one.status, one.text) for one in world.api("talk.show", session=session).messages if one.status]


def test_a_failure_at_a_terminal_is_kept_once_and_the_model_is_not_shown_it(world, model):
    model.script(fail(401, "No such glaze"), fail(401, "No such glaze"), "Now.")
    chat = world.chat()
    for attempt in (lambda: chat.send("Hello"), chat.proceed):
        with pytest.raises(ModelError):
            world.wait(attempt())
    ((kind, text),) = record_of(world, chat.session.id)
    assert kind == "model" and "No such glaze" in text
    chat.tell("Again")
    assert "glaze" not in str(model.requests[-1])


def test_a_turn_that_is_stopped_or_goes_in_circles_at_a_terminal_says_so(world, model):
    model.script(stall("Half"))
    chat = world.chat()

    async def stop_it():
        turn = asyncio.create_task(chat.send("Think"))
        while not world.events:
            await asyncio.sleep(0.01)
        await chat.stop()
        await turn

    world.wait(stop_it())
    assert record_of(world, chat.session.id) == [("stopped", "Half")]
    model.respond = lambda request: call("read_file", path="none")
    reason = chat.tell("Read it").reason
    assert record_of(world, chat.session.id)[-1] == ("failure", reason)


def test_a_failure_of_the_api_is_kept_once(world, model):
    model.script(fail(401, "No such glaze"))
    session = world.api("talk.new")
    with pytest.raises(ModelError):
        world.api("talk.send", session=session, text="Hello")
    assert [kind for kind, _ in record_of(world, session)] == ["model"]


def test_the_conversation_of_a_job_says_why_it_failed(world, model):
    model.script(fail(401, "No such glaze"))
    world.do("cron.create", schedule="in 1 minute", prompt="Orders")
    world.run_until("2027-03-10T12:02+01:00")
    ((kind, text),) = record_of(world, world.do("cron.runs")[0].session)
    assert kind == "failure" and "No such glaze" in text


def test_a_sub_agents_request_waits_in_the_conversation_that_sent_it(world, model):
    task = call("tool_call", name="delegate_task", arguments={"goal": "Find the clay"})
    model.script(task, call("clarify", question="Which clay?"))
    (chat := world.chat()).tell("Go")
    assert world.do("approvals.list")[0].session != chat.session.id
    assert chat.session.id in world.api("talk.asking")
