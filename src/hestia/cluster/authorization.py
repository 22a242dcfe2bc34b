"""What a worker may ask of the store.

A call is refused unless it has a guard here, or its port says `@open_to_workers`.

A worker is trusted with its profiles' runs. These guards keep it from the other profiles, from keys and settings,
from granting or approving anything, and from having the hub run code.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, get_type_hints

from msgspec.structs import asdict, replace

from hestia.agent.meter import caps_for
from hestia.app.actions import Context
from hestia.app.destinations import channels_of
from hestia.cluster.caller import Caller
from hestia.cluster.dispatch import can_travel
from hestia.core.changes import Change
from hestia.core.grants import Grant
from hestia.core.ports import OPEN_TO_WORKERS
from hestia.core.ports.board import NewTask
from hestia.core.ports.outbox import OutboxMessage
from hestia.core.ports.store import Store
from hestia.core.spending import Charge
from hestia.core.tasks import Card, RoomTurn, Swarm, label_of_task
from hestia.lib.errors import Forbidden
from hestia.lib.masks import masked, masked_all, restored
from hestia.schedules.scheduler import new_run
from hestia.tasks.outage import TOLD
from hestia.team.new_cards import new_task
from hestia.team.room_turns import pair_with, turn_of

_SHELVES = ("soul.md", "memories", "lessons", "skills", "vault")


Guard = Callable[[Caller, dict[str, Any]], Awaitable[None]]
"""Refuses a call, or corrects its arguments."""


def _demand(allowed: object, what: str) -> None:
    if not allowed:
        raise Forbidden(f"A worker may not {what}.")


async def _own_claim(caller: Caller, given: dict[str, Any]) -> None:
    _demand(given["claim"] == caller.claim, "use another's claim")


async def _own_session(caller: Caller, given: dict[str, Any]) -> None:
    _demand(given["session"] == caller.claim.session, "change another run")


async def _own_task(caller: Caller, given: dict[str, Any]) -> None:
    task = await caller.app.store.tasks.get(given["id"])
    _demand(
        task.session == caller.claim.session == given.get("claim", caller.claim).session, "change another run"
    )


async def _meant_for_it(caller: Caller, given: dict[str, Any]) -> None:
    task = await caller.app.store.tasks.get(given["id"])
    label = label_of_task(task)
    meant = caller.worker.takes(task.profile, label) and (label or await can_travel(caller.app, task))
    _demand(meant, "take work that is not meant for it")


async def _schedules(caller: Caller, given: dict[str, Any]) -> None:
    _demand((await caller.session()).grant.instructs, "change schedules for this run")


async def _cancels_a_run(caller: Caller, given: dict[str, Any]) -> None:
    task = await caller.app.store.tasks.get(given["id"])
    _demand(task.job and given["move"].outcome == "cancelled", "move a card")
    await _schedules(caller, given)


async def _delegated(caller: Caller, asked: Grant) -> Context:
    """The run, with the toolsets that it passes on. A policy may have left it fewer than it began with."""
    session = await caller.session()
    has, passes = session.grant.toolsets, asked.toolsets
    _demand(has is None or (passes is not None and set(passes) <= set(has)), "grant that")
    grant = replace(session.grant, toolsets=passes)
    return Context(caller.app, "model", Path(session.folder), grant, session.id)


async def _card(caller: Caller, new: NewTask) -> NewTask:
    """The hub makes it anew: in its copy of the run's folder, with no more than the run has, and where it runs."""
    task, spec, asked, app = new.task, new.task.spec, new.session.grant, caller.app
    _demand(isinstance(spec, Card) and spec.depth and not (spec.repository or spec.goal), "start such work")
    assert isinstance(spec, Card)
    context = await _delegated(caller, asked)
    own = context.grant if task.profile == app.home.profile else Grant()
    _demand(asked.within(own) and not asked.job and asked.person in ("", own.person), "grant that")
    _demand(task.spawned_by in (None, context.session), "change another run")
    label = label_of_task(await caller.task())
    spec = replace(spec, on=label if caller.worker.takes(task.profile, label) else "")
    made = new_task(
        context=context,
        id=task.id,
        title=task.title,
        spec=spec,
        profile=task.profile,
        folder=context.folder,
        grant=asked,
    )
    return NewTask(made.session, replace(made.task, spawned_by=task.spawned_by), new.parents)


async def _adds(caller: Caller, given: dict[str, Any]) -> None:
    given["tasks"] = [await _card(caller, new) for new in given["tasks"]]


async def _posts(caller: Caller, given: dict[str, Any]) -> None:
    """A comment, or a word to one other profile, which answers without its memory."""
    app, me, thread = caller.app, caller.app.home.profile, given["thread"]
    post = given["post"] = replace(given["post"], author=me, attachment=None)
    if not given["calls"]:
        _demand(not thread.startswith("#"), "speak in a room")
        task = await app.store.tasks.get(thread)
        wide = task.profile != me and (await app.store.board.session_of(thread)).grant.reads
        _demand(not wide or isinstance(task.spec, Swarm), "add to work that has another profile's memory")
        return
    asked = given["calls"][0]
    other, spec = asked.task.profile, asked.task.spec
    room = RoomTurn(pair_with(me, other).name, getattr(spec, "runs", ()))
    _demand(spec == room and room.runs and thread == f"#{room.room}", "speak in a room")
    context = await _delegated(caller, asked.session.grant)
    given["calls"] = [
        await turn_of(
            context=context,
            spec=room,
            member=other,
            post=post.id,
            spawner=caller.claim.session,
            grant=Grant(duty="helper"),
        )
    ]


async def _pairs(caller: Caller, given: dict[str, Any]) -> None:
    me = caller.app.home.profile
    pairs = [pair_with(me, other) for other in caller.app.profiles.names() if other != me]
    _demand(given["room"] in pairs, "make that room")


async def _reads_comments(caller: Caller, given: dict[str, Any]) -> None:
    _demand(not given["thread"].startswith("#"), "read a room")


async def _saves_a_job(caller: Caller, given: dict[str, Any]) -> None:
    await _schedules(caller, given)
    job = given["state"].job
    old = next((state.job for state in await caller.app.store.jobs.all() if state.job.id == job.id), None)
    if old:  # The worker saw it with its keys masked.
        seen = asdict(masked_all(old))
        job = replace(job, **{name: getattr(old, name) for name in seen if seen[name] == getattr(job, name)})
    code = (old.script, old.action, old.arguments, old.on, old.goal) if old else (None, None, {}, "", False)
    _demand((job.script, job.action, job.arguments, job.on, job.goal) == code, "give a job a script")
    given["state"] = replace(given["state"], job=job)


async def _runs_a_job(caller: Caller, given: dict[str, Any]) -> None:
    await _schedules(caller, given)
    jobs = {state.job.id: state.job for state in await caller.app.store.jobs.all()}
    _demand(given["job"].id in jobs, "run that")
    given["job"] = jobs[given["job"].id]
    session, task = new_run(caller.app, given["job"], caller.app.clock.now(), manual=True)
    given["session"], given["task"] = session, replace(task, id=given["task"].id)


async def _sends(caller: Caller, given: dict[str, Any]) -> None:
    channels = dict(channels_of(caller.app))
    for outgoing in given["messages"]:
        _demand(outgoing.to.channel in channels, "send through another profile's channel")
        _demand(outgoing.key.startswith(f"sent:{caller.claim.session}:"), "send for another run")
    given["messages"] = [OutboxMessage(p.key, p.to, p.post, "", p.not_before) for p in given["messages"]]


async def _asks(caller: Caller, given: dict[str, Any]) -> None:
    _demand(
        (given["ask"].session, given["ask"].state) == (caller.claim.session, "open"), "answer for the owner"
    )
    if (ask := given["ask"]).kind == "approval":
        where = f"It is asked from the worker {caller.worker.name}."
        doubt = None if ask.doubt is None else f"{ask.doubt} {where}"
        given["ask"] = replace(ask, reason=f"{ask.reason} {where}", doubt=doubt)


async def _own_request(caller: Caller, given: dict[str, Any]) -> None:
    _demand(given["session"] == caller.claim.session, "read another run's request")


async def _withdraws(caller: Caller, given: dict[str, Any]) -> None:
    ask = await caller.app.store.approvals.get(given["id"])
    _demand(
        (ask.session, given["state"], given["permits"]) == (caller.claim.session, "denied", ()), "approve"
    )


async def _notes(caller: Caller, given: dict[str, Any]) -> None:
    for name in given.get("names", [given.get("name", given.get("folder"))]):
        _demand(name.startswith("@") or name.partition("/")[0].lower() in _SHELVES, f"reach {name}")


async def _writes_a_note(caller: Caller, given: dict[str, Any]) -> None:
    await _notes(caller, given)
    name = given["name"]
    if name.lower().startswith("vault/core/"):  # Every profile's prompt holds it.
        _demand((await caller.session()).grant.instructs, "change the shared core for this run")
    text = (await caller.app.store.notes.read(name))[0]
    if text != masked(text) == given["before"]:
        given["before"], given["after"] = text, restored(given["after"], text, name)


async def _skills(caller: Caller, given: dict[str, Any]) -> None:
    """A skill carries its path, so the hub's own stands in for it."""
    known = {skill.name: skill for skill in await caller.app.store.skills.all(recent=True)}
    if "skill" in given:
        _demand(given["skill"].name in known, "read that")
        given["skill"] = known[given["skill"].name]
    else:
        given["skills"] = [known[skill.name] for skill in given["skills"] if skill.name in known]


async def _searches(caller: Caller, given: dict[str, Any]) -> None:
    _demand(given["grant"].within((await caller.session()).grant), "search what the run was not granted")


def _check_charge(charge: Charge) -> None:
    _demand(min(charge.input, charge.output, charge.cached, charge.usd or 0) >= 0, "take from the bill")


async def _settles(caller: Caller, given: dict[str, Any]) -> None:
    _check_charge(given["actual"])


async def _reports(caller: Caller, given: dict[str, Any]) -> None:
    _demand(given["report"] is None or given["report"].usd >= 0, "take from the bill")


async def _reserves(caller: Caller, given: dict[str, Any]) -> None:
    """The caps of the day and the month are the hub's own, by its own clock."""
    app = caller.app
    _check_charge(given["most"])
    own = [cap for cap in given["caps"] if cap.setting == "run"]
    given["caps"] = [*caps_for(Context(app, "model", app.config.workspace)), *own]
    given["most"] = replace(given["most"], time=app.clock.now())


async def _tells_of_an_outage(caller: Caller, given: dict[str, Any]) -> None:
    _demand(given["name"] == TOLD, "move that cursor")


async def _has_no_undo(caller: Caller, given: dict[str, Any]) -> None:
    change = given["change"]
    _demand(change.kind in ("sent", "command"), "enter that in the journal")
    given["change"], given["before"] = Change(change.kind, change.text, state="final", quiet=change.quiet), ""


_UNGUARDED = [
    f"{part}.{name}"
    for part, port in get_type_hints(Store).items()
    for name, method in vars(port).items()
    if method in OPEN_TO_WORKERS
]
GUARDS: dict[str, Guard | None] = dict.fromkeys(_UNGUARDED) | {
    name: guard
    for guard, names in (
        (None, "hub.greet hub.beat hub.brief hub.tell hub.listing hub.fetch hub.put hub.finish"),
        (None, "hub.prefetch"),
        (_reports, "spending.report"),
        (_settles, "spending.settle"),
        (_sends, "outbox.queue"),
        (_schedules, "jobs.remove"),
        (_pairs, "board.save_room"),
        (_reads_comments, "board.thread"),
        (_own_claim, "log.append log.renew log.release"),
        (_own_session, "board.cancel_spawned changes.untold changes.latest"),
        (_has_no_undo, "changes.add"),
        (_own_task, "tasks.settle tasks.set_goal"),
        (_meant_for_it, "tasks.claim"),
        (_cancels_a_run, "tasks.move"),
        (_adds, "board.add"),
        (_posts, "board.post"),
        (_saves_a_job, "jobs.save"),
        (_runs_a_job, "jobs.run_now"),
        (_asks, "approvals.open"),
        (_own_request, "approvals.of_call"),
        (_withdraws, "approvals.resolve"),
        (
            _notes,
            "notes.read notes.lines notes.guess notes.label notes.mark notes.names notes.survey notes.history",
        ),
        (_writes_a_note, "notes.write"),
        (_skills, "skills.read skills.outside"),
        (_tells_of_an_outage, "cursors.leap"),
        (_searches, "search.find search.relate"),
        (_reserves, "spending.reserve"),
    )
    for name in names.split()
}
UNCLAIMED = ("hub.greet", "hub.beat", "hub.brief", "hub.tell", "tasks.claim", "tasks.get", "spending.settle")
"""Every other call needs a claim that still stands."""
ONCE = ("notes.write", "facts.save", "jobs.run_now", "approvals.resolve", "hub.tell")
"""If the answer to one of these is lost, it is not sent again."""
