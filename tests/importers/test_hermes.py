import json
import os
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import click
import pytest
from msgspec.structs import replace

from hestia.agent.run import Watcher
from hestia.chat.conversation import Conversation
from hestia.core.messages import Reply, ToolResult
from hestia.core.tasks import MOVES
from hestia.gateway.channels import kinds, setup_of
from hestia.importers.ledger import Ledger
from hestia.importers.readers import READERS
from hestia.interfaces.cli.offer_import import offer_import
from hestia.lib.errors import DidYouMean, Refused
from hestia.memory import entries
from tests.homes import system_of
from tests.importers.hermes_home import CONFIG, ENV, T0, Hermes, calls, job, skill


@pytest.fixture
def hermes(world, monkeypatch):
    async def no_daemon(context):
        return None

    monkeypatch.setattr("hestia.importers.release.ensure_service", no_daemon)
    for reader in READERS.values():
        monkeypatch.delenv(reader.variable or "NONE", raising=False)
    return Hermes(world.user / ".hermes")


def bring(world, **options):
    return world.do("import.hermes", yes=True, **options)


def omitted(report):
    return "\n".join(f"{item.what}: {item.why}" for item in report.left_out)


def events(world, session):
    return world.wait(world.store.log.events(session))


def texts(world, session):
    return [event.body.text for event in events(world, session)]


def jobs(world):
    return {state.job.id: state for state in world.wait(world.store.jobs.all())}


def cards(world):
    return {task.id: task for task in world.wait(world.store.tasks.find(tuple(MOVES))) if not task.goal}


def held_in(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_whole_home_arrives_as_planned_and_only_once(world, hermes):
    before = hermes.furnish().snapshot()
    plan = world.do("import.hermes", dry_run=True)
    with pytest.raises(DidYouMean, match="--yes"):
        world.do("import.hermes")
    assert not (world.home / "SOUL.md").exists()
    assert not (jobs(world) or cards(world) or (world.home / "profiles").exists())

    report = bring(world)

    assert (report.added, report.left_out) == (plan.added, plan.left_out)
    assert world.text("profiles/buyer/SOUL.md") == "You buy flour.\n"
    assert world.app.profiles.app("buyer").config.settings.description == "Buys things."
    assert [entry.text for entry in entries.parse(world.text("memories/MEMORY.md"))] == [
        "The oven is called Vulcan.",
        "Lease §4 ends in May.\n\nAsk in March.",
    ]
    assert world.text("skills/baking/sourdough/scripts/rise.py") == "print(1)\n"
    assert [kept.record.name for kept in world.wait(world.store.archive.kept())] == ["bagels"]
    assert [fact.text for fact in world.wait(world.store.facts.all())] == ["The mill delivers on Tuesdays"]
    assert texts(world, "s1") == ["Name the loaf Pumpernickel Prince.", "", '{"success": true}', "Named."]
    assert [(goal.state, goal.session) for goal in world.do("goals.list")] == [("paused", "s1")]
    assert (cards(world)["t_1"].result, cards(world)["shop-t_1"].status) == ("Bought.", "triage")
    assert [past.ending for past in world.wait(world.store.board.attempts("t_1"))] == ["done"]
    comment, file = world.wait(world.store.board.thread("t_2"))
    assert (comment.text, Path(file.attachment).read_text()) == ("Use the rye.", "rye\n")
    assert Path(file.attachment).is_relative_to(world.work / "attachments" / "t_2")
    again = bring(world)
    assert (again.added, again.updated, again.known) == ({}, {}, report.added)
    assert hermes.snapshot() == before


def test_nothing_runs_until_the_import_is_released(world, hermes, model):
    hermes.furnish()
    bring(world, secrets=True)
    world.clock.advance(days=3)
    world.tick()
    assert not model.requests
    assert [cards(world)[id].status for id in ("t_2", "t_3")] == ["ready", "todo"]
    assert not world.app.config.settings.channels["telegram"].enabled

    released = world.do("import.release")

    assert (released.jobs, released.channels) == (["plan", "stock"], ["telegram"])
    assert jobs(world)["idle"].paused
    assert (jobs(world)["plan"].job.deliver, jobs(world)["plan"].next > world.clock.now()) == (
        "telegram:42",
        True,
    )
    assert len(next(view for view in world.do("cron.list") if view.id == "stock").upcoming) == 2
    model.script("Second done.", "Third done.")
    world.tick()
    assert [cards(world)[id].result for id in ("t_2", "t_3")] == ["Second done.", "Third done."]
    world.do("cron.pause", id="plan")
    assert not bring(world, secrets=True).updated
    assert not world.do("import.release").jobs


def test_a_reminder_that_came_due_before_the_release_is_not_sent_again(world, hermes):
    hermes.jobs(job("call", {"kind": "once", "run_at": (world.clock.now() + timedelta(hours=1)).isoformat()}))
    bring(world)
    world.clock.advance(days=1)
    assert "its time passed" in world.do("import.release").notes[0]
    assert jobs(world)["call"].paused


def test_a_job_that_has_since_ended_in_the_source_is_not_released(world, hermes):
    kept, ended = (job(id, {"kind": "interval", "minutes": 60}) for id in ("kept", "ended"))
    for present in ((kept, ended), (), (kept,)):
        hermes.jobs(*present)
        bring(world)
    assert world.do("import.release").jobs == ["kept"]


def test_a_job_that_has_since_been_resumed_in_the_source_is_released(world, hermes):
    for state in ("paused", "scheduled"):
        hermes.jobs(job("late", {"kind": "interval", "minutes": 60}, state=state))
        bring(world)
    assert world.do("import.release").jobs == ["late"]


def test_a_card_that_has_since_been_done_or_removed_in_the_source_is_not_released(world, hermes):
    for id in ("kept", "done", "removed"):
        hermes.card(id, "ready", assignee="default")
    bring(world)
    world.clock.advance(hours=1)
    world.do("kanban.edit", id="done", priority=3)
    hermes.script("kanban.db", "UPDATE tasks SET status = 'done' WHERE id = 'done'")
    hermes.script("kanban.db", "DELETE FROM tasks WHERE id = 'removed'")
    bring(world)
    released = world.do("import.release")
    assert (released.cards, cards(world)["done"].status) == (["kept"], "done")
    assert "removed stays held" in released.notes[0]


def test_keys_stay_behind_wherever_they_are_written(world, hermes):
    world.put("config.yaml", "")
    key = "mill-key-0123456789"
    hermes.furnish().put(
        ".env",
        f"MILL_KEY={key}\nDB_PASSWORD=postgres\nNTFY_TOPIC=t\n"
        "NTFY_SERVER_URL=https://me:ntfy-0123456789@ntfy.test\n",
    )
    hermes.put("config.yaml", "browser: {cdp_url: 'wss://far.test/?token=cdp-0123456789'}")
    for name in (
        "SOUL.md",
        "memories/MEMORY.md",
        "scripts/stock.py",
        "nexus/a.md",
        "skills/baking/sourdough/a",
    ):
        hermes.put(name, f"Use {key} with postgres")
    hermes.put("skills/baking/sourdough/.env", "OWN=skill-0123456789")
    hermes.put("scripts/id_ed25519", "ssh-0123456789")
    hermes.jobs(job("plan", {"kind": "cron", "expr": "0 8 * * *"}, prompt=f"Order with {key}"))
    hermes.insert("memory_store.db", "facts", content=f"The mill's key is {key}")
    hermes.insert("kanban.db", "task_comments", task_id="t_1", body=key)

    left = omitted(bring(world))

    assert not held_in(world.home, "-0123456789") and "-0123456789" not in left
    assert "a key written in scripts/stock.py" in left and ".env of the skill baking/sourdough" in left
    assert world.text("scripts/stock.py") == "Use [secret:MILL_KEY] with postgres"
    bring(world, secrets=True)
    assert all(key in world.text(name) for name in ("scripts/stock.py", "skills/baking/sourdough/a"))
    assert key in jobs(world)["plan"].job.prompt and "skill-" in world.text("skills/baking/sourdough/.env")
    assert world.text("memories/MEMORY.md") == "Use [secret:MILL_KEY] with postgres\n"
    assert world.app.config.settings.browser.cdp_url == "wss://far.test/?token=cdp-0123456789"


def test_tags_come_and_what_has_no_place_is_named(world, hermes):
    hermes.furnish()
    hermes.script("state.db", "ALTER TABLE sessions ADD parent_session_id")
    hermes.insert("state.db", "sessions", id="s2", source="subagent", parent_session_id="s1")
    hermes.script("memory_store.db", "ALTER TABLE facts ADD tags; ALTER TABLE facts ADD category")
    hermes.insert(
        "memory_store.db", "facts", content="Rye keeps a month", tags="flour, stock", category="tool"
    )
    hermes.insert("memory_store.db", "facts", content=None, trust_score=0.4)
    hermes.script("kanban.db", "ALTER TABLE tasks ADD workspace_kind; ALTER TABLE tasks ADD workspace_path")
    hermes.card("t_8", "ready", priority="high")
    hermes.card("t_9", "todo", workspace_kind="dir", workspace_path="/gone")
    hermes.insert("kanban.db", "task_links", parent_id="t_8", child_id="t_9")
    hermes.put("memories/people.md", "Ana")
    hermes.put("sessions/session_old.json", "{}")
    hermes.put("profiles/buyer/config.yaml", "plugins: {hermes-memory-store: {db_path: /gone/facts.db}}")
    left = omitted(bring(world))
    for name in (
        "(subagent 1)",
        "a parent session",
        "category of 1 fact",
        "from card t_9 to t_8",
        "/gone of card t_9",
        "memories/people.md",
        "session_old.json",
        "doubt of 1 fact",
        "/gone/facts.db",
    ):
        assert name in left
    last = world.wait(world.store.facts.all())[-1]
    assert (last.text, last.entities[-2:]) == ("Rye keeps a month", ("flour", "stock"))


def test_one_damaged_entry_does_not_take_its_neighbours_with_it(world, hermes):
    world.put("config.yaml", "")
    hermes.furnish().put("skills/.bundled_manifest", bytes(range(256)))
    hermes.put("config.yaml", "model: {provider: openrouter, default: a/b}\ncustom_providers: [7]")
    hermes.put("pairing/telegram-approved.json", "{")
    report = bring(world)
    assert (report.added["skills"], report.added["channels"]) == (1, 1)
    assert world.app.config.settings.model.default == "a/b"
    assert bring(world).known == report.added


def test_headers_come_as_secrets_and_the_reasoning_effort_as_it_is(world, hermes):
    world.put("config.yaml", "")
    hermes.furnish().put(
        "config.yaml",
        "model: {provider: zai, default: glm-5.4, default_headers: {X-Team: team-0123456789}}\n"
        "agent: {reasoning_effort: high}\n",
    )
    bring(world, secrets=True)
    model = world.app.config.settings.model
    assert (model.provider, model.headers, model.reasoning_effort) == (
        "zai",
        {"X-Team": "team-0123456789"},
        "high",
    )
    assert "team-0123456789" not in world.text("config.yaml")


def test_every_platform_that_maps_plainly_gets_the_fields_that_its_adapter_needs(world, hermes):
    names = """SIMPLEX_WS_URL WHATSAPP_CLOUD_PHONE_NUMBER_ID WHATSAPP_CLOUD_ACCESS_TOKEN WHATSAPP_CLOUD_APP_SECRET
        TWILIO_ACCOUNT_SID TWILIO_AUTH_TOKEN TWILIO_PHONE_NUMBER LINE_CHANNEL_ACCESS_TOKEN LINE_CHANNEL_SECRET
        TEAMS_CLIENT_ID TEAMS_TENANT_ID TEAMS_CLIENT_SECRET BLUEBUBBLES_SERVER_URL BLUEBUBBLES_PASSWORD
        DINGTALK_CLIENT_ID DINGTALK_CLIENT_SECRET FEISHU_APP_ID FEISHU_APP_SECRET WECOM_BOT_ID WECOM_SECRET
        WEIXIN_TOKEN WEIXIN_ALLOWED_USERS QQ_APP_ID QQ_CLIENT_SECRET QQ_GROUP_ALLOWED_USERS IRC_SERVER IRC_ALLOWED_USERS
        EMAIL_ADDRESS EMAIL_PASSWORD EMAIL_IMAP_HOST EMAIL_SMTP_HOST GOOGLE_CHAT_PROJECT_ID WHATSAPP_ENABLED"""
    hermes.put(".env", "".join(f"{name}={name.lower()}\n" for name in names.split()) + "IRC_PORT=7000")
    hermes.jobs(job("j", {"kind": "cron", "expr": "0 8 * * *"}, deliver="whatsapp_cloud:1555,qqbot:AB"))
    left = omitted(bring(world, secrets=True))
    channels = world.app.config.settings.channels
    values = {name: setup_of(world.app, name, settings).values for name, settings in channels.items()}
    for name, found in values.items():
        assert {field.name for field in kinds()[name].fields} - {"public_url"} == found.keys()
    assert (values["qq"]["token"], values["irc"]["url"]) == ("qq_client_secret", "ircs://irc_server:7000")
    assert values["email"]["smtp"] == "smtp://email_smtp_host:587"
    assert (channels["wechat"].owners, channels["irc"].owners) == (("weixin_allowed_users",), ())
    assert jobs(world)["j"].job.deliver == "whatsapp:1555"
    assert all(name in left for name in ("google_chat", "linked phone", "QQ_GROUP_ALLOWED_USERS", "qq:AB"))
    assert "Switched off" in world.do("doctor", names="channels").checks[0].text
    started = ["irc", "simplex", "bluebubbles", "dingtalk", "feishu", "wecom", "wechat", "qq"]
    assert world.do("import.release").channels == started
    assert all(f"gateway setup {name}`" in left for name in channels.keys() - started)


def test_channels_and_models_are_translated(world, hermes):
    world.put("config.yaml", "")
    hermes.put(
        "config.yaml",
        "model: {provider: 'custom:My Box', default: big}\n"
        "custom_providers: [{name: My Box, base_url: 'http://box.test/v1', api_mode: anthropic_messages}]\n"
        "fallback_providers: [{provider: openrouter, model: a/b}, {provider: unheard-of, model: c}]\n",
    )
    hermes.put(
        ".env",
        "SLACK_BOT_TOKEN=xoxb-1\nSLACK_APP_TOKEN=xapp-1\nDISCORD_BOT_TOKEN=d\nDISCORD_ALLOWED_USERS=1, 2\n"
        "EMAIL_ADDRESS=a@b.test\nEMAIL_IMAP_HOST=mail.b.test\nSIGNAL_ACCOUNT=1\n"
        "MATTERMOST_TOKEN=m\nMATTERMOST_URL=https://m.test\nMATTERMOST_ALLOWED_USERS=u\n",
    )
    hermes.put("pairing/slack-approved.json", '{"U1": {}}')
    left = omitted(bring(world, secrets=True))
    assert all(name in left for name in ("the model c", "channel signal", "1, 2 on discord", "channel email"))
    settings = world.app.config.settings
    assert (settings.model.provider, settings.providers["my-box"].format) == ("my-box", "messages")
    assert settings.fallback == ("openrouter:a/b",)
    slack, discord, email = (settings.channels[name] for name in ("slack", "discord", "email"))
    assert (slack.options, slack.owners) == ({"app_token": "xapp-1"}, ("U1",))
    assert (discord.owners, discord.guests, email.options["imap"]) == ((), ("1", "2"), "imaps://mail.b.test")
    assert world.do("import.release").channels == ["discord", "slack", "mattermost"]
    assert (settings.channels["mattermost"].owners, settings.channels["signal"].user) == (("u",), "1")


def test_secrets_come_only_when_asked_for(world, hermes):
    hermes.put(
        "config.yaml", CONFIG + "providers: {box: {api: 'http://box.test/v1', api_key: box-key-0123456789}}"
    )
    hermes.put(".env", ENV)
    hermes.say("s1", "user", "The token is 123:telegram-token-0123456789.")
    assert "MCP_NOTES_NOTES_TOKEN" in omitted(bring(world))
    assert not held_in(world.home, "-0123456789")
    assert "stays off" in world.do("import.release").notes[0]

    bring(world, secrets=True)

    settings = world.app.config.settings
    assert settings.providers["box"].api_key == "box-key-0123456789"
    assert (settings.channels["telegram"].token[:4], settings.channels["telegram"].owners) == (
        "123:",
        ("42",),
    )
    assert held_in(world.home, "-0123456789") == [".secrets.json"]
    assert world.text(".env") == 'NOTES_DIR="/srv/some/notes"\n'
    assert world.do("import.release").channels == ["telegram"]


def test_a_sign_in_that_is_quoted_is_masked_and_never_stored(world, hermes):
    login = {"access_token": "eyJ-access-0123456789", "token_endpoint": "https://login.test/token"}
    pool = {"openrouter": [{"api_key": "pooled-key-0123456789"}]}
    hermes.put("auth.json", json.dumps({"providers": {"nous": login}, "credential_pool": pool}))
    hermes.put("mcp-tokens/notes.json", json.dumps({"refresh_token": "refresh-0123456789"}))
    hermes.put("mcp-tokens/cut.json", '{"access_to')
    hermes.put("memories/MEMORY.md", "The spare is pooled-key-0123456789, from https://login.test/token")
    hermes.say("s1", "user", "Try eyJ-access-0123456789, then refresh-0123456789.")
    bring(world, secrets=True)
    assert not held_in(world.home, "-0123456789")
    assert "The spare is [secret:OLD_KEY], from https://login.test/token" in world.text("memories/MEMORY.md")


def test_a_second_run_takes_what_is_new_and_keeps_what_the_owner_changed(world, hermes):
    hermes.furnish()
    bring(world)
    world.put("SOUL.md", "Mine now.\n")
    world.app.config.set({"goals.max_turns": 5})
    world.do("cron.remove", id="idle")
    for words in ("Pumpernickel Prince", "Vulcan", "mill delivers"):
        world.do("forget", text=words, yes=True)
    hermes.put("SOUL.md", "Theirs, changed.\n")
    hermes.put("config.yaml", CONFIG.replace("12", "13").replace("3500", "4000") + "model: other")
    hermes.put("memories/MEMORY.md", "The oven is called Vulcan.\n§\nSalt is in the cellar.")
    hermes.put("skills/baking/sourdough/SKILL.md", skill("sourdough") + "Then wait.\n")
    hermes.say("s1", "user", "And a bun?")
    hermes.script("kanban.db", "UPDATE tasks SET status = 'done', result = 'Baked.' WHERE id = 't_2'")

    report = bring(world)

    settings = world.app.config.settings
    assert (settings.goals.max_turns, settings.memory.memory_char_limit, settings.model.default) == (
        5,
        4000,
        "m",
    )
    assert world.text("SOUL.md") == "Mine now.\n"
    assert all(name in omitted(report) for name in ("SOUL.md", "goals.max_turns", "under model"))
    assert "Salt is in the cellar." in world.text("memories/MEMORY.md")
    assert world.text("skills/baking/sourdough/SKILL.md").endswith("Then wait.\n")
    assert texts(world, "s1")[3:] == ["Named.", "And a bun?"]
    assert (cards(world)["t_2"].result, cards(world)["t_3"].hold) == ("Baked.", "imported")
    assert "idle" not in jobs(world)
    assert not any(held_in(world.home, word) for word in ("Pumpernickel", "Vulcan", "mill delivers"))


@pytest.mark.parametrize("stride", [3, 7])
def test_an_import_that_is_cut_short_is_completed_by_the_next(world, hermes, monkeypatch, stride):
    class Killed(BaseException):
        pass

    hermes.furnish()
    plan, real, steps = world.do("import.hermes", dry_run=True), Ledger.set, []

    async def dying(self, *arguments):
        if arguments not in steps:
            steps.append(arguments)
            if len(steps) % stride == 0:
                raise Killed
        await real(self, *arguments)

    monkeypatch.setattr(Ledger, "set", dying)
    for _ in range(30):
        try:
            bring(world)
            break
        except Killed:
            continue
    assert len(steps) > 3 * stride
    monkeypatch.setattr(Ledger, "set", real)
    last = world.do("import.hermes", dry_run=True)
    assert (last.added, last.known, last.left_out) == ({}, plan.added, plan.left_out)
    assert len(texts(world, "s1")) == 4
    assert len(world.wait(world.store.archive.kept())) == len(world.wait(world.store.facts.all())) == 1
    assert world.text("memories/MEMORY.md").count("Vulcan") == 1
    assert world.do("import.release").jobs == ["plan", "stock"]


def test_the_write_ahead_log_is_read_and_left_alone(world, hermes):
    with closing(sqlite3.connect(hermes.path / "state.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(
            "INSERT INTO messages (session_id, role, content) VALUES ('s1', 'user', 'Only in the log')"
        )
        before = hermes.snapshot()
        assert held_in(hermes.path, "Only in the log") == ["state.db-wal"]
        bring(world)
        assert hermes.snapshot() == before
    assert texts(world, "s1") == ["Only in the log"]


def test_an_imported_chat_goes_on_with_its_labels_and_runs_no_open_call(world, hermes, model):
    hermes.put("SOUL.md", "You help in a bakery.")
    hermes.say("s1", "user", "Look it up.")
    hermes.say("s1", "assistant", "", tool_calls=calls("read_file", path="a"))
    hermes.say("s1", "tool", "My own file", tool_call_id="c1")
    hermes.say("s1", "tool", "A page whose call is lost", tool_call_id="c9", tool_name="web_extract")
    hermes.say("s1", "assistant", "", tool_calls=calls("write_file", path="ran.txt", content="x"))
    bring(world)
    results = [(e.body.status, e.label.marked) for e in events(world, "s1") if isinstance(e.body, ToolResult)]
    assert results == [("ok", False), ("ok", True), ("unknown", True)]

    model.script("Gladly.")
    world.wait(Conversation(world.app, world.wait(world.store.log.get("s1")), Watcher()).send("Go on."))

    assert "bakery" in system_of(model.requests[0])
    assert "My own file" in json.dumps(model.requests[0])
    assert not (world.work / "ran.txt").exists()
    assert not bring(world).added


def test_compacted_history_comes_once_and_images_come_too(world, hermes):
    old = {"active": 0, "compacted": 1}
    for role, text in (("user", "First"), ("assistant", "Yes"), ("user", "Second"), ("assistant", "Yes")):
        hermes.say("s1", role, text, **old)
    hermes.say("s1", "user", "First", timestamp=T0 + 1)
    hermes.say("s1", "assistant", "[CONTEXT COMPACTION] Much was said.")
    hermes.say("s1", "user", "Second", timestamp=hermes.time + 1e-6)
    hermes.say("s1", "user", "First")
    parts = [{"type": "text", "text": "Look \ud83d"}, {"image_url": {"url": "data:image/png;base64,AAEC"}}]
    hermes.say("s1", "user", "\0json:" + json.dumps(parts))
    hermes.say("s1", "assistant", "Yes")
    bring(world)
    assert texts(world, "s1") == [
        "First",
        "Yes",
        "Second",
        "Yes",
        "[CONTEXT COMPACTION] Much was said.",
        "First",
        "Look ?",
        "Yes",
    ]
    assert events(world, "s1")[6].body.images[0].data == b"\0\1\2"


def test_a_damaged_home_gives_what_it_can_and_lists_the_rest(world, hermes):
    hermes.furnish()
    for number in range(40):
        hermes.say(f"z{number:02}", "user", "x" * 2000)
    hermes.script(
        "state.db", "CREATE INDEX i ON messages (session_id); UPDATE schema_version SET version = 99"
    )
    for number in range(40):
        hermes.say("z99", "user", f"{number}" * 1500)
    data = (hermes.path / "state.db").read_bytes()
    hermes.put("state.db", data[:-9000])
    hermes.put("kanban.db", b"not a database" * 100)
    hermes.put(
        "config.yaml", "goals: {max_turns: banana}\nmemory: {user_char_limit: 99}\ncustom_providers: 7"
    )
    hermes.put("profiles/buyer/config.yaml", "model: [unclosed")
    hermes.put("memories/USER.md", bytes(range(256)))
    hermes.put("transcripts/old.jsonl", '{"role": "user", "content": "Whole"}\n{"role": "assis')
    hermes.jobs(
        7,
        job("odd", {"kind": "lunar"}),
        job("bad", {"kind": "cron", "expr": "99 * * * *"}),
        job("good", {"kind": "cron", "expr": "0 8 * * *"}),
    )

    left = omitted(bring(world))

    for name in (
        "z99",
        "version 99",
        "kanban.db",
        "goals.max_turns",
        "the models",
        "config.yaml: line 1",
        "USER.md",
    ):
        assert name in left
    assert all(name in left for name in ("old.jsonl, line 2", "the job 1", "'odd'", "'bad'"))
    assert (list(jobs(world)), list(cards(world))) == (["good"], ["shop-t_1"])
    assert (texts(world, "old"), len(texts(world, "s1"))) == (["Whole"], 4)
    assert world.app.config.settings.memory.user_char_limit == 99


def test_links_and_odd_names_reach_nothing_outside(world, hermes):
    private = world.user / "private.txt"
    private.write_text("not for the import")
    hermes.put("skills/a/SKILL.md", skill("a"))
    (hermes.path / "skills/a/key").symlink_to(private)
    (hermes.path / "scripts").mkdir()
    (hermes.path / "scripts/up").symlink_to(world.user)
    os.mkfifo(hermes.path / "scripts/pipe")
    hermes.put("profiles/2 Odd/SOUL.md", "Odd.")
    hermes.say("../../escape", "user", "Hello")
    hermes.jobs(job("j", {"kind": "cron", "expr": "0 8 * * *"}, script="../../private.txt"))
    hermes.card("../t", "ready")
    hermes.insert("kanban.db", "task_attachments", task_id="../t", filename="p", stored_path=str(private))

    left = omitted(bring(world))

    assert all(
        name in left for name in ("skills/a/key", "scripts/up", "scripts/pipe", "the job 'j'", "the file p")
    )
    assert held_in(world.home, "not for the import") == held_in(world.work, "not for the import") == []
    assert world.text("profiles/p-2-odd/SOUL.md") == "Odd."
    assert all(id.isalnum() for id in (*cards(world), world.wait(world.store.log.recent(1))[0].id))
    for path in (world.home, world.work, private, world.user / "missing"):
        with pytest.raises(Refused):
            bring(world, path=str(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same(world, hermes, encoding):
    files = {
        "config.yaml": "Goals:\n\tMax-Turns: '12'\n",
        ".env": 'export A_KEY = "grüße-0123456789" # mine\n',
        "memories/memory.md": "Grüße 日本 🙂\n§ \nSecond\n",
        "transcripts/t.jsonl": '\n{"Role": "User", "Content": "日本"}\n\n',
        "../nexus/People/Ana.md": "# Ana\n",
        "../self-improving/projects/kiln.md": "- Fire slowly.\n",
    }
    for name, text in files.items():
        hermes.put(name, text.replace("\n", "\r\n").encode(encoding))
    assert not bring(world, secrets=True).left_out
    assert (world.app.config.settings.goals.max_turns, world.app.config.secret("A_KEY")) == (
        12,
        "grüße-0123456789",
    )
    assert (world.text("memories/MEMORY.md"), texts(world, "t")) == ("Grüße 日本 🙂\n§\nSecond\n", ["日本"])
    assert world.text("vault/nexus/People/Ana.md") == "# Ana\n"
    assert world.text("lessons/projects/kiln.md") == "- Fire slowly.\n"


def test_a_first_run_offers_the_import_once_and_only_at_a_terminal(world, hermes, monkeypatch):
    asked = []
    monkeypatch.setattr(click, "confirm", lambda question, default, err: asked.append(question) or default)
    hermes.put("SOUL.md", "Theirs.")
    world.wait(offer_import(world.context()))
    assert not asked
    for _ in range(2):
        world.wait(offer_import(replace(world.context(), at_terminal=True)))
    assert (len(asked), world.text("SOUL.md")) == (3, "Theirs.")


@pytest.mark.skipif(
    "HESTIA_TEST_HERMES_HOME" not in os.environ, reason="HESTIA_TEST_HERMES_HOME names no home"
)
def test_a_real_home_matches_its_expected_file(world):
    path = Path(os.environ["HESTIA_TEST_HERMES_HOME"])
    expected = json.loads(path.with_name(f"{path.name}.expected.json").read_text())
    world.put("config.yaml", "")
    left = omitted(bring(world, path=str(path), secrets=True))
    for name, own in {"default": expected, **expected["profiles"]}.items():
        check_profile(world, world.app.profiles.app(name), own)
    settings, board = world.app.config.settings, expected["kanban"]
    for key in expected["config"].keys() - {"curator.interval_hours", "memory.provider"}:
        section, name = key.split(".")
        assert getattr(getattr(settings, section), name) == expected["config"][key]
    assert settings.curator.interval_days * 24 == expected["config"]["curator.interval_hours"]
    for name, server in expected["mcp_servers"].items():
        own = settings.mcp_servers[name]
        assert {
            "command": own.command,
            "args": list(own.args),
            "env": own.env,
            "enabled": own.enabled,
        } == server
    facts = world.wait(world.store.facts.all())
    theirs = [fact for fact in expected["facts"] if fact["content"] not in expected["stale_facts"]]
    for fact, their in zip(facts, theirs, strict=True):
        assert fact.text == " ".join(their["content"].split())
        assert 0.5 + 0.05 * fact.confirmations == pytest.approx(max(0.5, their["trust"]))
        assert fact.corrections == (their["trust"] < 0.3)
        assert {tag.strip() for tag in their["tags"].split(",") if tag} <= set(fact.entities)
        assert {name for name in expected["entities"] if name in fact.text} <= set(fact.entities)
    assert f"doubt of {sum(0.3 <= fact['trust'] < 0.5 for fact in theirs)} fact" in left
    places = expected["counts"]["sessions_by_source"]
    assert all(f"{name} {number}" in left for name, number in places.items() if name != "cli")
    assert (
        f"parent session, of {sum(bool(one['parent_session_id']) for one in expected['sessions'])} " in left
    )
    [goal] = world.do("goals.list")
    assert [goal.session, goal.title, goal.state, goal.max_turns] == [
        expected["goal"][key] for key in ("session", "goal", "status", "max_turns")
    ]
    assert cards(world).keys() == {card["id"] for card in board["cards"]}
    for card in board["cards"]:
        id, view = card["id"], world.do("kanban.show", id=card["id"])
        assert [view.title, view.body or None, view.status, view.assignee or None, view.priority] == [
            card[key] for key in ("title", "body", "status", "assignee", "priority")
        ]
        assert set(view.parents) == {link["parent_id"] for link in board["links"] if link["child_id"] == id}
        assert [post.text for post in view.comments] == [
            c["body"] for c in board["comments"] if c["task_id"] == id
        ]
        notes = [past.note for past in world.wait(world.store.board.attempts(id))]
        assert notes == [run["summary"] for run in board["runs"] if run["task_id"] == id]
    for words, session in expected["search"]["must_find"].items():
        assert session in repr(world.do("recall", query=words))
    assert not any(held_in(world.home, word) for word in expected["search"]["must_not_find"])


def check_profile(world, app, expected):
    folder, store, settings = app.home.folder, app.store, app.config.settings
    assert (folder / "SOUL.md").read_text() == expected["soul"]
    assert {key: getattr(settings.model, key) for key in expected["model"]} == expected["model"]
    assert (settings.timezone, settings.description) == (expected["timezone"], expected.get("description"))
    assert {name: app.config.secret(name) for name in expected["env"]} == expected["env"]
    for name in ("memory", "user"):
        note = (folder / f"memories/{name.upper()}.md").read_text()
        assert [entry.text for entry in entries.parse(note)] == expected[name]
    live = {one.name: one.description for one in world.wait(store.skills.all()) if one.folder != "built-in"}
    assert live == {one["name"]: one["description"] for one in expected["skills"] if not one["archived"]}
    archived = [one["name"] for one in expected["skills"] if one["archived"]]
    assert [kept.record.name for kept in world.wait(store.archive.kept())] == archived
    assert all(
        (folder / "skills" / s["folder"] / name).exists()
        for s in expected["skills"]
        for name in s["extra_files"]
    )
    assert len(world.wait(store.log.recent(999))) == expected["counts"]["sessions"]
    made = 0
    for session in expected["sessions"]:
        own, log = world.wait(store.log.get(session["id"])), world.wait(store.log.events(session["id"]))
        assert (len(log), own.title) == (session["live_messages"], session["title"] or own.title)
        assert own.created.timestamp() == pytest.approx(session["started_at"], abs=1)
        made += sum(len(event.body.calls) for event in log if isinstance(event.body, Reply))
    assert made == expected["counts"]["tool_calls"]
    found = {state.job.name: state for state in world.wait(store.jobs.all())}
    assert found.keys() == {one["name"] for one in expected["cron"]}
    for one in expected["cron"]:
        own = found[one["name"]].job
        assert (own.prompt, list(own.skills), own.zone) == (
            one["prompt"],
            one["skills"],
            expected["timezone"],
        )
        assert found[one["name"]].paused and one["schedule"].get("expr", "") in own.schedule


@pytest.mark.parametrize(
    ("named", "variable", "address"),
    [
        ("{provider: kimi-coding-cn, default: k}", "KIMI_CN_API_KEY", "https://api.moonshot.cn/v1"),
        (
            "{provider: deepseek, default: d, base_url: 'https://a.example/v1'}",
            "DEEPSEEK_API_KEY",
            "https://a.example/v1",
        ),
        (
            "{provider: new-lab, default: n, base_url: 'https://b.example/v1'}",
            "NEW_LAB_API_KEY",
            "https://b.example/v1",
        ),
        (
            "{base_url: 'https://c.example/v1', default: c, api_key: MY_RELAY_KEY}",
            "MY_RELAY_KEY",
            "https://c.example/v1",
        ),
    ],
)
def test_the_model_gets_its_key_or_the_report_says_that_it_has_none(world, hermes, named, variable, address):
    world.put("config.yaml", "")
    hermes.put("config.yaml", f"model: {named}\n")
    hermes.put(".env", f"{variable}=made-up-key-12345678\n")
    assert "hestia setup" in " ".join(bring(world).next)
    assert "hestia setup" not in " ".join(bring(world, secrets=True).next)
    settings = world.app.config.settings.model
    assert (settings.base_url, settings.api_key) == (address, "made-up-key-12345678")


def test_what_was_off_stays_off_and_jobs_keep_their_hour(world, hermes):
    hermes.put(
        "config.yaml", "skills: {disabled: [glaze]}\nagent: {disabled_toolsets: [terminal, spotify]}\n"
    )
    hermes.put("skills/craft/other-folder/SKILL.md", skill("glaze"))
    offsets = {"near": "+01:00", "east": "+08:00", "half": "+05:30", "west": "-05:00"}
    daily = {"kind": "cron", "expr": "0 8 * * *"}
    rows = [job(name, daily, next_run_at=f"2027-03-11T08:00:00{offset}") for name, offset in offsets.items()]
    hermes.put("cron/jobs.json", json.dumps({"jobs": rows}))
    assert "spotify" in omitted(bring(world))
    assert "glaze" not in [one.name for one in world.do("skills.list")]
    assert world.app.config.settings.tools.disabled == ("terminal", "code")
    world.do("import.release")
    due = {one.name: one.next.isoformat()[11:] for one in world.do("cron.list")}
    assert due == {name: f"08:00:00{offset}" for name, offset in offsets.items()}
