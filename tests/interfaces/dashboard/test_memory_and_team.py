"""The main jobs of the Memory and Team pages."""

import re

import pytest

from tests.homes import until
from tests.scripted import call

expect = pytest.importorskip("playwright.sync_api").expect
COUNT_DRAWS = """() => {
  window.draws = 0;
  const clear = WebGL2RenderingContext.prototype.clear;
  WebGL2RenderingContext.prototype.clear = function (mask) { window.draws++; clear.call(this, mask) };
}"""
DRAWS_IN_SIX_FRAMES = """async () => {
  const frames = async (count) => { while (count--) await new Promise(requestAnimationFrame) };
  await frames(3);
  const before = window.draws;
  await frames(6);
  return window.draws - before;
}"""


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def add(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def test_a_note_is_opened_from_the_galaxy_then_edited_restored_found_and_forgotten(page, owner):
    page.visit("memory")
    expect(page.get_by_text("The galaxy is still dark.")).to_be_visible()
    text = "Fires on Monday.\r\nCall <b>Zebulon</b> first.\r\nFires on Monday.\r\n"
    note = owner.put("vault/projects/Kiln.md", text)
    page.reload()
    expect(page.get_by_role("region", name="In the galaxy").get_by_role("button")).to_contain_text("Kiln")
    page.locator("canvas[aria-busy=false]").click()
    expect(page.get_by_role("article")).to_contain_text("Call <b>Zebulon</b> first.")

    button(page, "Edit").click()
    page.get_by_label("The note's text").fill(
        "Fires on Monday.\nCall <b>Zebulon</b> first.\nFires on Friday.\n"
    )
    page.keyboard.press("Escape")
    page.get_by_role("region", name="In the galaxy").get_by_role("button").press("Enter")
    expect(page.get_by_label("The note's text")).to_have_value(re.compile("Friday"))
    owner.put("vault/projects/Kiln.md", f"Added elsewhere.\r\n{text}")
    button(page, "Save").click()
    until(lambda: "Friday" in note.read_text())
    assert note.read_text().startswith("Added elsewhere.\nFires on Monday.\n")
    page.get_by_text("History").click()
    button(page, "Undo").click()
    until(lambda: "Friday" not in note.read_text())
    page.keyboard.press("Escape")

    add(page, "Search memory", "Zebulon")
    expect(page.get_by_role("link", name="projects/Kiln")).to_be_visible()
    button(page, "Forget…").click()
    button(page, "Show what would go").click()
    expect(page.get_by_role("region", name="Matches")).to_contain_text("Kiln.md")
    page.get_by_role("checkbox", name="Zebulon").first.check()
    assert "Zebulon" in note.read_text()
    button(page, "Erase it for good").click()
    expect(page.get_by_text("It is erased.")).to_be_visible()
    assert "Zebulon" not in note.read_text() and "Monday" in note.read_text()


def test_entries_facts_and_lessons_are_changed_explained_audited_and_approved(page, owner, model):
    def reword(old, new):
        button(page, f"Edit: {old}").click()
        page.get_by_label("New wording").fill(new)
        button(page, "Save").click()
        expect(button(page, f"Edit: {new}")).to_be_visible()
        expect(button(page, f"Edit: {old}")).to_have_count(0)

    page.visit("memory/mind")
    add(page, "Add something about you", "Drinks tea")
    reword("Drinks tea", "Drinks coffee")
    expect(button(page, "Undo")).to_have_count(2)
    button(page, "Undo").first.click()
    expect(button(page, "Edit: Drinks tea")).to_be_visible()

    page.visit("memory/lessons")
    add(page, "Add a lesson", "Give prices with tax")
    reword("Give prices with tax", "Answer in French")

    page.visit("memory/facts")
    add(page, "Add a fact", "The Kiln holds sixty litres")
    reword("The Kiln holds sixty litres", "The Kiln holds eighty litres")
    button(page, "Why: The Kiln holds eighty litres").click()
    expect(page.get_by_role("dialog")).to_contain_text("Given by you")

    owner.put("vault/Shop.md", "See [[Nowhere]].")
    page.visit("memory/audit")
    expect(page.get_by_role("region", name="What needs a look")).to_contain_text("Nowhere")

    page.visit("memory/learned")
    button(page.get_by_role("listitem").filter(has_text="eighty litres"), "Undo").click()
    until(lambda: owner.json("facts", "list") == [])

    (download := owner.user / "page.txt").write_text("plums")
    model.script(
        call("read_file", path=str(download)), call("memory", action="add", content="Likes plums"), "Ok."
    )
    owner.ask("Read it")
    waiting = page.get_by_role("region", name="Waits for you")
    expect(waiting.locator(".diff")).to_contain_text("Likes plums")
    button(waiting, "Approve").click()
    expect(page.get_by_role("region", name="The last 30 days")).to_contain_text("Likes plums")
    assert "Likes plums" in owner.text("memories/MEMORY.md")


def test_the_office_follows_real_work_and_is_still_when_it_should_be(page, owner, model):
    owner.run("profile", "create", "scout", "--description", "Finds suppliers", "--no-command")
    page.evaluate(COUNT_DRAWS)
    page.emulate_media(reduced_motion="reduce")
    page.visit("team/scout")
    expect(page.get_by_role("dialog")).to_contain_text("Finds suppliers")
    page.keyboard.press("Escape")
    tag, entry = page.locator(".office a", has_text="Hestia"), page.get_by_role("listitem", name="Hestia")
    expect(tag).to_be_in_viewport()
    at_rest = tag.get_attribute("style")
    assert page.evaluate("draws") > 0 and page.evaluate(DRAWS_IN_SIX_FRAMES) == 0

    waits = "until [ -e go ]; do sleep 0.1; done"
    model.script(call("terminal", command=waits), call("clarify", question="Which clay?"))
    card = owner.json("kanban", "create", "Buy clay", "--assignee", "default")["id"]
    expect(tag).to_contain_text("Using terminal")
    expect(tag).not_to_have_attribute("style", at_rest)
    (owner.work / "go").touch()
    expect(entry).to_contain_text("Waits for you Which clay?")

    page.emulate_media(reduced_motion="no-preference")
    assert page.evaluate(DRAWS_IN_SIX_FRAMES) > 0
    page.evaluate("void Object.defineProperty(document, 'hidden', {value: true})")
    assert page.evaluate(DRAWS_IN_SIX_FRAMES) == 0
    label = tag.bounding_box()
    page.mouse.click(label["x"] + label["width"] / 2, label["y"] + label["height"] + 45)
    expect(page).to_have_url(re.compile(f"#/board/{card}$"))

    page.evaluate("() => { HTMLCanvasElement.prototype.getContext = () => null }")
    page.visit("team")
    expect(page.locator(".office.flat a", has_text="Hestia")).to_contain_text("Waits for you")


def test_the_team_page_shows_workers(page, owner):
    owner.run("worker", "add", "studio", "--label", "gpu")
    page.visit("team")
    expect(page.get_by_role("listitem", name="studio")).to_contain_text(re.compile("offline.*gpu.*Never"))
