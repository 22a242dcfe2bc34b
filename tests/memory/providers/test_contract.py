"""What every built-in provider must do. Those named `real-` are the providers' own programs."""

import pytest

from hestia.core.ports.services import Price
from hestia.lib.errors import HestiaError
from tests.gateway.channels.servers import free_port
from tests.homes import last_of
from tests.memory.providers.conftest import EVERY
from tests.memory.providers.fakes import FAKES, Answer

WITHOUT_IDS = ("mem0-cloud", "retaindb", "byterover")


def only(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


def say(world, text, answer="Noted."):
    """In a new conversation. Returns what the provider sent along."""
    world.model.script(answer)
    world.chat().tell(text)
    return last_of(world.model.requests[-1]).partition("[From the memory provider]")[2].removesuffix(text)


def test_a_fact_is_stored_found_and_forgotten(world, provider):
    status = world.do("memory.setup", **provider.options)
    assert status.status == "ok" and "found it again" in status.detail and "could not" not in status.detail
    assert say(world, 'My favourite jam is quince, from Zoë\'s "orchard".') == ""
    say(world, "My bicycle came from Quincester.")
    world.tick()
    assert provider.holds("quince") and not provider.holds("sailing")
    assert 'quince, from Zoë\'s "orchard"' in say(world, "Which is my favourite jam?")

    assert "providers" not in str(world.do("forget", text="orchard").remaining)
    result = world.do("forget", text="quince", yes=True)
    assert "was told to forget it" in result.provider
    assert not any(trace.layer == "memory provider" for trace in result.remaining)
    assert not provider.holds("orchard") and provider.holds("Quincester")
    assert "orchard" not in say(world, "Which is my favourite jam?")
    assert "Quincester" in say(world, "Where was it that my bicycle came from?")
    assert world.notices == []


@only("honcho", "real-mem0")
def test_what_a_provider_costs_counts_against_the_cap(world, provider, monkeypatch):
    async def price_at(home, address, name):
        return Price(10_000, 10_000), None

    monkeypatch.setattr("hestia.memory.providers.mem0.is_local_network", lambda host: False)
    monkeypatch.setattr("hestia.memory.providers.mem0.price_at", price_at)
    world.do("memory.setup", **provider.options, no_check=True)
    world.app.config.set({"memory.price_usd": 0.02 if provider.server else None})
    say(world, "My favourite jam is quince.")
    world.tick()
    (spent,) = (row for row in world.do("usage").by_purpose if row.key == "memory")
    assert spent.calls == 2 and spent.usd >= 0.04

    world.app.config.set({"budget.daily_usd": spent.usd})
    say(world, "My bicycle is green.")
    world.tick()
    assert "cap is reached" in world.notices[-1] and not provider.holds("bicycle")


def test_forgetting_ignores_accents(world, provider):
    world.do("memory.setup", **provider.options, no_check=True)
    say(world, "The little bistro Chez Hélène serves walnuts.")
    say(world, "Where did we eat?", "At Chez Hélène, which serves walnuts.")
    world.tick()
    assert provider.holds("walnuts")
    assert world.do("forget", text="chez helene", only=["all"], yes=True).remaining == []
    assert not provider.holds("walnuts")


@only("honcho", "retaindb", "openviking", "hindsight")
def test_forgetting_a_secret_does_not_send_it(world, provider):
    world.do("memory.setup", **provider.options, no_check=True)
    world.app.config.set_secret("BANK_TOKEN", "earlysecretvalue")
    told = provider.name == "hindsight"  # Its texts are matched here.
    assert ("would not be told" in world.do("forget", text="earlysecretvalue").provider) != told
    left = world.do("forget", text="earlysecretvalue", yes=True).remaining
    assert any("was not told" in trace.why for trace in left) != told
    assert bool(provider.server.requests) == told


@only("honcho")
def test_forget_says_beforehand_how_much_would_go(world, provider):
    world.do("memory.setup", **provider.options, no_check=True)
    foreseen = world.do("forget", text="quince").provider
    assert "each whole day" in foreseen and "words would be sent" in foreseen and not provider.server.requests


@only("openviking", "byterover", "real-openviking")
def test_a_memory_of_many_lines_loses_only_the_one(world, provider):
    world.do("memory.setup", **provider.options, no_check=True)
    say(world, "About me:\n- I grow walnuts\n- I ride a tandem")
    world.tick()
    assert world.do("forget", text="walnuts", yes=True).remaining == []
    assert not provider.holds("walnuts") and "tandem" in say(world, "Do I ride a tandem?")


def test_odd_messages_stay_text_and_an_empty_memory_forgets(world, provider):
    world.do("memory.setup", **provider.options, no_check=True)
    assert world.do("forget", text="a/b? (c.*) #d marmalade", yes=True).remaining == []
    for text in ("--help; $(reboot) ../../x?y=#z", "?", "語" * 20_000):
        say(world, text)
    assert world.do("memory.sync") == "Turns sent: 3."
    assert world.notices == []


@only(*(name for name in EVERY if name not in WITHOUT_IDS))
def test_a_turn_that_is_sent_again_after_a_crash_is_kept_once(world, provider):
    world.do("memory.setup", **provider.options, no_check=True)
    say(world, "My favourite jam is quince.")
    world.tick()
    before = provider.server and repr(provider.server.spaces)
    world.wait(world.store.cursors.set("provider.sent", 0))
    assert world.do("memory.sync") == "Turns sent: 1."
    assert before == (provider.server and repr(provider.server.spaces))
    assert say(world, "Which is my favourite jam?").count("quince") == 1


def test_a_provider_that_is_down_is_not_saved(world, provider):
    options, before = provider.options, world.text("config.yaml")
    if provider.name == "byterover":
        (world.user / "bin" / "down").touch()
    else:
        options = options | {"url": f"http://127.0.0.1:{free_port()}"}
    with pytest.raises(
        HestiaError, match=r"(cannot be reached|No provider|Connection refused).*Nothing was saved"
    ):
        world.do("memory.setup", **options)
    assert world.text("config.yaml") == before and not world.app.config.places()


@only(*FAKES)
def test_a_wrong_key_and_a_strange_answer_are_named(world, provider):
    with pytest.raises(HestiaError, match="does not accept the key"):
        world.do("memory.setup", **provider.options | {"key": "another-key"})
    world.do("memory.setup", **provider.options, no_check=True)
    for answer in (b"<html>", b"7"):
        provider.server.fault = lambda request, answer=answer: answer
        assert "does not understand" in world.do("memory.status").detail

    def overloaded(request):
        raise Answer(503, "busy")

    provider.server.fault = overloaded
    assert say(world, "Hello there") == "" and "503" in world.notices[-1]
    assert "It may still hold the text" in world.do("forget", text="quince", yes=True).remaining[-1].why
