"""Has the child convert a document, and the vision model read its scanned pages."""

import re
from base64 import b64decode
from pathlib import Path

from hestia.app.actions import Context
from hestia.core.images import image_of
from hestia.core.spending import CapReached
from hestia.lib import child_modules
from hestia.lib.errors import HestiaError, LeaseLost, Refused
from hestia.lib.extras import require
from hestia.lib.text import clean
from hestia.tools.documents.kinds import NEEDS, SCAN
from hestia.tools.vision import look_at

MAX_DOCUMENT_BYTES = 50 * 2**20
DOCUMENT_SECONDS = 40
SCANS_AT_ONCE = 4
_TRANSCRIBE = (
    "Write out all the text of this page, exactly and in its order. Give a table in Markdown, with its empty cells. "
    "Write [illegible] for what you cannot read, and describe a picture in one line."
)
_SCAN_LINE = re.compile(r"(?m)^(\d+)\|" + re.escape(SCAN).replace(r"\{\}", r"(\d{1,6})") + "$")


async def document_page(context: Context, real: Path, kind: str, name: str, place: tuple[int, ...]) -> str:
    require("documents", f"Reading {kind} files", *NEEDS.get(kind, ()))
    if (info := real.stat()).st_size > MAX_DOCUMENT_BYTES:
        raise Refused(f"{name} is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MB for a document.")
    asked = {
        "real": clean(str(real)),
        "stamp": (info.st_ino, info.st_size, info.st_ctime_ns, info.st_mtime_ns),
    }
    child = context.app.children.get(child_modules.DOCUMENTS)
    try:
        text = str(await child.ask("!read", DOCUMENT_SECONDS, **asked, kind=kind, name=name, place=place))
        return await _with_its_scans(context, real, text) if kind == "PDF" else text
    except TimeoutError:
        raise Refused(f"{name} could not be read within {DOCUMENT_SECONDS} seconds. Split it.") from None


async def _with_its_scans(context: Context, real: Path, text: str) -> str:
    """Each is a paid request, so a few are read for one call, and the text ends before the next."""
    child, parts, done = context.app.children.get(child_modules.DOCUMENTS), list[str](), 0
    for count, scan in enumerate(_SCAN_LINE.finditer(text)):
        if count == SCANS_AT_ONCE:
            return "".join(
                [*parts, text[done : scan.start()], f"[More pages follow. Go on with offset={scan[1]}.]"]
            )
        try:
            require("documents", "Reading a scan", "pypdfium2")
            drawn = await child.ask("!render", DOCUMENT_SECONDS, real=clean(str(real)), number=int(scan[2]))
            seen = await look_at(context, image_of(b64decode(drawn), "The page"), _TRANSCRIBE)
        except (LeaseLost, CapReached):
            raise
        except HestiaError as error:
            return "".join(
                [*parts, text[done:], f"\n[The scanned pages from page {scan[2]} on were not read. {error}]"]
            )
        parts += [text[done : scan.end()], f" A model read it, and may have misread:\n{seen.strip()}"]
        done = scan.end()
    return "".join([*parts, text[done:]])
