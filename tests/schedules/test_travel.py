from msgspec.structs import replace

from hestia.schedules.views import show_jobs
from tests.homes import results_of
from tests.scripted import call


def times(world):
    return {job.name: f"{job.next:%d %H:%M %Z}" for job in world.do("cron.list")}


def remind(world, name, schedule, **more):
    world.do("cron.create", schedule=schedule, prompt=name, no_model=True, **more)


def test_personal_times_follow_the_owner_and_pinned_ones_stay_and_are_named(world):
    world.do("ritual", morning="8")
    remind(world, "Pills", "every day at 9am")
    remind(world, "Bins", "tomorrow at 7pm")
    remind(world, "Oven", "in 2 hours")
    remind(world, "Lunch", "today at 1pm")
    remind(world, "Market", "every day at 9am", tz="Europe/Paris")
    remind(world, "Call", "every day at 3pm New York time")
    before = times(world)
    world.do("config.set", key="timezone", value="Asia/Tokyo")
    assert times(world) == before | {
        "Morning plan": "11 08:00 JST",
        "Evening review": "10 21:00 JST",
        "Pills": "11 09:00 JST",
        "Bins": "11 19:00 JST",
    }
    moved, stayed = world.notices[-1].splitlines()
    assert "Pills" in moved and "Oven" not in moved + stayed
    assert "“Market” (Europe/Paris)" in stayed and "“Call” (America/New_York)" in stayed and "Lunch" in stayed
    world.do("config.set", key="timezone", value="Europe/Paris")
    assert times(world) == before


def test_a_job_of_an_earlier_release_follows_a_change_that_was_made_in_an_editor(world):
    remind(world, "Pills", "every day at 9am")
    remind(world, "Call", "every day at 9am", tz="Asia/Tokyo")
    for state in world.wait(world.store.jobs.all()):
        world.wait(world.store.jobs.save(replace(state, job=replace(state.job, anchor=None))))
    world.tick()
    world.put("config.yaml", world.text("config.yaml").replace("Europe/Paris", "Europe/Lisbon"))
    for _ in range(2):
        world.clock.advance(minutes=1)
        world.tick()
    assert times(world) == {"Pills": "11 09:00 WET", "Call": "11 09:00 JST"}
    assert [item.title for item in world.do("inbox")] == ["Your time zone is now Europe/Lisbon"]


def test_the_zone_is_changed_in_words_and_that_can_be_undone(world, model):
    remind(world, "Pills", "every day at 9am")
    remind(world, "Market", "every day at 9am", tz="Europe/Paris")
    before = times(world)
    model.script(call("set_timezone", zone="Mars"), call("set_timezone", zone="America/New_York"), "Done.")
    (chat := world.chat()).tell("I've just landed in New York, switch my time zone")
    refused, result = results_of(model.requests[-1])
    assert "not a time zone" in refused
    assert "now in America/New_York: “Pills”" in result and "“Market” (Europe/Paris)" in result
    assert times(world) == before | {"Pills": "10 09:00 EST"}
    chat.tell("/undo")
    assert times(world) == before


def test_a_snooze_is_to_the_minute_and_a_spent_reminder_is_listed_last(world):
    remind(world, "Oven", "in 1 minute")
    world.run_until("2027-03-10T12:02+01:00")
    world.clock.advance(seconds=28)
    assert world.do("cron.snooze", when="20 minutes").next.second == 0
    coming, finished = show_jobs(world.do("cron.list")).split("\n\nFinished\n")
    assert "12:22" in coming and "Oven" in finished and "never" not in finished


def test_a_week_has_every_run_on_the_owners_clock_and_frequent_ones_together(world):
    remind(world, "Pills", "every day at 9am and 9pm", tz="Asia/Tokyo")
    remind(world, "Stir", "*/10 * * * 5")
    remind(world, "Paused", "every day at 8am")
    world.do("cron.pause", id="Paused")
    world.run_until("2027-03-10T14:00+01:00")
    runs = world.api("cron.days", first="2027-03-10", days=3)
    assert [f"{one.name} {one.time:%d %H:%M} {one.count}" for one in runs] == [
        "Pills 10 13:00 1",
        "Pills 11 01:00 1",
        "Pills 11 13:00 1",
        "Stir 12 00:00 144",
        "Pills 12 01:00 1",
        "Pills 12 13:00 1",
    ]


def test_an_old_reminder_in_the_inbox_is_snoozed_and_then_done(world):
    remind(world, "Oven", "in 1 minute")
    world.run_until("2027-03-10T12:02+01:00")
    world.clock.advance(days=9)
    (letter,) = world.api("inbox.page").items
    world.api("cron.snooze", id=letter.reminder)
    assert world.api("cron.done", id=letter.reminder) == "Done."
    assert not any(job.next for job in world.do("cron.list"))
