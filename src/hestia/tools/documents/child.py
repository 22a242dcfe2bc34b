"""The child process that turns documents into text."""

import io
import sys
import time
import zipfile
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from hestia.lib.child_server import serve
from hestia.lib.errors import Refused
from hestia.lib.text import clean, shorten
from hestia.security.opening import open_file
from hestia.tools.documents.books import epub
from hestia.tools.documents.pdf import pdf, picture_of
from hestia.tools.documents.saved_mail import eml, msg
from hestia.tools.documents.sheets import excel, old_excel
from hestia.tools.documents.slides import slides
from hestia.tools.documents.word import word
from hestia.tools.reading import page

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CHARS = 2_000_000
MAX_MEMORY = 2**30
SECONDS = 15
_CONVERTERS: dict[str, Callable[[BinaryIO], Iterable[str | None]]] = {
    "Word": word,
    "Excel": excel,
    "old Excel": old_excel,
    "PowerPoint": slides,
    "EPUB": epub,
    "mail": eml,
    "Outlook": msg,
}


def read(real: str, stamp: list[int], kind: str, name: str, place: list[int]) -> str:
    """One page of the document's text. `place` holds the rest of `page`'s arguments."""
    text = _text(real, tuple(stamp), kind, name)
    offset, limit, column, room = place
    return page(
        file=io.BytesIO(text), size=len(text), name=name, offset=offset, limit=limit, column=column, room=room
    )


def render(real: str, number: int) -> str:
    """A page of a PDF as a JPEG, in base64."""
    with open_file(Path(real))[0] as file:
        try:
            return b64encode(picture_of(file, number)).decode()
        except Exception as error:
            raise Refused(f"The page could not be drawn ({shorten(clean(str(error)), 100)}).") from error


@lru_cache(maxsize=2)
def _text(real: str, stamp: tuple[int, ...], kind: str, name: str) -> bytes:
    with io.BufferedReader(open_file(Path(real))[0]) as file:  # type: ignore[type-var]
        try:
            if file.peek(2)[:2] == b"PK":
                with zipfile.ZipFile(file) as archive:
                    unpacked = sum(part.file_size for part in archive.infolist())
                if unpacked > MAX_UNPACKED_BYTES:
                    most = MAX_UNPACKED_BYTES // 2**20
                    raise Refused(
                        f"{name} unpacks to {unpacked / 2**20:,.0f} MB, and the limit is {most} MB."
                    )
            file.seek(0)
            lines = pdf(file, name) if kind == "PDF" else _CONVERTERS[kind](file)
            # With its mark, the text is never taken for a binary file.
            return clean("\n".join(_bounded(lines))).encode("utf-8-sig")
        except Refused:
            raise
        except MemoryError:
            raise Refused(
                f"{name} needs more than {MAX_MEMORY // 2**20:,} MB of memory to read. Split it."
            ) from None
        except Exception as error:  # A damaged file raises errors of every kind.
            cause = shorten(clean(str(error)), 100)
            raise Refused(
                f"{name} is not a sound {kind} file ({cause}). Open it and save it again."
            ) from error


def _bounded(lines: Iterable[str | None]) -> Iterator[str]:
    """None stands for work that gave no line."""
    deadline, room = time.monotonic() + SECONDS, MAX_CHARS
    for line in lines:
        if line is not None:
            yield line[:room]
            room -= len(line) + 1
        if room <= 0 or time.monotonic() > deadline:
            yield "[The document goes on, but no more of it is read. Use a script for the whole.]"
            return


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    # openpyxl would load it for nothing, with a thread and its memory for each core.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    serve(read, render)
