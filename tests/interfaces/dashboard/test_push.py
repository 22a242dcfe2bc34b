"""The browser's half of Web Push. Its maker's push service is out of reach, so one of our own stands in."""

import json

import pytest

from tests.homes import until
from tests.interfaces.dashboard.test_pages import button
from tests.scripted import call

pytest.importorskip("webpush")
from tests.push.service import PushService

expect = pytest.importorskip("playwright.sync_api").expect


def test_notifications_are_turned_on_and_a_request_is_shown_by_the_worker(page, owner, model):
    page.context.grant_permissions(["notifications"])
    with PushService() as service:
        owner.run("config", "set", "web.allow_hosts", service.host)
        stand_in = "made => { PushManager.prototype.subscribe = async () => ({toJSON: () => made}) }"
        page.evaluate(stand_in, {"endpoint": service.endpoint, "keys": service.keys})
        page.visit("settings/access")
        button(page, "Notify me here").click()
        expect(button(page, "Stop notifying me")).to_be_visible()
        model.script(call("clarify", question="Which glaze?"))
        owner.run("kanban", "create", "Glaze")
        until(lambda: len(service.messages) == 2)

    (worker,) = page.context.service_workers
    push = """data => new Promise(shown => {
        registration.showNotification = async (title, {body}) => shown([title, body])
        dispatchEvent(new PushEvent("push", {data}))
    })"""
    assert worker.evaluate(push, json.dumps(service.messages[1])) == ["Hestia needs you", "Which glaze?"]
    button(page, "Stop notifying me").click()
    expect(button(page, "Notify me here")).to_be_visible()
