"""Fetches the sentence encoder from its makers and converts it. It appears whole or not at all.

Run as a module, it does just that. That process touches no home, and outlives the command that started it.
"""

import asyncio
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from hestia.core.stream import Emit, Notice, discard
from hestia.encoder import files
from hestia.lib import child_modules
from hestia.lib.children import ask_once
from hestia.lib.errors import HestiaError, ModelError, explain
from hestia.lib.installation import detach
from hestia.lib.lock import is_held
from hestia.models.embedded.sharing import alone, lock_of
from hestia.models.embedded.tiers import File, ModelTier, Unavailable
from hestia.models.embedded.weights import check_room, download, spell_size

SOURCE = ModelTier(
    name=files.NAME,
    repository=files.REPOSITORY,
    revision=files.REVISION,
    files=(
        File(
            "model.safetensors",
            194_889_568,
            "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
        ),
        File(
            "tokenizer.json", 25_301_672, "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f"
        ),
    ),
    memory_gb=1,
    cores=1,
    context_length=0,
)
RETRY_SECONDS = 3600


def _log(target: Path) -> Path:
    """Its time is that of the last try in the background, and its text why that failed."""
    return target.with_name(f".{target.name}.log")


def fetch_in_background(emit: Emit) -> None:
    """Does nothing if it is there, on its way, or was tried within the hour. Only the first try is announced."""
    target = files.place()
    if target is None or target.is_dir() or os.environ.get("HF_HUB_OFFLINE", "0").lower() in ("1", "true"):
        return
    log = _log(target)
    with suppress(OSError):  # A cache that cannot be written leaves search by words.
        tried = log.exists()
        if (tried and abs(time.time() - log.stat().st_mtime) < RETRY_SECONDS) or is_held(lock_of(target)):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as output:
            log.touch()
            detach(child_modules.command(child_modules.ENCODER_FETCHER), target.parent, {}, output)
        if not tried:
            emit(
                Notice(
                    f"Downloading a model that matches by meaning, in any language ({spell_size(SOURCE.size)}, once, "
                    "in the background). Until it is there, memory is matched by words. "
                    "`hestia config set memory.encoder false` does without it.",
                    "warning",  # A phone shows no other kind.
                )
            )


def why_absent() -> str:
    """A sentence, or nothing if it is there."""
    if not files.has_runtime():
        return "Its runtime is not installed."
    if (target := files.place()) is None:
        return "HESTIA_ENCODER is off."
    if target.is_dir():
        return ""
    if is_held(lock_of(target)):
        return "It is being downloaded."
    with suppress(OSError, IndexError):
        return _log(target).read_text(errors="replace").strip().splitlines()[-1]
    return "It has not been downloaded yet."


async def obtain(emit: Emit) -> Path:
    if (target := files.place()) is None:
        raise ModelError("setup", f"The encoder cannot be used. {why_absent()}")
    try:
        if not target.is_dir():
            async with alone(target, emit):
                if not target.is_dir():
                    await _make(target, emit)
    except Unavailable as error:
        raise ModelError("setup", error.reason) from None
    except OSError as error:
        raise ModelError("setup", f"The encoder could not be set up. {explain(error)}") from None
    return target


async def _make(target: Path, emit: Emit) -> None:
    work = target.with_name(f"{target.name}.partial")
    made = work / "converted"
    await asyncio.to_thread(shutil.rmtree, made, ignore_errors=True)
    made.mkdir(parents=True)
    check_room(SOURCE, work)
    await download(SOURCE, work, emit)
    emit(Notice(f"Preparing {SOURCE.name}"))
    try:
        await ask_once(child_modules.ENCODER_CONVERTER, "convert", None, source=str(work), target=str(made))
    except HestiaError:
        text = f"{SOURCE.name} could not be prepared. Check the free disk space and memory, and try again."
        raise ModelError("setup", text) from None
    made.replace(target)
    await asyncio.to_thread(shutil.rmtree, work, ignore_errors=True)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        asyncio.run(obtain(discard))
    except HestiaError as failure:
        sys.exit(str(failure))
