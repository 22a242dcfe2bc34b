"""Which kind of document a file is."""

from typing import BinaryIO

from hestia.lib.errors import Refused

SCAN = "[Page {} is a scan or a picture.]"
"""Stands in the text for a page that the vision model has to read."""
NEEDS = {
    "Word": ("docx", "mammoth", "markdownify"),
    "Excel": ("openpyxl",),
    "old Excel": ("xlrd",),
    "PowerPoint": ("pptx",),
    "EPUB": ("lxml", "markdownify"),
    "Outlook": ("oxmsg", "markdownify"),
}
"""The modules of the extra `documents` that each takes."""
_ZIPPED = {
    "docx": "Word",
    "xlsx": "Excel",
    "xlsm": "Excel",
    "pptx": "PowerPoint",
    "ppsx": "PowerPoint",
    "epub": "EPUB",
}


def document_kind(file: BinaryIO, name: str) -> str | None:
    """Some programs give plain text such a name, so the content decides too."""
    head, suffix = file.read(1024), name.rpartition(".")[2].lower()
    file.seek(0)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        if suffix not in ("xls", "msg") and suffix[:3] in ("doc", "xls", "ppt"):
            raise Refused(
                f"{name} is in an old format, or has a password. Save it as .{suffix[:3]}x, without one."
            )
        return {"xls": "old Excel", "msg": "Outlook"}.get(suffix)
    if head.startswith(b"PK\x03\x04"):
        return _ZIPPED.get(suffix) or _ZIPPED.get(f"{suffix}x")
    if head.startswith(b"%PDF-") or (suffix == "pdf" and b"%PDF-" in head):
        return "PDF"
    return "mail" if suffix == "eml" and head else None
