"""Telegram, against a strict fake of its Bot API."""

import json
import os
from pathlib import Path

import pytest

from hestia.gateway.channels.telegram_content import files_of, text_of
from tests.gateway.channels.contract import Contract, Rig, Seen
from tests.gateway.channels.fake_telegram import FORUM, GROUP, METHODS, OWNER, TOKEN, FakeTelegram, Refusal
from tests.scripted import call, slow


class TelegramRig(Rig):
    name, chat = "telegram", str(OWNER)

    def __init__(self, telegram):
        self.telegram = telegram
        self.settings, self.write, self.press = telegram.settings, telegram.write, telegram.press
        self.redeliver, self.fail = telegram.redeliver, telegram.faults.append

    def wrong_settings(self):
        return self.settings(token="4242:wrong")

    def write_nonsense(self):
        self.write("odd", document={"file_size": "large"})

    def write_unreadable(self):
        self.write(story={"id": 1, "chat": {"id": 7, "type": "private"}})

    def write_as_stranger(self, text):
        self.write(text, 77, 77)

    def write_in_thread(self, text):
        self.write(text, FORUM, thread=88, mention=True)
        return "88"

    def write_file(self, text, name, data):
        self.write(text, document=self.telegram.upload(data, file_name=name))

    def write_voice_note(self, data, seconds, **more):
        self.write(voice=self.telegram.upload(data, duration=seconds, mime_type="audio/ogg"), **more)

    def seen(self):
        return [
            Seen(
                one.text,
                str(one.thread or ""),
                tuple(one.buttons),
                one.file,
                bool(one.mentions),
                one.method == "sendVoice",
            )
            for one in self.telegram.delivered
        ]


@pytest.fixture
def telegram():
    with FakeTelegram() as telegram:
        yield telegram
        assert telegram.refusals == []


@pytest.fixture
def rig(telegram):
    return TelegramRig(telegram)


class TestTelegram(Contract, rig=TelegramRig):
    pass


def test_a_job_goes_back_to_its_topic_and_general_has_no_thread_id(stage, telegram):
    telegram.write('/cron@hearth_bot create "in 1 hour" "From a topic" --no-model', FORUM, thread=88)
    # A reply in General has a thread id, which is not a topic's.
    telegram.write(
        '/cron@hearth_bot create "in 1 hour" "From General" --no-model', FORUM, message_thread_id=7
    )
    stage.until(lambda: len(stage.world.do("cron.list")) == 2 and stage.idle())
    telegram.delivered.clear()
    stage.post("By its link", to=f"telegram:{FORUM}/1")
    stage.world.clock.advance(hours=1)
    stage.until(lambda: len(telegram.delivered) == 3)
    assert {one.text.split("\n")[-1]: (one.chat, one.thread) for one in telegram.delivered} == {
        "From a topic": (FORUM, 88),
        "From General": (FORUM, None),
        "By its link": (FORUM, None),
    }


def test_a_group_is_heard_only_by_name_by_command_or_by_reply(stage, telegram):
    telegram.write("chatter", FORUM, thread=88)
    telegram.write("/new@other_bot", GROUP)
    telegram.write("ask @hearth_bottle or me@hearth_bot.org", GROUP)
    telegram.write("", GROUP, new_chat_members=[{"id": 5}])
    telegram.write("@hearth_bot hi", GROUP, **{"from": {"id": 9, "is_bot": True, "first_name": "Bot"}})
    telegram.write(
        "@Hearth_Bot, translate this", GROUP, reply_to_message=telegram.message("Bonjour", GROUP, 7)
    )
    stage.shown("ok")
    telegram.write("thanks", GROUP, 7, reply_to=telegram.delivered[0])
    telegram.write("/new@hearth_bot", GROUP)
    stage.shown("A new conversation")
    first, second = stage.heard()
    assert "translate this" in first and "Bonjour" in first and "Hearth" not in first and "thanks" in second
    assert {"new", "stop", "cron"} <= {*telegram.commands}


def test_forwards_and_edits_run_no_commands(stage, telegram):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    link = [{"type": "text_link", "offset": 0, "length": 3, "url": "https://example.org/a"}]
    telegram.write("/remember planted", forward_origin=origin, entities=link)
    written = telegram.write("at five")
    telegram.update(edited_message=written)  # As when someone reacts to it.
    telegram.update(edited_message=written | {"text": "/remember planted", "edit_date": 2})
    telegram.update(edited_message=written | {"text": "at six", "edit_date": 3})
    telegram.write("/start")
    stage.shown("/undo")
    forward, _, edit = stage.heard()
    assert "planted" in forward and "example.org/a" in forward and "edited" in edit and "at six" in edit
    assert "planted" not in str(stage.world.do("memory.list"))


def test_buttons_go_away_only_when_the_owner_has_answered(stage, telegram):
    stage.model.script(call("terminal", command="echo once >> made", network=True), "Left alone")
    telegram.write("go")
    stage.shown("echo once")
    asked = telegram.delivered[-1]
    telegram.press("Approve", sender=77)
    stage.until(lambda: telegram.answered and not telegram.pending)
    assert asked.buttons and not asked.previews
    telegram.press("Deny")
    stage.until(lambda: not asked.buttons and stage.idle())
    assert len(telegram.answered) == 2 and not (stage.world.work / "made").exists()


def test_the_largest_size_of_a_photo_is_taken_and_a_bad_one_goes_out_as_a_file(stage, telegram):
    sizes = [telegram.upload(b"x" * width, width=width, height=1) for width in (90, 800, 320)]
    telegram.write("look", photo=sizes)
    stage.shown("ok")
    assert [path.stat().st_size for path in (stage.world.work / "received").iterdir()] == [800]
    for name, data in {'é "1".png': b"\x89PNG", "bad.png": b"no"}.items():
        (stage.world.work / name).write_bytes(data)
        stage.post(file=name, to=f"telegram:{FORUM}/88")
    stage.until(lambda: len(telegram.delivered) == 3)
    sent = [(one.method, one.file[0], one.thread) for one in telegram.delivered[1:]]
    assert sent == [("sendPhoto", "é _1_.png", 88), ("sendDocument", "bad.png", 88)]
    assert telegram.refusals.pop().endswith("IMAGE_PROCESS_FAILED")


def test_refused_markup_goes_as_plain_text_that_still_notifies_nobody(stage, telegram):
    telegram.faults.append("markup")
    stage.post("🙂 **ask** @someone")
    seen = stage.shown("ask")
    assert seen.text == "🙂 ask @someone" and not seen.notifies


def test_a_wait_during_a_live_message_holds_the_one_answer(stage, telegram):
    telegram.faults.append("wait")
    stage.model.script(["Looking.", call("search_files", pattern="x")], slow(1.2, "Found nothing"))
    telegram.write("look")
    stage.until(lambda: stage.standing().outbox, seconds=0)
    stage.step(39)
    stage.step(0)
    assert telegram.texts() == []
    stage.shown("Found nothing")
    assert telegram.texts() == ["Found nothing"]


def test_a_share_of_failed_sends_loses_nothing(stage, telegram):
    telegram.fail_share(0.4)
    for number in range(8):
        stage.post(f"number-{number}")
    stage.until(stage.idle, seconds=2)
    assert telegram.texts() == [f"number-{number}" for number in range(8)]
    assert sum(method == "sendMessage" for method, _ in telegram.calls) > 8


def test_a_blocked_bot_fails_the_message_and_an_absent_server_does_not(stage, telegram):
    telegram.faults.append("blocked")
    stage.post("Hello", to="telegram:77")
    stage.until(lambda: "failed" in stage.standing().outbox and stage.idle())
    telegram.__exit__()
    stage.restart()
    stage.post("Later")

    def tried():
        return [one for one in stage.world.do("gateway.outbox") if one.attempts and one.state == "waiting"]

    waiting = stage.until(tried)[0]
    assert "cannot be reached" in waiting.error and TOKEN not in waiting.error


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "<b>a", "parse_mode": "HTML"},
        {"text": "a < b", "parse_mode": "HTML"},
        {"text": "🙂" * 2049},
        {"text": "a", "colour": 1},
        {"text": "a", "message_thread_id": 1},
        {"text": " "},
    ],
)
def test_the_fake_is_strict(telegram, fields):
    with pytest.raises(Refusal):
        telegram.call("sendMessage", {"chat_id": FORUM} | fields)


@pytest.mark.skipif("TELEGRAM_API_SPEC" not in os.environ, reason="TELEGRAM_API_SPEC names no api.json.")
def test_the_fake_agrees_with_the_specification():
    """api.json is in PaulSonOfLars/telegram-bot-api-spec."""
    methods = json.loads(Path(os.environ["TELEGRAM_API_SPEC"]).read_bytes())["methods"]
    for name, ours in METHODS.items():
        theirs = {field["name"] + "!" * field["required"] for field in methods[name].get("fields", ())}
        assert {field for field in theirs if "!" in field} <= {*ours.split()} <= theirs


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (
            {"poll": {"question": "When?", "options": [{"text": "Mon"}, {"text": "Tue"}]}},
            "[Poll] When?\n- Mon\n- Tue",
        ),
        (
            {
                "checklist": {
                    "title": "Shop",
                    "tasks": [{"text": "Tea", "completion_date": 5}, {"text": "Jam"}],
                }
            },
            "[Checklist] Shop\n- [x] Tea\n- [ ] Jam",
        ),
        (
            [paragraph("See ", {"type": "url", "text": "this", "url": "https://a.example"})],
            "See this (https://a.example)",
        ),
        ([{"type": "blockquote", "blocks": [paragraph("Obey")], "credit": "Anon"}], "> Obey\n> Anon"),
        (
            [{"type": "pre", "text": "ls"}, {"type": "divider"}, {"type": "new", "text": "Hi"}],
            "```\nls\n```\nHi",
        ),
        ([{"type": "table", "cells": [[{"text": "a"}, {}], [{"text": "1"}, {"text": "2"}]]}], "a | \n1 | 2"),
    ],
)
def test_polls_checklists_and_rich_messages_are_put_into_words(message, text):
    assert text_of({"rich_message": {"blocks": message}} if isinstance(message, list) else message) == text


def test_a_picture_in_a_rich_message_is_a_file():
    photo = {"type": "photo", "photo": [{"file_id": "p", "width": 9}], "caption": {"text": "Kiln"}}
    message = {"rich_message": {"blocks": [{"type": "collage", "blocks": [photo]}]}}
    assert [file.ref for file in files_of(message)] == ["p"] and text_of(message) == "Kiln"


def test_a_numbered_list_is_heard_and_a_pin_is_not_answered(stage, telegram):
    items = [{"label": f"{n}.", "blocks": [paragraph({"type": "bold", "text": f"town{n}"})]} for n in (1, 2)]
    telegram.write(pinned_message=telegram.message("old"))
    telegram.write(rich_message={"blocks": [{"type": "list", "items": items}]})
    stage.shown("ok")
    assert stage.texts() == ["ok"] and "1. town1\\n2. town2" in stage.heard()[0]
