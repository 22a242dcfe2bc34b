"""Calls as real models write them: what plainly means one thing runs, and the rest gets a call that works."""

import json
import random
import re

import pytest

from hestia.agent.toolbox import describe
from hestia.lib.errors import Refused
from hestia.main import ACTIONS, TOOLS
from tests.homes import last_of, results_of, system_of, tools_of
from tests.scripted import call


def use(world, tool, /, **arguments):
    world.model.script(call(tool, **arguments), "Done.")
    world.chat().tell("go")
    return results_of(world.model.requests[-1])[-1]


@pytest.mark.parametrize(
    ("tool", "given", "meant"),
    [
        ("read_file", {"file_path": "a", "limit": 0, "offset": ""}, {"path": "a"}),
        ("read_file", {"parameters": {"filePath": "a"}}, {"path": "a"}),
        ("write_file", {"filename": "a", "text": ""}, {"path": "a", "content": ""}),
        (
            "patch",
            {"path": "a", "old_text": 1, "new": 2},
            {"path": "a", "old_string": "1", "new_string": "2"},
        ),
        ("web_extract", {"urls": ["u"]}, {"url": "u"}),
        ("web_search", {"q": "kilns"}, {"query": "kilns"}),
        ("terminal", {"cmd": "ls", "timeout_seconds": 5, "cwd": ""}, {"command": "ls", "timeout": 5}),
        ("delegate_task", {"task": "Look"}, {"tasks": ["Look"]}),
        ("clarify", {"question": "?", "choices": '["a", "b"]'}, {"question": "?", "choices": ["a", "b"]}),
        ("cronjob", {"action": "Remove", "id": 3138, "memory": ""}, {"action": "remove", "job_id": "3138"}),
        ("home_assistant", {"action": "call", "data": '{"a": 1}'}, {"action": "call", "data": {"a": 1}}),
    ],
)
def test_what_plainly_means_one_thing_is_taken(tool, given, meant):
    assert ACTIONS.get(tool).normalize(given) == meant
    ACTIONS.get(tool).validate(given)


@pytest.mark.parametrize(
    ("tool", "given", "told"),
    [
        ("write_file", {"path": "a", "mode": "append"}, 'write_file(path="a", content="…")'),
        ("terminal", {"command": "ls", "timeout_ms": 500}, "no argument 'timeout_ms'"),
        ("search_files", {"pattern": "a", "exclude_path": "b"}, 'search_files(pattern="a")'),
        ("read_file", {"file": "a", "filename": "b"}, 'read_file(path="…")'),
        ("read_file", {"path": "a", "limit": "all"}, 'read_file(path="a", limit=1)'),
        ("memory", {"action": "save"}, "action is one of add, list, pin, remove, replace"),
    ],
)
def test_the_rest_is_refused_with_a_call_that_works(tool, given, told):
    with pytest.raises(Refused, match=re.escape(told)):
        ACTIONS.get(tool).validate(given)


def test_any_arguments_are_taken_or_refused_and_normalizing_twice_changes_nothing():
    chance = random.Random(3)
    values = [
        "",
        "a",
        "ADD",
        "[1]",
        "{",
        '{"a": 1}',
        0,
        2,
        1.5,
        True,
        None,
        [],
        ["a"],
        [""],
        [[1]],
        {"a": 1},
        {},
    ]
    values.append(float("nan"))
    for _ in range(3000):
        tool = ACTIONS.get(chance.choice(list(TOOLS)))
        names = [*tool.takes, "file_path", "id", "text", "", "_"]
        given = {chance.choice(names): chance.choice(values) for _ in range(chance.randrange(4))}
        once = tool.normalize(given)
        assert tool.normalize(once) == once, (tool.name, given)
        try:
            tool.validate(given)
        except Refused as refusal:
            assert f"{tool.name}(" in str(refusal)


def test_no_schema_holds_an_object_that_a_decoder_would_leave_empty():
    for name in TOOLS:
        assert '"object"' not in json.dumps(describe(ACTIONS.get(name)).parameters["properties"])


def test_an_unknown_tool_gets_the_nearest_or_a_direct_answer(world):
    assert "remind(when=…, text=…)" in use(world, "reminder")
    assert "Answer directly" in use(world, "calculator")


def test_a_command_in_an_error_says_who_can_run_it(world):
    world.put(
        "config.yaml", world.text("config.yaml") + "mail: {address: a@b.org, imap: 'imap+plain://127.0.0.1'}"
    )
    assert "The tool `hestia` runs that command" in use(world, "mail", action="folders")
    world.do("tools.disable", names="hestia")
    assert use(world, "mail", action="folders").endswith("Only the owner can run that command. Tell them.")


@pytest.mark.parametrize(
    "arguments",
    [
        {"pattern": r".*\.txt$", "target": "files"},
        {"pattern": "^notes", "target": "files"},
        {"pattern": "NOTES*", "target": "files"},
        {"pattern": "*.txt"},
        {"pattern": "notes.txt"},
        {"pattern": "*milk*"},
        {"pattern": "Milk"},
        {"pattern": "milk (2"},
        {"pattern": "(2 litres) $3"},
        {"pattern": r"eggs\|milk"},
        {"pattern": "milk", "file_glob": r".*\.txt"},
        {"pattern": "milk", "file_glob": ".txt"},
        {"pattern": "milk", "file_glob": "*.md, *.txt"},
    ],
)
def test_a_search_takes_a_glob_an_expression_or_text(world, arguments):
    (world.work / "notes.txt").write_text("buy milk (2 litres) $3\n")
    (world.work / "other.py").write_text("pass\n")
    result = use(world, "search_files", **arguments)
    assert "notes.txt" in result and "other.py" not in result and "No matches" not in result


def test_a_search_that_read_no_file_says_so(world):
    (world.work / "notes.txt").write_text("milk")
    assert "none was searched" in use(world, "search_files", pattern="milk", file_glob="*.md")
    assert use(world, "search_files", pattern="z*", target="files") == "No matches."


def test_a_patch_can_be_recovered(world):
    (file := world.work / "list.txt").write_text("eggs\n  Oat milk, 2\n")
    assert 'old_string="  Oat milk, 2"' in use(
        world, "patch", path="list.txt", old_string="oat milk", new_string="x"
    )
    assert "eggs\n" in use(world, "patch", path="list.txt", old_string="zucchini", new_string="x")
    use(world, "patch", path="list.txt", old_string="1|eggs", new_string="1|eggs\n2|tea")
    assert file.read_text() == "eggs\ntea\n  Oat milk, 2\n"


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "list"},
        {"action": "query"},
        {"action": "query", "text": "everything about Marta"},
        {"action": "query", "text": "everything", "entities": "Marta Reis"},
        {"action": "query", "entities": ["Reis"]},
        {"action": "query", "entities": ["Tom", "Marta Reis"]},
    ],
)
def test_facts_are_found_however_they_are_asked_for(world, arguments):
    world.do("facts.add", text="Marta Reis works at Lumen")
    assert "works at Lumen" in use(world, "fact_store", **arguments)


def test_a_misread_search_is_not_reported_as_empty(world):
    world.do("vault.create", note="people/Marta Reis", text="Likes tulips")
    assert "people/Marta Reis" in use(world, "vault", action="list", note="marta")
    assert 'session_search(query="tulips")' in use(world, "vault", action="list", note="tulips")
    assert "query needs words" in use(world, "session_search", query="*")
    assert "Other chats were not searched" in use(world, "history", query="tulips")


def named_in(text):
    return {name for name in re.findall(r"`(\w+)`|\b(\w+_\w+)\b", text) for name in name if name in TOOLS}


def test_the_prompt_names_only_tools_that_can_be_called(world):
    world.do("tools.disable", names="team fact_store session_search web")
    world.chat().tell("hi")
    system = system_of(request := world.model.requests[-1])
    assert {"memory"} <= named_in(system) <= set(tools_of(request)) and "research-brief" not in system


def test_a_built_in_skill_names_only_tools_that_the_job_has(world):
    job = world.do("cron.create", schedule="daily at 8am", prompt="Plan", skill=["daily-planning"])
    world.do("cron.run", id=job.id)
    assert named_in(last_of(world.model.requests[-1])) - {"stay_quiet", "job_failed", "skill_view"} == {
        "board",
        "session_search",
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, b"rice\n"),
        (b"soap", b"soap\nrice\n"),
        (b"soap\r\n", b"soap\r\nrice\r\n"),
        ("soap\n".encode("utf-16"), "soap\nrice\n".encode("utf-16")),
    ],
)
def test_appending_adds_a_whole_line_in_the_files_own_form(world, before, after):
    if before:
        (world.work / "a.txt").write_bytes(before)
    use(world, "write_file", path="a.txt", content="rice", append=True)
    assert (world.work / "a.txt").read_bytes() == after


@pytest.mark.parametrize(
    ("old", "after"), [("b c", "a\n\nd"), ("b c\n", "a\n\nd"), ("c", "a\nb \n\nd"), ("a", "b c\n\nd")]
)
def test_removing_a_line_leaves_no_empty_one(world, old, after):
    (world.work / "a.txt").write_text("a\nb c\n\nd")
    use(world, "patch", path="a.txt", old_string=old, new_string="")
    assert (world.work / "a.txt").read_text() == after


def test_a_note_in_other_words_is_answered_with_its_own(world):
    world.do("memory.add", text="I am learning the oboe")
    told = use(world, "memory", action="remove", old_text="I'm learning oboe")
    assert 'memory(action="remove", old_text="I am learning the oboe")' in told and world.do("memory.list")


@pytest.mark.parametrize(
    ("tool", "given", "left"),
    [
        ("memory", {"action": "replace", "old_text": "blue", "content": "green"}, ["The shed is green"]),
        ("memory", {"action": "remove", "old_text": "shed"}, []),
        ("memory", {"action": "remove", "old_text": "garage"}, ["The shed is blue"]),
        ("fact_store", {"action": "remove", "id": 1, "text": "The shed is blue"}, []),
    ],
)
def test_a_fact_is_changed_whichever_store_the_model_names(world, tool, given, left):
    world.do("facts.add", text="The shed is blue")
    use(world, tool, **given)
    assert [fact.text for fact in world.do("facts.list")] == left
