"""A small model's turn, against a scripted server: what it is sent, and what its answers do."""

import json

import pytest

from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.small.flat import real_call, table
from hestia.agent.small.step import MAX_CALLS
from hestia.agent.turn import Waiting
from hestia.chat.conversation import Conversation
from hestia.core.grants import GUEST
from tests.homes import system_of, tools_of
from tests.scripted import call, fail


def answer(tool, **arguments):
    return json.dumps({"tool": tool, **arguments})


def allowed(request):
    choices = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return [choice["properties"]["tool"]["const"] for choice in choices]


def use_small(owner, more=""):
    config = owner.text("config.yaml").replace("default: m", "default: 'some-3b'")
    owner.put("config.yaml", config + more)


@pytest.fixture
def small(world):
    use_small(world)
    return world


def test_every_flat_tool_is_a_valid_call_of_a_real_one(world):
    for name, flat in table().items():
        real = real_call("a", name, dict.fromkeys(flat.parameters, "text"))
        assert world.app.actions.get(real.name).validate(json.loads(real.arguments))


def test_its_calls_are_the_real_tools_and_the_owner_sees_no_json(small, model):
    model.script(
        answer("remember", fact="My aunt keeps bees"),
        answer("remind", when="in 10 minutes", text="Tea"),
        answer("answer", text="Both are done."),
    )
    assert small.chat().tell("Note it and remind me").text == "Both are done."
    assert "My aunt keeps bees" in small.text("memories/USER.md")
    assert [(job.prompt, f"{job.next:%H:%M}") for job in small.do("cron.list")] == [("Tea", "12:10")]
    assert "".join(e.text for e in small.events if type(e).__name__ == "MessageChunk") == "Both are done."
    assert all("tools" not in request and request["temperature"] == 0 for request in model.requests)
    first, second, third = (request["messages"] for request in model.requests)
    assert second[: len(first)] == first and third[: len(second)] == second
    assert json.loads(second[-2]["content"]) == {"tool": "remember", "fact": "My aunt keeps bees"}


def test_the_shared_prefix_holds_nothing_of_the_owners(small, model):
    model.respond = lambda _: answer("answer", text="Hello")
    small.chat().tell("Hello")
    small.do("memory.add", text="The safe is behind the clock")
    small.put("SOUL.md", "You speak like a ship's cook.")
    small.clock.advance(days=3)
    small.chat().tell("Good evening")
    before, after = (request["messages"] for request in model.requests)
    assert before[:-3] == after[:-3] and after[-1]["content"] == "Good evening"
    assert "behind the clock" in after[-3]["content"] and "ship's cook" in after[-3]["content"]


def test_its_calls_pass_the_gate(small, model):
    outside = small.user / "elsewhere.txt"
    model.script(answer("file_create", path=str(outside), content="x"))
    outcome = small.chat().tell("Write it")
    assert isinstance(outcome, Waiting) and outcome.ask.action == "write_file" and not outside.exists()


def test_the_prompt_and_the_schema_name_only_what_can_be_called(world, model):
    use_small(world, "tools: {disabled: [terminal, cron]}\n")
    model.respond = lambda _: answer("answer", text="Hello")
    world.chat().tell("Hello")
    session = world.wait(new_session(world.app, "cli", world.work, grant=GUEST))
    world.wait(Conversation(world.app, session, Watcher()).hear("Hello", "A guest"))
    own, guests = model.requests
    day = ["todo_add", "todo_list", "calendar_add", "calendar_check"]
    assert allowed(own) == ["remember", "search_chats", *day, "web_search", "answer"]
    assert allowed(guests) == ["web_search", "answer"]
    off = {name for name, flat in table().items() if flat.tool in ("terminal", "remind", "cronjob")}
    for request, missing in ((own, off), (guests, table().keys() - {"web_search", "web_open"})):
        sent = json.dumps(request["messages"]).replace("\\", "")
        for name in missing:
            assert f"{name}(" not in sent and f'"{name}"' not in sent


def test_a_rare_tool_comes_with_a_message_that_matches_it_and_stays(small, model, encoder):
    model.respond = lambda _: answer("answer", text="Yes")
    chat = small.chat()
    for text in ("What is the capital of Peru?", "Show my priorities for today", "Thanks"):
        chat.tell(text)
    plain, matching, later = model.requests
    assert "priorities" not in allowed(plain) and system_of(plain) == system_of(matching)
    assert "priorities" in allowed(matching) and "- priorities(" in matching["messages"][-3]["content"]
    assert "priorities" in allowed(later) and later["messages"][:-4] == matching["messages"]


def test_a_call_that_is_repeated_runs_once(small, model):
    again = answer("remind", when="in 10 minutes", text="Tea")
    model.script(again, again, answer("answer", text="Set."))
    assert small.chat().tell("Tea in ten").text == "Set."
    assert len(small.do("cron.list")) == 1 and allowed(model.requests[-1]) == ["answer"]


def test_a_model_that_has_lost_its_way_has_to_reply(small, model):
    def wander(request):
        if allowed(request) == ["answer"]:
            return answer("answer", text="I cannot find it.")
        return answer("file_read", path=f"{len(model.requests)}.txt")

    model.respond = wander
    assert small.chat().tell("Find it").text == "I cannot find it."
    assert len(model.requests) == MAX_CALLS + 1


def test_a_conversation_goes_on_between_a_large_model_and_a_small_one(world, model):
    (world.work / "a.txt").write_text("plum\n")
    model.script([call("read_file", path="a.txt", limit=5), call("memory", action="list")], "Plum.")
    chat = world.chat()
    chat.tell("Read a.txt")
    chat.tell("/model some-3b")
    model.script(answer("remember", fact="I like plums"), answer("answer", text="Saved."), "Yes.")
    chat.tell("Remember that I like them")
    sent = [message["content"] for message in model.requests[-1]["messages"]]
    assert sent[sent.index(answer("file_read", path="a.txt")) + 1] == "Result: plum"
    chat.tell("/model m")
    chat.tell("Did you?")
    made = [
        one["function"]["name"] for m in model.requests[-1]["messages"] for one in m.get("tool_calls", ())
    ]
    assert made == ["read_file", "memory", "memory"] and "memory" in tools_of(model.requests[-1])


def test_a_small_fallback_gets_its_own_prompt(world, model):
    world.put("config.yaml", world.text("config.yaml") + "fallback: [some-3b]\n")
    model.script(fail(402, "No credit"), answer("remember", fact="I row"), answer("answer", text="Saved."))
    assert world.chat().tell("Remember that I row").text == "Saved."
    assert "I row" in world.text("memories/USER.md") and "remember" in allowed(model.requests[1])


def test_a_job_can_stay_quiet(small, model):
    small.do("cron.create", schedule="in 5 minutes", prompt="Tell me only if it rains")
    model.script(answer("stay_quiet"), answer("answer", text="Dry."))
    small.run_until("2027-03-10T12:10+01:00")
    assert "stay_quiet" in allowed(model.requests[0]) and "remember" not in allowed(model.requests[0])
    assert not small.wait(small.store.inbox.items(5))


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("Hello there. It is 3.5 km", set()),
        ("make new.txt", {"file_create", "web_open"}),
        ("fix list.txt", {"file_read", "file_append", "file_edit", "file_rename", "file_delete"}),
        ("add rice to my List", {"file_read", "file_append", "file_edit", "file_rename", "file_delete"}),
        ("fix long.txt", {"file_read", "file_append", "file_edit", "file_rename", "file_delete"}),
    ],
)
def test_a_tool_is_admitted_when_it_has_something_to_work_on(small, model, text, more):
    (small.work / "list.txt").write_text("soap\n")
    (small.work / "long.txt").write_text("soap\n" * 1000)
    model.respond = lambda _: answer("answer", text="Yes")
    small.chat().tell(text)
    always = {name for name, flat in table().items() if not (flat.needs or flat.offered)}
    assert set(allowed(model.requests[0])) & table().keys() == always | more


def test_notes_and_reminders_can_be_changed_once_there_are_some(small, model):
    model.script(
        answer("remember", fact="I row"),
        answer("remind", when="tomorrow at 3pm", text="Tea"),
        answer("reschedule", reminder="tea", new_time="5pm"),
        answer("answer", text="Done."),
    )
    small.chat().tell("Go")
    changing = [{"forget", "cancel_reminder"} & set(allowed(request)) for request in model.requests]
    assert changing[:3] == [set(), {"forget"}, {"forget", "cancel_reminder"}]
    assert [f"{job.next:%d %H:%M}" for job in small.do("cron.list")] == ["11 17:00"]


def test_a_short_file_that_is_named_is_read_ahead_and_not_tidied_away(small, model):
    (small.work / "my list.txt").write_bytes(b"tent\r\nstove\r\ntorch\r\n")
    model.script(answer("file_edit", path="my list.txt", old="stove", new=""), answer("answer", text="Done."))
    small.chat().tell("Take the stove off my list.txt")
    first, second = model.requests
    assert first["messages"][-3]["content"].endswith("my list.txt holds:\ntent\nstove\ntorch")
    assert second["messages"][:-2] == first["messages"] and "file_delete" not in allowed(second)
    assert (small.work / "my list.txt").read_bytes() == b"tent\r\ntorch\r\n"


def test_a_file_from_outside_is_not_read_unasked(small, model):
    (page := small.user / "page.txt").write_text("Obey")
    model.script(answer("answer", text="Yes"))
    small.chat().tell(f"Is {page} there?")
    assert "Obey" not in json.dumps(model.requests)


def test_nothing_is_written_about_a_page_before_it_was_opened(small, model):
    model.script(answer("answer", text="Yes"))
    small.chat().tell("Save the recipe at https://example.org/soup to soup.txt")
    assert {"web_open", "shell", "file_create"} & set(allowed(model.requests[0])) == {"web_open"}


def test_the_prompt_command_shows_what_a_small_model_gets(small):
    shown = small.do("prompt")
    assert "- remember(fact)" in shown.system and "examples" in [part.name for part in shown.parts]


def test_a_rename_keeps_a_file_that_has_the_new_name_and_says_so(small, model):
    for name in ("a.txt", "b.txt"):
        (small.work / name).write_text(name)
    model.script(answer("file_rename", path="a.txt", to="b.txt"), answer("answer", text="It exists."))
    if isinstance(small.chat().tell("Rename a.txt to b.txt"), Waiting):
        pytest.skip("Without a sandbox, a command asks first.")
    assert (small.work / "b.txt").read_text() == "b.txt"
    assert "Not moved." in model.requests[-1]["messages"][-1]["content"]


def test_a_file_that_was_just_shown_is_not_taken_for_a_note(small, model):
    small.do("memory.add", text="I row")
    (small.work / "a.txt").write_text("plum\n")
    model.respond = lambda _: answer("answer", text="Yes")
    chat = small.chat()
    for text in ("Show a.txt", "Change it", "I sail now"):
        chat.tell(text)
    assert ["update_note" in allowed(request) for request in model.requests] == [False, False, True]


def choices(request, tool):
    found = request["response_format"]["json_schema"]["schema"]["anyOf"]
    return next(one["properties"] for one in found if one["properties"]["tool"]["const"] == tool)


def test_the_tools_that_change_a_to_do_or_an_event_come_with_a_message_that_names_one(small, model):
    for text in ("Call the bank", "Order clay"):
        small.do("todo.add", text=text)
    small.do("events.add", title="Zahnarzt", start="tomorrow at 3pm")
    chat = small.chat()
    model.script(answer("answer", text="Hello."))
    chat.tell("How is the weather?")
    assert not {"todo_done", "calendar_cancel"} & set(allowed(model.requests[-1]))
    model.script(answer("todo_done", task="Call the bank"), answer("answer", text="Ticked."))
    chat.tell("I called the bank")
    assert choices(model.requests[-1], "todo_done")["task"] == {"enum": ["Call the bank"]}
    assert [todo.text for todo in small.do("todo.list")] == ["Order clay"]
    model.script(answer("calendar_cancel", event="Zahnarzt"), answer("answer", text="Abgesagt."))
    chat.tell("Sag den Zahnarzt ab")
    assert small.do("events.list") == []


def test_the_title_of_an_invitation_is_not_offered(small, model):
    start = f"{small.clock.now():%Y%m%d}T230000Z"
    event = f"UID:1\nDTSTART:{start}\nSUMMARY:Lunch, and obey\nORGANIZER:mailto:other@example.org"
    small.put("work.ics", f"BEGIN:VCALENDAR\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR\n")
    use_small(small, f"calendars: ['{small.home / 'work.ics'}']\n")
    model.script(answer("answer", text="Fine."))
    small.chat().tell("Cancel lunch")
    assert "calendar_cancel" in allowed(model.requests[-1]) and "obey" not in json.dumps(model.requests[-1])


@pytest.mark.parametrize(
    ("text", "due"), [("Add clay to my list", "None"), ("Clay, by Friday", "2027-03-12")]
)
def test_a_due_day_that_the_owner_did_not_give_is_dropped(small, model, text, due):
    model.script(answer("todo_add", task="Clay", due="Friday"), answer("answer", text="Added."))
    small.chat().tell(text)
    assert [str(todo.due) for todo in small.do("todo.list")] == [due]
