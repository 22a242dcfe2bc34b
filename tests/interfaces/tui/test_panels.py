"""The panels under Textual's pilot, judged by what is on the screen and in the store."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from hestia.agent.invoke import invoke
from hestia.agent.sessions import new_session
from hestia.app.actions import Context
from hestia.core.tasks import Notification
from hestia.interfaces.tui import widgets
from hestia.interfaces.tui.frame import Frame
from hestia.lib.errors import StorageError
from tests.homes import last_of, results_of
from tests.scripted import call, fail, slow, stall

ODD = "[/x][b]y[/b]\x1b[2J\x9b"
AS_TEXT = "[/x][b]y[/b]"


class Seat:
    def __init__(self, pilot, world, other):
        self.pilot, self.press, self.world, self.other = pilot, pilot.press, world, other

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.pilot.app.screen._compositor.render_strips())

    async def see(self, *texts, gone=False):
        deadline = time.monotonic() + 20
        while any((text in self.screen) == gone for text in texts):
            assert time.monotonic() < deadline, f"{texts}\n{self.screen}"
            await asyncio.sleep(0.03)
        assert not {"\x1b", "\x9b"} & set(self.screen)

    async def rest(self):
        """Until no key's work is left."""
        while any(panel._doing for panel in self.pilot.app.panels.values()):
            await asyncio.sleep(0.03)

    async def paste(self, text):
        self.pilot.app.post_message(events.Paste(text))
        await self.pilot.pause(0.02)

    async def enter(self, text):
        keys = re.match(r"/\w+ ?|", text)[0]  # A command's name must be typed.
        await self.press(*keys)
        if rest := text.removeprefix(keys):
            await self.paste(rest)
        await self.press("enter")

    async def elsewhere(self, action, /, **arguments):
        return await invoke(Context(self.other, "cli", self.world.work), action, arguments)


@pytest.fixture
def sit(world, monkeypatch):
    other = world.another_process()
    monkeypatch.setattr(widgets, "STEADY_SECONDS", 0)  # The pilot is quicker than any hand.

    async def no_daemon():
        pass

    for app in (world.app, other):
        monkeypatch.setattr(app.daemon, "start", no_daemon)

    @asynccontextmanager
    async def seated(size):
        frame = Frame(world.app, await new_session(world.app, "cli", world.work))
        async with frame.run_test(size=size, notifications=True) as pilot:
            seat = Seat(pilot, world, other)
            await seat.see("/help")
            yield seat

    def run(story, size=(80, 24)):
        async def whole():
            async with seated(size) as seat:
                await story(seat)

        world.wait(whole())

    return run


def test_chat_streams_stops_asks_steers_and_takes_commands(sit, model):
    async def story(seat):
        model.script(stall(f"So far {ODD}"))
        await seat.enter(f"Hello {ODD}")
        await seat.see(f"> Hello {AS_TEXT}", f"So far {AS_TEXT}")
        await seat.enter("And more")
        await seat.see("next: And more")
        await seat.press("escape")
        await seat.see("Stopped.")
        assert seat.pilot.app.unsent() == ["And more"]
        await seat.press("ctrl+c")
        model.script(call("clarify", question="Which day?"), slow(1, call("list_nothing")), "Booked.")
        await seat.enter("Book it")
        await seat.see("Which day?", "Your answer:")
        await seat.enter("Friday")
        await seat.see("✓ clarify")
        await seat.enter("And a taxi")
        await seat.see("✗ list_nothing", "Booked.")
        assert "The owner answers: Friday" in results_of(model.requests[-1])
        assert "And a taxi" in last_of(model.requests[-1])
        await seat.paste("/inb")
        await seat.press("tab", "enter")
        await seat.see("The inbox is empty.")

    sit(story)


def test_an_answer_begun_before_the_request_does_not_approve_it(sit, world, model):
    target = world.user / "outside.txt"

    async def story(seat):
        model.script(slow(0.7, call("write_file", path=str(target), content="hi")), "Written.")
        await seat.enter("Write it")
        await seat.press("y")
        await seat.see("Allow it?")
        await seat.press("enter")
        await seat.see("typed before the question")
        assert not target.exists()
        await seat.press("y", "enter")
        await seat.see("Written.")
        assert target.read_text() == "hi"

    sit(story)


def test_today_beside_the_chat_answers_what_waits(sit, world, model):
    target = world.user / "outside.txt"

    async def story(seat):
        model.script(call("write_file", path=str(target), content=ODD), "Written.")
        await seat.see("Nothing waits for you.")
        await seat.enter("Write it")
        await seat.see("Allow it?", "approval  ")
        await seat.press("f2")
        await seat.press("enter")
        await seat.see("d details")
        await seat.press("d")
        await seat.see(f"content: {AS_TEXT}\\x1b")
        await seat.press("enter")
        assert not target.exists()
        await seat.press("y")
        await seat.see("Written.", "Nothing waits for you.")
        assert target.exists()
        await seat.press("a")
        await seat.see("A priority for today")
        await seat.paste("Call the")
        await seat.press("escape")
        await seat.see("A priority for today", gone=True)
        await seat.press("a")
        await seat.see("A priority for today", "Call the")
        await seat.enter(" bank")
        await seat.see("[ ]  Call the bank")
        await seat.press("enter")
        await seat.see("x drop")
        await seat.press("d")
        await seat.see("[x]  Call the bank")

    sit(story, (160, 40))


def test_the_board_follows_others_and_adds_opens_and_moves_cards(sit):
    async def story(seat):
        await seat.press("f3")
        await seat.see("Triage 0", "Todo 0", "Ready 0", "Running 0", "Blocked 0", "Done 0")
        await seat.press("m", "enter", "a")
        await seat.see("A new card")
        await seat.enter("Paint the shed")
        await seat.see("i triage")
        await seat.press("i")
        await seat.see("Triage 1", "• Paint the shed")
        await seat.press("m")
        await seat.see("Move “Paint the shed”")
        await seat.press("d")
        await seat.see("Triage 0", "Done 1")
        card = await seat.elsewhere("kanban.create", title=ODD, triage=True)
        await seat.see(f"• {AS_TEXT}")
        await seat.press("enter")
        await seat.see(card.id)
        await seat.elsewhere("kanban.comment", id=card.id, text="Mind the step")
        await seat.see("Mind the step")

    sit(story)


def test_a_schedule_is_previewed_made_paused_and_run(sit, model):
    async def story(seat):
        await seat.press("f4")
        await seat.see("Nothing is scheduled")
        await seat.press("a")
        await seat.paste("[/x] whenever")
        await seat.see("Not understood")
        await seat.press("enter")
        await seat.enter("Water the plants")
        await seat.pilot.pause(0.1)
        assert await seat.elsewhere("cron.list") == []
        await seat.press("shift+tab")
        await seat.enter("every weekday at 8am")
        await seat.see("2027-03-11 08:00", "2027-03-15 08:00")
        await seat.press("enter")
        seat.pilot.app.clear_notifications()
        await seat.see("next Thu 2027-03-11 08:00")
        await seat.press("p")
        await seat.see("paused")
        assert [(job.prompt, job.paused) for job in await seat.elsewhere("cron.list")] == [
            ("Water the plants", True)
        ]
        model.script(f"Watered {ODD}")
        await seat.press("r")
        await seat.see(f"Watered {AS_TEXT}")

    sit(story)


def test_without_a_terminal_it_says_what_to_use(owner):
    assert "need a terminal" in json.loads(owner.run("tui", "--json", status=2).stdout)["error"]


def test_a_paste_is_outside_text_and_a_typed_yes_makes_the_change(sit, world, model):
    async def story(seat):
        model.script(call("memory", action="add", target="user", content="Likes tea"), "It waits.")
        await seat.press(*"Keep", "space")
        await seat.enter("Likes tea")
        await seat.see("Apply it?")
        assert last_of(model.asides[0]) == "Keep [pasted text]"
        await seat.press(*"yes", "enter")
        await seat.see("Saved in USER.md")

    sit(story)


def test_a_double_press_counts_once_and_a_key_misses_a_job_that_has_slid_under_it(sit, monkeypatch):
    async def story(seat):
        card = await seat.elsewhere("kanban.create", title="Paint")
        await seat.elsewhere("kanban.block", id=card.id, reason="Which colour?")
        first, _ = [
            await seat.elsewhere("cron.create", schedule=f"daily at {n}am", prompt=f"Job {n}") for n in (8, 9)
        ]
        await seat.press("f2")
        await seat.see("Which colour?")
        monkeypatch.setattr(widgets, "STEADY_SECONDS", 600)
        await seat.press("enter")
        await seat.see("What it needs to go on")
        await seat.press("enter", *"Yellow")
        await seat.see("Yellow")
        assert (await seat.elsewhere("kanban.show", id=card.id)).status == "blocked"
        await seat.press("enter")
        await seat.see("Nothing waits for you.")

        await seat.press("f4")
        await seat.see("Job 8", "Job 9")
        await seat.press("p")
        await seat.see("paused")
        await seat.press("p")
        await seat.rest()
        assert [job.name for job in await seat.elsewhere("cron.list") if job.paused] == ["Job 8"]
        await seat.elsewhere("cron.remove", id=first.id)
        await seat.see("Job 8", gone=True)
        await seat.press("r")
        await seat.rest()
        assert await seat.elsewhere("cron.runs") == []

    sit(story)


def test_a_draft_stays_with_its_place_until_it_is_used_and_archiving_asks(sit):
    async def story(seat):
        await seat.press(*"Later", "ctrl+c", "up")
        await seat.press("f2", "a")
        await seat.see("A priority for today")
        await seat.enter("-*")
        await seat.see("A priority is one line")
        seat.pilot.app.clear_notifications()
        await seat.press("a")
        await seat.see("A priority for today", "-*")
        await seat.press("escape")
        for title in ("First", "Second"):
            await seat.elsewhere("kanban.create", title=title, triage=True)
        await seat.press("f3")
        await seat.see("Triage 2")
        await seat.press("a")
        await seat.see("A new card")
        await seat.enter("Third")
        await seat.see("i triage")
        await seat.press("escape")
        for typed in ("Mind the step", ""):
            await seat.see("Esc closes", gone=True)
            await seat.press("enter")
            await seat.see("c comment")
            await seat.press("c")
            await seat.see("The card's agent reads it")
            await seat.press(*typed, "escape", "end")
        assert seat.pilot.app.unsent() == ["Later", "-*", "Third", "Mind the step"]

        await seat.press("m")
        await seat.see("Move “Second”")
        await seat.press("x")
        await seat.see("It leaves the board")
        assert len(await seat.elsewhere("kanban.list")) == 2
        await seat.press("y")
        await seat.see("Triage 1")

    sit(story)


def test_only_what_was_shown_is_read_and_failures_look_like_failures(sit, world, model, monkeypatch):
    async def story(seat):
        inbox, app = seat.other.store.inbox, seat.pilot.app
        await seat.press("f2")
        await seat.see("Nothing waits for you.")
        for number in range(14):
            await inbox.add(Notification(f"Result {number:02}", "Its text"))
        await app.talk._look_around()
        await seat.see("Inbox (14 new)", "Show earlier ones")
        await seat.press("end", "enter")
        await seat.see("Result 00")
        await seat.press("end", "enter")
        await seat.see("Its text")
        assert await inbox.count_unread() == 13
        await seat.press("escape")

        await seat.elsewhere("cron.create", schedule="daily at 8am", prompt="Water")
        await seat.press("f4")
        await seat.see("Water")
        model.script(fail(400, "No such model"))
        await seat.press("r")
        await seat.see("Water failed.")
        assert "error" in [one.severity for one in app._notifications]

        async def broken(*_, **__):
            raise StorageError("The disk is away.")

        monkeypatch.setattr(world.store.cursors, "pulse", broken)
        monkeypatch.setattr(app.panels["board"], "call", broken)
        await seat.press("f3")
        await seat.see("The disk is away. What is shown may be out of date.")
        await seat.press("f1")
        await seat.see("Result 13")

    sit(story, (100, 40))
