import io
from xml.etree.ElementTree import fromstring

import pytest

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.day.calendar import caldav
from hestia.day.calendar.dav import NAMES, Dav
from hestia.day.calendar.discovery import is_read_only, is_shared
from hestia.lib.errors import Conflict, HestiaError, Refused
from tests.day.radicale_server import PASSWORD, USER, Radicale
from tests.scripted import call

DENTIST = ("SUMMARY:Dentist", "DTSTART:20270311T090000Z", "DTEND:20270311T100000Z")


@pytest.fixture
def server(tmp_path):
    yield (server := Radicale(tmp_path / "radicale"))
    server.stop()


@pytest.fixture
def connect(world, server, monkeypatch):
    def connect(password=PASSWORD, **options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(password.encode())))
        return world.do("calendars.add", source=server.url, user=USER, **options)

    return connect


def titles(world):
    return [event.title for event in world.do("events.list")]


def latest(world):
    return world.wait(world.store.changes.latest(-1))[0].id


def test_the_command_finds_the_calendar_and_a_second_client_sees_each_change(owner, server):
    add = ("calendars", "add", f"{server.url}/.well-known/caldav", "--user", USER)
    assert "refused the password" in owner.run(*add, input="wrong\n", status=2).stderr
    assert [one["name"] for one in owner.json(*add, input=f"{PASSWORD}\n")] == ["home"]
    assert PASSWORD not in owner.text("config.yaml")
    id = owner.json("events", "add", "Déjeuner", "--start", "2031-03-11", "--repeat", "every week")["id"]
    assert "SUMMARY:Déjeuner" in server.text() and not (owner.home / "calendar").exists()
    owner.run("events", "move", id, "--start", "2031-03-12")
    assert {"DTSTART;VALUE=DATE:20310312", "RECURRENCE-ID;VALUE=DATE:20310311"} <= set(
        server.text().splitlines()
    )
    owner.run("events", "cancel", id, "--series")
    assert "VEVENT" not in server.text()


def test_after_a_wrong_password_only_the_password_is_asked_for_again(world, server):
    forms = []

    async def fill_in(form):
        forms.append(form)
        return {"secret": PASSWORD} if forms[1:] else {"source": server.url, "user": USER, "secret": "wrong"}

    context = Context(world.app, "chat", world.work, fill_in=fill_in)
    assert [one.name for one in world.wait(invoke(context, "calendars.add", {}))] == ["home"]
    assert "refused the password" in forms[1].guide
    assert [one.default for one in forms[1].fields] == [server.url, USER, ""]


def test_only_what_changed_is_fetched_and_a_move_keeps_the_rest_and_can_be_undone(world, server, connect):
    server.put("a", *DENTIST, "X-OTHER-APP:kept")
    server.put("b", "SUMMARY:No", DENTIST[1], f"ATTENDEE;PARTSTAT=DECLINED:mailto:{USER}")
    connect()
    server.methods.clear()
    assert (titles(world), server.methods) == (["Dentist"], ["PROPFIND"])
    world.do("events.move", id="dentist", start="Friday")
    assert {"DTSTART:20270312T090000Z", "X-OTHER-APP:kept"} <= set(server.text().splitlines())
    moved = latest(world)
    world.do("events.cancel", id="dentist")
    world.do("undo", id=latest(world))
    world.do("undo", id=moved)
    assert [event.start.day for event in world.do("events.list")] == [11]
    assert world.do("calendars.remove", number=1) == [] and PASSWORD not in world.text(".secrets.json")
    assert not list(world.home.rglob("*.mirror"))


def test_another_clients_edit_is_never_overwritten(world, server, connect, monkeypatch):
    server.put("a", *DENTIST)
    connect()
    world.do("events.move", id="dentist", start="Friday")
    server.put("a", *DENTIST, "LOCATION:First")
    with pytest.raises(HestiaError, match="changed since"):
        world.do("undo", id=latest(world))
    put = caldav.CalDav.put
    monkeypatch.setattr(
        caldav.CalDav, "put", lambda *given: server.put("a", *DENTIST, "LOCATION:Second") or put(*given)
    )
    with pytest.raises(Conflict, match="changed elsewhere"):
        world.do("events.move", id="dentist", start="Friday")
    assert {"LOCATION:Second", DENTIST[1]} <= set(server.text().splitlines())


def test_a_write_whose_answer_is_lost_is_made_once_and_has_its_receipt(world, server, connect):
    def lose_the_answer(environ, start):
        if environ["REQUEST_METHOD"] != "PUT":
            return server.app(environ, start)
        list(server.app(environ, lambda *_: None))
        start("504 Gateway Timeout", [])
        return []

    connect()
    server.meddle = lose_the_answer
    for _ in range(2):
        world.do("events.add", title="Tea", start="2027-03-11T16:00")
    assert (server.methods.count("PUT"), titles(world)) == (1, ["Tea"])
    world.do("undo", id=latest(world))
    assert titles(world) == []


@pytest.mark.parametrize(("status", "cause"), [("503 Down", "HTTP 503"), ("401 No", "refused the password")])
def test_a_calendar_that_cannot_be_reached_is_stale_and_never_free(world, server, connect, status, cause):
    server.put("a", *DENTIST)
    connect()
    server.meddle = lambda _, start: start(status, []) and []
    world.clock.advance(hours=1)
    assert [event.stale for event in world.do("events.list")] == [True]
    (warning,) = world.do("today").calendar_warnings
    assert cause in warning and "its copy of 2027-03-10 12:00, which may be stale" in warning
    for action, arguments in (
        ("events.free", {}),
        ("events.list", {"from": "2027-03-20"}),
        ("events.add", {"title": "Tea", "start": "Friday"}),
        ("events.cancel", {"id": "dentist"}),
    ):
        with pytest.raises(HestiaError, match=cause):
            world.do(action, **arguments)
    server.meddle = None
    assert [event.stale for event in world.do("events.list")] == [False]


@pytest.mark.parametrize("shared", [False, True])
def test_the_model_writes_at_once_only_to_a_private_calendar(world, server, connect, model, shared):
    server.put("a", *DENTIST)
    connect(shared=shared)
    assert world.do("events.list")[0].own != shared
    model.script(call("calendar", action="add", title="Tea", start="2027-03-11T16:00"), "Done.")
    world.chat().tell("Tea tomorrow at four.")
    assert (len(world.do("approvals.list")), "Tea" in server.text()) == (shared, not shared)


def test_an_invitation_is_made_after_a_yes_and_names_the_owner_as_organizer(world, server, connect, model):
    connect()
    world.app.config.set({"caldav.home.sends_invitations": True})
    model.script(
        call("calendar", action="add", title="Tea", start="2027-03-11T16:00", guests="bo@example.org"), "Ok."
    )
    world.do("cron.create", schedule="in 1 minute", prompt="Invite Bo.", memory="write")
    world.clock.advance(minutes=2)
    world.tick()
    assert "Tea" not in server.text()
    world.do("approvals.approve", id=world.do("approvals.list")[0].id)
    world.tick()
    assert f"ORGANIZER:mailto:{USER}" in server.text() and "mailto:bo@example.org" in server.text()


def test_the_password_follows_no_redirect_to_another_server(world, server, site):
    server.meddle = lambda _, start: start("301 Moved", [("Location", f"{site.url}/")]) and []
    with pytest.raises(Refused, match="points to another"):
        world.wait(Dav(server.url, USER, PASSWORD).send("GET", server.url))
    assert site.hits == 0


@pytest.mark.parametrize(
    ("said", "shared", "read_only"),
    [
        ("<d:owner><d:href>/principals/ada/</d:href></d:owner><cs:invite/>", False, False),
        ("<d:owner><d:href>/principals/bo/</d:href></d:owner>", True, False),
        ("<cs:invite><cs:user/></cs:invite>", True, False),
        ("<oc:invite><oc:user/></oc:invite>", True, False),
        (
            "<d:current-user-privilege-set><d:privilege><d:read/></d:privilege></d:current-user-privilege-set>",
            False,
            True,
        ),
    ],
)
def test_what_servers_say_of_sharing(said, shared, read_only):
    names = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMES.items())
    me = "<d:current-user-principal><d:href>/principals/ada/</d:href></d:current-user-principal>"
    found = fromstring(f"<d:prop {names}>{me}{said}</d:prop>")
    assert (is_shared("https://example.org/c/", found), is_read_only(found)) == (shared, read_only)
