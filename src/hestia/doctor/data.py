"""The folders that may be on other disks, and the backups."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from hestia.app.actions import Context
from hestia.app.folders import Absence, absence, absences
from hestia.backup.rotation import tallies
from hestia.core.ports.snapshots import backups_made
from hestia.doctor.findings import Finding, Step, setting
from hestia.lib.clock import local, spell

_BACK_UP = Step("Back up now", "It saves every profile in the backup folder.", "backup")


def _go_on_without(away: Absence) -> Step:
    about = "Mount its disk, put it back, or restore it. Only if it is lost, go on with an empty one."
    return Step("Go on without it", about, "backup.fresh", {"role": away.role})


async def folders(context: Context) -> AsyncIterator[Finding]:
    config = context.app.config
    missing = absences(config, "vault", "workspace")
    for one in missing:
        yield Finding("failed", one.problem, one.remedy, step=_go_on_without(one))
    if gone := [str(path) for name, path in config.shelves.items() if name != "vault" and not path.is_dir()]:
        yield Finding(
            "warning", f"These are missing: {', '.join(gone)}.", "Mount them, or change vault.folders."
        )
    if not missing and config.settings.vault.path and not config.vault.exists():
        text = f"The vault {config.vault} does not exist, and is made with the first note."
        yield Finding("warning", text, "If you meant a vault that you have, correct vault.path.")
    elif not missing and not gone:
        yield Finding("ok", "The vault and the workspace are where they were.")


async def backup(context: Context) -> AsyncIterator[Finding]:
    app, root = context.app, context.app.home.root
    every_days, made = app.config.settings.backup.every_days, backups_made(root)
    if away := absence(app.config, "backups"):
        yield Finding("failed", f"{away.problem} No backup is made.", away.remedy, step=_go_on_without(away))
    if not every_days:
        step = setting("Back up daily", "Hestia can make one each day.", "backup.every_days", "1")
        yield Finding(
            "warning", "Automatic backups are off.", "hestia config set backup.every_days 1", step=step
        )
    if not made:
        if not away:
            yield Finding("note", "No backup has been made yet.", "hestia backup", step=_BACK_UP)
        return
    time = datetime.fromtimestamp(made[-1].stat().st_mtime, UTC)
    text = f"The last backup was on {spell(local(time, app.config.zone))}: {made[-1]}."
    if every_days and app.clock.now() - time > timedelta(days=every_days + 1):
        remedy = "`hestia backup` makes one, or says why it cannot."
        yield Finding("warning", f"{text} A new one is overdue.", remedy, step=_BACK_UP)
    elif made[-1].stat().st_dev == root.stat().st_dev:
        remedy = "To outlive that disk: hestia config set backup.folder FOLDER"
        yield Finding("note", f"{text} It is on the home's own disk.", remedy)
    else:
        yield Finding("ok", text)
    for path, tally in tallies(root).items():
        if tally.held_for and path in map(str, made):
            text = f"{path} is kept past its time, since it holds {tally.held_for}."
            yield Finding("note", text, "Restore it if that was a loss, or else delete it.")
