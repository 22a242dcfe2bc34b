"""The text of a PDF's pages, within a time and a size."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from hestia.lib.errors import Refused
from hestia.lib.text import MAX_NOTE_BYTES, clean

MAX_PDF_CHARS = 2_000_000
PDF_SECONDS = 20
_STAMP_CHARS = 60
"""A scanner's stamp or a page number is no text of the page."""
_PROSE_WORDS = 5


def pdf_pages(file: BinaryIO, name: str, scan: str = "") -> list[str]:
    """`scan` stands for a page that is only a picture. Without it, a PDF of such pages alone is refused."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    deadline, pages, size = time.monotonic() + PDF_SECONDS, [], 0

    def check(*_: object) -> None:
        if time.monotonic() > deadline or size > MAX_PDF_CHARS:
            raise Refused(f"{name} holds more text than is read of one PDF. Split it.")

    # A page's drawing is parsed whole before the clock is next looked at, so its size is bounded too.
    bounds = pypdf.apply_configuration(
        zlib_maximum_output_length=MAX_NOTE_BYTES,
        lzw_maximum_output_length=MAX_NOTE_BYTES,
        array_based_stream_maximum_output_length=MAX_NOTE_BYTES,
    )
    with bounds:
        try:
            for page in pypdf.PdfReader(file).pages:
                check()
                pages.append(
                    clean(
                        _text_of(page, check, scan, hurry=time.monotonic() > deadline - PDF_SECONDS / 2)
                    ).replace("\0", "")
                )
                size += len(pages[-1])
        except Refused:
            raise
        except Exception as error:  # A damaged PDF raises errors of every kind.
            raise Refused(f"{name} is a damaged or locked PDF ({clean(str(error))[:100]}).") from error
    if not any(map(str.strip, pages)):
        raise Refused(
            f"{name} holds no text. If it is a scan, read_file has the vision model read a saved copy."
        )
    return pages


def _text_of(page: Any, check: Callable[..., None], scan: str, hurry: bool) -> str:
    text, pictures = page.extract_text(visitor_operand_before=check).strip(), len(page.images.keys())
    if scan and len(text) < _STAMP_CHARS and (pictures or (not text and page.get_contents())):
        return f"{text}\n{scan}".strip()
    if text and hurry:
        text += "\n[The document is long, so this page's columns are not kept in line.]"
    elif text:
        # Only its place tells a debit from a credit. But columns of prose are read one after the other.
        laid_out = page.extract_text(
            extraction_mode="layout", layout_mode_space_vertically=False, layout_mode_strip_rotated=False
        )
        lines = [line.rstrip() for line in laid_out.split("\n") if line.strip()]
        is_whole = len("".join(laid_out.split())) >= 0.97 * len("".join(text.split()))
        text = "\n".join(_narrowed(lines)) if is_whole and not _is_prose(lines) else text
    unread = [f"[Not read: {pictures} picture{'s' * (pictures > 1)}.]"] if scan and pictures else []
    return "\n".join([text, *dict.fromkeys(_filled_in(page)), *unread]).strip()


def _is_prose(lines: list[str]) -> bool:
    cells = [re.split(r" {3,}", line.strip()) for line in lines]
    side_by_side = [
        row
        for row in cells
        if sum(len(cell.split()) >= _PROSE_WORDS for cell in row) > 1
        and all(any(map(str.isalpha, cell)) for cell in row)
    ]
    return len(side_by_side) > len(lines) / 3 or all(len(row) == 1 for row in cells)


def _narrowed(lines: list[str]) -> list[str]:
    """Of the blank space that all lines share, two characters are enough."""
    used = {
        at + ahead
        for line in lines
        for at, character in enumerate(line)
        if character != " "
        for ahead in range(3)
    }
    return ["".join(character for at, character in enumerate(line) if at in used) for line in lines]


def _filled_in(page: Any) -> Iterator[str]:
    """What a form's fields, the comments and the links hold, which is not drawn as the page's own text."""
    for note in (one.get_object() for one in page.annotations or ()):
        field = note if "/T" in note or "/Parent" not in note else note["/Parent"]
        if note.get("/Subtype") == "/Widget":
            value = field.get("/V") and field["/V"]
            if value and value != "/Off" and note.get("/AS", value) == value:
                yield f"[Field {field.get('/TU') or field.get('/T')}: {str(value).removeprefix('/')}]"
        elif note.get("/Subtype") == "/Link":
            yield from [f"[Link: {note['/A']['/URI']}]"] if "/A" in note and "/URI" in note["/A"] else ()
        elif note.get("/Contents"):
            yield f"[Comment: {note['/Contents']}]"
