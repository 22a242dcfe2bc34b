"""A whole run and its report. It keeps its place after each batch, so one that is killed loses nothing."""

import asyncio
from pathlib import Path

from hestia.app.actions import App, Context
from hestia.core.labels import PRIVATE
from hestia.core.tasks import Notification
from hestia.learning.consolidation import sources
from hestia.learning.consolidation.promotion import promote_and_demote
from hestia.learning.consolidation.writing import Batch, outdate_unsupported
from hestia.learning.curator.run import Report, show_report
from hestia.learning.curator.state import Visit
from hestia.learning.curator.tidy import tidy
from hestia.lib.clock import local
from hestia.lib.errors import Conflict, HestiaError
from hestia.lib.lock import Lock
from hestia.lib.text import replace_file, shorten
from hestia.memory.pages import read_pages

DAYS = 35
"""Older messages, such as years of imported ones, are read only when the owner asks."""
_BATCH_CHARS = 8000
_TRIES, _FAILURES = 3, "consolidation failures"
_MOST_ASKED = 5
_FOR_TIDYING = 2


def report_file(app: App) -> Path:
    return app.home.folder / "archive" / "reports" / "consolidation.txt"


def show(report: Report) -> str:
    return show_report(report, "Consolidation")


async def consolidate(context: Context, *, days: int = 0, calls: int = 0, quietly: bool = False) -> Report:
    """With `quietly`, a night on which nothing happened leaves the last report in place."""
    app = context.app
    context.mark(PRIVATE)
    if not (lock := Lock(app.home.run / f"{app.home.profile}.consolidation.lock")).acquire():
        raise Conflict("Consolidation is running already. `memory report` shows its result afterwards.")
    try:
        most = calls or app.config.settings.consolidation.max_calls
        visit = Visit(context, dry=False, with_model=True, purpose="consolidation", most_calls=most)
        visit.contradictions = []
        if days:
            await app.store.cursors.set(sources.READ_TO, 0)
        try:
            if await _keep_pages(visit, days or DAYS):
                visit.most_calls = 0 if (await visit.model()).small else min(most, visit.calls + _FOR_TIDYING)
                await tidy(visit)
        except HestiaError as error:
            visit.note("failed", str(error))
        await promote_and_demote(visit)
        await _ask_the_owner(visit, visit.contradictions)
        report = Report(local(app.clock.now(), app.config.zone), False, visit.findings, visit.calls)
        if report.findings or report.model_calls or not quietly:
            await asyncio.to_thread(replace_file, report_file(app), f"{show(report)}\n".encode(), 0o600)
        return report
    finally:
        lock.release()


async def _keep_pages(visit: Visit, days: int) -> bool:
    """Returns whether there was anything new."""
    cursors, holding = visit.app.store.cursors, await sources.notes_and_facts(visit)
    await outdate_unsupported(visit, {source.block for source in holding})
    standing = await sources.unread(visit, holding)
    if not standing and not await sources.messages(visit, days, _BATCH_CHARS):
        return False
    model = await visit.model()
    room = min(_BATCH_CHARS, model.context_length // 2)
    while batch := await sources.messages(visit, days, room) or sources.within(standing, room):
        if visit.calls >= visit.most_calls:
            visit.note("noticed", "More is left for the next run, which consolidation.max_calls limits.")
            break
        known = await read_pages(visit.app)
        cited = {block for page in known for line in page.lines for _, block in line.citations}
        new, calls = [source for source in batch if source.block not in cited], visit.calls
        if new and not await Batch(visit, new, known, room).run(model.small):
            if not visit.can_ask:
                break
            # Sources that the model can never read must not hold up all later ones.
            failures = (await cursors.get(_FAILURES) or 0) + 1
            await cursors.set(_FAILURES, failures)
            if failures < _TRIES and visit.calls > calls:
                break
            visit.note("noticed", f"Passed over {len(new)} sources that the model could not read.")
        await cursors.set(_FAILURES, 0)
        await sources.mark_read(visit, batch)
        standing = [source for source in standing if source not in batch]
    return True


async def _ask_the_owner(visit: Visit, pairs: list[tuple[str, str]]) -> None:
    """One question for the whole night, and never the same pair twice."""
    new = [pair for pair in dict.fromkeys(pairs) if not await visit.seen("asked", sorted(pair))]
    lines = [f"“{shorten(one, 200)}” or “{shorten(other, 200)}”?" for one, other in new]
    if not lines:
        return
    text = "\n".join(f"- {line}" for line in lines[:_MOST_ASKED])
    more = f"\n`memory report` has {len(lines) - _MOST_ASKED} more." if lines[_MOST_ASKED:] else ""
    text = f"My memory holds both, and I have kept both. Tell me which is right.\n{text}{more}"
    await visit.app.store.inbox.add(Notification("Which is right?", text, PRIVATE))
    for pair, line in zip(new, lines, strict=True):
        await visit.settle("asked", sorted(pair))
        visit.note("proposed", f"Which is right: {line}")
