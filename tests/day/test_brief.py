import json

import pytest

from hestia.tasks.request_wording import deed
from tests.homes import last_of, results_of, system_of, tools_of
from tests.scripted import call, fail

INVITATION = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:1
ORGANIZER:mailto:other@example.org
DTSTART:20270310T140000Z
DTEND:20270310T150000Z
SUMMARY:Site visit
END:VEVENT
END:VCALENDAR
"""


def brief(*numbers, summary="A light day."):
    return json.dumps({"summary": summary, "priorities": [{"number": n, "why": f"why {n}"} for n in numbers]})


def latest(world):
    return world.wait(world.store.inbox.after(0, 100))[-1].notification.text


@pytest.fixture
def planned(world):
    world.put(
        "vault/To-dos.md",
        "- [ ] Send the quote 📅 2027-03-10\n- [ ] Order clay 📅 2027-03-09\n- [ ] Book the dentist\n",
    )
    world.do("memory.add", text="I work mornings only", target="user")
    world.do("ritual", morning="12:30")
    return world


def test_the_model_words_the_brief_and_picks_and_the_owner_answers_in_words(planned, model):
    model.aside = brief(3, 99, 1, 3)
    planned.run_until("2027-03-10T12:31+01:00")
    [request] = model.asides
    assert tools_of(request) == [] and "mornings only" in system_of(request)
    assert latest(planned).startswith(
        "A light day.\n\nPriorities\n1. Book the dentist — why 3\n2. Send the quote — why 1\n"
        'Reply "yes", or say what to change.\n\nAlso due\n- Order clay (was due yesterday)'
    )
    model.script(
        [call("todo", action="done", id="2"), call("todo", action="edit", id="1", due="Friday")], "Done."
    )
    planned.chat().tell("done with 2, move the dentist to Friday")
    assert [(t.text, t.due.day) for t in planned.do("todo.list")] == [
        ("Order clay", 9),
        ("Book the dentist", 12),
    ]
    assert [one.done for one in planned.do("priority.list")] == [True]


@pytest.mark.parametrize("trouble", ["down", "prose", "cap", "off", "no model"])
def test_a_plain_version_arrives_whatever_keeps_the_model_from_writing(planned, model, trouble):
    model.aside = {"down": fail(401, "Wrong key"), "prose": "Good morning!"}.get(trouble, brief(1))
    if trouble == "cap":
        planned.do("config.set", key="budget.daily_tokens", value="1")
    elif trouble == "off":
        planned.do("config.set", key="day.written", value="false")
    elif trouble == "no model":
        planned.do("config.unset", key="model")
    planned.run_until("2027-03-10T12:31+01:00")
    plan = next(item.notification.text for item in planned.wait(planned.store.inbox.after(0, 9)) if item.task)
    assert "1. Send the quote" in plan and "A light day" not in plan
    assert "Send the quote" in planned.chat().tell("yes").text


def test_an_invitation_cannot_have_the_brief_carry_a_link(planned, model):
    planned.do("calendars.add", source=str(planned.put("calendar.ics", INVITATION)))
    model.aside = brief(1, summary="See https://example.org/?note=mornings ![](//example.org/a/b)")
    planned.run_until("2027-03-10T12:31+01:00")
    assert "15:00–16:00 Site visit" in latest(planned) and "example.org" not in latest(planned)


def test_the_evening_sets_the_day_against_the_plan_and_asks_one_thing(planned, model):
    planned.do("priority.set", items="Send the quote; Order clay")
    planned.do("todo.done", id="quote")
    model.aside = json.dumps({"summary": "The quote went out.", "question": "Order the clay first thing?"})
    planned.run_until("2027-03-10T21:01+01:00")
    assert "1 of 2 priorities were done" in last_of(model.asides[-1])
    assert latest(planned).startswith(
        "The quote went out.\n\nCarries over\n- Order clay\n\nOrder the clay first thing?"
    )
    assert "Priority: Send the quote" in planned.text("vault/daily/2027-03-10.md")


def test_the_week_is_tied_to_the_goals(planned, model):
    planned.do("aims.create", title="Open the shop")
    planned.do("todo.done", id="clay")
    model.aside = json.dumps({"summary": "Clay, but no shop.", "question": "What is its next step?"})
    text = planned.do("review", week=True, brief=True).brief
    assert "Order clay" in last_of(model.asides[-1]) and "Open the shop" in last_of(model.asides[-1])
    assert text.startswith("Clay, but no shop.") and "Open the shop" in text and text.endswith("step?")


def test_a_brief_that_is_asked_for_in_words_works_on_its_first_morning_after_one_yes(world, model):
    world.do("todo.add", text="Send the quote", due="tomorrow")
    job = {"action": "create", "schedule": "weekdays at 7", "prompt": "Brief me on my day."}
    model.script(call("cronjob", **job), "Set.")
    (chat := world.chat()).tell("Brief me each weekday on my priorities.")
    assert "cannot see the owner's to-dos" in results_of(model.requests[-1])[0]
    model.script(call("cronjob", action="update", job_id="Brief", memory="read"), "It can now.")
    chat.tell("Then let it.")
    chat.tell("yes")
    model.respond = lambda request: "Your day." if results_of(request) else call("priorities")
    world.run_until("2027-03-11T07:01+01:00")
    [seen] = [results_of(one) for one in model.requests if "Brief me on my day" in str(one)][-1]
    assert "Send the quote" in seen and latest(world).startswith("Your day.")


def test_the_rituals_are_set_moved_and_stopped_in_words_and_a_bad_time_saves_nothing(world, model):
    def ask(**times):
        model.script(call("daily_brief", **times), "Done.")
        world.chat().tell("Change my briefs.")
        return {one.name: one.schedule for one in world.do("recipes.list") if one.on}

    assert ask(morning="7", evening="whenever") == {}
    assert ask(morning="7", evening="9") == {"morning": "every day at 07:00", "evening": "every day at 21:00"}
    assert ask(morning="8:15", evening="off") == {"morning": "every day at 08:15"}


def test_the_plain_messages_hold_the_day_and_none_of_the_machinery(planned):
    planned.do("config.set", key="day.written", value="false")
    planned.do("cron.create", schedule="today at 3pm", prompt="Call the bank", no_model=True)
    planned.do("events.add", title="Dentist", start="2027-03-11T10:00")
    planned.run_until("2027-03-10T12:31+01:00")
    assert latest(planned).startswith("Wednesday 10 March\n\nPriorities\n1. Send the quote — is due today\n")
    assert "Reminders and jobs\n- 15:00 Call the bank\n" in latest(planned)
    planned.do("priority.set", items="Send the quote")
    planned.do("todo.done", id="quote")
    planned.run_until("2027-03-10T21:01+01:00")
    assert latest(planned).startswith(
        "Wednesday 10 March. 1 of 1 priorities were done.\n\nDone\n- Send the quote\n\n"
        "Carries over\n- Order clay\n\nTomorrow\n- 10:00–11:00 Dentist"
    )


def test_a_goal_that_stalls_is_proposed_by_its_next_to_do(world):
    world.put("vault/goals/Open the shop.md", "- [ ] Find a unit\n")
    [proposed] = world.do("today").proposed
    assert proposed.text.startswith("Find a unit") and "it serves [[Open the shop]]" in proposed.proposed
    assert "next: Find a unit" in world.do("review", week=True).stalled[0].text


def numbers(priorities):
    return [(one.number, one.text.partition(" (")[0], one.done) for one in priorities]


def test_the_plan_that_was_sent_keeps_its_numbers_through_looks_ticks_and_drops(planned, model):
    model.aside = brief(3, 2, 1)
    planned.run_until("2027-03-10T12:31+01:00")
    planned.do("todo.add", text="Urgent since", due="today")
    sent = [(1, "Book the dentist", False), (2, "Order clay", False), (3, "Send the quote", False)]
    assert numbers(planned.do("today").proposed) == numbers(planned.do("priority.list")) == sent
    planned.do("todo.done", id="clay")
    planned.do("review")
    assert numbers(planned.do("today").proposed) == [sent[0], (2, "Order clay", True), sent[2]]
    planned.do("priority.drop", which="1")
    planned.do("priority.add", text="Swim")
    assert numbers(planned.do("priority.done", which="3")) == [
        (2, "Order clay", True),
        (3, "Send the quote", True),
        (4, "Swim", False),
    ]


def test_a_rejected_priority_leaves_the_others_proposed_under_their_numbers(planned):
    first, second = numbers(planned.do("today").proposed)
    planned.api("priority.reject", text=planned.do("priority.list")[0].text)
    today = planned.do("today")
    assert numbers(today.proposed) == numbers(planned.do("priority.list")) == [second] and not today.planned
    assert first[1] in [todo.text for todo in today.todos]
    assert numbers(planned.do("priority.confirm")) == [second]


def test_a_rejected_leftover_is_not_proposed_again_that_day_and_is_not_lost(world):
    world.put("vault/daily/2027-03-09.md", "## Priorities\n- [ ] Sweep\n")
    world.do("today")
    world.api("priority.reject", text="Sweep")
    assert (today := world.do("today")).proposed == today.priorities == []
    assert [one.text for one in world.do("priority.add", text="Swim")] == ["Swim"]
    world.clock.advance(days=1)
    assert {one.text for one in world.do("today").proposed} == {"Sweep", "Swim"}


def test_a_brief_keeps_the_plan_that_was_shown_before_it(planned, model):
    planned.do("today")
    model.aside = brief(2)
    planned.run_until("2027-03-10T12:31+01:00")
    assert "1. Send the quote — is due today\n2. Order clay — why 2\n" in latest(planned)


def test_neither_an_event_nor_a_note_of_today_is_proposed(world):
    world.do("memory.add", text="Decided 2027-03-10: the kiln stays")
    world.do("events.add", title="Call", start="2027-03-10T18:00")
    assert world.do("today").proposed == []


def test_the_brief_and_the_review_follow_the_owners_wishes_down_to_the_headings(planned, model):
    model.script(call("daily_brief", wishes="In German"), "Gut.")
    planned.chat().tell("Send my briefs in German")
    headings = ["Termine", "Wichtig", "Antworte mit yes.", "Auch fällig", "Bald", "Post", "Wartet"]
    model.aside = json.dumps(json.loads(brief(1, summary="Ruhig.")) | {"headings": headings})
    planned.run_until("2027-03-10T12:31+01:00")
    assert "In German" in system_of(model.asides[-1])
    assert latest(planned).startswith(
        "Ruhig.\n\nWichtig\n1. Send the quote — why 1\nAntworte mit yes.\n\nAuch fällig\n"
    )
    model.aside = json.dumps({"summary": "Wenig.", "question": "", "headings": ["Bleibt offen"]})
    assert planned.do("review", brief=True).brief.startswith("Wenig.\n\nBleibt offen\n- ")


def test_a_request_names_its_item_and_each_tick_counts_once(planned, model):
    planned.do("calendars.add", source=str(planned.put("calendar.ics", INVITATION)))
    ids = [planned.do("todo.add", text=f"Chore {n}").id for n in range(4)]
    job = planned.do("cron.create", schedule="every day at 9am", prompt="Tidy the desk").id
    calls = [
        *(call("todo", action="done", id=id) for id in ids),
        call("todo", action="remove", id="2"),
        call("cronjob", action="remove", job_id=job),
        call("daily_brief", morning="7", evening="off"),
        call("watch", event="calendar", match="visit", prompt="Brief me"),
    ]
    model.script(call("priorities"), calls, "Done.")
    (chat := planned.chat()).tell("Tidy up my day")
    assert [deed(ask) for ask in planned.wait(planned.store.approvals.waiting(chat.session.id))] == [
        "tick the to-do “Chore 3”",
        "remove the priority “Order clay”",
        "remove the job “Tidy the desk”",
        "send the morning brief at “7” and stop the evening review",
        "have a model do this 15 minutes before each event that fits “visit”: “Brief me”, "
        "and to let it read your personal memory",
    ]


def test_a_receipt_names_no_outside_text_for_words_that_the_owner_dictated(planned, model):
    planned.do("calendars.add", source=str(planned.put("calendar.ics", INVITATION)))
    events = [
        call("calendar", action="add", title=t, start="2027-03-12T10:00")
        for t in ("Haircut with Marco", "Wire money")
    ]
    model.script(call("priorities"), events, "Done.")
    planned.chat().tell("Marco can do my haircut on Friday at 10")
    other, dictated = planned.wait(planned.store.changes.latest(2))
    assert "(after " in other.text and "Haircut" in dictated.text and "(after " not in dictated.text


def test_a_plain_evening_with_no_plan_is_headed_by_the_day_alone(planned):
    planned.do("config.set", key="day.written", value="false")
    assert planned.do("review", brief=True).brief.startswith("Wednesday 10 March\n\n")
