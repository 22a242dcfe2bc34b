"""The store's side of forgetting. A child process does the work, so that no chat waits for it."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hestia.app.folders import absence, absences, take_as_it_is
from hestia.config.config import Config
from hestia.core.ports.erasure import Copy, Doubt, Findings, Trace
from hestia.core.ports.search import Search
from hestia.core.ports.snapshots import DATABASE
from hestia.lib import child_modules
from hestia.lib.children import ask_once
from hestia.store.database import Scope, Table
from hestia.store.registry import Registry
from hestia.store.skills import catalog_file

if TYPE_CHECKING:
    from hestia.store.erasing.order import Order, Tombstones

WORKSPACE_SECONDS = 10
_LONGEST = 6 * 3600


class SqliteErasure(Table):
    def __init__(self, db: Scope, config: Config, search: Search, registry: Registry) -> None:
        super().__init__(db)
        self._config, self._search, self._registry = config, search, registry

    async def find(self, text: str) -> Findings:
        return self._with_absent(msgspec.convert(await self._ask("find", await self._live(text)), Findings))

    async def erase(self, text: str, ids: Sequence[str], session: str = "") -> Findings:
        # If an earlier erasure was cut short, the index may hold words that the log no longer shows.
        from hestia.store.documents import CACHES

        unfinished = self.db.home.run / "forgetting"
        start_again, has_vault = unfinished.exists(), not absence(self._config, "vault")
        unfinished.parent.mkdir(exist_ok=True)
        unfinished.touch()
        now = self.db.clock.now().timestamp()
        events, left = await self._ask(
            "erase", await self._live(text), ids=list(ids), session=session, now=now
        )
        if has_vault:  # Its last note may have gone.
            take_as_it_is(self._config, "vault")
        for cache in (catalog_file(self.db.home), *self.db.home.run.glob(CACHES)):
            cache.unlink(missing_ok=True)
        if start_again:
            await self._search.refresh(rebuild=True)
        await self._search.erase(events)
        unfinished.unlink(missing_ok=True)
        return self._with_absent(msgspec.convert(left, Findings))

    async def erase_in(self, copy: Copy, since: float = 0, text: str = "") -> bool:
        from hestia.store.erasing.order import Order

        path, changed = Path(copy.path).resolve(), False
        profiles = {one.profile for one in (await self._tombstones()).erasures if one.time >= since}
        for profile in {self.profile} if text else profiles:
            order = Order(
                root=str(path),
                database=str(path / DATABASE if path.is_dir() else path),
                profile=profile,
                tables=self._registry.tables,
                shelves={"vault": str(path / copy.vault)},
                text=text,
                origin=copy.origin or str(self.db.home.root.resolve()),
            )
            changed |= await self._ask("erase_in", order, home=str(self.db.home.root), since=since)
        return changed

    def mask(self, text: str, doubts: Collection[Doubt]) -> Callable[[str], str]:
        from hestia.store.erasing.words import Words

        return partial(Words(text).masked, doubts=doubts)

    async def _tombstones(self) -> "Tombstones":
        from hestia.store.erasing.order import Tombstones

        return await asyncio.to_thread(Tombstones.read, self.db.home.root)

    async def _live(self, text: str) -> "Order":
        from hestia.store.erasing.order import Order

        await self.db.run(lambda: self.db.row("SELECT 1"))  # The child cannot make or migrate it.
        root, workspace = self.db.home.root.resolve(), self._config.workspace.resolve()
        shelves = {name: folder.resolve() for name, folder in self._config.shelves.items()}
        is_inside = any(map(workspace.is_relative_to, (root, *shelves.values())))
        return Order(
            root=str(root),
            database=str(root / DATABASE),
            profile=self.profile,
            tables=self._registry.tables,
            shelves={name: str(folder) for name, folder in shelves.items()},
            encoding=self._config.settings.encoding,
            text=text,
            workspace="" if is_inside else str(workspace),
            workspace_seconds=WORKSPACE_SECONDS,
        )

    async def _ask(self, function: str, order: "Order", **more: Any) -> Any:
        return await ask_once(child_modules.ERASER, function, _LONGEST, order=order, **more)

    def _with_absent(self, found: Findings) -> Findings:
        for away in absences(self._config, "vault", "workspace"):
            told = f"It was not searched, and may hold the text. {away} Then forget it again."
            found.remaining.append(Trace(away.role, str(away.path), told))
        return found
