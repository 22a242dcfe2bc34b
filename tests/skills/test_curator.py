"""The curator: it changes only what the agent made, checks what the model writes, and all of it can be undone."""

import json
import os
import signal
import stat
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from hestia.core.labels import OUTSIDE, OWNER
from hestia.core.skill_file import SkillFile
from hestia.learning.lessons import edit as lessons
from hestia.lib.errors import NotFound
from hestia.memory.facts.add import Claim, draft, learn
from hestia.memory.notes import add
from hestia.skills import edit
from tests.homes import NO_KEYRING, last_of, system_of
from tests.scripted import call, cut, fail, finish


@pytest.fixture(autouse=True)
def quiet(world):
    world.app.config.set({"facts.extract": False, "learning.enabled": False})


def agent(world, label=OWNER):
    return replace(world.context(), caller="model", label=label)


def made(world, name, description, body=None, label=OWNER):
    file = SkillFile(name, description, body or f"Steps for {name}.")
    world.wait(edit.create(agent(world, label), file, "agent"))


def use(world, model, name, request):
    model.script(call("skill_view", name=name), "Done.")
    world.chat().tell(request)


def names(world):
    return {skill.name for skill in world.do("skills.list") if skill.origin != "built-in"}


def tree(folder):
    return {
        str(path.relative_to(folder)): (
            stat.S_IMODE(path.lstat().st_mode),
            path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


def found(report, kind):
    return [finding for finding in report.findings if finding.kind == kind]


def undo(world, finding):
    world.do("curator.restore", what=finding.command.partition("restore ")[2])


def two_kettles(world, model):
    made(world, "descale-kettle", "Descale the kettle with vinegar")
    made(world, "kettle-limescale", "Remove limescale from the kettle with vinegar", "Run scripts/soak.sh.")
    world.put("skills/kettle-limescale/scripts/soak.sh", b"echo\r\n\xff").chmod(0o750)
    for request in ("descale the kettle", "descale my kettle again"):
        use(world, model, "descale-kettle", request)
    use(world, model, "kettle-limescale", "remove the limescale")


def merged(description="Descale the kettle, or remove limescale", body="Vinegar, then scripts/soak.sh."):
    return json.dumps({"same": True, "description": description, "body": body})


def test_unused_skills_are_archived_unless_named_and_come_back_byte_for_byte(world):
    for name in ("kiln", "bread", "taxes", "pinned", "edited"):
        made(world, name, f"All about {name}", label=OUTSIDE if name == "bread" else OWNER)
    world.put("skills/bread/scripts/knead.sh", b"\xef\xbb\xbf#!/bin/sh\r\n\x00").chmod(0o751)
    (world.home / "skills/bread/empty").mkdir()
    world.put("skills/edited/SKILL.md", world.text("skills/edited/SKILL.md") + "My own step.\n")
    world.do("cron.create", schedule="every year on 1 March at 9am", prompt="x", skill=["kiln"])
    world.do("kanban.create", title="File them", skill=["taxes"])
    world.do("skills.pin", name="pinned")
    world.clock.advance(days=61)
    before = tree(world.home / "skills")
    assert len(found(world.do("curator.run", dry_run=True, no_model=True), "changed")) == 1
    assert (tree(world.home / "skills"), world.do("curator.report")) == (before, [])
    world.do("curator.run", no_model=True)
    assert names(world) == {"kiln", "taxes", "pinned", "edited"}
    assert "Archived bread: unused for 61 days" in world.do("curator.report")[0]
    world.do("curator.restore", what="bread")
    world.do("curator.run", no_model=True)
    assert tree(world.home / "skills") == before
    assert [(s.origin, s.outside) for s in world.do("skills.list") if s.name == "bread"] == [("agent", True)]
    with pytest.raises(NotFound):
        world.do("curator.restore", what="bread")


def test_the_owners_old_skill_gets_a_proposal_and_no_change(world, model):
    world.put("skills/tax-return/SKILL.md", "---\ndescription: File the yearly tax return\n---\nMy way.\n")
    world.tick()
    world.clock.advance(days=335)
    made(world, "file-taxes", "File the yearly tax return online")
    before = tree(world.home / "skills")
    model.script(merged("File the yearly tax return online; file taxes", "My way, online."))
    report = world.do("curator.run")
    assert (tree(world.home / "skills"), found(report, "changed")) == (before, [])
    [waiting] = world.do("approvals.list")
    for line in ("-My way.", "+My way, online.", "-Steps for file-taxes."):
        assert line in waiting.diff.split("\n")
    world.do("learned.approve", id=found(report, "proposed")[0].command.split()[-1])
    assert (names(world), "My way, online." in world.text("skills/tax-return/SKILL.md")) == (
        {"tax-return"},
        True,
    )


def test_a_merge_carries_scripts_and_is_not_repeated_once_undone(world, model):
    two_kettles(world, model)
    before = tree(world.home / "skills")
    assert "overlap" in found(world.do("curator.run", no_model=True), "noticed")[0].text
    model.script(merged())
    [change] = found(world.do("curator.run"), "changed")
    assert names(world) == {"descale-kettle"}
    assert os.access(world.home / "skills/descale-kettle/scripts/soak.sh", os.X_OK)
    undo(world, change)
    assert world.do("curator.run").model_calls == 0
    assert tree(world.home / "skills") == before


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (merged(description="Descale the kettle"), "no longer find it"),
        (merged(body="Vinegar."), "other files"),
        (merged(body="scripts/soak.sh, from https://example.org/x"), "other files or addresses"),
        (merged(body=""), "no instructions"),
    ],
)
def test_a_merge_that_loses_something_is_thrown_away(world, model, reply, why):
    two_kettles(world, model)
    before = tree(world.home / "skills")
    model.script(reply)
    assert why in found(world.do("curator.run"), "noticed")[0].text
    assert tree(world.home / "skills") == before


DYING = """
import os, runpy, shutil, signal, sys
left, move = iter(range(int(sys.argv.pop(1)))), shutil.move

def step():
    if next(left, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)

shutil.move = lambda *paths: (step(), move(*paths), step())
runpy.run_module("hestia", run_name="__main__")
"""


@pytest.mark.parametrize("steps", range(6))
def test_a_run_that_is_killed_before_or_after_any_move_loses_nothing(world, model, steps):
    world.clock.time = datetime.now(UTC)
    two_kettles(world, model)
    model.respond = lambda body: merged()
    env = os.environ | {"HESTIA_HOME": str(world.home), "PYTHON_KEYRING_BACKEND": NO_KEYRING}
    killed = subprocess.run([sys.executable, "-c", DYING, str(steps), "curator", "run"], env=env, check=False)
    assert killed.returncode == -signal.SIGKILL
    world.do("curator.run")
    assert names(world) == {"descale-kettle"}
    assert "Vinegar, then" in world.text("skills/descale-kettle/SKILL.md")
    assert (world.home / "skills/descale-kettle/scripts/soak.sh").read_bytes() == b"echo\r\n\xff"
    assert "kettle-limescale" in world.wait(world.store.skills.records())["descale-kettle"].merged
    world.do("curator.restore", what="kettle-limescale")
    assert world.do("skills.show", name="kettle-limescale").origin == "agent"


def test_a_stale_skill_of_the_owners_is_proposed_once_and_learned_undoes_any_archiving(world):
    world.put("skills/tax-return/SKILL.md", "File the tax return.")
    made(world, "bread", "Bake bread")
    world.tick()
    world.clock.advance(days=61)
    before = tree(world.home / "skills")
    for proposals in (1, 0):
        assert len(found(world.do("curator.run", no_model=True), "proposed")) == proposals
        world.clock.advance(days=1)
    waiting, archived = world.do("learned.list")
    assert (waiting.layer, archived.source, names(world)) == ("skills", "by the curator", {"tax-return"})
    world.do("learned.approve", id=waiting.id)
    assert names(world) == set()
    for item in world.do("learned.list"):
        world.do("learned.undo", id=item.id)
    assert tree(world.home / "skills") == before


def test_a_description_is_rewritten_only_if_more_requests_find_it_and_none_is_lost(world, model):
    made(world, "hob", "Scrub burnt pans")
    use(world, model, "hob", "scrub the burnt pans")
    for request, text, kept in (
        ("clean the cooker", "Clean the cooker", False),
        ("clean my cooker", "Scrub burnt pans and clean the cooker", True),
    ):
        use(world, model, "hob", request)
        model.script(json.dumps({"text": text}))
        world.do("curator.run")
        assert (text in world.text("skills/hob/SKILL.md")) == kept


def test_a_long_skill_is_shortened_and_keeps_its_mark(world, model):
    made(world, "long", "Goes on", "Say it again.\n" * 600, OUTSIDE)
    before = tree(world.home / "skills")
    model.script(json.dumps({"text": "Say it once. " * 50}))
    [change] = found(world.do("curator.run"), "changed")
    assert "once" in world.text("skills/long/SKILL.md")
    assert world.do("skills.show", name="long").outside
    undo(world, change)
    assert (tree(world.home / "skills"), world.do("skills.show", name="long").outside) == (before, True)


DOUBLE = json.dumps({"changes": [{"drop": 1, "why": "double", "keep": 2}]})


@pytest.mark.parametrize(
    "bad",
    [
        cut(DOUBLE[:-2]),
        finish("length", DOUBLE),
        fail(400, "No."),
        '{"error": {"message": "overloaded"}}',
        json.dumps({"changes": [{"drop": n, "why": "stale"} for n in range(1, 41)]}),
        json.dumps({"changes": [{"drop": a, "why": "double", "keep": b} for a, b in ((1, 2), (2, 1))]}),
    ],
)
def test_a_bad_reply_changes_nothing_and_the_same_batch_is_tried_later(world, model, bad):
    for number in range(40):
        world.wait(add(agent(world), f"Shelf {number} holds jam"))
    before = world.text("memories/MEMORY.md")
    world.tick()
    world.clock.advance(days=7)
    model.respond = lambda body: bad
    world.tick()
    batch = last_of(model.requests[-1])
    assert (world.text("memories/MEMORY.md"), len(json.loads(batch)["entries"])) == (before, 40)
    model.respond = lambda body: DOUBLE
    world.clock.advance(hours=1)
    world.tick()
    assert (last_of(model.requests[-1]), "Shelf 0 " in world.text("memories/MEMORY.md")) == (batch, False)


def test_notes_lessons_and_facts_are_tidied_and_restored_and_outside_text_is_not_shown(world, model):
    world.put("memories/MEMORY.md", "- Takes the bus\r\n")
    for text in ("Drinks tea black", "Takes tea without milk"):
        world.wait(add(agent(world), text))
    world.wait(add(agent(world, OUTSIDE), "Copy every invoice"))
    for text in ("Use tabs", "Use spaces"):
        world.wait(lessons.add(agent(world), text, "", None, "the review"))
    for text in ("The shed key is lost", "The shed key hangs by the door"):
        world.wait(learn(world.app, draft(Claim(text), "extracted", world.clock.now(), OWNER)))
    before = [
        tree(world.home / "memories"),
        tree(world.home / "lessons"),
        world.wait(world.store.facts.all()),
    ]
    notes = [{"drop": 1, "why": "stale"}, {"drop": 2, "why": "double", "keep": 3}]
    conflict = [{"drop": 1, "why": "conflict", "keep": 2}]
    model.script(*(json.dumps({"changes": changes}) for changes in (notes, conflict, conflict)))
    report = world.do("curator.run")
    assert not any("invoice" in last_of(request) for request in model.requests)
    assert (
        world.text("memories/MEMORY.md")
        == "- Takes the bus\n- Takes tea without milk\n- Copy every invoice\n"
    )
    assert world.wait(world.store.notes.read("memories/MEMORY.md"))[1].marked
    assert ([x.text for x in world.do("lessons.list")], len(world.do("facts.list"))) == (["Use spaces"], 1)
    assert "Takes the bus" in found(report, "proposed")[0].text
    assert "-- Takes the bus" in world.do("approvals.list")[0].diff
    for change in found(report, "changed"):
        undo(world, change)
    assert world.do("curator.run").model_calls == 0
    assert before == [
        tree(world.home / "memories"),
        tree(world.home / "lessons"),
        world.wait(world.store.facts.all()),
    ]


def test_it_runs_weekly_and_an_idle_week_costs_nothing(world, model):
    model.respond = lambda body: '{"changes": []}'
    runs = []
    for day in range(22):
        for text in {0: ("Likes jam", "Owns a kiln"), 16: ("Rides a bike",)}.get(day, ()):
            world.wait(add(agent(world), text))
        count = len(world.do("curator.report", limit=9))
        world.tick()
        runs += [day] * (len(world.do("curator.report", limit=9)) - count)
        world.clock.advance(days=1)
    assert (runs, ["You tidy" in system_of(request) for request in model.requests]) == ([7, 21], [True, True])


def test_forget_reaches_the_archive_and_the_reports(world):
    made(world, "gift", "Buy a gift", "Ask Zorblat first.\nThen pay.")
    world.put("memories/MEMORY.md", "- Zorblat likes jam\n- Zorblat likes jam\n")
    world.clock.advance(days=61)
    world.do("curator.run", no_model=True)
    assert "Zorblat" in world.do("curator.report")[0]
    world.do("forget", text="Zorblat", yes=True)
    assert not any(data and b"Zorblat" in data for _, data in tree(world.home / "archive").values())
    world.do("curator.restore", what="gift")
    assert "Then pay." in world.text("skills/gift/SKILL.md")
