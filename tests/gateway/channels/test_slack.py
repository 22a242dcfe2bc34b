import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from slack_sdk.web.async_client import AsyncWebClient

from hestia.config.settings import ChannelSettings
from hestia.core.channels import Attachment, Button, ChannelError, Outbound
from hestia.gateway.channels.loader import open_channel
from hestia.lib.errors import StorageError
from hestia.store.outbox import SqliteOutbox
from tests.gateway.channels.contract import Contract, numbers_in
from tests.gateway.channels.fake_slack import CHANNEL, OWNER, STRANGER, FakeSlack, direct
from tests.gateway.channels.servers import free_port, program, running
from tests.scripted import call, slow


@pytest.fixture
def rig():
    with FakeSlack() as slack:
        yield slack


class TestSlack(Contract, rig=FakeSlack):
    pass


def test_commands_work_by_prefix_and_by_slash_command(stage, rig):
    stage.act(rig.write, "!help")
    stage.shown("/new")
    stage.act(rig.command, "help", "DSOMEONEELSE")
    stage.until(lambda: stage.idle() and sum("/new" in text for text in stage.texts()) == 2)
    assert stage.model.requests == [] and {one["channel"] for one in rig.sent()} == {direct(OWNER)}
    stage.until(lambda: not rig.unacknowledged)


def test_an_envelope_waits_for_the_disk(stage, rig, monkeypatch):
    async def full(*arguments):
        raise StorageError("The disk is full.")

    monkeypatch.setattr(SqliteOutbox, "receive", full)
    stage.act(rig.write, "hello")
    stage.reach("down")
    assert len(rig.unacknowledged) == 1


def test_it_catches_up_in_channels_and_under_older_messages(stage, rig):
    stage.post("A report", to=f"slack:{CHANNEL}")
    stage.shown("A report")
    stage.say("number-0", "Zero")
    stage.restart()
    rig.write("number-1", CHANNEL, thread_ts=rig.sent()[0]["ts"])
    rig.write("number-2", CHANNEL, mention=True)
    for _ in range(5):
        rig.write("number-9", CHANNEL, STRANGER)
    stage.until(lambda: len(rig.sent()) == 4)
    assert sorted(numbers_in(stage.heard())) == list("012")


def test_it_takes_a_new_socket_when_asked_and_stops_when_socket_mode_is_off(stage, rig):
    stage.act(rig.disconnect, "refresh_requested")
    stage.say("still there?", "Yes")
    assert rig.sockets == 2
    stage.act(rig.disconnect, "link_disabled")
    stage.reach("refused")


def test_links_are_read_as_typed_and_never_unfurled(stage, rig):
    stage.model.script(["Looking.", call("search_files", pattern="x")], slow(1.2, "At https://example.com/a"))
    stage.act(
        rig.run,
        rig._create(direct(OWNER), {"user": OWNER, "text": "<http://a.org|a.org> <https://b.org/?x&amp;y>"}),
    )
    stage.until(lambda: any("Looking" in text for text in stage.texts()))
    stage.shown("example.com")
    (sent,) = rig.sent()
    assert (sent["unfurl_links"], sent["unfurl_media"]) == (False, False) and "parse" not in sent
    assert "a.org https://b.org/?x&y" in stage.heard()[0]


def test_buttons_go_only_when_the_owner_answers(stage, rig):
    stage.world.app.config.set({"channels.slack.private": [CHANNEL]})
    stage.model.script(call("terminal", command="echo '<!here>'", network=True), "All done")
    rig.fail("invalid_blocks")
    stage.act(rig.write, "go", CHANNEL)
    assert not stage.shown("echo").notifies
    stage.act(rig.press, "Approve", STRANGER)
    stage.until(lambda: not rig.unacknowledged)
    assert len(stage.world.do("approvals.list")) == 1
    stage.act(rig.press, "Approve")
    # The stranger has shown that the chat is not private, so the turn does not go on there.
    stage.shown("Approved")
    assert not any(one.buttons for one in stage.seen()) and not stage.world.do("approvals.list")


def test_the_manifest_has_a_scope_for_each_event():
    page = (Path(__file__).parents[3] / "docs/channels/slack.md").read_text("utf-8")
    manifest = YAML(typ="safe").load(re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    needed = {
        f"{event.split('.')[1]}:history"
        for event in manifest["settings"]["event_subscriptions"]["bot_events"]
    }
    assert len(needed) == 4 and needed <= set(manifest["oauth_config"]["scopes"]["bot"])


@pytest.fixture
def emulator(tmp_path):
    """The address of npm's `emulate`, which takes the token xoxb-test."""
    node = program("node/bin/node", "test-tools")
    emulate = program("emulate/node_modules/emulate/dist/index.js", "test-tools")
    (tmp_path / "seed.yaml").write_text(
        "slack: {users: [{name: hestia}], tokens: [{token: xoxb-test, user: hestia}]}"
    )
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    options = ["--service", "slack", "--seed", "seed.yaml", "--port", str(port), "--base-url", url]
    with running([node, emulate, "start", *options], tmp_path, port):
        yield url


def test_the_web_api_against_an_emulator(world, emulator, monkeypatch):
    def in_the_body(client, method, params=None, http_verb="", real=AsyncWebClient.api_call, **more):
        """Slack takes arguments in the query too, where the library puts some. The emulator does not."""
        given = {"data": {k: str(v) for k, v in params.items() if v is not None}} if params else {}
        return real(client, method, **more, **given)

    monkeypatch.setattr(AsyncWebClient, "api_call", in_the_body)

    async def use():
        keys = {"token": "xoxb-test", "options": {"app_token": "xapp-none"}}
        slack = await open_channel(world.app, "slack", ChannelSettings(url=f"{emulator}/api", **keys))
        try:
            place = (await slack._call("conversations_create", name="kiln"))["channel"]["id"]
            first = await slack.send(Outbound("1", place, "", "Draft", "Draft"))
            await slack.edit(first, Outbound("1", place, "", "*Done*", "Done", buttons=(Button("Yes", "y"),)))
            await slack.send(Outbound("2", place, first, "Under it", "Under it"))
            await slack.send(Outbound("3", place, "", "", "", file=Attachment("a.txt", data=b"abc")))
            with pytest.raises(ChannelError, match="channel_not_found"):
                await slack.send(Outbound("4", "CNONE", "", "x", "x"))
            (file,) = (await slack._missed(place, 10**15))[-1]["files"]
            found = await slack._pages("conversations_replies", "messages", channel=place, ts=first)
            data = [piece async for piece in slack.download(Attachment("", ref=file["url_private_download"]))]
            return [one["text"] for one in found], data
        finally:
            await slack.close()

    assert world.wait(use()) == (["*Done*", "Under it"], [b"abc"])


def test_a_pasted_table_is_read(stage, rig):
    bold = {"type": "rich_text", "elements": [{"elements": [{"type": "text", "text": "Clay"}]}]}
    rows = [[{"type": "raw_text", "text": "Item"}, None], [bold, {"type": "raw_number", "value": 12}]]
    table = {"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]}
    rig.write("Sum it", attachments=[table])
    assert "Sum it\\nItem | \\nClay | 12" in stage.until(stage.heard)[0]


def test_a_file_comes_from_a_shared_channel_and_with_a_forward(stage, rig):
    rig.files |= {"F1": ("plan.txt", b"a plan"), "F2": ("bill.txt", b"a bill")}
    forward = {"is_share": True, "files": [{"name": "bill.txt", "url_private": f"{rig.url}/api/pri/F2"}]}
    rig.write("See", files=[{"id": "F1", "file_access": "check_file_info"}], attachments=[forward])
    heard = stage.until(stage.heard)[0]
    assert "plan.txt" in heard and "bill.txt" in heard
