"""Text from a file of any size, and one page of it."""

import io
import time
from collections.abc import Iterator
from typing import BinaryIO

from hestia.lib.encoding import UNREADABLE, Form, Stream
from hestia.lib.errors import Refused
from hestia.lib.masks import Pieces
from hestia.lib.text import decode

BLOCK_BYTES = 2**20
PAGE_CHARACTERS = 20_000
SKIP_SECONDS = 20


class Blocks:
    """A file's text with plain line ends, a block at a time. A file of one block comes whole."""

    def __init__(self, file: BinaryIO, size: int, name: str, encoding: str = "") -> None:
        self._file, self._size, self._encoding = file, size, encoding
        self._stream = Stream(name, encoding)

    @property
    def form(self) -> Form:
        """That of what has been read so far."""
        return self._stream.form

    def __iter__(self) -> Iterator[str]:
        if self._size <= BLOCK_BYTES:
            data = self._file.read(self._size or BLOCK_BYTES)
            text, self._stream.form = decode(data, self.form.name, self._encoding)
            yield text
            return
        ends = io.IncrementalNewlineDecoder(None, translate=True)
        yield from map(ends.decode, self._stream.read(iter(lambda: self._file.read(BLOCK_BYTES), b"")))
        yield ends.decode("", final=True)


def guess_remark(form: Form) -> str:
    """Names a guessed encoding, and teaches the argument that the tools' schemas leave out."""
    advice = (
        'If letters look wrong, give read_file, patch and write_file the right one, as in encoding="koi8-r".'
    )
    return f"\n[{form.guess} {advice}]" if form.guessed else ""


def page(
    file: BinaryIO,
    size: int,
    name: str,
    offset: int,
    limit: int,
    column: int,
    room: int = PAGE_CHARACTERS,
    encoding: str = "",
) -> str:
    """Numbered lines from line `offset` and character `column` on, and how to get the next page."""
    blocks = Blocks(file, size, name, encoding)
    return _page(
        source=_masked(iter(blocks)),
        size=size,
        name=name,
        offset=offset,
        limit=limit,
        column=column,
        room=room,
    ) + guess_remark(blocks.form)


def _page(
    source: Iterator[str], size: int, name: str, offset: int, limit: int, column: int, room: int
) -> str:
    text = _from_column(_from_line(source, name, offset), source, column)
    while len(text) <= room and (more := next(source, None)) is not None:
        text += more
    if not text:
        return "[The file is empty.]" if offset == column == 1 else "[The file ends here.]"
    lines = text[: room + 1].split("\n", limit)
    if len(lines) == 1 and len(text) > room:
        after = f"offset={offset}, column={column + room}"
        return f"{offset}|{text[:room]}\n[Line {offset} is longer. Go on with {after}.]"
    unfinished = len(text) > room or (len(lines) > limit and bool(lines[-1]))
    if unfinished or not lines[-1]:
        lines.pop()
    shown = "\n".join([f"{number}|{line}" for number, line in enumerate(lines, offset)])
    if UNREADABLE in shown:
        shown += f"\n[{UNREADABLE} stands for bytes that could not be read as text.]"
    if not unfinished:
        return shown
    total = offset - 1 + text.count("\n") + (not text.endswith("\n"))
    extent = f"{total:,}" if size <= BLOCK_BYTES else f"a {size / 2**20:,.0f} MB file"
    last = offset + len(lines) - 1
    return f"{shown}\n[Lines {offset}-{last} of {extent}. Go on with offset={last + 1}.]"


def _masked(source: Iterator[str]) -> Iterator[str]:
    """Before the page is cut out, which could begin or end inside a secret."""
    pieces, block = Pieces(), next(source)
    for following in source:
        yield pieces.next(block)
        block = following
    yield pieces.next(block, last=True)


def _from_line(source: Iterator[str], name: str, offset: int) -> str:
    """The rest of the block in which this line begins."""
    passed, unended = 0, False
    deadline = time.monotonic() + SKIP_SECONDS
    for block in source:
        ahead = offset - 1 - passed
        if not ahead:
            return block
        ends = block.count("\n")
        if ends >= ahead and (rest := block.split("\n", ahead)[-1]):
            return rest
        passed += ends
        unended = not block.endswith("\n") if block else unended
        if time.monotonic() > deadline:
            raise Refused(f"Line {offset:,} of {name} is too far in. Use tail or sed in the terminal.")
    raise Refused(f"{name} ends at line {passed + unended:,}, before offset {offset:,}.")


def _from_column(text: str, source: Iterator[str], column: int) -> str:
    ahead = column - 1
    while "\n" not in text[:ahead]:
        if len(text) >= ahead:
            return text[ahead:]
        ahead -= len(text)
        if (more := next(source, None)) is None:
            break
        text = more
    raise Refused(f"That line ends before column {column:,}.")
