"""Today, the inbox, the board, schedules and caps, as an owner works with them."""

import json
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import apsw
import pytest

from tests.day.test_brief import brief
from tests.homes import is_judge, until
from tests.interfaces.dashboard.test_pages import button
from tests.interfaces.dashboard.test_setting_up import region

expect = pytest.importorskip("playwright.sync_api").expect


def test_results_are_answered_in_place_and_only_those_shown_are_marked(page, owner, model):
    (owner.work / "orders.csv").write_text("bowl,3\n")
    model.script("Three orders, in orders.csv.", "The bowls.")
    job = owner.json("cron", "create", "every day at 7am", "Orders", "--tz", "Asia/Tokyo")["id"]
    owner.run("cron", "run", job)
    inbox = region(page, "Inbox")
    expect(inbox.get_by_role("link", name="Its conversation")).to_be_visible()
    button(inbox, "orders.csv").click()
    expect(page.get_by_role("dialog")).to_contain_text("bowl")
    page.keyboard.press("Escape")
    inbox.get_by_label("Reply").fill("Which is the largest?")
    button(inbox, "Send").click()
    expect(inbox).to_contain_text("The bowls.")
    assert any("Three orders" in str(one) and "largest" in str(one) for one in model.requests)

    database = apsw.Connection(str(owner.home / "hestia.db"))
    database.set_busy_timeout(10_000)
    for number in range(14):
        letter = {"title": f"Note {number}", "text": "Store one with: hestia secrets set KEY", "to": "inbox"}
        sql = "INSERT INTO inbox (profile, time, letter) SELECT profile, time, ? FROM inbox LIMIT 1"
        database.execute(sql, (json.dumps(letter),))
    database.close()
    expect(button(inbox, "Show more (9 new)")).to_be_visible()
    button(inbox, "Mark 5 as read").click()
    until(lambda: len(owner.json("inbox", "--new", "--peek")) == 9)
    page.visit("today/inbox")
    page.get_by_role("link", name="Settings → Keys and extras").first.click()
    expect(button(page, "Store the key")).to_be_visible()

    page.visit("schedules")
    expect(region(page, "Jobs")).to_contain_text("07:00 (Asia/Tokyo)")
    expect(region(page, "Jobs")).not_to_contain_text("next To")
    button(page, "Edit Orders").click()
    page.get_by_role("dialog").get_by_label("When").fill("every day at 8am")
    button(page, "Save").click()
    expect(region(page, "Jobs")).to_contain_text("08:00 (Asia/Tokyo)")
    page.visit("today/week")
    button(page, "The week after").click()
    expect(region(page, "Today")).to_have_count(0)
    expect(page.get_by_role("link", name="Orders")).to_have_count(7)
    page.visit("schedules")
    button(page, "Remove Orders").click()
    button(page, "Remove").click()
    page.visit("usage")
    expect(region(page, "By job")).to_contain_text("Orders (removed)")
    unpriced = region(page, "Price of custom:m")
    expect(unpriced).to_contain_text("No cap in dollars stops it")
    expect(page.get_by_label("A day, in dollars")).to_have_attribute("required", "")
    page.visit("today")
    region(page, "Spent today").get_by_text("Set its price").click()
    page.get_by_label("million tokens in").fill("1")
    page.get_by_label("For a million out").fill("2")
    button(page, "Save its price").click()
    expect(page.get_by_text("now counts at $1 in and $2 out")).to_be_visible()
    expect(unpriced).to_have_count(0)
    owner.ask("Now at a price")
    owner.run("config", "set", "budget.daily_usd", "0.000001")
    expect(region(page, "Spent today")).to_contain_text("The cap is reached")


def test_cards_are_chained_edited_archived_and_reopened_and_a_goal_is_resumed(page, owner, model):
    first = owner.json("kanban", "create", "Buy clay", "--blocked", "Which shop?")["id"]
    page.visit("board")
    button(page, "New card").click()
    page.get_by_label("Title").fill("Throw bowls")
    page.keyboard.press("Escape")
    button(page, "New card").click()
    expect(page.get_by_label("Title")).to_have_value("Throw bowls")
    page.get_by_label("Wait for").select_option(first)
    button(page, "Add the card").click()
    region(page, "To do").get_by_text("Throw bowls").click()
    button(page, "Edit").click()
    page.get_by_label("Title").fill("Throw six bowls")
    page.get_by_label("Due").fill("2040-05-04 17:00")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("4 May 2040 17:00")

    page.visit("today")
    page.get_by_label("What it needs to go on").fill("The one by the bridge")
    button(page, "Unblock").click()
    page.visit("board")
    region(page, "Done").get_by_text("Throw six bowls").click()
    assert not [one for one in owner.json("inbox", "--new", "--peek") if "Waiting" in one["title"]]
    button(page.get_by_role("dialog"), "Archive").click()
    button(page, "Archive it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    button(page, "Archive").click()
    region(page, "Archived").get_by_text("Throw six bowls").click()
    page.get_by_label("What is missing").fill("And a jug")
    button(page, "Reopen").click()
    until(lambda: any("And a jug" in str(request) for request in model.requests))

    goal = owner.json("goals", "create", "Glaze them max turns: 1")["id"]
    page.visit("today")
    expect(button(page, "Resume")).to_be_visible()
    judged = sum(map(is_judge, model.requests))
    button(page, "Resume").click()
    until(lambda: sum(map(is_judge, model.requests)) > judged)
    owner.run("kanban", "archive", goal)
    button(page, "Show finished").click()
    expect(region(page, "Goals")).to_contain_text("Glaze them")


@pytest.fixture
def leftovers(owner):
    yesterday = datetime.now(ZoneInfo("Europe/Paris")) - timedelta(days=1, hours=4)
    boxes = "".join(f"- [ ] Leftover {name}\n" for name in "ABCDEF")
    owner.put(f"vault/daily/{yesterday:%Y-%m-%d}.md", f"## Priorities\n{boxes}")


def test_the_day_is_briefed_a_proposal_rejected_a_leftover_ticked_and_tags_do_not_overlap(
    leftovers, page, owner, model
):
    model.aside = brief(1, 2, 3)
    button(page, "Brief me").click()
    expect(region(page, "Brief")).to_contain_text("A light day.")
    page.reload()
    expect(region(page, "Brief")).to_contain_text("A light day.")

    priorities = region(page, "Priorities")
    second_tap = "one => { one.click(); return getComputedStyle(one).pointerEvents }"
    assert button(page, "Reject Leftover A").evaluate(second_tap) == "none"
    expect(priorities).not_to_contain_text("Leftover A")
    button(page, "Reject Leftover F").click()
    expect(priorities).not_to_contain_text("Leftover F")
    proposed = priorities.get_by_role("listitem").filter(has_text="proposed")
    expect(proposed).to_have_text([re.compile("Leftover B"), re.compile("Leftover C")])
    region(page, "Priorities").get_by_role("checkbox").first.click()
    expect(region(page, "Priorities").get_by_role("checkbox", checked=True)).to_have_count(1)

    for name in ("researcher", "bookkeeper", "copywriter", "translator"):
        (owner.home / "profiles" / name).mkdir(parents=True)
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(reduced_motion="reduce")
    page.visit("team")
    expect(page.locator(".tags a[style]")).to_have_count(5)
    boxes = [tag.bounding_box() for tag in page.locator(".tags a").all()]

    def apart(one, other):
        return one["x"] + one["width"] <= other["x"] or one["y"] + one["height"] <= other["y"]

    assert all(apart(a, b) or apart(b, a) for at, a in enumerate(boxes) for b in boxes[:at])
