"""The process that searches and erases, so that no chat waits for it."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import apsw
import msgspec

from hestia.core.citations import PAGES
from hestia.core.ports.erasure import Findings, Trace
from hestia.lib.child_server import serve_once
from hestia.lib.encoding import assume
from hestia.lib.errors import StorageError, explain
from hestia.lib.home import Home
from hestia.lib.lock import locked
from hestia.store.erasing.connection import Connection
from hestia.store.erasing.files import Files
from hestia.store.erasing.ledger import Choice, Ledger
from hestia.store.erasing.order import Erased, Order, Tombstones
from hestia.store.erasing.outside import search_workspace
from hestia.store.erasing.passages import Digests, Finder, Literals, digest
from hestia.store.erasing.tables import Tables
from hestia.store.erasing.trash import Trash
from hestia.store.erasing.walk import files_of
from hestia.store.erasing.words import Words
from hestia.store.registry import Registry


class Search:
    """One pass over a home, after which any of its finds can be erased."""

    def __init__(self, db: Connection, order: Order, finder: Finder, quick: bool = False) -> None:
        self._db, self._order, self._finder = db, order, finder
        words = finder if isinstance(finder, Words) else None
        self.ledger = Ledger(words.only_asks if words else lambda _: False, len(order.text.split()))
        self._tables = Tables(db, Registry(order.tables), finder, quick)
        self._files = Files(db, finder, order.text if words and not order.origin else "", self._recorded_as)
        self._trash = None if order.origin else Trash(db, finder)
        self._tables.search(self.ledger)
        if Path(order.root).is_dir():
            self._files.search(
                self.ledger, files_of(db.home, order.shelves, self._owner), self._tables.written
            )
        if self._trash:
            self._trash.search(self.ledger)
        self.ledger.close()

    def _owner(self, session: str) -> str:
        sql = f"SELECT {Registry(self._order.tables).owner_of('sessions')} FROM sessions WHERE id = ?"
        return str((self._db.row(sql, session) or ("",))[0])

    def _recorded_as(self, path: str) -> str:
        root, origin = self._order.root, self._order.origin
        return origin + path.removeprefix(root) if origin and path.startswith(root) else path

    def asking(self, session: str) -> list[str]:
        """The ids of the lines in which the owner asked for this."""
        return self._tables.last_said(session)

    def findings(self) -> Findings:
        order, left = self._order, set[Trace]()
        if order.workspace:
            skip = {order.root, *order.shelves.values()}
            left.update(
                search_workspace(
                    Path(order.workspace), skip, self._finder, order.text, order.workspace_seconds
                )
            )
        left |= self._tables.remaining | self._files.remaining
        return Findings(self.ledger.matches(), sorted(left, key=lambda one: (one.layer, one.place)))

    def erase(self, choice: Choice, session: str = "") -> list[int]:
        """Returns the events that changed. The files go first, since the database says which lines Hestia wrote."""
        with ExitStack() as locks:
            if self._trash:
                locks.enter_context(locked(self._db.home.run / "notes.lock"))
            self._files.erase(choice)
        if self._trash:
            self._trash.erase(choice)
        return self._tables.erase(choice, session)


def _echoes(db: Connection, order: Order, choice: Choice) -> tuple[Search, Choice] | None:
    """What was derived from the chosen entries without holding the words: copies, and lines that cite them."""
    cited = choice.cited_as if Path(order.shelves.get("vault", order.root), PAGES).is_dir() else set()
    if not (texts := choice.echoes | cited):
        return None
    search = Search(db, order, Literals(texts))
    ids = {
        item.id
        for item in search.ledger.items.values()
        if item.is_copy or item.id in choice.ids or any(name in item.text for name in cited)
    }
    return search, search.ledger.choose(ids)


@contextmanager
def _opened(given: dict[str, Any]) -> Iterator[tuple[Connection, Order]]:
    order = msgspec.convert(given, Order)
    assume(order.encoding)
    gc.disable()  # It makes many small objects and no cycles, and ends soon.
    try:
        with closing(Connection(Path(order.database), Home(Path(order.root), order.profile))) as db:
            yield db, order
    except apsw.Error as error:
        raise StorageError(f"{order.database}: {error}") from None
    except OSError as error:
        raise StorageError(explain(error)) from None


def find(order: dict[str, Any]) -> Findings:
    if hasattr(os, "nice"):  # Not when erasing, since a chat would wait for the locks that this then holds.
        os.nice(5)
    with _opened(order) as (db, wanted):
        return Search(db, wanted, Words(wanted.text), quick=True).findings()


def erase(order: dict[str, Any], ids: list[str], session: str, now: float) -> tuple[list[int], Findings]:
    """Returns the events that changed, and what is left."""
    with _opened(order) as (db, wanted):
        search = Search(db, wanted, words := Words(wanted.text))
        choice = search.ledger.choose({*ids, *search.asking(session)})
        echoes = _echoes(db, wanted, choice)
        spared = [item for item in search.ledger.items.values() if item.id not in choice.ids]
        tombstones = Tombstones.read(root := Path(wanted.root))

        def salted(texts: set[str]) -> set[str]:
            return {digest(text, tombstones.salt) for text in texts}

        tombstones.erasures.append(
            Erased(
                time=now,
                profile=wanted.profile,
                # A digest of the words alone could be guessed.
                keys=salted((choice.keys | (echoes[1].keys if echoes else set())) - {words.key}),
                ids=salted(choice.ids | (echoes[1].ids if echoes else set())),
                spared=salted({item.id for item in spared}),
                every_certain=all(item.doubt for item in spared),
            )
        )
        tombstones.write(root)
        # Echoes go first: if this is cut short, the entries that lead to them are still there.
        events = echoes[0].erase(echoes[1]) if echoes else []
        events += search.erase(choice, session)
        db.scrub()
        return events, Search(db, wanted, words).findings()


def erase_in(order: dict[str, Any], home: str, since: float) -> bool:
    """Erases from a copy what the profile has forgotten since then. With the words, only the latest erasure."""
    tombstones = Tombstones.read(Path(home))
    with _opened(order) as (db, wanted):
        past = [one for one in tombstones.erasures if one.profile == wanted.profile]
        past = past[-1:] if wanted.text else [one for one in past if one.time >= since]
        keys, ids = {key for one in past for key in one.keys}, {id for one in past for id in one.ids}
        search = Search(db, wanted, Words(wanted.text) if wanted.text else Digests(keys, tombstones.salt))
        chosen = set()
        for item in search.ledger.items.values():
            id = digest(item.id, tombstones.salt)
            if wanted.text:
                is_new = past[0].every_certain and not item.doubt and id not in past[0].spared
            else:
                is_new = not item.owners_file and not any(id in one.spared for one in past)
            if id in ids or is_new:
                chosen.add(item.id)
        choice = search.ledger.choose(chosen)
        choice.keys.update(key for key in search.ledger.all_keys() if digest(key, tombstones.salt) in keys)
        if not (choice.ids or choice.keys):
            return False
        if echoes := _echoes(db, wanted, choice):
            echoes[0].erase(echoes[1])
        search.erase(choice)
        db.scrub()
        return True


if __name__ == "__main__":
    serve_once(find, erase, erase_in)
