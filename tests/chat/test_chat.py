import asyncio
import json
import threading

import pytest

from hestia.agent.run import Watcher, holding
from hestia.agent.turn import Finished, Halted, Waiting
from hestia.chat.conversation import Conversation
from hestia.core.messages import UserMessage
from hestia.lib.errors import ModelError, Refused
from tests.homes import last_of, results_of, system_of
from tests.scripted import Call, call, cut, fail, stall


def said(request):
    return [m["content"].rpartition("\n")[2] for m in request["messages"][1:] if m["role"] != "tool"]


def test_a_turn_emits_typed_events_in_order(world, model):
    (world.work / "a").write_text("apples")
    model.script(["Let me look.", call("read_file", path="a")], "Apples.")
    assert world.chat().tell("What is in a?") == Finished("Apples.")
    kinds = list(dict.fromkeys(type(event).__name__ for event in world.events))
    assert kinds == ["MessageChunk", "Commentary", "ToolCallStarted", "ToolCallFinished"]


def test_the_prompt_is_byte_identical_across_midnight_and_the_time_travels_with_the_turn(world, model):
    chat = world.chat()
    world.clock.set("2027-03-10T23:58+01:00")
    chat.tell("one")
    world.put("SOUL.md", "Someone else")
    world.do("memory.add", text="Added in between")
    world.clock.advance(minutes=5)
    chat.tell("two")
    first, second = model.requests
    assert second["tools"] == first["tools"]
    assert second["messages"][:2] == first["messages"]
    assert "Thursday 2027-03-11 00:03" in last_of(second)


def test_undo_takes_back_whole_turns_and_hides_them_from_search(world, model):
    chat = world.chat()
    for word in ("alpha", "bravo", "charlie"):
        chat.tell(word)
    assert world.do("recall", query="bravo")
    assert "2 messages" in chat.tell("/undo 2").text
    chat.tell("delta")
    assert said(model.requests[-1]) == ["alpha", "ok", "delta"]
    assert world.do("recall", query="bravo") == []
    for count in ("0", "-1", "two"):
        with pytest.raises(Refused, match="takes a number"):
            chat.tell(f"/undo {count}")


def test_retry_asks_again_without_the_first_answer(world, model):
    chat = world.chat()
    model.script("bad", "good")
    chat.tell("question")
    assert chat.tell("/retry").text == "good"
    assert said(model.requests[-1]) == ["question"]


def test_new_and_resume_move_between_conversations(world, model):
    chat = world.chat()
    chat.tell("first")
    first = chat.session.id
    chat.tell("/new")
    chat.tell("second")
    assert said(model.requests[-1]) == ["second"]
    chat.tell(f"/resume {first[:6]}")
    chat.tell("third")
    assert said(model.requests[-1]) == ["first", "ok", "third"]


def test_typing_in_mid_turn_steers_it(world, model):
    chat, asked, typed = world.chat(), threading.Event(), threading.Event()
    model.script(
        lambda _: asked.set() or (typed.wait(20) and call("read_file", path=".")), "In French, then."
    )

    async def both():
        turn = asyncio.create_task(chat.send("Summarise"))
        await asyncio.to_thread(asked.wait, 20)
        await chat.send("in French")
        typed.set()
        return await turn

    assert world.wait(both()).text == "In French, then."
    assert [m["role"] for m in model.requests[-1]["messages"][-2:]] == ["tool", "user"]
    assert last_of(model.requests[-1]).endswith("in French")


def test_stop_keeps_what_was_streamed(world, model):
    chat = world.chat()
    model.script(stall("Once upon"))

    async def both():
        turn = asyncio.create_task(chat.send("A story"))
        while "".join(getattr(event, "text", "") for event in world.events) != "Once upon":
            await asyncio.sleep(0.01)
        return await chat.send("/stop"), await turn

    confirmation, outcome = world.wait(both())
    assert (confirmation.text, outcome) == ("Stopped.", Halted("Stopped."))
    assert not world.wait(chat.unfinished())
    chat.tell("go on")
    assert said(model.requests[-1]) == ["A story", "Once upon", "go on"]


def test_a_failed_request_loses_no_message_and_spoils_nothing(world, model):
    chat = world.chat()
    model.script(fail(401, "bad key"))
    with pytest.raises(ModelError):
        chat.tell("first try")
    chat.tell("second try")
    assert "first try" in last_of(model.requests[-1])
    assert "was not answered" in last_of(model.requests[-1])


def test_a_stream_that_ends_early_is_not_taken_as_the_answer(world, model):
    model.script(cut("The answer is"), "The answer is 42.")
    chat = world.chat()
    assert chat.tell("?").text == "The answer is 42."
    assert [event.body.text for event in world.wait(chat.history())] == ["?", "The answer is 42."]


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (Call("write_file", '{"path":"todo.md","content":"buy mi'), "smaller parts"),
        (Call("write_file", '{"path":"todo.md","content":"\\ud800"}'), "valid JSON"),
        (Call("write_file", "[1]"), "one JSON object"),
        (call("write_file", path="todo.md"), "content"),
        (call("write_file", path="todo.md", content="x", caller="cli"), "no argument 'caller'"),
        (call("nonsense"), "no tool named"),
        (call("ritual"), "no tool named"),
        (call("stay_quiet"), "not available"),
    ],
)
def test_a_bad_call_runs_nothing_and_the_model_is_told_why(world, model, made, told):
    model.script(made)
    world.chat().tell("go")
    assert told in last_of(model.requests[-1])
    assert list(world.work.iterdir()) == []


def test_a_loop_of_reads_and_empty_edits_is_stopped(world, model):
    (world.work / "a").write_text("same\n")
    edit = call("patch", path="a", old_string="same", new_string="same")
    model.respond = lambda request: edit if len(results_of(request)) % 2 else call("read_file", path="a")
    assert "repeated" in world.chat().tell("fix it").reason
    assert "no change" in results_of(model.requests[-1])[1].lower()
    assert len(model.requests) == 8


def test_a_turn_has_a_limit_of_model_calls(world, model):
    world.do("config.set", key="agent.max_turns", value="3")
    model.respond = lambda request: call("read_file", path=f"missing{len(request['messages'])}")
    assert "agent.max_turns" in world.chat().tell("go").reason
    assert len(model.requests) == 3


def test_a_question_waits_as_a_row_and_the_next_message_answers_it(world, model):
    chat = world.chat(can_approve=False)
    model.script(call("clarify", question="Which city?"))
    outcome = chat.tell("Book it")
    assert isinstance(outcome, Waiting)
    assert [request.reason for request in world.do("approvals.list")] == ["Which city?"]
    chat.tell("Oslo")
    assert last_of(model.requests[-1]).endswith("Oslo")
    assert world.do("approvals.list") == []


def test_slash_commands_need_no_model_and_no_quotes(world, model):
    chat = world.chat()
    chat.tell("/memory add Father's birthday is 14 April")
    assert "Father's birthday" in chat.tell("/memory").text
    assert "Mon 2027-03-15 08:00" in chat.tell("/cron create “every Monday at 8am” Plan my week").text
    assert "Plan my week" in chat.tell("/cron").text
    assert "--catch-up" in chat.tell("/cron create --help").text
    with pytest.raises(Refused, match="Did you mean /remember"):
        chat.tell("/remembr x")
    with pytest.raises(Refused, match="no command /token"):
        chat.tell("/token create")
    assert model.hits == []
    chat.tell("/etc/hosts is what?")
    assert len(model.requests) == 1


def test_what_is_remembered_in_mid_session_reaches_the_model_without_changing_the_prompt(world, model):
    chat = world.chat()
    chat.tell("hello")
    chat.tell("/remember My locker is 47")
    chat.tell("Which locker?")
    assert "locker is 47" not in system_of(model.requests[-1])
    assert "locker is 47" in last_of(model.requests[-1])


def test_a_message_typed_in_mid_turn_survives_the_death_of_its_process(world, model):
    chat = world.chat()
    chat.tell("first")

    async def type_and_die():
        watcher = Watcher()
        async with holding(world.app, await world.store.log.claim(chat.session.id), watcher):
            await watcher.steer(UserMessage("typed in mid-turn"))

    world.wait(type_and_die())
    chat.tell("later")
    chat.tell("last")
    assert json.dumps(model.requests[-1]).count("typed in mid-turn") == 1


def test_one_message_reports_its_changes_beside_the_answer(owner, model):
    model.script(call("write_file", path="a", content="x"), "Written.")
    ran = owner.run("chat", "-q", "go", "--json")
    result, (change,) = json.loads(ran.stdout), owner.json("changes")
    assert result["text"] == "Written." and [one["id"] for one in result["receipts"]] == [change["id"]]
    assert f"✓ {change['text']} (hestia undo c{change['id']})\n" in ran.stderr


@pytest.mark.parametrize("stop", [False, True])
def test_a_message_at_the_terminal_waits_for_a_turn_that_runs_elsewhere(world, model, stop):
    (first := world.chat()).tell("Hello")
    phone = world.another_process().store.log
    claim, told = world.wait(phone.claim(first.session.id)), asyncio.Event()
    chat = Conversation(world.app, first.session, Watcher(lambda _: told.set(), at_terminal=True))
    model.script("Here I am.")

    async def type_meanwhile():
        sending = asyncio.create_task(chat.send("Are you there?"))
        await told.wait()
        if stop:
            await chat.stop()
            await phone.renew(claim)  # The other turn goes on.
        await phone.release(claim)
        return await sending

    ended = Halted("Stopped. Your message was not sent.") if stop else Finished("Here I am.")
    assert world.wait(type_meanwhile()) == ended
