"""The outbox: results reach their chats through failures, and once."""

import pytest
from msgspec.structs import replace

from hestia.core.channels import ChannelError
from hestia.core.tasks import Notification
from hestia.gateway.connection import REPEAT_SECONDS
from hestia.gateway.splitting import REPEAT
from hestia.lib.errors import Refused
from tests.gateway.switchboard import ABLE
from tests.gateway.test_chats import GROUP
from tests.homes import last_of, results_of
from tests.scripted import call, slow


def later(board, **span):
    board.world.clock.advance(**span)
    board.settle()


def job(board, **options):
    return board.world.do("cron.create", schedule="in 1 minute", prompt="Digest", **options)


def test_a_job_reports_to_the_topic_that_it_was_made_in(board, platform):
    board.write('/cron create "in 1 minute" One', **GROUP, thread="88")
    board.write('/cron create "in 2 minutes" Two', **GROUP)
    board.write('/cron create "in 3 minutes" Three')
    platform.shown.clear()
    for _ in range(3):
        later(board, minutes=1)
    assert [(part.chat, part.thread) for part in platform.shown] == [("-5", "88"), ("-5", ""), ("1", "")]


def test_a_job_for_a_group_gets_no_memory_and_one_for_nowhere_is_refused(board):
    assert job(board, deliver="chat", memory="read").memory == "read"
    shared = job(board, deliver="chat:-5:88", memory="read")
    assert (shared.memory, shared.deliver) == ("none", "chat:-5/88") and "Others may read" in shared.notes[-1]
    for place, cause in (("signal", "No channel named.* chat:CHAT"), ("other", "no home chat")):
        with pytest.raises(Refused, match=cause):
            job(board, deliver=place)


@pytest.mark.parametrize("where", [{}, GROUP])
def test_a_reply_to_a_result_has_it_in_context(board, platform, model, where):
    model.script("1. Kilns\n2. Glazes")
    job(board, deliver=f"chat:{where.get('chat', 1)}")
    later(board, minutes=1)
    board.write("more on the second item", **where)
    assert "2. Glazes" in last_of(model.requests[-1])


def test_a_result_goes_to_the_phone_though_an_open_terminal_showed_it_first(board, platform):
    board.settle()
    board.world.wait(board.world.store.inbox.add(Notification("Reminder", "Take the pills.")))
    assert board.world.do("inbox", new=True)
    board.settle()
    assert platform.texts() == ["Reminder\n\nTake the pills."]


def plan(board):
    return board.world.app.actions.get("today").show(board.world.do("today"))


def test_the_plan_counts_a_result_as_waiting_only_until_it_is_delivered(board, platform):
    platform.faults = [ChannelError("transient", "502")]
    job(board)
    later(board, minutes=1)
    assert "1 new in your inbox" in plan(board)
    later(board, seconds=1)
    assert len(platform.shown) == 1 and "in your inbox" not in plan(board)


@pytest.mark.parametrize("to", ["", "trouble"])
def test_a_delivered_notice_does_not_wait_again_once_the_outbox_is_tidied(board, platform, to):
    world = board.world
    world.wait(world.store.inbox.add(Notification("Backup", "It failed.", to=to)))
    world.wait(world.store.inbox.add(Notification("Note", "Only here.", to="inbox")))
    board.settle()
    world.clock.advance(days=60)
    world.wait(world.store.outbox.tidy(world.clock.now()))
    assert len(platform.shown) == 1 and "1 new in your inbox" in plan(board)


def test_a_result_that_cannot_be_sent_shows_so_and_is_resent_without_the_model(board, platform, model):
    platform.faults = [ChannelError("transient", "502")] * 2
    job(board)
    later(board, minutes=1)
    assert [(run.status, run.delivered) for run in board.world.do("cron.runs")] == [("done", False)]
    assert board.world.do("gateway.status").channels[0].outbox == {"waiting": 1}
    for _ in range(2):
        later(board, seconds=1)
    assert board.world.do("cron.runs")[0].delivered and len(model.requests) == len(platform.shown) == 1


def test_a_lasting_failure_is_raised_at_the_next_contact_and_touches_no_other_channel(
    board, platforms, model
):
    platforms["other"].faults = [ChannelError("transient", "502")] * 9
    job(board, deliver="other:d7,chat")
    later(board, minutes=1)
    assert len(platforms["chat"].shown) == 1
    later(board, hours=25)
    assert "was not delivered" in platforms["chat"].texts()[-1]
    (failed,) = board.world.do("gateway.outbox")
    platforms["other"].faults = []
    board.write(f"/gateway resend {failed.id}")
    assert platforms["other"].texts() == ["Digest\n\nok"] and board.world.do("gateway.outbox") == []


def test_a_chat_that_refuses_everything_is_complained_of_once(board, platform):
    for _ in range(3):
        platform.faults = [ChannelError("rejected", "blocked")]
        board.write("hi", chat="2", sender="2")
    assert len(board.world.do("gateway.outbox")) == 3 and len(platform.texts("1")) == 1


def remind(board, text, **options):
    board.world.do("cron.create", schedule="in 1 minute", prompt=text, no_model=True, **options)
    later(board, minutes=1)


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("fault", [TimeoutError(), ChannelError("uncertain", "HTTP 500"), OSError("reset")])
def test_what_may_not_have_reached_the_owner_is_sent_again(board, platform, idempotent, fault):
    platform.can, platform.faults = replace(ABLE, idempotent=idempotent), [fault]
    board.write("hi")
    board.write("and again")
    later(board, seconds=1)
    assert platform.texts() == ["ok" if idempotent else f"{REPEAT}\n\nok", "ok"]
    assert board.world.do("gateway.outbox") == board.world.do("inbox") == []


def test_a_reminder_that_a_kill_cut_off_goes_again_and_stays_marked_through_an_outage(board, platform):
    platform.faults = [ChannelError("transient", "no route")]
    remind(board, "Tabletten nehmen")
    room = board.world.store.outbox
    (outgoing,) = board.world.wait(room.outbox(9))
    board.world.wait(room.update(replace(outgoing, state="sending", not_before=None)))
    board.restart()
    platform.faults = [ChannelError("transient", "no route")] * 12
    for _ in range(14):
        later(board, hours=3)
    (text,) = platform.texts()
    assert text.startswith(REPEAT) and "Tabletten nehmen" in text
    assert board.world.do("cron.runs")[0].delivered


@pytest.mark.parametrize(
    ("schedule", "back", "arrives"),
    [
        ("every day at 8am", "2027-03-11T22:00+01:00", True),
        ("the 15th of every month at 9am", "2027-04-05T12:00+02:00", True),
        ("every 2 hours", "2027-03-10T15:50+01:00", False),
    ],
)
def test_a_reminder_that_was_slept_through_comes_late_unless_the_next_is_hours_away(
    board, platform, schedule, back, arrives
):
    board.world.do("cron.create", schedule=schedule, prompt="Pay the rent", no_model=True)
    board.world.clock.set(back)
    board.settle()
    assert ["late: it was due" in text for text in platform.texts()] == ([True] if arrives else [])


def test_repeats_slow_down_keep_no_other_message_waiting_and_end_in_a_notice(board, platform):
    platform.faults = [TimeoutError()] * 4
    remind(board, "Feed the cat")
    for pause in REPEAT_SECONDS[:3]:
        later(board, seconds=pause)
    board.write("hi")
    assert platform.texts() == ["ok"]
    platform.faults = [TimeoutError()] * (len(REPEAT_SECONDS) - 3)
    for pause in REPEAT_SECONDS[3:]:
        tries = len(platform.calls)
        later(board, seconds=pause - 1)
        assert len(platform.calls) == tries
        later(board, seconds=1)
    assert [one.state for one in board.world.do("gateway.outbox")] == ["uncertain"]
    assert "may not have arrived" in platform.texts()[-1] and "Feed the cat" in platform.texts()[-1]


def test_only_the_part_in_doubt_is_repeated_and_the_mark_never_passes_the_limit(board, platform):
    platform.can, platform.faults = (
        replace(ABLE, limit=30),
        [None, TimeoutError(), None, None, TimeoutError()],
    )
    (board.world.work / "a.txt").write_text("plums")
    board.world.do("send", text=f"{'a' * 30} {'b' * 29}", file="a.txt")
    for _ in range(3):
        later(board, seconds=1)
    assert [text.strip() for text in platform.texts()] == ["a" * 30, REPEAT, "b" * 29, REPEAT, ""]
    assert platform.shown[-1].file.data == b"plums"


@pytest.mark.parametrize("fault", ["uncertain", "rejected"])
def test_a_message_to_someone_else_is_never_repeated_and_each_notice_has_its_text(board, platform, fault):
    for text in ("The rent is paid", "鍵は棚の上です"):
        platform.faults = [ChannelError(fault, "HTTP 500")]
        board.world.do("send", text=text, to="chat:2")
        board.settle()
        later(board, minutes=1)
        assert text in platform.texts("1")[-1]
    assert platform.texts("2") == [] and len(board.world.do("gateway.outbox")) == 2


def test_a_wait_during_live_edits_holds_the_chat_and_one_final_answer_appears(board, platform, model):
    model.script(call("terminal", command="sleep 1"), call("read_file", path="x"), slow(0.3, "The answer."))
    platform.faults = [None, ChannelError("wait", "429", 40)]
    board.write("go")
    later(board, seconds=39)
    assert platform.calls == ["send", "edit"]
    later(board, seconds=2)
    assert platform.texts() == ["The answer."]


def test_markup_that_is_refused_goes_as_plain_text(board, platform, model):
    model.script("**Bold**")
    platform.faults = [ChannelError("markup", "cannot parse")]
    board.write("hi")
    assert [(part.text, part.formatted) for part in platform.shown] == [("Bold", False)]


def test_a_wrong_token_is_told_once_and_tried_again_only_when_it_changes(board, platform):
    platform.faults = [ChannelError("auth", "The token was refused.")]
    board.write("hi")
    later(board, hours=1)
    assert platform.calls == ["send"] and board.world.do("gateway.status").channels[0].health == "refused"
    assert [item.title for item in board.world.do("inbox")] == ["The channel chat cannot connect"]
    board.world.app.config.set({"channels.chat.token": "new"})
    board.settle()
    assert platform.texts() == ["ok"]
    assert "The channel chat is connected" in [item.title for item in board.world.do("inbox")]


def test_quiet_hours_hold_results_but_not_reminders_or_answers(board, platform):
    board.configure(gateway={"quiet_hours": "11:00-7:00"})
    job(board)
    board.world.do("cron.create", schedule="in 1 minute", prompt="Stretch", no_model=True)
    later(board, minutes=1)
    board.write("/memory list")
    assert ["Digest" in text for text in platform.texts()] == [False, False]
    board.world.clock.set("2027-03-11T07:00+01:00")
    board.settle()
    assert platform.texts()[-1].startswith("Digest")


def test_the_model_sends_to_its_owner_freely_and_to_others_with_approval(board, platform, model):
    (board.world.work / "a.txt").write_text("plums")
    model.script(
        call("send_message", text="Here", file="a.txt"), call("send_message", text="Hi", to="chat:2")
    )
    waiting = board.world.chat().tell("go")
    board.settle()
    assert (
        results_of(model.requests[-1]) == ["Queued for chat:1."] and waiting.ask.effects[0].target == "chat:2"
    )
    assert [(part.plain, part.file and part.file.data) for part in platform.shown] == [
        ("Here", None),
        ("", b"plums"),
    ]


def test_a_failed_script_is_mended_from_the_phone_by_talking(board, platform, model):
    (board.world.work / "count.sh").write_text("echo No such list; exit 3")
    made = board.world.do("cron.create", schedule="hourly", name="Count", script="count.sh")
    later(board, hours=1)
    assert "No such list" in platform.texts()[-1]
    model.script(
        call("write_file", path="count.sh", content="echo 12 orders"),
        call("cronjob", action="run", job_id=made.id),
        "It is queued.",
    )
    board.write("Why did it fail? Mend it and run it")
    board.write("yes")
    later(board, seconds=1)
    assert "count.sh, now and from now on" in (asked := platform.texts()[-1]) and "echo 12 orders" in asked
    board.write("yes")
    later(board, seconds=1)
    assert "Count\n\n12 orders" in platform.texts()
    later(board, hours=1)
    assert platform.texts().count("Count\n\n12 orders") == 2
