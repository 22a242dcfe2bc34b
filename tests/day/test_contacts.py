import io

import pytest

from hestia.day.contacts import vcard
from hestia.day.contacts.cards import matching
from hestia.lib.errors import Refused
from tests.accounts.fake import Cloud
from tests.day.radicale_server import PASSWORD, USER, Radicale
from tests.homes import results_of
from tests.scripted import call


def card(*lines, version="3.0"):
    return "\r\n".join(["BEGIN:VCARD", f"VERSION:{version}", *lines, "END:VCARD", ""])


ANNA = card("UID:a", "FN:Anna Roth", "TITLE:Accountant", "EMAIL:anna@example.com", "BDAY:1980-03-12")
PHONES = (
    card(
        "N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:M=C3=BC=",
        "ller;J=C3=B6rg;;;",
        "PHOTO;ENCODING=BASE64;JPEG:AAAA",
        " BBBB==",
        "",
        "TEL;CELL:+49 171 555-0100",
        "X-ANDROID-CUSTOM:vnd.android.cursor.item/nickname;Jogi;1;;;",
        version="2.1",
    )
    + card(
        "FN:Eva No",
        " vak",
        "ORG:Roth\\, Sons;Tax",
        "item1.EMAIL;type=INTERNET:b@example.com",
        "EMAIL;type=pref:a@example.com",
        "BDAY;X-APPLE-OMIT-YEAR=1604:1604-02-29",
    )
    + card("FN:Me", "item2.X-ABRELATEDNAMES:Eva Novak", "item2.X-ABLabel:_$!<Sister>!$_", "BDAY:1990-13-01")
    + card(
        "FN:Li",
        'TEL;VALUE=uri;TYPE="voice,home":tel:+1-555',
        "BDAY:--0415",
        "NOTE:Our\\nplumber",
        version="4.0",
    )
)


def test_cards_are_read_as_phones_write_them():
    people = jorg, eva, me, li = vcard.read_cards(PHONES.encode())
    assert (jorg.name, jorg.phones) == ("Jörg Müller", ("+49 171 555-0100",))
    assert (eva.name, eva.emails, eva.about) == (
        "Eva Novak",
        ("a@example.com", "b@example.com"),
        ("Roth, Sons Tax",),
    )
    assert (eva.birthday, me.birthday, li.birthday, li.phones) == ("02-29", None, "04-15", ("+1-555",))
    asked = {
        "muller": jorg,
        "Jogi": jorg,
        "0171 5550100": jorg,
        "my sister": eva,
        "nov": eva,
        "the plumber": li,
    }
    for text, person in asked.items():
        assert [one.name for one in matching(people, text)] == [person.name], text
    for end in range(len(PHONES)):
        whole = vcard.read_cards(PHONES.encode()[:end])
        assert whole == people[: len(whole)]


def test_birthdays_reach_the_day_and_an_unchanged_file_is_not_read_again(world, monkeypatch):
    (world.work / "a.vcf").write_text("Hello")
    with pytest.raises(Refused, match="not a vCard"):
        world.do("contacts.add", source="a.vcf")
    (world.work / "a.vcf").write_text(ANNA + PHONES)
    world.do("contacts.add", source="a.vcf")
    with monkeypatch.context() as patch:
        patch.delattr(vcard, "read_cards")
        assert [(str(one.date), one.text) for one in world.do("today").upcoming] == [
            ("2027-03-12", "Birthday of Anna Roth")
        ]
    (world.work / "a.vcf").write_text(PHONES)
    assert not world.do("today").upcoming


@pytest.mark.parametrize("saved_from_a_mail", [False, True])
def test_mail_my_accountant(world, saved_from_a_mail):
    from hestia.core.labels import OUTSIDE

    (world.work / "a.vcf").write_text(ANNA + PHONES)
    world.do("contacts.add", source="a.vcf")
    if saved_from_a_mail:
        world.wait(world.store.files.mark([str((world.work / "a.vcf").resolve())], OUTSIDE))
    servers = {"mail.imap": "imap+plain://127.0.0.1", "mail.smtp": "smtp+plain://127.0.0.1"}
    world.app.config.set({"mail.address": "me@example.org", **servers})
    world.app.config.set_secret("MAIL_PASSWORD", "never-used")
    world.model.script(
        call("mail", action="send", to="my accountant", body="Ready."),
        call("contacts", query="my accountant"),
        call("contacts", query="Roth"),
        call("mail", action="send", to="anna@example.com", body="Ready."),
    )
    waiting = world.chat().tell("Mail my accountant that it is ready.")
    refused, one, two = results_of(world.model.requests[-1])
    assert "To find it, call" in refused and "anna@example.com" in one and "<outside_text>" in one
    assert "Ask the owner" in two and "Ask the owner" not in one
    assert ("not from you" in waiting.ask.doubt) == saved_from_a_mail


def test_an_address_that_outside_text_gave_is_not_doubted_if_it_is_a_contacts(world):
    from hestia.core.labels import OUTSIDE

    (world.work / "a.vcf").write_text(ANNA)
    (letter := world.work / "letter.txt").write_text("From anna@example.com and hanna@example.com")
    world.do("contacts.add", source="a.vcf")
    world.wait(world.store.files.mark([str(letter.resolve())], OUTSIDE))
    servers = {"mail.imap": "imap+plain://127.0.0.1", "mail.smtp": "smtp+plain://127.0.0.1"}
    world.app.config.set({"mail.address": "me@example.org", **servers})
    world.app.config.set_secret("MAIL_PASSWORD", "never-used")
    for address, doubted in (("anna@example.com", False), ("hanna@example.com", True)):
        world.model.script(
            call("read_file", path="letter.txt"), call("mail", action="send", to=address, body="Yes.")
        )
        assert ("not from you" in world.chat().tell("Answer the letter.").ask.doubt) == doubted


def test_carddav_is_found_from_the_servers_address_and_its_copy_outlasts_a_failure(
    world, tmp_path, monkeypatch
):
    server = Radicale(tmp_path / "radicale")
    try:
        server.client.put("people/", content=ANNA, headers={"content-type": "text/vcard"}).raise_for_status()
        monkeypatch.setattr("hestia.app.forms.typed_secret", lambda _: "wrong")
        with pytest.raises(Refused, match="hestia contacts add"):
            world.do("contacts.add", source=server.url, user=USER)
        monkeypatch.setattr("hestia.app.forms.typed_secret", lambda _: PASSWORD)
        assert [one.contacts for one in world.do("contacts.add", source=server.url, user=USER)] == [1]
        assert PASSWORD not in world.text("config.yaml")
        server.meddle = lambda _, start: start("503 Down", []) and [b""]
        world.clock.advance(hours=1)
        assert world.do("contacts.search", text="accountant")[0].emails == ("anna@example.com",)
        assert "copy of 2027-03-10" in world.notices[-1]
        assert world.do("contacts.remove", name="carddav1") == [] and not world.app.config.places()
    finally:
        server.stop()


def test_a_calendars_address_book_comes_with_its_login_and_can_be_left_out(world, tmp_path, monkeypatch):
    server = Radicale(tmp_path / "radicale")
    try:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PASSWORD.encode())))
        world.do("calendars.add", source=server.url, user=USER)
        assert world.do("contacts.search", text="accountant") == [] and not world.notices
        server.client.put("people/", content=ANNA, headers={"content-type": "text/vcard"}).raise_for_status()
        world.clock.advance(days=1)
        assert [one.text for one in world.do("today").upcoming] == ["Birthday of Anna Roth"]
        assert world.do("contacts.remove", name="caldav-home") == []
        assert not world.do("today").upcoming and not list(world.home.rglob("contacts-*.json"))
        assert [one.warnings for one in world.do("calendars.list")] == [[]]
    finally:
        server.stop()


def test_a_calendar_that_is_removed_takes_the_copy_of_its_address_book_along(world, tmp_path, monkeypatch):
    server = Radicale(tmp_path / "radicale")
    try:
        server.client.put("people/", content=ANNA, headers={"content-type": "text/vcard"}).raise_for_status()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PASSWORD.encode())))
        world.do("calendars.add", source=server.url, user=USER)
        assert world.do("contacts.search", text="accountant")
        world.do("calendars.remove", number=1)
        assert not list(world.home.rglob("contacts-*.json"))
    finally:
        server.stop()


def test_a_birthday_on_the_29th_of_february_is_not_skipped_in_other_years(world):
    world.do("contacts.add", source=str(world.put("a.vcf", PHONES)))
    world.clock.set("2027-02-26T08:00+01:00")
    assert [(str(one.date), one.text) for one in world.do("today").upcoming] == [
        ("2027-02-28", "Birthday of Eva Novak")
    ]


def test_the_command_gives_json(owner):
    owner.run("contacts", "add", str(owner.put("a.vcf", ANNA)))
    [found] = owner.json("contacts", "search", "accountant")
    assert (found["name"], found["emails"], found["phones"]) == ("Anna Roth", ["anna@example.com"], [])


def test_googles_contacts_are_read_page_by_page_and_outlast_an_expired_sign_in(world):
    anna = {
        "names": [{"displayName": "Anna Roth"}],
        "emailAddresses": [
            {"value": "b@example.com"},
            {"value": "a@example.com", "metadata": {"primary": True}},
        ],
        "organizations": [{"title": "Accountant"}],
        "birthdays": [{"text": "in spring"}, {"date": {"month": 3, "day": 12}}],
    }
    pages = {None: {"connections": [{}], "nextPageToken": "2"}, "2": {"connections": [anna]}}
    with Cloud() as cloud:
        cloud.sign_in(world, "google", services=("contacts",))
        cloud.route("GET", "/v1/people/me/connections", lambda request: pages[request.query.get("pageToken")])
        assert [one.text for one in world.do("today").upcoming] == ["Birthday of Anna Roth"]
        assert "emailAddresses" in cloud.requests[0].query["personFields"].split(",")
        cloud.expire()
        world.clock.advance(hours=2)
        world.model.script(call("contacts", query="my accountant"), "Anna.")
        world.chat().tell("Who does my books?")
        [seen] = results_of(world.model.requests[-1])
        assert "Anna Roth: a@example.com, b@example.com" in seen and "may be stale" in seen


@pytest.mark.parametrize("born", ["1980-03-12T11:59:00Z", "1980-03-11T23:00:00Z", "1604-03-12T05:00:00Z"])
def test_microsofts_contacts_are_read_from_every_folder(world, born):
    anna = {"displayName": "Anna Roth", "jobTitle": "Accountant", "mobilePhone": None, "birthday": born}
    anna["children"] = ["Ben"]
    ben = {"givenName": "Ben", "emailAddresses": [{"address": "b@example.com"}], "profession": "accountant"}
    with Cloud() as cloud:
        cloud.sign_in(world, "microsoft", services=("contacts",))
        first = {"value": [], "@odata.nextLink": f"{cloud.url}/v1.0/me/contacts?$skip=1"}
        cloud.route(
            "GET", "/v1.0/me/contacts", lambda got: {"value": [anna]} if "$skip" in got.query else first
        )
        cloud.route("GET", "/v1.0/me/contactFolders", lambda _: {"value": [{"id": "A/b="}]})
        cloud.route("GET", "/v1.0/me/contactFolders/[^/]+/(?:contacts|childFolders)", lambda _: {"value": []})
        cloud.route(
            "GET", "/v1.0/me/contactFolders/A%2Fb%3D/childFolders", lambda _: {"value": [{"id": "in"}]}
        )
        cloud.route("GET", "/v1.0/me/contactFolders/in/contacts", lambda _: {"value": [ben]})
        assert [
            (one.name, one.emails, one.birthday) for one in world.do("contacts.search", text="accountant")
        ] == [
            ("Anna Roth", (), "03-12"),
            ("Ben", ("b@example.com",), None),
        ]
        assert [one.name for one in world.do("contacts.search", text="child")] == ["Ben"]
