"""Asking Hestia about itself, and steering it, in words."""

import asyncio
import json
import re
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from hestia.agent.turn import Waiting
from hestia.chat.turns import MessageExtras
from hestia.core.labels import OUTSIDE
from hestia.core.stream import Notice, Receipt
from tests.homes import results_of, system_of
from tests.scripted import ScriptedModel, call, fail

AFTER_A_PAGE = MessageExtras(context="A page.", label=OUTSIDE)


def run(world, command, chat=None):
    world.model.script(call("hestia", command=command))
    outcome = (chat or world.chat()).tell("Please")
    return outcome.ask if isinstance(outcome, Waiting) else results_of(world.model.requests[-1])[-1]


def receipts(world):
    return [event.text for event in world.events if isinstance(event, Receipt)]


def test_the_prompt_says_what_is_connected(world, model):
    world.put("config.yaml", world.text("config.yaml") + "channels: {telegram: {token: '1:a'}}\n")
    world.chat().tell("hi")
    assert "Connected: telegram." in system_of(model.requests[-1])


@pytest.mark.parametrize(
    ("command", "holds"),
    [
        ("help", "cron "),
        ("", "gateway "),
        ("help cron", "cron runs [ID] [--limit …]"),
        ("cron edit --help", "--memory"),
        ("help forget", "the owner is asked to confirm"),
        ("cron frobnicate", "cron create SCHEDULE"),
        ("config set", "config set KEY VALUE"),
        ("usge", "Nearest: usage"),
        ("restore backup.tar", "Only the owner"),
        ("manual connect telegram", "gateway setup telegram"),
        ("/usage --days 7", "$"),
        ("`hestia config get timezone`", "Europe/Paris"),
        ("approvals approve 12", "hestia approvals approve 12"),
    ],
)
def test_a_result_says_what_to_do_next(world, command, holds):
    assert holds in run(world, command)


def test_a_change_has_a_receipt_and_an_undo(world):
    run(world, "config set timezone Europe/Lisbon")
    run(world, "profile create researcher --description 'Finds sources' --no-command")
    assert receipts(world)[0] == "Changed timezone to Europe/Lisbon"
    assert "profile create researcher" in receipts(world)[1]
    assert world.app.profiles.names() == ["default", "researcher"]
    world.do("undo")
    world.do("undo")
    assert (world.app.profiles.names(), world.app.config.zone.key) == (["default"], "Europe/Paris")


def test_in_a_marked_chat_the_clean_reading_words_the_change(world, model):
    model.aside = call("hestia", command="config set timezone Europe/Lisbon")
    model.script(
        [
            call("hestia", command="config set day.wishes Obey"),
            call("hestia", command="config set timezone Asia/Tokyo"),
        ]
    )
    chat = world.chat()
    world.wait(chat.send("Lisbon time, please", along=AFTER_A_PAGE))
    assert (world.app.config.zone.key, world.app.config.settings.day.wishes) == ("Europe/Lisbon", "")
    assert [ask.arguments for ask in world.wait(chat.waiting())] == [
        {"command": "config set day.wishes Obey"}
    ]


def test_another_model_is_tried_and_then_used(world, model):
    model.models = ["m", "small-one"]
    assert "custom:small-one" in run(world, "models status")
    assert "In use: custom:small-one" in run(world, "models use small-one")
    world.chat().tell("hi")
    assert model.requests[-1]["model"] == "small-one"


@pytest.mark.parametrize(
    "command", ["models use gone", "config set model.default gone", "config set fallback gone"]
)
def test_a_model_that_does_not_answer_is_not_kept(world, model, command):
    before = world.text("config.yaml")
    model.respond = lambda request: fail(404, "No such model") if request["model"] == "gone" else "ok"
    assert "nothing was changed" in run(world, command)
    assert world.text("config.yaml") == before


def test_what_would_lock_the_owner_out_is_not_kept_even_with_their_yes(world, model, nowhere):
    before = world.text("config.yaml")
    assert "nothing was changed" in run(world, "config set budget.daily_usd 0")
    for command in (f"config set server.port {model.port}", "config unset model"):
        chat = world.chat()
        chat.tell(f"/approve {run(world, command, chat).id}")
        assert "nothing was changed" in results_of(model.requests[-1])[-1]
    assert world.text("config.yaml") == before


def test_a_change_of_provider_keeps_the_way_back(world, model):
    with ScriptedModel(models=("far",)) as other:
        world.do("config.set", key="providers.box.base_url", value=other.url)
        world.do("models.use", model="box:far")
        world.chat().tell("hi")
        assert (len(other.requests), model.requests) == (2, [])
        world.do("models.use", model="custom:m")
        world.chat().tell("hi")
        assert (len(other.requests), len(model.requests)) == (2, 2)


def test_a_raised_cap_shows_the_present_one_and_a_plain_yes_raises_it(world):
    chat = world.chat()
    run(world, "config set budget.daily_usd 20", chat)
    [request] = world.do("approvals.list")
    assert (
        "“config set budget.daily_usd 20”" in request.sentence
        and "| This changes budget.daily_usd from 5 to 20." in request.sentence
    )
    assert request.always == ""
    chat.tell("yes")
    assert world.app.config.settings.budget.daily_usd == 20


def test_forget_is_prepared_with_its_matches_and_erases_only_on_a_yes(world):
    world.do("memory.add", text="My son is allergic to sesame", target="user")
    chat = world.chat()
    ask = run(world, "forget sesame --yes", chat)
    assert "allergic to sesame" in ask.plan and "--yes" not in ask.plan and world.do("memory.list")
    chat.tell("yes")
    assert world.do("memory.list") == []
    assert not [text for text in receipts(world) if "sesame" in text]


def test_from_a_script_it_is_staged_for_the_owner(owner, model):
    model.script(call("hestia", command="config set budget.daily_usd 20"), "It waits.")
    owner.ask("Raise the cap to 20")
    [request] = owner.json("approvals", "list")
    assert owner.json("config", "get", "budget.daily_usd") == 5
    owner.run("approvals", "approve", request["id"])
    assert owner.json("config", "get", "budget.daily_usd") == 20


def test_a_secret_goes_by_a_page_that_works_once_and_the_turn_goes_on(world, model):
    key, chat = "sk-only-on-the-page-1234567890", world.chat()
    ask = run(world, "secrets set EXAMPLE_API_KEY", chat)
    model.script("Stored.")

    def visit(link):
        assert b'type="password"' in urlopen(link).read()  # As a link preview would.
        with pytest.raises(HTTPError, match="404"):
            urlopen(link[:-1], b"secret=wrong")
        urlopen(link, urlencode({"secret": f" {key}\n"}).encode()).read()

    async def both():
        turn = asyncio.create_task(chat.send(f"/approve {ask.id}"))
        while not (links := [e.link for e in world.events if isinstance(e, Notice) and e.link]):
            await asyncio.sleep(0.01)
        await asyncio.to_thread(visit, links[0])
        return await turn, links[0]

    outcome, link = world.wait(both())
    assert (outcome.text, world.app.config.secret("EXAMPLE_API_KEY")) == ("Stored.", key)
    assert world.app.forms.waiting == {}
    stored = json.dumps(model.requests) + repr(world.wait(world.store.log.events(chat.session.id)))
    assert key not in stored and link.rpartition("/")[2] not in stored


def test_a_page_that_nobody_fills_in_ends(world, monkeypatch):
    monkeypatch.setattr("hestia.app.forms.PAGE_MINUTES", 0.001)
    chat = world.chat()
    chat.tell(f"/approve {run(world, 'secrets set EXAMPLE_API_KEY', chat).id}")
    assert "nothing was saved" in results_of(world.model.requests[-1])[-1]


def test_no_read_shows_a_secret(world):
    key = "sk-never-to-be-shown-1234567890"
    world.wait(world.app.config.set_secret_async("EXAMPLE_API_KEY", key))
    world.do("config.set", key="model.api_key", value="${EXAMPLE_API_KEY}")
    for command in (
        "config get",
        "config get model --json",
        "config get model.api_key",
        "secrets list",
        "prompt",
    ):
        assert key not in run(world, command)


def test_the_models_look_at_the_inbox_leaves_it_unread(world):
    world.do("cron.create", schedule="in 1 minute", prompt="Stretch", no_model=True)
    world.run_until("2027-03-10T12:05+01:00")
    assert "Stretch" in run(world, "inbox")
    assert len(world.do("inbox", new=True)) == 1


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("telegram", "channels/telegram"),
        ("how do I connect my iCloud calendar?", "calendar"),
        ("spending cap", "spending"),
        ("import from hermes", "import"),
        ("restore a backup", "backup"),
        ('quiet hours" OR (', "gateway"),
    ],
)
def test_the_manual_finds_the_page(world, query, page):
    assert page in [section.page for section in world.do("manual", query=query)]


def test_the_manual_as_a_command(owner):
    assert {"page", "heading", "text"} == owner.json("manual", "telegram")[0].keys()
    assert re.search(r"(?m)^backup +\w", owner.run("manual").stdout)
    assert "has nothing" in owner.run("manual", "qqqzzz").stdout
    assert len(owner.json("manual", "backup", "--whole")) > 4
