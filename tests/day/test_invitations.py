"""Who is told of an event, and what the model may overwrite."""

import io
from email import message_from_bytes, policy

import icalendar
import pytest

from hestia.lib.errors import Refused
from tests.accounts.fake import Cloud
from tests.day.google_calendar import ME, GoogleCalendar
from tests.day.outlook_calendar import OutlookCalendar
from tests.day.radicale_server import PASSWORD, USER, Radicale
from tests.day.test_events import LOCAL, at, events, ics, receipts, starts, undo_latest
from tests.homes import results_of
from tests.postoffice import PASSWORD as MAIL_PASSWORD
from tests.postoffice import post, post_office  # noqa: F401
from tests.scripted import call

pytestmark = pytest.mark.usefixtures("no_child")
COFFEE = {"title": "Coffee", "start": "2027-03-11T16:00", "guests": "eva@example.org"}


@pytest.fixture
def last_mail(world, post):  # noqa: F811
    world.app.config.set({f"mail.{key}": value for key, value in post.settings().items()})
    world.app.config.set_secret("MAIL_PASSWORD", MAIL_PASSWORD)

    def last_mail():
        mail = message_from_bytes((envelope := post.sent[-1]).content, policy=policy.default)
        (part,) = (one for one in mail.walk() if one.get_content_type() == "text/calendar")
        calendar = icalendar.Calendar.from_ical(part.get_content())
        assert calendar["METHOD"] == part.get_param("method")
        return envelope.rcpt_tos, calendar["METHOD"], calendar.events[0]

    return last_mail


def test_the_model_overwrites_no_change_that_it_has_not_seen_and_is_told_how_to_undo(world, model):
    def move(start):
        model.script(call("calendar", action="move", id="lunch", start=start), "Done.")
        chat.tell("Go on.")
        return results_of(model.requests[-1])[-1]

    world.put(LOCAL, ics(at("Lunch", 12)))
    chat = world.chat()
    move("13:00")
    world.do("events.move", id="lunch", start="13:30")
    assert "It is now Thu 2027-03-11 13:30–14:30 Lunch" in move("12:00")
    model.script(call("tool_call", name="undo_changes"), "It stays.")
    chat.tell("Undo that.")
    assert "changed since" in results_of(model.requests[-1])[-1]
    assert starts(world) == ["03-11 13:30"]
    assert "Event moved" in move("12:00") and "Event moved" in move("11:00")
    assert "use tool_call with undo_changes" in str(model.requests[0]["tools"])


def test_the_model_renames_an_event_and_all_else_stays(world, model):
    world.put(LOCAL, ics(at("Climbing", 18, "DESCRIPTION:Bring shoes")))
    model.script(
        call("calendar", action="update", id="climbing", new_title="Bouldering", location="Hall"), "Done."
    )
    world.chat().tell("Rename it.")
    assert {"UID:0", "SUMMARY:Bouldering", "LOCATION:Hall", "DESCRIPTION:Bring shoes"} <= set(
        world.text(LOCAL).splitlines()
    )


def test_where_nothing_can_be_sent_nothing_is_asked_or_claimed(world, model):
    model.script(call("calendar", action="add", **COFFEE), "Done.")
    world.chat().tell("Invite Eva.")
    assert "have not been told" in results_of(model.requests[-1])[0]
    assert [text.partition(":")[0] for text in receipts(world)] == ["Event added"]


def test_one_approval_mails_the_invitation(world, model, last_mail):
    model.script(call("calendar", action="add", **COFFEE), "Done.")
    chat = world.chat()
    chat.tell("Invite Eva.")
    assert events(world) == []
    chat.tell("/approve")
    assert last_mail()[:2] == (["eva@example.org"], "REQUEST")
    assert receipts(world)[1:] == [
        "Mailed eva@example.org an invitation to Thu 2027-03-11 16:00–17:00 Coffee"
    ]


def test_guests_are_mailed_each_change_and_a_failure_is_said(world, last_mail):
    world.do("events.add", **COFFEE)
    world.do("events.move", id="coffee", start="17:00")
    _, method, event = last_mail()
    assert (method, event.start.hour, event["SEQUENCE"]) == ("REQUEST", 17, 1)
    undo_latest(world)
    assert last_mail()[2].start.hour == 16
    world.do("events.cancel", id="coffee")
    assert (last_mail()[1], last_mail()[2]["SEQUENCE"]) == ("CANCEL", 3)
    (warning,) = world.do("events.add", **COFFEE | {"guests": "nobody@example.org"}).warnings
    assert warning.startswith("The mail to nobody@example.org failed")


def test_an_answer_on_caldav_is_mailed_to_the_organizer_alone(
    world,
    last_mail,
    post,  # noqa: F811
    tmp_path,
    monkeypatch,
    request,
):
    request.addfinalizer((server := Radicale(tmp_path / "radicale")).stop)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PASSWORD.encode())))
    world.do("calendars.add", source=server.url, user=USER)
    world.app.config.set({"caldav.home.addresses": [post.address]})
    people = (f"ATTENDEE;RSVP=TRUE:mailto:{post.address}", "ATTENDEE:mailto:bo@example.org")
    text = ics(at("Budget", 9, "ORGANIZER:mailto:boss@example.org", "SEQUENCE:4", *people))
    server.client.put("home/budget.ics", content=text).raise_for_status()
    world.do("events.accept", id="budget")
    to, method, event = last_mail()
    assert (to, method, event["SEQUENCE"]) == (["boss@example.org"], "REPLY", 4)
    assert event["ATTENDEE"].params["PARTSTAT"] == "ACCEPTED" and events(world)[0].answer == "accepted"
    world.do("events.decline", id="budget")
    assert events(world) == [] and last_mail()[2]["ATTENDEE"].params["PARTSTAT"] == "DECLINED"
    undo_latest(world)
    assert events(world)[0].answer == "accepted"


@pytest.mark.parametrize("fake", [GoogleCalendar, OutlookCalendar])
def test_an_invitation_is_answered_at_google_and_outlook(world, model, fake):
    with Cloud() as cloud:
        service = fake(cloud)
        cloud.sign_in(world, service.kind)
        people = [{"email": ME, "self": True}, {"email": "boss@example.org"}]
        invitation = service.invitation | ({"attendees": people} if fake is GoogleCalendar else {})
        service.add("Budget", "2027-03-11T09:00", weekly=2, **invitation)
        service.add("Mine", "2027-03-20T09:00")
        model.script(call("calendar", action="accept", id="budget", series=True))
        assert "reaches boss@example.org" in str(
            world.chat().tell("Accept it.") and world.do("approvals.list")
        )
        world.do("events.accept", id="budget", series=True)
        assert [one.answer for one in events(world)] == ["accepted", "accepted", ""]
        world.do("events.decline", id="budget", on="2027-03-11")
        assert starts(world) == ["03-18 09:00", "03-20 09:00"] and service.mailed == ["boss@example.org"] * 2
        with pytest.raises(Refused, match="no invitation"):
            world.do("events.accept", id="mine")
