"""A whole run and its report. Each step stands by itself, so a run that is killed is simply made again."""

from datetime import datetime

from msgspec import Struct

from hestia.app.actions import Context
from hestia.learning.curator.cursors import LAST, MOST_TRIES, STATE, TRIES
from hestia.learning.curator.skills import tend_skills
from hestia.learning.curator.state import Finding, Visit, number
from hestia.learning.curator.tidy import tidy
from hestia.lib.clock import local, spell
from hestia.lib.errors import Conflict, Refused
from hestia.lib.lock import Lock

_MOST_NOTICED = 30


class Report(Struct, frozen=True):
    time: datetime
    dry_run: bool
    findings: list[Finding]
    model_calls: int


def show_report(report: Report, title: str = "") -> str:
    titles = {
        "changed": "Would change" if report.dry_run else "Changed",
        "proposed": "Would ask you" if report.dry_run else "Waits for you",
        "noticed": "Noticed",
        "failed": "Left as it was, to be tried again",
    }
    title = title or f"The curator's {'dry run' if report.dry_run else 'run'}"
    lines = [f"# {title} of {spell(report.time)}"]
    for kind, heading in titles.items():
        found = [
            f"- {f.text}" + (f" `{f.command}`" if f.command else "")
            for f in report.findings
            if f.kind == kind
        ]
        if kind == "noticed" and len(found) > _MOST_NOTICED:
            found[_MOST_NOTICED:] = [f"- {len(found) - _MOST_NOTICED:,} more."]
        if found:
            lines += ["", f"## {heading}", *found]
    return "\n".join(
        [
            *lines,
            "",
            ("" if report.findings else "Nothing needs doing. ") + f"Model calls: {report.model_calls}.",
        ]
    )


async def state_of(context: Context) -> int:
    """Differs when anything that the curator looks at has changed, or the owner has used Hestia."""
    store = context.app.store
    files = [(await store.notes.survey(folder, False)).files for folder in ("skills", "memories", "lessons")]
    skills = [await store.skills.all(), await store.skills.records()]
    uses = {name: tally.uses for name, tally in (await store.skills.tallies()).items()}
    # Jobs run in an idle week too, so their sessions are no sign of life.
    chats = [chat.updated for chat in await store.log.recent(1, "cli")]
    return number([files, skills, uses, chats, (await store.facts.known()).revision])


async def curate(context: Context, dry: bool = False, with_model: bool = True) -> Report:
    app, visit = context.app, Visit(context, dry, with_model)
    if not (lock := Lock(app.home.run / f"{app.home.profile}.curator.lock")).acquire():
        raise Conflict("The curator is running already. `curator report` shows its result afterwards.")
    try:
        await app.store.archive.kept()  # Takes back a change that a kill cut short.
        for part in (tend_skills, tidy):
            try:
                await part(visit)
            except (Refused, Conflict) as error:
                visit.note("failed", str(error))
        report = Report(local(app.clock.now(), app.config.zone), dry, visit.findings, visit.calls)
        if not dry:
            await app.store.archive.file_report(show_report(report) + "\n")
        if not dry and with_model:
            cursors, failed = app.store.cursors, any(finding.kind == "failed" for finding in visit.findings)
            await cursors.set(STATE, 0 if failed or visit.unfinished else await state_of(context))
            await cursors.set(TRIES, ((await cursors.get(TRIES) or 0) + 1) % MOST_TRIES if failed else 0)
            await cursors.set(LAST, int(app.clock.now().timestamp()))
        return report
    finally:
        lock.release()
