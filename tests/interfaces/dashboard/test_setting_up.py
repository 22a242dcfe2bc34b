"""A new owner with nothing but the browser."""

import json
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx2
import pytest

from tests.accounts.fake import APPLICATION_ID, CLIENT_ID, CLIENT_SECRET, Cloud
from tests.day.radicale_server import PASSWORD, USER, Radicale
from tests.first_run import without_a_model
from tests.gateway.channels.fake_telegram import TOKEN, FakeTelegram
from tests.gateway.channels.test_wechat import WeChat
from tests.homes import until
from tests.interfaces.dashboard.test_chat import say
from tests.interfaces.dashboard.test_pages import button
from tests.postoffice import PASSWORD as MAIL_PASSWORD
from tests.postoffice import post, post_office  # noqa: F401
from tests.scripted import call, fail
from tests.scripted_chatgpt import ChatGPT
from tests.scripted_portal import Portal
from tests.tools.mcp.test_remote import service  # noqa: F401

expect = pytest.importorskip("playwright.sync_api").expect


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


@pytest.fixture
def downloads(owner):
    with without_a_model(owner) as begun:
        yield begun


@pytest.fixture
def calendar(tmp_path):
    server = Radicale(tmp_path / "radicale")
    yield server
    server.stop()


def test_from_an_empty_home_to_a_model_a_calendar_a_paired_telegram_and_an_approval(
    downloads, page, owner, model, calendar
):
    page.get_by_role("combobox", name="Provider").select_option("custom")
    page.get_by_label("Model", exact=True).fill("m")
    page.get_by_label("Address, for a server").fill(model.url)
    page.get_by_label("Key, if the server needs one").fill("pear-canary-1177")
    model.respond = lambda request: fail(401, "Wrong key")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing was changed")
    assert "model" not in owner.text("config.yaml") and not (owner.home / ".secrets.json").exists()
    model.respond = lambda request: "OK"
    button(page, "Save").click()
    page.get_by_role("link", name="Begin the first conversation").click()
    expect(page.get_by_role("log")).to_contain_text("Say yes")

    page.visit("settings/data")
    page.get_by_label("Time zone").fill("Europe/Lisbon")
    button(region(page, "Your notes and your time"), "Save").click()
    until(lambda: "Lisbon" in owner.text("config.yaml"))
    calendar.put(
        "kiln", f"DTSTART;VALUE=DATE:{datetime.now(ZoneInfo('Europe/Lisbon')):%Y%m%d}", "SUMMARY:Kiln day"
    )
    page.visit("settings/accounts")
    button(page, "Connect a calendar").click()
    page.get_by_label("CalDAV server").fill(calendar.url)
    page.get_by_label("Your login").fill(USER)
    page.get_by_label("The app password").fill("not-the-password")
    button(page, "Connect").click()
    expect(page.get_by_role("dialog")).to_contain_text("The calendar was not added")
    page.get_by_label("The app password").fill(PASSWORD)
    button(page, "Connect").click()
    expect(region(page, "Calendars")).to_contain_text("1 event today")
    page.visit("today")
    expect(region(page, "Agenda")).to_contain_text("Kiln day")
    page.visit("today/week")
    expect(region(page, "Today")).to_contain_text("Kiln day")
    expect(region(page, "Tomorrow")).to_contain_text("No events")

    with FakeTelegram() as telegram:
        page.visit("settings/channels")
        button(page, "Set it up").click()
        page.get_by_label("Bot token").fill(TOKEN)
        page.get_by_text("More options").click()
        page.get_by_label("Bot API server").fill(telegram.url)
        button(page, "Connect").click()
        expect(page.get_by_text("Now write anything to it")).to_be_visible()
        telegram.write("hello")
        name = region(page, "People").get_by_role("listitem").inner_text().splitlines()[0]
        button(page, "It is me").click()
        button(page, "Yes, pair it").click()
        expect(region(page, "People")).to_contain_text("owner")
        assert owner.json("pairing", "list")[0]["name"] == name and not name.isdigit()
        until(lambda: any("We are paired" in text for text in telegram.texts()))

        model.script(call("terminal", command="touch made", network=True), "It is made.")
        page.visit("chat")
        say(page, "Make the file")
        button(page, "Approve").click()
        expect(page.get_by_role("log")).to_contain_text("It is made.")
    kept = page.evaluate("JSON.stringify(localStorage)") + owner.text("config.yaml")
    assert list(owner.home.rglob("made")) and downloads == []
    assert not any(secret in kept for secret in (TOKEN, PASSWORD, "canary"))


def test_an_agent_a_server_a_vault_an_import_a_backup_and_a_key_need_no_terminal(page, owner):
    page.visit("team")
    button(page, "New agent").click()
    page.get_by_label("Name", exact=True).fill("coach")
    button(page, "Make it").click()
    button(page, "Edit the identity").click()
    page.get_by_label("Identity", exact=True).fill("You are a running coach.")
    button(page, "Save").click()
    until(lambda: owner.text("profiles/coach/SOUL.md").strip() == "You are a running coach.")

    page.visit("settings/mcp")
    button(page, "Add a server").click()
    page.get_by_label("Name", exact=True).fill("dead")
    page.get_by_label("Its command").fill(json.dumps({"command": sys.executable, "args": ["-c", "pass"]}))
    page.get_by_label("Variables that hold").fill("DEAD_KEY")
    button(page, "Add it").click()
    page.get_by_label("DEAD_KEY", exact=True).fill("plum-canary-5521")
    button(page, "Add it").click()
    button(page, "Test").click()
    expect(page.get_by_text("dead does not answer")).to_have_count(2)
    assert "canary" not in owner.text("config.yaml")

    (vault := owner.user / "Obsidian").mkdir()
    (memories := owner.user / ".hermes" / "memories").mkdir(parents=True)
    (memories / "USER.md").write_text("Keeps bees")
    (memories.parent / "config.yaml").write_text("{}")
    page.visit("settings/data")
    page.get_by_label("The vault’s folder").fill(str(vault))
    page.get_by_label("Time zone").fill("Nowhere/Land")
    button(region(page, "Your notes and your time"), "Save").click()
    expect(page.locator(".toast.error").last).to_contain_text("Nowhere/Land")
    assert "Obsidian" not in owner.text("config.yaml")
    page.get_by_label("Time zone").fill("Europe/Paris")
    button(region(page, "Your notes and your time"), "Save").click()
    until(lambda: "Obsidian" in owner.text("config.yaml"))
    button(page, "See what would come").click()
    button(page, "Import this").click()
    expect(region(page, "Import")).to_contain_text("Brought")
    assert "Keeps bees" in owner.run("memory", "list").stdout
    button(page, "Back up now").click()
    expect(region(page, "Backups").get_by_role("listitem")).to_have_count(1)

    page.visit("settings/keys")
    page.get_by_label("Name", exact=True).fill("BRAVE_API_KEY")
    page.get_by_label("Value").fill("fig-canary-8080")
    button(page, "Store the key").click()
    expect(region(page, "Keys").get_by_role("list")).to_contain_text("BRAVE_API_KEY")

    owner.run("-p", "coach", "token", "create", "watch")
    page.visit("settings/access")
    expect(region(page, "Tokens")).to_contain_text("watch")
    expect(region(page, "Tokens")).to_contain_text("Chrome on ")
    page.goto(page.link)  # It has been used.
    expect(region(page, "Needs you")).to_be_visible()

    page.set_viewport_size({"width": 375, "height": 700})
    for tab in ("models", "accounts", "channels", "mcp", "data", "keys", "access"):
        page.visit(f"settings/{tab}")
        expect(page.get_by_role("progressbar", name="Loading")).to_have_count(0)
        assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")

    page.daemon.kill()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    page.visit("settings/channels")
    expect(region(page, "Outbox")).to_contain_text("cannot be reached")
    expect(page.get_by_text("Everything has been delivered")).to_have_count(0)
    page.visit("settings/access")
    button(page, "Sign out").click()
    expect(page.get_by_role("dialog")).to_contain_text("token stays valid")


@pytest.fixture
def cloud(owner):
    with Cloud() as running:
        owner.env["ACCOUNTS_BASE_URL"] = running.url
        yield running


def test_google_comes_back_by_itself_and_microsofts_addresses_are_pasted(cloud, page, owner):
    link = page.get_by_role("link", name="Sign in", exact=True)

    def consent(before=""):
        expect(link).not_to_have_attribute("href", before)
        address = link.get_attribute("href")
        return address, httpx2.get(address, trust_env=False).headers["location"]

    page.visit("settings/accounts")
    button(page, "Connect Google").click()
    button(page, "Go on").click()
    page.get_by_label("or the client id").fill(CLIENT_ID)
    button(page, "Go on").click()
    page.get_by_label("The client secret").fill(CLIENT_SECRET)
    button(page, "Go on").click()
    httpx2.get(consent()[1], trust_env=False)
    expect(page.get_by_text("Connected owner@gmail.com")).to_be_visible()

    button(page, "Connect Microsoft").click()
    button(page, "Go on").click()
    page.get_by_label("Application (client) ID").fill(APPLICATION_ID)
    button(page, "Go on").click()
    address = ""
    for _ in ("mail", "the rest"):
        address, back = consent(address)
        page.get_by_label("That address").fill(back)
        button(page, "Go on").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [len(one["services"]) for one in owner.json("accounts", "list")] == [3, 3]


def test_mcp_wechat_chatgpt_and_nous_are_signed_in_to(page, owner, model, service):  # noqa: F811
    link, dialog = page.get_by_role("link", name="Sign in", exact=True), page.get_by_role("dialog")
    page.visit("settings/mcp")
    button(page, "Add a server").click()
    page.get_by_label("Name", exact=True).fill("rooms")
    page.get_by_label("Its command").fill(f"{service.url}/mcp")
    button(page, "Add it").click()
    button(page, "Sign in").click()
    httpx2.get(link.get_attribute("href"), follow_redirects=True, trust_env=False)
    expect(region(page, "Your servers")).to_contain_text("ready")
    assert service.grants == ["authorization_code"]

    with WeChat() as wechat:
        wechat.scanned = False
        page.visit("settings/channels")
        page.get_by_label("Platform").select_option("wechat")
        button(page, "Set it up").click()
        page.get_by_text("More options").click()
        page.get_by_label("API address").fill(wechat.url)
        button(page, "Go on").click()
        code = pytest.importorskip("segno").make_qr("https://example.org/q/2").png_data_uri(scale=6)
        expect(page.get_by_alt_text("The code to scan")).to_have_attribute("src", code)
        wechat.scanned = True
        for question, number in (("The number that", "41"), ("did not match", "42")):
            page.get_by_label(question).fill(number)
            button(page, "Go on").click()
        expect(page.get_by_text("wechat is connected")).to_be_visible()
        assert wechat.token not in owner.text("config.yaml")

    with ChatGPT(model) as openai, Portal(model) as portal:
        owner.put(".env", f"CHATGPT_AUTH_URL={openai.url}\nNOUS_PORTAL_URL={portal.url}\n")
        for provider in ("chatgpt", "nous"):
            owner.run("config", "set", f"providers.{provider}.base_url", model.url)
        page.visit("settings/models")
        page.get_by_role("combobox", name="Provider").select_option("chatgpt")
        page.get_by_role("button", name="Sign in to ChatGPT").click()
        button(page, "Go on").click()
        page.get_by_label("That address").fill(openai.approve(link.get_attribute("href")))
        button(page, "Go on").click()
        expect(dialog).to_have_count(0)
        button(page, "Save").click()
        expect(page.get_by_text("Saved. chatgpt:listed answers.")).to_be_visible()

        portal.polls = ["authorization_pending"] * 10**4
        page.get_by_role("combobox", name="Provider").select_option("nous")
        page.get_by_role("button", name="Sign in to Nous").click()
        page.get_by_label("The client id").fill("my-client")
        button(page, "Go on").click()
        expect(dialog).to_contain_text("approve the code")
        portal.polls = []
        expect(dialog).to_have_count(0)
        assert portal.issued == 1


def test_a_mailbox_is_tried_and_a_wrong_password_keeps_the_rest(post, page, owner):  # noqa: F811
    owner.run("config", "set", "mail.ca_file", str(post.office.certificate))
    page.visit("settings/accounts")
    button(page, "Connect a mailbox").click()
    page.get_by_label("Mail address").fill(post.address)
    page.get_by_label("IMAP server").fill(post.url("imaps"))
    page.get_by_label("SMTP server").fill(post.url("smtp"))
    button(page, "Connect").click()
    password = page.get_by_role("dialog").locator("[type=password]")
    password.fill("not-the-password")
    button(page, "Connect").click()
    expect(page.get_by_role("alert")).to_contain_text("did not accept the password")
    password.fill(MAIL_PASSWORD)
    button(page, "Connect").click()
    expect(region(page, "Mail")).to_contain_text(post.address)
    assert owner.json("mail", "search") == []
    assert MAIL_PASSWORD not in page.evaluate("JSON.stringify(localStorage)") + owner.text("config.yaml")
