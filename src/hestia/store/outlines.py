"""Which notes are worth reading for the day. It is kept by each file's size and time, so few are opened."""

import re
import time
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from hestia.core.ports.notes import Outline
from hestia.lib.text import replace_file
from hestia.store.documents import SETTLED_NS, Stamp, scan

_BOX = re.compile(rb"(?m)^[ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[(.{1,4}?)\] *(.*)")
_DATE = re.compile(rb"\d{4}-\d\d-\d\d")
_Known = dict[int, tuple[bool, bool, str, str, bool]]


def outlines(root: Path, cache: Path) -> list[Outline]:
    """The cache holds no word of a note or of its name, so `forget` has nothing to erase there."""
    known: _Known = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.msgpack.decode(cache.read_bytes(), type=_Known)
    found, kept, settled = [], _Known(), time.time_ns() - SETTLED_NS
    for stamp in scan(root)[0]:
        if not (name := stamp.name.lower()).endswith(".md"):
            continue
        key = _key(stamp)
        try:
            facts = known.get(key) or _facts((root / stamp.name).read_bytes())
        except OSError:
            facts = (True, True, "0", "9", False)  # Whoever reads it then says why that fails.
        else:
            if stamp.mtime_ns < settled:
                kept[key] = facts
        if facts[0] or facts[4] or "goals" in name:
            found.append(Outline(stamp.name, stamp.mtime_ns, *facts))
    if kept != known:
        with suppress(OSError):
            replace_file(cache, msgspec.msgpack.encode(kept), 0o600)
    return found


def _key(stamp: Stamp) -> int:
    return (stamp.mtime_ns ^ zlib.crc32(f"{stamp.size} {stamp.name}".encode()) << 31) % 2**63


def _facts(data: bytes) -> tuple[bool, bool, str, str, bool]:
    """Boxes and dates are ASCII in every encoding, once UTF-16's zeros and a leading mark are out."""
    data = data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\r", b"\n")
    boxes = _BOX.findall(data)
    waiting = [text for state, text in boxes if state not in b"xX-"]
    ticked = [text for state, text in boxes if state in b"xX"]
    first = min(_DATE.findall(b" ".join(waiting)), default=b"")
    last = max(_DATE.findall(b" ".join(ticked)), default=b"")
    top = data[:4096].lower()
    return bool(boxes), bool(waiting), first.decode(), last.decode(), b"---" in top[:8] and b"goal" in top
