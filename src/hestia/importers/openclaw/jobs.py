"""Scheduled jobs, from the shared database or the older `cron/jobs.json`, and the heartbeat's checklist."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from hestia.importers.openclaw import channels, models
from hestia.importers.openclaw.home import Agent, Claw, json5_file, section
from hestia.importers.records import Job, LeftOut, Record
from hestia.importers.source import Row, guarded, modified, moment, text
from hestia.lib.errors import Refused
from hestia.lib.text import any_case

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def read(claw: Claw) -> Iterator[Record]:
    scratch = {row["job_id"]: row.get("content") or "" for row in claw.table("cron_job_scratch")}
    stored = {row["job_id"]: row for row in claw.table("cron_jobs")}
    for id, row in stored.items():
        yield from guarded(f"the job {row.get('name') or id}", _stored(claw, row, scratch.get(id, "")))
    yield from guarded("cron/jobs.json", _older(claw, set(stored)))
    for agent in claw.agents:
        yield from guarded(f"the heartbeat of {agent.id}", _heartbeat(claw, agent), agent.profile)
    if claw.table("cron_run_logs") or claw.table("cron_run_receipts") or any(claw.root.glob("cron/runs/*")):
        yield LeftOut("the log of jobs' past runs", "what they said arrives with the sessions")


def _stored(claw: Claw, row: Row, checklist: str) -> Iterator[Record]:
    yield from _job(claw, {"id": row["job_id"]} | json.loads(row["job_json"]), checklist)


def _older(claw: Claw, known: set[str]) -> Iterator[Record]:
    file = claw.place(section(claw.settings, "cron").get("store") or "cron/jobs.json")
    found = json5_file(file) if file.exists() else None
    for job in map(section, found if isinstance(found, list) else section(found).get("jobs") or ()):
        if (id := job.get("id") or job.get("jobId")) not in known:
            yield from guarded(f"the job {job.get('name') or id}", _job(claw, job | {"id": id}, ""))


def _job(claw: Claw, job: Row, checklist: str) -> Iterator[Record]:
    name, payload = str(job.get("name") or job["id"]), section(job, "payload")
    profile, schedule = claw.profile(job.get("agentId")), job["schedule"]
    prompt, when = _prompt(job, checklist), _when(schedule)
    deliver, model = _deliver(job), None
    if deliver is None:
        why = "Hestia cannot send there, so its results go to the inbox"
        yield LeftOut(f"the destination of the job {name}", why, profile=profile)
    try:
        model = models.reference(claw, payload["model"]) if payload.get("model") else None
    except Refused:
        why = f"Hestia has no provider for {payload['model']}, so it uses the usual model"
        yield LeftOut(f"the model of the job {name}", why, profile=profile)
    if set(payload.get("toolsAllow") or "*") != {"*"}:
        why = "its tools have other names here; see `hestia cron edit --help`"
        yield LeftOut(f"the list of tools of the job {name}", why, profile=profile)
    created = moment(job.get("createdAtMs")) or modified(claw.root)
    yield Job(
        str(job["id"] or name),
        name,
        prompt,
        when,
        created,
        # Without a zone of its own, an expression is in the machine's time and not in the user's.
        zone=schedule.get("tz") or (claw.options.zone if isinstance(when, str) else ""),
        anchor=_anchor(schedule, created) if isinstance(when, timedelta) else None,
        paused=False in (job.get("enabled"), section(claw.settings, "cron").get("enabled")),
        deliver=deliver or "inbox",
        model=model,
        profile=profile,
    )


def _prompt(job: Row, checklist: str) -> str:
    payload = section(job, "payload")
    if payload.get("kind") == "heartbeat":
        if not _has_tasks(checklist):
            raise Refused("it is a heartbeat with nothing on its checklist")
        return checklist.strip()
    if job.get("declarationKey") or "[managed-by=" in str(job.get("description")):
        raise Refused("it is OpenClaw's own upkeep")
    if job.get("trigger"):
        raise Refused("a script decides when it fires; make it again with `hestia cron create --script`")
    if payload.get("kind") not in (None, "agentTurn", "systemEvent"):
        raise Refused(f"it runs a {payload.get('kind')}; make it again with `hestia cron create --script`")
    return str(payload.get("message") or payload.get("text") or "")


def _when(schedule: Row) -> str | timedelta | datetime:
    match schedule:
        case {"everyMs": step}:
            return timedelta(milliseconds=float(step))
        case {"at": at} | {"atMs": at} if time := moment(at):
            return time
        case {"expr": str(expression)} | {"cron": str(expression)}:
            fields = expression.split()
            if len(fields) == 6 and not fields.pop(0).isdigit():
                raise Refused(f"{expression} fires several times a minute, and Hestia's jobs at most once")
            return " ".join(fields)
    raise Refused(f"its schedule is of the kind {schedule.get('kind')}, and Hestia's jobs fire at times")


def _anchor(schedule: Row, created: datetime) -> datetime:
    """Always in milliseconds, even when it is so small that it only sets the phase."""
    anchor = schedule.get("anchorMs")
    return (moment(float(anchor) / 1000) if anchor else None) or created


def _deliver(job: Row) -> str | None:
    """None for a place that Hestia cannot reach."""
    delivery = section(job, "delivery") or section(job, "payload")
    if delivery.get("mode") == "webhook":
        return None
    if delivery.get("mode") == "none" or delivery.get("deliver") is False:
        return "origin" if job.get("sessionTarget") == "main" else "inbox"
    if (kind := delivery.get("channel") or "last") == "last":
        return "origin"
    chat, _, topic = channels.plain_id(kind, delivery.get("to") or "").partition(":topic:")
    parts = (
        channels.named(kind, delivery.get("accountId")),
        chat,
        chat and (delivery.get("threadId") or topic),
    )
    return ":".join(str(part) for part in parts if part) if kind in channels.SECRETS else None


def _heartbeat(claw: Claw, agent: Agent) -> Iterator[Record]:
    """Before it was a job, the heartbeat was a setting and a file."""
    file = any_case(agent.workspace, "HEARTBEAT.md")
    if not _has_tasks(checklist := text(file)):
        return
    settings = section(claw.settings, "agents", "defaults", "heartbeat") | section(
        agent.settings, "heartbeat"
    )
    steps = re.findall(r"([\d.]+) ?([smhd]?)", str(settings.get("every", "30m")).lower())
    seconds = sum(float(number) * _UNITS[unit or "m"] for number, unit in steps)
    every = timedelta(seconds=seconds or 1800)
    hours = section(settings, "activeHours")
    expression = _within(every, hours) if hours else None
    if hours and not expression:
        why = "they do not fit a cron expression, so it stays paused; set its times with `hestia cron edit`"
        yield LeftOut("the active hours of the job Heartbeat", why, profile=agent.profile)
    yield Job(
        f"heartbeat-{agent.id}",
        "Heartbeat",
        checklist.strip(),
        expression or every,
        modified(file),
        zone=_zone_of(claw, hours) if expression else "",
        paused=not (seconds and _has_heartbeat(claw, agent)) or bool(hours and not expression),
        deliver="inbox" if settings.get("target") == "none" else "origin",
        profile=agent.profile,
    )


def _has_heartbeat(claw: Claw, agent: Agent) -> bool:
    """Those with a heartbeat of their own, or else all if the defaults have one, or else the default agent."""
    if any(one.settings.get("heartbeat") for one in claw.agents):
        return bool(agent.settings.get("heartbeat"))
    return agent.profile == "default" or bool(section(claw.settings, "agents", "defaults", "heartbeat"))


def _within(every: timedelta, hours: Row) -> str | None:
    """A cron expression for that interval in the whole hours from `start` until `end`, which may be tomorrow's."""
    (first, past), (end, _) = (
        map(int, str(hours.get(key) or usual).split(":"))
        for key, usual in (("start", "0:0"), ("end", "24:0"))
    )
    first += bool(past)
    active = [(first + step) % 24 for step in range((end - first) % 24 or end - first)]
    minutes = round(every.total_seconds() / 60)
    if not (active and minutes) or (60 % minutes and minutes % 60):
        return None
    chosen = ",".join(map(str, sorted(active[:: max(minutes // 60, 1)])))
    return f"{f'*/{minutes}' if minutes < 60 else 0} {chosen} * * *"


def _zone_of(claw: Claw, hours: Row) -> str:
    users = claw.filled(section(claw.settings, "agents", "defaults").get("userTimezone"))
    zone = hours.get("timezone") or "user"
    return str({"user": users or claw.options.zone, "local": claw.options.zone}.get(zone, zone))


def _has_tasks(checklist: str) -> bool:
    """A new checklist has only headings, comments and a link to the manual."""
    rest = re.sub(r"(?s)<!--.*?-->", "", checklist)
    return bool(re.search(r"\w", re.sub(r"(?m)^\s*(#.*|```.*|- \[[^]]*\]\(/[^)]*\))$", "", rest)))
