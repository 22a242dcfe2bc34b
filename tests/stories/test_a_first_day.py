"""A new owner sets Hestia up by talking: in a real terminal, with the real daemon, Radicale and a stand-in Telegram."""

import json
import re
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.day.radicale_server import PASSWORD, USER, Radicale
from tests.gateway.channels.fake_telegram import TOKEN, FakeTelegram
from tests.homes import last_of, results_of, system_of, until
from tests.interfaces.terminal.conftest import window  # noqa: F401
from tests.scripted import call, fail

READINGS = {
    "Ada": "Ada",
    "Porto": "Europe/Lisbon",
    "server": "server",
    "Telegram": "telegram",
    "seven": "7:00",
}


def reading(request):
    value = next((value for word, value in READINGS.items() if word in last_of(request)), "")
    return json.dumps({"kind": "answer", "value": value})


@pytest.fixture
def calendar(tmp_path):
    server = Radicale(tmp_path / "radicale")
    yield server
    server.stop()


@pytest.mark.parametrize("terminal", ["xterm-256color", "dumb"])
def test_from_the_greeting_to_a_job_fixed_on_the_phone(owner, model, window, calendar, terminal):  # noqa: F811
    (memories := owner.user / ".hermes" / "memories").mkdir(parents=True)
    (memories / "USER.md").write_text("Keeps bees")
    (memories.parent / "config.yaml").write_text("{}")
    model.aside = reading
    with FakeTelegram() as telegram:
        chat = window(TERM=terminal, rows=200)
        chat.answer("See what would come?", "y")
        chat.answer("Import this?", "y")
        chat.answer("keys and tokens too?", "n")
        chat.answer("Say yes, or just ask me anything.", "yes")
        chat.answer("What should I call you?", "I'm Ada")
        chat.answer("name your city.", "I live in Porto")
        chat.answer("apart from this chat.", f"my own server, {calendar.url}")
        chat.answer("A feed has none (kept out", USER)
        chat.answer("The app password (hidden", PASSWORD)
        chat.answer("another messenger.", f"Telegram, through {telegram.url}")
        chat.answer("Bot token (hidden", TOKEN)
        chat.see("What is it?")
        telegram.write("hello")
        until(telegram.texts)
        code = next(one["code"] for one in owner.json("pairing", "list")).lower()
        chat.enter(f"it is {code[:4]} {code[4:]}")
        chat.answer("or name a time.", "at seven")
        chat.answer("most like help with?", "my invoices")
        chat.see("Here is your day")
        assert TOKEN not in chat.raw and PASSWORD not in chat.raw

        assert owner.json("config", "get", "timezone") == "Europe/Lisbon"
        assert (
            "Keeps bees" in owner.run("memory", "list").stdout
            and owner.json("calendars", "list")[0]["writable"]
        )
        assert [job["next"][11:16] for job in owner.json("cron", "list")] == ["07:00"]
        if terminal == "xterm-256color":
            on_the_phone(owner, model, telegram)
    kept = b"".join(path.read_bytes() for path in owner.home.glob("hestia.db*")) + b"".join(model.bodies)
    kept += b"".join(path.read_bytes() for path in owner.home.glob(".history"))
    assert TOKEN.encode() not in kept and PASSWORD.encode() not in kept and b"sk-from-the-page" not in kept


def on_the_phone(owner, model, telegram):
    def heard(words):
        return until(lambda: next((text for text in telegram.texts() if words in text), None))

    model.aside = "none"
    model.respond = lambda request: fail(404, "No model named gone") if request["model"] == "gone" else "ok"
    job = owner.json("cron", "create", "every Monday at 9", "Plan", "--model", "gone", "--name", "Planner")[
        "id"
    ]
    owner.run("cron", "run", job, status=1)
    heard("No model named gone")
    model.script(call("hestia", command=f"cron runs {job}"), "Its model is gone.")
    telegram.write("why did it fail?")
    heard("Its model is gone.")
    assert "This chat is on telegram" in system_of(model.requests[-1])
    assert "No model named gone" in results_of(model.requests[-1])[0]
    model.script(call("hestia", command=f"cron edit {job} --model m"), "It waits for you.")
    telegram.write("fix it")
    heard(f"cron edit {job} --model m")  # What a server said of a failure is outside text.
    telegram.write("yes")
    until(lambda: owner.json("cron", "list")[-1]["model"] == "m")
    assert owner.json("cron", "run", job)["status"] == "done"

    model.script(call("hestia", command="secrets set EXAMPLE_API_KEY"), "The key is stored.")
    telegram.write("I have a key for you")
    heard("secrets set EXAMPLE_API_KEY")
    telegram.write("yes")
    link = re.search(r"http://\S+/once/\S+", heard("/once/"))[0]
    urlopen(link, urlencode({"secret": "sk-from-the-page-123456"}).encode()).read()
    heard("The key is stored.")
