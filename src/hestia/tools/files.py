"""The model's tools for one file: read it, write it, or replace a part of it."""

import asyncio
import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from hestia.app.actions import MODEL, UNLISTED, Context, about, action, also
from hestia.app.arguments import example
from hestia.core.grants import Effect
from hestia.core.labels import OUTSIDE
from hestia.lib.encoding import CannotHold
from hestia.lib.errors import Conflict, NotFound, Refused
from hestia.lib.masks import mask_in
from hestia.lib.text import clean, replace_file
from hestia.security.instructions import write_effects
from hestia.security.limits import limits
from hestia.security.opening import open_file
from hestia.security.paths import audience_of, label_of, read_effects, readable, trusted, writable
from hestia.security.zones import children
from hestia.tools.documents.kinds import document_kind
from hestia.tools.editing import MAX_BYTES, Mismatch, appended, patched, rewritten
from hestia.tools.reading import BLOCK_BYTES, PAGE_CHARACTERS, Blocks, guess_remark, page

_replacing = threading.Lock()
FilePath = Annotated[str, also("file", "filename")]
Encoding = Annotated[str, UNLISTED, also("charset")]


def _reads(ctx: Context, *, path: str) -> tuple[Effect, ...]:
    return read_effects(ctx, path)


def _writes(ctx: Context, *, path: str) -> tuple[Effect, ...]:
    return write_effects(ctx, path)


@action("read_file", _reads, callers=MODEL)
async def read_file(
    ctx: Context,
    path: FilePath,
    offset: Annotated[int, about("First line", ge=0), also("start_line")] = 1,
    limit: Annotated[int, about("", ge=1)] = 500,
    column: Annotated[int, about("First character of a long line", ge=0), UNLISTED] = 1,
    encoding: Encoding = "",
) -> str:
    """Read a text, PDF, Office, EPUB or mail file, as `number|text` lines."""
    # Models also count from 0.
    return await text_of(ctx, path, max(offset, 1), min(limit, 2000), max(column, 1), encoding=encoding)


async def text_of(
    ctx: Context,
    path: str,
    offset: int,
    limit: int,
    column: int = 1,
    room: int = PAGE_CHARACTERS,
    encoding: str = "",
) -> str:
    """One page of a file or a document. It marks the context."""
    real, place = readable(ctx, path), (offset, limit, column, room)
    try:
        file, size = open_file(real)
    except FileNotFoundError:
        raise missing(ctx, path, real) from None
    with file:
        if kind := document_kind(file, real.name):
            # The reason why one cannot be read may quote it.
            ctx.mark(await label_of(ctx, [real]))
            from hestia.tools.documents.reading import document_page

            return await document_page(ctx, real, kind, path, place)
        request = (file, size, path, *place, encoding)
        text = page(*request) if size <= BLOCK_BYTES else await asyncio.to_thread(page, *request)
        if real.suffix.lower() in (".csv", ".tsv") and offset == column == 1:
            from hestia.tools.tables import layout

            file.seek(0)
            start = next(iter(Blocks(file, size, path, encoding)))
            remark = await asyncio.to_thread(layout, start, size <= BLOCK_BYTES)
            text = f"{text}\n{remark}" if remark else text
    ctx.mark(await label_of(ctx, [real]))
    return text


@action("write_file", _writes, callers=MODEL)
async def write_file(
    ctx: Context,
    path: FilePath,
    content: Annotated[str, also("text", "data")],
    append: Annotated[bool, about("Add at the end")] = False,
    encoding: Encoding = "",
) -> str:
    """Create or replace a text file. To change a part, use patch."""
    real = writable(ctx, path)
    if path.endswith(("/", os.sep)):
        raise Refused(f"{path} names a folder. Give the path of a file.")
    if len(content) > MAX_BYTES:
        raise Refused(f"The content is over the limit of {MAX_BYTES // 2**20} MB.")
    old = content_of(real)
    if old and (kind := document_kind(io.BytesIO(old), real.name)) not in (None, "mail"):
        raise Refused(f"{path} is a {kind} document, which plain text would ruin. Write to another file.")
    with _advising():
        new, form = await asyncio.to_thread(
            appended if append else rewritten, old, path, clean(content), encoding
        )
    if new == old:
        ctx.mark(audience_of(ctx, [real]))
        return f"No change: {path} already holds this content."
    await replace_content(ctx, real, old, new)
    remark = ""
    if (mask := mask_in(content)) and mask.encode() in new:
        remark += f" It holds the mask {mask}, not the value, which only the owner can put there."
    done = "Created" if old is None else "Added to" if append else "Wrote"
    return (
        f"{done} {path} ({'now ' if append and old else ''}{len(new):,} bytes).{remark}{guess_remark(form)}"
    )


@action("patch", _writes, callers=MODEL)
async def patch(
    ctx: Context,
    path: FilePath,
    old_string: Annotated[str, about("Exact text, without line numbers"), also("find", "search")],
    new_string: Annotated[str, also("replace", "replacement")],
    replace_all: bool = False,
    encoding: Encoding = "",
) -> str:
    """Replace text in a file. old_string must match once, unless replace_all."""
    real = writable(ctx, path)
    if not old_string:
        works = example("patch", path=path, old_string="LAST LINE", new_string="LAST LINE\nNEW LINE")
        raise Refused(
            f"old_string is empty. To add to a file, repeat a line of it: {works}. write_file makes a new one."
        )
    if new_string == "…" and any(map(str.isalnum, old_string)):  # As copied from an error's example.
        raise Refused("new_string is only the example's placeholder. Give the new text in its place.")
    old = content_of(real)
    if old is None:
        raise missing(ctx, path, real)
    ctx.mark(audience_of(ctx, [real]))
    try:
        with _advising():
            change = (old_string, clean(new_string), replace_all, encoding)
            new, form, where = await asyncio.to_thread(patched, old, path, *change)
    except Mismatch:
        ctx.mark(await label_of(ctx, [real]))
        raise
    if new == old:
        return f"No change: old_string and new_string are the same in {path}."
    await replace_content(ctx, real, old, new)
    return f"Patched {path} {where}.{guess_remark(form)}"


@contextmanager
def _advising() -> Iterator[None]:
    try:
        yield
    except CannotHold as error:
        raise Refused(
            f'{error} If the owner wants that, give write_file the whole text and encoding="utf-8". '
            "If the file is really in another encoding, name that in this call's encoding."
        ) from None


def missing(ctx: Context, path: str, real: Path) -> NotFound:
    """Says that a path does not exist, and names its neighbours with a near name."""
    from difflib import get_close_matches

    zones = limits(ctx)
    names = {p.name.lower(): p for p in children(real.parent)[:2000] if zones.of(p).access != "none"}
    near = [names[name] for name in get_close_matches(real.name.lower(), names, n=3, cutoff=0.7)]
    if not near:
        works = example("search_files", pattern=clean(real.stem), target="files")
        return NotFound(f"{path} does not exist. Look for it with {works}.")
    ctx.mark(audience_of(ctx, near))
    if not trusted(ctx, real.parent):
        ctx.mark(OUTSIDE)
    return NotFound(clean(f"{path} does not exist. Did you mean {' or '.join(p.name for p in near)}?"))


def content_of(real: Path) -> bytes | None:
    try:
        file, size = open_file(real)
    except FileNotFoundError:
        return None
    with file:
        if size > MAX_BYTES:
            raise Refused(
                f"{real} is {size / 2**20:,.0f} MB, and the file tools change files of up to "
                f"{MAX_BYTES // 2**20} MB. Change it in the terminal."
            )
        return file.read()


async def replace_content(ctx: Context, real: Path, old: bytes | None, new: bytes) -> None:
    """Writes the new content, and keeps the old in the trash."""
    from hestia.security.undo.recorder import Recorder
    from hestia.security.undo.recording import recorded, replace_with

    # Renaming over a file needs no right to the file itself.
    if old is not None and not os.access(real, os.W_OK):
        raise Refused(f"{real} is read-only. Its owner must allow writing first.")
    await ctx.app.store.files.writing(clean(str(real)), old is None, ctx.label)

    def replace(recorder: Recorder) -> None:
        with _replacing:
            if writable(ctx, real) != real or content_of(real) != old:
                raise Conflict(f"Something else changed {real} just now. Read it again.")
            replace_with(recorder, real, lambda: replace_file(real, new))

    await recorded(ctx, replace)
