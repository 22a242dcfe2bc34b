"""The model's tool for finding files, and text in them."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from hestia.app.actions import MODEL, UNLISTED, Context, about, action, also
from hestia.core.grants import Effect
from hestia.lib import child_modules
from hestia.lib.errors import HestiaError, Refused
from hestia.lib.masks import keyless_environment
from hestia.lib.text import clean
from hestia.security.limits import limits
from hestia.security.paths import audience_of, label_of, read_effects, readable, resolve
from hestia.security.walk import GENERATED
from hestia.tools.files import missing

SECONDS = 15.0
MAX_PATTERN = 2000


def _effects(ctx: Context, *, path: str) -> tuple[Effect, ...]:
    return read_effects(ctx, path or ".")


@action("search_files", _effects, callers=MODEL)
async def search_files(
    ctx: Context,
    pattern: Annotated[
        str, about("Text, a regular expression or a glob"), also("query", "regex", "text", "name")
    ],
    path: Annotated[str, about("Folder or file"), also("directory", "dir", "folder")] = ".",
    target: Literal["content", "files"] = "content",
    file_glob: Annotated[str, about("As in *.py")] = "",
    limit: Annotated[int, about("", ge=1), also("max_results"), UNLISTED] = 50,
) -> str:
    """Search inside files, or find and list files by name."""
    from hestia.security import process
    from hestia.tools import scan

    real = readable(ctx, path or ".")
    if not real.exists():
        raise missing(ctx, path, real)
    if max(len(pattern), len(file_glob)) > MAX_PATTERN:
        raise Refused(f"A pattern may have at most {MAX_PATTERN:,} characters.")
    names = (clean(pattern), target, clean(file_glob), limit)
    query = scan.Query(str(real), str(resolve(ctx, ".")), *names, tuple(limits(ctx)), GENERATED)
    # A regular expression cannot be interrupted in a thread, and holds up every other one.
    output = process.Output(limit=2**21)
    program = child_modules.command(child_modules.FILE_SEARCH, query.encode())
    code = await process.run(program, Path(real.anchor), keyless_environment(), output, SECONDS)
    printed = output.take().split("\n")[:-1]
    if code:
        raise HestiaError(f"The search ended with exit code {code}. {''.join(printed[-1:])}")
    found = [msgspec.json.decode(line, type=scan.Found) for line in printed if line.startswith("{")]
    if refusal := next((item.text for item in found if item.refused), None):
        raise Refused(refusal)
    files = [Path(os.fsdecode(file)) for file in dict.fromkeys(item.file for item in found) if file]
    ctx.mark(await label_of(ctx, files) | audience_of(ctx, [real]))
    lines = [item.text for item in found]
    if code is None:
        lines.append(f"[Stopped after {SECONDS:g} s. Use a simpler pattern or a narrower path.]")
    elif not files:
        lines.insert(0, "No matches.")
    return "\n".join(lines)
