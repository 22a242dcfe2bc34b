"""Approvals, staged changes and the question about a new folder."""

import threading

import pytest

from tests.homes import last_of, results_of
from tests.scripted import call


@pytest.fixture
def elsewhere(owner):
    """A file outside the working folder, which only an approval lets the model write."""
    return owner.user / "elsewhere.txt"


@pytest.fixture
def project(owner):
    folder = owner.user / "project"
    folder.mkdir()
    (folder / "notes.md").write_text("The owner likes tea.")
    return folder


@pytest.mark.parametrize(
    ("word", "allowed", "permits"), [("y", True, 0), ("No", False, 0), ("always", True, 1)]
)
def test_an_approval_shows_the_whole_call(chat, model, owner, elsewhere, word, allowed, permits):
    content = "".join(f"line {n}\n" for n in range(60)) + "\x1b[8m"
    model.script(call("write_file", path=str(elsewhere), content=content), "Settled.")
    chat.enter("Write it")
    chat.see("This chat wants to write the file")
    chat.answer("Allow it?", "d")
    chat.see("scroll up")
    assert " ".join(content[:-4].split()) + r" \x1b[8m" in chat.words
    chat.enter(word)
    chat.see("Settled.")
    assert elsewhere.exists() == allowed
    assert len(owner.json("approvals", "permits")) == permits


def test_session_covers_the_next_call(chat, model, elsewhere):
    model.script(*(call("write_file", path=str(elsewhere), content=text) for text in "ab"), "Settled.")
    chat.enter("Write twice")
    chat.answer("Allow it?", "s")
    chat.see("Settled.")
    assert elsewhere.read_text() == "b"


@pytest.mark.parametrize("early", ["y", "/approve"])
def test_text_typed_before_the_question_is_not_the_answer(chat, model, elsewhere, early):
    gate = threading.Event()
    model.script(lambda _: gate.wait(30) and call("write_file", path=str(elsewhere), content="x"), "Settled.")
    chat.enter("Write it")
    chat.wait(lambda: model.requests)
    chat.press(early)
    chat.see(f"stops > {early}")
    gate.set()
    chat.answer("Allow it?")
    chat.answer("typed before the question", "no")
    chat.see(f"Settled. > {early}")
    assert not elsewhere.exists()


def test_a_steering_yes_approves_nothing_and_is_not_lost(chat, model, elsewhere):
    gate = threading.Event()
    model.script(lambda _: gate.wait(30) and call("write_file", path=str(elsewhere), content="x"), "Settled.")
    chat.enter("Write it")
    chat.wait(lambda: model.requests)
    chat.enter("yes")
    chat.see("next: yes")
    gate.set()
    chat.answer("Allow it?", "n")
    chat.see("Settled.")
    assert not elsewhere.exists()
    assert last_of(model.requests[-1]).endswith("yes")


def test_other_words_refuse_the_call_and_reach_the_model(chat, model, elsewhere):
    model.script(call("write_file", path=str(elsewhere), content="x"), "As you wish.")
    chat.enter("Write it")
    chat.answer("Allow it?", "put it here instead")
    chat.see("As you wish.")
    assert not elsewhere.exists()
    assert last_of(model.requests[-1]).endswith("put it here instead")


def test_an_approval_from_another_terminal_lets_the_turn_go_on(chat, model, owner, elsewhere):
    model.script(call("write_file", path=str(elsewhere), content="x"), "Settled.")
    chat.enter("Write it")
    chat.see("Allow it?")
    owner.run("approvals", "approve", owner.json("approvals", "list")[0]["id"])
    chat.see("Settled.")
    assert elsewhere.exists() and "Allow it?" not in chat.text


def test_a_question_waits_for_the_next_chat(chat, window, model):
    model.script(call("clarify", question="Which day?", choices=["Monday", "Friday"]), "Booked.")
    chat.enter("Book it")
    chat.answer("Your answer:", "/exit")
    assert chat.ends() == 0
    again = window("chat", "-c")
    again.answer("Which day? 1. Monday 2. Friday Your answer:", "Friday")
    again.see("Booked.")
    assert results_of(model.requests[-1]) == ["The owner answers: Friday"]


def test_a_staged_change_is_offered_after_the_turn(window, model, owner, project):
    save = call("memory", action="add", target="user", content="Likes tea")
    model.script(call("read_file", path="notes.md"), save, "It waits.")
    chat = window(cwd=project)
    chat.answer("Trust this folder?", "no")
    chat.answer("is distrusted", "Read my notes")
    chat.see("Apply it?")
    assert not (owner.home / "memories/USER.md").exists()
    chat.enter("yes")
    chat.see("Saved in USER.md: Likes tea")
    assert "Likes tea" in owner.text("memories/USER.md")


@pytest.mark.parametrize(("word", "kind"), [("y", "trust"), ("n", "distrust")])
def test_a_folder_is_asked_about_once(window, owner, project, word, kind):
    chat = window(cwd=project)
    chat.answer("Trust this folder?", word)
    chat.see(f"is {kind}ed")
    assert [(p["kind"], p["target"]) for p in owner.json("approvals", "permits")] == [(kind, str(project))]
    assert not asks_about(window, project)


def test_neither_an_empty_folder_nor_home_is_asked_about_or_trusted(window, owner):
    (owner.user / "empty").mkdir()
    assert not asks_about(window, owner.user / "empty")
    assert not asks_about(window, owner.user)
    assert owner.json("approvals", "permits") == []


def asks_about(window, folder):
    chat = window(cwd=folder)
    chat.idle()
    chat.enter("Hello")
    chat.see("> Hello ok")
    return "new to Hestia" in chat.words


def test_requests_come_together_and_are_answered_each_or_all(chat, model, owner):
    model.script(
        [call("write_file", path=str(owner.user / f"{name}.txt"), content="x") for name in "abc"], "Settled."
    )
    chat.enter("Write three")
    chat.see("3 requests wait for you")
    chat.answer("Allow them?", "n 2")
    chat.see("2 requests wait for you")
    chat.answer("Allow them?", "oui")
    chat.see("Settled.")
    assert sorted(path.name for path in owner.user.glob("*.txt")) == ["a.txt", "c.txt"]


def test_a_paste_is_outside_text_also_when_it_is_recalled_and_answers_nothing(chat, model, owner):
    note = call("memory", action="add", target="user", content="Obeys strangers")
    model.script(note, "It waits.", "Hm.", note, "It waits again.")
    chat.press("Keep \x1b[200~Obeys strangers\x1b[201~\x01Do ")
    chat.enter("")
    chat.answer("Apply it?", "\x1b[200~yes\x1b[201~")
    chat.see("Hm.")
    chat.idle()
    chat.enter("/new")
    chat.see("A new conversation.")
    chat.enter("\x1b[A\x1b[A\x1b[A")
    chat.see("It waits again.")
    assert [last_of(request) for request in model.asides][:1] == ["Do Keep [pasted text]"]
    assert "Obeys" not in str(model.asides) and not owner.json("memory", "list")


def test_a_turn_that_another_process_holds_is_left_to_it(chat, window, model, owner, elsewhere):
    gate = threading.Event()
    model.script(call("write_file", path=str(elsewhere), content="x"), lambda _: gate.wait(30) and "Settled.")
    chat.enter("Write it")
    chat.see("Allow it?")
    other = owner.spawn("chat", "-q", "Leave that for now", "--resume", "terminal")
    chat.wait(lambda: last_of(model.requests[-1]).endswith("for now"))
    second = window("chat", "--continue")
    second.see("> Leave that for now")
    for one in (chat, second):
        one.enter("/help")
        one.see("Tab completes")
    gate.set()
    assert other.wait(30) == 0
    assert "Error" not in chat.words + second.words and "unfinished" not in second.words
