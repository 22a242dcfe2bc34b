"""`cron/jobs.json`. A job has no zone of its own: it has its profile's."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from hestia.importers import source
from hestia.importers.hermes.channels import THEIRS
from hestia.importers.hermes.folder import Folder, words
from hestia.importers.records import Job, LeftOut, Record
from hestia.lib.errors import Refused
from hestia.lib.timezones import find_zone, places

_NOT_KEPT = {
    "context_from": "a job reads only its own past runs",
    "enabled_toolsets": "toolsets have other names here; set them with `hestia cron edit --toolsets`",
    "attach_to_session": "its results do not join a conversation",
    "workdir": "jobs run in the workspace",
    "base_url": "name the server under `providers`, and the model with `hestia cron edit --model`",
}


def read(folder: Folder) -> Iterator[Record]:
    data = source.json_file(folder / "cron/jobs.json") or []
    for number, row in enumerate(data["jobs"] if isinstance(data, dict) else data, 1):
        name = (row.get("name") or row.get("id")) if isinstance(row, dict) else None
        yield from source.guarded(f"the job {name or number!r}", _job(folder, row))
    if any((folder / "cron/output").glob("*/*")):
        yield LeftOut(
            "cron/output and the list of past runs", "each run with a model comes as a session instead"
        )


def _job(folder: Folder, row: dict[str, Any]) -> Iterator[Record]:
    name = folder.zone or _zone_that_it_ran_in(row, folder.options.zone)
    if name != (folder.zone or folder.options.zone):
        yield LeftOut(
            f"the time zone of the job {row.get('name')!r}",
            f"Hermes stored only its offset, so it keeps its hour in {name}, with no summer time; "
            "give your zone with `hestia cron edit ID --tz ZONE`",
        )
    zone, repeat = find_zone(name), row.get("repeat") or {}
    when: str | timedelta | datetime | None
    match row.get("schedule"):
        case {"kind": "cron", "expr": expression}:
            when = str(expression)
        case {"kind": "interval", "minutes": minutes}:
            when = timedelta(minutes=float(minutes))
        case {"kind": "once", "run_at": time}:
            when = source.moment(time, zone)
        case _:
            when = None
    if when is None:
        raise Refused("its schedule is of an unknown form")
    if row.get("state") == "completed":
        raise Refused("it has finished")
    model, provider, script = row.get("model"), row.get("provider"), str(row.get("script") or "")
    prefix = f"{provider.removeprefix('custom:')}:" if provider and provider != "auto" else ""
    if PurePosixPath(script).is_absolute() or script.startswith("~"):
        script = script.partition("/scripts/")[2] or script
    yield Job(
        id=str(row["id"]),
        name=str(row.get("name") or ""),
        prompt=str(row.get("prompt") or ""),
        when=when,
        created=source.moment(row.get("created_at"), zone) or source.modified(folder / "cron/jobs.json"),
        zone=name,
        anchor=source.moment(row.get("next_run_at"), zone),
        times=int(repeat["times"]) - int(repeat.get("completed") or 0) if repeat.get("times") else None,
        paused=row.get("state") == "paused" or not row.get("enabled", True),
        deliver=_destinations(row),
        model=f"{prefix}{model}" if model else None,
        skills=words(row.get("skills") or row.get("skill")),
        script=script or None,
        no_model=bool(row.get("no_agent")),
    )
    for key, why in _NOT_KEPT.items():
        if row.get(key):
            yield LeftOut(f"{key} of the job {row.get('name')!r}", why)


def _zone_that_it_ran_in(row: dict[str, Any], here: str) -> str:
    """With no zone set, Hermes went by its machine's, which may not be this one's. Its times show the offset."""
    with suppress(ValueError, TypeError, AttributeError):
        due = datetime.fromisoformat(row.get("next_run_at") or row.get("last_run_at") or "")
        offset = due.utcoffset()
        if (
            offset is not None
            and row["schedule"].get("kind") == "cron"
            and offset != due.astimezone(find_zone(here)).utcoffset()
        ):
            hours, rest = divmod(offset, timedelta(hours=1))
            fitting = (
                name
                for name in sorted(places().values())
                if due.astimezone(find_zone(name)).utcoffset() == offset
            )
            return next(fitting, here) if rest else f"Etc/GMT{-hours:+}" if hours else "UTC"
    return here


def _destinations(row: dict[str, Any]) -> str:
    origin = row.get("origin") or {}
    chat = ":".join(str(origin[key]) for key in ("platform", "chat_id", "thread_id") if origin.get(key))
    named = [chat or "origin" if name == "origin" else name for name in words(row.get("deliver"))]
    if {"origin", "all"} & set(named):
        return "origin"
    ours = {theirs: name for name, theirs in THEIRS.items()} | {"whatsapp": "whatsapp-phone"}
    places = (name.partition(":") for name in named if name != "local")
    return ",".join(ours.get(kind, kind) + colon + rest for kind, colon, rest in places) or "inbox"
