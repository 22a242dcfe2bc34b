"""The chat page: streaming, tools, approvals, files, rooms and several profiles."""

import base64
import json
import re

import pytest

from tests.homes import last_of, system_of, until
from tests.interfaces.dashboard.test_pages import button
from tests.scripted import call, stall

expect = pytest.importorskip("playwright.sync_api").expect
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
ARTIFACT = """<link rel="help" href="/a"><h1><a href="/b">Glazes</a></h1>
<script>let reach = "nothing"; try { reach = parent.localStorage.length } catch {}
document.body.append("It reaches " + reach)</script>"""

AS_A_ROW_COMES = """list => new MutationObserver(() => {
  window.underThePointer ??= getComputedStyle(list.querySelector("button")).pointerEvents;
}).observe(list, { childList: true })"""


def say(place, text):
    place.get_by_label("Message", exact=True).fill(text)
    place.get_by_label("Message", exact=True).press("Enter")


def test_a_reply_streams_is_stopped_goes_through_an_approval_and_is_found_again(page, owner, model):
    model.script(
        stall("Half a thought"), call("terminal", command="echo 47", network=True), "It is **forty-seven**."
    )
    page.visit("chat")
    say(page, "Think about quinces")
    expect(page.get_by_role("log")).to_contain_text("Half a thought")
    page.reload()
    expect(page.get_by_role("log")).to_contain_text("Half a thought")
    button(page, "Stop").click()
    expect(page.get_by_role("log")).to_contain_text("Stopped.")
    say(page, "Count them")
    button(page, "Approve").click()
    expect(page.get_by_role("log").locator("strong", has_text="forty-seven")).to_have_count(1)

    page.get_by_label("Message", exact=True).fill("/reme")
    page.keyboard.press("Tab")
    page.keyboard.type("Locker 9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Saved")
    button(page, "New conversation").click()
    page.get_by_label("Search conversations").fill("quinces")
    page.get_by_role("complementary").get_by_role("button", name="quinces").first.click()
    expect(page.get_by_role("log")).to_contain_text("forty-seven")


def test_a_slash_command_that_destroys_is_confirmed_with_a_button(page, owner, model):
    model.script("Noted.")
    session = owner.ask("About quinces")["session"]
    page.visit("chat")
    say(page, f"/sessions delete {session}")
    button(page, "Cancel").click()
    assert "quinces" in owner.run("sessions", "list").stdout
    say(page, f"/sessions delete {session}")
    button(page, "Yes, go on").click()
    until(lambda: "quinces" not in owner.run("sessions", "list").stdout)


def test_chat_opens_where_it_was_left_and_a_to_do_takes_a_day(page, owner, model):
    page.visit("chat")
    say(page, "About quinces")
    expect(page.get_by_role("log")).to_contain_text("ok")
    page.get_by_label("Message", exact=True).fill("And pears")
    pages = page.get_by_role("navigation", name="Pages")
    pages.get_by_role("link", name="Today").click()
    page.get_by_label("Its day").fill("2031-05-06")
    page.get_by_label("Add a to-do").fill("Buy stamps")
    page.get_by_label("Add a to-do").press("Enter")
    assert until(lambda: owner.json("todo", "list"))[0]["due"] == "2031-05-06"
    pages.get_by_role("link", name="Chat").click()
    expect(page.get_by_label("Message", exact=True)).to_have_value("And pears")


def test_a_reminder_shows_on_whatever_page_is_open(page, owner):
    page.visit("skills")
    owner.run("cron", "create", "in 2 seconds", "Stretch your back", "--no-model")
    expect(page.locator(".toasts")).to_contain_text("Stretch your back", timeout=30_000)
    expect(page.get_by_title("New in the inbox")).to_have_text("1")
    page.visit("today/inbox")
    letter = page.get_by_role("listitem").filter(has_text="Stretch your back")
    button(letter, "In an hour").click()
    expect(letter).to_contain_text("It comes again")
    assert any(job["next"] for job in owner.json("cron", "list"))
    expect(letter.locator(".badge")).to_have_count(0)
    button(page, "Done").click()
    until(lambda: not any(job["next"] for job in owner.json("cron", "list")))


def test_files_are_dropped_in_and_an_artifact_is_previewed_in_a_sandbox(page, owner, model):
    model.script(call("write_file", path="glazes.html", content=ARTIFACT), "Written.")
    page.visit("chat")
    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['cone six'], 'my log.txt')); return d }"
    )
    page.get_by_role("group", name="Write").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.get_by_label("Message", exact=True)).to_have_value("@file:received/1-my_log.txt ")
    page.locator("input[type=file]").set_input_files(
        {"name": "p.png", "mimeType": "image/png", "buffer": PIXEL}
    )
    expect(button(page, "p.png")).to_be_visible()
    button(page, "Send").click()
    button(page, "Preview glazes.html").click()
    frame = page.frame_locator("iframe")
    expect(frame.locator("body")).to_have_text("Glazes")
    assert frame.locator("link, [href]").count() == 0
    button(page, "Run them").click()
    expect(frame.locator("body")).to_contain_text("It reaches nothing")
    assert all(part in json.dumps(last_of(model.requests[0])) for part in ("cone six", "image/png"))

    (owner.work / "p.png").write_bytes(PIXEL)
    button(page, "Up").click()
    page.get_by_role("region", name="Files").get_by_role("button", name="p.png").click()
    until(lambda: page.get_by_role("img", name="p.png").evaluate("image => image.naturalWidth") == 1)


def test_profiles_talk_side_by_side_with_their_own_models_and_in_a_room(page, owner, model):
    owner.run("profile", "create", "coach", "--no-command")
    owner.put("profiles/coach/SOUL.md", "You are the coach.")
    model.models.append("other")
    model.respond = lambda request: (
        f"{'Coach' if 'the coach' in system_of(request) else 'Hestia'} on {request['model']}"
    )
    page.visit("chat")
    expect(page.get_by_label("Agent")).to_be_visible()
    button(page, "Side by side").click()
    own, coach = (page.get_by_role("region", name=f"Chat with {name}") for name in ("Hestia", "coach"))
    coach.get_by_label("Model").select_option("…")
    page.get_by_label("provider:model").fill("other")
    page.keyboard.press("Enter")
    expect(coach.get_by_role("log")).to_contain_text("This conversation uses")
    for pane, answer in ((own, "Hestia on m"), (coach, "Coach on other")):
        say(pane, "hi")
        expect(pane.get_by_role("log")).to_contain_text(answer)
    button(page, "Side by side").click()
    expect(page.locator(".pane")).to_have_count(3)
    page.set_viewport_size({"width": 375, "height": 700})
    until(lambda: all(300 < pane.bounding_box()["width"] < 375 for pane in page.locator(".pane").all()))
    page.set_viewport_size({"width": 1280, "height": 800})

    page.visit("chat")
    page.get_by_label("New room").fill("studio")
    page.keyboard.press("Enter")
    page.get_by_placeholder("Message #studio").fill("Well, @co")
    button(page, "@coach").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Coach on m")


def test_receipts_stay_at_their_place_and_undo_says_what_it_left(page, owner, model):
    (owner.work / "old.txt").write_text("old")
    model.script(
        call("memory", action="add", content="Likes <b>figs</b> and **plums**"),
        call("read_file", path="old.txt"),
        call("write_file", path="old.txt", content="new"),
        "Both done.",
    )
    owner.json("approvals", "trust", str(owner.work))
    page.visit("chat")
    say(page, "Note it and write it")
    expect(page.get_by_role("log")).to_contain_text("Both done.")
    page.reload()
    note, file = (page.get_by_role("log").get_by_role("article").nth(n) for n in range(2))
    expect(note).to_contain_text("Likes <b>figs</b> and **plums**")
    expect(page.get_by_role("log")).to_contain_text(
        re.compile("Saved in.*read_file.*write_file.*Undo.*Both done", re.S)
    )
    button(note, "Undo").click()
    expect(note.get_by_role("status")).to_contain_text("Undid: Saved in")
    expect(note.locator(".badge")).to_have_text("undone")
    (owner.work / "old.txt").write_text("edited since")
    button(file, "Undo").click()
    expect(file.get_by_role("status")).to_contain_text("Not undone: old.txt")
    button(file, "Replace my later edits too").click()
    expect(file.locator(".badge")).to_have_text("undone")
    assert (owner.work / "old.txt").read_text() == "old" and "figs" not in owner.text("memories/MEMORY.md")

    page.visit("today")
    recent = page.get_by_role("region", name="Recent changes")
    expect(recent).to_contain_text("Trash: ")
    button(recent.get_by_role("article").filter(has_text="Removed from"), "Redo").click()
    until(lambda: "figs" in owner.text("memories/MEMORY.md"))

    expect(recent.get_by_role("article").first).to_contain_text("Saved in")
    expect(recent.locator(".settling")).to_have_count(0)
    recent.get_by_role("list").evaluate(AS_A_ROW_COMES)
    owner.run("cron", "create", "every day at 9am", "Pills", "--no-model")
    assert until(lambda: page.evaluate("window.underThePointer")) == "none"

    model.script(call("tool_call", name="set_timezone", arguments={"zone": "Asia/Tokyo"}), "Moved.")
    page.visit("chat")
    say(page, "I am in Tokyo")
    expect(page.get_by_role("log")).to_contain_text("Moved.")
    receipt = page.get_by_role("log").get_by_role("article")
    expect(receipt).to_have_text([re.compile("timezone.*Pills.*Undo")])
    button(receipt, "Undo").click()
    expect(receipt.locator(".badge")).to_have_text("undone")
    assert "Tokyo" not in owner.text("config.yaml") + owner.run("cron", "list").stdout


def test_a_paste_is_outside_text_and_requests_are_answered_together(page, owner, model):
    files = [call("write_file", path=str(owner.user / f"{name}.txt"), content="clay") for name in "ab"]
    model.script(
        call("memory", action="add", target="user", content="Likes tea"), "It waits.", files, "Written."
    )
    page.visit("chat")
    page.get_by_label("Message", exact=True).fill("Likes 🍵 tea")
    for key in ("Control+a", "Control+x"):
        page.keyboard.press(key)
    page.keyboard.type("😀 Keep , please")
    for key in (*["ArrowLeft"] * 8, "Control+v", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("log")).to_contain_text("This chat wants to save the note “Likes tea”")
    assert last_of(model.asides[0]) == "😀 Keep [pasted text], please"
    say(page, "yes")
    expect(page.get_by_role("log")).to_contain_text("Saved in USER.md")

    say(page, "Write both")
    page.get_by_text("Details").first.click()
    expect(page.get_by_text("content: clay").first).to_be_visible()
    button(page, "Approve all 2").click()
    expect(page.get_by_role("log")).to_contain_text("Written.")
    assert len(list(owner.user.glob("*.txt"))) == 2
