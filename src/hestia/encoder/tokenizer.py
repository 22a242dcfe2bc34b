"""Cuts text into the encoder's tokens, by byte-pair encoding.

The vocabulary stays in SQLite and is read a token at a time. The `tokenizers` library needs over a second
and 220 MB to load the same one, and a turn has a second in all.
"""

import json
import unicodedata
from contextlib import closing
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path

import apsw
import regex

_NEVER = (1 << 30, 0)
_LONGEST_WORD = 120
"""In characters. Merging takes quadratic time, and scripts without spaces have long runs."""


def write_vocabulary(source: Path, target: Path) -> None:
    """From the model's `tokenizer.json`."""
    described = json.loads(source.read_bytes())
    ids = described["model"]["vocab"]
    # That file spells each byte as a printable character.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    byte_of = {chr(byte): byte for byte in printable}
    byte_of |= {chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(printable)))}
    with closing(apsw.Connection(str(target))) as db, db:
        db.execute(
            "CREATE TABLE tokens (bytes BLOB PRIMARY KEY, id INTEGER) WITHOUT ROWID;"
            "CREATE TABLE merges (left, right, rank, id, PRIMARY KEY (left, right)) WITHOUT ROWID;"
            "CREATE TABLE splitting (pattern TEXT); INSERT INTO splitting VALUES (?)",
            (described["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"],),
        )
        tokens = ((bytes(byte_of[c] for c in token), id) for token, id in ids.items())
        db.executemany("INSERT INTO tokens VALUES (?, ?)", sorted(tokens))
        merges = enumerate(described["model"]["merges"])
        rows = ((ids[left], ids[right], rank, ids[left + right]) for rank, (left, right) in merges)
        db.executemany("INSERT OR IGNORE INTO merges VALUES (?, ?, ?, ?)", sorted(rows))


class Tokenizer:
    def __init__(self, vocabulary: Path) -> None:
        self._db = apsw.Connection(str(vocabulary), flags=apsw.SQLITE_OPEN_READONLY)
        self._words = regex.compile(self._db.execute("SELECT pattern FROM splitting").get)
        self._merged = lru_cache(50_000)(self._merge)

    def tokens(self, text: str, limit: int) -> list[int]:
        """Those of its start. A special token's name in the text is only text."""
        text = unicodedata.normalize("NFC", text[: limit * 12])
        words = (word[0][:_LONGEST_WORD].encode(errors="ignore") for word in self._words.finditer(text))
        return list(islice((id for word in words for id in self._word(word)), limit))

    def _token(self, data: bytes) -> int | None:
        id: int | None = self._db.execute("SELECT id FROM tokens WHERE bytes = ?", (data,)).get
        return id

    def _merge(self, pair: tuple[int, int]) -> tuple[int, int]:
        return (
            self._db.execute("SELECT rank, id FROM merges WHERE left = ? AND right = ?", pair).get or _NEVER
        )

    def _word(self, word: bytes) -> list[int]:
        if (whole := self._token(word)) is not None:
            return [whole]
        ids = [id for byte in word if (id := self._token(bytes([byte]))) is not None]
        while len(ids) > 1:
            merges = list(map(self._merged, pairwise(ids)))
            if (first := min(merges)) == _NEVER:
                break
            at = merges.index(first)
            ids[at : at + 2] = [first[1]]
        return ids
