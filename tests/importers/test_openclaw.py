import hashlib
import json
import os
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hestia.importers import openclaw, records
from hestia.lib.errors import Refused
from tests.importers.claw_home import FILES, TALK, claw_home, entry, job, lines, put, tables, words, zstd

both_layouts = pytest.mark.parametrize("layout", ["json", "sqlite"])


@pytest.fixture
def root(tmp_path):
    return tmp_path / "old" / ".openclaw"


def read(root, kind=records.Found):
    found = openclaw.read(root, records.Options(str(root.parent), "Asia/Tokyo"))
    return [find for find in found if isinstance(find, kind)]


def left_out(root):
    return "\n".join(f"{find.what}: {find.why}" for find in read(root, records.LeftOut))


def said(root):
    return [[message.text for message in session.messages] for session in read(root, records.Session)]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@both_layouts
def test_a_home_moves_in_once_without_its_secrets_and_is_not_changed(world, root, layout):
    before = snapshot(claw_home(root, layout))
    report = world.do("import.openclaw", path=str(root), yes=True)
    assert {
        "profiles": 1,
        "sessions": 1,
        "messages": 4,
        "jobs": 3,
        "skills": 2,
    }.items() <= report.added.items()
    assert world.text("SOUL.md") == "- **Name:** Ember\n\nBe brief.\n"
    assert world.text("memories/USER.md") == "Prefers tea\n"
    assert world.text("vault/daily/2026-03-04.md") == "Bought marzipan.\n"
    assert world.text("vault/daily/2026-03-04-research.md") == "Read about quinces.\n"
    assert "The workspace's" in world.text("skills/brew/SKILL.md")
    assert "The shared one" in world.text("profiles/research/skills/brew/SKILL.md")
    research = world.app.profiles.app("research")
    (brief,) = [state for state in world.wait(research.store.jobs.all()) if state.job.name == "brief"]
    assert (brief.job.zone, brief.job.deliver, brief.paused) == ("America/New_York", "telegram:4711", True)
    assert brief.next == datetime(2027, 3, 10, 12, tzinfo=UTC)
    assert world.wait(world.store.log.events("s1"))[0].time == datetime(2026, 3, 4, 9, tzinfo=UTC)
    assert not any(b"plum-" in data for data in snapshot(world.home).values())
    again = world.do("claw.migrate", path=str(root), yes=True)
    assert not again.added and not again.updated
    assert snapshot(root) == before


@both_layouts
def test_secrets_come_when_asked_for_and_sign_ins_never(world, root, layout):
    world.do("import.openclaw", path=str(claw_home(root, layout)), yes=True, secrets=True)
    settings = world.app.config.settings
    assert settings.providers["home"].api_key == "plum-key-1111"
    assert settings.channels["telegram"].token == "plum-bot-2222"
    assert world.app.config.secret("ANTHROPIC_API_KEY") == "plum-login-4444"
    assert "plum-" not in world.text("config.yaml") + world.text("profiles/research/config.yaml")
    research = world.app.profiles.app("research").config
    written = research.settings.mcp_servers["files"].env
    assert [research.secret(name.strip("${}")) for name in written.values()] == [
        "plum-mcp-3333",
        "plum-bot-2222",
    ]
    assert not any(b"plum-oauth" in data for data in snapshot(world.home).values())


@both_layouts
def test_keys_that_stay_behind_are_masked_where_they_are_quoted(world, root, layout):
    put(claw_home(root, layout), ".env", FILES[".env"] + "OPENCLAW_GATEWAY_TOKEN=plum-gateway-7777\n")
    put(root, "workspace/MEMORY.md", "Use plum-gateway-7777, plum-oauth-5555 or plum-login-4444.\n")
    world.do("import.openclaw", path=str(root), yes=True)
    assert not any(b"plum-" in data for data in snapshot(world.home).values())
    assert "Use [secret:OLD_KEY], [secret:OLD_KEY] or [secret:ANTHROPIC" in world.text("memories/MEMORY.md")


def test_a_login_wins_over_a_variable_of_its_name_and_both_are_kept(world, root):
    put(claw_home(root), ".env", FILES[".env"] + "ANTHROPIC_API_KEY=plum-older-6666\n")
    world.do("import.openclaw", path=str(root), yes=True, secrets=True)
    assert world.app.config.settings.providers["anthropic"].api_key == "plum-login-4444"
    assert world.app.config.secret("ANTHROPIC_API_KEY") == "plum-older-6666"
    assert not world.do("import.openclaw", path=str(root), yes=True, secrets=True).updated


@both_layouts
def test_settings_are_translated_and_the_rest_is_named(root, layout):
    settings = {(s.profile, s.key): s.value for s in read(claw_home(root, layout), records.Setting)}
    assert settings["default", "timezone"] == "Europe/Lisbon"
    assert settings["default", "model.provider"] == "home"
    assert settings["default", "fallback"] == ["gemini:flash"]
    assert settings["research", "model.default"] == "small"
    assert read(root, records.Server)[0].settings.keys() == {"command", "env", "cwd"}
    (telegram,) = read(root, records.Channel)
    assert telegram.settings == {"token": "${BOT_TOKEN}", "owners": ["4711"], "routes": {"-100": "research"}}
    names = "whatsapp tools github-copilot/x openai-codex:me watch dream exec-approvals AGENTS.md superseded"
    report = left_out(root)
    assert [name for name in names.split() if name not in report] == []


@both_layouts
def test_a_session_is_its_active_branch_with_its_tool_calls(root, layout):
    (session,) = read(claw_home(root, layout), records.Session)
    asked, call, result, answer = session.messages
    assert (session.title, asked.text, answer.text) == ("Fruit", "When do kumquats ripen?", "In winter.")
    assert json.loads(call.calls[0].arguments) == {"path": "a.md"}
    assert (result.call_id, result.text) == ("c1", "winter " * 300)


def test_a_rewind_a_side_entry_and_a_reset_are_followed(root):
    talk = [
        *TALK,
        {"type": "leaf", "id": "l", "parentId": "d", "targetId": "x"},
        entry("s", "x", "assistant", words("An aside.")) | {"appendMode": "side"},
        {"type": "reset", "id": "r", "parentId": None},
        entry("e", "r", "user", "Afresh."),
        entry("f", "e", "assistant", words("NO_REPLY")),
    ]
    assert said(claw_home(root, talk=talk)) == [["When do kumquats ripen?", "A wrong turning."], ["Afresh."]]


def test_archives_are_history_unless_they_were_deleted(root):
    claw_home(root, "sqlite")
    talk = {name: [entry("a", None, "user", name)] for name in ("reset", "cold", "deleted")}
    put(
        root,
        "agents/main/sessions/s2.jsonl.reset.2026-03-04T09-00-00.000Z.zst",
        zstd.compress(lines(talk["reset"]).encode()),
    )
    put(root, "agents/main/sessions/s3.jsonl.deleted.2026-03-04T09-00-00.000Z", lines(talk["deleted"]))
    put(root, "agents/main/sessions/s1.jsonl", lines(TALK))
    cold = lines([{"kind": "header"}, {"kind": "event", "row": {"event_json": json.dumps(talk["cold"][0])}}])
    put(root, "agents/main/sessions/cold/f.jsonl.zst", zstd.compress(cold.encode()))
    row = {"session_id": "s4", "archive_name": "f.jsonl.zst", "archive_blob": None}
    tables(root / "agents/main/agent/openclaw-agent.sqlite", session_transcript_cold_archives=[row])
    assert sorted(texts[0] for texts in said(root)) == ["When do kumquats ripen?", "cold", "reset"]
    assert "deleted sessions (1)" in left_out(root)


def test_in_a_group_only_the_owner_speaks_as_the_owner(root):
    header = 'Conversation info (untrusted metadata):\n```json\n{"sender_id": "%s"}\n```\n\nHello'
    talk = [
        entry("a", None, "user", header % 4711),
        entry("b", "a", "user", header % 99),
        entry("c", "b", "user", "Hello"),
    ]
    (session,) = read(claw_home(root, talk=talk, key="agent:main:telegram:group:-100"), records.Session)
    assert [(m.text, m.by) for m in session.messages] == [("Hello", by) for by in ("owner", "other", "other")]


@pytest.mark.parametrize(("peer", "by"), [("4711", "owner"), ("99", "other")])
def test_a_direct_chat_is_the_owners_only_with_the_owner(root, peer, by):
    (session,) = read(claw_home(root, key=f"agent:main:telegram:direct:{peer}"), records.Session)
    assert session.messages[0].by == by


def test_jobs_that_were_edited_by_hand_are_read(root):
    path = claw_home(root) / "cron/jobs.json"
    clean = read(root, records.Job)
    path.write_text("// Mine\n" + path.read_text().removesuffix("]}") + ",]}")
    assert read(root, records.Job) == clean != []


def test_of_several_people_who_may_write_none_is_taken_for_the_owner(root):
    put(claw_home(root), "credentials/telegram-default-allowFrom.json", '{"allowFrom": ["99"]}')
    (telegram,) = read(root, records.Channel)
    assert "owners" not in telegram.settings and telegram.settings["guests"] == ["4711", "99"]
    assert "channels.telegram.owners" in left_out(root)


def test_a_job_without_a_zone_is_in_the_machines_and_a_checklist_is_a_job(root):
    claw_home(root, jobs=[job("plain", {"kind": "cron", "expr": "0 9 * * *"}), {"name": "broken"}])
    put(root, "workspace/HEARTBEAT.md", "# Checks\n\n- Look at the mail\n")
    put(root, "workspace-research/HEARTBEAT.md", "# Nothing yet\n\n<!-- add some -->\n")
    plain, heartbeat = read(root, records.Job)
    assert (plain.zone, heartbeat.when) == ("Asia/Tokyo", timedelta(minutes=30))
    assert "the job broken" in left_out(root)


def test_memory_keeps_its_headings_and_its_room_in_the_prompt(root):
    (note,) = [note for note in read(claw_home(root), records.Note) if note.path == "memories/MEMORY.md"]
    assert note.text == "Boiler: Serviced in March\n  - by the landlord\n§\nBoiler: It is in the café."
    put(root, "workspace/MEMORY.md", "- A long entry\n" * 400)
    assert {s.key: s.value for s in read(root, records.Setting)}["memory.memory_char_limit"] > 6000


def test_an_unchanged_template_is_not_an_identity(root):
    row = {"filename": "SOUL.md", "sha256": hashlib.sha256(FILES["workspace/SOUL.md"].encode()).hexdigest()}
    tables(claw_home(root, "sqlite") / "state/openclaw.sqlite", workspace_generated_bootstrap_hashes=[row])
    assert [n.text for n in read(root, records.Note) if n.path == "SOUL.md"] == ["- **Name:** Ember\n"]


def test_a_copied_home_finds_its_own_workspace(root):
    put(root, "openclaw.json", "{agents: {defaults: {workspace: '/Users/far/.openclaw/desk'}}}")
    put(root, "desk/SOUL.md", "Be kind.")
    assert [note.text for note in read(root, records.Note)] == ["Be kind.\n"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them_read_the_same(root, encoding):
    clean = read(claw_home(root))
    for path, data in snapshot(root).items():
        if path.name != "SKILL.md":  # A skill's files are copied as they are.
            path.write_bytes(data.decode().replace("\n", "\r\n").encode(encoding))
    assert read(root) == clean


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("{agents: {\n oops", "not JSON5 (line 2"),
        ("{$include: ['openclaw.json', 'openclaw.json']}", "includes itself"),
        ("{$include: '../elsewhere.json'}", "outside the home"),
        (" " * (2**21 + 1), "the limit is 2 MB"),
    ],
    ids=["broken", "endless", "outside", "huge"],
)
def test_unreadable_settings_are_named_and_the_history_still_comes(root, settings, cause):
    put(claw_home(root), "openclaw.json", settings)
    assert cause in left_out(root)
    assert len(said(root)) == 1


def test_a_damaged_line_costs_only_itself(root):
    text = lines(TALK).replace('"id": "c",', '"id: "c",') + '{"type": "mess'
    put(claw_home(root), "agents/main/sessions/s1.jsonl", text)
    assert said(root) == [["When do kumquats ripen?", "", "In winter."]]
    assert "entries of the session s1 (2): they are damaged" in left_out(root)


@both_layouts
def test_damage_to_one_file_never_costs_the_others(root, layout):
    chance = random.Random(11)
    for path, data in snapshot(claw_home(root, layout)).items():
        for damaged in (data[: chance.randrange(len(data))], chance.randbytes(200), b"[null]"):
            path.write_bytes(damaged)
            paths = {note.path for note in read(root, records.Note)}
            assert "vault/daily/2026-03-04.md" in paths or path.name == "2026-03-04.md"
        path.write_bytes(data)


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(Refused, match="not an OpenClaw home"):
        read(tmp_path)


@pytest.mark.skipif(
    "HESTIA_OPENCLAW_HOME" not in os.environ, reason="HESTIA_OPENCLAW_HOME names no real home"
)
def test_a_home_that_openclaw_wrote_moves_in_whole(world):
    root = Path(os.environ["HESTIA_OPENCLAW_HOME"])
    before = snapshot(root)
    report = world.do("import.openclaw", path=str(root), yes=True)
    assert report.added["messages"] > report.added["sessions"] > 0
    assert [item for item in report.left_out if "damaged" in item.why] == []
    assert not world.do("import.openclaw", path=str(root), yes=True).added
    assert snapshot(root) == before


def test_further_platforms_get_their_fields_and_hestias_names(world, root):
    channels = {
        "irc": {
            "host": "irc.test",
            "port": 6697,
            "nick": "bot",
            "channels": ["#a", "#b"],
            "allowFrom": ["me"],
            "nickserv": {"password": "irc-1"},
        },
        "line": {"channelAccessToken": "line-1", "secretFile": "line.txt"},
        "msteams": {"appId": "app", "appPassword": "teams-1"},
        "feishu": {"domain": "lark", "accounts": {"shop": {"appId": "cli_a", "appSecret": "feishu-1"}}},
        "qqbot": {"appId": "7", "clientSecret": "qq-1", "allowFrom": ["openclaw:approval-disabled"]},
        "sms": {"accountSid": "AC1", "fromNumber": "+15550100", "allowFrom": "+15550101"},
        "nextcloud-talk": {"baseUrl": "https://cloud.test", "botSecret": "talk-1"},
        "signal": {"account": "+15550102", "allowFrom": ["uuid:ab"]},
    }
    put(root, "openclaw.json", json.dumps({"channels": channels}))
    put(root, ".env", "MSTEAMS_TENANT_ID=tenant\nTWILIO_AUTH_TOKEN=sms-1\n")
    put(root, "line.txt", "line-2\n")
    world.do("import.openclaw", path=str(root), yes=True, secrets=True)
    found = {
        name: (one.url, one.user, one.token, one.password, one.options, one.owners)
        for name, one in world.app.config.settings.channels.items()
    }
    assert found == {
        "irc": ("ircs://irc.test:6697", None, None, "irc-1", {"nick": "bot", "rooms": "#a,#b"}, ()),
        "line": (None, None, "line-1", None, {"secret": "line-2"}, ()),
        "teams": (None, "app", None, "teams-1", {"tenant": "tenant"}, ()),
        "feishu-shop": ("lark", "cli_a", "feishu-1", None, {}, ()),
        "qq": (None, "7", "qq-1", None, {}, ()),
        "sms": (None, "AC1", "sms-1", None, {"number": "+15550100"}, ("+15550101",)),
        "nextcloud": ("https://cloud.test", None, "talk-1", None, {}, ()),
        "signal": (None, "+15550102", None, None, {}, ("ab",)),
    }


def home_with(root, **settings):
    put(root, "openclaw.json", json.dumps(settings))
    return root


@pytest.mark.parametrize(
    ("settings", "off"),
    [
        ({"tools": {"profile": "full"}}, None),
        ({"tools": {"deny": ["BASH", "web_*"]}}, "terminal code web_search web_extract"),
        (
            {"tools": {"web": {"search": {"enabled": False}}}, "browser": {"enabled": False}},
            "web_search browser",
        ),
        ({"tools": {"profile": "coding", "alsoAllow": ["browser"]}}, "send_message text_to_speech"),
        (
            {"tools": {"allow": ["group:openclaw", "read"], "deny": ["tts"]}},
            "terminal code write_file patch text_to_speech",
        ),
    ],
)
def test_tools_that_were_off_stay_off(world, root, settings, off):
    world.do("import.openclaw", path=str(home_with(root, **settings)), yes=True)
    assert world.app.config.settings.tools.disabled == tuple((off or "").split())
    assert ("stay off" in left_out(root)) == bool(off)


def test_each_agent_keeps_its_own_tools(world, root):
    agents = [{"id": "main", "tools": {"deny": ["exec"]}}, {"id": "coder"}]
    world.do("import.openclaw", path=str(home_with(root, agents={"list": agents})), yes=True)
    assert world.app.config.settings.tools.disabled == ("terminal", "code")
    assert world.app.profiles.app("coder").config.settings.tools.disabled == ()


def test_a_scheduler_a_plugin_and_a_heartbeat_that_were_off_stay_off(root):
    home_with(
        root,
        cron={"enabled": False},
        agents={"list": [{"id": "main"}, {"id": "research"}]},
        channels={"telegram": {"botToken": "plum-bot-2222"}},
        plugins={"entries": {"telegram": {"enabled": False}}},
    )
    put(root, "cron/jobs.json", json.dumps([job("plain", {"kind": "cron", "expr": "0 9 * * *"})]))
    for workspace in ("workspace", "workspace-research", "workspace-retired"):
        put(root, f"{workspace}/HEARTBEAT.md", "- Look at the mail\n")
    paused = {one.id: one.paused for one in read(root, records.Job)}
    assert list(paused.values()) == [True, False, True] and "heartbeat-research" in paused
    assert read(root, records.Channel)[0].settings["enabled"] is False
    assert "workspace-retired: no agent" in left_out(root)


@pytest.mark.parametrize(
    ("every", "hours", "when", "zone"),
    [
        ("30m", {"start": "08:00", "end": "11:00"}, "*/30 8,9,10 * * *", "Asia/Tokyo"),
        (
            "2h",
            {"start": "21:30", "end": "03:00", "timezone": "Europe/Rome"},
            "0 0,2,22 * * *",
            "Europe/Rome",
        ),
        ("12h", {"start": "00:00", "end": "24:00", "timezone": "local"}, "0 0,12 * * *", "Asia/Tokyo"),
        ("55m", {"start": "08:00", "end": "11:00"}, timedelta(minutes=55), ""),
    ],
)
def test_a_heartbeat_keeps_to_its_active_hours(root, every, hours, when, zone):
    home_with(root, agents={"defaults": {"heartbeat": {"every": every, "activeHours": hours}}})
    put(root, "workspace/HEARTBEAT.md", "- Look at the mail\n")
    (heartbeat,) = read(root, records.Job)
    assert (heartbeat.when, heartbeat.zone) == (when, zone)
    assert heartbeat.paused == ("active hours" in left_out(root)) == (not zone)


def test_the_report_names_each_profile_whose_model_will_not_answer(world, root):
    agents = [{"id": "main"}, {"id": "coder", "model": "openai-codex/x"}, {"id": "poet", "model": "google/y"}]
    agents.append({"id": "scribe", "model": "google/z"})
    report = world.do("import.openclaw", path=str(home_with(root, agents={"list": agents})), yes=True)
    coder, poet = (line for line in report.next if "will not answer" in line)
    assert "coder" in coder and "ChatGPT" in coder and "poet, scribe" in poet and "GEMINI_API_KEY" in poet
