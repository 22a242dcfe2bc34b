"""What is lost or unplugged is named, and nothing is made in its place."""

import os
import shutil
import sys
from contextlib import closing

import apsw
import httpx2
import pytest

from hestia.backup import restore, start_fresh
from hestia.backup.make import make_automatic_backup
from hestia.daemon.dispatcher import Dispatcher
from hestia.lib import disk
from hestia.lib.errors import DataMissing, FolderMissing, StorageError
from tests.backup.test_restore import reopen
from tests.homes import last_of, results_of
from tests.scripted import call


def as_released(world):
    """That version kept no records, and left its lock behind."""
    world.wait(world._apps.aclose())
    shutil.rmtree(world.home / ".known")
    world.put("run/migrate.lock", "")


def restore_only(world, part):
    reopen(world)
    source = world.wait(restore.latest_backup(world.app, part))
    world.wait(restore.restore(world.app, source, str, lambda found: True, part))
    reopen(world)


def spoil(path, how):
    if how == "deleted":
        path.unlink()
    elif how == "another":
        path.unlink()
        with closing(apsw.Connection(str(path))) as other:
            other.execute("CREATE TABLE songs (name)")
    else:
        path.write_bytes(b"" if how == "emptied" else bytes(8192) + path.read_bytes()[8192:])


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("how", ["deleted", "emptied", "another", "zeroed"])
def test_a_lost_database_is_named_by_all_until_the_owner_starts_afresh(world, how, released):
    world.do("memory.add", text="Likes tea")
    world.do("facts.add", text="The kiln is blue")
    as_released(world) if released else world.wait(world._apps.aclose())
    spoil(path := world.home / "hestia.db", how)
    left = path.exists() and path.stat().st_size
    reopen(world)
    for action, arguments in (
        ("sessions.list", {}),
        ("recall", {"query": "kiln"}),
        ("forget", {"text": "kiln", "yes": True}),
        ("today", {}),
        ("backup", {}),
    ):
        with pytest.raises(StorageError, match=r"hestia\.db .*restore --fresh database"):
            world.do(action, **arguments)
    assert world.do("doctor", names="database").status == "failed"
    assert (path.exists() and path.stat().st_size) == left
    reopen(world)
    world.wait(start_fresh.fresh_database(world.app))
    reopen(world)
    world.do("facts.add", text="The kiln is new")
    assert len(world.wait(world.store.facts.all())) == 1
    assert "Likes tea" in world.text("memories/MEMORY.md")


def test_the_database_alone_comes_back_and_later_notes_stay(world):
    world.do("facts.add", text="The kiln is blue")
    made = world.do("backup")
    world.do("memory.add", text="Written after the backup")
    world.wait(world._apps.aclose())
    spoil(world.home / "hestia.db", "emptied")
    reopen(world)
    with pytest.raises(DataMissing, match=f"hestia restore {made.path}"):
        world.do("facts.list")
    restore_only(world, "database")
    assert len(world.wait(world.store.facts.all())) == 1
    assert "Written after" in world.text("memories/MEMORY.md")


@pytest.mark.skipif(sys.platform == "win32", reason="An open file cannot be deleted there.")
def test_a_daemon_whose_database_is_deleted_stops_and_saves_what_it_has_open(world, caplog):
    world.do("facts.add", text="The kiln is blue")
    for path in world.home.glob("hestia.db*"):
        path.unlink()
    dispatcher = Dispatcher(world.app)
    for _ in range(2):
        world.wait(dispatcher._tick_or_tell())
    (told,) = caplog.messages
    with pytest.raises(DataMissing):
        world.do("facts.add", text="This would be lost")
    reopen(world)
    rescued = world.home / told.rpartition("hestia restore ")[2]
    world.wait(restore.restore(world.app, rescued, str, lambda found: True))
    reopen(world)
    assert [fact.text for fact in world.wait(world.store.facts.all())] == ["The kiln is blue"]


def test_the_api_names_a_database_that_is_emptied_under_it(owner):
    headers = {"Authorization": f"Bearer {owner.json('token', 'create', 'phone')['token']}"}
    owner.serve()
    (owner.home / "hestia.db").write_bytes(b"")
    answer = httpx2.post(f"{owner.url}/api/actions/today", json={}, headers=headers, trust_env=False)
    assert (answer.status_code, "database is missing or damaged" in answer.text) == (503, True)


def unplug(world, folder, how):
    folder.rename(world.user / "away")
    if how == "mount point":
        folder.mkdir()
    if how == "disk":
        folder.parent.rmdir()


@pytest.mark.parametrize(
    ("place", "how", "released"),
    [
        ("mnt/Notes", "disk", False),
        ("mnt/Notes", "folder", True),
        ("mnt/Заметки", "mount point", False),
        ("mnt/Notes", "mount point", True),
        ("hestia/vault", "folder", False),
        ("hestia/vault", "folder", True),
    ],
)
def test_a_missing_vault_is_named_and_not_made_again(world, model, place, how, released):
    (vault := world.user / place).mkdir(parents=True)
    world.app.config.set({"vault.path": str(vault) if "mnt" in place else None})
    world.do("priority.add", text="Call Ana")
    if released:
        as_released(world)
    unplug(world, vault, how)
    reopen(world)
    for action, arguments in (
        ("priority.add", {"text": "Call Bo"}),
        ("priority.list", {}),
        ("vault.graph", {}),
    ):
        with pytest.raises(FolderMissing, match=str(vault)):
            world.do(action, **arguments)
    assert str(vault) in world.do("today").missing[0]
    assert str(vault) in world.do("doctor", names="folders").checks[0].text
    assert str(vault) in " ".join(world.do("export").notes)
    model.script(call("write_file", path=str(vault / "New.md"), content="x"), "It is missing.")
    world.chat().tell("Note this")
    assert str(vault) in last_of(model.requests[0]) and str(vault) in world.notices[-1]
    assert str(vault) in results_of(model.requests[1])[0]
    for _ in range(2):
        world.tick()
    assert [item.notification.title for item in world.wait(world.store.inbox.items(9))] == [
        "A folder is missing"
    ]
    assert list(vault.glob("*")) == [] and vault.exists() == (how == "mount point")

    world.wait(start_fresh.fresh_folder(world.app, "vault"))
    reopen(world)
    assert [one.text for one in world.do("priority.add", text="Call Bo")] == ["Call Bo"]


def test_recall_and_forget_name_a_missing_vault_and_a_backup_brings_it_back(world):
    (vault := world.user / "mnt" / "Notes").mkdir(parents=True)
    (vault / "Trip.md").write_text("We flew to Zanzibar.\n")
    world.app.config.set({"vault.path": str(vault), "backup.keep": 1})
    assert len(world.do("recall", query="Zanzibar")) == 1
    world.wait(make_automatic_backup(world.app))
    unplug(world, vault, "mount point")
    assert world.do("recall", query="Zanzibar") == [] and str(vault) in world.notices[-1]
    assert str(vault) in [trace.place for trace in world.do("forget", text="Zanzibar", yes=True).remaining]
    world.clock.advance(days=1)
    assert world.wait(make_automatic_backup(world.app)).held
    world.do("facts.add", text="Added since")
    restore_only(world, "vault")
    assert len(world.do("recall", query="Zanzibar")) == len(world.wait(world.store.facts.all())) == 1


def test_a_vault_that_hestia_itself_emptied_is_not_missing(world):
    (vault := world.user / "Notes").mkdir()
    (vault / "Zanzibar.md").write_text("Sun.\n")
    world.app.config.set({"vault.path": str(vault)})
    world.do("forget", text="Zanzibar", only=["all"], yes=True)
    assert (list(vault.iterdir()), world.do("today").missing) == ([], [])


@pytest.mark.parametrize("how", ["folder", "mount point"])
def test_a_missing_workspace_stops_its_tools_and_no_reminder(world, model, how):
    (world.work / "plan.txt").write_text("Mine")
    assert world.do("today").missing == []
    unplug(world, world.work, how)
    world.do("cron.create", schedule="in 1 minute", prompt="Take the tablet", no_model=True)
    world.clock.advance(minutes=2)
    world.tick()
    assert "Take the tablet" in [item.notification.text for item in world.wait(world.store.inbox.items(9))]
    model.script(
        call("write_file", path="new.txt", content="x"), call("terminal", command="touch made"), "No."
    )
    world.chat().tell("Write")
    assert [f"The workspace {world.work}" in text for text in results_of(model.requests[-1])] == [True, True]
    assert list(world.work.glob("*")) == [] and world.work.exists() == (how == "mount point")


def test_a_workspace_that_was_cleared_out_is_not_missing(world):
    (file := world.work / "plan.txt").write_text("Mine")
    world.do("today")
    file.unlink()
    assert world.do("today").missing == []


def test_no_home_is_made_where_its_disk_is_not_mounted(tmp_path, monkeypatch):
    (mount := tmp_path / "mnt").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (record := disk._disk_record(mount)).parent.mkdir(parents=True)
    record.touch()
    with pytest.raises(DataMissing, match=f"not mounted at {mount}"):
        disk.prepare_home(mount / "hestia")
    assert list(mount.iterdir()) == []
    monkeypatch.setattr(os.path, "ismount", lambda path: path == mount)
    disk.prepare_home(mount / "hestia")
    assert (mount / "hestia").is_dir()


def test_a_restore_right_after_the_database_was_deleted_takes_what_the_daemon_still_holds(owner):
    owner.run("backup")
    owner.serve()
    owner.run("cron", "create", "tomorrow at 5pm", "Water the plants", "--no-model")
    (owner.home / "hestia.db").unlink()
    owner.run("restore", "--only", "database", "--yes")
    assert [job["name"] for job in owner.json("cron", "list")] == ["Water the plants"]
