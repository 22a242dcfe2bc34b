import json

import apsw
import pytest

from hestia.lib.errors import DidYouMean, Refused
from tests.homes import last_of, results_of, system_of, tools_of, verdict
from tests.scripted import call, fail, finish, stall


def create(world, schedule, prompt="Brief me", **options):
    return world.do("cron.create", schedule=schedule, prompt=prompt, **options)


def runs(world, job=None):
    return [
        (f"{run.due:%m-%d %H:%M}", run.status) for run in reversed(world.do("cron.runs", id=job and job.id))
    ]


@pytest.mark.parametrize(("start", "end"), [("2027-03-26", "2027-03-30"), ("2027-10-29", "2027-11-02")])
@pytest.mark.parametrize("zone_from", ["settings", "machine"])
def test_a_job_keeps_its_local_time_when_the_clocks_change(world, monkeypatch, start, end, zone_from):
    if zone_from == "machine":
        monkeypatch.setenv("TZ", "Europe/Paris")
        world.do("config.unset", key="timezone")
    world.clock.set(f"{start}T00:00Z")
    create(world, "Weekdays at 07:15", no_model=True)
    world.run_until(f"{end}T00:00Z")
    assert [(due[6:], status) for due, status in runs(world)] == [("07:15", "done")] * 2
    assert len({run.due.utcoffset() for run in world.do("cron.runs")}) == 2


@pytest.mark.parametrize(("day", "time"), [("2027-03-14", "02:30"), ("2027-11-07", "01:30")])
def test_a_time_that_is_skipped_or_doubled_runs_once(world, day, time):
    world.clock.set(f"{day}T06:00Z")
    create(world, f"daily at {time}", tz="America/Denver", no_model=True)
    world.run_until(f"{day}T20:00Z")
    assert len(world.do("inbox")) == 1


def test_after_three_days_asleep_one_briefing_runs_and_the_reminder_comes_late(world, model):
    briefing, reminder = create(world, "daily at 8am"), create(world, "tomorrow at 9am", "Call the bank")
    world.clock.set("2027-03-13T10:00+01:00")
    world.tick()
    assert runs(world, briefing) == [
        ("03-11 08:00", "missed"),
        ("03-12 08:00", "missed"),
        ("03-13 08:00", "done"),
    ]
    assert runs(world, reminder) == [("03-11 09:00", "done")]
    assert "Call the bank (late: it was due Thu 2027-03-11 09:00)" in [
        item.title for item in world.do("inbox")
    ]
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("policy", "wakes", "statuses"),
    [
        ("once", "23:00", ["missed", "missed"]),
        ("skip", "10:00", ["missed", "missed"]),
        ("skip", "08:00:30", ["missed", "done"]),
        ("all", "23:00", ["done", "done"]),
    ],
)
def test_catch_up_policies(world, policy, wakes, statuses):
    create(world, "daily at 8am", catch_up=policy)
    world.clock.set(f"2027-03-12T{wakes}+01:00")
    world.tick()
    assert [status for _, status in runs(world)] == statuses


def test_a_year_asleep_with_a_job_for_every_second_is_bounded(world):
    create(world, "every second", no_model=True)
    world.clock.advance(days=365)
    world.tick()
    assert len(world.do("cron.runs", limit=10**6)) == 5000
    assert (world.do("cron.list")[0].next - world.clock.now()).total_seconds() == 1


def test_a_slot_runs_once_despite_a_second_scheduler_and_a_run_by_hand(world, model):
    job, second = create(world, "daily at 18:00"), world.another_process()
    world.clock.set("2027-03-10T18:00+01:00")
    (stale,), _ = world.wait(second.store.jobs.due(world.clock.now()))
    world.tick()
    assert not world.wait(second.store.jobs.advance(stale, None, [], []))
    world.wait(second.store.jobs.save(stale))  # As an edit that was read before the firing would.
    world.tick(second)
    assert len(model.requests) == 1
    assert world.do("cron.run", id=job.id).status == "done"
    assert [run.manual for run in world.do("cron.runs")] == [True, False]
    assert f"{world.do('cron.list')[0].next:%m-%d %H:%M}" == "03-11 18:00"


@pytest.mark.parametrize(
    "damage", ["json_set(spec, '$.rule', 'garbled')", "json_set(spec, '$.created', 'garbled')"]
)
def test_a_garbled_job_and_a_hanging_one_do_not_hold_up_a_healthy_one(world, model, damage):
    model.respond = lambda request: stall() if last_of(request).endswith("Hang") else "Fine."
    garbled = create(world, "in 1 minute", "Garbled")
    hanging, healthy = (
        create(world, "in 1 minute", "Hang", timeout=1.5),
        create(world, "in 1 minute", "Healthy"),
    )
    apsw.Connection(str(world.home / "hestia.db")).execute(f"UPDATE jobs SET spec = {damage} WHERE rowid = 1")
    world.clock.advance(minutes=1)
    world.tick()
    assert [item.title for item in world.do("inbox")] == [
        f"Job {garbled.id} cannot run",
        "Healthy",
        "Failed: Hang",
    ]
    assert "timed out" in world.do("cron.runs", id=hanging.id)[0].output
    assert runs(world, healthy) == [("03-10 12:01", "done")]
    assert [bool(job.invalid) for job in world.do("cron.list")] == [True, False, False]


def test_a_transient_failure_is_retried_and_a_lasting_one_still_delivers_the_reminder(world, model):
    model.respond = lambda request: fail(503, "overloaded", {"Retry-After": "0"})
    create(world, "in 1 minute", "Take the bread out", name="Bread")
    for _ in range(2):
        world.clock.advance(minutes=1)
        world.tick()
        assert (runs(world), world.do("inbox")) == ([("03-10 12:01", "running")], [])
    world.clock.advance(minutes=1)
    world.tick()
    (notification,) = world.do("inbox")
    assert (notification.title, runs(world)[0][1]) == ("Late: Bread", "running")
    assert "Take the bread out" in notification.text
    model.respond = lambda request: fail(400, "never")
    world.clock.advance(minutes=1)
    world.tick()
    assert runs(world)[0][1] == "failed" and "Take the bread out" in world.do("inbox")[-1].text


def test_a_job_has_no_personal_memory_by_any_route(world, model, sandboxed):
    user = world.put("memories/USER.md", "- Allergic to sesame\n")
    world.put("vault/daily/2027-03-09.md", "sesame again")
    world.chat().tell("I must avoid sesame")
    job = create(world, "every Sunday at 5pm", "Plan meals")
    assert f"cron edit {job.id} --memory read" in job.notes[0]
    (world.work / "link").symlink_to(user)
    model.script(
        [
            call("read_file", path=str(user)),
            call("read_file", path="link"),
            call("terminal", command=f"cat {user} link; grep -rah sesam {world.home}"),
            call("search_files", pattern="ses.me", path=str(world.user)),
            call("session_search", query="allergic avoid"),
            call("memory", action="list"),
            call("cronjob", action="create", schedule="in 1 minute", prompt="x", memory="read"),
        ]
    )
    world.do("cron.run", id=job.id)
    assert len(results_of(model.requests[-1])) == 7
    assert "sesame" not in json.dumps(model.requests[-1])
    assert len(world.do("cron.list")) == 1


def test_read_lets_a_job_see_the_notes_but_not_change_them(world, model):
    world.put("memories/USER.md", "- Allergic to sesame\n")
    job = create(world, "every Sunday at 5pm", memory="read")
    model.script(call("memory", action="remove", old_text="sesame"), "Plan without sesame")
    world.do("cron.run", id=job.id)
    assert "Allergic to sesame" in system_of(model.requests[-1])
    assert world.text("memories/USER.md") == "- Allergic to sesame\n"

    world.do("cron.edit", id=job.id, memory="none")
    model.script(call("session_search", query="plan"))
    world.do("cron.run", id=job.id)
    assert "sesame" not in json.dumps(model.requests[-1])

    world.do("cron.edit", id=job.id, memory="write")
    model.script(call("memory", action="remove", old_text="sesame"))
    world.do("cron.run", id=job.id)
    assert world.do("memory.list") == []


def test_a_job_can_search_its_own_past_runs(world, model):
    job, other = create(world, "daily at 9am"), create(world, "daily at 9am")
    model.script("Price was 40", "Price was 99", call("session_search", query="price"))
    for id in (job.id, other.id, job.id):
        world.do("cron.run", id=id)
    assert "Price was 40" in last_of(model.requests[-1])
    assert "99" not in last_of(model.requests[-1]).rpartition("]")[2]
    assert len(last_of(model.requests[-1]).splitlines()) == 1


def test_the_owner_can_reply_to_a_result(world, model):
    model.script("1. Rain\n2. Strike")
    world.do("cron.run", id=create(world, "daily at 9am").id)
    assert [item.new for item in world.do("inbox") + world.do("inbox")] == [True, False]
    chat = world.chat()
    chat.tell("fix the build")
    assert "2. Strike" not in last_of(model.requests[-1])
    chat.results_shown = [item.id for item in world.do("inbox")]
    chat.tell("more on the second item")
    assert "2. Strike" in last_of(model.requests[-1])
    chat.tell("thanks")
    assert "2. Strike" not in last_of(model.requests[-1])


@pytest.mark.parametrize(
    ("steps", "delivered"),
    [
        ([call("stay_quiet"), "All well."], False),
        (["[SILENT]"], False),
        (["The log says [SILENT] twice."], True),
    ],
)
def test_a_job_with_nothing_to_report_sends_nothing(world, model, steps, delivered):
    model.script(*steps)
    run = world.do("cron.run", id=create(world, "hourly").id)
    assert (run.status, run.delivered, len(world.do("inbox"))) == ("done", delivered, delivered)


def test_a_week_with_an_unchanged_watched_file_makes_no_model_call(world, model):
    watched = world.user / "price.txt"
    watched.write_text("40")
    (world.work / "watch.sh").write_text(f"cat {watched}")
    create(world, "every 12 hours", "Tell me the price", script="watch.sh", on_change=True)
    world.run_until("2027-03-11T01:00+01:00")
    assert "<script_output>\n40\n" in last_of(model.requests.pop())
    world.run_until("2027-03-18T01:00+01:00")
    assert (model.requests, len(runs(world)), len(world.do("inbox"))) == ([], 15, 1)
    watched.write_text("35")
    world.run_until("2027-03-19T01:00+01:00")
    assert ["35" in last_of(request) for request in model.requests] == [True]


def test_a_script_can_replace_the_model_and_its_failure_is_reported(world, model):
    (world.work / "disk.py").write_text("print('Disk at 91%')")
    assert world.do("cron.run", id=create(world, "hourly", "", script="disk.py").id).output == "Disk at 91%"
    failed = world.do("cron.run", id=create(world, "hourly", script="echo oops; exit 3").id)
    assert (failed.status, failed.output) == ("failed", "The script ended with exit code 3.\noops")
    assert model.hits == []


def test_a_job_loads_its_skills_and_follows_the_default_model_unless_it_has_its_own(world, model):
    world.put("skills/food/menus/SKILL.md", "Always three courses.")
    plain, own = create(world, "hourly", skill=["menus"]), create(world, "hourly", model="special")
    world.do("config.set", key="model.default", value="newer")
    model.models += ["newer", "special"]
    for job in (plain, own):
        world.do("cron.run", id=job.id)
    assert [request["model"] for request in model.requests] == ["newer", "special"]
    assert "Always three courses." in last_of(model.requests[0])
    assert "cronjob" not in tools_of(model.requests[0])


def test_a_job_can_be_a_goal(world, model):
    model.script("Try one", verdict("continue", "too short"), "Try two", verdict("done"))
    run = world.do("cron.run", id=create(world, "hourly", "Draft a post", goal=True).id)
    assert (run.status, run.output, run.delivered) == ("done", "Try two", True)


def test_a_paused_job_neither_runs_nor_counts_as_missed(world):
    job = create(world, "daily at 8am", no_model=True)
    world.do("cron.pause", id=job.id)
    world.run_until("2027-03-13T12:00+01:00")
    assert f"{world.do('cron.resume', id='brief me').next:%m-%d}" == "03-14"
    world.run_until("2027-03-14T12:00+01:00")
    assert runs(world) == [("03-14 08:00", "done")]


def test_a_run_that_waits_holds_its_job_until_it_expires(world, model):
    model.script(call("clarify", question="Which account?"))
    create(world, "every 5 hours")
    world.run_until("2027-03-11T09:00+01:00")
    assert [status for _, status in runs(world)] == ["failed", "missed", "missed", "done"]
    assert world.do("approvals.list") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["every 0m", "x"], "interval"),
        (["hourly", "x", "--deliver", "telegram"], "No channel named 'telegram'"),
        (["hourly", "x", "--tz", "Paris"], "Europe/Paris"),
        (["hourly", "x", "--memory", "all"], "none, read or write"),
        (["hourly", "x", "--skill", "nope"], "no skill 'nope'"),
        (["hourly", "x", "--script", "nope.sh"], "no script 'nope.sh'"),
        (["hourly", "x", "--on-change"], "needs --script"),
        (["hourly"], "needs a prompt"),
        (["every full moon", "x"], "moon"),
    ],
)
def test_a_job_that_could_not_work_is_refused_with_exit_status_2(owner, model, arguments, cause):
    assert cause in owner.run("cron", "create", *arguments, status=2).stderr
    assert (owner.json("cron", "list"), model.hits) == ([], [])


def test_the_models_translation_is_only_ever_a_suggestion(world, model):
    model.script("every Monday at 08:00")
    with pytest.raises(DidYouMean, match="Mon 2027-03-15 08:00"):
        create(world, "jeden Montag um 8", translate=True)
    assert world.do("cron.list") == []


def test_preview_follows_the_contract(owner):
    shown = owner.json(
        "cron", "preview", "in 96 hours", "--tz", "America/New_York", "--from", "2027-03-10T12:00"
    )
    assert shown["next"] == ["2027-03-14T13:00:00-04:00"]
    assert len(owner.json("cron", "preview", "hourly", "-n", "5")["next"]) == 5


def test_keys_that_cannot_be_read_do_not_disable_jobs(world):
    create(world, "in 1 minute")
    world.put(".env", bytes(range(256)))
    world.clock.advance(minutes=1)
    world.tick()
    assert runs(world) == [("03-10 12:01", "done")]


def test_a_new_zone_does_not_restart_a_count_and_a_new_prompt_wakes_the_model(world, model):
    job = create(world, "daily at 9am 3 times", "", script="echo hi")
    world.run_until("2027-03-12T12:00+01:00")
    edited = world.do("cron.edit", id=job.id, tz="Europe/London", prompt="Sum it up")
    assert [f"{time:%m-%d %H:%M %z}" for time in edited.upcoming] == ["03-13 09:00 +0000"]
    assert world.do("cron.run", id=job.id).output == "ok"


def test_narrowing_a_grant_cancels_the_runs_that_hold_it(world, model):
    model.script(call("clarify", question="Which?"))
    job = create(world, "hourly", memory="read")
    world.do("cron.run", id=job.id)
    world.do("cron.edit", id=job.id, memory="none")
    assert ([status for _, status in runs(world)], world.do("approvals.list")) == (["failed"], [])


def test_a_reply_that_was_cut_short_says_so(world, model):
    model.script(finish("length", "The first half"))
    assert "cut short" in world.do("cron.run", id=create(world, "hourly").id).output


def test_a_late_evening_review_is_of_its_own_day(world):
    world.do("ritual", morning="9am")
    world.clock.set("2027-03-11T07:30+01:00")
    world.tick()
    assert "Wednesday 10 March" in world.do("inbox")[0].text


def test_a_schedule_without_quotes_ends_at_a_colon(world):
    chat = world.chat()
    for typed in ("every Monday at 8:30am: Plan: my week", "Mondays at 8:30am: Plan: my week"):
        chat.tell(f"/cron create {typed}")
    assert {(job.schedule, job.prompt) for job in world.do("cron.list")} == {
        ("every Monday at 08:30", "Plan: my week")
    }
    with pytest.raises(Refused, match="in quotes"):
        chat.tell("/cron create every Monday at 8am Plan my week")


@pytest.mark.parametrize(
    ("zone", "now", "phrase", "due"),
    [
        ("Asia/Tokyo", "2027-03-01T07:00", "tomorrow at 9am London time", "2027-03-02T09:00:00+00:00"),
        ("Asia/Tokyo", "2027-03-01T07:00", "today at 9am London time", "2027-03-01T09:00:00+00:00"),
        ("America/Denver", "2027-03-01T18:00", "tomorrow at 3pm Berlin time", "2027-03-02T15:00:00+01:00"),
    ],
)
def test_tomorrow_is_the_speakers_in_any_zone(world, zone, now, phrase, due):
    assert world.do("cron.preview", schedule=phrase, tz=zone, **{"from": now}).next[0].isoformat() == due


def test_a_jobs_name_has_a_limit(world):
    with pytest.raises(Refused, match="too long"):
        world.do("cron.create", schedule="every day at 9am", prompt="Plan", name="n" * 501)
