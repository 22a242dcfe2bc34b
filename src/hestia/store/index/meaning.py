"""The index's vectors: making those that are missing, and finding the nearest.

An item is found by its words as soon as it is added, and waits in `pending` for its vector. The signs of that
vector are its sketch, which is enough to pick the items worth a closer look.
"""

import hashlib
import time
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hestia.encoder.network import WIDTH, Vectors
from hestia.encoder.vectors import Encoder, likeness, pack, unpack
from hestia.store.database import as_json
from hestia.store.index.sources import Record, text_of
from hestia.store.index.tables import LISTED, Index
from hestia.store.index.wire import SCOPE_SHIFT

_SKETCH = np.dtype([("id", "<i8"), ("signs", "<u8", (WIDTH // 64,))])
_BROUGHT_KEPT = 20_000
_BATCH = 200
_SAMPLE = 1000
_FEW = 50
"""The mean of fewer vectors than this says little about what they have in common, and counts for less."""


def _signs(pieces: Vectors) -> NDArray[np.uint64]:
    return np.packbits(pieces.sum(axis=0) > 0).view("<u8")


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


class Meaning:
    def __init__(self, folder: Path) -> None:
        self.encoder = Encoder(folder)
        self.pieces_of = lru_cache(1000)(self.encoder.pieces)  # Jobs and reminders often say the same again.
        self.waiting: dict[str, str] = {}
        """Texts that callers brought, and for which there was no time, by their digests."""
        self._scrubbed: bytes | None = None
        self._common: dict[frozenset[int], Vectors] = {}
        self._revision: bytes | None = None
        self._ids: NDArray[np.int64] = np.empty(0, np.int64)
        self._signs: NDArray[np.uint64] = np.empty((WIDTH // 64, 0), np.uint64)

    def fill(self, index: Index, record: Record, until: float, messages: bool = True) -> None:
        """Makes vectors up to that time: first for facts and files, then for messages, and the newest first."""
        self._follow_erasure(index)
        self._fill_brought(index, list(self.waiting), until)
        sql = "SELECT id FROM pending WHERE message <= ? ORDER BY message, time DESC LIMIT ?"
        while time.time() < until and (ids := index.rows(sql, messages, _BATCH)):
            made = {}
            for (id,) in ids:
                if time.time() >= until:
                    break
                pieces = self.pieces_of(text_of(index, record, id))
                made[id] = pack(pieces), np.array((id, _signs(pieces)), _SKETCH).tobytes()
            with index.db:
                index.add_vectors(made)

    def brought(self, index: Index, texts: Sequence[str], until: float) -> list[bytes | None]:
        """The vectors of texts that the index does not hold. None for one that was not made by that time."""
        self._follow_erasure(index)
        keys = list(map(_key, texts))
        known = dict(index.rows(f"SELECT key, data FROM brought WHERE key IN {LISTED}", as_json(keys)))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        self.waiting |= missing
        known |= self._fill_brought(index, list(missing), until)
        return list(map(known.get, keys))

    def _follow_erasure(self, index: Index) -> None:
        """What was waiting may have been forgotten since, by any process."""
        if (scrubbed := index.get("scrubbed")) != self._scrubbed:
            self.waiting, self._scrubbed = {}, scrubbed
            self.pieces_of.cache_clear()

    def _fill_brought(self, index: Index, keys: list[str], until: float) -> dict[str, bytes]:
        made = {key: pack(self.encoder.pieces(self.waiting.pop(key))) for key in keys if time.time() < until}
        if made:
            with index.db:
                index.db.executemany("INSERT OR REPLACE INTO brought VALUES (?, ?)", made.items())
                index.rows("DELETE FROM brought WHERE rowid <= last_insert_rowid() - ?", _BROUGHT_KEPT)
        return made

    def compare(self, asked: Vectors, stored: Sequence[bytes], common: Vectors | None = None) -> list[float]:
        return list(likeness(asked, stored, common).tolist())

    def common(self, index: Index, scopes: Collection[int]) -> Vectors:
        """The mean of these scopes' vectors: a person's tone and usual subjects, which tell no two items apart."""
        self._load(index)
        if (key := frozenset(scopes)) not in self._common:
            ids = self._ids[np.isin(self._scopes, list(scopes))]
            sample = index.vectors(ids[:: len(ids) // _SAMPLE + 1].tolist())
            pieces = unpack(b"".join(vector[:WIDTH] for vector in sample.values()))
            self._common[key] = pieces.sum(axis=0) / (len(pieces) + _FEW)
        return self._common[key]

    def like(self, stored: bytes) -> Vectors:
        """A stored item as a question."""
        return unpack(stored)

    def nearest(
        self, index: Index, asked: Vectors, scopes: Collection[int], among: Collection[int] | None, count: int
    ) -> list[int]:
        """The items of these scopes, and `among` these if given, whose sketches are most like the question's."""
        self._load(index)
        wanted = np.zeros(len(self._ids), bool)
        for scope in scopes:
            wanted |= self._scopes == scope
        if among is not None:
            wanted &= np.isin(self._ids, np.fromiter(among, np.int64, len(among)))
        distance = np.zeros(len(self._ids), np.uint16)
        for column, signs in zip(self._signs, _signs(asked), strict=True):
            distance += np.bitwise_count(column ^ signs)
        ids, distance = self._ids[wanted], distance[wanted]
        return list((ids if len(ids) <= count else ids[np.argpartition(distance, count)[:count]]).tolist())

    def _load(self, index: Index) -> None:
        if (revision := index.get("revision") or b"") != self._revision:
            data = b"".join(data for (data,) in index.rows("SELECT data FROM sketches"))
            sketches = np.frombuffer(data, _SKETCH)
            self._ids, self._signs = sketches["id"].copy(), sketches["signs"].T.copy()
            self._scopes = (self._ids >> SCOPE_SHIFT).astype(np.int32)
            self._revision, self._common = revision, {}
