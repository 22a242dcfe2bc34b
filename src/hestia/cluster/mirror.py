"""A worker's copy of a run's files. What a call changed is at the hub before its result is."""

import asyncio
import os
import shutil
import stat
from pathlib import Path

from hestia.cluster.folder import files_under
from hestia.cluster.wire import MAX_FILE_BYTES, MAX_FILES, PIECE_BYTES, Carried, Desk
from hestia.core.labels import OUTSIDE
from hestia.core.ports.store import Store
from hestia.lib.errors import Refused
from hestia.security.opening import open_file

Stamp = tuple[int, int, int]


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_size, info.st_mtime_ns, info.st_ctime_ns


class Mirror:
    def __init__(self, root: Path, desk: Desk, local: Store) -> None:
        self.root, self.folder = root, root / "work"
        self._desk, self._untrusted, self._trash = desk, local.files, local.trash
        self._known: dict[str, Stamp] = {}
        self._bases: dict[str, str] = {}
        """The hub's version of each file that this copy's began from."""
        self._skills: set[str] = set()
        self._sending = asyncio.Lock()
        self.attachments: dict[str, str] = {}
        self._stranded: set[str] = set()

    async def bring(self) -> bool:
        """Returns whether the whole folder came."""
        self.folder.mkdir(parents=True, exist_ok=True)
        files, whole = await self._desk.listing()
        for file in files:
            await self._fetch(file)
        self._bases = {file.name: file.version for file in files}
        self.attachments = {file.attachment: str(self.root / file.name) for file in files if file.attachment}
        self._known = await asyncio.to_thread(self._stamps)
        return whole

    async def bring_attachments(self) -> None:
        """Those that came after the run began."""
        for file in (await self._desk.listing())[0]:
            if file.attachment and file.attachment not in self.attachments:
                await self._fetch(file)
                self.attachments[file.attachment] = str(self.root / file.name)

    async def bring_skill(self, name: str) -> None:
        if name not in self._skills:
            for file in (await self._desk.listing(name))[0]:
                await self._fetch(file)
            self._skills.add(name)

    async def send(self, marked: bool) -> list[str]:
        """Returns why some changes stay on this machine."""
        async with self._sending:
            now, problems = await asyncio.to_thread(self._stamps), []
            changed = sorted(
                name for name in now.keys() | self._known if now.get(name) != self._known.get(name)
            )
            for name in changed[:MAX_FILES]:
                try:
                    if conflict := await self._send(name, marked, name in now):
                        problems.append(conflict)
                    self._stranded.discard(name)
                except (Refused, OSError) as error:
                    problems.append(f"{name}: {error}")
                    self._stranded.add(name)
            if rest := changed[MAX_FILES:]:
                problems.append(f"{len(rest):,} files, past the {MAX_FILES:,} that one step may change.")
                self._stranded.update(rest)
            self._known = now
            return problems

    async def discard(self) -> None:
        """A folder with something that the hub would not take is left for the owner."""
        await self._trash.drop_folder(str(self.folder.resolve()))
        if not self._stranded:
            await asyncio.to_thread(shutil.rmtree, self.root, ignore_errors=True)
            await self._untrusted.vouch(str(self.root))

    def _stamps(self) -> dict[str, Stamp]:
        return {name: _stamp(info) for name, info in files_under(self.folder)}

    async def _fetch(self, file: Carried) -> None:
        if not (path := (self.root / file.name).resolve()).is_relative_to(self.root):
            return  # A name that means something else on this system.
        if file.marked:
            await self._untrusted.mark([str(path)], OUTSIDE)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as copy:
            while copy.tell() < file.size and (piece := await self._desk.fetch(file.name, copy.tell())):
                copy.write(piece)
        path.chmod(0o755 if file.executable else 0o644)

    async def _send(self, name: str, marked: bool, exists: bool) -> str:
        """Returns what was done if another run changed the file too."""
        path, there = self.folder / name, f"work/{name}"
        if not exists:
            return await self._finish(there, None, False, marked)
        file, size = open_file(path)
        with file:
            if size > MAX_FILE_BYTES:
                raise Refused(f"It is over {MAX_FILE_BYTES // 2**20} MB.")
            for offset in range(0, size or 1, PIECE_BYTES):
                await self._desk.put(there, offset, file.read(PIECE_BYTES))
            executable = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR)
        return await self._finish(
            there, size, executable, marked or await self._untrusted.marked([str(path)])
        )

    async def _finish(self, name: str, size: int | None, executable: bool, marked: bool) -> str:
        arrived = await self._desk.finish(name, size, executable, marked, self._bases.get(name, ""))
        self._bases[name] = arrived.version
        return arrived.conflict
