"""What keeps a long-used home small and quick."""

import os
from contextlib import closing

import apsw

from hestia.store import upgrade
from tests.homes import system_of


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


def test_an_older_database_shrinks_and_keeps_every_prompt(tmp_path, world):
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
                    "VALUES (:id, 1, 0, 'opened', 'owner', 'private', :body)",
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
        assert database.execute("SELECT count(*) FROM prompts").get == 4
    assert path.stat().st_size < before / 4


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
