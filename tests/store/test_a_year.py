"""What keeps a long-used home small and quick."""

import asyncio
import os
import threading
import zipfile
from contextlib import closing

import apsw

from hestia.lib.single_flight import in_one_thread
from hestia.store import packing, upgrade
from tests.homes import results_of, system_of
from tests.scripted import call


def rows(world, sql):
    with closing(apsw.Connection(str(world.home / "hestia.db"))) as database:
        return database.execute(sql).fetchall()


def test_a_prompt_is_stored_once_and_goes_with_forget_and_with_its_last_session(world, model):
    world.do("memory.add", text="My locker is in Zanzibar", target="user")
    chats = [world.chat() for _ in range(3)]
    for chat in chats:
        chat.tell("hi")
    assert len(rows(world, "SELECT id FROM prompts")) == 1
    world.do("forget", text="Zanzibar", yes=True)
    chats[0].tell("again")
    assert "Zanzibar" not in system_of(model.requests[-1]) and "You are Hestia" in system_of(
        model.requests[-1]
    )
    world.clock.advance(days=40)
    world.do("sessions.prune", older_than=30, yes=True)
    assert rows(world, "SELECT id FROM prompts") == []


def test_an_older_database_shrinks_and_keeps_every_prompt_and_result(tmp_path, world):
    path, prompts = tmp_path / "old.db", [f'{{"system":"{letter * 9000}"}}' for letter in "ab"]
    with closing(apsw.Connection(str(path))) as database:
        database.pragma("auto_vacuum", 2)
        database.execute(upgrade.steps()[13].read_text()).fetchall()
        database.pragma("user_version", 13)
        with database:
            for number in range(400):
                database.execute(
                    "INSERT INTO sessions (id, profile, source, folder, grant_json, created, updated, title) "
                    "VALUES (:id, :who, 'cron', '', '{}', 0, 0, ''); "
                    "INSERT INTO events (session, seq, time, kind, source, audience, body) "
                    "VALUES (:id, 1, 0, 'opened', 'owner', 'private', :body), "
                    "(:id, 2, 0, 'tool_result', 'owner', 'private', :body)",
                    {
                        "id": str(number),
                        "who": "other" if number < 10 else "default",
                        "body": prompts[number % 2],
                    },
                )
        before = path.stat().st_size
        upgrade.migrate(database, path, "wal", world.clock.now())
        kept = database.execute(
            "SELECT p.body FROM events e JOIN prompts p ON p.id = prompt ORDER BY e.id"
        ).fetchall()
        assert kept == [(prompts[number % 2],) for number in range(400)]
        assert (
            database.execute(f"SELECT {packing.BODY} FROM events WHERE seq = 2 ORDER BY id").fetchall()
            == kept
        )
        assert database.execute("SELECT count(*) FROM prompts").get == 4
    assert path.stat().st_size < before / 4


def read_at_length(world, model, line):
    (world.work / "page.txt").write_text("Glazes run at cone six.\n" * 200 + line)
    model.script(call("read_file", path="page.txt"), "Read.")
    (chat := world.chat()).tell("Read the page")
    (world.work / "page.txt").unlink()
    assert rows(world, "SELECT length(packed) < 2000 FROM events WHERE kind = 'tool_result'") == [(1,)]
    return chat


def test_a_long_result_is_stored_small_and_forget_reaches_into_it(world, model):
    chat = read_at_length(world, model, "The locker is in Zanzibar.")
    chat.tell("again")
    assert "The locker is in Zanzibar." in results_of(model.requests[-1])[0]
    world.do("forget", text="Zanzibar", yes=True)
    chat.tell("once more")
    [result] = results_of(model.requests[-1])
    assert "Zanzibar" not in result and result.count("cone six") == 200
    assert rows(world, "SELECT id FROM events WHERE packed NOT NULL") == []


def test_a_backup_without_secrets_masks_a_key_in_a_long_result(world, model, tmp_path):
    read_at_length(world, model, "pelican-4711-granite")
    world.app.config.set_secret("KILN_TOKEN", "pelican-4711-granite")
    with zipfile.ZipFile(world.do("backup", file=str(tmp_path / "out.zip")).path) as archive:
        copy = archive.extract(
            next(name for name in archive.namelist() if name.endswith("hestia.db")), tmp_path
        )
    with closing(apsw.Connection(copy)) as database:
        packing.add_functions(database)
        body = database.execute(f"SELECT {packing.BODY} FROM events WHERE kind = 'tool_result'").get
    assert "cone six" in body and "pelican" not in body


def test_those_who_come_during_a_reading_share_the_next_and_none_gets_an_older_one():
    began, go_on, readings = threading.Event(), threading.Event(), []

    def read():
        readings.append(number := len(readings))
        began.set()
        go_on.wait()
        return number

    async def three():
        first = asyncio.create_task(in_one_thread(read))
        await asyncio.to_thread(began.wait)
        later = [asyncio.create_task(in_one_thread(read)) for _ in range(3)]
        await asyncio.sleep(0)
        later.pop().cancel()
        go_on.set()
        return await asyncio.gather(first, *later)

    assert asyncio.run(three()) == [0, 1, 1]


def test_links_follow_edits_though_notes_are_not_read_twice(world):
    def put(name, text, age):
        os.utime(world.put(f"vault/{name}.md", text), (age, age))

    put("a/Kiln", "[[Glaze]] [[Nowhere]]", 1)
    put("Glaze", "Plain", 1)
    put("b/Kiln", "[[../Glaze]]", 1)
    assert world.do("vault.links", note="Glaze").backlinks == ["a/Kiln.md", "b/Kiln.md"]
    assert world.do("vault.links", note="a/Kiln").unresolved == ["Nowhere"]
    put("a/Kiln", "[[Glove]] [[Zanziba]]", 2)
    assert world.do("vault.links", note="Glaze").backlinks == ["b/Kiln.md"]
    assert any(b"Zanziba" in cache.read_bytes() for cache in (world.home / "run").glob("survey-*"))
    world.do("forget", text="Zanziba", yes=True)
    assert not list((world.home / "run").glob("survey-*"))
