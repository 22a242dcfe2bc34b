import os
import random
import shutil
import tempfile
import time
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from hestia.backup.automatic import back_up_when_due
from hestia.backup.unpack import unpack
from hestia.config.config import Config
from hestia.lib.errors import Refused
from hestia.lib.home import Home
from tests.backup.test_restore import restore
from tests.homes import until


def next_day(world):
    world.clock.advance(days=1)
    world.wait(back_up_when_due(world.app))
    return automatic(world)[-1]


def automatic(world):
    return sorted(world.home.glob("backups/hestia-auto-*.zip"))


def stored(world):
    return sum(path.stat().st_size for path in (world.home / "backups").rglob("*") if path.is_file())


def notifications(world):
    return [item.notification for item in world.wait(world.store.inbox.items(9))]


def sql(world, statement, *values):
    with closing(apsw.Connection(str(world.home / "hestia.db"))) as database:
        return database.execute(statement, values).fetchall()


def test_it_is_on_by_default(tmp_path):
    assert Config(Home(tmp_path), print).settings.backup.every_days == 1


def test_a_large_home_stores_what_changed_and_every_kept_backup_restores_whole(world):
    world.app.config.set({"backup.every_days": 1, "backup.keep": 2})
    chance = random.Random(7)
    world.do("memory.add", text="Likes tea")
    sql(world, "INSERT INTO rooms SELECT value, hex(randomblob(500)) FROM json_each(?)", str([*range(5000)]))
    film, days = bytearray(chance.randbytes(6 * 2**20)), {}
    world.put("vault/scan.pdf", chance.randbytes(2**21))
    world.put("displaced/default/1/big", "displaced")
    world.put("results/abc/tmp/big", "temporary")
    for day in range(4):
        film[day * 2**20] ^= 1
        world.put("vault/Film é.mp4", bytes(film))
        world.put("vault/Day.md", f"Day {day}\n")
        sql(world, "UPDATE rooms SET members = ? WHERE name = '77'", f"day {day}")
        before = stored(world)
        days[next_day(world)] = day, bytes(film)
        assert stored(world) - before < (12 if day == 0 else 1.5) * 2**20
    assert automatic(world) == list(days)[2:]
    assert stored(world) < 13 * 2**20  # What only the first two had is gone.
    for path in automatic(world):
        restore(world, path)
        day, film = days[path]
        assert (world.home / "vault/Film é.mp4").read_bytes() == film
        assert (world.text("vault/Day.md"), (world.home / "vault/scan.pdf").stat().st_size) == (
            f"Day {day}\n",
            2**21,
        )
        assert sql(world, "SELECT members FROM rooms WHERE name = '77'") == [(f"day {day}",)]
    assert world.text("displaced/default/1/big") == "displaced"
    assert not (world.home / "results/abc/tmp").exists()

    with pytest.raises(Refused, match=r"hestia-pieces-\w+, which must lie beside it"):
        restore(world, shutil.copy(path, world.work))
    for piece in world.home.glob("backups/hestia-pieces-*/*/*"):
        piece.write_bytes(b"rotten")
    with pytest.raises(Refused, match=r"its piece .* has changed"):
        restore(world, path)
    world.put("vault/scan.pdf", (world.home / "vault/scan.pdf").read_bytes())
    restore(world, next_day(world))


def test_forget_cleans_the_backups_that_hold_it_in_pieces_and_one_command_replaces_them(world):
    world.app.config.set({"backup.every_days": 1})
    world.put("vault/film.mp4", random.Random(1).randbytes(5 * 2**20))
    clean = next_day(world)
    # The word lies across two pieces.
    world.put("vault/Diary.txt", "plain words\n" * (2**20 // 12) + "Quetzalcoatl bit me.\n")
    holding = next_day(world)

    assert world.do("forget", text="Quetzalcoatl", only=["all"], yes=True).remaining == []
    pieces = [zlib.decompress(path.read_bytes()) for path in world.home.glob("backups/hestia-pieces-*/*/*")]
    assert pieces and not any(b"bit me" in piece for piece in pieces)
    for path in (clean, holding):
        assert unpack(path, Path(tempfile.mkdtemp(dir=world.user)), str, []).files  # Each is still whole.
    world.clock.advance(hours=1)
    made = world.do("backup", replace=True)
    assert (automatic(world), clean.exists()) == ([Path(made.path)], False)


def test_an_unplugged_backup_disk_is_not_written_to_and_its_backups_are_not_forgotten(world):
    (disk := world.user / "mnt" / "disk").mkdir(parents=True)
    world.app.config.set({"backup.every_days": 1, "backup.keep": 1, "backup.folder": str(disk / "hestia")})
    world.wait(back_up_when_due(world.app))
    (first,) = disk.glob("hestia/*.zip")
    disk.rename(world.user / "unplugged")
    disk.mkdir()
    world.clock.advance(days=1)
    world.wait(back_up_when_due(world.app))
    assert list(disk.iterdir()) == []
    assert str(disk) in notifications(world)[0].text
    assert world.do("doctor", names="backup").status == "failed"
    world.do("backup", file="elsewhere.zip")
    assert str(first) in [trace.place for trace in world.do("forget", text="anything", yes=True).remaining]
    disk.rmdir()
    (world.user / "unplugged").rename(disk)
    world.wait(back_up_when_due(world.app))
    assert [path.name > first.name for path in disk.glob("hestia/*.zip")] == [True]


def test_with_no_daemon_a_command_sets_off_the_backup_that_is_due(owner):
    owner.run("config", "unset", "backup.every_days")
    owner.run("memory", "add", "Likes tea")
    assert not (owner.home / "run/backup.lock").exists()  # A home that a script has just made gets none.
    os.utime(stamp := owner.home / ".known/next-backup", (time.time() - 1,) * 2)
    owner.run("memory", "list")
    until(lambda: stamp.stat().st_mtime > time.time() + 7200)
    with zipfile.ZipFile(*automatic(owner)) as archive:
        assert b"Likes tea" in archive.read("home/memories/MEMORY.md")
    assert "The last backup was on" in owner.json("doctor", "backup")["checks"][0]["text"]
