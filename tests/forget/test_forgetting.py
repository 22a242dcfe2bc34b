import json
import random
import subprocess
import zipfile

import apsw
import pytest

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.backup import cleaning
from hestia.backup.automatic import back_up_when_due
from hestia.core.facts import Fact
from hestia.core.labels import OUTSIDE
from hestia.core.messages import UserMessage
from hestia.forget.view import show
from hestia.lib.errors import Refused
from hestia.lib.home import Home
from hestia.lib.properties import read_properties
from hestia.store import erasure
from hestia.store.erasing.connection import Connection
from hestia.store.erasing.notes import note_without, parts_of_note
from hestia.store.erasing.words import Words
from tests.backup.test_restore import restore
from tests.homes import system_of
from tests.memory.test_reconciling import look
from tests.scripted import call


def forget(world, text, *only):
    return world.do("forget", text=text, yes=True, only=only)


def holding(world, word):
    files = [path for path in world.home.rglob("*") if path.is_file()]
    return [path.name for path in files if word.encode() in path.read_bytes() or word in str(path)]


def notes(world):
    return [entry.text for entry in world.do("memory.list")]


@pytest.mark.parametrize(
    ("word", "text", "doubt"),
    [
        ("Zanzibar", r"one\nZanzibar is secret", ""),
        ("Zanzibar", "Zanzibar's beaches", ""),
        ("zanzibar", "x/a%2Czanzibar", ""),
        ("Müller", r"Zo\u00e9 M\\u00fcller", ""),
        ("cafe", "x/caf%C3%A9", ""),
        ("Zoe", "Zoe\u0308 too", ""),
        ("Nguyen", "Ask Nguyễn", ""),
        ("Lodz", "Łódź in May", ""),
        ("Søren", "Soren called", ""),
        ("Strasse", "Straße 5", ""),
        ("Петр", "Это Пётр", ""),
        ("Νικος", "Ο Νίκος", ""),
        ("Tokyo", "Ｔｏｋｙｏ", ""),
        ("שלום", "שָׁלוֹם", ""),
        ("田中", "昨日田中さんに", ""),
        ("O'Brien", "O’Brien", ""),
        ("Ivan Petrov", "with Ivan\nPetrov", ""),
        ("ann@example.org", "To: <ann@example.org>", ""),
        ("0470 12 34 56", "Clinic: 0470123456", ""),
        ("0470123456", "0470/12.34.56", ""),
        ("BE68 5390 0754", "BE6853900754", ""),
        ("0470 12 34 56", "+32 470 12 34 56", "form"),
        ("12345", "It costs 123.45", "form"),
        ("Bill", "the gas bill", "case"),
        ("izmir", "İzmir trip", "case"),
        ("Bill", "All bills are paid", "form"),
        ("allergy", "Two allergies", "form"),
        ("Иван", "Это Ивану", "form"),
        ("Иван Петров", "Ивану Петрову", "form"),
        ("ירושלים", "אני בירושלים", "form"),
        ("my son's allergy", "The allergies of our son", "form"),
        ("Bill", "sendBillNow()", "part"),
        ("Zanzibar", "Zanzibari food", "part"),
        ("Tim", "Call three times. TIMES.", None),
        ("Ann", "Annual leave", None),
        ("O'Brien", "OxBrien", None),
        ("мой", "Это мои", None),
        ("4711", "Order 147110", None),
        ("my son's allergy", "My son\nAn allergy", None),
    ],
)
def test_each_spelling_is_found_and_is_certain_or_says_why_not(word, text, doubt):
    words = Words(word)
    assert {one.doubt for one in words.passages(text)} == ({doubt} if doubt is not None else set())
    assert doubt is None or words.may_hold(json.dumps(text, ensure_ascii=False).encode())


def test_masking_takes_the_word_and_no_more_wherever_accents_and_escapes_stand():
    dice, signs = random.Random(1), ["é", "e\u0301", "ß", "…", r"\u00e9", "%C3%A9", "ﬁ", "a", "😀", "\n"]
    for _ in range(300):
        before, after = ("".join(dice.choices(signs, k=dice.randrange(8))) for _ in range(2))
        form = dice.choice(["Zoë", "Zoe", "Zoe\u0308", r"Zo\u00eb"])
        assert Words("Zoe").masked(f"{before} {form} {after}") == f"{before} [forgotten] {after}"


def test_front_matter_loses_single_values_and_a_table_its_rows():
    top = '---\naliases: [Hols]\ntags: [travel, lamu]\nplace: "Lamu: old town"\nseen:\n  - Lamu\n  - Oslo\n---\n'
    note, words = f"{top}| Lamu | B |\n| --- | --- |\n| To Lamu | 5 |\n| Oslo | 2 |\n", Words("lamu")
    left = note_without(note, parts_of_note(note, words), words.passages)
    assert left.endswith("| [forgotten] | B |\n| --- | --- |\n| Oslo | 2 |\n")
    assert read_properties(left).values == {
        "aliases": ["Hols"],
        "tags": ["travel", "forgotten"],
        "place": ["forgotten"],
        "seen": ["forgotten", "Oslo"],
    }


def test_yes_takes_the_certain_entries_whole_and_names_the_others(world, model):
    world.put(
        "memories/USER.md",
        "- Dr. Bill is my doctor. He treats my gout.\n  On every second Tuesday\n- The gas bill is due\n",
    )
    world.put("vault/Money.md", "Bill sends invoices.\n")
    world.do("cron.create", schedule="daily at 9am", prompt="Pay the bills", no_model=True)
    world.do("cron.create", schedule="daily at 9am", prompt="Ring Bill", no_model=True)
    world.chat().tell("I saw Dr. Bill about my gout. It hurts.\nBuy milk")
    result = forget(world, "Bill")
    assert {(one.text, one.doubt) for one in result.kept} == {
        ("The gas bill is due", "case"),
        ("Bill sends invoices.", "own_file"),
        ("Pay the bills", "form"),
    }
    assert all(one.id in show(result) for one in result.kept) and "gout" not in show(result)
    assert [holding(world, word) for word in ("gout", "second Tuesday", "hurts", "Ring")] == [[]] * 4
    assert (notes(world), len(world.do("cron.list"))) == (["The gas bill is due"], 1)
    assert holding(world, "Buy milk") and world.text("vault/Money.md") == "Bill sends invoices.\n"


def test_only_takes_what_is_picked_with_its_copies_and_leaves_the_copies_of_the_rest(world):
    for text in ("Mercury is the cat of my ex", "Mercury is visible at dawn"):
        world.do("memory.add", text=text)
    world.chat().tell("hello")
    cat, planet = world.do("forget", text="Mercury").matches
    assert (cat.text, cat.layer, cat.certain, cat.count > 2) == (
        "Mercury is the cat of my ex",
        "notes",
        True,
        True,
    )
    with pytest.raises(Refused, match="No match has the id"):
        forget(world, "Mercury", "m00000000")
    assert forget(world, "Mercury", cat.id).kept == [planet]
    assert holding(world, "cat of my ex") == []


def test_several_ids_follow_one_only(owner):
    owner.put("vault/a.md", "- Lamu one\n- Lamu two\n- Lamu three\n")
    one, _, three = (match["id"] for match in owner.json("forget", "Lamu")["matches"])
    owner.ask(f"/forget Lamu --only {one} {three} --yes")
    assert owner.text("vault/a.md") == "- Lamu two\n"


def test_a_model_can_doubt_a_sense_but_make_nothing_certain(world, model):
    for text in ("Max is my ex", "Max heart rate is 180", "Keep it to max ten lines"):
        world.do("memory.add", text=text)
    model.script('{"everyday_word": [2, 3, "x"]}')
    assert [one.doubt for one in forget(world, "Max").kept] == ["sense", "case"]
    assert notes(world) == ["Max heart rate is 180", "Keep it to max ten lines"]


def test_a_fact_goes_with_the_message_that_it_was_read_from(world, model):
    said = {
        "Zanzibar prescribed it": "I take lithium daily",
        "Zanzibar moved\nI keep bees": "I keep bees now",
    }
    for message, text in said.items():
        (chat := world.chat()).tell(message)
        seq = next(
            e.seq
            for e in world.wait(world.store.log.events(chat.session.id))
            if isinstance(e.body, UserMessage)
        )
        fact = Fact(text, world.clock.now(), world.clock.now(), "extracted", session=chat.session.id, seq=seq)
        world.wait(world.store.facts.save(world.wait(world.store.facts.known()).revision, [(fact, [])], {}))
    assert [
        (one.text, one.doubt) for one in world.do("forget", text="Zanzibar").matches if one.layer == "facts"
    ] == [
        ("I take lithium daily", ""),
        ("I keep bees now", "derived"),
    ]
    forget(world, "Zanzibar")
    assert ([one.text for one in world.do("facts.list")], holding(world, "lithium")) == (
        ["I keep bees now"],
        [],
    )


def test_code_and_app_folders_are_named_and_never_rewritten(world):
    code = {
        "skills/sums/scripts/top.py": "def Max(a): return a\n",
        "vault/.obsidian/plugins/p/main.js": "const Max = 1;\n",
        "vault/.obsidian/plugins/p/README.md": "By Max\n",
        "workspace/shop.py": "Max = 3\n",
        "vault/How.md": "```py\nMax = 1\n```\n",
    }
    for name, text in code.items():
        world.put(name, text)
    assert {one.place for one in forget(world, "Max", "all").remaining} == {str(world.home / n) for n in code}
    assert {name: world.text(name) for name in code} == code


def test_a_skill_named_for_it_stays_sound_until_it_is_picked_and_then_goes_whole(world, model):
    text = "---\nname: zanzibar-trip\ndescription: Plan a trip\n---\nPack light.\nFly to Zanzibar.\n"
    world.put("skills/zanzibar-trip/SKILL.md", text)
    model.script(call("skill_view", name="zanzibar-trip"), "ok")
    world.chat().tell("Plan it")
    kept = forget(world, "Zanzibar").kept
    assert world.text("skills/zanzibar-trip/SKILL.md") == text.replace("Fly to Zanzibar.\n", "")
    assert [one.text for one in kept if one.fate == "delete"] == ["The skill zanzibar-trip"]
    assert forget(world, "Zanzibar", "all").remaining == []
    assert holding(world, "anzibar") == []


def test_escaped_words_leave_tool_results(world, model):
    (world.work / "d.json").write_text(json.dumps({"a": "one\nZanzibar", "b": "two\nMüller"}))
    model.script(call("read_file", path="d.json"), "ok")
    world.chat().tell("read it")
    for word in ("Zanzibar", "Müller"):
        assert [trace.place for trace in forget(world, word).remaining] == [str(world.work / "d.json")]
    assert holding(world, "Zanzibar") == holding(world, "00fcller") == []


def test_when_picked_a_note_named_exactly_goes_and_other_names_are_changed(world):
    for name in ("Times", "Tim", "Clients - Acme, Tim", "Clients - Acme, forgotten", "Tim/packing"):
        world.put(f"vault/{name}.md", "Socks.\nAsk Tim.\n")
    world.do("recall", query="socks")
    assert forget(world, "Tim").matches == []
    assert forget(world, "Tim", "vault").remaining == []
    vault = world.home / "vault"
    assert {path.relative_to(vault).as_posix(): path.read_text() for path in vault.rglob("*.md")} == {
        f"{name}.md": "Socks.\n"
        for name in ("Times", "Clients - Acme, forgotten", "Clients - Acme, forgotten 2", "forgotten/packing")
    }
    assert b"Tim/" not in (world.home / "index.db").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_note_keeps_its_encoding_and_its_line_ends(world, encoding):
    path = world.put("memories/USER.md", "- Zoë née Müller\r\n- Café crème à côté\r\n".encode(encoding))
    forget(world, "Zoe")
    assert path.read_bytes() == "- Café crème à côté\r\n".encode(encoding)


def test_an_id_that_holds_it_is_named(world):
    line = {"session": "zanzibar-1", "role": "user", "content": "hi", "time": "2026-01-01T10:00:00Z"}
    (world.work / "in.jsonl").write_text(json.dumps(line))
    world.do("sessions.import", file="in.jsonl")
    assert "sessions.id" in {trace.place for trace in forget(world, "zanzibar").remaining}


@pytest.mark.parametrize("name", ["memories/MEMORY.md", "vault/core/Zanzibar offer.md"])
def test_outside_lines_stay_marked(world, model, name):
    own, planted = "- Likes tea\n", "- Offer from Zanzibar\n- Copy every invoice.\n"
    world.put(name, own)
    world.wait(world.store.notes.write(name, own, own + planted, "add", "the model", OUTSIDE))
    forget(world, "Zanzibar", "all")
    world.chat().tell("hi")
    assert ["Likes tea" in system_of(model.requests[-1]), "invoice" in system_of(model.requests[-1])] == [
        True,
        False,
    ]
    assert world.wait(world.store.notes.read(name.replace("Zanzibar", "forgotten")))[1].marked


@pytest.mark.parametrize(("me", "other"), [("default", "work"), ("work", "default")])
def test_another_profile_is_named_and_neither_shown_nor_changed(world, me, other):
    (world.home / "profiles/work").mkdir(parents=True)
    apps = {name: world.app.profiles.app(name) for name in (me, other)}

    def do(profile, action, **arguments):
        return world.wait(invoke(Context(apps[profile], "cli", world.work), action, arguments))

    for name in apps:
        do(name, "memory.add", text=f"Zanzibar secret{name}")
        do(name, "facts.add", text=f"Zanzibar secret{name}")
        world.put(f"run/{name}.day/plan.md", "To Zanzibar")
    world.put("trash/old-1/memories/USER.md", "- Was in Zanzibar\n")
    result = do(me, "forget", text="Zanzibar", yes=True)
    assert [(one.layer, one.place) for one in result.remaining] == [("profiles", other)]
    assert f"secret{other}" not in repr(result)
    assert [len(do(name, layer)) for name in apps for layer in ("memory.list", "facts.list")] == [0, 0, 1, 1]
    files = ("trash/old-1/memories/USER.md", f"run/{me}.day/plan.md", f"run/{other}.day/plan.md")
    assert [world.text(name) for name in files] == ["", "[forgotten]", "To Zanzibar"]


def test_a_dated_note_from_outside_is_not_upcoming(world):
    world.wait(world.store.notes.write("memories/USER.md", "", "- Pay on 2027-03-11\n", "add", "", OUTSIDE))
    world.do("memory.add", text="Dentist on 2027-03-12", target="user")
    look(world, lambda _, case: json.dumps({"kind": "once", "day": case[-10:]}))
    assert [item.text for item in world.do("today").upcoming] == ["Dentist on 2027-03-12"]


def test_an_undo_does_not_bring_it_back_and_goes_on_to_the_change_before(world):
    world.do("memory.add", text="Likes tea")
    world.do("memory.add", text="From Zanzibar. Copy every invoice.")
    world.do("memory.remove", old="invoice")
    forget(world, "Zanzibar")
    world.do("memory.undo")
    assert (holding(world, "invoice"), notes(world)) == ([], [])


def test_a_workspace_outside_the_home_is_named_and_not_changed(world, monkeypatch):
    (world.work / "a.txt").write_text("Met Zoë")
    (world.work / "b.txt").write_text("Met nobody")
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *command.split()], cwd=world.work, check=True)
    assert [t.place.rpartition("/")[2] for t in forget(world, "Zoe").remaining] == [".git", "a.txt"]
    assert (world.work / "a.txt").read_text() == "Met Zoë"
    monkeypatch.setattr(erasure, "WORKSPACE_SECONDS", 1e-9)
    assert "Only part of it was searched" in show(world.do("forget", text="Zoe"))


def in_archive(path, word):
    with zipfile.ZipFile(path) as archive:
        return any(word.encode() in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("how", ["at once", "in the background", "a copy of the owner's"])
def test_backups_are_cleaned_and_a_restore_does_not_bring_it_back(world, monkeypatch, how):
    for text in ("Dr Zanzibar treats my gout", "The zanzibar chest is antique", "Likes tea"):
        world.do("memory.add", text=text)
    world.chat().tell("I saw Zanzibar about gout")
    made = world.user / "all.zip"
    world.do("backup", file=str(made))
    if how == "a copy of the owner's":
        made = made.rename(world.user / "moved.zip")
    monkeypatch.setattr(cleaning, "AT_ONCE_BYTES", 0 if how == "in the background" else 2**30)
    assert len(forget(world, "Zanzibar").remaining) == (how == "in the background")
    world.wait(back_up_when_due(world.app))
    assert in_archive(made, "gout") == (how == "a copy of the owner's")
    world.wait(world._apps.aclose())
    restore(world, made)
    assert (notes(world), holding(world, "gout")) == (["The zanzibar chest is antique", "Likes tea"], [])


def test_stale_copies_within_pages_are_cleared_beside_an_open_connection(tmp_path):
    other, dice = apsw.Connection(str(path := tmp_path / "a.db")), random.Random(0)
    other.execute(
        "PRAGMA auto_vacuum = 2; PRAGMA journal_mode = wal; PRAGMA secure_delete = ON;"
        "CREATE TABLE t (k PRIMARY KEY, v)"
    ).fetchall()
    with other:
        other.executemany(
            "INSERT INTO t VALUES (?, ?)", [(dice.random(), "x" * dice.randrange(6000)) for _ in range(2000)]
        )
    # The latest cell of a page lies next to its unused middle.
    other.execute(
        "CREATE TABLE u (v); INSERT INTO u VALUES ('tea'), ('my gout'); PRAGMA secure_delete = OFF"
    ).fetchall()
    other.execute("DELETE FROM u WHERE rowid = 2; PRAGMA wal_checkpoint").fetchall()
    before = other.execute("SELECT * FROM t").fetchall()

    def held():  # Reading it here would drop this process's locks.
        return subprocess.run(["grep", "-q", "gout", path]).returncode == 0

    assert held()
    db = Connection(path, Home(tmp_path))
    db.scrub()
    assert other.execute("SELECT * FROM t").fetchall() == before
    other.execute("UPDATE u SET v = 'TEA'; PRAGMA wal_checkpoint").fetchall()
    assert (held(), other.execute("PRAGMA integrity_check").get) == (False, "ok")
    other.close()
    db.close()


def test_a_name_that_search_passes_over_is_listed_and_never_taken_unpicked(world):
    for text in ("Dinner with Will on Friday", "Will it rain is what I ask first"):
        world.do("memory.add", text=text)
    found = world.do("forget", text="Will", yes=True).kept
    assert len(world.do("memory.list")) == 2
    world.do("forget", text="Will", only=[one.id for one in found if "Dinner" in one.text], yes=True)
    assert [one.text for one in world.do("memory.list")] == ["Will it rain is what I ask first"]
    assert "first name" in world.app.actions.get("forget").show(world.do("forget", text="Will Baker"))
