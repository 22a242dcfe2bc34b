"""Commands, changes of settings and other work that come between a message and its answer."""

import asyncio
import json

import pytest

from hestia.chat import turns
from hestia.chat.conversation import Conversation
from hestia.core.channels import Address, Attachment, ChannelError, Inbound
from hestia.gateway import connection
from hestia.gateway.message_turn import MessageTurn
from tests.gateway.test_chats import GROUP, NETWORK, soon
from tests.scripted import call, fail, slow


@pytest.mark.parametrize("command", ["/approvals", "/nonsense"])
def test_a_turn_goes_on_after_its_approval_though_a_command_came_between(board, platform, model, command):
    model.script(NETWORK, "Done.")
    board.write("go")
    board.write(command)
    board.write(button=platform.shown[0].buttons[1].data)
    assert platform.texts()[-1] == "Done."


def test_stop_ends_the_work_elsewhere_that_a_message_waits_for(board, platform, model, monkeypatch):
    # The stop outlasts the pause after which the waiting message tries again.
    monkeypatch.setattr(turns, "stop_background", lambda _: asyncio.sleep(1.5))
    board.write("hello")
    model.script(call("plan", items=["Answer"]), slow(0.3, "ok"))  # Long enough to be shown live.
    log = board.world.store.log
    board.world.wait(log.claim(board.world.wait(log.recent(1, "chat", True))[0].id))

    async def story():
        await board.take("still there?")
        await asyncio.sleep(0.3)
        await board.take("/stop")
        await soon(lambda: len(model.requests) == 3 and not board.gateway._workers)

    board.world.wait(story())
    board.settle()
    assert platform.texts() == ["ok", "Stopped.", "ok"]


@pytest.mark.parametrize("moment", ["before its first try", "during a try"])
def test_stop_ends_that_work_whenever_it_comes(board, platforms, model, monkeypatch, moment):
    board.write("hello")
    log = board.world.store.log
    board.world.wait(log.claim(board.world.wait(log.recent(1, "chat", True))[0].id))
    reached, go_on = asyncio.Event(), asyncio.Event()
    place = (MessageTurn, "_outcome") if moment == "before its first try" else (Conversation, "_converse")
    step = getattr(*place)

    async def held_up(*arguments):
        if not reached.is_set():
            reached.set()
            await go_on.wait()
        return await step(*arguments)

    monkeypatch.setattr(*place, held_up)

    async def story():
        await board.take("still there?")
        await reached.wait()
        await board.take("/stop")
        go_on.set()
        await soon(lambda: len(model.requests) == 2)

    board.world.wait(story())
    board.settle()
    assert platforms["chat"].texts() == ["ok", "Stopped.", "ok"]


def waiting(board, message):
    board.world.wait(board.world.store.outbox.receive(Address("chat", message.chat), message, None, 9))


def test_a_message_is_answered_when_the_settings_mend_a_channel_that_hung(board, platform, monkeypatch):
    opened = connection.open_channel
    monkeypatch.setattr(connection, "open_channel", lambda *_: asyncio.Event().wait())
    waiting(board, Inbound("m", "1", "1", "hello"))
    board.world.wait(board.gateway.tick())
    monkeypatch.setattr(connection, "open_channel", opened)
    board.world.app.config.set({f"channels.{name}.url": "http://localhost" for name in ("chat", "other")})
    board.settle()
    assert platform.texts() == ["ok"]


def test_a_file_that_cannot_be_fetched_while_the_channel_is_down_is_not_lost_in_silence(board, monkeypatch):
    async def down(*_):
        raise ChannelError("transient", "down")

    monkeypatch.setattr(connection, "open_channel", down)
    waiting(board, Inbound("m", "1", "1", "read this", attachments=(Attachment("a.pdf", ref="r"),)))
    board.settle()
    assert any("a.pdf was not taken" in one.text for one in board.world.do("gateway.outbox"))


def test_what_a_guest_left_waiting_is_not_answered_once_they_are_shut_out(board, platform, model):
    waiting(board, Inbound("m", "2", "2", "hello"))
    board.world.do("pairing.revoke", who="chat:2")
    board.settle()
    assert model.requests == platform.shown == []


def test_a_failure_stays_out_of_a_group_even_with_no_home_chat(board, platform, model):
    board.world.app.config.set({"channels.chat.home": None})
    model.script(fail(402, "No credit"))
    board.world.do("cron.create", schedule="in 1 minute", prompt="Digest", deliver="chat:-5")
    board.world.clock.advance(minutes=1)
    board.settle()
    assert platform.shown == [] and board.world.do("inbox")[0].title.startswith("Failed")


def test_a_goal_set_in_a_group_needs_approval_to_write_there(board, platform, model):
    model.script(call("send_message", text="Larkspur Lane"))
    board.write("/goal Find my address", **GROUP)
    assert "Larkspur" not in str(platform.texts("-5")) and any(part.buttons for part in platform.shown)


@pytest.mark.parametrize("command", ["/kanban create Digest", '/cron create "in 1 minute" Digest'])
def test_work_that_reports_to_a_group_has_no_memory(board, platform, model, command):
    board.world.do("memory.add", text="Lives in Larkspur Lane", target="user")
    (core := board.world.app.config.vault / "core").mkdir(parents=True, exist_ok=True)
    (core / "me.md").write_text("My house is in Larkspur Lane")
    model.script(call("read_file", path=str(core / "me.md")), call("recall", query="house"))
    board.write(command, **GROUP)
    board.world.clock.advance(minutes=1)
    board.settle()
    assert model.requests and "Larkspur" not in json.dumps(model.requests)
    board.write("hello")
    assert "My house is" in json.dumps(model.requests[-1])


def test_a_long_answer_is_cut_once(board, platform, model, monkeypatch):
    cuts, parts_of = [], connection.parts_of
    monkeypatch.setattr(connection, "parts_of", lambda *args: cuts.append(1) or parts_of(*args))
    model.script("word " * 3000)
    board.write("go")
    assert len(cuts) == 1 and " ".join(platform.texts()).split() == ["word"] * 3000


def test_a_goal_shows_its_answer_before_its_verdict(board, platform, model):
    model.script("The poem.", json.dumps({"verdict": "done", "reason": "It rhymes."}))
    board.write("/goal Write a poem")
    answer, verdict = platform.texts()
    assert answer == "The poem." and "is done" in verdict


def test_a_turn_goes_on_after_its_approval_beside_a_goal_that_is_set_aside(board, platform, model):
    model.script("I cannot.", json.dumps({"verdict": "blocked", "reason": "No pen."}), NETWORK, "Done.")
    board.write("/goal Write a poem")
    board.write("go")
    board.write(button=platform.shown[-1].buttons[1].data)
    assert platform.texts()[-1] == "Done."
