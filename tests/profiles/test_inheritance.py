import pytest

from hestia.interfaces.cli.setup import _Draft
from hestia.lib.errors import Refused
from hestia.models.providers import PROVIDERS


def test_a_profile_follows_the_default_but_for_what_is_personal(world, profile):
    own = profile("scout").app.config
    world.app.config.set({"model.default": "newer", "description": "Home", "calendars": ["/a.ics"]})
    world.put(".env", "OPENAI_API_KEY=shared\nTELEGRAM_BOT_TOKEN=bot\n")
    assert (own.settings.model.default, own.settings.description, own.settings.calendars) == (
        "newer",
        None,
        (),
    )
    assert (own.secret("OPENAI_API_KEY"), own.secret("TELEGRAM_BOT_TOKEN")) == ("shared", None)
    with pytest.raises(Refused, match="All profiles share"):
        own.set({"vault.path": "elsewhere"})


def test_a_server_of_its_own_never_gets_the_defaults_key(world, profile):
    world.app.config.set({"model.api_key": "default-key"})
    own = profile("scout").app.config
    assert own.settings.model.api_key == "default-key"
    own.set({"model.base_url": "http://127.0.0.1:1/v1"})
    assert own.settings.model.api_key is None


def test_a_profiles_key_wins_over_the_environment(profile, monkeypatch):
    monkeypatch.setenv("HESTIA_MODEL_KEY", "everyones")
    scout = profile("scout")
    scout.do("config.set", key="model.api_key", value="its-own")
    assert scout.app.config.settings.model.api_key == "its-own"
    assert "its-own" not in scout.text("config.yaml")


def test_setup_keeps_the_inherited_server_when_only_the_model_changes(world, profile, model):
    world.app.config.set({"model.api_key": "default-key"})
    config = profile("scout").app.config

    def choose(name):
        draft = _Draft(config)
        draft.changes = {"provider": "custom", "default": name, "price": None}
        draft.save({})
        return config.settings.model

    chosen = choose("other")
    assert (chosen.default, chosen.base_url, chosen.api_key) == ("other", model.url, "default-key")
    choose("m")
    world.app.config.set({"model.default": "newer"})
    assert config.settings.model.default == "newer"


def test_a_first_run_in_a_profile_chooses_for_all_unless_its_own_key_decided(world, profile):
    world.put("config.yaml", "")
    keyed, plain = profile("keyed"), profile("plain")
    keyed.put(".env", "OPENAI_API_KEY=its-own")
    keyed.wait(keyed.app.config.set_first_model({"model.provider": "openai"}))
    assert world.app.config.settings.model.provider is None
    plain.wait(plain.app.config.set_first_model({"model.provider": "local"}))
    assert world.app.config.settings.model.provider == "local"


def test_a_feeds_address_is_never_shown(world, profile):
    for own in (world, profile("scout")):
        own.do("config.set", key="calendars", value="https://example.com/private-77.ics, /a.ics")
        assert "private-77" not in str(own.do("config.get"))
        assert own.do("config.get", key="calendars")[1] == "/a.ics"
    assert "private-77" not in own.text("config.yaml")


def test_an_inherited_setting_comes_with_its_address_and_key(world, profile):
    needed = ["SEARXNG_URL", "FAL_KEY", "AZURE_OPENAI_ENDPOINT", "AWS_REGION"]
    needed += [key for row in PROVIDERS.values() for key in row.keys]
    world.put(".env", "".join(f"{name}=shared\n" for name in needed))
    own = profile("scout").app.config
    assert [name for name in needed if own.secret(name) != "shared"] == []
