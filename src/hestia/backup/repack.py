"""Opens an archive into a folder, and writes it again from what the folder then holds."""

import hashlib
import os
import zipfile
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from hestia.app.restore_swap import sync
from hestia.backup.contents import Entry, Manifest
from hestia.backup.encryption import seal
from hestia.backup.pool import PoolWriter, clear_out
from hestia.backup.unpack import unpack
from hestia.core.ports.snapshots import DATABASE
from hestia.lib.backup_pool import MANIFEST, PAGES_BYTES, PIECE_BYTES, Pool
from hestia.lib.errors import StorageError, explain


def open_up(backup: str, folder: str, passphrase: str) -> Manifest:
    try:
        Path(folder).mkdir(mode=0o700)
        return unpack(Path(backup), Path(folder), lambda: passphrase, [])
    except OSError as error:
        raise StorageError(explain(error)) from error


def close_up(backup: str, folder: str, manifest: dict[str, Any], passphrase: str) -> None:
    """The archive keeps its name and its time, and is whole at every moment."""
    path, root, before = Path(backup), Path(folder), msgspec.convert(manifest, Manifest)
    draft = path.with_name(f".{path.name}.draft")
    plain = root.with_name("backup.zip") if passphrase else draft
    try:
        written = path.stat()
        draft.touch(0o600)
        with zipfile.ZipFile(
            plain, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False
        ) as archive:
            _write(archive, root, before, Pool(path.with_name(before.pool or path.name)))
        if passphrase:
            seal(plain, draft, passphrase)
        sync(draft)
        os.utime(draft, ns=(written.st_atime_ns, written.st_mtime_ns))
        draft.replace(path)
        sync(path.parent)
        if before.pool:
            clear_out(Pool(path.with_name(before.pool)))
    except OSError as error:
        raise StorageError(explain(error)) from error
    finally:
        draft.unlink(missing_ok=True)


def _write(archive: zipfile.ZipFile, root: Path, before: Manifest, pool: Pool) -> None:
    pieces_writer, files, folders = PoolWriter(pool, checked=float("inf")), {}, []
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root).as_posix()
        if path.is_symlink() or name.startswith(f"{DATABASE}-"):
            continue
        if path.is_dir():
            folders.append(name)
            continue
        info = path.stat()
        entry = before.files.get(name) or Entry(0, "", info.st_mtime, info.st_mode & 0o777)
        with path.open("rb") as file:
            digest, pieces = hashlib.file_digest(file, "sha256").hexdigest(), entry.pieces
            if pieces is None:
                archive.write(path, f"home/{name}")
            elif digest != entry.sha256:
                file.seek(0)
                step = PAGES_BYTES if name == DATABASE else PIECE_BYTES
                starts = range(0, info.st_size, step)
                pieces = tuple(pieces_writer.add(file.read(step), spare_room=False) for _ in starts)
        files[name] = (
            entry
            if digest == entry.sha256
            else replace(entry, size=info.st_size, sha256=digest, pieces=pieces, changed=0)
        )
    pieces_writer.commit()
    archive.writestr(
        MANIFEST, msgspec.json.format(msgspec.json.encode(replace(before, files=files, folders=folders)))
    )
