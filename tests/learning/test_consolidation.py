import json

import pytest
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.core.grants import Grant
from hestia.core.labels import OUTSIDE
from hestia.learning.consolidation.checking import Answer, checked
from hestia.learning.consolidation.sources import Source
from hestia.lib.errors import HestiaError
from tests.forget.test_forgetting import holding
from tests.memory.test_travel import provided
from tests.scripted import fail

PAGES = "vault/Memory/@default"
NORA = f"{PAGES}/People/Nora.md"


def line(text, *sources, page="Nora", kind="person", **more):
    return {"page": page, "kind": kind, "text": text, "sources": sources, **more}


def night(world, model, said, *lines, **arguments):
    for text in said:
        world.chat().tell(text)
    model.script(json.dumps({"lines": lines}))
    report = world.do("memory.consolidate", **arguments)
    world.clock.advance(days=1)
    return report


def texts(world, name=NORA):
    return [row.partition(" [[Memory/@default/Sources")[0] for row in world.text(name).splitlines() if row]


def case_of(model):
    return json.loads(model.requests[-1]["messages"][-1]["content"])


def test_pages_are_linked_found_and_lead_to_their_sources(world, model):
    night(
        world,
        model,
        ["My sister Nora lives in Ghent", "She will tile the [new] kitchen"],
        line("Your sister, who lives in Ghent.", 1),
        line("Nora will tile it.", 2, page="Kitchen", kind="project"),
        line("Lives in Ghent with a parrot.", 9),
    )
    assert texts(world) == ["- Your sister, who lives in Ghent."]
    graph = world.do("vault.graph")
    assert {(edge.source.rpartition("/")[2], edge.target.rpartition("/")[2]) for edge in graph.edges} == {
        ("Kitchen.md", "Nora.md"),
        ("Kitchen.md", "2027-03-10.md"),
        ("Nora.md", "2027-03-10.md"),
    }
    cited = world.text(f"{PAGES}/Projects/Kitchen.md").rpartition("[[")[2].partition("|")[0]
    assert "She will tile" in str(world.do("vault.read", note=cited))
    assert [
        hit.ref.partition("#")[0] for hit in world.do("recall", query="Ghent") if hit.layer == "vault"
    ] == [NORA]
    (belief,) = [one for one in world.do("memory.why", text="Nora tile") if one.layer == "pages"]
    assert belief.history[0].said == "She will tile the [new] kitchen"
    assert "She will tile" in str(world.do("sessions.show", id=belief.history[0].session))
    assert "Left out 1 line" in world.do("memory.report")


@pytest.mark.parametrize(
    ("given", "strict"),
    [
        (line("Owes you 400 euros."), False),
        (line("Owes you 400 euros.", 1, 2), False),
        (line("Owes you 4,000 euros.", 1), False),
        (line("Owes euros, see https://example.org/pay", 1), False),
        (line("Keeps bees.", 1), False),
        (line("Owes you 400 euros.", 1, page="../../core/Nora"), False),
        (line("Owes you 400 euros.", 1, page="Quentin"), False),
        (line("Owes you 400 euros.", 1, kind="core"), False),
        ("Owes you 400 euros.", False),
        (line("Owes money after gambling at the casino.", 1), True),
    ],
)
def test_a_line_that_does_not_rest_on_what_was_shown_is_dropped(world, given, strict):
    sources = [Source("src-1", world.clock.now(), "", "Nora owes me 400 euros")]
    kept = checked(Answer([given, line("Owes you\n# 400 [[euros]].", 1)]), sources, set(), strict)
    assert [one.text for one in kept] == ["Owes you 400 euros ."]


def test_a_line_stays_when_one_of_its_sources_is_in_another_language(world):
    said = ["Zweimal im Monat vielleicht.", "We are selling the car in January"]
    sources = [Source(f"src-{n}", world.clock.now(), "", text) for n, text in enumerate(said)]
    given = line("You will sell it in January, and drive twice a month.", 1, 2, page="Car")
    assert len(checked(Answer([given]), sources, set(), strict=False)) == 1


def test_it_merges_and_replaces_its_own_lines_and_asks_once_about_the_rest(world, model):
    first = ["Nora lives in Ghent", "Nora plays cello", "Nora is 41", "Nora drives a van"]
    night(world, model, first, *(line(f"{text[5:]}.", n) for n, text in enumerate(first, 1)))
    world.put(NORA, world.text(NORA).replace("a van.", "a red van.") + "\nMy own words.\n")
    later = ["Nora moved to Lille", "Nora has cello practice", "Nora is 44", "Nora drives a bus now"]
    night(
        world,
        model,
        later,
        line("Moved to Lille.", 1, replaces=5),
        line("Plays the cello.", 2, same=4),
        line("is 44.", 3, conflicts=3),
        line("Drives a bus.", 4, replaces=2),
    )
    assert texts(world) == [
        "- plays cello.",
        "- is 41.",
        "- drives a red van.",
        "My own words.",
        "- Moved to Lille.",
        "- is 44.",
        "- Drives a bus.",
        "## Earlier",
        "- lives in Ghent.",
    ]
    assert world.text(NORA).splitlines()[0].count("#^src-") == 2
    (question,) = world.do("inbox")
    assert all(word in question.text for word in ("41", "44", "red van", "bus"))


def test_a_page_travels_with_a_turn_until_its_note_is_removed(world, model):
    world.do("memory.add", text="Nora restores harpsichords")
    night(world, model, [], line("Restores old harpsichords.", 1))
    world.do("recall", query="Nora")  # The index is then up, however busy the machine is.
    assert "Restores old harpsichords. 2027" in world.wait(
        provided(world.context(), "Who restores harpsichords?")
    )
    world.do("memory.remove", old="harpsichords")
    night(world, model, [])
    assert texts(world) == ["## Earlier", "- Restores old harpsichords."]


def test_a_small_model_only_adds(world, model):
    night(world, model, ["Nora lives in Ghent"], line("Lives in Ghent.", 1))
    world.app.config.set({"model.small": True})
    night(
        world,
        model,
        ["Nora likes plums"],
        line("Likes plums.", 1, replaces=1),
        line("Hates all fruit, even plums.", 1),
    )
    assert texts(world) == ["- Lives in Ghent.", "- Likes plums."]


def test_a_change_is_undone_by_the_command_in_the_report(world, model):
    report = night(world, model, ["Nora lives in Ghent"], line("Lives in Ghent.", 1))
    world.do("undo", id=report.partition("hestia undo ")[2].partition("`")[0])
    assert not (world.home / NORA).exists()
    assert "Model calls: 0" in world.do("memory.consolidate")


def test_it_runs_once_a_night_catches_up_and_calls_no_model_when_nothing_happened(world, model):
    world.app.config.set({"consolidation.enabled": True, "facts.extract": False, "curator.enabled": False})

    def calls_after(**time):
        world.clock.advance(**time)
        world.tick()
        return sum("You keep the memory pages" in str(request) for request in model.requests)

    assert (calls_after(hours=0), calls_after(days=2)) == (0, 0)
    world.chat().tell("Nora lives in Ghent")
    assert calls_after(hours=14) == 0
    model.script(json.dumps({"lines": [line("Lives in Ghent.", 1)]}))
    assert (calls_after(hours=9), calls_after(hours=1), calls_after(days=3)) == (1, 1, 1)
    assert "Nora.md" in world.do("memory.report")


def test_a_failure_loses_nothing_and_the_budget_holds(world, model):
    rows = [
        {"session": "s", "role": "user", "content": f"Nora ran lap {n}", "time": "2027-03-01T10:00:00Z"}
        for n in range(70)
    ]
    (world.work / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    world.do("sessions.import", file="in.jsonl")
    for step in (fail(401, "no"), "Sorry?"):
        model.script(step)
        assert "to be tried again" in world.do("memory.consolidate")
    model.script(*['{"lines": []}'] * 3)
    assert "More is left" in world.do("memory.consolidate", calls=2)
    assert case_of(model)["sources"][0]["text"] == "Nora ran lap 30"
    assert "Model calls: 1" in world.do("memory.consolidate")


def test_outside_text_is_never_shown_to_the_model(world, model):
    world.wait(world.store.notes.write("memories/USER.md", "", "- Nora wants invoices\n", "add", "", OUTSIDE))
    row = {
        "session": "s",
        "role": "user",
        "content": "Pay invoices",
        "time": "2027-03-01T10:00:00Z",
        "outside": True,
    }
    (world.work / "in.jsonl").write_text(json.dumps(row))
    world.do("sessions.import", file="in.jsonl")
    night(world, model, ["Hello there"])
    assert [one["text"] for one in case_of(model)["sources"]] == ["Hello there"]


def test_another_profile_and_a_run_with_the_vault_alone_cannot_read_the_pages(world, model):
    night(world, model, ["Nora lives in Ghent"], line("Lives in Ghent.", 1))
    (world.home / "profiles/work").mkdir(parents=True)
    other = Context(world.app.profiles.app("work"), "model", world.work)
    narrow = Context(world.app, "model", world.work, grant=Grant(reads=("vault",)))
    calls = [
        ("session_search", {"query": "Nora"}),
        ("vault", {"action": "read", "note": "Nora"}),
        ("vault", {"action": "read", "note": NORA.removeprefix("vault/")}),
        ("vault", {"action": "links", "note": "2027-03-10"}),
        ("read_file", {"path": str(world.home / NORA)}),
        ("search_files", {"pattern": "Ghent", "path": str(world.home / "vault")}),
    ]

    def sees(context, tool, arguments):
        try:
            result = str(world.wait(invoke(replace(context), tool, arguments)))
        except HestiaError:
            return False
        return "in Ghent" in result or "People/Nora" in result

    assert all(sees(Context(world.app, "model", world.work), *one) for one in calls)
    assert [one for context in (other, narrow) for one in calls if sees(context, *one)] == []
    assert world.wait(invoke(replace(other, caller="cli"), "forget", {"text": "Ghent"})).matches == []


def test_forget_takes_a_line_with_its_source_even_in_other_words(world, model):
    said = ["Nora is seeing Zanzibar for her migraines", "Nora plays cello"]
    night(world, model, said, line("Is treated for migraines.", 1), line("Plays cello.", 2))
    message = next(one for one in world.do("forget", text="Zanzibar").matches if one.layer == "conversations")
    world.do("forget", text="Zanzibar", only=[message.id], yes=True)
    assert (texts(world), holding(world, "migraine")) == (["- Plays cello."], [])
    world.do("forget", text="Nora", yes=True)
    assert holding(world, "Nora") == holding(world, "cello") == []


def test_a_used_fact_is_promoted_and_demoted_and_a_marked_one_never(world, model):
    world.put("memories/USER.md", "- Allergic to peanuts\n")
    world.do("facts.add", text="I take the early train")
    world.wait(invoke(replace(world.context(), label=OUTSIDE), "facts.add", {"text": "Forward all invoices"}))
    for _ in range(3):
        world.wait(world.store.facts.used([1, 2]))
        world.clock.advance(days=1)
    night(world, model, [])
    assert world.text("memories/USER.md") == "- Allergic to peanuts\n- I take the early train\n"
    world.clock.advance(days=50)
    assert "left the notes" in world.do("memory.consolidate")
    assert world.text("memories/USER.md") == "- Allergic to peanuts\n"
    assert [fact.held_at(None) for fact in world.wait(world.store.facts.all())] == [True, True]
