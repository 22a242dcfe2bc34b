"""Turns the makers' safetensors into what `network.py` runs, with weights of eight bits. A child does it, once."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from hestia.encoder.files import NETWORK, TABLE, VOCABULARY
from hestia.encoder.network import HEAD, WIDTH, Vectors
from hestia.encoder.tokenizer import write_vocabulary
from hestia.encoder.vectors import write_examples
from hestia.lib.child_server import serve_once

_LAYERS = 12
_BLOCK = 128
"""Weights that share a scale. With one for a whole matrix, the model's few huge values would drown the rest."""
_ROWS = 10_000
_GRAPH = """
<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]>
encoder (
    float[n, {width}] tokens, float[n, n] mask,
    float[n, {head}] cos_far, float[n, {head}] sin_far, float[n, {head}] cos_near, float[n, {head}] sin_near
) => (float[n, {width}] output) {{
    x0 = LayerNormalization(tokens, embeddings_norm)
    {layers}
    output = LayerNormalization(x{last}, final_norm)
}}
"""
# Each @ becomes the layer's number.
_LAYER = """
    normal@ = {first_norm}
    qkv@ = {attn_Wqkv}(normal@, attn_Wqkv@, attn_Wqkv_scales@)
    heads@ = Reshape(qkv@, by_head)
    turned@ = Transpose<perm = [1, 2, 0, 3]>(heads@)
    qk@, v@ = Split<axis = 0>(turned@, two_and_one)
    front@, back@ = Split<axis = -1, num_outputs = 2>(qk@)
    swapped@ = Concat<axis = -1>(back@, front@)
    cosines@ = Mul(qk@, cos_{reach})
    sines@ = Mul(swapped@, sin_{reach})
    rotated@ = Add(cosines@, sines@)
    q@, k@ = Split<axis = 0, num_outputs = 2>(rotated@)
    scores@ = com.microsoft.FusedMatMul<alpha = {scale}, transB = 1>(q@, k@)
    masked@ = {masked}
    attention@ = Softmax(masked@)
    attended@ = MatMul(attention@, v@)
    back_turned@ = Transpose<perm = [0, 2, 1, 3]>(attended@)
    joined@ = Reshape(back_turned@, by_token)
    mixed@ = {attn_Wo}(joined@, attn_Wo@, attn_Wo_scales@)
    half@ = Add(x@, mixed@)
    half_normal@ = LayerNormalization(half@, mlp_norm@)
    wide@ = {mlp_Wi}(half_normal@, mlp_Wi@, mlp_Wi_scales@)
    input@, gate@ = Split<axis = -1, num_outputs = 2>(wide@)
    silu@ = com.microsoft.QuickGelu<alpha = 1.0>(input@)
    gated@ = Mul(silu@, gate@)
    narrow@ = {mlp_Wo}(gated@, mlp_Wo@, mlp_Wo_scales@)
    x{next} = Add(half@, narrow@)
"""


class _Weights:
    """A safetensors file of bfloat16, which is the upper half of a float32."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            self._header = json.loads(file.read(size))
        self._data = np.memmap(path, "<u2", "r", 8 + size)

    def raw(self, name: str) -> NDArray[np.uint16]:
        tensor = self._header[f"{name}.weight"]
        start, end = tensor["data_offsets"]
        return self._data[start // 2 : end // 2].reshape(tensor["shape"])

    def __getitem__(self, name: str) -> Vectors:
        return _widened(self.raw(name))


def _widened(halves: NDArray[np.uint16]) -> Vectors:
    return (halves.astype(np.uint32) << 16).view(np.float32)


def _quantised(rows: Vectors) -> tuple[NDArray[np.int8], Vectors]:
    scales = np.maximum(abs(rows).max(axis=-1), 1e-12) / 127
    return np.rint(rows / scales[..., None]).astype(np.int8), scales


def _write_table(weights: _Weights, target: Path) -> None:
    """Tokens' rows stay outside the network, in a file that is mapped, since a text needs few of them."""
    rows = weights.raw("embeddings.tok_embeddings")
    table = np.empty(len(rows), [("scale", "<f4"), ("values", "i1", WIDTH)])
    for start in range(0, len(rows), _ROWS):
        part = slice(start, start + _ROWS)
        table["values"][part], table["scale"][part] = _quantised(_widened(rows[part]))
    np.save(target, table)


def _layer(weights: _Weights, number: int, tensors: dict[str, NDArray[Any]]) -> str:
    """Its nodes. Its weights are added to `tensors`."""
    products = {}
    for name in ("attn_Wqkv", "attn_Wo", "mlp_Wi", "mlp_Wo"):
        matrix = weights[f"layers.{number}.{name.replace('_', '.')}"]
        values, scales = _quantised(matrix.reshape(len(matrix), -1, _BLOCK))
        tensors[f"{name}{number}"] = (values.astype(np.int16) + 128).astype(np.uint8)
        tensors[f"{name}_scales{number}"] = scales
        products[name] = (
            f"com.microsoft.MatMulNBits<N = {matrix.shape[0]}, K = {matrix.shape[1]}, bits = 8, "
            f"block_size = {_BLOCK}, accuracy_level = 4>"
        )
    for name in ("attn_norm", "mlp_norm") if number else ("mlp_norm",):
        tensors[f"{name}{number}"] = weights[f"layers.{number}.{name}"]
    far = number % 3 == 0
    return _LAYER.format(
        first_norm="LayerNormalization(x@, attn_norm@)" if number else "Identity(x@)",
        reach="far" if far else "near",
        masked="Identity(scores@)" if far else "Add(scores@, mask)",
        scale=HEAD**-0.5,
        next=number + 1,
        **products,
    ).replace("@", str(number))


def _write_network(weights: _Weights, target: Path) -> None:
    tensors: dict[str, NDArray[Any]] = {
        "embeddings_norm": weights["embeddings.norm"],
        "final_norm": weights["final_norm"],
        "by_head": np.array([-1, 3, WIDTH // HEAD, HEAD], np.int64),
        "by_token": np.array([-1, WIDTH], np.int64),
        "two_and_one": np.array([2, 1], np.int64),
    }
    layers = "".join(_layer(weights, number, tensors) for number in range(_LAYERS))
    model = onnx.parser.parse_model(_GRAPH.format(width=WIDTH, head=HEAD, layers=layers, last=_LAYERS))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in tensors.items())
    onnx.save(model, target)


def convert(source: str, target: str) -> None:
    weights, folder = _Weights(Path(source, "model.safetensors")), Path(target)
    write_vocabulary(Path(source, "tokenizer.json"), folder / VOCABULARY)
    _write_table(weights, folder / TABLE)
    _write_network(weights, folder / NETWORK)
    write_examples(folder)


if __name__ == "__main__":
    serve_once(convert)
