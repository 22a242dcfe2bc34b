"""The pieces that automatic backups share: each is stored once, compressed, under the hash of its bytes."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec

from hestia.lib.errors import Refused

MANIFEST = "manifest.json"
PIECE_BYTES = 2**20
PAGES_BYTES = 2**16
"""A database changes in scattered pages, so its pieces are small."""
POOL = r"hestia-pieces-[0-9a-f]{8}"
Pieces = tuple[str, ...]


class _Listed(msgspec.Struct):
    pieces: Pieces | None = None


class _Listing(msgspec.Struct):
    pool: str = ""
    files: dict[str, _Listed] = {}


def pool_name(root: Path) -> str:
    """Each home has its own, so that two can back up to one folder."""
    return f"hestia-pieces-{sha256(os.fsencode(root.resolve())).hexdigest()[:8]}"


def pieces_in(backup: Path) -> tuple[str, list[Pieces]]:
    """The name of the pool beside a backup, and the pieces of each file that it keeps there."""
    try:
        with zipfile.ZipFile(backup) as archive:
            listing = msgspec.json.decode(archive.read(MANIFEST), type=_Listing)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, msgspec.DecodeError):
        return "", []
    return listing.pool, [entry.pieces for entry in listing.files.values() if entry.pieces]


class Pool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise Refused(f"It is damaged: {digest[:70]!r} is not the name of a piece.")
        return self.folder.joinpath(digest[:2], digest)

    def read(self, digest: str) -> bytes:
        try:
            data = zlib.decompressobj().decompress((path := self.path(digest)).read_bytes(), PIECE_BYTES)
        except FileNotFoundError:
            raise Refused(f"It is damaged: its piece {path} is missing.") from None
        except zlib.error:
            data = b""
        if sha256(data).hexdigest() != digest:
            raise Refused(f"It is damaged: its piece {path} has changed.")
        return data

    def stored(self) -> Iterator[Path]:
        return self.folder.glob("??/*")
