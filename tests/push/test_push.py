"""Requests and reminders reach a browser that asked for them, and nobody else."""

import pytest

from hestia.lib.errors import Forbidden, HestiaError, Refused
from tests.scripted import call

pytest.importorskip("webpush")
from tests.push.service import PushService


@pytest.fixture
def service():
    with PushService() as running:
        yield running


@pytest.fixture
def token(world):
    return world.do("token.create", name="browser").token


def turn_on(world, service, token, **changed):
    world.api("push.on", **{"token": token, "endpoint": service.endpoint, **service.keys} | changed)


@pytest.fixture
def phone(world, service, token):
    world.do("config.set", key="web.allow_hosts", value=service.host)
    turn_on(world, service, token)
    assert service.messages.pop()["title"] == "Notifications are on"
    assert service.signers == {world.api("push.key")}
    world.clock.advance(seconds=1)
    return service


def ask(world, model, question="Which glaze? 🏺"):
    world.clock.advance(seconds=1)
    model.script(call("clarify", question=question))
    world.do("kanban.create", title="Glaze")
    world.tick()
    world.tick()


def test_a_request_and_a_reminder_come_once_and_a_result_does_not(world, model, phone):
    ask(world, model)
    model.script(call("remind", when="in 5 minutes", text="Open the kiln"), "I will.")
    world.chat().tell("Remind me in 5 minutes to open the kiln")
    world.do("cron.create", schedule="in 4 minutes", prompt="Orders")
    world.clock.advance(minutes=6)
    for _ in range(3):
        world.tick()
    assert [(one["title"], one["body"]) for one in phone.messages] == [
        ("Hestia needs you", "Which glaze? 🏺"),
        ("Reminder", "Open the kiln"),
    ]


def test_a_request_waits_out_the_quiet_hours_and_a_reminder_does_not(world, model, phone):
    hour = world.clock.now().astimezone(world.app.config.zone).hour
    world.do("config.set", key="gateway.quiet_hours", value=f"{hour}:00-{(hour + 9) % 24}:00")
    ask(world, model)
    model.script(call("remind", when="in 5 minutes", text="Open the kiln"), "I will.")
    world.chat().tell("Remind me in 5 minutes to open the kiln")
    for wait, titles in ((6, ["Reminder"]), (9 * 60, ["Reminder", "Hestia needs you"])):
        world.clock.advance(minutes=wait)
        world.tick()
        world.tick()
        assert [one["title"] for one in phone.messages] == titles


def test_a_failure_is_tried_again_and_a_subscription_that_is_gone_is_dropped(world, model, phone, token):
    phone.status = 503
    ask(world, model, "陶" * 3000)
    phone.status = 201
    world.clock.advance(minutes=2)
    world.tick()
    assert len(phone.messages) == 1
    phone.status = 410
    ask(world, model)
    assert not world.api("push.status", token=token)


def test_a_browser_that_is_signed_out_hears_nothing_more(world, model, phone, token):
    world.do("token.revoke", id=token)
    ask(world, model)
    assert phone.messages == [] and [one.name for one in world.do("secrets.list")] == ["HESTIA_PUSH_KEY"]


def test_a_private_address_bad_keys_and_a_redirect_are_refused_and_nothing_is_kept(world, service, token):
    with pytest.raises(Forbidden, match="private address"):
        turn_on(world, service, token)
    world.do("config.set", key="web.allow_hosts", value=service.host)
    with pytest.raises(Refused, match="not those of a push subscription"):
        turn_on(world, service, token, p256dh="AAAA")
    service.status = 307
    with pytest.raises(HestiaError, match="HTTP 307"):
        turn_on(world, service, token)
    assert service.messages == [] and not world.api("push.status", token=token)
