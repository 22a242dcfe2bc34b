"""Brings a tier's GGUF file into the cache. The file appears whole or not at all."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from hestia.core.stream import Emit, Notice
from hestia.lib import child_modules
from hestia.lib.errors import HestiaError, ModelError
from hestia.lib.home import models_folder
from hestia.models.embedded import packages
from hestia.models.embedded.sharing import alone
from hestia.models.embedded.tiers import ModelTier, Unavailable

SPARE_BYTES = 200 * 2**20
"""Left free, so that a download does not take the room that the database needs."""


def place(tier: ModelTier) -> Path:
    return models_folder() / f"{tier.name}-{tier.revision[:8]}.gguf"


def template_of(tier: ModelTier) -> str:
    return Path(__file__).with_name(tier.template).read_text(encoding="utf-8") if tier.template else ""


async def obtain(tier: ModelTier, logs: Path, emit: Emit) -> Path:
    target = place(tier)
    if target.exists():
        return target
    async with alone(target, emit):
        if not target.exists():
            await _make(await source_of(tier), target, logs, emit)
    return target


async def source_of(tier: ModelTier) -> ModelTier:
    """Where its weights would come from."""
    return tier.ready_made if tier.ready_made and await is_offered(tier.ready_made) else tier


async def is_offered(tier: ModelTier) -> bool:
    """Raises ModelError if the hub cannot be reached."""
    from hestia.models.embedded.download import Hub

    async with aclosing(Hub(tier)) as hub:
        return await hub.offers(tier.files[0].name)


async def _make(source: ModelTier, target: Path, logs: Path, emit: Emit) -> None:
    work = target.with_suffix(".partial")
    work.mkdir(exist_ok=True)
    try:
        check_room(source, work)
        await download(source, work, emit)
        made = await _convert(source, work, logs, emit) if source.converted else work / source.files[0].name
        made.replace(target)
    finally:
        if target.exists() or not _held(work):
            await asyncio.to_thread(shutil.rmtree, work, ignore_errors=True)


def _held(work: Path) -> int:
    return sum(path.stat().st_size for path in work.iterdir())


def check_room(tier: ModelTier, work: Path) -> None:
    needed = int(tier.size * (1.55 if tier.converted else 1)) - _held(work) + SPARE_BYTES
    if (free := shutil.disk_usage(work).free) < needed:
        raise Unavailable(
            f"{tier.name} needs {spell_size(needed)} of disk space, and {work.parent} has {spell_size(free)}."
            " Free some, or point HESTIA_MODELS at another disk."
        )


async def download(tier: ModelTier, work: Path, emit: Emit) -> None:
    from hestia.models.embedded.download import Hub

    show, before = progress_bar(f"Downloading {tier.name} ({spell_size(tier.size)})", emit), 0

    def progress(size: int) -> None:
        show((before + size) / tier.size)

    async with aclosing(Hub(tier)) as hub:
        for file in tier.files:
            await hub.fetch(file, work, progress)
            before += file.size
    show(1)


async def _convert(tier: ModelTier, work: Path, logs: Path, emit: Emit) -> Path:
    path = await packages.provide(packages.CONVERTER, emit)
    show, made = progress_bar(f"Preparing {tier.name}", emit), work / "converted.gguf"
    child = packages.child_with(path, child_modules.MODEL_CONVERTER, logs / "convert.log")
    try:
        await child.ask("to_gguf", None, show, folder=str(work), target=str(made), template=template_of(tier))
    except HestiaError as error:
        message = f"{tier.name} could not be prepared ({await child.explain(error)})."
        raise ModelError("setup", f"{message} Check the free disk space and memory, and try again.") from None
    finally:
        child.kill()
        await child.close()
    return made


def progress_bar(text: str, emit: Emit) -> Callable[[float], None]:
    shown = -1

    def show(fraction: float) -> None:
        nonlocal shown
        if (percent := int(fraction * 100)) != shown:
            shown = percent
            emit(Notice(text, progress=percent / 100))

    return show


def spell_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
