import json
import shutil
import sqlite3
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import apsw
import httpx2
import pytest

from hestia.backup.inline_keys import without_keys
from hestia.backup.make import make_backup
from hestia.lib.errors import Refused
from hestia.lib.yaml_text import parse_yaml
from tests.backup.kept import schema
from tests.backup.test_restore import restore
from tests.homes import Owner, until
from tests.importers.hermes_home import Hermes

KEYS = """\
# api_key: hidden-in-a-comment
providers: {box: {base_url: 'https://me:hidden-in-url@box.example/v1', api_key: &k hidden-inline, max_tokens: 99}}
image_gen: {api_key: *k}
calendars: [https://calendar.example/hidden-feed.ics, mine.ics]
channels:
  telegram:
    enabled: false
    Token: |
      hidden-block
    options: {app_token: hidden-option}
webhooks: {door: {secret: hidden-hook, prompt: Tell me}}  # The door bell
mcp_servers:
  one: {command: x, enabled: false, args: [--token, hidden-arg, --api-key=hidden-joined, plain],
    env: {GH_TOKEN: hidden-env}}
  two: {url: 'https://x.example/?key=hidden-query', enabled: false, headers: {X-Id: hidden-header}}
"""
SECRET_FILES = (
    "portal.json",
    "browser/logins.json",
    "channels/matrix/a.token",
    ".env.bak",
    "config.yaml.bak",
    ".history",
    "profiles/ada/.env",
    "profiles/ada/browser/logins.json",
    "trash/bob-1/.env",
    "workspace/app/.env",
)


def inside(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_secrets(world):
    world.put("config.yaml", ("\ufeff" + world.text("config.yaml") + KEYS).replace("\n", "\r\n"))
    world.put(".env", "OPENAI_API_KEY=hidden-dotenv-value\n")
    world.app.config.set_secret("GITHUB_TOKEN", "hidden-stored-value")
    for name in SECRET_FILES:
        world.put(name, "A_KEY=hidden-file\n")
    world.put("scripts/push.sh", "push --with hidden-stored-value\n")
    (world.home / "mcp").mkdir()
    with closing(sqlite3.connect(world.home / "mcp" / "oauth.sqlite3")) as database:
        database.execute("CREATE TABLE tokens AS SELECT 'hidden-oauth'")
    world.do("kanban.create", title="Rotate hidden-dotenv-value")
    world.do("token.create", name="phone")


def test_inline_keys_go_and_the_rest_stays_as_typed():
    text, keys = without_keys(KEYS)
    assert "hidden" not in text
    assert all("hidden" in value for value in keys.values())
    assert "prompt: Tell me}}  # The door bell" in text
    assert parse_yaml(text)["image_gen"]["api_key"] == parse_yaml(text)["providers"]["box"]["api_key"]
    assert without_keys(text) == (text, {})


def test_secrets_are_in_neither_backup_nor_export_and_a_restore_keeps_those_that_are_there(world):
    with_secrets(world)
    for name in (
        "index.db",
        "logs/daemon.log",
        "models/big.gguf",
        "workspace/node_modules/x.js",
        "egress/ca/key",
    ):
        world.put(name, "hidden, since it can be had again")
    settings = parse_yaml(KEYS)
    made = world.do("backup")
    assert [name for name, data in inside(made.path).items() if b"hidden" in data] == []
    with closing(apsw.Connection("")) as copy:
        copy.deserialize("main", inside(made.path)["home/hestia.db"])
        assert copy.execute("SELECT count(*) FROM tokens").get == 0
    exported = Path(world.do("export").path).rglob("*")
    assert [path for path in exported if path.is_file() and b"hidden" in path.read_bytes()] == []
    restore(world, made.path)
    assert all("hidden" in world.text(name) for name in (*SECRET_FILES, ".env", "scripts/push.sh"))
    assert world.app.config.secret("GITHUB_TOKEN") == "hidden-stored-value"
    assert parse_yaml(world.text("config.yaml").lstrip("\ufeff"))["mcp_servers"] == settings["mcp_servers"]
    assert len(world.do("token.list")) == 1


def test_an_encrypted_backup_brings_the_secrets_and_forget_cleans_it(world):
    pytest.importorskip("pyrage")
    with_secrets(world)
    with pytest.raises(Refused, match="secrets set HESTIA_BACKUP_PASSPHRASE"):
        world.do("backup", encrypt=True)
    world.app.config.set_secret("HESTIA_BACKUP_PASSPHRASE", "Grüße vom Ofen")
    world.do("memory.add", text="We marry in Zanzibar")
    made = world.do("backup", file="sealed.zip", secrets=True, encrypt=True)
    assert all(data.startswith(b"age-encryption.org/v1") for data in inside(made.path).values())
    sealed = Path(made.path).read_bytes()
    assert world.do("forget", text="Zanzibar", yes=True).remaining == []
    assert Path(made.path).read_bytes() != sealed
    world.wait(world._apps.aclose())
    shutil.rmtree(world.home)
    with pytest.raises(Refused, match="passphrase does not open"):
        restore(world, made.path, "wrong")
    restore(world, made.path, "Grüße vom Ofen")
    assert "Zanzibar" not in world.text("memories/MEMORY.md")
    assert all("hidden" in world.text(name) for name in SECRET_FILES)
    assert b"hidden-oauth" in (world.home / "mcp" / "oauth.sqlite3").read_bytes()
    assert world.app.config.secret("GITHUB_TOKEN") == "hidden-stored-value"
    assert len(world.do("token.list")) == 1


def test_a_backup_neither_waits_for_a_writer_nor_drops_its_lock(world):
    world.do("memory.add", text="Likes tea")
    path, write = (
        world.home / "hestia.db",
        "import apsw, sys; apsw.Connection(sys.argv[1]).execute('BEGIN IMMEDIATE')",
    )
    with closing(apsw.Connection(str(path))) as holder:
        holder.execute("BEGIN IMMEDIATE; INSERT INTO rooms VALUES ('uncommitted', '[]')")
        made = world.wait(make_backup(world.app))
        other = subprocess.run([sys.executable, "-c", write, path], capture_output=True, text=True)
    assert "BusyError" in other.stderr
    assert b"uncommitted" not in inside(made.path)["home/hestia.db"]


def test_an_export_holds_every_profile_and_its_sessions_import_again(world, model):
    model.script("Under the geranium.")
    world.chat().tell("Where is the key? 日本")
    world.do("profile.create", name="ada", no_command=True)
    world.put("profiles/ada/SOUL.md", "You are Ada.")
    world.do("kanban.create", title="Fire the kiln", assignee="ada")
    world.do("goals.create", text="Write packing.md")
    out = Path(world.do("export", folder="out").path)
    assert "Write packing.md" in (out / "goals.md").read_text()
    (chat,) = (out / "profiles/default/sessions").iterdir()
    assert "Under the geranium." in chat.read_text("utf-8")
    assert (out / "profiles/ada/SOUL.md").read_text() == "You are Ada."
    assert json.loads((out / "cards.jsonl").read_bytes())["title"] == "Fire the kiln"
    assert json.loads((out / "usage.jsonl").read_bytes())["calls"] == 1
    assert world.do("sessions.import", file="out/profiles/default/sessions.jsonl").sessions == 1
    with pytest.raises(Refused, match="exists"):
        world.do("export", folder="out")


def test_an_export_holds_tool_calls_and_archived_skills(world):
    source = Hermes(world.user / ".hermes").furnish()
    world.do("import.hermes", path=str(source.path), yes=True)
    out = Path(world.do("export").path) / "profiles/default"
    events = [json.loads(line) for line in (out / "events.jsonl").read_text().splitlines()]
    assert (events[1]["calls"][0]["name"], events[2]["text"]) == ("memory", '{"success": true}')
    assert "bagels" in next(out.glob("archive/*/old/SKILL.md")).read_text()


def test_the_secret_of_a_plus_address_is_a_key():
    assert "hidden" not in without_keys("channels: {email: {options: {plus: hidden0123456789}}}")[0]
    assert "hidden" not in without_keys("channels: {sms: {options: {code: hidden}}}")[0]


def tables(path):
    with closing(apsw.Connection(str(path))) as database:
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        names = [name for kind, name, _ in schema(database) if kind == "table"]
        return {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names}


def test_a_backup_under_load_restores_to_the_same_state_on_an_empty_machine(owner, model, tmp_path):
    owner.put(
        "config.yaml",
        owner.text("config.yaml").replace("facts: {", "facts: {extract: false, ")
        + "memory: {memory_char_limit: 99999}\n",
    )
    token = owner.json("token", "create", "load")["token"]
    owner.serve()
    done, stop = [], threading.Event()

    def load():
        with httpx2.Client(
            base_url=owner.url, headers={"Authorization": f"Bearer {token}"}, timeout=60
        ) as api:

            def post(path, **body):
                return api.post(path, json=body).raise_for_status().json()

            job = post(
                "/api/actions/cron.create", schedule="every day at 9am", prompt="Stretch", no_model=True
            )
            while not stop.wait(0.05):
                post("/api/actions/memory.add", text=f"Note {len(done)}.")
                post("/api/actions/kanban.create", title=f"Card {len(done)}", assignee="default")
                post("/api/actions/cron.run", id=job["id"])
                post(
                    "/v1/chat/completions",
                    model="hestia",
                    messages=[{"role": "user", "content": f"Chat {len(done)}."}],
                )
                done.append(len(done))

    (writer := threading.Thread(target=load)).start()
    try:
        before = until(lambda: len(done) >= 2 and len(done))
        archive = owner.json("backup")["path"]
        assert writer.is_alive() and len(done) > before
    finally:
        stop.set()
        writer.join()
    (tmp_path / "copy.db").write_bytes(inside(archive)["home/hestia.db"])
    saved, live = tables(tmp_path / "copy.db"), tables(owner.home / "hestia.db")
    (tmp_path / "new").mkdir()
    with closing(Owner(tmp_path / "new", model)) as new:
        shutil.rmtree(new.home)
        new.run("restore", archive)
        restored, notes = tables(new.home / "hestia.db"), new.text("memories/MEMORY.md")
        assert new.json("doctor", "database audit")["status"] == "ok"
    for name in ("events", "audit", "note_changes", "occurrences"):  # They only grow.
        assert [row[:5] for row in restored[name]] == [row[:5] for row in live[name][: len(saved[name])]]
    held = ("tasks", "task_changes", "attempts", "sessions")
    assert {n: rows for n, rows in restored.items() if n not in held} == {
        n: rows for n, rows in saved.items() if n not in held
    }
    for was, now in zip(saved["tasks"], restored["tasks"], strict=True):
        assert was == now or (was[:6] == now[:6] and was[7] in ("running", "ready"))
    assert [row[:10] for row in restored["sessions"]] == [row[:10] for row in saved["sessions"]]
    assert sum(row[9] for row in restored["sessions"]) == len(restored["events"])
    for number in range(before):
        assert f"Note {number}." in notes
        assert f"Card {number}" in [row[2] for row in restored["tasks"]]
        assert any(f"Chat {number}." in str(row) for row in restored["events"])
    assert before <= notes.count("Note ") <= len(restored["note_changes"])
    assert "--yes" in owner.run("restore", archive, status=2).stderr
    assert "The daemon was stopped" in owner.run("restore", archive, "--yes").stdout
