import asyncio
import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.agent.sessions import new_session
from hestia.gateway.message_turn import MessageTurn
from hestia.interfaces.terminal.repl import Chat
from hestia.interfaces.terminal.screen import Line
from hestia.lib.errors import Refused
from hestia.voice import sound, speech
from tests.gateway.channels.contract import Stage
from tests.gateway.channels.fake_telegram import FakeTelegram
from tests.gateway.channels.test_telegram import TelegramRig
from tests.scripted import call
from tests.voice.fake import KEY, FakeSpeech, note, syllables


def choose(world, voice):
    world.app.config.set(
        {f"voice.{way}.{key}": value for way, given in voice.items() for key, value in given.items()}
    )


@pytest.fixture
def service(world):
    with FakeSpeech() as service:
        choose(world, service.settings())
        yield service


@pytest.fixture
def stage(world):
    with FakeTelegram() as telegram, closing(Stage(world, TelegramRig(telegram))) as stage:
        yield stage.start()
        assert telegram.refusals == []


def test_each_service_is_asked_in_its_own_form_and_gets_no_secret(world, service):
    world.app.config.set_secret("SAFE_TOKEN", "open_sesame_123456")
    api = replace(world.context(), caller="api")
    for stt, tts in ("groq", "openai"), ("openai", "elevenlabs"), ("mistral", "minimax"), ("xai", "openai"):
        choose(world, service.settings(stt, tts))
        made = world.wait(invoke(api, "voice.speak", {"text": "It is **open_sesame_123456**."}))
        assert made.data.startswith(b"RIFF") and made.seconds == pytest.approx(0.3, abs=0.02)
        assert world.wait(invoke(api, "voice.transcribe", {"audio": note()})) == "call the dentist"
    assert service.said == ["It is a secret."] * 4 and service.heard[-1] == "/stt"
    world.model.script(call("text_to_speech", text="Hello"), "Done")
    world.chat().tell("record it")
    assert (world.work / "audio/speech.ogg").read_bytes().startswith(b"OggS")
    choose(world, service.settings(key="wrong-key-entirely"))
    with pytest.raises(Refused, match="does not accept the key"):
        world.wait(speech.hear(api, note()))
    choose(world, {"tts": {"api_key": KEY, "price_usd": 10**6}})
    with pytest.raises(Exception, match="daily"):
        world.wait(speech.speak(api, "Too dear."))
    assert len(service.said) == 5


def test_the_portals_sign_in_hears_and_speaks(world, service):
    def sign_in(token):
        kept = {"portal": "", "client_id": "", "serves": "", "access_token": token, "expires": 2e10}
        world.put("portal.json", json.dumps(kept))

    choose(world, service.settings("nous", "nous", key=None))
    context = world.context()
    with pytest.raises(Refused, match="setup --portal"):
        world.wait(speech.speak(context, "Hello."))
    sign_in("of-a-free-account")
    with pytest.raises(Refused, match="paid subscription"):
        world.wait(speech.speak(context, "Hello."))
    sign_in(KEY)
    assert world.wait(speech.speak(context, "Hello.")).data.startswith(b"OggS")
    assert world.wait(speech.hear(context, note())) == "call the dentist"
    assert (service.said, service.heard) == (["Hello."], ["/audio/transcriptions"])
    for closed in ("gpt-transcribe", "gpt-4o-mini-transcribe"):
        service.closed_models = (closed,)
        assert world.wait(speech.hear(context, note())) == "call the dentist"
    choose(world, {"stt": {"model": "gpt-4o-mini-transcribe"}})
    with pytest.raises(Refused, match="Unsupported model"):
        world.wait(speech.hear(context, note()))


def test_bad_recordings_reach_no_engine(world, service):
    world.app.config.set({"voice.max_seconds": 5})
    for data, seconds, words in [
        (sound.as_wav(bytes(64_000), 16_000), 0, "no speech"),
        (sound.as_wav(os.urandom(64_000), 16_000), 0, "no speech"),
        (b"", 0, "damaged"),
        (note()[:100], 0, "damaged"),
        (note(), 5, "damaged"),
        (note(6), 0, "longer than 5"),
        (b"", 900, "longer than 5"),
    ]:
        with pytest.raises(Refused, match=words):
            world.wait(speech.hear(world.context(), data, seconds))
    assert service.heard == []


def test_a_note_is_shown_answered_aloud_and_has_its_senders_trust(stage, service):
    def marked():
        (session,) = stage.world.wait(stage.world.store.log.recent(1, "telegram", True))
        return stage.world.wait(stage.world.store.log.label(session.id)).marked

    stage.rig.write("/voice on")
    stage.shown("Voice is on")
    stage.say("typed", "Written")
    stage.model.script("I **will**.")
    stage.rig.write_voice_note(note(), 1)
    stage.until(lambda: stage.idle() and stage.seen()[-1].voice)
    assert stage.texts()[-3:] == ["Heard: call the dentist", "I will.", ""]
    assert service.said == ["I will."] and not marked()
    stage.model.script("Noted")
    stage.rig.write_voice_note(note(), 1, forward_origin={"type": "hidden_user"})
    stage.shown("Noted")
    assert marked()


def test_a_restart_neither_loses_nor_doubles_a_transcript(stage, service, monkeypatch):
    async def hangs(*arguments):
        await hear(*arguments)
        await asyncio.Event().wait()

    hear = MessageTurn._hear
    with monkeypatch.context() as patch:
        patch.setattr(MessageTurn, "_hear", hangs)
        stage.rig.write_voice_note(note(), 1)
        stage.until(lambda: stage.texts() and not stage.standing().outbox)
        stage.restart()
    stage.shown("ok")
    assert stage.texts() == ["Heard: call the dentist", "ok"]
    assert ["call the dentist" in one for one in stage.heard()] == [True]


class Keyboard:
    echoes = False

    def __init__(self, view, keys, *_):
        self.keys = keys
        self.ask = self.remember = self.give_back = lambda _: None


def test_the_terminal_listens_until_a_pause_and_can_be_interrupted(world, service, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("device")))
    monkeypatch.setenv("HESTIA_TEST_SOUND", str(world.user))
    (world.user / "microphone").write_bytes(syllables())
    world.model.script("One. Two. Three. Four.")
    service.seconds = 20
    world.do("voice.on")

    async def appears(name):
        while not (world.user / name).exists():
            await asyncio.sleep(0.02)

    async def talk():
        chat = Chat(world.app, await new_session(world.app, "cli", world.work), (), Keyboard, lambda: 80)
        running = asyncio.create_task(chat.run())
        chat.screen.keys.entered(Line("/listen"))
        await appears("loudspeaker")
        chat.screen.keys.interrupted()
        await appears("aborted")
        chat.screen.keys.entered(Line("/exit"))
        await running

    world.wait(asyncio.wait_for(talk(), 20))
    assert "call the dentist" in json.dumps(world.model.requests[0])
    assert service.said in (["One."], ["One.", "Two."])


@pytest.mark.skipif(
    not os.environ.get("HESTIA_TEST_VOICE"), reason="Set HESTIA_TEST_VOICE to a folder for models."
)
def test_a_spoken_reminder_becomes_a_job_and_is_answered_by_voice(world, stage, monkeypatch):
    monkeypatch.setenv("HESTIA_MODELS", os.environ["HESTIA_TEST_VOICE"])
    world.do("voice.setup", model="tiny")
    said = world.wait(speech.speak(world.context(), "Remind me tomorrow at eight to call the dentist."))
    job = call(
        "cronjob", action="create", schedule="tomorrow at eight", prompt="Call the dentist", no_model=True
    )
    world.model.script(job, "I will remind you **tomorrow** morning.")
    stage.rig.write("/voice on")
    stage.rig.write_voice_note(said.data, round(said.seconds))
    (answer,) = stage.until(lambda: [one for one in stage.seen() if one.voice])
    assert all(words in stage.heard()[0].lower() for words in ("remind me tomorrow at", "call the dentist"))
    assert len(world.do("cron.list")) == 1
    assert "remind you tomorrow" in world.wait(speech.hear(world.context(), answer.file[1])).lower()
