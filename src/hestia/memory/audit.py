"""The state of every layer of memory, all of it measured, with the command that fixes each fault."""

import shlex
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hestia.agent.prompt import compose
from hestia.app.actions import Context, action
from hestia.core.grants import PERSONAL_LAYERS, Effect
from hestia.core.ports.search import IndexStats, Layer
from hestia.core.stream import Notice, StreamEvent, discard
from hestia.encoder.files import switched_off
from hestia.lib.clock import local
from hestia.lib.errors import HestiaError
from hestia.lib.text import any_case, shorten
from hestia.lib.words import plain
from hestia.memory import entries, sections
from hestia.memory.entries import NOTES, Target
from hestia.memory.facts.entities import held
from hestia.memory.facts.events import event_of
from hestia.memory.facts.review import ended_by_wording
from hestia.memory.facts.trust import USABLE, trust
from hestia.memory.notes import Remembered, enabled, list_entries
from hestia.memory.recall import note_entries
from hestia.memory.vault.core import core_files
from hestia.memory.vault.graph import vault_health

_DORMANT_DAYS = 30


class Fix(Struct, frozen=True):
    """A button that does what a problem's command does."""

    label: str
    action: str
    arguments: dict[str, str | int]


class Problem(Struct, frozen=True):
    kind: Literal[
        "broken",
        "stale",
        "unsure",
        "duplicate",
        "overflow",
        "untrusted",
        "skipped",
        "link",
        "missing",
    ]
    text: str
    command: str
    fixes: list[Fix] = []


class Row(Struct):
    layer: str
    path: str
    bytes: int = 0
    entries: int = 0
    prompt_chars: int = 0
    prompt_share: float = 0
    last_use: datetime | None = None
    state: Literal["active", "dormant", "broken"] = "dormant"
    problems: list[Problem] = []


def _show(rows: list[Row]) -> str:
    lines = [f"{'Layer':14}{'State':9}{'Entries':>8}{'Bytes':>12}{'Prompt':>8}  {'Last use':12}Path"]
    for row in rows:
        used = f"{row.last_use:%Y-%m-%d}" if row.last_use else "never"
        share = f"{row.prompt_share:.0%}" if row.prompt_chars else "-"
        lines.append(
            f"{row.layer:14}{row.state:9}{row.entries:8,}{row.bytes:12,}{share:>8}  {used:12}{row.path}"
        )
    for row in rows:
        lines += [f"\n{row.layer}, {p.kind}: {p.text}\n  {p.command}" for p in row.problems[:10]]
        if len(row.problems) > 10:
            lines.append(f"\n{row.layer}: {len(row.problems) - 10} more; --json lists them.")
    count = sum(len(row.problems) for row in rows)
    return "\n".join([*lines, f"\nThings to look at: {count:,}." if count else "\nNothing is wrong."])


@action("memory.audit", [Effect("recall", layer) for layer in PERSONAL_LAYERS], show=_show)
async def audit(context: Context) -> list[Row]:
    """Measure every layer: its size, its share of the prompt, its last use, and what is wrong in it."""
    app, quiet = context.app, replace(context, emit=discard)
    folder, database = app.home.folder, str(app.home.root / "hestia.db")
    rows: dict[str, Row] = {}

    async def measure(layer: str, path: object, fill: Callable[[Context, Row], Awaitable[None]]) -> None:
        rows[layer] = row = Row(layer, str(path))
        try:
            await fill(quiet, row)
        except (HestiaError, OSError) as error:
            row.problems.append(Problem("broken", str(error), _edit(row.path)))

    await measure("identity", any_case(folder, "SOUL.md"), _identity)
    for target, name in NOTES.items():
        await measure(target, folder / name, _notes)
    await measure("core", app.config.vault / "core", _core)
    await measure("project", context.folder, _project)
    await measure("facts", database, _facts)
    await measure("vault", app.config.vault, _vault)
    await measure("lessons", folder / "lessons", _folder)
    await measure("skills", folder / "skills", _folder)
    for layer, (count, size) in (await app.store.log.sizes()).items():
        rows[layer] = Row(layer, database, size, count)
    await _duplicates(quiet, rows)
    await _searched(context, rows)

    opened = await compose(replace(quiet, caller="model"), small=False)
    total = len(opened.system) + len(msgspec.json.encode(opened.tools))
    latest = await app.store.log.recent(1, "cli")
    # A layer of the log is in use when it is written, not only when it is searched.
    for row, sessions in (
        (rows["conversations"], latest),
        (rows["jobs"], await app.store.log.recent(1, "cron")),
    ):
        row.last_use = max(
            filter(None, [row.last_use, *(session.updated for session in sessions)]), default=None
        )
    for row in rows.values():
        row.prompt_share = round(row.prompt_chars / total, 3)
        uses = [
            time
            for time in (row.last_use, latest[0].updated if latest and row.prompt_chars else None)
            if time
        ]
        row.last_use = local(max(uses), app.config.zone) if uses else None
        recent = row.last_use is not None and (app.clock.now() - row.last_use).days < _DORMANT_DAYS
        broken = any(problem.kind == "broken" for problem in row.problems)
        row.state = (
            "broken" if broken else "active" if row.prompt_chars or (row.entries and recent) else "dormant"
        )
    return list(rows.values())


def _edit(path: object) -> str:
    return f"$EDITOR {shlex.quote(str(path))}"


def _overflow(told: str, key: str, needed: int) -> Problem:
    fix = Fix("Raise the cap", "config.set", {"key": key, "value": str(needed)})
    return Problem("overflow", told, f"hestia config set {key} {needed}", [fix])


def _to_remove(kind: Literal["stale", "duplicate"], told: str, id: str) -> Problem:
    return Problem(kind, told, f"hestia memory remove {id}", [Fix("Remove it", "memory.remove", {"old": id})])


def _withheld(path: object, lines: int) -> Problem:
    told = f"{path} holds {lines} line(s) of outside text, which stay out of the prompt. To let them in, read it, then:"
    return Problem("untrusted", told, f"hestia files vouch {shlex.quote(str(path))}")


async def _identity(context: Context, row: Row) -> None:
    row.prompt_chars = len(await sections.identity(context, False))
    text = (await context.app.store.notes.read("SOUL.md"))[0]
    row.bytes, row.entries = len(text.encode()), int(bool(text.strip()))


async def _notes(context: Context, row: Row) -> None:
    target: Target = "user" if row.layer == "user" else "memory"
    key, app = f"memory.{target}_char_limit", context.app
    lines = await app.store.notes.lines(NOTES[target])
    text, every = "".join(line for line, _ in lines), entries.unmarked(lines)
    limit = getattr(app.config.settings.memory, key.partition(".")[2])
    kept = entries.within(every, limit) if target in enabled(app) else []
    row.bytes, row.entries, row.prompt_chars = (
        len(text.encode()),
        len(entries.parse(text)),
        sum(len(e.text) + 3 for e in kept),
    )
    if target in enabled(app) and len(kept) < len(every):
        told = f"{len(every) - len(kept)} entries are past the cap, and come only where they match."
        row.problems.append(_overflow(told, key, len(text) + 3 * len(every)))
    if withheld := sum(label.marked for _, label in lines):
        row.problems.append(_withheld(row.path, withheld))
    today = app.clock.now().astimezone(app.config.zone).date()
    for entry in await list_entries(context, target=target):
        event = await event_of(app, entry.text)
        if event and not event.yearly and event.day < today:
            told = f"“{shorten(entry.text, 80)}” speaks of a day that has passed."
            row.problems.append(_to_remove("stale", told, entry.id))


async def _core(context: Context, row: Row) -> None:
    files = await core_files(context)
    row.entries, row.prompt_chars = len(files), sum(file.shown for file in files)
    row.bytes = sum(f.size for f in (await context.app.store.notes.survey("vault/core", False)).files)
    row.problems += [
        Problem("broken", f.problem, _edit(context.app.config.vault / f.path)) for f in files if f.problem
    ]
    row.problems += [_withheld(context.app.config.vault / f.path, f.withheld) for f in files if f.withheld]
    if cut := sum(file.chars - file.shown for file in files):
        needed = sum(f.chars + len(f.path) + 6 for f in files)
        row.problems.append(
            _overflow(f"{cut:,} characters are past the cap.", "vault.core_char_limit", needed)
        )


async def _project(context: Context, row: Row) -> None:
    def note(event: StreamEvent) -> None:
        if isinstance(event, Notice):
            row.problems.append(Problem("broken", event.text, _edit(row.path)))

    files = sections.project_files(context.folder, sections.PROJECT_FILES)
    row.entries, row.bytes = len(files), sum(path.stat().st_size for path in files)
    row.prompt_chars = len(await sections.project(replace(context, emit=note), False))


async def _facts(context: Context, row: Row) -> None:
    facts = await held(context)
    row.entries, row.bytes = len(facts), sum(len(fact.text.encode()) for fact in facts)
    row.last_use = max((fact.used for fact in facts if fact.used), default=None)
    for message in await context.app.store.facts.skipped():
        if (context.app.clock.now() - message.time).days < _DORMANT_DAYS:
            told = f"The model could not take facts from “{shorten(message.text, 80)}” (session {message.session})."
            row.problems.append(Problem("skipped", told, "hestia facts add CLAIM"))
    for old, new in await ended_by_wording(context.app):
        told = f"“{old.text}” was ended by the wording of “{new.text}”. If it still holds:"
        fixes = [Fix("Bring it back", "facts.restore", {"id": old.id})]
        row.problems.append(Problem("unsure", told, f"hestia facts restore {old.id}", fixes))
    for fact in facts:
        command = f"hestia facts confirm {fact.id}, or: hestia facts correct {fact.id}"
        fixes = [
            Fix("Confirm", "facts.confirm", {"id": fact.id}),
            Fix("Withdraw", "facts.correct", {"id": fact.id}),
        ]
        if fact.label.marked:
            row.problems.append(
                Problem("untrusted", f"“{fact.text}” came with outside text.", command, fixes)
            )
        elif trust(fact, context.app.clock.now()) < USABLE:
            row.problems.append(
                Problem("stale", f"“{fact.text}” is too old or doubtful to be used.", command, fixes)
            )


async def _vault(context: Context, row: Row) -> None:
    health = await vault_health(context)
    row.entries, row.bytes = health.notes, health.bytes
    row.problems += [
        Problem("broken", f"{s.path}: {s.reason}", _edit(f"{row.path}/{s.path}")) for s in health.skipped
    ]
    for link in health.unresolved:
        told = f"{link.source} links to {link.target}, which does not exist."
        fixes = [Fix("Make the note", "vault.create", {"note": link.target})]
        row.problems.append(Problem("link", told, f"hestia vault create {shlex.quote(link.target)}", fixes))


async def _folder(context: Context, row: Row) -> None:
    survey = await context.app.store.notes.survey(row.layer, False)
    counted = [
        file for file in survey.files if row.layer != "skills" or file.path.lower().endswith("skill.md")
    ]
    row.entries, row.bytes = len(counted), sum(file.size for file in survey.files)
    row.problems += [
        Problem("broken", f"{p}: {why}", _edit(f"{row.path}/{p}")) for p, why in survey.skipped.items()
    ]


async def _searched(context: Context, rows: dict[str, Row]) -> None:
    """Adds the index, and what it knows of when each layer was last found."""
    rows["index"] = index = Row("index", str(context.app.home.root / "index.db"))
    try:
        stats: IndexStats = await context.app.store.search.stats(
            (await note_entries(context))[0], context.emit
        )
    except HestiaError as error:
        index.problems.append(Problem("broken", str(error), "hestia recall --rebuild"))
        return
    index.bytes, index.entries = stats.bytes, sum(layer.items for layer in stats.layers.values())
    index.last_use = max((layer.last_hit for layer in stats.layers.values() if layer.last_hit), default=None)
    if not stats.embeddings and context.app.config.settings.memory.encoder and not switched_off():
        from hestia.models.embedded.encoder import why_absent

        told = f"Search uses keywords alone, without the encoder. {why_absent() or 'It does not load.'}"
        index.problems.append(
            Problem("missing", told, "hestia memory index", [Fix("Fetch the encoder", "memory.index", {})])
        )
    layer: Layer
    for layer, found in stats.layers.items():
        if row := rows.get(layer):
            row.last_use = max(filter(None, (row.last_use, found.last_hit)), default=None)
            for file in found.skipped:
                path = file.name.partition("/")[2]
                if not any(path in problem.text for problem in row.problems):
                    row.problems.append(
                        Problem("broken", f"{path}: {file.reason}", _edit(f"{row.path}/{path}"))
                    )


async def _duplicates(context: Context, rows: dict[str, Row]) -> None:
    firsts: dict[str, Remembered] = {}
    for target in (target for target in enabled(context.app) if rows[target].entries):
        for entry in await list_entries(context, target=target):
            if (first := firsts.setdefault(plain(entry.text), entry)) is not entry:
                told = f"“{shorten(first.text, 80)}” and “{shorten(entry.text, 80)}” say the same."
                rows[first.target].problems.append(_to_remove("duplicate", told, entry.id))
