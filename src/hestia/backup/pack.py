"""The child process that reads the files and writes the archive, so the daemon keeps its size and its locks."""

import hashlib
import math
import os
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from hestia.app.restore_swap import sync
from hestia.backup import rotation
from hestia.backup.contents import CONFIG, LAYOUT, Entry, Found, Manifest, walk
from hestia.backup.encryption import seal
from hestia.backup.inline_keys import without_keys
from hestia.backup.pool import NoRoom, PoolWriter, clear_out
from hestia.backup.repack import close_up, open_up
from hestia.core.ports.snapshots import DATABASE
from hestia.lib.backup_pool import MANIFEST, PAGES_BYTES, PIECE_BYTES, Pool, pool_name
from hestia.lib.child_server import serve
from hestia.lib.errors import Refused, StorageError, explain
from hestia.lib.splice import revised
from hestia.lib.text import clean, decode

_STAGED_BYTES = 2**20
"""A larger file is read where it lies, as the archive is written."""
_TEXT_BYTES = 16 * 2**20
_WHOLE_BYTES = 4 * 2**20
"""An automatic backup holds this much of the database, and of the files, in the archive itself."""
_NOTE_BYTES = 2**16


class Order(Struct, frozen=True):
    manifest: Manifest
    """All of it but the lists."""
    stage: str
    skip: list[str]
    masks: dict[str, str]
    given: dict[str, str]
    """Texts that stand in for files."""
    key_files: list[str]
    pooled: bool = False
    """Whether what is large goes into the pool."""
    previous: str = ""
    """The last backup that used the pool."""


def _found(order: Order, problems: list[str]) -> list[Found]:
    manifest, skip = order.manifest, set(map(Path, order.skip))
    found = list(walk(Path(manifest.root), "", skip, problems.append))
    if manifest.vault:
        vault = Path(manifest.places[manifest.vault])
        found += walk(vault, f"{manifest.vault}/", skip | {Path(manifest.root)}, problems.append)
    problems += [
        f"{clean(str(one.path))}: its name is not Unicode." for one in found if clean(one.name) != one.name
    ]
    hidden = [] if manifest.secrets else order.key_files
    return [one for one in found if clean(one.name) == one.name and str(one.path) not in hidden]


def _files(order: Order, found: list[Found]) -> list[Found]:
    return [one for one in found if one.kind == "file" or (one.kind == "secret" and order.manifest.secrets)]


def _staged(order: Order, one: Found) -> Path:
    return Path(order.stage, "files", hashlib.sha256(one.name.encode()).hexdigest())


def gather(order: dict[str, Any]) -> int:
    """Brings the copies of the small files up to date, and says how many had changed."""
    wanted, changed = msgspec.convert(order, Order), 0
    (folder := Path(wanted.stage, "files")).mkdir(exist_ok=True)
    left = set(folder.iterdir())
    for one in _files(wanted, _found(wanted, [])):
        copy = _staged(wanted, one)
        try:
            now, then = one.path.stat(), copy.stat() if copy in left else None
            if now.st_size > _STAGED_BYTES:
                continue
            if not then or (then.st_mtime_ns, then.st_size) != (now.st_mtime_ns, now.st_size):
                copy.write_bytes(one.path.read_bytes())
                os.utime(copy, ns=(now.st_atime_ns, now.st_mtime_ns))
                changed += 1
            left.discard(copy)
        except (FileNotFoundError, PermissionError):
            continue
        except OSError as error:
            raise StorageError(explain(error)) from error
    for copy in left:
        copy.unlink()
    return changed + len(left)


def pack(order: dict[str, Any], target: str, passphrase: str) -> tuple[int, int, list[str], rotation.Tally]:
    """Returns the number of files, the bytes added to the pool, what the owner should know, and the tally."""
    wanted, path = msgspec.convert(order, Order), Path(target)
    draft = path.with_name(f".{path.name}.draft")
    plain = Path(wanted.stage, "backup.zip") if passphrase else draft
    pool = Pool(path.with_name(pool_name(Path(wanted.manifest.root))))
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        with zipfile.ZipFile(plain, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            files, added, notes = _Writer(wanted, archive, pool).write()
        tally = rotation.tally_of(wanted.manifest, Path(wanted.stage, DATABASE))
        if passphrase:
            seal(plain, draft, passphrase)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    except OSError as error:
        with suppress(OSError):
            clear_out(pool)
        raise StorageError(explain(error)) from error
    finally:
        draft.unlink(missing_ok=True)
    return files, added, notes, tally


def rotate(root: str, latest: str, tally: dict[str, Any], keep: int, stage: str) -> list[str]:
    counted = msgspec.convert(tally, rotation.Tally)
    try:
        return rotation.rotate(Path(root), Path(latest), counted, keep=keep, scratch=Path(stage))
    except OSError as error:
        raise StorageError(explain(error)) from error


def _earlier(backup: str) -> tuple[dict[str, Entry], float]:
    """A backup's files, and when it was written."""
    with suppress(OSError, zipfile.BadZipFile, zlib.error, KeyError, msgspec.DecodeError):
        with zipfile.ZipFile(backup) as archive:
            files = msgspec.json.decode(archive.read(MANIFEST), type=Manifest).files
        return files, Path(backup).stat().st_mtime
    return {}, 0


def _largest_in_archive(files: list[Found]) -> float:
    """A small home's backup stands alone. In a larger one's, the notes do while they are few."""
    sizes = []
    for one in files:
        with suppress(OSError):
            sizes.append(one.path.stat().st_size)
    if sum(sizes) <= _WHOLE_BYTES:
        return math.inf
    return _NOTE_BYTES if sum(size for size in sizes if size <= _NOTE_BYTES) <= _WHOLE_BYTES // 2 else 0


class _Writer:
    def __init__(self, order: Order, archive: zipfile.ZipFile, pool: Pool) -> None:
        self._order, self._archive, self._manifest = order, archive, order.manifest
        self._notes: list[str] = []
        self._databases: set[str] = set()
        self._earlier, checked = _earlier(order.previous)
        self._pool, self._pool_name = PoolWriter(pool, checked), pool.folder.name
        self._largest = math.inf

    def write(self) -> tuple[int, int, list[str]]:
        order, manifest, problems = self._order, self._manifest, list[str]()
        found = _found(order, problems)
        files, no_room = _files(order, found), 0
        self._largest = _WHOLE_BYTES if order.pooled else math.inf
        self._add(DATABASE, Path(order.stage, DATABASE), 0o600)
        if order.pooled:
            self._largest = _largest_in_archive(files)
        for one in found:
            if one.kind == "folder":
                manifest.folders.append(one.name)
            if one.kind == "link":
                manifest.links[one.name] = clean(str(one.path.readlink()))
            elif Path(manifest.root, one.name).is_symlink():
                manifest.places[one.name] = str(one.path)
        # The small ones come first, in case there is no room for all.
        for one in sorted(files, key=lambda one: not _staged(order, one).exists()):
            try:
                self._file(one)
            except NoRoom:
                no_room += 1
            except FileNotFoundError:
                continue
            except PermissionError as error:
                problems.append(explain(error))
            except Refused as error:
                problems.append(f"{one.path}: {error} Its keys could not be told from the rest.")
        if no_room:
            problems.append(
                f"{no_room:,} file(s), which would fill the disk. Set backup.folder to a larger one."
            )
        self._pool.commit()
        if any(entry.pieces is not None for entry in manifest.files.values()):
            manifest = msgspec.structs.replace(manifest, layout=LAYOUT, pool=self._pool_name)
        self._archive.writestr(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        notes = [*(f"Left out: {problem}" for problem in problems), *self._notes]
        return len(manifest.files), self._pool.added, notes

    def _file(self, one: Found) -> None:
        info, copy = one.path.stat(), _staged(self._order, one)
        base, _, ending = one.name.rpartition("-")
        if base in self._databases and ending in ("wal", "shm", "journal"):
            return None
        if not copy.exists() and info.st_size <= _STAGED_BYTES:
            one.path.open("rb").close()  # It cannot be read, or it is newer than the database's copy.
            return None
        source, masked = copy if copy.exists() else one.path, False
        with source.open("rb") as file:
            start = file.read(8192)
        modified = source.stat().st_mtime
        if start.startswith(b"SQLite format 3\0") and self._copy_database(one.path, copy):
            self._databases.add(one.name)
            source = copy
        elif one.name in self._order.given:
            (source := copy).write_bytes(self._order.given[one.name].encode())
        elif source == one.path and (b"\0" in start or info.st_size >= _TEXT_BYTES):
            return self._add_large(one, info)
        elif not self._manifest.secrets:
            data = source.read_bytes()
            if CONFIG.fullmatch(one.name):
                original, form = decode(data, "It")
                # UTF-16 would pass the masking below unread.
                text = without_keys(original)[0]
                data = text.encode() if form.wide and text != original else revised(data, form, text)
            if masked := (hidden := data if b"\0" in data else self._masked(data)) != data:
                self._notes.append(f"{one.path} holds one of your keys. The backup has a mask in its place.")
            if masked or CONFIG.fullmatch(one.name):
                (source := copy).write_bytes(hidden)
        return self._add(one.name, source, info.st_mode & 0o777, modified, masked)

    def _add_large(self, one: Found, info: os.stat_result) -> None:
        """One that is stored just as it is, and so need not be read if it has not changed."""
        then, files = self._earlier.get(one.name), self._manifest.files
        same = then and (then.size, then.modified, then.changed) == (
            info.st_size,
            info.st_mtime,
            info.st_ctime_ns,
        )
        if then and same and then.pieces and self._pool.has(then.pieces):
            files[one.name] = then
            return
        self._add(one.name, one.path, info.st_mode & 0o777, info.st_mtime)
        files[one.name] = msgspec.structs.replace(files[one.name], changed=info.st_ctime_ns)

    def _masked(self, data: bytes) -> bytes:
        for value, mask in self._order.masks.items():
            data = data.replace(value.encode(), mask.encode())
        return data

    def _copy_database(self, path: Path, copy: Path) -> bool:
        """A channel, an MCP sign-in or one of the owner's programs may be writing to it."""
        draft = copy.with_suffix(".db")
        try:
            with (
                closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as source,
                closing(sqlite3.connect(draft)) as target,
            ):
                source.execute("PRAGMA schema_version")  # Unlike the copy, this gives up on a lock.
                source.backup(target)
        except sqlite3.Error:
            return False
        draft.replace(copy)
        return True

    def _add(self, name: str, source: Path, mode: int, modified: float = 0, masked: bool = False) -> None:
        digest, size, pieces = hashlib.sha256(), 0, None
        with source.open("rb") as file:
            if os.fstat(file.fileno()).st_size > self._largest:
                pieces, paged = [], name == DATABASE or name in self._databases
                while piece := file.read(PAGES_BYTES if paged else PIECE_BYTES):
                    digest.update(piece)
                    size += len(piece)
                    pieces.append(self._pool.add(piece, spare_room=name != DATABASE))
            else:
                with self._archive.open(f"home/{name}", "w", force_zip64=True) as member:
                    while piece := file.read(2**20):
                        digest.update(piece)
                        size += member.write(piece)
        self._manifest.files[name] = Entry(
            size=size,
            sha256=digest.hexdigest(),
            modified=modified,
            mode=mode,
            masked=masked,
            pieces=None if pieces is None else tuple(pieces),
        )


if __name__ == "__main__":
    serve(gather, pack, rotate, open_up, close_up)
