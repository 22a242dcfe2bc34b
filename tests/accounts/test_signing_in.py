"""The real command, with the test as the owner's browser."""

import asyncio
import json
import tarfile

import httpx2
import pytest

from hestia.accounts import client_id
from hestia.app.actions import Context
from hestia.lib.errors import Refused
from tests.accounts.fake import APPLICATION_ID, CLIENT_ID, CLIENT_SECRET
from tests.homes import results_of
from tests.scripted import call

GOOGLE = ("add", "google", "--client", "client secret.json")
MICROSOFT = ("add", "microsoft", "--client", APPLICATION_ID)


@pytest.fixture(autouse=True)
def client_file(owner, cloud):
    owner.env["ACCOUNTS_BASE_URL"] = cloud.url
    path = owner.work / "client secret.json"
    path.write_text(json.dumps({"installed": {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}}))
    return path


def sign_in(owner, cloud, *arguments, paste=False, status=0, before=lambda link: None):
    """Approves each page that the command names. Returns all that it printed."""
    process, said = owner.spawn("accounts", *arguments), ""
    for line in process.stderr:
        said += line
        if line.startswith(f"{cloud.url}/"):
            before(line)
            back = httpx2.get(line.strip(), trust_env=False).headers["location"]
            if paste:
                process.stdin.write(f" {back} \r\n")
                process.stdin.flush()
            else:
                assert "go back to Hestia" in httpx2.get(back, trust_env=False).text
    said += process.stdout.read()
    assert process.wait() == status and "Traceback" not in said, said
    return said


def services(owner):
    return {one["name"]: one["services"] for one in owner.json("accounts", "list")}


def test_google_is_connected_expires_is_signed_in_again_and_is_removed(owner, cloud):
    assert "Connected owner@gmail.com as google, for mail, calendar, contacts." in sign_in(
        owner, cloud, *GOOGLE
    )
    assert "owner@gmail.com is signed in" in owner.run("accounts", "test").stdout
    settings = owner.text("config.yaml")
    assert not any(secret in settings for secret in (CLIENT_SECRET, *cloud.refresh))

    cloud.expire()
    report = owner.json("doctor", "accounts", status=1)["checks"][0]["text"]
    assert "owner@gmail.com has expired" in report and "`hestia accounts login google`" in report
    cloud.addresses["google"] = "other@gmail.com"
    assert "signed in as other@gmail.com" in sign_in(owner, cloud, "login", status=2)
    cloud.expire()
    cloud.addresses["google"] = "Owner@gmail.com"
    sign_in(owner, cloud, "login", "google", paste=True)
    owner.run("accounts", "test", "owner@gmail.com")
    assert services(owner) == {"google": ["mail", "calendar", "contacts"]}

    assert "Google has ended the sign-in" in owner.run("accounts", "remove", "google").stdout
    assert not cloud.refresh and not services(owner) and json.loads(owner.text(".secrets.json")) == {}


def test_what_was_not_allowed_is_named_and_a_second_account_reuses_the_app(owner, cloud):
    cloud.withheld = ["mail.google"]
    said = sign_in(owner, cloud, *GOOGLE)
    assert "Not allowed: mail." in said and "accounts login google --services mail,calendar,contacts" in said
    cloud.withheld, cloud.addresses["google"] = [], "work@example.org"
    sign_in(owner, cloud, "add", "google", "--services", "Mail")
    assert services(owner) == {"google": ["calendar", "contacts"], "google-2": ["mail"]}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"declines": True}, "access_denied"), ({"withheld": ["google"]}, "allowed nothing")],
)
def test_a_sign_in_that_gives_nothing_saves_nothing(owner, cloud, fault, cause):
    vars(cloud).update(fault)
    assert cause in sign_in(owner, cloud, *GOOGLE, status=1)
    assert "accounts" not in owner.text("config.yaml") and not (owner.home / ".secrets.json").exists()


def test_microsoft_keeps_the_first_consent_when_the_second_is_declined(owner, cloud):
    def decline_graph(link):
        cloud.declines = "graph" in link

    assert "Not allowed: calendar, contacts." in sign_in(owner, cloud, *MICROSOFT, before=decline_graph)
    cloud.declines = False
    sign_in(owner, cloud, "login", "--services", "mail,calendar,contacts", paste=True)
    sign_in(owner, cloud, "login", before=decline_graph)
    assert services(owner) == {"microsoft": ["mail", "calendar", "contacts"]}
    owner.run("accounts", "test")


def test_microsoft_signs_in_by_a_device_code_and_processes_refresh_in_turn(owner, cloud):
    assert "enter ABCD1234" in owner.run("accounts", *MICROSOFT, "--device-code").stderr
    together = [owner.spawn("accounts", "test") for _ in range(3)]
    assert [one.communicate()[0] for one in together] == ["microsoft: owner@outlook.com is signed in.\n"] * 3


def test_tokens_are_kept_from_the_model_exports_and_other_profiles(owner, cloud):
    cloud.sign_in(owner, "google")
    (token,) = cloud.refresh
    (owner.work / "note.txt").write_text(f"It is {token}")
    reads = [call("read_file", path=path) for path in ("note.txt", str(owner.home / ".secrets.json"))]
    owner.model.script(*reads, "Done.")
    owner.ask("Read them.")
    assert "[secret:ACCOUNT_GOOGLE_GOOGLE_TOKEN]" in results_of(owner.model.requests[-1])[0]
    assert token not in str(owner.model.requests) and CLIENT_SECRET not in str(owner.model.requests)
    owner.run("profile", "create", "work", "--no-command")
    assert owner.json("-p", "work", "accounts", "list") == []
    with tarfile.open(owner.json("profile", "export")["path"]) as archive:
        assert not any("secrets" in name for name in archive.getnames())


def test_a_home_restored_without_its_secrets_says_what_is_needed(owner, cloud):
    cloud.sign_in(owner, "google")
    (owner.home / ".secrets.json").unlink()
    assert "accounts login google" in owner.run("accounts", "test", status=1).stderr
    assert "with --client" in owner.run("accounts", "login", status=2).stderr
    sign_in(owner, cloud, "login", *GOOGLE[2:])
    owner.run("accounts", "test")


def test_the_client_is_read_as_people_give_it(client_file):
    context = Context(None, "cli", client_file.parent)
    wanted = client_id.Client(CLIENT_ID, CLIENT_SECRET)
    client_file.write_text(client_file.read_text(), encoding="utf-8-sig")
    for given in (f"'{client_file}' ", r"client\ secret.json"):
        assert asyncio.run(client_id.read(context, "google", given)) == wanted
    client_file.write_text(json.dumps({"web": {"client_id": CLIENT_ID}}))
    for kind, given, cause in (
        ("google", client_file.name, "not the file of a Desktop app"),
        ("google", "nothing.json", "neither a client id nor a file"),
        ("microsoft", "a~secret", "looks like"),
    ):
        with pytest.raises(Refused, match=cause):
            asyncio.run(client_id.read(context, kind, given))
