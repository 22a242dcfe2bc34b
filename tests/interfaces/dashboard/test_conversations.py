"""What is typed in a chat is never lost, what happened stays on record, and a tap does only what was meant."""

import re

import pytest

from tests.homes import until
from tests.interfaces.dashboard.test_chat import PIXEL, say
from tests.interfaces.dashboard.test_pages import button
from tests.scripted import call, fail, stall

expect = pytest.importorskip("playwright.sync_api").expect


def test_drafts_stops_failures_and_output_outlast_a_reload_and_a_restart(page, owner, model):
    owner.run("config", "set", "server.port", owner.url.rpartition(":")[2])
    model.script(stall("Half"), fail(401, "No such glaze"))
    page.visit("chat")
    log, box = page.get_by_role("log"), page.get_by_label("Message", exact=True)
    say(page, "Think")
    expect(log).to_contain_text("Half")
    say(page, "And the lids")
    expect(log).to_contain_text(re.compile("And the lids.*Waits for the next step"))
    button(page, "Stop").click()
    expect(box).to_have_value("And the lids")
    button(page, "New conversation").click()
    expect(box).to_have_value("")
    expect(page.get_by_role("complementary").locator(".badge")).to_have_text(["draft"])
    page.go_back()
    page.reload()
    expect(box).to_have_value("And the lids")
    box.press("Enter")
    expect(log).to_contain_text("No such glaze")
    say(page, "/remember Locker 9")
    expect(log).to_contain_text("Locker 9")
    page.reload()
    expect(log).to_contain_text(re.compile("Half.*Stopped.*Not sent.*No such glaze.*Locker 9", re.S))
    expect(box).to_have_value("")

    model.script(
        call("hestia", command="secrets set KILN_KEY"), "Stored.", stall("Begun"), "Finished after all."
    )
    say(page, "Keep my key")
    expect(log.get_by_role("article").get_by_role("button")).to_have_text(["Approve", "Deny"])
    button(page, "Approve").click()
    link = log.get_by_role("link", name="Open the page")
    address = link.get_attribute("href")
    page.reload()
    expect(link).to_have_attribute("href", address)
    page.request.post(owner.url + address, form={"secret": "cone-six-and-more"})
    expect(log).to_contain_text("Stored.")
    expect(link).to_have_count(0)

    say(page, "Once more")
    expect(log).to_contain_text("Begun")
    page.daemon.terminate()
    page.daemon.wait()
    say(page, "Into the void")
    expect(log).to_contain_text("Waits for the connection")
    expect(page.get_by_role("alert")).to_have_text([re.compile("connection is lost.*Check your network")])
    owner.serve()
    expect(log).to_contain_text("Finished after all.")
    expect(box).to_have_value("Into the void")
    expect(log.get_by_text("Once more")).to_have_count(1)
    expect(page.get_by_text("cannot be reached")).to_have_count(0)


def test_a_double_tap_approves_once_and_files_and_conversations_are_managed(page, owner, model):
    files = [call("write_file", path=str(owner.user / f"{name}.txt"), content="clay") for name in "ab"]
    model.script(
        "Seen.", files, call("clarify", question="In this order?\n1. Dry\n2. Fire", choices=["Sure"])
    )
    page.visit("chat")
    log, box = page.get_by_role("log"), page.get_by_label("Message", exact=True)
    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['\\ufeffa,b\\r\\n'], 'a.csv')); return d }"
    )
    log.dispatch_event("drop", {"dataTransfer": dropped})
    expect(box).to_have_value("@file:received/1-a.csv ")
    for again in (True, False):
        page.locator("input[type=file]").set_input_files(
            {"name": "p.png", "mimeType": "image/png", "buffer": PIXEL}
        )
        button(page, "p.png").click(trial=not again)
    height = box.bounding_box()["height"]
    box.press_sequentially("Sum it")
    page.keyboard.insert_text(" up" * 90)
    assert box.bounding_box()["height"] > height
    box.press("Enter")
    expect(log.get_by_role("img", name="Attachment 1")).to_be_visible()
    expect(page.get_by_role("complementary").get_by_role("listitem")).to_have_text([re.compile("^Sum it up")])
    expect(log).to_contain_text("Seen.")

    say(page, "Write both")
    expect(button(page, "Approve")).to_have_count(2)
    expect(page.get_by_role("complementary").locator(".badge")).to_have_text(["waiting"])
    expect(page.get_by_role("button", name="Always allow changing")).to_have_count(2)
    button(page, "Approve").first.click()
    expect(button(page, "Approve")).to_have_count(1)
    page.evaluate("document.querySelector('.request .primary').id = 'second'")
    under_the_finger = """() => {
      const { x, y, width, height } = second.getBoundingClientRect();
      return document.elementFromPoint(x + width / 2, y + height / 2) === second;
    }"""
    page.wait_for_function(under_the_finger)
    assert page.evaluate(f"() => {{ second.click(); return ({under_the_finger})() }}") is False
    question = page.get_by_role("article").filter(has_text="In this order?")
    expect(question).to_contain_text("2. Fire")
    expect(question.get_by_role("button")).to_have_text(["Sure", "Answer"])
    say(page, "/stop")

    button(page, "Files").click()
    for name in ("received", "1-a.csv"):
        page.get_by_role("region", name="Files").get_by_role("button", name=name).click()
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_bytes() == b"\xef\xbb\xbfa,b\r\n"
    button(page, "Close the files").click()

    button(page, "Change this conversation").click()
    page.get_by_label("Name").fill("Sums")
    button(page, "Rename").click()
    expect(page.get_by_role("complementary")).to_contain_text("Sums")
    page.get_by_label("Search conversations").fill("write both")
    page.get_by_role("complementary").get_by_role("button", name="Write both").first.click()
    expect(log.locator("[data-sought]")).to_have_text("Write both")
    for name in ("Change this conversation", "Delete it", "Delete it for good"):
        button(page, name).click()
    until(lambda: owner.json("sessions", "list") == [])
    assert owner.json("recall", "write both") == []


def test_a_room_is_changed_and_its_request_is_answered_in_it(page, owner, model):
    owner.run("profile", "create", "coach", "--no-command")
    counts = (call("terminal", command=f"echo {number}", network=True) for number in (47, 48))
    model.script(fail(401, "No such glaze"), *counts, "Counted.", "Here.")
    owner.run("-p", "coach", "chat", "-q", "Of quinces", status=1)
    page.visit("chat")
    log, listed = page.get_by_role("log"), page.get_by_role("complementary")
    listed.get_by_role("button", name=re.compile("Of quinces.*coach")).click()
    expect(log).to_contain_text(re.compile("Of quinces.*No such glaze.*Try again"))
    page.get_by_label("New room").fill("studio")
    page.keyboard.press("Enter")
    expect(page.get_by_placeholder("Message #studio")).to_be_visible()
    say(page, "@coach count them")
    expect(page.locator(".count")).to_have_text("1")
    expect(listed.get_by_role("button", name="studio waiting", exact=True)).to_be_visible()
    button(log, "Approve").click()
    expect(log.get_by_role("article")).to_contain_text("echo 48")
    say(page, "yes")
    expect(log).to_contain_text("Counted.")
    say(page, "@Hestia are you there?")
    expect(log).to_contain_text("Here.")
    page.get_by_label("New room").fill("Studio")
    page.keyboard.press("Enter")
    expect(page.locator(".toast.error")).to_contain_text("exists already")

    button(page, "Change this room").click()
    button(page, "Take out coach").click()
    page.get_by_label("Name").fill("shed")
    button(page, "Rename").click()
    expect(page.get_by_placeholder("Message #shed")).to_be_visible()
    assert owner.json("room", "list") == [{"name": "shed", "members": ["default"]}]
    for name in ("Change this room", "Delete it", "Delete it for good"):
        button(page, name).click()
    until(lambda: owner.json("room", "list") == [])
