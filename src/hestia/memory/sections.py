"""The parts of the system prompt that come from Markdown: identity, project files, the shared core and notes."""

from pathlib import Path

from msgspec.structs import replace

from hestia.agent.toolbox import for_this_session, usable
from hestia.app.actions import Context
from hestia.app.folders import absences
from hestia.core.labels import PRIVATE, Label
from hestia.core.stream import Notice
from hestia.lib.errors import FolderMissing, HestiaError, explain
from hestia.lib.text import clip, read_text
from hestia.memory import entries
from hestia.memory.entries import NOTES, unmarked
from hestia.memory.facts.events import dates_beside
from hestia.memory.notes import enabled, limit_of
from hestia.security.paths import label_of, readable

PROJECT_FILES = ("AGENTS.md", ".hestia.md", ".hermes.md", "CLAUDE.md", ".cursorrules")
MAX_FILE_CHARS = 20_000
SMALL_CHARS = 800
_TITLES = {"user": "# About the owner", "memory": "# Your notes"}


def _prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text(encoding="utf-8").strip()


async def identity(context: Context, small: bool) -> str:
    """The nearest project `SOUL.md`, else the profile's, else the one that Hestia comes with.

    It may tell of the owner, so a run that others read gets the profile's only if the policy shares it.
    """
    soul, own = "", context.grant.reads_core
    for path in project_files(context.folder, ("SOUL.md",))[-1:] if own else ():
        soul = await _project_text(context, path)
    if not soul and (own or "identity" in context.grant.shared):
        soul = await _note(context, "SOUL.md")
    if small:
        return clip(soul, SMALL_CHARS)  # Its own guidance says who it is.
    return clip(soul or _prompt("soul"), context.cap(MAX_FILE_CHARS, 64_000))


async def guidance(context: Context, small: bool) -> str:
    more = "guidance_public" if context.grant.public else "guidance_aired" if context.grant.aired else ""
    if small:
        return _prompt(more) if more else ""
    if "notes" in context.grant.writes and enabled(context.app):
        more = "guidance_memory"
    text = _prompt("guidance").replace("{folder}", str(context.folder))
    return f"{text}\n{for_this_session(context, _prompt(more))}".rstrip() if more else text


async def project(context: Context, small: bool) -> str:
    found: dict[str, Path] = {}
    for path in project_files(context.folder, PROJECT_FILES) if context.grant.reads_core else ():
        if text := await _project_text(context, path):
            found.setdefault(text, path)  # CLAUDE.md is often a link to AGENTS.md.
    limit = context.cap(min(MAX_FILE_CHARS, 2 * MAX_FILE_CHARS // max(1, len(found))), 100_000)
    limit = min(limit, SMALL_CHARS) if small else limit
    return "\n\n".join(f"# Project file {path}\n{clip(text, limit)}" for text, path in found.items())


async def core(context: Context, small: bool) -> str:
    """The vault's `core/`, which every run of every profile gets, unless others read it."""
    if not context.grant.reads_core:
        return ""
    try:
        names = await context.app.store.notes.names("vault/core")
    except FolderMissing:
        return ""  # It is said with each message.
    except (HestiaError, OSError) as error:
        return _skip(context, error)
    if not names:
        return ""
    from hestia.memory.vault.core import core_section

    limit = context.app.config.settings.vault.core_char_limit
    return await core_section(context, min(limit, SMALL_CHARS) if small else context.cap(limit, 16_000))


async def missing_folders(context: Context, message: str) -> str:
    """Travels with each message, since a disk can come and go while the prompt stays as it is."""
    missing = absences(context.app.config, "vault", "workspace") if context.grant.reads_core else []
    for one in missing:
        context.emit(Notice(str(one), "warning"))
    return "\n".join(
        f"[{one.problem} What it holds cannot be read or changed now. Say so where it matters.]"
        for one in missing
    )


async def notes(context: Context, small: bool) -> str:
    if "notes" not in context.grant.reads:
        return ""
    context.mark(PRIVATE)
    parts = []
    for target in enabled(context.app):
        limit = limit_of(context.app, target)
        every = await _own_entries(context, NOTES[target])
        room = context.cap(limit, 16_000)
        kept = entries.within(every, max(room, min(limit, SMALL_CHARS)) if small else room)
        lines, heading = ["Saved notes, in the owner's words:" if small else _TITLES[target]], ""
        dates = await dates_beside(context.app, [entry.text for entry in kept], small)
        for entry in kept:
            if entry.heading != heading:
                lines.append(heading := entry.heading)
            lines.append(entries.bullet(entry) + dates.get(entry.text, ""))
        if len(kept) < len(every) and not small:
            finds = " session_search finds them." if usable(context, "session_search") else ""
            lines.append(f"({len(every) - len(kept)} more entries are not shown.{finds})")
        if len(lines) > 1:
            parts.append("\n".join(lines))
    return "\n\n".join(parts)


async def _own_entries(context: Context, name: str) -> list[entries.Entry]:
    try:
        return unmarked(await context.app.store.notes.lines(name))
    except (HestiaError, OSError) as error:
        _skip(context, error)
        return []


def project_files(folder: Path, names: tuple[str, ...]) -> list[Path]:
    """Files of these names, in any letter case, from the git root down to the folder."""
    chain = [folder, *folder.parents]
    top = next((place for place, parent in enumerate(chain) if (parent / ".git").exists()), 0)
    order = [name.lower() for name in names]
    found: list[Path] = []
    for parent in reversed(chain[: top + 1]):
        try:
            here = [path for path in parent.iterdir() if path.name.lower() in order and path.is_file()]
        except OSError:
            continue
        found += sorted(here, key=lambda path: (order.index(path.name.lower()), path.name))
    return found


async def _project_text(context: Context, path: Path) -> str:
    try:
        # The name may be a hidden one above the working folder. Where a link of that name leads stays closed.
        named = str(path.parent.resolve() / path.name)
        path = readable(replace(context, revealed=(named,)), path)
        text = read_text(path)[0].strip()
    except (HestiaError, OSError) as error:
        return _skip(context, error)
    if text:
        # Like the identity, it is for every run in its folder.
        context.mark(Label((await label_of(context, [path])).source))
    return text


async def _note(context: Context, name: str) -> str:
    try:
        text, label = await context.app.store.notes.read(name)
    except (HestiaError, OSError) as error:
        return _skip(context, error)
    context.mark(Label(label.source))
    return text.strip()


def _skip(context: Context, error: Exception) -> str:
    cause = explain(error) if isinstance(error, OSError) else error
    context.emit(Notice(f"{cause} It is left out of the prompt.", "warning"))
    return ""
