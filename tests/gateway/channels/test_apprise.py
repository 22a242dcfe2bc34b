"""The real library, in its child process, against a receiver of its `json://` service."""

import base64
import socket

import pytest
from aiohttp import web

from hestia.app.destinations import home_of
from hestia.core.channels import Outbound
from hestia.gateway.channels import Setup
from hestia.gateway.channels.apprise import Adapter
from tests.gateway.channels.contract import Contract, Rig, Seen, Stage
from tests.gateway.channels.loopback import Loopback


class Receiver(Loopback, Rig):
    name, chat, mentions = "apprise", "all", "@everyone <@12> <!channel>"

    def __init__(self):
        super().__init__()
        self.taken = []

    def settings(self):
        return {"url": self.url.replace("http", "json") + "/plum-key-5521?retry=3", "home": "all"}

    def seen(self):
        return self.taken

    async def handle(self, request):
        body, fault = await request.json(), self.faults.pop(0) if self.faults else ""
        if status := {"wait": 429, "transient": 503, "auth": 401}.get(fault):
            return web.Response(status=status, headers={"Retry-After": "40"} if fault == "wait" else {})
        file = next(((one["filename"], base64.b64decode(one["base64"])) for one in body["attachments"]), None)
        text = f"{body['title']} {body['message']}"
        self.taken.append(Seen(text, file=file, notifies=any(word in text for word in self.mentions.split())))
        return self.hang_up(request) if fault else web.Response()


@pytest.fixture
def rig():
    with Receiver() as receiver:
        yield receiver


class TestApprise:
    """What the contract asks of sending."""

    test_check = Contract.test_it_says_as_whom_it_is_signed_in
    test_long_message = Contract.test_a_long_message_arrives_whole_and_in_order
    test_markup_and_mentions = Contract.test_markup_and_mentions_stay_text
    test_file = Contract.test_a_file_goes_out
    test_rate_limit = Contract.test_a_rate_limit_is_waited_out
    test_turned_away = Contract.test_a_send_that_was_turned_away_goes_again


def test_a_send_with_no_answer_is_not_repeated_where_others_may_read(stage, rig):
    rig.fail("uncertain")
    stage.post("First")
    stage.post("Second")
    stage.shown("Second")
    assert stage.texts() == ["First", "Second"] and stage.standing().outbox == {"uncertain": 1}


def test_a_refused_key_stops_the_channel_and_is_not_quoted(stage, rig):
    rig.fail("auth")
    stage.post("First")
    stage.reach("refused")
    assert stage.standing().detail == "JSON answered 401." and stage.standing().outbox == {"waiting": 1}


def test_a_service_that_is_down_is_tried_again(world, rig):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        stage = Stage(world, rig).start({"url": f"json://127.0.0.1:{closed.getsockname()[1]}"})
        stage.post("First")
        (outgoing,) = stage.until(lambda: [one for one in world.do("gateway.outbox") if one.attempts])
        stage.close()
    assert "cannot be reached" in outgoing.error


def test_it_is_home_only_if_it_reaches_the_owner_alone(stage, world):
    assert home_of(world.app) is None
    world.app.config.set({"channels.apprise.private": ["all"]})
    assert str(home_of(world.app)) == "apprise:all"


@pytest.mark.parametrize(
    ("scheme", "paid"), [("telnyx", True), ("elks", True), ("bulksms", True), ("json", False)]
)
def test_a_text_through_a_paid_service_has_a_price(world, tmp_path, scheme, paid):
    channel = Adapter(Setup("apprise", {"url": f"{scheme}://key@+15550100"}, tmp_path), world.app)
    assert bool(channel.fee(Outbound("key", "", "", "Hello", "Hello"))[1]) == paid
