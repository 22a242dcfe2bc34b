import json
from contextlib import closing
from datetime import UTC, datetime

import apsw
from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.core.events import Event, Session
from hestia.core.grants import FULL, Grant
from hestia.core.labels import OUTSIDE, OWNER
from hestia.core.messages import Reply
from hestia.core.ports.search import Query
from hestia.core.ports.store import new_id
from hestia.lib.home import Home
from hestia.main import open_app
from hestia.memory.hits import Found

THEN = datetime(2027, 3, 1, tzinfo=UTC)


def find(world, text, grant=FULL):
    return world.wait(world.store.search.find([Query(text, 30)], grant))


def refs(world, query, **options):
    return [hit.ref for hit in world.do("recall", query=query, **options)]


def ran(world, grant, *reports):
    sessions = [Session(new_id(8), "cron", "", grant, THEN, THEN) for _ in reports]
    events = [Event(1, THEN, OWNER, Reply(report)) for report in reports]
    world.wait(world.store.log.adopt(list(zip(sessions, events, strict=True))))


def sql(world, statement, *values):
    world.do("sessions.list")
    with closing(apsw.Connection(str(world.home / "hestia.db"))) as db:
        return db.execute(statement, values).fetchall()


def fill(world, word):
    world.chat().tell(f"{word} in a chat")
    ran(world, Grant(job="j"), f"{word} in a report")
    world.do("facts.add", text=f"{word} in a fact")
    for name in ("memories/USER.md", "vault/a.md", "vault/core/us.md", "lessons/deep/b.md"):
        world.put(name, f"{word} in {name}\n")


def test_one_search_reaches_every_layer_and_a_grant_limits_it(world):
    fill(world, "penguin")
    layers = [hit.layer for hit in world.do("recall", query="penguin")]
    assert sorted(layers) == ["conversations", "facts", "jobs", "lessons", "notes", "vault", "vault"]
    world.put("vault/secret plan.md", b"\0\1\2" * 50)

    def seen(*reads, job=None):
        results = find(world, "penguin", Grant(reads, job=job))
        return {hit.text.removeprefix("penguin in ") for hit in results.hits[0]} | {
            f.name for f in results.skipped
        }

    assert seen() == seen(job="other") == {"vault/core/us.md"}
    assert seen(job="j") == {"vault/core/us.md", "a report"}
    assert seen("vault") == {"vault/core/us.md", "vault/a.md", "vault/secret plan.md"}
    assert seen("facts", "lessons") == {"vault/core/us.md", "a fact", "lessons/deep/b.md"}


def test_a_job_loses_the_runs_that_read_more_than_it_now_may(world):
    wide = Grant(("notes", "conversations"), job="j")
    ran(world, wide, "penguin wide")
    ran(world, Grant(job="j"), "penguin narrow")
    assert len(find(world, "penguin", wide).hits[0]) == 2
    for reads in ((), ("conversations",)):
        assert [hit.text for hit in find(world, "penguin", replace(wide, reads=reads)).hits[0]] == [
            "penguin narrow"
        ]


def test_another_profile_finds_only_the_shared_vault(world):
    fill(world, "penguin")
    refs(world, "penguin")
    (world.home / "profiles/other").mkdir(parents=True)

    async def theirs():
        async with open_app(Home(world.home, "other")) as app:
            return await app.store.search.find([Query("penguin")], FULL)

    assert sorted(hit.ref for hit in world.wait(theirs()).hits[0]) == ["vault/a.md", "vault/core/us.md"]


def test_reports_never_bury_a_conversation(world):
    world.chat().tell("We should get somebody to look at that old boiler before the winter comes")
    ran(world, Grant(job="j"), *(f"Boiler boiler report {number}" for number in range(500)))
    assert world.do("recall", query="boiler")[0].layer == "conversations"
    assert [hit.layer for hit in world.do("recall", query="boiler", layer="jobs", limit=500)] == [
        "jobs"
    ] * 500


def test_facts_follow_the_table_and_keep_their_source(world):
    reader = Context(world.app, "cli", world.work, label=OUTSIDE)
    world.wait(invoke(reader, "facts.add", {"text": "The office is in Lyon"}))
    [hit] = world.do("recall", query="office")
    assert (hit.ref, hit.source) == ("fact:1", "outside")
    world.do("facts.add", text="The office is in Nantes", replaces=1)
    assert refs(world, "office") == ["fact:2"]


def test_outside_edits_renames_and_deletions_are_picked_up(world):
    note = world.put("vault/a.md", "# Birds\npenguin\n")
    assert refs(world, "penguin") == ["vault/a.md#Birds"]
    note.write_text("walrus")
    assert (refs(world, "penguin"), refs(world, "walrus")) == ([], ["vault/a.md"])
    moved = note.rename(note.with_name("2027-03-09.md"))
    assert refs(world, "walrus", since="yesterday", until="yesterday") == ["vault/2027-03-09.md"]
    moved.unlink()
    assert refs(world, "walrus") == []


def test_a_marked_file_is_outside_text_and_an_extra_folder_is_the_owners(world):
    (world.work / "b.txt").write_text("penguin")
    world.put(
        "config.yaml", world.text("config.yaml") + f"vault: {{folders: [{json.dumps(str(world.work))}]}}\n"
    )
    note = world.put("vault/a.md", "penguin")
    refs(world, "penguin")
    world.wait(world.store.files.mark([str(note)], OUTSIDE))
    found = {hit.ref: hit.source for hit in world.do("recall", query="penguin")}
    assert found == {"vault/a.md": "outside", "@work/b.txt": "owner"}


def test_files_that_cannot_be_read_are_named_at_every_search(world):
    world.put("vault/good.md", "penguin")
    world.put("vault/bad.pdf", b"%PDF-1.4 nonsense")
    world.put("memories/USER.md", bytes(range(256)))
    (world.home / "vault/loop").symlink_to(world.home / "vault/loop")
    for _ in range(2):
        world.events.clear()
        assert refs(world, "penguin") == ["vault/good.md"]
        for name in ("vault/bad.pdf", "vault/loop", "memories/USER.md"):
            assert f"{name} was not searched" in "".join(world.notices)


def test_erase_leaves_no_trace_in_the_index(world, history):
    history(*((f"s{n // 9}", "user", f"word{n} and more", "2027-01-01") for n in range(2000)))
    history(("x", "user", "hello", "2027-01-01", {"name": "zqxjkv"}))
    fill(world, "zqxjkv")
    world.put("vault/zqxjkv.md", "text")
    assert len(refs(world, "zqxjkv")) == 8
    assert b"qxjkv" in (world.home / "index.db").read_bytes()
    changed = sql(
        world,
        "UPDATE events SET body = replace(body, 'zqxjkv', 'gone') WHERE body LIKE '%zqxjkv%' RETURNING id",
    )
    sql(world, "DELETE FROM facts")
    for note in list(world.home.rglob("*.md")):
        note.unlink()
    world.wait(world.store.search.erase([id for (id,) in changed]))
    for file in [*world.home.glob("index.db*"), *world.home.glob("logs/*")]:
        assert b"qxjkv" not in file.read_bytes()
    assert refs(world, "zqxjkv") == []
    assert world.do("recall", query="gone chat")[0].text == "gone in a chat"


def test_stats_count_each_layer_and_remember_its_last_hit_through_a_rebuild(world):
    fill(world, "penguin")
    world.put("lessons/bad.md", b"\0\1\2" * 50)
    refs(world, "penguin", layer="vault")
    world.do("recall", rebuild=True)
    stats = world.wait(world.store.search.stats())
    assert [stats.layers[name].items for name in ("vault", "facts", "jobs", "lessons")] == [2, 1, 1, 1]
    assert {name: layer.last_hit for name, layer in stats.layers.items() if layer.last_hit} == {
        "vault": world.clock.now()
    }
    assert [file.name for file in stats.layers["lessons"].skipped] == ["lessons/bad.md"]
    assert (stats.bytes, stats.embeddings) == ((world.home / "index.db").stat().st_size, False)


def test_an_outdated_hit_says_so():
    assert "no longer current" in Found("facts", "x", None, None, "fact:1", "owner", outdated=True).place
