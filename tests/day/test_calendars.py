import json
import random
from datetime import date
from pathlib import Path

import pytest

from hestia.agent.invoke import invoke
from hestia.day import read_in_child
from hestia.day.calendar.agenda import Wanted, show_event
from hestia.day.calendar.expansion import MAX_BYTES, read
from hestia.lib.errors import HestiaError, Refused
from tests.homes import last_of
from tests.scripted import call

SAMPLE = Path(__file__).with_name("calendar.ics").read_text(encoding="utf-8")
WEDNESDAY = [
    "All day, until Thu 2027-03-11: Pottery fair",
    "07:00–08:00 Supplier call",
    "10:30–10:45 Standup, moved",
    "13:00–14:00 Déjeuner (Café)",
    "23:00–Thu 07:00 Night train",
]


def agenda(path, data=None, day=10):
    if data is not None:
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    day = date(2027, 3, day)
    found = read(path, Wanted(day, 1, "Europe/Paris"))
    return [show_event(event, day) for event in found.events], found.warnings


def with_event(*lines):
    return SAMPLE.replace("END:VCALENDAR", "\n".join(["BEGIN:VEVENT", *lines, "END:VEVENT", "END:VCALENDAR"]))


def shown(world):
    return world.app.actions.get("today").show(world.do("today"))


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        (10, WEDNESDAY),
        (11, ["All day: Pottery fair", "Wed 23:00–07:00 Night train"]),
        (12, []),
        (29, ["09:00–09:15 Standup"]),
    ],
)
def test_repeats_exceptions_zones_and_long_events(tmp_path, day, expected):
    assert agenda(tmp_path / "c.ics", SAMPLE, day) == (expected, [])


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("\n", "  \n\n").encode("utf-16"),
        SAMPLE.encode("cp1252"),
        SAMPLE.encode().replace(b"D\xc3\xa9", b"D\xc3\r\n \xa9"),
        SAMPLE.replace("BEGIN:VEVENT\nUID:fair", "END:VCALENDAR\nBEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:fair"),
    ],
    ids=["windows", "utf-16", "western", "folded in a character", "two in one"],
)
def test_a_calendar_reads_the_same_however_it_was_saved(tmp_path, data):
    events, warnings = agenda(tmp_path / "c.ics", data)
    assert events == WEDNESDAY
    assert ["a guess" in warning for warning in warnings] == (
        [True] if data == SAMPLE.encode("cp1252") else []
    )


@pytest.mark.parametrize(
    "lines",
    [
        ("DTSTART:soon",),
        ("SUMMARY:When?",),
        ("DTSTART:20270310T100000", "RRULE:FREQ=SECONDLY"),
        ("DTSTART:20270310T100000", "RRULE:FREQ=OFTEN"),
    ],
)
def test_a_bad_event_is_counted_and_hides_no_other(tmp_path, lines):
    assert agenda(tmp_path / "c.ics", with_event(*lines)) == (WEDNESDAY, ["1 event could not be read."])


@pytest.mark.parametrize(
    ("lines", "unknown"),
    [
        (("DTSTART:soon",), [12, 15, 20]),
        (("DTSTART:20270315T100000", "DTEND:20270315T110000", "RRULE:FREQ=OFTEN"), [15, 20]),
        (("DTSTART:20270315T990000", "DTEND:20270315T110000"), [15]),
        (("DTSTART:20270315T100000", "DURATION:PT1H", "RRULE:FREQ=MINUTELY;UNTIL=20270316T100000"), [15]),
        (("DTSTART:soon", "TRANSP:TRANSPARENT"), []),
    ],
)
def test_the_time_that_a_bad_event_may_take_is_not_free(world, no_child, lines, unknown):
    world.do("calendars.add", source=str(world.put("c.ics", with_event("SUMMARY:Odd", *lines))))
    for day in (12, 15, 20):
        if day in unknown:
            with pytest.raises(HestiaError, match="could not be read: Odd"):
                world.do("events.free", **{"from": f"2027-03-{day}"})
        else:
            assert world.do("events.free", **{"from": f"2027-03-{day}"})


def test_an_unknown_zone_is_not_guessed_in_silence(tmp_path):
    events, warnings = agenda(
        tmp_path / "c.ics", with_event("DTSTART;TZID=Mars:20270310T160000", "SUMMARY:A\\nB\x1b")
    )
    assert ("16:00 A B" in events, warnings) == (True, ["1 event in an unknown time zone, taken as yours."])


def test_damage_gives_events_or_a_refusal_and_never_a_crash(tmp_path):
    dice, outcomes = random.Random(1), set()
    for _ in range(150):
        at = dice.randrange(len(SAMPLE))
        try:
            events, _ = agenda(
                tmp_path / "c.ics", SAMPLE[:at] + dice.choice(":;\n=9") + SAMPLE[at + dice.randrange(90) :]
            )
            outcomes.add(bool(events))
        except Refused:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_file_past_the_limit_is_refused(tmp_path):
    with pytest.raises(Refused, match="over 20 MB"):
        agenda(tmp_path / "c.ics", b" " * (MAX_BYTES + 1))


def test_broken_calendars_are_reported_and_the_rest_work(world):
    world.put("cal/work/a.ICS", SAMPLE)
    world.put("cal/cut.ics", SAMPLE[:300])
    world.put("same.ics", SAMPLE)
    world.do("config.set", key="calendars", value="cal, same.ics, gone.ics, ${UNSET_FEED}")
    today = world.do("today")
    assert [show_event(event, today.date) for event in today.events] == WEDNESDAY
    assert today.calendar_warnings == [
        "Calendar 1 (cal): In 1 file: It is cut short. Export it again.",
        "Calendar 3 (gone.ics): It does not exist.",
        "Calendar 4 (a feed): ${UNSET_FEED} is not set. See `hestia secrets set`.",
    ]


def test_a_reader_that_takes_too_long_is_ended(world, monkeypatch):
    world.do("config.set", key="calendars", value=str(world.put("c.ics", SAMPLE)))
    monkeypatch.setattr(read_in_child, "SECONDS", 0)
    assert "took over" in world.do("today").calendar_warnings[0]


def test_a_feed_that_is_down_gives_its_last_copy_and_its_address_is_never_shown(world, site):
    site.pages["/s3cret.ics"] = SAMPLE
    world.do("calendars.add", source=f"{site.url}/s3cret.ics")
    assert site.hits == 1
    for page, cause in ((503, "HTTP 503"), ("<html>Sign in</html>", "not an iCalendar file")):
        site.pages["/s3cret.ics"] = page
        world.clock.advance(hours=1)
        text = shown(world)
        assert all(part in text for part in (cause, "its copy of 2027-03-10 12:00", "Night train"))
        assert "s3cret" not in text + json.dumps(world.do("config.get")) + world.text("config.yaml")
    assert world.do("calendars.remove", number=1) == []
    assert ("s3cret" in world.text(".secrets.json"), list(world.home.rglob("*.ics"))) == (False, [])


@pytest.mark.parametrize(
    ("organizer", "marks"), [("", False), ("me@example.org", False), ("stranger@example.net", True)]
)
def test_only_someone_elses_invitation_is_outside_text(world, organizer, marks):
    line = f"ORGANIZER:MAILTO:{organizer}\n" if organizer else ""
    event = f"BEGIN:VEVENT\nUID:1\nDTSTART:20270310T150000Z\nSUMMARY:Tea\n{line}END:VEVENT\n"
    text = f"BEGIN:VCALENDAR\nX-WR-CALNAME:Me@example.org\n{event}END:VCALENDAR\n"
    world.do("calendars.add", source=str(world.put("c.ics", text)))
    assert world.wait(invoke(context := world.context(), "today", {})).events
    assert context.label.marked == marks


def test_event_text_marks_only_the_chat_that_is_given_it_and_never_enters_the_note(world, model):
    invitations = SAMPLE.replace("BEGIN:VEVENT", "BEGIN:VEVENT\nORGANIZER:mailto:stranger@example.net")
    world.do("calendars.add", source=str(world.put("c.ics", invitations)))
    world.do("recipes.on", name="morning", at="12:30")
    world.run_until("2027-03-10T12:31+01:00")
    first, second = world.chat(), world.chat()
    first.results_shown, before = [item.id for item in world.do("inbox")], len(model.requests)
    model.script(call("priorities", items=["Call the bank"]), "Done.")
    first.tell("Call the bank")
    assert "Déjeuner" in last_of(model.requests[before])
    second.tell("Hello")
    assert "Déjeuner" not in str(model.requests[-1])
    assert [world.wait(world.store.log.label(c.session.id)).marked for c in (first, second)] == [True, False]
    world.do("review")
    note = world.do("vault.read", note="2027-03-10")
    assert "- [ ] Call the bank\n" in note.text
    assert "Déjeuner" not in note.text
    world.clock.advance(days=1)
    assert [priority.text for priority in world.do("priority.list")] == ["Call the bank"]
