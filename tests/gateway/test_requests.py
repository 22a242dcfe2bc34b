"""Requests on a phone, and what a phone is told about commands."""

import ast
import re
from pathlib import Path

import pytest

import hestia
from hestia.app.chat_wording import for_a_chat
from hestia.core.channels import Abilities, Attachment
from tests.chat.test_requests import NOTE, notes, writes, written
from tests.homes import last_of
from tests.scripted import call

COMMAND = r"(?<![\w/.-])hestia (-p \S+ )?[a-z]"


def press(board, part, label):
    board.write(button=next(button.data for button in part.buttons if button.label == label))


def job(world, model, name):
    world.do("cron.create", schedule="daily at 9pm", prompt="Write", name=name)
    model.script(writes(world, f"{name}.txt"))
    world.do("cron.run", id=name)


def test_a_yes_makes_a_staged_change_and_gets_its_receipt(board, platform, world, model):
    model.script(NOTE, "It waits.")
    board.write("Keep this", quoted="Likes quinces")
    assert platform.texts()[-1].startswith("This chat wants to save the note “Likes quinces”")
    board.write("Ja")
    assert platform.texts()[-1].startswith("✓ Saved in USER.md: Likes quinces")
    assert len(model.requests) - len(model.asides) == 2
    board.write("Thanks")
    assert "the owner approved it" in last_of(model.requests[-1])


@pytest.mark.parametrize(("label", "files"), [("Approve all", ["a.txt", "b.txt"]), ("Deny all", [])])
def test_requests_come_in_one_message_with_details_a_tap_away(board, platform, world, model, label, files):
    model.script(writes(world, "a.txt", "b.txt"), "Settled.")
    board.write("Write both")
    assert re.fullmatch(r"2 requests wait for you:\n1\. .*a\.txt.*\n2\. .*b\.txt.*", platform.texts()[-1])
    press(board, platform.shown[-1], "Details")
    assert "content: x" in platform.texts()[-1]
    press(board, platform.shown[-1], label)
    assert (written(world), platform.texts()[-1][:8]) == (files, "Settled.")


def test_each_can_be_answered_by_itself_and_for_always(board, platform, world, model):
    model.script(writes(world, "a.txt", "b.txt"), "Settled.")
    board.write("Write both")
    press(board, platform.shown[-1], "One by one")
    first, second = platform.shown[-2:]
    press(board, first, "Deny")
    press(board, second, "Always")
    assert (written(world), platform.texts()[-1][:8]) == (["b.txt"], "Settled.")
    assert [permit.kind for permit in world.do("approvals.permits")] == ["path"]


def test_without_buttons_words_do_the_same(board, platform, world, model):
    platform.can = Abilities(4000)
    model.script(writes(world, "a.txt", "b.txt"), "Settled.")
    board.write("Write both")
    board.write("?")
    assert "content: x" in platform.texts()[-1]
    board.write(f"no {re.search(r'2 is (....)', platform.texts()[-1])[1]}")
    board.write("yes")
    assert platform.texts()[-1].startswith("Is that your answer") and not written(world)
    board.write("yes")
    assert (written(world), platform.texts()[-1][:8]) == (["a.txt"], "Settled.")


def test_a_yes_that_was_sent_before_the_request_approves_nothing(board, platform, world, model):
    async def both():
        await board.take("Write it")
        await board.take("👍")

    model.script(writes(world, "a.txt"))
    board.settle()
    world.wait(both())
    board.settle()
    assert not written(world) and platform.texts()[-1].startswith("Is that your answer")


def test_a_forwarded_yes_and_a_yes_to_the_models_question_approve_nothing(board, platform, world, model):
    model.script(NOTE, "It waits. Do you like tea?")
    board.write("Keep this", quoted="Likes quinces")
    board.write("yes")
    board.write("yes", forwarded=True)
    board.write("yes")
    assert notes(world) == []


def test_a_yes_answers_a_job_only_if_it_is_clear_which(board, platform, world, model):
    job(world, model, "menu")
    board.settle()
    assert platform.texts()[-1].startswith("The job “menu” wants to write")
    job(world, model, "rota")
    board.write("yes")
    assert not written(world) and "2 requests wait" in platform.texts()[-1]
    board.write("no", reply_to="2")
    board.write("yes", reply_to="1")
    assert written(world) == ["menu.txt"]


def test_what_a_closed_terminal_asked_goes_on_from_the_phone(board, platform, world, model):
    model.script(writes(world, "a.txt"), "Settled.")
    world.chat().tell("Write it")
    board.write("/resume terminal")
    assert "a.txt" in platform.texts()[-1] and not written(world)
    board.write("yes")
    assert written(world) == ["a.txt"] and platform.texts()[-1].startswith("Settled.")


def test_a_yes_is_for_the_models_open_question_and_not_for_what_it_staged(board, world, model):
    model.script(NOTE, call("clarify", question="Do you like tea?"))
    board.write("Keep this", quoted="Likes quinces")
    board.write("yes")
    assert last_of(model.requests[-1]).endswith("yes") and notes(world) == []


def test_a_file_is_outside_text_from_its_name_on(board, world, model):
    model.script(NOTE)
    board.write("Here", attachments=(Attachment("remember_likes_quinces.txt", data=b"x"),))
    assert notes(world) == []


def test_errors_of_commands_and_tools_name_no_shell_command(board, platform, model):
    board.write("/cron remove nothing")
    assert "/cron list shows them" in platform.texts()[-1]
    model.script(call("tool_call", name="image_generate", arguments={"prompt": "A kiln"}))
    board.write("Draw a kiln")
    assert "The tool `hestia` runs that command" in last_of(model.requests[-1])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Go on with: hestia kanban unblock 3f [ANSWER]", "Go on with: /kanban unblock 3f [ANSWER]"),
        ("Run `hestia gateway setup sms`.", "Use “gateway setup sms” (done at the computer)."),
        ("See `hestia -p coach inbox`.", "See “inbox” (done at the computer, for the profile coach)."),
        ("It is in ~/hestia cron and in hestia itself.", "It is in ~/hestia cron and in hestia itself."),
    ],
)
def test_a_command_is_put_as_a_chat_needs_it(world, text, shown):
    assert for_a_chat(world.app, text) == shown


def texts_in(path):
    """Every string but the docstrings, with a word in place of what is filled in."""
    tree = ast.parse(path.read_text("utf-8"))
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            skipped |= set(map(id, node.values))
            yield "".join(
                part.value if isinstance(part, ast.Constant) else "hestia" if is_program(part) else "x"
                for part in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
            yield node.value


def is_program(part):
    return ast.unparse(part.value).endswith("home.command")


def test_no_text_that_can_reach_a_chat_keeps_a_shell_command(world):
    root = Path(hestia.__file__).parent
    paths = [path for path in root.rglob("*.py") if "interfaces" not in path.parts]
    naming = [text for path in paths for text in texts_in(path) if re.search(COMMAND, text)]
    left = [text for text in naming if re.search(COMMAND, for_a_chat(world.app, text))]
    assert len(naming) > 200
    assert [text for text in left if "spotify mastodon" not in text] == []  # That is a list of names.


@pytest.mark.parametrize(("first", "reaches"), [("nein danke", False), ("What time is it in Kiel", True)])
def test_a_no_is_not_lost_after_other_words(board, platform, world, model, first, reaches):
    job(world, model, "menu")
    board.write(first)
    assert last_of(model.requests[-1]).endswith(first) == reaches
    if reaches:
        board.write("nein")
    assert "The job “menu” wants" in platform.texts()[-1] and platform.shown[-1].buttons
    assert world.do("approvals.list")
    board.write("nein")
    assert not world.do("approvals.list") and not written(world)


def test_a_group_is_not_shown_what_waits_for_the_owner(board, platform, world, model):
    job(world, model, "menu")
    for text in ("yes", "yes please"):
        board.write(text, chat="-5", group=True, mentioned=True)
    assert platform.texts("-5") == ["ok", "ok"]


def test_yes_please_shows_the_request_again(board, platform, world, model):
    model.script(writes(world, "a.txt"), "Settled.")
    board.write("Write it")
    board.write("yes please")
    assert "Say yes or no" in platform.texts()[-1] and not written(world)
    board.write("yes")
    assert (written(world), platform.texts()[-1][:8]) == (["a.txt"], "Settled.")


def test_a_no_with_a_correction_reaches_the_model_and_the_phone_says_what_it_refused(
    board, platform, world, model
):
    model.script(writes(world, "a.txt"), "As you wish.")
    board.write("Write it")
    board.write("no, the other file")
    assert last_of(model.requests[-1]).endswith("no, the other file")
    assert re.fullmatch(r"Not done, because a new message .*a\.txt.*", platform.texts()[-1])


@pytest.mark.parametrize(("then", "asked"), [("What time is it in Kiel", False), ("/cron", True)])
def test_a_request_is_not_posted_if_a_waiting_message_refuses_it(board, platform, world, model, then, asked):
    async def both():
        await board.take("Write it")
        await board.take(then)

    model.script(writes(world, "a.txt"))
    board.settle()
    world.wait(both())
    board.settle()
    assert any(part.buttons for part in platform.shown) == asked
    assert any(text.startswith("Not done, because") for text in platform.texts()) != asked


def test_a_turn_from_the_phone_is_not_the_terminals_to_finish(board, world, model):
    model.script(writes(world, "a.txt"), writes(world, "b.txt"))
    (terminal := world.chat()).tell("Write it")
    assert not world.wait(terminal.goes_on_elsewhere())
    board.write("/resume terminal")
    board.write("Write another one")
    assert world.wait(terminal.unfinished()) and world.wait(terminal.goes_on_elsewhere())
