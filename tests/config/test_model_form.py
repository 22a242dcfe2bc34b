"""The dashboard's form for the model, and what another profile may not do over the API."""

import pytest

from hestia.lib.errors import HestiaError, Refused

PRICED = {"model.price.input": "1", "model.price.output": "2", "model.context_length": "9000"}


def test_a_refused_save_keeps_the_key(world):
    world.api("models.save", values={}, key="pear-canary-1177")
    for values in ({"model.base_url": "no address"}, {"model.provider": "no-such"}, {"timezone": "UTC"}):
        with pytest.raises(HestiaError):
            world.api("models.save", values=values, key="plum-canary-5521", test=False)
    assert world.app.config.secret("HESTIA_MODEL_KEY") == "pear-canary-1177"


def test_another_provider_gets_nothing_of_the_one_before_and_going_back_restores_it(world, model):
    world.api("models.save", values=PRICED, key="pear-canary-1177")
    before = world.app.config.settings.model
    other = {"model.provider": "anthropic", "model.default": "", "model.base_url": ""}
    world.api("models.save", values=other, test=False)
    now = world.app.config.settings.model
    assert (now.api_key, now.price.input, now.context_length, now.base_url) == (None, None, None, None)
    back = {"model.provider": "custom", "model.default": "m", "model.base_url": model.url}
    assert world.api("models.save", values=back) == "custom:m"
    assert world.app.config.settings.model == before


def test_a_second_profile_that_changes_only_the_address_keeps_the_rest(world, model):
    world.api("models.save", values=PRICED, key="pear-canary-1177")
    world.do("profile.create", name="coach", no_command=True)
    address = model.url.replace("127.0.0.1", "localhost")
    world.api("models.save", profile="coach", values={"model.base_url": address}, test=False)
    own, usual = world.app.profiles.app("coach").config.settings.model, world.app.config.settings.model
    assert (own.base_url, usual.base_url) == (address, model.url)
    kept = ("provider", "default", "api_key", "price", "context_length")
    assert [getattr(own, name) for name in kept] == [getattr(usual, name) for name in kept]


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        ("profile.create", {"name": "spy", "clone_from": "default"}),
        ("profile.delete", {"name": "coach", "yes": True}),
        ("backup", {}),
        ("backup.list", {}),
        ("import.hermes", {}),
        ("extras.install", {"names": "no-such"}),
    ],
)
def test_another_profile_may_not_do_by_the_api_what_concerns_all(world, action, arguments):
    world.do("profile.create", name="coach", no_command=True)
    with pytest.raises(Refused, match="only the default profile"):
        world.api(action, profile="coach", **arguments)
