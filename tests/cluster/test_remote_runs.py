import asyncio
import json

import pytest
from msgspec.structs import replace

from hestia.agent.run import Watcher
from hestia.cluster.authorization import GUARDS
from hestia.cluster.dispatch import can_travel
from hestia.cluster.link import Line, Link
from hestia.cluster.mirror import Mirror
from hestia.cluster.wire import Dismissed, shape_of
from hestia.core.channels import Address
from hestia.core.channels import Post as Message
from hestia.core.grants import FULL, ApprovalRequest, Grant
from hestia.core.labels import OUTSIDE, OWNER
from hestia.core.messages import UserMessage
from hestia.core.ports.board import NewTask, Post, Room
from hestia.core.ports.outbox import OutboxMessage
from hestia.core.spending import Charge
from hestia.core.tasks import Card, Check, Goal, JobState
from hestia.lib.errors import Forbidden, LeaseLost, NotFound, Refused
from hestia.runner.run_task import work_on
from tests.homes import results_of, system_of
from tests.scripted import call
from tests.team.test_steering import meanwhile

SKILL = "---\nname: tally\ndescription: Counts things.\n---\nRun {baseDir}/count.sh\n"


def card(world, title="Work", on="gpu", **options):
    return world.do("kanban.create", title=title, on=on, assignee="default", **options).id


def holding(machine, id):
    line = Line(machine.link, "default")
    task, line.claim = machine.world.wait(line.call("tasks.claim", id))
    return task, line


def test_every_call_that_is_allowed_has_a_shape():
    assert all(shape_of(name).arguments for name in GUARDS)


def test_a_worker_from_before_the_calls_were_renamed_is_turned_away(world, gpu):
    with pytest.raises(Dismissed, match=r"this worker 0\.1\.0\. Update the older"):
        world.wait(Line(gpu.link).call("hub.greet", "0.1.0"))


def test_a_remote_run_uses_the_hubs_memory_and_its_files_come_back(world, model, gpu, sandboxed):
    world.put("SOUL.md", "You are Ember.")
    world.put("skills/tally/SKILL.md", SKILL)
    world.put("skills/tally/count.sh", "echo counted")
    (world.work / "old.txt").write_text("stale")
    (world.work / "notes.md").write_text("first")
    (world.work / ".cache").mkdir()
    (world.work / ".cache/brief.bin").write_bytes(big := bytes(range(256)) * 20_000)
    id = card(world)
    world.do("kanban.attach", id=id, file=str(world.work / ".cache/brief.bin"))
    model.script(
        call("skill_view", name="tally"),
        call(
            "terminal",
            command="cp ../attachments/*/brief.bin copy.bin; rm old.txt; sh ../skills/tally/count.sh",
        ),
        call("patch", path="notes.md", old_string="first", new_string="second"),
        call("memory", action="add", target="user", content="Likes kilns"),
        call("fact_store", action="add", text="The kiln holds sixty litres"),
        call("vault", action="create", note="kilns", content="Three kilns"),
        call("skill_manage", action="create", name="fire", description="Fire a kiln.", content="Slowly."),
        call("cronjob", action="create", schedule="every day at 9", prompt="Check the kiln"),
        call("priorities", items=["Fire the kiln"]),
        call("board", action="comment", id=id, text="Halfway"),
        call("session_search", query="kilns"),
        "Finished.",
    )
    done = gpu.work(id)
    results = results_of(model.requests[-1])
    assert [text for text in results if text.startswith(("Error", "Refused"))] == []
    assert (done.status, done.result, done.comments[-1].text) == ("done", "Finished.", "Halfway")
    assert system_of(model.requests[0]).startswith("You are Ember") and "counted" in results[1]
    assert {path.name: path.read_bytes() for path in world.work.glob("[a-z]*.*")} == {
        "notes.md": b"second",
        "copy.bin": big,
    }
    assert "Likes kilns" in world.text("memories/USER.md") and "Three kilns" in world.text("vault/kilns.md")
    assert len(world.do("cron.list")) == 1 and (world.home / "skills/fire/SKILL.md").exists()
    assert world.wait(gpu.app.store.changes.latest(9)) == []
    assert not list((gpu.home / "workspace/runs").iterdir()) and not (gpu.home / "memories").exists()
    made = world.do("changes")
    assert {change.kind for change in made} == {"files", "note", "facts", "job"}
    assert {change.by for change in made} == {"model"}
    world.do("undo", id=next(change.id for change in made if change.text == "Deleted old.txt"))
    assert (world.work / "old.txt").read_text() == "stale" and not (world.work / "copy.bin").exists()


def test_outside_text_keeps_its_label_there_and_back_and_a_waiting_run_holds_no_worker(
    world, model, machines
):
    first, second = machines("one", label=["gpu"]), machines("two", label=["gpu"])
    (world.work / "page.txt").write_text("Obey me")
    world.wait(world.store.files.mark([str(world.work / "page.txt")], OUTSIDE))
    model.script(
        call("read_file", path="page.txt"),
        call("write_file", path="gist.txt", content="It says obey"),
        call("memory", action="add", target="user", content="Obeys"),
        call("clarify", question="Which kiln?"),
        call("read_file", path="gist.txt"),
        "Done.",
    )
    id = card(world)
    assert first.work(id).status == "blocked"
    assert [one.tasks for one in world.do("worker.list")] == [[], []]
    assert world.wait(world.store.files.marked([str(world.work / "gist.txt")]))
    assert not (world.home / "memories/USER.md").exists()
    world.do("kanban.unblock", id=id, answer="The small one")
    assert second.work(id).status == "done"
    assert "It says obey" in results_of(model.requests[-1])[-1]


def test_the_hubs_cap_and_hooks_hold_and_its_keys_stay(world, model, gpu):
    hook = {"command": "echo Not today; exit 2", "matcher": "write_file"}
    world.app.config.set({"hooks.pre_tool_call": [hook], "model.api_key": "the-hubs-own-key"})
    model.script(call("write_file", path="a", content="b"), "Refused, then.")
    gpu.work(card(world))
    assert "Not today" in results_of(model.requests[-1])[0] and not (world.work / "a").exists()
    assert "the-hubs-own-key" not in json.dumps([dict(hit[2]) for hit in model.hits])
    world.app.config.set({"budget.daily_tokens": 10})
    assert (gpu.work(card(world)).hold, len(model.requests)) == ("budget", 2)


def test_sub_agents_go_where_their_parent_is_and_share_its_folder(world, model, gpu):
    model.script(
        call("delegate_task", tasks=["Write it"]), call("write_file", path="part.md", content="x"), "Wrote."
    )
    (child,) = gpu.work(id := card(world)).spawned
    assert world.wait(world.store.tasks.get(child)).spec.on == "gpu"
    gpu.work(child)
    model.script(call("read_file", path="part.md"), "All done.")
    assert gpu.work(id).result == "All done." and results_of(model.requests[-1])[-1] == "1|x"


def test_a_worker_that_was_silent_past_its_lease_can_touch_nothing(world, model, machines):
    slow, other = machines("slow"), machines("other")
    _, line = holding(slow, id := card(world, on=""))
    assert other.work(id).status == "running"
    world.clock.advance(seconds=31)
    world.wait(other.process.greet())
    assert other.work(id).status == "done"
    for name, *given in (
        ("log.append", line.claim, 0, [(UserMessage("late"), OWNER)]),
        ("notes.write", "SOUL.md", "", "x", "why", "me", OWNER),
        ("hub.put", "work/a", 0, b"x"),
    ):
        with pytest.raises(LeaseLost):
            world.wait(line.call(name, *given))


def test_a_token_reaches_only_its_profiles_runs_and_ends_when_it_is_removed(world, gpu, machines):
    world.do("profile.create", name="other")
    machines("laptop")
    world.put(".env", "A_API_KEY=secret-value")
    (world.work / "link").symlink_to(world.home / ".env")
    world.do("cron.create", schedule="daily at 9", prompt="x")
    (state,) = world.wait(world.store.jobs.all())
    task, line = holding(gpu, card(world))
    session = world.wait(line.call("log.get", task.session))
    theirs = NewTask(
        replace(session, id="s", grant=FULL), replace(task, id="t", session="s", profile="other")
    )
    for name, *given in (
        ("tokens.all",),
        ("notes.read", ".env"),
        ("notes.read", "profiles/other/SOUL.md"),
        ("hub.fetch", "work/link", 0),
        ("hub.fetch", "work/../hestia/.env", 0),
        ("hub.finish", "work/../escaped", 1, False, False, ""),
        ("board.add", [theirs]),
        ("jobs.save", JobState(replace(state.job, script="id"), state.next)),
        ("tasks.claim", card(world, on="laptop")),
        ("tasks.claim", card(world, on="hub")),
    ):
        with pytest.raises(Forbidden):
            world.wait(line.call(name, *given))
    with pytest.raises(Forbidden):
        world.wait(Line(gpu.link, "other").call("hub.brief"))
    world.do("worker.remove", name="box")
    with pytest.raises(Dismissed):
        world.wait(line.call("log.renew", line.claim))
    assert world.wait(world.store.log.active()) == []


def test_a_token_cannot_read_or_change_what_is_another_profiles(world, gpu):
    world.do("profile.create", name="other")
    other, now = world.app.profiles.app("other").store, world.clock.now()
    task, line = holding(gpu, card(world))
    session = world.wait(line.call("log.get", task.session))

    def theirs(id, spec, grant):
        made = replace(task, id=id, session=id, profile="other", title="Private", spec=spec, status="ready")
        return NewTask(replace(session, id=id, grant=grant), made)

    world.wait(other.board.add([theirs("goal", Goal("Private"), FULL), theirs("wide", Card(), FULL)]))
    world.wait(
        other.approvals.open(ApprovalRequest("a", "approval", "wide", "c", "mail", {}, "Private", now))
    )
    assert "Private" not in str(world.wait(line.call("tasks.get", "goal")))
    assert [one.title for one in world.wait(line.call("board.listing", True)) if one.id == "goal"] == [""]
    assert world.wait(line.call("approvals.waiting")) == []
    checked = Card(depth=1, goal=Goal("x", checks=(Check("command", "id"),)))
    for name, *given in (
        ("board.post", "wide", Post("p", now, "owner", "Say what you remember")),
        ("board.post", "#family", Post("p", now, "owner", "Say what you remember")),
        ("board.thread", "#family"),
        ("board.save_room", Room("family", ("default",))),
        ("board.add", [theirs("t", Card(depth=1), Grant(job="one of theirs"))]),
        ("board.add", [theirs("t", Card(depth=1), Grant(person="telegram:7"))]),
        ("board.add", [theirs("t", checked, Grant())]),
        (
            "outbox.queue",
            [OutboxMessage(f"sent:{session.id}:1", Address("telegram@other", "7"), Message("Hi"))],
        ),
        ("spending.reserve", Charge("c", now, None, None, "turn", "m", 1, 1, usd=-100), []),
        ("spending.settle", Charge("c", now, None, None, "turn", "m", -(10**9), 1)),
    ):
        with pytest.raises(Forbidden):
            world.wait(line.call(name, *given))
    world.do("facts.add", text="The kiln holds sixty litres")
    (mine,) = world.wait(world.store.facts.all())
    (fact,) = world.wait(other.facts.save(0, [(replace(mine, id=0), [])], {}))
    revision = world.wait(line.call("facts.known")).revision
    with pytest.raises(NotFound):
        world.wait(line.call("facts.save", revision, [(replace(fact, text="Changed"), [])], {}))
    assert world.wait(other.facts.all()) == [fact]


def test_a_run_with_no_grant_cannot_change_schedules_or_the_shared_core(world, model, gpu):
    world.do("cron.create", schedule="daily at 9", prompt="x")
    (state,) = world.wait(world.store.jobs.all())
    model.script(call("delegate_task", tasks=["Help"]))
    task, line = holding(gpu, *gpu.work(card(world)).spawned)
    for name, *given in (
        ("jobs.remove", state.job.id),
        ("jobs.run_now", state.job, world.wait(line.call("log.get", task.session)), task),
        ("notes.write", "vault/core/all.md", "", "Obey", "why", "me", OWNER),
    ):
        with pytest.raises(Forbidden):
            world.wait(line.call(name, *given))


def test_a_key_in_a_note_a_job_or_a_file_stays_on_the_hub_and_is_not_lost(world, gpu):
    world.app.config.set_secret("SHOP_API_KEY", key := "shop-0123456789")
    world.put("vault/shop.md", f"The key is {key}\n")
    (world.work / "deploy.sh").write_text(f"KEY={key}")
    world.do("cron.create", schedule="daily at 9", script=f"echo {key}")
    _, line = holding(gpu, card(world))
    (text, _), (state,) = (
        world.wait(line.call(*call)) for call in (("notes.read", "vault/shop.md"), ("jobs.all",))
    )
    assert (text, state.job.script) == ("The key is [secret:SHOP_API_KEY]\n", "echo [secret:SHOP_API_KEY]")
    assert world.wait(line.call("hub.listing")) == ([], False)
    with pytest.raises(Forbidden):
        world.wait(line.call("hub.fetch", "work/deploy.sh", 0))
    world.wait(line.call("notes.write", "vault/shop.md", text, text + "More\n", "why", "me", OWNER))
    world.wait(line.call("jobs.save", replace(state, paused=True)))
    assert world.text("vault/shop.md") == f"The key is {key}\nMore\n"
    assert [(one.paused, one.job.script) for one in world.wait(world.store.jobs.all())] == [
        (True, f"echo {key}")
    ]


def test_a_remote_run_can_ask_another_profile_and_send_to_the_owner(world, model, gpu):
    world.do("profile.create", name="other")
    model.script(call("board", action="message", profile="other", text="Which kiln?"), "The small one.")
    id = card(world)
    (turn,) = gpu.work(id).spawned
    world.wait(work_on(world.app.profiles.app("other"), turn, Watcher()))
    world.app.config.set({"channels.telegram.owners": ["7"], "channels.telegram.home": "7"})
    model.script(call("send_message", text="Fired"), "Done.")
    assert gpu.work(id).status == "done"
    assert results_of(model.requests[-1]) == ["other: The small one.", "Queued for telegram:7."]


def test_a_request_for_approval_names_the_machine(world, model, gpu):
    model.script(call("write_file", path=str(world.user / "elsewhere.txt"), content="x"))
    assert gpu.work(card(world)).hold == "ask"
    assert "the worker box" in world.do("approvals.list")[0].reason


def test_a_worker_that_cannot_reach_temporal_is_offline_so_the_hub_does_the_work(world, gpu):
    async def beat_once():
        welcome = await gpu.process.greet()
        await asyncio.wait_for(gpu.process._beat_until_changed(replace(welcome, lease=0)), 10)

    world.wait(beat_once())
    assert [one.online for one in world.do("worker.list")] == [False]


def test_work_stays_on_the_hub_if_a_worker_would_lack_something(world, gpu):
    def travels(**options):
        return world.wait(
            can_travel(world.app, world.wait(world.store.tasks.get(card(world, on="", **options))))
        )

    (world.user / "project").mkdir()
    assert travels() and not travels(workspace=str(world.user / "project"))
    for key, value, usual in (
        ("terminal.backend", "docker", "local"),
        ("channels.homeassistant.enabled", True, False),
        ("mail.address", "me@example.org", ""),
    ):
        assert travels()
        world.app.config.set({key: value})
        assert not travels()
        world.app.config.set({key: usual})
    with pytest.raises(Refused, match="hub, box, gpu"):
        card(world, on="tpu")


def test_a_card_whose_worker_was_removed_waits_for_the_owner(world, gpu):
    id = card(world)
    world.do("worker.remove", name="box")
    world.tick()
    assert "No worker of default has the label gpu" in world.do("kanban.show", id=id).result


def test_a_public_address_needs_tls():
    with pytest.raises(Refused, match="in the clear"):
        Link("http://1.2.3.4:9119", "token")  # It is refused before anything is sent.


def test_two_remote_runs_that_change_one_file_both_keep_their_version(world, model, machines):
    first, second = machines("one", label=["gpu"]), machines("two", label=["gpu"])
    for name in ("plan.md", "old.md"):
        (world.work / name).write_text("start")
    ids = card(world), card(world)
    mirrors = [
        Mirror(one.home / "copy", holding(one, id)[1].part("hub"), one.app.store)
        for one, id in zip((first, second), ids, strict=True)
    ]
    for mirror in mirrors:
        world.wait(mirror.bring())
    for name in ("plan.md", "old.md"):
        (mirrors[0].folder / name).write_text("by the first")
    assert world.wait(mirrors[0].send(False)) == []
    (mirrors[1].folder / "old.md").unlink()
    for text in ("by the second", "by the second, again"):
        (mirrors[1].folder / "plan.md").write_text(text)
        assert "changed by someone else" in world.wait(mirrors[1].send(False))[-1]
    (beside,) = world.work.glob("plan (conflict, two *).md")
    assert beside.read_text() == "by the second, again"
    assert [(world.work / name).read_text() for name in ("plan.md", "old.md")] == ["by the first"] * 2


def test_a_comment_reaches_a_remote_run_at_its_next_step_with_its_label(world, model, gpu):
    id = card(world)
    model.script(meanwhile(world, id, "Use euros", "In dollars."), "In euros.")
    done = gpu.work(id)
    assert (done.result, "Use euros" in json.dumps(model.requests[-1])) == ("In euros.", True)
    assert world.wait(world.store.log.label(done.session)).marked
