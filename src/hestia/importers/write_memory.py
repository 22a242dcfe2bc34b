"""Notes, files, facts and skills."""

from pathlib import PurePosixPath

from msgspec.structs import replace

from hestia.core import skill_file
from hestia.core.labels import OUTSIDE, OWNER
from hestia.core.ports.notes import revise_note
from hestia.core.skills import BUILT_IN, SkillRecord
from hestia.importers import records, source
from hestia.importers.ledger import digest
from hestia.importers.place import BY, Place, safe_path, under
from hestia.lib.errors import Refused
from hestia.lib.text import File, clean, decode, shorten
from hestia.lib.words import fold
from hestia.memory import entries
from hestia.memory.entries import NOTES
from hestia.memory.facts.add import MAX_FACT_CHARS, Claim, draft, learn
from hestia.profiles.folders import write

_NEW_IDENTITY = (
    "Hestia takes the name and character of the imported SOUL.md. To have its own back, delete that file."
)


async def note(place: Place, found: records.Note) -> None:
    name, text = safe_path(clean(found.path)), clean(found.text)
    if not text.strip():
        return
    if name in NOTES.values() or name.startswith("lessons/"):
        await _join(place, replace(found, path=name, text=text))
        return
    if name != "SOUL.md" and not name.startswith("vault/"):
        raise Refused("Hestia has no place for a note of this name")
    notes, kind = place.app.store.notes, "identities" if name == "SOUL.md" else "notes"
    before = (await notes.read(name))[0]
    if verdict := await place.wants(kind, name, text, before if before.strip() else None):
        await notes.write(
            name=name,
            before=before,
            after=text,
            why=place.why,
            by=BY,
            label=OUTSIDE if found.outside else OWNER,
        )
        await place.brought(kind, name, text, verdict)
        if name == "SOUL.md" and _NEW_IDENTITY not in place.report.next:
            place.report.next.append(_NEW_IDENTITY)


async def _join(place: Place, found: records.Note) -> None:
    """Adds the entries that are new. Where there was no note, it arrives as it was written."""
    notes, name = place.app.store.notes, found.path
    offered = {fold(entry.text): entry.text for entry in entries.parse(found.text)}
    unmet = [key for key in offered if not await place.ledger.get("entry", name, key)]

    def missing(before: str) -> list[str]:
        present = {fold(entry.text) for entry in entries.parse(before)}
        return [offered[key] for key in unmet if key not in present]

    def joined(before: str) -> str:
        if not before.strip() and len(unmet) == len(offered):
            return found.text.rstrip("\n") + "\n"
        for text in missing(before):
            before = entries.added(before, text)
        return before

    new = len(missing("" if place.unmade else (await notes.read(name))[0]))
    if new and not place.dry:
        await revise_note(
            notes=notes,
            name=name,
            edit=joined,
            why=place.why,
            by=BY,
            label=OUTSIDE if found.outside else OWNER,
        )
    for key in unmet:
        await place.ledger.set(1, "entry", name, key)
    kind = "lessons" if name.startswith("lessons/") else "memory entries"
    place.count(kind, "new", new)
    place.count(kind, "known", len(offered) - new)


async def asset(place: Place, found: records.Asset) -> None:
    name = safe_path(clean(found.path))
    top, _, rest = name.partition("/")
    if top not in ("scripts", "vault") or "/." in name:
        raise Refused("it is hidden, or Hestia has no place for it")
    path = under(place.app.config.vault if top == "vault" else place.app.home.folder / top, rest)
    kind = "scripts" if top == "scripts" else "files"
    place.scripts.add(name)
    if verdict := await place.wants(
        kind, name, found.file.data, source.file(path).data if path.exists() else None
    ):
        write(path, found.file)
        await place.brought(kind, name, found.file.data, verdict)


async def fact(place: Place, found: records.Fact) -> None:
    text = clean(found.text).strip()
    if len(text) > MAX_FACT_CHARS:
        await note(place, records.Note(f"vault/imported/long facts/{digest(text):014x}.md", text + "\n"))
        return
    if await place.ledger.get("fact", fold(text)):
        place.count("facts", "known")
        return
    claim = Claim(text, entities=tuple(map(clean, found.entities)))
    new = draft(claim, "model", min(found.time, place.app.clock.now()), OWNER)
    # Each confirmation is worth 0.05 in the source, and below 0.3 it no longer recalled a fact by itself.
    confirmations = max(0, round((min(found.trust, 1) - 0.5) / 0.05))
    names = {fold(name): name for name in (*new.entities, *map(clean, found.tags), *new.entities)}
    new = replace(
        new, entities=tuple(names.values()), confirmations=confirmations, corrections=int(found.trust < 0.3)
    )
    known = not place.dry and (await learn(place.app, new)).change == "confirmed"
    await place.ledger.set(1, "fact", fold(text))
    place.count("facts", "known" if known else "new")


async def skill(place: Place, found: records.Skill) -> None:
    store, folder = place.app.store, "skills/" + safe_path(clean(found.folder))
    files = {safe_path(clean(name)): file for name, file in found.files.items()}
    main = next((file for name, file in files.items() if name.lower() == "skill.md"), None)
    if main is None:
        raise Refused("it has no SKILL.md")
    name = skill_file.parse(decode(main.data, "Its SKILL.md")[0], PurePosixPath(folder).name).name
    present = {} if place.unmade else await store.archive.files(folder)
    kind, record = "skills", SkillRecord(name, found.origin, found.created, found.pinned, place.report.source)
    if found.archived:
        kind = "archived skills"
        if not place.unmade and any(
            k.folder == folder and k.why == place.why for k in await store.archive.kept()
        ):
            place.count(kind, "known")
            return
        # A run that was cut short may have left it among the live ones.
        if _content(present) == _content(files) and not await place.ledger.get("skills", folder):
            present = {} if not await place.ledger.get(kind, folder) else present
    if not (present or place.unmade):
        for other in await store.skills.all():
            if other.name == name and other.folder not in (folder, BUILT_IN):
                raise Refused(f"Hestia has a skill named {shorten(name, 64)} already, in {other.folder}")
    if verdict := await place.wants(kind, folder, _content(files), _content(present) or None):
        if not (found.archived and await store.archive.files(folder)):
            await store.archive.change(folder, dict.fromkeys(present) | files, record, OWNER, place.why)
        if found.archived:
            await store.archive.put_away(folder, name, place.why)
        await place.brought(kind, folder, _content(files), verdict)


def _content(files: dict[str, File]) -> dict[str, int]:
    return {name: digest(file.data) for name, file in files.items()}
