"""Brings the local engines' models into the cache, once. A model's folder appears whole or not at all."""

import asyncio
import re
import shutil
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path

from hestia.core.stream import Emit
from hestia.lib.children import Child
from hestia.lib.errors import Refused
from hestia.lib.home import models_folder
from hestia.models.embedded.sharing import alone
from hestia.models.embedded.tiers import ModelTier, Unavailable
from hestia.models.embedded.weights import progress_bar

_SIZES = r"(tiny|base|small|medium)(\.en)?|large-v3(-turbo)?"
_WHISPER = ("config.json", "generation_config.json", "preprocessor_config.json", "tokenizer.json")


async def whisper_folder(model: str, child: Child, emit: Emit) -> Path:
    if not re.fullmatch(_SIZES, model):
        if all((Path(model).expanduser() / name).is_file() for name in ("model.bin", "tokenizer.json")):
            return Path(model).expanduser()
        raise Refused(
            f"voice.stt.model is {model!r}. Use tiny, base, small, medium, large-v3-turbo, or a folder that holds"
            " a faster-whisper model with its model.bin and tokenizer.json."
        )

    async def convert(work: Path) -> Path:
        await child.ask("!convert", 1800, source=str(work), target=str(work / "made"))
        return work / "made"

    name = f"whisper-{model}"
    return await _obtain(
        name=name,
        repository=f"openai/{name}",
        large="model.safetensors",
        small=_WHISPER,
        emit=emit,
        finish=convert,
    )


async def piper_file(voice: str, emit: Emit) -> Path:
    if not (named := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(x_low|low|medium|high)", voice)):
        if (path := Path(voice).expanduser()).is_file() and Path(f"{path}.json").is_file():
            return path
        raise Refused(
            f"voice.tts.voice is {voice!r}. Use a Piper voice such as en_GB-cori-high, or the path of an .onnx"
            " file that has its .onnx.json beside it."
        )
    name = f"{named[2]}/{named[1]}/{named[3]}/{named[4]}/{voice}.onnx"
    return await _obtain(voice, "rhasspy/piper-voices", name, (f"{name}.json",), emit) / name


async def _obtain(
    name: str,
    repository: str,
    large: str,
    small: tuple[str, ...],
    emit: Emit,
    finish: Callable[[Path], Awaitable[Path]] | None = None,
) -> Path:
    if (target := models_folder() / "voice" / name).exists():
        return target
    async with alone(target, emit):
        if not target.exists():
            work = target.with_name(f"{name}.partial")
            (work / large).parent.mkdir(parents=True, exist_ok=True)
            try:
                await _download(
                    ModelTier(
                        name=name,
                        repository=repository,
                        revision="main",
                        files=(),
                        memory_gb=0,
                        cores=0,
                        context_length=0,
                    ),
                    large,
                    small,
                    work,
                    emit,
                )
            except Unavailable as error:
                raise Refused(f"{error.reason} Choose another with `hestia voice setup`.") from None
            (await finish(work) if finish else work).rename(target)
            await asyncio.to_thread(shutil.rmtree, work, ignore_errors=True)
    return target


async def _download(tier: ModelTier, large: str, small: tuple[str, ...], work: Path, emit: Emit) -> None:
    from hestia.models.embedded.download import Hub

    async with aclosing(Hub(tier)) as hub:
        file = await hub.describe(large)
        show = progress_bar(f"Downloading {tier.name} ({file.size / 1e6:.0f} MB)", emit)
        await hub.fetch(file, work, lambda size: show(size / file.size))
        for name in small:
            (work / name).write_bytes(await hub.read(name))
    show(1)
