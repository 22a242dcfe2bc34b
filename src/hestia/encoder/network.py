"""Runs the converted model, a ModernBERT, on ONNX Runtime and one thread."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from hestia.encoder.files import NETWORK, TABLE, VOCABULARY
from hestia.encoder.tokenizer import Tokenizer

Vectors = NDArray[np.float32]

WIDTH = 384
HEAD = 32
_FIRST, _LAST = 179_934, 179_938
"""The tokens that open and close a text. The first one's output stands for the whole."""
_REACH = 64
"""How far a token sees in two layers of three."""
_THETAS = {"far": 150_000.0, "near": 160_000.0}


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


class Network:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # Loads sooner.
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(folder / NETWORK, options, ["CPUExecutionProvider"])
        self._table = np.load(folder / TABLE, mmap_mode="r")
        self.tokenizer = Tokenizer(folder / VOCABULARY)

    def run(self, tokens: Sequence[int]) -> Vectors:
        rows = self._table[[_FIRST, *tokens, _LAST]]
        places = np.arange(len(rows))
        given = {
            "tokens": rows["values"] * rows["scale"][:, None],
            "mask": np.where(abs(places - places[:, None]) > _REACH, -1e4, 0),
        }
        for name, theta in _THETAS.items():
            angles = places[:, None] * theta ** -np.linspace(0, 1, HEAD // 2, endpoint=False)
            given[f"cos_{name}"] = np.tile(np.cos(angles), 2)
            given[f"sin_{name}"] = np.hstack([-np.sin(angles), np.sin(angles)])
        [output] = self._session.run(None, {name: v.astype(np.float32) for name, v in given.items()})
        return unit(output[0])
