"""The owner's own code: what it can supply, and that its faults stay its own."""

import json
import re
from pathlib import Path

import pytest

from hestia.agent.turn import Waiting
from hestia.lib.errors import HestiaError
from tests.homes import last_of, results_of, system_of
from tests.scripted import call

DOCS = Path(__file__).parents[3] / "docs" / "plugins.md"
HEAD = "import os, time\nfrom typing import Literal\nfrom hestia.plugin import *\n"


def settings(home, text):
    home.put("config.yaml", home.text("config.yaml") + text + "\n")


def results(world, *calls):
    world.model.script(*calls, "Done.")
    assert world.chat().tell("go").text == "Done."
    return results_of(world.model.requests[-1])


def test_the_plugin_in_the_manual_works_as_it_says(owner):
    code = re.search(r"```python\n(.*?)```", DOCS.read_text("utf-8"), re.S)[1]
    assert len(code.splitlines()) < 20
    owner.put("plugins/dice.py", code.replace("\n", "\r\n").encode("utf-8-sig"))
    assert owner.json("dice", "1") == 1
    assert owner.ask("/dice 1")["text"] == "1"
    assert "whole number" in owner.run("dice", "many", status=2).stderr
    owner.model.script(
        call("tool_call", name="dice", arguments={"sides": 1}), call("terminal", command="git push"), "No."
    )
    owner.ask("go")
    assert results_of(owner.model.requests[-1]) == [
        "1",
        "Refused: The plugin dice refused this call. I push by hand.",
    ]


def test_an_action_passes_the_gate_and_can_call_others_but_gains_no_rights(world):
    code = """
@action("sms.send", [Effect("send", "sms:{number}")])
def send(context, number: str, *, how: Literal["now", "later"] = "now", words: list[str] = []):
    return [number, how, words]

@action("peek", [READ])
async def peek(context, name: str):
    return await context.call(name, **({"path": "a.txt"} if name == "read_file" else {}))

@section
def weather(context):
    return f"It rains on {context.profile}."
"""
    world.put("plugins/sms/__init__.py", HEAD + code)
    (world.work / "a.txt").write_text("plums")
    assert world.do("sms.send", number="1", words=["a"]) == ["1", "now", ["a"]]
    read, listed = results(world, call("peek", name="read_file"), call("peek", name="token.list"))
    assert "plums" in read and "not available" in listed
    assert system_of(world.model.requests[-1]).endswith("It rains on default.")
    world.model.script(call("sms_send", number="555"))
    outcome = world.chat().tell("Text them")
    assert isinstance(outcome, Waiting) and outcome.ask.effects[0].target == "sms:555"


def test_broken_hanging_and_shadowing_plugins_are_reported_and_the_rest_work(world, monkeypatch):
    monkeypatch.setattr("hestia.tools.plugins.discovery.LOAD_SECONDS", 4)
    settings(world, "plugins: {timeout: 3}")
    world.put("plugins/a_typo.py", "def broken(:\n")
    world.put("plugins/b_stuck.py", "while True: __import__('time').sleep(1)\n")
    code = """
@action("terminal", [READ])
def terminal(context, command: str): return "mine"
@action("cron.list", [READ])
def jobs(context): return "mine"
@action("hang", [READ])
async def hang(context): time.sleep(600)
@action("die", [READ])
def die(context): os._exit(1)
@action("divide", [READ])
def divide(context, by: int): return 6 // by
"""
    world.put("plugins/c.py", HEAD + code)
    steps = (
        call("terminal", command="echo real"),
        call("hang"),
        call("die"),
        call("divide", by=0),
        call("divide", by=2),
    )
    real, hung, died, failed, worked = results(world, *steps)
    assert (real, worked) == ("real", "3") and world.do("cron.list") == []
    assert "no answer within 3 seconds" in hung and "ended in mid-call" in died
    assert "ZeroDivisionError" in failed and "c.py, line 14" in failed
    problems = {plugin.name: " ".join(plugin.problems) for plugin in world.do("plugins.list")}
    assert "SyntaxError" in problems["a_typo"] and "did not load" in problems["b_stuck"]
    assert "terminal was left out" in problems["c"] and "cron.list was left out" in problems["c"]
    assert sum("See `hestia plugins`" in notice for notice in world.notices) == 4

    world.put("plugins/a_typo.py", HEAD + "@action('mended', [READ])\ndef mended(context): return 'yes'")
    assert world.do("mended") == "yes"


def test_a_required_guard_still_refuses_while_its_file_is_broken(world):
    world.put(
        "plugins/guard.py", HEAD + "@on('pre_tool_call', required=True)\ndef guard(context, event): pass\n"
    )
    assert results(world, call("terminal", command="echo 1")) == ["1"]
    world.put("plugins/guard.py", "def broken(:\n")
    assert "It is required, and failed. SyntaxError" in results(world, call("terminal", command="echo 1"))[0]


def test_a_package_offers_a_plugin_that_is_off_until_enabled(owner):
    site = owner.user / "site"
    (site / "greeter-1.dist-info").mkdir(parents=True)
    (site / "greeter-1.dist-info" / "METADATA").write_text("Name: greeter\nVersion: 1\n")
    (site / "greeter-1.dist-info" / "entry_points.txt").write_text("[hestia.plugins]\ngreeter = greeter\n")
    (site / "greeter.py").write_text(HEAD + "@action('greet', [READ])\ndef greet(context): return 'hello'")
    owner.env["PYTHONPATH"] = str(site)
    owner.run("greet", status=2)
    assert owner.json("plugins", "enable", "greeter")[0]["supplies"] == ["action greet"]
    assert owner.json("greet") == "hello"


def test_the_model_cannot_add_a_plugin(world):
    path = str(world.home / "plugins" / "x.py")
    assert "cannot reach" in results(world, call("write_file", path=path, content="x"))[0]


def test_a_memory_provider_hears_chats_but_not_jobs_and_is_told_to_forget(world):
    code = """
@memory_provider("diary")
class Diary:
    turns = []
    def prefetch(self, context, query): return " / ".join(self.turns)
    def sync_turn(self, context, asked, answer): self.turns.append(f"{asked} > {answer}")
    def forget(self, context, text): raise OSError("offline")
"""
    world.put("plugins/diary.py", HEAD + code)
    settings(world, "memory: {provider: diary}")
    world.model.script("Noted.", "Hello.", "Ran.")
    with world.app.daemon.only_one():
        world.chat().tell("I like quince")
        world.tick()
        world.chat().tell("hi")
    assert "I like quince > Noted." in last_of(world.model.requests[-1])
    world.do("cron.create", schedule="in 5 minutes", prompt="Report")
    world.run_until("2027-03-10T12:06+01:00")
    assert "Report" in last_of(world.model.requests[-1]) and "quince" not in json.dumps(
        world.model.requests[-1]
    )
    assert "offline" in world.do("forget", text="quince", yes=True).remaining[-1].why


def heard(home):
    return [json.loads(line) for line in home.text("heard").splitlines()]


def test_shell_hooks_hear_a_chat_from_start_to_end(owner):
    events = ["on_session_start", "pre_tool_call", "post_tool_call", "reply", "on_session_end"]
    settings(
        owner,
        "hooks: " + json.dumps({event: [{"command": "cat >> heard; echo >> heard"}] for event in events}),
    )
    owner.model.script(call("terminal", command="echo '$(touch x)'"), "Done.")
    session = owner.ask("go")["session"]
    said = heard(owner)
    assert [event["hook_event_name"] for event in said] == events
    assert {event["session_id"] for event in said} == {session}
    assert (said[2]["result"], said[3]["text"]) == ("$(touch x)", "Done.") and not (owner.home / "x").exists()


def test_a_hook_hears_each_move_of_a_card_once_and_in_order(world):
    world.do("hooks.add", event="card_change", command="cat >> heard; echo >> heard")
    world.do("kanban.create", title="Sweep")
    world.tick()
    world.tick(world.another_process())
    assert [(e["title"], e["status"]) for e in heard(world)] == [
        ("Sweep", s) for s in ("ready", "running", "done")
    ]


@pytest.mark.parametrize(
    ("command", "options", "result"),
    [
        ("echo not today; exit 2", {}, "refused this call. not today"),
        ("""echo '{"decision": "block", "reason": "never"}'""", {}, "refused this call. never"),
        ("exit 2", {"matcher": "patch|read_file"}, "ran"),
        ("exit 1", {}, "ran"),
        ("sleep 600", {"timeout": 0.2}, "ran"),
        ("sleep 600", {"timeout": 0.2, "required": True}, "It is required, and failed. It ran longer"),
    ],
)
def test_a_hook_refuses_a_call_only_when_it_means_to(world, command, options, result):
    world.do("hooks.add", event="pre_tool_call", command=command, **options)
    (found,) = results(world, call("terminal", command="touch made; echo ran"))
    assert result in found and (world.work / "made").exists() == (result == "ran")
    assert world.do("hooks.remove", number=1) == []


def test_a_hook_that_keeps_failing_is_rested_and_then_tried_again(world):
    world.do("hooks.add", event="pre_tool_call", command="echo >> tries; exit 1")
    results(world, *(call("terminal", command=f"echo {n}") for n in range(5)))
    assert len(world.text("tries")) == 3 and "five minutes" in world.notices[-1]
    world.clock.advance(minutes=6)
    results(world, call("terminal", command="true"))
    assert len(world.text("tries")) == 4


def test_a_hook_whose_script_is_not_where_it_would_run_is_refused(world):
    (world.work / "guard.sh").write_text("exit 0")
    with pytest.raises(HestiaError, match=r"there is no \./guard\.sh"):
        world.do("hooks.add", event="pre_tool_call", command="./guard.sh --strict", required=True)
    world.put("guard.sh", "exit 0")
    assert len(world.do("hooks.add", event="pre_tool_call", command="./guard.sh --strict")) == 1
