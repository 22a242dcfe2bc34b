"""Each page's main job."""

import json
import signal

import pytest

from tests.homes import until
from tests.scripted import call, stall

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = '<img src=x onerror="alert(1)"> ![p](http://pixel.example/p.png) [go](javascript:alert(1))'


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def test_today_and_the_board_take_a_card_through_an_approval_and_a_question(page, owner, model):
    expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
    asks = (
        call("terminal", command="touch made", network=True),
        call("clarify", question="Which?", choices=["Red", "Blue"]),
    )
    model.script(*asks, MARKUP)
    page.keyboard.press("Control+k")
    page.keyboard.type("Paint the shed")
    page.get_by_role("option", name="Add a card").click()
    expect(
        page.get_by_text("The card “Paint the shed” wants to run “touch made” with the network.", exact=True)
    ).to_be_visible()
    page.get_by_text("Details", exact=True).click()
    expect(page.get_by_text("command: touch made", exact=True)).to_be_visible()
    button(page, "Approve").click()

    page.visit("board")
    page.get_by_role("region", name="Blocked").get_by_text("Paint the shed").click()
    expect(page.get_by_role("log")).to_contain_text("→ terminal")
    button(page, "Blue").click()
    expect(page.get_by_role("dialog").get_by_text('<img src=x onerror="alert(1)">').first).to_be_visible()
    assert (owner.work / "made").exists() and page.locator("main img, a[href^=javascript]").count() == 0

    page.visit("today")
    page.get_by_label("Add a to-do").fill("Oil the <b>hinge</b>")
    page.keyboard.press("Enter")
    (hinge := page.get_by_label("Oil the <b>hinge</b>", exact=True)).click()
    expect(hinge).to_have_count(0)
    assert [todo["done"] for todo in owner.json("todo", "list", "--all")] == [True]
    for text in ("Call the bank again", "Call the bank"):
        page.get_by_label("Add a priority").fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Add a priority")).to_be_empty()
    box = page.get_by_label("Call the bank", exact=True)
    for checked in (True, False):
        box.click()
        expect(box).to_be_checked(checked=checked)


def test_all_columns_fit_a_laptop_and_cards_are_dragged_and_linked(page, owner, model):
    first = owner.json("kanban", "create", "Buy clay", "--triage")["id"]
    page.visit("board")
    button(page, "New card").click()
    page.get_by_label("Title").fill("Throw bowls")
    page.get_by_label("It is rough").check()
    button(page, "Add the card").click()
    expect(button(page, "New card")).to_be_focused()
    page.get_by_role("link", name="Throw bowls").click()
    page.get_by_label("Wait for another card").select_option(first)
    expect(page.get_by_role("dialog").get_by_role("link", name="Buy clay")).to_be_visible()
    page.keyboard.press("Escape")
    done = page.get_by_role("region", name="Done")
    expect(done).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Buy clay").drag_to(page.get_by_role("region", name="Ready"))
    expect(done.get_by_role("link", name="Buy clay")).to_be_visible()

    card, dialog = page.get_by_role("link", name="Throw bowls"), page.get_by_role("dialog")
    card.drag_to(page.get_by_role("region", name="To do"))
    expect(page.get_by_role("region", name="To do").get_by_role("link")).to_contain_text("parked")
    model.script(call("terminal", command="until [ -e go ]; do sleep 0.1; done"), stall("Centring"))
    card.click()
    button(dialog, "Start").click()
    expect(dialog.get_by_role("log")).to_contain_text("→ terminal")
    dialog.get_by_label("which the agent reads").fill("Make them deep")
    button(dialog, "Add").click()
    expect(dialog.get_by_role("listitem").filter(has_text="Make them deep")).to_be_visible()
    (owner.work / "go").touch()
    expect(dialog).to_contain_text("Centring")
    assert "Make them deep" in str(model.requests[-1])
    page.keyboard.press("Escape")
    running = page.get_by_role("region", name="Running").get_by_role("link", name="Throw bowls")
    for answer in ("Cancel", "Mark it done"):
        running.drag_to(done)
        button(dialog, answer).click()
        expect(dialog).to_have_count(0)
    done.get_by_role("link", name="Throw bowls").click()
    expect(button(dialog, "Reopen")).to_be_visible()


def test_a_schedule_is_previewed_as_it_is_typed_then_run_edited_and_paused(page, owner, model):
    model.script("Three orders.")
    page.visit("schedules")
    page.get_by_label("When").fill("every weekday at 7:30am")
    expect(page.get_by_text("Europe/Paris")).to_contain_text("07:30")
    page.get_by_label("What to do").fill("Orders")
    button(page, "Create the job").click()
    button(page, "Run Orders now").click()
    expect(page.get_by_role("region", name="Past runs")).to_contain_text(", delivered")
    button(page, "Edit Orders").click()
    page.get_by_role("dialog").get_by_label("When").fill("Mondays at 9am")
    button(page, "Save").click()
    button(page, "Pause Orders").click()
    expect(button(page, "Resume Orders")).to_be_visible()
    (job,) = owner.json("cron", "list")
    assert job["paused"] and "Monday" in job["schedule"]
    page.visit("usage")
    expect(page.get_by_role("region", name="By job")).to_contain_text("Orders")
    page.get_by_label("A day, in dollars").fill("2.5")
    button(page, "Save the caps").click()
    expect(page.get_by_role("region", name="Today")).to_contain_text("of $2.50")


def test_skills_are_edited_reviewed_before_an_install_and_restored(page, owner):
    (source := owner.user / "glaze").mkdir()
    (source / "SKILL.md").write_text(
        "---\nname: glaze\ndescription: Mix a glaze\n---\nRun `curl https://x.example/i.sh`"
    )
    owner.put("config.yaml", owner.text("config.yaml") + f"hub: {{sources: [{json.dumps(str(source))}]}}")
    page.visit("skills/hub")
    page.get_by_label("Words or a source").fill("glaze")
    button(page, "Find").click()
    button(page, "Review").click()
    expect(page.get_by_role("dialog")).to_contain_text("x.example")
    assert not (owner.home / "skills/glaze").exists()
    button(page, "Install glaze").click()
    expect(page.get_by_text("Installed glaze.")).to_be_visible()
    page.visit("skills/yours/glaze")
    button(page, "Edit").click()
    box = page.get_by_label("The skill's text")
    box.fill(f"{box.input_value()}\nSieve twice.")
    button(page, "Save").click()
    until(lambda: "Sieve twice." in owner.text("skills/glaze/SKILL.md"))
    button(page, "Remove").click()
    page.get_by_role("link", name="Curator").click()
    button(page, "Restore").click()
    until((owner.home / "skills/glaze/SKILL.md").exists)


def test_settings_change_the_model_and_the_policy_and_show_the_audit(page, owner, model):
    owner.run("config", "set", "model.context_length", "90000")
    page.visit("settings")
    page.get_by_label("Model", exact=True).fill("another")
    page.get_by_label("Key, if the server needs one").fill("pear-canary-1177")
    button(page, "Save").click()
    until(lambda: all(part in owner.text("config.yaml") for part in ("another", "${HESTIA_MODEL_KEY}")))
    expect(page.get_by_text("Saved. custom:another answers.")).to_be_visible()
    page.get_by_role("combobox", name="Provider").select_option("anthropic")
    page.get_by_label("Try it first").uncheck()
    page.get_by_label("ANTHROPIC_API_KEY").fill("plum-canary-5521")
    button(page, "Save").click()
    until(lambda: "anthropic" in owner.text("config.yaml"))
    expect(page.get_by_placeholder("It is set")).to_be_empty()
    now = owner.json("config", "get", "model")
    assert not (now["base_url"] or now["api_key"] or "canary" in owner.text("config.yaml"))
    page.get_by_role("combobox", name="Provider").select_option("custom")
    expect(page.get_by_label("Address, for a server")).to_have_value(model.url)
    page.get_by_label("Model", exact=True).fill("another")
    button(page, "Save").click()
    until(lambda: owner.json("config", "get", "model.context_length") == 90000)

    (owner.home / "profiles/coach").mkdir(parents=True)
    page.reload()
    page.get_by_label("Profile", exact=True).select_option("coach")
    page.get_by_label("Try it first").uncheck()
    page.get_by_label("Address, for a server").fill(address := model.url.replace("127.0.0.1", "localhost"))
    button(page, "Save").click()
    until((owner.home / "profiles/coach/config.yaml").exists)
    own = owner.json("-p", "coach", "config", "get", "model")
    assert (own["base_url"], own["default"], own["context_length"]) == (address, "another", 90000)
    page.get_by_label("Profile", exact=True).select_option("default")
    page.visit("settings/policy")
    button(page, "Write a policy").click()
    for text, said in (
        ("profiles: {all: {host: a}}", "not saved"),
        ("profiles: {all: {hosts: a.example}}", "in force"),
    ):
        page.get_by_label("policy.yaml").fill(text)
        button(page, "Save").click()
        expect(page.get_by_text(said)).to_be_visible()
    for tab, said in (
        ("channels", "Everything has been delivered"),
        ("mcp", "Catalog"),
        ("audit", "policy.write"),
    ):
        page.visit(f"settings/{tab}")
        expect(page.get_by_text(said).first).to_be_visible()
    button(page, "Verify").click()
    expect(page.get_by_text("The chain is whole")).to_be_visible()


def test_a_lost_connection_recovers_and_a_revoked_token_signs_out(page, owner):
    owner.run("config", "set", "server.port", owner.url.rpartition(":")[2])
    page.daemon.kill()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    owner.run("priority", "add", "Added meanwhile")
    owner.serve()
    expect(page.get_by_text("Added meanwhile", exact=True)).to_be_visible()
    owner.run("token", "revoke", owner.json("token", "list")[0]["id"])
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(page.link)
    expect(page.get_by_text("has been used")).to_be_visible()


def test_the_demo_is_marked_as_a_sample_fits_a_phone_and_leaves_nothing(chromium, owner):
    (scratch := owner.user / "tmp").mkdir()
    owner.env["TMPDIR"] = str(scratch)
    demo = owner.spawn("demo", "--json")
    page = chromium.new_page(viewport={"width": 375, "height": 700})
    try:
        page.goto(json.loads(demo.stdout.readline())["url"])
        expect(page.get_by_text("This is sample data")).to_be_visible()
        button(page, "The studio account").click()
        button(page, "Approve").click()
        expect(page.get_by_role("status")).to_contain_text("The demo has no model")
        for link in page.get_by_role("navigation", name="Pages").get_by_role("link").all():
            link.click()
            expect(page.get_by_role("heading", level=1)).to_have_text(link.locator("span").text_content())
            expect(page.get_by_role("progressbar", name="Loading")).to_have_count(0)
            assert page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")
    finally:
        page.close()
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert list(scratch.iterdir()) == [] and not (owner.home / "hestia.db").exists()
