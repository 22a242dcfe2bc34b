"""A PDF's pages, with their columns in line, and a page as a picture."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from hestia.lib.pdf import pdf_pages
from hestia.tools.documents.kinds import SCAN

_LONG_SIDE = 1800
"""In pixels, which is enough for small print and within what vision models take."""


def pdf(file: BinaryIO, name: str) -> Iterator[str]:
    for number, text in enumerate(pdf_pages(file, name, scan=SCAN), 1):
        yield f"## Page {number}\n{text.replace(SCAN, SCAN.format(number))}"


def picture_of(file: BinaryIO, number: int) -> bytes:
    import pypdfium2

    page = pypdfium2.PdfDocument(file.read())[number - 1]
    page.render(scale=_LONG_SIDE / max(page.get_size())).to_pil().convert("RGB").save(
        out := io.BytesIO(), "JPEG", quality=85
    )
    return out.getvalue()
