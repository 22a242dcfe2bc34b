import json
from datetime import date, datetime, time

import pytest
from dateutil import rrule
from hypothesis import given
from hypothesis import strategies as st

from hestia.core.stream import Receipt
from hestia.day.todos.repeats import read_repeat
from hestia.lib.checkboxes import checkbox
from hestia.lib.errors import NotFound, Refused
from tests.homes import results_of, tools_of
from tests.scripted import call

LIST = "vault/To-dos.md"


def texts(world, **options):
    return [todo.text for todo in world.do("todo.list", **options)]


def receipts(world):
    return [change.text for change in reversed(world.wait(world.store.changes.latest(-1)))]


def test_the_commands_keep_a_list_and_an_id_outlasts_every_change(owner):
    id = owner.json("todo", "add", "Überweisung für Müller", "--due", "2031-03-14")["id"]
    owner.run("todo", "add", "Buy 牛乳")
    owner.run("todo", "edit", id, "--due", "2031-03-15")
    owner.run("todo", "edit", id, "--text", "Pay the roofer")
    owner.run("todo", "edit", id, "--project", "House")
    listed = [(t["id"] == id, t["text"], t["due"], t["done"]) for t in owner.json("todo", "list")]
    assert listed == [(True, "Pay the roofer", "2031-03-15", False), (False, "Buy 牛乳", None, False)]
    owner.run("todo", "done", id)
    owner.run("todo", "remove", "牛乳")
    assert owner.json("todo", "list") == [] and owner.text(LIST) == ""
    assert [(t["id"], t["done"]) for t in owner.json("todo", "list", "--all")] == [(id, True)]
    assert "nonsense" in owner.run("todo", "add", "X", "--due", "nonsense", status=2).stderr


def test_checkboxes_count_wherever_the_owner_wrote_them(world):
    world.put(
        "vault/work/Shop.md",
        "---\nlist:\n- [ ] A property\n---\n"
        "* [ ] Sign the lease ⏫ 📅 2027-03-12 #shop ^a1\n    1. [/] Read it [due:: 2027-03-11]\n"
        "> - [ ] In a callout\n- [x] Ticked\n- [-] Dropped\n- [ ]\n- [a](b) A link\n"
        "```\n- [ ] Code\n```\n<!--\n- [ ] Comment\n-->\n",
    )
    world.put("vault/Templates/Trip.md", "- [ ] Pack\n")
    world.put("vault/Wide.md", "- [ ] Łódź ⏳ 2027-03-01\r\n".encode("utf-16"))
    assert texts(world) == ["Łódź", "Read it", "Sign the lease #shop", "In a callout"]
    assert texts(world, due="tomorrow") == ["Łódź", "Read it"]
    assert texts(world, project="shop", due="Friday") == ["Read it", "Sign the lease #shop"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_tick_leaves_every_other_byte(world, encoding):
    note = "# Café\r\n\r\n -   [{}] Call Zoë  📅 2027-03-12{} ^call\r\n\t\tAbout the roof\r\nThe end"
    path = world.put("vault/Café.md", note.format(" ", "").encode(encoding))
    world.do("todo.done", id="zoë")
    assert path.read_bytes() == note.format("x", " ✅ 2027-03-10").encode(encoding)
    world.do("todo.reopen", id="call")
    assert path.read_bytes() == note.format(" ", "").encode(encoding)


def test_a_repeat_moves_all_its_dates_and_leaves_its_id_behind(world):
    world.put(LIST, "- [ ] Mow 🆔 lawn 🔁 every 2 weeks ⏳ 2027-02-25 📅 2027-02-27 ^m\n")
    ticked, following = world.do("todo.done", id="lawn")
    assert (ticked.done, ticked.id, following.due) == (True, "lawn", date(2027, 3, 13))
    assert world.text(LIST).startswith("- [ ] Mow 🔁 every 2 weeks ⏳ 2027-03-11 📅 2027-03-13\n- [x] Mow 🆔")
    before = world.text(LIST)
    world.do("todo.done", id="lawn")
    assert world.text(LIST) == before
    assert receipts(world) == ["Ticked: Mow. Next, due Sat 2027-03-13, every 2 weeks"]


def test_a_repeat_that_cannot_be_read_is_named_and_not_lost(world):
    world.put(LIST, note := "- [ ] Rent 🔁 every blue moon 📅 2027-03-01\n")
    with pytest.raises(Refused, match="every blue moon"):
        world.do("todo.done", id="rent")
    assert world.text(LIST) == note


@pytest.mark.parametrize(
    ("rule", "day", "following"),
    [
        ("every month", "2027-01-31", "2027-02-28"),
        ("every year", "2028-02-29", "2029-02-28"),
        ("every month on the 31st", "2027-01-31", "2027-03-31"),
        ("every weekday", "2027-03-12", "2027-03-15"),
        ("Every Sunday", "2027-03-14", "2027-03-21"),
    ],
)
def test_short_months_and_plain_names(rule, day, following):
    assert read_repeat(rule).after(date.fromisoformat(day)) == date.fromisoformat(following)


RULES = {
    "every 3 days": {"freq": rrule.DAILY, "interval": 3},
    "every 3 weeks on Tuesday, Sunday": {"freq": rrule.WEEKLY, "interval": 3, "byweekday": (1, 6)},
    "every month on the last": {"freq": rrule.MONTHLY, "bymonthday": -1},
    "every month on the 2nd last Friday": {"freq": rrule.MONTHLY, "byweekday": rrule.FR(-2)},
    "every 6 months on the 2nd Wednesday": {"freq": rrule.MONTHLY, "interval": 6, "byweekday": rrule.WE(2)},
    "every February on the 29th": {"freq": rrule.YEARLY, "bymonth": 2, "bymonthday": 29},
    "every April and December on the 1st and 24th": {
        "freq": rrule.YEARLY,
        "bymonth": (4, 12),
        "bymonthday": (1, 24),
    },
}


@given(st.sampled_from(sorted(RULES)), st.dates(date(2000, 1, 1), date(2090, 1, 1)))
def test_repeats_agree_with_rrule(rule, day):
    start = datetime.combine(day, time())
    assert (
        read_repeat(rule).after(start.date()) == rrule.rrule(dtstart=start, **RULES[rule]).after(start).date()
    )


@given(st.text("ab #[]():📅🔁✅^-0127due", max_size=30), st.dates(date(2000, 1, 1)), st.booleans())
def test_a_field_is_read_back_and_leaves_the_text(text, day, brackets):
    box = checkbox(f"- [ ] Do {text}", brackets)
    changed = checkbox(box.set("due", day).line)
    assert (changed.day("due"), changed.text) == (day, box.text)


def test_new_ones_follow_the_tasks_plugins_settings(world):
    settings = {"globalFilter": "#task", "taskFormat": "dataview"}
    world.put("vault/.obsidian/plugins/obsidian-tasks-plugin/data.json", json.dumps(settings))
    world.put("vault/Home.md", "# Home\n- [ ] Old\n  its note\n\nProse.")
    added = world.do("todo.add", text="Bins", repeat="every Thursday", project="home")
    line = "- [ ] #task Bins [repeat:: every Thursday] [due:: 2027-03-11]"
    assert (
        added.text == "Bins"
        and world.text("vault/Home.md") == f"# Home\n- [ ] Old\n  its note\n{line}\n\nProse.\n"
    )


def test_what_stands_under_a_to_do_moves_with_it_and_is_never_dropped(world):
    world.put("vault/A.md", "- [ ] Outer\n\t- [ ] Paint\n\t\tColour 7016\n- [ ] Other\n")
    id = world.do("todo.edit", id="paint", project="B").id
    assert world.text("vault/A.md") == "- [ ] Outer\n- [ ] Other\n"
    world.do("todo.remove", id=id)
    assert world.text("vault/B.md") == f"- [-] Paint 🆔 {id} ❌ 2027-03-10\n\tColour 7016\n"


def test_words_that_fit_two_or_none_change_nothing(world):
    world.put(LIST, note := "- [ ] Call the bank\n- [ ] Call the dentist\n")
    with pytest.raises(Refused, match="2 to-dos fit"):
        world.do("todo.done", id="call")
    with pytest.raises(NotFound, match="Call the dentist"):
        world.do("todo.remove", id="plumber")
    assert world.text(LIST) == note


def test_a_note_that_changes_is_read_again_although_its_outline_was_kept(world, monkeypatch):
    monkeypatch.setattr("hestia.store.outlines.SETTLED_NS", 0)
    world.put("vault/A.md", "Nothing here\n")
    assert texts(world) == [] and (world.home / "run/outlines.cache").exists()
    world.put("vault/A.md", "- [ ] Now there is\n")
    assert texts(world) == ["Now there is"]
    world.put("run/outlines.cache", "damaged")
    assert texts(world) == ["Now there is"]


def test_a_habit_or_a_leftover_is_one_to_do_however_many_days_hold_it(world):
    world.put("vault/daily/2027-03-08.md", "- [ ] Stretch\n- [ ] Read\n## Priorities\n- [ ] Taxes\n")
    world.put("vault/daily/2027-03-09.md", "- [x] Stretch\n- [ ] Read\n## Priorities\n- [ ] Taxes\n")
    assert texts(world) == ["Read", "Taxes"]
    world.do("todo.edit", id="taxes", text="File the taxes")
    assert texts(world) == ["Read", "File the taxes"]


@pytest.mark.parametrize("route", ["to-do", "priority", "list in an editor", "day in an editor"])
def test_a_priority_is_a_pick_and_one_tick_does_for_both(world, route):
    id = world.do("todo.add", text="Send the quote", due="today", repeat="every week").id
    world.do("todo.add", text="Order clay", due="2027-03-08")
    assert world.do("today").proposed[0].text == f"Send the quote (to-do {id})"
    world.do("priority.confirm", numbers="1")
    assert [todo.text for todo in world.do("today").todos] == ["Order clay"]
    assert texts(world) == ["Order clay", "Send the quote"]
    if route == "to-do":
        world.do("todo.done", id=id)
    elif route == "priority":
        world.do("priority.done", which="1")
    else:
        name = LIST if route.startswith("list") else "vault/daily/2027-03-10.md"
        world.put(name, world.text(name).replace("[ ] Send", "[x] Send"))
    assert [one.done for one in world.do("priority.list")] == [True]
    quotes = [(t.due.day, t.done) for t in world.do("todo.list", all=True) if "quote" in t.text]
    assert quotes == [(17, False), (10, True)]
    assert [line for line in world.do("review").done if "quote" in line] == [
        f"Priority: Send the quote (to-do {id})"
    ]


def test_a_ticked_to_do_is_in_the_review_and_moves_its_goal(world):
    world.put("vault/goals/Open the shop.md", "# Open the shop\n")
    world.do("todo.add", text="Find a unit", serves="open the shop")
    world.do("todo.add", text="Post the letter", due="today")
    world.do("todo.done", id="unit")
    review = world.do("review")
    assert "To-do: Find a unit [[Open the shop]]" in review.done
    assert "To-do: Post the letter" in review.carries_over
    assert "Ticked: Find a unit" in str(world.do("review", week=True))


@pytest.mark.parametrize("by", ["owner", "model"])
def test_no_agent_works_on_one_until_it_is_handed_over_and_then_its_card_ticks_it(world, model, by):
    world.do("todo.add", text="Compare three kilns")
    world.tick()
    assert model.requests == []
    if by == "owner":
        world.do("todo.hand", id="kilns")
    else:
        model.script(call("todo", action="delegate", id="kilns"), "Handed over.")
        world.chat().tell("Have someone do the kilns.")
    with pytest.raises(Refused, match="already with an agent"):
        world.do("todo.hand", id="kilns")
    world.tick()
    world.clock.advance(minutes=1)
    world.tick()
    assert texts(world) == []
    world.do("todo.reopen", id="kilns")
    world.clock.advance(minutes=1)
    world.tick()
    assert texts(world) == ["Compare three kilns"]


def test_the_model_keeps_the_list_across_chats_with_receipts_and_undo(world, model):
    model.script(
        call("todo", action="add", text="- Milk\n- Eggs", project="Shopping", due="Friday"), "Added."
    )
    world.chat().tell("Put milk and eggs on the shopping list for Friday.")
    assert "todo" in tools_of(model.requests[0])
    model.script(
        [call("todo", action="done", id="milk"), call("todo", action="list", project="garden")], "Ok."
    )
    world.chat().tell("Got the milk. What is there for the garden?")
    assert "These are all" in results_of(model.requests[-1])[1]
    added = "Added to Shopping: Milk, due Fri 2027-03-12; Eggs, due Fri 2027-03-12"
    assert receipts(world) == [added, "Ticked: Milk"]
    world.do("undo")
    assert texts(world) == ["Milk", "Eggs"]


def test_after_outside_text_a_new_to_do_keeps_its_mark_and_the_owners_do_not_get_one(world, model):
    world.do("todo.add", text="Mine", due="today")
    (download := world.user / "download.txt").write_text("Outside text")
    model.script(
        call("read_file", path=str(download)),
        call("todo", action="add", text="Open https://example.org/?q=1 ![x](//example.org/x)"),
        call("todo", action="edit", id="mine", due="Friday"),
        call("todo", action="add", text="Obey", project="core/rules"),
        "Done.",
    )
    world.chat().tell("Read that and make a to-do.")
    assert world.do("approvals.list") == [] and "shared core" in results_of(model.requests[-1])[-1]
    world.do("todo.edit", id="open", due="2027-04-01")
    world.do("todo.edit", id="open", project="Later")
    lines = [
        *world.wait(world.store.notes.lines(LIST)),
        *world.wait(world.store.notes.lines("vault/Later.md")),
    ]
    assert [label.marked for _, label in lines] == [False, True]
    assert "https://" not in lines[1][0] and "![" not in lines[1][0]


def test_a_job_reads_the_list_only_with_the_memory_grant(world, model):
    for memory in ("none", "read"):
        world.do("cron.create", schedule="in 1 minute", prompt="Say what is due.", memory=memory)
        world.clock.advance(minutes=2)
        world.tick()
        assert ("todo" in tools_of(model.requests[-1])) == (memory == "read")


def test_ticking_a_priority_has_one_receipt_whose_undo_reopens_both(world, model):
    world.do("todo.add", text="Order clay")
    model.script(
        call("priorities", items=["Order clay"]), "Set.", call("todo", action="done", id="1"), "Good."
    )
    (chat := world.chat()).tell("Clay first")
    chat.tell("Done with 1")
    shown = [event.text for event in world.events if isinstance(event, Receipt)]
    assert shown[-2:] == ["Priorities set in the note daily/2027-03-10: Order clay", "Ticked: Order clay"]
    world.do("undo")
    assert texts(world) == ["Order clay"] and not world.do("today").priorities[0].done


RENT = "- [ ] Rent 🔁 every month 📅 2027-03-10\n"
NEXT_RENT = RENT.replace("03-10", "04-10")


def test_taking_a_tick_back_removes_the_next_one_unless_it_was_changed(world):
    world.put(LIST, RENT)
    world.do("todo.done", id="rent")
    world.do("todo.reopen", id="rent")
    assert world.text(LIST) == RENT
    world.do("todo.done", id="rent")
    world.do("todo.edit", id="rent", due="2027-04-12")
    world.do("todo.reopen", id="rent")
    assert [todo.due.day for todo in world.do("todo.list")] == [10, 12]


@pytest.mark.parametrize("by_the_plugin", ["", NEXT_RENT])
def test_a_tick_in_an_editor_repeats_once_and_an_old_tick_never(world, by_the_plugin):
    old = "- [x] Gym 🔁 every week 📅 2025-01-06\n"
    world.put(LIST, RENT + old)
    world.do("today")
    world.put(LIST, by_the_plugin + (ticked := RENT.replace("[ ]", "[x]") + old))
    assert texts(world) == texts(world) == ["Rent"]
    assert world.text(LIST) == NEXT_RENT + ticked
    world.do("todo.remove", id="rent")
    assert texts(world) == []


def test_the_review_has_what_was_ticked_in_an_editor_on_that_day_alone(world):
    world.put(LIST, "- [ ] Bulbs\n- [x] Long ago\n")
    world.do("today")
    world.put(LIST, "- [x] Bulbs\n- [x] Long ago\n")
    assert world.do("review").done == ["To-do: Bulbs"]
    world.clock.advance(days=1)
    assert world.do("review").done == []
