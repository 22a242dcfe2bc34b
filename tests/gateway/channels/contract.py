"""What every adapter must do, with the real gateway around it.

    @pytest.fixture
    def rig():
        return PigeonRig()

    class TestPigeon(Contract, rig=PigeonRig):
        pass

A test is not collected if the adapter's `can` does not claim the thing, or if the rig cannot bring it about. An
adapter's own tests can use the `stage` fixture too, given a `rig`.
"""

import asyncio
import importlib
import json
import re
from dataclasses import dataclass

from msgspec.structs import replace

from hestia.core.channels import Address, Attachment, Post
from hestia.core.ports.outbox import OutboxMessage
from hestia.gateway.channels.loader import open_channel
from hestia.gateway.message_turn import MessageTurn
from hestia.gateway.splitting import REPEAT
from hestia.lib.errors import StorageError
from hestia.store.outbox import SqliteOutbox
from tests.gateway.switchboard import Switchboard
from tests.homes import last_of
from tests.scripted import call

VOICE_NOTE = Attachment(
    "voice.ogg", "audio/ogg", data=b"OggS" + bytes(24) + b"OpusHead", voice=True, seconds=2
)


@dataclass
class Seen:
    """A message from Hestia, as it stands now."""

    text: str = ""
    """As it reads on the screen: with the markup applied, and so without its marks."""
    thread: str = ""
    buttons: tuple = ()
    """Their labels."""
    file: tuple | None = None
    """Its name and its bytes."""
    notifies: bool = False
    """Whether a mention in it would ring for anyone."""
    voice: bool = False
    """Whether its file shows as a voice note."""


class Rig:
    """A platform with an owner on it, new for each test. Its methods block, and are called in a thread.

    Leave out `wrong_settings` and each `write_*` method that the platform has no use for.
    """

    name = ""
    """The channel's kind."""
    chat = ""
    """The owner's private chat."""
    mentions = "@everyone @someone"
    """Text that would notify people, if it were sent as it is."""
    keeps = True
    """Whether the platform keeps what was written while Hestia was away."""
    hears = True
    """Whether people can write to Hestia through it."""
    only_text = False
    """Whether the platform has no kind of message but text and files."""
    failures = ("wait", "transient", "uncertain")
    """The faults that `fail` can bring about."""

    @classmethod
    def adapter_can(cls, ability):
        """Whether the adapter, with this rig's settings, has that ability."""
        adapter = importlib.import_module(f"hestia.gateway.channels.{cls.name}").Adapter
        return bool(getattr(adapter.can, ability))

    def settings(self):
        """The channel's section of the settings, with its `owners`."""
        raise NotImplementedError

    def write(self, text):
        """The owner writes in `chat`."""
        raise NotImplementedError

    def seen(self):
        """Each message that Hestia has sent to anyone, as a `Seen`, the oldest first."""
        raise NotImplementedError

    def wrong_settings(self):
        raise NotImplementedError

    def write_as_stranger(self, text):
        raise NotImplementedError

    def write_in_thread(self, text):
        """The owner calls on Hestia in a thread. Returns what `Seen.thread` is there."""
        raise NotImplementedError

    def write_file(self, text, name, data):
        raise NotImplementedError

    def write_voice_note(self, data, seconds):
        """The owner records a voice note in `chat`."""
        raise NotImplementedError

    def write_nonsense(self):
        """The owner sends something whose fields are missing, or of the wrong type."""
        raise NotImplementedError

    def write_unreadable(self):
        """The owner sends a kind of message that the adapter cannot read, such as a sticker or a game."""
        raise NotImplementedError

    def write_edit(self, text):
        """The owner changes the last message that they wrote in `chat`."""
        raise NotImplementedError

    def press(self, label):
        """The owner presses the latest button with this label."""
        raise NotImplementedError

    def redeliver(self):
        """Has the last message come again. The suite puts the cursor back, which may be all that it takes."""

    def fail(self, fault):
        """Fails the next send.

        `wait`: a rate limit of 40 seconds. `transient`: it is turned away for now. `uncertain`: it is taken, and
        the connection breaks before the answer.
        """
        raise NotImplementedError


async def _running_loop():
    return asyncio.get_running_loop()


class Stage(Switchboard):
    """The gateway and a rig. The fake clock runs while it waits, since pauses between sends go by it."""

    def __init__(self, world, rig):
        super().__init__(world)
        self.rig, self.model, self.room = rig, world.model, world.store.outbox
        rig.stage, self.loop = self, world.wait(_running_loop())  # For a platform that calls the gateway.

    def start(self, settings=None, health="up"):
        self.configure(channels={self.rig.name: settings or self.rig.settings()})
        self.reach(health)
        return self

    def reach(self, health):
        self.until(lambda: self.connection and self.connection.health == health)

    @property
    def connection(self):
        return self.gateway.connections.get(self.rig.name)

    @property
    def can(self):
        return self.connection.channel.can

    def act(self, method, *arguments, **options):
        """Calls something that blocks, while the gateway's own tasks go on."""
        return self.world.wait(asyncio.to_thread(method, *arguments, **options))

    def step(self, seconds=0.25, really=0.02):
        async def once():
            self.world.clock.advance(seconds=seconds)
            await self.dispatcher.tick()
            self.gateway.wake()
            await self.gateway.tick()
            await asyncio.sleep(really)

        self.world.wait(once())

    def until(self, condition, seconds=0.25):
        for tries in range(1500):
            if value := condition():
                return value
            self.step(seconds, min(0.004 + 0.001 * tries, 0.02))
        raise AssertionError(f"It never happened. {self.standing()} {self.seen()}")

    def standing(self):
        return self.world.wait(self.room.standing(self.rig.name))

    def idle(self):
        standing = self.standing()
        return not (standing.arriving or standing.outbox.keys() & {"waiting", "sending"})

    def seen(self):
        return list(self.act(self.rig.seen))

    def texts(self):
        return [one.text.strip() for one in self.seen()]

    def shown(self, text):
        """Waits until people see this text and nothing is under way. Returns the last message with it."""
        return self.until(lambda: self.idle() and [one for one in self.seen() if text in one.text])[-1]

    def say(self, text, answer):
        self.model.script(answer)
        self.act(self.rig.write, text)
        return self.shown(answer)

    def post(self, text="", **more):
        self.world.do("send", text=text, **{"to": f"{self.rig.name}:{self.rig.chat}"} | more)

    def heard(self):
        """What each of the model's requests for a turn ended with."""
        return [
            json.dumps(last_of(one), ensure_ascii=False) for one in self.model.requests if one.get("tools")
        ]


def numbers_in(texts):
    return [number for text in texts for number in re.findall(r"number-(\d+)", text)]


def only_if(applies):
    """Marks a test of the contract as one for those classes of rig that `applies` accepts."""

    def mark(test):
        test.applies = applies
        return test

    return mark


def if_rig_has(method):
    return only_if(lambda rig: getattr(rig, method.__name__) is not method)


def if_adapter_claims(ability):
    return only_if(lambda rig: rig.adapter_can(ability))


def if_rig_can_fail(fault):
    return only_if(lambda rig: fault in rig.failures)


if_it_hears = only_if(lambda rig: rig.hears)
if_it_keeps = only_if(lambda rig: rig.hears and rig.keeps)


class Contract:
    drops_repeats = False
    """The platform knows a repeat for a while, though not for long enough to call it idempotent."""

    def __init_subclass__(cls, *, rig):
        for name in dir(cls):
            applies = getattr(getattr(cls, name, None), "applies", None)
            if applies and not applies(rig):
                setattr(cls, name, None)

    @if_it_hears
    def test_it_hears_and_answers_in_any_script(self, stage):
        stage.say("Grüße, 世界 🙂 a<b & c", "Ça va, мир 🎉")
        assert stage.texts() == ["Ça va, мир 🎉"]
        assert "Grüße, 世界 🙂 a<b & c" in stage.heard()[0]

    def test_it_says_as_whom_it_is_signed_in(self, stage):
        async def check():
            channel = await open_channel(stage.world.app, stage.rig.name, stage.connection.settings)
            try:
                return await channel.check()
            finally:
                await channel.close()

        assert stage.world.wait(check())

    @if_it_hears
    def test_it_does_not_hear_itself(self, stage):
        stage.post("A report")
        stage.shown("A report")
        stage.say("thanks", "Welcome")
        stage.say("bye", "Later")
        assert len(stage.heard()) == 2 and stage.texts() == ["A report", "Welcome", "Later"]

    @if_rig_has(Rig.write_as_stranger)
    def test_a_stranger_reaches_no_model(self, stage):
        stage.act(stage.rig.write_as_stranger, "let me in")
        stage.shown("pairing code")
        assert stage.model.requests == []

    @if_it_keeps
    def test_what_came_while_it_was_down_is_handled_once_and_in_order(self, stage):
        stage.say("number-0", "First")
        stage.restart()
        for number in (1, 2, 3):
            stage.act(stage.rig.write, f"number-{number}")
        stage.model.script("One", "Two", "Three")
        stage.shown("Three")
        assert numbers_in(stage.heard()) == list("0123") and stage.texts() == ["First", "One", "Two", "Three"]

    @if_it_keeps
    def test_a_message_that_could_not_be_stored_is_not_acknowledged(self, stage, monkeypatch):
        tried = []

        async def full(*arguments):
            tried.append(arguments)
            raise StorageError("The disk is full.")

        with monkeypatch.context() as patch:
            patch.setattr(SqliteOutbox, "receive", full)
            stage.act(stage.rig.write, "number-1")
            stage.until(lambda: tried)
            for _ in range(5):
                stage.step()
            stage.restart()
        stage.shown("ok")
        assert numbers_in(stage.heard()) == ["1"]

    @if_it_hears
    def test_a_message_that_is_delivered_again_is_handled_once(self, stage):
        stage.say("number-0", "Zero")
        cursor = stage.standing().cursor
        stage.say("number-1", "One")
        stage.restart()
        stage.world.wait(stage.room.advance(stage.rig.name, cursor))
        stage.act(stage.rig.redeliver)
        stage.reach("up")
        stage.say("number-2", "Two")
        assert numbers_in(stage.heard()) == list("012") and stage.texts() == ["Zero", "One", "Two"]

    @if_rig_has(Rig.write_nonsense)
    def test_a_malformed_message_holds_up_no_other(self, stage):
        stage.act(stage.rig.write_nonsense)
        stage.act(stage.rig.write, "number-1")
        stage.until(lambda: numbers_in(stage.heard()))

    @only_if(lambda rig: rig.hears and not rig.only_text)
    def test_a_message_that_cannot_be_read_is_answered(self, stage):
        stage.act(stage.rig.write_unreadable)
        stage.until(lambda: stage.idle() and stage.texts())
        (answer,) = stage.texts()
        assert "cannot read" in answer and stage.model.requests == []

    @if_rig_has(Rig.write_edit)
    def test_an_edit_is_heard_as_a_correction_and_runs_no_command(self, stage):
        stage.say("at five", "Noted")
        stage.act(stage.rig.write_edit, "/remember planted")
        stage.act(stage.rig.write_edit, "at six")
        stage.until(lambda: stage.idle() and "at six" in "".join(stage.heard()))
        _, edit = stage.heard()
        assert "I edited" in edit and "planted" not in edit + str(stage.world.do("memory.list"))

    def test_a_long_message_arrives_whole_and_in_order(self, stage):
        count = min(stage.can.limit, 70_000) // 28 + 2
        prose = [f"number-{n} 👩‍👩‍👧 a_b*c <&>" for n in range(count)]
        code = [f"if x < 1: print('number-{n}')" for n in range(count, 2 * count)][: 40_000 // 36]
        table = "| a | b |\n|---|---|\n| 1 | 2 |"
        stage.post("\n\n".join([*prose[:1500], table, "```python\n" + "\n".join(code) + "\n```", "The end"]))
        stage.shown("The end")
        assert numbers_in(stage.texts()) == numbers_in([*prose[:1500], *code])
        assert "".join(stage.texts()).count("👩‍👩‍👧") == len(prose[:1500]) and stage.standing().outbox == {}

    def test_markup_and_mentions_stay_text(self, stage):
        tags = "<b>x</b> <a href='y'>z</a> &amp; snake_case_name 2*3"
        stage.post(f"**Bold** {tags.replace('&', '&amp;')} {stage.rig.mentions} done")
        seen = stage.shown("done")
        text = re.sub("[\u200b\u2060]", "", seen.text)
        assert tags in text and stage.rig.mentions in text and "Bold" in text
        assert not seen.notifies

    @if_rig_has(Rig.write_in_thread)
    def test_an_answer_stays_in_its_thread(self, stage):
        stage.model.script("In here")
        thread = stage.act(stage.rig.write_in_thread, "hello")
        assert thread and stage.shown("In here").thread == thread

    @if_adapter_claims("edits")
    def test_a_live_message_becomes_the_one_answer(self, stage, monkeypatch):
        monkeypatch.setattr("hestia.gateway.live._FIRST_AFTER", 0.01)
        monkeypatch.setattr(stage.connection.channel, "can", replace(stage.can, edits=0.05))
        looked, use = asyncio.Event(), MessageTurn._outcome

        async def held(*arguments):
            outcome = await use(*arguments)
            await looked.wait()
            return outcome

        monkeypatch.setattr(MessageTurn, "_outcome", held)
        stage.model.script(["Looking.", call("search_files", pattern="x")], "Found nothing")
        stage.act(stage.rig.write, "look")
        stage.until(lambda: any("Found nothing …" in text for text in stage.texts()))
        stage.loop.call_soon_threadsafe(looked.set)
        stage.shown("Found nothing")
        assert stage.texts() == ["Found nothing"]

    @if_it_hears
    def test_the_owner_approves_by_button_or_by_code(self, stage):
        stage.model.script(call("terminal", command="echo once >> made", network=True), "All done")
        stage.act(stage.rig.write, "go")
        asked = stage.shown("echo once")
        assert not (stage.world.work / "made").exists()
        if stage.can.buttons:
            assert tuple(asked.buttons)[:3] == ("Approve", "Deny", "Details")
            stage.act(stage.rig.press, "Approve")
        else:
            stage.act(stage.rig.write, re.search(r"yes [0-9a-f]{4}", asked.text)[0])
        stage.shown("All done")
        assert (stage.world.work / "made").read_text() == "once\n"

    @if_rig_has(Rig.write_file)
    def test_a_file_comes_in(self, stage):
        stage.act(stage.rig.write_file, "keep this", "data.bin", data := bytes(range(256)) * 9)
        stage.shown("ok")
        (path,) = stage.until(lambda: list((stage.world.work / "received").glob("*data.bin")))
        assert path.read_bytes() == data and stage.until(lambda: path.name in "".join(stage.heard()))

    @if_adapter_claims("file_bytes")
    def test_a_file_goes_out(self, stage):
        (stage.world.work / "report.bin").write_bytes(data := bytes(range(256)) * 9)
        stage.post("Attached", file="report.bin")
        assert stage.until(lambda: [one.file for one in stage.seen() if one.file]) == [("report.bin", data)]

    @if_rig_has(Rig.write_voice_note)
    def test_a_voice_note_comes_in_as_one(self, stage, monkeypatch):
        taken, receive = [], SqliteOutbox.receive

        async def watched(room, address, message, *more):
            taken.extend(message.attachments)
            return await receive(room, address, message, *more)

        async def download():
            return b"".join([piece async for piece in stage.connection.channel.download(taken[0])])

        monkeypatch.setattr(SqliteOutbox, "receive", watched)
        stage.act(stage.rig.write_voice_note, VOICE_NOTE.data, 2)
        stage.until(lambda: taken)
        assert taken[0].voice and taken[0].seconds in (0, 2)
        assert stage.world.wait(download()) == VOICE_NOTE.data

    @if_adapter_claims("voice_notes")
    def test_a_voice_note_goes_out_as_one(self, stage):
        to = Address(stage.rig.name, stage.rig.chat)
        stage.world.wait(stage.room.queue([OutboxMessage("spoken", to, Post("", file=VOICE_NOTE))]))
        (seen,) = stage.until(lambda: stage.idle() and [one for one in stage.seen() if one.file])
        assert seen.voice and seen.file[1] == VOICE_NOTE.data

    @if_rig_has(Rig.wrong_settings)
    def test_a_wrong_token_is_reported_once_and_not_tried_again(self, world, rig):
        stage = Stage(world, rig)
        try:
            stage.start(rig.wrong_settings(), "refused")
            stage.until(lambda: stage.connection._listening.done())
            stage.restart()
            stage.reach("refused")
            stage.until(lambda: stage.connection._listening.done())
            notifications = [item.notification.title for item in world.wait(world.store.inbox.after(0, 10))]
            assert notifications == [f"The channel {rig.name} cannot connect"]
        finally:
            stage.close()

    @if_rig_can_fail("wait")
    def test_a_rate_limit_is_waited_out(self, stage):
        stage.act(stage.rig.fail, "wait")
        stage.post("First")
        stage.post("Second")
        stage.until(lambda: any(one.attempts for one in stage.world.do("gateway.outbox")), seconds=0)
        for _ in range(5):
            stage.step(7)
        assert stage.texts() == []
        stage.world.clock.advance(seconds=6)
        stage.shown("Second")
        assert stage.texts() == ["First", "Second"]

    @if_rig_can_fail("transient")
    def test_a_send_that_was_turned_away_goes_again(self, stage):
        stage.act(stage.rig.fail, "transient")
        stage.post("First")
        stage.post("Second")
        stage.shown("Second")
        assert stage.texts() == ["First", "Second"] and stage.standing().outbox == {}

    @if_rig_can_fail("uncertain")
    def test_a_send_with_no_answer_is_never_doubled_unmarked(self, stage):
        stage.act(stage.rig.fail, "uncertain")
        stage.post("First")
        stage.post("Second")
        stage.shown("Second")
        if stage.can.idempotent or self.drops_repeats:
            assert stage.texts() == ["First", "Second"]
        else:
            assert " ".join(stage.texts()).split() == f"First {REPEAT} First Second".split()
        assert stage.standing().outbox == {}
