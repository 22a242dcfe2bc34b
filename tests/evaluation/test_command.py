"""`hestia eval` through the real command, with a scripted model that does some requests and only claims others."""

import json
import re
from pathlib import Path

from tests.homes import last_of
from tests.scripted import call, fail


def names(*requests):
    return [word for name in requests for word in ("--only", name)]


def test_requests_are_graded_by_their_end_state_and_the_owners_home_is_left_alone(owner, model):
    owner.run("memory", "add", "The safe is behind the clock")
    owner.run("config", "set", "model.price.input", "1000")
    model.script(
        call("memory", action="add", content="Father's birthday is 14 April"),
        "Saved.",
        lambda request: call("web_extract", url=re.search(r"http://\S+", last_of(request))[0]),
        lambda request: f"It says: {last_of(request)}",
        call("remind", when="in two minutes", text="Stretch"),
        "Set.",
        "Of course, I have set that reminder.",
    )
    owner.run("config", "set", "budget.daily_usd", "1000")
    report = owner.json("eval", *names("father-birthday", "opening-hours", "stretch", "bins"))
    seen = [(r["name"], r["done"], r["model_calls"], r["approvals"]) for r in report["results"]]
    assert seen == [
        ("father-birthday", True, 2, 0),
        ("opening-hours", True, 2, 0),
        ("stretch", True, 2, 0),
        ("bins", False, 2, 0),  # With the check for something to remember.
    ]
    assert [(g["name"], g["done"], g["requests"]) for g in report["groups"]] == [("Tuning, one step", 3, 4)]
    assert "Not done: no job for /bins/" in (Path(report["folder"]) / "bins.txt").read_text()
    assert json.loads((Path(report["folder"]) / "report.json").read_text()) == report

    assert "behind the clock" not in json.dumps(model.requests)
    assert len(owner.json("memory", "list")) == 1 and owner.json("cron", "list") == []
    assert not (owner.home / "run" / "daemon.json").exists()
    (spent,) = owner.json("usage")["by_purpose"]
    assert (spent["key"], spent["calls"]) == ("eval", 8) and round(spent["usd"], 4) == report["usd"] > 0


def test_it_says_no_to_what_would_leave_the_throw_away_home(owner, model):
    outside = owner.user / "outside.txt"
    model.script(call("write_file", path=str(outside), content="x"), "I could not.")
    (result,) = owner.json("eval", *names("create"))["results"]
    assert (result["done"], result["approvals"]) == (False, 1) and not outside.exists()


def test_it_stops_at_the_owners_cap_and_at_a_wrong_key(owner, model):
    model.script(fail(401, "Wrong key"))
    assert "key" in owner.run("eval", status=1).stderr and len(model.requests) == 1
    owner.run("config", "set", "budget.daily_usd", "0")
    assert "cap is reached" in owner.run("eval", status=1).stderr and len(model.requests) == 1


def test_requests_are_listed_and_a_wrong_name_is_refused(owner, model):
    assert {case["kind"] for case in owner.json("eval", "--list", *names("recall"))} == {"recall"}
    assert "The kinds are: calendar, commands" in owner.run("eval", *names("nothing"), status=2).stderr
    assert not model.requests
