"""Which encoder Hestia uses, and where it is kept. This module is cheap to import."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from hestia.lib.home import models_folder

NAME = "granite-embedding-97m-multilingual-r2"
REPOSITORY = f"ibm-granite/{NAME}"
REVISION = "d0638e6c9b1f30388df3fd3187951b547c422883"
EDITION = f"{NAME}-{REVISION[:8]}-1"
"""Its last number rises with any change to the vectors that a text gets, and they are then all made again."""
VOCABULARY, TABLE, NETWORK, EXAMPLES = "vocabulary.db", "tokens.npy", "network.onnx", "examples.npz"


@cache
def has_runtime() -> bool:
    return all(map(find_spec, ("numpy", "onnx", "onnxruntime", "regex")))


def switched_off() -> bool:
    return os.environ.get("HESTIA_ENCODER") == "off"


def place() -> Path | None:
    """Its folder, which appears whole or not at all. None if it is switched off or cannot run here."""
    chosen = os.environ.get("HESTIA_ENCODER", "")
    if switched_off() or not has_runtime():
        return None
    return (Path(chosen).expanduser().resolve() if chosen else models_folder()) / EDITION


def ready() -> Path | None:
    return folder if (folder := place()) and folder.is_dir() else None
