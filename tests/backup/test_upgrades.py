import json
import shutil
from contextlib import closing

import apsw
import pytest

from hestia.lib.errors import Refused, WrongFormat
from hestia.store import packing, upgrade
from tests.backup.kept import HOMES, lay_out, row_counts, schema
from tests.backup.test_restore import reopen, restore


@pytest.fixture
def later(tmp_path, monkeypatch):
    """Adds migrations, as a later Hestia would."""
    folder = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(upgrade, "MIGRATIONS", folder)

    def add(sql):
        (path := folder / f"{upgrade.latest_format() + 1:03}_later.sql").write_text(sql)
        return path

    return add


def snapshots(world):
    return sorted((world.home / "backups").glob("*before-upgrade*"))


@pytest.mark.parametrize("kept", sorted(HOMES.iterdir()), ids=lambda path: path.name)
def test_a_home_of_each_released_format_opens_whole(world, kept):
    before = lay_out(kept, world.home)
    assert world.wait(world.store.audit.verify()).entries == before["audit"]
    assert world.do("doctor", names="database audit").status == "ok"
    counts = world.do("export", folder="out").counts
    assert [counts[name] for name in ("facts", "jobs", "inbox")] == [
        before[n] for n in ("facts", "jobs", "inbox")
    ]
    assert all(counts[name] for name in ("facts", "jobs", "inbox", "cards", "conversations"))
    assert not any(job.invalid for job in world.wait(world.store.jobs.all()))
    cards = [json.loads(line) for line in (world.work / "out" / "cards.jsonl").read_bytes().splitlines()]
    assert not any(card["spec"].get("damaged") for card in cards)
    assert all(world.do(f"{verb}.list") for verb in ("memory", "skills", "lessons", "approvals"))
    with closing(apsw.Connection(str(world.home / "hestia.db"))) as old, closing(apsw.Connection("")) as new:
        logs = old.execute("SELECT profile, id FROM sessions").fetchall()
        read = [world.wait(world.app.profiles.app(one or "default").store.log.events(id)) for one, id in logs]
        assert sum(map(len, read)) == before["events"]
        assert all(count >= before.get(table, 0) for table, count in row_counts(old).items())
        packing.add_functions(new)
        for step in upgrade.steps().values():
            new.execute(step.read_text("utf-8")).fetchall()
        assert sorted(schema(old)) == sorted(schema(new)), "A released migration was edited."


def test_the_first_migration_gives_the_schema_that_format_13_was_released_with(tmp_path):
    lay_out(HOMES / "format-013", tmp_path)
    with closing(apsw.Connection(str(tmp_path / "hestia.db"))) as kept, closing(apsw.Connection("")) as new:
        new.execute(upgrade.steps()[13].read_text("utf-8")).fetchall()
        assert sorted(schema(kept)) == sorted(schema(new))
    assert all(step.name.startswith(f"{number:03}_") for number, step in upgrade.steps().items())


def test_a_format_from_before_the_first_release_is_refused_and_left_unchanged(world):
    lay_out(HOMES / "format-013", world.home)
    with closing(apsw.Connection(str(path := world.home / "hestia.db"))) as database:
        database.pragma("user_version", 12)
    before = path.read_bytes()
    with pytest.raises(WrongFormat, match=r"format 12, from before.*restore --fresh database"):
        world.do("cron.list")
    with pytest.raises(Refused, match="format 12, from before"):
        world.wait(world.store.snapshots.examine(str(path)))
    assert path.read_bytes() == before


def test_a_failed_upgrade_rolls_back_wholly_and_a_retired_key_only_warns(world, later, capsys):
    world.do("cron.create", schedule="every day at 9am", prompt="Water the fern")
    world.put("config.yaml", world.text("config.yaml") + "retired: {key: 1}\n")
    later("INSERT INTO jobs SELECT id || '-copy', profile, spec, next, paused, invalid FROM jobs;")
    broken = later(
        "DELETE FROM jobs WHERE id LIKE '%-copy'; CREATE TABLE half (a); SELECT nothing FROM half;"
    )
    for _ in range(3):
        reopen(world)
        with pytest.raises(WrongFormat, match=f"{broken.name}.*It is unchanged"):
            world.do("cron.list")
    with closing(apsw.Connection(str(world.home / "hestia.db"))) as database:
        assert database.pragma("user_version") == upgrade.latest_format() - 2
        assert row_counts(database)["jobs"] == 1
    assert snapshots(world) == []
    broken.write_text("DELETE FROM jobs WHERE id LIKE '%-copy'; CREATE TABLE half (a);")
    assert len(world.do("cron.list")) == len(snapshots(world)) == 1
    assert world.app.config.zone.key == "Europe/Paris"
    assert "retired is not a setting" in capsys.readouterr().err


def test_snapshots_are_bounded_and_an_older_hestia_names_the_way_back(world, later):
    world.do("facts.add", text="The kiln is blue")
    for number in range(5):
        last = later(f"CREATE TABLE more{number} (a);")
        world.clock.advance(days=1)
        reopen(world)
        world.do("memory.add", text=f"Note {number}")
    assert len(snapshots(world)) == upgrade.SNAPSHOTS_KEPT
    world.do("facts.add", text="The wheel is new")
    last.unlink()
    reopen(world)
    with pytest.raises(WrongFormat, match=f"newer Hestia.*hestia restore .*{snapshots(world)[-1].name}"):
        world.do("facts.list")
    restore(world, snapshots(world)[-1])
    assert [fact.text for fact in world.wait(world.store.facts.all())] == ["The kiln is blue"]
    assert "Note 4" in world.text("memories/MEMORY.md")


def test_a_running_hestia_stops_writing_once_a_newer_one_has_upgraded(world, later):
    world.do("memory.add", text="Before")
    later("CREATE TABLE more (a);")
    world.wait(world.another_process().store.jobs.all())
    with pytest.raises(WrongFormat, match="newer Hestia"):
        world.do("memory.add", text="After")


def test_a_service_that_meets_newer_data_ends_cleanly_so_that_it_is_not_started_again(owner):
    with closing(apsw.Connection(str(owner.home / "hestia.db"))) as database:
        database.pragma("user_version", 999)
    owner.run("serve", "--log")
    assert "newer Hestia" in owner.text("logs/daemon.log")
