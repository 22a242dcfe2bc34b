"""The examples of the how-to pages, each page in a home of its own."""

import re

import pytest

from hestia.gateway.channels import kinds
from tests.docs.examples import assert_shows, blocks, examples, printed_by
from tests.gateway.channels.fake_telegram import TOKEN, FakeTelegram
from tests.homes import until
from tests.importers.hermes_home import Hermes
from tests.importers.test_exports import chat, node, zipped
from tests.scripted import call

REFUSED = 2
MODEL_STEPS = {
    "approvals.md": [call("write_file", path="~/menu.md", content="Monday: soup\n")],
    "asking.md": [],
    "backup.md": [],
    "calendar.md": [],
    "chat.md": [call("patch", path="shopping.txt", old_string="eggs", new_string="eggs, bread")],
    "context.md": [],
    "curator.md": [],
    "daemon.md": ["Hello!"],
    "dashboard.md": [],
    "day.md": [],
    "doctor.md": [],
    "facts.md": [],
    "goals.md": [],
    "learning.md": [],
    "mcp.md": [],
    "memory.md": [],
    "models.md": [],
    "profiles.md": [],
    "providers.md": [],
    "recall.md": [],
    "schedules.md": [],
    "settings.md": [],
    "skills.md": [],
    "team.md": [],
    "todos.md": [],
    "tools.md": [call("terminal", command="mv draft.txt final.txt")],
    "toolsets.md": [],
    "triggers.md": [],
    "undo.md": [call("terminal", command="rm firing.txt")],
    "vault.md": [],
    "workers.md": [],
}


def check(page, owner):
    found = list(examples(page))
    assert found
    for command, shown in found:
        assert_shows(shown, printed_by(owner, command, status=REFUSED if shown.startswith("Error:") else 0))


@pytest.mark.parametrize("page", MODEL_STEPS)
def test_the_examples_print_what_the_page_shows(page, owner, model, request):
    if page in ("tools.md", "undo.md"):
        request.getfixturevalue("sandboxed")
    model.script(*MODEL_STEPS[page])
    check(page, owner)


def test_the_plan_of_an_import_is_as_the_page_shows(owner):
    Hermes(owner.user / ".hermes").furnish()
    check("import.md", owner)


@pytest.mark.parametrize("page", ["egress.md", "secrets.md"])
def test_the_examples_with_a_stored_secret(page, owner):
    owner.run("secrets", "set", "GITHUB_TOKEN", input="a-long-value")
    check(page, owner)


@pytest.mark.parametrize(
    ("page", "language", "file"),
    [("plugins.md", "python", "plugins/dice.py"), ("policy.md", "yaml", "policy.yaml")],
)
def test_the_examples_with_the_file_that_the_page_shows(page, language, file, owner):
    owner.put(file, blocks(page, language)[0])
    check(page, owner)


def test_a_skill_is_installed_from_a_folder_as_the_page_shows(owner):
    (folder := owner.work / "glaze").mkdir()
    head = "name: glaze\ndescription: Work out a glaze recipe by weight."
    (folder / "SKILL.md").write_text(f"---\n{head}\n---\nScale each material.\n")
    check("hub.md", owner)


def test_a_webhook_is_added_as_the_page_shows(owner):
    check("channels/webhooks.md", owner)


@pytest.mark.parametrize("name", [name for name in kinds() if name != "webhook"])
def test_a_channels_page_shows_the_questions_that_setup_asks(name):
    command, shown = next(examples(f"channels/{name}.md"))
    asked = [field.label.lower() for field in kinds()[name].fields if field.asked]
    lines = shown.lower().splitlines()
    assert command.split()[:4] == ["hestia", "gateway", "setup", name]
    assert [line[: len(label)] for line, label in zip(lines, asked, strict=False)] == asked
    assert lines[len(asked)].startswith("connected as ")


def test_an_export_is_imported_as_the_page_shows(owner):
    zipped(owner.work / "export.zip", conversations=[chat(b=node("a", "assistant", "Very."))])
    check("import-openclaw.md", owner)


def test_a_private_address_is_refused_as_the_page_shows(owner, nowhere):
    [(command, shown)] = examples("web.md")
    assert_shows(shown, printed_by(owner, command.replace("127.0.0.1:8000", nowhere), status=REFUSED))


def test_the_bill_has_the_rows_that_the_page_shows(owner):
    def without_sizes(text):
        """Tokens and their cost follow the length of the prompt."""
        return re.sub(r"\d,\d{3}|\$0\.\d*[1-9]\d*", "*", text)

    found = list(examples("spending.md"))
    assert found
    for command, shown in found:
        assert_shows(without_sizes(shown), without_sizes(printed_by(owner, command)))


def test_the_gateways_example_reaches_telegram(owner):
    with FakeTelegram() as telegram:
        for command, shown in examples("gateway.md"):
            typed = command.replace("token=TOKEN", f"token={TOKEN} --set url={telegram.url}")
            assert_shows(shown, printed_by(owner, typed))
        until(lambda: "The kiln is cool" in telegram.texts(4711))
