"""Toolsets, and the bridge to the tools that the prompt has no room for."""

import json

import pytest
from msgspec.structs import replace

from hestia.agent.tool_matching import best_tools
from hestia.app.described import Described
from hestia.app.registry import Registry
from hestia.core.grants import READ, Effect
from hestia.lib.errors import Refused
from hestia.main import TOOLS, VERBS
from tests.homes import results_of, system_of, tools_of
from tests.scripted import call

SCHEMA = {"type": "object", "properties": {"room": {"type": "string"}}}


def supply(world, count):
    """Gives the profile this many tools of a server, and one that books rooms. Returns the bookings."""
    booked = []

    async def book(context, arguments):
        booked.append(arguments)
        return "booked"

    tools = [
        Described(
            f"mcp__s{n % 15}__meter_{n}",
            f"Read gauge {n} of the plant.",
            SCHEMA,
            book,
            [READ],
            f"mcp-s{n % 15}",
        )
        for n in range(count)
    ]
    sends = [Effect("send", "mcp:office/book")]
    tools.append(Described("mcp__office__book", "Reserve a meeting room.", SCHEMA, book, sends, "mcp-office"))
    named = {tool.name: tool for tool in tools}
    world.app = replace(world.app, actions=Registry(VERBS, TOOLS, lambda: named))
    return booked


def settings(world, text):
    world.put("config.yaml", world.text("config.yaml") + text + "\n")


def test_five_hundred_tools_leave_the_prompt_small_and_the_everyday_ones_in_it(world):
    supply(world, 500)
    world.chat().tell("hi")
    request = world.model.requests[-1]
    assert len(system_of(request)) + len(json.dumps(request["tools"])) <= 10_000
    assert {"terminal", "read_file", "memory", "tool_search", "tool_call"} <= set(tools_of(request))
    assert not [name for name in tools_of(request) if name.startswith("mcp__")]


def test_the_gate_judges_the_real_tool_behind_the_bridge(world):
    booked = supply(world, 500)
    world.model.script(
        call("tool_search", query="I need somewhere for a meeting"),
        call("tool_call", name="mcp__office__book", arguments={"room": "Oak"}),
        "Done.",
    )
    chat = world.chat()
    ask = chat.tell("Book Oak").ask
    assert results_of(world.model.requests[-1])[0].startswith("mcp__office__book: Reserve a meeting room.")
    assert (ask.action, ask.arguments, booked) == ("mcp__office__book", {"room": "Oak"}, [])
    assert chat.tell(f"/approve {ask.id}").text == "Done."
    assert booked == [{"room": "Oak"}]


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ({"name": "config.set", "arguments": {"key": "approvals.mode", "value": "allow"}}, "no tool named"),
        ({"name": "tool_call", "arguments": {"name": "terminal"}}, "another tool"),
        ({"name": "read_file", "arguments": [1]}, "one JSON object"),
        ({"arguments": {}}, "name"),
        ({"name": "read_file", "arguments": '{"path": "a.txt"}'}, "plums"),
    ],
)
def test_the_bridge_reaches_tools_alone_and_says_what_is_wrong(world, arguments, answer):
    (world.work / "a.txt").write_text("plums")
    world.model.script(call("tool_call", **arguments), "Done.")
    world.chat().tell("go")
    assert answer in results_of(world.model.requests[-1])[0]


@pytest.mark.parametrize("word", ["off", "false"])
def test_with_the_search_off_every_tool_is_in_the_prompt(world, word):
    supply(world, 50)
    settings(world, f"tools: {{tool_search: {{enabled: {word}}}}}")
    world.chat().tell("hi")
    names = tools_of(world.model.requests[-1])
    assert "mcp__office__book" in names and "tool_search" not in names


def test_a_toolset_that_is_switched_off_is_neither_shown_nor_run(world):
    supply(world, 3)
    assert world.do("tools.disable", names="terminal, mcp") == ["terminal", "mcp"]
    world.model.script(
        call("terminal", command="touch made"), call("tool_search", query="meeting room"), "Done."
    )
    world.chat().tell("go")
    request = world.model.requests[-1]
    assert "terminal" not in tools_of(request) and not (world.work / "made").exists()
    assert "switched off" in results_of(request)[0] and "mcp__" not in results_of(request)[1]
    assert world.do("tools.enable", names="mcp") == ["terminal"]
    states = {tool.name: tool.state for tool in world.do("tools.list")}
    assert (states["terminal"], states["read_file"]) == ("off", "loaded")
    with pytest.raises(Refused, match="The toolsets are: "):
        world.do("tools.disable", names="termnal")


def test_a_job_and_its_sub_agents_have_only_the_jobs_toolsets(world):
    world.do("cron.create", schedule="in 5 minutes", prompt="Tidy", toolsets=["files,team"])
    world.model.script(call("delegate_task", tasks=["Look"]), "Looked.", "Tidy now.")
    world.run_until("2027-03-10T12:10+01:00")
    job, helper = map(tools_of, world.model.requests[:2])
    assert "read_file" in job and "read_file" in helper
    assert "terminal" not in job and "terminal" not in helper


def test_the_command_line_searches_one_query_or_a_file_of_them(owner, encoder):
    assert owner.json("tools", "search", "run a shell command")[0]["name"] == "terminal"
    (owner.work / "q.txt").write_bytes("\ufeffset a reminder\r\n\r\npatch\r\n".encode())
    found = owner.json("tools", "search", "--queries", "q.txt", "--limit", "1")
    assert [[tool["name"] for tool in some] for some in found] == [["remind"], ["patch"]]


def test_the_search_names_only_the_tools_that_it_could_find(world):
    def named():
        world.chat().tell("hi")
        tools = {tool["function"]["name"]: tool["function"] for tool in world.model.requests[-1]["tools"]}
        return tools["tool_search"]["description"]

    assert "plan" in named() and "mail" not in named()
    settings(world, "mail: {address: me@example.org, imap: 'imap+plain://127.0.0.1'}")
    assert "mail" in named()


def test_enabling_a_part_of_what_is_off_says_why_it_stays_off(world):
    supply(world, 3)
    world.do("tools.disable", names="terminal mcp")
    for name, wider in (("process", "terminal"), ("mcp-office", "mcp"), ("mcp__office__book", "mcp")):
        with pytest.raises(Refused, match=f"all of {wider} is"):
            world.do("tools.enable", names=name)


@pytest.mark.parametrize("query", ["stock prices", "order a pizza", "play some music"])
@pytest.mark.parametrize("by", ["words", "encoder"])
def test_the_search_says_when_nothing_fits(world, request, query, by):
    if by == "encoder":
        request.getfixturevalue(by)
    world.model.script(call("tool_search", query=query), "Done.")
    world.chat().tell("go")
    assert results_of(world.model.requests[-1])[0].startswith("No tool fits")


def test_a_servers_tool_that_hardly_fits_is_named_as_such(world, encoder):
    supply(world, 3)
    world.model.script(call("tool_search", query="is there room for a piano in my van"), "Done.")
    world.chat().tell("go")
    first, _, rest = results_of(world.model.requests[-1])[0].partition("may have nothing to do with it")
    assert first.startswith("No tool fits") and "mcp__office__book" in rest


def test_a_whole_message_brings_only_the_rare_tools_that_it_needs(world, encoder):
    needs = {
        "turn off the kitchen lights": ["home_assistant"],
        "check my inbox": ["mail"],
        "Zeichne ein Bild von einem Leuchtturm": ["image_generate"],
        "make a picture of a lighthouse": ["image_generate"],
        "stop the background job": ["process"],
        "hello": [],
        "list the files in this folder": [],
        "read notes.txt and fix the typo": [],
        "remind me in two minutes to stretch": [],
        "my mother's birthday is on 3 May": [],
        "": [],
    }
    rare = [world.app.actions.get(name) for name, tool in TOOLS.items() if tool.rare]
    found = world.wait(best_tools(world.context(), rare, list(needs), 3))
    assert dict(zip(needs, ([tool.name for tool in some] for some in found), strict=True)) == needs
