"""Creating and changing the vault's notes, with history and undo."""

import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from hestia.app.actions import Context, about, action
from hestia.core.grants import Effect
from hestia.core.labels import PRIVATE
from hestia.core.ports.notes import NoteChange, revise_note
from hestia.lib.clock import local, spell
from hestia.lib.embeds import loading
from hestia.lib.errors import NotFound, Refused
from hestia.lib.markdown import fold, links_and_tags
from hestia.lib.properties import read_properties
from hestia.lib.text import MAX_NOTE_BYTES, clean, clip, split_lines
from hestia.memory.history import reverted
from hestia.memory.vault.find import bare, find, in_core, shown, span
from hestia.memory.vault.graph import look
from hestia.memory.vault.links import Resolver, title

_RECORD = Effect("record", "vault")
_UNFIT_NAME = re.compile(
    r'(?i)[\x00-\x1f\\:*?"<>|#^\[\]]|%%|^[. @]|[. ]$|^$|^(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)'
)


class Receipt(Struct, frozen=True):
    path: str
    change: str
    remarks: list[str]


class Change(Struct, frozen=True):
    id: int
    time: datetime
    path: str
    why: str
    by: str
    source: str
    before: str
    after: str
    undone: bool


def write_effects(context: Context, *, note: str) -> tuple[Effect, ...]:
    return (_RECORD, Effect("instruct", bare(note))) if in_core(note) else (_RECORD,)


def show_receipt(receipt: Receipt) -> str:
    return " ".join([f"{receipt.change} {receipt.path}.", *receipt.remarks])


def _show_changes(changes: list[Change]) -> str:
    lines = []
    for c in changes:
        marks = (", with outside text" if c.source == "outside" else "") + (" (undone)" if c.undone else "")
        lines.append(f"{c.id}  {spell(c.time)}  {c.why} in {c.path}, by {c.by}{marks}")
        for sign, text in (("-", c.before), ("+", c.after)):
            lines += [f"    {sign} {line}" for line in clip(text, 600).splitlines() if line.strip()]
    return "\n".join(lines) or "Hestia has changed nothing there."


def checked_path(note: str) -> str:
    """For a new note, without its ending."""
    path = unicodedata.normalize("NFC", re.sub(r"(?i)^vault/|\.md$", "", bare(note)))
    if any(_UNFIT_NAME.search(part) or len(part.encode()) > 200 for part in path.split("/")):
        raise Refused(
            f"{note[:100]!r} cannot name a note on every system. Give a path inside the vault, of names up to "
            '200 bytes, without \\ : * ? " < > | # ^ [ ] and with no dot or @ at their start.'
        )
    return path


@action("vault.create", write_effects, show=show_receipt)
async def create(context: Context, note: str, text: str = "") -> Receipt:
    """Make a note. NOTE is its title, or a path such as people/Title."""
    path = checked_path(note)
    survey = await look(context, parse=False)
    same = (file.path for file in survey.files if fold(file.path) == fold(f"{path}.md"))
    name, text = f"vault/{next(same, f'{path}.md')}", _checked(text).rstrip("\n") or f"# {title(path)}"

    def write(old: str) -> str:
        if old.strip() and old != f"{text}\n":
            raise Refused(f"{shown(name)} exists already. Read it, then edit it or append to it.")
        return f"{text}\n"

    return await revise(context=context, asked=note, name=name, write=write, why="create", done="Created")


@action("vault.append", write_effects, show=show_receipt)
async def append(context: Context, note: str, text: str) -> Receipt:
    """Add text at the end of a note, or of the section NOTE#Heading."""
    if not (text := _checked(text).rstrip("\n")).strip():
        raise Refused("There is nothing to add: the text is empty.")
    name, part = await find(context, note)

    def write(old: str) -> str:
        lines = split_lines(old)
        end = min(span(old, part)[1], len(lines)) if part else len(lines)
        while part and end and not lines[end - 1].strip():
            end -= 1
        head = "".join(lines[:end])
        return head + ("\n" if head[-1:] not in "\n" else "") + f"{text}\n" + "".join(lines[end:])

    return await revise(context=context, asked=note, name=name, write=write, why="append", done="Added to")


@action("vault.edit", write_effects, show=show_receipt)
async def edit(context: Context, note: str, old: str, new: str = "") -> Receipt:
    """Replace OLD, which the note must hold exactly once, with NEW."""
    old, new = _checked(old), _checked(new)
    if not old:
        raise Refused("Give the text to replace. To add text, append it.")
    name = (await find(context, note))[0]
    lines = await context.app.store.notes.lines(name)
    above = "".join(line for line, _ in lines).partition(old)[0].count("\n")
    # What is left of a marked line is still outside text.
    for _, label in lines[above : above + old.count("\n") + 1]:
        context.mark(label)

    def write(text: str) -> str:
        if (count := text.count(old)) != 1:
            remedy = "Give more of the text around it." if count else "Read the note, and copy it exactly."
            raise Refused(f"{shown(name)} holds that text {count} times. {remedy}")
        return text.replace(old, new)

    return await revise(context=context, asked=note, name=name, write=write, why="edit", done="Changed")


@action("vault.history", [Effect("recall", "vault")], show=_show_changes)
async def history(
    context: Context, note: str = "", *, limit: Annotated[int, about("How many.", ge=1, le=10_000)] = 20
) -> list[Change]:
    """List the changes that this profile made to the vault or to one note, the latest first."""
    notes = context.app.store.notes
    changes = await notes.history([(await find(context, note))[0] if note else "vault/"], limit)
    context.mark(PRIVATE | await notes.label(list({change.note for change in changes})))
    return [_change(context, change) for change in changes]


@action("vault.undo", [_RECORD], show=lambda change: "Undid " + _show_changes([change]))
async def undo(context: Context, id: int | None = None) -> Change:
    """Take back a change from `vault history`: by default the latest. Edits made since then stay."""
    notes = context.app.store.notes
    changes = await notes.history(["vault/"], 10_000)
    change = next((c for c in changes if not c.undone and (c.id == id if id else c.undoes is None)), None)
    if change is None:
        raise NotFound(
            f"There is no change{f' {id}' if id else ''} to undo. `hestia vault history` lists them."
        )
    await revise_note(
        notes=notes,
        name=change.note,
        edit=lambda note: reverted(note, change),
        why="undo",
        by="you",
        label=context.label,
        undoes=change.id,
    )
    return _change(context, change)


def _checked(text: str) -> str:
    if len(text) > MAX_NOTE_BYTES:
        raise Refused(f"The text is over {MAX_NOTE_BYTES // 2**20} MB, the limit for a note.")
    return re.sub(r"[\x00-\x08\x0e-\x1f]", "", re.sub(r"\r\n?", "\n", clean(text)))


async def revise(
    context: Context, asked: str, name: str, write: Callable[[str], str], why: str, done: str
) -> Receipt:
    if not name.lower().endswith(".md"):
        raise Refused(f"{shown(name)} is not a Markdown note, so it is not changed.")
    # The gate judged the name as it was given, and a title or an alias does not show where it leads.
    if context.caller == "model" and in_core(name) and not in_core(asked):
        raise Refused(f"That note is in the shared core. To change it, give its path: {shown(name)}")
    notes = context.app.store.notes
    by = f"the model in session {context.session}" if context.caller == "model" else "you"
    before = (await notes.read(name))[0]

    def checked(old: str) -> str:
        # Pieces that are harmless apart can join into an image, or lengthen the address of one.
        new = write(old)
        if context.caller == "model" and context.label.exposed and loading(new) - loading(old):
            raise Refused("With outside text at hand, a note's remote images cannot be added to or changed.")
        return new

    if not await revise_note(notes=notes, name=name, edit=checked, why=why, by=by, label=context.label):
        return Receipt(shown(name), "No change to", [])
    return Receipt(shown(name), done, await _remarks(context, name, before))


async def _remarks(context: Context, name: str, before: str) -> list[str]:
    """What the change left amiss: properties that cannot be read, and new links that lead nowhere."""
    after = (await context.app.store.notes.read(name))[0]
    old, new = (links_and_tags(text, read_properties(text))[0] for text in (before, after))
    problem = read_properties(after).problem
    remarks = [f"Its properties are ignored: {problem}."] if problem else []
    if guess := await context.app.store.notes.guess(name):
        remarks.append(guess)
    if added := sorted(set(new) - set(old)):
        resolver = Resolver(await look(context, parse=False))
        if missing := [f"[[{link}]]" for link in added if not resolver.resolve(link, shown(name))]:
            remarks.append(
                f"No note has the title {', '.join(missing[:5])}. Link an alias as [[Title|alias]]."
            )
    return remarks


def _change(context: Context, c: NoteChange) -> Change:
    context.mark(c.label)
    time = local(c.time, context.app.config.zone)
    return Change(
        id=c.id,
        time=time,
        path=shown(c.note),
        why=c.why,
        by=c.by,
        source=c.label.source,
        before=c.before,
        after=c.after,
        undone=c.undone,
    )
