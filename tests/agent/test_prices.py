"""What has no listed price counts against the cap all the same."""

import pytest

from hestia.core.ports.services import CAUTIOUS, Price
from hestia.core.spending import CapReached
from hestia.core.stream import discard
from hestia.models import prices
from tests.scripted import delta, raw


@pytest.fixture(autouse=True)
def unlisted(world, monkeypatch):
    async def look_up(provider, model):
        return prices.Listing(Price(2, 10) if (provider, model) == ("anthropic", "claude-x") else None)

    monkeypatch.setattr(prices, "_look_up", look_up)
    world.app.config.set({"facts.extract": False})


def answering(model, **usage):
    model.respond = lambda request: raw(delta("stop", content="ok"), {"choices": [], "usage": usage})


def until_the_cap(world):
    with pytest.raises(CapReached) as reached:
        for _ in range(40):
            world.chat().tell("hi")
    return str(reached.value)


@pytest.mark.parametrize(
    ("usage", "settings"),
    [
        ({"prompt_tokens": 90_000, "completion_tokens": 9, "cost": 0.7}, {}),
        ({"prompt_tokens": 5, "completion_tokens": 1, "cost": {"total_cost": 0.7}}, {}),
        ({"estimated_cost": 0.7}, {}),
        ({"prompt_tokens": 900, "cost_in_usd_ticks": 7 * 10**9}, {"model.price.input": 0}),
        ({"prompt_tokens": 900, "cost": 0.7}, {"model.price.input": 0.1}),
        ({"prompt_tokens": 900, "cost": 0.7}, {"model.provider": "qwen", "model.api_key": "k"}),
    ],
)
def test_a_reported_cost_stops_the_calls_just_under_the_cap(world, model, usage, settings):
    world.app.config.set(settings)
    answering(model, **usage)
    assert "daily_usd" in until_the_cap(world)
    assert len(model.requests) == 7 and world.do("usage").today.usd == pytest.approx(4.9)
    assert world.notices == []


def test_one_dear_call_shuts_no_model_out_and_a_server_can_become_free_again(world, model):
    answering(model, prompt_tokens=10, completion_tokens=1, cost=7)
    until_the_cap(world)
    world.clock.advance(days=1)
    answering(model, prompt_tokens=3_000_000, completion_tokens=1)
    for _ in range(3):
        world.chat().tell("hi")
    assert world.do("usage").today.usd == 0


def test_a_guessed_price_is_told_once_and_correcting_it_lifts_the_cap(world, model):
    world.app.config.set({"model.provider": "qwen", "model.api_key": "k", "model.default": "qwen9.9-max"})
    answering(model, prompt_tokens=50_000, completion_tokens=1000)
    assert "hestia models price qwen:qwen9.9-max IN OUT" in until_the_cap(world)
    (told,) = world.notices
    assert "cautious $10 in" in told and world.do("inbox") == []
    calls = len(model.requests)
    assert world.do("usage").today.usd == pytest.approx(calls * 0.55) and calls in (8, 9)

    assert [(one.model, one.guess) for one in world.do("usage").unpriced] == [("qwen:qwen9.9-max", (10, 50))]
    world.do("models.price", model="qwen9.9-max", input=1, output=2)
    assert world.do("usage").unpriced == []
    world.chat().tell("hi")
    assert world.do("usage").today.usd == pytest.approx((calls + 1) * 0.052)


def test_a_guess_in_unattended_work_comes_as_one_notification(world, model):
    world.app.config.set({"model.provider": "groq", "model.api_key": "k"})
    job = world.do("cron.create", schedule="every hour", prompt="News")
    for _ in range(2):
        world.do("cron.run", id=job.id)
    assert [item.title for item in world.do("inbox")].count("A model's price is a guess") == 1


@pytest.mark.parametrize(
    ("address", "name", "price"),
    [
        ("http://127.0.0.1:8080/v1", "gpt-oss-20b", None),
        ("http://192.168.1.9:8000/v1", "qwen3-claude-distilled", None),
        ("http://127.0.0.1:4000/v1", "anthropic/claude-x", Price(2, 10)),
        ("http://nas.local:4000/v1", "gemini-99", CAUTIOUS),
        ("https://models.example.com/v1", "llama-9", CAUTIOUS),
    ],
)
def test_a_server_at_home_is_free_unless_its_model_cannot_run_there(world, address, name, price):
    world.app.config.set({"model.base_url": address, "model.default": name})
    assert world.wait(world.app.models.get(None, discard)).price == price
