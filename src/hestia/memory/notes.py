"""`MEMORY.md` and `USER.md`: the two notes that open every chat."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct

from hestia.app.actions import MODEL, App, Context, about, action, also
from hestia.app.arguments import example, require
from hestia.core.grants import Effect
from hestia.core.labels import PRIVATE
from hestia.core.ports.notes import NoteChange, revise_note
from hestia.core.stream import Notice
from hestia.lib.clock import local, spell
from hestia.lib.errors import Forbidden, NotFound, Refused
from hestia.lib.text import shorten
from hestia.lib.words import fold, plain
from hestia.memory import entries
from hestia.memory.entries import NOTES, Entry, Target
from hestia.memory.history import reverted

Verb = Literal["add", "replace", "remove", "list", "pin"]

MAX_ENTRY_CHARS = 10_000
_Named = Annotated[str, about("Its id, or words that only it holds.")]
_READS = (Effect("recall", "notes"),)
_WRITES = (Effect("remember", "notes"),)


class Remembered(Struct, frozen=True):
    id: str
    target: Target
    text: str


class Listed(Remembered, frozen=True, omit_defaults=True):
    guess: str = ""
    """Names its file's encoding, if that was guessed."""
    pinned: bool = False
    in_prompt: bool = True


class Receipt(Remembered, frozen=True):
    change: str


class Change(Struct, frozen=True):
    id: int
    time: datetime
    target: Target
    why: str
    by: str
    source: str
    before: str
    after: str
    undone: bool


def enabled(app: App) -> list[Target]:
    settings = app.config.settings.memory
    on: dict[Target, bool] = {"user": settings.user_profile_enabled, "memory": settings.memory_enabled}
    return [target for target in NOTES if on[target]]


def limit_of(app: App, target: Target) -> int:
    settings = app.config.settings.memory
    return settings.user_char_limit if target == "user" else settings.memory_char_limit


async def _loaded(app: App, target: Target) -> tuple[list[Entry], list[Entry]]:
    """The entries that may enter a prompt, and those of them that fit."""
    every = entries.unmarked(await app.store.notes.lines(NOTES[target]))
    return every, entries.within(every, limit_of(app, target))


async def tell_of_overflow(context: Context, target: Target, past: int, left: Sequence[Entry] = ()) -> None:
    """Says which entries have `left` the prompt, or how many are `past` the cap if they are more than last time."""
    known = past
    with suppress(Forbidden):  # A worker or a preview may not count, and has no owner to tell.
        cursors, name = context.app.store.cursors, f"notes.past.{target}"
        if past != (known := await cursors.get(name) or 0):
            await cursors.set(name, past)
    if len(left) == 1:
        what, id = f"“{shorten(left[0].text, 80)}” no longer fits", _id(target, left[0].text)
    elif left or past > known:
        what, id = f"{past} of the entries in {NOTES[target].rpartition('/')[2]} cannot fit", "ID"
    else:
        return
    begun = "/" if context.at_screen else f"{context.app.home.command} "
    context.emit(
        Notice(
            f"{what} in the prompt, and will come only with a message that matches. "
            f"To keep a note in every chat: {begun}memory pin {id}",
            "warning",  # A phone shows no other kind.
        )
    )


def _id(target: Target, text: str) -> str:
    return hashlib.sha256(f"{target}:{text}".encode()).hexdigest()[:8]


def _fold(text: str) -> str:
    return plain(text) or fold(text)


def _standing(entry: Listed) -> str:
    marks = ("pinned" if entry.pinned else "", "" if entry.in_prompt else "not in the prompt")
    return f"  [{', '.join(filter(None, marks))}]" if any(marks) else ""


def _show_entries(found: list[Listed]) -> str:
    lines = [f"{e.id}  {e.target:6}  " + e.text.replace("\n", "\n" + " " * 18) + _standing(e) for e in found]
    return "\n".join(lines) or "Nothing is saved yet. `/remember TEXT` in a chat saves something."


def _show_receipt(receipt: Receipt) -> str:
    return f"{receipt.change} ({NOTES[receipt.target].rpartition('/')[2]}, {receipt.id}): {receipt.text}"


def _show_changes(changes: list[Change]) -> str:
    lines = []
    for change in changes:
        marks = (", with outside text" if change.source == "outside" else "") + (
            " (undone)" if change.undone else ""
        )
        lines.append(
            f"{change.id}  {spell(change.time)}  {change.why} in {change.target}, by {change.by}{marks}"
        )
        for sign, text in (("-", change.before), ("+", change.after)):
            lines += [f"    {sign} {entry.text}" for entry in entries.parse(text)]
    return "\n".join(lines) or "Hestia has not changed the notes yet."


@action("memory.list", _READS, show=_show_entries)
async def list_entries(
    context: Context,
    *,
    target: Annotated[
        Target | None, about("Look only in USER.md (user), or only in MEMORY.md (memory).")
    ] = None,
) -> list[Listed]:
    """List what is remembered, and say which entries are pinned, or not in the prompt."""
    found = []
    for name in [target] if target else enabled(context.app):
        note, label = await context.app.store.notes.read(NOTES[name])
        context.mark(label | PRIVATE)
        guess = await context.app.store.notes.guess(NOTES[name])
        loaded = {entry.start for entry in (await _loaded(context.app, name))[1]}
        found += [
            Listed(_id(name, entry.text), name, entry.text, guess, entry.pinned, entry.start in loaded)
            for entry in entries.parse(note)
        ]
    return found


@action("memory.add", _WRITES, show=_show_receipt)
async def add(
    context: Context,
    text: str,
    *,
    target: Annotated[Target, about("user: about you. memory: anything else.")] = "memory",
) -> Receipt:
    """Save one entry."""
    text = _checked(text)

    def append(note: str) -> str:
        known = any(_fold(entry.text) == _fold(text) for entry in entries.parse(note))
        return note if known else entries.added(note, text)

    changed = await _revise(context, target, append, "add")
    return Receipt(_id(target, text), target, text, "Saved" if changed else "Already saved")


@action("memory.replace", _WRITES, show=_show_receipt)
async def replace(
    context: Context,
    old: str,
    new: str,
    *,
    target: Annotated[
        Target | None, about("Look only in USER.md (user), or only in MEMORY.md (memory).")
    ] = None,
) -> Receipt:
    """Change one entry. OLD is its id, or words in it, which NEW then takes the place of."""
    found = await _pick(context, old, target, "replace")
    new = _checked(new)
    text = new if old.strip() == found.id else _checked(entries.amended(found.text, old.strip(), new))
    changed = await _revise(
        context, found.target, lambda note: entries.replaced(note, _locate(note, found), text), "replace"
    )
    return Receipt(_id(found.target, text), found.target, text, "Changed" if changed else "No change")


@action("memory.remove", _WRITES, show=_show_receipt)
async def remove(
    context: Context,
    old: str,
    *,
    target: Annotated[
        Target | None, about("Look only in USER.md (user), or only in MEMORY.md (memory).")
    ] = None,
) -> Receipt:
    """Remove one entry. OLD is its id, or words that only it holds."""
    found = await _pick(context, old, target, "remove")
    lines = found.text.split("\n")
    # Words that name one item of a nested list remove that item, and not its parent and siblings.
    hits = [place for place, line in enumerate(lines) if entries.places(line, old)]
    item = hits[0] if len(hits) == 1 and hits[0] and re.match(r"\s*[-*+] ", lines[hits[0]]) else None

    def cut(note: str) -> str:
        entry = _locate(note, found)
        return entries.removed(note, Entry("", entry.start + item, entry.start + item + 1) if item else entry)

    await _revise(context, found.target, cut, "remove")
    return Receipt(found.id, found.target, lines[item].strip() if item else found.text, "Removed")


@action("memory.pin", _WRITES, show=_show_receipt)
async def pin(context: Context, entry: _Named) -> Receipt:
    """Keep an entry in every chat's prompt, however old it is."""
    return await _set_pin(context, entry, True)


@action("memory.unpin", _WRITES, show=_show_receipt)
async def unpin(context: Context, entry: _Named) -> Receipt:
    """Let a pinned entry leave the prompt when newer ones need its room."""
    return await _set_pin(context, entry, False)


async def _set_pin(context: Context, words: str, pinned: bool) -> Receipt:
    # Outside text elsewhere in the note must not mark this line, which would take it out of the prompt.
    found = await _pick(copy(context), words, None, "pin")
    every, _ = await _loaded(context.app, found.target)
    if context.label.marked or not any(entry.text == found.text for entry in every):
        raise Refused(
            "Outside text never enters the prompt, and this entry, or this chat, holds some. Nothing was changed."
        )
    context.mark(PRIVATE)

    def edit(note: str) -> str:
        after = entries.with_pin(note, _locate(note, found), pinned)
        pins = [entry for entry in entries.parse(after) if entry.pinned]
        if pinned and len(entries.within(pins, limit := limit_of(context.app, found.target))) < len(pins):
            raise Refused(
                f"The pinned entries would not fit in {limit:,} characters. Unpin one, or raise "
                f"memory.{found.target}_char_limit."
            )
        return after

    changed = await _revise(context, found.target, edit, "pin" if pinned else "unpin")
    return Receipt(
        found.id, found.target, found.text, ("Pinned" if pinned else "Unpinned") if changed else "No change"
    )


@action("memory.history", _READS, show=_show_changes)
async def history(context: Context, *, limit: Annotated[int, about("How many.", ge=1)] = 20) -> list[Change]:
    """List the changes that Hestia made to the notes, the latest first."""
    return [_change(context, c) for c in await context.app.store.notes.history(list(NOTES.values()), limit)]


@action("memory.undo", _WRITES, show=lambda change: "Undid " + _show_changes([change]))
async def undo(context: Context, id: int | None = None) -> Change:
    """Take back a change from `memory history`: by default the latest. Edits made since then stay."""
    changes = await context.app.store.notes.history(list(NOTES.values()), 10_000)
    change = next(
        (c for c in changes if not c.undone and (c.undoes is None if id is None else c.id == id)), None
    )
    if change is None:
        raise NotFound(
            f"There is no change{f' {id}' if id else ''} to undo. `hestia memory history` lists them."
        )
    shown = _change(context, change)
    await _revise(context, shown.target, lambda note: reverted(note, change), "undo", change.id)
    return shown


def _may_write(context: Context) -> bool:
    return "notes" in context.grant.writes and bool(enabled(context.app))


_NEEDS = {
    "add": ("content",),
    "replace": ("old_text", "content"),
    "remove": ("old_text",),
    "pin": ("old_text",),
}


def _tool_effects(context: Context, *, action: Verb, content: str, old_text: str) -> tuple[Effect, ...]:
    texts = {"content": content, "old_text": old_text}
    require("memory", action, **{name: texts[name] for name in _NEEDS.get(action, ())})
    return _READS if action == "list" else _WRITES


@action("memory", _tool_effects, callers=MODEL, offered=_may_write)
async def memory_tool(
    context: Context,
    action: Verb,
    target: Annotated[
        Target | None, about("user: who the owner is and what they like. memory: the rest.")
    ] = None,
    content: Annotated[
        str, about("The new entry, or the words to put for old_text"), also("text", "new_text")
    ] = "",
    old_text: Annotated[str, about("Words that pick one entry.")] = "",
) -> str:
    """Change the notes that open every later chat."""
    result = await _as_asked(context, action, target, content, old_text)
    guesses = [await context.app.store.notes.guess(NOTES[name]) for name in enabled(context.app)]
    return "\n".join([result, *filter(None, guesses)])


async def _as_asked(context: Context, action: str, target: Target | None, content: str, old_text: str) -> str:
    match action:
        case "add":
            on = enabled(context.app)
            return _show_receipt(await add(context, content, target=target if target in on else on[-1]))
        case "pin":
            return _show_receipt(await pin(context, old_text))
        case "replace" | "remove":
            try:
                if action == "remove":
                    return _show_receipt(await remove(context, old_text, target=target))
                return _show_receipt(await replace(context, old_text, content, target=target))
            except NotFound:
                from hestia.memory.facts.actions import correct_by_words

                # Neither the owner nor the model need know which of the two stores holds something.
                if told := await correct_by_words(context, old_text, content if action == "replace" else ""):
                    return told
                raise
    found = await list_entries(context)
    return _show_entries([entry for entry in found if target in (None, entry.target)])


def _checked(text: str) -> str:
    if len(text) > MAX_ENTRY_CHARS:
        raise Refused(f"An entry holds at most {MAX_ENTRY_CHARS:,} characters, and this has {len(text):,}.")
    text = "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text.replace("\0", ""))).strip()
    if not entries.parse(entries.added("", text)):
        raise Refused("There is nothing to save: the text is empty.")
    return text


async def _pick(context: Context, old: str, target: Target | None, action: str) -> Remembered:
    if not (wanted := _fold(old)):
        raise Refused("Say which entry: give its id, or words from it.")
    known = list(
        dict.fromkeys(await list_entries(context, target=target if context.caller != "model" else None))
    )
    found = [e for e in known if wanted in (e.id, _fold(e.text))] or [
        e for e in known if entries.places(e.text, old)
    ]
    found = [entry for entry in found if entry.target == target] or found
    if not found:
        raise NotFound(f"No entry holds {old!r}. {_nearest(context, old, known, action)}")
    if len(found) > 1:
        choices = "; ".join(f"{entry.id} ({shorten(entry.text, 50)})" for entry in found[:5])
        raise Refused(f"{len(found)} entries hold {old!r}. Give more words, or an id: {choices}")
    return found[0]


def _nearest(context: Context, old: str, known: list[Listed], action: str) -> str:
    if context.caller != "model":
        return "`hestia memory list` shows them all."
    from difflib import get_close_matches

    for near in get_close_matches(old, [entry.text for entry in known], n=1, cutoff=0.5):
        new = {"content": "…"} if action == "replace" else {}
        works = example("memory", action=action, old_text=near, **new)
        return f"Nothing was changed. If you mean {near!r}, call {works}."
    if action == "replace":
        works = example("memory", action="add", target="user", content="…")
        return f"Nothing was changed. To save something new: {works}."
    return "Nothing was changed."


def _locate(note: str, wanted: Remembered) -> Entry:
    for entry in entries.parse(note):
        if entry.text == wanted.text:
            return entry
    raise NotFound("That entry has just been changed by someone else. List the entries again.")


async def _revise(
    context: Context, target: Target, edit: Callable[[str], str], why: str, undoes: int | None = None
) -> bool:
    if target not in enabled(context.app):
        key = "user_profile_enabled" if target == "user" else "memory_enabled"
        raise Refused(f"That note is switched off. `hestia config set memory.{key} true` switches it on.")
    by = f"the model in session {context.session}" if context.caller == "model" else "you"
    _, before = await _loaded(context.app, target)
    changed = await revise_note(
        notes=context.app.store.notes,
        name=NOTES[target],
        edit=edit,
        why=why,
        by=by,
        label=context.label,
        undoes=undoes,
    )
    every, kept = await _loaded(context.app, target)
    gone = {entry.text for entry in before} - {entry.text for entry in kept}
    await tell_of_overflow(context, target, len(every) - len(kept), [e for e in every if e.text in gone])
    return changed


def _change(context: Context, change: NoteChange) -> Change:
    target = next(target for target, name in NOTES.items() if name == change.note)
    time = local(change.time, context.app.config.zone)
    return Change(
        id=change.id,
        time=time,
        target=target,
        why=change.why,
        by=change.by,
        source=change.label.source,
        before=change.before,
        after=change.after,
        undone=change.undone,
    )
