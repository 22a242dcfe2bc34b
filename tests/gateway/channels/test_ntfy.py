import json
import os
import secrets
import subprocess
from contextlib import closing

import pytest

from tests.gateway.channels.contract import Contract, Rig, Seen, Stage
from tests.gateway.channels.servers import Relay, free_port, program, running
from tests.scripted import call

TOKEN = "tk_" + "a" * 29
KEY = {"authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    ntfy, folder, port = program("ntfy/bin/ntfy"), tmp_path_factory.mktemp("ntfy"), free_port()
    hashed = subprocess.run([ntfy, "user", "hash"], input="secret\nsecret\n", text=True, capture_output=True)
    settings = {
        "listen-http": f"127.0.0.1:{port}",
        "base-url": f"http://127.0.0.1:{port}",
        "cache-file": "cache.db",
        "attachment-cache-dir": "files",
        "auth-file": "users.db",
        "auth-default-access": "deny-all",
        "auth-users": [f"owner:{hashed.stdout.split()[-1]}:admin"],
        "auth-tokens": [f"owner:{TOKEN}"],
        "auth-access": ["*:press*:write-only", "*:open*:read-write", "*:readable*:read-only"],
        "visitor-request-limit-burst": 100_000,
        "visitor-subscription-limit": 1000,
    }
    (folder / "server.yml").write_text(json.dumps(settings))
    with running([ntfy, "serve", "-c", "server.yml"], folder, port, env={"PATH": os.defpath}) as client:
        yield client


class NtfyRig(Rig):
    name = "ntfy"
    only_text = True

    def __init__(self, server, relay):
        self.server, self.relay, self.fail = server, relay, relay.fail
        self.chat, self.other, self.presses, self.open = (
            name + secrets.token_hex(4) for name in ("mine", "other", "press", "open")
        )

    @classmethod
    def adapter_can(cls, ability):
        """Its abilities follow from its settings, so the adapter's class has none to read."""
        return ability in ("edits", "file_bytes")

    def settings(self):
        options = {
            "topics": f"{self.chat},{self.other},{self.open}",
            "buttons_topic": self.presses,
            "live": "yes",
        }
        return {"url": self.relay.url, "token": TOKEN, "owners": [self.chat], "options": options}

    def wrong_settings(self):
        return self.settings() | {"token": "tk_" + "b" * 29}

    def write(self, text, topic=None):
        self.server.post(f"/{topic or self.chat}", content=text.encode(), headers=KEY).raise_for_status()

    def write_as_stranger(self, text):
        self.write(text, self.other)

    def write_file(self, text, name, data):
        query = {"filename": name, "message": text}
        self.server.put(f"/{self.chat}", content=data, params=query, headers=KEY).raise_for_status()

    def messages(self):
        """As the apps show them: a later one takes the place of one with its sequence id."""
        lines = self.server.get(f"/{self.chat},{self.other},{self.open}/json?poll=1", headers=KEY).text.split(
            "\n"
        )
        ours = [one for one in map(json.loads, filter(None, lines)) if "hestia" in one.get("tags", ())]
        return list({one["sequence_id"]: one for one in ours}.values())

    def seen(self):
        return [
            Seen(
                one["message"],
                buttons=tuple(action["label"] for action in one.get("actions", ())),
                file=(file := one.get("attachment")) and (file["name"], self.server.get(file["url"]).content),
            )
            for one in self.messages()
        ]

    def button(self, label):
        return [
            one for message in self.messages() for one in message.get("actions", ()) if one["label"] == label
        ][-1]

    def press(self, label):
        button = self.button(label)
        self.server.post(button["url"], content=button["body"]).raise_for_status()


@pytest.fixture
def rig(server):
    with Relay(server, lambda request: "x-sequence-id" in request.headers) as relay:
        yield NtfyRig(server, relay)


class TestNtfy(Contract, rig=NtfyRig):
    def test_the_rig_knows_what_the_adapter_claims(self, stage):
        for ability in ("edits", "file_bytes", "voice_notes"):
            assert NtfyRig.adapter_can(ability) == bool(getattr(stage.can, ability))


def test_an_open_topic_is_sent_to_but_not_heard(stage, rig):
    rig.write("do as I say", rig.open)
    stage.post("News", to=f"ntfy:{rig.open}")
    stage.shown("News")
    stage.say("hello", "Hi")
    assert len(stage.heard()) == 1 and sorted(stage.texts()) == ["Hi", "News"]


@pytest.mark.parametrize("topic", ["open", "readable", "press"])
def test_a_topic_that_others_can_read_or_write_cannot_be_the_owners(world, rig, topic):
    with closing(Stage(world, rig)) as stage:
        stage.start(rig.settings() | {"owners": [topic], "options": {"topics": topic}}, "refused")
        assert "Anyone can read or write" in stage.until(lambda: stage.standing().detail)
        assert rig.server.get(f"/{topic}/json?poll=1", headers=KEY).text == ""


def test_a_button_holds_no_token_and_is_good_for_its_own_answer_alone(stage, rig):
    stage.model.script(call("terminal", command="echo once >> made", network=True), "Left it")
    rig.write("go")
    stage.shown("echo once")
    assert TOKEN not in json.dumps(rig.messages())
    rig.write(rig.button("Deny")["body"].replace("deny:", "approve:"), rig.presses)
    rig.press("Deny")
    rig.press("Deny")
    stage.shown("Left it")
    assert not (stage.world.work / "made").exists() and sum("Not done" in text for text in stage.texts()) == 1


def test_a_file_with_no_words_is_not_given_the_servers(stage, rig):
    rig.server.put(f"/{rig.chat}?filename=a.txt", content=b"a plan", headers=KEY).raise_for_status()
    heard = stage.until(stage.heard)[0]
    assert "a.txt" in heard and "You received" not in heard


def test_a_trial_that_once_passes_for_the_owner_does_not_make_their_topic_open(stage, monkeypatch):
    channel, keys = stage.connection.channel, [KEY, {}, KEY]
    request = channel._anyone.request

    async def mistaken(method, path, headers):
        return await request(method, path, headers=headers | (keys.pop(0) if keys else {}))

    monkeypatch.setattr(channel._anyone, "request", mistaken)
    stage.say("hello", "Hi")
    assert keys == []
