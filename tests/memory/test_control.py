"""The owner can see where a belief came from, check memory's health, and erase."""

import json
import shlex
import subprocess
import zipfile

import pexpect
import pytest

from hestia.lib.errors import Refused
from tests.homes import HESTIA, verdict
from tests.scripted import call, delta, raw


def holding(folder, word):
    """Files in which the word stands, in any case and in any way that text is stored."""
    forms = [word.lower().encode(), json.dumps(word.lower())[1:-1].encode()]
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        path.relative_to(folder).as_posix()
        for path in files
        if any(form in path.read_bytes().replace(b"\0", b"").lower() + bytes(path).lower() for form in forms)
    )


@pytest.mark.parametrize("word", ["Zanzibar", "Quñanzo"])
def test_a_forgotten_word_is_in_no_file_of_the_home(owner, model, word):
    owner.run("config", "unset", "workspace")
    work = owner.home / "workspace"
    work.mkdir()
    owner.serve()
    owner.put(
        "memories/MEMORY.md", f"- Likes tea\r\n- First. Then {word.upper()} came. Last.\r\n".encode("utf-16")
    )
    owner.put(f"vault/{word}.md", "A place")
    owner.put("vault/Trips.md", f"# Trips\n- Lima was warm\n- [[{word}]] was hot\n")
    owner.put("lessons/travel.md", f"Pack light for {word}s.")
    owner.put(".history", f'"hello"\n{json.dumps("to " + word)}\n')
    owner.ask(f"/remember We marry in {word}")
    owner.run("facts", "add", f"Ana moved to {word}")
    owner.run("facts", "alias", word, "the island")
    model.script(
        call("write_file", path="plan.txt", content=f"Go\n{word} first"),
        call("write_file", path="plan.txt", content=f"Go on\n{word} again"),
        call("clarify", question=f"{word}?"),
        raw(
            delta(reasoning_content=f"Think of {word}"), delta("stop", content=f"{word} it is.\nBring a hat.")
        ),
    )
    owner.ask(f"Keep this.\nPlan {word}!\nAnd this.", cwd=work)
    owner.ask(f"Yes, {word}", "--continue", cwd=work)
    model.script(f"Saw {word}", f"Booked {word}", verdict("done", f"{word} is booked"))
    owner.run("cron", "run", owner.json("cron", "create", "daily at 3am", f"News of {word}")["id"])
    owner.ask(f"/goal Book {word}", cwd=work)
    owner.run("review")
    assert {hit["layer"] for hit in owner.json("recall", word, "--limit", "50")} >= {
        "notes",
        "facts",
        "vault",
    }

    before = holding(owner.home, word)
    preview = owner.json("forget", word)
    assert (preview["erased"], holding(owner.home, word)) == (False, before)
    assert {trace["layer"] for trace in preview["matches"]} >= {
        "notes",
        "facts",
        "vault",
        "lessons",
        "conversations",
        "jobs",
    }

    assert owner.json("forget", word, "--only", "all", "--yes")["remaining"] == []
    assert holding(owner.home, word) == holding(owner.home, word[:6]) == []
    assert [entry["text"] for entry in owner.json("memory")] == ["Likes tea"]
    assert owner.text("vault/Trips.md") == "# Trips\n- Lima was warm\n"
    assert owner.json("cron", "list") == []
    session = owner.json("recall", "Bring a hat")[0]["session"]
    owner.ask("Go on", "--resume", session, cwd=work)
    assert "Keep this.\n[forgotten]\nAnd this." in model.requests[-1]["messages"][1]["content"]
    assert word not in owner.run("memory", "history").stdout
    assert holding(owner.home, word) == []


def test_forget_names_the_copies_that_it_may_not_change(world):
    world.do("memory.add", text="We marry in Zanzibar")
    (world.home / "backups").mkdir()
    with zipfile.ZipFile(world.home / "backups" / "may.zip", "w", zipfile.ZIP_DEFLATED) as backup:
        backup.writestr("USER.md", "zanzibar " * 50)
    world.put("backups/april.txt", "nothing")
    (shelf := world.user / "papers").mkdir()
    (shelf / "old.md").write_text("Zanzibar again")
    world.do("config.set", key="vault.folders", value=str(shelf))
    git = ["git", "-C", world.home / "memories", "-c", "user.name=a", "-c", "user.email=a@localhost"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "notes"]):
        subprocess.run([*git, *step], check=True)
    remaining = world.do("forget", text="Zanzibar", yes=True).remaining
    assert sorted(trace.place.rpartition("/")[2] for trace in remaining) == [".git", "may.zip", "old.md"]
    assert (shelf / "old.md").read_text() == "Zanzibar again"


def test_forget_takes_whole_words_and_never_breaks_a_record(world, model):
    chat = world.chat()
    model.script(call("memory", action="add", content="Annual leave is in May"))
    chat.tell("Ann's assistant keeps the memory.")
    chat.tell("The annual plan stays.")
    for word in ("Ann", "assistant", "memory"):
        world.do("forget", text=word, yes=True)
    chat.tell("again")
    assert model.requests[-1]["messages"][1]["content"].endswith("[forgotten]")
    assert "The annual plan stays." in str(model.requests[-1])
    assert [entry.text for entry in world.do("memory.list")] == ["Annual leave is in May"]
    for vague in ("a", "the", "..."):
        with pytest.raises(Refused, match="words to forget"):
            world.do("forget", text=vague, yes=True)


@pytest.mark.parametrize(("answer", "left"), [("y", 1), ("", 2), ("2", 1), ("7\n1-2", 0)])
def test_at_a_terminal_forget_shows_the_matches_and_asks(owner, answer, left):
    owner.run("memory", "add", "We marry in Zanzibar")
    owner.run("memory", "add", "The zanzibar chest is antique")
    terminal = pexpect.spawn(HESTIA[0], [*HESTIA[1:], "forget", "Zanzibar"], env=owner.env, encoding="utf-8")
    terminal.expect("(?s)We marry in Zanzibar.*Erase it for good")
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert len(owner.json("memory")) == left


def test_why_follows_a_note_back_to_the_message_that_led_to_it(world, model):
    world.put("memories/MEMORY.md", "- The kiln is called Brasa\n")
    chat = world.chat()
    model.script(call("memory", action="add", target="user", content="Father's birthday is 14 April"))
    chat.tell("My dad was born on 14 April")
    world.clock.advance(days=1)
    world.do("memory.replace", old="14 April", new="19 April")
    (belief,) = world.do("memory.why", text="dad's birthday")
    assert [(step.what, step.session, step.said) for step in belief.history] == [
        ("Added by the model", chat.session.id, "My dad was born on 14 April"),
        ("Changed from “Father's birthday is 14 April” by you", None, ""),
    ]
    assert world.do("memory.why", text="kiln")[0].history == []
    with pytest.raises(Refused, match="no belief"):
        world.do("memory.why", text="Zoltan's birthday")


def test_why_shows_what_superseded_a_fact(world):
    world.do("facts.add", text="I live in Porto")
    world.clock.advance(days=9)
    world.do("facts.add", text="I moved to Ghent", replaces=1)
    (belief,) = world.do("memory.why", text="Porto")
    assert (belief.current, belief.history[-1].what) == (False, "Superseded, by “I moved to Ghent”")


def test_search_never_offers_what_was_corrected_as_current(world):
    world.chat().tell("My father's birthday is 14 April, and I live in Porto")
    world.chat().tell("I live in Porto")
    world.do("memory.add", text="Father's birthday is 14 April")
    for text in ("Father's birthday is 14 April", "I live in Porto"):
        world.do("facts.add", text=text)
    world.clock.advance(days=1)
    world.do("memory.replace", old="14", new="19")
    world.do("facts.add", text="I moved to Ghent", replaces=2)
    for question, old in [
        ("When is my father's birthday?", "14 April"),
        ("Where do I live? Porto?", "Porto"),
    ]:
        hits = [hit for hit in world.do("recall", query=question) if old in hit.text]
        assert {(hit.layer, hit.outdated) for hit in hits} == {("conversations", True)}


def test_search_ranks_the_person_who_is_asked_about_first(world):
    world.do("memory.add", text="Father's birthday is 14 April")
    world.do("facts.add", text="Ana's birthday is 2 May")
    assert world.do("recall", query="What is my dad's birth date?")[0].text == "Father's birthday is 14 April"
    assert world.do("recall", query="When is Ana's birthday?")[0].text == "Ana's birthday is 2 May"


def test_the_audit_measures_each_layer_and_its_commands_mend_what_it_finds(owner):
    note = "- I live in Porto\n- Likes tea\n- likes  tea.\n- Dentist tomorrow (2020-01-02)\n"
    owner.put("memories/USER.md", note)
    owner.put("memories/MEMORY.md", bytes(range(256)))
    owner.put("vault/core/us.md", "We make pots. " * 300)
    owner.put("vault/Ana.md", "Knows [[Bo]]")
    owner.put("lessons/hot.md", "Check twice")
    owner.run("facts", "add", "I moved to Ghent")
    owner.ask("hello")
    owner.run("recall", "Knows Bo", "--layer", "vault")

    rows = {row["layer"]: row for row in owner.json("memory", "audit")}
    states = {layer: rows[layer]["state"] for layer in ("user", "memory", "core", "vault", "lessons", "jobs")}
    assert states == {
        "user": "active",
        "memory": "broken",
        "core": "active",
        "vault": "active",
        "lessons": "dormant",
        "jobs": "dormant",
    }
    assert (rows["user"]["bytes"], rows["user"]["entries"], rows["conversations"]["entries"]) == (
        len(note),
        4,
        2,
    )
    assert rows["core"]["prompt_share"] > rows["user"]["prompt_share"] > rows["vault"]["prompt_share"] == 0
    assert (rows["lessons"]["last_use"], bool(rows["user"]["last_use"])) == (None, True)
    problems = [
        problem for row in rows.values() for problem in row["problems"] if problem["kind"] != "missing"
    ]
    assert sorted(p["kind"] for p in problems) == [
        "broken",
        "duplicate",
        "link",
        "overflow",
    ]

    owner.put("memories/MEMORY.md", "")
    for problem in problems:
        if problem["kind"] != "broken":
            owner.run(*shlex.split(problem["command"].partition(", or: ")[0])[1:])
    assert [
        p for row in owner.json("memory", "audit") for p in row["problems"] if p["kind"] != "missing"
    ] == []
