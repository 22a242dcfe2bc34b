"""Texts as vectors, whose dot product says how alike they are: about 0 for unrelated texts, and 1 for the same."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hestia.encoder.files import EXAMPLES
from hestia.encoder.network import WIDTH, Network, Vectors, unit

PIECE_TOKENS = 128
PIECES = 2
"""A long text gets a vector for each of its first pieces. One for all of it would be near to everything."""


def write_examples(folder: Path) -> None:
    network, groups = Network(folder), dict[str, list[Vectors]]()
    for line in Path(__file__).with_name("examples.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            group = groups[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            group.append(network.run(network.tokenizer.tokens(line, PIECE_TOKENS)))
    np.savez(folder / EXAMPLES, allow_pickle=False, **{name: np.stack(rows) for name, rows in groups.items()})


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder)
        with np.load(folder / EXAMPLES) as saved:
            groups = dict(saved)
        self._centre = np.mean([rows.mean(axis=0) for rows in groups.values()], axis=0)
        self.examples: dict[str, Vectors] = {name: unit(rows - self._centre) for name, rows in groups.items()}
        """The vectors of examples.txt, by its headings."""

    def pieces(self, text: str) -> Vectors:
        """A row for each piece. There is always one."""
        tokens = self._network.tokenizer.tokens(text, PIECES * PIECE_TOKENS)
        starts = range(0, len(tokens) or 1, PIECE_TOKENS)
        rows = [self._network.run(tokens[start : start + PIECE_TOKENS]) for start in starts]
        return unit(np.stack(rows) - self._centre)


def pack(pieces: Vectors) -> bytes:
    """As they are stored, in a byte for each number."""
    return bytes(np.rint(pieces * 127 / abs(pieces).max(axis=1, keepdims=True)).astype(np.int8))


def unpack(stored: bytes) -> Vectors:
    return unit(np.frombuffer(stored, np.int8).reshape(-1, WIDTH).astype(np.float32))


def likeness(asked: Vectors, stored: Sequence[bytes], common: Vectors | None = None) -> Vectors:
    """For each stored text, the cosine of the two pieces that are most alike, apart from what is `common`."""
    if not stored:
        return np.empty(0, np.float32)
    counts = np.array([len(one) // WIDTH for one in stored])
    pieces = unpack(b"".join(stored))
    if common is not None:
        pieces, asked = unit(pieces - common), unit(asked - common)
    cosines = (pieces @ asked.T).max(axis=1)
    best: Vectors = np.maximum.reduceat(cosines, np.cumsum(counts) - counts)
    return best
