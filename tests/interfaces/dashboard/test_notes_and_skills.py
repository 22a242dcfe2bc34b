"""Edits that meet other edits, drafts, and links to the very thing, in Memory and Skills."""

import re

import pytest

from hestia.core.citations import pages_of
from tests.homes import until
from tests.interfaces.dashboard.test_chat import PIXEL
from tests.interfaces.dashboard.test_memory_and_team import add, button
from tests.scripted import call

expect = pytest.importorskip("playwright.sync_api").expect


def skill(name, body="Step one.\n\nStep two."):
    return f"---\nname: {name}\ndescription: About {name}\n---\n\n{body}\n"


def test_a_note_follows_the_disk_merges_links_and_keeps_drafts(page, owner):
    note = owner.put("vault/Flat.md", "- eggs\n\nDeposit: 800")
    page.visit("memory/notes/Flat.md")
    article, box = page.get_by_role("article"), page.get_by_label("The note's text")
    expect(article).to_contain_text("Deposit: 800")
    note.write_text("- eggs\n\nDeposit: 900")
    expect(article).to_contain_text("Deposit: 900")
    button(page, "Edit").click()
    box.fill("- eggs\n- milk\n\nDeposit: 950")
    note.write_text(elsewhere := "- eggs, a dozen\n\nDeposit: 9000")
    page.reload()
    button(page, "Save").click()
    expect(page.get_by_role("region", name="As it now stands")).to_contain_text("Deposit: 9000")
    assert note.read_text() == elsewhere
    button(page, "Cancel").click()
    button(page.get_by_role("dialog"), "Cancel").click()
    button(page, "Use mine where they clash").click()
    button(page, "Save").click()
    until(lambda: note.read_text() == "- eggs, a dozen\n- milk\n\nDeposit: 950")
    button(page, "Why: Flat.md").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Flat.*Changed by you", re.S))
    expect(page.get_by_role("dialog").get_by_role("link", name="Flat").first).to_be_visible()

    owner.put("vault/work/Plan.md", "The plan at work.")
    owner.put("vault/home/Plan.md", "The plan at home.")
    owner.put("vault/home/my pic.png", "").write_bytes(PIXEL)
    links = "[[#The end]] [[Plan]] [rent](Flat.md) a&mdash;b\n\n![[my pic.png|40]]\n\n![[work/Plan]]\n\n"
    owner.put("vault/home/Index.md", links + "Filler.\n\n" * 60 + "## The end\n\nQuinces.")
    page.visit("memory/notes/home/Index.md")
    expect(article).to_contain_text(re.compile("a—b.*The plan at work", re.S))
    until(lambda: article.get_by_role("img").evaluate("one => [one.naturalWidth, one.width]") == [1, 40])
    article.get_by_role("link", name="The end").click()
    expect(article.get_by_role("heading", name="The end")).to_be_in_viewport()
    for name, text in (("Plan", "The plan at home."), ("rent", "Deposit: 950")):
        article.get_by_role("link", name=name, exact=True).first.click()
        expect(article).to_contain_text(text)
        page.go_back()
    add(page, "Search memory", "quinces")
    page.get_by_role("link", name="home/Index").click()
    expect(article.get_by_text("Quinces.")).to_be_in_viewport()

    owner.put(f"vault/{pages_of('default')}/people/Potter.md", "- Fires on Monday. [[Flat#^rent|source]]\n")
    page.get_by_role("link", name="People and projects").click()
    expect(page.get_by_role("listitem")).to_contain_text("Fires on Monday.")
    page.get_by_role("link", name="Potter").click()
    expect(article.get_by_role("link", name="source")).to_have_attribute(
        "href", re.compile("Flat.md%23%5Erent")
    )

    button(page, "New note").click()
    boxes = "```\n- [ ] code\n```\n\n- [x] clay\n  - [ ] glaze\n"
    page.get_by_label("Title").fill("Shopping: May")
    page.get_by_role("dialog").get_by_label("Text").fill(boxes)
    button(page, "Create the note").click()
    for place, checked in ((1, True), (0, False)):
        article.get_by_role("checkbox").nth(place).click()
        expect(article.get_by_role("checkbox").nth(place)).to_be_checked(checked=checked)
    assert owner.text("vault/Shopping - May.md").endswith("- [ ] code\n```\n\n- [ ] clay\n  - [x] glaze\n")

    button(page, "New note").click()
    page.get_by_role("dialog").get_by_label("Text").fill("Half a thought")
    page.keyboard.press("Escape")
    page.reload()
    button(page, "New note").click()
    expect(page.get_by_role("dialog").get_by_label("Text")).to_have_value("Half a thought")
    page.get_by_role("dialog").get_by_label("Text").fill("Buy quinces")
    page.keyboard.press("Escape")
    button(page, "Forget…").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("quinces")
    button(page, "Show what would go").click()
    page.get_by_role("checkbox", name="Quinces").first.check()
    button(page, "Erase it for good").click()
    until(lambda: "quinces" not in page.evaluate("JSON.stringify(localStorage)"))


def test_entries_say_where_they_stand_and_a_dead_daemon_is_no_empty_list(page, owner):
    owner.run("config", "set", "memory.user_char_limit", "100")
    owner.put("memories/USER.md", "".join(f"- {name} {'is a long entry ' * 3}\n" for name in ("Old", "New")))
    page.visit("memory/mind")
    about = page.get_by_role("region", name="About you", exact=True)
    expect(about).to_contain_text("1 of 2 are read in every chat")
    about.get_by_role("button", name="Pin: Old").click()
    expect(about.get_by_role("listitem").filter(has_text="New")).to_contain_text("Not in the prompt")
    about.get_by_role("button", name="Edit: New").click()
    page.get_by_label("New wording").fill("Typed meanwhile")
    owner.put("memories/USER.md", "- Something else\n")
    button(page, "Add it as new").click()
    until(lambda: owner.text("memories/USER.md") == "- Something else\n- Typed meanwhile\n")

    page.visit("memory/lessons")
    add(page, "Add a lesson", "write in french")
    button(page, "Edit: write in french").click()
    page.get_by_label("New wording").fill("Write in French.")
    button(page, "Save").click()
    expect(button(page, "Edit: Write in French.")).to_be_visible()

    page.visit("memory/facts")
    for fact in ("The kiln is in the café", "The van is green"):
        add(page, "Add a fact", fact)
        expect(button(page, f"Edit: {fact}")).to_be_visible()
    page.get_by_label("Filter the facts").fill("cafe")
    expect(page.get_by_role("listitem")).to_have_text([re.compile("kiln")])
    add(page, "Search memory", "van")
    page.get_by_role("main").get_by_role("listitem").get_by_role("link", name="Facts").first.click()
    expect(page.locator("[data-sought]")).to_contain_text("The van is green")

    page.daemon.kill()
    page.get_by_role("link", name="Lessons").click()
    expect(page.get_by_role("region", name="Lessons")).to_contain_text("cannot be reached")
    expect(page.get_by_text("No lessons yet")).to_have_count(0)


def test_skills_are_merged_mended_read_and_removed_with_care(page, owner, model):
    kiln = owner.put("skills/kiln/SKILL.md", skill("kiln"))
    broken = owner.put("skills/glaze/SKILL.md", "---\nname: glaze\n")
    for name in ("one", "two"):
        (folder := owner.work / "source" / name / "scripts").mkdir(parents=True)
        (folder.parent / "SKILL.md").write_text(skill(name))
        (folder / "go.sh").write_text("echo fired")
    owner.run("cron", "create", "every 2h", "Fire it", "--skill", "kiln")
    box, dialog = page.get_by_label("The skill's text"), page.get_by_role("dialog")

    page.visit("skills/yours/kiln")
    button(page, "Edit").click()
    box.fill(skill("kiln", "Step 1.\n\nStep two."))
    kiln.write_text(skill("kiln", "Step one.\n\nStep two, patched."))
    button(page, "Save").click()
    until(lambda: kiln.read_text() == skill("kiln", "Step 1.\n\nStep two, patched."))
    button(page, "Remove").click()
    expect(dialog.last).to_contain_text("is named by the job")
    button(page, "Yes, go on").click()
    until(lambda: not kiln.exists())
    owner.put("skills/kiln/SKILL.md", skill("kiln", "Another."))

    page.get_by_role("link", name="glaze").click()
    button(page, "Edit").click()
    box.fill(skill("glaze"))
    button(page, "Save").click()
    until(lambda: broken.read_text() == skill("glaze"))

    page.visit("skills/curator")
    button(page, "Restore").click()
    button(page, "Replace it").click()
    until(lambda: kiln.exists() and "patched" in kiln.read_text())

    page.visit("skills/hub")
    add(page, "Words or a source", str(owner.work / "source"))
    expect(button(page, "Install all 2")).to_be_visible()
    button(page, "Only two").click()
    button(page, "Install two").click()
    expect(page.get_by_text("Installed two.")).to_be_visible()
    assert not (kiln.parents[1] / "one").exists()
    page.visit("skills/yours/two")
    dialog.get_by_text("scripts/go.sh").click()
    expect(dialog).to_contain_text("echo fired")

    (download := owner.user / "page.txt").write_text("plums")
    change = {"action": "patch", "name": "glaze", "old_text": "Step one.", "content": "Add plums."}
    model.script(
        call("read_file", path=str(download)), call("tool_call", name="skill_manage", arguments=change), "Ok."
    )
    owner.ask("Read it")
    page.visit("skills")
    button(page, "New skill").click()
    page.get_by_label("Instructions").fill("Half a recipe")
    page.reload()
    button(page, "New skill").click()
    expect(page.get_by_label("Instructions")).to_have_value("Half a recipe")
    page.keyboard.press("Escape")
    button(page.get_by_role("region", name="Changes that wait for you"), "Approve").click()
    until(lambda: "Add plums." in broken.read_text())
