"""Move in from Hermes or OpenClaw, or bring your chats from ChatGPT or Claude."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from hestia.app.actions import Context, Handler, about, action
from hestia.app.reach import require_whole_home
from hestia.config.config import Config
from hestia.core.grants import CONTROL
from hestia.importers import source
from hestia.importers.place import Report
from hestia.importers.readers import READERS, Reader
from hestia.importers.records import Options
from hestia.importers.release import Released, release
from hestia.importers.writer import Writer
from hestia.lib.encoding import SETTING_ADVICE, guesses
from hestia.lib.errors import DidYouMean, ModelError, NotFound, Refused
from hestia.lib.lock import Lock
from hestia.models.capabilities import is_local_network
from hestia.models.endpoints import endpoint
from hestia.models.references import resolve

_SHOWN = 60


def _counted(counts: dict[str, int]) -> str:
    def one(kind: str) -> str:
        return kind.removesuffix("ies") + "y" if kind.endswith("ies") else kind.removesuffix("s")

    return ", ".join(f"{number:,} {one(kind) if number == 1 else kind}" for kind, number in counts.items())


def show_report(report: Report) -> str:
    add, update = ("Would bring", "Would update") if report.dry_run else ("Brought", "Updated")
    lines = [f"{report.source}, at {report.path}", f"{add}: {_counted(report.added) or 'nothing new'}."]
    if report.updated:
        lines.append(f"{update}: {_counted(report.updated)}.")
    if report.known:
        lines.append(f"Brought before, or here anyway: {_counted(report.known)}.")
    if report.left_out:
        lines += ["", "Not carried over:"]
    several = len({item.profile for item in report.left_out}) > 1
    for item in report.left_out[:_SHOWN]:
        whose = f"{item.profile}: " if several else ""
        lines.append(f"  - {whose}{item.what}: {item.why}.")
    if (more := len(report.left_out) - _SHOWN) > 0:
        lines.append(f"  - and {more:,} more, which --json lists.")
    return "\n".join([*lines, *([""] if report.next else []), *report.next])


async def _pass(context: Context, reader: Reader, path: Path, dry_run: bool, secrets: bool) -> Report:
    report, app = Report(reader.label, str(path), dry_run), context.app
    with guesses() as guessed:
        found = reader.read(path, Options(str(Path.home()), app.config.zone.key))
        # What goes wrong before the first find is the path's fault, and is the command's error.
        if first := next(found, None):
            rest = source.guarded("the rest of the source", found)
            await Writer(context, report, secrets).run(find for part in ([first], rest) for find in part)
    if guessed:
        report.next += [*guessed.values(), SETTING_ADVICE]
    return report


async def bring(context: Context, name: str, given: str, dry_run: bool, yes: bool, secrets: bool) -> Report:
    require_whole_home(context)
    reader, home = READERS[name], context.app.home
    if not (path := context.folder / Path(given).expanduser() if given else reader.usual_home()):
        usual = f"There is no {reader.label} home at {reader.places[0]}. " if reader.places else ""
        raise NotFound(f"{usual}Name the folder or the file: hestia import {name} PATH")
    if not (path := path.resolve()).exists():
        raise NotFound(f"There is nothing at {path}.")
    if path == home.root.resolve() or (path / "hestia.db").exists():
        raise Refused(f"{path} is a home of Hestia's, not of {reader.label}.")
    if dry_run or not yes:
        plan = await _pass(context, reader, path, True, secrets)
        if dry_run:
            plan.next.append("This was a dry run, and nothing was changed.")
        if dry_run or not (plan.added or plan.updated):
            return plan
        hint = (
            "" if context.at_terminal else "Nothing was imported yet. To go ahead with this, add --yes.\n\n"
        )
        raise DidYouMean(hint + show_report(plan), {"yes": True}, "Import this?")
    if not (lock := Lock(home.run / "import.lock")).acquire():
        raise Refused("Another import is running. Wait for it to end.")
    try:
        report = await _pass(context, reader, path, False, secrets)
    finally:
        lock.release()
        context.app.daemon.wake()
    report.next += _about_the_models(context, report)
    if report.added.keys() & {"jobs", "cards", "channels"}:
        report.next.append(
            f"Jobs are paused, cards are held and channels are off, so that nothing runs twice. "
            f"Stop {reader.label}, then run: hestia import release"
        )
    return report


def _about_the_models(context: Context, report: Report) -> list[str]:
    """Each profile that came along may have a model of its own."""
    profiles, usual = context.app.profiles, _about_the_model(context.app.config)
    others: dict[str, list[str]] = {}
    for name in profiles.names() if "profiles" in report.added | report.updated | report.known else ():
        config = profiles.app(name).config
        for trouble in _about_the_model(config):
            if trouble not in usual:
                others.setdefault(trouble.replace(str(config.home.env), "its .env"), []).append(name)
    return usual + [f"For {', '.join(names)} (give -p NAME): {text}" for text, names in others.items()]


def _about_the_model(config: Config) -> list[str]:
    """As far as the settings tell. No request is made, since nobody has yet agreed to pay for one."""
    try:
        if not (wanted := resolve(None, config.settings)):
            return ["No model is set. Choose one with `hestia setup`."]
        if wanted.provider.name == "local" or wanted.provider.cloud:
            return []
        where = endpoint(wanted.provider, config, wanted.settings, wanted.section)
    except ModelError as error:
        return [f"The model will not answer yet. {error}"]
    has_a_key = where.authorization or where.signed_in or where.own_headers
    if not (has_a_key or is_local_network(urlsplit(where.base_url).hostname or "")):
        return [
            f"The model has no key for {where.address}, so it will hardly answer. "
            "Import again with --secrets, or run `hestia setup`."
        ]
    return []


def _declare(command: str, name: str, doc: str) -> Handler:
    async def run(
        context: Context,
        path: str = "",
        *,
        dry_run: Annotated[bool, about("Show the plan, and change nothing.")] = False,
        yes: Annotated[bool, about("Do not ask first.")] = False,
        secrets: Annotated[bool, about("Bring keys and tokens too.")] = False,
    ) -> Report:
        return await bring(context=context, name=name, given=path, dry_run=dry_run, yes=yes, secrets=secrets)

    run.__doc__ = doc
    return action(command, [CONTROL], callers=("cli", "api"), show=show_report)(run)


hermes = _declare("import.hermes", "hermes", "Bring a Hermes home, by default ~/.hermes. It is not changed.")
openclaw = _declare("import.openclaw", "openclaw", "Bring an OpenClaw home, by default ~/.openclaw.")
migrate = _declare("claw.migrate", "openclaw", "The same as `import openclaw`.")
chatgpt = _declare("import.chatgpt", "chatgpt", "Make a ChatGPT data export searchable history.")
claude = _declare("import.claude", "claude", "Make a Claude data export searchable history.")


def _show_released(done: Released) -> str:
    parts = {"Jobs resumed": done.jobs, "Cards released": done.cards, "Channels switched on": done.channels}
    lines = [f"{title}: {', '.join(names)}." for title, names in parts.items() if names]
    return "\n".join([*(lines or ["Nothing was released."]), *done.notes])


@action("import.release", [CONTROL], show=_show_released)
async def release_all(context: Context) -> Released:
    """Start the imported jobs, cards and channels of every profile. Stop the old system first."""
    return await release(context)
