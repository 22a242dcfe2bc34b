"""A restore takes the home back in time, and not the provider."""

import sqlite3
from contextlib import closing

from hestia.agent.run import Watcher
from hestia.chat.conversation import Conversation
from tests.backup.test_restore import restore
from tests.conftest import world  # noqa: F401 - The one here counts as the daemon, which a restore would stop.
from tests.memory.providers.fakes import KEY
from tests.memory.providers.test_turns import landed, say, turn


def test_old_turns_do_not_go_again_and_new_ones_do_not_pass_for_them(world, fake, monkeypatch):  # noqa: F811
    monkeypatch.setattr("hestia.chat.turns.nudge", lambda app: None)
    world.app.config.set({"facts.extract": False})
    world.do("memory.setup", provider="hindsight", url=fake.url, key=KEY, no_check=True)
    files = world.home / "providers" / "mem0" / "history.db"
    files.parent.mkdir(parents=True)
    with closing(sqlite3.connect(files, isolation_level=None)) as db:
        db.execute("CREATE TABLE history AS SELECT 'quince' AS memory")
    chat = say(world, "My code is marzipan.")
    archive = world.do("backup").path
    say(world, "After the backup", chat=chat)
    world.do("memory.sync")
    world.do("forget", text="marzipan", yes=True)
    world.do("memory.off")
    files.unlink()

    assert "go to the memory provider hindsight again" in " ".join(restore(world, archive).notes)
    assert b"quince" in files.read_bytes() and world.wait(world.store.cursors.get("provider.used.hindsight"))
    world.clock.advance(minutes=1)
    world.model.script("Noted.")
    world.wait(Conversation(world.app, chat.session, Watcher()).send("After the restore"))
    assert world.do("memory.sync") == "Turns sent: 1."
    assert landed(fake) == [turn("After the backup"), turn("After the restore")]
