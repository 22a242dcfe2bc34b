"""Installs the engine's packages on first use.

They would triple the size of an install that most owners use with a hosted model, and they have no wheel
for some systems. They go beside the models and not into Hestia's environment, which may be read-only.
"""

import asyncio
import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from hestia.core.stream import Emit, Notice
from hestia.lib import child_modules
from hestia.lib.children import Child
from hestia.lib.errors import ModelError
from hestia.lib.extras import installer
from hestia.lib.home import models_folder
from hestia.lib.masks import keyless_environment
from hestia.lib.programs import run_installer
from hestia.models.embedded.sharing import alone

ENGINE = ("xllamacpp>=2026.10",)
CONVERTER = ("gguf>=0.17", "numpy>=2")
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""Most of the engine's start is the kernel handing out two gigabytes in small pages."""
_REMEDY = "Install it with `pip install 'hestia-os[local]'`, or choose another model with `hestia setup`."


async def provide(
    requirements: tuple[str, ...], emit: Emit, purpose: str = "the embedded model", remedy: str = _REMEDY
) -> list[Path]:
    """The folders that a child process needs on its path to import these."""
    names = _names(requirements)
    if all(map(find_spec, names)):
        return []
    folder = _folder(requirements)
    if not folder.exists():
        async with alone(folder, emit):
            if not folder.exists():
                emit(Notice(f"Installing {' and '.join(names)} for {purpose}, once, in {folder.parent}."))
                await _install(requirements, folder, purpose, remedy)
    return [folder]


def is_provided(requirements: tuple[str, ...]) -> bool:
    """Whether `provide` would have nothing to install."""
    return all(map(find_spec, _names(requirements))) or _folder(requirements).exists()


def _names(requirements: tuple[str, ...]) -> list[str]:
    return [requirement.partition(">=")[0] for requirement in requirements]


def _folder(requirements: tuple[str, ...]) -> Path:
    tag = f"{requirements[0].replace('>=', '-')}-{sys.implementation.cache_tag}-{sysconfig.get_platform()}"
    return models_folder() / "packages" / tag


def child_with(folders: list[Path], module: str, log: Path) -> Child:
    """A child process that can import from the folders that `provide` gave. It runs until it is ended."""

    def environment() -> dict[str, str]:
        variables = _HUGE_PAGES | keyless_environment()
        if search := os.pathsep.join(filter(None, (*map(str, folders), os.environ.get("PYTHONPATH")))):
            variables["PYTHONPATH"] = search
        return variables

    # In its own session, Ctrl-C stops the turn, and the model stays loaded for the next one.
    command = child_modules.command(module)
    return Child(command, log, idle_seconds=None, environment=environment, own_session=True)


async def _install(requirements: tuple[str, ...], folder: Path, purpose: str, remedy: str) -> None:
    for abandoned in folder.parent.glob(f"{folder.name}.*.draft"):
        await asyncio.to_thread(shutil.rmtree, abandoned, ignore_errors=True)
    # An installer whose parent was killed may still be writing, so each has a folder of its own.
    draft = folder.with_name(f"{folder.name}.{os.urandom(4).hex()}.draft")
    options = ("--quiet", "--only-binary", ":all:", "--target", str(draft))
    try:
        problem = await run_installer(
            [*_installer(purpose, remedy), *options, *requirements], folder.parent, lines=2, width=300
        )
        if problem is not None:
            raise ModelError(
                "setup", f"The engine for {purpose} could not be installed ({problem}). {remedy}"
            )
        draft.rename(folder)
    finally:
        await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)


def _installer(purpose: str, remedy: str) -> list[str]:
    if command := installer():
        return command
    raise ModelError(
        "setup", f"The engine for {purpose} is missing, and there is no pip or uv here. {remedy}"
    )
