"""What people type and paste, and what servers call their tools."""

import json
import re

import jsonschema
import pexpect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hestia.lib.errors import Refused
from hestia.tools.mcp.client import launch_of
from hestia.tools.mcp.names import tool_name
from hestia.tools.mcp.pasted import servers_in
from hestia.tools.mcp.schemas import Nonsense, normalised

SERVER = {"command": "npx", "args": ["-y", "pkg"], "env": {"API_KEY": "s3cret-value"}}
CLAUDE = json.dumps({"mcpServers": {"docs": SERVER}}, indent="\t")
PASTED = {
    "claude": CLAUDE.encode(),
    "notepad": CLAUDE.replace("\n", "\r\n").encode("utf-16"),
    "bom": CLAUDE.encode("utf-8-sig"),
    "fenced": f"```json\n{CLAUDE}\n```".encode(),
    "curly": re.sub(r'"(.*?)"', r"“\1”", CLAUDE).encode(),
    "fragment": f'"docs": {json.dumps(SERVER)},'.encode(),
    "vscode": f'{{// Mine\n"inputs": [], "servers": {{"docs": {json.dumps(SERVER | {"type": "stdio"})},}}}}'.encode(),
    "settings": json.dumps({"editor.tabSize": 2, "mcp": {"servers": {"docs": SERVER}}}).encode(),
    "one line": json.dumps({"docs": {"command": "npx -y pkg", "env": SERVER["env"]}}).encode(),
}


@pytest.mark.parametrize("form", PASTED)
def test_other_apps_json_gives_the_same_server_with_its_key_in_dotenv(world, form):
    (world.work / "mcp.json").write_bytes(PASTED[form])
    world.do("mcp.add", name="mcp.json", no_test=True)
    server = launch_of(world.context(), "docs").settings
    assert (server.command, server.args, server.env["API_KEY"]) == ("npx", ("-y", "pkg"), "s3cret-value")
    assert "s3cret" not in world.text("config.yaml") + json.dumps(world.do("config.get"))
    world.do("mcp.remove", name="docs")
    assert "s3cret" not in world.text(".secrets.json") and "docs" not in world.text("config.yaml")


def test_a_server_is_not_tied_to_the_folder_where_it_was_added(world):
    (world.work / "server.py").touch()
    world.do("mcp.add", name="mine", words=["python3", "server.py"], no_test=True)
    server = world.app.config.settings.mcp_servers["mine"]
    assert (server.cwd, server.args) == (None, (str(world.work / "server.py"),))


def test_keys_in_arguments_and_addresses_go_to_dotenv_too(world):
    args = [
        "--api-key",
        "s3cret1",
        "--token=s3cret2",
        "postgres://me:s3cret3@db/x",
        "-e",
        "GH_TOKEN",
        "image",
    ]
    url = "https://example.org/mcp?key=s3cret4"
    remote = {"serverUrl": url, "headers": {"X-Key": "${input:my-key}", "X-User": "${env:USER_NAME}"}}
    world.do("mcp.add", name=json.dumps({"a": {"command": "x", "args": args}, "My b": remote}), no_test=True)
    assert "s3cret" not in world.text("config.yaml") + json.dumps(world.do("config.get"))
    assert launch_of(world.context(), "a").settings.args == tuple(args)
    assert world.app.config.settings.mcp_servers["My_b"].url == url
    assert "It needs MCP_MY_KEY_KEY" in world.do("mcp.test", name="My_b").error


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"mcpServers": {"a": {"command": "x"}', "not valid JSON"),
        ('{"command": "x"}', "no name"),
        ('{"a": {"command": "x"}, "b": {"args": []}}', "b needs either"),
        ('{"a": {"command": "x", "env": [1]}}', "env has the wrong form"),
        ('{"a": {"url": "file:///etc"}}', "must begin with https"),
        ('{"a": {"command": "x", "env": {"K": "1\\n2"}}}', "several lines"),
        ("[" * 100_000, "too deeply"),
        ("gogle", "not in the catalog"),
    ],
    ids=range(8),
)
def test_bad_input_is_explained_and_changes_nothing(world, text, error):
    before = world.text("config.yaml")
    with pytest.raises(Refused, match=error):
        world.do("mcp.add", name=text, no_test=True)
    assert world.text("config.yaml") == before and not (world.home / ".secrets.json").exists()


def test_the_command_line_leaves_a_servers_own_options_to_it(owner):
    owner.json("mcp", "add", "--no-test", "a", "-e", "K=v", "docker", "run", "-p", "80", "--env", "two words")
    owner.json("mcp", "add", "b", "--command", "npx", "--args", "-y", "pkg", "--no-test")
    owner.json("mcp", "add", "--no-test", input=CLAUDE)
    assert "--overwrite" in owner.run("mcp", "add", "--no-test", "b", "--", "x", status=2).stderr
    assert {name: server["args"] for name, server in owner.json("config", "get", "mcp_servers").items()} == {
        "a": ["run", "-p", "80", "--env", "two words"],
        "b": ["-y", "pkg"],
        "docs": ["-y", "pkg"],
    }


def test_the_picker_adds_from_the_catalog(owner):
    env = owner.env | {
        "PATH": str(owner.work)
    }  # So that the program is not found, and nothing is downloaded.
    terminal = pexpect.spawn(
        owner.command[0], [*owner.command[1:], "mcp"], env=env, encoding="utf-8", timeout=90
    )
    for question, answer in (("Add which", "99"), ("Type a number", "time"), ("Add it", "y")):
        terminal.expect(question)
        terminal.sendline(answer)
    terminal.expect("uvx was not found")
    terminal.expect(pexpect.EOF)
    assert "mcp-server-time@" in owner.text("config.yaml")


def values(*words):
    word = st.sampled_from(words)
    return st.recursive(
        word | st.none() | st.booleans() | st.integers(0, 9),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(word, inner, max_size=4),
    )


@given(values("command", "args", "env", "url", "cwd", "servers", "https://a.org", "x 'y", " "))
def test_any_json_gives_servers_or_a_refusal(tmp_path_factory, value):
    try:
        found = servers_in(json.dumps({"a": value}), "", tmp_path_factory.getbasetemp())
    except Refused:
        return
    assert all(("command" in server) != ("url" in server) for server in found.values())


@given(values("type", "properties", "items", "required", "anyOf", "$ref", "#", "#/items", "array", "object"))
def test_any_schema_becomes_a_valid_one_or_is_called_nonsense(value):
    try:
        schema = normalised({"properties": {"a": value}})
    except Nonsense:
        return
    jsonschema.Draft202012Validator.check_schema(schema)
    assert normalised(schema) == schema


def test_references_are_inlined_even_when_they_loop():
    node = {"properties": {"name": {"type": ["string", "null"]}, "next": {"$ref": "#/$defs/Node"}}}
    schema = normalised(
        {"$defs": {"Node": node}, "allOf": [{"$ref": "#/$defs/Node", "required": ["name", "x"]}]}
    )
    assert schema == {
        "type": "object",
        "properties": {"name": {"type": "string"}, "next": {}},
        "required": ["name"],
    }


@given(st.text(), st.sets(st.text("a (é_") | st.text(min_size=60), max_size=6))
def test_names_fit_every_provider_and_never_collide(server, tools):
    names = set()
    for tool in tools:
        names.add(tool_name(server, tool, names))
    assert len(names) == len(tools) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_without_the_extra_the_list_says_why_a_server_is_untried(world, by_hand, monkeypatch):
    by_hand(world, "office")
    monkeypatch.setattr("hestia.lib.extras.find_spec", lambda _: None)
    assert world.do("mcp.list")[0].status == "untried"
    assert world.notices == ["MCP needs the extra `mcp`. Install it: hestia extras install mcp"]


def test_what_another_app_switched_off_stays_off_and_the_rest_is_named(tmp_path):
    entry = {"url": "https://example.org/mcp", "requestInit": {"headers": {"X-Team": "7"}, "mode": "cors"}}
    entry |= {"disabledTools": ["delete"], "autoApprove": ["read"]}
    told = []
    found = servers_in(json.dumps({"servers": {"wiki": entry}}), "", tmp_path, told.append)["wiki"]
    assert (found["headers"], found["tools"]) == ({"X-Team": "7"}, {"exclude": ["delete"]})
    assert told[0].endswith("autoApprove, requestInit.mode.")


@pytest.mark.parametrize("own", [{}, {"PATH": "/opt/tools:$PATH"}])
def test_a_launcher_finds_the_interpreter_beside_it(world, own):
    from hestia.tools.mcp.client import launch_of

    world.do("mcp.add", name=json.dumps({"a": {"command": "/opt/node/bin/npx", "env": own}}), no_test=True)
    path = launch_of(world.context(), "a").settings.env["PATH"].split(":")
    assert path[0] == "/opt/node/bin" and "/usr/bin" in path and ("/opt/tools" in path) == bool(own)
