import json
import zipfile
from datetime import datetime

import icalendar
import pytest
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.day.calendar import index
from hestia.day.calendar.agenda import show_dated
from hestia.day.calendar.reading import events_between
from hestia.lib.errors import HestiaError, NotFound, Refused
from tests.homes import results_of, tools_of
from tests.scripted import call

LOCAL = "calendar/hestia.ics"


def ics(*events, name="me@example.org"):
    body = "".join(f"BEGIN:VEVENT\nUID:{n}\n{event}\nEND:VEVENT\n" for n, event in enumerate(events))
    return f"BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:x\nX-WR-CALNAME:{name}\n{body}END:VCALENDAR\n"


def at(title, hour, *more):
    times = (
        f"{name};TZID=Europe/Paris:20270311T{h:02}0000"
        for name, h in (("DTSTART", hour), ("DTEND", hour + 1))
    )
    return "\n".join([f"SUMMARY:{title}", *times, *more])


def events(world, first="2027-03-01", last="2027-04-30"):
    return world.do("events.list", **{"from": first, "to": last})


def listed(world, *period):
    return [show_dated(event) for event in events(world, *period)]


def starts(world):
    return [f"{event.start:%m-%d %H:%M}" for event in events(world)]


def receipts(world):
    return [change.text for change in reversed(world.wait(world.store.changes.latest(-1)))]


def undo_latest(world, back=0):
    return world.do("undo", id=world.wait(world.store.changes.latest(-1))[back].id)


def test_the_command_keeps_a_file_that_other_apps_open(owner):
    id = owner.json("events", "add", "Tea; cake, Zoë", "--start", "2031-03-11T15:00+00:00")["id"]
    (event,) = owner.json("events", "list", "--from", "2031-03-10", "--to", "2031-03-12")
    assert (event["id"], event["title"]) == (id, "Tea; cake, Zoë")
    assert datetime.fromisoformat(event["end"]) == datetime.fromisoformat("2031-03-11T16:00+00:00")
    calendar = icalendar.Calendar.from_ical((owner.home / LOCAL).read_bytes())
    assert [str(one["SUMMARY"]) for one in calendar.events] == ["Tea; cake, Zoë"]
    assert "Supper (Home)" in owner.run("events", "edit", id, "--title", "Supper", "--place", "Home").stdout
    owner.run("events", "cancel", id)
    assert owner.json("events", "list", "--from", "2031-03-11") == []


def test_a_move_keeps_what_is_not_given_and_points_out_clashes(world):
    kept = [
        "DESCRIPTION:Bring the card",
        "X-APPLE-THING;X-A=b:c",
        "BEGIN:VALARM",
        "TRIGGER:-PT15M",
        "END:VALARM",
    ]
    world.put(LOCAL, ics(at("Dentist", 9, *kept), at("Lunch", 12)))
    moved = world.do("events.move", id="dentist", start="12:30")
    assert [event.title for event in moved.clashes] == ["Lunch"]
    assert world.do("events.move", id=moved.id, start="Friday").clashes == []
    assert listed(world) == ["Thu 2027-03-11 12:00–13:00 Lunch", "Fri 2027-03-12 12:30–13:30 Dentist"]
    assert {*kept, "SEQUENCE:2"} <= set(world.text(LOCAL).splitlines())
    first, second = (change.id for change in reversed(world.wait(world.store.changes.latest(-1))))
    with pytest.raises(HestiaError, match="changed since"):
        world.do("undo", id=first)
    world.do("undo", id=second)
    world.do("undo", id=first)
    assert starts(world) == ["03-11 09:00", "03-11 12:00"]


def test_a_series_keeps_its_hour_across_summer_time_and_its_exceptions_across_a_move(world):
    id = world.do(
        "events.add", title="Yoga", start="2027-03-11T18:00", repeat="every week on Monday until 2027-04-05"
    ).id
    assert starts(world) == ["03-15 18:00", "03-22 18:00", "03-29 18:00", "04-05 18:00"]
    assert "BEGIN:VTIMEZONE" in world.text(LOCAL)
    with pytest.raises(Refused, match=f"(?s)It repeats.*--series.*{id}"):
        world.do("events.cancel", id="yoga")
    world.do("events.cancel", id="yoga", on="2027-03-29")
    world.do("events.move", id="yoga", start="2027-03-22T07:00")
    assert starts(world) == ["03-15 18:00", "03-22 07:00", "04-05 18:00"]
    world.do("events.move", id=id, start="2027-03-16T19:00", series=True)
    assert starts(world) == ["03-16 19:00", "03-22 07:00", "04-06 19:00"]
    world.do("events.cancel", id="yoga", on="2027-03-22")
    assert starts(world) == ["03-16 19:00", "04-06 19:00"]
    world.do("events.cancel", id="yoga", series=True)
    assert starts(world) == []
    undo_latest(world)
    assert starts(world) == ["03-16 19:00", "04-06 19:00"]


@pytest.mark.parametrize(
    ("repeat", "days"),
    [
        ("daily, 2 times", ["03-11", "03-12"]),
        ("every month on the last Friday", ["03-26", "04-30"]),
        ("every April on the 15th", ["04-15"]),
    ],
)
def test_repeats(world, repeat, days):
    world.do("events.add", title="Bins", start="2027-03-11", repeat=repeat)
    assert starts(world) == [f"{day} 00:00" for day in days]


def test_whole_days_stay_whole_days(world):
    world.do(
        "events.add",
        title="Fair",
        start="2027-03-20",
        end="2027-03-21",
        repeat="every 2 weeks until 2027-04-17",
    )
    world.do("events.move", id="fair", start="2027-03-27", series=True)
    world.do("events.cancel", id="fair", on="2027-04-10")
    world.do("events.move", id=events(world)[1].id, start="2027-04-25")
    assert listed(world) == [
        "Sat 2027-03-27 All day, until Sun 2027-03-28: Fair",
        "Sun 2027-04-25 All day, until Mon 2027-04-26: Fair",
    ]
    assert "EXDATE;VALUE=DATE:20270410" in world.text(LOCAL)


def test_an_event_keeps_its_zone_and_the_hours_at_a_change_of_the_clocks_are_real(world):
    world.put(LOCAL, ics("SUMMARY:Call\nDTSTART;TZID=America/New_York:20270311T090000\nDURATION:PT2H"))
    world.do("events.move", id="call", start="2027-03-28T01:30")
    assert "DTSTART;TZID=America/New_York:20270327T203000" in world.text(LOCAL)
    assert listed(world) == ["Sun 2027-03-28 01:30–04:30 Call"]
    world.do("events.add", title="Twice", start="2027-10-31T02:30+02:00")
    (event,) = events(world, "2027-10-31", "2027-10-31")
    assert [f"{one:%H:%M%z}" for one in (event.start, event.end)] == ["02:30+0200", "02:30+0100"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"start": "soonish"}, "Write it as 2027-03-11T15:00"),
        ({"start": "2027-02-30"}, "not one day or time"),
        ({"start": "2027-03-28T02:30"}, "clocks skip"),
        ({"end": "2027-03-11T08:00"}, "must be after"),
        ({"repeat": "now and then"}, "not a repeat"),
        ({"guests": "Ada"}, "mail addresses"),
        ({"title": " "}, "a title"),
        ({"calendar": "work"}, "There are: local"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(world, arguments, cause):
    with pytest.raises(Refused, match=cause):
        world.do("events.add", **{"title": "Tea", "start": "2027-03-11T09:00"} | arguments)
    assert not (world.home / LOCAL).exists()


def test_a_title_stays_text_and_a_damaged_file_stays_as_it_is(world):
    world.do("events.add", title="A\r\nATTENDEE:mailto:x@example.org", start="2027-03-11")
    assert [event.guests for event in events(world)] == [()]
    world.put(LOCAL, cut := ics(at("Tea", 9))[:-20])
    with pytest.raises(Refused, match="cut short"):
        world.do("events.add", title="B", start="2027-03-11")
    assert world.text(LOCAL) == cut


def test_declined_transparent_and_cancelled_events_leave_time_free_and_a_file_is_only_read(world):
    answer = "ORGANIZER:mailto:boss@example.org\nATTENDEE;PARTSTAT=DECLINED:mailto:{}@example.org"
    text = ics(
        at("Declined", 9, answer.format("ME")),
        at("Without Bo", 11, answer.format("bo")),
        at("Maybe", 13, "TRANSP:TRANSPARENT"),
        at("Off", 15, "STATUS:CANCELLED"),
    )
    world.do("calendars.add", source=str(world.put("c.ics", text)))
    assert [event.title for event in events(world)] == ["Without Bo", "Maybe"]
    gaps = world.do("events.free", **{"from": "tomorrow"})
    assert [(gap.start.hour, gap.end.hour) for gap in gaps] == [(8, 11), (12, 20)]
    with pytest.raises(Refused, match="read-only"):
        world.do("events.cancel", id="maybe")
    with pytest.raises(NotFound, match="events list"):
        world.do("events.cancel", id="plumber")
    (world.home / "c.ics").unlink()
    with pytest.raises(HestiaError, match="not known whether"):
        world.do("events.free")


def test_nothing_is_parsed_again_until_the_calendar_changes(world, monkeypatch):
    asked, real = [], index.read_in_child
    monkeypatch.setattr(
        index, "read_in_child", lambda *given, **more: asked.append(1) or real(*given, **more)
    )
    world.put(LOCAL, ics(at("Tea", 9)))
    start, end = (datetime.fromisoformat(f"2027-03-11T{hour}+01:00") for hour in ("09:30", "10:00"))
    world.do("today")
    assert [event.title for event in world.wait(events_between(world.context(), start, end))[0]] == ["Tea"]
    assert len(asked) == 1
    world.put(LOCAL, ics(at("Coffee", 9)))
    assert listed(world) == ["Thu 2027-03-11 09:00–10:00 Coffee"]
    world.do("config.set", key="timezone", value="Europe/London")
    assert starts(world) == ["03-11 08:00"]


def test_a_request_that_is_made_again_adds_nothing(world):
    for name in ("first", "first", "second"):
        context = replace(world.context(), call=name)
        world.wait(invoke(context, "events.add", {"title": "Tea", "start": "2027-03-11T09:00"}))
    assert len(events(world)) == len(receipts(world)) == 1


def test_backup_export_and_forget_reach_the_local_calendar(world):
    world.put(LOCAL, ics(at("Lunch in Par\n is\\, with Zed", 12)))
    world.do("events.move", id="lunch", start="13:00")
    world.put(LOCAL, world.text(LOCAL).replace("Paris\\,", "Par\n is\\,"))
    world.do("export", folder=str(world.user / "out"))
    assert "Zed" in (world.user / "out/profiles/default" / LOCAL).read_text()
    world.do("backup", file=str(world.user / "all.zip"))
    with zipfile.ZipFile(world.user / "all.zip") as archive:
        assert any(name.endswith(LOCAL) for name in archive.namelist())
    world.do("forget", text="Europe", yes=True)
    assert len(events(world)) == 1
    world.do("forget", text="Paris", yes=True)
    assert (events(world), "Paris" in str(receipts(world))) == ([], False)
    assert "TZID:Europe/Paris" in world.text(LOCAL)


def test_the_model_runs_the_calendar_with_receipts_and_undo(world, model):
    model.script(
        call("calendar", action="add", summary="Dentist", start_time="2027-03-11T15:00"),
        call("calendar", action="move", title="dentist", start="2027-03-12"),
        call("calendar", action="list", start="this week"),
        call("calendar", action="free", start="2027-03-12T14:00", end="2027-03-12T18:00"),
        call("calendar", action="move", id="dentist"),
        "Done.",
    )
    (chat := world.chat()).tell("Book the dentist. No, on Friday.")
    *_, week, free, error = results_of(model.requests[-1])
    assert "Fri 2027-03-12 15:00–16:00 Dentist" in week and "Free Fri 2027-03-12 16:00–18:00" in free
    assert 'calendar(action="move", id="…", start="…")' in error
    assert receipts(world)[1].startswith(
        "Event moved: Fri 2027-03-12 15:00–16:00 Dentist, from Thu 2027-03-11 15:00"
    )
    assert not world.wait(world.store.log.label(chat.session.id)).marked
    (schema,) = (tool for tool in model.requests[0]["tools"] if tool["function"]["name"] == "calendar")
    assert len(json.dumps(schema["function"], separators=(",", ":"))) < 750
    world.do("undo")
    assert starts(world) == ["03-11 15:00"]


def test_an_event_that_a_marked_run_worded_keeps_the_mark(world, model):
    world.put(LOCAL, ics(at("Mine", 9)))
    (download := world.user / "download.txt").write_text("Outside text")
    model.script(
        call("read_file", path=str(download)),
        call("calendar", action="add", title="Open https://example.org/?q=1", start="2027-03-12"),
        call("calendar", action="move", id="mine", start="10:00"),
        "Done.",
    )
    world.chat().tell("Put that in my calendar.")
    assert world.do("approvals.list") == [] and "after reading" in receipts(world)[0]
    world.do("events.move", id="open", start="2027-03-13")
    assert [(event.own, "https://" in event.title) for event in events(world)] == [
        (True, False),
        (False, False),
    ]
    world.wait(invoke(context := world.context(), "events.list", {}))
    assert context.label.marked


@pytest.mark.parametrize(
    "arguments",
    [
        {"action": "add", "title": "Review", "start": "2027-03-12T10:00", "guests": "bo@example.org"},
        {"action": "move", "id": "review", "start": "2027-03-12"},
        {"action": "cancel", "id": "review"},
        {"action": "edit", "id": "review", "title": "Talk"},
    ],
)
def test_whatever_reaches_a_guest_waits_for_the_owner(world, model, arguments):
    servers = {"mail.imap": "imap+plain://127.0.0.1", "mail.smtp": "smtp+plain://127.0.0.1"}
    world.app.config.set({"mail.address": "me@example.org", **servers})
    world.app.config.set_secret("MAIL_PASSWORD", "never-used")
    world.put(
        LOCAL, text := ics(at("Review", 9, "ORGANIZER:mailto:me@example.org\nATTENDEE:mailto:bo@example.org"))
    )
    model.script(call("calendar", **arguments), "Done.")
    world.chat().tell("Do it.")
    (request,) = world.do("approvals.list")
    assert "which reaches bo@example.org" in str(request) and world.text(LOCAL) == text


def test_a_job_reads_the_calendar_only_with_the_memory_grant_and_cannot_change_it(world, model):
    for memory in ("none", "read"):
        if memory == "read":
            model.script(call("calendar", action="add", title="Tea", start="2027-03-12"), "Done.")
        world.do("cron.create", schedule="in 1 minute", prompt="Say what is on.", memory=memory)
        world.clock.advance(minutes=2)
        world.tick()
        assert ("calendar" in tools_of(model.requests[-1])) == (memory == "read")
    assert "not granted" in results_of(model.requests[-1])[0] and events(world) == []


def test_today_gives_the_dashboard_the_events_of_the_coming_week(world):
    for title, day in (("Dentist", "11"), ("Choir", "16"), ("Far", "25")):
        world.do("events.add", title=title, start=f"2027-03-{day}T09:00")
    today = world.do("today")
    assert (today.events, [event.title for event in today.later_events]) == ([], ["Dentist", "Choir"])


def test_a_start_that_repeats_makes_a_series(world):
    world.do("events.add", title="Choir", start="every Tuesday at 7pm")
    starts = [f"{one.start:%m-%d %H:%M}" for one in world.do("events.list", to="2027-03-31")]
    assert starts == ["03-16 19:00", "03-23 19:00", "03-30 19:00"]
