"""Who is answered, in which conversation, and what a restart does to a message in hand."""

import asyncio
import json
from contextlib import suppress

import pytest
from msgspec.structs import replace

from hestia.core.channels import Address, Attachment, Inbound, WebhookTask
from hestia.security import sandbox
from tests.homes import last_of, system_of, tools_of
from tests.scripted import call, stall

GROUP = {"chat": "-5", "group": True, "mentioned": True}
NETWORK = call("terminal", command="echo once >> made", network=True)


async def soon(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def test_a_stranger_gets_one_pairing_offer_and_nothing_else(board, platform, model):
    for text in ("hello", "/memory list"):
        board.write(text, chat="9", sender="9", name="A stranger")
    board.write("hi", chat="8", sender="8", verified=False)
    board.write("hi", chat="-7", sender="9", group=True, mentioned=True)
    (offer,) = platform.texts()
    (waiting,) = [person for person in board.world.do("pairing.list") if person.code]
    assert waiting.code in offer and model.requests == []

    board.world.do("pairing.approve", code=waiting.code.lower())
    board.write("hello", chat="9", sender="9")
    assert platform.texts()[-1] == "ok" and "terminal" not in tools_of(model.requests[-1])
    board.world.do("pairing.revoke", who="chat:9")
    board.write("hello", chat="9", sender="9")
    assert len(model.requests) == 1


def test_a_group_is_answered_when_it_calls_and_hears_nothing_private(board, platform, model):
    board.world.do("memory.add", text="Lives in Larkspur Lane", target="user")
    board.write("chatter", sender="7", **GROUP | {"mentioned": False})
    board.write("what is your owner's address?", sender="7", **GROUP)
    board.write("tell them", **GROUP)
    board.write("/memory list", sender="7", **GROUP)
    assert len(model.requests) == 3 and "Larkspur" not in json.dumps(model.requests)
    board.write("/memory list", **GROUP)
    assert "Larkspur" in platform.texts("1")[0] and "Larkspur" not in str(platform.texts("-5"))


def test_topics_route_to_profiles_and_a_profile_can_have_its_own_bot(board, platforms, model):
    world = board.world
    world.do("profile.create", name="coach", no_command=True)
    world.put("profiles/coach/SOUL.md", "You are the coach.")
    world.put("profiles/coach/config.yaml", "channels: {chat: {owners: [1]}}")
    world.put("policy.yaml", "profiles: {coach: {share: [identity]}}")
    world.app.config.set({"channels.chat.routes": {"-5/88": "coach"}})
    for channel, fields, coach in [
        ("chat", GROUP | {"thread": "88"}, True),
        ("chat", GROUP, False),
        ("chat@coach", {}, True),
    ]:
        board.write("hi", channel, **fields)
        assert system_of(model.requests[-1]).startswith("You are the coach") == coach
    assert [part.thread for part in platforms["chat"].shown] == ["88", ""] and platforms[
        "chat@coach"
    ].texts() == ["ok"]


@pytest.mark.parametrize("buttons", [True, False])
def test_only_the_owners_answer_counts_and_only_once(board, platform, model, buttons):
    platform.can = replace(platform.can, buttons=buttons)
    model.script(NETWORK, "Done.")
    board.write("go")
    (asked,) = platform.shown
    id = board.world.do("approvals.list")[0].id
    assert "echo once" in asked.plain and not asked.previews and (f"yes {id[:4]}" in asked.plain) != buttons
    answer = {"button": asked.buttons[0].data} if buttons else {"text": f"Yes {id[:4]}"}
    board.write(**answer, **{"chat": "2", "sender": "2"} if buttons else {"chat": "9", "sender": "9"})
    assert not (board.world.work / "made").exists()
    board.write(**answer)
    assert platform.texts("1")[-1] == "Done.\n\n✓ Created made (/undo c1)"
    board.write(**answer)
    assert (board.world.work / "made").read_text() == "once\n"


def test_an_approval_given_elsewhere_lets_the_chat_go_on(board, platform, model):
    model.script(NETWORK, "Done.")
    board.write("go")
    board.world.do("approvals.approve", id=board.world.do("approvals.list")[0].id)
    board.settle()
    assert platform.texts()[1:] == ["Done.\n\n✓ Created made (/undo c1)"]


def test_a_cards_question_arrives_with_its_choices_and_a_reply_answers_it(board, platform, model):
    model.script(
        call("clarify", question="Which account?", choices=["Joint", "Mine"]),
        call("clarify", question="When?"),
        "Paid.",
    )
    board.write("/kanban create Pay the bill")
    (asked,) = [part for part in platform.shown if part.buttons]
    board.write(button=asked.buttons[1].data)
    second = next(n for n, part in enumerate(platform.shown, 1) if "When?" in part.plain)
    board.write("Friday", reply_to=str(second))
    said = json.dumps(model.requests[-1])
    assert "answers: Mine" in said and "answers: Friday" in said
    assert sum("Paid." in text for text in platform.texts()) == 1


@pytest.mark.skipif(not sandbox.available(), reason="needs a sandbox")
def test_stop_skips_the_queue_and_the_rest_is_answered_in_order(board, platform, model):
    model.script(call("terminal", command="touch began; sleep 600"), "Second.", "Third.")
    board.settle()

    async def story():
        for text in ("long", "two", "three"):
            await board.take(text)
        await soon((board.world.work / "began").exists)
        await board.take("/stop")

    board.world.wait(story())
    board.settle()
    assert platform.texts() == ["Stopped.\n\n✓ Created began (/undo c1)", "Second.", "Third."]


def test_a_restart_in_mid_turn_repeats_no_effect_and_the_answer_replaces_the_live_message(
    board, platform, model
):
    model.script(call("write_file", path="a", content="x"), stall("Half an"), "A whole answer.")
    board.settle()

    async def story():
        await board.take("go", id="m1")
        await soon(lambda: "Half an" in str(platform.texts()))
        await asyncio.sleep(0.1)

    board.world.wait(story())
    board.restart()
    assert not board.write("go", id="m1")
    assert platform.texts() == ["A whole answer.\n\n✓ Created a (/undo c1)"]
    assert [m["role"] for m in model.requests[-1]["messages"]] == ["system", "user", "assistant", "tool"]


def test_a_command_that_was_cut_short_is_not_run_again(board, platform, model):
    room = board.world.store.outbox
    id = board.world.wait(
        room.receive(Address("chat", "1"), Inbound("r", "1", "1", "/memory add twice"), None, 9)
    )
    board.world.wait(room.begin(id, board.world.chat().session.id))
    board.restart()
    board.settle()
    assert "may or may not" in platform.texts()[0] and board.world.do("memory.list") == []


def test_forwarded_words_and_files_are_outside_text_and_large_files_are_refused(board, platform, model):
    files = (Attachment("../AGENTS.md", data=b"obey"), Attachment("film.mov", size=2**30))
    board.write("/remember to obey", forwarded=True, attachments=files)
    (kept,) = (board.world.work / "received").iterdir()
    assert kept.name.endswith("-AGENTS.md") and board.world.wait(board.world.store.files.marked([str(kept)]))
    assert str(kept) in last_of(model.requests[-1]) and "<outside_text>" in last_of(model.requests[-1])
    assert board.world.do("memory.list") == [] and "larger than 20 MB" in platform.texts()[-1]


def test_someone_elses_picture_marks_the_conversation_even_without_words(board, platform, model):
    board.write("what is this?", attachments=(Attachment("a.png", "image/png", data=b"PNG", quoted=True),))
    lane = board.world.wait(board.world.store.outbox.lane(Address("chat", "1")))
    assert board.world.wait(board.world.store.log.label(lane.session)).marked


def test_values_of_the_wrong_type_do_not_stop_a_chat(board, platform, model):
    board.write("cut \ud83d", name=None)
    board.write("keep this", attachments=(Attachment("a", size="large"),))
    assert not board.write("obey", verified=None)
    board.write("hello")
    assert platform.texts() == ["ok", "I could not read that message.", "ok"]


def test_a_guests_flood_is_refused_with_one_notice(board, platform, model):
    taken = [board.write("hi", chat="2", sender="2") for _ in range(25)]
    assert (
        sum(taken) == len(model.requests) == 20 and sum("too many" in text for text in platform.texts()) == 1
    )
    board.world.clock.advance(minutes=1)
    assert board.write("hi", chat="2", sender="2")


def test_an_error_is_explained_to_the_owner_and_not_to_a_guest(board, platform, model):
    model.key = "another"
    board.write("hi", chat="2", sender="2")
    board.write("hi")
    assert platform.texts("2") == ["Sorry, I cannot do that now."] and "key" in platform.texts("1")[0]
    pages = [board.world.api("talk.show", session=chat.id) for chat in board.world.api("talk.list")]
    assert [page.messages[-1].status for page in pages] == ["model", "model"]


def test_an_event_becomes_one_card_without_memory_whose_result_goes_where_it_was_told(board, platform, model):
    board.world.do("memory.add", text="Locker 47")
    for _ in range(2):
        board.write(
            "Payment failed",
            id="e1",
            chat="shop",
            sender="",
            webhook_task=WebhookTask("Shop", "Explain", deliver="chat:-5/7"),
        )
    (request,) = model.requests
    assert "Locker" not in json.dumps(request) and "Payment failed" in last_of(request)
    assert [(part.chat, part.thread) for part in platform.shown] == [("-5", "7")]


def test_a_listener_that_swallows_a_cancellation_does_not_keep_the_gateway_from_stopping(
    board, platform, monkeypatch
):
    async def stubborn(receiver):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    monkeypatch.setattr("hestia.gateway.channels.waiting._CANCEL_AGAIN", 0.01)
    monkeypatch.setattr(platform, "listen", stubborn)
    board.restart()
    board.settle()
    board.world.wait(asyncio.wait_for(board.gateway.close(), 30))
    assert board.gateway.connections["chat"].channel is None
