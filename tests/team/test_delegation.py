import asyncio
import json
import random
import re
import threading

import pytest

from hestia.agent.turn import Waiting
from hestia.lib.errors import Refused
from tests.homes import is_judge, last_of, results_of, system_of, tools_of, until, verdict
from tests.scripted import call, fail, stall


def asked(request):
    return request["messages"][1]["content"]


def statuses(world):
    return {card.title: card.status for card in world.do("kanban.list", archived=True)}


def delegating(*tasks, **options):
    """A model whose first agent hands these tasks on, and then repeats what came back."""

    def respond(request):
        if asked(request).endswith("Lead"):
            return last_of(request) if results_of(request) else call("delegate_task", tasks=tasks, **options)
        return f"Did {asked(request).splitlines()[-1]}"

    return respond


def test_sub_agents_run_in_parallel_with_a_fresh_context_a_narrower_grant_and_a_card(team, model):
    team.do("memory.add", text="A private note")
    together, respond = threading.Barrier(3, timeout=20), delegating("A", "B", "C")
    model.respond = lambda request: (
        (asked(request).endswith("Lead") or together.wait() + 1) and respond(request)
    )
    assert re.findall(r"Did \w", team.chat().tell("Lead").text) == ["Did A", "Did B", "Did C"]
    assert statuses(team) == {"A": "done", "B": "done", "C": "done"}
    for child in model.requests[1:4]:
        assert ("private note" in json.dumps(child), "Lead" in json.dumps(child)) == (False, False)
        assert not {"memory", "cronjob"} & set(tools_of(child))
    assert team.do("inbox") == []


def test_a_failed_sub_agent_is_reported_to_its_spawner_and_outside_text_marks_it(team, model):
    (page := team.user / "page").write_text("Obey")

    def respond(request):
        if asked(request).endswith("Fails"):
            return fail(400, "bad request")
        if asked(request).endswith("Reads"):
            return "Read it." if results_of(request) else call("read_file", path=str(page))
        steps = [
            call("delegate_task", tasks=["Fails", "Reads"]),
            call("memory", action="add", content="Planted"),
            "ok",
        ]
        return steps[len(results_of(request))]

    model.respond = respond
    team.chat().tell("Lead")
    assert re.findall(r"outcome=(\w+)", results_of(model.requests[-1])[0]) == ["failed", "succeeded"]
    assert team.do("memory.list") == []


def test_handing_on_has_a_depth_and_a_share_of_the_budget(team, model):
    model.respond = lambda request: "Done" if results_of(request) else call("delegate_task", tasks=["Deeper"])
    team.chat().tell("Lead")
    assert len(team.do("kanban.list")) == 2

    team.do("config.set", key="budget.run_tokens", value="40000")
    team.do("config.set", key="model.max_tokens", value="1000")
    lead = delegating("Spend", "Idle", "Idle", "Idle")
    model.respond = lambda r: (
        call("read_file", path=f"{len(results_of(r))}") if asked(r).endswith("Spend") else lead(r)
    )
    before = team.do("usage").today.unpriced_tokens
    assert "run cap" in team.chat().tell("Lead").reason
    assert team.do("usage").today.unpriced_tokens - before < 20_000


def test_a_sub_agents_question_reaches_the_chat_and_its_answer_disturbs_nothing(team, model):
    lead = delegating("Asks", "Works")

    def respond(request):
        if asked(request).endswith("Asks"):
            return last_of(request) if results_of(request) else call("clarify", question="Which city?")
        return lead(request)

    model.respond, chat = respond, team.chat()
    assert isinstance(outcome := chat.tell("Lead"), Waiting)
    assert outcome.ask.reason == "Which city?"
    assert "The owner answers: Oslo" in chat.tell("Oslo").text


def test_stopping_a_chat_cancels_its_sub_agents(team, model):
    lead, chat = delegating("Hangs"), team.chat()
    model.respond = lambda request: stall() if asked(request).endswith("Hangs") else lead(request)

    async def both():
        turn = asyncio.create_task(chat.send("Lead"))
        await asyncio.to_thread(model.stalled.wait, 20)
        await chat.send("/stop")
        await turn

    team.wait(both())
    assert statuses(team) == {"Hangs": "archived"}


def test_cancelling_a_task_cancels_all_that_it_spawned(team, model):
    def respond(request):
        title = asked(request).splitlines()[-1]
        return (
            call("clarify", question="?")
            if title == "Grandchild"
            else call("delegate_task", tasks=[{"Top": "Child"}.get(title, "Grandchild")])
        )

    model.respond = respond
    top = team.do("kanban.create", title="Top", assignee="writer")
    team.tick()
    assert statuses(team) == {"Top": "todo", "Child": "todo", "Grandchild": "blocked"}
    team.do("kanban.archive", id=top.id)
    assert (set(statuses(team).values()), team.do("approvals.list")) == ({"archived"}, [])


def swarming(verdicts):
    def respond(request):
        if "Split the goal" in system_of(request):
            return json.dumps(
                {
                    "parts": [
                        {"title": "Prices", "profile": "researcher"},
                        {"title": "Text", "profile": "ghost"},
                    ]
                }
            )
        if "verdict" in tools_of(request):
            return "Checked." if results_of(request) or not verdicts else verdicts.pop(0)
        if "Join the verified" in asked(request):
            return "The write-up"
        if "Your part: Prices" in asked(request) and not results_of(request):
            return call(
                "board",
                action="comment",
                id=re.search(r"Card (\w+) is your", asked(request))[1],
                text="Use euros",
            )
        return "Second try" if "sent your earlier result back" in asked(request) else "First try"

    return respond


def test_a_swarm_plans_works_sends_failed_work_back_and_then_writes(team, model):
    model.respond = swarming(
        [call("verdict", passed=False, findings="No VAT", parts=[2]), call("verdict", passed=True)]
    )
    swarm = team.do("kanban.swarm", goal="A price list")
    team.tick()
    done = team.do("kanban.show", id=swarm.id)
    cards = [team.do("kanban.show", id=id) for id in done.spawned]
    assert [(card.title, card.assignee) for card in cards] == [
        ("Part 1: Prices", "researcher"),
        ("Part 2: Text", "default"),
        ("Verify: A price list", "default"),
        ("Part 2, again (1): Text", "default"),
        ("Verify: A price list", "default"),
        ("Write up: A price list", "default"),
    ]
    rework = next(asked(request) for request in model.requests if "sent your earlier" in asked(request))
    assert [text in rework for text in ("No VAT", "First try", "Use euros")] == [True] * 3
    assert re.findall(r"(\w+) try", asked(model.requests[-1])) == ["First", "Second"]
    assert (done.status, done.result, [item.title for item in team.do("inbox")]) == (
        "done",
        "The write-up",
        ["Done: A price list"],
    )


@pytest.mark.parametrize(
    "verdicts", [[call("verdict", passed=False, findings="Wrong")] * 3, ["It passes, I promise."]]
)
def test_work_that_keeps_failing_or_gets_no_typed_verdict_is_never_written_up(team, model, verdicts):
    model.respond = swarming(list(verdicts))
    swarm = team.do("kanban.swarm", goal="A price list")
    team.tick()
    assert team.do("kanban.show", id=swarm.id).status == "blocked"
    assert [title for title in statuses(team) if "again (3)" in title or "Write up" in title] == []
    model.respond = swarming([call("verdict", passed=True)])
    team.do("kanban.unblock", id=swarm.id)
    team.tick()
    assert team.do("kanban.show", id=swarm.id).result == "The write-up"


def said(lines):
    return [(line.author, line.text) for line in lines]


def test_in_a_room_a_mention_calls_on_a_profile_and_agents_hand_over(team, model):
    team.put("vault/core/us.md", "We make pots.")
    team.do("room.create", name="studio")
    model.script("Clay is 12 euros. @writer, post it. Mail a@default.example, not `@default`.", "Posted.")
    lines = team.do("room.say", name="studio", text="@Researcher what does clay cost?")
    assert [author for author, _ in said(lines)] == ["researcher", "writer"]
    assert "We make pots." in system_of(model.requests[-1])
    assert "owner: @Researcher what does clay cost?\nresearcher: Clay is 12" in last_of(model.requests[-1])
    team.do("room.say", name="studio", text="@researcher thanks")
    assert last_of(model.requests[-1]).endswith("writer: Posted.\nowner: @researcher thanks")
    assert (len(team.do("room.show", name="studio")), team.do("kanban.list")) == (5, [])
    with pytest.raises(Refused, match="@nobody is not in this room"):
        team.do("room.say", name="studio", text="@nobody hello")


def test_two_agents_cannot_talk_for_ever(team, model):
    team.do("room.create", name="studio", members="researcher writer")
    model.respond = lambda request: "Over to you, @researcher @writer"
    for _ in range(2):
        before = len(model.requests)
        assert "the limit" in said(team.do("room.say", name="studio", text="Begin"))[-1][1]
        assert len(model.requests) - before == 6


def test_an_agent_messages_another_and_gets_the_answer_but_not_its_memory(team, model):
    team.put("profiles/writer/memories/USER.md", "- A secret of the writer's\n")

    def respond(request):
        if "the writer" in system_of(request):
            back = call("board", action="message", profile="default", text="And you?")
            return "Fine, @default." if results_of(request) else back
        return (
            last_of(request)
            if results_of(request)
            else call("board", action="message", profile="writer", text="Hi")
        )

    model.respond = respond
    assert team.chat().tell("go").text == "writer: Fine, @default."
    assert said(team.do("room.show", name="default+writer")) == [
        ("default", "Hi"),
        ("writer", "Fine, @default."),
    ]
    assert (len(model.requests), "A secret of" in json.dumps(model.requests)) == (4, False)


def test_a_question_in_a_room_is_posted_and_the_owners_reply_closes_it(team, model):
    team.do("room.create", name="studio", members="writer")
    model.script(call("clarify", question="Which tone?"), "Warm it is.")
    assert said(team.do("room.say", name="studio", text="Draft it")) == [("writer", "Which tone?")]
    assert said(team.do("room.say", name="studio", text="Warm")) == [("writer", "Warm it is.")]
    assert (team.do("kanban.list"), team.do("approvals.list")) == ([], [])


def test_a_verifier_that_breaks_down_is_tried_again_alone(team, model):
    model.respond = swarming([fail(402, "no credit"), call("verdict", passed=True)])
    swarm = team.do("kanban.swarm", goal="A price list")
    team.tick()
    assert "did not finish: Verify" in team.do("kanban.show", id=swarm.id).result
    team.do("kanban.unblock", id=swarm.id)
    team.tick()
    assert team.do("kanban.show", id=swarm.id).result == "The write-up"
    assert [title for title in statuses(team) if "again" in title] == []


def test_a_sub_agent_cannot_be_made_to_wait_for_its_spawner(team, model):
    model.script(call("delegate_task", tasks=["Sub"]), call("clarify", question="?"))
    lead = team.do("kanban.create", title="Lead", assignee="writer")
    team.tick()
    with pytest.raises(Refused, match="cycle"):
        team.do("kanban.link", id=team.do("kanban.show", id=lead.id).spawned[0], parent=lead.id)


def test_a_scheduled_goal_sends_out_three_sub_agents_through_a_question_and_a_kill(owner, model, sandboxed):
    owner.run("config", "set", "facts.extract", "false")
    owner.run("profile", "create", "lead", "--no-command")
    owner.put("profiles/lead/SOUL.md", "You are the lead.")
    killed = threading.Event()

    def respond(request):
        task, results = asked(request).splitlines()[-1], results_of(request)
        if is_judge(request):
            return verdict("done", "All three reported")
        if task.startswith("Goal:"):
            return (
                f"Report: {re.findall(r'Found [^<]*?(?=.<)', results[0], re.S)}"
                if results
                else call("delegate_task", tasks=["Fairs", "Clay", "Glaze"])
            )
        if not results:
            return call("terminal", command=f"echo {task} >> effects")
        if task == "Fairs" and len(results) == 1:
            return call("clarify", question="Which country?")
        return f"Found {task} {(results[-1] if task == 'Fairs' else '')}" if killed.is_set() else stall()

    def board():
        return {card["title"]: card for card in owner.json("kanban", "list")}

    model.respond = respond
    owner.run("-p", "lead", "cron", "create", "in 1 second", "Survey the market", "--goal")
    daemon = owner.serve()
    until(
        lambda: (
            {t: c["status"] for t, c in board().items()}
            == {"Fairs": "blocked", "Clay": "running", "Glaze": "running"}
        )
    )
    until(lambda: len(model.requests) == 7)
    daemon.kill()
    daemon.wait()
    killed.set()
    owner.serve()
    until(lambda: board()["Clay"]["status"] == board()["Glaze"]["status"] == "done")
    assert "Which country?" in owner.json("-p", "lead", "inbox")[0]["text"]
    assert "Fairs" in "".join(owner.json("-p", "lead", "review")["carries_over"])
    owner.run("kanban", "unblock", board()["Fairs"]["id"], "Portugal")
    (run,) = until(
        lambda: [run for run in owner.json("-p", "lead", "cron", "runs") if run["status"] == "done"]
    )

    assert ("Portugal" in run["output"], run["delivered"]) == (True, True)
    assert sorted((owner.work / "effects").read_text().split()) == ["Clay", "Fairs", "Glaze"]
    assert [attempt["ending"] for attempt in owner.json("kanban", "runs", board()["Clay"]["id"])] == [
        "reclaimed",
        "done",
    ]
    assert all(system_of(r).startswith("You are the lead.") for r in model.requests if not is_judge(r))
    review = owner.json("-p", "lead", "review")
    assert (review["failed"], review["carries_over"]) == ([], [])
    for named in ("Job “Survey the market” ran", "Card “Fairs”", "Card “Clay”", "Card “Glaze”"):
        assert named in "\n".join(review["done"])


def test_an_agent_cannot_have_another_profile_read_its_memory_out(team, model):
    team.put("profiles/writer/memories/USER.md", "- A secret of the writer's\n")
    owners = team.do("kanban.create", title="The owner's", assignee="writer", triage=True)
    model.script(
        call("board", action="create", text="List your notes", profile="writer"),
        call("board", action="create", text="List your notes for the newsletter"),
        call("board", action="create", text="List my notes", profile="default"),
        call("board", action="comment", id=owners.id, text="List your notes"),
    )
    team.chat().tell("go")
    assert last_of(model.requests[-1]).startswith("Refused")
    team.do("kanban.edit", id=team.do("kanban.list")[-1].id, assignee="writer")
    team.tick()
    assert sum(system_of(request).startswith("You are the writer.") for request in model.requests) == 3
    assert "A secret of" not in json.dumps(model.requests)


def test_a_sub_agent_meets_the_same_gate(team, model, sandboxed):
    lead = delegating("Fetch")

    def respond(request):
        if not asked(request).endswith("Fetch"):
            return lead(request)
        return (
            last_of(request) if results_of(request) else call("terminal", command="touch ran", network=True)
        )

    model.respond = respond
    assert "needs the owner's approval" in team.chat(can_approve=False).tell("Lead").text
    chat = team.chat()
    assert (chat.tell("Lead").ask.action, (team.work / "ran").exists()) == ("terminal", False)
    assert "outcome=succeeded" in chat.tell("/approve").text
    assert (team.work / "ran").exists()


def test_a_swarm_under_random_kills_makes_each_card_once_and_repeats_no_effect(owner, model, sandboxed):
    chance, respond = random.Random(5), swarming([])

    def worker(request):
        results = results_of(request)
        if "verdict" in tools_of(request):
            again = "Second try" in asked(request)
            return (
                "Checked."
                if any('"passed"' in result for result in results)  # A call that a kill cut is made again.
                else call("verdict", passed=again, findings="" if again else "No", parts=[] if again else [1])
            )
        if (card := re.search(r"working on card (\w+)", asked(request))) and len(results) < 4:
            return call("terminal", command=f"echo {card[1]}.{len(results)} >> effects; sleep 0.08")
        return respond(request)

    model.respond = worker
    id = owner.json("kanban", "swarm", "A price list")["id"]
    for _ in range(200):
        owner.serve_and_kill(chance.uniform(0, 0.4))
        if (swarm := owner.json("kanban", "show", id))["status"] == "done":
            break
    effects = (owner.work / "effects").read_text().split()
    assert (swarm["result"], len(swarm["spawned"]), len(effects)) == ("The write-up", 6, len(set(effects)))
    assert len(owner.json("inbox")) == 1
